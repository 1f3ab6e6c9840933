"""The result of `advise` for the goal "estimate"."""

from dataclasses import dataclass

import pandas as pd

from modelsel.checking import pictures
from modelsel.checking.text import with_checks
from modelsel.decision.estimating import text
from modelsel.decision.estimating.fields import EffectFields
from modelsel.display.document import Block
from modelsel.display.picture import Picture

_RATES = ["method", "bias", "bias_se", "rmse", "rmse_se", "coverage", "coverage_se", "terms", "failures"]


@dataclass(frozen=True, eq=False, repr=False)
class EffectAdvice(EffectFields):
    """One effect, estimated by the way of choosing confounders that errs least on data like the user's.

    Attributes
    ----------
    method : str
        The advised way: that of least error, unless "full" or "double-selection" ties with it or is within 10% of it.
    target : str
        The name of the coefficient.
    estimate, lower, upper, level : float
        The coefficient, for one unit of its column, with an interval that allows for the choice of confounders.
    finding : pandas.DataFrame
        The same as one row: term, a comparison such as "1 vs 0" or "+10", and its estimate, lower and upper. They are
        ratios where the family has them.
    adjusted_for : tuple of str
        The other terms of the advised model.
    related : tuple of str
        The candidates that predict the target, which double selection always keeps.
    interval_from : str
        "full" or "double-selection". The interval is the shortest about `estimate` that holds that way's.
    selection : Selection
        The advised model.
    choices : dict
        By way, the terms that it chooses on the real data, the target's among them.
    estimates : pandas.DataFrame
        By way, its estimate on the real data on the scale of `finding`, and the lower and upper limits of its model's
        own interval, which ignores the choice.
    ranking : pandas.DataFrame
        A row for each way, best first: rmse, bias, the coverage of its model's own interval, the mean number of
        candidate terms chosen, and the columns of `Study.rank`, whose loss is the mean squared error. Errors are in the
        effect of the comparison in `finding`, or in its logarithm if that is a ratio. Monte Carlo errors end in "_se".
    """

    @property
    def rates(self) -> pd.DataFrame:
        """The columns of `ranking` that describe each way by itself."""
        return self.ranking[_RATES]

    def pictures(self) -> dict[str, Picture]:
        return text.pictures(self) | pictures.pictures(self._checker.checks)

    account = text.account

    def blocks(self) -> list[Block]:
        return with_checks(text.blocks(self), self._checker.checks)
