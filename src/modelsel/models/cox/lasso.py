"""The penalised path of Cox's model, and the partial likelihood that each fold adds along it.

As in glmnet, each fold standardises its own rows and has its own penalties, between which its estimates are
interpolated. A fold is left out by giving its rows no weight, so all share one order of the rows.
"""

from typing import NamedTuple

import numpy as np
from scipy import special

from modelsel.arrays import Floats, Ints
from modelsel.kernels.descent import new_quadratics
from modelsel.kernels.lasso import PENALTIES, SPAN, WIDE_SPAN
from modelsel.kernels.screening import new_screen
from modelsel.models.cox import kernels
from modelsel.models.cox.risk_sets import RiskSets, Weights, new_workspace, weigh
from modelsel.models.interface import Covariates, Outcome

_CONSTANT = 1e-12  # the share of a term's variance that a fold's rounding can leave


class LassoPath(NamedTuple):
    """Estimates along falling penalties, and the held-out deviance of one observation.

    Attributes
    ----------
    strengths, loss, loss_se : (steps,). Beyond the end of the path the strength is zero and the loss infinite.
    coefficients : (steps, columns)
    """

    strengths: Floats
    coefficients: Floats
    loss: Floats
    loss_se: Floats


def added_loglik(sets: RiskSets, whole: Weights, part: Weights, eta: Floats) -> Floats:
    """(models,): the log-likelihood of the whole less that of a part, at the sorted rows' `eta` (models, n)."""
    work, eta, logliks = new_workspace(sets), np.ascontiguousarray(eta), np.empty((2, len(eta)))
    kernels.log_likelihoods(sets, whole, eta, work, logliks[0])
    kernels.log_likelihoods(sets, part, eta, work, logliks[1])
    return logliks[0] - logliks[1]


def cross_validate(
    outcome: Outcome,
    covariates: Covariates,
    sets: RiskSets,
    widths: Ints,
    folds: Ints,
    factors: Floats,
    mixing: float,
    steps: int,
) -> LassoPath:
    """See `Cox.lasso_path`."""
    solver, whole = _Solver(outcome, covariates, sets, widths, factors, mixing, steps), weigh(sets, outcome)
    strengths, coefficients = solver.path(whole, outcome.weights)
    sizes, saturated, deviances = np.bincount(folds, outcome.weights), _saturated(whole), []
    for fold in np.flatnonzero(sizes):
        used = (folds != fold).astype(float)
        part = weigh(sets, outcome, used)
        own, estimates = solver.path(part, outcome.weights * used)
        entered = np.flatnonzero(estimates.any(axis=0))
        eta = _interpolated(own, estimates[:, entered], strengths) @ solver.x[entered] + solver.offset
        deviances.append(2 * (saturated - _saturated(part) - added_loglik(sets, whole, part, eta)))
    sizes = sizes[sizes > 0]
    loss = np.sum(deviances, axis=0) / sizes.sum()
    variance = sizes @ (deviances / sizes[:, None] - loss) ** 2 / sizes.sum()
    path = LassoPath(np.zeros(steps), np.zeros((steps, len(solver.x))), np.full(steps, np.inf), np.full(steps, np.nan))
    found = strengths, coefficients * solver.scale, loss, np.sqrt(variance / (len(sizes) - 1))
    for padded, values in zip(path, found, strict=True):
        padded[: len(values)] = values
    return path


class _Solver:
    """Paths on the columns times `scale`, which gives each term a mean variance of 1 on all the rows."""

    def __init__(
        self,
        outcome: Outcome,
        covariates: Covariates,
        sets: RiskSets,
        widths: Ints,
        factors: Floats,
        mixing: float,
        steps: int,
    ) -> None:
        self._sets, self._widths, self._factors, self._mixing, self._steps = sets, widths, factors, float(mixing), steps
        self._owners, self._start = np.repeat(np.arange(len(widths)), widths), np.append(0, np.cumsum(widths))
        self._ratio = (WIDE_SPAN if outcome.counts.sum() < len(covariates.x) else SPAN) ** (1 / (PENALTIES - 1))
        self._table, self._squares = covariates.x, covariates.x**2
        variances = self._variances(outcome.weights)
        self._term_scale = 1 / np.sqrt(np.where(variances > 0, variances, np.inf))
        self.scale = self._term_scale[self._owners]
        self.x, self.offset = (
            np.take(covariates.x, sets.rows, axis=1) * self.scale[:, None],
            covariates.offset[sets.rows],
        )
        self._now = new_workspace(sets)
        self._screen = new_screen(1, self._start, self.x.shape[1])
        # No more terms than rows are active at once, and seldom do many more join the working set.
        self._make_room(4 * (self.x.shape[1] + int(widths.max())) if mixing > 0 else len(self.x))

    def _make_room(self, slots: int) -> None:
        self._slots = min(slots, len(self.x))
        self._quadratics = new_quadratics(1, self._slots)
        self._then = new_workspace(self._sets, self._quadratics.flags.shape[1])

    def _variances(self, weights: Floats) -> Floats:
        """(terms,): the mean variance of each term's columns."""
        shares = weights / weights.sum()
        variances = np.maximum(self._squares @ shares - (self._table @ shares) ** 2, 0)
        return np.bincount(self._owners, variances, len(self._widths)) / self._widths.clip(1)

    def path(self, weights: Weights, table_weights: Floats) -> tuple[Floats, Floats]:
        """The penalties and the estimates under some weights, which are also given in the table's order."""
        variances = self._variances(table_weights) * self._term_scale**2
        enters = (variances > _CONSTANT) & np.isfinite(self._factors)
        given = np.where(enters, self._factors, 0.0)
        factors, ridges = np.where(enters, given * np.sqrt(self._widths * variances), np.inf), given * variances
        factors[0] = ridges[0] = 0
        strengths, path = np.empty(self._steps), np.zeros((self._steps, len(self.x)))
        penalty = factors, ridges, self._mixing, self._ratio
        lasso = kernels.Lasso(self.x, self.offset, self._start, *penalty, _saturated(weights), self._screen)
        while True:
            scratch = self._quadratics, self._now, self._then
            if steps := kernels.lasso_path(self._sets, weights, lasso, *scratch, strengths, path):
                return strengths[:steps] / table_weights.sum(), path[:steps]
            self._make_room(2 * self._slots)


def _saturated(weights: Weights) -> float:
    """The limit of the log-likelihood as each time's events come to hold all the risk, in equal parts."""
    return -float(
        special.xlogy(weights.means * weights.ties, weights.means).sum()
        + weights.means @ special.gammaln(weights.ties + 1)
    )


def _interpolated(strengths: Floats, estimates: Floats, wanted: Floats) -> Floats:
    """The estimates at other penalties, on straight lines between those of a path, and held beyond its ends."""
    places = np.interp(-wanted, -strengths, np.arange(len(strengths)))
    low = places.astype(int)
    high = np.minimum(low + 1, len(strengths) - 1)
    return estimates[low] + (places - low)[:, None] * (estimates[high] - estimates[low])
