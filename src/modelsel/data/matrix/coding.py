"""Turn variables into the columns of a design matrix, the same way for training rows and new ones."""

import math
from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

import numpy as np
import pandas as pd

from modelsel.data.columns import MAX_COLUMNS, MAX_LEVELS, level_name, row_name
from modelsel.data.formula.evaluation import Evaluator
from modelsel.data.formula.syntax import Name, Node, Run
from modelsel.data.formula.terms import Expansion
from modelsel.errors import DataError, FormulaError, listing

MAX_CELLS = 2_000_000_000


class Coding(NamedTuple):
    """How one variable enters a term.

    It has a column for each of `labels`. A factor has `levels`, and its columns are their indicators,
    less the first if it `has_reference` (treatment contrasts).
    """

    node: Node
    labels: tuple[str, ...]
    levels: tuple[str, ...] = ()
    has_reference: bool = True

    def without_reference(self) -> "Coding":
        """The coding with an indicator for every level."""
        if not self.levels:
            return self
        names = tuple(f"{self.node.text}[{level}]" for level in self.levels)
        return self._replace(labels=names, has_reference=False)

    def block(self, evaluator: Evaluator) -> np.ndarray:
        """The variable's (n, len(labels)) columns."""
        if not self.levels:
            values = evaluator.numbers(self.node)
            return values[:, None] if values.ndim == 1 else values
        # Under contrasts a one-level factor gets a column that no row matches.
        first = int(self.has_reference)
        return (self._codes(evaluator) == np.arange(first, first + len(self.labels))[:, None]).T

    def _codes(self, evaluator: Evaluator) -> np.ndarray:
        values = pd.Categorical(evaluator.variable(self.node))
        positions = {level: i for i, level in enumerate(self.levels)}
        codes = np.array([positions.get(level_name(level), -1) for level in values.categories])[values.codes]
        if (unseen := codes < 0).any():
            raise DataError(
                f"{self.node.text!r} has the level {level_name(values[np.argmax(unseen)])!r} in "
                f"{row_name(evaluator.index, unseen)}, which the model was not fitted on. "
                f"It knows {listing(self.levels)}."
            )
        return codes


def learn_codings(expansion: Expansion, evaluator: Evaluator) -> tuple[tuple[Coding, ...], ...]:
    """Code each term's variables. A factor takes contrasts if the term without it is in the model."""
    used = dict.fromkeys(i for term in expansion.terms for i in term)
    contrasts = {i: _learn_coding(expansion.variables[i], evaluator) for i in used}
    present = set(map(frozenset, expansion.terms))

    def interaction(term: tuple[int, ...]) -> tuple[Coding, ...]:
        return tuple(
            contrasts[i] if frozenset(term) - {i} in present else contrasts[i].without_reference() for i in term
        )

    return tuple(interaction(term) if len(term) > 1 else (contrasts[term[0]],) for term in expansion.terms)


def width(term: Sequence[Coding]) -> int:
    """How many columns a term has."""
    return len(term[0].labels) if len(term) == 1 else math.prod(len(coding.labels) for coding in term)


def labels(term: Sequence[Coding]) -> Sequence[str]:
    """The names of a term's columns. As in R, the first variable changes fastest."""
    if len(term) == 1:
        return term[0].labels
    return [":".join(parts[::-1]) for parts in product(*(coding.labels for coding in term[::-1]))]


def term_name(term: Sequence[Coding]) -> str:
    """A term's name as it was typed."""
    return ":".join([coding.node.text for coding in term])


def design_matrix(terms: Sequence[Sequence[Coding]], evaluator: Evaluator) -> np.ndarray:
    """The terms' columns side by side, in Fortran order."""
    widths = [width(term) for term in terms]
    rows, total = len(evaluator.index), sum(widths)
    check_size(rows, total, terms)
    if len(terms) == 1 and isinstance(terms[0][0].node, Run):
        return np.asfortranarray(terms[0][0].block(evaluator))
    matrix = np.empty((rows, total), order="F")
    start = 0
    for term, count in zip(terms, widths, strict=True):
        matrix[:, start : start + count] = term[0].block(evaluator) if len(term) == 1 else _interaction(term, evaluator)
        start += count
    return matrix


def check_size(rows: int, columns: int, terms: Sequence[Sequence[Coding]]) -> None:
    """Refuse a design matrix that is too large, and name the widest of these terms."""
    if columns > MAX_COLUMNS or rows * columns > MAX_CELLS:
        blocks = [term for term in terms if not isinstance(term[0].node, Run) and width(term) > 1]
        widest = f": the widest is {term_name(max(blocks, key=width))}" if blocks else ""
        raise FormulaError(
            f"The design would have {rows:,} rows and {columns:,} columns, over the limit of {MAX_COLUMNS:,} "
            f"columns or {MAX_CELLS:,} cells. Remove terms{widest}."
        )


def numeric_coding(node: Node, values: np.ndarray) -> Coding:
    """The coding of a variable with these (n,) or (n, k) values."""
    suffixes = [""] if values.ndim == 1 else [f"[{j + 1}]" for j in range(values.shape[1])]
    return Coding(node, tuple(node.text + suffix for suffix in suffixes))


def total_offset(offsets: Sequence[Node], evaluator: Evaluator) -> np.ndarray:
    """The sum of the offsets on each row."""
    return sum((evaluator.numbers(node) for node in offsets), np.zeros(len(evaluator.index)))


def _interaction(term: Sequence[Coding], evaluator: Evaluator) -> np.ndarray:
    block = term[0].block(evaluator).astype(np.float64)
    with np.errstate(all="ignore"):
        for coding in term[1:]:
            block = (coding.block(evaluator)[:, :, None] * block[:, None, :]).reshape(len(block), -1)
    evaluator.require_finite(block, term_name(term))
    return block


def _learn_coding(node: Node, evaluator: Evaluator) -> Coding:
    if isinstance(node, Run):
        return Coding(node, node.names)
    if isinstance(node, Name) and isinstance(evaluator.columns[node.text], np.ndarray):
        return Coding(node, (node.text,))
    values = evaluator.variable(node)
    if isinstance(values, np.ndarray):
        return numeric_coding(node, values)
    seen = values.categories[np.bincount(values.codes, minlength=len(values.categories)) > 0]
    if len(seen) > MAX_LEVELS:
        raise DataError(
            f"{node.text!r} has {len(seen):,} levels, over the limit of {MAX_LEVELS:,}. "
            "Merge rare levels, or leave it out."
        )
    levels = tuple(dict.fromkeys(map(level_name, seen)))
    return Coding(node, tuple(f"{node.text}[T.{level}]" for level in levels[1:] or levels), levels)
