"""How far responses lie from a fit: Pearson's statistic, and the dispersions that follow from it."""

from typing import NamedTuple

import numpy as np

from modelsel.arrays import Floats
from modelsel.models.glm.arrays import GLMArrays
from modelsel.models.glm.families import Binomial
from modelsel.models.problem import Fits

_SLIGHT = 0.1  # an expected count, and a share of the average one


class Pearson(NamedTuple):
    """Squared Pearson residuals (sets, units) with their means and trials, and the degrees of freedom (sets,)."""

    squares: Floats
    mean: Floats
    trials: Floats
    df: Floats


def pearson(problem: GLMArrays, fits: Fits, weights: Floats) -> Pearson:
    """For one fit to each data set. A unit is a group of trials where there are groups, and else a row."""
    family, eta = problem.family, problem.eta(fits.coefficients)
    mean = family.link.mean(eta)
    if problem.groups is None:
        squares = weights * (problem.y - mean) ** 2 / family.variance(eta)
        return Pearson(squares, mean, np.ones(eta.shape[1]), problem.n - fits.rank.astype(float))
    starts = np.flatnonzero(np.diff(problem.groups, prepend=-1))
    residual, weight, trials = (
        np.add.reduceat(v, starts, axis=-1) for v in (weights * (problem.y - mean), weights, problem.counts)
    )
    return Pearson(
        residual**2 / (weight * family.variance(eta[:, starts])),
        mean[:, starts],
        trials,
        len(starts) - fits.rank.astype(float),
    )


def scale(problem: GLMArrays, fits: Fits) -> Floats:
    """(sets,): Pearson's statistic over its degrees of freedom; NaN if it has none, and 1 for single trials."""
    if isinstance(problem.family, Binomial) and problem.groups is None:
        return np.ones(len(problem))
    squares, _, _, df = pearson(problem, fits, problem.weights)
    return squares.sum(axis=1) / np.where(df > 0, df, np.nan)


def moment_dispersion(problem: GLMArrays, fits: Fits, *, trimmed: bool = False) -> float:
    """The dispersion under which Pearson's statistic for a single data set equals its degrees of freedom.

    If `trimmed`, counts whose means are unusually near zero are left out. Their variance hardly depends on α, so one
    event in a very short exposure would call for an enormous α.
    """
    family = problem.family
    if family.scaled:
        return float(np.nan_to_num(scale(problem, fits)[0], nan=family.usual_dispersion)) or 1e-12
    squares, mean, trials, df = pearson(problem, fits, problem.counts)
    if trimmed and not problem.categorical:
        slight = mean < _SLIGHT * min(np.average(mean[0], weights=problem.counts), 1)
        squares, df = np.where(slight, 0, squares), df - slight @ problem.counts

    def too_low(dispersion: float) -> bool:
        return bool(np.sum(squares / family.inflation(mean, trials, dispersion)) > df[0])

    if df[0] <= 0 or not too_low(0) or (isinstance(family, Binomial) and trials.max() == 1):
        return 0.0
    low, high = 1e-12, 0.99 if isinstance(family, Binomial) else 1e3
    for _ in range(40):
        middle = (low * high) ** 0.5
        low, high = (middle, high) if too_low(middle) else (low, middle)
    return high
