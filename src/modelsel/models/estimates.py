"""One model's coefficients on the original scale, and its predictions."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from modelsel.data import Encoder
from modelsel.kernels.compiling import Flags, Floats
from modelsel.models.basis import standardise
from modelsel.models.families import GAUSSIAN, Family
from modelsel.models.fits import fit
from modelsel.models.problem import Problem
from modelsel.models.regression import Regression
from modelsel.models.space import Space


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
        return pd.DataFrame({"estimate": self.family.mean(eta)}, index=index)


class Estimates(NamedTuple):
    coefficients: pd.DataFrame
    predictor: Predictor
    eta: Floats  # without the offset
    separated: bool


def estimate(regression: Regression, mask: Flags, shrunken: Floats | None = None) -> Estimates:
    """The maximum-likelihood fit of a model, or Firth's if the data are separated.

    With `shrunken`, coefficients on the working basis, those are translated instead and get no errors.
    """
    design, rows = regression.design, regression.rows
    fitted = fit(regression.problem.batch._replace(tolerance=1e-8), rows.space, mask[None])
    used, rank = ~np.isnan(fitted.coefficients[0]), int(fitted.rank[0])
    separated = bool(fitted.separated[0]) and shrunken is None
    if shrunken is not None:
        eta = shrunken @ rows.x[0]
    else:
        eta = _firth(rows, rows.x[0, used]) if separated else np.nan_to_num(fitted.coefficients[0]) @ rows.x[0]

    # Regressing η on the original columns, with the fit's weights, gives its coefficients and their covariance.
    terms = regression.positions(mask)
    columns = [column for term in terms for column in range(len(design.columns))[design.terms[term].columns]]
    x = design.matrix.T[[0, *columns]] if columns else np.empty((1, rows.n))
    x[0] = 1
    weights = rows.weights * rows.family.information(eta + rows.offset)
    centre, deviation = standardise(x[1:], weights)
    beta, covariance = _least_squares(x, eta, weights, rank)

    per_unit = 1 / np.where(deviation > 0, deviation, np.inf)
    origin = np.concatenate([[1], -centre * per_unit])
    dispersion = fitted.misfit[0] / max(rows.n - rank, 1) if rows.family.gaussian else 1.0
    se = np.sqrt(dispersion * np.concatenate([[origin @ covariance @ origin], covariance.diagonal()[1:]]))
    se[np.isnan(beta) | (shrunken is not None)] = np.nan
    units = regression.scale * np.concatenate([[1], per_unit])
    known = np.nan_to_num(beta) * units
    level = regression.centre + known[0]
    table = pd.DataFrame(
        {"estimate": np.concatenate([[level - centre @ known[1:]], (beta * units)[1:]]), "se": se * units},
        index=["Intercept", *(design.columns[column] for column in columns)],
    )
    return Estimates(
        table, Predictor(design.encoder, tuple(terms), rows.family, level, centre, known[1:]), eta, separated
    )


def _least_squares(x: Floats, y: Floats, weights: Floats, rank: int) -> tuple[Floats, Floats]:
    """Coefficients, NaN where aliased, and (X′WX)⁻¹ with zeros there."""
    n, space = len(y), Space.of([len(x)])
    batch = Problem(GAUSSIAN, space, x[None], y[None], weights, np.zeros(n), np.zeros((1, n), int), n).batch
    # Raw products can be far closer to collinear than the working basis in which the rank was found.
    for aliasing in (batch.aliasing, 1e-13):
        fitted = fit(batch._replace(aliasing=aliasing), space, space.smallest(1), wald=True)
        if fitted.rank[0] >= rank:
            break
    used, found = ~np.isnan(fitted.coefficients[0]), int(fitted.rank[0])
    covariance = np.zeros((len(x), len(x)))
    covariance[np.ix_(used, used)] = fitted.covariance[: found**2].reshape(found, found)
    return fitted.coefficients[0], covariance


def _firth(problem: Problem, x: Floats) -> Floats:
    """η at the maximum of ℓ + ½·log det(information), which is finite (Firth 1993)."""
    family, y, w = problem.family, problem.y[0], problem.weights
    eta, length, previous = np.full(len(y), problem.batch.intercept[0]), 1.0, np.zeros(len(y))
    for _ in range(1000):
        at = eta + problem.offset
        root = np.sqrt(w * family.information(at))
        q, r = np.linalg.qr((x * root).T)
        bend = (np.log(family.information(at + 1e-5)) - np.log(family.information(at - 1e-5))) / 2e-5
        score = root**2 * (y - family.mean(at)) / family.slope(at) + (q * q).sum(axis=1) * bend / 2
        change = np.linalg.solve(r, np.linalg.solve(r.T, x @ score)) @ x
        if np.abs(change).max() < 1e-9:
            break
        # Scoring ignores the penalty's curvature, so it overshoots where leverages are high.
        length = length / 2 if (root**2 * change) @ previous < 0 else min(1.5 * length, 1.0)
        eta, previous = eta + change * min(length, 3 / np.abs(change).max()), change
    return eta
