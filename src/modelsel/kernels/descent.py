"""Coordinate descent for the group lasso on a quadratic model, over a working set of terms.

The model is ½δ′Hδ − g′δ + λ·Σ penalty_t·‖β_t‖. Every move keeps g current, so a coordinate that stays at
zero costs one comparison. Arrays are indexed by slot: a column's place in the working set.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from modelsel.kernels.compiling import Floats, Ints, helper, inlined
from modelsel.kernels.inputs import Batch, Terms
from modelsel.kernels.linalg import add_scaled, dot

_MOST_SWEEPS = 20_000
_STATE = np.dtype(
    [
        ("members", int),  # how many terms the working set has
        ("covered", int),  # how many slots the Hessian has
        ("deviance", float),  # by the model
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
        proposal=np.empty(slots),
    )


@inlined
def move(q: Quadratic, slot: int, value: float, slots: int) -> float:
    """Set one coefficient, and return the fall in the smooth part of the model."""
    delta = value - q.beta[slot]
    if delta == 0.0:
        return 0.0
    fall = delta * (q.gradient[slot] - 0.5 * delta * q.hessian[slot, slot])
    q.beta[slot] = value
    add_scaled(-delta, q.hessian[slot][:slots], q.gradient)
    return fall


@helper
def descend(q: Quadratic, strength: float, tolerance: float) -> float:
    """Sweep until no move is worth `tolerance`; return the fall in the smooth part of the model."""
    slots, fall = q.start[q.state[0].members], 0.0
    for _ in range(_MOST_SWEEPS):
        biggest = 0.0
        for a in range(q.state[0].members):
            first, end, curvature = q.start[a], q.start[a + 1], q.curvature[a]
            threshold = strength * q.penalty[a]
            if end == first + 1:
                old = q.beta[first]
                pull = curvature * old + q.gradient[first]
                if old != 0.0 or abs(pull) > threshold:
                    new = math.copysign(max(abs(pull) - threshold, 0.0), pull) / curvature
                    biggest = max(biggest, curvature * (new - old) * (new - old))
                    fall += move(q, first, new, slots)
                continue
            pulls = q.proposal[: end - first]
            for slot in range(first, end):
                pulls[slot - first] = curvature * q.beta[slot] + q.gradient[slot]
            length = math.sqrt(dot(pulls, pulls))
            shrink = (1 - threshold / length) / curvature if length > threshold else 0.0
            for slot in range(first, end):
                new = shrink * pulls[slot - first]
                biggest = max(biggest, curvature * (new - q.beta[slot]) ** 2)
                fall += move(q, slot, new, slots)
        if not biggest >= tolerance:
            break
    return fall
