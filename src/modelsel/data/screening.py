"""Spot columns that would make a silent nonsense of a model: identifiers, dates and mistyped numbers."""

import re

import numpy as np
import pandas as pd

from modelsel.data.columns import Columns, row_name
from modelsel.data.numerals import is_number
from modelsel.errors import DataError

# Numbers stored as text are taken for a factor's codes up to this many levels.
MAX_CODES = 20

_ID_NAME = re.compile(
    r"(?i:(.*[\W_])?(id|identifier)|id[\W_].*|index|obs|"
    r"(row|case|record|subject|patient|participant|respondent|sample)[\W_]?(id|no|nr|num|number)?)"
    r"|.*[a-z](Id|ID)"
)
_DATE = re.compile(r"(\d{4}([-/.])\d\d?\2\d\d?|\d\d?([-/. ])(\d\d?|[A-Za-z]{3,9})\3(\d\d|\d{4}))([ T]\d.*)?")


def is_identifier(columns: Columns, name: str) -> bool:
    """Whether a column only names the rows: unique text, or unique whole numbers under a name like id."""
    values = columns[name]
    if isinstance(values, np.ndarray):
        if not sounds_like_identifier(name):
            return False
        filled = values[np.isfinite(values)]
        return _all_differ(filled) and bool((filled == np.floor(filled)).all())
    if not _all_differ(values.codes[values.codes >= 0]) or _holds_dates(values):
        return False
    # Measurements with one typo among them are unique text too.
    return sounds_like_identifier(name) or not _mostly_numbers(values)


def sounds_like_identifier(name: str) -> bool:
    return bool(_ID_NAME.fullmatch(name))


def check_text(columns: Columns, name: str) -> None:
    """Refuse to take a column for a factor when it holds dates or numbers, unless it is declared as one."""
    values = columns[name]
    if isinstance(values, np.ndarray) or isinstance(columns.dtype(name), pd.CategoricalDtype):
        return
    way_out = f"If its values are categories, write factor({name}) in its place."
    if _holds_dates(values):
        raise DataError(
            f"Column {name!r} holds dates or times. Convert it to a number, such as days since the start, "
            f"or leave it out with '- {name}'. {way_out}"
        )
    if not _mostly_numbers(values):
        return
    if (typos := ~_are_numbers(values) & ~values.isna()).any():
        raise DataError(
            f"Column {name!r} is mostly numbers, but has {values[np.argmax(typos)]!r} in "
            f"{row_name(columns.index, typos)}. Correct the value, or leave the cell empty. {way_out}"
        )
    if len(values.categories) > min(MAX_CODES, len(values) / 2):
        raise DataError(f"Column {name!r} holds numbers stored as text. Convert it to numbers. {way_out}")


def _all_differ(values: np.ndarray) -> bool:
    # Two values that differ are as likely to be a factor's levels.
    return len(values) > 2 and len(pd.unique(values)) == len(values)


def _mostly_numbers(values: pd.Categorical) -> bool:
    return bool(2 * _are_numbers(values).sum() > (values.codes >= 0).sum())


def _are_numbers(values: pd.Categorical) -> np.ndarray:
    numeric = [is_number(str(level).strip()) for level in values.categories.tolist()]
    return np.isin(values.codes, np.flatnonzero(numeric))


def _holds_dates(values: pd.Categorical) -> bool:
    levels = values.categories
    if levels.inferred_type.startswith(("date", "time", "period")):
        return True
    return len(levels) > 0 and all(_DATE.fullmatch(str(level)) for level in levels)
