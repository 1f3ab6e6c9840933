"""The result of `average`."""

from dataclasses import dataclass

from modelsel.averaging import text
from modelsel.averaging.averaged_result import AveragedResult
from modelsel.averaging.fields import AverageFields
from modelsel.checking import pictures
from modelsel.checking.text import with_checks
from modelsel.display.document import Block
from modelsel.display.picture import Picture


@dataclass(frozen=True, eq=False, repr=False)
class Average(AveragedResult, AverageFields):
    """Estimates averaged over models.

    Attributes
    ----------
    inclusion, inclusion_se : pandas.Series
        The weight of the models that have each term, and its Monte Carlo error.
    coefficients : pandas.DataFrame
        estimate and se are averaged over all the models, with an absent term as zero. conditional_estimate and
        conditional_se are over the models that have the term, and under a prior positive is the probability of a
        positive sign in those. adjusted_estimate allows for all the other terms, and by default lower and upper are its
        interval. Under a prior they are a credible interval for estimate.
    ratios : pandas.DataFrame or None
        The exponentials of the coefficients, where those are odds, hazard, rate or mean ratios.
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

    account = text.account

    def blocks(self) -> list[Block]:
        return with_checks(text.blocks(self), self._checker.checks)

    def pictures(self) -> dict[str, Picture]:
        return super().pictures() | pictures.pictures(self._checker.checks)
