"""`validate`: the performance of a whole procedure on rows that it has not seen."""

from collections.abc import Sequence
from typing import Any, Unpack

import numpy as np
import pandas as pd

from modelsel import options
from modelsel.display.origin import recorded
from modelsel.display.progress import Progress
from modelsel.display.tables import frame
from modelsel.errors import DataError, FormulaError, OptionError
from modelsel.models.performance.calibration import calibration_groups, median_event_time
from modelsel.models.performance.measures import as_reported
from modelsel.models.performance.new_rows import observe_new_rows
from modelsel.models.performance.observed import Observed
from modelsel.models.regression import ModelOptions, Regression, build_regression
from modelsel.models.relative_weights import with_relative_weights
from modelsel.selection.defaults import weighted_for
from modelsel.selection.result import Selection
from modelsel.selection.select import Settings, apply_method, ready_method
from modelsel.shared_options import EFFORT, SEED
from modelsel.simulation.loss import GivenLoss
from modelsel.threads import thread_pool
from modelsel.validation import text
from modelsel.validation.plan import Plan
from modelsel.validation.procedure import Procedure
from modelsel.validation.resampling import Resampled, bootstrap, cross_validate, evaluate
from modelsel.validation.result import Validation

MOST_REPLICATES = 100_000
RESAMPLINGS = {"cross-validation": "cross-validation", "cv": "cross-validation", "bootstrap": "bootstrap"}


@recorded
def validate(
    formula: str,
    data: Any,
    *,
    method: Any = None,
    loss: GivenLoss | None = None,
    search: str = "auto",
    dispersion: float | None = None,
    shrunken: bool = False,
    resampling: str = "cross-validation",
    folds: int | Sequence[Any] | None = None,
    replicates: int | None = None,
    test: Any = None,
    horizon: float | None = None,
    effort: float = EFFORT,
    seed: int = SEED,
    workers: int | None = None,
    **model: Unpack[ModelOptions],
) -> Validation:
    """Estimate how well the model that `select` chooses will predict new rows.

    The choice of terms, any tuning and the fit are all repeated in each resample.

    Parameters
    ----------
    formula : str
        The widest model, such as ``"y ~ a * b + log(x)"`` or ``"y ~ ."``.
    data : pandas or polars frame, or path
    method : str or float, optional
        As for select. "full" validates the model as it is written.
    search : str
        As for select: "auto", "exhaustive", "branch-and-bound", "forward", "backward" or "both".
    dispersion : float, optional
        As for select: ĉ for QAIC, or s² for Cp.
    shrunken : bool
        As for select: predict with a lasso's own estimates in place of the refitted ones.
    resampling : str
        "cross-validation", which is repeated, or "bootstrap", for the optimism as R's rms finds it.
    folds : int or sequence, optional
        The number of folds, or in Python each row's fold. By default 10, or 5 from 50,000 rows on.
    replicates : int, optional
        The repeats of cross-validation, by default from 20 on small tables to 2 on large ones. For the bootstrap the
        number of samples, by default 200, or 10 from 50,000 rows on.
    test : frame or path, optional
        A separate table with the response, on which the chosen model is measured too.
    horizon : float, optional
        For survival times, the time whose risks the calibration plot shows. By default the median time of the events.

    Returns
    -------
    Validation

    Examples
    --------
    >>> import modelsel as ms
    >>> ms.validate("low ~ .", ms.example("birthwt"), method="aic").table.index.tolist()
    ['auc', 'brier', 'calibration_slope']

    References
    ----------
    Harrell, F. E., Lee, K. L. and Mark, D. B. (1996). Multivariable prognostic models. Statistics in Medicine 15,
    361–387.
    """
    settings = Settings(search, effort=effort, dispersion=dispersion, shrunken=shrunken, seed=seed, loss=loss)
    resampling = options.lookup("resampling", resampling, RESAMPLINGS)
    by_bootstrap = resampling == "bootstrap"
    if folds is not None and by_bootstrap:
        raise OptionError("folds applies to cross-validation, and not to the bootstrap, whose samples are replicates.")
    if folds is not None and np.ndim(folds) == 0:
        folds = options.whole("folds", folds, 2)
    if replicates is not None:
        replicates = options.whole("replicates", replicates, 1, MOST_REPLICATES)

    with thread_pool(workers) as pool, Progress("Validating") as progress:
        built = build_regression(formula, data, **model)
        regression = weighted_for(built, method)
        rule = ready_method(regression, method, settings, pool)
        # The room that `weighted_for` makes rests on the response, so each sample has to find its own.
        reweighted = regression.problem.weights is not built.problem.weights
        procedure = Procedure(with_relative_weights(built) if reweighted else built, method, rule, settings, by_bootstrap)
        observed = procedure.observed
        horizon = _horizon(observed, horizon)
        plan = Plan.of(observed, folds, replicates, bootstrap=by_bootstrap, whole_rows=procedure.whole_rows)
        selection = apply_method(regression, rule, settings, pool)
        predictions = observed.predict(selection._apparent.parameters, horizon)
        measures = {"apparent": evaluate(observed, predictions)}
        shown = {"apparent": (observed, predictions.expected[0], observed.problem.n)}
        tested = None if test is None else _test_rows(regression, selection, test, model)
        if by_bootstrap:
            found = bootstrap(procedure, plan, measures["apparent"], horizon, settings.seed, pool, progress)
        else:
            found = cross_validate(procedure, plan, horizon, settings.seed, pool, progress)
        if found.failed.all():
            raise DataError(f"The method {rule.name!r} fails on every training sample. There are too few rows for it.")
        shown["corrected"] = (found.tested, found.expected, observed.problem.n)
        if tested:
            predictions = tested[0].predict(selection._apparent.parameters, horizon, observed)
            measures["test"] = evaluate(tested[0], predictions)
            shown["test"] = (tested[0], predictions.expected[0], tested[0].problem.n)

    table = _table(measures, found)
    groups = [(name, *group) for name, own in shown.items() for group in calibration_groups(*own, horizon)]
    return Validation(
        formula=regression.design.formula,
        family=selection.family,
        method=rule.name,
        resampling=resampling,
        folds=plan.folds,
        replicates=plan.replicates,
        seed=settings.seed,
        table=table,
        shrinkage=float(np.maximum(table["corrected"].iloc[-1], 0)),
        calibration=pd.DataFrame(groups, columns=["rows", "level", "predicted", "observed", "se"]),
        horizon=horizon,
        size=float(found.sizes.mean()),
        failures=int(found.failed.sum()),
        n_test=tested[0].problem.n if tested else 0,
        selection=selection,
        notes=(*selection.notes, *text.notes(procedure, plan, found, tested[1] if tested else 0)),
        _unit=plan.unit,
        _outcome=text.outcome(regression, observed, horizon),
    )


def _horizon(observed: Observed, given: float | None) -> float | None:
    if not observed.predicts_risk:
        if given is not None:
            raise OptionError("horizon applies to a model with survival curves, whose response is Surv(time, status).")
        return None
    if given is None:
        return median_event_time(observed)
    return options.number("horizon", given, 0, float(observed.values.max()))


def _test_rows(regression: Regression, selection: Selection, test: Any, model: ModelOptions) -> tuple[Observed, int]:
    try:
        return observe_new_rows(regression, selection._apparent.mask, test, model)
    except (DataError, FormulaError) as error:
        raise type(error)(f"In the test table: {error}") from error


def _table(measures: dict[str, dict[str, float]], found: Resampled) -> pd.DataFrame:
    apparent = as_reported(measures["apparent"])
    corrected = as_reported({name: mean for name, (mean, _) in found.corrected.items()})
    errors = [
        se / (2 * corrected["rmse"] or np.inf) if name == "mse" else se for name, (_, se) in found.corrected.items()
    ]
    before, after = np.array(list(apparent.values())), np.array(list(corrected.values()))
    columns = {"apparent": before, "optimism": before - after, "corrected": after, "mc_error": np.array(errors)}
    if "test" in measures:
        columns["test"] = np.array(list(as_reported(measures["test"]).values()))
    return frame(columns, pd.Index(list(apparent), name="measure"))
