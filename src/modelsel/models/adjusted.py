"""Effects adjusted for all the other terms, with intervals that owe nothing to the model that was chosen.

An interval around a shrunken or a selected estimate misses a small effect far too often, and none that holds its
level at every effect size can be much shorter than the full model's (Kabaila and Leeb 2006). So the estimate is the
full model's. Where the columns number half the rows or more that model is too noisy, or does not exist, and the
estimate is that of `double_selection`.
"""

from dataclasses import dataclass, fields, replace

import numpy as np

from modelsel.arrays import Flags, Floats
from modelsel.models import newton
from modelsel.models.adjustment import Adjustment
from modelsel.models.covariances import LinearFit, fit_with_covariances
from modelsel.models.fits import redundant_terms
from modelsel.models.general.crowding import Crowding
from modelsel.models.general.fitting import covariances_of
from modelsel.models.general.problem import ModelProblem, linear_part
from modelsel.models.glm.double_selection import DoubleSelection
from modelsel.models.glm.families import Binomial, NegativeBinomial
from modelsel.models.glm.forward import beyond_forced, predictors
from modelsel.models.glm.linear_fits import Dispersion, Fitter
from modelsel.models.glm.overdispersion import factorial, judged_by_full_model, may_be_overdispersed
from modelsel.models.glm.problem import GLMProblem
from modelsel.models.glm.spread import moment_dispersion, scale
from modelsel.models.mixed.intervals import FullModel
from modelsel.models.mixed.problem import MixedProblem
from modelsel.models.pooled_adjustment import pool_adjustments
from modelsel.models.problem import Fits, Problem
from modelsel.models.survey.sandwich import MOST_PARAMETERS, RobustErrors, Sandwich, unit_count
from modelsel.models.survey_design import Survey

_FEW_EVENTS = 4  # to a column, below which maximum likelihood overstates binomial effects
_FEW_ROWS = 10  # to a column, below which it understates Gamma and negative binomial errors


@dataclass(frozen=True, eq=False, kw_only=True)
class CrowdedAdjustment(Adjustment):
    """The full model's estimates, with errors that may be `inflated`; or NaN if it is nearly saturated.

    With few observations to a column, maximum likelihood overstates a precision, a θ and the size of effects. As in
    least squares, the covariance is multiplied by m/(m − k), for m observations and k columns, and limits take t
    quantiles. A response with levels gets Firth's estimates, which need the multiplier only under separation.
    """

    crowding: Crowding
    inflated: bool = True

    @property
    def withheld(self) -> bool:
        return self.crowding.saturated

    @property
    def description(self) -> str:
        if self.withheld:
            return (
                f"There are no adjusted estimates, nor intervals around them: {self.crowding.observations:,} "
                f"{self.crowding.unit} are too few for the model with all the terms, which would fit their noise."
            )
        return f"{super().description} {self.crowding.allowance}" if self.inflated else super().description


@dataclass(frozen=True, eq=False, kw_only=True)
class SurveyAdjustment(Adjustment):
    """Estimates whose errors allow for clusters or sampling weights.

    Attributes
    ----------
    errors : those of the sandwich. Without them, a variance takes the largest of its parameters' `factors`.
    """

    survey: Survey
    errors: RobustErrors | None
    factors: Floats

    @property
    def description(self) -> str:
        design = [f"the clusters of {self.survey.cluster}"] if self.survey.cluster else []
        if self.survey.weights:
            design.append("the sampling weights")
        how = "a bias-corrected sandwich with Satterthwaite's degrees of freedom" if self.errors else "design effects"
        return f"{self._origin} Their errors allow for {' and '.join(design)}, by {how}."

    def estimate(self, rows: Floats) -> Floats:
        estimate, se = self.source.estimate(rows)
        if self.errors is None:
            return np.array([estimate, se * np.sqrt(((rows != 0) * self.factors).max(axis=1))])
        return np.array([estimate, np.where(np.isnan(estimate), np.nan, self.errors.of(np.nan_to_num(rows))[0])])

    def df_for(self, rows: Floats) -> Floats | float:
        return self.df if self.errors is None else self.errors.of(np.nan_to_num(rows))[1]


@dataclass(frozen=True, eq=False, kw_only=True)
class MixedAdjustment(Adjustment):
    """A mixed model's estimates. Each has Satterthwaite's degrees of freedom."""

    full: FullModel

    @property
    def description(self) -> str:
        return f"{super().description} {self.full.description}"

    def df_for(self, rows: Floats) -> Floats:
        return self.full.fit.df(np.nan_to_num(rows))


def adjust(problem: Problem, given: float | None = None, *, sparse: bool = True) -> Adjustment:
    """For a single data set. `given` replaces the estimate of ĉ. Unless the truth is `sparse`, nothing is debiased."""
    if len(problem.completed) > 1:
        return pool_adjustments(problem, lambda part: adjust(part, given, sparse=sparse))
    if isinstance(problem, GLMProblem):
        adjustment = _of_glm(problem, given, sparse)
    elif isinstance(problem, MixedProblem) and not ((crowding := Crowding.of(problem)) and crowding.saturated):
        plain = _from_full_model(problem)
        full = FullModel.of(problem, plain.fit_for(), given)
        doubtful = not given and problem.overdispersion() == 1
        plain = replace(plain, source=full.source, inflation=full.inflation, doubtful=doubtful)
        adjustment = MixedAdjustment(**vars(plain), full=full)
    else:
        adjustment = _with_crowding(problem, _from_full_model(problem))
    return _with_survey(problem, adjustment) if problem.survey and not adjustment.withheld else adjustment


def _with_survey(problem: Problem, plain: Adjustment) -> Adjustment:
    effects, errors, source = problem.design_effects(0), None, plain.source
    assert problem.survey is not None and effects is not None
    df, factors = min(unit_count(problem) - 1.0, plain.df), effects.of_parameters(problem.space.owners)
    if isinstance(source, LinearFit) and 0 < len(source.columns) <= MOST_PARAMETERS:
        estimates = np.full(len(source.beta), np.nan)
        estimates[source.columns] = source.beta[source.columns]
        alpha = 0.0 if problem.scaled else plain.noise * problem.dispersions
        errors = Sandwich(problem, 0, estimates, alpha).errors(plain.firth)
    shared = {field.name: getattr(plain, field.name) for field in fields(Adjustment)}
    # A separating term's limits come from the profile likelihood, which is divided by the inflation.
    shared |= {"df": df, "inflation": float(factors.max(initial=1)) if plain.firth else 1.0}
    return SurveyAdjustment(**shared, survey=problem.survey, errors=errors, factors=factors)


def _with_crowding(problem: Problem, plain: Adjustment) -> Adjustment:
    if (crowding := Crowding.of(problem)) is None:
        return plain
    assert isinstance(problem, ModelProblem)
    adjustment = replace(CrowdedAdjustment(**vars(plain), crowding=crowding), df=crowding.df)
    beta, columns, covariances, aliased = plain.fit_for()
    if crowding.saturated:
        unknown = np.full_like(covariances, np.nan)
        return replace(adjustment, source=LinearFit(beta, columns, unknown, np.eye(len(beta))))
    if plain.firth or not problem.categorical:
        return replace(adjustment, source=LinearFit(beta, columns, crowding.inflation * covariances, aliased))
    beta = np.zeros_like(beta)
    beta[columns] = newton.firth(problem.models[0], columns[None]).values[0]
    covariances = covariances_of(problem.information(0, beta, columns)[None])
    return replace(adjustment, source=LinearFit(beta, columns, covariances, aliased), firth=True, inflated=False)


def _of_glm(problem: GLMProblem, given: float | None, sparse: bool) -> Adjustment:
    space, family, redundant = problem.space, problem.family, _redundant(problem)
    columns, inflation = int(np.count_nonzero(~redundant)), given or problem.overdispersion()
    debiased = 2 * (columns - 1) >= problem.n and columns > int(space.widths[0]) and not factorial(problem)
    debiased &= sparse
    full = space.by_term(redundant.astype(float))[None] == 0
    few_groups = inflation > 1 and not judged_by_full_model(problem)
    # A fit to doubtful predictors would understate the dispersion, so it comes from the clear ones.
    chosen = predictors(problem) if debiased or few_groups else None
    reference = problem.fit(chosen.clear[None] if chosen else full)

    doubtful = inflation == 1
    if given:
        dispersion = Dispersion(given)
    elif family.dispersions or inflation > 1 or (debiased and not isinstance(family, Binomial)):
        dispersion = _dispersion(problem, reference, debiased)  # To a count, an effect left out is overdispersion.
    elif may_be_overdispersed(problem) and not debiased and (excess := float(scale(problem, reference)[0])) > 1:
        # Few rows often fail to show a real excess clearly. Only the excess is in doubt, which adds degrees of freedom.
        dispersion, inflation = _dispersion(problem, reference, debiased), excess
        dispersion = dispersion._replace(df=dispersion.df * excess / (excess - 1))
    else:
        dispersion = Dispersion()
    few_events = isinstance(family, Binomial) and problem.events < _FEW_EVENTS * columns
    fitter = Fitter(problem, redundant, bool(few_events or reference.separated[0]), dispersion)
    source = DoubleSelection(fitter, chosen) if debiased and chosen else fitter(full)[0]
    noise = dispersion.scale if family.scaled else dispersion.extra or reference.alpha[0] * family.dispersions
    return Adjustment(source, redundant, fitter.firth, inflation, dispersion.df, float(noise), doubtful)


def _from_full_model(problem: Problem) -> Adjustment:
    """The full model's estimates, for a class that has no debiased ones."""
    linear, equations = linear_part(problem), len(problem.equations)
    columns = _redundant(linear) | redundant_terms(problem)[linear.space.owners]
    baseline = len(problem.shifts)
    redundant = np.append(np.zeros(baseline, bool), columns[1:].repeat(equations))
    full = linear.space.by_term(columns.astype(float))[None] == 0
    fits, beta, (group,) = fit_with_covariances(problem, full, np.zeros(1, np.int64))
    directions = Fitter(linear, columns, False, Dispersion())(full)[0].aliased[:, 1:]
    aliased = np.pad(np.kron(directions, np.eye(equations)), ((0, 0), (baseline, 0)))
    source = LinearFit(beta[0], group.columns[0], group.covariance, aliased)
    return Adjustment(source, redundant, bool(fits.separated[0]), 1.0, np.inf, 0.0, True, baseline)


def _redundant(problem: GLMProblem) -> Flags:
    space = problem.space
    if space.widths[0] == 1:
        return np.zeros(len(space.owners), bool)
    adds = space.by_term(np.abs(beyond_forced(problem)).max(axis=1)) > 0
    return ~adds[space.owners] & (space.owners > 0)


def _dispersion(problem: GLMProblem, reference: Fits, debiased: bool) -> Dispersion:
    pearson, df = float(scale(problem, reference)[0]), float(problem.units - reference.rank[0])
    family, few_rows = problem.family, debiased or problem.n < _FEW_ROWS * reference.rank[0]
    if family.scaled:
        return Dispersion(pearson, df, jackknife=few_rows and not family.gaussian)
    if not isinstance(family, NegativeBinomial):
        return Dispersion(max(pearson, 1.0), df, moment_dispersion(problem, reference, trimmed=True))
    if not few_rows:
        return Dispersion()
    return Dispersion(1.0, df, max(moment_dispersion(problem, reference), reference.alpha[0]), jackknife=True)
