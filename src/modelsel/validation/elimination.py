"""Backward elimination from a single fit of the full model (Lawless and Singhal 1978), as rms does in its resamples.

A term's loss of likelihood is taken from its Wald statistic. When it leaves, the other estimates and their covariance
are those given that its coefficients are zero.
"""

import numpy as np

from modelsel.arrays import Flags
from modelsel.models.criteria import InformationCriterion
from modelsel.models.general.fitting import wald_statistics
from modelsel.models.problem import Problem
from modelsel.models.scoring import scoring

_EVENTS_PER_PARAMETER = 5
_CHECKED = ("logistic regression", "Cox regression")  # in which it is shown to agree with the exact search


def wald_suffices(problem: Problem, criterion: object) -> bool:
    """Whether the quadratic approximation can stand in for a backward search by this criterion."""
    space = problem.space
    return (
        isinstance(criterion, InformationCriterion)
        and criterion.measure == "likelihood"
        and problem.description.title in _CHECKED
        and 0 < _EVENTS_PER_PARAMETER * problem.parameters <= problem.events
        and space.most == len(space)
        and not len(space.conflicts)
        and bool(space.widths[1:].all())
    )


def eliminate(problem: Problem, criterion: InformationCriterion) -> tuple[Flags, Flags]:
    """The model that is left on each data set, and where the full model's fit was regular enough to tell."""
    space, sets, k = problem.space, np.arange(len(problem)), problem.parameters
    masks, present = np.ones((len(sets), len(space)), bool), np.ones((len(sets), k), bool)
    full, penalties = problem.fit(masks, sets, covariance=True), scoring(problem, [criterion]).penalties[:, 0]
    regular = full.converged & (full.rank == k) & np.isfinite(penalties[:, k])
    values, covariance, going = full.coefficients, full.covariance.reshape(-1, k, k), sets[regular]
    while len(going):
        ranks = (masks[going] @ space.widths)[:, None]
        saved = penalties[going[:, None], ranks] - penalties[going[:, None], np.maximum(ranks - space.widths, 0)]
        gains = saved - wald_statistics(space, present[going], values[going], covariance[going])
        gains[~masks[going] | space.needed(masks[going]) | space.smallest(1)] = 0
        going, terms = going[gains.max(axis=1) > 0], gains.argmax(axis=1)[gains.max(axis=1) > 0]
        masks[going, terms] = False
        for place in range(space.widths[terms].max(initial=0)):
            wide = space.widths[terms] > place
            own, column = going[wide], space.start[terms[wide]] + place
            row = covariance[own, column]
            slopes = row / covariance[own, column, column][:, None]
            values[own] -= slopes * values[own, column][:, None]
            covariance[own] -= slopes[:, :, None] * row[:, None]
            covariance[own, column], covariance[own, :, column] = 0, 0
            covariance[own, column, column] = 1
    return masks, regular
