"""The model that is checked, and its residuals. This is the only module of the checks that knows the model classes."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from scipy import special

from modelsel.arrays import Flags, Floats, Ints
from modelsel.checking.risk_sums import RiskSums
from modelsel.checking.score_tests import Residuals
from modelsel.models.basis import standardise
from modelsel.models.general.problem import ModelProblem
from modelsel.models.glm.families import Noise
from modelsel.models.glm.forward import predictors
from modelsel.models.glm.problem import GLMProblem, as_glm
from modelsel.models.interface import Model
from modelsel.models.mixed.model import MixedModel
from modelsel.models.problem import NO_ALPHA, SIMULATION, Fits, Problem
from modelsel.models.regression import Regression
from modelsel.models.space import Space
from modelsel.threads import lazy

_MOST_PARAMETERS = 300
_FEWEST_SPARE = 6  # residual degrees of freedom
_SAMPLE = 20_000  # rows, which are enough to show any departure that matters
_MOST_REPEATS = 200_000
_DRAWS, _MOST_CELLS = 200, 10**6  # of simulated responses
_STEP = 1e-3


def checked_terms(problem: Problem, reported: Flags) -> Flags:
    """All the terms if the data have room for them, else the `reported` ones, and else the clearest."""
    room = min(information(problem) / (2.5 if problem.least_squares else 5), _MOST_PARAMETERS)
    for mask in (np.ones(len(problem.space), bool), reported):
        if mask[1:] @ problem.space.widths[1:] <= room:
            return mask
    return predictors(problem).likely if isinstance(problem, GLMProblem) else problem.space.smallest(1)[0]


def information(problem: Problem) -> float:
    """About how many observations of a continuous response the data are worth."""
    return float(min(problem.nobs[0], 2 * problem.events))


@dataclass(frozen=True, eq=False)
class Fitted:
    """One model's fit. Its arrays run over observations: a row with a frequency of three is there three times."""

    regression: Regression
    mask: Flags

    @property
    def problem(self) -> Problem:
        return self.regression.problem

    @lazy
    def fits(self) -> Fits:
        return self.problem.with_tolerance(1e-3).fit(self.mask[None])

    @lazy
    def coefficients(self) -> Floats:
        return np.nan_to_num(self.problem.finite_coefficients(self.fits))

    @property
    def has_residuals(self) -> bool:
        """Whether the fit exists, and leaves enough to be checked."""
        problem, fits = self.problem, self.fits
        perfect = problem.scaled and fits.deviance[0] <= max(problem.floor[0], 1e-14 * problem.total)
        if fits.failed[0] or perfect or problem.units - fits.rank[0] < _FEWEST_SPARE:
            return False
        return all(own.scores.any() and own.weights.any() for own in self.residuals)

    @lazy
    def kind(self) -> Literal["survival", "levels", "trials", "counts", "continuous"]:
        problem = self.problem
        if problem.uncensored(0) is not None:
            return "survival"
        if problem.categorical:
            return "trials" if problem.may_be_overdispersed else "levels"
        if problem.continuous or problem.y.min() < 0 or (problem.y % 1).any():
            return "continuous"
        if isinstance(problem, ModelProblem) and problem.models[0].prediction_range == "real":
            return "continuous"
        return "counts"

    @lazy
    def _copies(self) -> Floats:
        """(table's rows,): the observations in each row. A group of trials is one."""
        return np.ones(len(self.problem.counts)) if self.kind == "trials" else self.problem.counts

    @lazy
    def rows(self) -> Ints | slice:
        """Each observation's row of the table. Where frequencies stand for very many, they are a sample."""
        copies = self._copies
        if copies.max() == 1:
            return slice(None)
        if copies.sum() <= _MOST_REPEATS:
            return np.repeat(np.arange(len(copies)), copies.astype(int))
        return np.sort(np.random.default_rng(0).choice(len(copies), _MOST_REPEATS, p=copies / copies.sum()))

    @lazy
    def y(self) -> Floats:
        return self.problem.y[0, self.rows]

    @lazy
    def sample(self) -> Ints:
        """The observations that the costlier checks use, which are all of them unless the table is long."""
        count = len(self.y)
        return np.sort(np.random.default_rng(0).choice(count, min(count, _SAMPLE), replace=False))

    @property
    def sample_information(self) -> float:
        """The `information` in the sample."""
        return information(self.problem) * len(self.sample) / self._copies.sum()

    @lazy
    def clusters(self) -> Ints | None:
        return None if self.problem.clusters is None else self.problem.clusters[self.rows]

    @lazy
    def has_sampling_weights(self) -> bool:
        """Whether the weights say how the rows were sampled, and not how precise they are."""
        return bool(self.problem.survey and self.problem.survey.weights)

    @lazy
    def terms(self) -> list[int]:
        """The model's terms, as positions in the design."""
        return self.regression.positions(self.mask)

    @lazy
    def x(self) -> Floats:
        """(1 + columns, observations): an intercept, and the terms' own columns, centred and scaled."""
        design = self.regression.design
        columns = design.columns_of(self.terms)
        x = np.ones((1 + len(columns), len(self.y)))
        x[1:] = design.matrix.T[columns][:, self.rows]
        standardise(x[1:], x[0].copy())
        return x

    @lazy
    def places(self) -> dict[str, slice]:
        """By term, its columns in `x`."""
        design, ends = self.regression.design, 1 + np.diff(self.regression.design.start)[self.terms].cumsum()
        spans = map(slice, [1, *ends.tolist()], ends.tolist())
        return dict(zip((design.names[term] for term in self.terms), spans, strict=False))

    @lazy
    def _model(self) -> Model:
        """A `ModelProblem`'s model on the observations."""
        assert isinstance(self.problem, ModelProblem)
        model = self.problem.models[0]
        return model if isinstance(self.rows, slice) else model.take(self.rows, np.ones(len(self.rows)))

    @lazy
    def _weights(self) -> Floats:
        return (self.problem.weights / self._copies)[self.rows]

    @lazy
    def eta(self) -> Floats:
        """(observations,): the first linear predictor."""
        if isinstance(self.problem, GLMProblem):
            return self.problem.eta(self.coefficients)[0, self.rows]
        return self._model.linear_predictors(self.coefficients, self._model.covariates)[0, 0]

    @lazy
    def risk_sums(self) -> RiskSums | None:
        """None unless the model has proportional hazards."""
        if self.kind != "survival" or self._model.ratio != "hazard ratio":
            return None
        strata = self.regression.design.strata
        return RiskSums(
            self._model.outcome, np.zeros(len(self.y), int) if strata is None else strata[self.rows], self.eta
        )

    @lazy
    def residuals(self) -> list[Residuals]:
        """Those of each linear predictor."""
        found = [Residuals(self.x, scores, np.maximum(weights, 0), self.clusters) for scores, weights in self._scores()]
        if self.by_predictions:  # No fit has made such residuals orthogonal to the columns.
            return [own.with_columns(self.x[:0]) for own in found]
        return found

    @property
    def by_predictions(self) -> bool:
        """Whether residuals come from predictions, since a likelihood for clustered rows need not be a sum of rows."""
        return self.clusters is not None and isinstance(self.problem, ModelProblem) and self.kind != "survival"

    def _scores(self) -> list[tuple[Floats, Floats]]:
        if isinstance(self.problem, GLMProblem):
            problem, alpha, eta = self.problem, self.fits.alpha[0], self.problem.eta(self.coefficients)[0]
            scores = problem.predictor_scores(0, eta, alpha) / self._copies
            return [(scores[self.rows], self._weights * np.nan_to_num(problem.family.information(self.eta, alpha)))]
        model = self._model
        if self.risk_sums and model.outcome.events is not None and not model.baseline:  # martingale residuals
            expected = self.risk_sums.expected(np.ones((1, len(self.risk_sums.ended))))[0]
            return [(self._weights * model.outcome.events - expected, expected)]
        found = []
        for equation, shift in enumerate(model.shifts.T):
            size = _STEP / max(model.sensitivities[: len(shift)] @ np.abs(shift), 1e-100)
            points = self.coefficients + np.outer(
                [-size, 0, size], np.pad(shift, (0, self.problem.parameters - len(shift)))
            )
            if not self.by_predictions:
                below, at, above = model.log_densities(points) * self._weights
                found.append(((above - below) / (2 * size), (2 * at - above - below) / size**2))
            else:
                values = self._level_values(equation)
                below, at, above = model.predict(points, model.covariates) @ values
                observed = values[self.y.astype(int)] if self.problem.levels else self.y
                found.append((self._weights * (observed - at), self._weights * np.abs(above - below) / (2 * size)))
        return found

    def _level_values(self, equation: int) -> Floats:
        """(outputs,): the weights under which the model's predictions add up to a mean that this equation drives."""
        outputs = np.arange(len(self._model.outputs))
        if len(self.problem.equations) > 1:
            return (outputs == equation + 1).astype(float)
        return outputs.astype(float) if self.problem.levels else (outputs == 0).astype(float)

    @property
    def simulates(self) -> bool:
        return SIMULATION in self.problem.abilities

    @lazy
    def draws(self) -> Floats:
        """(draws, sample): responses simulated from the fit. A generalised linear one must be of counts."""
        random, sample = np.random.default_rng(0), self.sample
        count, ones = min(_DRAWS, _MOST_CELLS // len(sample)), np.ones(len(sample))
        if isinstance(self.problem, GLMProblem):
            family, alpha = self.problem.family, float(self.fits.alpha[0])
            means = np.tile(family.link.mean(self.eta[sample]), (count, 1))
            return family.draw(
                random, means, Noise(alpha if family.dispersions and alpha > NO_ALPHA else 0.0, ones, ones)
            )
        return np.array([self._sampled.simulate(self.coefficients[0], random).outcome.values for _ in range(count)])

    @lazy
    def _sampled(self) -> Model:
        """A `ModelProblem`'s model on the sample."""
        sample = self.sample
        return self._model if len(sample) == len(self.y) else self._model.take(sample, np.ones(len(sample)))

    def counts_given_groups(self) -> Floats:
        """(draws, sample): `draws` of counts, for which a mixed model's groups keep their fitted effects.

        New effects would add a variance that hides any excess within the groups.
        """
        if isinstance(self.problem, GLMProblem) or not isinstance(model := self._sampled, MixedModel):
            return self.draws
        random, parameters = np.random.default_rng(0), self.coefficients[0]
        eta = model.condition(parameters, model.reference.variances)[1].eta
        return np.array([model.simulate_at(eta, parameters, random).outcome.values for _ in self.draws])

    def quantile_residuals(self) -> Floats:
        """(sample,): those of a continuous response, which are normal under the model (Dunn and Smyth 1996)."""
        sample, own = self.sample, self.residuals[0]
        if not isinstance(self.problem, GLMProblem):
            jitter = np.random.default_rng(1).random(len(sample))
            return special.ndtri(((self.draws < self.y[sample]).sum(axis=0) + jitter) / (len(self.draws) + 1))
        scores, weights = own.scores[sample], own.weights[sample]
        if self.has_sampling_weights:
            scores, weights = scores / weights, np.ones(len(sample))
        left = np.sqrt(np.maximum(1 - own.leverages[sample], 1e-12))
        if self.problem.least_squares:
            return scores / np.sqrt(weights) / left
        shape = weights / float(np.mean(scores**2 / weights) / np.mean(left**2))
        return special.ndtri(special.gammainc(shape, shape * (1 + scores / weights)).clip(1e-9, 1 - 1e-9)) / left

    def with_indicator(self, row: int) -> Fits:
        """The model's fit, and its fit with a column that takes up this row of the table."""
        problem, columns = self.problem, self.problem.columns
        x = problem.x[0, self.mask[columns.owners]]
        x, space = np.vstack([x, np.arange(x.shape[1]) == row]), Space.of([len(x), 1])
        if isinstance(problem, ModelProblem):
            model = problem.models[0]
            covariates = model.covariates._replace(x=x[1:])
            problem = problem.of(space, [type(model)(model.outcome, covariates, model.auxiliary_names)])
        else:
            problem = replace(as_glm(problem), space=space, x=x[None])
        return problem.fit(np.tri(2, dtype=bool))
