"""A table as CSV, Markdown or LaTeX. In each, a user's text stays text."""

import csv
import io
import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from modelsel.display import markup
from modelsel.display.document import Note, Table, fixed, term_sum
from modelsel.display.escaping import printable

_LATEX = str.maketrans(
    {character: "\\" + character for character in "{}$&%#_"}
    # After the \\ that ends a row, a bracket or a star would be read as its argument.
    | {character: "{" + character + "}" for character in "[]*"}
    | {
        "\\": r"\textbackslash{}",
        "^": r"\textasciicircum{}",
        "~": r"\textasciitilde{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "`": r"\textasciigrave{}",
        '"': r"\texttt{\char34}",
    }
)
_MARKDOWN = str.maketrans(
    {character: "\\" + character for character in "\\`*_[]|$~"} | {"&": "&amp;", "<": "&lt;", ">": "&gt;"}
)


@dataclass(frozen=True, eq=False, repr=False)
class Typeset:
    """A table that is laid out for print.

    Attributes
    ----------
    frame : its numbers, with every digit.
    table, note : its cells, and its footnote.
    source : the footnote's sentences on where the numbers come from.
    """

    frame: pd.DataFrame
    table: Table
    note: str
    source: str

    def __repr__(self) -> str:
        from modelsel.display import text

        return text.plain([self.table, Note(self.note)])

    def _repr_html_(self) -> str:
        return markup.html([self.table, Note(self.note)])


def as_csv(frame: pd.DataFrame | Typeset) -> str:
    """Numbers keep every digit. Text that a spreadsheet would run as a formula gets an apostrophe in front.

    A typeset table keeps its cells as they print, and has its footnote in a last row.
    """
    if isinstance(frame, Typeset):
        return _typeset_csv(frame)

    def cell(value: Any) -> Any:
        if isinstance(value, int | float):
            return "" if math.isnan(value) else value
        return _inert(_text(value))

    stream = io.StringIO()
    writer = csv.writer(stream, lineterminator="\n")
    writer.writerow(map(cell, frame.columns))
    writer.writerows(map(cell, row) for row in frame.itertuples(index=False, name=None))
    return stream.getvalue()


def _inert(text: str) -> str:
    return "'" + text if text.lstrip().startswith(("=", "+", "-", "@")) else text


def _typeset_csv(typeset: Typeset) -> str:
    """A level has a column of its own, and a minus sign is the typographic one, which starts no formula."""
    table, stream = typeset.table, io.StringIO()
    rows = [[table.header[0], "Level", *table.header[1:]]]
    for i, (label, *cells) in enumerate(table.rows):
        rows.append([*(["", label] if i in table.indented else [label, ""]), *map(_with_minus, cells)])
    rows.append([typeset.note, *[""] * len(table.header)])
    csv.writer(stream, lineterminator="\n").writerows([_inert(_text(cell)) for cell in row] for row in rows)
    return stream.getvalue()


def _with_minus(text: str) -> str:
    return re.sub(r"(?<!e)-", "\N{MINUS SIGN}", text)


def _escaped(typeset: Typeset, escape: Callable[[str], str], indent: str, numbers: Callable[[str], str]) -> Table:
    """The cells in a format's markup. `numbers` finishes those that are not labels."""
    table = typeset.table
    rows = [[escape(_text(label)), *(numbers(escape(cell)) for cell in cells)] for label, *cells in table.rows]
    header = [escape(_text(cell)) for cell in table.header]
    return Table(header, Table(header, rows, 1, table.indented).with_indent(indent))


def as_markdown(frame: pd.DataFrame | Typeset) -> str:
    """A pipe table, as GitHub, Pandoc and Quarto read it."""
    if isinstance(frame, Typeset):
        return f"{_pipe_table(_escaped(frame, _markdown, '&emsp;', _with_minus))}\n{_markdown(_text(frame.note))}\n"
    return _pipe_table(_rounded(frame, _markdown, str))


def _markdown(text: str) -> str:
    return text.translate(_MARKDOWN)


def _pipe_table(shown: Table) -> str:
    widths = [max(3, *map(len, column)) for column in zip(shown.header, *shown.rows, strict=True)]
    rule = [":" + "-" * (w - 1) if i < shown.labels else "-" * (w - 1) + ":" for i, w in enumerate(widths)]

    def line(cells: Sequence[str]) -> str:
        padded = (cell.ljust(widths[i]) if i < shown.labels else cell.rjust(widths[i]) for i, cell in enumerate(cells))
        return f"| {' | '.join(padded)} |\n"

    return "".join(map(line, [shown.header, rule, *shown.rows]))


def as_latex(frame: pd.DataFrame | Typeset) -> str:
    """A tabular environment that needs no package, and below it any footnote."""
    if isinstance(frame, Typeset):
        shown = _escaped(frame, _latex, r"\quad ", lambda text: text.replace("-", "$-$"))
        note = _latex(_text(frame.note)).replace("ĉ", r"$\hat{c}$")
        return f"{_tabular(shown)}\\par\\smallskip\n{{\\footnotesize {note}\\par}}\n"
    return _tabular(_rounded(frame, _latex, _latex_number))


def _latex(text: str) -> str:
    return re.sub("-(?=-)", "-{}", text.translate(_LATEX))


def _tabular(shown: Table) -> str:
    header, *rows = (" & ".join(cells) + r" \\" for cells in [shown.header, *shown.rows])
    sides = "l" * shown.labels + "r" * (len(shown.header) - shown.labels)
    return "\n".join(
        [rf"\begin{{tabular}}{{{sides}}}", r"\hline", header, r"\hline", *rows, r"\hline", "\\end{tabular}\n"]
    )


FORMATS = {".csv": as_csv, ".md": as_markdown, ".tex": as_latex}


def flat(table: pd.DataFrame | pd.Series, label: str = "term", *, intercept: bool = True) -> pd.DataFrame:
    """A frame whose index, if it says anything, has become its first column: `label`, unless it has a name.

    A model's terms become one text.
    """
    frame = table.to_frame(table.name or "value") if isinstance(table, pd.Series) else table
    if "terms" in frame:
        texts = frame["terms"].map(lambda own: term_sum(own, intercept) if isinstance(own, tuple) else own)
        frame = frame.assign(terms=texts)
    if isinstance(table, pd.DataFrame) and isinstance(table.index, pd.RangeIndex):
        return frame.copy()
    return frame.reset_index(names=[name or label for name in frame.index.names], allow_duplicates=True)


def _text(value: Any) -> str:
    return "" if value is None else printable(", ".join(map(str, value)) if isinstance(value, tuple) else str(value))


def _rounded(frame: pd.DataFrame, escape: Callable[[str], str], typeset: Callable[[str], str]) -> Table:
    """The cells as text, with one number of decimals for each column."""
    columns = []
    for _, column in frame.items():
        if column.dtype.kind == "f":
            least = column[column != 0].abs().min()
            decimals = 2 if least >= 10 else 3 if least >= 0.1 else 4
            columns.append([typeset(_number(value, decimals)) for value in column])
        elif column.dtype.kind == "b":
            columns.append(["yes" if value else "no" for value in column])
        else:
            columns.append([escape(_text(value)) for value in column])
    kinds = "".join(dtype.kind for dtype in frame.dtypes)
    labels = len(kinds.partition("f")[0].rstrip("iub"))
    return Table([escape(_text(name)) for name in frame.columns], list(zip(*columns, strict=True)), labels)


def _number(value: float, decimals: int) -> str:
    return f"{value:.2e}" if 0 < abs(value) < 1e-3 or abs(value) >= 1e9 else fixed(value, decimals)


def _latex_number(text: str) -> str:
    text = re.sub(r"e\+?(-?)0*(\d+)", r"\\times 10^{\1\2}", text).replace("inf", r"\infty")
    return text and f"${text}$"
