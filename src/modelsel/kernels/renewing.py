"""Renewing a lasso's quadratic model from the training rows, whose columns are those of the working set, by slot."""

import math

from modelsel.kernels.compiling import helper, inlined
from modelsel.kernels.descent import Quadratic, forget_inverse, penalty_of
from modelsel.kernels.likelihoods import GAUSSIAN, LOGIT, evaluate, logit_derivatives, steepness
from modelsel.kernels.linalg import column_products, copy, largest, weighted_gram
from modelsel.kernels.training import ETA, OLD_CURVATURES, OLD_ETA, RESPONSE, WEIGHTS, Training, predict

LONG_MOVE = 0.3  # A logistic deviance cannot rise far in a shorter one.

_MOST_HALVINGS = 50


@inlined
def halve_steps(likelihood: int, train: Training, q: Quadratic, n: int, strength: float, moved: float) -> None:
    """Go back towards the anchor until the objective is no worse than there. Where rows are flat, a step overshoots."""
    state = q.state[0]
    slack = 1e-3 * state.null if likelihood == LOGIT else 1e-9 * state.anchored
    bar = state.anchored + 2 * strength * penalty_of(q, q.anchor) + slack
    for _ in range(_MOST_HALVINGS if likelihood != LOGIT or moved > LONG_MOVE else 0):
        if state.deviance + 2 * strength * penalty_of(q, q.beta) <= bar:
            break
        for slot in range(state.covered):
            q.beta[slot] = (q.beta[slot] + q.anchor[slot]) / 2
        renew_deviance(likelihood, train, q, n, True)


@helper
def renew_deviance(likelihood: int, train: Training, q: Quadratic, n: int, deviance: bool) -> None:
    """Compute η and the rows' derivatives, and if asked the `deviance`."""
    state, eta = q.state[0], train.rows[ETA][:n]
    predict(train, train.every[: q.start[state.members]], q.beta, eta)
    if likelihood == LOGIT and not deviance:  # The model's running deviance will do, which saves the logarithms.
        logit_derivatives(eta, train.rows[RESPONSE], train.rows[WEIGHTS], train.derivatives)
    else:
        state.deviance = evaluate(
            likelihood, train.alpha[0], eta, train.rows[RESPONSE], train.rows[WEIGHTS], train.derivatives
        )


@inlined
def renew_gradient(likelihood: int, train: Training, q: Quadratic, n: int) -> None:
    """Compute the gradient on the working set from the rows' derivatives, and anchor the model there."""
    state = q.state[0]
    slots, state.anchored = q.start[state.members], state.deviance
    if likelihood != GAUSSIAN or not state.covered:  # An exact model has kept it current.
        column_products(train.x, train.every[:slots], train.derivatives[1][:n], q.gradient)
    copy(q.beta[:slots], q.anchor)


@inlined
def renew_hessian(likelihood: int, train: Training, q: Quadratic, n: int, most_drift: float) -> None:
    """Extend the Hessian to new members, or compute all of it if η has drifted."""
    state, eta, then = q.state[0], train.rows[ETA][:n], train.rows[OLD_ETA][:n]
    slots, first = q.start[state.members], state.covered
    if first and likelihood != GAUSSIAN:
        change = train.derivatives[0][:n]
        for i in range(n):
            change[i] = eta[i] - then[i]
        state.drift = largest(change) * math.sqrt(steepness(likelihood))
        first = 0 if state.drift > most_drift else first
    if first == slots:
        return
    if first == 0:
        state.drift = 0.0
        forget_inverse(q)
        copy(eta, then)
        copy(train.derivatives[2][:n], train.rows[OLD_CURVATURES])
    weighted_gram(train.x, train.every[:slots], train.rows[OLD_CURVATURES][:n], first, q.hessian)
    for a in range(first, slots):
        for c in range(a):
            q.hessian[c, a] = q.hessian[a, c]
    for member in range(state.members):
        q.curvature[member] = 1e-12
        for a in range(q.start[member], q.start[member + 1]):
            row_sum = 0.0
            for c in range(q.start[member], q.start[member + 1]):
                row_sum += abs(q.hessian[a, c])
            q.curvature[member] = max(q.curvature[member], row_sum)
    state.covered = slots
