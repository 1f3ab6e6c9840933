"""Whether counts vary more than their family allows, and by how much."""

import numpy as np
from scipy import special

from modelsel.arrays import Floats
from modelsel.models.glm.arrays import GLMArrays
from modelsel.models.glm.beam import joint_predictors
from modelsel.models.glm.forward import predictors
from modelsel.models.glm.spread import pearson, scale
from modelsel.models.problem import Fits

_FEW_COLUMNS = 5
_FEWEST_SPARE = 10  # degrees of freedom with which a full model can show that there is no overdispersion
_NOTABLE = 1.2  # the least ĉ that is worth allowing for
_CLEAR = 0.01  # the level at which overdispersion must be significant


def may_be_overdispersed(problem: GLMArrays) -> bool:
    """Whether the responses are counts or groups of trials, with no dispersion of their own nor design effects."""
    if problem.dispersions or problem.survey:
        return False
    return problem.groups is not None if problem.categorical else not are_indicators(problem.y)


def are_indicators(counts: Floats) -> bool:
    """Whether every count is 0 or 1, as where a Poisson model of person-time ends a subject's time at the event.

    The likelihood is then that of exponential times, and Pearson's statistic only measures how early the first events
    came: its expectation is infinite.
    """
    return bool(counts.max(initial=0) <= 1 and not (counts % 1).any())


def overdispersion(problem: GLMArrays) -> float:
    """ĉ if a single data set's counts vary clearly more than their family allows, and otherwise 1.

    It is the full model's, unless the columns number half the residuals or more. Then it is that of the terms that
    clearly predict the counts, provided that the full model does not explain the excess away.
    """
    if not may_be_overdispersed(problem):
        return 1.0
    spare = problem.units - problem.x.shape[1]
    # With more columns than residuals the full model says nothing, and is not worth its cost.
    fitted = full = problem.fit(problem.space.smallest(1) | (spare >= 0))
    if not judged_by_full_model(problem):
        if min(spare, _telling_df(problem, full)[0]) >= _FEWEST_SPARE and not _excessive(problem, full, 0.5):
            return 1.0
        fitted = problem.fit(predictors(problem).clear[None])
        if _excessive(problem, fitted, _CLEAR):  # The excess may be that of effects which hide one another.
            joint = problem.fit(joint_predictors(problem, counts=True)[None])
            fitted = joint if scale(problem, joint)[0] < scale(problem, fitted)[0] else fitted
    if not _excessive(problem, fitted, _CLEAR):
        return 1.0
    return max(float(np.fmin(scale(problem, fitted), greatest_inflation(problem, full))[0]), 1.0)


def judged_by_full_model(problem: GLMArrays) -> bool:
    """Whether the full model alone says how much counts vary. If it is saturated, they are taken not to stray.

    Otherwise the terms are many and mostly noise, and a smaller model has more residuals to go by. Counts of zero,
    and groups with one outcome, are taken off the rows, since many terms can fit them all by chance.
    """
    columns, rows, extreme = problem.x.shape[1], problem.units, 0.0
    if may_be_overdispersed(problem) and problem.groups is None:
        extreme = float(np.mean((problem.y == 0) @ problem.counts))
    elif may_be_overdispersed(problem) and rows == len(problem.counts):
        extreme = np.count_nonzero(problem.y % 1 == 0) / len(problem)
    return rows - extreme >= 2 * columns or columns <= min(rows, _FEW_COLUMNS) or factorial(problem)


def greatest_inflation(problem: GLMArrays, full: Fits) -> Floats:
    """(sets,): the upper 99% limit on ĉ from the full model's residuals; NaN if it has none, or is separated."""
    squares, df = pearson(problem, full, problem.weights).squares, _telling_df(problem, full)
    return squares.sum(axis=1) / special.chdtri(np.where((df >= 1) & ~full.separated, df, np.nan), 0.99)


def _telling_df(problem: GLMArrays, fitted: Fits) -> Floats:
    """(sets,): the residual degrees of freedom, less the counts that are fitted so near zero that they cannot stray."""
    _, mean, trials, df = pearson(problem, fitted, problem.counts)
    if problem.groups is None:
        return df - np.exp(-mean) @ problem.counts
    return df - np.exp(-trials * mean * (1 - mean)).sum(axis=1)


def factorial(problem: GLMArrays) -> bool:
    """Whether the terms are factors, crossed or with their interactions, and the full model can be fitted.

    In a contingency table or a designed experiment most terms may matter, however few the rows.
    """
    space = problem.space
    if problem.x.shape[1] + problem.family.dispersions > problem.units:
        return False
    mains = np.setdiff1d(np.arange(1, len(space)), space.needs[:, 0])
    if not len(space.needs) and np.log1p(space.widths[mains]).sum() > np.log(2 * problem.units):
        return False  # Most cells are empty.
    blocks = (problem.x[0, space.start[term] : space.start[term + 1]] for term in mains)
    return all(np.unique(block.round(6), axis=1).shape[1] <= len(block) + 1 for block in blocks if len(block))


def _excessive(problem: GLMArrays, fitted: Fits, chance: float) -> bool:
    squares, _, _, df = pearson(problem, fitted, problem.counts)
    return excessive(float(squares.sum()), float(df[0]), chance)


def excessive(statistic: float, df: float, chance: float = _CLEAR) -> bool:
    """Whether Pearson's statistic is notably large, and so large only with this chance."""
    return bool(df > 0 and statistic > max(_NOTABLE * df, special.chdtri(df, chance)))
