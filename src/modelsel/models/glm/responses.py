"""Simulated responses on the user's own rows."""

from collections.abc import Sequence

import numpy as np

from modelsel.arrays import Floats
from modelsel.models.folding import simulated_folds
from modelsel.models.glm.arrays import Arrays
from modelsel.models.glm.links import Link
from modelsel.models.survey.correlation import DRAWS, chosen_draws, normal_scores


def shift_to_mean(link: Link, eta: Floats, mean: float, shares: Floats) -> Floats:
    """What to add to each linear predictor (..., rows) for this mean response, by damped Newton steps."""
    shift = link.of(np.array(mean)) - eta @ shares
    going = np.ones(shift.shape, bool)
    for attempt in range(100):
        moved, reach = eta + shift[..., None], 4 * 0.9**attempt
        step = going * (mean - link.mean(moved) @ shares) / (link.slope(moved) @ shares + 1e-300)
        shift += np.clip(step, -reach, reach)
        if not (going := np.abs(step) > 1e-3).any():
            break
    return shift


def respond(
    problem: Arrays, eta: Floats, dispersion: float, streams: Sequence[np.random.Generator], correlation: float = 0.0
) -> Arrays:
    """New data sets on a problem that has folds, from linear predictors (streams, each, rows) with the offset in.

    Each stream also deals its own folds, unless the rows are pooled within folds already. `correlation` is the
    copula's, within clusters.
    """
    family, noise, pooled = problem.family, problem.noise(dispersion), problem.counts > 1
    responses = []
    for random, mean in zip(streams, family.link.mean(eta), strict=True):
        if problem.clusters is None or not correlation:
            y = family.draw(random, mean, noise)
        elif family.gaussian:
            scores = normal_scores(random, problem.clusters, correlation, len(mean))
            y = mean + np.sqrt(dispersion / noise.weights) * scores
        else:
            draws = family.draw(random, np.broadcast_to(mean, (DRAWS, *mean.shape)), noise)
            chosen = chosen_draws(draws, normal_scores(random, problem.clusters, correlation, len(mean)))
            y = np.take_along_axis(draws, chosen, axis=0)[0]
        if family.gaussian and pooled.any():  # These rows hold the length of a fold's residuals.
            y[:, pooled] = np.sqrt(dispersion * random.chisquare(problem.counts[pooled], (len(y), pooled.sum())))
        responses.append(y)
    folds = problem.folds if pooled.any() else simulated_folds(streams, len(pooled), problem.clusters)
    return problem.with_responses(np.concatenate(responses), folds)
