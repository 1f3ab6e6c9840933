"""The derivatives of ℓ on many resamples at once. They share the rows of the whole data, and differ in weights."""

from abc import ABC, abstractmethod

import numpy as np

from modelsel.arrays import Floats
from modelsel.kernels.compiling import kernel
from modelsel.kernels.linalg import copy
from modelsel.models.cox import Cox
from modelsel.models.cox import kernels as cox
from modelsel.models.cox.risk_sets import RiskSets, Weights, Workspace, new_workspace, risk_sets
from modelsel.models.glm.families import GAUSSIAN, LOGISTIC
from modelsel.models.glm.problem import as_glm
from modelsel.models.performance.observed import Observed

_MOST_PRODUCTS = 2 * 10**7


class Reweighted(ABC):
    """Methods take each sample's `copies` (samples, entries) and its parameters `values` (samples, parameters)."""

    @abstractmethod
    def gradient(self, copies: Floats, values: Floats) -> Floats:
        """(samples, parameters), at unit dispersion."""

    @abstractmethod
    def derivatives(self, copies: Floats, values: Floats) -> tuple[Floats, Floats]:
        """The gradient, and the information (samples, parameters, parameters)."""


def reweighted(observed: Observed) -> Reweighted | None:
    """That of least squares, logistic regression or Cox regression on independent rows; otherwise None."""
    problem = observed.problem
    if observed.source.clusters is not None or problem.survey:
        return None
    if observed.model is not None:
        return ReweightedCox(observed) if type(observed.model) is Cox else None
    if len(observed.rows) * problem.parameters**2 / 2 > _MOST_PRODUCTS:
        return None
    return ReweightedGLM(observed) if as_glm(problem).family in (GAUSSIAN, LOGISTIC) else None


class ReweightedGLM(Reweighted):
    """The link is canonical. One matrix product with the columns' products gives every sample's information."""

    def __init__(self, observed: Observed) -> None:
        problem = observed.problem
        self.least_squares, self.precision = problem.least_squares, observed.weights / observed.counts
        self.x, self.offset = problem.x[0][:, observed.rows], problem.offset[observed.rows]
        self.y = problem.y[0] if problem.least_squares else observed.values
        left, right = np.tril_indices(len(self.x))
        self._weighted = self.x * self.precision
        self._products = self._weighted[left] * self.x[right]
        self._places = np.empty((len(self.x), len(self.x)), np.int64)
        self._places[left, right] = self._places[right, left] = np.arange(len(left))

    def _means(self, values: Floats) -> Floats:
        if self.least_squares:
            return values @ self.x
        means = -values @ self.x
        means -= self.offset
        with np.errstate(over="ignore"):
            np.exp(means, out=means)
        means += 1
        return np.reciprocal(means, out=means)

    def _gradient(self, copies: Floats, means: Floats) -> Floats:
        residuals = np.subtract(self.y, means, out=means)
        residuals *= copies
        return residuals @ self._weighted.T

    def gradient(self, copies: Floats, values: Floats) -> Floats:
        return self._gradient(copies, self._means(values))

    def derivatives(self, copies: Floats, values: Floats) -> tuple[Floats, Floats]:
        means = self._means(values)
        curvatures = copies if self.least_squares else (1 - means) * means * copies
        return self._gradient(copies, means), (curvatures @ self._products.T)[:, self._places]

    def squares(self, copies: Floats, values: Floats) -> Floats:
        """(samples,): the weighted sums of squared residuals."""
        return ((self.y - self._means(values)) ** 2 * copies) @ self.precision


class ReweightedCox(Reweighted):
    """Any event time can be tied in a resample, by the copies of one row."""

    def __init__(self, observed: Observed) -> None:
        assert observed.model is not None
        sets = risk_sets(observed.model.outcome, observed.strata)
        self._sets, self._events = sets._replace(tied=np.arange(len(sets.joined))), observed.events[sets.rows]
        self._precision = (observed.weights / observed.counts)[sets.rows]
        self._x, self._offset = observed.problem.x[0, 1:].take(sets.rows, axis=1), observed.problem.offset[sets.rows]

    def gradient(self, copies: Floats, values: Floats) -> Floats:
        return self._evaluate(copies, values, 0)[0]

    def derivatives(self, copies: Floats, values: Floats) -> tuple[Floats, Floats]:
        return self._evaluate(copies, values, len(self._x))

    def _evaluate(self, copies: Floats, values: Floats, k: int) -> tuple[Floats, Floats]:
        sets, eta, information = self._sets, values @ self._x + self._offset, np.zeros((len(values), k, k))
        weights = Weights(*np.empty((2, len(sets.rows))), *np.empty((2, len(sets.joined))))
        copies, work = np.ascontiguousarray(copies), new_workspace(sets, k)
        _cox_residuals(sets, copies, self._precision, self._events, self._x, eta, weights, work, information)
        return eta @ self._x.T, information


@kernel
def _cox_residuals(
    sets: RiskSets,
    copies: Floats,
    precision: Floats,
    events: Floats,
    x: Floats,
    eta: Floats,
    weights: Weights,
    work: Workspace,
    information: Floats,
) -> None:
    """Replace each sample's η by its martingale residuals, and give its information if there is room for it."""
    for sample in range(len(eta)):
        own = copies[sample]
        for i in range(len(precision)):
            weights.rows[i] = own[sets.rows[i]] * precision[i]
            weights.events[i] = weights.rows[i] * events[i]
        for t in range(len(sets.joined)):
            ties, total = 0.0, 0.0
            for i in range(sets.before[t], sets.joined[t]):
                ties, total = ties + own[sets.rows[i]], total + weights.events[i]
            weights.ties[t], weights.means[t] = ties, total / max(ties, 1.0)
        copy(eta[sample], work.eta)
        cox._log_likelihood(sets, weights, work)
        cox._residuals(sets, weights, work)
        copy(work.residuals, eta[sample])
        cox._information(sets, x, work.every, 0, work, information[sample])
