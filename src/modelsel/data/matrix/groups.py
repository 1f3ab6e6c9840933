"""Grouping factors: each row's group as a number, and the effects that vary between groups. No dummy is formed."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from modelsel.data.columns import level_name
from modelsel.data.formula.evaluation import Evaluator
from modelsel.data.formula.random_terms import RandomTerm
from modelsel.data.formula.syntax import Call, Node
from modelsel.data.matrix.coding import Coding, design_matrix, labels, learn_codings, term_name, width
from modelsel.errors import DataError, FormulaError

# Per grouping factor. Their covariance matrix has 210 parameters.
MAX_EFFECTS = 20

_FACTOR_FUNCTIONS = ("factor", "as.factor", "C")


@dataclass(frozen=True, eq=False)
class Grouping:
    """A grouping factor, with all the random effects that a formula puts on it.

    Attributes
    ----------
    name : str
        Such as "site". The groups of b within a are "b:a", as in lme4.
    levels : tuple of str
        The groups that have a used row.
    codes : (n,) int64 array
        Each row's place in `levels`.
    effects : tuple of str
        "Intercept", and the columns whose slopes vary.
    z : (effects, n) array
        The effects' columns, on the original scale and in C order.
    blocks : tuple of tuples of int
        Places in `effects` that are correlated with one another.
    """

    name: str
    levels: tuple[str, ...]
    codes: np.ndarray
    effects: tuple[str, ...]
    z: np.ndarray
    blocks: tuple[tuple[int, ...], ...]


@dataclass(frozen=True, eq=False)
class GroupCoding:
    """How rows are given a grouping factor's codes and effects.

    Attributes
    ----------
    nodes : tuple of Node
        The variables whose combinations are the groups.
    places : dict
        Each group's code, by its level of each variable.
    terms : tuple of tuples of Coding
        The effects. The intercept is the term with no variable.
    """

    nodes: tuple[Node, ...]
    places: dict[tuple[str, ...], int]
    terms: tuple[tuple[Coding, ...], ...]

    def codes(self, evaluator: Evaluator) -> np.ndarray:
        """Each row's group, or -1 for one that the training rows lack."""
        codes, groups = number_groups(self.nodes, evaluator)
        return np.array([self.places.get(group, -1) for group in groups], np.int64)[codes]

    def z(self, evaluator: Evaluator) -> np.ndarray:
        """The (effects, n) columns of the effects."""
        ones = np.ones((1, len(evaluator.index)))
        return np.vstack([design_matrix([term], evaluator).T if term else ones for term in self.terms])


def learn_groupings(terms: Sequence[RandomTerm], evaluator: Evaluator) -> list[tuple[Grouping, GroupCoding]]:
    """One pair for each grouping factor, in the formula's order. Terms on the same factor are merged."""
    merged: dict[frozenset[Node], tuple[tuple[Node, ...], list[RandomTerm]]] = {}
    for term in terms:
        for nodes in term.factors:
            merged.setdefault(frozenset(map(_undeclared, nodes)), (nodes, []))[1].append(term)
    return [_learn_grouping(nodes, own, evaluator) for nodes, own in merged.values()]


def number_groups(nodes: Sequence[Node], evaluator: Evaluator) -> tuple[np.ndarray, list[tuple[str, ...]]]:
    """Each row's number among the combinations of levels that occur, and those combinations in sorted order."""
    codes = np.zeros(len(evaluator.index), np.int64)
    groups: list[tuple[str, ...]] = [()]
    for node in nodes:
        values = evaluator.variable(node)
        if values.ndim > 1:
            raise FormulaError(f"{node.text} has several columns, so it cannot name groups.")
        factor = pd.Categorical(values)
        # 1 and "1" are one level.
        places, names = pd.factorize(np.array([level_name(level) for level in factor.categories.tolist()], object))
        codes, pairs = pd.factorize(codes * len(names) + places[factor.codes], sort=True)
        outer, inner = np.divmod(pairs, len(names))
        groups = [(*groups[place], name) for place, name in zip(outer.tolist(), names[inner].tolist(), strict=True)]
    return codes.astype(np.int64, copy=False), groups


def _learn_grouping(
    nodes: tuple[Node, ...], terms: Sequence[RandomTerm], evaluator: Evaluator
) -> tuple[Grouping, GroupCoding]:
    name = ":".join(node.text for node in nodes)
    for node in nodes:
        _refuse_continuous(node, evaluator)
    codes, groups = number_groups(nodes, evaluator)
    if len(groups) < 2:
        raise DataError(
            f"{name!r} has only one group, {':'.join(groups[0])!r}, so nothing can vary between groups. "
            f"Take {terms[0].text} out of the formula."
        )
    codings: list[tuple[Coding, ...]] = []
    effects: list[str] = []
    blocks: list[tuple[int, ...]] = []
    for term in terms:
        own = _effect_codings(term, evaluator)
        if (count := len(effects) + sum(map(width, own))) > MAX_EFFECTS:
            raise FormulaError(
                f"{term.text} gives {name!r} {count:,} random effects, over the limit of {MAX_EFFECTS}. "
                f"For an effect of each level of a factor f in each group, write (1 | {name}:f)."
            )
        places = tuple(range(len(effects), count))
        blocks += [places] if term.correlated else [(place,) for place in places]
        effects += [label for coding in own for label in (labels(coding) if coding else ["Intercept"])]
        codings += own
    _refuse_repeats(name, codings)
    coding = GroupCoding(nodes, {group: place for place, group in enumerate(groups)}, tuple(codings))
    z = np.ascontiguousarray(coding.z(evaluator))
    is_slope = np.repeat([bool(term) for term in codings], [width(term) for term in codings])
    if (constant := is_slope & (z.min(axis=1) == z.max(axis=1))).any():
        raise DataError(
            f"{effects[constant.argmax()]!r} is constant, so it has no slope to vary by {name!r}. "
            "Take it out of the random term."
        )
    return Grouping(name, tuple(map(":".join, groups)), codes, tuple(effects), z, tuple(blocks)), coding


def _effect_codings(term: RandomTerm, evaluator: Evaluator) -> list[tuple[Coding, ...]]:
    """Without an intercept, the first factor has a column for every level, as in R."""
    slopes = list(learn_codings(term.slopes, evaluator))
    if term.intercept:
        return [(), *slopes]
    for place, slope in enumerate(slopes):
        if len(slope) == 1 and slope[0].levels:
            slopes[place] = (slope[0].without_reference(),)
            break
    return slopes


def _refuse_repeats(name: str, terms: Sequence[tuple[Coding, ...]]) -> None:
    seen = set()
    for term in terms:
        if (key := frozenset(coding.node for coding in term)) in seen:
            effect = f"slope of {term_name(term)!r}" if term else "intercept"
            raise FormulaError(
                f"The formula gives {name!r} a random {effect} twice. Keep one. "
                f"(x | {name}) includes an intercept, and (0 + x | {name}) does not."
            )
        seen.add(key)


def _refuse_continuous(node: Node, evaluator: Evaluator) -> None:
    values = evaluator.variable(node)
    if not isinstance(values, np.ndarray) or values.ndim > 1 or values.dtype.kind != "f" or not (values % 1).any():
        return
    if 2 * (distinct := len(pd.unique(values))) > len(values):
        raise DataError(
            f"{node.text!r} looks like a measurement, with {distinct:,} different values in {len(values):,} rows, and "
            f"cannot name groups. The groups go after the bar, as in ({node.text} | group). "
            f"If its values are labels, write factor({node.text})."
        )


def _undeclared(node: Node) -> Node:
    """g for factor(g), which has the same groups."""
    return node.operands[0] if isinstance(node, Call) and node.function in _FACTOR_FUNCTIONS else node
