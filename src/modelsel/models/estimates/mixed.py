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
    model, fit, rows = mapping.conditional.model, mapping.conditional.fit, mapping.coefficient_rows()[0]
    found = described(mapping, fit.parameters(rows.shape[1]), fit.places, fit.covariance, fit.separated)
    if model.family.gaussian:
        found.coefficients["df"] = np.where(found.coefficients["se"].isna(), np.nan, fit.df(rows))
    dispersion = model.dispersion(fit.variances) * model.scale**2 if model.family.dispersions else np.nan
    return found._replace(
        dispersion=dispersion,
        components=VarianceComponents.of(mapping.conditional, regression.design, regression.constant),
    )
