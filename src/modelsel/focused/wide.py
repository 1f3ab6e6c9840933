"""The wide model: the one fit from which every other model's bias and variance are judged."""

from typing import NamedTuple

import numpy as np

from modelsel.arrays import Flags, Floats, Ints
from modelsel.focused.penalties import times
from modelsel.models.problem import Fits, Problem
from modelsel.models.survey.sandwich import unit_scores

_MOST_INFLATION = 1e10  # of a coefficient's variance by collinearity; J⁻¹ loses that many of its sixteen digits


class Wide(NamedTuple):
    """Near the wide fit, half the mean deviance is ½·β′Jβ − h′β, and h has the covariance noise·K.

    Attributes
    ----------
    beta, score : (sets, columns), the estimates and h.
    information, inverse : (sets, columns, columns), J and the matrix that takes h to the estimates.
    meat : K, which is J unless the rows have a survey design.
    noise : (sets,), the dispersion over the sum of the weights.
    df : (sets,), of the t distribution for intervals.
    screened : (sets,), where the wide model has only some of the terms.
    alpha : (sets,), as in `Fits`.
    separated : (sets,), where the estimates are Firth's.
    failed : (sets,), where there is no usable fit. The other arrays are then finite, but mean nothing.
    """

    beta: Floats
    score: Floats
    information: Floats
    inverse: Floats
    meat: Floats
    noise: Floats
    df: Floats
    screened: Flags
    alpha: Floats
    separated: Flags
    failed: Flags


def fit_wide(problem: Problem, dispersion: float | None = None, masks: Flags | None = None) -> Wide:
    """Fit all the terms to each data set, or those of its row of `masks`."""
    sets, columns, screened = np.arange(len(problem)), problem.parameters, np.full(len(problem), masks is not None)
    fits, beta = refit(problem, np.ones((len(problem), len(problem.space)), bool) if masks is None else masks, sets)
    _, gradient, information = problem.derivatives(sets, np.arange(columns), beta, fits.alpha, loglik=False)
    information = information / problem.total
    lost = fits.failed | ~np.isfinite(information).all(axis=(1, 2))
    information[lost], beta[lost], gradient[lost] = np.eye(columns), 0, 0
    inverse, unstable = _invert(information, ~np.isnan(fits.coefficients))
    noise, df = _noise(problem, fits, dispersion)
    score = times(information, beta)
    if masks is not None:  # The other columns have scores. Those of the wide model's own would undo Firth's penalty.
        left = np.nan_to_num(gradient / problem.total)
        score += left - times(information, times(inverse, left))
    failed = lost | unstable | (df < 1)
    meat = information
    if problem.survey:
        scores = (problem.row_scores(b, beta[b], np.arange(columns), fits.alpha[b]) for b in sets.tolist())
        meat = np.array([totals @ totals.T for totals in (unit_scores(problem, own) for own in scores)])
        meat /= problem.total**2 * noise[:, None, None]
    return Wide(beta, score, information, inverse, meat, noise, df, screened, fits.alpha, fits.separated, failed)


def refit(problem: Problem, masks: Flags, sets: Ints) -> tuple[Fits, Floats]:
    """Close fits and their coefficients: zero where absent or aliased, and Firth's under separation."""
    fits = problem.with_tolerance(1e-3).fit(masks, sets)
    return fits, np.nan_to_num(problem.finite_coefficients(fits, sets))


def _invert(matrices: Floats, used: Flags) -> tuple[Floats, Flags]:
    """The inverses on the used columns, with zeros elsewhere, and which of them cannot be trusted."""
    identity, pairs = np.eye(used.shape[1]), used[:, :, None] & used[:, None]
    padded = np.where(pairs, matrices, identity)
    inverse = np.linalg.inv(padded * (1 + 1e-15 * identity) + 1e-100 * identity)
    inflation = inverse.diagonal(axis1=1, axis2=2) * padded.diagonal(axis1=1, axis2=2)
    return inverse * pairs, ~((inflation > 0.5) & (inflation < _MOST_INFLATION)).all(axis=1)


def _noise(problem: Problem, fits: Fits, dispersion: float | None) -> tuple[Floats, Floats]:
    """`Wide.noise` and `Wide.df`."""
    if dispersion is not None or not problem.scaled:
        return np.full(len(problem), (dispersion or 1) / problem.total), np.full(len(problem), np.inf)
    estimated = np.fmax(problem.pearson_scale(fits), problem.floor / problem.n)
    return estimated / problem.total, problem.n - fits.rank.astype(float)
