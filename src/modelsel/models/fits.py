"""The fits and ranks that many methods need, for any problem."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from modelsel import options
from modelsel.arrays import Flags, Ints
from modelsel.models.mixed.components import VarianceComponents
from modelsel.models.problem import Fits, Problem

_FEWEST_SPARE = 3


NO_TIMES = (
    "times applies to a model of survival times, whose response is Surv(time, status). A class of your own also needs "
    "the methods survival and survival_variance."
)


class Estimates(NamedTuple):
    """One model in the user's units and names.

    Attributes
    ----------
    coefficients : estimate and se, by name.
    predictor : from new rows, and any times of survival, to predictions.
    dispersion : one that is not among the coefficients, and otherwise NaN.
    ratios : the names of the coefficients that are to be shown as ratios too.
    components : those of a mixed model.
    """

    coefficients: pd.DataFrame
    predictor: Callable[[Any, Any], pd.DataFrame]
    separated: bool
    dispersion: float
    ratios: tuple[str, ...] = ()
    components: VarianceComponents | None = None


def fit_full(problem: Problem, *, wald: bool = False) -> Fits | None:
    """The model of all the terms on each data set, unless it has more columns than there are observations."""
    masks = np.ones((len(problem), len(problem.space)), bool)
    return None if problem.wide else problem.fit(masks, np.arange(len(problem)), wald=wald)


def reference_fit(problem: Problem) -> Fits:
    """The fit from which to judge dispersion: the full model if it leaves enough observations, else the smallest."""
    masks = problem.space.smallest(len(problem)) | (problem.units >= problem.parameters + _FEWEST_SPARE)
    return problem.fit(masks, np.arange(len(problem)))


def least_rank(problem: Problem) -> int:
    """The rank of the model with only the forced terms."""
    if problem.columns.widths[0] == 1:
        return int(problem.space.widths[0])
    return int(problem.added_ranks(problem.space.smallest(1)).sum())


def redundant_terms(problem: Problem) -> Flags:
    """The free terms that add no rank to the forced ones, on the first data set."""
    space = problem.space
    if problem.columns.widths[0] == 1 and problem.uncensored(0) is None:  # Strata can take a term up too.
        return problem.columns.widths == 0
    ranks = problem.added_ranks(space.smallest(1) | np.eye(len(space), dtype=bool)).diagonal()
    return np.append(False, ranks[1:] == 0)


def without_idle_terms(problem: Problem, masks: Flags, sets: Ints | None = None) -> Flags:
    """Each model, less the terms that can leave it at no loss of rank, the last first. By default one to a data set."""
    space, masks, sets = problem.space, masks.copy(), np.arange(len(masks)) if sets is None else sets
    if len(masks) > 10 * len(problem) and space.widths[1:].all() and problem.independent:
        return masks
    ranks = problem.added_ranks(masks, sets).sum(axis=1)
    suspect = ranks < space.widths[0] + masks[:, 1:] @ np.maximum(space.widths[1:], 1)
    for term in np.flatnonzero(masks[suspect].any(axis=0))[:0:-1]:
        models = np.flatnonzero(suspect & masks[:, term] & ~space.needed(masks)[:, term])
        trial = masks[models] & (np.arange(len(space)) != term)
        masks[models, term] = problem.added_ranks(trial, sets[models]).sum(axis=1) < ranks[models]
    return masks


def legal(problem: Problem, masks: Flags, sets: Ints) -> Flags:
    """Which models keep the links between terms, and have no term that adds nothing. Their size is not judged."""
    space = problem.space
    clashes = masks[:, space.conflicts[:, 0]] & masks[:, space.conflicts[:, 1]]
    linked = ~(space.needed(masks) & ~masks).any(axis=1) & ~clashes.any(axis=1)
    return linked & (without_idle_terms(problem, masks, sets) == masks).all(axis=1)


def read_times(times: object) -> pd.Index:
    """The option `times` as the labels of predictions, which are integers if all the times are whole."""
    at = np.array([options.number("times", time, 0) for time in options.several(times)], float)
    whole = np.all((at == at.round()) & (at < 2**53))
    return pd.Index(at.astype(np.int64) if whole else at, name="time")
