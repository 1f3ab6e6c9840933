"""The method `blend`: a mixture of three linear predictors that err in unlike ways.

Ridge suits many small effects, and the lasso and the Bayesian model average suit a few large ones. Ridge gets half of
the weight, or more or less where cross-validation clearly says so, and the other two share the rest.

A penalty treats a curve or an interaction like any other term, so offering many costs accuracy where none is needed.
Ridge and the lasso are therefore each a mixture, by the same rule, of a fit with such terms and one without.
"""

from typing import NamedTuple

import numpy as np
from scipy import special

from modelsel.arrays import Flags, Floats
from modelsel.selection.fit_cache import Choice, FitCache
from modelsel.selection.penalised.lasso import CrossValidatedPath, cross_validate
from modelsel.selection.posterior.coefficients import posterior_coefficients
from modelsel.selection.posterior.methods import averaged, posteriors
from modelsel.selection.shrinkage import within_rules

_CLEAR = 15  # A lead of this much held-out deviance multiplies a side's odds by e.


class _Fit(NamedTuple):
    """`coefficients` (sets, columns), and their held-out `deviance` (sets,)."""

    coefficients: Floats
    deviance: Floats


def blend(cache: FitCache) -> Choice:
    """A blend that breaks a rule of the space is made again among its largest terms that keep the rules."""
    problem, space = cache.problem, cache.problem.space
    coefficients = _mixed(cache, cache.ridge, cache.lasso, averaged(cache, 1), True)
    allowed = within_rules(space, space.support(coefficients), space.by_term(coefficients**2))
    if allowed is not None:
        ridge, lasso = _paths(cache, allowed)
        cut, sets = ~allowed.all(axis=1, keepdims=True), np.arange(len(problem))
        within = posterior_coefficients(problem, posteriors(cache), np.where(cut, allowed, space.smallest(1)), sets)
        coefficients = np.where(cut, _mixed(cache, ridge, lasso, within.mean, allowed), coefficients)
    failed = np.isinf(cache.ridge.loss.min(axis=1)) | np.isinf(cache.lasso.loss.min(axis=1))
    cause = "no penalty has a finite held-out loss"
    return Choice(space.support(coefficients), failed, cause, coefficients=coefficients)


def _paths(cache: FitCache, allowed: Flags) -> list[CrossValidatedPath]:
    """Those of ridge and of the lasso among some terms."""
    return [cross_validate(cache.problem, cache.alpha, cache.pool, mixing=one, allowed=allowed) for one in (0.0, 1.0)]


def _mixed(
    cache: FitCache, ridge: CrossValidatedPath, lasso: CrossValidatedPath, bayesian: Floats, allowed: Flags | bool
) -> Floats:
    space, dense, sparse = cache.problem.space, _along_path(ridge), _along_path(lasso)
    if len(space.needs):
        main_effects = ~np.isin(np.arange(len(space)), space.needs[:, 0])
        plain_ridge, plain_lasso = map(_along_path, _paths(cache, main_effects & allowed))
        dense, sparse = _weighed(dense, plain_ridge), _weighed(sparse, plain_lasso)
    return _weighed(dense, sparse._replace(coefficients=(sparse.coefficients + bayesian) / 2)).coefficients


def _weighed(one: _Fit, other: _Fit) -> _Fit:
    """The mixture of two fits, which is even unless one cross-validates clearly better."""
    share = special.expit((other.deviance - one.deviance) / _CLEAR)
    return _Fit(
        share[:, None] * one.coefficients + (1 - share[:, None]) * other.coefficients,
        share * one.deviance + (1 - share) * other.deviance,
    )


def _along_path(path: CrossValidatedPath) -> _Fit:
    """The coefficients averaged over the penalties by their held-out likelihood, and the least held-out deviance.

    The place of the least loss is largely chance, and this average is steadier.
    """
    problem, loss = path.problem, np.clip(path.loss, 1e-300, 1e100)
    # On the log scale, a variance or an overdispersion drops out.
    undispersed = (problem.categorical and problem.units == problem.n) or problem.uncensored(0) is not None
    deviance = problem.n * (loss if undispersed else np.log(loss))
    weights = special.softmax(-deviance / 2, axis=1)
    return _Fit(np.einsum("sp,spc->sc", weights, np.nan_to_num(path.coefficients)), deviance.min(axis=1))
