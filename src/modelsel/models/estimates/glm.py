"""One model's coefficients on the original scale, and its predictions."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from modelsel.arrays import Flags, Floats
from modelsel.data import Encoder
from modelsel.display.tables import frame
from modelsel.errors import OptionError
from modelsel.kernels.dispersion import POISSON_LIMIT
from modelsel.models.basis import standardise
from modelsel.models.fits import NO_TIMES, Estimates
from modelsel.models.glm.arrays import fit
from modelsel.models.glm.families import GAUSSIAN, Family
from modelsel.models.glm.problem import GLMProblem
from modelsel.models.glm.spread import scale
from modelsel.models.problem import Fits
from modelsel.models.regression import GLMRegression
from modelsel.models.rotation import whitener
from modelsel.models.space import Space
from modelsel.models.survey.sandwich import robust_covariance


@dataclass(frozen=True, eq=False)
class Predictor:
    """η = level + (x − centre)·slopes + offset. Centring keeps the digits of a predictor far from zero."""

    encoder: Encoder
    terms: tuple[int, ...]
    family: Family
    level: float
    centre: Floats
    slopes: Floats

    def __call__(self, new: Any, times: Any = None) -> pd.DataFrame:
        if times is not None:
            raise OptionError(NO_TIMES)
        x, offset, index = self.encoder.encode(new, self.terms)
        eta = self.level + (x - self.centre) @ self.slopes + offset
        return pd.DataFrame({"estimate": self.family.link.mean(eta)}, index=index)


def estimate(regression: GLMRegression, mask: Flags) -> Estimates:
    """The maximum-likelihood fit of a model, or Firth's if the data are separated."""
    design, problem, family = regression.design, regression.problem, regression.problem.family
    fitted = fit(problem.batch._replace(tolerance=1e-3 * problem.batch.tolerance), problem.space, mask[None])
    separated = bool(fitted.separated[0])
    eta = problem.eta(problem.finite_coefficients(fitted))[0]

    # Regressing η on the original columns, with the fit's weights, gives its coefficients and their covariance.
    terms = regression.positions(mask)
    columns = design.columns_of(terms)
    x = design.matrix.T[[0, *columns]] if columns else np.empty((1, len(eta)))
    x[0] = 1
    weights = problem.weights * family.information(eta, fitted.alpha[0])
    centre, deviation = standardise(x[1:], weights)
    beta, covariance = _least_squares(x, eta - problem.offset, weights, int(fitted.rank[0]))

    per_unit = 1 / np.where(deviation > 0, deviation, np.inf)
    origin = np.concatenate([[1], -centre * per_unit])
    spread = scale(problem, fitted)[0] if family.scaled else 1.0
    if problem.survey:
        scores = x * problem.predictor_scores(0, eta, fitted.alpha[0])
        covariance = robust_covariance(problem, covariance, scores, separated)
    else:
        covariance = spread * covariance
    se = np.sqrt(np.concatenate([[origin @ covariance @ origin], covariance.diagonal()[1:]]))
    se[np.isnan(beta)] = np.nan
    units = regression.scale * np.concatenate([[1], per_unit])
    slopes = np.where(np.isnan(beta), 0, beta * units)[1:]
    level, values = regression.centre + beta[0] * units[0], beta * units
    values[0] = level - centre @ slopes
    names = pd.Index(["Intercept", *(design.columns[column] for column in columns)])
    table = frame({"estimate": values, "se": se * units}, names)
    predictor = Predictor(design.encoder, tuple(terms), family, level, centre, slopes)
    dispersion = float(spread * regression.scale**2) if family.scaled else extra_variance(family, fitted)
    return Estimates(table, predictor, separated, dispersion)


def extra_variance(family: Family, fits: Fits) -> float:
    """A negative binomial fit's 1/θ, which is zero at the Poisson limit; NaN for a family without one."""
    if not family.dispersions:
        return np.nan
    return float(fits.alpha[0]) if fits.alpha[0] > POISSON_LIMIT else 0.0


def _least_squares(x: Floats, y: Floats, weights: Floats, rank: int) -> tuple[Floats, Floats]:
    """Coefficients, NaN where aliased, and (X′WX)⁻¹ with zeros there."""
    if rank == len(x) and (white := whitener(x * np.sqrt(weights))) is not None:
        return white.T @ (white @ (x @ (weights * y))), white.T @ white
    space = Space.of([len(x)])
    batch = GLMProblem.plain(GAUSSIAN, space, x[None], y[None]).reweighted(y[None], weights[None])
    # Raw products can be far closer to collinear than the working basis in which the rank was found.
    for aliasing in (batch.aliasing, 1e-13):
        fitted = fit(batch._replace(aliasing=aliasing), space, space.smallest(1), covariance=True)
        if fitted.rank[0] >= rank:
            break
    used, covariance = ~np.isnan(fitted.coefficients[0]), np.zeros((len(x), len(x)))
    covariance[used[:, None] & used] = fitted.covariance[0, : fitted.rank[0] ** 2]
    return fitted.coefficients[0], covariance
