"""The fields of an `Advice`, which its text and pictures read."""

from dataclasses import dataclass

import pandas as pd

from modelsel.checking.checker import Checker
from modelsel.checking.result import CheckedResult
from modelsel.decision.advising.finding import Finding
from modelsel.display.document import Account
from modelsel.models.journal.journal import Journal, JournalResult
from modelsel.selection.result import ResultWithSelection, Selection
from modelsel.selection.tuning import Tuning
from modelsel.simulation.loss import AnyLoss
from modelsel.simulation.summary import MonteCarloSummary


@dataclass(frozen=True, eq=False, repr=False)
class AdviceFields(ResultWithSelection, JournalResult, CheckedResult):
    """`Advice` describes them."""

    method: str
    loss: AnyLoss
    blind: bool
    inclusion: pd.Series
    inclusion_se: pd.Series
    some_effect: float
    finding: pd.DataFrame
    proxies: dict[str, float]
    expected_missed: float
    expected_false: float
    level: float
    choices: dict[str, tuple[str, ...]]
    standard: str | None
    ranking: pd.DataFrame
    rates: pd.DataFrame
    selection: Selection
    runner_up: Selection | None
    tuning: Tuning | None
    sensitivity: pd.DataFrame
    regret: pd.Series
    effects: tuple[int, int]
    effect_size: tuple[float, float]
    detectable: float
    assumptions: tuple[str, ...]
    notes: tuple[str, ...]
    replicates: int
    seed: int
    _left_out: tuple[str, ...]
    _noise: float
    _learnt: bool
    _finding: Finding
    _account: Account
    _summary: MonteCarloSummary
    _causes: dict[str, str]
    _checker: Checker
    _journal: Journal
