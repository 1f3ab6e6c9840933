"""The text of a `Validation`."""

import math
from dataclasses import replace

import pandas as pd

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
from modelsel.selection.result import Selection
from modelsel.validation.imputing import ImputingProcedure
from modelsel.validation.pictures import calibration_plot
from modelsel.validation.plan import Plan
from modelsel.validation.procedure import Procedure
from modelsel.validation.resampling import CALIBRATED, Resampled

_CHANCE = {"r2": 0.0, "auc": 0.5, "c_index": 0.5}


class ShownValidation:
    """The attributes of a `Validation` that are shown, and the ways to show them."""

    method: str
    folds: int
    replicates: int
    table: pd.DataFrame
    shrinkage: float
    calibration: pd.DataFrame
    size: float
    n_test: int
    selection: Selection
    notes: tuple[str, ...]
    _unit: str
    _slope_samples: int
    _outcome: str

    def blocks(self) -> list[Block]:
        columns = {"measure": lambda row: TITLES[row.Index]} | {
            header: lambda row, name=name: _show(row.Index, getattr(row, name), row.apparent)
            for name, header in {
                "apparent": "apparent",
                "optimism": "optimism",
                "corrected": "corrected",
                "mc_error": "Monte Carlo error",
                "test": "test table",
            }.items()
            if name in self.table and self.table[name].notna().any()
        }
        return [
            Paragraph(self.selection._setting),
            *map(Note, self.notes),
            Paragraph(self.selection._verdict),
            Paragraph(self._verdict(), strong=True),
            table(self.table, columns),
            Paragraph(self._calibration()),
            Note(
                f"{self._repetition()} The corrected values are for new rows from the same population. Another sample "
                "of this size would move them by more than the Monte Carlo error, which is only that of the resampling."
            ),
        ]

    def pictures(self) -> dict[str, Picture]:
        if self.calibration.empty:
            return {}
        return {"calibration": calibration_plot(self.calibration, self._outcome, bootstrap=not self.folds)}

    def account(self) -> Account:
        if self.folds:
            how = "Performance was measured on the held-out rows, and rows were ranked only within a fold (Stone 1974)."
        else:
            how = (
                "The optimism is the mean gap between the performance of a sample's model on that sample and on the "
                "original rows, and it was taken off the apparent performance (Harrell et al. 1996)."
            )
        if self.n_test:
            how += f" The final model was also measured on a separate table of {counted(self.n_test, 'observation')}."
        account = self.selection._account.extended(
            "Validation", f"{self._repetition()} {how}", "New rows come from the same population as these."
        )
        return replace(account, verdict=f"{self.selection._verdict}. {self._verdict()}")

    def _verdict(self) -> str:
        name, row = self.table.index[0], self.table.iloc[0]
        title, apparent = TITLES[name], fixed(row["apparent"], 2)
        test = f" On the test table of {counted(self.n_test, 'observation')} it is {{}}." if self.n_test else ""
        test = test.format(fixed(row.get("test", math.nan), 2) or "not defined")
        if math.isnan(row["corrected"]):
            return f"The apparent {title} is {apparent}, and it could not be corrected.{test}"
        chance = ", which is no better than chance" if round(row["corrected"], 2) <= _CHANCE[name] else ""
        expected = f"{'a' if name == 'c_index' else 'an'} {title} of {fixed(row['corrected'], 2)}"
        return f"On new rows expect {expected}{chance}. On its own rows the model has {apparent}.{test}"

    def _calibration(self) -> str:
        slope = self.table["corrected"].iloc[-1]
        if not self.selection.terms:
            return "The model has no terms, so there is nothing to shrink."
        if math.isnan(slope):
            return "The calibration slope could not be estimated."
        start = f"The shrinkage factor is {fixed(self.shrinkage, 2)}"
        if slope <= 0:
            return f"{start}: none of the fitted effects holds on new rows."
        if abs(slope - 1) < CALIBRATED:
            return f"{start}: the predictions are spread about as widely as they should be."
        if slope > 1:
            return f"{start}: the predictions lie too close together, so they need no more shrinking."
        return (
            f"{start}: the predictions are too extreme, and about {percent(slope)} of the fitted effects holds on new "
            "rows. To calibrate them, multiply the terms' coefficients by that factor and refit the baseline."
        )

    def _repetition(self) -> str:
        whole = f" of whole {self._unit}s" if self._unit else ""
        if self.folds:
            repeats = f"{counted(self.replicates, 'repeat')} of " if self.replicates > 1 else ""
            samples = f"each fold of {repeats}{self.folds}-fold cross-validation{whole}"
        else:
            samples = f"each of {counted(self.replicates, 'bootstrap sample')}{whole}"
        slope = ""
        if self._slope_samples:
            slope = f" The calibration slope also draws on {counted(self._slope_samples, 'bootstrap sample')}."
        if self.method == "full":
            return f"The model was fitted afresh in {samples}.{slope}"
        return f"The terms were chosen and fitted afresh in {samples}, with {self.size:.1f} chosen on average.{slope}"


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
    return f"probability of {name} = {event}" if event else "probability"


def notes(procedure: Procedure, plan: Plan, found: Resampled, untested: int) -> list[str]:
    """What a reader should know of the resampling. `untested` rows of the separate table could not be used."""
    said = []
    if found.failed.any():
        said.append(f"The method failed, and so chose nothing, on {counted(found.failed.sum(), 'training sample')}.")
    if procedure.elimination and not procedure.regression.problem.least_squares:
        said.append("In the bootstrap samples, as in rms, the backward steps were judged by Wald statistics.")
    if isinstance(procedure, ImputingProcedure):
        said.append(
            f"Each training sample was imputed afresh, {procedure.imputations} times. The rows on which performance "
            "was measured had their gaps filled without their response."
        )
    if procedure.observed.mixed:
        said.append("Every row is predicted as one of a new group, from the fixed effects alone.")
        if not procedure.observed.problem.least_squares:
            said.append(
                "Those are effects within groups. Where groups differ much, the calibration slope over all the rows "
                "departs from 1 even if the model is right. Calibrate by it only to predict for new groups."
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
