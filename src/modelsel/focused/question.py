"""A user's formula, table and target, as an aim beside the wide fit."""

from typing import Any, NamedTuple

import numpy as np

from modelsel import options
from modelsel.averaging.combined import check_size
from modelsel.errors import DataError, listing
from modelsel.focused.risk import Aim
from modelsel.focused.targets import Parameters, Target, check_target, indispensable, read_target
from modelsel.focused.wide import Wide, fit_wide
from modelsel.kernels.compiling import Floats
from modelsel.models.diagnosis import aliasing_notes, overdispersion_notes, separating_terms
from modelsel.models.problem import Problem
from modelsel.models.regression import ModelOptions, Regression, build_regression


class Question(NamedTuple):
    """`gradient` (quantities, columns) is the target's at the wide fit, on the working basis and its link's scale."""

    regression: Regression
    parameters: Parameters
    target: Target
    gradient: Floats
    aim: Aim
    notes: tuple[str, ...]

    def values(self, beta: Floats) -> Floats:
        return self.target.values(self.parameters.theta(beta))


def pose(formula: str, data: Any, target: Any, rows: str, dispersion: float | None, model: ModelOptions) -> Question:
    """Check the target against the data. A term without which it is undefined is forced."""
    regression = build_regression(formula, data, **model)
    check_size(regression)
    parameters = Parameters(regression)
    wanted, wide = read_target(regression, parameters, target, rows), _usable_fit(regression, dispersion)
    theta = parameters.theta(wide.beta[0])
    gradient = check_target(parameters, wanted, theta, bool(wide.ridge[0])) @ parameters.matrix
    if needed := indispensable(regression, parameters, wanted, theta):
        keep = [*options.several(model.get("keep")), *needed]
        question = pose(formula, data, target, rows, dispersion, model | {"keep": keep})
        note = f"The target is undefined without {listing(needed)}, which every model therefore has."
        return question._replace(notes=(*question.notes, note))
    aim = _aim(regression.problem, wide, wanted.link.slope(wanted.values(theta))[:, None] * gradient)
    return Question(regression, parameters, wanted, gradient, aim, tuple(_notes(regression, wide, dispersion)))


def _usable_fit(regression: Regression, dispersion: float | None) -> Wide:
    wide = fit_wide(regression.problem, regression.working_dispersion(dispersion))
    if wide.failed[0] and wide.ridge[0]:
        raise DataError(
            "No bias can be judged: there are too few observations, or the forced terms predict them perfectly. "
            "Keep fewer terms."
        )
    if wide.failed[0]:
        raise DataError(
            "FIC judges every model from the full one, which cannot be fitted here: its columns are too nearly "
            "collinear, or it does not converge. Remove terms, or write powers with poly()."
        )
    return wide


def _aim(problem: Problem, wide: Wide, gradient: Floats) -> Aim:
    """The mean of the quantities' squared errors, as a sum over no more targets than there are columns."""
    gradient = gradient / np.sqrt(len(gradient))
    if len(gradient) > gradient.shape[1]:
        gradient = np.asarray(np.linalg.qr(gradient, mode="r"))
    aim = Aim.at(wide, problem.space.owners, gradient.T[None])
    if not aim.identified[0]:
        raise DataError("The data cannot identify the target, whose columns are all but aliased. Remove a term.")
    return aim


def _notes(regression: Regression, wide: Wide, dispersion: float | None) -> list[str]:
    problem = regression.problem
    notes = [*regression.data_notes, *aliasing_notes(regression)]
    if wide.ridge[0]:
        return [
            *notes,
            "The full model has no residual degrees of freedom, so a ridge fit stands in for it, and models have at "
            f"most {problem.space.most - 1 + len(regression.forced):,} terms (see max_terms). The biases are "
            "rough, since they suppose many small effects, and there is no interval. The ridge fit shrinks every free "
            "term: if the target is a coefficient, keep its term.",
        ]
    if dispersion is None:
        notes += overdispersion_notes(problem, "dispersion=ĉ")
    if wide.separated[0]:
        notes.append(
            f"Separation by {listing(separating_terms(regression, np.ones(len(problem.space), bool)))}: some outcomes "
            "are predicted perfectly. The full model, and any other in which that happens, has Firth's estimates."
        )
    return notes
