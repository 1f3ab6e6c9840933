"""Maximise Laplace's approximation over the coefficients and the variances together.

A fit starts with a neighbour's information and updates it by BFGS, so that a step costs one gradient. Where that
disappoints, the information is taken afresh from differences of the gradient. The entries of Λ are free to be negative,
which makes a variance of zero an ordinary stationary point. It may be a saddle, and only fresh information can tell.

A parameter's scale is its unit plus half its size.
"""

import math
from typing import NamedTuple

import numpy as np

from modelsel.arrays import Floats, Ints
from modelsel.kernels.compiling import helper, inlined, kernel
from modelsel.kernels.fitting import CONVERGED, FAILED
from modelsel.kernels.linalg import add_scaled, copy, dot, largest, solve_lower, solve_upper
from modelsel.models.mixed.kernels.laplace import STEP, Rows, Workspace, differentiate, log_likelihood, variance_count

_MOST_STEPS, _MOST_HALVINGS = 300, 30
_FLAT = 2e-3  # curvature, in the parameters' scales, that differences cannot tell from none
_FALSE_PEAK = 8.0  # a group's variance given its rows, over that before them
_LONGEST = 3.0  # step, in those scales


class Climb(NamedTuple):
    """Room for one fit: `vectors` (7, parameters), a `factor` of the information, and the modes to return to."""

    vectors: Floats
    factor: Floats
    modes: Floats


def new_climb(rows: Rows, size: int) -> Climb:
    return Climb(np.zeros((7, size)), np.zeros((size, size)), np.zeros(rows.layout.size))


@kernel
def maximise(
    rows: Rows,
    columns: Ints,
    points: Floats,
    information: Floats,
    gradients: Floats,
    tolerance: float,
    exact: bool,
    start_modes: Floats,
    work: Workspace,
    climb: Climb,
    loglik: Floats,
    status: Ints,
) -> None:
    """Fit each model of these `columns` (models, k), padded with −1, from its row of `points`.

    `information` is a first guess, or zeros, and is left `exact` if asked. A negative `tolerance` takes no step.
    """
    first = variance_count(rows) + len(rows.zero)
    for m in range(len(columns)):
        k = 0
        while k < columns.shape[1] and columns[m, k] >= 0:
            k += 1
        own, point, units = columns[m][:k], points[m][: first + k], climb.vectors[0][: first + k]
        for j in range(first + k):
            units[j] = rows.units[j if j < first else first + own[j - first]]
        copy(start_modes, work.modes)
        loglik[m], status[m] = _climb(rows, own, point, information[m], tolerance, exact, work, climb)
        copy(climb.vectors[1][: first + k], gradients[m])


@helper
def _climb(
    rows: Rows,
    columns: Ints,
    point: Floats,
    information: Floats,
    tolerance: float,
    exact: bool,
    work: Workspace,
    climb: Climb,
) -> tuple[float, int]:
    size = len(point)
    units, gradient, step = climb.vectors[0][:size], climb.vectors[1][:size], climb.vectors[2][:size]
    before, scales = climb.vectors[3][:size], climb.vectors[6][:size]
    value = log_likelihood(rows, columns, point, work)
    if not math.isfinite(value):
        return -math.inf, FAILED
    differentiate(rows, columns, point, work, gradient)
    age = size + 1 if information[size - 1, size - 1] == 0 else 1  # the steps since the information was exact
    for _ in range(_MOST_STEPS):
        for j in range(size):
            scales[j] = units[j] + abs(point[j]) / 2
        if age > size:
            _inform(rows, columns, point, information, work, climb)
            age = 0
        if tolerance < 0:
            return value, CONVERGED
        if len(rows.zero) and largest(work.spread[0]) > _FALSE_PEAK * largest(work.a[0]):
            break
        definite = _newton_step(information, scales, gradient, step, climb.factor)
        gain = dot(gradient, step)
        if gain < tolerance and definite and not (age and _may_be_saddle(rows, point, gradient, units)):
            if exact and age:
                _inform(rows, columns, point, information, work, climb)
                age = 0
                continue
            if _reach(step, scales) < 0.1:
                add_scaled(1.0, step, point)
            return value + gain / 2, CONVERGED
        if age and (gain < tolerance or not definite):
            age = size + 1
            continue
        length, higher = _search(rows, columns, point, value, gain, work, climb)
        if length == 0 and age == 0:  # Rounding hides any further gain.
            return value, CONVERGED if gain < 1e-3 else FAILED
        if length > 0:
            copy(gradient, before)
            differentiate(rows, columns, point, work, gradient)
            add_scaled(-1.0, gradient, before)
            value = higher
        age = age + 1 if length > 0.2 and _update(information, step, before, climb.vectors[4][:size]) else size + 1
    return value, FAILED


@inlined
def _reach(step: Floats, scales: Floats) -> float:
    """The largest move of a parameter, as a share of its scale."""
    reach = 0.0
    for j in range(len(step)):
        reach = max(reach, abs(step[j]) / scales[j])
    return reach


@inlined
def _may_be_saddle(rows: Rows, point: Floats, gradient: Floats, units: Floats) -> bool:
    """Whether a standard deviation is near zero, with the likelihood rising away from it."""
    for j in range(variance_count(rows)):
        diagonal = j == len(rows.cells) or rows.cells[j, 0] == rows.cells[j, 1]
        if diagonal and abs(point[j]) < 0.3 * units[j] and gradient[j] * point[j] > 0:
            return True
    return False


@helper
def _search(
    rows: Rows, columns: Ints, point: Floats, value: float, gain: float, work: Workspace, climb: Climb
) -> tuple[float, float]:
    """Move along the step, which is cut to the length taken. Returns the share of the bounded step taken, and ℓ."""
    size = len(point)
    step, start = climb.vectors[2][:size], climb.vectors[4][:size]
    longest = min(1.0, _LONGEST / _reach(step, climb.vectors[6]))
    copy(point, start)
    copy(work.modes, climb.modes)
    for halvings in range(_MOST_HALVINGS):
        length = longest * 0.5**halvings
        add_scaled(length, step, point)
        trial = log_likelihood(rows, columns, point, work)
        if trial > value + 0.01 * length * gain - 1e-8 - 1e-13 * abs(value):
            add_scaled(length - 1, step, step)
            return length / longest, trial
        copy(start, point)
        copy(climb.modes, work.modes)
    return 0.0, value


@helper
def _inform(rows: Rows, columns: Ints, point: Floats, information: Floats, work: Workspace, climb: Climb) -> None:
    """Forward differences of the gradient. An entry comes from the gradient of the earlier of its two parameters,
    which is the one that may be at a boundary, where that gradient and its errors are both tiny."""
    size = len(point)
    gradient, moved, scales = climb.vectors[1], climb.vectors[5][:size], climb.vectors[6]
    copy(work.modes, climb.modes)
    for j in range(size):
        kept, step = point[j], STEP * scales[j]
        point[j] += step
        log_likelihood(rows, columns, point, work)
        differentiate(rows, columns, point, work, moved)
        for i in range(j + 1):
            information[i, j] = information[j, i] = (gradient[i] - moved[i]) / step
        point[j] = kept
        copy(climb.modes, work.modes)


@helper
def _newton_step(information: Floats, scales: Floats, gradient: Floats, step: Floats, factor: Floats) -> bool:
    """Raise the diagonal until the information is positive definite. Returns whether it was, up to flat directions."""
    size, shift = len(step), 1e-9
    while not _factor_shifted(information, scales, shift, factor) and shift < 1e30:
        shift = max(4 * shift, _FLAT / 64)
    if shift > 1e-9:  # Otherwise a pivot could be all but zero.
        _factor_shifted(information, scales, 1.5 * shift, factor)
    copy(gradient, step)
    solve_lower(factor[:size], step)
    solve_upper(factor[:size], step)
    return shift <= _FLAT


@helper
def _factor_shifted(information: Floats, scales: Floats, shift: float, factor: Floats) -> bool:
    for r in range(len(scales)):
        row = factor[r]
        for c in range(r):
            row[c] = (information[r, c] - dot(row[:c], factor[c])) / factor[c, c]
        pivot = information[r, r] + shift / (scales[r] * scales[r]) - dot(row[:r], row)
        if not pivot > 0:
            return False
        row[r] = math.sqrt(pivot)
    return True


@helper
def _update(information: Floats, step: Floats, fall: Floats, expected: Floats) -> bool:
    """The BFGS update, from a step and the fall in the gradient. False if the likelihood did not bend down."""
    for r in range(len(step)):
        expected[r] = dot(step, information[r])
    seen, promised = dot(step, fall), dot(step, expected)
    if not (seen > 0 and promised > 0):
        return False
    for r in range(len(step)):
        add_scaled(fall[r] / seen, fall, information[r])
        add_scaled(-expected[r] / promised, expected, information[r])
    return True
