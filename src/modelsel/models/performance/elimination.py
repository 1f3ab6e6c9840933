"""Backward elimination on many resamples, from one fit of the full model to each (Lawless and Singhal 1978).

When a term leaves, the other estimates and their covariance become those given that its coefficients are zero, and ℓ
falls by half its Wald statistic. That is exact for least squares, and otherwise the approximation that rms makes. The
model that is left is then refitted, with that covariance in place of a new information at each step.
"""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from modelsel.arrays import Flags, Floats, Ints
from modelsel.kernels.compiling import inlined, kernel
from modelsel.kernels.linalg import add_scaled, cholesky, copy, fill
from modelsel.kernels.wald import invert, wald
from modelsel.models.criteria import InformationCriterion
from modelsel.models.performance.observed import Observed
from modelsel.models.performance.reweighting import Reweighted, ReweightedGLM, reweighted
from modelsel.models.problem import Problem
from modelsel.models.scoring import scoring

_EVENTS_PER_PARAMETER = 5
_NEAR, _SETTLED = 0.05, 0.003  # steps on the working basis: from where the information is taken, and the last of a fit
_MOST_STEPS = 10
_MOST_INFLATION = 1e3  # of a variance beside the whole data's, beyond which a column is all but aliased


@dataclass(frozen=True, eq=False)
class Elimination:
    """A backward search by one criterion on the resamples of one data set.

    Attributes
    ----------
    penalties : (parameters + 1,), by rank.
    values, covariance : those of the full model on the whole data, at unit dispersion.
    """

    problem: Problem
    likelihood: Reweighted
    penalties: Floats
    values: Floats
    covariance: Floats

    @classmethod
    def of(cls, observed: Observed, criterion: object) -> Self | None:
        """None unless the data are of a class and a size for which this agrees with the search that `select` makes."""
        problem, space, k = observed.problem, observed.problem.space, observed.problem.parameters
        if not (isinstance(criterion, InformationCriterion) and criterion.measure == "likelihood"):
            return None
        if not 0 < (2 if problem.least_squares else _EVENTS_PER_PARAMETER) * k <= problem.events:
            return None
        if space.most < len(space) or len(space.conflicts) or not space.widths[1:].all():
            return None
        if (likelihood := reweighted(observed)) is None:
            return None
        full, penalties = problem.fit(problem.full_model, covariance=True), scoring(problem, [criterion])
        if not (full.converged[0] and full.rank[0] == k and np.isfinite(penalties.penalties[0, 0, k])):
            return None
        return cls(problem, likelihood, penalties.penalties[0, 0], full.coefficients[0], full.covariance.reshape(k, k))

    @np.errstate(all="ignore")
    def run(self, copies: Floats) -> tuple[Flags, Floats, Flags]:
        """The samples' models and estimates, and which can be trusted. The others are aliased, separated or slow."""
        problem, space, likelihood = self.problem, self.problem.space, self.likelihood
        values, covariance, regular = self._fit_full(copies)
        squares = np.zeros(len(copies))
        if problem.least_squares:
            assert isinstance(likelihood, ReweightedGLM)
            squares = likelihood.squares(copies, values)
            regular &= squares > 1e-7 * problem.total
        masks, k = np.ones((len(copies), len(space)), bool), problem.parameters
        state = squares, values, covariance, covariance.reshape(len(copies), -1), masks
        _eliminate(space.start, space.needs, self.penalties, problem.total, *state, np.empty(k), np.empty((k, k)))
        going = np.flatnonzero(regular & (not problem.least_squares))
        for _ in range(_MOST_STEPS):
            if not len(going):
                break
            steps = np.vecdot(covariance[going], likelihood.gradient(copies[going], values[going])[:, None])
            values[going] += steps
            going = going[~(np.abs(steps).max(axis=1) < _SETTLED)]
        regular[going] = False
        return masks, values, regular

    def _fit_full(self, copies: Floats) -> tuple[Floats, Floats, Flags]:
        """Newton's method from the whole data's estimates, whose covariance serves for the first steps."""
        likelihood, exact, k = self.likelihood, self.problem.least_squares, len(self.values)
        values, covariance = np.tile(self.values, (len(copies), 1)), np.empty((len(copies), k, k))
        for _ in range(0 if exact else 2):
            values += likelihood.gradient(copies, values) @ self.covariance
        going = np.arange(len(copies))
        for _ in range(_MOST_STEPS):
            gradient, information = likelihood.derivatives(copies[going], values[going])
            inverses = np.empty((len(going), k * k))
            _invert(np.ascontiguousarray(information), inverses, np.empty((k, k)))
            covariance[going] = inverses.reshape(-1, k, k)
            steps = np.vecdot(covariance[going], gradient[:, None])
            values[going] += steps
            going = going[np.abs(steps).max(axis=1) > (np.inf if exact else _NEAR)]
            if not len(going):
                break
        inflation = np.einsum("skk->sk", covariance) / self.covariance.diagonal()
        regular = ((inflation > 0) & (inflation < _MOST_INFLATION) & np.isfinite(values)).all(axis=1)
        regular[going] = False
        return values, covariance, regular


@kernel
def _invert(matrices: Floats, inverses: Floats, scratch: Floats) -> None:
    for s in range(len(matrices)):
        cholesky(matrices[s], len(scratch))
        invert(matrices[s], 0, len(scratch), inverses[s], scratch)


@kernel
def _eliminate(
    start: Ints,
    needs: Ints,
    penalties: Floats,
    total: float,
    squares: Floats,
    values: Floats,
    covariance: Floats,
    flat: Floats,
    masks: Flags,
    row: Floats,
    scratch: Floats,
) -> None:
    """Drop terms while that lowers the criterion. `flat` is a view of `covariance` with a row for each sample.

    Where the sum of `squares` is above zero, −2ℓ is `total` times its log.
    """
    for s in range(len(masks)):
        mask, beta, v, rank, rss = masks[s], values[s], covariance[s], len(row), squares[s]
        while True:
            best, most, lost = 0, 0.0, 0.0
            for t in range(1, len(mask)):
                if mask[t] and not _needed(needs, mask, t):
                    width = start[t + 1] - start[t]
                    statistic = wald(flat[s], len(row), beta, start[t], width, row, scratch)
                    loss = total * math.log1p(statistic / rss) if rss > 0 else statistic
                    gain = penalties[rank] - penalties[rank - width] - loss
                    if gain > most:
                        best, most, lost = t, gain, statistic
            if best == 0:
                break
            mask[best], rank, rss = False, rank - (start[best + 1] - start[best]), rss + lost if rss > 0 else 0.0
            for column in range(start[best], start[best + 1]):
                _set_to_zero(column, beta, v, row)


@inlined
def _needed(needs: Ints, mask: Flags, t: int) -> bool:
    found = False
    for pair in range(len(needs)):
        found |= needs[pair, 1] == t and mask[needs[pair, 0]]
    return found


@inlined
def _set_to_zero(column: int, beta: Floats, v: Floats, row: Floats) -> None:
    """Condition the estimates and their covariance on one coefficient being zero."""
    copy(v[column], row)
    add_scaled(-beta[column] / row[column], row, beta)
    for a in range(len(row)):
        add_scaled(-row[a] / row[column], row, v[a])
        v[a, column] = 0.0
    fill(v[column], 0.0)
    beta[column] = 0.0
