"""The `Problem` of a generalised linear model."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np

from modelsel.arrays import Flags, Floats, Ints
from modelsel.errors import OptionError
from modelsel.models.description import Description
from modelsel.models.design_effects import DesignEffects
from modelsel.models.folding import Resolution
from modelsel.models.glm import beam, firth, folding, forward, overdispersion, resampling, responses, spread, validation
from modelsel.models.glm.arrays import GLMArrays
from modelsel.models.problem import GLM_PATHS, LASSO, ROW_SCORES, SIMULATION, SQUARES, Fits, Problem
from modelsel.models.space import Space
from modelsel.models.survey.correlation import copula_correlation
from modelsel.models.survey.effects import design_effects
from modelsel.models.survey.sandwich import effective_parameters
from modelsel.threads import lazy

_SURVEY_STEP = 2e6  # Under a survey design Python drives the searches.
_SCALES = {"identity": "", "logit": "the log odds", "log": "the log of the mean"}
_ASSUMPTIONS = {
    "gaussian": "The errors are normal, with one variance once any weights are allowed for.",
    "binomial": "Each trial is a success or a failure, with no more variation than the binomial distribution has.",
    "poisson": "The response is a count whose variance equals its mean.",
    "negative-binomial": "The response is a count with variance μ + μ²/θ.",
    "gamma": "The response is positive, with a standard deviation in proportion to its mean.",
}


class GLMProblem(GLMArrays):
    """Searches and path solvers that know this class take its `batch` straight to the kernels."""

    @lazy
    def description(self) -> Description:
        family = self.family
        return Description(
            family.name,
            family.title,
            family.link.name,
            family.ratio,
            _ASSUMPTIONS[family.name],
            _SCALES.get(family.link.name, "the linear predictor"),
            "Probability of {}" if self.categorical else "Mean of {}",
            events=" of the rarer outcome" if self.categorical else "",
        )

    @property
    def abilities(self) -> frozenset[str]:
        return frozenset([LASSO, GLM_PATHS, ROW_SCORES, SIMULATION, SQUARES])

    def finite_coefficients(self, fits: Fits, sets: Ints | None = None) -> Floats:
        return firth.finite_coefficients(self, fits, sets)

    def profile_deviance(self, row: Floats) -> Callable[[float], float]:
        x = self.x[0]
        along, *across = np.linalg.qr(row[1:, None], mode="complete")[0].T
        others = np.vstack([x[0], np.reshape(across, (-1, len(along))) @ x[1:]])
        held, direction = (
            replace(self, space=Space.of([len(others)]), x=others[None]),
            along @ x[1:] / (along @ row[1:]),
        )

        def deviance_at(value: float) -> float:
            return float(replace(held, offset=self.offset + value * direction).fit(held.space.smallest(1)).deviance[0])

        return deviance_at

    def pearson_scale(self, fits: Fits) -> Floats:
        return spread.scale(self, fits)

    def pearson_statistic(self, fits: Fits) -> tuple[float, float] | None:
        if not overdispersion.may_be_overdispersed(self):
            return None
        squares, _, _, df = spread.pearson(self, fits, self.weights)
        return float(squares.sum()), float(df[0])

    @property
    def may_be_overdispersed(self) -> bool:
        return overdispersion.may_be_overdispersed(self)

    def overdispersion(self) -> float:
        return self._inflation

    @lazy
    def _inflation(self) -> float:
        return overdispersion.overdispersion(self)

    @property
    def dispersion_from_full_model(self) -> bool:
        return overdispersion.judged_by_full_model(self)

    def likely_terms(self) -> Flags:
        return forward.predictors(self).likely

    def clear_terms(self) -> Flags | None:
        clear = max(beam.joint_predictors(self), forward.predictors(self).clear, key=np.count_nonzero)
        return clear if 0 < clear[1:].sum() <= beam.most_predictors(self) else None

    @property
    def screening_is_costly(self) -> bool:
        return beam.too_large_for_beam(self)

    def noise_of(self, fits: Fits) -> float:
        return spread.moment_dispersion(self, fits)

    def step_work(self, rank: float) -> float:
        return _SURVEY_STEP + 10 * rank * self.x.shape[2] if self.survey else 0.0

    def design_effects(self, b: int) -> DesignEffects | None:
        return self._design_effects[b] if self.survey else None

    @lazy
    def _design_effects(self) -> list[DesignEffects]:
        return [design_effects(self, b) for b in range(len(self))]

    def with_weights(self, weights: Floats) -> Self:
        return replace(self, weights=weights)

    def take(self, rows: Ints, counts: Floats) -> Self:
        return resampling.take(self, rows, self.y[0, rows], counts)

    def with_folds(self, resolution: Resolution, folds: int | Sequence[Any], seed: int) -> Self:
        return folding.with_folds(self, resolution, folds, seed)

    def k_fold(self, b: int, masks: Flags) -> Floats:
        return validation.k_fold(self, b, masks)

    def leave_one_out(self, b: int, masks: Flags) -> Floats:
        if self.clusters is not None:
            return validation.k_fold(self.split(self.clusters[None]), b, masks)
        return validation.leave_one_out(self, b, masks)

    def takeuchi_penalty(self, b: int, masks: Flags) -> Floats:
        if self.survey:
            return 2 * effective_parameters(self, b, masks)
        return validation.takeuchi_penalty(self, b, masks)

    def resample(self, sampling: str, random: np.random.Generator, *, whole_rows: bool = False) -> tuple[Self, Self]:
        return resampling.resample(self, sampling, random, whole_rows=whole_rows)

    def with_traces(self, rows: Self) -> Self:
        return resampling.with_traces(self, rows)

    def simulate(self, coefficients: Floats, dispersion: float, streams: Sequence[np.random.Generator]) -> Self:
        return self._simulate(coefficients, dispersion, streams, self._correlation)

    def _simulate(
        self, coefficients: Floats, dispersion: float, streams: Sequence[np.random.Generator], correlation: float
    ) -> Self:
        eta = self.eta(coefficients.reshape(-1, self.parameters)).reshape(*coefficients.shape[:2], -1)
        return responses.respond(self, eta, dispersion, streams, correlation)

    @lazy
    def _correlation(self) -> float:
        return copula_correlation(self, self._simulate)

    def divergence(
        self, true: Floats, fitted: Floats, dispersion: float, streams: Sequence[np.random.Generator]
    ) -> Floats:
        eta = self.eta(true)
        each = [self.family.divergence(eta, self.eta(own), dispersion) @ self.weights for own in fitted.swapaxes(0, 1)]
        return np.minimum(np.column_stack(each), 1e100)


def as_glm(problem: Problem, subject: str = "This verb") -> GLMProblem:
    """The problem, for a `subject` that is worked out only for generalised linear models."""
    if not isinstance(problem, GLMProblem):
        raise OptionError(f"{subject} is for generalised linear models, and not for {problem.description.title}.")
    return problem
