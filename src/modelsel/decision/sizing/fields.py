"""The fields of a `SampleSize`, which its text and pictures read."""

from dataclasses import dataclass

import pandas as pd

from modelsel.display.result import Result
from modelsel.simulation.loss import AnyLoss
from modelsel.simulation.scenario import Scenario


@dataclass(frozen=True, eq=False, repr=False)
class SampleSizeFields(Result):
    """`SampleSize` describes them."""

    n: int | None
    lower: int | None
    upper: int | None
    method: str
    target: float
    loss: AnyLoss
    scenario: Scenario
    table: pd.DataFrame
    replicates: int
    seed: int
