"""One model's coefficients on the original scale, and its predictions."""

from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from modelsel.data import Encoder
from modelsel.kernels.compiling import Flags, Floats, Ints
from modelsel.kernels.dispersion import POISSON_LIMIT
from modelsel.models.basis import standardise
from modelsel.models.families import GAUSSIAN, Family
from modelsel.models.fits import Fits, fit
from modelsel.models.problem import Problem
from modelsel.models.regression import Regression
from modelsel.models.space import Space
from modelsel.models.spread import scale


@dataclass(frozen=True, eq=False)
class Predictor:
    """η = level + (x − centre)·slopes + offset. Centring keeps the digits of a predictor far from zero."""

    encoder: Encoder
    terms: tuple[int, ...]
    family: Family
    level: float
    centre: Floats
    slopes: Floats

    def __call__(self, new: Any) -> pd.DataFrame:
        x, offset, index = self.encoder.encode(new, self.terms)
        eta = self.level + (x - self.centre) @ self.slopes + offset
        return pd.DataFrame({"estimate": self.family.link.mean(eta)}, index=index)


class Estimates(NamedTuple):
    """`eta` is the linear predictor on the problem's rows, offset included."""

    coefficients: pd.DataFrame
    predictor: Predictor
    eta: Floats
    separated: bool
    dispersion: float


def estimate(regression: Regression, mask: Flags, shrunken: Floats | None = None) -> Estimates:
    """The maximum-likelihood fit of a model, or Firth's if the data are separated.

    With `shrunken`, coefficients on the working basis, those are translated instead and get no errors.
    """
    design, problem, family = regression.design, regression.problem, regression.problem.family
    fitted = fit(problem.batch._replace(tolerance=1e-3 * problem.batch.tolerance), problem.space, mask[None])
    separated = bool(fitted.separated[0]) and shrunken is None
    eta = problem.eta(finite_coefficients(problem, fitted) if shrunken is None else shrunken[None])[0]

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
    se = np.sqrt(spread * np.concatenate([[origin @ covariance @ origin], covariance.diagonal()[1:]]))
    se[np.isnan(beta) | (shrunken is not None)] = np.nan
    units = regression.scale * np.concatenate([[1], per_unit])
    known = np.nan_to_num(beta) * units
    level = regression.centre + known[0]
    table = pd.DataFrame(
        {"estimate": np.concatenate([[level - centre @ known[1:]], (beta * units)[1:]]), "se": se * units},
        index=["Intercept", *(design.columns[column] for column in columns)],
    )
    predictor = Predictor(design.encoder, tuple(terms), family, level, centre, known[1:])
    alpha = fitted.alpha[0] * (fitted.alpha[0] > POISSON_LIMIT) if family.dispersions else np.nan
    return Estimates(table, predictor, eta, separated, float(spread * regression.scale**2 if family.scaled else alpha))


def _least_squares(x: Floats, y: Floats, weights: Floats, rank: int) -> tuple[Floats, Floats]:
    """Coefficients, NaN where aliased, and (X′WX)⁻¹ with zeros there."""
    space = Space.of([len(x)])
    batch = Problem.plain(GAUSSIAN, space, x[None], y[None]).reweighted(y[None], weights[None])
    # Raw products can be far closer to collinear than the working basis in which the rank was found.
    for aliasing in (batch.aliasing, 1e-13):
        fitted = fit(batch._replace(aliasing=aliasing), space, space.smallest(1), covariance=True)
        if fitted.rank[0] >= rank:
            break
    used, found = ~np.isnan(fitted.coefficients[0]), int(fitted.rank[0])
    covariance = np.zeros((len(x), len(x)))
    covariance[np.ix_(used, used)] = fitted.covariance[0, : found**2].reshape(found, found)
    return fitted.coefficients[0], covariance


def finite_coefficients(problem: Problem, fits: Fits, sets: Ints | None = None) -> Floats:
    """The estimates, with Firth's in place of any that diverge. By default there is one fit to each data set."""
    beta = fits.coefficients.copy()
    for i in np.flatnonzero(fits.separated):
        b, used = i if sets is None else sets[i], ~np.isnan(beta[i])
        beta[i, used] = _firth(problem, b, problem.x[problem.designs(b), used], fits.alpha[i])
    return beta


def _firth(problem: Problem, b: np.integer, x: Floats, alpha: float) -> Floats:
    """The maximum of ℓ + ½·log det(information), which is finite (Firth 1993)."""
    family, y, information = problem.family, problem.y[b], partial(problem.family.information, alpha=alpha)
    beta, length, previous = problem.batch.intercept[b] * (np.arange(len(x)) == 0), 1.0, np.zeros(len(y))
    for _ in range(1000):
        eta = beta @ x + problem.offset
        root = np.sqrt(problem.weights * information(eta))
        q, r = np.linalg.qr((x * root).T)
        bend = (np.log(information(eta + 1e-5)) - np.log(information(eta - 1e-5))) / 2e-5
        score = root**2 * (y - family.link.mean(eta)) / family.link.slope(eta) + (q * q).sum(axis=1) * bend / 2
        step = np.linalg.solve(r, np.linalg.solve(r.T, x @ score))
        change = step @ x
        reach = np.abs(change / (1 + np.abs(eta))).max()  # A row far out can move further without harm.
        if reach < 1e-8:
            break
        # Scoring ignores the penalty's curvature, so it overshoots where leverages are high.
        length = length / 2 if (root**2 * change) @ previous < 0 else min(1.5 * length, 1.0)
        beta, previous = beta + step * min(length, 1 / reach), change
    return beta
