"""Parse a formula into a tree, with R's operators and their precedence.

One grammar covers the whole formula: `terms` reads the tree as sets of terms, and `evaluation`
reads what is inside a call as arithmetic. No part of a formula is ever run as Python.
"""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import TypeGuard

from modelsel.errors import FormulaError

MAX_LENGTH = 1_000_000
MAX_NESTING = 50

BINDING = {
    "~": 1,
    "|": 2,
    "||": 2,
    "&": 3,
    **dict.fromkeys(["==", "!=", "<", "<=", ">", ">="], 5),
    **dict.fromkeys(["+", "-"], 6),
    **dict.fromkeys(["*", "/"], 7),
    **dict.fromkeys(["%in%", "%%"], 8),
    ":": 9,
    "^": 11,
}
PREFIX_BINDING = {"!": 4, "+": 10, "-": 10}
TRUTHS = {"TRUE": 1.0, "True": 1.0, "FALSE": 0.0, "False": 0.0}

_LETTER = r"""[^\s~|&=!<>+\-*/%:^(),\[\]{};`'"]"""
_TOKEN = re.compile(
    rf"""(?P<number>(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?(?!{_LETTER}))
       | (?P<word>{_LETTER}+)
       | (?P<quoted>`[^`]+`)
       | (?P<string>"[^"]*"|'[^']*')
       | (?P<symbol>\*\*|\|\||[=!<>]=|%in%|%%|\S)""",
    re.VERBOSE,
)


@dataclass(frozen=True, slots=True)
class Name:
    """A column of the table."""

    text: str


@dataclass(frozen=True, slots=True)
class Dot:
    """Every column that the response does not use."""

    text: str = "."


@dataclass(frozen=True, slots=True, eq=False)
class Run:
    """Neighbouring columns of numbers that a dot adds. They travel as one, but each is a term of its own."""

    names: tuple[str, ...]
    text: str = "."


@dataclass(frozen=True, slots=True)
class Constant:
    """A number, a truth value or quoted text."""

    value: float | str
    text: str = field(compare=False)


@dataclass(frozen=True, slots=True)
class Call:
    """A function or a prefix operator. Each argument has a keyword, which is empty if positional."""

    function: str
    keywords: tuple[str, ...]
    operands: tuple["Node", ...]
    text: str = field(compare=False)


@dataclass(frozen=True, slots=True)
class Chain:
    """Operands joined by operators that bind equally. It is flat, so a long sum needs no recursion.

    A bar in parentheses, which makes a random term, has `enclosed`: the parentheses and all between them as typed.
    """

    operators: tuple[str, ...]
    operands: tuple["Node", ...]
    text: str = field(compare=False)
    enclosed: str = field(default="", compare=False)


Node = Name | Dot | Run | Constant | Call | Chain


def parse_formula(formula: str) -> tuple[Node, Node]:
    """The trees on the left and on the right of a formula's tilde."""
    if not isinstance(formula, str):
        raise FormulaError(f"The formula must be text such as 'y ~ a + b', not {type(formula).__name__}.")
    if len(formula) > MAX_LENGTH:
        raise FormulaError(f"The formula is over {MAX_LENGTH:,} characters long. Write . for all columns.")
    tree = parse(formula) if "~" in formula and not formula.lstrip().startswith("~") else None
    if not (isinstance(tree, Chain) and tree.operators == ("~",)):
        raise FormulaError("A formula needs a response, one ~ and then the terms, as in 'y ~ a + b'.")
    return tree.operands[0], tree.operands[1]


def parse(source: str) -> Node:
    """The tree of one expression."""
    parser = _Parser(source)
    tree = parser.expression(0, depth=0)
    parser.expect("")
    return tree


def is_bar(node: Node) -> TypeGuard[Chain]:
    """Whether a tree's outermost operator is | or ||."""
    return isinstance(node, Chain) and node.operators[0] in ("|", "||")


def leaves(node: Node) -> Iterator[Node]:
    """The names, dots and constants in a tree, from left to right."""
    if isinstance(node, Call | Chain):
        for operand in node.operands:
            yield from leaves(operand)
    else:
        yield node


def column_names(node: Node) -> list[str]:
    """The columns that a tree mentions."""
    if isinstance(node, Name):
        return [node.text]
    if isinstance(node, Run):
        return list(node.names)
    return [leaf.text for leaf in leaves(node) if isinstance(leaf, Name)]


def renamed(node: Node, names: Mapping[str, str]) -> Node:
    """A tree in which some columns go by other names."""
    if names and isinstance(node, Call | Chain):
        return replace(node, operands=tuple(renamed(operand, names) for operand in node.operands))
    return Name(names[node.text]) if isinstance(node, Name) and node.text in names else node


class _Parser:
    """Precedence climbing over a list of tokens that ends with an empty one."""

    def __init__(self, source: str) -> None:
        self.source = source
        self.matches = list(_TOKEN.finditer(source))
        self.tokens = ["^" if match[0] == "**" else match[0] for match in self.matches] + [""]
        self.at = 0

    def expression(self, weakest: int, depth: int) -> Node:
        """Read as far as the operators bind more tightly than `weakest`."""
        if depth > MAX_NESTING:
            raise FormulaError(f"The formula is nested over {MAX_NESTING} deep. Compute a column instead.")
        start = self.at
        node = self.operand(depth)
        while (binding := BINDING.get(self.tokens[self.at], 0)) > weakest:
            operators, operands = [], [node]
            while BINDING.get(operator := self.tokens[self.at]) == binding:
                self.at += 1
                operators.append(operator)
                # Powers alone group from the right.
                operands.append(self.expression(binding - 1 if operator == "^" else binding, depth + 1))
            node = Chain(tuple(operators), tuple(operands), self.text_since(start))
        return node

    def operand(self, depth: int) -> Node:
        start, token = self.at, self.tokens[self.at]
        if token in PREFIX_BINDING:
            self.at += 1
            operand = self.expression(PREFIX_BINDING[token], depth + 1)
            return Call(token, ("",), (operand,), self.text_since(start))
        if self.accept("("):
            inner = self.expression(0, depth + 1)
            self.expect(")")
            return replace(inner, enclosed=self.typed_since(start)) if is_bar(inner) else inner
        if self.accept("["):
            return self.call("c", "]", start, depth)
        kind = self.matches[start].lastgroup if token else "symbol"
        if kind == "symbol":
            raise self.unexpected("A term is missing there.")
        self.at += 1
        if kind == "word" and self.accept("("):
            return self.call(token.removeprefix("np.").removeprefix("numpy."), ")", start, depth)
        return _leaf(token, kind)

    def call(self, function: str, closer: str, start: int, depth: int) -> Call:
        keywords: list[str] = []
        operands = []
        while not self.accept(closer):
            if keywords and not self.accept(","):
                raise self.unexpected(f"A comma or {closer!r} is missing there.")
            named = self.tokens[self.at + 1 : self.at + 2] == ["="]
            keywords.append(self.tokens[self.at] if named else "")
            self.at += 2 * named
            operands.append(self.expression(0, depth + 1))
        return Call(function, tuple(keywords), tuple(operands), self.text_since(start))

    def accept(self, token: str) -> bool:
        found = self.tokens[self.at] == token
        self.at += found
        return found

    def expect(self, token: str) -> None:
        if not self.accept(token):
            raise self.unexpected(f"{token!r} is missing there." if token else "Join terms with +.")

    def text_since(self, start: int) -> str:
        return " ".join(self.typed_since(start).replace("`", "").split())

    def typed_since(self, start: int) -> str:
        return self.source[self.matches[start].start() : self.matches[self.at - 1].end()]

    def unexpected(self, advice: str) -> FormulaError:
        if not self.tokens[self.at]:
            return FormulaError(f"The formula ends too soon, after {self.source[-30:].strip()!r}. {advice}")
        match = self.matches[self.at]
        context = self.source[max(match.start() - 20, 0) : match.end() + 10].strip()
        return FormulaError(
            f"The formula has an unexpected {match[0]!r} in {context!r}. {advice} "
            "A name with spaces or symbols goes in backticks, as in `birth weight`."
        )


def _leaf(token: str, kind: str | None) -> Node:
    if kind == "number":
        return Constant(float(token), token)
    if kind == "string":
        return Constant(token[1:-1], token)
    if token in TRUTHS:
        return Constant(TRUTHS[token], token)
    return Dot() if token == "." else Name(token.strip("`"))
