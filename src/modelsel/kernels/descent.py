"""The group elastic net on a quadratic model, over a working set of terms.

The model is ½δ′Hδ − g′δ + λ·Σ (penalty_t·‖β_t‖ + ½·ridge_t·‖β_t‖²), and every move keeps g current. A sweep of
coordinate descent finds which coefficients are not zero. Newton's method then solves for those at once, which sweeps
alone would take very long to do on correlated columns. Its inverse keeps the ridge of an earlier, stronger λ, so its
steps fall short but always descend. Arrays are indexed by slot: a column's place in the working set.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from modelsel.arrays import Flags, Floats, Ints
from modelsel.kernels.compiling import helper, inlined, record_type
from modelsel.kernels.inverse import Inverse, append, remove, solve
from modelsel.kernels.linalg import add_columns, add_scaled, aligned, copy, dot, fill

_MOST_SWEEPS = 2000
_STATE = record_type(
    [
        ("members", int),  # how many terms the working set has
        ("covered", int),  # how many slots the Hessian has
        ("factored", int),  # how many single columns its inverse has
        ("extra_steps", int),  # how many Newton steps an outdated ridge in the inverse has cost
        ("overflow", bool),  # whether a term found no slots
        ("mixing", float),  # the lasso's share of the penalty: glmnet's alpha
        ("ridge", float),  # the ridge's share, over the standard deviation of a Gaussian response
        ("deviance", float),  # by the model
        ("anchored", float),  # the deviance at the last gradient
        ("null", float),  # the deviance without the penalised terms
        ("gain", float),  # the fall in deviance at this penalty
        ("drift", float),  # how far η was from that of the Hessian, at the last gradient
        ("rows", int),  # how many the path is fitted to
        ("measured", int),  # the key of the rows on which the columns were last standardised; 0 for none
        ("kept", int),  # how many slots still have the columns of the last path, if that had the same rows
        ("waiting", int),  # how many terms have yet to join the working set
        ("steps", int),  # how many penalties have been solved for
        ("ended", bool),  # whether the path takes no more
        ("rough", bool),  # whether the path is screened less often, and perhaps solved less closely
        ("weight", float),  # of the rows, in all
        ("unscreened", int),  # for how many more penalties the working set is trusted
        ("ratio", float),  # of each penalty to the one before
        ("strength", float),  # the last penalty
        ("stronger", float),  # the last penalty but one
    ]
)


class Quadratic(NamedTuple):
    """The quadratic model of the deviance on the working set, with the estimates and the solver's state."""

    state: NDArray[Any]
    start: Ints  # member a has the slots start[a]:start[a + 1]
    penalty: Floats  # by member
    ridge: Floats  # by slot
    curvature: Floats  # by member: at least the largest eigenvalue of its block of H
    columns: Ints
    stored: Ints  # where each slot's column is among the copies of the rows
    beta: Floats
    anchor: Floats  # β at the last gradient
    previous: Floats  # β at the last penalty but one
    gradient: Floats
    hessian: Floats
    inverse: Inverse  # of H on the active slots
    active: Ints  # the slots in the inverse, in its order
    in_inverse: Flags  # whether a single column's slot is there
    subgradient: Floats  # the lasso penalty's slope at each active slot
    proposal: Floats  # the β to move to
    moving: Ints
    by_slot: Floats  # all the vectors that go with a slot when it moves
    vectors: Floats  # (2, slots), scratch


class Quadratics(NamedTuple):
    """The memory of several quadratic models, which is the first axis of each array."""

    states: NDArray[Any]
    integers: Ints
    vectors: Floats
    matrices: Floats
    flags: Flags


def new_quadratics(count: int, slots: int) -> Quadratics:
    """With at least this many slots each."""
    slots += -slots % 8
    return Quadratics(
        np.zeros((count, 1), _STATE),
        np.tile(np.arange(slots + 1), (count, 6, 1)),
        aligned(count * 12, slots).reshape(count, 12, slots),
        aligned(count * 2 * slots, slots).reshape(count, 2, slots, slots),
        np.zeros((count, slots), bool),
    )


@inlined
def quadratic_at(quadratics: Quadratics, k: int) -> Quadratic:
    integers, vectors, matrices = quadratics.integers[k], quadratics.vectors[k], quadratics.matrices[k]
    return Quadratic(
        state=quadratics.states[k],
        start=integers[0],
        penalty=vectors[0],
        ridge=vectors[7],
        curvature=vectors[8],
        columns=integers[1],
        stored=integers[5],
        beta=vectors[3],
        anchor=vectors[4],
        previous=vectors[5],
        gradient=vectors[6],
        hessian=matrices[0],
        inverse=Inverse(matrices[1], integers[2], vectors[9]),
        active=integers[3],
        in_inverse=quadratics.flags[k],
        subgradient=vectors[1],
        proposal=vectors[2],
        moving=integers[4],
        by_slot=vectors[:7],
        vectors=vectors[10:],
    )


@inlined
def add_members(q: Quadratic, column: int, width: int, penalty: float, ridge: float) -> None:
    """Give the next slots to a term's columns, from this one on, with estimates of zero."""
    state, first = q.state[0], q.start[q.state[0].members]
    for slot in range(first, first + width):
        q.columns[slot], q.ridge[slot] = column + slot - first, ridge
        q.beta[slot] = q.anchor[slot] = q.previous[slot] = 0.0
        if penalty == 0 or slot == first + width - 1:  # Columns that share no norm converge faster one by one.
            q.penalty[state.members] = penalty
            state.members += 1
            q.start[state.members] = slot + 1


@inlined
def bound_curvatures(q: Quadratic) -> None:
    """Set each member's curvature to the largest absolute row sum of its block of H."""
    for member in range(q.state[0].members):
        q.curvature[member] = 1e-12
        for a in range(q.start[member], q.start[member + 1]):
            row_sum = 0.0
            for c in range(q.start[member], q.start[member + 1]):
                row_sum += abs(q.hessian[a, c])
            q.curvature[member] = max(q.curvature[member], row_sum)


@inlined
def _move(q: Quadratic, slot: int | np.uint64, value: float, slots: int) -> float:
    """Set one coefficient, and return the fall in the smooth part of the model."""
    delta = value - q.beta[slot]
    if delta == 0.0:
        return 0.0
    fall = delta * (q.gradient[slot] - 0.5 * delta * q.hessian[slot, slot])
    q.beta[slot] = value
    add_scaled(-delta, q.hessian[slot][:slots], q.gradient)
    return fall


@inlined
def move_to_proposal(q: Quadratic) -> float:
    """Set all the coefficients to the proposal, and return the fall in the smooth part of the model."""
    gradient, back, count, fall = q.gradient[: q.state[0].covered], q.vectors[0], 0, 0.0
    for slot in range(len(gradient)):
        change = q.beta[slot] - q.proposal[slot]
        back[np.uint64(count)], q.moving[np.uint64(count)] = change, slot
        count, fall = count + (change != 0.0), fall - change * gradient[slot]
    add_columns(q.hessian, q.moving[:count], back, gradient)
    for slot in range(len(gradient)):
        fall -= (q.beta[slot] - q.proposal[slot]) * gradient[slot]
        q.beta[slot] = q.proposal[slot]
    return fall / 2


@inlined
def extrapolate(q: Quadratic, ratio: float) -> None:
    """Propose to carry on each estimate's last move by this ratio, stopping at zero."""
    for slot in range(q.state[0].covered):
        now = q.beta[slot]
        ahead = now + ratio * (now - q.previous[slot])
        q.previous[slot], q.proposal[slot] = now, ahead if ahead * now > 0 else 0.0


@helper
def penalty_of(q: Quadratic, beta: Floats) -> float:
    """Σ (penalty_t·‖β_t‖ + ½·ridge_t·‖β_t‖²)."""
    result = 0.0
    for member in range(q.state[0].members):
        own = beta[q.start[member] : q.start[member + 1]]
        squares = dot(own, own)
        result += q.penalty[member] * math.sqrt(squares) + q.ridge[q.start[member]] * squares / 2
    return result


@inlined
def forget_inverse(q: Quadratic) -> None:
    q.state[0].factored = q.state[0].extra_steps = 0
    fill(q.in_inverse, False)


@inlined
def descend(q: Quadratic, strength: float, tolerance: float) -> float:
    """Move until no move is worth `tolerance`; return the fall in the smooth part of the model."""
    fall = 0.0
    for sweeps in range(1, _MOST_SWEEPS):
        gain, unsettled = _sweep(q, strength, tolerance)
        fall += gain
        if not unsettled:
            break
        q.state[0].extra_steps += (sweeps > 2) & (q.state[0].ridge > 0)
        if q.state[0].extra_steps > q.state[0].factored // 8:  # They have cost as much as a new inverse.
            forget_inverse(q)
        fall += _invert_singles(q, strength, sweeps == 1)
        size = q.state[0].factored
        # Groups must be inverted afresh, so they join once the sweeps have cost as much as that.
        extra = q.state[0].covered - q.state[0].members
        if extra and sweeps % (2 + extra // 8) == 0:
            size = _invert_groups(q, strength, size)
        _propose_newton(q, strength, size)
        fall += move_to_proposal(q)
    return fall


@inlined
def _sweep(q: Quadratic, strength: float, tolerance: float) -> tuple[float, bool]:
    """Minimise over each member in turn; return the fall, and whether any move was worth `tolerance`."""
    slots, fall, unsettled = q.state[0].covered, 0.0, False
    for a in range(q.state[0].members):
        first, end = np.uint64(q.start[a]), np.uint64(q.start[a + 1])
        curvature, threshold = q.curvature[a] + strength * q.ridge[first], strength * q.penalty[a]
        if end - first == 1:
            now = q.beta[first]
            unshrunk = q.curvature[a] * now + q.gradient[first]
            shrunk = math.copysign(max(abs(unshrunk) - threshold, 0.0), unshrunk)
            gap = shrunk - curvature * now
            worthwhile = gap * gap > tolerance * curvature
            unsettled |= worthwhile
            # Newton's method is about to move the active columns, and does it better. A negligible move is not made.
            active = (now != 0.0) & q.in_inverse[first]
            vanishing = (now != 0.0) & (shrunk == 0.0)
            if (worthwhile & (not active)) | (vanishing & (not worthwhile)):
                fall += _move(q, first, shrunk / curvature, slots)
            continue
        unshrunk = q.proposal[first:end]
        for slot in range(first, end):
            q.proposal[slot] = q.curvature[a] * q.beta[slot] + q.gradient[slot]
        length = math.sqrt(dot(unshrunk, unshrunk))
        shrink = (1 - threshold / length) / curvature if length > threshold else 0.0
        for slot in range(first, end):
            new = shrink * q.proposal[slot]
            unsettled |= curvature * (new - q.beta[slot]) ** 2 > tolerance
            fall += _move(q, slot, new, slots)
    return fall, unsettled


@inlined
def _propose_newton(q: Quadratic, strength: float, size: int) -> None:
    """Minimise over the active slots. A single column that would change sign stops at zero, and the rest go on."""
    residual, step = q.vectors[0], q.vectors[1]
    copy(q.beta[: q.state[0].covered], q.proposal)
    for a in range(size):
        slot = np.uint64(q.active[a])
        residual[a] = q.gradient[slot] - q.subgradient[slot] - strength * q.ridge[slot] * q.beta[slot]
    while True:
        solve(q.inverse, residual[:size], step)
        length, stopped = 1.0, -1
        for a in range(q.state[0].factored):
            slot = np.uint64(q.active[a])
            if (q.subgradient[slot] * step[a] < 0) & (q.subgradient[slot] * (q.proposal[slot] + length * step[a]) < 0):
                length, stopped = max(-q.proposal[slot] / step[a], 0.0), a
        for a in range(size):
            q.proposal[np.uint64(q.active[a])] += length * step[a]
        if stopped < 0:
            return
        q.proposal[q.active[stopped]] = 0.0
        size = _remove(q, stopped, size)
        for a in range(size):
            residual[a] = (1 - length) * residual[a + (a >= stopped)]


@inlined
def _invert_singles(q: Quadratic, strength: float, early: bool) -> float:
    """Bring the inverse up to date with the single columns that are not zero; return the fall.

    An aliased column that enters `early`, before the active ones have moved, is sent back. It would otherwise take
    a share of the estimate of the column that it repeats.
    """
    state, fall = q.state[0], 0.0
    for a in range(state.factored - 1, -1, -1):
        if q.beta[q.active[a]] == 0.0:
            _remove(q, a, state.factored)
    for member in range(state.members):
        slot = q.start[member]
        if q.start[member + 1] > slot + 1 or q.beta[slot] == 0.0:
            continue
        q.subgradient[slot] = math.copysign(strength * q.penalty[member], q.beta[slot])
        if not q.in_inverse[slot]:
            q.in_inverse[slot] = _append(q, slot, state.factored, strength * q.ridge[slot])
            state.factored += q.in_inverse[slot]
            if early and not q.in_inverse[slot] and q.previous[slot] == 0.0:
                fall += _move(q, slot, 0.0, state.covered)
    return fall


@inlined
def _invert_groups(q: Quadratic, strength: float, size: int) -> int:
    """Append the groups, each norm replaced by the parabola that touches it from above; return the new size."""
    for member in range(q.state[0].members):
        beta = q.beta[q.start[member] : q.start[member + 1]]
        if len(beta) > 1 and dot(beta, beta) > 0.0:
            ridge = strength * q.penalty[member] / math.sqrt(dot(beta, beta))
            for slot in range(q.start[member], q.start[member + 1]):
                q.subgradient[slot] = ridge * q.beta[slot]
                size += _append(q, slot, size, ridge + strength * q.ridge[slot])
    return size


@inlined
def _append(q: Quadratic, slot: int, size: int, ridge: float) -> bool:
    """Make a slot active. An aliased column is refused, and left to the sweeps."""
    border, row = q.vectors[0][:size], q.hessian[slot]
    for a in range(size):
        border[a] = row[np.uint64(q.active[a])]
    q.active[size] = slot
    return append(q.inverse, border, row[slot] + ridge)


@inlined
def _remove(q: Quadratic, place: int, size: int) -> int:
    """Take out the single column at this place among the active slots, and return their new number."""
    remove(q.inverse, place, size)
    q.in_inverse[q.active[place]] = False
    q.state[0].factored -= 1
    for a in range(place + 1, size):
        q.active[a - 1] = q.active[a]
    return size - 1
