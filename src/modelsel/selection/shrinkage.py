"""The methods that choose a place on a cross-validated path."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from modelsel.arrays import Flags, Floats, Ints
from modelsel.models.fits import without_idle_terms
from modelsel.models.space import Space
from modelsel.selection.fit_cache import Choice, FitCache, ModelTable
from modelsel.selection.penalised.lasso import CrossValidatedPath, adaptive_sizes, cross_validate

_ELASTIC_NET = 0.5  # the lasso's share of its penalty
_SEPARATED = 1e-3  # of the held-out loss without any candidate


def lasso(cache: FitCache, rule: Callable[[CrossValidatedPath], Ints] = CrossValidatedPath.least) -> Choice:
    return _refitted_unless_shrunken(cache, cache.brief_lasso if cache.simulated else cache.lasso, _paths(cache), rule)


def adaptive_lasso(cache: FitCache) -> Choice:
    paths = partial(_paths(cache), adaptive_sizes(cache.problem, cache.full, cache.alpha))
    return _refitted_unless_shrunken(cache, paths(), paths)


def boosting(cache: FitCache) -> Choice:
    paths = partial(_paths(cache), boosting=True)
    return _refitted_unless_shrunken(cache, paths(), paths)


def elastic_net(cache: FitCache) -> Choice:
    paths = partial(_paths(cache), mixing=_ELASTIC_NET)
    return _within_rules(cache, _at(paths()), lambda allowed: _at(paths(allowed=allowed)))


def ridge(cache: FitCache) -> Choice:
    """It keeps every term that it may, even at the first penalty, where their estimates are zero."""

    def keeping(path: CrossValidatedPath, terms: Flags) -> Choice:
        return _at(path)._replace(masks=terms | space.needed(terms))

    space = cache.problem.space
    return _within_rules(
        cache,
        keeping(cache.ridge, np.tile(space.widths > 0, (len(cache.problem), 1))),
        lambda allowed: keeping(_paths(cache)(mixing=0.0, allowed=allowed), allowed),
    )


def relaxed_lasso(cache: FitCache) -> Choice:
    paths = partial(_paths(cache), relaxed=True)
    path = cache.lasso if cache.lasso.relaxed else paths()
    return _within_rules(cache, _relaxed(path), lambda allowed: _relaxed(paths(allowed=allowed)))


def _paths(cache: FitCache) -> Callable[..., CrossValidatedPath]:
    return partial(cross_validate, cache.problem, cache.alpha, cache.pool, brief=cache.simulated)


def _at(path: CrossValidatedPath, rule: Callable[[CrossValidatedPath], Ints] = CrossValidatedPath.least) -> Choice:
    """The estimates at the step that the rule gives, with the terms that they use and those that these need."""
    space, steps = path.problem.space, rule(path)
    coefficients = path.at(steps)
    used = path.sizes(coefficients) > 0
    masks, failed = used | space.needed(used) | space.smallest(1), np.isinf(path.loss.min(axis=1))
    cause = "no penalty has a finite held-out loss"
    return Choice(masks, failed, cause, path=path, steps=steps, coefficients=coefficients)


def _relaxed(lasso: CrossValidatedPath) -> Choice:
    """The best mixture of a lasso and its refit, with Firth's refit where the data are separated."""
    path, problem = lasso.relaxed, lasso.problem
    assert path is not None and path.gamma is not None
    if problem.scaled:
        return _at(path)
    rule = _first_to_separate if problem.categorical else CrossValidatedPath.least
    choice, steps, gamma = _at(path, rule), rule(path), path.gamma[:, None]
    coefficients, shrunken = path.at(steps), lasso.at(steps)
    masks = (lasso.sizes(shrunken) > 0) | problem.space.smallest(1)
    sets = np.flatnonzero((path.gamma < 1) & (masks @ problem.space.widths <= problem.n - 2))
    fits = problem.fit(masks[sets], sets)
    mixed = gamma[sets] * shrunken[sets] + (1 - gamma[sets]) * np.nan_to_num(problem.finite_coefficients(fits, sets))
    coefficients[sets[fits.separated]] = mixed[fits.separated]
    return choice._replace(coefficients=coefficients)


def _first_to_separate(path: CrossValidatedPath) -> Ints:
    """The least loss, or the first that is all but zero: after that, refits differ only in how far they diverged."""
    return np.maximum(path.loss, _SEPARATED * path.loss[:, :1]).argmin(axis=1)


def _refitted_unless_shrunken(
    cache: FitCache,
    path: CrossValidatedPath,
    paths: Callable[..., CrossValidatedPath],
    rule: Callable[[CrossValidatedPath], Ints] = CrossValidatedPath.least,
) -> Choice:
    choice = _at(path, rule)
    if cache.shrunken:
        return _within_rules(cache, choice, lambda allowed: _at(paths(allowed=allowed), rule))
    sizes = _sizes(choice)
    masks = without_idle_terms(cache.problem, cache.problem.space.complete(sizes > 0, -sizes))
    return _scored(choice._replace(masks=masks))


def _within_rules(cache: FitCache, choice: Choice, among: Callable[[Flags], Choice]) -> Choice:
    """A choice that breaks a rule of the space is made again `among` its largest terms that keep the rules."""
    allowed = within_rules(cache.problem.space, choice.masks, _sizes(choice))
    return _scored(choice if allowed is None else among(allowed))


def within_rules(space: Space, masks: Flags, sizes: Floats) -> Flags | None:
    """Each model's largest terms that keep the rules, or every term if it keeps them; None if all the models do.

    The default limit on the size of a model is for unpenalised fits, and does not apply.
    """
    if space.capped:
        space = replace(space, most=len(space))
    broken = space.too_full(masks)
    return space.complete(masks, -sizes) | ~broken[:, None] if broken.any() else None


def _sizes(choice: Choice) -> Floats:
    assert choice.path is not None and choice.coefficients is not None
    return choice.path.sizes(choice.coefficients)


def _scored(choice: Choice) -> Choice:
    assert choice.path is not None and choice.steps is not None
    ranking = ModelTable(choice.masks[:1], rest=choice.path.loss[0, choice.steps[0]], held_out=True)
    return choice._replace(ranking=lambda: ranking)
