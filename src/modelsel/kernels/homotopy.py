"""Cross-validated Gaussian lasso paths from knot to knot (Osborne et al. 2000; Efron et al. 2004).

Between the knots at which a column enters or leaves, the estimates are linear in the penalty, so a penalty costs next
to nothing. All that is needed of the rows is each fold's Gram matrix, with the response as its last column, and data
sets that share a design and folds share the rest of it. The penalties, the end of a path and the held-out losses are
those of `kernels.lasso`, which takes over where columns are aliased or a fold leaves one all but constant.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from modelsel.arrays import Floats, Ints
from modelsel.kernels.compiling import helper, inlined, kernel, record_type
from modelsel.kernels.inputs import Batch, share_of
from modelsel.kernels.inverse import Inverse, append, remove, solve
from modelsel.kernels.lasso import PENALTIES, Penalty, is_spent, next_stop
from modelsel.kernels.linalg import add_columns, add_scaled, aligned, dot, fill, weighted_gram

_LEAST_VARIANCE = 1e-8  # as a share of the sum of squares: a Gram matrix keeps too few digits of any less
_MOST_KNOTS = 8  # for each column
# By column: the penalty's weight, and β, its gradient and their slopes at the last knot. Then β at the last two
# penalties. By active column: the penalty's slope. The rest is scratch.
_WEIGHT, _BETA, _GRADIENT, _DIRECTION, _RATE, _LATEST, _EARLIER, _SIGNED, _STEP, _SCRATCH = range(10)
_ACTIVE, _PLACE, _ENTERED, _EVERY = range(4)  # A column's place is −1 if it has left, and −2 before it has entered.
_STATE = record_type(
    [
        ("active", int),  # how many columns are in the inverse
        ("entered", int),  # how many have been
        ("knots", int),
        ("changing", int),  # the column that enters or leaves at the next knot
        ("steps", int),  # how many penalties have been passed
        ("ended", bool),
        ("knot", float),  # the penalty at the last knot
        ("next_knot", float),
        ("knot_deviance", float),
        ("bend", float),  # the slope of the deviance in the square of the penalty
        ("strength", float),  # the last penalty
        ("stronger", float),  # the last penalty but one
        ("deviance", float),  # at the last penalty
        ("null", float),
    ]
)


class Homotopy(NamedTuple):
    """The memory of a data set's paths. Path 0 holds out no rows, and path k holds out fold k − 1.

    Attributes
    ----------
    rows : (paths, columns + 2, rows), the held-out columns, responses and weights.
    taken, sizes : (paths, rows) and (paths,), which rows those are and how many.
    grams : (paths + 1, columns + 1, …), their Gram matrices and then that of all the rows, in the lower triangles.
    matrices : (paths, 2, columns, …), the training rows' Gram matrix for the columns that entered, and the inverse.
    """

    states: NDArray[Any]
    rows: Floats
    taken: Ints
    sizes: Ints
    grams: Floats
    matrices: Floats
    vectors: Floats
    integers: Ints


def new_homotopy(columns: int, paths: int, held: int) -> Homotopy:
    """For folds of at most `held` rows."""
    return Homotopy(
        np.zeros(paths, _STATE),
        aligned(paths * (columns + 2), held).reshape(paths, columns + 2, -1),
        np.empty((paths, held), np.int64),
        np.empty(paths, np.int64),
        aligned((paths + 1) * (columns + 1), columns + 1).reshape(paths + 1, columns + 1, -1),
        aligned(paths * 2 * columns, columns).reshape(paths, 2, columns, -1),
        np.empty((paths, 10, columns)),
        np.tile(np.arange(columns + 1), (paths, 4, 1)),
    )


@kernel
def linear_paths(
    batch: Batch,
    room: Homotopy,
    folds: Ints,
    sets: Ints,
    penalty: Penalty,
    strengths: Floats,
    coefficients: Floats,
    losses: Floats,
) -> None:
    """The paths of these data sets, whose `penalty.factors` are by column. The outputs must come as zeros.

    `strengths` (sets, steps), `coefficients` (sets, steps, columns) and the first of each pair in `losses` (sets,
    paths, steps, 2) are as from `paths`. The first strength is zero for a data set that is left to that kernel.
    """
    ratio, gathered = penalty.span ** (1 / (PENALTIES - 1)), (-1, -1)
    for i in range(len(sets)):
        b = sets[i]
        shared = share_of(batch, b, batch.x), share_of(batch, b, folds)
        _fold_grams(batch, b, room, folds[shared[1]], shared != gathered)
        gathered, low, high, regular = shared, 0, 1, True
        while regular and low < high:
            for k in range(len(room.states)):
                regular = regular and (low > 0 or _start(room, k, penalty.factors[b]))
                regular = regular and _follow(room, k, ratio, low, high, strengths[i], coefficients[i], losses[i, k])
            going = high < PENALTIES and strengths[i, high - 1] > 0
            low, high = high, min(next_stop(batch, losses[i], high, penalty.rise), PENALTIES) if going else high
        if not regular:
            strengths[i, 0] = 0.0


@inlined
def _inverse_of(room: Homotopy, k: int) -> Inverse:
    return Inverse(room.matrices[k, 1], room.integers[k, _EVERY], room.vectors[k, _SCRATCH])


@inlined
def _fold_grams(batch: Batch, b: int, room: Homotopy, split: Ints, new_design: bool) -> None:
    x, y, whole = batch.x[share_of(batch, b, batch.x)], batch.y[b], room.grams[len(room.states)]
    p, first = len(x), 0 if new_design else len(x)
    if new_design:
        fill(room.sizes, 0)
        for i in range(len(split)):
            room.taken[split[i] + 1, room.sizes[split[i] + 1]] = i
            room.sizes[split[i] + 1] += 1
    for j in range(first, p + 1):
        fill(whole[j], 0.0)
    for k in range(len(room.states)):
        rows, taken = room.rows[k], room.taken[k][: room.sizes[k]]
        for j in range(first, p):
            source, target = x[j], rows[j]
            for i in range(len(taken)):
                target[i] = source[np.uint64(taken[i])]
        for i in range(len(taken)):
            row = np.uint64(taken[i])
            rows[p, i], rows[p + 1, i] = y[row] - batch.offset[row], batch.weights[b, row]
        weighted_gram(rows, room.integers[0, _EVERY], rows[p + 1][: len(taken)], first, room.grams[k])
        for j in range(first, p + 1):
            add_scaled(1.0, room.grams[k, j][: j + 1], whole[j])


@inlined
def _start(room: Homotopy, k: int, factors: Floats) -> bool:
    """Fit the forced columns, and find the penalty at which the first of the others enters."""
    state, v, held, whole = room.states[k], room.vectors[k], room.grams[k], room.grams[len(room.states)]
    p, total = len(factors), whole[0, 0] - held[0, 0]
    state.active = state.entered = state.knots = state.steps = 0
    state.ended, state.knot, state.strength, state.null = False, 0.0, math.inf, whole[p, p] - held[p, p]
    for j in range(p):
        v[_GRADIENT, j], room.integers[k, _PLACE, j] = whole[p, j] - held[p, j], -2
        v[_BETA, j] = v[_DIRECTION, j] = v[_RATE, j] = v[_LATEST, j] = v[_EARLIER, j] = 0.0
        mean = (whole[j, 0] - held[j, 0]) / total
        squares = whole[j, j] - held[j, j] - total * mean * mean
        if j > 0 and not squares > _LEAST_VARIANCE * whole[j, j]:
            return False
        v[_WEIGHT, j] = factors[j] * math.sqrt(abs(squares * total))
    for j in range(p):
        if factors[j] == 0 and not _enter(room, k, j):
            return False
    solve(_inverse_of(room, k), v[_GRADIENT][: state.active], v[_BETA])  # The forced columns come first.
    state.null -= dot(v[_BETA][: state.active], v[_GRADIENT])
    for j in range(state.active):
        add_scaled(-v[_BETA, j], room.matrices[k, 0, j][:p], v[_GRADIENT])
    for j in range(state.active, p):
        if abs(v[_GRADIENT, j]) / v[_WEIGHT, j] > state.knot:
            state.knot, state.changing = abs(v[_GRADIENT, j]) / v[_WEIGHT, j], j
    state.next_knot, state.bend = state.knot, 0.0
    state.deviance = state.knot_deviance = state.null
    return state.knot > 0 and state.null > _LEAST_VARIANCE * whole[p, p]


@inlined
def _follow(
    room: Homotopy, k: int, ratio: float, low: int, high: int, strengths: Floats, coefficients: Floats, losses: Floats
) -> bool:
    """Take a path past these steps of the whole data's path. Path 0 writes them, and the others their losses."""
    state, v, entered = room.states[k], room.vectors[k], room.integers[k, _ENTERED]
    for step in range(low, high):
        while not state.ended and (state.steps <= step if k == 0 else state.strength > strengths[step] > 0):
            strength = state.strength * ratio if state.steps else state.knot
            while state.next_knot > strength:
                if not _pass_knot(room, k):
                    return False
            for a in range(state.entered):
                j = np.uint64(entered[a])
                v[_EARLIER, j], v[_LATEST, j] = v[_LATEST, j], v[_BETA, j] + (state.knot - strength) * v[_DIRECTION, j]
            deviance = state.knot_deviance - state.bend * (state.knot - strength) * (state.knot + strength)
            state.stronger, state.strength, state.steps = state.strength, strength, state.steps + 1
            spent = is_spent(state.steps, state.deviance - deviance, state.null - deviance, deviance, state.null)
            state.ended, state.deviance = spent or state.steps == PENALTIES, deviance
        if k == 0 and state.steps > step:
            strengths[step] = state.strength
            for a in range(state.entered):
                coefficients[step, entered[a]] = v[_LATEST, entered[a]]
        elif k > 0 and strengths[step] > 0:
            losses[step, 0] = _held_out_squares(room, k, strengths[step])
    return True


@inlined
def _held_out_squares(room: Homotopy, k: int, strength: float) -> float:
    """At a penalty, on the line between the last two estimates."""
    state, v, entered, held = room.states[k], room.vectors[k], room.integers[k, _ENTERED], room.grams[k]
    back = max(strength - state.strength, 0.0) / (state.stronger - state.strength)
    p, beta = v.shape[1], v[_STEP]
    squares = held[p, p]
    for a in range(state.entered):
        j = np.uint64(entered[a])
        beta[a] = v[_LATEST, j] + back * (v[_EARLIER, j] - v[_LATEST, j])
        row, products = held[j], 0.0
        for c in range(a):
            products += beta[c] * row[np.uint64(entered[c])]
        squares += beta[a] * (beta[a] * row[j] + 2 * (products - held[p, j]))
    return squares


@helper
def _pass_knot(room: Homotopy, k: int) -> bool:
    """Move to the next knot, change the active set there, and find the knot after it."""
    state, v, active, places = room.states[k], room.vectors[k], room.integers[k, _ACTIVE], room.integers[k, _PLACE]
    length, j = state.knot - state.next_knot, state.changing
    add_scaled(length, v[_DIRECTION], v[_BETA])
    add_scaled(-length, v[_RATE], v[_GRADIENT])
    state.knot_deviance -= state.bend * length * (state.knot + state.next_knot)
    state.knot, state.knots = state.next_knot, state.knots + 1
    if places[j] >= 0:
        remove(_inverse_of(room, k), places[j], state.active)
        state.active -= 1
        for a in range(places[j], state.active):
            active[a], v[_SIGNED, a] = active[a + 1], v[_SIGNED, a + 1]
            places[active[a]] = a
        places[j], v[_BETA, j], v[_DIRECTION, j] = -1, 0.0, 0.0
    elif not _enter(room, k, j):
        return False
    solve(_inverse_of(room, k), v[_SIGNED][: state.active], v[_STEP])
    state.bend = dot(v[_SIGNED][: state.active], v[_STEP])
    fill(v[_RATE], 0.0)
    add_columns(room.matrices[k, 0], active[: state.active], v[_STEP], v[_RATE])
    _find_knot(room, k)
    return state.knots < _MOST_KNOTS * v.shape[1]


@inlined
def _find_knot(room: Homotopy, k: int) -> None:
    """Where a gradient first reaches its penalty, or an estimate zero."""
    state, v, active = room.states[k], room.vectors[k], room.integers[k, _ACTIVE]
    knot, lengths, weights, gradient, rates = state.knot, v[_SCRATCH], v[_WEIGHT], v[_GRADIENT], v[_RATE]
    for j in range(len(lengths)):
        # The side that the gradient would be on, were the penalty to fall to zero.
        side = 1.0 if gradient[j] > knot * rates[j] else -1.0
        closing = weights[j] - side * rates[j]
        lengths[j] = (knot * weights[j] - side * gradient[j]) / closing if closing > 0 else math.inf
    for a in range(state.active):
        j, slope = active[a], v[_STEP, a]
        v[_DIRECTION, j], lengths[j] = slope, -v[_BETA, j] / slope if slope * v[_SIGNED, a] < 0 else math.inf
    shortest = math.inf
    for j in range(len(lengths)):
        if lengths[j] < shortest:  # An infinite weight gives NaN, which fails the test.
            shortest, state.changing = lengths[j], j
    state.next_knot = knot - max(shortest, 0.0)


@helper
def _enter(room: Homotopy, k: int, j: int) -> bool:
    """Make a column active, unless it is aliased."""
    state, v, active, places = room.states[k], room.vectors[k], room.integers[k, _ACTIVE], room.integers[k, _PLACE]
    held, whole, row = room.grams[k], room.grams[len(room.states)], room.matrices[k, 0, j]
    if places[j] == -2:
        for c in range(v.shape[1]):
            held[j, c] = held[max(j, c), min(j, c)]
            row[c] = whole[max(j, c), min(j, c)] - held[j, c]
        room.integers[k, _ENTERED, state.entered] = j
        state.entered += 1
    size = places[j] = state.active
    for a in range(size):
        v[_STEP, a] = row[active[a]]
    active[size], v[_SIGNED, size], state.active = j, math.copysign(v[_WEIGHT, j], v[_GRADIENT, j]), size + 1
    return append(_inverse_of(room, k), v[_STEP][:size], row[j])
