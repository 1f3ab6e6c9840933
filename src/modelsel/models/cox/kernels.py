"""Cox's partial likelihood with Efron's ties, and its derivatives.

With risks r = w·exp(η), an event time has the sum S of r over its risk set, the sum D over its d events, and their mean
weight m. It adds Σ w·η − m·Σ log(S − D·l/d) to the log-likelihood, for l from 0 to d − 1. The information is
X′·diag(expected events)·X less a weighted cross-product of the risk sets' mean columns, which has one more row for each
tied time. Where rows leave the risk set, its sum is a difference, which is added up afresh if it has lost its digits.

The lasso's path is here too, since a cached kernel goes stale only with its own file. It is followed on a quadratic
model over a working set of terms, as in `kernels.lasso`, by glmnet's conventions (Simon et al. 2011).
"""

import math
from typing import NamedTuple

import numpy as np

from modelsel.arrays import Floats, Ints
from modelsel.kernels.compiling import helper, inlined, kernel
from modelsel.kernels.descent import (
    Quadratic,
    Quadratics,
    add_members,
    bound_curvatures,
    descend,
    extrapolate,
    forget_inverse,
    move_to_proposal,
    penalty_of,
    quadratic_at,
)
from modelsel.kernels.elementary import exp, log
from modelsel.kernels.lasso import LEAST_MIXING, PENALTIES
from modelsel.kernels.linalg import add_columns, column_products, copy, distance, dot, fill, weighted_gram
from modelsel.kernels.screening import FEWEST_AT_ONCE, MULTIPLIER, Screen, likely_terms, round_columns, start_bounds
from modelsel.models.cox.risk_sets import RiskSets, Weights, Workspace

_CANCELLED = 1e-5  # A difference that is a smaller share of its terms has too few digits.
_WIDEST = 300.0  # the range of η that one level serves
_LEAST_GAIN, _MOST_EXPLAINED, _FEWEST_PENALTIES = 1e-3, 0.99, 5  # glmnet's rules for the end of a Cox path
_SWEEP_TOLERANCE, _MODEL_TOLERANCE = 3e-10, 1e-3
_MOST_REFRESHES = _MOST_HALVINGS = 50


@kernel
def derivatives(
    sets: RiskSets,
    weights: Weights,
    x: Floats,
    offset: Floats,
    places: Ints,
    values: Floats,
    work: Workspace,
    loglik: Floats,
    gradient: Floats,
    information: Floats,
) -> None:
    """For each model's columns `places` (models, k), padded with −1. The outputs must come as zeros."""
    for model in range(len(places)):
        k = 0
        while k < places.shape[1] and places[model, k] >= 0:
            k += 1
        columns = places[model][:k]
        copy(offset, work.eta)
        add_columns(x, columns, values[model], work.eta)
        loglik[model] = _log_likelihood(sets, weights, work)
        _residuals(sets, weights, work)
        column_products(x, columns, work.residuals, gradient[model])
        _information(sets, x, columns, 0, work, information[model])


@kernel
def evaluate(sets: RiskSets, weights: Weights, work: Workspace) -> float:
    """The log-likelihood at `work.eta`. The workspace is left with the hazards and the residuals."""
    loglik = _log_likelihood(sets, weights, work)
    _residuals(sets, weights, work)
    return loglik


@kernel
def log_likelihoods(sets: RiskSets, weights: Weights, eta: Floats, work: Workspace, out: Floats) -> None:
    """At each of the linear predictors `eta` (models, n)."""
    for model in range(len(eta)):
        copy(eta[model], work.eta)
        out[model] = _log_likelihood(sets, weights, work)


@inlined
def _at(values: Floats, places: Ints, i: int) -> float:
    """values[places[i]]. An unsigned index spares the test for a negative one."""
    return values[np.uint64(places[np.uint64(i)])]


@helper
def _log_likelihood(sets: RiskSets, weights: Weights, work: Workspace) -> float:
    eta, risks, inverse, logs = work.eta, work.risks, work.inverse, work.logs
    _set_levels(sets, weights, work)
    loglik = 0.0
    for i in range(len(eta)):
        risks[i] = weights.rows[i] * exp(eta[i] - work.levels[i])
        loglik += weights.events[i] * (eta[i] - work.levels[i])
    _running_sums(sets, work.ones, work, work.sums)
    if len(sets.leavers):
        for t in range(len(logs)):
            work.cancelled[t] = work.sums[t] < _CANCELLED * _at(work.running, sets.joined, t)
        _fresh_sums(sets, work.ones, work, work.sums)
    for t in range(len(logs)):
        total = max(work.sums[t], 1e-305)
        inverse[t] = 1 / total if weights.ties[t] > 0 else 0.0
        logs[t] = weights.ties[t] * log(total)
    for t in range(len(logs)):
        work.hazard[t], work.spread[t] = weights.means[t] * inverse[t], weights.means[t]
    for a in range(len(sets.tied)):
        _efron(sets, weights, work, a)
    return loglik - dot(weights.means, logs)


@inlined
def _set_levels(sets: RiskSets, weights: Weights, work: Workspace) -> None:
    """Measure risks from the largest η or, where that would make some vanish, from the largest in each risk set."""
    eta, top, bottom = work.eta, -np.inf, np.inf
    for i in range(len(eta)):
        top, bottom = eta[i] if eta[i] > top else top, eta[i] if eta[i] < bottom else bottom
    fill(work.levels, top)
    copy(sets.goes_on, work.carry)
    copy(sets.continues, work.decay)
    if top - bottom < _WIDEST or len(sets.leavers):
        return
    first, level = 0, bottom
    for t in range(len(sets.joined)):
        previous = level = level if sets.goes_on[first] else bottom
        for i in range(first, sets.joined[t]):
            level = max(level, eta[i]) if weights.rows[i] > 0 else level
        fill(work.levels[first : sets.joined[t]], level)
        if sets.goes_on[first]:
            work.carry[first] = work.decay[t - 1] = exp(previous - level)
        first = sets.joined[t]


@helper
def _running_sums(sets: RiskSets, column: Floats, work: Workspace, sums: Floats) -> None:
    """Σ risk·column over each risk set, and then over the events of each tied time."""
    risks, running, gone, times = work.risks, work.running, work.gone, len(sets.joined)
    total = 0.0
    for pair in range(len(risks) // 2):  # Each total waits for the one before, so it takes two rows at a time.
        even, odd = np.uint64(2 * pair), np.uint64(2 * pair + 1)
        first, second = risks[even] * column[even], risks[odd] * column[odd]
        running[odd] = total * work.carry[even] + first
        total = total * (work.carry[even] * work.carry[odd]) + (first * work.carry[odd] + second)
        running[np.uint64(2 * pair + 2)] = total
    if len(risks) % 2:
        running[-1] = total * work.carry[len(risks) - 1] + risks[-1] * column[len(risks) - 1]
    total = 0.0
    for i in range(len(sets.leavers)):
        gone[i + 1] = total = total * sets.leavers_go_on[i] + _at(risks, sets.leavers, i) * _at(column, sets.leavers, i)
    for t in range(times):
        sums[t] = _at(running, sets.joined, t) - _at(gone, sets.left, t)
    for a in range(len(sets.tied)):
        t = sets.tied[a]
        sums[times + a] = running[sets.joined[t]] - running[sets.before[t]] * work.carry[sets.before[t]]


@helper
def _fresh_sums(sets: RiskSets, column: Floats, work: Workspace, sums: Floats) -> None:
    """Redo the `_running_sums` of the times that are marked as cancelled, row by row."""
    a = 0
    for t in range(len(sets.joined)):
        is_tied = a < len(sets.tied) and sets.tied[a] == t
        if work.cancelled[t]:
            total = events = 0.0
            for i in range(sets.joined[t] - 1, -1, -1):
                total += work.risks[i] * column[i] if sets.earlier[i] > t else 0.0
                events = total if i >= sets.before[t] else events
                if not sets.goes_on[i]:
                    break
            sums[t] = total
            if is_tied:
                sums[len(sets.joined) + a] = events
        a += is_tied


@inlined
def _efron(sets: RiskSets, weights: Weights, work: Workspace, a: int) -> None:
    """Correct the terms of one tied time, whose events each leave the risk set by degrees."""
    t = sets.tied[a]
    ties, mean, inverse = max(weights.ties[t], 1.0), weights.means[t], work.inverse[t]
    share = min(work.sums[len(work.logs) + a] * inverse, 1.0)
    logs, hazard, spared, squares, mixed, event_squares = 0.0, 1.0, 0.0, 1.0, 0.0, 0.0
    for gone in range(1, int(ties)):
        fraction = gone / ties
        rest = 1 - fraction * share
        u = 1 / rest
        logs, hazard, spared = logs + log(rest), hazard + u, spared + fraction * u
        squares, mixed, event_squares = squares + u * u, mixed + fraction * u * u, event_squares + (fraction * u) ** 2
    work.logs[t] += logs
    work.hazard[t], work.spared[t], work.blend[t] = mean * hazard * inverse, mean * spared * inverse, mixed / squares
    work.spread[t], work.spread[len(work.logs) + a] = mean * squares, mean * (event_squares - mixed * mixed / squares)


@helper
def _residuals(sets: RiskSets, weights: Weights, work: Workspace) -> None:
    cumulative, total = work.cumulative, 0.0
    for t in range(len(work.hazard) - 1, -1, -1):
        cumulative[t] = total = total * work.decay[t] + work.hazard[t]
    for i in range(len(work.risks)):
        hazard = _at(cumulative, sets.latest, i) - _at(cumulative, sets.earlier, i)
        if hazard < _CANCELLED * _at(cumulative, sets.earlier, i):
            hazard = 0.0
            for t in range(sets.latest[i], sets.earlier[i]):
                hazard += work.hazard[t]
        work.expected[i] = work.risks[i] * (hazard - _at(work.spared, sets.latest, i) * (weights.events[i] > 0))
        work.residuals[i] = weights.events[i] - work.expected[i]


@helper
def _information(sets: RiskSets, x: Floats, columns: Ints, first: int, work: Workspace, out: Floats) -> None:
    """Its rows and columns from `first` on. The workspace must still have the means of the earlier columns."""
    k = len(columns)
    for a in range(first, k):
        _risk_set_means(sets, x[columns[a]], work, work.means[a])
    weighted_gram(x, columns, work.expected, first, out)
    weighted_gram(work.means, work.every[:k], work.spread, first, work.products)
    for a in range(first, k):
        for b in range(a + 1):
            out[a, b] = out[b, a] = out[a, b] - work.products[a, b]


@inlined
def _risk_set_means(sets: RiskSets, column: Floats, work: Workspace, means: Floats) -> None:
    times = len(work.inverse)
    _running_sums(sets, column, work, means)
    if len(sets.leavers):
        _fresh_sums(sets, column, work, means)
    for t in range(times):
        means[t] *= work.inverse[t]
    for a in range(len(sets.tied)):
        t = sets.tied[a]
        means[times + a] *= work.inverse[t]
        means[t] -= work.blend[t] * means[times + a]


class Lasso(NamedTuple):
    """Minimise −ℓ + λ·Σ (mixing·factor_t·‖β_t‖ + ½·(1 − mixing)·ridge_t·‖β_t‖²). Term 0 is forced."""

    x: Floats  # (columns, n)
    offset: Floats
    start: Ints  # term t has the columns start[t]:start[t + 1]
    factors: Floats  # by term; infinite for one that stays out
    ridges: Floats
    mixing: float
    ratio: float  # of each λ to the one before
    saturated: float  # the greatest ℓ that any η approaches
    screen: Screen  # of `x`, for the terms outside the working set


@kernel
def lasso_path(
    sets: RiskSets,
    weights: Weights,
    lasso: Lasso,
    quadratics: Quadratics,
    now: Workspace,
    then: Workspace,
    strengths: Floats,
    path: Floats,
) -> int:
    """Write the penalties and the estimates `path` (steps, columns), which comes as zeros; return the steps taken.

    That is 0 if there are too few slots. The workspace `then` stays at the η of the Hessian, so that it can grow.
    With room for more than 100 penalties the path does not end early.
    """
    q = quadratic_at(quadratics, 0)
    round_columns(lasso.screen, lasso.x, 0)
    state, strength = q.state[0], 1e100  # The first penalty lets in the forced columns alone.
    state.members = state.covered = 0
    state.overflow, state.ridge = False, 1 - lasso.mixing
    state.null = _deviance(sets, weights, lasso, q, now)
    for t in range(len(lasso.factors)):
        lasso.screen.terms[0, MULTIPLIER, t] = 1 / lasso.factors[t] if t else 0.0
        if t == 0 or (lasso.mixing == 0 and lasso.factors[t] < np.inf):
            _admit(lasso, q, t)
    explained = (0.0, 0.0, 0.0, 0.0)  # at the last four penalties
    for step in range(len(strengths)):
        extrapolate(q, lasso.ratio if step > 1 else 0.0)
        state.deviance -= 2 * move_to_proposal(q)
        _solve(sets, weights, lasso, q, now, then, strength, 1.0 if step else 1e-8)
        if state.overflow:
            return 0
        if step == 0:
            strength = start_bounds(lasso.screen, 0, lasso.x, lasso.start, now.residuals)
            strength /= max(lasso.mixing, LEAST_MIXING)
        strengths[step] = max(strength, 1e-300)
        for slot in range(state.covered):
            path[step, q.columns[slot]] = q.beta[slot]
        latest = state.null - state.deviance
        spent = latest - explained[0] < _LEAST_GAIN * latest or latest > _MOST_EXPLAINED * state.null
        if spent and step + 1 >= _FEWEST_PENALTIES and lasso.mixing > 0 and len(strengths) <= PENALTIES:
            return step + 1
        if not (strengths[0] > 1e-9 * state.null and state.deviance > 1e-9):  # Nothing is left to explain.
            return step + 1
        strength, explained = strength * lasso.ratio, (explained[1], explained[2], explained[3], latest)
    return len(strengths)


@inlined
def _solve(
    sets: RiskSets,
    weights: Weights,
    lasso: Lasso,
    q: Quadratic,
    now: Workspace,
    then: Workspace,
    strength: float,
    slack: float,
) -> None:
    """Descend and renew the model in turn, until it is accurate at its own solution."""
    state, checked = q.state[0], False
    for attempt in range(_MOST_REFRESHES):
        solved = state.covered > 0
        if solved:
            state.deviance -= 2 * descend(q, strength, slack * _SWEEP_TOLERANCE * abs(state.null) + 1e-300)
        moved = distance(q.beta[: state.covered], q.anchor)
        # The model's error in η is a small multiple of this.
        if checked and moved * (state.drift + 3 * moved) < slack * _MODEL_TOLERANCE:
            return
        bar = state.anchored + 2 * strength * penalty_of(q, q.anchor) + 1e-6 * state.null
        for _ in range(_MOST_HALVINGS):
            state.deviance = _deviance(sets, weights, lasso, q, now)
            if not solved or state.deviance + 2 * strength * penalty_of(q, q.beta) <= bar:
                break
            for slot in range(state.covered):
                q.beta[slot] = (q.beta[slot] + q.anchor[slot]) / 2
        _residuals(sets, weights, now)
        count, due = 0, strength * lasso.mixing
        if slack == 1.0 and due > 0:
            count = likely_terms(lasso.screen, 0, lasso.x, lasso.start, now.residuals, due, lasso.ratio)[0]
        checked = count < FEWEST_AT_ONCE  # Otherwise some that are due may have been left out.
        for a in range(count):
            _admit(lasso, q, lasso.screen.listed[0, a])
        if state.overflow:
            return
        state.anchored = state.deviance
        column_products(lasso.x, q.columns[: q.start[state.members]], now.residuals, q.gradient)
        copy(q.beta[: q.start[state.members]], q.anchor)
        # The dearer a Hessian is beside a gradient, the longer it serves, unless progress is slow.
        most_drift = min(0.15 * math.sqrt(state.covered), 2.0) if attempt < 3 else 0.0
        _renew_hessian(sets, weights, lasso, q, now, then, most_drift)


@helper
def _deviance(sets: RiskSets, weights: Weights, lasso: Lasso, q: Quadratic, work: Workspace) -> float:
    copy(lasso.offset, work.eta)
    used = 0
    for slot in range(q.state[0].covered):
        q.moving[used], q.proposal[used] = q.columns[slot], q.beta[slot]
        used += q.beta[slot] != 0.0
    add_columns(lasso.x, q.moving[:used], q.proposal, work.eta)
    return 2 * (lasso.saturated - _log_likelihood(sets, weights, work))


@helper
def _admit(lasso: Lasso, q: Quadratic, t: int) -> None:
    """Add a term to the working set, or else record that there are too few slots."""
    state, first, width = q.state[0], q.start[q.state[0].members], lasso.start[t + 1] - lasso.start[t]
    state.overflow |= first + width > len(q.beta)
    if not state.overflow:
        add_members(q, lasso.start[t], width, lasso.mixing * lasso.factors[t], state.ridge * lasso.ridges[t])


@inlined
def _renew_hessian(
    sets: RiskSets, weights: Weights, lasso: Lasso, q: Quadratic, now: Workspace, then: Workspace, most_drift: float
) -> None:
    """Extend the Hessian to new members, or compute all of it if η has drifted."""
    state, slots, drift = q.state[0], q.start[q.state[0].members], 0.0
    for i in range(len(now.eta)):
        drift = max(drift, abs(now.eta[i] - then.eta[i]))
    state.drift, first = (drift, state.covered) if state.covered and drift <= most_drift else (0.0, 0)
    if first == 0:
        forget_inverse(q)
        copy(now.eta, then.eta)
        _log_likelihood(sets, weights, then)
        _residuals(sets, weights, then)
    _information(sets, lasso.x, q.columns[:slots], first, then, q.hessian)
    bound_curvatures(q)
    state.covered = slots
