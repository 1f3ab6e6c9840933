"""The method that a verb uses when the user names none.

It is BIC, except where BIC would report noise: among many candidates for the rows, on overdispersed counts, and where
candidates are measured on few groups.
"""

import math
from dataclasses import replace
from typing import NamedTuple

from scipy import special

from modelsel.display.document import counted
from modelsel.errors import listing
from modelsel.models.problem import Problem
from modelsel.models.regression import Regression
from modelsel.models.relative_weights import AnyRegression, with_relative_weights
from modelsel.models.space import most_terms
from modelsel.selection.fit_cache import Method
from modelsel.selection.methods import BLEND, find_method
from modelsel.selection.posterior.methods import BAYES

_ENOUGH_ROWS = 50
_MOST_NOISE = 1.05  # terms that BIC may be expected to report where none has an effect
_SKEWED = 0.75  # of the penalty, which is as often passed by F as the whole is by the deviance of skewed counts
_SPARE_TERMS = 2
_ROWS_FOR_COPIES = 10  # to a candidate column


class Default(NamedTuple):
    """A criterion, whose note says why it is not BIC.

    Attributes
    ----------
    crowded : whether it allows for many candidates.
    """

    method: Method
    crowded: bool


def weighted_for(regression: AnyRegression, given: object) -> AnyRegression:
    """The rows as the method `given` should weigh them. One that R also has takes the weights as R does.

    The others also get room for every clear effect.
    """
    if given is None or (isinstance(given, str) and given.strip().lower() in (BAYES, BLEND)):
        return with_room(with_relative_weights(regression))
    return regression


def with_room(regression: AnyRegression) -> AnyRegression:
    """Under the default limit on a model's size: with the clear predictors as a start, and room for them."""
    problem, space = regression.problem, regression.problem.space
    if not space.capped or (clear := problem.clear_terms()) is None:
        return regression
    if (size := int(clear.sum())) >= space.most:
        space = replace(space, most=min(size + _SPARE_TERMS, len(space)))
    space = replace(space, promising=space.complete(clear[None], clear.cumsum()[None])[0])
    return replace(regression, problem=replace(problem, space=space))  # type: ignore[type-var]


def room_is_costly(regression: Regression) -> bool:
    """Whether `with_room` would take many times as long as the search, and help only a model at the size limit."""
    problem = regression.problem
    return problem.space.capped and problem.screening_is_costly


def near_limit(regression: Regression, terms: int) -> bool:
    """Whether a model of so many terms, the forced ones among them, may have been held back by the size limit."""
    return terms - len(regression.forced) + _SPARE_TERMS >= regression.problem.space.most


def copies_mislead(regression: Regression) -> bool:
    """Whether the candidates are so many that some would fit the copies in a bootstrap sample by chance."""
    problem = regression.problem
    few_rows = _ROWS_FOR_COPIES * problem.space.widths[1:].sum() > _telling_rows(problem)
    return bool(few_rows or find_default(regression).crowded)


def default_method(regression: Regression) -> Method:
    return find_default(regression).method


def find_default(regression: Regression) -> Default:
    problem = regression.problem
    inflation = problem.overdispersion()
    crowding = _crowding(problem, inflation > 1)
    on_groups = [problem.space.names[term] for term in problem.few_groups()] if inflation == 1 else []
    if inflation > 1:
        method = find_method("qebic" if crowding else "qbic")
    elif on_groups:
        method = find_method("ebicc" if crowding else "bicg")
    elif not crowding:
        return Default(find_method("bic"), False)
    elif _tightly_capped(problem) and problem.n >= _ENOUGH_ROWS and not problem.categorical:
        method = find_method("ebic")  # The limit on the size does the work of the small-sample correction.
    else:
        method = find_method("ebicc")

    reasons = [crowding] if crowding else []
    if inflation > 1:
        reasons.append(f"the counts are overdispersed (ĉ = {inflation:.2f})")
    if on_groups:
        reasons.append(f"few groups have all the evidence on {listing(on_groups)}")
    note = f"The default is {method.title} ({method.name}), since BIC would choose noise: {', and '.join(reasons)}."
    fixed = inflation > 1 and (bool(crowding) or not problem.dispersion_from_full_model)
    dispersion = inflation if fixed else None
    return Default(replace(method, note=note, dispersion=dispersion), bool(crowding))


def _tightly_capped(problem: Problem) -> bool:
    """Whether a model's size has the default limit, and that has not been raised."""
    space = problem.space
    return space.capped and space.most <= (most_terms(None, 0, problem.n, problem.x.shape[1]) or 0)


def _crowding(problem: Problem, overdispersed: bool) -> str:
    """Why the candidates are many for the data; empty if they are not. Overdispersed trials count by their groups."""
    space, rows = problem.space, problem.units if overdispersed else problem.n
    candidates = int(space.widths[1:].sum())
    if len(space) <= 2 and (candidates <= 1 or 2 * candidates < rows) and not problem.wide:
        return ""
    many_for_rows = f"there are {counted(candidates, 'candidate column')} for {counted(rows, 'observation')}"
    if 2 * candidates >= rows - (space.widths[0] - 1):
        return many_for_rows
    if candidates >= problem.events:
        rarer = problem.description.events
        return (
            f"there are {counted(candidates, 'candidate column')} for {counted(round(problem.events), 'event')}{rarer}"
        )
    if space.most > 2 and _noise_terms(problem, overdispersed) > _MOST_NOISE:
        return many_for_rows
    return ""


def _noise_terms(problem: Problem, overdispersed: bool) -> float:
    """About how many terms BIC, or QBIC, reports where none has an effect. It is most accurate near `_MOST_NOISE`."""
    space, penalty = problem.space, math.log(problem.nobs[0])
    widths = space.widths[1:][space.widths[1:] > 0]
    if overdispersed:
        return float(special.fdtrc(widths, max(problem.units - problem.parameters, 1), _SKEWED * penalty).sum())
    if problem.description.poisson:
        return float(special.chdtrc(widths, widths * penalty).sum())
    # −2ℓ falls by more than chi-squared (Bartlett 1937), the more so once a noise term has taken its part of the rest.
    spent = space.widths[0] + 1 + widths / 2 + _MOST_NOISE * penalty
    return float(special.chdtrc(widths, widths * penalty * (1 - spent / _telling_rows(problem)).clip(0)).sum())


def _telling_rows(problem: Problem) -> float:
    """The observations; if categorical, the geometric mean of their number and that of the events."""
    return math.sqrt(problem.n * max(problem.events, 1)) if problem.categorical else int(problem.nobs[0])
