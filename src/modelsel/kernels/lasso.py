"""The path of the lasso, elastic net or ridge and its held-out loss, by glmnet's conventions (Friedman et al. 2010).

Each path standardises its own rows, has its own 100 penalties, and ends early once the deviance stops
falling. Each penalty starts from a straight line through the last two, and is solved by `renewing` or by `pivoting`.
With many columns they work on a set of likely terms, and the others are screened at every penalty.

A fold is scored at each penalty of the whole data's path as its own path passes that penalty. So the paths of one data
set can advance together, and stop once the held-out loss is clearly past its least. Such folds serve only to
place that least loss. So their paths are rough: the terms are screened less often, and a logistic model, whose
curvature changes least, is renewed less often.

A ridge path never ends early. Nor does one that is given room for more than 100 penalties: it goes on by the same
ratio, and is solved more closely, since the deviance that is left may be a tiny share of the null deviance.
"""

import math
from typing import NamedTuple

import numpy as np

from modelsel.arrays import Flags, Floats, Ints
from modelsel.kernels.compiling import helper, inlined, kernel
from modelsel.kernels.descent import Quadratic, Quadratics, extrapolate, quadratic_at
from modelsel.kernels.inputs import Batch, Terms, share_of, width
from modelsel.kernels.likelihoods import GAMMA, GAUSSIAN, POISSON
from modelsel.kernels.linalg import copy, dot, fill
from modelsel.kernels.pivoting import solve_by_pivots
from modelsel.kernels.renewing import least_null, solve_by_descent
from modelsel.kernels.screening import MULTIPLIER, Screen, round_columns, start_bounds
from modelsel.kernels.training import (
    WEIGHTS,
    Splits,
    Training,
    gather,
    held_out_loss,
    mark_usable,
    measure,
    response_deviation,
    scatter,
    take_standardised,
    training_at,
)
from modelsel.kernels.working_set import Fit, admit, scatter_scores

PENALTIES = 100
SPAN, WIDE_SPAN = 1e-4, 0.01  # of the 100th penalty to the first: glmnet's lambda.min.ratio
LEAST_MIXING = 1e-3  # No penalty holds a ridge estimate at zero, so glmnet starts where this much lasso would.

_LEAST_GAIN, _MOST_EXPLAINED, _FEWEST_PENALTIES = 1e-5, 0.999, 5  # glmnet's fdev, devmax and mnlam
_MOST_RAISED = 2.5  # times the usual rise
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


@kernel
def paths(
    batch: Batch,
    terms: Terms,
    splits: Splits,
    quadratics: Quadratics,
    screen: Screen | None,
    descends: bool | None,
    pivots: Floats | None,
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
    the working set. The solver either `descends`, or has a row of scratch for its `pivots`. Code for whichever of these
    three is None is not compiled.
    """
    together, steps = tasks.shape[1], grid.shape[1]
    for group in range(len(tasks)):
        b = tasks[group, 0, 0]
        design, split = share_of(batch, b, batch.x), folds[share_of(batch, b, folds)]
        if screen is not None:
            round_columns(screen, batch.x[design], design)
        low, high = 0, min(_FEWEST_PAST + 1, steps) if together > 1 else steps
        while low < high:
            for k in range(together):
                fold, q = tasks[group, k, 1], quadratic_at(quadratics, k)
                train, held = training_at(splits, k, False), training_at(splits, k, True)
                state, factors = q.state[0], penalty.factors[b]
                if low == 0:
                    gather(batch, b, held, train.every[:0], split, fold, True)
                    state.rows = gather(batch, b, train, train.every[:0], split, fold, False)
                    state.rough = fold >= 0 and together > 1
                taken = held.taken[: len(split) - state.rows]
                path = Fit(batch.likelihood, batch.x[design], factors, train, held.x, taken, splits.scattered, k)
                if low == 0:
                    key = (design * len(folds) + share_of(batch, b, folds)) * (len(split) + 1) + fold + 2
                    _start(terms, path, q, screen, penalty, key)
                    q.beta[0] = batch.intercept[b]
                for step in range(low, high):
                    while not state.ended and _behind(q, fold, step, grid[b, step]):
                        if _advance(terms, path, q, screen, descends, pivots, penalty, steps) and k == 0 and len(own):
                            own[group, state.steps - 1] = state.strength
                            _unstandardise(train, q, coefficients[group, state.steps - 1])
                    if state.overflow:
                        return False
                    if fold < 0:
                        grid[b, step] = state.strength if state.steps > step else 0.0
                    elif grid[b, step] > 0:
                        _interpolate(q, grid[b, step])
                        used = q.stored[: state.covered]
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
    if batch.likelihood == POISSON:  # Where much is unexplained, one row can raise the loss by far more.
        rise *= min(dispersion * dispersion, _MOST_RAISED)
    if steps <= best + _FEWEST_PAST:
        return best + _FEWEST_PAST + 1
    if loss - least > rise * dispersion:
        return steps
    return steps + 1 if loss - least > rise * dispersion / 2 else steps + 3


@helper
def _start(terms: Terms, path: Fit, q: Quadratic, screen: Screen | None, penalty: Penalty, key: int) -> None:
    """Standardise a path's columns, unless the last one's rows had this `key`, and admit its first working set."""
    state, train, factors, n = q.state[0], path.train, path.factors, q.state[0].rows
    weights = train.rows[WEIGHTS][:n]
    state.kept = state.covered if state.measured == key else 0
    if state.measured != key:
        scatter(train.taken, weights, path.scattered)
        state.weight, state.measured = measure(terms, train, path.x, path.scattered), key
    for i in range(n):
        weights[i] /= state.weight
    take_standardised(path.x[0], train.taken[:n], 0.0, 1.0, train.x, 0)
    state.members = state.covered = state.steps = state.unscreened = 0
    state.ended, state.strength, state.mixing = False, math.inf, penalty.mixing
    state.ratio = penalty.span ** (1 / (PENALTIES - 1))
    state.ridge = (1 - penalty.mixing) / (response_deviation(train, n) if path.likelihood == GAUSSIAN else 1.0)
    state.waiting = mark_usable(terms, train, factors)
    for t in range(len(factors) if screen is None else 1):
        if train.outside[t]:
            admit(terms, path, q, t)
    if screen is not None:
        multipliers = screen.terms[path.k, MULTIPLIER]
        for t in range(len(factors)):
            multipliers[t] = train.scale[np.uint64(terms.start[t])] / factors[t] if train.outside[t] else 0.0
        multipliers[0] = 0.0
    state.ended = state.overflow


@inlined
def _advance(
    terms: Terms,
    path: Fit,
    q: Quadratic,
    screen: Screen | None,
    descends: bool | None,
    pivots: Floats | None,
    penalty: Penalty,
    steps: int,
) -> bool:
    """Solve for the next of at most so many penalties; false if that fails, and so ends the path."""
    state, step, extended = q.state[0], q.state[0].steps, steps > PENALTIES
    strength = state.strength * state.ratio if step else 1e100  # The first penalty lets in the forced columns alone.
    extrapolate(q, state.ratio if step > 1 else 0.0)
    if descends is not None:
        solve_by_descent(terms, path, q, screen, strength, _slack(q, step, extended))
    if pivots is not None and screen is not None:
        solve_by_pivots(terms, path, q, screen, pivots, strength, _slack(q, step, extended))
    if step == 0:
        if screen is None:
            strength = _entry_strength(terms, path.train.outside, path.factors, q.gradient)
        else:
            scatter_scores(path.train, state.rows, path.scattered)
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
    state.ended |= state.steps == steps or not strength > 0 or state.null < least_null(path.likelihood)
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
def _slack(q: Quadratic, step: int, extended: bool) -> float:
    """The share of the usual tolerances that a step is allowed."""
    if step == 0:
        return 1e-4 if q.state[0].rough else 1e-8
    if extended:
        return min(max(100 * q.state[0].deviance / q.state[0].null, 1e-16), 1.0 if q.state[0].rough else 0.5)
    return 1.0


@inlined
def _unstandardise(train: Training, q: Quadratic, out: Floats) -> None:
    fill(out, 0.0)
    shift = 0.0
    for slot in range(q.state[0].covered):
        j = np.uint64(q.columns[slot])
        out[j] = value = q.beta[slot] * train.scale[j]
        shift += value * train.centre[j]
    out[0] -= shift
