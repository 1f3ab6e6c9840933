"""The three focused estimators, on arrays: the FIC's choice, the smoothed FIC and the composite."""

from typing import NamedTuple

import numpy as np
from scipy import special

from modelsel.focused.candidates import every_model, promising_models
from modelsel.focused.composite import best_weights, error_matrix
from modelsel.focused.penalties import UNPENALISED, Penalty
from modelsel.focused.ranking import Ranking, rank
from modelsel.focused.risk import Aim, assess
from modelsel.focused.wide import Wide, fit_wide, refit
from modelsel.kernels.compiling import Flags, Floats
from modelsel.kernels.fitting import FAILED
from modelsel.models.problem import Problem
from modelsel.models.space import Space
from modelsel.threads import SERIAL, Pool, chunks

COMPOSED = 30  # The composite mixes this many of the best candidates with the smallest and the largest model.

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
    smoothed, composite, full : (sets,)
    lower, upper : (sets,), an interval that allows for the selection; NaN if the full model is saturated.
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


def estimate_targets(problem: Problem, gradients: Floats, level: float = 0.95) -> Estimators:
    """Estimate d·β on each data set of a problem, where `gradients` (sets, columns) holds d on its columns."""
    wide, space = fit_wide(problem), problem.space
    aim = Aim.at(wide, problem.space.owners, gradients[:, :, None])
    listed = every_model(problem, UNPENALISED, 1, _EFFORT_IN_A_STUDY)
    at_once = 1 if listed is None else _NUMBERS_AT_ONCE / max(3 * len(listed), COMPOSED * problem.x.shape[1] ** 2)
    masks, shifts = space.smallest(len(problem)), np.empty((2, len(problem)))
    for span in chunks(0, len(problem), at_once):
        sets = slice(span.start, span.stop)
        part = aim.part(sets)
        models = promising_models(problem, part, UNPENALISED, _EFFORT_IN_A_STUDY, 0) if listed is None else listed
        ranking, composite = weigh(part, space, models, UNPENALISED, 1)
        masks[sets], shifts[:, sets] = models[ranking.models[:, 0]], (ranking.smoothed[:, 0], composite.shift[:, 0])

    fits, beta = refit(problem, masks, np.arange(len(problem)))
    failed = wide.failed | ~aim.identified | (fits.status == FAILED)
    full, reach = aim.estimate[:, 0], margin(wide, level) * np.sqrt(np.abs(aim.variance))
    estimates = np.vstack([(beta * gradients).sum(axis=1), full + shifts, full])
    values = np.where(failed, np.nan, [*estimates, *stretched(full - reach, full + reach, estimates)])
    masks[failed, 1:] = False
    chosen, smoothed, composed, full, lower, upper = values
    return Estimators(masks, chosen, smoothed, composed, full, lower, upper, failed, listed is not None)


def weigh(
    aim: Aim, space: Space, masks: Flags, penalty: Penalty, top: int, pool: Pool = SERIAL
) -> tuple[Ranking, Composite]:
    """Rank the models, keeping at least `top`, and mix the best of them."""
    ranking = rank(aim, space, masks, penalty, max(top, COMPOSED), pool)
    # The best by FIC are much alike. The two extremes let the mixture trade bias for variance.
    ends = np.tile([0, np.einsum("mt->m", masks, dtype=np.int16).argmax()], (len(aim.variance), 1))
    members = masks[np.hstack([ranking.models[:, :COMPOSED], ends])]
    strengths = np.hstack([ranking.strengths[:, :COMPOSED], np.full(ends.shape, penalty.strengths[0])])
    risks = assess(aim, members, penalty, strengths)
    weights = best_weights(error_matrix(aim, risks))
    return ranking, Composite(members, strengths, weights, (weights[:, None] @ risks.shift)[:, 0])


def margin(wide: Wide, level: float) -> Floats:
    """(sets,): the full model's standard errors on each side of an interval. A ridge fit's bias is unknown."""
    return np.where(wide.ridge > 0, np.nan, special.stdtrit(wide.df, (1 + level) / 2))


def stretched(lower: Floats, upper: Floats, estimates: Floats) -> tuple[Floats, Floats]:
    """The full model's interval, widened to hold each row of `estimates`.

    To first order it is also the interval about any of them once its estimated bias is taken off, and unlike the
    chosen model's own it holds its level (Hjort and Claeskens 2003).
    """
    return np.minimum(lower, np.fmin.reduce(estimates)), np.maximum(upper, np.fmax.reduce(estimates))
