"""The fields of a `Report`, which its text and pictures read."""

from dataclasses import dataclass

import pandas as pd

from modelsel.checking.checker import Checker
from modelsel.checking.result import CheckedResult
from modelsel.models.journal.journal import Journal, JournalResult
from modelsel.selection.result import ResultWithSelection, Selection
from modelsel.validation.result import Validation


@dataclass(frozen=True, eq=False, repr=False)
class ReportFields(ResultWithSelection, JournalResult, CheckedResult):
    """`Report` describes them."""

    formula: str
    family: str
    imputations: int
    curves: bool
    columns: pd.DataFrame
    selection: Selection
    validation: Validation | None
    notes: tuple[str, ...]
    seed: int
    _outcome: str
    _unvalidated: str  # why there is no validation
    _inflated: bool  # whether the errors allow for overdispersion
    _checker: Checker
    _journal: Journal
