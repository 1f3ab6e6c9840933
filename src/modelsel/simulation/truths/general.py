"""The truths of any `Model`.

Its baseline parameters are of two kinds. Intercepts and thresholds can take over a constant from a linear predictor.
The others, such as a precision or a zero part, play the part of a dispersion.
"""

import numpy as np

from modelsel.arrays import Flags, Floats
from modelsel.errors import listing
from modelsel.models.general.problem import ModelProblem
from modelsel.models.problem import Problem
from modelsel.simulation.truths.interface import FittedModel, NullModel

_RESPONSES, _COLUMNS = 8, 20  # over which the information is averaged
_TOLERANCE = 1e-3


class GeneralNullModel(NullModel):
    problem: ModelProblem

    def __init__(self, rows: ModelProblem, problem: ModelProblem, likeliest: Flags | None) -> None:
        self.problem, self._model, smallest = problem, problem.models[0], rows.space.smallest(1)
        shifting = self._model.shifts.any(axis=1)
        self._intercepts, dispersions = np.flatnonzero(shifting), np.flatnonzero(~shifting)
        self.coefficients = _estimates(rows, smallest[0])
        self._mean = self._mean_prediction(self.coefficients)
        if len(dispersions):
            source = (smallest[0] if likeliest is None else likeliest) | (rows.units >= 2 * rows.parameters)
            self.coefficients[dispersions] = _estimates(rows, source)[dispersions]
            self.coefficients = self._with_mean(self.coefficients)
            self.spread = f"your data's estimate of {listing(self._model.baseline[place] for place in dispersions)}"
        self.information = self._information()
        self.allow_for_survey(rows)

    def keep_mean(self, coefficients: Floats) -> Floats:
        return np.array([self._with_mean(own) for own in coefficients])

    def settle(self, draws: Floats) -> Floats:
        # A normal draw of the baseline parameters could cross two thresholds, or make every count an extra zero.
        baseline, settled = len(self._model.baseline), draws.copy()
        settled[:, :baseline] = self.coefficients[:baseline]
        return self.keep_mean(settled)

    def _mean_prediction(self, coefficients: Floats) -> Floats:
        """(outputs,), over the rows."""
        with np.errstate(over="ignore"):
            predictions = self._model.predict(coefficients[None], self._model.covariates)[0]
        return np.average(predictions.clip(-1e100, 1e100), axis=0, weights=self.problem.weights)

    def _with_mean(self, coefficients: Floats) -> Floats:
        from scipy import optimize

        places, solved = self._intercepts, coefficients.copy()
        if not len(places):
            return solved

        def gaps(intercepts: Floats) -> Floats:
            solved[places] = intercepts
            # The arcsinh makes a mean that grows exponentially about linear.
            return np.arcsinh((self._mean_prediction(solved) - self._mean) / (np.abs(self._mean) + 1e-8))

        solved[places] = optimize.least_squares(gaps, coefficients[places], ftol=_TOLERANCE, xtol=_TOLERANCE).x
        return solved

    def _information(self) -> float:
        """The mean over some responses without effects, since that of the real one would depend on its effects."""
        problem, first = self.problem, self.problem.space.widths[0]
        places = np.arange(min(problem.parameters, first + _COLUMNS * len(problem.equations)))
        drawn = self.simulate(np.tile(self.coefficients, (1, _RESPONSES, 1)), [np.random.default_rng(0)])
        each = [drawn.information(b, self.coefficients, places).diagonal()[first:] for b in range(_RESPONSES)]
        mean = np.mean(each, axis=0)
        seen = mean[mean > 1e-9 * mean.max(initial=0)]  # Strata can take a column up.
        return float(seen.mean()) if len(seen) else 1e-8


class GeneralFittedModel(FittedModel):
    def __init__(self, rows: ModelProblem, mask: Flags) -> None:
        self.coefficients, self.may_diverge = _estimates(rows, mask), rows.models[0].may_diverge

    def scores(self, drawn: Problem) -> Floats:
        assert isinstance(drawn, ModelProblem)
        every = np.arange(drawn.parameters)[None]
        return np.array([model.derivatives(every, self.coefficients[None]).gradient[0] for model in drawn.models])


def _estimates(rows: Problem, mask: Flags) -> Floats:
    """(parameters,): one model's estimates, finite, and zero where absent."""
    return np.nan_to_num(rows.finite_coefficients(rows.fit(mask[None])))[0]
