"""`compare` over several imputations: one imputation for all the formulas, and pooled log-likelihoods."""

import re
from collections.abc import Sequence
from os import PathLike
from typing import Any

import numpy as np

from modelsel.data.width import read_for
from modelsel.errors import OptionError
from modelsel.models.classes import with_zero_parts
from modelsel.models.criteria import InformationCriterion
from modelsel.models.interface import Model
from modelsel.models.pooling.fitting import exact_deviances
from modelsel.models.pooling.problem import require_one_table
from modelsel.models.pooling.rules import Deviances, likelihood_ratio
from modelsel.models.pooling.tables import find_imputation, is_imputed
from modelsel.models.regression import ModelOptions, Regression, build_regression, named_columns
from modelsel.models.relative_weights import with_relative_weights
from modelsel.selection.candidate import Candidate
from modelsel.selection.fit_cache import Method

_PENALTY = 4  # for a parameter, between AIC's and BIC's
_WITHIN = r"(?:[^()]|\([^()]*\))*"
_RANDOM_TERM = re.compile(rf"(?<![\w.])\({_WITHIN}\|{_WITHIN}\)")


def imputed_together(
    formulas: Sequence[str],
    data: Any,
    families: Sequence[str | type[Model]],
    model: ModelOptions,
    impute: Any,
    seed: int,
) -> Any:
    """The data as they are, or if they have or need imputations, those for the terms of all the formulas."""
    if formulas and isinstance(data, str | PathLike):
        data = read_for(formulas, data, named_columns(model))
    if not is_imputed(data, impute):
        return data
    if not formulas:
        raise OptionError("Imputations apply to formulas, and not to fitted models.")
    inflated = with_zero_parts(families)
    grouped_first = sorted(formulas, key=lambda formula: -len(_RANDOM_TERM.findall(formula)))
    widest, settings = _union(grouped_first), model | {"family": (*inflated, *families)[0]}
    return find_imputation(
        widest, data, lambda table: build_regression(widest, table, **settings), impute, seed, model.get("frequencies")
    )


def _union(formulas: Sequence[str]) -> str:
    """The first formula's response and random terms, with the fixed terms of them all."""
    first, *others = (formula.partition("~")[2].strip() for formula in formulas)
    sides = dict.fromkeys([first, *(_RANDOM_TERM.sub("1", side) for side in others)])
    if len(sides) == 1:
        return formulas[0]
    return f"{formulas[0].partition('~')[0]}~ {' + '.join(f'({side})' for side in sides)}"


def with_pooled_logliks(
    candidates: Sequence[Candidate], regressions: Sequence[Regression], rule: Method
) -> list[Candidate]:
    """Twice a model's difference from a good reference model is their pooled likelihood ratio.

    Where neither is nested in the other, both are compared with the model that has the terms of both.
    """
    if not regressions or len(regressions[0].problem.completed) == 1:
        return list(candidates)
    problem = regressions[0].problem
    if len(regressions) < len(candidates):
        require_one_table(problem, "A fitted model", "Give every model as a formula.")
    if not isinstance(rule.criterion, InformationCriterion) or rule.criterion.measure == "squares":
        require_one_table(problem, f"In compare, {rule.name}", "Use method='aicc'.")
    m, each = len(problem.completed), list(map(_deviances, regressions))
    best = int(np.argmin([own.own[0] + own.excess[0] + _PENALTY * own.rank[0] for own in each]))
    reference, pooled = regressions[best], []
    for candidate, regression, own in zip(candidates, regressions, each, strict=True):
        if candidate.columns <= candidates[best].columns:
            joint = each[best]
        elif candidate.columns > candidates[best].columns:
            joint = own
        else:
            joint = _deviances(_joint(regression, reference))
        deviance = each[best].own - likelihood_ratio(each[best], joint, m) + likelihood_ratio(own, joint, m)
        pooled.append(candidate._replace(loglik=-float(np.where(np.isfinite(deviance), deviance, own.own)[0]) / 2))
    return pooled


def _deviances(regression: Regression) -> Deviances:
    """In the response's own units. The rank counts the columns alone, which families have in common."""
    problem = regression.problem
    found = exact_deviances(problem.completed, problem.space.smallest(1)[0])
    return found._replace(own=-2 * regression.loglik(found.own), rank=found.rank - len(problem.shifts))


def _joint(regression: Regression, reference: Regression) -> Regression:
    formulas = [regression.design.formula, reference.design.formula]
    if set(regression.design.encoder.offsets) != set(reference.design.encoder.offsets):
        raise OptionError(
            f"{formulas[0]!r} and {formulas[1]!r} differ both in their offsets and in their terms, so their "
            "likelihood ratio cannot be pooled over imputations. Give both the same offset."
        )
    assert regression.pooling is not None
    joint = build_regression(_union(formulas), regression.pooling.imputation, **regression.pooling.options)
    if np.array_equal(joint.problem.weights, regression.problem.weights):
        return joint
    return with_relative_weights(joint)
