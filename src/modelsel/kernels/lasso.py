"""The path of the lasso, elastic net or ridge and its held-out loss, by glmnet's conventions (Friedman et al. 2010).

Each path standardises its own rows, has its own 100 penalties, and ends early once the deviance stops
falling. It is followed on a quadratic model of the deviance, starting each penalty from a straight line
through the last two. For Gaussian data the model is exact. Otherwise its gradient is computed afresh when
the estimates have moved enough to matter, and its Hessian when η has. With many columns the model covers
a working set of terms, and the others are screened at every penalty.

A fold is scored at each penalty of the whole data's path as its own path passes that penalty. So the paths of one data
set can advance together, and stop once the held-out loss is clearly past its least. Such folds serve only to
place that least loss. So for Gaussian and logistic data, whose curvature changes least, their paths are rough: the
model is renewed and the terms are screened less often.

A ridge path never ends early. Nor does one that is given room for more than 100 penalties: it goes on by the same
ratio, and is solved more closely, since the deviance that is left may be a tiny share of the null deviance.
"""

import math
from typing import NamedTuple

import numpy as np

from modelsel.arrays import Flags, Floats, Ints
from modelsel.kernels.compiling import helper, inlined, kernel
from modelsel.kernels.descent import Quadratic, Quadratics, descend, extrapolate, quadratic_at
from modelsel.kernels.inputs import Batch, Terms, share_of, width
from modelsel.kernels.likelihoods import GAMMA, GAUSSIAN, LOGIT
from modelsel.kernels.linalg import copy, dot, fill
from modelsel.kernels.renewing import LONG_MOVE, halve_steps, renew_deviance, renew_gradient, renew_hessian
from modelsel.kernels.screening import MULTIPLIER, Screen, likely_terms, round_columns, start_bounds
from modelsel.kernels.training import (
    WEIGHTS,
    Splits,
    Training,
    gather,
    held_out_loss,
    measure,
    response_deviation,
    scatter,
    take_standardised,
    training_at,
)

PENALTIES = 100
LEAST_MIXING = 1e-3  # No penalty holds a ridge estimate at zero, so glmnet starts where this much lasso would.

_LEAST_GAIN, _MOST_EXPLAINED, _FEWEST_PENALTIES = 1e-5, 0.999, 5  # glmnet's fdev, devmax and mnlam
_SWEEP_TOLERANCE = 1e-11  # as a share of the null deviance; glmnet's is 1e-7
_MODEL_TOLERANCE = 1e-3
_MOST_REFRESHES = 50
_ROUGH_REACH = 3  # penalties to each screening of a rough path
_ROUGH_TOLERANCE, _ROUGH_SHARE = 0.03, 0.4  # its model's tolerance: at most, and as a share of η's standard error
_FEWEST_PAST = 5  # penalties after that of the least held-out loss


class Penalty(NamedTuple):
    """λ·Σ factor_t·(mixing·‖β_t‖ + ½·(1 − mixing)·‖β_t‖²/√df_t), and the values that λ takes.

    Attributes
    ----------
    factors : (sets, terms), 0 for the forced terms and infinite for a term that stays out.
    mixing : 1 for the lasso and 0 for ridge.
    span : the ratio of the 100th λ to the first.
    first : the first λ; 0 for that at which the first term enters.
    rise : the rise in the held-out deviance from its least, over the dispersion, at which paths stop together.
    """

    factors: Floats
    mixing: float
    span: float
    first: float = 0.0
    rise: float = math.inf


class _Path(NamedTuple):
    """One path under way: its design, its penalty's factors, its rows, and its place `k` in the screen."""

    likelihood: int
    x: Floats
    factors: Floats
    train: Training
    held_x: Floats
    held_rows: Ints
    scattered: Floats
    k: int


@kernel
def paths(
    batch: Batch,
    terms: Terms,
    splits: Splits,
    quadratics: Quadratics,
    screen: Screen | None,
    folds: Ints,
    tasks: Ints,
    penalty: Penalty,
    grid: Floats,
    own: Floats,
    coefficients: Floats,
    losses: Floats,
) -> bool:
    """Follow a path for each task, which is a data set and a fold; false if one has too few slots.

    The `tasks` (groups, paths, 2) of a group advance together. Its first writes its penalties into `own` (groups,
    steps), zero beyond the path's end, and its estimates into `coefficients` (groups, steps, columns), unless these
    have no groups.

    Fold −1 uses every row, and its penalties go into `grid` (sets, steps). Any other fold is held out: `losses`
    (groups, paths, steps, 2) gets the sums of its deviances and of their squares at the penalties in `grid`.
    `folds` is (splits, rows), shared as the designs are. Without a `screen`, which ridge cannot use, every term is in
    the working set, and the code for screening is not compiled.
    """
    together, steps, rounded = tasks.shape[1], grid.shape[1], -1
    for group in range(len(tasks)):
        b = tasks[group, 0, 0]
        design, split = share_of(batch, b, batch.x), folds[share_of(batch, b, folds)]
        if screen is not None and design != rounded:
            round_columns(screen, batch.x[design])
            rounded = design
        low, high = 0, min(_FEWEST_PAST + 1, steps) if together > 1 else steps
        while low < high:
            for k in range(together):
                fold, q = tasks[group, k, 1], quadratic_at(quadratics, k)
                train, held = training_at(splits, k, False), training_at(splits, k, True)
                state, factors = q.state[0], penalty.factors[b]
                if low == 0:
                    gather(batch, b, held, train.every[:0], split, fold, True)
                    state.rows = gather(batch, b, train, train.every[:0], split, fold, False)
                    state.rough = fold >= 0 and together > 1 and batch.likelihood in (GAUSSIAN, LOGIT)
                taken = held.taken[: len(split) - state.rows]
                path = _Path(batch.likelihood, batch.x[design], factors, train, held.x, taken, splits.scattered, k)
                if low == 0:
                    _start(terms, path, q, screen, penalty)
                    q.beta[0] = batch.intercept[b]
                for step in range(low, high):
                    while not state.ended and _behind(q, fold, step, grid[b, step]):
                        if _advance(terms, path, q, screen, penalty, steps) and k == 0 and len(own):
                            own[group, state.steps - 1] = state.strength
                            _unstandardise(train, q, coefficients[group, state.steps - 1])
                    if state.overflow:
                        return False
                    if fold < 0:
                        grid[b, step] = state.strength if state.steps > step else 0.0
                    elif grid[b, step] > 0:
                        _interpolate(q, grid[b, step])
                        used = held.every[: state.covered]
                        held_out_loss(batch.likelihood, held, used, len(taken), q.proposal, losses[group, k, step])
                if k == 0 and len(own):
                    fill(own[group][state.steps :], 0.0)
            going = high < steps and grid[b, high - 1] > 0
            low, high = high, min(next_stop(batch, losses[group], high, penalty.rise), steps) if going else high
    return True


@inlined
def _behind(q: Quadratic, fold: int, step: int, strength: float) -> bool:
    """Whether a path has yet to reach a step of the whole data's path, which has this penalty or else has ended."""
    state = q.state[0]
    return state.steps <= step if fold < 0 else state.steps == 0 or state.strength > strength > 0


@helper
def next_stop(batch: Batch, losses: Floats, steps: int, rise: float) -> int:
    """How far a group's paths go on from these steps: no further if the held-out loss has risen from its least."""
    least, best, loss = math.inf, 0, 0.0
    for step in range(steps):
        loss = 0.0
        for k in range(1, len(losses)):
            loss += losses[k, step, 0]
        if loss < least:
            least, best = loss, step
    dispersion = least / batch.n if batch.likelihood in (GAUSSIAN, GAMMA) else max(least / batch.n, 1.0)
    if steps <= best + _FEWEST_PAST:
        return best + _FEWEST_PAST + 1
    return steps if loss - least > rise * dispersion else steps + 3


@helper
def _start(terms: Terms, path: _Path, q: Quadratic, screen: Screen | None, penalty: Penalty) -> None:
    """Standardise a path's columns, and admit its first working set."""
    state, train, factors, n = q.state[0], path.train, path.factors, q.state[0].rows
    weights = train.rows[WEIGHTS][:n]
    scatter(train.taken, weights, path.scattered)
    total = state.weight = measure(terms, train, path.x, path.scattered, factors)
    for i in range(n):
        weights[i] /= total
    take_standardised(path.x[0], train.taken[:n], 0.0, 1.0, train.x, 0)
    state.members = state.covered = state.steps = state.waiting = state.unscreened = 0
    state.ended, state.strength, state.mixing = False, math.inf, penalty.mixing
    state.ratio = penalty.span ** (1 / (PENALTIES - 1))
    state.ridge = (1 - penalty.mixing) / (response_deviation(train, n) if path.likelihood == GAUSSIAN else 1.0)
    for t in range(len(factors)):
        state.waiting += train.outside[t]
        if screen is not None:
            multiplier = train.scale[terms.start[t]] / factors[t] if t and train.outside[t] else 0.0
            screen.terms[path.k, MULTIPLIER, t] = multiplier
        if train.outside[t] and (t == 0 or screen is None):
            _admit(terms, path, q, t)
    state.ended = state.overflow


@inlined
def _advance(terms: Terms, path: _Path, q: Quadratic, screen: Screen | None, penalty: Penalty, steps: int) -> bool:
    """Solve for the next of at most so many penalties; false if that fails, and so ends the path."""
    state, step, extended = q.state[0], q.state[0].steps, steps > PENALTIES
    strength = state.strength * state.ratio if step else 1e100  # The first penalty lets in the forced columns alone.
    state.gain = 2 * extrapolate(q, state.ratio if step > 1 else 0.0)
    state.deviance -= state.gain
    _solve(terms, path, q, screen, strength, _slack(q, step, extended))
    if step == 0:
        if screen is None:
            strength = _entry_strength(terms, path.train.outside, path.factors, q.gradient)
        else:
            _scatter_scores(path.train, state.rows, path.scattered)
            strength = start_bounds(screen, path.k, path.x, terms.start, path.scattered)
        strength = penalty.first if penalty.first > 0 else strength / max(penalty.mixing, LEAST_MIXING)
        state.null = state.deviance
    elif state.overflow or not state.deviance < math.inf:
        copy(q.previous[: state.covered], q.beta)
        state.ended = True
        return False
    state.stronger, state.strength, state.steps = state.strength, max(strength, 1e-300), step + 1
    scale = state.null - state.deviance if path.likelihood == GAUSSIAN else state.null
    spent = is_spent(state.steps, state.gain, scale, state.deviance, state.null)
    state.ended = spent and penalty.mixing > 0 and not extended
    state.ended |= state.steps == steps or not strength > 0 or state.null < _least_null(path.likelihood)
    return True


@inlined
def _entry_strength(terms: Terms, admitted: Flags, factors: Floats, gradient: Floats) -> float:
    """The penalty at which the first term enters, from the gradient of the `admitted` terms, which are in order."""
    strength, slot = 0.0, width(terms, 0)
    for t in range(1, len(factors)):
        if admitted[t]:
            own = gradient[slot : slot + width(terms, t)]
            strength, slot = max(strength, math.sqrt(dot(own, own)) / factors[t]), slot + len(own)
    return strength


@inlined
def is_spent(steps: int, gain: float, scale: float, deviance: float, null: float) -> bool:
    """Whether glmnet ends a path here: its last `gain` in deviance is a tiny share of `scale`, or little is left."""
    return steps >= _FEWEST_PENALTIES and (gain < _LEAST_GAIN * scale or deviance < (1 - _MOST_EXPLAINED) * null)


@inlined
def _interpolate(q: Quadratic, strength: float) -> None:
    """Propose the estimates at a penalty, on the line between the last two."""
    state, back = q.state[0], 0.0
    if state.steps > 1:
        back = max(strength - state.strength, 0.0) / (state.stronger - state.strength)
    for slot in range(state.covered):
        q.proposal[slot] = q.beta[slot] + back * (q.previous[slot] - q.beta[slot])


@inlined
def _least_null(likelihood: int) -> float:
    """The mean deviance below which the forced columns leave nothing to explain, as in a fold without events."""
    return 0.0 if likelihood in (GAUSSIAN, GAMMA) else 1e-9


@inlined
def _slack(q: Quadratic, step: int, extended: bool) -> float:
    """The share of the usual tolerances that a step is allowed."""
    if step == 0:
        return 1e-4 if q.state[0].rough else 1e-8
    if extended:
        return min(max(100 * q.state[0].deviance / q.state[0].null, 1e-16), 1.0 if q.state[0].rough else 0.5)
    return 1.0


@inlined
def _rough_tolerance(q: Quadratic) -> float:
    """The model's error need only be small beside the sampling error."""
    share = _ROUGH_SHARE / math.sqrt(q.state[0].weight * q.hessian[0, 0]) if q.state[0].steps else math.inf
    return min(max(share, _MODEL_TOLERANCE), _ROUGH_TOLERANCE)


@inlined
def _solve(terms: Terms, path: _Path, q: Quadratic, screen: Screen | None, strength: float, slack: float) -> None:
    """Descend and renew the model in turn, until it is accurate at its own solution.

    A `slack` below 1 asks for more accuracy, and for scores and a deviance that are computed at the end.
    """
    state, likelihood, train, n = q.state[0], path.likelihood, path.train, q.state[0].rows
    screened = state.waiting > 0 and state.steps > 0
    checked = (not screened or state.unscreened > 0) and slack == 1.0
    state.unscreened -= 1
    accuracy = max(slack, 1e-8) * (_rough_tolerance(q) if state.rough else _MODEL_TOLERANCE)
    # There is no use in solving an inexact model as closely as an exact one.
    tolerance = slack * _SWEEP_TOLERANCE * (1 if likelihood == GAUSSIAN else 30)
    for attempt in range(_MOST_REFRESHES):
        solved, moved = state.covered > 0, 0.0
        if solved:
            fall = 2 * descend(q, strength, tolerance * max(state.null, _least_null(likelihood)) + 1e-300)
            state.deviance, state.gain = state.deviance - fall, state.gain + fall
            moved = 0.0 if likelihood == GAUSSIAN else _distance(q.beta[: state.covered], q.anchor)
            # The model's error in η is a small multiple of this product.
            if checked and moved * (state.drift + 3 * moved) < accuracy:
                return
        exact = slack < 1.0 or (not checked and len(path.x) > n) or moved > LONG_MOVE
        renew_deviance(likelihood, train, q, n, exact)
        if moved > 0:
            halve_steps(likelihood, train, q, n, strength, moved)
        renew_gradient(likelihood, train, q, n)
        state.null = state.null if solved else state.deviance
        if screen is not None and solved and screened and not checked:
            _scatter_scores(train, n, path.scattered)
            due, reach = strength * state.mixing, state.ratio**_ROUGH_REACH if state.rough else state.ratio
            count, checked = likely_terms(screen, path.k, path.x, terms.start, path.scattered, due, reach)
            for a in range(count):
                _admit(terms, path, q, screen.listed[0, a])
            state.unscreened = _ROUGH_REACH - 1 if state.rough else 0
        checked = checked or (solved and not screened)
        if state.overflow:
            return
        # The dearer a Hessian is beside a gradient, the longer it serves, unless progress is slow.
        renew_hessian(likelihood, train, q, n, min(0.08 * math.sqrt(state.covered), 2.0) if attempt < 3 else 0.0)


@inlined
def _distance(a: Floats, b: Floats) -> float:
    total = 0.0
    for i in range(len(a)):
        total += (a[i] - b[i]) * (a[i] - b[i])
    return math.sqrt(total)


@helper
def _admit(terms: Terms, path: _Path, q: Quadratic, t: int) -> None:
    state, train, factors = q.state[0], path.train, path.factors
    first = q.start[state.members]
    state.overflow |= first + width(terms, t) > len(train.x)
    if state.overflow:
        return
    state.waiting -= 1
    for a in range(width(terms, t)):
        slot, column = first + a, terms.start[t] + a
        centre, scale = train.centre[column], train.scale[column]
        take_standardised(path.x[column], train.taken[: state.rows], centre, scale, train.x, slot)
        take_standardised(path.x[column], path.held_rows, centre, scale, path.held_x, slot)
        q.columns[slot] = column
        q.gradient[slot] = dot(train.derivatives[1][: state.rows], train.x[slot]) if state.steps else 0.0
        q.beta[slot] = q.anchor[slot] = q.previous[slot] = 0.0
        q.ridge[slot] = state.ridge * factors[t] / math.sqrt(width(terms, t)) if state.ridge > 0 else 0.0
        # Columns that share no norm converge faster one by one.
        if t == 0 or state.mixing == 0 or a == width(terms, t) - 1:
            q.penalty[state.members] = state.mixing * factors[t]
            state.members += 1
            q.start[state.members] = slot + 1


@helper
def _scatter_scores(train: Training, n: int, out: Floats) -> None:
    """Put the scores among the design's rows, adjusted so that the columns need no centring."""
    scores, ones, weights, centred = train.derivatives[1][:n], train.x[0], train.rows[WEIGHTS], train.derivatives[0][:n]
    total = dot(scores, ones)
    for i in range(n):
        centred[i] = scores[i] - total * weights[i] * ones[i]
    scatter(train.taken, centred, out)


@inlined
def _unstandardise(train: Training, q: Quadratic, out: Floats) -> None:
    fill(out, 0.0)
    shift = 0.0
    for slot in range(q.state[0].covered):
        j = np.uint64(q.columns[slot])
        out[j] = value = q.beta[slot] * train.scale[j]
        shift += value * train.centre[j]
    out[0] -= shift
