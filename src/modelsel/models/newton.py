"""Fit many models of one class at once, by Newton's method with step halving.

Let λ² be the Newton decrement, and call a step's reach the most that any one parameter's part in it could change a
row's log density. While the reach is small the curvature is nearly constant, so the maximum is close to ℓ + λ²/2, and
below ℓ + λ². If the reach stays large while λ² vanishes by a steady factor, the likelihood is monotone: it has only a
supremum, which is close to ℓ + λ².

Where the information is not positive definite, a step uses the sizes of its eigenvalues, so that it still climbs.
"""

from typing import NamedTuple

import numpy as np

from modelsel.arrays import Flags, Floats, Ints
from modelsel.kernels.fitting import CONVERGED, FAILED
from modelsel.kernels.fitting import SEPARATED as MONOTONE
from modelsel.models import newton_kernels as kernels
from modelsel.models.damped_newton import NewtonStep, damped_newton
from modelsel.models.interface import Derivatives, Model
from modelsel.models.newton_kernels import RIDGE, SHORT, VANISHED

_FIRTH_TOLERANCE = 3e-5  # in standard errors
_SHARES = 0.5 ** np.arange(24)[:, None]  # of the way along a line


class Maxima(NamedTuple):
    """The fits of several models.

    Attributes
    ----------
    loglik : (models,), the maximum; the supremum if MONOTONE; the best seen if FAILED.
    values : (models, k), the parameters at the models' places, and zero in the padding.
    information : (models, k, k), from just before the last short step, and zero in the padding.
    status : (models,), CONVERGED, MONOTONE or FAILED.
    """

    loglik: Floats
    values: Floats
    information: Floats
    status: Ints


def cold_starts(model: Model, places: Ints) -> Floats:
    """The class's own start for the baseline parameters, and zero for every coefficient."""
    return np.append(model.start_parameters, 0.0)[places]


def maximise(model: Model, places: Ints, starts: Floats | None = None, *, tolerance: float = 1e-6) -> Maxima:
    """Maximise the likelihoods of the models with parameters at these `places` (models, k), padded with −1.

    Parameters
    ----------
    starts : (models, k). One that is worse than the cold start, or from which the fit fails, gives way to that.
    tolerance : the decrement at which to stop. The log-likelihood is then good to about its power 1.5, and the
        information to its square root, so 1e-3 serves for scores and 1e-10 for standard errors.
    """
    cold = cold_starts(model, places)
    if starts is None or not places.size:
        maxima = _climb(model, places, cold, tolerance)
    else:
        floor = model.start_loglik - 1e-9 * abs(model.start_loglik)
        maxima = _climb(model, places, np.where(places < 0, 0.0, starts), tolerance, floor)
        if len(again := np.flatnonzero(maxima.status == FAILED)):
            for whole, part in zip(maxima, _climb(model, places[again], cold[again], tolerance), strict=True):
                whole[again] = part
    return _leave_plateaus(model, places, maxima, tolerance) if model.may_diverge else maxima


@np.errstate(all="ignore")
def firth(model: Model, places: Ints) -> Maxima:
    """Firth's estimates, which maximise ℓ + ½ log det of the observed information and are finite if ℓ is monotone.

    The determinant leaves out the parameters that may run to a boundary. As two thresholds meet it would grow
    without limit, so with thresholds it is that of the coefficients' profile information. The result has the plain ℓ
    and information. Where the information is lost to rounding before the maximum, the estimates stop there.
    """

    def climb(places: Ints, starts: Floats) -> tuple[Floats, Flags]:
        return damped_newton(lambda some, values: _firth_step(model, places[some], values), starts, _FIRTH_TOLERANCE)

    values, reached = climb(places, cold_starts(model, places))
    # The information need not be definite at the cold start, but it is somewhere on the way to the supremum.
    for m in np.flatnonzero(~reached):
        own = places[[m]]
        cold, supremum = cold_starts(model, own), maximise(model, own).values
        for share in np.linspace(0.1, 0.9, 9):
            retried, arrived = climb(own, cold + share * (supremum - cold))
            if arrived[0]:
                values[m], reached[m] = retried[0], True
                break
    if model.outcome.events is not None:
        suprema = maximise(model, places).values
        for m in np.arange(len(places)):
            own = places[[m]]
            start = _higher_on_the_way(model, own[0], values[m], suprema[m])
            if start is not None:
                retried, arrived = climb(own, start[None])
                if arrived[0]:
                    values[m], reached[m] = retried[0], True
    loglik, _, information = model.derivatives(places, values)
    return Maxima(loglik, values, information, np.where(reached, CONVERGED, FAILED))


def _higher_on_the_way(model: Model, places: Ints, values: Floats, supremum: Floats) -> Floats | None:
    """The best point from zero through a penalised maximum to the supremum of ℓ, if any is above that maximum.

    Where the gaps between a column's values differ by orders of magnitude, the penalised partial likelihood has a
    maximum for each order, and a climb from zero may end at any of them.
    """
    points = np.vstack([values, values + _SHARES * (supremum - values), _SHARES * values])
    loglik, _, information = model.derivatives(np.tile(places, (len(points), 1)), points)
    used = np.flatnonzero(places >= 0)
    sizes = np.linalg.eigvalsh(np.nan_to_num(information[:, used[:, None], used]))
    penalised = np.nan_to_num(loglik + np.log(sizes).sum(axis=1) / 2, nan=-np.inf)
    best = penalised.argmax()
    return points[best] if penalised[best] > penalised[0] + 1e-3 else None


def _firth_step(model: Model, places: Ints, values: Floats) -> NewtonStep:
    """A step that ignores the penalty's curvature."""
    value, gradient, information = model.derivatives(places, values)
    for m, (own, point) in enumerate(zip(places, values, strict=True)):
        penalty, slope = _jeffreys(model, own, point, information[m])
        value[m] += penalty
        gradient[m] += slope
    return _bounded_step(Derivatives(value, gradient, information), values, np.append(model.sensitivities, 0.0)[places])


@np.errstate(all="ignore")
def profile_loglik(model: Model, places: Ints, row: Floats, value: float) -> float:
    """The supremum of ℓ over the parameters at these `places` (k,) for which row·parameters has this `value`."""
    free = np.linalg.qr(row[:, None], mode="complete")[0][:, 1:]
    origin, scales = cold_starts(model, places) + value * row / (row @ row), model.sensitivities[places] @ np.abs(free)

    def step_at(_: Ints, moves: Floats) -> NewtonStep:
        loglik, gradient, information = model.derivatives(places[None], origin + moves @ free.T)
        return _bounded_step(Derivatives(loglik, gradient @ free, free.T @ information @ free), moves, scales)

    moves = damped_newton(step_at, np.zeros((1, len(row) - 1)), 1e-3)[0]
    return float(step_at(places, moves).value[0])


def _bounded_step(derivatives: Derivatives, values: Floats, scales: Floats) -> NewtonStep:
    """Newton's step, with a size in standard errors. It is cut short where the curvature has all but vanished."""
    value, gradient, information = derivatives
    outside = ~np.isfinite(value + gradient.sum(axis=1) + information.sum(axis=(1, 2)))
    value[outside], gradient[outside], information[outside] = -np.inf, 0.0, 0.0
    step = newton_steps(gradient, information)[0]
    farthest, reach = ((np.abs(part) * scales).max(axis=1, initial=0) for part in (values, step))
    step *= np.minimum(1, (10 + farthest) / reach)[:, None]
    return NewtonStep(value, gradient, step, np.sqrt(np.abs(np.vecdot(gradient, step))))


@np.errstate(all="ignore")
def _leave_plateaus(model: Model, places: Ints, maxima: Maxima, tolerance: float) -> Maxima:
    """Climb again from any higher point along a direction in which a fit has hardly any curvature.

    A mixture's likelihood has plateaus, where one component has taken over some rows and the other ignores them.
    """
    used = (places >= 0) & ~_at_boundary(model, places)
    units = used / model.sensitivities[places]
    scaled = maxima.information * units[:, :, None] * units[:, None] / model.outcome.weights.mean()
    scaled[:, *np.diag_indices(places.shape[1])] += ~used
    for m in np.flatnonzero(np.linalg.eigvalsh(scaled)[:, 0] < 1e-4):
        sizes, vectors = np.linalg.eigh(scaled[m])
        lengths = np.outer(2.0 ** np.arange(7), [-1, 1]).reshape(-1, 1, 1)
        points = (maxima.values[m] + lengths * vectors.T[sizes < 1e-4] * units[m]).reshape(-1, places.shape[1])
        whole = np.zeros((len(points), len(model.sensitivities) + 1))
        whole[:, places[m]] = points
        # The nearest of the higher points still has curvature to steer by.
        gains = np.nan_to_num(model.log_densities(whole[:, :-1]) @ model.outcome.weights - maxima.loglik[m], nan=-1)
        if gains.max(initial=0) > 1e-3:
            start = points[[np.argmax(gains > gains.max() / 2)]]
            found = _climb(model, places[[m]], start, tolerance)
            for part, new in zip(maxima, found, strict=True):
                part[m] = new[0]
    return maxima


def _jeffreys(model: Model, places: Ints, values: Floats, information: Floats) -> tuple[float, Floats]:
    """½ log det of one model's information, or −∞ unless that is positive definite, and its gradient."""
    if not np.isfinite(information).all():
        return -np.inf, np.zeros(len(places))
    present = np.flatnonzero(places >= 0)
    kept = np.flatnonzero((places >= 0) & ~_at_boundary(model, places))
    # Far out the information changes slowly, and a step that did not grow with the values would measure its rounding.
    h = 1e-3 * np.maximum(1 / model.sensitivities[places[present]], np.abs(values[present]) / 5)
    moves = np.eye(len(places))[present] * h[:, None]
    nearby = model.derivatives(np.tile(places, (2 * len(h), 1)), np.concatenate([values + moves, values - moves]))
    changes = np.subtract(*np.split(nearby.information, 2)) / (2 * h[:, None, None])
    penalty, slope = 0.0, np.zeros(len(places))
    blocks = [(0.5, kept), (-0.5, np.arange(len(model.baseline)))] if model.has_thresholds else [(0.5, kept)]
    for power, block in blocks:
        sizes, vectors = np.linalg.eigh(information[np.ix_(block, block)])
        if not (sizes > 0).all():
            return -np.inf, slope
        penalty += power * np.log(sizes).sum()
        slope[present] += power * np.einsum(
            "ab,jab->j", (vectors / sizes) @ vectors.T, changes[:, block[:, None], block]
        )
    return penalty, slope


def _at_boundary(model: Model, places: Ints) -> Flags:
    """Which places hold a parameter that may diverge harmlessly."""
    flags = np.zeros(len(model.sensitivities) + 1, bool)
    flags[list(model.may_diverge)] = True
    return flags[places]


def _joint_reach(model: Model, places: Ints, step: Floats) -> float:
    """A step's reach through the linear predictors, in which long moves of nearly collinear columns cancel."""
    first, (x, offset, _), slopes = len(model.baseline), model.covariates, model.sensitivities
    move = np.zeros((1, len(slopes)))
    move[0, places[places >= 0]] = step[places >= 0]
    sizes = np.abs(x).max(axis=1).repeat(len(model.equations))
    per_unit = (slopes[first:][sizes > 0] / sizes[sizes > 0]).max(initial=0)
    change = np.abs(model.linear_predictors(move, model.covariates) - offset).max()
    return max(per_unit * change, np.abs(move[0] * slopes)[:first].max(initial=0))


def _is_flat(model: Model, places: Ints, information: Floats) -> bool:
    """Whether some direction changes the rows' predictors but has no curvature, as after a leap towards a supremum."""
    kept = np.flatnonzero((places >= 0) & ~_at_boundary(model, places))
    scales = model.sensitivities[places[kept]]
    sizes, vectors = np.linalg.eigh(information[np.ix_(kept, kept)] / np.outer(scales, scales))
    reach = _joint_reach(model, places[kept], vectors[:, 0] / scales)
    return bool(reach > SHORT and sizes[0] < VANISHED * reach**2 * model.outcome.weights.min())


def newton_steps(gradient: Floats, information: Floats) -> tuple[Floats, Flags]:
    """The steps (models, k), and whether each information is positive definite where it is not zero."""
    steps, definite = np.empty(gradient.shape), np.empty(len(gradient), bool)
    if kernels.cholesky_steps(gradient, information, np.eye(gradient.shape[1]), steps, definite):
        others = np.flatnonzero(~definite)
        matrix = information[others]
        diagonal = np.einsum("mkk->mk", matrix)
        diagonal += RIDGE * diagonal + (diagonal == 0)
        scales = np.abs(diagonal) ** -0.5
        sizes, vectors = np.linalg.eigh(matrix * scales[:, :, None] * scales[:, None, :])
        along = np.einsum("mab,ma->mb", vectors, gradient[others] * scales) / np.maximum(np.abs(sizes), RIDGE)
        steps[others], definite[others] = np.einsum("mab,mb->ma", vectors, along) * scales, sizes[:, 0] > -1e-7
    return steps, definite


@np.errstate(all="ignore")  # A trial point may lie where the likelihood is not defined.
def _climb(model: Model, places: Ints, starts: Floats, tolerance: float, floor: float = -np.inf) -> Maxima:
    """Newton's method from these starts. A fit whose start is below `floor` fails at once."""
    count, k = places.shape
    maxima = Maxima(np.empty(count), np.empty((count, k)), np.empty((count, k, k)), np.empty(count, np.int64))
    vectors, numbers, doubts = np.zeros((count, 5, k)), np.zeros((count, 3)), np.zeros(count, np.int64)
    vectors[:, kernels.POINT] = vectors[:, kernels.TRIAL] = starts
    vectors[:, kernels.SCALES] = scales = np.append(model.sensitivities, 0.0)[places]
    vectors[:, kernels.BOUNDED_SCALES] = scales * ~_at_boundary(model, places) if model.may_diverge else scales
    numbers[:, kernels.LOGLIK], running, passes = floor, np.arange(count), 0
    while len(running):
        value, gradient, information = model.derivatives(places[running], vectors[running, kernels.TRIAL])
        found = value, gradient, information, *newton_steps(gradient, information)
        running = running[: kernels.advance(passes, tolerance, running, *found, vectors, numbers, doubts, *maxima)]
        passes += 1
    for m in np.flatnonzero(doubts | (maxima.status == MONOTONE)):
        own, point = places[m], vectors[m, kernels.POINT]
        if doubts[m] == kernels.STUCK:
            maxima.information[m] = model.derivatives(own[None], point[None]).information[0]
            continue
        step = vectors[m, kernels.STEP] * ~_at_boundary(model, own)
        if maxima.status[m] == MONOTONE and _joint_reach(model, own, step) >= SHORT:
            maxima.values[m] = point
        else:
            flat = doubts[m] == kernels.FAR and _is_flat(model, own, maxima.information[m])
            maxima.status[m] = MONOTONE if flat else CONVERGED
    return maxima
