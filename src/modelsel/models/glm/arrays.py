"""A batch of data sets of a generalised linear model as arrays, and their fits."""

from dataclasses import dataclass, replace
from typing import Self, TypeVar

import numpy as np

from modelsel.arrays import Flags, Floats, Ints
from modelsel.kernels.dispersion import POISSON_LIMIT
from modelsel.kernels.inputs import Batch
from modelsel.kernels.likelihoods import GAUSSIAN
from modelsel.kernels.wald import fit_models
from modelsel.kernels.workspace import new_workspace
from modelsel.models.design_effects import WorkingResiduals
from modelsel.models.glm.families import Binomial, Family, Noise
from modelsel.models.interface import Derivatives
from modelsel.models.problem import Fits, Problem
from modelsel.models.rotation import rotate
from modelsel.models.space import Space
from modelsel.models.survey_design import Survey
from modelsel.threads import chunks, lazy

_ROUNDING = 8 * np.finfo(float).eps
_NUMBERS_AT_ONCE = 10**6
_MOST_IN_GRAM = 3500  # columns, whose Gram matrix takes 100 MB

NO_PRODUCTS = np.empty((0, 0)), np.empty((0, 0))


@dataclass(frozen=True, eq=False)
class GLMArrays(Problem):
    """The part of `GLMProblem` on which the other modules of this package work.

    Attributes
    ----------
    y : (sets, rows). A Gaussian response has its offset taken off.
    groups : (rows,), for binomial counts, the row of the table that each came from.
    magnitude : the size of a Gaussian response before it was centred, which sets its rounding error.
    """

    family: Family
    space: Space
    x: Floats
    y: Floats
    weights: Floats
    counts: Floats
    offset: Floats
    folds: Ints | None = None
    groups: Ints | None = None
    magnitude: float = 1.0
    survey: Survey | None = None

    @classmethod
    def plain(cls, family: Family, space: Space, x: Floats, y: Floats, folds: Ints | None = None) -> Self:
        """One observation to a row, with no weights and no offset."""
        ones = np.ones(y.shape[1])
        return cls(family, space, x, y, ones, ones, np.zeros_like(ones), folds)

    def split(self, folds: Ints) -> Self:
        """With these folds, on which the batch does not depend."""
        problem = replace(self, folds=folds)
        vars(problem)["batch"] = self.batch
        return problem

    def with_responses(self, y: Floats, folds: Ints | None) -> Self:
        """Simulated data sets on the same rows. All such batches share what depends only on the design."""
        problem = replace(self, y=y, folds=folds, magnitude=1.0)
        vars(problem)["_source"] = self
        return problem

    @lazy
    def _source(self) -> "GLMArrays | None":
        """The problem on whose rows these data sets were simulated."""
        return None

    @lazy
    def shared_products(self) -> tuple[Floats, Floats]:
        """The Gram matrix of a Gaussian design that many batches share; and below each response's products with its
        columns, the matrix's diagonal. Otherwise `NO_PRODUCTS`, since they would cost more than they save."""
        if self._source is None or not self.family.gaussian or len(self.x) > 1 or self.parameters > _MOST_IN_GRAM:
            return NO_PRODUCTS
        gram = self._source._column_products
        return gram, np.vstack([self.batch.target @ self.batch.factor[0].T, gram.diagonal()])

    @lazy
    def _column_products(self) -> Floats:
        return self.batch.factor[0] @ self.batch.factor[0].T

    def eta(self, coefficients: Floats) -> Floats:
        """(sets, rows): the linear predictor, offset included, from each data set's coefficients."""
        beta = np.where(np.isnan(coefficients), 0, coefficients).reshape(len(self.x), -1, self.x.shape[1])
        some = np.flatnonzero(beta.any(axis=(0, 1)))
        used = some if 4 * len(some) < beta.shape[2] else slice(None)
        return (beta[..., used] @ self.x[:, used]).reshape(len(coefficients), -1) + self.offset

    @property
    def most_rank(self) -> int:
        return min(self.parameters, self.batch.factor.shape[2])

    @property
    def dispersions(self) -> int:
        return self.family.dispersions

    @property
    def categorical(self) -> bool:
        return isinstance(self.family, Binomial)

    @property
    def least_squares(self) -> bool:
        return self.family.gaussian

    @property
    def scaled(self) -> bool:
        return self.family.scaled

    @property
    def floor(self) -> Floats:
        return self.batch.floor

    @property
    def units(self) -> int:
        return self.n if self.groups is None else int(self.groups.max()) + 1

    @property
    def events(self) -> float:
        if self.family.scaled:
            return self.n
        total = float(self.y[0] @ self.counts)
        return min(total, self.n - total) if self.categorical else total

    def loglik(self, deviance: Floats) -> Floats:
        return self.family.loglik(deviance, self.y[0], self.weights)

    def fit(self, masks: Flags, sets: Ints | None = None, *, wald: bool = False, covariance: bool = False) -> Fits:
        batch = self.batch
        return fit(batch, self.space, masks, sets, wald=wald, covariance=covariance)

    def with_tolerance(self, factor: float) -> Self:
        problem = replace(self)
        vars(problem)["batch"] = self.batch._replace(tolerance=factor * self.batch.tolerance)
        return problem

    def added_ranks(self, masks: Flags, sets: Ints | None = None) -> Ints:
        return fit(self.batch._replace(likelihood=GAUSSIAN), self.space, masks, sets).df

    def information(self, b: int, coefficients: Floats, places: Ints, alpha: float = 0.0) -> Floats:
        x = self.x[self.designs(np.int64(b)), places]
        return (x * (self.weights * self.family.information(coefficients[places] @ x + self.offset, alpha))) @ x.T

    def derivatives(
        self, sets: Ints, places: Ints, values: Floats, alpha: Floats, *, loglik: bool = True
    ) -> Derivatives:
        x = self.x[self.designs(sets)] if len(self.x) > 1 else self.x
        if len(places) < self.parameters:
            x = x[:, places]
        family, y, eta = self.family, self.y[sets], (values[:, None] @ x)[:, 0] + self.offset
        weights = self.weights * family.information(eta, alpha[:, None])
        scores = weights * (y - family.link.mean(eta)) / family.link.slope(eta)
        value = np.full(len(sets), np.nan)
        if loglik:
            with np.errstate(divide="ignore"):
                halves = family.divergence(family.link.of(y), eta, 1.0 if family.scaled else alpha[:, None])
            value = -halves @ self.weights
        return Derivatives(value, (x @ scores[:, :, None])[:, :, 0], (x * weights[:, None]) @ x.mT)

    def noise(self, dispersion: float) -> Noise:
        sampled = self.survey is not None and self.survey.weights is not None
        return Noise(dispersion, self.counts, self.counts if sampled else self.weights, self.groups)

    def row_scores(self, b: int, coefficients: Floats, places: Ints, alpha: float = 0.0) -> Floats:
        x = self.x[self.designs(np.int64(b)), places]
        return x * self.predictor_scores(b, coefficients[places] @ x + self.offset, alpha)

    def predictor_scores(self, b: int, eta: Floats, alpha: float) -> Floats:
        """(rows,): the weighted scores of data set b in its linear predictor, at unit dispersion."""
        link, variance = self.family.link, np.maximum(self.family.variance(eta, alpha), 1e-300)
        return self.weights * (self.y[b] - link.mean(eta)) * link.slope(eta) / variance

    def working_residuals(self, b: int, coefficients: Floats, alpha: float = 0.0) -> WorkingResiduals:
        family, eta = self.family, coefficients @ self.x[self.designs(np.int64(b))] + self.offset
        weights, dispersion = self.weights * np.fmax(family.information(eta, alpha), 1e-100), 1.0
        if family.scaled:
            deviance = 2 * family.divergence(family.link.of(self.y[b]), eta, 1.0) @ self.weights
            dispersion = float(max(deviance, self.floor[b], 1e-300)) / self.total
        residuals = self.predictor_scores(b, eta, alpha) / np.sqrt(weights * dispersion)
        return WorkingResiduals(residuals[None], weights, dispersion)

    def fit_work(self, rank: float) -> float:
        if self.family.gaussian:
            return 8 * rank * (min(self.x.shape[1:]) + 16)
        return 3 * self.family.cost * (self.x.shape[2] + 150) * (rank * (rank + 12) / 4 + 20)

    @lazy
    def batch(self) -> Batch:
        """The problem as the kernels take it."""
        return self.reweighted(self.y, self.weights[None])

    @lazy
    def gram(self) -> Floats | None:
        """The Gram matrix of a single Gaussian data set's columns and then its response.

        None if it would keep too few digits, through near aliasing or a nearly perfect fit.
        """
        if not self.family.gaussian or self.wide or len(self) > 1:
            return None
        gram = self.inner_products()
        return gram if np.linalg.eigvalsh(gram)[0] > 1e-7 * self.total else None

    def inner_products(self) -> Floats:
        """`gram`, however few digits it keeps."""
        columns = np.concatenate([self.batch.factor[0], self.batch.target])
        return columns @ columns.T

    @lazy
    def compressed(self) -> "Self | None":
        """Gaussian data sets on a few rows that keep every inner product within each fold; None if it saves little.

        The last row of each fold has no predictors. It holds the part of the response that they leave, and its
        count is that part's degrees of freedom.
        """
        assert self.folds is not None
        columns, sizes = self.x.shape[1], np.bincount(self.folds[0])
        if self.survey or not self.family.gaussian or sizes.min() < max(3 * (columns + 1), 100 / len(self)):
            return None
        if any(not np.array_equal(np.bincount(split), sizes) for split in self.folds[1:]):
            return None
        order = np.argsort(self.folds.astype(np.min_scalar_type(len(sizes))), kind="stable")
        inside = np.arange(sizes.max()) < sizes[:, None]  # A short fold is padded with rows of no weight.
        places = ((np.cumsum(sizes) - sizes)[:, None] + np.arange(sizes.max())) * inside
        parts = [
            _rotate_folds(self, order[:, places[some]], inside[some])
            for some in chunks(0, len(sizes), _NUMBERS_AT_ONCE / (len(self) * columns * sizes.max()))
        ]
        x, y = (np.concatenate(pieces, axis=2) for pieces in zip(*parts, strict=True))
        folds = np.repeat(np.arange(len(sizes)), columns + 1)[None]
        counts = np.column_stack([np.ones((len(sizes), columns)), sizes - columns]).ravel()
        small = self.plain(self.family, self.space, x, y.reshape(len(self), -1), folds)
        return replace(small, counts=counts, magnitude=self.magnitude)

    def reweighted(self, y: Floats, weights: Floats) -> Batch:
        """A batch of the responses `y` under `weights`: one row for all, or with a single design one for each."""
        family, (sets, rows), ones = self.family, y.shape, self.x[0, 0]
        designs = max(len(self.x), len(weights))
        responses = y.reshape(designs, -1, rows) if family.gaussian else np.empty((designs, 0, rows))
        x = self.x if designs == len(self.x) else np.broadcast_to(self.x, (designs, *self.x.shape[1:]))
        factor, target = rotate(x, responses, weights)
        rounding = self.total * (_ROUNDING * self.magnitude) ** 2 * max(self.x.shape[1], 16)
        return Batch(
            likelihood=family.likelihood,
            x=self.x,
            y=y,
            weights=weights.repeat(sets // len(weights), axis=0),
            offset=self.offset,
            intercept=family.start((y * weights) @ ones / (weights @ ones**2), self.offset),
            alpha=np.full(sets, POISSON_LIMIT),
            factor=factor,
            target=target.reshape(sets, -1) if family.gaussian else np.zeros((sets, factor.shape[2])),
            floor=np.full(sets, rounding if family.gaussian else 1e-13 * self.total * family.scaled),
            n=self.n,
            aliasing=family.aliasing,
            tolerance=family.tolerance * min(self.total / self.n, 1.0),
            binary=bool(isinstance(family, Binomial) and not self.offset.any() and not (y % 1).any()),
        )


Arrays = TypeVar("Arrays", bound=GLMArrays)


def fit(
    batch: Batch, space: Space, masks: Flags, sets: Ints | None = None, *, wald: bool = False, covariance: bool = False
) -> Fits:
    """Fit each mask to its data set, which by default is the first."""
    count, workspace = len(masks), new_workspace(batch, space.terms)
    k = min(len(workspace.stack.columns), (masks @ space.widths).max(initial=0)) if wald or covariance else 0
    fits = Fits(
        deviance=np.empty(count),
        status=np.empty(count, np.int64),
        alpha=np.empty(count),
        dispersion=np.empty(count),
        coefficients=np.full((count, batch.x.shape[1]), np.nan),
        df=np.zeros(masks.shape, np.int64),
        wald=np.zeros(masks.shape),
        split=np.empty((count, 3)),
        covariance=np.empty((max(count * covariance, 1), k * k)),
    )
    sets = np.zeros(count, np.int64) if sets is None else sets
    fit_models(
        batch,
        space.terms,
        workspace,
        sets,
        np.ascontiguousarray(masks),
        fits.covariance,
        np.empty((k, k)),
        fits[:-1],
    )
    return fits


def _rotate_folds(problem: GLMArrays, rows: Ints, inside: Flags) -> tuple[Floats, Floats]:
    """`rotate` on each fold's `rows` (splits, folds, rows), with the folds then laid end to end."""
    designs, (_, folds, size) = max(len(problem.x), len(rows)), rows.shape
    rows = np.repeat(rows, designs // len(rows), axis=0)

    def dealt(values: Floats) -> Floats:
        taken = [values[d * len(values) // designs].take(rows[d], axis=1).swapaxes(0, 1) for d in range(designs)]
        return np.concatenate(taken)

    y, weights = problem.y.reshape(designs, -1, len(problem.weights)), problem.weights[rows] * inside
    rotated = rotate(dealt(problem.x), dealt(y), weights.reshape(-1, size))
    x, y = (part.reshape(designs, folds, *part.shape[1:]).swapaxes(1, 2) for part in rotated)
    return x.reshape(*x.shape[:2], -1), y.reshape(*y.shape[:2], -1)
