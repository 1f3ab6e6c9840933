"""`validate`: the performance of a whole procedure on rows that it has not seen."""

from collections.abc import Sequence
from typing import Any, Unpack

import numpy as np
import pandas as pd

from modelsel import options
from modelsel.data import as_frame
from modelsel.display.origin import recorded
from modelsel.display.progress import Progress
from modelsel.display.tables import frame
from modelsel.errors import DataError, FormulaError, OptionError
from modelsel.models.performance.calibration import Group, calibration_groups, median_event_time
from modelsel.models.performance.measures import as_reported
from modelsel.models.performance.observed import Observed
from modelsel.models.pooling.tables import is_imputed
from modelsel.models.regression import ModelOptions
from modelsel.selection.select import Settings
from modelsel.shared_options import EFFORT, SEED
from modelsel.simulation.loss import GivenLoss
from modelsel.threads import thread_pool
from modelsel.validation import text
from modelsel.validation.imputing import ImputingProcedure
from modelsel.validation.plan import Plan
from modelsel.validation.procedure import Procedure, Tested
from modelsel.validation.resampling import Resampled, bootstrap, cross_validate, evaluate, with_steady_slope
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

    The choice of terms, any tuning and the fit are all repeated in each resample, so the correction for optimism covers
    the whole procedure (Harrell et al. 1996).

    Parameters
    ----------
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
        The repeats of cross-validation, by default from 20 on small tables (5 with `impute`) to 2 on
        large ones. For the bootstrap the number of samples, by default 200, or 10 from 50,000 rows on.
    test : frame or path, optional
        A separate table with the response, on which the chosen model is measured too.
    horizon : float, optional
        For survival times, the time whose risks the calibration plot shows. By default the median time of the events.

    Returns
    -------
    Validation
        Its `table` has the apparent and the corrected value of each measure. It also has the `shrinkage` factor, and
        the model itself in `selection`.

    Examples
    --------
    >>> import modelsel as ms
    >>> found = ms.validate("low ~ .", ms.example("birthwt"), method="aic", replicates=2)
    >>> auc = found.table.loc["auc"]
    >>> bool(auc["corrected"] < auc["apparent"])
    True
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

    test = None if test is None else as_frame(test)

    with thread_pool(workers) as pool, Progress("Validating") as progress:
        kind = ImputingProcedure if is_imputed(data, model.get("impute")) else Procedure
        procedure = kind.of(formula, data, method, settings, model, pool, by_bootstrap)
        observed, selection = procedure.observed, procedure.selection
        horizon = _horizon(observed, horizon)
        plan = Plan.of(procedure, folds, replicates)
        final = {"apparent": procedure.on_own_rows(horizon)}
        if test is not None:
            final["test"] = _on_test_table(procedure, test, horizon)
        measures = {name: evaluate(*tested) for name, tested in final.items()}
        if by_bootstrap:
            found = bootstrap(procedure, plan, measures["apparent"], horizon, settings.seed, pool, progress)
        else:
            found = cross_validate(procedure, plan, horizon, settings.seed, pool, progress)
            found = with_steady_slope(found, procedure, plan, measures["apparent"], settings.seed, pool, progress)
    if found.failed.all():
        raise DataError(f"The method {selection.method!r} fails on every training sample, which has too few rows.")

    table, tested = _table(measures, found), final["test"].observed.problem if "test" in final else None
    untested = len(test) - len(tested.counts) if tested else 0
    return Validation(
        formula=selection.formula,
        family=selection.family,
        method=selection.method,
        resampling=resampling,
        folds=plan.folds,
        replicates=plan.replicates,
        seed=settings.seed,
        table=table,
        shrinkage=float(np.maximum(table["corrected"].iloc[-1], 0)),
        calibration=_calibration(final, found, horizon),
        test_means=_test_means(final.get("test"), horizon),
        horizon=horizon,
        size=float(found.sizes.mean()),
        failures=int(found.failed.sum()),
        n_test=tested.n if tested else 0,
        selection=selection,
        notes=(*selection.notes, *text.notes(procedure, plan, found, untested)),
        _unit=plan.unit,
        _slope_samples=found.slope_samples,
        _outcome=text.outcome(procedure.regression, observed, horizon),
    )


def _horizon(observed: Observed, given: float | None) -> float | None:
    if not observed.predicts_risk:
        if given is not None:
            raise OptionError("horizon applies to a model with survival curves, whose response is Surv(time, status).")
        return None
    if given is None:
        return median_event_time(observed)
    horizon = options.number("horizon", given, 0)
    first, last = observed.values[observed.events > 0].min(), observed.values.max()
    if not first <= horizon <= last:
        raise OptionError(
            f"horizon must lie between the first event, at time {first:g}, and the end of the follow-up, at {last:g}, "
            f"but it is {horizon:g}. It has the units of the survival times."
        )
    return horizon


def _on_test_table(procedure: Procedure, test: pd.DataFrame, horizon: float | None) -> Tested:
    try:
        return procedure.on_table(test, horizon)
    except (DataError, FormulaError, OptionError) as error:
        raise type(error)(f"In the test table: {error}") from error


def _calibration(final: dict[str, Tested], found: Resampled, horizon: float | None) -> pd.DataFrame:
    shown = {name: (own.observed, own.predictions.expected[0]) for name, own in final.items()}
    shown["corrected"] = found.tested, found.expected
    groups = [(name, *group) for name in sorted(shown) for group in calibration_groups(*shown[name], horizon)]
    return pd.DataFrame(groups, columns=["rows", *Group._fields])


def _test_means(test: Tested | None, horizon: float | None) -> pd.DataFrame | None:
    if test is None:
        return None
    whole = calibration_groups(test.observed, test.predictions.expected[0], horizon, most=1)
    return pd.DataFrame(whole, columns=list(Group._fields))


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
