"""Read the formats that store each column's type: Parquet, Stata and SPSS."""

import io
from collections.abc import Callable
from functools import partial
from pathlib import Path

import pandas as pd

from modelsel.extras import require


def read_parquet(path: Path) -> pd.DataFrame:
    """A Parquet file."""
    require("pyarrow", "parquet")
    return pd.read_parquet(io.BytesIO(path.read_bytes()))


def read_stata(path: Path) -> pd.DataFrame:
    """A Stata file."""
    return _with_value_labels(partial(pd.read_stata, path))


def read_spss(path: Path) -> pd.DataFrame:
    """An SPSS file. Its user-defined missing values become gaps."""
    require("pyreadstat", "spss")
    return _with_value_labels(partial(pd.read_spss, path))


def _with_value_labels(read: Callable[..., pd.DataFrame]) -> pd.DataFrame:
    """Make factors of the columns whose values all have labels, with levels in the order of their codes.

    A measurement with a label or two, such as 90 for "90 or older", stays a number.
    """
    table, labelled = read(convert_categoricals=False), read(convert_categoricals=True)
    for name in labelled.select_dtypes("category"):
        levels = labelled[name].loc[table[name].sort_values().index].dropna().unique().tolist()
        if all(isinstance(level, str) for level in levels):
            table[name] = labelled[name].cat.set_categories(levels, ordered=False)
    return table
