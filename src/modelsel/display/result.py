"""What every result can do: print, plot, report, export, and turn into plain data.

A result class says what it has in `blocks`, `pictures` and `account`. Its tables are its public frames and series.
"""

import dataclasses
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
import pandas as pd

from modelsel.display import exports, markup
from modelsel.display.document import Account, Block, term_sum
from modelsel.display.files import Destination, check_destination, format_of, write_files
from modelsel.display.origin import Origin
from modelsel.display.picture import Picture
from modelsel.errors import OptionError, suggestion

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MAIN_TABLES = ("table", "ranking")


class Result(ABC):
    """The base of the frozen dataclasses that the verbs return."""

    _origin: ClassVar[Origin | None] = None  # `recorded` gives each result its own.

    @abstractmethod
    def blocks(self) -> list[Block]:
        """What the result shows."""

    @property
    def _has_intercept(self) -> bool:
        """Whether a model without terms has an intercept, which a Cox model lacks."""
        return True

    def _term_sum(self, terms: Sequence[str]) -> str:
        """A model's terms as text."""
        return term_sum(terms, self._has_intercept)

    def _derived(self) -> tuple[str, ...]:
        """The properties that are exported after the public fields, unless they are None. A subclass adds its own."""
        return ()

    def pictures(self) -> dict[str, Picture]:
        """What `plot` can draw, by name, the default first."""
        return {}

    def account(self) -> Account:
        """What a report says beyond the blocks."""
        return Account(type(self).__name__)

    def tables(self) -> dict[str, pd.DataFrame]:
        """What can be exported, by name, the default first. A result without tables is one row of its numbers."""
        public = _public(self)
        names = sorted(public, key=lambda name: name not in _MAIN_TABLES)
        found = {
            name: exports.flat(public[name], intercept=self._has_intercept)
            for name in names
            if isinstance(public[name], pd.DataFrame | pd.Series)
        }
        numbers = {name: [value] for name, value in public.items() if isinstance(value, str | int | float)}
        return found or {"summary": pd.DataFrame(numbers)}

    def plot(self, kind: str | None = None, of: Any = None, *, ax: "Axes | None" = None) -> "Axes":
        """Draw a picture, and return its Axes.

        Parameters
        ----------
        kind : str, optional
            One of the names in `pictures()`; by default the first.
        of : optional
            The column for "effect", the scenario's number for a study, or "raw" for "coefficients".
        ax : matplotlib.axes.Axes, optional
            By default a new pyplot figure of a size that suits the picture.
        """
        return self.picture(kind, of).plot(ax)

    def picture(self, kind: str | None = None, of: Any = None) -> Picture:
        """The picture that `plot` would draw, with its caption."""
        found = _pick("picture", kind, self.pictures())
        if of is None:
            return found
        if found.variant is None:
            raise OptionError(f"The picture {kind or next(iter(self.pictures()))!r} has no variants such as {of!r}.")
        return found.variant(of)

    def report(self, path: Destination) -> None:
        """Write one self-contained HTML page: verdict, tables, figures, methods, and how to repeat the run."""
        check_destination(path)
        write_files({path: self.to_html()})

    def export(self, path: Destination, table: str | None = None) -> None:
        """Write one of the `tables()`, by default the first, as .csv, .md or .tex."""
        write_files({path: format_of(path, exports.FORMATS)(self._exported(table))})

    def to_frame(self, table: str | None = None) -> pd.DataFrame:
        """One of the `tables()`, with its row names as a column."""
        return _pick("table", table, self.tables())

    def _exported(self, table: str | None) -> pd.DataFrame | exports.Typeset:
        """What a file of one of the `tables()` is made from."""
        return self.to_frame(table)

    def to_markdown(self, table: str | None = None) -> str:
        """One of the `tables()` in Markdown."""
        return exports.as_markdown(self._exported(table))

    def to_latex(self, table: str | None = None) -> str:
        """One of the `tables()` in LaTeX."""
        return exports.as_latex(self._exported(table))

    def to_html(self) -> str:
        """The page that `report` writes."""
        return self._page(lambda shown: shown)

    def _page_blocks(self) -> list[Block]:
        """What the page shows, which may be more than is printed."""
        return self.blocks()

    def _page(self, reword: Callable[[Any], tuple[Account, list[Block], dict[str, Picture]]]) -> str:
        from modelsel.display import report

        return report.page(*reword((self.account(), self._page_blocks(), self.pictures())), self._origin)

    def to_dict(self) -> dict[str, Any]:
        """The public attributes as data that JSON can hold.

        A table becomes a list of rows, or a dict of rows if it is indexed by name. A number that is missing
        or infinite becomes None.
        """
        return plain(_public(self))

    def __repr__(self) -> str:
        from modelsel.display import text

        return text.plain(self.blocks())

    def __rich__(self) -> Any:
        from modelsel.display import text

        return text.renderable(self.blocks())

    def _repr_html_(self) -> str:
        return markup.html(self.blocks())


def _pick(kind: str, name: str | None, known: Mapping[str, Any]) -> Any:
    name = next(iter(known), "to draw") if name is None else name
    if not isinstance(name, str) or name not in known:
        raise OptionError(f"This result has no {kind} {name!r}. {suggestion(name, known)}")
    return known[name]


def _public(value: Any) -> dict[str, Any]:
    fields = {field.name: getattr(value, field.name) for field in dataclasses.fields(value) if field.name[0] != "_"}
    names = value._derived() if isinstance(value, Result) else ()
    return fields | {name: part for name in names if (part := getattr(value, name)) is not None}


def plain(value: Any) -> Any:
    """A value as data that JSON can hold."""
    match value:
        case pd.DataFrame():
            return plain(value.to_dict("records" if isinstance(value.index, pd.RangeIndex) else "index"))
        case pd.Series() | Mapping():
            return {str(key): plain(item) for key, item in value.items()}
        case list() | tuple() | np.ndarray():
            return [plain(item) for item in value]
        case float():
            return float(value) if math.isfinite(value) else None
        case Callable():
            return getattr(value, "__name__", type(value).__name__)
        case np.generic():
            return value.item()
    return plain(_public(value)) if dataclasses.is_dataclass(value) else value
