"""A user's formula, table and target, with the wide fit from which every model is judged."""

from typing import Any, NamedTuple

import numpy as np

from modelsel import options
from modelsel.arrays import Flags, Floats
from modelsel.averaging.averaged_result import check_size
from modelsel.errors import DataError, OptionError, listing
from modelsel.focused.parameters import Parameters
from modelsel.focused.risk import FocusGradient
from modelsel.focused.screening import Screened, crowded, saturated, screen, screenable
from modelsel.focused.targets import Request, Target, check_target, indispensable, read_target
from modelsel.focused.wide import Wide, fit_wide
from modelsel.models.adjusted import adjust
from modelsel.models.adjustment import Adjustment, t_quantiles
from modelsel.models.diagnosis import aliasing_notes, boundary_notes, separating_terms
from modelsel.models.fits import least_rank, redundant_terms
from modelsel.models.general.crowding import Crowding
from modelsel.models.pooling.problem import require_one_table
from modelsel.models.problem import Problem
from modelsel.models.regression import ModelOptions, Regression, build_regression
from modelsel.models.relative_weights import with_relative_weights


class Adjusted(NamedTuple):
    """The target adjusted for all the terms, on the link's scale, with errors on `df` degrees of freedom."""

    values: Floats
    se: Floats
    df: Floats | float

    def limits(self, level: float) -> Floats:
        """(2, quantities)"""
        return self.values + t_quantiles(self.df, level) * self.se


class FocusProblem(NamedTuple):
    """A target, and the fits from which the models' errors in it are judged.

    Attributes
    ----------
    gradient : (quantities, columns), the target's at the wide fit, on the working basis and its link's scale.
    screened : the terms that the ranked models may and must have; None if they are all the space's.
    """

    regression: Regression
    parameters: Parameters
    target: Target
    gradient: Floats
    focus_gradient: FocusGradient
    adjusted: Adjusted
    screened: Screened | None
    notes: tuple[str, ...]

    def values(self, beta: Floats) -> Floats:
        return self.target.values(self.parameters.theta(beta))

    @property
    def slopes(self) -> Floats:
        """(quantities,), from the link's scale to the target's own."""
        return self.target.link.slope(self.values(self.focus_gradient.wide.beta[0]))

    @property
    def column_information(self) -> float:
        """An observation's mean information on the coefficient of a standardised column."""
        return float(self.focus_gradient.wide.information[0].diagonal()[self.parameters.typical].mean())

    @property
    def full_variance(self) -> float:
        """The mean of the adjusted estimates' variances, on the target's own scale."""
        return float(np.mean((self.slopes * self.adjusted.se) ** 2))


def build_focus_problem(
    formula: str,
    data: Any,
    request: Request,
    dispersion: float | None,
    screening: bool,
    model: ModelOptions,
    seed: int,
) -> FocusProblem:
    """Check the target against the data. A term without which it is undefined is forced.

    Without `screening` every term is a candidate, and the wide model is the full one wherever that can be fitted.
    """
    regression = with_relative_weights(build_regression(formula, data, seed=seed, **model))
    check_size(regression)
    # Screening does the default limit's work.
    if screening and regression.problem.space.capped and crowded(regression.problem):
        unlimited = build_regression(formula, data, seed=seed, **model | {"max_terms": len(regression.design.names)})
        regression = with_relative_weights(unlimited)
    problem, parameters, given = regression.problem, Parameters(regression), regression.working_dispersion(dispersion)
    wanted, no_full_model = read_target(regression, parameters, request), saturated(problem)
    sparse = crowded(problem) and (screening or no_full_model)
    if sparse and least_rank(screenable(problem)) >= problem.n - 1:
        raise DataError("No bias can be judged: there are too few observations for the forced terms. Keep fewer terms.")
    inflation = 1.0 if given else problem.overdispersion()
    counts = problem.may_be_overdispersed and not given and not crowded(problem)
    if problem.survey and given:
        raise OptionError("dispersion does not apply with cluster or sampling_weights, whose errors are robust.")
    pooled = len(problem.completed) > 1
    if given and problem.completed[0].scaled:
        require_one_table(problem, "A given dispersion", "Leave it out.")
    dependent = problem.survey is not None or problem.clusters is not None
    adjustment = adjust(problem, given, sparse=sparse) if sparse or dependent or pooled else None
    if counts and not adjustment and (adjustment := adjust(problem, given)).inflation == 1:
        adjustment = None
    given = given or (inflation if inflation > 1 else None)

    if adjustment and sparse:  # A ridge fit shows which terms the target depends on, before they are screened.
        wide, beta = None, adjustment.fit_for().beta
    else:
        wide = _usable_fit(problem, given)
        beta = wide.beta[0]
    theta, redundant = parameters.theta(beta), redundant_terms(problem)
    gradient = check_target(parameters, wanted, theta, redundant, no_full_model) @ parameters.matrix
    if needed := indispensable(regression, parameters, wanted, theta):
        keep = [*options.several(model.get("keep")), *needed]
        focus_problem = build_focus_problem(formula, data, request, dispersion, screening, model | {"keep": keep}, seed)
        note = f"The target is undefined without {listing(needed)}, which every model therefore has."
        return focus_problem._replace(notes=(*focus_problem.notes, note))
    screened = None
    if wide is None:
        screened = screen(problem, gradient)
        wide = _usable_fit(problem, given, screened.wide[None])
        theta = parameters.theta(wide.beta[0])
        gradient = check_target(parameters, wanted, theta, redundant, no_full_model) @ parameters.matrix

    values = wanted.values(theta)
    adjusted, slopes = _adjusted(wide, adjustment, values, gradient), wanted.link.slope(values)
    if problem.survey and not np.isfinite(adjusted.se).all():
        raise DataError("The target has no robust error, since the full model fits every cluster's mean. Remove terms.")
    crowding = None if problem.survey else Crowding.of(problem)
    if crowding and not adjustment:
        adjusted = Adjusted(adjusted.values, np.sqrt(crowding.inflation) * adjusted.se, crowding.df)
    focus_gradient = _focus_gradient(problem, wide, slopes[:, None] * gradient)
    if not (focus_gradient.identified(~redundant[problem.space.owners])[0] and np.isfinite(adjusted.values).all()):
        raise DataError("The target is not estimable, since its columns are all but aliased. Remove a term.")
    # If an excess grows with the mean, ĉ understates it for some targets, as the plain sandwich does with few units.
    if adjustment and (problem.survey or (not sparse and inflation > 1)):
        focus_gradient = focus_gradient.inflated(np.mean((slopes * adjusted.se) ** 2) / focus_gradient.variance)
    notes = _notes(regression, wide, screened, screening, inflation)
    if crowding:
        notes += (crowding.allowance,)
    return FocusProblem(
        regression, parameters, wanted, gradient, focus_gradient, adjusted, screened if screening else None, notes
    )


def _usable_fit(problem: Problem, dispersion: float | None, masks: Flags | None = None) -> Wide:
    wide = fit_wide(problem, dispersion, masks)
    if wide.failed[0]:
        raise DataError(
            "FIC judges every model from the full one, which cannot be fitted here: it has too many terms, its columns "
            "are too nearly collinear, or it does not converge. Remove terms, or write powers with poly()."
        )
    return wide


def _adjusted(wide: Wide, adjustment: Adjustment | None, values: Floats, gradient: Floats) -> Adjusted:
    """From the quantities' `values` at the wide fit, which are the answer if there is no `adjustment`."""
    if adjustment:
        linear, se = adjustment.estimate(gradient)
        return Adjusted(values + linear - gradient @ wide.beta[0], se, adjustment.df_for(gradient))
    loadings = gradient @ wide.inverse[0]
    se = np.sqrt(wide.noise[0] * np.abs((loadings @ wide.information[0] * loadings).sum(axis=1)))
    return Adjusted(values, se, wide.df[0])


def _focus_gradient(problem: Problem, wide: Wide, gradient: Floats) -> FocusGradient:
    """The mean of the quantities' squared errors, as a sum over no more targets than there are columns."""
    gradient = gradient / np.sqrt(len(gradient))
    if len(gradient) > gradient.shape[1]:
        gradient = np.asarray(np.linalg.qr(gradient, mode="r"))
    return FocusGradient.at(wide, problem.space.owners, gradient.T[None])


def _notes(
    regression: Regression, wide: Wide, screened: Screened | None, screening: bool, inflation: float
) -> tuple[str, ...]:
    every = np.ones(len(regression.problem.space), bool)
    notes = [*regression.data_notes, *aliasing_notes(regression), *boundary_notes(regression.problem, every)]
    if screened:
        notes.append(
            "The columns number half the rows or more, so a debiased estimate stands in for the full model's. It "
            "assumes that few terms have effects."
        )
    if screened and screening:
        names = np.array(regression.problem.space.names)
        clear, free = names[screened.kept][1:], names[screened.candidates & ~screened.kept]
        notes.append(
            f"Every model has the terms that clearly predict the response ({listing(clear) or 'none'}), and FIC chose "
            f"among those that bear on the target ({listing(free) or 'none'}). Any other would be chosen for its noise."
        )
    if regression.problem.space.capped:
        most = regression.problem.space.most - 1 + len(regression.forced)
        notes.append(f"With more columns than observations, max_terms allows at most {most:,} terms.")
    if inflation > 1:
        notes.append(f"The counts are overdispersed (ĉ = {inflation:.2f}). FIC, errors and intervals allow for that.")
    if wide.separated[0]:
        terms = screened.wide if screened else every
        notes.append(
            f"Separation by {listing(separating_terms(regression, terms))}: some outcomes are predicted perfectly. "
            "The full model, and any other in which that happens, has Firth's estimates."
        )
    return tuple(notes)
