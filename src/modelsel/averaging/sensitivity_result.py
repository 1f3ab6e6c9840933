"""The result of `compare_priors`."""

from dataclasses import dataclass

import pandas as pd

from modelsel.averaging.sensitivity_text import ShownPriorComparison
from modelsel.display.document import Account
from modelsel.display.result import Result


@dataclass(frozen=True, eq=False, repr=False)
class PriorComparison(ShownPriorComparison, Result):
    """The results of averaging under each of several priors.

    Attributes
    ----------
    inclusion : pandas.DataFrame
        The inclusion probabilities, with a row for each term and a column for each prior.
    size : pandas.Series
        The mean number of terms under each prior.
    """

    inclusion: pd.DataFrame
    size: pd.Series
    exact: bool
    notes: tuple[str, ...]
    _setting: str
    _account: Account
