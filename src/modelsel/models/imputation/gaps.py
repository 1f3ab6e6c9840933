"""Which gaps may be imputed, and which would mislead whether they are imputed or dropped."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from modelsel.arrays import Floats
from modelsel.data import Design
from modelsel.errors import DataError
from modelsel.models.imputation.variables import MOST_INDICATORS, Variable

MOST_IMPUTATIONS = 1000
MOST_CELLS = 2 * 10**8  # rows times the design's columns times imputations
MOST_INCOMPLETE = 2000  # columns

_FEWEST_VALUES, _LEAST_SHARE = 5, 0.05
_EXPECTED_VALUES = 15  # Where so many are expected, chance does not explain why there are none.


def check_size(rows: float, columns: int, count: int) -> None:
    if rows * columns * count > MOST_CELLS:
        raise DataError(
            f"{count:,} imputations of {rows:,.0f} rows and {columns:,} columns are over the limit of "
            f"{MOST_CELLS:,} cells. Use fewer imputations or fewer terms."
        )


def check_imputable(variables: Sequence[Variable], design: Design, counts: Floats) -> None:
    """Refuse a column whose observed values cannot tell what the others would be."""
    incomplete, outcomes = [one for one in variables if one.codes.min() < 0], _outcomes(design)
    if len(incomplete) > MOST_INCOMPLETE:
        raise DataError(f"{len(incomplete):,} columns have gaps, and at most {MOST_INCOMPLETE:,} can be imputed.")
    for one in incomplete:
        seen, way_out = counts * (one.codes >= 0), f"Leave it out with '- {one.name}'."
        if outcomes is not None:
            sizes, known = np.bincount(outcomes.codes, counts), np.bincount(outcomes.codes, seen)
            if (empty := (known == 0) & (sizes * seen.sum() / counts.sum() >= _EXPECTED_VALUES)).any():
                raise DataError(_follows_outcome(one.name, design, outcomes.categories[empty.argmax()]))
        if seen.sum() < max(_FEWEST_VALUES, _LEAST_SHARE * counts.sum()):
            raise DataError(
                f"Column {one.name!r} has a value in only {seen.sum():,.0f} of {counts.sum():,.0f} rows, too few to "
                f"impute the rest from. {way_out}"
            )
        if one.scores is None and len(one.examples) > MOST_INDICATORS:
            raise DataError(
                f"Column {one.name!r} has {len(one.examples):,} levels, and at most {MOST_INDICATORS} can be imputed. "
                f"Merge rare levels, or drop the rows where it is empty. Or l{way_out[1:]}"
            )


def check_censoring(design: Design, everyone: Design, table: pd.DataFrame) -> None:
    """Refuse complete cases that have lost all of one status to a column's gaps.

    `everyone` is the response on all the rows of the `table` that have it, labelled by their places.
    """
    outcomes, rows = _outcomes(everyone), everyone.response.index
    assert outcomes is not None and design.status is not None
    for code, status in enumerate(outcomes.categories):
        own = rows[outcomes.codes == code]
        if len(own) * len(design.status) / len(rows) >= _EXPECTED_VALUES and not (design.status == status).any():
            for name in (name for name in design.missing if table[name].iloc[own].isna().all()):
                raise DataError(_follows_outcome(name, design, status))


def _outcomes(design: Design) -> pd.Categorical | None:
    """A survival status, or a response that is a factor or has two values."""
    outcome = design.response if design.status is None else design.status
    if design.status is not None or isinstance(outcome.dtype, pd.CategoricalDtype) or outcome.nunique() == 2:
        return pd.Categorical(outcome).remove_unused_categories()
    return None


def _follows_outcome(name: str, design: Design, level: object) -> str:
    outcome = design.response_name if design.status is None else design.status.name
    return (
        f"Column {name!r} is empty in every row where {outcome} is {level}, so it seems to be recorded after the "
        f"outcome. Dropping its gaps would drop all those rows, and there is nothing to impute them from. "
        f"Leave it out with '- {name}'."
    )
