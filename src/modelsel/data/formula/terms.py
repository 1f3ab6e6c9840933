"""Expand the right side of a formula into terms, by Wilkinson and Rogers's rules as R applies them."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import chain, combinations

from modelsel.data.formula.curve import is_curve
from modelsel.data.formula.syntax import Call, Chain, Constant, Dot, Name, Node, is_bar, leaves
from modelsel.errors import FormulaError

MAX_TERMS = 100_000
# A term of degree d has 2^d subsets, and each is looked up as a lower-order term.
MAX_SUBSETS = 2_000_000

# Keyed by the set of variables, since a:b and b:a are one term. The value keeps the order typed.
TermSet = dict[frozenset[int], tuple[int, ...]]


@dataclass(frozen=True)
class Expansion:
    """A formula's terms in order of degree, as positions in `variables`, and its offsets and strata."""

    variables: list[Node]
    terms: list[tuple[int, ...]]
    offsets: list[Node]
    strata: list[Call]


def expand(tree: Node, dot: Sequence[Node]) -> Expansion:
    """Expand a tree in which a dot stands for the variables in `dot`."""
    algebra = _Algebra(dot)
    terms = sorted(algebra.with_lines(algebra.expand(tree)).values(), key=len)
    if sum(2 ** len(term) for term in terms) > MAX_SUBSETS:
        raise FormulaError("The formula has too many high-order interactions. Lower their order.")
    variables = list(algebra.positions)
    offsets = {i for i, node in enumerate(variables) if isinstance(node, Call) and node.function == "offset"}
    if any(len(term) > 1 and offsets.intersection(term) for term in terms):
        raise FormulaError("An offset cannot be part of an interaction. Add it on its own with +.")
    strata = {i: node for i, node in enumerate(variables) if isinstance(node, Call) and node.function == "strata"}
    if any(len(term) > 1 and strata.keys() & term for term in terms):
        raise FormulaError(
            "strata() cannot be part of an interaction. For an effect of x in each stratum, write x + x:g + strata(g)."
        )
    return Expansion(
        variables,
        [term for term in terms if term[0] not in offsets and term[0] not in strata],
        [variables[term[0]] for term in terms if term[0] in offsets],
        [strata[term[0]] for term in terms if term[0] in strata],
    )


def strata_calls(tree: Node) -> list[Call]:
    """The calls of strata() that stand among the terms."""
    if isinstance(tree, Chain):
        return [call for operand in tree.operands for call in strata_calls(operand)]
    return [tree] if isinstance(tree, Call) and tree.function == "strata" else []


def dot_is_only_added(tree: Node) -> bool:
    """Whether the terms of a dot are neither crossed with anything nor taken away."""
    if isinstance(tree, Chain) and tree.operators[0] in "+-":
        signed = zip(("+", *tree.operators), tree.operands, strict=True)
        return all(dot_is_only_added(node) if sign == "+" else not has_dot(node) for sign, node in signed)
    return isinstance(tree, Dot) or not has_dot(tree)


def has_dot(tree: Node) -> bool:
    return any(isinstance(leaf, Dot) for leaf in leaves(tree))


def lower_order(expansion: Expansion) -> list[tuple[int, ...]]:
    """For each term, the positions of the others whose variables are among its own. A curve's own include its line."""
    lines = _lines(expansion.variables)
    terms = [_join([term, [lines[i] for i in term if i in lines]]) if lines else term for term in expansion.terms]
    crossed = {variable for term in terms if len(term) > 1 for variable in term}
    positions = {frozenset(term): i for i, term in enumerate(terms) if term[0] in crossed}

    def below(term: tuple[int, ...]) -> tuple[int, ...]:
        subsets = (frozenset(part) for size in range(1, len(term)) for part in combinations(term, size))
        return tuple(sorted(positions[subset] for subset in subsets if subset in positions))

    return [below(term) if len(term) > 1 else () for term in terms]


def _lines(variables: Sequence[Node]) -> dict[int, int]:
    """The position of x, by that of curve(x)."""
    curves = {i: node.operands[0] for i, node in enumerate(variables) if is_curve(node)}
    positions = {node: i for i, node in enumerate(variables)} if curves else {}
    return {i: positions[line] for i, line in curves.items() if line in positions}


class _Algebra:
    """Operations on sets of terms. Each counts the terms that it will form before it forms them."""

    def __init__(self, dot: Sequence[Node]) -> None:
        self.dot = dot
        self.positions: dict[Node, int] = {}
        self.formed = 0

    def expand(self, node: Node) -> TermSet:
        match node:
            case Dot():
                return self.main_effects(self.dot)
            case Constant(value=1):
                return {}
            case Constant(value=0) | Call(function="-", operands=(Constant(value=1),)):
                raise _intercept_error()
            case Constant():
                raise FormulaError(f"{node.text} is not a term. A column's name goes in backticks: `name`.")
            case Call(function="+"):
                return self.expand(node.operands[0])
            case Call(function="-"):
                raise FormulaError(f"{node.text} has nothing before it to remove from. Write . {node.text}.")
            case Chain() if is_bar(node):
                raise _misplaced_bar_error(node)
            case Chain(operators=("^",)):
                return self.power(*node.operands)
            case Chain():
                terms = self.expand(node.operands[0])
                for operator, operand in zip(node.operators, node.operands[1:], strict=True):
                    terms = self.combine(terms, operator, operand)
                return terms
        return self.main_effects([node])

    def combine(self, left: TermSet, operator: str, operand: Node) -> TermSet:
        """Apply one operator, reusing `left` so that a long sum takes linear time."""
        if operator == "-" and operand == Constant(1, "1"):
            raise _intercept_error()
        right = self.expand(operand)
        if operator == ":" and not (left and right):
            raise FormulaError(f"An interaction needs a term on each side of the colon before {operand.text}.")
        match operator:
            case "+":
                return _add(left, right.values())
            case "-":
                for key in right:
                    left.pop(key, None)
                return left
            case ":":
                return self.product(left, right)
            case "*":
                crossed = self.product(left, right)
                return _add(left, chain(right.values(), crossed.values()))
            case "/":
                outer = _add({}, [_join(left.values())] if left else [])
                return _add(left, self.product(outer, right).values())
        raise FormulaError(f"{operator} does not combine terms. Put arithmetic inside I(), as in I(x > 0).")

    def with_lines(self, terms: TermSet) -> TermSet:
        """The terms, with x before each curve(x), and likewise x:g before curve(x):g."""
        for node in filter(is_curve, list(self.positions)):
            bent, line = self.positions[node], self.positions.setdefault(node.operands[0], len(self.positions))
            twins = {term: _join([[line if i == bent else i for i in term]]) for term in terms.values() if bent in term}
            self.reserve(len(twins))
            pairs = ([twins[term], term] if term in twins else [term] for term in terms.values())
            terms = _add({}, chain.from_iterable(pairs))
        return terms

    def main_effects(self, variables: Sequence[Node]) -> TermSet:
        self.reserve(len(variables))
        return _add({}, [(self.positions.setdefault(node, len(self.positions)),) for node in variables])

    def product(self, left: TermSet, right: TermSet) -> TermSet:
        self.reserve(len(left) * len(right))
        return _add({}, (_join([a, b]) for a in left.values() for b in right.values()))

    def power(self, base: Node, exponent: Node) -> TermSet:
        order = exponent.value if isinstance(exponent, Constant) else None
        if not (isinstance(order, float) and order.is_integer() and order >= 1):
            raise FormulaError(
                f"The order of interactions after ^ must be a whole number from 1, not {exponent.text}. "
                "For a power of a column write I(x^2)."
            )
        if isinstance(base, Name | Call) and order > 1:
            # R reads this as the variable alone, which is never what was meant.
            raise FormulaError(f"^ crosses terms. For a power write I({base.text}^{exponent.text}).")
        terms = list(self.expand(base).values())
        sizes = range(1, min(int(order), len(terms)) + 1)
        for size in sizes:
            self.reserve(math.comb(len(terms), size))
        return _add({}, (_join(group) for size in sizes for group in combinations(terms, size)))

    def reserve(self, count: int) -> None:
        self.formed += count
        if self.formed > MAX_TERMS:
            raise FormulaError(
                f"The formula expands to over {MAX_TERMS:,} terms. Cross fewer terms, or to a lower order."
            )


def _add(terms: TermSet, more: Iterable[tuple[int, ...]]) -> TermSet:
    for term in more:
        terms.setdefault(frozenset(term), term)
    return terms


def _join(terms: Iterable[Sequence[int]]) -> tuple[int, ...]:
    return tuple(dict.fromkeys(chain.from_iterable(terms)))


def _misplaced_bar_error(bar: Chain) -> FormulaError:
    if bar.enclosed:
        return FormulaError(
            f"The random term {bar.enclosed} cannot be part of an interaction or of another random term. "
            "Add it on its own with +. For a slope that varies by group write (x | group)."
        )
    return FormulaError(f"A random term needs parentheses, as in 'y ~ x + (1 | group)', and {bar.text!r} has none.")


def _intercept_error() -> FormulaError:
    return FormulaError("Every model has an intercept. Take the '- 1' or '0 +' out of the formula.")
