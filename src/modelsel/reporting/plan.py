"""The choices that a report makes before it fits anything: whether to impute, and whether to offer curves."""

from typing import Any, NamedTuple

from modelsel.data import continuous_terms
from modelsel.errors import DataError
from modelsel.models.default_curves import with_default_curves
from modelsel.models.imputation.variables import uses_of
from modelsel.models.pooling.tables import is_imputed
from modelsel.models.regression import ModelOptions, Regression, build_regression

IMPUTATIONS = 20

_FEW_LOST = 0.05  # of the rows
_ROOM = 3  # observations or events to a parameter, below which curves would widen every interval much


class Plan(NamedTuple):
    """The options of the model with those choices made, and what the reader should know of them."""

    model: ModelOptions
    notes: tuple[str, ...]


def make_plan(formula: str, data: Any, given: ModelOptions, method: Any) -> Plan:
    """An option that the user gave stands. `impute=0` asks for complete cases."""
    model = given.copy()
    if model.get("impute") == 0:
        model["impute"] = None
    elif not is_imputed(data, model.get("impute")) and _loses_rows(formula, data, model):
        model["impute"] = IMPUTATIONS
    # Where nothing is chosen, to offer a curve would be to impose it on a model that the user has specified.
    if model.get("curves") is not None or method == "full" or model.get("keep") in (".", ["."], (".",)):
        return Plan(model, ())
    trial = model | {"impute": 2} if model.get("impute") else model  # Only the shape of the design is needed.
    regression = with_default_curves(formula, data, seed=0, **trial)
    design, problem = regression.design, regression.problem
    roomy = _ROOM * problem.parameters <= min(problem.events, problem.n)
    if design.curves and roomy:
        first = problem.completed[0]
        if first.fit(first.full_model).separated[0]:
            return Plan(model, (_no_curves("with them some outcomes would be predicted perfectly"),))
        return Plan(model | {"curves": True}, ())
    if not (design.curves or continuous_terms(design)):
        return Plan(model, ())
    reason = "the data are too few to spare the parameters" if design.curves or not roomy else "the table is large"
    return Plan(model, (_no_curves(reason),))


def _no_curves(reason: str) -> str:
    return f"No curves were offered, since {reason}. Use curves=True to try them."


def _loses_rows(formula: str, data: Any, model: ModelOptions) -> bool:
    """Whether gaps in the terms' columns cost over a twentieth of the rows."""
    try:
        complete = build_regression(formula, data, **model)
    except DataError:
        # The complete rows may be too few to fit. Any other fault of the data is raised again here.
        build_regression(formula, data, **model | {"impute": 2})
        return True
    return _lost(complete) > _FEW_LOST * (complete.design.dropped + len(complete.design.response))


def _lost(complete: Regression) -> int:
    design = complete.design
    if not design.dropped:
        return 0
    return min(design.dropped, sum(design.missing.get(name, 0) for name in uses_of(design, [])))
