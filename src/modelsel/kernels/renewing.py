"""The lasso at one penalty by descent on a quadratic model of the deviance, which is renewed from the training rows.

For Gaussian data the model is exact. Otherwise its gradient is computed afresh when the estimates have moved enough to
matter, and its Hessian when η has.
"""

import math

from modelsel.kernels.compiling import helper, inlined
from modelsel.kernels.descent import Quadratic, bound_curvatures, descend, forget_inverse, move_to_proposal, penalty_of
from modelsel.kernels.inputs import Terms
from modelsel.kernels.likelihoods import GAMMA, GAUSSIAN, LOGIT, evaluate, logit_derivatives, steepness
from modelsel.kernels.linalg import column_products, copy, distance, largest, weighted_gram
from modelsel.kernels.screening import Screen
from modelsel.kernels.training import ETA, OLD_CURVATURES, OLD_ETA, RESPONSE, WEIGHTS, Training, predict
from modelsel.kernels.working_set import Fit, admit_likely

MOST_REFRESHES = 50

_LONG_MOVE = 0.3  # A logistic deviance cannot rise far in a shorter one.
_MOST_HALVINGS = 50
_SWEEP_TOLERANCE = 1e-11  # as a share of the null deviance; glmnet's is 1e-7
_MODEL_TOLERANCE = 1e-3
_ROUGH_TOLERANCE, _ROUGH_SHARE = 0.03, 0.4  # of a rough path's model: at most, and as a share of η's standard error


@inlined
def solve_by_descent(
    terms: Terms, path: Fit, q: Quadratic, screen: Screen | None, strength: float, slack: float
) -> None:
    """From the proposal, descend and renew the model in turn, until it is accurate at its own solution.

    A `slack` below 1 asks for more accuracy, and for scores and a deviance that are computed at the end.
    """
    state, likelihood, train, n = q.state[0], path.likelihood, path.train, q.state[0].rows
    screened = state.waiting > 0 and state.steps > 0
    checked = (not screened or state.unscreened > 0) and slack == 1.0
    state.unscreened -= 1
    state.gain = 2 * move_to_proposal(q)
    state.deviance -= state.gain
    accuracy = model_tolerance(likelihood, q, slack)
    # There is no use in solving an inexact model as closely as an exact one.
    tolerance = slack * _SWEEP_TOLERANCE * (1 if likelihood == GAUSSIAN else 30)
    for attempt in range(MOST_REFRESHES):
        solved, moved = state.covered > 0, 0.0
        if solved:
            fall = 2 * descend(q, strength, tolerance * max(state.null, least_null(likelihood)) + 1e-300)
            state.deviance, state.gain = state.deviance - fall, state.gain + fall
            moved = 0.0 if likelihood == GAUSSIAN else distance(q.beta[: state.covered], q.anchor)
            # The model's error in η is a small multiple of this product.
            if checked and moved * (state.drift + 3 * moved) < accuracy:
                return
        exact = slack < 1.0 or (not checked and len(path.x) > n) or moved > _LONG_MOVE
        renew_deviance(likelihood, train, q, n, exact)
        if moved > 0:
            halve_steps(likelihood, train, q, n, strength, moved)
        _renew_gradient(likelihood, train, q, n)
        state.null = state.null if solved else state.deviance
        if screen is not None and solved and screened and not checked:
            checked = admit_likely(terms, path, q, screen, strength)
        checked = checked or (solved and not screened)
        if state.overflow:
            return
        # The dearer a Hessian is beside a gradient, the longer it serves, unless progress is slow.
        _renew_hessian(likelihood, train, q, n, min(0.08 * math.sqrt(state.covered), 2.0) if attempt < 3 else 0.0)


@inlined
def least_null(likelihood: int) -> float:
    """The mean deviance below which the forced columns leave nothing to explain, as in a fold without events."""
    return 0.0 if likelihood in (GAUSSIAN, GAMMA) else 1e-9


@inlined
def model_tolerance(likelihood: int, q: Quadratic, slack: float) -> float:
    """The error in η that is allowed. In a rough logistic path it need only be small beside the sampling error."""
    state, tolerance = q.state[0], _MODEL_TOLERANCE
    if state.rough and likelihood == LOGIT:
        share = _ROUGH_SHARE / math.sqrt(state.weight * q.hessian[0, 0]) if state.steps else math.inf
        tolerance = min(max(share, _MODEL_TOLERANCE), _ROUGH_TOLERANCE)
    return max(slack, 1e-8) * tolerance


@inlined
def halve_steps(likelihood: int, train: Training, q: Quadratic, n: int, strength: float, moved: float) -> None:
    """Go back towards the anchor until the objective is no worse than there. Where rows are flat, a step overshoots."""
    state = q.state[0]
    slack = 1e-3 * state.null if likelihood == LOGIT else 1e-9 * state.anchored
    bar = state.anchored + 2 * strength * penalty_of(q, q.anchor) + slack
    for _ in range(_MOST_HALVINGS if likelihood != LOGIT or moved > _LONG_MOVE else 0):
        if state.deviance + 2 * strength * penalty_of(q, q.beta) <= bar:
            break
        for slot in range(state.covered):
            q.beta[slot] = (q.beta[slot] + q.anchor[slot]) / 2
        renew_deviance(likelihood, train, q, n, True)


@helper
def renew_deviance(likelihood: int, train: Training, q: Quadratic, n: int, deviance: bool) -> None:
    """Compute η and the rows' derivatives, and if asked the `deviance`."""
    state, eta = q.state[0], train.rows[ETA][:n]
    predict(train, q.stored[: q.start[state.members]], q.beta, eta)
    if likelihood == LOGIT and not deviance:  # The model's running deviance will do, which saves the logarithms.
        logit_derivatives(eta, train.rows[RESPONSE], train.rows[WEIGHTS], train.derivatives)
    else:
        state.deviance = evaluate(
            likelihood, train.alpha[0], eta, train.rows[RESPONSE], train.rows[WEIGHTS], train.derivatives
        )


@inlined
def _renew_gradient(likelihood: int, train: Training, q: Quadratic, n: int) -> None:
    """Compute the gradient on the working set from the rows' derivatives, and anchor the model there."""
    state = q.state[0]
    slots, state.anchored = q.start[state.members], state.deviance
    if likelihood != GAUSSIAN or not state.covered:  # An exact model has kept it current.
        column_products(train.x, train.every[:slots], train.derivatives[1][:n], q.gradient)
    copy(q.beta[:slots], q.anchor)


@inlined
def renew_curvatures(likelihood: int, train: Training, q: Quadratic, n: int, most_drift: float) -> bool:
    """Give the model the rows' present curvatures if it has none, or if η has drifted; return whether it got them."""
    state, eta, then = q.state[0], train.rows[ETA][:n], train.rows[OLD_ETA][:n]
    if state.covered and likelihood != GAUSSIAN:
        change = train.derivatives[0][:n]
        for i in range(n):
            change[i] = eta[i] - then[i]
        state.drift = largest(change) * math.sqrt(steepness(likelihood))
    if state.covered and not state.drift > most_drift:
        return False
    state.drift = 0.0
    copy(eta, then)
    copy(train.derivatives[2][:n], train.rows[OLD_CURVATURES])
    return True


@inlined
def _renew_hessian(likelihood: int, train: Training, q: Quadratic, n: int, most_drift: float) -> None:
    """Extend the Hessian to new members, or compute all of it if η has drifted."""
    state = q.state[0]
    slots, first = q.start[state.members], state.covered
    if renew_curvatures(likelihood, train, q, n, most_drift):
        first = 0
        forget_inverse(q)
    if first == slots:
        return
    if likelihood == GAUSSIAN:  # Its Hessian does not depend on the response.
        first = min(max(first, state.kept), slots)
    weighted_gram(train.x, train.every[:slots], train.rows[OLD_CURVATURES][:n], first, q.hessian)
    for a in range(first, slots):
        for c in range(a):
            q.hessian[c, a] = q.hessian[a, c]
    bound_curvatures(q)
    state.covered = slots
