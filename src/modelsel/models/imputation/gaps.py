"""Which gaps may be imputed, and which would mislead whether they are imputed or dropped."""

from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd

from modelsel.arrays import Floats
from modelsel.data import Design
from modelsel.errors import DataError
from modelsel.models.imputation.variables import MOST_INDICATORS, Variable, uses_of

MOST_IMPUTATIONS = 1000
MOST_CELLS = 2 * 10**8  # rows times the design's columns times imputations
MOST_INCOMPLETE = 2000  # columns

_MANY_LOST = 0.1  # of the rows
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
                f"Merge rare levels, or leave it out with '- {one.name}'."
            )


def complete_case_notes(design: Design, design_of: Callable[[str, Sequence[str]], Design]) -> tuple[str, ...]:
    """A sentence if the gaps in the terms' columns cost many rows. One that costs a whole outcome is refused.

    `design_of` works out a formula on the table, without the rows that have gaps in some further columns.
    """
    rows = design.dropped + len(design.response)
    if design.dropped <= _MANY_LOST * rows:
        return ()
    response, uses = f"{design.formula.partition('~')[0]}~ 1", uses_of(design, [])
    everyone, gappy = design_of(response, ()), [name for name in design.missing if name in uses]
    outcomes = _outcomes(everyone)
    if outcomes is not None and (design.response if design.status is None else design.status).nunique() == 1:
        for name in gappy:
            own = design_of(response, [name])
            seen = (own.response if own.status is None else own.status).unique()
            expected = pd.Series(outcomes).value_counts().drop(seen) * len(own.response) / len(outcomes)
            if len(expected) and expected.max() >= _EXPECTED_VALUES:
                raise DataError(_follows_outcome(name, design, expected.idxmax()))
    lost = min(len(everyone.response) - len(design.response), sum(design.missing[name] for name in gappy))
    if lost <= _MANY_LOST * rows:
        return ()
    return (f"Dropping {lost / rows:.0%} of the rows wastes data, and can bias the results. Consider impute=20.",)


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
