"""The `Problem` of mixed models, whose folds and resamples take whole groups."""

from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from modelsel.arrays import Flags, Floats, Ints
from modelsel.kernels.fitting import FAILED
from modelsel.models.description import Description
from modelsel.models.folding import TRACE, simulated_folds
from modelsel.models.general.fitting import Quadratic, places_of, wald_statistics
from modelsel.models.general.problem import ModelProblem
from modelsel.models.glm.families import Binomial
from modelsel.models.interface import Model
from modelsel.models.mixed.conditional import Conditional
from modelsel.models.mixed.evidence import Evidence, Levels
from modelsel.models.mixed.model import MixedFit, MixedModel
from modelsel.models.mixed.overdispersion import Pearson, may_be_overdispersed
from modelsel.models.problem import DesignEffects, Fits

_WORK_AT_ONCE, _NUMBERS_AT_ONCE = 3e8, 2e6
_FEW_DF = 30  # below which BIC reports a term of noise a third more often than it means to


@dataclass(frozen=True, eq=False)
class MixedProblem(ModelProblem):
    """Its models fit themselves, since each fit has its own variances."""

    models: tuple[MixedModel, ...]
    _evidence: dict[int, Evidence] = field(default_factory=dict)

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

    def evidence(self, b: int) -> Evidence:
        """Data set b's reference model, and what follows from it."""
        if b not in self._evidence:
            shared = len(self.x) == 1 and b > 0
            levels = self.evidence(0).levels if shared else Levels.of(self.models[b])
            self._evidence[b] = Evidence(self, b, self.models[b], levels)
        return self._evidence[b]

    def design_effects(self, b: int) -> DesignEffects:
        return self.evidence(b).effects

    def least_drops(self, b: int, chi_squared: Floats, inflation: Floats) -> Floats:
        return self.evidence(b).least_drops(chi_squared, inflation)

    def few_groups(self) -> list[int]:
        return np.flatnonzero((self.design_effects(0).df < _FEW_DF) & (self.space.widths > 0)).tolist()

    @property
    def may_be_overdispersed(self) -> bool:
        return may_be_overdispersed(self.models[0])

    def overdispersion(self) -> float:
        pearson = self.evidence(0).reference.pearson if self.may_be_overdispersed else None
        return pearson.inflation if pearson and pearson.excessive else 1.0

    def pearson_scale(self, fits: Fits) -> Floats:
        if not self.may_be_overdispersed:
            return np.ones(len(self))
        return np.array([self._pearson(fits, b).scale for b in range(len(self))])

    def pearson_statistic(self, fits: Fits) -> tuple[float, float] | None:
        pearson = self._pearson(fits, 0) if self.may_be_overdispersed else None
        return pearson and (pearson.statistic, pearson.df)

    def noise_of(self, fits: Fits) -> float:
        if self.may_be_overdispersed:
            return self._pearson(fits, 0).dispersion
        return self.models[0].dispersion(self._with_variances(fits, 0).variances)

    def _pearson(self, fits: Fits, b: int) -> Pearson:
        return Pearson.of(self.models[b], self._with_variances(fits, b))

    def _with_variances(self, fits: Fits, b: int) -> MixedFit:
        """Data set b's fit again, since `Fits` keep no variances."""
        return self.models[b].estimate(self.evidence(b).places(fits.df[b] > 0))

    def at_variances(self, fits: Sequence[MixedFit]) -> Self:
        """The problem whose derivatives and simulations take each data set's variances from these fits."""
        models = tuple(map(copy, self.models))
        for model, fit in zip(models, fits, strict=True):
            vars(model)["reference"] = fit
        return replace(self, models=models)

    def simulate(self, coefficients: Floats, dispersion: float, streams: Sequence[np.random.Generator]) -> Self:
        """With new effects for every group. `dispersion` is read only where the family has none of its own."""
        model, pairs = self.models[0], zip(streams, coefficients, strict=True)
        models = [model.simulate(own, random, dispersion) for random, several in pairs for own in several]
        for drawn in models:
            vars(drawn).update(x=model.x, sensitivities=model.sensitivities, reference_columns=model.reference_columns)
        problem = self.of(self.columns, models, simulated_folds(streams, len(self.counts), self.clusters))
        vars(problem)["independent"] = self.independent
        return problem

    def divergence(
        self, true: Floats, fitted: Floats, dispersion: float, streams: Sequence[np.random.Generator]
    ) -> Floats:
        """For a typical group, whose effects are zero. With extra zeros, it is that of the other counts."""
        gaps = np.empty(fitted.shape[:2])
        for b, model in enumerate(self.models):
            eta = model.fixed_part(np.vstack([true[b], fitted[b]]), model.covariates) / model.scale
            counted = 1 - model.extra_zeros(true[b, None], model.covariates)[0]
            gaps[b] = model.family.divergence(eta[0], eta[1:], dispersion) @ (counted * self.weights)
        return np.fmin(gaps, 1e100)

    def conditional_penalty(self, b: int, masks: Flags) -> Floats:
        model, sets = self.models[b], np.full(len(masks), b)
        fits, penalties = self.fit(masks, sets), np.full(len(masks), np.inf)
        for m in np.flatnonzero(~fits.failed):
            fit = model.estimate(np.flatnonzero(~np.isnan(fits.coefficients[m])))
            penalties[m] = Conditional(model, fit).caic - fits.deviance[m]
        return penalties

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
        self._note_failures(masks[loglik == -np.inf])
        return -2 * loglik / self.total
