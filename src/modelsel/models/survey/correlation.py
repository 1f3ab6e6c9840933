"""Responses that are correlated within clusters, and each of which keeps the distribution that its model gives it.

It is a Gaussian copula that needs no quantile function: a row gets several independent draws, and takes the one whose
rank its normal score names.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
from scipy import special

from modelsel.arrays import Floats, Ints
from modelsel.models.interface import Model
from modelsel.models.problem import Problem
from modelsel.models.survey.effects import reference_fit
from modelsel.models.survey.sandwich import Sandwich

DRAWS = 12

_CLUSTERS_DRAWN, _MOST_SETS, _ROUNDS = 600, 24, 3  # to find the copula's correlation
_NEGLIGIBLE = 1e-4

Simulate = Callable[[Floats, float, Sequence[np.random.Generator], float], Problem]


def normal_scores(random: np.random.Generator, clusters: Ints, correlation: float, sets: int = 1) -> Floats:
    """(sets, rows): standard normal numbers with this correlation within clusters."""
    shared, own = random.standard_normal((sets, clusters.max() + 1)), random.standard_normal((sets, len(clusters)))
    return np.sqrt(correlation) * shared[:, clusters] + np.sqrt(1 - correlation) * own


def chosen_draws(draws: Floats, scores: Floats) -> Ints:
    """(1, ...): which of the `DRAWS` along the first axis each row takes, given its normal score."""
    ranks = np.minimum(special.ndtr(scores) * DRAWS, DRAWS - 1).astype(int)
    return np.take_along_axis(np.argsort(draws, axis=0, kind="stable"), ranks[None], axis=0)


def correlated_model(
    model: Model, clusters: Ints, correlation: float, parameters: Floats, random: np.random.Generator
) -> Model:
    """`Model.simulate`, with the copula. A survival time takes its event along."""
    outcomes = [model.simulate(parameters, random).outcome for _ in range(DRAWS)]
    values, events = np.array([outcome.values for outcome in outcomes]), None
    scores = normal_scores(random, clusters, correlation)[0]
    if model.outcome.events is None:
        chosen = chosen_draws(values, scores)
    else:  # All that is known of a censored time is that it is the later.
        every = np.array([outcome.events for outcome in outcomes])
        chosen = chosen_draws(np.where(every > 0, values, np.inf), scores)
        events = np.take_along_axis(every, chosen, axis=0)[0]
    outcome = replace(outcomes[0], values=np.take_along_axis(values, chosen, axis=0)[0], events=events)
    return type(model)(outcome, model.covariates, model.auxiliary_names)


def observed_correlation(problem: Problem) -> float:
    """That of a single data set's residuals within clusters."""
    return reference_fit(problem, 0)[1].working.correlation


def copula_correlation(problem: Problem, simulate: Simulate) -> float:
    """The correlation of the normal scores at which the residuals are as correlated as a single data set's.

    `simulate` is `Problem.simulate`, with that correlation as a further argument.
    """
    if problem.survey is None or problem.survey.cluster is None or problem.clusters is None:
        return 0.0
    fits, fit = reference_fit(problem, 0)
    latent = observed = fit.working.correlation
    if problem.least_squares or observed < _NEGLIGIBLE:
        return observed
    count = min(_CLUSTERS_DRAWN // (problem.clusters.max() + 1) + 1, _MOST_SETS)
    true, sets = np.tile(np.nan_to_num(problem.finite_coefficients(fits)), (1, count, 1)), np.arange(count)
    for _ in range(_ROUNDS):
        drawn = simulate(true, problem.noise_of(fits), [np.random.default_rng(0)], latent)
        refits = drawn.fit(np.tile((fits.df > 0) | problem.space.smallest(1), (count, 1)), sets)
        estimates = drawn.finite_coefficients(refits, sets)
        found = np.mean([Sandwich(drawn, b, estimates[b], refits.alpha[b]).working.correlation for b in sets.tolist()])
        latent = min(latent * np.clip(observed / max(float(found), 1e-12), 0.5, 3), 0.999)
    return float(latent)
