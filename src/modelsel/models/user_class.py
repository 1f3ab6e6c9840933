"""Checks of a user's model class, made once on the user's data before any fit."""

from dataclasses import replace

import numpy as np

from modelsel.arrays import Floats
from modelsel.errors import DataError, OptionError
from modelsel.models.cox.response import check_survival
from modelsel.models.interface import Covariates, Model, Outcome


@np.errstate(all="ignore")
def check_user_class(model: Model) -> None:
    """Refuse an unsuitable response, arrays of the wrong shape, a start that is not finite, and ignored censoring."""
    outcome, name = model.outcome, type(model).__name__
    if outcome.events is not None:
        check_survival(outcome)
    model.check()
    parameters, rows = len(model.baseline) + len(model.covariates.x) * len(model.equations), len(outcome.values)
    # The default start calls `log_densities`, so that is checked first.
    _check_shape(f"{name}.log_densities", model.log_densities(np.zeros((2, parameters))), models=2, rows=rows)
    _check_shape(f"{name}.start", model.start(), baseline=len(model.baseline))
    points = np.tile(model.start_parameters, (2, 1))
    densities = model.log_densities(points)
    predictions = model.predict(points, model.covariates)
    _check_shape(f"{name}.predict", predictions, models=2, rows=rows, outputs=len(model.outputs))
    if (bad := ~np.isfinite(densities[0])).any():
        row = int(bad.argmax())
        value = outcome.levels[int(outcome.values[row])] if outcome.levels else f"{outcome.values[row]:g}"
        raise DataError(
            f"At its start, {name} has the log density {densities[0, row]:g} in the row labelled "
            f"{outcome.labels[row]}, where {outcome.name} is {value}. Either the class does not allow that value, "
            "or it needs another start."
        )
    if outcome.events is not None:
        _check_survival_parts(model, outcome.events)


def _check_shape(method: str, result: Floats, **sizes: int) -> None:
    expected = tuple(sizes.values())
    if (shape := np.shape(result)) != expected:
        raise OptionError(
            f"{method} must give an array of ({', '.join(sizes)}), here {expected}, but its shape is {shape}."
        )


def _check_survival_parts(model: Model, events: Floats) -> None:
    """A log density that stays the same when the events, the entries or the strata change does not allow for them."""
    outcome, covariates = model.outcome, model.covariates
    # At the start itself, the parameters of different strata may be equal.
    point = model.start_parameters[None] + np.linspace(0.01, 0.02, len(model.start_parameters))
    densities = model.log_densities(point)

    def require(part: str, source: str, other: Outcome = outcome, rows: Covariates = covariates) -> None:
        if np.array_equal(type(model)(other, rows, model.auxiliary_names).log_densities(point), densities):
            raise OptionError(
                f"{type(model).__name__} ignores the {part} of {outcome.name}. Its log_densities must use {source}."
            )

    if not events.all():
        require("censoring", "self.outcome.events", replace(outcome, events=np.ones(len(events))))
    if outcome.starts is not None and outcome.starts.any():
        require("times of entry", "self.outcome.starts", replace(outcome, starts=np.zeros(len(events))))
    if covariates.auxiliary.any():
        others = covariates._replace(auxiliary=covariates.auxiliary.max() - covariates.auxiliary)
        require("strata", "self.covariates.auxiliary", rows=others)
