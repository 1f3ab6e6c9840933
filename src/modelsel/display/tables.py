"""Small frames, made in half the time that pandas takes when it has to build their headers."""

from collections.abc import Mapping
from functools import cache
from typing import Any

import numpy as np
import pandas as pd

_header = cache(pd.Index)


def frame(columns: Mapping[str, Any], index: pd.Index | None = None) -> pd.DataFrame:
    """The columns' names must be the library's own, since each set of them is remembered."""
    header, values = _header(tuple(columns)).view(), list(columns.values())
    if all(isinstance(column, np.ndarray) and column.dtype == float for column in values):
        return pd.DataFrame(np.array(values).T, index, header, copy=False)
    table = pd.DataFrame(dict(enumerate(values)), index, copy=False)
    table.columns = header
    return table
