"""Pointwise intervals along a curve, from the model with all the terms, so that they owe nothing to a selection."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from modelsel.arrays import Floats
from modelsel.models.adjusted import adjust
from modelsel.models.adjustment import Adjustment
from modelsel.models.coordinates import Coordinates, GLMCoordinates, coordinates
from modelsel.models.regression import Regression

LEVEL = 0.95

_FULLEST = 0.75  # parameters to an observation, beyond which the full model says nothing
_MOST_PARAMETERS = 500


@dataclass(frozen=True, eq=False)
class Band:
    """The full model, and the way from its parameters to predictions."""

    coordinates: Coordinates
    adjustment: Adjustment

    @classmethod
    def of(cls, regression: Regression) -> "Band | None":
        """None without curves, with several equations, or if the full model is too large."""
        problem = regression.problem
        if not regression.design.curves or problem.parameters > min(_FULLEST * problem.nobs[0], _MOST_PARAMETERS):
            return None
        if len(problem.equations) > 1 or (adjustment := adjust(problem, sparse=False)).withheld:
            return None
        return cls(coordinates(regression), adjustment)

    def errors(self, columns: Sequence[str], changes: Floats) -> Floats:
        """The standard errors of the changes in the linear predictor that these (changes, columns) make."""
        rows = self.coordinates.coefficient_rows()[0][[self.coordinates.names.index(name) for name in columns]]
        return self.adjustment.estimate(changes @ rows)[1]

    def at(self, new: Any) -> pd.DataFrame:
        """adjusted_estimate, lower and upper for a few rows; NaN where the prediction is not estimable.

        The limits are the predictions at the points of the parameters' confidence ellipsoid that lie furthest along
        the prediction's gradient. That is the Wald interval on the scale of the link, whatever the link is.
        """
        fit, (covariates, index) = self.adjustment.fit_for(), self.coordinates.covariates(new)
        if isinstance(self.coordinates, GLMCoordinates):  # Where a probability rounds to 1, its own gradient is lost.
            gradients = self.coordinates.prediction_rows(new)[0]
        else:
            gradients = self.coordinates.gradient(fit.beta, covariates)[:, 0]
        se = self.adjustment.estimate(gradients)[1]
        reach = self.adjustment.quantiles(LEVEL, gradients)[1] * se
        steps = np.zeros_like(gradients)
        steps[:, fit.columns] = gradients[:, fit.columns] @ fit.covariances[0]
        steps *= (reach / (np.vecdot(steps, gradients) + 1e-300))[:, None]
        with np.errstate(over="ignore"):
            columns = {
                name: self.coordinates.predict(fit.beta + side * np.nan_to_num(steps), covariates)[:, :, 0].diagonal()
                for name, side in (("adjusted_estimate", 0), ("lower", -1), ("upper", 1))
            }
        return pd.DataFrame({name: np.where(np.isnan(se), np.nan, own) for name, own in columns.items()}, index)
