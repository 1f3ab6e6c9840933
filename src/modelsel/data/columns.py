"""A frame's columns as plain values: numbers in numpy arrays, and anything else as a Categorical."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from modelsel.data.spellings import match, match_levels, name_key, usual_spellings
from modelsel.errors import DataError, FormulaError, suggestion
from modelsel.threads import lazy

# A numpy array or a pandas Categorical, and inside a formula's arithmetic also a scalar or a list.
Values = Any

NUMERIC_KINDS = {"integer", "floating", "mixed-integer-float", "decimal", "boolean", "empty"}
# Up to this many rows, copying a column costs less than asking pandas for it as a Series.
SHORT_TABLE = 2_000
MAX_LEVELS = 5_000
MAX_COLUMNS = 100_000  # of a design

_FEW_CELLS = 2_000_000  # Copying them costs less than asking pandas for a part of the frame.
_PLAIN = frozenset({np.dtypes.Float64DType, np.dtypes.Int64DType})
_POWERS_OF_TEN = np.array([10**power for power in range(23)], float)  # Those that a double holds exactly.


class Columns:
    """Columns looked up by their names as text, each converted at most once.

    Parameters
    ----------
    frame : pandas.DataFrame
        The table.
    apart : list of str
        Columns that need be in no run. A response is often stored on its own, and would force a copy.
    counts : (rows,) array, optional
        How many observations each row stands for, which decides whether a spelling is rare.
    spellings : dict, optional
        For each column of text, the level of each spelling. A column that is not in it learns them from its rows.
    """

    def __init__(
        self,
        frame: pd.DataFrame,
        apart: Sequence[str] = (),
        counts: np.ndarray | None = None,
        spellings: Mapping[str, dict[str, str]] | None = None,
    ) -> None:
        self.frame, self.apart, self._counts = frame, apart, counts
        self.spellings = dict(spellings or {})
        self.index = frame.index
        labels = frame.columns.tolist()
        self.names: list[str] = labels if frame.columns.inferred_type == "string" else list(map(str, labels))
        self.positions = dict(zip(self.names, range(len(labels)), strict=True))
        self._dtypes = frame.dtypes.tolist()
        self._values: dict[str, Values] = {}

    def __contains__(self, name: str) -> bool:
        return name in self.positions

    def __getitem__(self, name: str) -> Values:
        if name not in self._values:
            position, (block, rows) = self.positions[name], self._plain
            if rows[position] >= 0:
                self._values[name] = block[rows[position]].astype(self._dtypes[position], copy=False)
            else:
                self._values[name] = self._respelt(name, _convert(self.frame.iloc[:, position]))
        return self._values[name]

    def _respelt(self, name: str, values: Values) -> Values:
        """Text with one spelling for each level."""
        if isinstance(values, np.ndarray) or values.categories.inferred_type != "string":
            return values
        texts = values.categories.tolist()
        if name not in self.spellings:
            if len(texts) > MAX_LEVELS:
                return values
            counts = np.bincount(values.codes.astype(int) + 1, self._counts, len(texts) + 1)[1:]
            self.spellings[name] = usual_spellings(dict(zip(texts, counts.tolist(), strict=True)))
        known = self.spellings[name]
        own = match_levels([known.get(text, text) for text in texts], known.values())
        # Among declared categories a level has the place of its usual spelling.
        spelt = set(texts)
        in_place = (level for text, level in zip(texts, own, strict=True) if text == level or level not in spelt)
        # New rows get every known level, so that text in a formula finds the level that it found in training.
        levels = list(dict.fromkeys([*in_place, *known.values()]))
        if levels == own == texts:
            return values
        declared = isinstance(self.dtype(name), pd.CategoricalDtype)
        order = pd.Index(levels if declared else sorted(levels))
        return pd.Categorical.from_codes(np.append(order.get_indexer(own), -1)[values.codes], order, values.ordered)

    @lazy
    def _plain(self) -> tuple[np.ndarray, np.ndarray]:
        """A short table's columns of numbers without gaps, as rows of one array; and each column's row, or -1."""
        rows = np.full(len(self.names), -1)
        if len(self.index) > SHORT_TABLE or len(self.positions) < len(rows):
            return np.empty((0, len(self.index))), rows
        kinds = np.fromiter(map(_PLAIN.__contains__, map(type, self._dtypes)), bool, len(rows))
        if len(rows) * len(self.index) > _FEW_CELLS:
            kinds[[self.positions[name] for name in self.apart if name in self]] = False
        plain = kinds.nonzero()[0]
        part = self.frame if len(plain) == len(rows) else self.frame.iloc[:, _as_slice(plain)]
        block = np.ascontiguousarray(part.to_numpy(np.float64).T)
        with np.errstate(all="ignore"):  # Beyond 2^53 a float does not hold every whole number.
            whole = np.vecdot(block, block) < 2.0**106
        rows[plain[whole]] = whole.nonzero()[0]
        return block, rows

    def plain(self, head: int) -> tuple[np.ndarray, np.ndarray]:
        """The positions of the columns that `run` can give, and their first values as (columns, head)."""
        block, rows = self._plain
        return np.flatnonzero(rows >= 0), block[rows[rows >= 0], :head]

    def run(self, names: Sequence[str]) -> np.ndarray:
        """Neighbouring plain columns, as (rows, columns), without a copy."""
        block, rows = self._plain
        first = rows[self.positions[names[0]]]
        return block[first : first + len(names)].T

    def dtype(self, name: str) -> Any:
        """A column's type in the frame."""
        return self._dtypes[self.positions[name]]

    def find(self, names: Sequence[str]) -> dict[str, str]:
        """The columns meant by those names that the table spells in another way. A name that finds none is refused."""
        found = match(names, self.positions, name_key)
        for name in names:
            if name not in self.positions and name not in found:
                raise FormulaError(f"The table has no column {name!r}. {suggestion(name, self.names)}")
        return found

    def gaps(self, names: Iterable[str]) -> dict[str, np.ndarray]:
        """A mask of the empty rows for each of these columns that has any."""
        counts = Counter(self.names if len(self.positions) < len(self.names) else ())
        masks = {}
        for name in names:
            if counts[name] > 1:
                raise DataError(f"The table has {counts[name]} columns called {name!r}. Rename all but one.")
            if self._plain[1][self.positions[name]] < 0 and (mask := self._gaps_in(name)) is not None:
                masks[name] = mask
        return masks

    def _gaps_in(self, name: str) -> np.ndarray | None:
        values = self[name]
        if not isinstance(values, np.ndarray):
            return mask if (mask := values.isna()).any() else None
        if np.count_nonzero(np.isfinite(values)) == len(values):
            return None
        if (infinite := np.isinf(values)).any():
            raise DataError(
                f"Column {name!r} is infinite in {row_name(self.index, infinite)}. "
                "Correct the value, or leave the cell empty to drop the row."
            )
        return np.isnan(values)


def _as_slice(positions: np.ndarray) -> slice | np.ndarray:
    """Rising positions, as a slice if they have no holes, since pandas then copies nothing."""
    unbroken = len(positions) and positions[-1] - positions[0] + 1 == len(positions)
    return slice(positions[0], positions[-1] + 1) if unbroken else positions


def row_name(index: pd.Index, mask: np.ndarray) -> str:
    """The first row in a mask as a message calls it, by its label in the table."""
    others = np.count_nonzero(mask) - 1
    return f"the row labelled {index[np.argmax(mask)]}" + (f" and {others:,} more" if others else "")


def level_name(level: object) -> str:
    """A level as text, the same whether a table stores it as 1, 1.0, True or "1"."""
    if isinstance(level, (float, np.floating, bool, np.bool_)) and float(level).is_integer():
        return str(int(level))
    return str(level)


def as_double(values: np.ndarray) -> np.ndarray:
    """4-byte floats as the decimals of up to seven digits that they stand for: 0.1, and not 0.10000000149."""
    rounded = _seven_digits(values)
    return np.where(rounded.astype(np.float32) == values, rounded, values)


def _seven_digits(values: np.ndarray) -> np.ndarray:
    with np.errstate(all="ignore"):
        scale = _POWERS_OF_TEN.take((6 - np.floor(np.log10(np.abs(values)))).astype(np.int32), mode="clip")
        return np.rint(values * scale) / scale


def _convert(series: pd.Series) -> Values:
    dtype = series.dtype
    if isinstance(dtype, pd.CategoricalDtype):
        return series.array
    if dtype.kind == "f" and dtype.itemsize == 4:
        values = series.to_numpy() if isinstance(dtype, np.dtype) else series.to_numpy(np.float32, na_value=np.nan)
        head = values[:200]
        # Many values with more digits show that the column was computed and not typed, which spares the work.
        computed = len(np.unique(head[_seven_digits(head).astype(np.float32) != head])) > 20
        return values if computed else as_double(values)
    if dtype.kind in "fiub" and (isinstance(dtype, np.dtype) or not series.hasnans):
        return series.to_numpy()
    if dtype.kind in "fiub" or pd.api.types.infer_dtype(series) in NUMERIC_KINDS:
        return series.to_numpy(np.float64, na_value=np.nan)
    try:
        codes, found = pd.factorize(series)
    except (TypeError, NotImplementedError) as error:
        raise DataError(f"Column {series.name!r} holds lists or the like. Give each cell one value.") from error
    levels = sorted((level for level in found if str(level).strip()), key=str)
    return pd.Categorical.from_codes(codes, list(found)).set_categories(levels)
