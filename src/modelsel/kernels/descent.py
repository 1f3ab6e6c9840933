"""The group lasso on a quadratic model, over a working set of terms.

The model is ½δ′Hδ − g′δ + λ·Σ penalty_t·‖β_t‖, and every move keeps g current. A sweep of coordinate
descent finds which coefficients are not zero. A Newton step then solves for those at once, which sweeps
alone would take very long to do on correlated columns. Arrays are indexed by slot: a column's place in
the working set.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from modelsel.kernels.compiling import Flags, Floats, Ints, helper, inlined
from modelsel.kernels.inputs import Batch, Terms
from modelsel.kernels.linalg import add_columns, add_scaled, dot, fill, solve_lower, solve_upper

_MOST_SWEEPS = 2000
_STATE = np.dtype(
    [
        ("members", int),  # how many terms the working set has
        ("covered", int),  # how many slots the Hessian has
        ("factored", int),  # how many slots its factor has
        ("deviance", float),  # by the model
        ("null", float),  # the deviance without the penalised terms
        ("gain", float),  # the fall in deviance at this penalty
        ("drift", float),  # how far η was from that of the Hessian, at the last gradient
    ]
)


class Quadratic(NamedTuple):
    state: NDArray[Any]
    start: Ints  # member a has the slots start[a]:start[a + 1]
    penalty: Floats  # by member
    curvature: Floats  # by member: at least the largest eigenvalue of its block of H
    columns: Ints
    beta: Floats
    anchor: Floats  # β at the last gradient
    previous: Floats  # β at the last penalty but one
    gradient: Floats
    hessian: Floats
    active: Ints  # the slots in the factor, in its order
    in_factor: Flags
    pull: Floats  # the penalty's slope at each active slot
    factor: Floats
    proposal: Floats


def new_quadratic(batch: Batch, terms: Terms) -> Quadratic:
    _, p, n = batch.x.shape
    # No more terms than rows are active at once, and few more ever are.
    slots = min(p, 4 * n + 4 * int(np.diff(terms.start).max()))
    return Quadratic(
        state=np.zeros(1, _STATE),
        start=np.zeros(slots + 1, np.int64),
        penalty=np.empty(slots),
        curvature=np.empty(slots),
        columns=np.empty(slots, np.int64),
        beta=np.empty(slots),
        anchor=np.empty(slots),
        previous=np.empty(slots),
        gradient=np.empty(slots),
        hessian=np.empty((slots, slots)),
        active=np.empty(slots, np.int64),
        in_factor=np.empty(slots, bool),
        pull=np.empty(slots),
        factor=np.empty((slots, slots)),
        proposal=np.empty(slots),
    )


@inlined
def _move(q: Quadratic, slot: int, value: float, slots: int) -> float:
    """Set one coefficient, and return the fall in the smooth part of the model."""
    delta = value - q.beta[slot]
    if delta == 0.0:
        return 0.0
    fall = delta * (q.gradient[slot] - 0.5 * delta * q.hessian[slot, slot])
    q.beta[slot] = value
    add_scaled(-delta, q.hessian[slot][:slots], q.gradient)
    return fall


@inlined
def descend(q: Quadratic, strength: float, tolerance: float) -> float:
    """Move until no move is worth `tolerance`; return the fall in the smooth part of the model."""
    fall = 0.0
    for sweeps in range(1, _MOST_SWEEPS):
        gain, biggest = _sweep(q, strength, tolerance)
        fall += gain
        if not biggest >= tolerance:
            break
        fall += _solve_active(q, strength, sweeps)
    return fall


@inlined
def _sweep(q: Quadratic, strength: float, tolerance: float) -> tuple[float, float]:
    """Minimise over each member in turn; return the fall, and the worth of the biggest move."""
    slots, fall, biggest = q.state[0].covered, 0.0, 0.0
    for a in range(q.state[0].members):
        first, end, curvature, threshold = q.start[a], q.start[a + 1], q.curvature[a], strength * q.penalty[a]
        if end == first + 1:
            pull = curvature * q.beta[first] + q.gradient[first]
            shrunk = math.copysign(max(abs(pull) - threshold, 0.0), pull)
            gap = shrunk - curvature * q.beta[first]
            # Most moves after a good start are negligible, and a test is cheaper than a move.
            if gap != 0.0 and (shrunk == 0.0 or gap * gap > tolerance * curvature):
                biggest = max(biggest, gap * gap / curvature)
                fall += _move(q, first, shrunk / curvature, slots)
            continue
        pulls = q.proposal[: end - first]
        for slot in range(first, end):
            pulls[slot - first] = curvature * q.beta[slot] + q.gradient[slot]
        length = math.sqrt(dot(pulls, pulls))
        shrink = (1 - threshold / length) / curvature if length > threshold else 0.0
        for slot in range(first, end):
            new = shrink * pulls[slot - first]
            biggest = max(biggest, curvature * (new - q.beta[slot]) ** 2)
            fall += _move(q, slot, new, slots)
    return fall, biggest


@inlined
def _solve_active(q: Quadratic, strength: float, sweeps: int) -> float:
    """A Newton step on the coefficients that are not zero, cut short where a single column would change sign."""
    size = singles = _factor_singles(q, strength)
    # Groups must be factored afresh, so they join once the sweeps have cost as much as that.
    if sweeps % (2 + (q.state[0].covered - q.state[0].members) // 8) == 0:
        size = _factor_groups(q, strength, size)
    active, step, gradient = q.active[:size], q.proposal[:size], q.gradient[: q.state[0].covered]
    for a in range(size):
        step[a] = gradient[active[a]] - q.pull[active[a]]
    solve_lower(q.factor, step)
    solve_upper(q.factor, step)
    length, stopped = 1.0, -1
    for a in range(singles):
        now = q.beta[active[a]]
        if q.pull[active[a]] != 0.0 and now * (now + length * step[a]) < 0:
            length, stopped = -now / step[a], a
    fall = 0.0
    for a in range(size):
        step[a] = q.beta[active[a]] if a == stopped else -length * step[a]
        q.beta[active[a]] -= step[a]
        fall -= step[a] * gradient[active[a]] / 2
    add_columns(q.hessian, active, step, gradient)
    for a in range(size):
        fall -= step[a] * gradient[active[a]] / 2
    return fall


@inlined
def _factor_singles(q: Quadratic, strength: float) -> int:
    """Bring the factor up to date, from the first slot that has left it, and return its size."""
    state, size = q.state[0], 0
    fill(q.in_factor[: state.covered], False)
    while size < state.factored and q.beta[q.active[size]] != 0.0:
        q.in_factor[q.active[size]] = True
        size += 1
    for member in range(state.members):
        slot = q.start[member]
        if q.start[member + 1] > slot + 1 or q.beta[slot] == 0.0:
            continue
        q.pull[slot] = math.copysign(strength * q.penalty[member], q.beta[slot])
        if not q.in_factor[slot]:
            size += _append(q, slot, size, 0.0)
    state.factored = size
    return size


@inlined
def _factor_groups(q: Quadratic, strength: float, size: int) -> int:
    """Append the groups, each norm replaced by the parabola that touches it from above; return the new size."""
    for member in range(q.state[0].members):
        beta = q.beta[q.start[member] : q.start[member + 1]]
        if len(beta) > 1 and dot(beta, beta) > 0.0:
            ridge = strength * q.penalty[member] / math.sqrt(dot(beta, beta))
            for slot in range(q.start[member], q.start[member + 1]):
                q.pull[slot] = ridge * q.beta[slot]
                size += _append(q, slot, size, ridge)
    return size


@helper
def _append(q: Quadratic, slot: int, size: int, ridge: float) -> bool:
    """Give the factor a row for this slot. An aliased column gets none, and is left to the sweeps."""
    row = q.factor[size][:size]
    for a in range(size):
        row[a] = q.hessian[slot, q.active[a]]
    solve_lower(q.factor, row)
    pivot = q.hessian[slot, slot] + ridge - dot(row, row)
    q.factor[size, size], q.active[size] = math.sqrt(abs(pivot)), slot
    return pivot > 1e-10 * q.hessian[slot, slot]
