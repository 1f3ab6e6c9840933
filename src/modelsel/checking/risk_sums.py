"""Sums over the risk sets of a survival response at given relative hazards, with Efron's ties."""

import numpy as np
from scipy import sparse

from modelsel.arrays import Floats, Ints
from modelsel.models.cox.risk_sets import time_keys
from modelsel.models.interface import Outcome

_LOWEST = -25.0  # a log hazard, beside the highest


class RiskSums:
    """Each event has its own risk set. In that of the l-th of d tied events, those d count for 1 − l/d each.

    Attributes
    ----------
    ended : (events,), the rows that end in an event, by stratum and time.
    weights : (events,), the mean weight of the events at each one's time.
    """

    def __init__(self, outcome: Outcome, strata: Ints, eta: Floats) -> None:
        assert outcome.events is not None
        self.outcome, self._risks = outcome, outcome.weights * np.exp(np.maximum(eta - eta.max(), _LOWEST))
        ended = np.flatnonzero(outcome.events)
        grid = np.unique(outcome.values[ended])
        stops = time_keys(strata, outcome.values, grid)
        starts = time_keys(strata, np.full(len(eta), -np.inf) if outcome.starts is None else outcome.starts, grid)
        self.ended = ended[np.argsort(stops[ended], kind="stable")]
        keys, firsts, self._time, ties = np.unique(stops[self.ended], True, True, True)
        self._share = (np.arange(len(ended)) - firsts[self._time]) / ties[self._time]
        self.weights = (np.bincount(self._time, outcome.weights[self.ended]) / ties)[self._time]
        # A row is at risk at the event times from the first of these up to, but not including, the second.
        self._enters, self._leaves = (np.searchsorted(keys, own, "right") for own in (starts, stops))
        self._times = len(keys)
        self._totals = np.maximum(self._sums(np.ones((1, len(eta))))[0], self._risks[self.ended] * (1 - self._share))

    def _by_time(self, times: Ints, values: Floats) -> Floats:
        """(any, event times + 1): the sums of the values that have each of the `times`."""
        places = np.arange(len(times))
        return values @ sparse.csr_array((np.ones(len(times)), (places, times)), (len(times), self._times + 1))

    def _sums(self, x: Floats) -> Floats:
        weighted = x * self._risks
        changes = self._by_time(self._leaves, weighted) - self._by_time(self._enters, weighted)
        at_risk = changes[:, :0:-1].cumsum(axis=1)[:, ::-1]
        tied = self._by_time(self._time, weighted[:, self.ended])
        return at_risk[:, self._time] - self._share * tied[:, self._time]

    def means(self, x: Floats) -> Floats:
        """(columns, events): the columns' means over each risk set, weighted by risk."""
        return self._sums(x) / self._totals

    def expected(self, factors: Floats) -> Floats:
        """(any, rows): each row's expected events, where each event counts for its `factors` (any, events)."""
        jumps = factors * self.weights / self._totals
        passed = np.pad(self._by_time(self._time, jumps).cumsum(axis=1), ((0, 0), (1, 0)))
        hazard = passed[:, self._leaves] - passed[:, self._enters]
        hazard[:, self.ended] -= self._by_time(self._time, jumps * self._share)[:, self._time]
        return hazard * self._risks
