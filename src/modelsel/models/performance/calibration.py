"""Predictions beside what was observed, in groups of like predictions."""

from typing import NamedTuple

import numpy as np

from modelsel.arrays import Flags, Floats, Ints
from modelsel.models.performance.observed import Kind, Observed

_MOST_GROUPS, _FEWEST_GROUPS, _GROUP_SIZE = 10, 3, 20


class Group(NamedTuple):
    """Some rows' mean prediction, and their mean response with its standard error. `level` is that of a factor."""

    level: str
    predicted: float
    observed: float
    se: float


def median_event_time(observed: Observed) -> float:
    """The time by which half of the events have happened."""
    return float(np.quantile(observed.values, 0.5, weights=observed.weights * observed.events, method="inverted_cdf"))


def calibration_groups(
    observed: Observed, expected: Floats, horizon: float | None, most: int = _MOST_GROUPS
) -> list[Group]:
    """Up to `most` groups of about equal weight, from the lowest predictions up, for each level of a factor.

    `expected` is (entries, outputs). The entries may repeat the data set several times, which
    makes the groups no more precise. For survival times, the observed risk by the `horizon` is Kaplan and Meier's,
    and there are no groups if the follow-up ends before it.
    """
    if not expected.shape[1] or (horizon is not None and horizon > observed.values.max()):
        return []
    size = observed.problem.n
    count, parts = min(max(size // _GROUP_SIZE, _FEWEST_GROUPS), most), list[Group]()
    several = observed.kind in (Kind.ORDERED, Kind.UNORDERED)
    for output in range(expected.shape[1]) if several else [-1 if observed.kind is Kind.BINARY else 0]:
        predicted, weights = expected[:, output], observed.weights
        groups = _quantile_groups(predicted, weights, count)
        totals = np.bincount(groups, weights)
        if horizon is not None:
            means, variances = np.array([_risk(observed, groups == g, horizon) for g in range(len(totals))]).T
        else:
            values = observed.values == output if several else observed.values
            means = np.bincount(groups, weights * values) / totals
            variances = np.bincount(groups, (weights * (values - means[groups])) ** 2 / observed.counts) / totals**2
        errors = np.sqrt(variances * observed.counts.sum() / size)
        level = observed.problem.levels[output] if several else ""
        centres = np.bincount(groups, weights * predicted) / totals
        parts += (Group(level, *group) for group in zip(centres, means, errors, strict=True))
    return parts


def _quantile_groups(predicted: Floats, weights: Floats, count: int) -> Ints:
    """Up to `count` groups of about equal weight, numbered from the lowest. Equal predictions stay together."""
    _, places = np.unique(predicted.astype(np.float32), return_inverse=True)
    totals = np.bincount(places, weights)
    middles = (totals.cumsum() - totals / 2) / totals.sum()
    return np.unique((count * middles).astype(int), return_inverse=True)[1][places]


def _risk(observed: Observed, inside: Flags, horizon: float) -> tuple[float, float]:
    """One less Kaplan and Meier's survival at the horizon, and Greenwood's variance, among the entries `inside`."""
    stops, weights, events = observed.values[inside], observed.weights[inside], observed.events[inside]
    times = np.unique(stops[(events > 0) & (stops <= horizon)])

    def reaching(ends: Floats) -> Floats:
        """The weight of the entries whose end is at or after each event time."""
        passed = np.bincount(np.searchsorted(times, ends, "right"), weights, len(times) + 1)
        return passed[::-1].cumsum()[::-1][1:]

    at_risk = reaching(stops) - (0 if observed.starts is None else reaching(observed.starts[inside]))
    deaths = np.bincount(np.searchsorted(times, stops), weights * events, len(times) + 1)[:-1]
    left = np.maximum(at_risk - deaths, 1e-12 * at_risk)
    survival, unit = np.prod(left / at_risk), weights.sum() / observed.counts[inside].sum()
    return 1 - survival, unit * survival**2 * np.sum(deaths / (at_risk * left))
