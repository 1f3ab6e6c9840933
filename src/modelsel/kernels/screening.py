"""Finding the few terms, among many, whose gradients are above a threshold.

Each term keeps a bound on its gradient. The rows' scores change little from one penalty to the next, and the
Cauchy-Schwarz inequality says how far that can raise the bound. Only a bound that reaches the threshold is renewed:
first from a copy of the columns in 16-bit integers, which is a quarter of the size, and then if need be exactly.
Each vector is scaled to one length before it is rounded, so no product overflows, and rounding moves it by at most ½√n.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from modelsel.arrays import Floats, Ints
from modelsel.kernels.compiling import helper, inlined
from modelsel.kernels.linalg import column_products, copy, dot

MULTIPLIER, _BOUND, _REACH = range(3)
FEWEST_AT_ONCE = 16  # However few the rows are, this many terms can be listed.

_OVERDUE = 1 + 1e-7  # The copy of an active column is due to rounding, and no more.
_LENGTH = 32_000.0
_RUN = 16  # Rows are padded to a multiple of this, the length of a SIMD vector.


class Screen(NamedTuple):
    """The bounds of some paths on one design. A term's gradient is its multiplier times ‖x′·scores‖.

    Attributes
    ----------
    rounded : (columns + 1, rows), the design and then the scores.
    columns : (2, columns), what 1 stands for in each rounded column, and scratch.
    terms : (paths, 3, terms), the multipliers, the bounds, and the most that a unit change in the scores adds to them.
        All three are zero for a term that is not screened.
    scores : (paths, rows), at which the bounds hold.
    listed : (2, columns + 1), some terms and their columns.
    design : (1,), the number of the design that is rounded.
    single : whether term 0 has columns, and each of the others has one.
    """

    rounded: NDArray[np.int16]
    columns: Floats
    terms: Floats
    scores: Floats
    listed: Ints
    design: Ints
    single: bool


def new_screen(paths: int, start: Ints, rows: int) -> Screen:
    """For terms that have the columns start[t]:start[t + 1]."""
    terms, columns = len(start) - 1, int(start[-1])
    return Screen(
        rounded=np.zeros((columns + 1, rows + -rows % _RUN), np.int16),
        columns=np.zeros((2, columns)),
        terms=np.empty((paths, 3, terms)),
        scores=np.empty((paths, rows)),
        listed=np.empty((2, max(columns, terms) + 1), np.int64),
        design=np.full(1, -1),
        single=bool(start[1] > 0 and (np.diff(start[1:]) == 1).all()),
    )


@helper
def round_columns(screen: Screen, x: Floats, design: int) -> None:
    """Copy the columns of the design that has this number, unless they are there already."""
    for j in range(len(x) if screen.design[0] != design else 0):
        screen.columns[0, j] = _round(x[j], screen.rounded[j])
    screen.design[0] = design


@helper
def start_bounds(screen: Screen, path: int, x: Floats, start: Ints, scores: Floats) -> float:
    """Bound each gradient, and return the largest. Term t has the columns start[t]:start[t + 1].

    Term 0 is forced, and never screened.
    """
    multipliers, bounds, listed = screen.terms[path, MULTIPLIER], screen.terms[path, _BOUND], screen.listed[0]
    for t in range(len(bounds)):
        listed[t] = t
        screen.terms[path, _REACH, t] = multipliers[t] * _LENGTH * _norm(screen.columns[0], start[t], start[t + 1])
    bounds[0], largest = 0.0, 0.0
    _tighten_bounds(screen, start, scores, listed[1 : len(bounds)], multipliers, bounds)
    for t in range(len(bounds)):
        if bounds[t] > largest:
            bounds[t] = multipliers[t] * _product_norm(x, start, t, scores)
            largest = max(largest, bounds[t])
    copy(scores, screen.scores[path])
    return largest


@inlined
def screen_again(screen: Screen, path: int, t: int, column: int, multiplier: float, gradient: float) -> None:
    """Take back a term of one column, which has this gradient at the scores of the last screening."""
    own = screen.terms[path]
    own[MULTIPLIER, t], own[_BOUND, t] = multiplier, gradient
    own[_REACH, t] = multiplier * _LENGTH * screen.columns[0, column]


@helper
def likely_terms(
    screen: Screen, path: int, x: Floats, start: Ints, scores: Floats, due: float, ratio: float
) -> tuple[int, bool]:
    """List the terms whose gradients are above `ratio`·`due`, in `screen.listed[0]`, and stop screening them.

    Returns their number, and whether no gradient is above `due`. Where columns share much, thousands are likely at
    once though few will enter. Then only the most overdue are listed.
    """
    bounds, listed, most = screen.terms[path, _BOUND], screen.listed[0], FEWEST_AT_ONCE + len(scores) // 4
    count, overdue = _list_above(screen, path, x, start, scores, due * ratio), 0
    for a in range(count):
        overdue += bounds[listed[a]] > due * _OVERDUE
    taken = count if count <= most else min(overdue, most)
    for a in range(taken):
        for other in range(a + 1, count if count > most else 0):
            if bounds[listed[other]] > bounds[listed[a]]:
                listed[a], listed[other] = listed[other], listed[a]
        for row in range(3):
            screen.terms[path, row, listed[a]] = 0.0
    return taken, overdue == 0


@inlined
def _list_above(screen: Screen, path: int, x: Floats, start: Ints, scores: Floats, threshold: float) -> int:
    """List the terms whose gradients are above the threshold, and return their number. Their bounds are then exact."""
    multipliers, bounds, listed = screen.terms[path, MULTIPLIER], screen.terms[path, _BOUND], screen.listed[0]
    _raise_bounds(bounds, screen.terms[path, _REACH], screen.scores[path], scores)
    count = 0
    for t in range(len(bounds)):
        listed[np.uint64(count)] = t
        count += bounds[np.uint64(t)] > threshold
    if count:
        _tighten_bounds(screen, start, scores, listed[:count], multipliers, bounds)
    above = 0
    for a in range(count):
        term = np.uint64(listed[a])
        if bounds[term] > threshold:
            bounds[term], listed[above] = multipliers[term] * _product_norm(x, start, listed[a], scores), listed[a]
            above += bounds[term] > threshold
    return above


@inlined
def _raise_bounds(bounds: Floats, reach: Floats, old: Floats, scores: Floats) -> None:
    """The scores are a multiple of the `old` ones, which they replace, plus a remainder."""
    multiple, squares = dot(old, scores) / (dot(old, old) + 1e-300), 0.0
    for i in range(len(old)):
        squares += _square(scores[i] - multiple * old[i])
        old[i] = scores[i]
    multiple, remainder = abs(multiple), math.sqrt(squares)
    for t in range(len(bounds)):
        bounds[t] = multiple * bounds[t] + remainder * reach[t]


@helper
def _tighten_bounds(
    screen: Screen, start: Ints, scores: Floats, terms: Ints, multipliers: Floats, bounds: Floats
) -> None:
    """From the rounded copies: each product is off by at most about √n/32,000 of the product of the lengths."""
    units, products, columns, count = screen.columns[0], screen.columns[1], screen.listed[1], 0
    rounded = screen.rounded[len(units)]
    unit, error = _round(scores, rounded), _LENGTH * math.sqrt(len(scores)) + len(scores) / 4
    if screen.single:
        shift = start[1] - 1
        column_products(screen.rounded[shift:], terms, rounded, products)
        for a in range(len(terms)):
            t = np.uint64(terms[a])
            bounds[t] = multipliers[t] * unit * (abs(products[a]) + error) * units[t + np.uint64(shift)]
        return
    for a in range(len(terms)):
        t = np.uint64(terms[a])
        for j in range(start[t], start[t + np.uint64(1)]):
            columns[np.uint64(count)] = j
            count += 1
    column_products(screen.rounded, columns[:count], rounded, products)
    for a in range(count):
        products[a] = (abs(products[a]) + error) * units[np.uint64(columns[a])]
    count = 0
    for a in range(len(terms)):
        t = np.uint64(terms[a])
        first, count = count, count + start[t + np.uint64(1)] - start[t]
        bounds[t] = multipliers[t] * unit * _norm(products, first, count)


@inlined
def _norm(values: Floats, first: int, end: int) -> float:
    """Of values[first:end], which are not negative."""
    return values[np.uint64(first)] if end == first + 1 else math.sqrt(dot(values[first:end], values[first:end]))


@inlined
def _product_norm(x: Floats, start: Ints, t: int, scores: Floats) -> float:
    """‖x′·scores‖ over the columns of term t."""
    squares = 0.0
    for j in range(start[t], start[t + 1]):
        squares += _square(dot(scores, x[j]))
    return math.sqrt(squares)


@helper
def _round(values: Floats, out: NDArray[np.int16]) -> float:
    """Write the values in multiples of a unit, and return it."""
    scale = _LENGTH / (math.sqrt(dot(values, values)) + 1e-300)
    for i in range(len(values)):
        out[i] = np.int32(np.floor(values[i] * scale + 0.5))
    return 1 / scale


@inlined
def _square(value: float) -> float:
    """Numba's own power is a loop, which keeps the loop around it from vectorising."""
    return value * value
