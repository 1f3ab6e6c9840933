"""One model of any class: its coefficients in the user's units, and its predictions."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from modelsel.arrays import Flags, Floats, Ints
from modelsel.display.tables import frame
from modelsel.errors import OptionError
from modelsel.models.coordinates import ModelCoordinates, complete_rows, coordinates
from modelsel.models.covariances import fit_with_covariances, make_robust
from modelsel.models.fits import NO_TIMES, Estimates, read_times
from modelsel.models.problem import Fits
from modelsel.models.regression import Regression


@dataclass(frozen=True, eq=False)
class Predictor:
    """The predictions of one vector of working parameters."""

    coordinates: ModelCoordinates
    parameters: Floats

    def __call__(self, new: Any, times: Any = None) -> pd.DataFrame:
        mapping, parameters = self.coordinates, self.parameters[None]
        covariates, index = mapping.covariates(new)
        if times is None:
            return pd.DataFrame(mapping.predict(parameters, covariates)[0], index, list(mapping.outputs))
        if not hasattr(mapping.model, "survival"):
            raise OptionError(NO_TIMES)
        at, whole = read_times(times), complete_rows(covariates)
        survival = np.full((len(index), len(at)), np.nan)
        survival[whole] = mapping.model.survival(parameters, covariates.take(whole), at.to_numpy(float))[0]
        return pd.DataFrame(survival, index, at)


def estimate(regression: Regression, mask: Flags) -> Estimates:
    """The maximum-likelihood fit of a model, or Firth's if its likelihood is monotone."""
    fits, parameters, (group,) = fit_with_covariances(regression.problem, mask[None], np.zeros(1, np.int64))
    if regression.problem.survey:
        make_robust(regression.problem, fits, parameters, [group])
    mapping = _mapping(regression, mask)
    return described(mapping, parameters[0], group.columns[0], group.covariance[0], bool(fits.separated[0]))


def shrunken_estimates(regression: Regression, mask: Flags, parameters: Floats) -> tuple[Estimates, Fits]:
    """A method's own parameters, which are zero outside the `mask`, and the fit that they make."""
    problem, mapping = regression.problem, _mapping(regression, mask)
    rows, constant = mapping.coefficient_rows()
    deviance = -2 * mapping.model.log_densities(parameters[None]) @ problem.weights
    fits = problem.fit(problem.space.smallest(1))._replace(deviance=deviance, df=(mask * problem.space.widths)[None])
    return _estimates(mapping, parameters, rows @ parameters + constant, np.full(len(rows), np.nan), False), fits


def _mapping(regression: Regression, mask: Flags) -> ModelCoordinates:
    mapping = coordinates(regression, mask=mask)
    assert isinstance(mapping, ModelCoordinates)
    return mapping


def described(
    mapping: ModelCoordinates, parameters: Floats, places: Ints, covariance: Floats, firth: bool
) -> Estimates:
    """From working parameters, of which those at these `places` were fitted and have this `covariance`."""
    rows, constant = mapping.coefficient_rows()
    used = rows[:, places]
    values, se = rows @ parameters + constant, np.sqrt(np.maximum(np.vecdot(used @ covariance, used), 0))
    values[~used.any(axis=1)] = se[~used.any(axis=1)] = np.nan
    return _estimates(mapping, parameters, values, se, firth)


def _estimates(mapping: ModelCoordinates, parameters: Floats, values: Floats, se: Floats, firth: bool) -> Estimates:
    """From working parameters, and the `values` and errors of the user's coefficients."""
    values, se = np.where(mapping.aliased, np.nan, [values, se])
    table = frame({"estimate": values, "se": se}, pd.Index(mapping.names, dtype=str))
    ratios = mapping.names[len(mapping.shifts) :] if mapping.model.ratio else ()
    return Estimates(table, Predictor(mapping, parameters), firth, np.nan, ratios)
