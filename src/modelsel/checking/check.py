"""The outcome of one check, and the standards that all checks share."""

import math
from typing import NamedTuple

import numpy as np

from modelsel.arrays import Floats

LEVEL = 0.01  # of each check, over all the columns that it looks at
LEAST_SHARE = 0.005  # A departure that accounts for less of the residual variation is trivial, however significant.

_BINS, _FEWEST_IN_BIN = 10, 8


class Departures(NamedTuple):
    """What a check draws: how many standard errors the data lie from the model, at points `along` an axis.

    The `band` is how many are unremarkable.
    """

    axis: str
    along: Floats
    errors: Floats
    band: float = 2.0


class Check(NamedTuple):
    """The outcome of one check.

    Attributes
    ----------
    p_value : the least over the columns, multiplied by their number.
    finding, mend : a sentence on what was found, and for a failed check one on what to do.
    columns : those at fault, the worst first.
    distorts : whether the failure makes probabilities and error rates false.
    """

    passed: bool
    p_value: float
    finding: str
    departures: Departures
    columns: tuple[str, ...] = ()
    mend: str = ""
    distorts: bool = False


def bins_of(values: Floats, most: int = _BINS) -> np.ndarray:
    """Each row's bin, numbered from 0. Bins are about equally full, and equal values share one."""
    count = min(most, max(len(values) // _FEWEST_IN_BIN, 2))
    edges = np.quantile(values, np.arange(1, count) / count)
    sides = np.searchsorted(edges, values, "left") + np.searchsorted(edges, values, "right")
    # A value that fills an edge gets a bin of its own only if it is common.
    common = np.bincount(sides)[sides] * 2 * count >= len(values)
    return np.unique(np.where(common, sides, sides - sides % 2), return_inverse=True)[1]


def binned(axis: str, values: Floats, residuals: Floats, variances: Floats) -> Departures:
    """The standardised sum of the residuals in each bin of the values."""
    bins = bins_of(values)
    errors = np.bincount(bins, residuals) / np.sqrt(np.maximum(np.bincount(bins, variances), math.ulp(0)))
    return Departures(axis, np.bincount(bins, values) / np.bincount(bins), errors)
