"""The result of `stability`."""

from dataclasses import dataclass

from modelsel.averaging import stability_text
from modelsel.averaging.averaged_result import AveragedResult
from modelsel.averaging.fields import StabilityFields


@dataclass(frozen=True, eq=False, repr=False)
class Stability(AveragedResult, StabilityFields):
    """How much a method's choice varies between resamples of the data.

    Attributes
    ----------
    inclusion, inclusion_se : pandas.Series
        The share of the resamples in which each term was chosen, and its Monte Carlo error.
    coefficients : pandas.DataFrame
        estimate is the mean over the resamples, with an absent term as zero. adjusted_estimate allows for all the other
        terms, and by default lower and upper are its interval.
    ratios : pandas.DataFrame or None
        The exponentials of the coefficients, where those are odds, hazard, rate or mean ratios.
    table : pandas.DataFrame
        The models chosen most often: terms, frequency.
    selection : Selection
        The method's choice on the data themselves, and `repeated`, how often the resamples made the same one.
    failures : int
        The resamples on which the method failed, and so chose nothing.
    """

    account = stability_text.account
    blocks = stability_text.blocks
