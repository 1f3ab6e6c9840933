"""`report`: a whole analysis in one call."""

from os import PathLike
from typing import Any, Unpack

from modelsel import options
from modelsel.data.width import read_for
from modelsel.display.origin import recorded
from modelsel.errors import DataError
from modelsel.models.journal.journal import Journal
from modelsel.models.pooling.tables import is_imputed
from modelsel.models.regression import ModelOptions, named_columns
from modelsel.reporting.columns import describe_columns
from modelsel.reporting.plan import make_plan
from modelsel.reporting.result import Report
from modelsel.selection.select import select
from modelsel.shared_options import EFFORT, SEED
from modelsel.simulation.loss import GivenLoss
from modelsel.validation.validate import validate

_REPEATS, _IMPUTED_REPEATS = 5, 1  # of cross-validation
_LONG = 2000  # rows, from which one repeat is enough


@recorded
def report(
    formula: str,
    data: Any,
    *,
    method: Any = "bayes",
    loss: GivenLoss | None = None,
    level: float = 0.95,
    replicates: int | None = None,
    horizon: float | None = None,
    effort: float = EFFORT,
    seed: int = SEED,
    workers: int | None = None,
    **model: Unpack[ModelOptions],
) -> Report:
    """Analyse a table from start to end: gaps, checks of fit, choice of terms, effects and validation.

    Gaps that would cost over a twentieth of the rows are imputed 20 times, unless `impute` gives another number, or 0
    for complete cases. Continuous terms are offered curves if the data have room for them, unless `curves` is False.
    The imputations are pooled by Rubin's rules (Rubin 1987), and the validation repeats the whole procedure (Harrell
    et al. 1996).

    Parameters
    ----------
    method : str or float
        How the terms are chosen, by any method of `select`. "full" keeps them all.
    level : float
        The level of the intervals in the table of effects.
    replicates : int, optional
        The repeats of 10-fold cross-validation: by default 5, or 1 with imputation or from 2,000 rows on.
    horizon : float, optional
        For survival times, the time whose risks the calibration plot shows. By default the median time of the events.

    Returns
    -------
    Report
        The `selection`, its `validation`, the `checks` and the `journal` table. Its method `report` writes the page.

    Examples
    --------
    >>> import modelsel as ms
    >>> ms.report("y ~ x1 + x2", ms.example("cement")).selection.terms
    ('x1', 'x2')
    """
    level = options.level(level)
    if isinstance(data, str | PathLike):
        data = read_for([formula], data, named_columns(model))
    model, notes = make_plan(formula, data, model, method)
    if replicates is None:
        replicates = _IMPUTED_REPEATS if is_imputed(data, model.get("impute")) or len(data) >= _LONG else _REPEATS
    shared: dict[str, Any] = {"method": method, "loss": loss, "effort": effort, "seed": seed, "workers": workers}
    try:
        validation, unvalidated = validate(formula, data, replicates=replicates, horizon=horizon, **shared, **model), ""
        selection = validation.selection
    except DataError as error:
        # Data that can be fitted may still be too few to split. Any other fault is raised again here.
        validation, unvalidated, selection = None, str(error), select(formula, data, **shared, **model)
    regression = selection._journal.regression
    return Report(
        formula=selection.formula,
        family=selection.family,
        imputations=len(regression.problem.completed) if regression.pooling else 0,
        curves=bool(regression.design.curves),
        columns=describe_columns(regression),
        selection=selection,
        validation=validation,
        notes=(*selection.notes, *notes),
        seed=seed,
        _outcome=regression.outcome,
        _unvalidated=unvalidated,
        _inflated=regression.problem.overdispersion() > 1,
        _checker=selection._checker,
        _journal=Journal(
            regression, selection.terms, selection.inclusion, level=level, separating=selection.separation
        ),
    )
