"""A model's posterior weight as a product over its terms, which enter in a fixed order.

Each term adds some rank d to the terms before it, and lowers the residual sum of squares by z·σ². At a typical effect
size s it has the Bayes factor m(z, d, s), and the model's is the prior mean, over s, of the product of these. An
unknown σ² is integrated out by Laplace's method, about the model's own estimate of it.

The data are a least-squares problem from which the forced columns have been projected out. A `Sequence` keeps the
inverse of the last model's Cholesky factor, so the next one pays only for the terms after their common start.
"""

import math
from typing import NamedTuple

import numpy as np

from modelsel.arrays import Flags, Floats, Ints
from modelsel.kernels.compiling import helper, inlined, kernel
from modelsel.kernels.elementary import log
from modelsel.kernels.inputs import NEEDED_BY, NEEDS, Terms, linked
from modelsel.kernels.linalg import add_scaled, copy, dot, total
from modelsel.kernels.products import column_at, column_products
from modelsel.kernels.short_vectors import combine_rows, multiply_by_mixture, padded

SPACING = 0.03  # of the table of Bayes factors, in log(1 + z)
SCALES = 12  # typical effect sizes
DEPTH, WORK = range(2)

_LEAST_PIVOT = 1e-10
_CANCELLED = 1e-6  # Below this share of the total, a difference of sums of squares has too few digits.


class LeastSquares(NamedTuple):
    """One data set, less what its forced terms explain.

    Attributes
    ----------
    x : (columns, r). Each term's columns are orthonormal, or zero where aliased.
    y : (r,)
    products : (columns,), x·y.
    gram : (columns, columns), or empty if it is too large to be worth computing.
    order : the candidate terms, in the order in which they enter.
    df : the residual degrees of freedom of the smallest model.
    unit_variance : whether the variance of y is known to be 1. Otherwise it is estimated.
    floor : the residual sum of squares below which all that is left is rounding.
    """

    x: Floats
    y: Floats
    products: Floats
    gram: Floats
    order: Ints
    df: int
    unit_variance: bool
    floor: float


class Prior(NamedTuple):
    """The prior as tables.

    Attributes
    ----------
    factors : (d, points, `RUN`). At log(1 + z) = 0, `SPACING` and so on: each scale's share of Σ m(z, d, s),
        and then the logarithm of that sum less z/2.
    scales : (scales,), the probability of each typical effect size.
    needs : by term, how many others it needs. One that needs any is dependent, as an interaction is.
    by_size : the log probability of a model's other terms, by their number.
    rising : (3, terms + 1). With m of e possible dependent terms, their log probability is
        rising[0, m] + rising[1, e − m] − rising[2, e].
    """

    factors: Floats
    scales: Floats
    needs: Ints
    by_size: Floats
    rising: Floats


class Sequence(NamedTuple):
    """The last model. The arrays by depth describe its first 0, 1, 2, ... terms."""

    counters: Ints  # the last model's number of terms (DEPTH), and the WORK so far
    terms: Ints
    columns: Ints  # those that added rank
    inverse: Floats  # of their Cholesky factor,
    transposed: Floats  # and its transpose
    effects: Floats  # the response's coordinates
    ranks: Ints  # by depth
    squares: Floats  # by depth, the residual sum of squares
    gains: Floats  # by term's place, how much it lowers that
    model: Ints  # scratch for a list of terms,
    scales: Floats  # for a number for each scale,
    products: Floats  # for a column's products with those before it,
    along: Floats  # for its coordinates
    residuals: Floats  # and for residuals


def new_sequence(data: LeastSquares, most_columns: int) -> Sequence:
    k, depths = min(*data.x.shape, most_columns), len(data.order) + 2
    sequence = Sequence(
        counters=np.zeros(2, np.int64),
        terms=np.empty(depths, np.int64),
        columns=np.empty(k, np.int64),
        inverse=padded(k, k),
        transposed=padded(k, k),
        effects=np.empty(k),
        ranks=np.zeros(depths, np.int64),
        squares=np.empty(depths),
        gains=np.empty(depths),
        model=np.empty(depths, np.int64),
        scales=padded(1, SCALES)[0],
        products=np.empty(k),
        along=padded(1, k)[0],
        residuals=np.empty(len(data.y)),
    )
    sequence.squares[0] = max(float(data.y @ data.y), data.floor)
    return sequence


@kernel
def weigh_models(data: LeastSquares, terms: Terms, prior: Prior, sequence: Sequence, masks: Flags, out: Floats) -> None:
    """Write each legal model's log Bayes factor, log prior and residual sum of squares into `out` (models, 3)."""
    for i in range(len(masks)):
        size = 0
        for t in data.order:
            sequence.model[size] = t
            size += masks[i, t]
        out[i, 0] = log_bayes_factor(data, terms, prior, sequence, sequence.model[:size], masks[i])
        out[i, 1], out[i, 2] = log_prior(terms, prior, sequence.model[:size], masks[i]), sequence.squares[size]


@inlined
def log_bayes_factor(
    data: LeastSquares, terms: Terms, prior: Prior, sequence: Sequence, model: Ints, mask: Flags
) -> float:
    """The log Bayes factor against the smallest model, of a model given both as an ordered list and as a mask.

    A model in which a term adds nothing, and is not needed by another, has no weight.
    """
    shared, idle = 0, False
    while shared < min(len(model), sequence.counters[DEPTH]) and sequence.terms[shared] == model[shared]:
        shared += 1
    for depth in range(len(model)):
        if depth >= shared:
            _enter(data, terms, sequence, depth, model[depth])
        if sequence.ranks[depth + 1] == sequence.ranks[depth]:
            idle |= not linked(terms, model[depth], NEEDED_BY, mask, True)
    sequence.counters[DEPTH] = len(model)
    if idle or (not data.unit_variance and len(model) > 0 and sequence.ranks[len(model)] >= data.df):
        return -math.inf
    return _integrate(data, prior, sequence, len(model))


@inlined
def log_prior(terms: Terms, prior: Prior, model: Ints, mask: Flags) -> float:
    """The log prior probability of a legal model."""
    dependent, shares = 0, 0.5
    for t in model:
        dependent += prior.needs[t] > 0
        # A dependent term that could be in the model is met once for each term that it needs.
        for link in range(terms.link_start[t], terms.link_start[t + 1]):
            other = terms.links[link, 0]
            if terms.links[link, 1] == NEEDED_BY and not linked(terms, other, NEEDS, mask, False):
                shares += 1 / prior.needs[other]
    possible, rising = int(shares), prior.rising
    of_dependent = rising[0, dependent] + rising[1, possible - dependent] - rising[2, possible]
    return prior.by_size[len(model) - dependent] + of_dependent


@inlined
def _enter(data: LeastSquares, terms: Terms, sequence: Sequence, depth: int, t: int) -> None:
    """Extend the factor by the columns of term t."""
    k, gain = sequence.ranks[depth], 0.0
    for j in range(terms.start[t], terms.start[t + 1]):
        if k == len(sequence.columns):
            break
        products, along, sequence.columns[k] = sequence.products, sequence.along, j
        if len(data.gram):
            for a in range(k + 1):
                products[a] = data.gram[j, column_at(sequence.columns, a)]
        else:
            column_products(data.x, sequence.columns[: k + 1], data.x[j], products)
        combine_rows(sequence.transposed, products[:k], along)
        sequence.counters[WORK] += 200 + k * (k // 2 + 30 + (0 if len(data.gram) else len(data.y)))
        pivot, explained = products[k], 0.0
        for a in range(k):
            pivot, explained = pivot - along[a] * along[a], explained + along[a] * sequence.effects[a]
        if pivot > _LEAST_PIVOT:
            row, scale = sequence.inverse[k], 1 / math.sqrt(pivot)
            combine_rows(sequence.inverse, along[:k], row)
            for a in range(k):
                row[a] = sequence.transposed[a, k] = -scale * row[a]
            row[k] = sequence.transposed[k, k] = scale
            sequence.effects[k] = (data.products[j] - explained) * scale
            gain += sequence.effects[k] ** 2
            k += 1
    squares = sequence.squares[depth] - gain
    if squares < _CANCELLED * sequence.squares[0]:
        squares = _residual_squares(data, sequence, k)
    sequence.terms[depth], sequence.ranks[depth + 1], sequence.gains[depth] = t, k, gain
    sequence.squares[depth + 1] = max(min(squares, sequence.squares[depth]), data.floor)


@helper
def _residual_squares(data: LeastSquares, sequence: Sequence, k: int) -> float:
    beta = sequence.along
    combine_rows(sequence.inverse, sequence.effects[:k], beta)
    copy(data.y, sequence.residuals)
    for a in range(k):
        add_scaled(-beta[a], data.x[sequence.columns[a]], sequence.residuals)
    return dot(sequence.residuals, sequence.residuals)


@inlined
def _integrate(data: LeastSquares, prior: Prior, sequence: Sequence, size: int) -> float:
    """The log Bayes factor of the `size` terms that have entered, with their effects, s and σ² integrated out."""
    precision, value = 1.0, (sequence.squares[0] - sequence.squares[size]) / 2
    if not data.unit_variance and size > 0:
        left = data.df - sequence.ranks[size]
        precision = left / sequence.squares[size]
        value = data.df * log(precision * sequence.squares[0] / data.df) + sequence.ranks[size] + log(data.df / left)
        value /= 2
    scales = sequence.scales
    for s in range(SCALES):
        scales[s] = prior.scales[s]
    for depth in range(size):
        table = prior.factors[np.uint64(sequence.ranks[depth + 1] - sequence.ranks[depth])]
        place = min(log(1.0 + precision * sequence.gains[depth]) * (1 / SPACING), len(table) - 1.001)
        below, above, part = table[np.uint32(place)], table[np.uint32(place + 1)], place - np.floor(place)
        multiply_by_mixture(below, above, part, scales)
        value += below[SCALES] + part * (above[SCALES] - below[SCALES])
        if depth % 8 == 7:  # The product must not underflow.
            level = total(scales[:SCALES])
            for s in range(SCALES):
                scales[s] *= 1 / level
            value += log(level)
    sequence.counters[WORK] += 150 * size
    return value + log(total(scales[:SCALES]))
