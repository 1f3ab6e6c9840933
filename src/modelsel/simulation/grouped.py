"""A scenario's groups: their effects on the responses, and the mixed model that an analysis fits to them."""

import math
from collections.abc import Sequence

import numpy as np

from modelsel.arrays import Floats, Ints
from modelsel.data import Grouping
from modelsel.models.folding import random_folds
from modelsel.models.glm.families import Family, find_family
from modelsel.models.interface import Covariates, Outcome
from modelsel.models.mixed.components import LATENT_VARIANCES
from modelsel.models.mixed.generalised import GeneralisedMixedModel
from modelsel.models.mixed.linear import LinearMixedModel
from modelsel.models.mixed.problem import MixedProblem
from modelsel.models.mixed.random_effects import RandomEffects
from modelsel.simulation.replicates import Replicates
from modelsel.simulation.scenario import Scenario

GROUP = "group"


def group_codes(scenario: Scenario) -> Ints:
    """(n,): each row's group. Groups are runs of rows, whose lengths differ by at most one."""
    assert scenario.groups is not None
    return np.arange(scenario.n) * scenario.groups // scenario.n


def group_names(scenario: Scenario) -> tuple[str, ...]:
    return tuple(f"G{number + 1}" for number in range(scenario.groups or 0))


def _family(scenario: Scenario) -> tuple[Family, float]:
    """The family of a row, given its group's effect and that it is no extra zero, and its dispersion."""
    if scenario.model_class is None:
        return find_family(str(scenario.family), scenario.link), scenario.spread
    return find_family(str(scenario.family).removeprefix("zero-inflated-")), scenario.class_settings.get(
        "dispersion", 0
    )


def group_variance(scenario: Scenario) -> float:
    """The variance of the groups' effects, of which `icc` is the share on the scale of the linear predictor.

    That within groups is as Nakagawa, Johnson and Schielzeth (2017) have it, at the intercept.
    """
    if not scenario.icc:
        return 0.0
    family, within = _family(scenario)
    if family.link.name in LATENT_VARIANCES:
        within = LATENT_VARIANCES[family.link.name]
    elif not family.gaussian:
        within = float(np.logaddexp(math.log1p(within), -scenario.intercept))
    return within * scenario.icc / (1 - scenario.icc)


def group_effects(scenario: Scenario, streams: Sequence[np.random.Generator]) -> Floats:
    """(replicates, 2, n): what the groups add to the linear predictors with effects and without."""
    if scenario.groups is None:
        return np.zeros((len(streams), 2, 1))
    effects = np.array([random.standard_normal((2, scenario.groups)) for random in streams])
    return math.sqrt(group_variance(scenario)) * np.take(effects, group_codes(scenario), axis=2)


def with_random_effect(scenario: Scenario, drawn: Replicates, uniform: Floats) -> Replicates:
    """The same data sets under a model with an intercept for each group. `uniform` (replicates, n) deals folds."""
    problem, (family, dispersion), codes = drawn.problem, _family(scenario), group_codes(scenario)
    ones, zero_names = np.ones(scenario.n), () if scenario.model_class is None else ("Intercept",)
    random = RandomEffects.of([Grouping(GROUP, group_names(scenario), codes, ("Intercept",), ones[None], ((0,),))])
    kind, trials = LinearMixedModel if family.gaussian else GeneralisedMixedModel, scenario.trials * ones
    models = []
    for b, y in enumerate(problem.y.reshape(len(problem), scenario.n, scenario.trials).mean(axis=2)):
        x = np.ascontiguousarray(problem.x[b * len(problem.x) // len(problem), 1:, :: scenario.trials])
        covariates = Covariates(x, 0 * ones, np.ones((len(zero_names), scenario.n)))
        outcome = Outcome("y", y, (), trials, ones, range(scenario.n))
        models.append(kind(outcome, covariates, zero_names, family, random, trials))
    folds = np.take(random_folds(uniform[:, : scenario.groups]), codes, axis=1)
    mixed = MixedProblem.of(problem.columns, models, folds)
    # A zero-inflated class has log θ last among its baseline parameters, and a mixed model among its variances.
    kept = np.r_[: 1 + len(zero_names), problem.space.widths[0] : problem.parameters]
    target = drawn.target and (drawn.target[0][:, kept], drawn.target[1])
    return Replicates(mixed, drawn.truth, drawn.coefficients[:, kept], dispersion, drawn.groups, target)
