"""Fit one model and give its misfit: the residual sum of squares if Gaussian, else the deviance.

Other than Gaussian, the fit is Newton's method with step halving. Let λ² be the Newton decrement and t
the change that a step makes in η. While t is small the curvature is nearly constant, so the least
deviance is close to D − λ² and, by duality, no lower than D − 2λ². If t stays large while λ² vanishes,
the likelihood has only a supremum: the data are separated.
"""

import math
from typing import NamedTuple

import numpy as np

from modelsel.kernels.compiling import Floats, Ints, helper, inlined
from modelsel.kernels.inputs import Batch, design_of
from modelsel.kernels.likelihoods import GAUSSIAN, LOGIT, evaluate
from modelsel.kernels.linalg import (
    add_columns,
    add_scaled,
    cholesky,
    column_products,
    copy,
    dot,
    fill,
    largest,
    solve_lower,
    solve_upper,
    weighted_gram,
)
from modelsel.kernels.stack import Stack, residual_squares

CONVERGED, SEPARATED, ABANDONED, FAILED = range(4)

_SMALL_STEP = 0.5
_MOST_PASSES = 300
_FARTHEST_START = 25.0  # in η; beyond it a row has no curvature to steer by


class Newton(NamedTuple):
    """The state of the last fit, and the work done so far."""

    beta: Floats  # by design column: the start going in, the estimate coming out
    estimate: Floats  # by place on the stack
    step: Floats
    factor: Floats  # of the Hessian
    eta: Floats
    change: Floats  # in η, by the last step
    rows: Floats  # from `evaluate`
    coldest: Floats  # by data set, the deviance at the intercept alone
    tally: Ints  # the status of the last fit; the work so far; the fits that failed


def new_newton(batch: Batch, stack: Stack) -> Newton:
    k = len(stack.columns)
    n = 0 if batch.likelihood == GAUSSIAN else batch.x.shape[2]
    return Newton(
        beta=np.zeros(batch.x.shape[1]),
        estimate=np.empty(k),
        step=np.zeros(k),
        factor=np.empty((k, k) if n else (0, 0)),
        eta=np.empty(n),
        change=np.empty(n),
        rows=np.empty((3, n)),
        coldest=np.full(len(batch.y), np.nan),
        tally=np.zeros(3, np.int64),
    )


@inlined
def start_cold(batch: Batch, b: int, newton: Newton) -> None:
    fill(newton.beta, 0.0)
    newton.beta[0] = batch.intercept[b]


@inlined
def misfit(batch: Batch, b: int, stack: Stack, newton: Newton, k: int, ceiling: float) -> float:
    """Fit the k columns on the stack. A fit may stop at a lower bound once that is above `ceiling`."""
    if batch.likelihood == GAUSSIAN:
        newton.tally[1] += 8 * k * (len(stack.residuals[k]) + 16)
        return residual_squares(stack, k)
    return _maximise(batch, b, stack.columns[:k], newton, ceiling)


@helper
def _maximise(batch: Batch, b: int, columns: Ints, newton: Newton, ceiling: float) -> float:
    x, k = batch.x[design_of(batch, b)], len(columns)
    beta, step, eta, change = newton.estimate[:k], newton.step[:k], newton.eta, newton.change
    deviance = _start(batch, b, columns, newton)
    status, length, decrement = FAILED, 0.0, math.inf
    for _ in range(_MOST_PASSES):
        newton.tally[1] += 40 * len(eta)
        trial = evaluate(batch.likelihood, eta, batch.y[b], batch.weights[b], newton.rows) if length else deviance
        if not trial <= deviance * (1 + 1e-12) + 1e-12:
            length /= 2
            add_scaled(-length, step, beta)
            add_scaled(-length, change, eta)
            continue
        newton.tally[1] += (len(eta) + 150) * k * (k + 12) // 4
        previous, decrement = decrement, _newton_step(x, columns, newton)
        deviance, reach = trial, largest(change)
        # Towards a supremum each step gains a factor e, so a longer one saves many.
        length = 8.0 if 0.25 * previous < decrement < 0.02 and reach > _SMALL_STEP else 1.0
        if reach > 10:  # Where the curvature has all but vanished, a step can be absurdly long.
            length = min(length, (10 + 2 * largest(eta)) / reach)
        add_scaled(length, step, beta)
        add_scaled(length, change, eta)
        if _all_on_their_side(batch, newton.rows[0]):
            status, deviance = SEPARATED, 0.0
        elif reach > _SMALL_STEP:
            status = SEPARATED if decrement < 1e-3 * batch.tolerance else FAILED
        elif decrement < batch.tolerance:
            status, deviance = CONVERGED, deviance - decrement
        elif deviance - 2 * decrement > ceiling:
            status, deviance = ABANDONED, deviance - 2 * decrement
        if status != FAILED:
            break
    for a in range(k):
        newton.beta[columns[a]] = beta[a]
    newton.tally[0] = status
    newton.tally[2] += status == FAILED
    return deviance


@inlined
def _all_on_their_side(batch: Batch, deviances: Floats) -> bool:
    """Whether every binary outcome has a probability above ½, so that scaling η up takes the deviance to zero."""
    return batch.likelihood == LOGIT and largest(deviances) < 1.38 and largest(batch.offset) == 0.0


@helper
def _start(batch: Batch, b: int, columns: Ints, newton: Newton) -> float:
    """Evaluate the start in `newton.beta`, or the intercept alone if that start is worse or has diverged."""
    beta, deviance = newton.estimate[: len(columns)], 0.0
    for attempt in range(0 if math.isnan(newton.coldest[b]) else 1, 3):
        for a in range(len(columns)):
            beta[a] = newton.beta[columns[a]] if attempt == 1 else 0.0
        if attempt != 1:
            beta[0] = batch.intercept[b]
        copy(batch.offset, newton.eta)
        add_columns(batch.x[design_of(batch, b)], columns, beta, newton.eta)
        deviance = evaluate(batch.likelihood, newton.eta, batch.y[b], batch.weights[b], newton.rows)
        if attempt == 0:
            newton.coldest[b] = deviance
        elif deviance <= newton.coldest[b] * (1 + 1e-9) and largest(newton.eta) < _FARTHEST_START:
            break
    return deviance


@helper
def _newton_step(x: Floats, columns: Ints, newton: Newton) -> float:
    """Set the Hessian's factor, the step and its change in η; return the decrement."""
    step = newton.step[: len(columns)]
    column_products(x, columns, newton.rows[1], step)
    weighted_gram(x, columns, newton.rows[2], 0, newton.factor)
    cholesky(newton.factor, len(columns))
    solve_lower(newton.factor, step)
    decrement = dot(step, step)
    solve_upper(newton.factor, step)
    fill(newton.change, 0.0)
    add_columns(x, columns, step, newton.change)
    return decrement


@helper
def estimates(batch: Batch, stack: Stack, newton: Newton, k: int) -> tuple[Floats, Floats]:
    """The coefficients of the last fit, by place on the stack, and the factor of their information."""
    beta = newton.estimate[:k]
    if batch.likelihood != GAUSSIAN:
        return beta, newton.factor
    copy(stack.effects[:k], beta)
    solve_upper(stack.factor, beta)
    return beta, stack.factor
