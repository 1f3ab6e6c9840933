"""A fit as a weighted linear model, whose errors have a part of their own and a part that their cluster shares.

A sandwich variance Σ(a′u)², over the units' scores u, is too small on average and rests on few degrees of freedom when
few units bear on the direction a. Both follow from this working model, as the mean and the Satterthwaite approximation
of a quadratic form (Bell and McCaffrey 2002; Imbens and Kolesár 2016; Young 2016). A direction is a vector on the
orthonormal basis of the weighted columns.
"""

from typing import NamedTuple

import numpy as np

from modelsel.arrays import Floats, Ints
from modelsel.models.problem import Problem
from modelsel.threads import chunks

_MOST_POOLS, _POOLED_NUMBERS = 200, 10**7  # More units are pooled, which only caps the degrees of freedom.
_NUMBERS_AT_ONCE = 10**6
_SATURATED = 0.5  # degrees of freedom between clusters


def whiten(matrix: Floats) -> Floats:
    """W with W·matrix·W′ = I, and a row of zeros for each direction without positive curvature."""
    lengths = np.sqrt(np.abs(matrix.diagonal())) + 1e-150
    values, vectors = np.linalg.eigh(matrix / np.outer(lengths, lengths))
    return (vectors / np.sqrt(np.where(values > 1e-12, values, np.inf))).T / lengths


class Leverages(NamedTuple):
    """What the mean and the spread of a sandwich variance depend on.

    Attributes
    ----------
    information, variance : (pools, k, k), each pool of units' share of the information, and its scores' variance.
    unseen : (k, k), the part of the variance that no residual can show, where the model fits every cluster's mean.
    """

    information: Floats
    variance: Floats
    unseen: Floats

    def of(self, directions: Floats) -> tuple[Floats, Floats]:
        """For each of (any, k): the sandwich's mean as a share of the true variance, and its degrees of freedom."""
        (pools, k, _), total = self.information.shape, self.variance.sum(axis=0)
        share, df = np.empty((2, len(directions)))
        for chunk in chunks(0, len(directions), _NUMBERS_AT_ONCE / (k * max(pools, k))):
            own = directions[chunk]
            # The pools' residual scores have the covariance diag(d) + u·v′ + v·u′.
            u, w = ((own @ blocks.reshape(-1, k).T).reshape(-1, pools, k) for blocks in self[:2])
            d, v = np.vecdot(w, own[:, None]), u @ total / 2 - w
            along, cross = np.vecdot(u, v), u.mT @ v
            trace = (d + 2 * along).sum(axis=1)
            squares = (d * (d + 4 * along)).sum(axis=1) + 2 * (cross * cross.mT + (u.mT @ u) * (v.mT @ v)).sum((1, 2))
            with np.errstate(all="ignore"):
                share[chunk], df[chunk] = trace / d.sum(axis=1), np.fmin(np.fmax(trace**2 / squares, 1), pools)
        return share, df


class WorkingModel:
    """The working model of data set b about a fit, which has these `columns` of the design.

    Attributes
    ----------
    dispersion : σ², or the Gamma's dispersion, by which −2ℓ divides a deviance; otherwise 1.
    residuals : (equations, rows), Pearson's, over the root of the dispersion.
    gram, white : (k, k), the information, and what takes a linear function of the coefficients to its direction.
    basis : (k, rows), the weighted columns, made orthonormal.
    own, shared : the variances of a row's own error, and of its cluster's effect on the linear predictor.
    spare : the residual degrees of freedom between the units.
    """

    def __init__(self, problem: Problem, b: int, coefficients: Floats, alpha: float, columns: Ints) -> None:
        assert problem.survey is not None
        self._survey = survey = problem.survey
        residuals, weights, self.dispersion = problem.working_residuals(b, coefficients, alpha)
        copies, self._root = survey.copies(problem.counts), np.sqrt(weights)
        self.residuals, self._loadings = residuals / np.sqrt(copies), self._root / np.sqrt(copies)
        # A weight that multiplies the likelihood, unlike a precision, leaves the response's variance as it is.
        precisions = problem.scaled and not survey.weights
        self._spread = np.ones(len(weights)) if precisions else problem.weights / problem.counts
        self._observations = problem.counts / copies if problem.units == problem.n else np.ones(len(weights))
        self._x = problem.x[problem.designs(np.int64(b))]
        weighted = self.weighted(columns)
        self.gram = weighted @ weighted.T
        self.white = whiten(self.gram)
        self.basis = self.white @ weighted
        self._sizes = survey.totals(self._loadings**2) + 1e-300
        self._means = survey.totals(self.basis * self._loadings) / np.sqrt(self._sizes)
        self.spare = max(len(self._sizes) - float(np.sum(self._means**2)), 0.0)
        self._left = max(float(self._observations.sum()) - len(columns), 1.0)
        self.own, self.shared = self._components()

    def weighted(self, columns: Ints) -> Floats:
        """(columns, rows): any columns of the design, times the root of each row's information."""
        return self._x[columns] * self._root

    def _components(self) -> tuple[float, float]:
        """Equate the residuals' sums of squares, in all and between clusters, to their means (Henderson 1953)."""
        totals, sizes, means, spread = self._survey.totals, self._sizes, self._means, self._spread
        inner, leverage = (self.basis * spread) @ self.basis.T, (means**2).sum(axis=0)
        squares = float(np.mean((self.residuals**2).sum(axis=1)))
        by_own, by_shared = max(spread @ self._observations - inner.trace(), spread.mean()), sizes @ (1 - leverage)
        shared = 0.0
        if _SATURATED < self.spare < self._left - 1 and len(sizes) < self._observations.sum():
            between = float(np.mean(totals(self.residuals * self._loadings) ** 2 @ (1 / sizes)))
            crossed = totals(self.basis * (self._loadings * spread)) / np.sqrt(sizes)
            between_by_own = totals(self._loadings**2 * spread) @ (1 / sizes)
            between_by_own += np.sum(means * (inner @ means - 2 * crossed))
            between_by_shared = sizes @ (1 - 2 * leverage + (means * (means @ means.T @ means)).sum(axis=0))
            system = np.array([[by_own, by_shared], [between_by_own, between_by_shared]])
            shared = float(np.clip(np.linalg.lstsq(system, [squares, between])[0][1], 0, squares / by_shared))
        return max((squares - shared * by_shared) / by_own, 1e-4 * squares / by_own, 1e-12), shared

    @property
    def correlation(self) -> float:
        """The share of a typical row's variance that is its cluster's."""
        shared = self.shared * self._sizes.sum()
        return float(shared / (shared + self.own * self._spread @ self._observations))

    def between_share(self, columns: Floats) -> Floats:
        """How much of each of these weighted columns (any, rows), of unit length, lies between the clusters."""
        return self._survey.totals(columns * self._loadings) ** 2 @ (1 / self._sizes)

    def design_effects(self, columns: Floats) -> tuple[Floats, Floats]:
        """Those that the working model gives weighted columns (any, rows) of unit length, and 1 over their df."""
        own = self.own * (columns**2 @ self._spread)
        shared = self.shared * (self._survey.totals(columns * self._loadings) ** 2).sum(axis=1)
        # The variance of the clusters' means is known on fewer degrees of freedom if their sizes are unequal.
        each = self.own * self._spread.mean() + self.shared * self._sizes
        between_df = max(self.spare * each.mean() ** 2 / np.mean(each**2), 1.0)
        between = np.minimum((shared + own * self.between_share(columns)) / (own + shared + 1e-300), 1)
        if self._survey.clusters is None:
            between[:] = 0
        return own + shared, between**2 / between_df + (1 - between) ** 2 / self._left

    def leverages(self) -> Leverages:
        clusters, k = self._survey.clusters, len(self.basis)
        count = min(len(self._sizes), _MOST_POOLS, max(_POOLED_NUMBERS // k**2, 2))
        pools = (np.arange(self.basis.shape[1]) if clusters is None else clusters) % count
        order, information, variance = np.argsort(pools, kind="stable"), *np.empty((2, count, k, k))
        rows, ends = self.basis.T[order], np.cumsum(np.bincount(pools)).tolist()
        spread, effects = (
            rows * (self.own * self._spread[order, None]),
            self._means * np.sqrt(self.shared * self._sizes),
        )
        for pool, (start, end) in enumerate(zip([0, *ends], ends, strict=False)):
            block, shared = rows[start:end], effects[:, pool::count]
            information[pool], variance[pool] = block.T @ block, block.T @ spread[start:end] + shared @ shared.T
        saturated = clusters is not None and self.spare < _SATURATED
        return Leverages(information, variance, self._means @ self._means.T if saturated else np.zeros((k, k)))
