"""Weigh a large space from quadratic approximations, and fit only the models that carry weight.

The terms that matter most are dropped from the full model in every combination, and each of those is fitted. Wald's
statistic about the nearest such fit then gives every model's deviance closely. A model with more than `LIGHT` of the
weight is fitted, and so is one of the others for each `LIGHT` of their weight, which corrects the rest without bias.
"""

from collections.abc import Callable

import numpy as np
from scipy import special

from modelsel.arrays import Flags, Floats, Ints
from modelsel.averaging.search.mixture import Mixture
from modelsel.averaging.search.model_weights import KEPT_MODELS, ModelWeights
from modelsel.models.problem import Fits, Problem

LIGHT = 2e-5

_MOST_TERMS = 20
_FEWEST_MODELS, _MANY_ROWS = 128, 10**7  # The rows are those of all the models' fits together.
_EVENTS = 4  # to a parameter, below which a likelihood is far from quadratic
_NOTABLE, _MOST_NOTABLE = 6.0, 7  # a rise in −2ℓ without a term, and the number of such terms
_RARE = 0.005  # the share of a term's own weight from which a model with it is fitted
_WORST_ERROR = 1.0  # by which a fitted model's log weight may exceed its approximation
_ACCURACY = 4e-5  # a bound on the standard error that the light models leave in a probability


def may_screen(problem: Problem, models: int, few: int) -> bool:
    """Whether screening can pay. A `few` models are all fitted, unless the table is long."""
    many = models > few or (models >= _FEWEST_MODELS and models * problem.x.shape[2] > _MANY_ROWS)
    ample = min(problem.events, problem.n) >= _EVENTS * problem.parameters
    return many and ample and len(problem.space) - 1 <= _MOST_TERMS


def weigh_by_screening(
    problem: Problem,
    masks: Flags,
    top: int,
    log_weights: Callable[[Flags, Fits], Floats],
    weigh: Callable[[Flags], tuple[Floats, Mixture, Flags]],
) -> ModelWeights | None:
    """For these legal models; None if that would save little, or if the fits show the approximation to be poor."""
    if (approximation := _approximate_fits(problem, masks)) is None:
        return None
    guessed, walds = approximation
    logs = log_weights(masks, guessed)
    if not np.isfinite(logs.max()):
        return None
    weights = special.softmax(logs)
    light, inclusion = np.full(len(masks), LIGHT), weights @ masks
    for term in np.argsort(-inclusion):  # A rare term's estimates need some of its own models.
        if 0 < (least := _RARE * inclusion[term]) < LIGHT:
            light[masks[:, term]] = least
    heavy = weights >= light
    heavy[np.argpartition(-logs, min(3 * top, len(logs) - 1))[: 3 * top]] = True
    heavy &= logs > -np.inf
    chosen = np.flatnonzero(heavy | (np.diff(np.round((weights * ~heavy / light).cumsum()), prepend=0) > 0))
    if len(chosen) > min(KEPT_MODELS, 0.7 * len(masks)):
        return None
    exact, mixture, separated = weigh(masks[chosen])
    stands_for, errors = np.where(heavy[chosen], weights[chosen], light[chosen]), exact - logs[chosen]
    if not -np.inf < errors.min() <= errors.max() < _WORST_ERROR:
        return None
    expected = np.exp(_expected_errors(masks, walds, chosen, errors, stands_for))
    corrections = stands_for * (np.exp(errors) - expected[chosen])
    if np.linalg.norm(corrections[~heavy[chosen]]) > _ACCURACY:
        return None
    weights *= expected
    weights[chosen] += corrections
    total, own = weights.sum(), heavy[chosen].nonzero()[0]
    best = chosen[own[np.argsort(-exact[own], kind="stable")[:top]]]
    mixture.weights[:] = special.softmax(np.log(stands_for) + errors)
    return ModelWeights(
        search="exhaustive",
        exact=True,
        masks=masks[chosen],
        weights=mixture.weights,
        own=float(mixture.weights[~heavy[chosen]].max(initial=0)),
        best=masks[best],
        best_weights=weights[best] / total,
        inclusion=(weights @ masks / total).clip(0, 1),
        inclusion_se=np.zeros(masks.shape[1]),
        sizes=np.bincount(masks.sum(axis=1), weights / total, masks.shape[1] + 1).astype(float).clip(0),
        models=int(np.isfinite(logs).sum()),
        fitted=(mixture, separated),
    )


def _expected_errors(masks: Flags, walds: Floats, fitted: Ints, errors: Floats, weights: Floats) -> Floats:
    """Every model's error in its log weight, by regression on those of the `fitted`. It grows with Wald's part."""
    size, root = walds / max(walds[fitted].max(), 1e-300), np.sqrt(np.minimum(weights, LIGHT))
    features = np.column_stack([masks[fitted], size[fitted]]) * (size[fitted] * root)[:, None]
    slopes = np.linalg.lstsq(features, errors * root, rcond=1e-3)[0]
    return (size * (masks @ slopes[:-1] + size * slopes[-1])).clip(errors.min(), max(errors.max(), 0))


def _approximate_fits(problem: Problem, masks: Flags) -> tuple[Fits, Floats] | None:
    """Each model's rank and approximate deviance, and Wald's part in it. None under aliasing, or if a fit diverges."""
    space = problem.space
    but_one = problem.fit(space.smallest(1) | ~np.eye(len(space), dtype=bool))
    if not but_one.converged.all() or but_one.rank[0] < problem.parameters:
        return None
    measures = problem.as_deviance(np.maximum(but_one.deviance, problem.floor[0]))
    order = 1 + np.argsort(-measures[1:], kind="stable")
    count = min(int(np.sum(measures > measures[0] + _NOTABLE)), _MOST_NOTABLE, len(masks).bit_length() - 5)
    widest = np.ones((2**count, len(space)), bool)
    widest[:, order[:count]] = np.arange(2**count)[:, None] >> np.arange(count) & 1
    fits = problem.fit(widest, covariance=True)
    if not fits.converged.all():
        return None
    deviances = _without_each_subset(fits, space.start, order[count:])
    places = np.zeros(len(masks), np.int64)
    full = Fits._make(part[:1].repeat(len(masks)) if part.ndim == 1 else part for part in but_one)
    for bit, term in enumerate(order):
        places += masks[:, term] * 2**bit
    ranks = (masks @ space.widths.astype(float)).astype(np.int64)
    guessed = full._replace(deviance=deviances[places], df=ranks[:, None], split=np.zeros((len(masks), 3)))
    return guessed, guessed.deviance - fits.deviance[places % 2**count]


def _without_each_subset(fits: Fits, start: Ints, terms: Ints) -> Floats:
    """Each fit's deviance plus Wald's statistic on the terms that are absent, flat. The fits vary fastest, and then
    whether the first of the `terms` is present, and so on. Each term doubles the matrices, and makes them smaller."""
    columns = np.array([column for term in terms for column in range(start[term], start[term + 1])], np.int64)
    matrices = np.empty((len(columns) + 1, len(columns) + 1, len(fits.deviance)))
    for m, (estimates, rank) in enumerate(zip(fits.coefficients, fits.rank, strict=True)):
        own = (~np.isnan(estimates)).cumsum()[columns] - 1
        matrices[:-1, :-1, m] = fits.covariance[m, own[:, None] * rank + own]
        matrices[-1, :-1, m] = matrices[:-1, -1, m] = estimates[columns]
    matrices[-1, -1] = -fits.deviance
    for width in np.diff(start)[terms].tolist():
        absent = matrices
        for _ in range(width):
            absent = absent[1:, 1:] - absent[1:, :1] * (absent[:1, 1:] / absent[0, 0])
        matrices = np.concatenate([absent, matrices[width:, width:]], axis=2)
    return -matrices[0, 0]
