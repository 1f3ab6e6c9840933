"""The ways of choosing what an effect is adjusted for."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from modelsel.arrays import Flags, Floats
from modelsel.decision.candidate_methods import ForLoss, as_fixed, candidate_methods
from modelsel.decision.estimating.effect import Effect
from modelsel.errors import OptionError
from modelsel.focused.estimators import estimate_targets
from modelsel.focused.methods import FOCUSED
from modelsel.focused.screening import crowded
from modelsel.models.fits import without_idle_terms
from modelsel.models.problem import Problem
from modelsel.models.regression import Regression
from modelsel.selection.defaults import default_method
from modelsel.selection.fit_cache import Choice, FitCache, Method
from modelsel.selection.posterior.methods import BAYES
from modelsel.simulation.loss import TermLoss

FULL, DOUBLE, FIC, UNADJUSTED = "full", "double-selection", "fic", "none"

_FIC_EFFORT = 3e-4  # Up to 13 candidates every model is ranked, and beyond that a search takes some dozens of steps.


def double_selection(regression: Regression, effect: Effect) -> Method:
    """The terms that the default criterion chooses for the response, and those that predict the target."""
    criterion = default_method(regression)
    choose = partial(_with_relatives, criterion, effect.relatives)
    return replace(criterion, name=DOUBLE, title="double selection", choose=choose, note="")


def _with_relatives(criterion: Method, relatives: Flags, cache: FitCache) -> Choice:
    chosen, space = criterion.choose(cache), cache.problem.space
    if space.capped:  # That limit is for a search on the response, which the relatives owe nothing to.
        space = replace(space, most=len(space))
    priority = np.broadcast_to(~relatives, chosen.masks.shape)
    masks = without_idle_terms(cache.problem, space.complete(chosen.masks | relatives, priority))
    return Choice(masks, chosen.failed, chosen.cause, chosen.unproved)


def _least_fic(gradient: Floats, cache: FitCache) -> Choice:
    found = estimate_targets(cache.problem, np.tile(gradient, (len(cache.problem), 1)), effort=_FIC_EFFORT)
    return Choice(found.masks, found.failed, "the full model could not be fitted", not found.exact)


def usual_ways(regression: Regression, has_full: bool) -> tuple[list[str], tuple[str, ...]]:
    """The names of the ways that are compared by default, and sentences on those that cannot be."""
    problem, default = regression.problem, default_method(regression).name
    if not has_full:
        why = (
            "Not compared, since there are too few observations for a model with all the terms: full, fic, aic and bic."
        )
        return [DOUBLE, BAYES, default, UNADJUSTED], (why,)
    names = [FULL, DOUBLE, FIC, BAYES, "qaic" if problem.overdispersion() > 1 else "aic", "bic", default, UNADJUSTED]
    left_out = {}
    if problem.space.too_full(problem.full_model)[0]:
        left_out[FULL] = "Not compared, since your rules on the terms forbid it: full."
    if crowded(problem):
        left_out[FIC] = "Not compared, since the full model is too noisy to judge biases from: fic."
    return [name for name in dict.fromkeys(names) if name not in left_out], tuple(left_out.values())


def find_ways(listed: Any, regression: Regression, effect: Effect) -> list[Method]:
    """The methods of `study` that choose terms and refit them, and "double-selection"."""
    problem = regression.problem
    default = default_method(regression)
    own = {DOUBLE: double_selection(regression, effect), default.name: default}
    items = listed if isinstance(listed, list | tuple) else [listed]
    items = [own.get(item, item) if isinstance(item, str) else item for item in items]
    found = candidate_methods(items, {"": TermLoss()}, problem, targeted=True)
    return [_as_way(candidate, problem, effect) for candidate in found]


def _as_way(candidate: Method | ForLoss, problem: Problem, effect: Effect) -> Method:
    if candidate is FOCUSED[FIC]:
        if crowded(problem):
            raise OptionError("fic judges biases from the full model, whose columns here number half the rows or more.")
        return Method(FIC, "the focused information criterion", partial(_least_fic, effect.gradient))
    if isinstance(candidate, ForLoss) and candidate.kind == BAYES:
        return as_fixed(candidate, {})
    if isinstance(candidate, ForLoss) or not candidate.refits or candidate.name in FOCUSED:
        raise OptionError(
            f"The method {candidate.name!r} is no way of choosing confounders. Use a criterion, a lasso, 'bayes', "
            f"{FIC!r}, {DOUBLE!r}, {FULL!r} or {UNADJUSTED!r}."
        )
    return candidate
