"""The result of `compare`."""

from dataclasses import dataclass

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

    pictures = comparison_text.pictures
    account = comparison_text.account
    blocks = comparison_text.blocks
