"""The `Problem` of mixed models, whose folds and resamples take whole groups."""

from dataclasses import replace
from typing import Self

import numpy as np

from modelsel.arrays import Flags, Floats, Ints
from modelsel.kernels.fitting import FAILED
from modelsel.models.folding import TRACE
from modelsel.models.general.fitting import Quadratic, places_of, wald_statistics
from modelsel.models.general.problem import ModelProblem
from modelsel.models.glm.families import Binomial
from modelsel.models.interface import Model
from modelsel.models.mixed.conditional import Conditional
from modelsel.models.mixed.model import MixedModel
from modelsel.models.problem import Description, Fits

_WORK_AT_ONCE, _NUMBERS_AT_ONCE = 3e8, 2e6


class MixedProblem(ModelProblem):
    """Its models fit themselves, since each fit has its own variances."""

    models: tuple[MixedModel, ...]

    @property
    def description(self) -> Description:
        plain = self.models[0].without_groups(self.models[0].family).description
        predicted, events = plain.predicted, plain.events
        return (
            super()
            .description._replace(link=plain.link, scale=plain.scale, predicted=predicted, events=events)
            ._replace(baseline="an intercept and the random effects")
        )

    @property
    def dispersions(self) -> int:
        return self.models[0].variance_count

    @property
    def clusters(self) -> Ints:
        return self.models[0].random.clusters

    @property
    def categorical(self) -> bool:
        return isinstance(self.models[0].family, Binomial)

    @property
    def continuous(self) -> bool:
        return self.models[0].family.gaussian

    @property
    def events(self) -> float:
        return self.models[0].without_groups(self.models[0].family).events

    def conditional(self, mask: Flags | None = None) -> Conditional:
        """The groups' effects under one model of the first data set, by default the full one."""
        model = self.models[0]
        if mask is None:
            return Conditional(model, model.reference)
        return Conditional(model, model.estimate(np.flatnonzero(self._present(mask[None], np.zeros(1, np.int64))[0])))

    def fit_work(self, rank: float) -> float:
        return self.models[0].fit_work(rank)

    def step_work(self, rank: float) -> float:
        return 5e6 + 8 * self.fit_work(rank)

    def _quadratic(self, b: int) -> None:
        return None

    def _models_at_once(self, rank: float) -> float:
        return min(_WORK_AT_ONCE / self.fit_work(rank), _NUMBERS_AT_ONCE / (rank + self.dispersions) ** 2)

    def _fill(
        self, fits: Fits, rows: Ints, model: Model, present: Flags, start: Quadratic | None, wald: bool, keep: bool
    ) -> None:
        assert isinstance(model, MixedModel)
        places = places_of(present)
        exact = keep or (wald and (len(rows) == 1 or model.family.gaussian))
        found = model.maximise(places, self.tolerance, exact)
        fits.deviance[rows], fits.status[rows] = (
            np.where(found.status == FAILED, np.inf, -2 * found.loglik),
            found.status,
        )
        coefficients = np.full(present.shape, np.nan)
        coefficients[present] = found.values[places >= 0]
        fits.coefficients[rows] = coefficients
        if keep:
            fits.covariance[rows, : found.covariances.shape[1]] = found.covariances
        if wald:
            used, covariances = places >= 0, np.tile(np.eye(places.shape[1]), (len(rows), 1, 1))
            filled = np.arange(found.covariances.shape[1]) < used.sum(axis=1)[:, None] ** 2
            covariances[used[:, :, None] & used[:, None]] = found.covariances[filled]
            fits.wald[rows] = wald_statistics(self.space, present, found.values, covariances)

    def finite_coefficients(self, fits: Fits, sets: Ints | None = None) -> Floats:
        coefficients = fits.coefficients.copy()
        for m in np.flatnonzero(fits.separated):
            places = np.flatnonzero(~np.isnan(coefficients[m]))
            coefficients[m, places] = self.models[m if sets is None else sets[m]].estimate(places).values
        return coefficients

    def _take(self, rows: Ints, counts: Floats, b: int = 0, folds: Ints | None = None) -> Self:
        """A cluster that is drawn twice becomes two clusters."""
        draws = np.maximum(np.floor(counts / self.counts[rows] + 1e-9), 1).astype(np.int64)
        source = rows.repeat(draws)
        copies = np.arange(len(source)) - (draws.cumsum() - draws).repeat(draws)
        model = self.models[b].take(source, (counts / draws).repeat(draws), copies)
        return replace(self.of(self.columns, [model], folds), source=source)

    def with_weights(self, weights: Floats) -> Self:
        model = self.models[0]
        return self.of(self.columns, [model.with_outcome(replace(model.outcome, weights=weights))], self.folds)

    def with_traces(self, rows: Self) -> Self:
        assert self.source is not None
        counts = TRACE * rows.counts + np.bincount(self.source, self.counts, len(rows.counts))
        return rows._take(np.arange(len(counts)), counts)

    def _held_out_deviance(self, b: int, masks: Flags, fold: Ints) -> Floats:
        """That of the held-out groups, whose effects are not known, at each fit's own variances."""
        model, loglik = self.models[b], np.zeros(len(masks))
        for held in np.unique(fold):
            kept, left = np.flatnonzero(fold != held), np.flatnonzero(fold == held)
            training, testing = self._take(kept, self.counts[kept], b), model.take(left, self.counts[left])
            present = training._present(masks, np.zeros(len(masks), np.int64))
            places, parameters = places_of(present), np.zeros(present.shape)
            found = training.models[0].maximise(places, self.tolerance, False)
            parameters[present] = found.values[places >= 0]
            scores = [testing.condition(*own)[0] for own in zip(parameters, found.variances, strict=True)]
            loglik += np.where(found.status == FAILED, -np.inf, np.nan_to_num(scores, nan=-np.inf))
        return -2 * loglik / self.total
