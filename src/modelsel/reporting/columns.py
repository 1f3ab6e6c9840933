"""What the columns behind a regression hold, and what they lack."""

import numpy as np
import pandas as pd

from modelsel.data import Profile
from modelsel.data.columns import Columns
from modelsel.data.formula.syntax import column_names, parse_formula
from modelsel.display.document import percent
from modelsel.errors import listing
from modelsel.models.imputation.variables import uses_of
from modelsel.models.journal.counts import Counts
from modelsel.models.regression import Regression

_FEW_VALUES = 5


def describe_columns(regression: Regression) -> pd.DataFrame:
    """By column, the response's first: a summary of the values that were used, and the number that are missing."""
    design, counts, whole = regression.design, Counts.of(regression), regression.given_table
    response = [name for name in column_names(parse_formula(design.formula)[0]) if name in counts.columns]
    sources = Profile.of(design, range(len(design.names))).sources.values()
    names = list(dict.fromkeys([*response, *(name for own in sources for name in own), *uses_of(design, [])]))
    gaps = Columns(whole).gaps(names)
    missing = np.array([gaps[name].sum() if name in gaps else 0 for name in names])
    summaries = [_summary(counts, name) for name in names]
    columns = {"summary": summaries, "missing": missing, "share_missing": missing / len(whole)}
    return pd.DataFrame(columns, pd.Index(names, name="column"))


def _summary(counts: Counts, name: str) -> str:
    values = pd.Series(counts.columns[name])
    if counts.is_numeric(name) and values.nunique() > _FEW_VALUES:
        lower, median, upper = map(_brief, counts.quantiles(name, [0.25, 0.5, 0.75]))
        return f"{median} ({lower} to {upper})"
    totals = pd.Series(counts.observations).groupby(values, observed=True).sum()
    if len(totals) > _FEW_VALUES:
        return f"{len(totals):,} levels"
    shares = totals / totals.sum()
    return listing(
        f"{_brief(level) if isinstance(level, float) else level}: {percent(own)}" for level, own in shares.items()
    )


def _brief(value: float) -> str:
    return f"{value:,.0f}" if 100 <= abs(value) < 1e9 else f"{value:.3g}"
