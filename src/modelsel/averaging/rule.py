"""From the option `by` to the weight of each model."""

from typing import NamedTuple

import numpy as np

from modelsel import options
from modelsel.arrays import Floats
from modelsel.averaging.dispatch import weigher_class
from modelsel.averaging.glm import priors
from modelsel.averaging.search.weigher import Weigher
from modelsel.errors import DataError, OptionError
from modelsel.models.criteria import InformationCriterion, Scored, per_parameter
from modelsel.models.pooling.problem import require_one_table
from modelsel.models.problem import Problem
from modelsel.models.regression import Regression
from modelsel.selection.defaults import find_default
from modelsel.selection.fit_cache import FitCache, Method
from modelsel.selection.methods import METHODS, by_criterion, find_method, is_penalty
from modelsel.selection.select import Settings

_NO_WEIGHTS = ("loo", "cv")  # They are refused with the reason, and never offered.


class Rule(NamedTuple):
    """How models are weighed. `method` is the criterion itself, or under a prior one that finds a good start."""

    name: str
    title: str
    weigher: Weigher
    method: Method


def find_rule(
    regression: Regression, by: str | float | None, g: float | str | None, by_size: Floats, settings: Settings
) -> Rule:
    problem = regression.problem
    default = find_default(regression) if by is None and g is None else None
    by = default.method.name if default else "g" if by is None else by
    if not (is_penalty(by) if isinstance(by, str) else np.isscalar(by)):
        known = [*(name for name, method in METHODS.items() if method.criterion), *priors.PRIORS, "bayes", "stacking"]
        if by not in _NO_WEIGHTS:
            by = options.choice("weighting", by, [name for name in known if name not in _NO_WEIGHTS])
    if by in (*priors.MIXTURES, "stacking"):
        require_one_table(problem, f"by={by!r}", "Use by='aicc' or by='bayes'.")
    if g is not None and by not in ("g", "laplace"):
        raise OptionError(f"g applies to by='g', and not to by={by!r}.")
    if isinstance(by, str) and by in priors.PRIORS:
        if by in priors.MIXTURES and not problem.least_squares:
            raise OptionError(f"{by} is for a Gaussian response. Use by='g' or by='bayes', which suit any response.")
        size = _choose_g(problem, g)
        title = (
            f"the {by.replace('zellner-siow', 'Zellner-Siow')} prior"
            if by in priors.MIXTURES
            else f"the g-prior with g = {size:g}"
        )
        flat = weigher_class(problem).by_criterion(problem, per_parameter(0), np.ones(1), by_size)
        return Rule(by, title, flat.under_prior(by, size), by_criterion(per_parameter(np.log1p(size))))

    method = default.method if default else find_method("cv" if by == "stacking" else by)
    settings.check(method)
    method.check(problem)
    if isinstance(method.criterion, Scored) and not method.criterion.penalty and by != "stacking":
        raise OptionError(f"{method.name} gives no weights. To weigh by held-out predictions, use by='stacking'.")
    given = regression.working_dispersion(settings.dispersion)
    spread = FitCache(problem, [method], given_dispersion=given).dispersion if method.families else np.ones(1)
    if np.isnan(spread[0]):
        raise DataError("The full model has no residual degrees of freedom, so give the dispersion.")
    criterion = method.criterion if isinstance(method.criterion, InformationCriterion) else per_parameter(0)
    name, title = (
        ("stacking", "stacking weights") if by == "stacking" else (method.name, f"the weights of {method.title}")
    )
    return Rule(name, title, weigher_class(problem).by_criterion(problem, criterion, spread, by_size), method)


def _choose_g(problem: Problem, g: float | str | None) -> float:
    """A number; "uip", the default, for n; or "bric" for the larger of n and the squared number of columns."""
    if g is None or isinstance(g, str):
        n = problem.nobs[0]
        return float(options.lookup("g", g or "uip", {"uip": n, "bric": max(n, (problem.x.shape[1] - 1) ** 2)}))
    return options.number("g", g, 0, 1e30, strict=True)
