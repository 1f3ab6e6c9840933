"""The truths of a generalised linear model, whose dispersion is not among its coefficients."""

from collections.abc import Callable, Sequence

import numpy as np

from modelsel.arrays import Flags, Floats
from modelsel.display.document import significant
from modelsel.models.fits import reference_fit
from modelsel.models.glm.overdispersion import judged_by_full_model
from modelsel.models.glm.problem import GLMProblem
from modelsel.models.glm.responses import shift_to_mean
from modelsel.models.glm.spread import moment_dispersion, scale
from modelsel.models.problem import Problem
from modelsel.simulation.condensing import condense, worth_condensing
from modelsel.simulation.deviance_correction import DevianceCorrection, can_pool
from modelsel.simulation.truths.interface import FittedModel, NullModel

_SPREADS = {"binomial": "a correlation of {} between a row's trials", "gamma": "a variance of {}·μ²"}


class GLMNullModel(NullModel):
    problem: GLMProblem

    def __init__(self, rows: GLMProblem, problem: GLMProblem, likeliest: Flags | None) -> None:
        self.problem, family = problem, problem.family
        self._correction: DevianceCorrection | None = None
        if family.gaussian:  # No method is affected by the forced terms' part of the response, or by its scale.
            self.coefficients, self.dispersion = np.zeros(rows.parameters), 1.0
        else:
            self.coefficients = np.nan_to_num(rows.finite_coefficients(rows.fit(rows.space.smallest(1))))[0]
            self.dispersion = _dispersion(rows, likeliest)
            if self.dispersion:
                words = _SPREADS.get(family.name, "a variance of μ + {}·μ²")
                self.spread = f"the dispersion that your data show: {words.format(significant(self.dispersion, 3))}"
        self.information = _information(rows, rows.eta(self.coefficients[None])[0], self.dispersion)
        self.allow_for_survey(rows)

    def keep_mean(self, coefficients: Floats) -> Floats:
        problem, link = self.problem, self.problem.family.link
        if problem.family.gaussian:
            return coefficients
        shares, shifted = problem.weights / problem.weights.sum(), coefficients.copy()
        mean = link.mean(problem.eta(self.coefficients[None])[0]) @ shares
        shifted[:, 0] += shift_to_mean(link, problem.eta(coefficients), mean, shares)
        return shifted

    def settle(self, draws: Floats) -> Floats:
        return draws

    def simulate(self, coefficients: Floats, streams: Sequence[np.random.Generator]) -> Problem:
        if self._correction is None:
            return super().simulate(coefficients, streams)
        eta = self.problem.eta(coefficients.reshape(-1, self.problem.parameters))
        return self._correction.respond(eta.reshape(*coefficients.shape[:2], -1), streams)

    def condense(self, probes: Callable[[], Floats], random: np.random.Generator) -> None:
        if self.problem.survey or not (can_pool(self.problem) and worth_condensing(self.problem)):
            return
        etas = self.problem.eta(np.vstack([self.coefficients, probes()]))
        if (condensed := condense(self.problem, etas, self.dispersion, random)) is None:
            return
        problem, rows = condensed
        if (correction := DevianceCorrection(problem, etas[0, rows], self.dispersion)).normal:
            self.problem, self._correction, self.condensed = problem, correction, True


def _dispersion(rows: GLMProblem, likeliest: Flags | None) -> float:
    """The dispersion about the full model, or about the `likeliest` one if the full model has too few residuals."""
    if likeliest is None:
        return moment_dispersion(rows, reference_fit(rows))
    if not (rows.family.dispersions or rows.survey) and rows.overdispersion() == 1:
        return 0.0
    source = likeliest | (judged_by_full_model(rows) and rows.units > rows.parameters)
    return moment_dispersion(rows, rows.fit(source[None]))


def _information(rows: GLMProblem, eta: Floats, dispersion: float) -> float:
    family, trials = rows.family, np.ones(len(eta)) if rows.groups is None else rows.counts
    if rows.survey:  # The design effects have all that the likelihood does not know.
        return float(rows.weights @ family.information(eta, dispersion)) / (dispersion if family.scaled else 1)
    each = family.information(eta) / family.inflation(family.link.mean(eta), trials, dispersion)
    if family.scaled:
        return float(rows.weights @ each)
    # Weights do not change how a count varies, so unequal ones only waste information.
    return float((rows.weights @ each) ** 2 / (rows.weights**2 / rows.counts @ each))


class GLMFittedModel(FittedModel):
    """Counts keep any clear overdispersion, and their scores are then those of the quasi-likelihood."""

    def __init__(self, rows: GLMProblem, problem: GLMProblem, mask: Flags) -> None:
        family, fit = rows.family, rows.fit(mask[None])
        self.coefficients = np.nan_to_num(rows.finite_coefficients(fit))[0]
        eta = problem.eta(self.coefficients[None])
        self._mean = family.link.mean(eta)
        variance = max(float(scale(rows, fit)[0]), 1e-20) if family.scaled else 1.0
        self.dispersion = variance if family.scaled else fit.alpha[0] * family.dispersions
        inflation: Floats | float = 1.0
        if rows.survey and not family.dispersions:
            self.dispersion = moment_dispersion(rows, fit)
        elif rows.overdispersion() > 1:
            self.dispersion = moment_dispersion(rows, fit)
            counts, groups = problem.counts, problem.groups
            trials = np.ones(len(counts)) if groups is None else np.bincount(groups, counts)[groups].astype(float)
            inflation = family.inflation(self._mean, trials, self.dispersion)
        self._per_residual = (
            problem.weights * family.link.slope(eta) / family.variance(eta, fit.alpha[0]) / (variance * inflation)
        )

    def scores(self, drawn: Problem) -> Floats:
        return (self._per_residual * (drawn.y - self._mean)) @ drawn.x[0].T
