"""One mixed model: its fixed effects in the user's units, its variances, and its predictions."""

import numpy as np

from modelsel.arrays import Flags
from modelsel.models.coordinates import MixedCoordinates, coordinates
from modelsel.models.estimates.general import described
from modelsel.models.fits import Estimates
from modelsel.models.mixed.components import VarianceComponents
from modelsel.models.regression import Regression


def estimate(regression: Regression, mask: Flags) -> Estimates:
    """By REML if Gaussian, with Satterthwaite's degrees of freedom, and otherwise by maximum likelihood."""
    mapping = coordinates(regression, mask=mask)
    assert isinstance(mapping, MixedCoordinates)
    (model, fit), (rows, constant) = (mapping.conditional.model, mapping.conditional.fit), mapping.coefficient_rows()
    used, parameters = rows[:, fit.places], fit.parameters(rows.shape[1])
    values, se = rows @ parameters + constant, np.sqrt(np.maximum(np.vecdot(used @ fit.covariance, used), 0))
    values[~used.any(axis=1)] = se[~used.any(axis=1)] = np.nan
    found = described(mapping, parameters, values, se, fit.separated)
    if model.family.gaussian:
        found.coefficients["df"] = np.where(np.isnan(se), np.nan, fit.df(rows))
    dispersion = model.dispersion(fit.variances) * model.scale**2 if model.family.dispersions else np.nan
    return found._replace(
        dispersion=dispersion,
        components=VarianceComponents.of(mapping.conditional, regression.design, regression.constant),
    )
