"""The result of `sample_size`."""

from dataclasses import dataclass

from modelsel.decision.sizing import text
from modelsel.decision.sizing.fields import SampleSizeFields


@dataclass(frozen=True, eq=False, repr=False)
class SampleSize(SampleSizeFields):
    """How many rows a method needs to reach a loss.

    Attributes
    ----------
    n : int or None
        The smallest size found with a loss below the target; None if `max_n` rows are too few.
    lower, upper : int or None
        The nearest sizes tried whose losses are two standard errors above the target, and two below it.
    table : pandas.DataFrame
        Each size tried: n, loss, loss_se.
    """

    pictures = text.pictures
    account = text.account
    blocks = text.blocks
