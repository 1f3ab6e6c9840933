"""The result of `average`."""

from dataclasses import dataclass

import pandas as pd

from modelsel.averaging.averaged_result import AveragedResult
from modelsel.averaging.text import ShownAverage
from modelsel.checking import pictures, text
from modelsel.checking.checker import Checker
from modelsel.checking.result import CheckedResult
from modelsel.display.document import Block
from modelsel.display.picture import Picture
from modelsel.models.journal.journal import Journal, JournalResult


@dataclass(frozen=True, eq=False, repr=False)
class Average(ShownAverage, AveragedResult, JournalResult, CheckedResult):
    """Estimates averaged over models. See `AveragedResult` for the inclusion probabilities and the coefficients.

    Attributes
    ----------
    coefficients : pandas.DataFrame
        Also conditional_estimate and conditional_se, over the models that have the term; and under a prior
        positive, the probability of a positive sign in those models.
    models : int or None
        How many the space holds; None if its rules are too tangled to count them.
    exact, search
        Whether every model was weighed, and how: "exhaustive", "mcmc" or "stacking".
    table : pandas.DataFrame
        The best models: terms, k, loglik, score, delta and weight, which is NaN after sampling. Under a prior the
        score is −2·log of the posterior odds against the smallest model, beside the log_bayes_factor.
    confidence_set : pandas.DataFrame or None
        The terms and weights of the fewest models that hold 95% of the weight, if they are few enough to list.
    median_model : tuple of str
        The terms whose inclusion probability is above one half.
    size : pandas.Series
        The probability of each number of terms, forced ones included.
    bayes_factors : pandas.Series or None
        Under a prior, each term's posterior odds of inclusion over its prior odds; NaN if terms are linked.
    separated_weight : float
        The weight of the models that separate the data, which enter with Firth's estimates.
    """

    by: str
    models: int | None
    exact: bool
    search: str
    confidence_set: pd.DataFrame | None
    median_model: tuple[str, ...]
    size: pd.Series
    bayes_factors: pd.Series | None
    separated_weight: float
    _title: str
    _default: str  # why the default criterion is not BIC, if so
    _checker: Checker
    _journal: Journal

    def blocks(self) -> list[Block]:
        return text.with_checks(super().blocks(), self._checker.checks)

    def pictures(self) -> dict[str, Picture]:
        return super().pictures() | pictures.pictures(self._checker.checks)
