"""A batch of data sets with one family and one model space: what a selection method works on."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from modelsel.kernels.compiling import Floats, Ints
from modelsel.kernels.inputs import Batch
from modelsel.models.families import Family
from modelsel.models.space import Space

FOLDS = 10

_ROUNDING = 8 * np.finfo(float).eps
_ROWS_IN_CACHE = 4096


@dataclass(frozen=True, eq=False)
class Problem:
    """Consecutive data sets share a design, or a split into folds, where there are fewer of those.

    Attributes
    ----------
    x : (designs, columns, rows). Column 0 is the intercept's, and the others are about as long.
    y : (sets, rows). A Gaussian response has its offset taken off.
    weights, offset : (rows,)
    folds : (splits, rows), each row's fold for cross-validation.
    n : the number of observations that the rows stand for.
    magnitude : the size of a Gaussian response before it was centred, which sets its rounding error.
    """

    family: Family
    space: Space
    x: Floats
    y: Floats
    weights: Floats
    offset: Floats
    folds: Ints
    n: int
    magnitude: float = 1.0

    def __len__(self) -> int:
        return len(self.y)

    @property
    def wide(self) -> bool:
        """Whether there are more columns than observations."""
        return self.x.shape[1] > self.n

    def designs(self, sets: Ints) -> Ints:
        """The design of each of these data sets."""
        return sets * len(self.x) // len(self)

    def fit_work(self, rank: float) -> float:
        """About how much work, in the kernels' units, it takes to fit a model of this rank from a neighbour."""
        if self.family.gaussian:
            return 8 * rank * (min(self.x.shape[1:]) + 16)
        return 3 * self.x.shape[2] * (rank * (rank + 12) / 4 + 20)

    @cached_property
    def batch(self) -> Batch:
        """The problem as the kernels take it."""
        sets, (designs, _, rows) = len(self), self.x.shape
        gaussian, ones = self.family.gaussian, self.x[0, 0]
        total = self.weights @ ones**2
        mean = self.y @ (self.weights * ones) / total
        responses = self.y.reshape(designs, -1, rows) if gaussian else np.empty((designs, 0, rows))
        factor, target = _rotate(self.x, responses, self.weights)
        return Batch(
            likelihood=self.family.likelihood,
            x=self.x,
            y=self.y,
            weights=np.tile(self.weights, (sets, 1)),
            offset=self.offset,
            intercept=mean if gaussian else self.family.link(np.clip(mean, 1e-9, 1 - 1e-9)) - self.offset.mean(),
            factor=factor,
            target=target.reshape(sets, -1) if gaussian else np.zeros((sets, factor.shape[2])),
            floor=np.full(sets, total * (_ROUNDING * self.magnitude) ** 2 * max(self.x.shape[1], 16) * gaussian),
            aliasing=self.family.aliasing,
            tolerance=1e-5,
        )

    def compressed(self) -> "Problem":
        """A single Gaussian data set on a few rows that keep every inner product within each fold.

        The last row of each fold has no predictors, and holds the part of the response that they leave.
        A problem that would not shrink much is returned as it is.
        """
        columns, sizes = self.x.shape[1], np.bincount(self.folds[0])
        if not self.family.gaussian or sizes.min() < max(3 * (columns + 1), 100):
            return self
        x, y, members = (
            self.x[0],
            self.y[0],
            [np.flatnonzero(self.folds[0] == fold) for fold in range(len(sizes))],
        )
        rows = np.concatenate([triangle(x[None], y[None, None], self.weights, within)[0] for within in members]).T
        count = rows.shape[1]
        return replace(
            self,
            x=np.ascontiguousarray(rows[None, :-1]),
            y=np.ascontiguousarray(rows[-1:]),
            weights=np.ones(count),
            offset=np.zeros(count),
            folds=np.repeat(np.arange(len(sizes)), columns + 1)[None],
        )


def random_folds(uniform: Floats, count: int = FOLDS) -> Ints:
    """Folds of nearly equal size, from a uniform number for each row (along the last axis)."""
    return np.argsort(uniform, axis=-1) % count


def triangle(x: Floats, y: Floats, weights: Floats, rows: Ints | None = None) -> Floats:
    """For each design, R of the QR decomposition of its weighted columns and responses, a block of rows at a time."""
    step = max(_ROWS_IN_CACHE, 8 * (x.shape[1] + y.shape[1]))
    r = np.empty((len(x), 0, x.shape[1] + y.shape[1]))
    for first in range(0, len(weights if rows is None else rows), step):
        block = slice(first, first + step) if rows is None else rows[first : first + step]
        weighted = np.concatenate([x[:, :, block], y[:, :, block]], axis=1) * np.sqrt(weights[block])
        r = np.asarray(np.linalg.qr(np.concatenate([r.mT, weighted], axis=2).mT, mode="r"))
    return r


def _rotate(x: Floats, y: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """The columns (designs, columns, r) and responses (designs, each, r) in as few coordinates as they need."""
    columns, rows = x.shape[1:]
    if rows <= columns + 1:
        return x * np.sqrt(weights), y * np.sqrt(weights)
    r = triangle(x, y, weights).mT
    # Beyond the columns' span only the length of each response matters.
    reduced = np.concatenate([r[:, :, :columns], np.linalg.norm(r[:, :, columns:], axis=2, keepdims=True)], axis=2)
    return np.ascontiguousarray(reduced[:, :columns]), np.ascontiguousarray(reduced[:, columns:])
