"""One model's coefficients on the original scale, and its predictions, for any class."""

from modelsel.arrays import Flags, Floats
from modelsel.models.estimates import general, glm, mixed, pooled, shrunken
from modelsel.models.fits import Estimates
from modelsel.models.problem import Fits
from modelsel.models.regression import GLMRegression, Regression


def estimate(regression: Regression, mask: Flags) -> Estimates:
    """The maximum-likelihood fit of a model, or Firth's if that is infinite."""
    if regression.pooling:
        return pooled.estimate(regression, mask, estimate)
    if isinstance(regression, GLMRegression):
        return glm.estimate(regression, mask)
    if regression.design.groupings:
        return mixed.estimate(regression, mask)
    return general.estimate(regression, mask)


def shrunken_estimates(regression: Regression, mask: Flags, coefficients: Floats) -> tuple[Estimates, Fits]:
    """A method's own coefficients on the working basis, which get no errors, and the fit that they make."""
    if regression.pooling:
        return pooled.shrunken_estimates(regression, mask, coefficients, shrunken_estimates)
    if isinstance(regression, GLMRegression):
        return shrunken.shrunken_estimates(regression, mask, coefficients)
    return general.shrunken_estimates(regression, mask, coefficients)
