"""The result of `compare_priors`."""

from dataclasses import dataclass

from modelsel.averaging import sensitivity_text
from modelsel.averaging.fields import PriorComparisonFields
from modelsel.display.document import Account, Block
from modelsel.display.picture import Picture


@dataclass(frozen=True, eq=False, repr=False)
class PriorComparison(PriorComparisonFields):
    """The results of averaging under each of several priors.

    Attributes
    ----------
    inclusion : pandas.DataFrame
        The inclusion probabilities, with a row for each term and a column for each prior.
    size : pandas.Series
        The mean number of terms under each prior.
    """

    def pictures(self) -> dict[str, Picture]:
        return sensitivity_text.pictures(self)

    def account(self) -> Account:
        return sensitivity_text.account(self)

    def blocks(self) -> list[Block]:
        return sensitivity_text.blocks(self)
