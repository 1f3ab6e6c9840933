"""Mixed models for binomial responses and counts, with or without extra zeros, by Laplace's approximation.

The full model is fitted first, and its quadratic expansion gives every other model a start and an information.
Fixed effects diverge exactly where they do without the groups, so that simpler regression tells separation.
"""

from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np
from scipy.special import logit

from modelsel.arrays import Floats, Ints
from modelsel.kernels.fitting import CONVERGED, FAILED, SEPARATED
from modelsel.models.general.fitting import Quadratic, covariances_of
from modelsel.models.glm.families import FAMILIES, Binomial
from modelsel.models.glm.problem import GLMProblem
from modelsel.models.mixed.kernels.laplace import Rows
from modelsel.models.mixed.model import MOST_SHARED, MixedFit, MixedFits, MixedModel, climb, snapped
from modelsel.threads import lazy

_COLD = 0.6  # a standard deviation, or √α, from which to start
_NEAR_ZERO = 0.4  # units, within which a standard deviation is no start, since zero may be a saddle
_NO_EXTRA_ZEROS = 1e-3
_CLOSE = 1e-9


class _Start(NamedTuple):
    """Where fits start: the variances and zero part, the modes, and the full model's expansion if it has one."""

    first: Floats
    modes: Floats
    information: Floats | None = None
    quadratic: Quadratic | None = None


class _Maxima(NamedTuple):
    """Of several models, in the kernels' order of the parameters. `modes` (1, effects) are the last one's."""

    loglik: Floats
    status: Ints
    points: Floats
    information: Floats
    modes: Floats


class _Plan(NamedTuple):
    """The starts from which every model is fitted, and whether its weights are `Rows.bounded`.

    `full` is the fit with all the columns, where the starts come from its expansion.
    """

    starts: list[_Start]
    bounded: bool = False
    full: _Maxima | None = None


class GeneralisedMixedModel(MixedModel):
    """As R's `glmer`, and `glmmTMB` for the negative binomial, the zero-inflated counts and the other links."""

    _parent: "GeneralisedMixedModel | None" = None  # from which this one was resampled or simulated

    def with_values(self, values: Floats) -> Self:
        model = super().with_values(values)
        model._parent = self
        return model

    def take(self, rows: Ints, counts: Floats, copies: Ints | None = None) -> Self:
        model = super().take(rows, counts, copies)
        model._parent = self
        return model

    def dispersion(self, variances: Floats) -> float:
        return float(variances[-1] ** 2) if self.family.dispersions else 0.0

    def fit_work(self, rank: float) -> float:
        layout, passes = self.random.layout, 1 + self.family.dispersions + len(self.auxiliary_names[:1])
        dense = float((np.diff(layout.blocks) ** 3).sum()) / 8 + 20 * float((np.diff(layout.starts) ** 2).sum())
        return 6 * (len(self.trials) * (100 * passes + 40 * len(layout.pairs) + 2 * rank) + dense)

    def rows_at(self, variances: Floats) -> tuple[Rows, Floats, float]:
        return self._rows, variances, self._constant

    @lazy
    def _constant(self) -> float:
        return float(self.family.loglik(np.zeros(()), self.outcome.values, self.outcome.weights))

    @lazy
    def _rows(self) -> Rows:
        family, y, weights, random = self.family, self.outcome.values, self.outcome.weights, self.random
        mean = float(np.clip(weights @ y / weights.sum(), 1e-3, 0.999 if isinstance(family, Binomial) else np.inf))
        units = random.units(float(family.information(family.link.of(np.array(mean)))) * weights.sum()).clip(max=2)
        distinct = np.empty((3, 0))
        if family.dispersions:
            values, where = np.unique(y, return_inverse=True)
            distinct = np.array([np.log(values + 1e-300), values, np.bincount(where, weights)])
            units = np.append(units, min(mean**-0.5, 1))
        units = np.append(units, 1 / self.sensitivities[self.kernel_order(len(self.sensitivities))])
        zero, offset = np.ascontiguousarray(self.covariates.auxiliary), self.covariates.offset
        y, weights, offset = (np.array(part, float) for part in (y, weights, offset))
        return Rows(family.likelihood, random.layout, random.cells, self.x, zero, y, weights, offset, units, distinct)

    @lazy
    def _plain(self) -> GLMProblem:
        return self.without_groups(self.family if isinstance(self.family, Binomial) else FAMILIES["poisson"])

    @lazy
    def _cold_starts(self) -> list[_Start]:
        """A zero part can have a maximum where many zeros are extra, and one where their groups explain them."""
        variances, zero = np.append(self.random.diagonal, [1.0] * self.family.dispersions), self.covariates.auxiliary
        half = np.clip(np.average(self.outcome.values == 0, weights=self.outcome.weights) / 2, 0.02, 0.5)
        level, modes = np.linalg.lstsq(zero.T, np.ones(len(self.trials)))[0], np.zeros(self.random.layout.size)
        starts = [_Start(np.append(_COLD * variances, logit(half) * level), modes)]
        return [*starts, _Start(np.append(3 * _COLD * variances, logit(0.01) * level), modes)] if len(zero) else starts

    @lazy
    def _plan(self) -> _Plan:
        shared, count = self.reference_columns & (len(self.x) <= MOST_SHARED), self.variance_count
        columns, cold = np.flatnonzero(shared | (np.arange(len(shared)) == 0))[None], self._cold_starts
        full = self._from_parent(columns) or self._best(columns, _Plan(cold), _CLOSE, True)
        if bounded := bool(self.auxiliary_names and full.status[0] == FAILED):
            full = self._best(columns, _Plan(cold, bounded), _CLOSE, True)
        if full.status[0] != CONVERGED:
            return _Plan(cold, bounded)
        first, units, modes = full.points[0, : len(cold[0].first)].copy(), self._rows.units[:count], full.modes[0]
        near_zero = (cold[0].first[:count] > 0) & (np.abs(first[:count]) < _NEAR_ZERO * units)
        first[:count][near_zero] = _NEAR_ZERO * units[near_zero]
        if np.abs(first[count:] @ self.covariates.auxiliary).max() > logit(1 - _NO_EXTRA_ZEROS):
            return _Plan([_Start(np.append(first[:count], own.first[count:]), modes) for own in cold], bounded)
        if not shared.all():
            return _Plan([_Start(first, modes)], bounded)
        padded, own = np.pad(full.information[0], (0, 1)), slice(len(first), None)
        quadratic = Quadratic(padded[own, own], padded[own, own] @ np.append(full.points[0, own], 0))
        return _Plan([_Start(first, modes, padded, quadratic)], bounded, full)

    def _from_parent(self, columns: Ints) -> _Maxima | None:
        """A fit that starts from the parent's variances and information. With a zero part it could miss a maximum."""
        if self.auxiliary_names or not (self._parent and self._parent._plan.full):
            return None
        start = self._parent._plan.starts[0]._replace(modes=np.zeros(self.random.layout.size), quadratic=None)
        found = self._best(columns, _Plan([start]), _CLOSE, True)
        return found if found.status[0] == CONVERGED else None

    def _best(self, columns: Ints, plan: _Plan, tolerance: float, exact: bool) -> _Maxima:
        """Each model's highest maximum from the plan's starts."""
        if plan.full and columns.shape == (1, len(self.x)):
            return _Maxima._make(map(np.copy, plan.full))
        rows = self._rows._replace(bounded=plan.bounded)
        best, *others = (self._climb(rows, columns, start, tolerance, exact) for start in plan.starts)
        for other in others:
            higher = (other.status != FAILED) & ((best.status == FAILED) | (other.loglik > best.loglik))
            for whole, part in zip(best, other, strict=True):
                whole[higher[-len(whole) :]] = part[higher[-len(whole) :]]
        return best

    def _climb(self, rows: Rows, columns: Ints, start: _Start, tolerance: float, exact: bool) -> _Maxima:
        count, first = len(columns), len(start.first)
        size, separated = first + columns.shape[1], np.zeros(count, bool)
        if start.information is None:
            information = np.zeros((count, size, size))
        else:
            at = np.hstack([np.tile(np.arange(first), (count, 1)), np.where(columns < 0, -1, first + columns)])
            information = start.information[at[:, :, None], at[:, None]]
        if start.quadratic is not None:
            beta = start.quadratic.maxima(columns)
        else:
            plain = self._plain.fit(self._masks(columns))
            beta = np.take_along_axis(np.nan_to_num(plain.coefficients), columns, axis=1) * (columns >= 0)
            separated = plain.separated
        points = np.hstack([np.tile(start.first, (count, 1)), beta])
        gradients = np.empty(points.shape)
        loglik, status, modes = climb(
            rows, columns, points, information, gradients, tolerance, start.modes, exact=exact
        )
        status[separated & ((status == CONVERGED) | ((loglik > -np.inf) & (not self.auxiliary_names)))] = SEPARATED
        return _Maxima(loglik, status, points, information, modes[None])

    def _masks(self, columns: Ints) -> np.ndarray:
        masks = np.zeros((len(columns), len(self.x) + 1), bool)
        np.put_along_axis(masks, columns, True, axis=1)
        return np.ascontiguousarray(masks[:, :-1])

    def maximise(self, places: Ints, tolerance: float, covariance: bool) -> MixedFits:
        columns, tolerance = self.columns_of(places), float(np.clip(tolerance / 10, _CLOSE, 1e-4))
        loglik, status, points, information, _ = self._best(columns, self._plan, tolerance, covariance)
        if len(again := np.flatnonzero(status == FAILED)):
            retried = self._best(
                columns[again], _Plan(self._cold_starts, bool(self.auxiliary_names)), tolerance, covariance
            )
            loglik[again], status[again], points[again], information[again], _ = retried
        count, order = self.variance_count, np.argsort(self.kernel_order(places.shape[1]))
        covariances = self._covariances(points, np.nan_to_num(information))[:, order[:, None], order]
        used, flat = places >= 0, np.zeros((len(places), places.shape[1] ** 2))
        flat[np.arange(flat.shape[1]) < used.sum(axis=1)[:, None] ** 2] = covariances[used[:, :, None] & used[:, None]]
        return MixedFits(loglik + self._constant, status, points[:, count + order], flat, points[:, :count])

    def _covariances(self, points: Floats, information: Floats) -> Floats:
        """Of the fixed effects, allowing for the variances being estimated, except in directions that are flat."""
        count, units = self.variance_count, self._rows.units
        scales = (units[:count] + np.abs(points[:, :count]) / 2)[:, None]
        sizes, vectors = np.linalg.eigh(information[:, :count, :count] * scales * scales.mT)
        cross = information[:, count:, :count] * scales @ vectors
        fixed = (
            information[:, count:, count:] - (cross * (sizes > 0.05)[:, None] / sizes.clip(0.05)[:, None]) @ cross.mT
        )
        zero = np.arange(len(self.auxiliary_names))
        fixed[:, zero, zero] = np.abs(fixed[:, zero, zero]) + 1e-7 / units[count + zero] ** 2
        return covariances_of(fixed)

    def estimate(self, places: Ints) -> MixedFit:
        found, k = self.maximise(places[None], _CLOSE, True), len(places)
        separated = bool(found.status[0] == SEPARATED)
        if separated:
            found = self._with_firth_rows(self.columns_of(places)).maximise(places[None], _CLOSE, True)
        variances = snapped(found.variances[0], self._rows.units[: self.variance_count])
        covariance = found.covariances[0].reshape(k, k)
        return MixedFit(places, found.values[0], covariance, variances, np.empty((0, k, k)), separated)

    def _with_firth_rows(self, columns: Ints) -> "GeneralisedMixedModel":
        """Each row gains half an event, and half of the other outcome, times its leverage without the groups.

        That makes every estimate finite, and with no variance between groups it gives Firth's.
        """
        plain, outcome = self._plain, self.outcome
        beta = np.nan_to_num(plain.finite_coefficients(plain.fit(self._masks(columns[None]))))
        root = np.sqrt(plain.weights * plain.family.information(plain.eta(beta)[0]))
        leverage = (np.linalg.qr((self.x[columns] * root).T)[0] ** 2).sum(axis=1)
        weights = outcome.weights + leverage * isinstance(self.family, Binomial)
        values = (outcome.weights * outcome.values + leverage / 2) / weights
        if self.auxiliary_names:  # A zero that may be an extra one has to stay a zero, so only a few are changed.
            values = np.where(leverage > 2 * leverage.mean(), values, outcome.values)
        model = self.with_outcome(replace(outcome, values=values, weights=weights))
        vars(model)["_plan"] = _Plan(self._cold_starts, self._plan.bounded)
        return model
