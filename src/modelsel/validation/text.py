"""The text of a `Validation`."""

import math
from dataclasses import replace

from modelsel.display.document import (
    Account,
    Block,
    Note,
    Paragraph,
    counted,
    fixed,
    percent,
    sentence,
    significant,
    table,
)
from modelsel.display.picture import Picture
from modelsel.models.performance.measures import TITLES
from modelsel.models.performance.observed import Kind, Observed
from modelsel.models.regression import Regression
from modelsel.selection.defaults import copies_mislead
from modelsel.validation.fields import ValidationFields
from modelsel.validation.imputing import ImputingProcedure
from modelsel.validation.pictures import calibration_plot
from modelsel.validation.plan import Plan
from modelsel.validation.procedure import Procedure
from modelsel.validation.resampling import CALIBRATED, Resampled

_CHANCE = {"r2": 0.0, "auc": 0.5, "c_index": 0.5}
_CLEAR = 2.58  # standard errors, for the level of 1% that the checks of fit have


def blocks(result: ValidationFields) -> list[Block]:
    columns = {"measure": lambda row: TITLES[row.Index]} | {
        header: lambda row, name=name: _show(row.Index, getattr(row, name), row.apparent)
        for name, header in {
            "apparent": "apparent",
            "optimism": "optimism",
            "corrected": "corrected",
            "mc_error": "Monte Carlo error",
            "test": "test table",
        }.items()
        if name in result.table and result.table[name].notna().any()
    }
    return [
        Paragraph(result.selection._setting),
        *map(Note, result.notes),
        Paragraph(result.selection._verdict),
        Paragraph(verdict(result), strong=True),
        table(result.table, columns),
        *map(Paragraph, filter(None, [_in_the_large(result), _calibration(result)])),
        Note(
            f"{_repetition(result)} The corrected values are for new rows from the same population. Another sample "
            "of this size would move them by more than another seed would."
        ),
    ]


def pictures(result: ValidationFields) -> dict[str, Picture]:
    if result.calibration.empty:
        return {}
    return {"calibration": calibration_plot(result.calibration, result._outcome, bootstrap=not result.folds)}


def account(result: ValidationFields) -> Account:
    if result.folds:
        how = "Performance was measured on the held-out rows, and rows were ranked only within a fold (Stone 1974)."
    else:
        how = (
            "The optimism is the mean gap between the performance of a sample's model on that sample and on the "
            "original rows, and it was taken off the apparent performance (Harrell et al. 1996)."
        )
    if result.n_test:
        how += f" The final model was also measured on a separate table of {counted(result.n_test, 'observation')}."
    account = result.selection._account.extended(
        "Validation", f"{_repetition(result)} {how}", "New rows come from the same population as these."
    )
    return replace(account, verdict=f"{result.selection._verdict}. {verdict(result)}")


def verdict(result: ValidationFields) -> str:
    name, row = result.table.index[0], result.table.iloc[0]
    title, apparent = TITLES[name], fixed(row["apparent"], 2)
    test = f" On the test table of {counted(result.n_test, 'observation')} it is {{}}." if result.n_test else ""
    test = test.format(fixed(row.get("test", math.nan), 2) or "not defined")
    if math.isnan(row["corrected"]):
        return f"The apparent {title} is {apparent}, and it could not be corrected.{test}"
    chance = ", which is no better than chance" if _at_chance(result) else ""
    expected = f"{'a' if name == 'c_index' else 'an'} {title} of {fixed(row['corrected'], 2)}"
    return f"On new rows expect {expected}{chance}. On its own rows the model has {apparent}.{test}"


def _at_chance(result: ValidationFields) -> bool:
    return bool(round(result.table["corrected"].iloc[0], 2) <= _CHANCE[result.table.index[0]])


def _in_the_large(result: ValidationFields) -> str:
    """Whether predictions for the test table are too high or too low, which neither ranks nor the slope show."""
    means = result.test_means
    if means is None or (means.empty and result.horizon is None):
        return ""
    if means.empty:
        return f"The test table's follow-up ends before time {result.horizon:g}. To check its risks, lower horizon."
    worst = means.loc[(means["predicted"] - means["observed"]).abs().idxmax()]
    quantity = f"{result._outcome} of {worst['level']}" if worst["level"] else result._outcome
    excess = worst["predicted"] - worst["observed"]
    judgement = "which is no clear difference"
    if abs(excess) > _CLEAR * worst["se"]:
        judgement = f"so the predictions there are too {'high' if excess > 0 else 'low'}"
    return (
        f"On the test table the predicted {quantity} averages {significant(worst['predicted'], 3)}, against "
        f"{significant(worst['observed'], 3)} observed, {judgement}."
    )


def _calibration(result: ValidationFields) -> str:
    slope = result.table["corrected"].iloc[-1]
    if not result.selection.terms:
        return "The model has no terms, so there is nothing to shrink."
    if math.isnan(slope):
        return "The calibration slope could not be estimated."
    start = f"The shrinkage factor is {fixed(result.shrinkage, 2)}"
    if slope <= 0:
        return f"{start}: none of the fitted effects holds on new rows."
    if _at_chance(result):
        return f"{start}, but do not rely on it: it flatters a model that predicts no better than chance."
    if abs(slope - 1) < CALIBRATED:
        return f"{start}: the predictions are spread about as widely as they should be."
    if slope > 1:
        return f"{start}: the predictions lie too close together, so they need no more shrinking."
    return (
        f"{start}: the predictions are too extreme, and about {percent(slope)} of the fitted effects holds on new "
        "rows. To calibrate them, multiply the terms' coefficients by that factor and refit the intercept or baseline."
    )


def _repetition(result: ValidationFields) -> str:
    whole = f" of whole {result._unit}s" if result._unit else ""
    if result.folds:
        repeats = f"{counted(result.replicates, 'repeat')} of " if result.replicates > 1 else ""
        samples = f"each fold of {repeats}{result.folds}-fold cross-validation{whole}"
    else:
        samples = f"each of {counted(result.replicates, 'bootstrap sample')}{whole}"
    slope = ""
    if result._slope_samples:
        slope = f" The calibration slope also draws on {counted(result._slope_samples, 'bootstrap sample')}."
    if result.method == "full":
        return f"The model was fitted afresh in {samples}.{slope}"
    return f"The terms were chosen and fitted afresh in {samples}, with {result.size:.1f} chosen on average.{slope}"


def _show(measure: str, value: float, apparent: float) -> str:
    """An error in the response's units has the decimals that give the apparent one four digits."""
    if measure != "rmse" or not apparent > 0:
        return fixed(value, 3)
    decimals = 3 - math.floor(math.log10(apparent))
    return fixed(value, max(decimals, 0)) if abs(decimals) < 9 else significant(value)


def outcome(regression: Regression, observed: Observed, horizon: float | None) -> str:
    """What the calibration plot compares."""
    name, event = regression.design.response_name, regression.response.event
    if horizon is not None:
        return f"risk by time {horizon:g}"
    if observed.problem.least_squares and regression.design.offset is not None:
        return f"{name} less its offset"
    if observed.kind is Kind.NUMBER:
        return name
    return f"probability of {regression.outcome}" if event else "probability"


def notes(procedure: Procedure, plan: Plan, found: Resampled, untested: int) -> list[str]:
    """What a reader should know of the resampling. `untested` rows of the separate table could not be used."""
    said = []
    if found.failed.any():
        said.append(f"The method failed, and so chose nothing, on {counted(found.failed.sum(), 'training sample')}.")
    if procedure.elimination and not procedure.regression.problem.least_squares:
        said.append("In the bootstrap samples, as in rms, the backward steps were judged by Wald statistics.")
    if isinstance(procedure, ImputingProcedure) and procedure.has_gaps:
        said.append(
            f"Each training sample was imputed afresh, {procedure.imputations} times. The rows on which performance "
            "was measured had their gaps filled without their response."
        )
    if procedure.observed.mixed:
        said.append(
            "Every row is predicted as one of a new group, by the mean over all the effects that it could have."
        )
    if not plan.folds and procedure.rule.name != "none" and copies_mislead(procedure.regression):
        said.append(
            "With this many candidates for the data, the bootstrap tends to leave some of the optimism in. "
            "resampling='cross-validation' does not."
        )
    name, (leading, _) = next(iter(found.corrected.items()))
    if math.isnan(leading) and plan.folds:
        said.append(f"No fold has two rows that the {TITLES[name]} can compare. Use fewer folds.")
    if untested:
        said.append(sentence(f"{counted(untested, 'row')} of the test table could not be used, for missing values."))
    return said
