"""True coefficients that the data cannot rule out, with weak confounders among them.

A sparse posterior sets a weak effect to zero. If that term also predicts the target, dropping it biases the estimate,
and a simulation from such truths would never show it. So here the terms of the likeliest model have a flat prior, and
all the others a normal one with three parts, each of a size that is learnt from the data:

- faint effects, alike on every term;
- effects in proportion to each term's coefficient in predicting the target, whose biases add up;
- effects of those sizes but of either sign.

The posterior comes from the quadratic approximation to the log-likelihood at the likeliest model's fit.
"""

from itertools import product
from typing import NamedTuple

import numpy as np
from scipy import linalg, special

from modelsel.arrays import Flags, Floats
from modelsel.decision.estimating.effect import Effect
from modelsel.models.problem import Problem

_FAINT = (0.0, 0.25, 0.5, 1.0, 2.0)  # the standard deviation of a faint effect, in standard errors
_CONFOUNDING = (1.5, 2.0, 3.0, 8.0)  # the same for the confounding, where there is any
_MOST_CONFOUNDING = 2.0  # a term's effect on the response over its effect on the target, both standardised
_MOST_OMITTED = 200  # parameters that get an effect; those that best predict the target come first


class Truths(NamedTuple):
    """`coefficients` (truths, parameters) are in units of `sigma` (truths,), which is 1 unless they are Gaussian."""

    coefficients: Floats
    sigma: Floats


def plausible_truths(
    problem: Problem, likeliest: Flags, effect: Effect, count: int, random: np.random.Generator
) -> Truths:
    """Draws from the posterior of a single data set, whose `likeliest` model is given as a mask."""
    fits = problem.fit(likeliest[None])
    fitted = problem.finite_coefficients(fits)[0]
    free, omitted = np.flatnonzero(~np.isnan(fitted)), np.flatnonzero(~likeliest[problem.space.owners])
    omitted = omitted[np.argsort(-np.abs(effect.propensity[omitted]), kind="stable")[:_MOST_OMITTED]]
    places, fitted = np.union1d(free, omitted), np.nan_to_num(fitted)
    scale = problem.overdispersion()
    if problem.scaled:
        scale = max(float(np.nan_to_num(problem.pearson_scale(fits)[0])), 1e-18)
    derivatives = problem.derivatives(np.zeros(1, np.int64), places, fitted[None, places], fits.alpha, loglik=False)
    score, information = derivatives.gradient[0], derivatives.information[0]
    sigma = 1.0
    if problem.least_squares:
        sigma = np.sqrt(scale)
        fitted, score = fitted / sigma, score / sigma
    else:
        score, information = score / scale, information / scale
    if design := problem.design_effects(0):
        factors = design.of_parameters(problem.space.owners)[places]
        score, information = score / factors, information / np.sqrt(np.outer(factors, factors))

    f, o = np.searchsorted(places, free), np.searchsorted(places, omitted)
    covariance = np.linalg.pinv(information[np.ix_(f, f)], hermitian=True)
    aliases = covariance @ information[np.ix_(f, o)]  # what the free parameters take over from each omitted one
    beyond = information[np.ix_(o, o)] - information[np.ix_(o, f)] @ aliases
    df = max(problem.n - int(fits.rank[0]), 1) if problem.least_squares else None
    effects, spread = _omitted_effects(
        score[o] - score[f] @ aliases, beyond, effect.propensity[omitted], df, count, random
    )

    coefficients = np.tile(fitted, (count, 1))
    errors = random.multivariate_normal(np.zeros(len(f)), covariance, count, check_valid="ignore")
    coefficients[:, omitted] = effects
    coefficients[:, free] += spread[:, None] * errors - effects @ aliases.T
    return Truths(coefficients / spread[:, None], sigma * spread)


def _omitted_effects(
    score: Floats, information: Floats, propensity: Floats, df: int | None, count: int, random: np.random.Generator
) -> tuple[Floats, Floats]:
    """Draws (count, parameters) of the omitted parameters, and of σ over its estimate if that has `df`."""
    effects, spread = np.zeros((count, len(score))), np.ones(count)
    if not np.trace(information) > 1e-8:
        return effects, spread
    roots = _prior_roots(information, propensity)
    factors = [np.linalg.cholesky(np.eye(root.shape[1]) + root.T @ information @ root) for root in roots]
    whitened = [
        linalg.solve_triangular(factor, score @ root, lower=True) for root, factor in zip(roots, factors, strict=True)
    ]
    explained = np.vecdot(whitened, whitened)
    gains = explained if df is None else -df * np.log(np.maximum(1 - explained / df, 1e-12))
    weights = special.softmax(gains / 2 - [np.log(factor.diagonal()).sum() for factor in factors])
    taken = random.choice(len(roots), count, p=weights)
    if df is not None:
        spread = np.sqrt(np.maximum(df - explained[taken], 1e-12 * df) / random.chisquare(df, count))
    for prior in np.unique(taken):
        own = taken == prior
        normal = whitened[prior] + spread[own, None] * random.standard_normal((own.sum(), len(whitened[prior])))
        effects[own] = (roots[prior] @ linalg.solve_triangular(factors[prior].T, normal.T)).T
    return effects, spread


def _prior_roots(information: Floats, propensity: Floats) -> list[Floats]:
    """Matrices R for which R·R′ are the covariances of equally likely priors."""
    faint = np.array(_FAINT) / np.sqrt(information.diagonal().mean())
    seen = max(float(propensity @ information @ propensity), 1e-100) ** 0.5
    ratios = np.minimum(np.array(_CONFOUNDING) / seen, _MOST_CONFOUNDING)
    sizes = [(0, 0), *((ratio, 0) for ratio in ratios), *((0, ratio) for ratio in ratios)]
    return [
        np.column_stack([np.diag(np.hypot(deviation, mixed * propensity)), aligned * propensity])
        for deviation, (aligned, mixed) in product(faint, sizes)
    ]
