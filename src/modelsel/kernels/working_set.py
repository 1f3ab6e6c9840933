"""The terms on which a lasso's path is solved. Their standardised columns are in slots, and the rest are screened."""

import math
from typing import NamedTuple

from modelsel.arrays import Floats, Ints
from modelsel.kernels.compiling import helper, inlined
from modelsel.kernels.descent import Quadratic, add_members
from modelsel.kernels.inputs import Terms, width
from modelsel.kernels.linalg import dot
from modelsel.kernels.screening import Screen, likely_terms
from modelsel.kernels.training import WEIGHTS, Training, scatter, take_standardised

_ROUGH_REACH = 3  # penalties to each screening of a rough path


class Fit(NamedTuple):
    """One path under way: its design, its penalty's factors, its rows, and its place `k` in the screen."""

    likelihood: int
    x: Floats
    factors: Floats
    train: Training
    held_x: Floats
    held_rows: Ints
    scattered: Floats
    k: int


@inlined
def likely_share(q: Quadratic) -> float:
    """The share of its penalty above which a term's gradient makes it likely to enter before the next screening."""
    return q.state[0].ratio ** (_ROUGH_REACH if q.state[0].rough else 1)


@inlined
def admit_likely(terms: Terms, path: Fit, q: Quadratic, screen: Screen, strength: float) -> bool:
    """Screen at the rows' scores, and admit the likely terms. Returns whether none of them was overdue."""
    state = q.state[0]
    scatter_scores(path.train, state.rows, path.scattered)
    due = strength * state.mixing
    count, in_time = likely_terms(screen, path.k, path.x, terms.start, path.scattered, due, likely_share(q))
    for a in range(count):
        admit(terms, path, q, screen.listed[0, a])
    state.unscreened = _ROUGH_REACH - 1 if state.rough else 0
    return in_time


@helper
def admit(terms: Terms, path: Fit, q: Quadratic, t: int) -> None:
    """Add term t to the working set, with estimates of zero, or else record that there are too few slots."""
    state, train, factors = q.state[0], path.train, path.factors
    first = q.start[state.members]
    state.overflow |= first + width(terms, t) > len(q.beta)
    if state.overflow:
        return
    state.waiting -= 1
    for a in range(width(terms, t)):
        slot, column = first + a, terms.start[t] + a
        centre, scale, stored = train.centre[column], train.scale[column], q.stored[slot]
        if slot >= state.kept or q.columns[slot] != column:
            state.kept = min(state.kept, slot)
            take_standardised(path.x[column], train.taken[: state.rows], centre, scale, train.x, stored)
            take_standardised(path.x[column], path.held_rows, centre, scale, path.held_x, stored)
        q.gradient[slot] = dot(train.derivatives[1][: state.rows], train.x[stored]) if state.steps else 0.0
    ridge = state.ridge * factors[t] / math.sqrt(width(terms, t)) if state.ridge > 0 else 0.0
    add_members(q, terms.start[t], width(terms, t), state.mixing * factors[t], ridge)


@helper
def scatter_scores(train: Training, n: int, out: Floats) -> None:
    """Put the scores among the design's rows, adjusted so that the columns need no centring."""
    scores, ones, weights, centred = train.derivatives[1][:n], train.x[0], train.rows[WEIGHTS], train.derivatives[0][:n]
    total = dot(scores, ones)
    for i in range(n):
        centred[i] = scores[i] - total * weights[i] * ones[i]
    scatter(train.taken, centred, out)
