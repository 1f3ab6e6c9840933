"""The fields of a `Study`, which its text and pictures read."""

from collections.abc import Mapping
from dataclasses import dataclass

import pandas as pd

from modelsel.decision.plan import Plan
from modelsel.display.result import Result
from modelsel.selection.tuning import Tuning
from modelsel.simulation.loss import AnyLoss
from modelsel.simulation.scenario import Scenario
from modelsel.simulation.summary import MonteCarloSummary


@dataclass(frozen=True, eq=False, repr=False)
class StudyFields(Result):
    """`Study` describes them."""

    scenarios: tuple[Scenario, ...]
    replicates: int
    seed: int
    loss: AnyLoss
    losses: dict[str, AnyLoss]
    rates: pd.DataFrame
    ranking: pd.DataFrame
    winners: pd.DataFrame
    grid: pd.DataFrame
    tunings: pd.DataFrame
    causes: dict[str, str]
    notes: tuple[str, ...]
    _plan: Plan
    _summaries: Mapping[int, MonteCarloSummary]
    _tunings: Mapping[int, Mapping[str, Tuning]]
