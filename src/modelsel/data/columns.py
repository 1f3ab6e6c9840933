"""A frame's columns as plain values: numbers in numpy arrays, and anything else as a Categorical."""

from collections import Counter
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from modelsel.errors import DataError, FormulaError, suggestion

# A numpy array or a pandas Categorical, and inside a formula's arithmetic also a scalar or a list.
Values = Any

NUMERIC_KINDS = {"integer", "floating", "mixed-integer-float", "decimal", "boolean", "empty"}
# Up to this many rows, copying a column costs less than asking pandas for it as a Series.
SHORT_TABLE = 2_000


class Columns:
    """Columns looked up by their names as text, each converted at most once."""

    def __init__(self, frame: pd.DataFrame) -> None:
        self.frame = frame
        self.index = frame.index
        self.names = [str(name) for name in frame.columns.tolist()]
        self._dtypes = frame.dtypes.tolist()
        self._positions = {name: i for i, name in enumerate(self.names)}
        self._whole: set[str] = set()  # known to have no gaps
        self._values = self._plain_numbers() if len(frame) <= SHORT_TABLE else {}

    def __contains__(self, name: str) -> bool:
        return name in self._positions

    def __getitem__(self, name: str) -> Values:
        if name not in self._values:
            self._values[name] = _convert(self.frame.iloc[:, self._positions[name]])
        return self._values[name]

    def dtype(self, name: str) -> Any:
        """A column's type in the frame."""
        return self._dtypes[self._positions[name]]

    def require(self, names: Iterable[str]) -> None:
        """Refuse a name that no column has."""
        for name in names:
            if name not in self._positions:
                raise FormulaError(f"The table has no column {name!r}. {suggestion(name, self.names)}")

    def gaps(self, names: Iterable[str]) -> dict[str, np.ndarray]:
        """A mask of the empty rows for each of these columns that has any."""
        counts = Counter(self.names)
        masks = {}
        for name in names:
            if counts[name] > 1:
                raise DataError(f"The table has {counts[name]} columns called {name!r}. Rename all but one.")
            if name not in self._whole and (mask := self._gaps_in(name)) is not None:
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

    def _plain_numbers(self) -> dict[str, Values]:
        values: dict[str, Values] = {}
        for plain in (np.dtype(np.float64), np.dtype(np.int64)):
            if positions := [i for i, dtype in enumerate(self._dtypes) if dtype is plain]:
                block = self.frame.take(positions, axis=1).to_numpy()
                values.update(zip([self.names[i] for i in positions], block.T, strict=True))
                self._whole.update(
                    self.names[positions[i]] for i in np.flatnonzero(np.isfinite(block).all(axis=0)).tolist()
                )
        return values


def row_name(index: pd.Index, mask: np.ndarray) -> str:
    """The first row in a mask as a message calls it, by its label in the table."""
    others = np.count_nonzero(mask) - 1
    return f"the row labelled {index[np.argmax(mask)]}" + (f" and {others:,} more" if others else "")


def level_name(level: object) -> str:
    """A level as text, the same whether a table stores it as 1, 1.0, True or "1"."""
    if isinstance(level, float | np.floating | bool | np.bool_) and float(level).is_integer():
        return str(int(level))
    return str(level)


def _convert(series: pd.Series) -> Values:
    dtype = series.dtype
    if isinstance(dtype, pd.CategoricalDtype):
        return series.array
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
