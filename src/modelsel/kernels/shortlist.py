"""Among many terms, find the few that are worth a fit as additions to a model.

A term's promise is the mean squared product of its columns with the model's residuals. If the rating is sharp, each
is divided by the information on its column that the model leaves. That makes it a Gaussian column's exact gain, and any
other's score statistic.
"""

import math
from typing import NamedTuple

import numpy as np

from modelsel.arrays import Flags, Floats, Ints
from modelsel.kernels.compiling import helper, inlined
from modelsel.kernels.fitting import WORK
from modelsel.kernels.inputs import NEEDS, Batch, Terms, linked, share_of, width
from modelsel.kernels.likelihoods import GAUSSIAN
from modelsel.kernels.linalg import add_columns, column_products, copy, dot, fill, solve_lower, solve_upper
from modelsel.kernels.stack import Stack
from modelsel.kernels.workspace import Workspace

_STANDS_OUT = 2.5  # times the mean promise, which one noise term in nine reaches
_ROUNDING = 1e-12
_UNFINISHED = 1e-5  # Newton's last step leaves a score that would make an aliased column stand out.


class Shortlist(NamedTuple):
    """Scratch memory, and inner products that spare the passes over the rows. Without those, the last four are empty.

    Attributes
    ----------
    best : (places,), the highest promises. With no places, every addition is tried.
    single : whether only terms of one column compete for the places. The others are then always tried.
    vector, counting : (ranks,), the second of which is 0, 1, 2 and so on.
    gram : (columns, columns), of a Gaussian design that all the data sets share.
    products : (sets + 1, columns), those of each response with the columns, and last the diagonal of `gram`.
    coordinates : (ranks, columns), of every column in the basis of the model at hand.
    gains : (2, columns)
    """

    best: Floats
    single: bool
    vector: Floats
    counting: Ints
    gram: Floats
    products: Floats
    coordinates: Floats
    gains: Floats


def new_shortlist(places: int, single: bool, ranks: int, gram: Floats, products: Floats) -> Shortlist:
    coordinates, gains = np.empty((ranks, len(gram))), np.empty((2, len(gram)))
    return Shortlist(np.empty(places), single, np.empty(ranks), np.arange(ranks), gram, products, coordinates, gains)


@helper
def rate_additions(
    batch: Batch,
    b: int,
    terms: Terms,
    space: Workspace,
    k: int,
    moves: Ints,
    promise: Floats,
    sharp: bool,
    shortlist: Shortlist,
) -> float:
    """Write the `promise` of each move from the last fit, of rank k; keep the best ones, and return their mean."""
    gaussian, best, along, whole = batch.likelihood == GAUSSIAN, shortlist.best, shortlist.vector[:k], 0.0
    x = batch.factor[share_of(batch, b, batch.factor)] if gaussian else batch.x[share_of(batch, b, batch.x)]
    residuals = space.stack.residuals[k] if gaussian else space.newton.rows[1]
    if len(shortlist.gram):
        _gains_from_gram(b, space.stack, k, sharp, shortlist)
    fill(best, -1.0)
    for t in moves:
        value, place = 0.0, len(best)
        if space.mask[t] or linked(terms, t, NEEDS, space.mask, False) or (shortlist.single and width(terms, t) > 1):
            promise[t] = math.inf  # These take no place on the shortlist.
            continue
        for column in range(terms.start[t], terms.start[t + 1]):
            if len(shortlist.gram):
                value += shortlist.gains[0, np.uint64(column)]
                continue
            gain = dot(residuals, x[column]) ** 2
            if sharp:
                weighted = x[column]
                if gaussian:
                    column_products(space.stack.basis, shortlist.counting[:k], weighted, along)
                else:
                    weighted, curvatures = space.newton.change, space.newton.rows[2]
                    for i in range(len(weighted)):
                        weighted[i] = curvatures[i] * x[column, i]
                    column_products(x, space.stack.columns[:k], weighted, along)
                    solve_lower(space.newton.factor, along)
                information = dot(weighted, x[column]) + 1e-200
                gain /= max(information - dot(along, along), (_ROUNDING if gaussian else _UNFINISHED) * information)
            value += gain
        if width(terms, t) > 1:
            value /= width(terms, t)
        promise[t], whole = value, whole + value
        while place > 0 and best[place - 1] < value:
            place -= 1
            if place + 1 < len(best):
                best[place + 1] = best[place]
            best[place] = value
    space.newton.counters[WORK] += 2 * len(moves) * len(residuals) * (1 + k * sharp)
    return whole / max(len(moves), 1)


@helper
def _gains_from_gram(b: int, stack: Stack, k: int, sharp: bool, shortlist: Shortlist) -> None:
    """Write every column's rating into `gains[0]`."""
    gains, left, lengths, vector = shortlist.gains[0], shortlist.gains[1], shortlist.products[-1], shortlist.vector
    for a in range(k):
        vector[a] = -stack.effects[a]
    solve_upper(stack.factor, vector[:k])
    copy(shortlist.products[b], gains)
    add_columns(shortlist.gram, stack.columns[:k], vector, gains)
    for j in range(len(gains)):
        gains[j] *= gains[j]
    if not sharp:
        return
    copy(lengths, left)
    for a in range(k):
        row, scale = shortlist.coordinates[a], 1 / stack.factor[a, a]
        copy(shortlist.gram[stack.columns[a]], row)
        for earlier in range(a):
            vector[earlier] = -stack.factor[a, earlier]
        add_columns(shortlist.coordinates, shortlist.counting[:a], vector, row)
        for j in range(len(row)):
            row[j] *= scale
            left[j] -= row[j] * row[j]
    for j in range(len(gains)):
        gains[j] /= max(left[j], _ROUNDING * lengths[j])


@inlined
def keep_promising(movable: Flags, promise: Floats, mean: float, moves: Ints, shortlist: Shortlist) -> int:
    """Cut the moves after place 0 to the shortlist, and return the new length. Terms far above `mean` stay movable."""
    bar, kept = shortlist.best[-1], 1
    for t in moves[1:]:
        moves[kept], movable[t] = t, promise[t] >= min(bar, _STANDS_OUT * mean)
        kept += promise[t] >= bar
    return kept
