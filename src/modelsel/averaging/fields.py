"""The fields of the results of this package's verbs, which their text and pictures read."""

from dataclasses import dataclass
from typing import ClassVar

import pandas as pd

from modelsel.averaging.inference import Inference
from modelsel.checking.checker import Checker
from modelsel.checking.result import CheckedResult
from modelsel.display.document import Account
from modelsel.display.result import Result
from modelsel.models.effects import Effects
from modelsel.models.journal.journal import Journal, JournalResult
from modelsel.models.mixed.components import VarianceComponents
from modelsel.selection.grouped import GroupedResult
from modelsel.selection.result import Selection


@dataclass(frozen=True, eq=False, repr=False)
class AveragedFields(GroupedResult):
    """`AveragedResult` describes them."""

    formula: str
    family: str
    event: str | None
    n: int
    inclusion: pd.Series
    inclusion_se: pd.Series
    coefficients: pd.DataFrame
    ratios: pd.DataFrame | None
    interval: str
    adjustment: str
    level: float
    table: pd.DataFrame
    notes: tuple[str, ...]
    _setting: str
    _inference: Inference
    _forced: tuple[str, ...]
    _effects: Effects
    _account: Account
    _ratio: str  # what the `ratios` are called
    _components: VarianceComponents | None
    _measure: ClassVar[str]  # what `inclusion` is called

    @property
    def _has_intercept(self) -> bool:
        return "Intercept" in self.coefficients.index

    @property
    def _grouped_model(self) -> str:
        """The model whose variances and group effects are shown."""
        return f"the best model, {self._term_sum(self.table['terms'][0])}"


@dataclass(frozen=True, eq=False, repr=False)
class AverageFields(AveragedFields, JournalResult, CheckedResult):
    """`Average` describes them."""

    by: str
    models: int | None
    exact: bool
    search: str
    confidence_set: pd.DataFrame | None
    median_model: tuple[str, ...]
    size: pd.Series
    bayes_factors: pd.Series | None
    separated_weight: float
    _title: str
    _default: str  # why the default criterion is not BIC, if so
    _checker: Checker
    _journal: Journal
    _measure = "Inclusion probability"


@dataclass(frozen=True, eq=False, repr=False)
class StabilityFields(AveragedFields):
    """`Stability` describes them."""

    method: str
    sampling: str
    replicates: int
    seed: int
    selection: Selection
    repeated: float
    failures: int
    _measure = "Share of resamples"

    @property
    def _grouped_model(self) -> str:
        return f"the model chosen on all the data, {self._term_sum(self.selection.terms)}"


@dataclass(frozen=True, eq=False, repr=False)
class PriorComparisonFields(Result):
    """`PriorComparison` describes them."""

    inclusion: pd.DataFrame
    size: pd.Series
    exact: bool
    notes: tuple[str, ...]
    _setting: str
    _account: Account
