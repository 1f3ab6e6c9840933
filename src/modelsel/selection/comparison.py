"""The result of `compare`."""

from dataclasses import dataclass

import pandas as pd

from modelsel.display.document import Account, Block
from modelsel.display.picture import Picture
from modelsel.display.result import Result
from modelsel.selection import comparison_presentation


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(comparison_presentation.ShownComparison, Result):
    """Candidate models, best first.

    Attributes
    ----------
    table : pandas.DataFrame
        model, k, loglik, score, delta; weight, over these candidates, and its running sum, cumulative;
        evidence_ratio, the best model's weight over this one's; confidence_set, whether it is among the fewest
        that hold 95% of the weight; and idle, the better model to which it adds just one idle parameter, or "".
        Cross-validation gives no weights.
    """

    method: str
    n: int
    table: pd.DataFrame
    notes: tuple[str, ...]
    _dropped: int | None = None  # Fitted models do not tell.
    _unit: str = "observation"  # what n counts
    _grouped: bool = False  # whether a model has random effects

    def pictures(self) -> dict[str, Picture]:
        return comparison_presentation.pictures(self)

    def account(self) -> Account:
        return comparison_presentation.account(self)

    def blocks(self) -> list[Block]:
        return comparison_presentation.blocks(self)
