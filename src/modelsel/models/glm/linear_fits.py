"""Fits whose standard errors allow for the dispersion that the data show, for any linear function of β."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from modelsel.arrays import Flags, Floats
from modelsel.kernels.fitting import SEPARATED
from modelsel.models.covariances import LinearFit
from modelsel.models.glm.arrays import GLMArrays, fit
from modelsel.models.glm.firth import finite_coefficients
from modelsel.models.glm.unequal_variances import with_sandwich
from modelsel.threads import chunks

_MOST_LEVERAGE = 0.6  # Beyond it the jackknife would measure how badly the other rows extrapolate to this one.


class Dispersion(NamedTuple):
    """How much the responses vary, as estimated on `df` degrees of freedom.

    `scale` multiplies the variance function. `extra`, unless None, is the α or the correlation within groups of
    `Family.inflation`, under which the excess grows with the mean or with the trials. `jackknife` asks for the HC3
    sandwich too.
    """

    scale: float = 1.0
    df: float = np.inf
    extra: float | None = None
    jackknife: bool = False


@dataclass(frozen=True, eq=False)
class Fitter:
    """Fits models to a single data set, by Firth's penalty if `firth` or under separation.

    `redundant` marks the columns that are in no model, and so cannot make another one inestimable.
    """

    problem: GLMArrays
    redundant: Flags
    firth: bool
    dispersion: Dispersion

    def __call__(self, masks: Flags) -> list[LinearFit]:
        problem, found = self.problem, list[LinearFit]()
        batch = problem.batch._replace(tolerance=1e-4 * problem.batch.tolerance)
        for chunk in chunks(0, len(masks), 200):
            some = masks[chunk.start : chunk.stop]
            fits = fit(batch, problem.space, some)
            if self.firth:
                fits.status[:] = SEPARATED
            estimates = finite_coefficients(problem, fits, np.zeros(len(some), np.int64))
            found += map(self._with_errors, some, estimates, fits.alpha)
        return found

    def _with_errors(self, mask: Flags, estimates: Floats, alpha: float) -> LinearFit:
        """From a model's `estimates`, which are NaN where absent or aliased."""
        problem, family = self.problem, self.problem.family
        beta, columns = np.nan_to_num(estimates), np.flatnonzero(~np.isnan(estimates))
        factor, dropped = problem.batch.factor[0], mask[problem.space.owners] & np.isnan(estimates) & ~self.redundant
        aliased = np.zeros((dropped.sum(), len(beta)))
        if dropped.any():
            aliased[:, dropped] = np.eye(len(aliased))
            aliased[:, columns] = -np.linalg.lstsq(factor[columns].T, factor[dropped].T)[0].T
            aliased /= np.linalg.norm(aliased, axis=1, keepdims=True)
        if family.gaussian:
            root = np.linalg.inv(np.linalg.qr(factor[columns].T, mode="r"))
            covariances = self.dispersion.scale * (root @ root.T)[None]
        else:
            covariances = self._covariances(beta[columns], problem.x[0, columns], alpha)
        if family.scaled:
            covariances = with_sandwich(problem, beta, columns, covariances, self.dispersion.scale)
        return LinearFit(beta, columns, covariances, aliased)

    def _covariances(self, beta: Floats, x: Floats, alpha: float) -> Floats:
        """The model's own, and the sandwiches that the dispersion calls for."""
        problem, family, spread = self.problem, self.problem.family, self.dispersion
        eta = beta @ x + problem.offset
        mean, variance = family.link.mean(eta), family.variance(eta, alpha)
        weighted = x * np.sqrt(problem.weights * np.maximum(family.information(eta, alpha), 1e-100))
        root = np.linalg.inv(np.linalg.qr(weighted.T, mode="r"))
        excesses = []  # each row's variance, as a multiple of the model's
        if spread.extra is not None:
            excesses.append(family.inflation(mean, problem.counts, spread.extra) * family.variance(eta) / variance)
        if spread.jackknife:
            leverage = np.minimum(((root.T @ weighted) ** 2).sum(axis=0) / problem.counts, _MOST_LEVERAGE)
            excesses.append(problem.weights / problem.counts * ((problem.y[0] - mean) / (1 - leverage)) ** 2 / variance)
        influences = [root @ (root.T @ weighted) * np.sqrt(excess) for excess in excesses]
        return np.array([spread.scale * root @ root.T, *(influence @ influence.T for influence in influences)])
