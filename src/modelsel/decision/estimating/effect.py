"""The coefficient to estimate, and how the other terms predict its column."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from modelsel import options
from modelsel.arrays import Flags, Floats
from modelsel.data import Design, continuous_terms
from modelsel.errors import DataError, OptionError, listing, suggestion
from modelsel.models.coordinates import coefficient_names, coordinates
from modelsel.models.covariances import fit_with_covariances, make_robust
from modelsel.models.general.problem import linear_part
from modelsel.models.glm.families import GAUSSIAN
from modelsel.models.glm.forward import predictors
from modelsel.models.glm.problem import GLMProblem
from modelsel.models.problem import Problem
from modelsel.models.regression import ModelOptions, Regression, build_regression
from modelsel.models.relative_weights import with_relative_weights
from modelsel.models.survey.sandwich import unit_count
from modelsel.selection.defaults import with_room
from modelsel.simulation.outcomes import distinct_models

_SHARES = np.linspace(0, 0.9, 19)  # of the target's variance that the terms may explain between them, and none alone
_NO_SHARE = 0.5  # the prior probability of the first of those
_NOTHING_LEFT = 1e-10  # as a share of a column's squared length
_WITHOUT_RULES = ModelOptions(keep=(), exclude=(), require=())  # which may name curves


class Effect(NamedTuple):
    """One coefficient of a term that is in every model.

    Attributes
    ----------
    name, term : the coefficient's name, and its term's position in the design.
    gradient : (parameters,), the weights that make the working parameters into the coefficient.
    relatives : (terms,), a mask of the terms that predict the target's column.
    propensity : (parameters,), the candidates' coefficients in predicting that column, with both standardised. They
        stand in the target's own equation.
    """

    name: str
    term: int
    gradient: Floats
    relatives: Flags
    propensity: Floats


def build_effect(formula: str, data: Any, target: Any, model: ModelOptions, seed: int) -> tuple[Regression, Effect]:
    """The regression with the target's term forced, and the coefficient that `target` names."""
    if not isinstance(target, str):
        raise OptionError(
            "The goal 'estimate' needs a target: the name of one term or coefficient, as in target='smoke'. "
            "For several coefficients, a prediction or a function, use focus."
        )
    straight = build_regression(formula, data, seed=seed, **model | _WITHOUT_RULES | {"curves": False})
    design = straight.design
    name, term = _find_coefficient(design, straight.problem.equations, target)
    if model.get("curves") and term in continuous_terms(design):  # A curve would leave the target no single effect.
        formula = f"{formula} - curve({design.encoder.codings(term)[0].node.text})"
    model = model | {"keep": [*options.several(model.get("keep")), design.names[term]]}
    regression = with_room(with_relative_weights(build_regression(formula, data, seed=seed, **model)))
    if not regression.candidates:
        raise DataError(f"There is nothing to choose: the formula has no candidate term beside the target {name!r}.")

    known = coordinates(regression, {term})
    place, problem = known.names.index(name), regression.problem
    gradient, equations = known.coefficient_rows()[0][place], len(problem.equations)
    if known.aliased[place] or not gradient.any():
        raise DataError(f"The target {name!r} is not estimable, since it is constant or aliased with a forced term.")
    baseline = len(known.shifts)
    by_column = gradient[baseline:].reshape(-1, equations)
    equation = np.abs(by_column).sum(axis=0).argmax()
    exposure = _exposure_problem(linear_part(problem), by_column[:, equation])
    relatives = predictors(exposure).likely
    propensity = np.zeros_like(by_column)
    propensity[problem.columns.widths[0] - 1 :, equation] = _propensity(exposure, relatives, name)
    return regression, Effect(name, term, gradient, relatives, np.append(np.zeros(baseline), propensity))


def _find_coefficient(design: Design, equations: tuple[str, ...], target: str) -> tuple[str, int]:
    """The coefficient with this name, or the only one of the term or column with this name; and its term's position."""
    owners = np.repeat(np.arange(len(design.names)), np.diff(design.start) * len(equations)).tolist()
    terms = dict(zip(coefficient_names(design.columns, equations), owners, strict=True))
    if target in terms:
        names = [target]
    elif target in design.columns:
        names = coefficient_names([target], equations)
    else:
        try:
            columns = design.term(design.find_term(target)).columns
        except OptionError:
            hint = suggestion(target, dict.fromkeys([*design.names, *terms]))
            raise OptionError(f"The target {target!r} is no term or coefficient of the formula. {hint}") from None
        names = coefficient_names(design.columns[columns], equations)
    term = terms[names[0]]
    if any(len(coding.labels) > 1 and not coding.levels for coding in design.encoder.codings(term)):
        raise OptionError(f"The target {target!r} is a curve, which has no single effect. Use focus for a prediction.")
    if len(names) > 1:
        raise OptionError(f"The target {target!r} has several coefficients: {listing(names)}. Name one of them.")
    own, lower = set(design.encoder.sources(term)), design.lower.get(term, ())
    others = (t for t in range(len(design.names)) if t != term and t not in lower)
    sharing = [t for t in others if own.issubset(design.encoder.sources(t))]
    if sharing:
        raise OptionError(
            f"The target {target!r} has no single effect, since it is also in "
            f"{listing([design.names[t] for t in sharing])}. Take that out of the formula, or use focus."
        )
    return names[0], term


def _exposure_problem(linear: GLMProblem, direction: Floats) -> GLMProblem:
    """Least squares for the target's column on the rest. `direction` is the gradient without the intercept."""
    x, forced = linear.x[0], linear.space.widths[0]
    along, *across = np.linalg.qr(direction[: forced - 1, None], mode="complete")[0].T
    others = np.vstack([x[0], np.reshape(across, (-1, forced - 1)) @ x[1:forced], x[forced:]])
    space = replace(linear.space, widths=np.append(forced - 1, linear.space.widths[1:]), promising=None)
    column = (along @ x[1:forced])[None]
    return GLMProblem(GAUSSIAN, space, others[None], column, linear.weights, linear.counts, np.zeros(x.shape[1]))


def _propensity(exposure: GLMProblem, relatives: Flags, name: str) -> Floats:
    """The candidates' coefficients: by least squares for the `relatives`, and by a Bayesian ridge for the others."""
    root = np.sqrt(exposure.weights / exposure.total)
    x, y, free = exposure.x[0] * root, exposure.y[0] * root, relatives[exposure.space.owners]
    solver = np.linalg.pinv(x[free], rcond=1e-10)
    left, rest = y - y @ solver @ x[free], x[~free] - x[~free] @ solver @ x[free]
    if left @ left < _NOTHING_LEFT:
        culprits = listing(np.array(exposure.space.names)[relatives][1:]) or "the forced terms or the strata"
        raise DataError(f"The target {name!r} is not estimable, since it is fixed by {culprits}. Remove a term.")
    coefficients = np.zeros(len(x))
    if np.vdot(rest, rest) > _NOTHING_LEFT:
        vectors, singular, directions = np.linalg.svd(rest, full_matrices=False)
        projections, df = directions @ left, exposure.n - np.count_nonzero(free)
        odds = np.outer(_SHARES / (1 - _SHARES), df * singular**2 / (singular @ singular))
        shrinkage = odds / (1 + odds)
        log_weights = -(np.log1p(odds).sum(axis=1) + df * np.log(left @ left - shrinkage @ projections**2)) / 2
        prior = np.append(_NO_SHARE, np.full(len(_SHARES) - 1, (1 - _NO_SHARE) / (len(_SHARES) - 1)))
        weights = prior * np.exp(log_weights - log_weights.max())
        coefficients[~free] = vectors @ (weights @ shrinkage / weights.sum() * projections / (singular + 1e-100))
    coefficients[free] = (y - coefficients @ x) @ solver
    return coefficients[exposure.space.widths[0] :]


def estimates(problem: Problem, masks: Flags, gradient: Floats, quasi: bool) -> tuple[Floats, Floats, Floats]:
    """A coefficient's estimates, standard errors and their degrees of freedom, each as (sets, models).

    `masks` is (sets, models, terms). A fit that fails gives NaN. With `quasi`, errors allow for overdispersion.
    """
    own, back = distinct_models(masks)
    sets = own // masks.shape[1]
    fits, beta, groups = fit_with_covariances(problem, masks.reshape(-1, masks.shape[2])[own], sets)
    if problem.survey:
        make_robust(problem, fits, beta, groups, sets=sets)
    variance = np.empty(len(own))
    for places, columns, covariance in groups:
        variance[places] = np.einsum("mi,mij,mj->m", gradient[columns], covariance, gradient[columns])
    value, df = np.where(fits.failed, np.nan, beta @ gradient)[back], np.full(back.shape, np.inf)
    variance = variance[back]
    if problem.survey:
        df[:] = unit_count(problem) - 1
    elif problem.scaled or quasi:
        df = np.maximum(problem.units - fits.rank[back], 1.0)
        for m, rows in enumerate(back.T):
            chosen = fits._replace(coefficients=beta[rows], df=fits.df[rows], alpha=fits.alpha[rows])
            variance[:, m] *= problem.pearson_scale(chosen)
    return value, np.sqrt(np.abs(variance)), df
