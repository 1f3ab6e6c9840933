"""From formulas, a table and the options of a Bayesian verb to regressions with priors."""

import hashlib
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, cast

import numpy as np

from modelsel import options
from modelsel.bayes.targets.coefficients import INTERCEPT, PriorOptions
from modelsel.bayes.targets.regression import RegressionTarget
from modelsel.data import Design, as_frame
from modelsel.errors import OptionError, listing
from modelsel.models.diagnosis import separating_terms
from modelsel.models.regression import (
    GLMRegression,
    ModelOptions,
    Regression,
    build_regression,
    on_common_rows,
    require_glm,
)

_SUBJECT = "A formula in evidence, compare_evidence, rjmcmc or complexity"
_SPACE_OPTIONS = ("keep", "exclude", "require", "max_correlation", "max_terms")


class FormulaOptions(ModelOptions, PriorOptions, total=False):
    """The options that go with a formula."""


class Formulated(NamedTuple):
    """A formula's regression, and a target with the columns of every term of its space."""

    regression: GLMRegression
    target: RegressionTarget

    def notes(self) -> tuple[str, ...]:
        problem, notes = self.regression.problem, list(self.regression.data_notes)
        widest = problem.full_model
        if not (problem.wide or problem.family.gaussian) and problem.fit(widest).separated[0]:
            terms = listing(separating_terms(self.regression, widest[0]))
            notes.append(f"Separation by {terms}: only the prior keeps the coefficients finite, so try other prior_sd.")
        if (inflation := problem.overdispersion()) > 1:
            family = problem.description.with_dispersion
            remedy = f" Use family={family!r}." if family else ""
            notes.append(
                f"The counts vary more than a {problem.family.name} model allows (ĉ = {inflation:.2f}), which favours "
                f"extra terms and narrows the posterior.{remedy}"
            )
        return tuple(notes)

    def aliasing(self) -> tuple[str, ...]:
        """A note on the terms that add nothing to those before them in the model of all the terms."""
        problem = self.regression.problem
        added = problem.added_ranks(problem.full_model)[0]
        if problem.wide or added.all():
            return ()
        names = listing(problem.space.names[term] for term in np.flatnonzero(added == 0))
        return (
            f"Not estimable, being constant or redundant beside other terms: {names}. "
            "Only the prior divides an effect between redundant terms.",
        )

    def fingerprint(self) -> str:
        """A hash that is equal for two models just when their evidences are densities of the same data."""
        regression, digest = self.regression, hashlib.sha256()
        values = regression.response.values
        if regression.response.event is not None:  # Either outcome may be the event.
            values = np.abs(values - values[0])
        for array in (values, regression.problem.counts, np.array(regression.problem.family.scaled)):
            digest.update(array.tobytes())
        return digest.hexdigest()


def with_free_terms(formula: str, data: Any, given: FormulaOptions) -> Formulated:
    model, prior = _apart(given)
    regression = _checked(build_regression(formula, _frame(data), **model))
    return Formulated(regression, RegressionTarget.of(regression, prior))


def with_all_terms(formulas: Sequence[str], data: Any, given: FormulaOptions) -> list[Formulated]:
    """Each formula as one model, on the rows that all can use. `family` may list one for each."""
    if barred := [name for name in _SPACE_OPTIONS if options.several(given.get(name))]:
        raise OptionError(f"{listing(barred)} cannot be given here, where a formula is one model with all its terms.")
    (model, prior), frame = _apart(given), _frame(data)
    families = options.several(given.get("family")) or ["auto"]
    regressions = list(map(_checked, on_common_rows(formulas, frame, families, model)))
    return [Formulated(each, RegressionTarget.of(each, _own(prior, each, regressions))) for each in regressions]


def _checked(regression: Regression) -> GLMRegression:
    if regression.design.groupings:
        raise OptionError(
            f"{_SUBJECT} cannot have random terms, such as {regression.design.random_text}. "
            "To weigh mixed models, use average with by='bayes', or compare with method='bic'."
        )
    return require_glm(regression, _SUBJECT)


def _frame(data: Any) -> Any:
    if data is None:
        raise OptionError("A formula needs a table, given after it.")
    return as_frame(data)


def _apart(given: FormulaOptions) -> tuple[ModelOptions, PriorOptions]:
    for name in (name for name in ("cluster", "sampling_weights") if given.get(name) is not None):
        raise OptionError(
            f"A marginal likelihood takes the rows to be independent, and cannot allow for {name}. "
            "The verbs average and compare can."
        )
    prior = {name: value for name, value in given.items() if name in PriorOptions.__annotations__}
    model = {name: value for name, value in given.items() if name not in prior}
    return cast(ModelOptions, model), cast(PriorOptions, prior)


def _own(prior: PriorOptions, regression: GLMRegression, everyone: Sequence[GLMRegression]) -> PriorOptions:
    """The prior's options without those meant for other formulas. Any that suit none stay, to be refused."""
    own: dict[str, Any] = dict(prior)
    for name, value in own.items():
        if isinstance(value, Mapping):
            own[name] = {
                term: number
                for term, number in value.items()
                if _has(regression.design, term) or not any(_has(other.design, term) for other in everyone)
            }
    if not regression.problem.family.dispersions and any(other.problem.family.dispersions for other in everyone):
        own |= dict.fromkeys(("prior_shape", "prior_rate", "dispersion"))
    return cast(PriorOptions, own)


def _has(design: Design, term: str) -> bool:
    try:
        return term == INTERCEPT or design.find_term(term) >= 0
    except OptionError:
        return False
