"""The truths of a mixed model. Every simulated data set has new effects for its groups."""

import numpy as np

from modelsel.arrays import Flags, Floats
from modelsel.display.document import significant
from modelsel.errors import listing
from modelsel.models.glm.responses import shift_to_mean
from modelsel.models.mixed.problem import MixedProblem
from modelsel.models.problem import Problem
from modelsel.simulation.truths.interface import FittedModel, NullModel

_RESPONSES = 8  # over which the information is averaged
_MOST_COLUMNS = 200  # whose own errors are found


class MixedNullModel(NullModel):
    """The variances, any zero part and any overdispersion are the reference model's. Gaussian noise has variance 1."""

    problem: MixedProblem

    def __init__(self, rows: MixedProblem, problem: MixedProblem) -> None:
        _, fit, pearson = rows.evidence(0).reference
        model, zero_part = problem.models[0], list(problem.models[0].may_diverge)
        self.coefficients = np.zeros(rows.parameters)
        if model.family.gaussian:
            self.unit = float(abs(fit.variances[-1]))
        else:
            self.coefficients = np.nan_to_num(rows.finite_coefficients(rows.fit(rows.space.smallest(1))))[0]
        fit = fit._replace(variances=fit.variances / self.unit)
        self.problem, self._model = problem.at_variances([fit]), model
        self.dispersion = pearson.dispersion if pearson else model.dispersion(fit.variances)
        if zero_part:
            self.coefficients[[0, *zero_part]] = fit.parameters(rows.parameters)[[0, *zero_part]]
        self._shares = problem.weights / problem.weights.sum()
        self._mean = float(model.family.link.mean(self._eta(self.coefficients[None])[0]) @ self._shares)

        names = listing(own.name for own in model.random.groupings)
        self.spread = f"new effects for the groups of {names}, which vary as much as in your data"
        if pearson and self.dispersion:
            self.spread += f", and with their overdispersion (ĉ = {significant(pearson.inflation, 3)})"
        information = self._information() / rows.design_effects(0).scale[1:]
        self.information = float(information.max(initial=1e-8))
        self.errors = np.append(1, np.sqrt(self.information / information))

    def _eta(self, coefficients: Floats) -> Floats:
        return self._model.fixed_part(coefficients, self._model.covariates)

    def _information(self) -> Floats:
        """On each candidate, over some responses without effects. It is far less for one measured on the groups."""
        problem, fit = self.problem, self.problem.models[0].reference
        drawn = self.simulate(np.tile(self.coefficients, (1, _RESPONSES, 1)), [np.random.default_rng(0)])
        assert isinstance(drawn, MixedProblem)
        drawn, baseline, each = drawn.at_variances([fit] * _RESPONSES), len(self._model.baseline), []
        for first in range(baseline, problem.parameters, _MOST_COLUMNS):
            places = np.r_[:baseline, first : min(first + _MOST_COLUMNS, problem.parameters)]
            mean = np.mean([drawn.information(b, self.coefficients, places) for b in range(_RESPONSES)], axis=0)
            each.append((mean.diagonal() - mean[0] ** 2 / mean[0, 0])[baseline:])
        information = problem.space.by_term(np.concatenate([np.zeros(baseline), *each]))
        return np.maximum(information / np.maximum(problem.space.widths, 1), 1e-8)[1:]

    def keep_mean(self, coefficients: Floats) -> Floats:
        if self._model.family.gaussian:
            return coefficients
        shifted = coefficients.copy()
        shifted[:, 0] += shift_to_mean(self._model.family.link, self._eta(coefficients), self._mean, self._shares)
        return shifted

    def settle(self, draws: Floats) -> Floats:
        settled, zero_part = draws / self.unit, list(self._model.may_diverge)
        settled[:, zero_part] = self.coefficients[zero_part]  # A normal draw could make every count an extra zero.
        return self.keep_mean(settled) if zero_part else settled


class MixedFittedModel(FittedModel):
    """Counts keep any clear overdispersion, and their scores are then those of the quasi-likelihood."""

    def __init__(self, rows: MixedProblem, mask: Flags) -> None:
        fits, model = rows.fit(mask[None]), rows.models[0]
        self.coefficients, self.may_diverge = np.nan_to_num(rows.finite_coefficients(fits))[0], model.may_diverge
        self._fit, self._inflation = model.reference, rows.overdispersion()
        if self._inflation > 1:
            self.dispersion = rows.noise_of(fits)

    def scores(self, drawn: Problem) -> Floats:
        assert isinstance(drawn, MixedProblem)
        every, models = np.arange(drawn.parameters)[None], drawn.at_variances([self._fit] * len(drawn)).models
        scores = [model.derivatives(every, self.coefficients[None]).gradient[0] for model in models]
        return np.array(scores) / self._inflation
