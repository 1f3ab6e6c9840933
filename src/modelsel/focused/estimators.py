"""The three focused estimators, on arrays: the FIC's choice, the smoothed FIC and the composite."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from modelsel.arrays import Flags, Floats, Ints
from modelsel.focused.candidates import every_model, promising_models
from modelsel.focused.composite import best_weights, error_matrix
from modelsel.focused.penalties import UNPENALISED, Penalty
from modelsel.focused.ranking import Ranking, rank
from modelsel.focused.risk import FocusGradient, assess
from modelsel.focused.screening import crowded, screen
from modelsel.focused.wide import fit_wide, refit
from modelsel.models.adjustment import t_quantiles
from modelsel.models.problem import Problem
from modelsel.models.space import Space
from modelsel.threads import SERIAL, Pool, chunks

COMPOSED = 30  # The composite mixes this many of the best candidates with the smallest and the largest model.
MOST_REFITS = 256  # in search of a model for which FIC's approximation holds

_NUMBERS_AT_ONCE = 200_000
_EFFORT_IN_A_STUDY = 0.02  # 2^16 models are still ranked in full


class Composite(NamedTuple):
    """The candidates' `masks` (sets, models, terms), their strengths and weights, and the mixture's shift."""

    masks: Flags
    strengths: Floats
    weights: Floats
    shift: Floats


class Estimators(NamedTuple):
    """Estimates of d·β on each data set. Where one `failed` they are NaN, and the mask is the smallest model's.

    Attributes
    ----------
    masks : (sets, terms), the models with the least FIC.
    chosen : (sets,), the estimate in that model, refitted.
    smoothed, composite, full : (sets,). The last is the wide model's.
    lower, upper : (sets,), an interval that allows for the selection; NaN where the terms were screened.
    failed : (sets,). The full model could not be fitted or does not identify the target, or the refit failed.
    exact : whether every model of the space was ranked.
    """

    masks: Flags
    chosen: Floats
    smoothed: Floats
    composite: Floats
    full: Floats
    lower: Floats
    upper: Floats
    failed: Flags
    exact: bool


def estimate_targets(
    problem: Problem, gradients: Floats, level: float = 0.95, effort: float = _EFFORT_IN_A_STUDY
) -> Estimators:
    """Estimate d·β on each data set of a problem, where `gradients` (sets, columns) holds d on its columns."""
    space, every = problem.space, np.arange(len(problem))
    screened = [screen(problem, gradients[b, None], b) for b in every.tolist()] if crowded(problem) else []
    wide = fit_wide(problem, masks=np.array([own.wide for own in screened]) if screened else None)
    focus_gradient = FocusGradient.at(wide, problem.space.owners, gradients[:, :, None])
    listed = None if screened else every_model(problem, UNPENALISED, 1, effort)
    at_once = 1 if listed is None else _NUMBERS_AT_ONCE / max(3 * len(listed), COMPOSED * problem.parameters**2)
    masks, shifts = space.smallest(len(problem)), np.empty((2, len(problem)))
    for span in chunks(0, len(problem), at_once):
        sets = slice(span.start, span.stop)
        part, own, models = focus_gradient.part(sets), screened[span.start] if screened else None, listed
        if models is None:
            models = promising_models(problem, part, UNPENALISED, effort, 0, own)
        ranking, composite = weigh(part, space, models, UNPENALISED, 1 if problem.least_squares else MOST_REFITS)
        masks[sets] = _best_masks(problem, every[sets], part, models[ranking.models], ranking.losses)
        shifts[:, sets] = ranking.smoothed[:, 0], composite.shift[:, 0]

    fits, beta = refit(problem, masks, every)
    failed = wide.failed | ~focus_gradient.identified() | fits.failed
    quantiles = np.where(wide.screened, np.nan, t_quantiles(wide.df, level)[1])
    full, reach = focus_gradient.estimate[:, 0], quantiles * np.sqrt(np.abs(focus_gradient.variance))
    estimates = np.vstack([(beta * gradients).sum(axis=1), full + shifts, full])
    values = np.where(failed, np.nan, [*estimates, *stretched(full - reach, full + reach, estimates)])
    masks[failed, 1:] = False
    chosen, smoothed, composed, full, lower, upper = values
    return Estimators(masks, chosen, smoothed, composed, full, lower, upper, failed, listed is not None)


def _best_masks(problem: Problem, sets: Ints, focus_gradient: FocusGradient, masks: Flags, losses: Floats) -> Flags:
    """The model that `best_refit` takes on each of these data sets, of its ranked `masks` (sets, models, terms)."""
    if problem.least_squares:
        return masks[:, 0]

    def shifts(places: Ints, count: int) -> tuple[Floats, Floats]:
        some, part = masks[places, :count], focus_gradient.part(places)
        beta = refit(problem, some.reshape(-1, some.shape[2]), sets[places].repeat(count))[1]
        real = beta.reshape(len(places), count, -1) @ part.gradient - part.estimate[:, None]
        return assess(part, some, UNPENALISED, np.zeros(some.shape[:2])).shift, real

    return masks[np.arange(len(sets)), best_refit(losses, focus_gradient.variance, shifts)]


def best_refit(losses: Floats, variance: Floats, shifts: Callable[[Ints, int], tuple[Floats, Floats]]) -> Ints:
    """The place of the best model on each data set, from the `losses` (sets, models) in their order.

    FIC's approximation is local, so the first-order bias of dropping a strong term can cancel where the real one does
    not. A model whose refit strays from it by over half a standard error is judged by the refit's shift instead.
    `shifts` gives the expected and the real shifts (sets, models, targets) of the first few models on some data sets.
    """

    def excess(sets: Ints, count: int) -> Floats:
        expected, real = shifts(sets, count)
        strays = ((real - expected) ** 2).sum(axis=2) > variance[sets, None] / 4
        return np.where(strays, np.maximum((real**2 - expected**2).sum(axis=2), 0), 0)

    best, doubtful = np.zeros(len(losses), np.int64), np.arange(len(losses))
    for count in np.unique(np.minimum([1, 16, MOST_REFITS], losses.shape[1])):
        judged = losses[doubtful, :count] + excess(doubtful, count)
        best[doubtful] = judged.argmin(axis=1)
        if not len(doubtful := doubtful[judged.min(axis=1) > losses[doubtful, count - 1]]):
            break
    return best


def weigh(
    focus_gradient: FocusGradient, space: Space, masks: Flags, penalty: Penalty, top: int, pool: Pool = SERIAL
) -> tuple[Ranking, Composite]:
    """Rank the models, keeping at least `top`, and mix the best of them."""
    ranking = rank(focus_gradient, space, masks, penalty, max(top, COMPOSED), pool)
    # The best by FIC are much alike. The two extremes let the mixture trade bias for variance.
    ends = np.tile([0, np.einsum("mt->m", masks, dtype=np.int16).argmax()], (len(focus_gradient.variance), 1))
    members = masks[np.hstack([ranking.models[:, :COMPOSED], ends])]
    strengths = np.hstack([ranking.strengths[:, :COMPOSED], np.full(ends.shape, penalty.strengths[0])])
    risks = assess(focus_gradient, members, penalty, strengths)
    weights = best_weights(error_matrix(focus_gradient, risks))
    return ranking, Composite(members, strengths, weights, (weights[:, None] @ risks.shift)[:, 0])


def stretched(lower: Floats, upper: Floats, estimates: Floats) -> tuple[Floats, Floats]:
    """The full model's interval, widened to hold each row of `estimates`.

    To first order it is also the interval about any of them once its estimated bias is taken off, and unlike the
    chosen model's own it holds its level (Hjort and Claeskens 2003).
    """
    return np.minimum(lower, np.fmin.reduce(estimates)), np.maximum(upper, np.fmax.reduce(estimates))
