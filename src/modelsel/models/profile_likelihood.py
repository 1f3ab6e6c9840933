"""Confidence limits from the profile likelihood, which hold under separation, where a standard error means nothing."""

import math

import numpy as np
from scipy import special

from modelsel.arrays import Floats
from modelsel.models.problem import Problem

_DOUBLINGS, _HALVINGS = 6, 14


def profile_limits(problem: Problem, row: Floats, estimate: float, se: float, level: float, inflation: float) -> Floats:
    """The limits of row·β in the full model, sought outwards from a finite `estimate` in steps of about `se`.

    The function must not involve a baseline parameter. A limit is infinite if the likelihood never falls far enough.
    Where many columns separate the outcomes together, Firth's estimate can itself lie outside the limits. The fall
    is then measured from the likelihood at the estimate, which widens them to hold it.
    """
    full, deviance_at = problem.full_model, problem.profile_deviance(row)
    rise, at_estimate = inflation * special.chdtri(1, 1 - level), deviance_at(estimate)
    bar = problem.fit(full).deviance[0] + rise
    if at_estimate >= bar:
        bar = at_estimate + rise

    def plausible(value: float) -> bool:
        return bool(deviance_at(value) < bar)

    def limit(step: float) -> float:
        inside = estimate
        for _ in range(_DOUBLINGS):
            if not plausible(inside + step):
                break
            inside, step = inside + step, 2 * step
        else:
            return math.copysign(math.inf, step)
        for _ in range(_HALVINGS):
            step /= 2
            inside += step * plausible(inside + step)
        return inside

    return np.array([limit(-se), limit(se)])
