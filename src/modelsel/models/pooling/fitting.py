"""Fit models to every imputation, and combine their estimates and deviances."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from modelsel.arrays import Flags, Floats, Ints
from modelsel.kernels.fitting import CONVERGED, FAILED, SEPARATED
from modelsel.models.general.fitting import covariances_of, places_of, wald_statistics
from modelsel.models.pooling.rules import Deviances
from modelsel.models.problem import Fits, Problem
from modelsel.threads import chunks

_NUMBERS_AT_ONCE = 2e6
_STEPS = 6  # of Newton's method on the baseline parameters, which start close


class PooledFits(NamedTuple):
    """`fits` has the mean estimates, and covariances and Wald statistics by Rubin's rules, with any dispersion in."""

    fits: Fits
    deviances: Deviances


def fit_pooled(parts: Sequence[Problem], masks: Flags, *, wald: bool = False, covariance: bool = False) -> PooledFits:
    """`Deviances.excess` is that of the likelihood's quadratic expansion, which a separated imputation cannot upset."""
    space, count = parts[0].space, len(masks)
    widest = int((masks @ space.widths).max(initial=0))
    fits = Fits.blank(masks, parts[0].parameters, widest if covariance else 0)
    excess = np.zeros(count)
    for chunk in chunks(0, count, _NUMBERS_AT_ONCE / (len(parts) * (widest**2 + parts[0].parameters + 1))):
        own = slice(chunk.start, chunk.stop)
        excess[own] = _fill(Fits._make(field[own] for field in fits), parts, masks[own], wald)
    return PooledFits(fits, Deviances(fits.deviance, excess, fits.rank))


@np.errstate(all="ignore")  # A failed fit has no estimates.
def _fill(out: Fits, parts: Sequence[Problem], masks: Flags, wald: bool) -> Floats:
    """Fill in the pooled fits, and return their excess deviances."""
    first, m, models = parts[0], len(parts), np.arange(len(masks))[:, None]
    each = [part.fit(masks, covariance=True) for part in parts]
    estimates, deviance = np.array([one.coefficients for one in each]), np.array([one.deviance for one in each])
    failed, separated = np.any([(one.failed, one.separated) for one in each], axis=0)
    # A parameter that any imputation aliases is left out.
    present = ~np.isnan(estimates).any(axis=0)
    out.deviance[:] = np.where(failed, np.inf, first.as_deviance(deviance).mean(axis=0))
    out.status[:] = np.where(failed, FAILED, np.where(separated, SEPARATED, CONVERGED))
    out.alpha[:] = np.mean([one.alpha for one in each], axis=0)
    out.coefficients[:] = estimates.mean(axis=0)
    out.df[:] = np.min([one.df for one in each], axis=0)
    places = places_of(present)
    if not places.size:
        return np.zeros(len(masks))

    pairs = (places[:, :, None] >= 0) & (places[:, None] >= 0)
    within = np.zeros(pairs.shape)
    for one in each:
        within += _covariances(one, places) * _dispersions(first, one)[:, None, None] / m
    within = np.where(pairs & np.isfinite(within), within, 0)
    gaps = np.moveaxis(np.nan_to_num(estimates - out.coefficients)[:, models, places] * (places >= 0), 0, 2)
    total = within + (1 + 1 / m) / (m - 1) * gaps @ gaps.mT
    if wald:
        values = np.where(places >= 0, out.coefficients[models, places], 0)
        out.wald[:] = wald_statistics(first.space, present, values, total)
    if out.covariance.size:
        out.covariance[np.arange(out.covariance.shape[1]) < present.sum(axis=1)[:, None] ** 2] = total[pairs]

    slopes = slice(len(first.shifts), None)
    squares = (covariances_of(within[:, slopes, slopes]) @ gaps[:, slopes] * gaps[:, slopes]).sum(axis=1)
    if first.least_squares:
        squares = first.total * np.log1p(squares / np.maximum(first.n - out.rank, 1)[:, None])
    return np.nan_to_num(squares.mean(axis=1))


def _covariances(fits: Fits, places: Ints) -> Floats:
    """(models, k, k), at unit dispersion, of the parameters at these `places`. The padding has any values."""
    present = ~np.isnan(fits.coefficients)
    at = np.take_along_axis(present.cumsum(axis=1) - 1, places, axis=1)
    rows = at * present.sum(axis=1, keepdims=True) + fits.covariance.shape[1] * np.arange(len(at))[:, None]
    return fits.covariance.take(rows[:, :, None] + at[:, None], mode="clip")


def _dispersions(problem: Problem, fits: Fits) -> Floats:
    if problem.least_squares:
        return fits.deviance / np.maximum(problem.n - fits.rank, 1)
    return fits.dispersion


def exact_deviances(parts: Sequence[Problem], mask: Flags) -> Deviances:
    """One model's, with the likelihood itself at the pooled coefficients. As in mice, each keeps its own baseline."""
    parts = [part.with_tolerance(1e-3) for part in parts]
    pooled, deviances = fit_pooled(parts, mask[None])
    if not pooled.converged[0] or not pooled.rank[0]:
        return deviances
    places, size = np.flatnonzero(~np.isnan(pooled.coefficients[0])), len(parts[0].shifts)
    held, first = [], np.zeros(1, np.int64)
    for part in parts:
        fits = part.fit(mask[None])
        own = np.flatnonzero(~np.isnan(fits.coefficients[0]))
        highest = part.derivatives(first, own, fits.coefficients[:, own], fits.alpha).loglik[0]
        values, reached = pooled.coefficients[:, places], -np.inf
        values[0, :size] = fits.coefficients[0, :size]
        for _ in range(_STEPS):
            (loglik,), (gradient,), information = part.derivatives(first, places, values, fits.alpha)
            if not loglik > reached:
                break
            reached = loglik
            values[0, :size] += covariances_of(information[:, :size, :size])[0] @ gradient[:size]
        held.append(part.as_deviance(fits.deviance + 2 * (highest - reached)))
    return deviances._replace(excess=np.mean(held, axis=0) - deviances.own)
