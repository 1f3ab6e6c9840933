"""Linear mixed models: scored by maximum likelihood, and reported by REML with Satterthwaite's degrees of freedom."""

from typing import Self

import numpy as np

from modelsel.arrays import Floats, Ints
from modelsel.errors import DataError
from modelsel.kernels.fitting import CONVERGED, FAILED
from modelsel.kernels.likelihoods import GAUSSIAN
from modelsel.models.interface import Derivatives
from modelsel.models.mixed.kernels.laplace import Rows
from modelsel.models.mixed.model import MOST_SHARED, MixedFit, MixedFits, MixedModel, snapped
from modelsel.models.mixed.profiled import CondensedRows, ProfiledDeviance
from modelsel.threads import chunks, lazy

# What a last step may gain in deviance. The deviance is then good to about its power 1.5.
_LOOSE, _USUAL, _CLOSE = 1e-2, 1e-3, 1e-7
_COSTLY = 3e7  # work in one factorisation


class LinearMixedModel(MixedModel):
    """As R's `lmer`. The parameters are those of the response less its offset and `level`, over its `scale`."""

    def dispersion(self, variances: Floats) -> float:
        return float(variances[-1] ** 2)

    @lazy
    def _factor_work(self) -> float:
        layout = self._condensed.layout
        dense = float((np.diff(layout.blocks) ** 3).sum()) / 30 + 3 * float((np.diff(layout.starts) ** 2).sum())
        return dense + 5 * layout.pairs.size + 10 * min(len(self.x), MOST_SHARED) * (layout.z.size + 4 * layout.size)

    def _gain(self, wanted: float, costly: float = _LOOSE) -> float:
        """Where a factorisation takes long, digits that nobody reads are not worth another node."""
        return costly if self._factor_work > _COSTLY else wanted

    def fit_work(self, rank: float) -> float:
        points = (len(self.random.cells) + 1) * (len(self.random.cells) + 2) / 2
        return points * (2000 + rank**3 + self._factor_work / 20)

    @lazy
    def _y(self) -> Floats:
        return (self.outcome.values - self.covariates.offset - self.level) / self.scale

    @lazy
    def _condensed(self) -> CondensedRows:
        return CondensedRows.of(self.random, self.outcome.weights)

    def with_values(self, values: Floats) -> Self:
        model = super().with_values(values)
        vars(model).update(_condensed=self._condensed, x=self.x, reference_columns=self.reference_columns)
        return model

    def rows_at(self, variances: Floats) -> tuple[Rows, Floats, float]:
        random, n, variance = self.random, len(self._y), self.dispersion(variances)
        units = np.append(np.abs(variances[:-1]) + 1, 1 / self.sensitivities)
        weights, none = self.outcome.weights / variance, np.empty((0, n))
        rows = Rows(
            GAUSSIAN, random.layout, random.cells, self.x, none, self._y, weights, np.zeros(n), units, np.empty((3, 0))
        )
        return rows, variances[:-1], self._constant(variances)

    def derivatives(self, places: Ints, values: Floats) -> Derivatives:
        """At the full model's variances, where ℓ is a quadratic that one factorisation gives."""
        (profile, own), variances, used = self._profile_of(places), self.reference.variances, places >= 0
        gram, logdet = profile.gram(variances[:-1] / variances[-1])
        gram /= self.dispersion(variances)
        information, products = (
            gram[own[:, :, None], own[:, None]] * used[:, :, None] * used[:, None],
            gram[-1, own] * used,
        )
        gradient = products - np.vecdot(information, values[:, None])
        squares = gram[-1, -1] - np.vecdot(products + gradient, values)
        return Derivatives(self._constant(variances) - (squares + logdet) / 2, gradient, information)

    def _constant(self, variances: Floats) -> float:
        return -self.outcome.counts.sum() / 2 * np.log(2 * np.pi * self.dispersion(variances) * self.scale**2)

    def _profile_of(self, places: Ints) -> tuple[ProfiledDeviance, Ints]:
        """The deviance over some columns that include these models', and the models' places among those."""
        if len(self.x) <= MOST_SHARED:
            return self._profile, np.ascontiguousarray(places)
        columns = np.unique(places[places >= 0])
        return self._over(self.x[columns]), np.where(places < 0, -1, np.searchsorted(columns, places))

    @lazy
    def _profile(self) -> ProfiledDeviance:
        return self._over(self.x)

    def _over(self, x: Floats) -> ProfiledDeviance:
        return ProfiledDeviance(self.random, self._condensed, np.vstack([x, self._y]), self.outcome.weights)

    @lazy
    def _start(self) -> Floats:
        """The node at which the full model's fit ends, or that of the intercept alone among very many columns."""
        columns = np.flatnonzero(self.reference_columns) if len(self.x) <= MOST_SHARED else np.zeros(1, np.int64)
        profile, places = self._profile_of(columns[None])
        guess = np.arcsinh(self._moment_ratios(self.x[columns]) / profile.units)
        return profile.minimise(places, guess, self._gain(_USUAL)).nodes[0]

    def _moment_ratios(self, x: Floats) -> Floats:
        """Rough roots, from the least-squares residuals' sums in each group, taken out from the coarsest on."""
        weights, random = self.outcome.weights, self.random
        left = self._y - np.linalg.lstsq((x * weights) @ x.T, x @ (weights * self._y))[0] @ x
        ratios = np.zeros(len(random.z))
        for c in reversed(range(len(random.z))):
            codes, z = random.codes[np.searchsorted(random.starts, c, "right") - 1], random.z[c]
            sizes, sums = np.bincount(codes, weights * z * z) + 1e-9, np.bincount(codes, weights * z * left)
            between, total = sums**2 / sizes, weights @ left**2
            noise = max(total - between.sum(), 1e-9 * total + 1e-30) / max(weights.sum() - len(sizes), 1)
            ratios[c] = variance = max((between - noise).sum(), noise * len(sizes) / 10) / sizes.sum()
            left = left - z * (sums / (sizes + noise / variance))[codes]
        return np.sqrt(ratios / noise)[random.cells[:, 0]] * random.diagonal

    def maximise(self, places: Ints, tolerance: float, covariance: bool) -> MixedFits:
        gain = self._gain(_LOOSE if tolerance > 1e-5 else _USUAL)
        at_once = len(places) if len(self.x) <= MOST_SHARED else MOST_SHARED
        parts = [self._maximise(places[c.start : c.stop], gain, covariance) for c in chunks(0, len(places), at_once)]
        return parts[0] if len(parts) == 1 else MixedFits._make(map(np.concatenate, zip(*parts, strict=True)))

    def _maximise(self, places: Ints, gain: float, covariance: bool) -> MixedFits:
        profile, own = self._profile_of(places)
        found = profile.minimise(own, self._start, gain, shared=True)
        weights, n = profile.stencil.weights(found.steps), np.full(len(own), profile.n)
        values, variance, covariances = profile.estimates(own, found.nodes, weights, n, covariance)
        variances = np.column_stack([profile.roots(found.nodes + found.steps), np.ones(len(own))])
        loglik, status = -found.deviance / 2 - n * np.log(self.scale), np.where(found.failed, FAILED, CONVERGED)
        return MixedFits(loglik, status, values, covariances, variances * np.sqrt(variance)[:, None])

    def estimate(self, places: Ints) -> MixedFit:
        profile, own = self._profile_of(places[None])
        k, gain = len(places), self._gain(_CLOSE, _USUAL / 10)
        found = profile.minimise(own, self._start, gain, restricted=True)
        if found.failed[0]:
            raise DataError(
                f"The model fits {self.outcome.name} perfectly within groups, so its variances cannot be estimated."
            )
        # The estimates, and then those at each of the node's points.
        weights = np.vstack([profile.stencil.weights(found.steps), np.eye(len(profile.stencil.offsets))])
        count, degrees = len(weights), max(profile.n - k, 1)
        values, variance, flat = profile.estimates(
            own.repeat(count, axis=0), found.nodes.repeat(count, axis=0), weights, np.full(count, degrees), True
        )
        sizes, vectors = np.linalg.eigh(found.hessian[0] / 2)
        slopes = (profile.stencil.gradient @ vectors[:, sizes > 1e-3] / np.sqrt(sizes[sizes > 1e-3])).T @ flat[1:]
        slopes = np.vstack([slopes, flat[0] * np.sqrt(2 / degrees)]).reshape(-1, k, k)
        variances = np.append(snapped(profile.roots(found.nodes[0] + found.steps[0]), profile.units), 1)
        variances *= np.sqrt(variance[0])
        return MixedFit(places, values[0], flat[0].reshape(k, k), variances, slopes)
