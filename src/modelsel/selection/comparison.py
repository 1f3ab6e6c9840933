"""The result of `compare`."""

from dataclasses import dataclass

from modelsel.display.document import Account, Block
from modelsel.display.picture import Picture
from modelsel.selection import comparison_text
from modelsel.selection.fields import ComparisonFields


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(ComparisonFields):
    """Candidate models, best first.

    Attributes
    ----------
    table : pandas.DataFrame
        model, k, loglik, score, delta; weight, over these candidates, and its running sum, cumulative;
        evidence_ratio, the best model's weight over this one's; confidence_set, whether it is among the fewest
        that hold 95% of the weight; and idle, the better model to which it adds just one idle parameter, or "".
        Cross-validation gives no weights.
    """

    def pictures(self) -> dict[str, Picture]:
        return comparison_text.pictures(self)

    def account(self) -> Account:
        return comparison_text.account(self)

    def blocks(self) -> list[Block]:
        return comparison_text.blocks(self)
