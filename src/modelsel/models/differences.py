"""Derivatives of a log-likelihood from its rows' log densities alone."""

from collections.abc import Callable

import numpy as np

from modelsel.arrays import Floats, Ints

LogDensities = Callable[[Floats], Floats]  # from (points, parameters) to (points, rows)

_CHANGE = 1e-3  # in the most sensitive row's log density; it balances rounding against the higher derivatives
_CELLS = 2**16  # points × rows in one call, which then works within the processor's cache
_FAR = 1.0  # below the maximum, in the mean log density


@np.errstate(all="ignore")
def near_maximum(log_densities: LogDensities, weights: Floats, point: Floats, places: Ints) -> Floats:
    """The `point`, or if that fits far worse, a rough maximum over the parameters at `places`.

    Far from the maximum, the `largest_slopes` can be wrong by orders of magnitude, and differences then measure only
    rounding. A point that is not far is kept, since a maximum on a boundary has no slopes at all.
    """
    from scipy import optimize

    def moved(values: Floats) -> Floats:
        other = point.copy()
        other[places] = values
        return other

    def mean_deviance(values: Floats) -> float:
        deviance = -2 * np.average(log_densities(moved(values)[None])[0], weights=weights)
        return float(deviance) if np.isfinite(deviance) else np.inf

    if not len(places) or (first := mean_deviance(point[places])) == np.inf:
        return point
    found = optimize.minimize(mean_deviance, point[places], method="Powell", options={"xtol": 1e-2, "ftol": 1e-3})
    return moved(found.x) if first - found.fun > 2 * _FAR else point


@np.errstate(all="ignore")
def largest_slopes(log_densities: LogDensities, point: Floats) -> Floats:
    """(parameters,): the steepest slope of any row's log density along each parameter, or 1 where none is seen."""
    centre, slopes = log_densities(point[None])[0], np.ones(len(point))
    block = max(_CELLS // len(centre), 1)
    for first in range(0, len(point), block):
        places = np.arange(first, min(first + block, len(point)))
        h = 1e-6 * np.maximum(np.abs(point[places]), 1)
        moved = np.tile(point, (len(places), 1))
        moved[np.arange(len(places)), places] += h
        slopes[places] = np.abs(log_densities(moved) - centre).max(axis=1) / h
    return np.where(np.isfinite(slopes) & (slopes > 0), slopes, 1.0)


def central_differences(
    log_densities: LogDensities, weights: Floats, point: Floats, places: Ints, slopes: Floats
) -> tuple[float, Floats, Floats]:
    """The log-likelihood at `point`, and its gradient and information in the parameters at `places`.

    `slopes` are those parameters' `largest_slopes`, which set the steps. Rows are differenced before they are summed,
    which keeps the rounding of a large sum out of the result.
    """
    k, centre, h = len(places), log_densities(point[None])[0], _CHANGE / slopes
    if not k:
        return float(centre @ weights), np.zeros(0), np.zeros((0, 0))
    axes = np.zeros((k, len(point)))
    axes[np.arange(k), places] = h
    a, b = np.tril_indices(k, -1)
    moves = np.concatenate([axes, 2 * axes, axes[a] + axes[b]])
    block = max(_CELLS // len(weights), 1)
    parts = np.split(point + np.concatenate([moves, -moves]), range(block, 2 * len(moves), block))
    above, below = np.split(np.concatenate([(log_densities(part) - centre) @ weights for part in parts]), 2)
    odd, even = above - below, above + below
    hessian = np.diag(even[:k])
    hessian[a, b] = hessian[b, a] = (even[2 * k :] - even[a] - even[b]) / 2
    return float(centre @ weights), (8 * odd[:k] - odd[k : 2 * k]) / (12 * h), -hessian / np.outer(h, h)
