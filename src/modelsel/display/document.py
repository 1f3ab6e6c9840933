"""What a result shows, as blocks of plain text that the renderers lay out."""

import math
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from modelsel.errors import listing


@dataclass(frozen=True)
class Heading:
    text: str


@dataclass(frozen=True)
class Paragraph:
    text: str
    strong: bool = False


@dataclass(frozen=True)
class Note:
    text: str


@dataclass(frozen=True)
class Bullets:
    items: Sequence[str]


@dataclass(frozen=True)
class Table:
    """The first `labels` columns are text, set flush left; the others are numbers.

    The `indented` rows belong to the row above them, as levels do to their factor.
    """

    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    labels: int = 1
    indented: Collection[int] = ()

    def with_indent(self, indent: str) -> list[Sequence[str]]:
        """The rows, of which the indented ones start with this text."""
        return [[indent + row[0], *row[1:]] if i in self.indented else row for i, row in enumerate(self.rows)]


Block = Heading | Paragraph | Note | Bullets | Table


@dataclass(frozen=True)
class Account:
    """What a report says beyond a result's blocks.

    Attributes
    ----------
    methods : a paragraph. A citation in it such as "Schwarz 1978" brings in that entry of `references.REFERENCES`.
    verdict : by default the first strong paragraph of the blocks.
    figures_before : the heading that the figures go before; by default they follow the opening sentences.
    sections : the headings that divide the page, each with the pictures that end it. Without them the page has all the
        figures in one section, and the tables in another.
    """

    title: str
    methods: str = ""
    assumptions: tuple[str, ...] = ()
    verdict: str = ""
    figures_before: str = ""
    sections: Mapping[str, Sequence[str]] = field(default_factory=dict)

    def extended(self, title: str, methods: str, *assumptions: str) -> "Account":
        """This account, carried on under another title."""
        return Account(title, f"{self.methods} {methods}", (*self.assumptions, *assumptions))


def table(frame: pd.DataFrame, columns: Mapping[str, Callable[[Any], str]], labels: int = 1) -> Table:
    """A table whose columns, by their headers, are each a function of a row of the frame."""
    return Table(list(columns), [[cell(row) for cell in columns.values()] for row in frame.itertuples()], labels)


def fixed(value: float, decimals: int) -> str:
    return "" if math.isnan(value) else f"{round(value, decimals) + 0.0:.{decimals}f}"


def significant(value: float, digits: int = 4) -> str:
    if math.isnan(value):
        return ""
    return f"{value:,.0f}" if 10 ** (digits - 1) <= abs(value) < 1e9 else f"{value:#.{digits}g}".rstrip(".")


def percent(share: float) -> str:
    """A whole percentage that shows as 0% or 100% only when it is exactly so."""
    return "<1%" if 0 < share < 0.005 else ">99%" if 0.995 <= share < 1 else f"{share:.0%}"


def probability_text(value: float) -> str:
    """Two decimals that never show as 0 or 1."""
    return ">0.99" if value >= 0.995 else "<0.01" if value < 0.005 else fixed(value, 2)


def sentence(text: str) -> str:
    """The text with a capital first letter."""
    return text[:1].upper() + text[1:]


def term_sum(terms: Sequence[str], intercept: bool = True) -> str:
    """A model's terms as text. `intercept` says whether a model without terms has one."""
    return " + ".join(terms) or ("(intercept only)" if intercept else "(no terms)")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def in_words(names: Sequence[str], most: int = 5) -> str:
    """Names joined by commas and an "and". Of more than `most`, the last ones are only counted."""
    if len(names) > most:
        return listing(names, most - 1)
    return f"{', '.join(names[:-1])} and {names[-1]}" if len(names) > 1 else "".join(names)


def with_article(noun: str) -> str:
    return f"{'an' if noun[0] in 'aeiou' else 'a'} {noun}"
