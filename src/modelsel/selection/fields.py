"""The fields of a `Selection` and of a `Comparison`, which their text and pictures read."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import pandas as pd

from modelsel.checking.checker import Checker
from modelsel.checking.result import CheckedResult
from modelsel.display.document import (
    Account,
)
from modelsel.display.result import Result
from modelsel.models.effects import Effects
from modelsel.models.journal.journal import Journal, JournalResult
from modelsel.models.mixed.components import VarianceComponents
from modelsel.models.performance.apparent import Apparent
from modelsel.selection.grouped import GroupedResult
from modelsel.selection.penalised.paths import Path


@dataclass(frozen=True, eq=False, repr=False)
class SelectionFields(GroupedResult, JournalResult, CheckedResult):
    """`Selection` describes them."""

    formula: str
    family: str
    link: str
    event: str | None
    method: str
    terms: tuple[str, ...]
    forced: tuple[str, ...]
    columns: tuple[str, ...]
    n: int
    dropped: int
    k: int
    loglik: float
    score: float
    exact: bool
    gap: float
    inclusion: pd.Series | None
    table: pd.DataFrame
    coefficients: pd.DataFrame
    dispersion: float
    estimator: str
    path: pd.DataFrame | None
    penalty: float
    gamma: float
    separation: tuple[str, ...]
    notes: tuple[str, ...]
    _setting: str
    _method_title: str  # as at the start of a sentence
    _verdict: str
    _spread: str
    _predictor: Callable[[Any, Any], pd.DataFrame]
    _effects: Effects
    _ratios: tuple[str, tuple[str, ...]]  # what they are called, and the coefficients that have one
    _path: Path | None
    _components: VarianceComponents | None
    _apparent: Apparent
    _account: Account
    _checker: Checker
    _journal: Journal

    @property
    def _has_intercept(self) -> bool:
        return "Intercept" in self.coefficients.index


@dataclass(frozen=True, eq=False, repr=False)
class ComparisonFields(Result):
    """`Comparison` describes them."""

    method: str
    n: int
    table: pd.DataFrame
    notes: tuple[str, ...]
    _dropped: int | None = None  # Fitted models do not tell.
    _unit: str = "observation"  # what n counts
    _grouped: bool = False  # whether a model has random effects
