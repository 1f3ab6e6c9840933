"""The wide model: the one fit from which every other model's bias and variance are judged."""

from typing import NamedTuple

import numpy as np

from modelsel.focused.penalties import Ridge, fit_penalised, working_equations
from modelsel.kernels.compiling import Flags, Floats, Ints
from modelsel.kernels.fitting import FAILED
from modelsel.models import spread
from modelsel.models.estimates import finite_coefficients
from modelsel.models.fits import Fits, added_ranks, fit
from modelsel.models.problem import Problem

_MOST_INFLATION = 1e10  # of a coefficient's variance by collinearity; J⁻¹ loses that many of its sixteen digits


class Wide(NamedTuple):
    """Near the wide fit, half the mean deviance is ½·β′Jβ − h′β, and h has the covariance noise·J.

    Attributes
    ----------
    beta, score : (sets, columns), the estimates and h.
    information, inverse : (sets, columns, columns), J and the matrix that takes h to the estimates.
    noise : (sets,), the dispersion over the sum of the weights.
    df : (sets,), of the t distribution for intervals.
    ridge : (sets,), the strength of the ridge fit that stands in for a saturated model, and otherwise 0.
    alpha : (sets,), as in `Fits`.
    separated : (sets,), where the estimates are Firth's.
    failed : (sets,), where there is no usable fit. The other arrays are then finite, but mean nothing.
    """

    beta: Floats
    score: Floats
    information: Floats
    inverse: Floats
    noise: Floats
    df: Floats
    ridge: Floats
    alpha: Floats
    separated: Flags
    failed: Flags


def fit_wide(problem: Problem, dispersion: float | None = None) -> Wide:
    """Fit all the terms to each data set: by ridge regression if they leave no residual degrees of freedom."""
    sets, columns = np.arange(len(problem)), problem.x.shape[1]
    every = np.ones((len(problem), len(problem.space)), bool)
    if columns >= problem.n and added_ranks(problem, every, sets).sum(axis=1).max() >= problem.n:
        return _ridge_stand_in(problem, dispersion)
    fits, beta = refit(problem, every, sets)
    x = problem.x[problem.designs(sets)] if len(problem.x) > 1 else problem.x
    weights = problem.weights * problem.family.information(problem.eta(beta), fits.alpha[:, None]) / problem.total
    information = (x * weights[:, None]) @ x.mT
    lost = (fits.status == FAILED) | ~np.isfinite(information).all(axis=(1, 2))
    information[lost], beta[lost] = np.eye(columns), 0
    inverse, unstable = _invert(information, ~np.isnan(fits.coefficients))
    noise, df = _noise(problem, fits, dispersion)
    score, ridge = np.einsum("sij,sj->si", information, beta), np.zeros(len(problem))
    return Wide(beta, score, information, inverse, noise, df, ridge, fits.alpha, fits.separated, lost | unstable)


def refit(problem: Problem, masks: Flags, sets: Ints) -> tuple[Fits, Floats]:
    """Close fits and their coefficients: zero where absent or aliased, and Firth's under separation."""
    fits = fit(problem.batch._replace(tolerance=1e-3 * problem.batch.tolerance), problem.space, masks, sets)
    return fits, np.nan_to_num(finite_coefficients(problem, fits, sets))


def _ridge_stand_in(problem: Problem, dispersion: float | None) -> Wide:
    """The strength is the mean of J's nonzero eigenvalues, so the fit spends about half the degrees of freedom.

    Tuning it for prediction would often shrink every term to nothing, and then no model would seem biased.
    """
    sets, free, every = np.arange(len(problem)), problem.space.owners > 0, np.ones(len(problem.space), bool)
    narrow, beta = refit(problem, problem.space.smallest(len(problem)), sets)
    information, score = np.empty((len(sets), len(free), len(free))), np.empty(beta.shape)
    ridge, lost = np.empty(len(sets)), narrow.rank >= problem.n - 1
    for b, x in enumerate(problem.x[design] for design in problem.designs(sets)):
        start = working_equations(problem, b, x, beta[b], narrow.alpha[b])[0]
        ridge[b] = start.diagonal()[free].sum() / max(problem.n - narrow.rank[b], 1)
        found = fit_penalised(problem, b, every, Ridge((ridge[b],)), ridge[b], beta[b], narrow.alpha[b])
        beta[b], lost[b] = beta[b] if found is None else found, lost[b] or found is None
        information[b], score[b] = working_equations(problem, b, x, beta[b], narrow.alpha[b])
    penalised = information + ridge[:, None, None] * np.diag(free)
    inverse, unstable = _invert(penalised, free | ~np.isnan(narrow.coefficients))
    spent = np.einsum("sij,sji->s", inverse, information).astype(np.int64)
    noise, df = _noise(problem, narrow._replace(coefficients=beta, df=spent[:, None]), dispersion)
    return Wide(beta, score, information, inverse, noise, df, ridge, narrow.alpha, narrow.separated, lost | unstable)


def _invert(matrices: Floats, used: Flags) -> tuple[Floats, Flags]:
    """The inverses on the used columns, with zeros elsewhere, and which of them cannot be trusted."""
    identity, pairs = np.eye(used.shape[1]), used[:, :, None] & used[:, None]
    padded = np.where(pairs, matrices, identity)
    inverse = np.linalg.inv(padded * (1 + 1e-15 * identity) + 1e-100 * identity)
    inflation = inverse.diagonal(axis1=1, axis2=2) * padded.diagonal(axis1=1, axis2=2)
    return inverse * pairs, ~((inflation > 0.5) & (inflation < _MOST_INFLATION)).all(axis=1)


def _noise(problem: Problem, fits: Fits, dispersion: float | None) -> tuple[Floats, Floats]:
    """`Wide.noise` and `Wide.df`."""
    if dispersion is not None or not problem.family.scaled:
        return np.full(len(problem), (dispersion or 1) / problem.total), np.full(len(problem), np.inf)
    estimated = np.fmax(spread.scale(problem, fits), problem.batch.floor / problem.n)
    return estimated / problem.total, problem.n - fits.rank.astype(float)
