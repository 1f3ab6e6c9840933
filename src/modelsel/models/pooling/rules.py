"""The rules that combine the analyses of several imputations."""

from typing import NamedTuple

import numpy as np

from modelsel.arrays import Floats, Ints


class Pooled(NamedTuple):
    """Estimates with their standard errors, degrees of freedom and fractions of missing information."""

    estimate: Floats
    se: Floats
    df: Floats
    fmi: Floats


def rubin(estimates: Floats, errors: Floats, complete_df: Floats | float) -> Pooled:
    """Rubin's (1987) rules for (imputations, quantities), with the degrees of freedom of Barnard and Rubin (1999)."""
    m = len(estimates)
    between = (1 + 1 / m) * estimates.var(axis=0, ddof=1)
    total = (errors**2).mean(axis=0) + between
    with np.errstate(divide="ignore", invalid="ignore"):
        share = np.where(total == 0, 0, between / total)
        observed_df = (1 - share) * complete_df / (1 + 2 / (complete_df + 1))
        df = 1 / (share**2 / (m - 1) + 1 / observed_df)
    return Pooled(estimates.mean(axis=0), np.sqrt(total), df, share + (1 - share) * 2 / (df + 3))


class Deviances(NamedTuple):
    """Models' −2ℓ, averaged over the imputations.

    Attributes
    ----------
    own : at each imputation's own estimates.
    excess : how much higher it is with the coefficients held at their pooled estimates.
    """

    own: Floats
    excess: Floats
    rank: Ints


def likelihood_ratio(smaller: Deviances, larger: Deviances, m: int) -> Floats:
    """Meng and Rubin's (1992) statistic for nested models, times the k parameters by which they differ.

    That is about chi-squared on k degrees of freedom where those parameters are zero. The mean of the imputations' own
    ratios is larger by r, the odds of missing information, both in its scale and in its mean.
    """
    k, lost = larger.rank - smaller.rank, larger.excess - smaller.excess
    with np.errstate(invalid="ignore"):
        ratio = smaller.own - larger.own
        r = (m + 1) / (m - 1) * np.maximum(lost, 0) / np.maximum(k, 1)
        return np.where(k > 0, np.clip(ratio - lost, np.minimum(ratio, 0), None) / (1 + r), ratio)
