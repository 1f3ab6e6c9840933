"""The `Problem` of any `Model`. A deviance is −2ℓ, and ranks are those of the design's columns."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Protocol, Self, runtime_checkable

import numpy as np

from modelsel.arrays import Flags, Floats, Ints
from modelsel.kernels.fitting import FAILED
from modelsel.models import newton
from modelsel.models.description import Description
from modelsel.models.design_effects import DesignEffects, WorkingResiduals
from modelsel.models.folding import (
    TRACE,
    Resolution,
    deal,
    draw_clusters,
    draw_counts,
    observation_rows,
    simulated_folds,
)
from modelsel.models.general import scores
from modelsel.models.general.fitting import Quadratic, covariances_of, places_of, wald_statistics
from modelsel.models.glm.families import GAUSSIAN
from modelsel.models.glm.problem import GLMProblem, as_glm
from modelsel.models.interface import Derivatives, Model
from modelsel.models.problem import LASSO, SIMULATION, Fits, Problem
from modelsel.models.space import Space
from modelsel.models.survey.correlation import copula_correlation, correlated_model
from modelsel.models.survey.effects import design_effects
from modelsel.models.survey_design import Survey
from modelsel.threads import chunks, lazy

_TOLERANCE = 1e-6
_ROUNDING = 1e-9  # in a column of unit variance
_NUMBERS_AT_ONCE = 4e5
_LEAST_INFORMATION = 1e-6  # on a parameter that may diverge, in units of a row's log density
_BOUNDLESS = 100.0  # a standard error in those units
# The full model's fit pays for itself in better starts if it has few parameters, or a fair number and many submodels.
_FEW_PARAMETERS, _MOST_PARAMETERS, _MANY_MODELS = 40, 100, 4


@runtime_checkable
class HasLassoPath(Protocol):
    """A model class with penalised paths, as `Cox.lasso_path` describes them."""

    def lasso_path(
        self, widths: Ints, folds: Ints, factors: Floats | None, mixing: float, steps: int
    ) -> tuple[Floats, Floats, Floats, Floats]: ...


@dataclass(frozen=True, eq=False)
class ModelProblem(Problem):
    """A `Model` for each data set. They are of one class, and have the same numbers of rows and of parameters."""

    models: tuple[Model, ...]
    design_space: Space
    space: Space
    x: Floats
    y: Floats
    weights: Floats
    counts: Floats
    offset: Floats
    folds: Ints | None = None
    source: Ints | None = None  # of a fold or a resample, the rows that were taken
    tolerance: float = _TOLERANCE
    _quadratics: dict[int, Quadratic | None] = field(default_factory=dict)
    _full_fits: dict[tuple[bytes, float], Fits] = field(default_factory=dict)
    _failures: set[bytes] = field(default_factory=set)
    survey: Survey | None = field(default=None, kw_only=True)

    @classmethod
    def of(cls, columns: Space, models: Sequence[Model], folds: Ints | None = None) -> Self:
        """`columns` has each term's number of columns, with one for an intercept in term 0."""
        first = models[0]
        widths = columns.widths * len(first.equations)
        widths[0] += len(first.baseline) - len(first.equations)
        designs = [first] if all(model.covariates.x is first.covariates.x for model in models) else models
        x = np.ones((len(designs), 1 + len(first.covariates.x), len(first.outcome.values)))
        x[:, 1:] = [model.covariates.x for model in designs]
        y, outcome = np.array([model.outcome.values for model in models], float), first.outcome
        space, offset = replace(columns, widths=widths), first.covariates.offset
        return cls(tuple(models), columns, space, x, y, outcome.weights, outcome.counts, offset, folds)

    @property
    def description(self) -> Description:
        model = self.models[0]
        predicted = "Probability" if self.categorical else "Mean of {}"
        if model.outcome.events is not None:
            predicted = "Prediction" if model.baseline else "Relative hazard"
        scale = f"the log {model.ratio.removesuffix(' ratio')}" if model.ratio else "the linear predictor"
        baseline = "its baseline parameters" if model.baseline else "a baseline hazard"
        return Description(model.name, model.title, "", model.ratio, model.assumption, scale, predicted, baseline)

    @property
    def abilities(self) -> frozenset[str]:
        model = self.models[0]
        has = {SIMULATION: type(model).simulate is not Model.simulate, LASSO: isinstance(model, HasLassoPath)}
        return frozenset(ability for ability in has if has[ability])

    @property
    def columns(self) -> Space:
        return self.design_space

    @property
    def equations(self) -> tuple[str, ...]:
        return self.models[0].equations

    @property
    def shifts(self) -> Floats:
        return self.models[0].shifts

    @lazy
    def _nobs(self) -> Ints:
        return np.array([model.nobs for model in self.models])

    @property
    def nobs(self) -> Ints:
        return self._nobs

    @property
    def events(self) -> float:
        if self.categorical:
            return float(self.n - np.bincount(self.y[0].astype(int), self.counts).max())
        return self.models[0].nobs

    @property
    def categorical(self) -> bool:
        return bool(self.levels)

    @property
    def levels(self) -> tuple[str, ...]:
        return self.models[0].outcome.levels

    @property
    def continuous(self) -> bool:
        return bool((self.y % 1).any())

    @property
    def discrete(self) -> bool:
        return self.categorical or self.models[0].discrete

    @property
    def partial_likelihood(self) -> bool:
        return self.models[0].partial_likelihood

    def uncensored(self, b: int) -> Floats | None:
        events = self.models[b].outcome.events
        return None if events is None else events.copy()

    def loglik(self, deviance: Floats) -> Floats:
        return -deviance / 2

    def fit_work(self, rank: float) -> float:
        return 20 * (self.x.shape[2] + 150) * (rank * (rank + 12) / 4 + 20)

    def step_work(self, rank: float) -> float:
        by_differences = type(self.models[0]).derivatives is Model.derivatives
        return (5e6 + 8 * self.fit_work(rank)) * (rank if by_differences else 1)

    def with_tolerance(self, factor: float) -> Self:
        problem = replace(self, tolerance=factor * self.tolerance)
        vars(problem).update(linear=self.linear, independent=self.independent)
        return problem

    @lazy
    def linear(self) -> GLMProblem:
        """Least squares on each design, which tells the ranks. Strata take up all that is constant within them."""
        x, y, model = self.x, np.zeros((len(self.x), self.x.shape[2])), self.models[0]
        if model.outcome.events is not None and len(model.covariates.auxiliary):
            x, strata = x.copy(), model.covariates.auxiliary[0]
            for stratum in np.unique(strata):
                x[:, 1:, strata == stratum] -= x[:, 1:, strata == stratum].mean(axis=2, keepdims=True)
            x[np.abs(x).max(axis=2) < _ROUNDING] = 0
        return GLMProblem(GAUSSIAN, self.columns, x, y, self.weights, self.counts, y[0])

    @lazy
    def independent(self) -> bool:
        return self.linear.independent

    def _present(self, masks: Flags, sets: Ints) -> Flags:
        """(models, parameters): those that each model has, and that are not aliased."""
        if self.independent:
            return masks[:, self.space.owners]
        columns, model = ~np.isnan(self.linear.fit(masks, self.designs(sets)).coefficients[:, 1:]), self.models[0]
        baseline = np.ones((len(masks), len(model.baseline)), bool)
        return np.hstack([baseline, columns.repeat(len(model.equations), axis=1)])

    def added_ranks(self, masks: Flags, sets: Ints | None = None) -> Ints:
        if self.independent:
            return masks * self.space.widths
        sets = np.zeros(len(masks), np.int64) if sets is None else sets
        return self.space.by_term(self._present(masks, sets).astype(float)).astype(np.int64)

    def fit(self, masks: Flags, sets: Ints | None = None, *, wald: bool = False, covariance: bool = False) -> Fits:
        sets = np.zeros(len(masks), np.int64) if sets is None else sets
        if self.parameters > _FEW_PARAMETERS or len(masks) != len(self) or not masks.all():
            return self._fit(masks, sets, wald, covariance)
        if (key := (sets.tobytes(), self.tolerance)) not in self._full_fits:  # Many methods ask for them.
            self._full_fits[key] = self._fit(masks, sets, True, True)
        return Fits._make(map(np.copy, self._full_fits[key]))

    def _fit(self, masks: Flags, sets: Ints, wald: bool, covariance: bool) -> Fits:
        present = self._present(masks, sets)
        ranks = present.sum(axis=1)
        fits = Fits.blank(masks, self.parameters, ranks.max(initial=0) if covariance else 0)
        fits.df[:] = self.added_ranks(masks, sets)
        for b in np.unique(sets).tolist():
            own = np.flatnonzero(sets == b)
            own = own[np.argsort(ranks[own], kind="stable")]  # Models of like rank need little padding.
            quadratic = self._quadratic(b) if len(own) >= _MANY_MODELS or self.parameters <= _FEW_PARAMETERS else None
            for chunk in chunks(0, len(own), self._models_at_once(max(ranks[own].mean(), 1))):
                self._fill(fits, own[chunk], self.models[b], present[own[chunk]], quadratic, wald, covariance)
        self._note_failures(masks[fits.failed])
        return fits

    def _note_failures(self, masks: Flags) -> None:
        self._failures.update(mask.tobytes() for mask in masks)

    @property
    def failed_masks(self) -> Flags:
        return np.frombuffer(bytearray().join(sorted(self._failures)), bool).reshape(-1, len(self.space))

    def _models_at_once(self, rank: float) -> float:
        return _NUMBERS_AT_ONCE / (self.x.shape[2] * rank)

    def _fill(
        self, fits: Fits, rows: Ints, model: Model, present: Flags, start: Quadratic | None, wald: bool, keep: bool
    ) -> None:
        """Fit models of one data set into these `rows` of the fits, and `keep` their covariances if asked."""
        places = places_of(present)
        found = newton.maximise(model, places, start.maxima(places) if start else None, tolerance=self.tolerance)
        fits.deviance[rows] = np.where(found.status == FAILED, np.inf, -2 * found.loglik)
        fits.status[rows] = found.status
        models, columns = present.nonzero()
        fits.coefficients[rows[models], columns] = found.values[places >= 0]
        if not (places.size and (wald or keep)):
            return
        covariances = covariances_of(found.information)
        if wald:
            fits.wald[rows] = wald_statistics(self.space, present, found.values, covariances)
        if keep:
            for row, rank, matrix in zip(rows, present.sum(axis=1), covariances, strict=True):
                fits.covariance[row, : rank**2] = matrix[:rank, :rank].ravel()

    def _quadratic(self, b: int) -> Quadratic | None:
        if b not in self._quadratics and 0 < self.parameters <= min(_MOST_PARAMETERS, self.nobs[b] / 3):
            every = self._present(self.full_model, np.array([b]))
            self._quadratics[b] = Quadratic.of(self.models[b], every)
        return self._quadratics.get(b)

    def finite_coefficients(self, fits: Fits, sets: Ints | None = None) -> Floats:
        coefficients = fits.coefficients.copy()
        for m in np.flatnonzero(fits.separated):
            places = places_of(~np.isnan(coefficients[[m]]))
            coefficients[m, places[0]] = newton.firth(self.models[m if sets is None else sets[m]], places).values[0]
        return coefficients

    def information(self, b: int, coefficients: Floats, places: Ints, alpha: float = 0.0) -> Floats:
        return self.models[b].derivatives(places[None], coefficients[places][None]).information[0]

    def derivatives(
        self, sets: Ints, places: Ints, values: Floats, alpha: Floats, *, loglik: bool = True
    ) -> Derivatives:
        """A parameter that has run to its boundary has no information, and is given enough to be solved for."""
        parts = []
        for b, own in zip(sets.tolist(), values, strict=True):
            model = self.models[b]
            parts.append(model.derivatives(places[None], own[None]))
            loose = np.flatnonzero(np.isin(places, model.may_diverge))
            parts[-1].information[0, loose, loose] += _LEAST_INFORMATION * model.sensitivities[places[loose]] ** 2
        return Derivatives._make(map(np.concatenate, zip(*parts, strict=True)))

    def row_scores(self, b: int, coefficients: Floats, places: Ints, alpha: float = 0.0) -> Floats:
        return scores.row_scores(self.models[b], coefficients, places)

    def working_residuals(self, b: int, coefficients: Floats, alpha: float = 0.0) -> WorkingResiduals:
        """Every observation is taken to have the same information, which is the mean of their squared scores."""
        residuals = scores.predictor_scores(self.models[b], coefficients) / np.sqrt(self.weights)
        information = (residuals**2).sum(axis=1, keepdims=True) / self.total + 1e-300
        return WorkingResiduals(residuals / np.sqrt(information), self.weights * information.mean(), 1.0)

    def design_effects(self, b: int) -> DesignEffects | None:
        return self._design_effects[b] if self.survey else None

    @lazy
    def _design_effects(self) -> list[DesignEffects]:
        return [design_effects(self, b) for b in range(len(self))]

    def profile_deviance(self, row: Floats) -> Callable[[float], float]:
        places = np.flatnonzero(self._present(self.full_model, np.zeros(1, np.int64))[0])
        return lambda value: -2 * newton.profile_loglik(self.models[0], places, row[places], value)

    def at_boundary(self, mask: Flags) -> tuple[str, ...]:
        model = self.models[0]
        if not model.may_diverge:
            return ()
        fits = self.fit(mask[None], covariance=True)
        variances = np.abs(fits.covariance[0, :: fits.rank[0] + 1])
        loose = (i for i in model.may_diverge if variances[i] * model.sensitivities[i] ** 2 > _BOUNDLESS**2)
        return tuple(model.baseline[i] for i in loose)

    def _take(self, rows: Ints, counts: Floats, b: int = 0, folds: Ints | None = None) -> Self:
        taken = self.of(self.columns, [self.models[b].take(rows, counts)], folds)
        return replace(taken, source=rows, survey=self.survey and self.survey.take(rows))

    def take(self, rows: Ints, counts: Floats) -> Self:
        return self._take(rows, counts)

    def with_weights(self, weights: Floats) -> Self:
        model = self.models[0]
        weighted = type(model)(replace(model.outcome, weights=weights), model.covariates, model.auxiliary_names)
        return replace(self.of(self.columns, [weighted], self.folds), survey=self.survey)

    def with_folds(self, resolution: Resolution, folds: int | Sequence[Any], seed: int) -> Self:
        source = observation_rows(self.counts, self.x.shape[1])
        fold = deal(source, folds, np.random.default_rng(seed), self.clusters)[None]
        if len(source) == len(self.counts):
            return replace(self, folds=fold)
        return self._take(source, np.ones(len(source)), folds=fold)

    def lasso_path(self, b: int, factors: Floats, mixing: float, steps: int) -> tuple[Floats, Floats, Floats, Floats]:
        """Data set b's penalties, coefficients, held-out losses and their errors, for a class with a `LASSO`."""
        model = self.models[b]
        assert isinstance(model, HasLassoPath)
        return model.lasso_path(self.space.widths, self._folds_of(b), factors, mixing, steps)

    def _folds_of(self, b: int) -> Ints:
        assert self.folds is not None
        return self.folds[b * len(self.folds) // len(self)]

    def k_fold(self, b: int, masks: Flags) -> Floats:
        return self._held_out_deviance(b, masks, self._folds_of(b))

    def leave_one_out(self, b: int, masks: Flags) -> Floats:
        clusters = self.clusters
        return self._held_out_deviance(b, masks, np.arange(len(self.counts)) if clusters is None else clusters)

    def _held_out_deviance(self, b: int, masks: Flags, fold: Ints) -> Floats:
        loglik = np.zeros(len(masks))
        for held in np.unique(fold):
            kept = np.flatnonzero(fold != held)
            fits = self._take(kept, self.counts[kept], b).fit(masks)
            score = self.models[b].log_score(np.nan_to_num(fits.coefficients), np.flatnonzero(fold == held))
            loglik += np.where(fits.failed, -np.inf, score)
        return -2 * loglik / self.total

    def resample(self, sampling: str, random: np.random.Generator, *, whole_rows: bool = False) -> tuple[Self, Self]:
        if self.clusters is None:
            counts = draw_counts(self.counts.astype(int), sampling, random).astype(float)
        else:
            counts = self.counts * draw_clusters(self.clusters, sampling, random)
        kept = np.flatnonzero(counts)
        sample, once = self._take(kept, counts[kept]), self._take(kept, np.minimum(counts, self.counts)[kept])
        return replace(sample, survey=self.survey.take(kept, counts / self.counts)) if self.survey else sample, once

    def with_traces(self, rows: Self) -> Self:
        assert self.source is not None
        counts = TRACE * rows.counts
        counts[self.source] += self.counts
        return rows._take(np.arange(len(counts)), counts)

    def simulate(self, coefficients: Floats, dispersion: float, streams: Sequence[np.random.Generator]) -> Self:
        return self._simulate(coefficients, dispersion, streams, self._correlation)

    def _simulate(
        self, coefficients: Floats, dispersion: float, streams: Sequence[np.random.Generator], correlation: float
    ) -> Self:
        draw, pairs = self.models[0].simulate, zip(streams, coefficients, strict=True)
        if correlation and self.clusters is not None:
            draw = partial(correlated_model, self.models[0], self.clusters, correlation)
        models = [draw(own, random) for random, several in pairs for own in several]
        drawn = self.of(self.columns, models, simulated_folds(streams, len(self.counts), self.clusters))
        return replace(drawn, survey=self.survey) if self.survey else drawn

    @lazy
    def _correlation(self) -> float:
        return copula_correlation(self, self._simulate)

    def divergence(
        self, true: Floats, fitted: Floats, dispersion: float, streams: Sequence[np.random.Generator]
    ) -> Floats:
        gaps = np.empty(fitted.shape[:2])
        for b, (model, random) in enumerate(zip(self.models, streams, strict=True)):
            loglik = model.simulate(true[b], random).log_densities(np.vstack([true[b], fitted[b]])) @ self.weights
            gaps[b] = loglik[0] - loglik[1:]
        return np.fmin(gaps, 1e100)


def linear_part(problem: Problem) -> GLMProblem:
    """A problem of the kernels with the same columns, from which to tell how they are aliased."""
    problem = problem.completed[0]
    return problem.linear if isinstance(problem, ModelProblem) else as_glm(problem)
