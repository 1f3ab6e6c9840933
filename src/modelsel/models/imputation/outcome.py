"""The response's own model inside the chains, for imputations that are compatible with it (Bartlett et al. 2015).

A column's distribution given the response is not linear in that response under a Cox model, nor if the column has a
curve or an interaction. Imputing it as if it were shrinks those effects by a fifth or more. So values are proposed
from the other columns alone, and one is taken in proportion to the likelihood that it gives the row's response.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from modelsel.arrays import Floats, Ints
from modelsel.models.glm.families import Family
from modelsel.models.imputation.conditionals import weighted_gram

_PRIOR_PRECISION = 0.05
_MOST_STEPS = 10
_LARGEST_ETA = 30


class RiskSets:
    """Survival times, for Breslow's estimate of the cumulative hazard."""

    def __init__(self, times: Floats, events: Floats, starts: Floats | None) -> None:
        distinct, self._stops = np.unique(times, return_inverse=True)
        self._firsts = np.zeros(len(times), int) if starts is None else np.searchsorted(distinct, starts, side="right")
        self.events, self._size = events, len(distinct) + 1

    def hazard(self, weights: Floats, risks: Floats | float = 1.0) -> Floats:
        """(rows,): the baseline hazard over each row's time at risk. At equal `risks` it is Nelson and Aalen's."""
        own = weights * risks
        changes = np.bincount(self._stops + 1, own, self._size) - np.bincount(self._firsts, own, self._size)
        at_risk = np.maximum(changes[:0:-1].cumsum()[::-1], 1e-12)
        total = np.append(0, (np.bincount(self._stops, weights * self.events) / at_risk).cumsum())
        return total[self._stops + 1] - total[self._firsts]


class OutcomeFit(NamedTuple):
    """Each chain's coefficients, linear predictor (chains, rows) with its offset, and dispersion (chains, 1)."""

    beta: Floats
    eta: Floats
    dispersion: Floats


@dataclass(frozen=True, eq=False)
class OutcomeModel:
    """A generalised linear model. Survival times are Poisson events, with the log of their hazard as an offset."""

    family: Family
    y: Floats
    trials: Floats
    offset: Floats
    risk_sets: RiskSets | None = None

    def fit(self, z: Floats, weights: Floats, last: OutcomeFit | None) -> OutcomeFit:
        """By Newton's method from the `last` fit, with predictors `z` (chains, predictors, rows)."""
        family, offset, precision = self.family, self.offset[None], weights * self.trials
        beta, prior = np.zeros(z.shape[:2]), _PRIOR_PRECISION * np.diag(np.arange(z.shape[1]) > 0)
        if last:
            beta = last.beta
        elif not self.risk_sets:
            beta[:, 0] = family.start(np.array([np.average(self.y, weights=self.trials)]), self.offset)
        for _ in range(_MOST_STEPS):
            eta = (beta[:, None] @ z)[:, 0]
            if self.risk_sets:
                risks = np.exp((eta + self.offset).clip(-_LARGEST_ETA, _LARGEST_ETA))
                hazards = np.array(list(map(self.risk_sets.hazard, weights, risks)))
                offset = self.offset + np.log(hazards + 1e-10)
            eta = (eta + offset).clip(-_LARGEST_ETA, _LARGEST_ETA)
            working = precision * family.information(eta)
            residuals = (self.y - family.link.mean(eta)) / np.maximum(family.link.slope(eta), 1e-100)
            gradient = z @ (working * residuals)[:, :, None] - prior @ beta[:, :, None]
            step = np.linalg.solve(weighted_gram(z, working) + prior, gradient)[:, :, 0]
            longest = np.abs(step).max(axis=1, keepdims=True)
            beta = beta + step / (1 if family.gaussian else np.maximum(longest, 1))
            if family.gaussian or longest.max() < 0.02:
                break
        eta, dispersion = (beta[:, None] @ z)[:, 0] + offset, np.ones((len(z), 1))
        if family.dispersions or (family.name == "poisson" and not self.risk_sets):
            bounded = eta.clip(-_LARGEST_ETA, _LARGEST_ETA)
            squares = weights * (self.y - family.link.mean(bounded)) ** 2 / family.variance(bounded)
            dispersion = squares.sum(axis=1, keepdims=True) / (weights.sum(axis=1, keepdims=True) - 2 * z.shape[1])
        return OutcomeFit(beta, eta, np.maximum(dispersion, 1e-6 if family.scaled else 1))

    def choose(self, fit: OutcomeFit, rows: Ints, etas: Floats, random: np.random.Generator) -> Ints:
        """(chains, 1, rows): one of the linear predictors (chains, candidates, rows), by its likelihood."""
        family, y, etas = self.family, self.y[rows], etas.clip(-_LARGEST_ETA, _LARGEST_ETA)
        mean = family.link.mean(etas)
        if family.gaussian:
            logs = -((y - mean) ** 2) / 2
        elif family.name == "binomial":
            logs = self.trials[rows] * (y * np.log(mean + 1e-300) + (1 - y) * np.log(1 - mean + 1e-300))
        else:
            logs = -y / mean - etas if family.scaled else y * etas - mean
        logs = logs / fit.dispersion[:, None]
        cumulative = np.exp(logs - logs.max(axis=1, keepdims=True)).cumsum(axis=1)
        bars = cumulative[:, -1:] * random.random((len(etas), 1, len(rows)))
        return (cumulative < bars).sum(axis=1, keepdims=True)
