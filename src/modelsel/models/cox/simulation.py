"""Draw survival responses: with the censoring of real data, or with a given share censored."""

from dataclasses import replace

import numpy as np
from scipy import optimize, special

from modelsel.arrays import Floats, Ints
from modelsel.errors import OptionError
from modelsel.models.cox.hazard import BaselineHazard
from modelsel.models.cox.risk_sets import risk_sets, weigh
from modelsel.models.interface import Outcome

_NODES = 16  # at which the marginal hazard is computed
_WIDEST = 200.0  # the most by which a linear predictor falls short of the largest
_MOST_STEPS, _EVENTS_OFF = 100, 0.05


class Simulator:
    """Responses like an observed one, whose rows each stand for one observation.

    A censored row keeps its censoring time. A row with an event draws one from its stratum's censoring distribution
    beyond the event, as in the conditional bootstrap (Davison and Hinkley 1997, section 3.5). The baseline hazard jumps
    at the observed event times, by as much as gives about the observed survival curve and number of events. Events at a
    time that was tied stay tied. The others are spread out just before their time, where the risk set is the same.
    """

    def __init__(self, outcome: Outcome, strata: Ints) -> None:
        assert outcome.events is not None
        self._outcome, self._strata, self._cases = outcome, strata, np.flatnonzero(outcome.events)
        self._hazard, ties = _marginal_hazard(outcome, strata)
        self._entered = self._hazard.passed(strata, -np.inf if outcome.starts is None else outcome.starts)
        self._stopped = self._hazard.passed(strata, outcome.values)
        totals = np.append(0, np.exp(self._hazard.log_jumps[0]).cumsum())
        firsts = np.searchsorted(self._hazard.strata, self._hazard.strata)
        self._marginal, self._opens = totals[1:] - totals[firsts], firsts == np.arange(len(firsts))
        marks = np.unique(np.concatenate([[0], outcome.values, () if outcome.starts is None else outcome.starts]))
        previous = marks[np.maximum(np.searchsorted(marks, self._hazard.times) - 1, 0)]
        self._room = np.where(ties > 1, 0, self._hazard.times - previous)

        censoring, _ = _marginal_hazard(replace(outcome, events=1 - outcome.events), strata)
        own, last = strata[self._cases], np.zeros(strata.max() + 1)
        np.maximum.at(last, strata, outcome.values)
        self._censoring = np.append(0, np.exp(censoring.log_jumps[0]).cumsum())
        self._uncensored = self._censoring[censoring.passed(own, outcome.values[self._cases], inclusive=False)]
        self._beyond = censoring.passed(own, np.inf)
        # The times at which a row can be censored: the observed ones, and then the end of each stratum.
        self._ends = np.concatenate([censoring.times, last])
        self._passed = self._hazard.passed(np.concatenate([censoring.strata, np.arange(len(last))]), self._ends)

    def draw(self, eta: Floats, random: np.random.Generator) -> Outcome:
        """A response with these linear predictors (rows,)."""
        if not len(self._cases):
            return self._outcome
        times, stopped = self._censoring_times(random)
        risks = np.exp(np.maximum(eta - eta.max(), -_WIDEST))
        cumulative = self._baseline(risks)
        entry = cumulative[self._entered]
        risks *= _scale(risks * (cumulative[stopped] - entry), len(self._cases))
        reached = entry + random.standard_exponential(len(eta)) / risks
        events = reached < cumulative[stopped]
        jump = np.searchsorted(cumulative, reached[events], "right") - 1
        early = (cumulative[jump + 1] - reached[events]) / (cumulative[jump + 1] - cumulative[jump])
        times[events] = self._hazard.times[jump] - early * self._room[jump] / 2
        return replace(self._outcome, values=times, events=events.astype(float))

    def _censoring_times(self, random: np.random.Generator) -> tuple[Floats, Ints]:
        """Each row's censoring time, and how many event times it has passed by then."""
        reached = self._uncensored + random.standard_exponential(len(self._cases))
        place = np.searchsorted(self._censoring, reached, "right") - 1
        place = np.where(place < self._beyond, place, len(self._censoring) - 1 + self._strata[self._cases])
        times, stopped = self._outcome.values.copy(), self._stopped.copy()
        times[self._cases], stopped[self._cases] = self._ends[place], self._passed[place]
        return times, stopped

    def _baseline(self, risks: Floats) -> Floats:
        """The running total of the baseline hazard H for which the mean of exp(−risk·H) is the observed survival."""
        least = risks.min()
        nodes = np.linspace(
            np.log(self._marginal.min() / risks.mean() / 2), np.log(self._marginal.max() / least), _NODES
        )
        hazards = np.exp(nodes)
        marginal = hazards * least - np.log(np.exp(np.outer(hazards, least - risks)).mean(axis=1))
        baseline = np.exp(np.interp(np.log(self._marginal), np.log(marginal), nodes))
        return np.append(0, np.where(self._opens, baseline, np.diff(baseline, prepend=0)).cumsum())


def _marginal_hazard(outcome: Outcome, strata: Ints) -> tuple[BaselineHazard, Floats]:
    """The hazard without any covariate or weight, and the number of events at each of its times."""
    outcome = replace(outcome, weights=outcome.counts)
    sets = risk_sets(outcome, strata)
    weights = weigh(sets, outcome)
    return BaselineHazard.of(outcome, strata, sets, weights, np.zeros((1, len(strata)))), weights.ties[::-1]


def _scale(hazards: Floats, events: float) -> float:
    """The factor on the rows' cumulative hazards at which this many events are expected, or nearly all that can be."""
    events = min(events, np.count_nonzero(hazards) - 0.5)
    scale = events / hazards.sum()  # This is too low, and from below Newton's method cannot overshoot.
    for _ in range(_MOST_STEPS):
        survival = np.exp(-scale * hazards)
        short = events - (len(hazards) - survival.sum())
        if short < _EVENTS_OFF:
            break
        scale += short / (survival @ hazards)
    return scale


def artificial_survival(eta: Floats, censored: float, random: np.random.Generator) -> Outcome:
    """Exponential times with the log hazards `eta` (rows,), of which the share `censored` is expected to be censored.

    The censoring times are exponential too, and independent of the covariates.
    """
    if not 0 <= censored < 1:
        raise OptionError(f"The share censored must be at least 0 and below 1, not {censored!r}.")
    rows = len(eta)
    times, ends = random.standard_exponential(rows) * np.exp(-eta), np.full(rows, np.inf)
    if censored > 0:
        odds = special.logit(censored)
        rate = optimize.brentq(
            lambda rate: special.expit(rate - eta).mean() - censored, eta.min() + odds - 1, eta.max() + odds + 1
        )
        ends = random.standard_exponential(rows) * np.exp(-rate)
    events = (times <= ends).astype(float)
    return Outcome("y", np.minimum(times, ends), (), np.ones(rows), np.ones(rows), range(rows), events)
