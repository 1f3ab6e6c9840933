"""The lasso at one penalty by an active-set method (Osborne et al. 2000), for many terms of one column each.

Each round computes the gradient from the rows, lets in the columns whose gradients are above their penalties, and takes
a Newton step in which a column that would change sign leaves. Only the active columns have a Hessian, and it is kept as
an inverse. So the other members of the working set cost little, and go back to the screen once they are unlikely.
The active columns have the first slots, in the order of the inverse.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from modelsel.arrays import Floats
from modelsel.kernels.compiling import helper, inlined
from modelsel.kernels.descent import Quadratic
from modelsel.kernels.inputs import Terms
from modelsel.kernels.inverse import append, remove, solve
from modelsel.kernels.likelihoods import GAUSSIAN
from modelsel.kernels.linalg import column_products, copy, distance, dot, weighted_gram
from modelsel.kernels.renewing import (
    MOST_REFRESHES,
    halve_steps,
    model_tolerance,
    renew_curvatures,
    renew_deviance,
)
from modelsel.kernels.screening import Screen, screen_again
from modelsel.kernels.training import EARLIER_SCORES, OLD_CURVATURES, Training
from modelsel.kernels.working_set import Fit, admit_likely, likely_share

# With this ridge on the Hessian alone, an aliased column can enter, and the step goes on until another one leaves.
_DAMPING, _LEAST_CURVATURE = 1 + 1e-10, 1e-30
_MARGIN = 1e-7  # The copy of an active column is above its penalty by rounding, and no more.
_NEEDED, _TIED = 1e300, 1e-12
_UNSEEN = 0.3  # the error, as a share of the last move, from columns that it has made overdue
_SHORT_MOVE = 0.1  # cannot have overshot
_UNLIKELY = 0.95  # of the gradient at which a term is admitted


@inlined
def solve_by_pivots(
    terms: Terms, path: Fit, q: Quadratic, screen: Screen, scratch: Floats, strength: float, slack: float
) -> None:
    """Take rounds until little is left to move. `scratch` has a number for each row.

    A Gaussian step is exact, so it starts from the last penalty's gradient and ends when no column enters. Any other
    starts from the proposal.
    """
    state, likelihood, train, n = q.state[0], path.likelihood, path.train, q.state[0].rows
    before, checked = state.deviance, state.steps == 0 or state.unscreened > 0
    linear, weighted = likelihood == GAUSSIAN and state.steps > 0, scratch[:n]
    state.unscreened -= 1
    state.factored = state.factored if state.steps else 0
    if not linear:
        copy(q.proposal[: state.covered], q.beta)
    _foresee_gradient(train, q, weighted)
    for attempt in range(MOST_REFRESHES):
        if attempt or not linear:
            _renew_gradient(likelihood, train, q, n, strength)
        if attempt or (state.rough and not linear):  # This round can be the last, so it goes by the gradient itself.
            if not checked:
                checked = admit_likely(terms, path, q, screen, strength)
                _release_unlikely(terms, path, q, screen, strength)
            copy(q.gradient[: state.members], q.proposal)
        if state.overflow:
            return
        # The dearer a Hessian is beside a gradient, the longer it serves, unless progress is slow.
        most_drift = min(0.12 * math.sqrt(state.factored), 2.0) if attempt < 3 and state.steps else 0.0
        if renew_curvatures(likelihood, train, q, n, most_drift):
            _invert(train, q, n)
        state.covered, state.anchored, size = state.members, state.deviance, state.factored
        _enter_overdue(train, q, weighted, strength)
        if likelihood == GAUSSIAN and attempt and checked and state.factored == size:
            break
        copy(q.beta[: state.covered], q.anchor)
        state.deviance -= _newton_step(q)
        moved = distance(q.beta[: state.covered], q.anchor)
        error = moved * (state.drift + 3 * moved + _UNSEEN)
        if likelihood != GAUSSIAN and checked and error < model_tolerance(likelihood, q, slack):
            break
    state.gain = before - state.deviance


@inlined
def _foresee_gradient(train: Training, q: Quadratic, scores: Floats) -> None:
    """Write into the proposal the idle members' gradient at the next penalty, on the line through the last two."""
    state, latest, earlier = q.state[0], train.derivatives[1], train.rows[EARLIER_SCORES]
    for i in range(len(scores)):
        scores[i] = latest[i] + state.ratio * (latest[i] - earlier[i]) if state.steps > 1 else latest[i]
        earlier[i] = latest[i]
    column_products(train.x, q.stored[state.factored : state.covered], scores, q.proposal[state.factored :])


@inlined
def _renew_gradient(likelihood: int, train: Training, q: Quadratic, n: int, strength: float) -> None:
    """Compute the deviance and the gradient from the rows, after shortening a move that has overshot."""
    renew_deviance(likelihood, train, q, n, True)
    moved = 0.0 if likelihood == GAUSSIAN else distance(q.beta[: q.state[0].covered], q.anchor)
    if moved > _SHORT_MOVE:
        halve_steps(likelihood, train, q, n, strength, moved)
    column_products(train.x, q.stored[: q.state[0].members], train.derivatives[1][:n], q.gradient)


@inlined
def _invert(train: Training, q: Quadratic, n: int) -> None:
    """Compute the active columns' inverse afresh."""
    size = q.state[0].factored
    weighted_gram(train.x, q.stored[:size], train.rows[OLD_CURVATURES][:n], 0, q.hessian)
    for a in range(size):
        append(q.inverse, q.hessian[a][:a], _DAMPING * q.hessian[a, a] + _LEAST_CURVATURE)


@inlined
def _enter_overdue(train: Training, q: Quadratic, weighted: Floats, strength: float) -> None:
    """Make active each column that is forced or not zero, and then those above their penalties, the furthest first.

    The proposal has the gradients to go by. Of columns that tie, the earliest enters.
    """
    state, residual, urgency = q.state[0], q.vectors[1], q.proposal
    for a in range(state.factored):
        q.subgradient[a] = math.copysign(strength * q.penalty[a], q.subgradient[a])
        residual[a] = q.gradient[a] - q.subgradient[a]
    count = 0
    for a in range(state.covered - state.factored):
        slot = np.uint64(state.factored + a)
        needed = (q.beta[slot] != 0) | (q.penalty[slot] == 0)
        share = _NEEDED if needed else abs(urgency[slot]) / (strength * q.penalty[slot])
        urgency[slot] = share * (1 - _TIED * q.columns[slot])
        count += urgency[slot] > 1
    for _ in range(count):
        size = best = state.factored
        for other in range(size + 1, state.covered):
            best = other if urgency[np.uint64(other)] > urgency[np.uint64(best)] else best
        _swap(q, best, size)
        threshold, urgency[size] = strength * q.penalty[size], 0.0
        side = math.copysign(1.0, q.beta[size] if q.beta[size] != 0 else q.gradient[size])
        q.subgradient[size], residual[size] = side * threshold, q.gradient[size] - side * threshold
        _append(train, q, weighted)
        # The new row says how far above its penalty the gradient would stay, once the active columns had moved.
        row = q.inverse.rows[size][: size + 1]
        needed = q.beta[size] != 0 or threshold == 0
        state.factored += needed or side * dot(row, residual) > _MARGIN * threshold * row[size]


@inlined
def _append(train: Training, q: Quadratic, weighted: Floats) -> None:
    """Write the inverse's row for the first slot that is not active."""
    size, border, curvatures = q.state[0].factored, q.vectors[0], train.rows[OLD_CURVATURES]
    column = train.x[q.stored[size]]
    for i in range(len(weighted)):
        weighted[i] = curvatures[i] * column[i]
    column_products(train.x, q.stored[: size + 1], weighted, border)
    append(q.inverse, border[:size], _DAMPING * border[size] + _LEAST_CURVATURE)


@inlined
def _newton_step(q: Quadratic) -> float:
    """Move the active columns, and return the fall in the deviance. One that would change sign leaves at zero."""
    state, step, residual, left, fall = q.state[0], q.vectors[0], q.vectors[1], 1.0, 0.0
    while True:
        size, crossings = state.factored, 0
        for a in range(size):
            residual[a] = left * (q.gradient[a] - q.subgradient[a])
        solve(q.inverse, residual[:size], step)
        for a in range(size):
            crossings += q.subgradient[a] * (q.beta[a] + step[a]) < 0
        length, stopped = 1.0, -1
        for a in range(size if crossings else 0):
            if q.subgradient[a] * (q.beta[a] + length * step[a]) < 0:
                length, stopped = -q.beta[a] / step[a], a
        for a in range(size):
            q.beta[a] += length * step[a]
        fall += length * ((2 - length) * dot(step[:size], residual) + 2 * dot(step[:size], q.subgradient))
        if stopped < 0:
            return fall
        q.beta[stopped], left, state.factored = 0.0, left * (1 - length), size - 1
        remove(q.inverse, stopped, size)
        for row in range(len(q.by_slot)):
            _roll(q.by_slot[row][stopped:size])
        _roll(q.columns[stopped:size])
        _roll(q.stored[stopped:size])


@helper
def _release_unlikely(terms: Terms, path: Fit, q: Quadratic, screen: Screen, strength: float) -> None:
    """Hand the unlikely members back to the screen, which has just been used."""
    state, bar = q.state[0], _UNLIKELY * likely_share(q) * strength
    for slot in range(state.covered - 1, state.factored - 1, -1):
        if (q.beta[slot] == 0) & (q.previous[slot] == 0) & (abs(q.gradient[slot]) < bar * q.penalty[slot]):
            column = q.columns[slot]
            multiplier, gradient = path.train.scale[column] / q.penalty[slot], abs(q.gradient[slot]) / q.penalty[slot]
            screen_again(screen, path.k, column - terms.start[1] + 1, column, multiplier, gradient)
            state.members -= 1
            _swap(q, slot, state.members)


@inlined
def _swap(q: Quadratic, first: int, second: int) -> None:
    a, b = np.uint64(first), np.uint64(second)
    for row in range(len(q.by_slot)):
        q.by_slot[row, a], q.by_slot[row, b] = q.by_slot[row, b], q.by_slot[row, a]
    q.columns[a], q.columns[b], q.stored[a], q.stored[b] = q.columns[b], q.columns[a], q.stored[b], q.stored[a]


@helper
def _roll(values: NDArray[Any]) -> None:
    """Move the first value to the end."""
    first = values[0]
    for i in range(len(values) - 1):
        values[i] = values[i + 1]
    values[-1] = first
