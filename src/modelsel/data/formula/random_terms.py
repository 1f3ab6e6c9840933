"""Random terms in lme4's notation, such as (1 | site) and (days || subject), taken out of a formula's tree."""

from dataclasses import dataclass, replace
from typing import TypeGuard

from modelsel.data.formula.syntax import Call, Chain, Constant, Name, Node, column_names, is_bar
from modelsel.data.formula.terms import Expansion, expand, has_dot
from modelsel.errors import FormulaError

_ZERO, _ONE = Constant(0.0, "0"), Constant(1.0, "1")


@dataclass(frozen=True)
class RandomTerm:
    """Effects that vary between groups.

    Attributes
    ----------
    text : str
        As typed, with its parentheses.
    intercept : bool
        Whether the intercept varies.
    slopes : Expansion
        The terms whose coefficients vary.
    correlated : bool
        False for a double bar.
    factors : list of tuples of Node
        The variables of each grouping factor. Those of a/b are (a,) and (b, a).
    """

    text: str
    intercept: bool
    slopes: Expansion
    correlated: bool
    factors: list[tuple[Node, ...]]

    @property
    def slope_nodes(self) -> list[Node]:
        return [self.slopes.variables[i] for term in self.slopes.terms for i in term]

    @property
    def group_nodes(self) -> tuple[Node, ...]:
        return self.factors[-1]


def split_random(tree: Node) -> tuple[Node, list[RandomTerm]]:
    """The right side of a formula without the random terms that it adds, and those terms."""
    if is_bar(tree) and tree.enclosed:
        return _ONE, [_random_term(tree)]
    if not _is_sum(tree):
        return tree, []
    operands, found = [], []
    for sign, operand in zip(("+", *tree.operators), tree.operands, strict=True):
        fixed, terms = split_random(operand)
        if terms and sign == "-":
            raise FormulaError(f"The random term {terms[0].text} cannot be subtracted. Take it out of the formula.")
        operands.append(fixed)
        found += terms
    return replace(tree, operands=tuple(operands)) if found else tree, found


def group_columns(terms: list[RandomTerm]) -> list[str]:
    """The columns that say which group a row is in."""
    return [name for term in terms for node in term.group_nodes for name in column_names(node)]


def _random_term(bar: Chain) -> RandomTerm:
    text = bar.enclosed
    if len(bar.operands) > 2:
        raise FormulaError(f"{text} has several bars. Give each grouping a term of its own, as in (1 | a) + (1 | b).")
    if has_dot(bar):
        raise FormulaError(f"A dot cannot stand inside the random term {text}. Name the columns.")
    effects, groups = bar.operands
    intercept, rest = _without_intercept(effects)
    slopes = expand(rest, ())
    if slopes.offsets or slopes.strata:
        raise FormulaError(f"{[*slopes.offsets, *slopes.strata][0].text} cannot stand inside the random term {text}.")
    if not (intercept or slopes.terms):
        raise FormulaError(f"The random term {text} has no effect. For a random intercept write (1 | {groups.text}).")
    return RandomTerm(text, intercept, slopes, bar.operators == ("|",), _factors(groups, text))


def _without_intercept(effects: Node) -> tuple[bool, Node]:
    """Whether a sum of effects has an intercept, and the sum without its 0, 1 or -1."""
    signed = [("+", effects)]
    if _is_sum(effects):
        signed = list(zip(("+", *effects.operators), effects.operands, strict=True))
    intercept, signs = True, []
    operands: list[Node] = [_ONE]
    for sign, node in signed:
        if node in (_ZERO, _ONE):
            intercept = (node == _ONE) == (sign == "+")
        elif node == Call("-", ("",), (_ONE,), "-1"):
            intercept = False
        else:
            signs.append(sign)
            operands.append(node)
    return intercept, Chain(tuple(signs), tuple(operands), effects.text) if signs else _ONE


def _factors(groups: Node, text: str) -> list[tuple[Node, ...]]:
    nested = groups.operands if isinstance(groups, Chain) and set(groups.operators) == {"/"} else (groups,)
    factors: list[tuple[Node, ...]] = [()]
    for node in nested:
        factors.append(tuple(dict.fromkeys([*_crossed(node, text), *factors[-1]])))
    return factors[1:]


def _crossed(node: Node, text: str) -> list[Node]:
    if isinstance(node, Chain) and node.operators[0] == ":":
        return [variable for operand in node.operands for variable in _crossed(operand, text)]
    if not (isinstance(node, Name | Call) and column_names(node)):
        raise FormulaError(
            f"{text} must name its groups after the bar, as g, a:b or a/b. For crossed groups write (1 | a) + (1 | b)."
        )
    return [node]


def _is_sum(node: Node) -> TypeGuard[Chain]:
    return isinstance(node, Chain) and node.operators[0] in ("+", "-")
