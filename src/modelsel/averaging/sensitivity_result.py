"""The result of `compare_priors`."""

from dataclasses import dataclass

from modelsel.averaging import sensitivity_text
from modelsel.averaging.fields import PriorComparisonFields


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

    pictures = sensitivity_text.pictures
    account = sensitivity_text.account
    blocks = sensitivity_text.blocks
