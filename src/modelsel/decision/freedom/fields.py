"""The fields of a `DegreesOfFreedom`, which its text and pictures read."""

from dataclasses import dataclass

from modelsel.display.result import Result
from modelsel.selection.result import Selection


@dataclass(frozen=True, eq=False, repr=False)
class DegreesOfFreedomFields(Result):
    """`DegreesOfFreedom` describes them."""

    method: str
    df: float
    se: float
    nominal: float
    score: float
    selection: Selection
    replicates: int
    seed: int
    _criterion: str = "AIC"
