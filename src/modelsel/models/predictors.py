"""The gradient and information of a class whose rows depend on the parameters only through a few linear predictors.

Each parameter multiplies one column in one predictor. So if a row's log density has scores u and negated second
derivatives h in its predictors, the gradient is Σ z·u, and the information of two parameters is Σ z·z′·h. A class
supplies u and h, and the sums are taken here.
"""

from abc import abstractmethod
from typing import NamedTuple

import numpy as np

from modelsel.arrays import Floats, Ints
from modelsel.kernels.compiling import helper, kernel
from modelsel.kernels.linalg import add_columns, column_products, copy, weighted_gram
from modelsel.models.interface import Derivatives, Model
from modelsel.threads import lazy

_CELLS = 2**16  # of the rows' derivatives for one block of models, which then stay in the processor's cache


class Predictors(NamedTuple):
    """How the parameters make up the linear predictors.

    Attributes
    ----------
    design : (columns, rows).
    offsets : (predictors, rows).
    columns, owners : (parameters,), each parameter's column of the design, and the predictor that it is in.
    """

    design: Floats
    offsets: Floats
    columns: Ints
    owners: Ints


class PredictorModel(Model):
    """A model class with analytic derivatives, from those of each row in its linear predictors."""

    @abstractmethod
    def lay_out(self) -> Predictors:
        """How the parameters make up the linear predictors."""

    @abstractmethod
    def row_derivatives(self, eta: Floats, scores: Floats, curvatures: Floats) -> Floats:
        """Return ℓ (models,) at `eta` (models, predictors, rows), and fill in the rows' weighted derivatives.

        `scores` is shaped like `eta`. `curvatures` (models, pairs, rows) takes the negated second derivatives, for
        the pairs of predictors (0, 0), (1, 0), (1, 1), (2, 0) and so on.

        A kernel should loop over an array of the models' numbers. Over a range, the compiler checks once for all the
        models whether the outputs overlap, finds that they interleave, and does not vectorise the loop over the rows.
        """

    @lazy
    def predictors(self) -> Predictors:
        return Predictors._make(map(np.ascontiguousarray, self.lay_out()))

    @lazy
    def sensitivities(self) -> Floats:
        sizes = np.abs(self.predictors.design).max(axis=1)
        return np.where(sizes > 0, sizes, 1.0)[self.predictors.columns]

    def derivatives(self, places: Ints, values: Floats) -> Derivatives:
        design, offsets, columns, owners = self.predictors
        places, values = np.ascontiguousarray(places), np.ascontiguousarray(values)
        (count, k), (width, n) = places.shape, offsets.shape
        pairs = width * (width + 1) // 2
        block = max(min(_CELLS // (n * (2 * width + pairs)), count), 1)
        eta, scores, curvatures = (np.empty((block, size, n)) for size in (width, width, pairs))
        picked, slots = np.empty((2, block, width, k), np.int64)
        sizes, spare, products = np.empty((block, width), np.int64), np.empty(max(n, k)), np.empty((k, k))
        loglik, gradient, information = np.empty(count), np.zeros((count, k)), np.zeros((count, k, k))
        for first in range(0, count, block):
            own, size = slice(first, first + block), min(block, count - first)
            _predict(design, offsets, columns, owners, places[own], values[own], picked, slots, sizes, spare, eta)
            loglik[own] = self.row_derivatives(eta[:size], scores[:size], curvatures[:size])
            _assemble(
                design, picked, slots, sizes, scores, curvatures, spare, products, gradient[own], information[own]
            )
        return Derivatives(loglik, gradient, information)


@kernel
def _predict(
    design: Floats,
    offsets: Floats,
    columns: Ints,
    owners: Ints,
    places: Ints,
    values: Floats,
    picked: Ints,
    slots: Ints,
    sizes: Ints,
    spare: Floats,
    eta: Floats,
) -> None:
    """Set `eta`, and list each predictor's `sizes` columns in `picked`, with their `slots` in the model's places."""
    for m in range(len(places)):
        for e in range(len(offsets)):
            size = 0
            for a in range(places.shape[1]):
                place = places[m, a]
                if place >= 0 and owners[place] == e:
                    picked[m, e, size], slots[m, e, size], spare[size] = columns[place], a, values[m, a]
                    size += 1
            sizes[m, e] = size
            copy(offsets[e], eta[m, e])
            add_columns(design, picked[m, e][:size], spare, eta[m, e])


@kernel
def _assemble(
    design: Floats,
    picked: Ints,
    slots: Ints,
    sizes: Ints,
    scores: Floats,
    curvatures: Floats,
    spare: Floats,
    products: Floats,
    gradient: Floats,
    information: Floats,
) -> None:
    for m in range(len(gradient)):
        for e in range(sizes.shape[1]):
            own = picked[m, e][: sizes[m, e]]
            column_products(design, own, scores[m, e], products[0])
            for a in range(len(own)):
                gradient[m, slots[m, e, a]] = products[0, a]
            for f in range(e + 1):
                other = picked[m, f][: sizes[m, f]]
                _cross_products(design, own, other, curvatures[m, e * (e + 1) // 2 + f], spare, products)
                for a in range(len(own)):
                    for b in range(len(other)):
                        p, q = slots[m, e, a], slots[m, f, b]
                        information[m, p, q] = information[m, q, p] = products[a, b]


@helper
def _cross_products(design: Floats, left: Ints, right: Ints, w: Floats, spare: Floats, out: Floats) -> None:
    """out[a, b] = Σ design[left[a]]·design[right[b]]·w."""
    same = len(left) == len(right)
    for a in range(len(left) if same else 0):
        same &= left[a] == right[a]
    if same:
        weighted_gram(design, left, w, 0, out)
        for a in range(len(left)):
            for b in range(a):
                out[b, a] = out[a, b]
        return
    for a in range(len(left)):
        column = design[left[a]]
        for i in range(len(w)):
            spare[i] = column[i] * w[i]
        column_products(design, right, spare[: len(w)], out[a])
