"""Where curves are the default for prediction."""

from dataclasses import replace
from typing import Any, Unpack

from modelsel.data import continuous_terms
from modelsel.models.regression import ModelOptions, Regression, build_regression

_MOST_CURVES = 20
_MOST_CELLS = 2_000_000  # of the curves' columns
_FULLEST = 0.75  # parameters to an observation, or to an event in time


def with_default_curves(formula: str, data: Any, /, *, seed: int, **model: Unpack[ModelOptions]) -> Regression:
    """The regression with curves, unless they would crowd the rows or take long."""
    straight = build_regression(formula, data, seed=seed, **model)
    problem, count = straight.problem, len(continuous_terms(straight.design))
    if not count:
        return straight
    if problem.parameters + 2 * count * len(problem.equations) > _FULLEST * problem.nobs[0]:
        reason = "there are too few observations to add a curve for each"
    elif count > _MOST_CURVES or 2 * count * len(problem.counts) > _MOST_CELLS:
        reason = "curves would take several times as long on a table of this size"
    else:
        return build_regression(formula, data, seed=seed, **model | {"curves": True})
    note = f"Continuous terms are taken as straight lines, since {reason}. Use curves=True to try them."
    return replace(straight, data_notes=(*straight.data_notes, note))
