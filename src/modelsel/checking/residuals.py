"""The residuals and simulated responses of a fit: by formulas for a generalised linear model, or from any `Model`."""

from dataclasses import replace

import numpy as np
from scipy import special

from modelsel.arrays import Flags, Floats
from modelsel.checking.fitted import Fitted
from modelsel.checking.risk_sums import RiskSums
from modelsel.models.general.problem import ModelProblem
from modelsel.models.glm.families import Noise
from modelsel.models.glm.problem import GLMProblem, as_glm
from modelsel.models.interface import Model
from modelsel.models.mixed.model import MixedModel
from modelsel.models.mixed.problem import MixedProblem
from modelsel.models.problem import NO_ALPHA, Problem
from modelsel.models.regression import Regression
from modelsel.models.space import Space
from modelsel.threads import lazy

_STEP = 1e-3


def fit_to_check(regression: Regression, mask: Flags) -> Fitted:
    if isinstance(regression.problem, GLMProblem):
        return _GLMFitted(regression, mask)
    if isinstance(regression.problem, MixedProblem):
        return _MixedFitted(regression, mask)
    return _ModelFitted(regression, mask)


class _GLMFitted(Fitted):
    @property
    def problem(self) -> GLMProblem:
        return as_glm(self.regression.problem)

    def _linear_predictor(self) -> Floats:
        return self.problem.eta(self.coefficients)[0, self.rows]

    def _scores(self) -> list[tuple[Floats, Floats]]:
        problem, alpha = self.problem, self.fits.alpha[0]
        scores = problem.predictor_scores(0, problem.eta(self.coefficients)[0], alpha) / self._copies
        return [(scores[self.rows], self._weights * np.nan_to_num(problem.family.information(self.eta, alpha)))]

    def _draw(self, count: int, random: np.random.Generator) -> Floats:
        """The response must be of counts."""
        family, alpha, ones = self.problem.family, float(self.fits.alpha[0]), np.ones(len(self.sample))
        means = np.tile(family.link.mean(self.eta[self.sample]), (count, 1))
        return family.draw(random, means, Noise(alpha if family.dispersions and alpha > NO_ALPHA else 0.0, ones, ones))

    def quantile_residuals(self) -> Floats:
        sample, own = self.sample, self.residuals[0]
        scores, weights = own.scores[sample], own.weights[sample]
        if self.has_sampling_weights:
            scores, weights = scores / weights, np.ones(len(sample))
        left = np.sqrt(np.maximum(1 - own.leverages[sample], 1e-12))
        if self.problem.least_squares:
            return scores / np.sqrt(weights) / left
        shape = weights / float(np.mean(scores**2 / weights) / np.mean(left**2))
        return special.ndtri(special.gammainc(shape, shape * (1 + scores / weights)).clip(1e-9, 1 - 1e-9)) / left

    def _with_columns(self, x: Floats, space: Space) -> Problem:
        return replace(self.problem, space=space, x=x[None])


class _ModelFitted(Fitted):
    """It asks the model only for its log densities, its predictions and its simulations."""

    @property
    def problem(self) -> ModelProblem:
        assert isinstance(self.regression.problem, ModelProblem)
        return self.regression.problem

    @lazy
    def _model(self) -> Model:
        """The model on the observations."""
        model = self.problem.models[0]
        return model if isinstance(self.rows, slice) else model.take(self.rows, np.ones(len(self.rows)))

    @lazy
    def _sampled(self) -> Model:
        """The model on the sample."""
        sample = self.sample
        return self._model if len(sample) == len(self.y) else self._model.take(sample, np.ones(len(sample)))

    @property
    def _predicts_any_number(self) -> bool:
        return self.problem.models[0].prediction_range == "real"

    @property
    def by_predictions(self) -> bool:
        return self.clusters is not None and self.kind != "survival"

    @lazy
    def risk_sums(self) -> RiskSums | None:
        if self.kind != "survival" or self._model.ratio != "hazard ratio":
            return None
        strata = self.regression.design.strata
        return RiskSums(
            self._model.outcome, np.zeros(len(self.y), int) if strata is None else strata[self.rows], self.eta
        )

    def _linear_predictor(self) -> Floats:
        return self._model.linear_predictors(self.coefficients, self._model.covariates)[0, 0]

    def _scores(self) -> list[tuple[Floats, Floats]]:
        model = self._model
        if self.risk_sums and model.outcome.events is not None and not model.baseline:  # martingale residuals
            expected = self.risk_sums.expected(np.ones((1, len(self.risk_sums.ended))))[0]
            return [(self._weights * model.outcome.events - expected, expected)]
        found = []
        for equation, shift in enumerate(model.shifts.T):
            size = _STEP / max(model.sensitivities[: len(shift)] @ np.abs(shift), 1e-100)
            direction = np.pad(shift, (0, self.problem.parameters - len(shift)))
            points = self.coefficients + np.outer([-size, 0, size], direction)
            if self.by_predictions:
                values = self._level_values(equation)
                below, at, above = model.predict(points, model.covariates) @ values
                observed = values[self.y.astype(int)] if self.problem.levels else self.y
                found.append((self._weights * (observed - at), self._weights * np.abs(above - below) / (2 * size)))
            else:
                below, at, above = model.log_densities(points) * self._weights
                found.append(((above - below) / (2 * size), (2 * at - above - below) / size**2))
        return found

    def _level_values(self, equation: int) -> Floats:
        """(outputs,): the weights under which the model's predictions add up to a mean that this equation drives."""
        outputs = np.arange(len(self._model.outputs))
        if len(self.problem.equations) > 1:
            return (outputs == equation + 1).astype(float)
        return outputs.astype(float) if self.problem.levels else (outputs == 0).astype(float)

    def _draw(self, count: int, random: np.random.Generator) -> Floats:
        return np.array([self._sampled.simulate(self.coefficients[0], random).outcome.values for _ in range(count)])

    def quantile_residuals(self) -> Floats:
        """A response takes a random rank among the draws that equal it, as those at a limit of detection do."""
        y, jitter = self.y[self.sample], np.random.default_rng(1).random(len(self.sample))
        ranks = (self.draws < y).sum(axis=0) + jitter * (1 + (self.draws == y).sum(axis=0))
        return special.ndtri(ranks / (len(self.draws) + 1))

    def _with_columns(self, x: Floats, space: Space) -> Problem:
        model = self.problem.models[0]
        covariates = model.covariates._replace(x=x[1:])
        return self.problem.of(space, [type(model)(model.outcome, covariates, model.auxiliary_names)])


class _MixedFitted(_ModelFitted):
    def counts_given_groups(self) -> Floats:
        """New effects would add a variance that hides any excess within the groups."""
        model, random, parameters = self._sampled, np.random.default_rng(0), self.coefficients[0]
        assert isinstance(model, MixedModel)
        eta = model.condition(parameters, model.reference.variances)[1].eta
        return np.array([model.simulate_at(eta, parameters, random).outcome.values for _ in self.draws])
