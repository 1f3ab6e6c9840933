"""The rows on which one lasso path is fitted or scored."""

import math
from typing import NamedTuple

import numpy as np

from modelsel.arrays import Flags, Floats, Ints
from modelsel.kernels.compiling import helper, inlined
from modelsel.kernels.inputs import Batch, Terms, share_of
from modelsel.kernels.likelihoods import GAUSSIAN, WORST_TRIAL, evaluate, is_binomial
from modelsel.kernels.linalg import add_columns, aligned, copy, fill
from modelsel.kernels.products import weighted_moments

# The old ones are those of the last Hessian, and the earlier scores those of the last penalty but one.
RESPONSE, WEIGHTS, OFFSET, ETA, OLD_ETA, OLD_CURVATURES, EARLIER_SCORES = range(7)


class Training(NamedTuple):
    x: Floats
    rows: Floats  # by RESPONSE and so on
    derivatives: Floats  # (3, rows): unit deviances, weighted scores and weighted curvatures
    alpha: Floats
    taken: Ints
    centre: Floats
    scale: Floats
    every: Ints  # 0, 1, 2 and so on
    chosen: Ints  # scratch for some columns or terms,
    values: Floats  # and a number for each
    gradient: Floats  # by column
    outside: Flags  # by term: usable, but not yet in the working set


def new_training(batch: Batch, terms: Terms) -> Training:
    _, p, n = batch.x.shape
    return Training(
        x=aligned(p, n),
        rows=aligned(7, n),
        derivatives=aligned(3, n),
        alpha=np.empty(1),
        taken=np.empty(n, np.int64),
        centre=np.empty(p),
        scale=np.empty(p),
        every=np.arange(p),
        chosen=np.empty(p, np.int64),
        values=np.empty(p),
        gradient=np.empty(p),
        outside=np.empty(len(terms.start) - 1, bool),
    )


class Splits(NamedTuple):
    """The training and the held-out rows of several paths. Each has the columns of its working set alone, by slot.

    Attributes
    ----------
    x, held_x : (paths, slots, rows)
    rows, held_rows : (paths, 10, rows), the `rows` of a `Training` and then its `derivatives`.
    taken : (paths, 2, rows)
    moments : (paths, 2, columns), the centres and the scales.
    scattered : a number for each row of the design, which is zero for those held out.
    """

    x: Floats
    held_x: Floats
    rows: Floats
    held_rows: Floats
    taken: Ints
    moments: Floats
    outside: Flags
    scattered: Floats
    alpha: Floats
    every: Ints
    chosen: Ints
    values: Floats


def new_splits(batch: Batch, terms: Terms, paths: int, slots: int, held: int, dtype: type) -> Splits:
    """For working sets of this many `slots`, and folds of at most `held` rows. The columns are kept as `dtype`."""
    _, p, n = batch.x.shape
    x, held_x = (aligned(paths * slots, length, dtype).reshape(paths, slots, -1) for length in (n, held))
    rows, held_rows = (aligned(paths * 10, length).reshape(paths, 10, -1) for length in (n, held))
    return Splits(
        x=x,
        held_x=held_x,
        rows=rows,
        held_rows=held_rows,
        taken=np.empty((paths, 2, n + 1), np.int64),
        moments=np.empty((paths, 2, p)),
        outside=np.empty((paths, len(terms.start) - 1), bool),
        scattered=aligned(1, n)[0, :n],
        alpha=np.empty(1),
        every=np.arange(p),
        chosen=np.empty(p, np.int64),
        values=np.empty(p),
    )


@inlined
def training_at(splits: Splits, k: int, held: bool) -> Training:
    """Path k's training rows, or those `held` out."""
    x, rows = (splits.held_x[k], splits.held_rows[k]) if held else (splits.x[k], splits.rows[k])
    return Training(
        x=x,
        rows=rows,
        derivatives=rows[7:],
        alpha=splits.alpha,
        taken=splits.taken[k, 1 if held else 0],
        centre=splits.moments[k, 0],
        scale=splits.moments[k, 1],
        every=splits.every,
        chosen=splits.chosen,
        values=splits.values,
        gradient=splits.values,
        outside=splits.outside[k],
    )


@helper
def gather(batch: Batch, b: int, train: Training, columns: Ints, folds: Ints, fold: int, inside: bool) -> int:
    """Copy, of these columns, the rows that are in the fold, or those that are not, and return their number."""
    n, index = 0, train.taken
    for i in range(len(folds)):
        index[n] = i
        n += (folds[i] == fold) == inside
    x = batch.x[share_of(batch, b, batch.x)]
    for a in range(len(columns)):
        _take(x[columns[a]], index[:n], train.x[columns[a]])
    _take(batch.y[b], index[:n], train.rows[RESPONSE])
    _take(batch.weights[b], index[:n], train.rows[WEIGHTS])
    _take(batch.offset, index[:n], train.rows[OFFSET])
    train.alpha[0] = batch.alpha[b]
    return n


@inlined
def _take(source: Floats, index: Ints, target: Floats) -> None:
    for i in range(len(index)):
        target[i] = source[np.uint64(index[i])]


@helper
def measure(terms: Terms, train: Training, x: Floats, w: Floats) -> float:
    """Find the centres and scales that give each term of `x` unit mean variance under the weights; return their sum.

    A term that is constant under them gets a scale of zero.
    """
    ones, total = x[0], 0.0
    for i in range(len(w)):
        total += w[i] * ones[i] * ones[i]
    train.centre[0], train.scale[0] = 0.0, 1.0
    for t in range(len(terms.start) - 1):
        first, end, squares = max(terms.start[t], 1), terms.start[t + 1], 0.0
        for j in range(first, end):
            column, centre, own = x[j], 0.0, 0.0
            for _ in range(2):  # The second pass is for a column whose mean has cancelled its variance's digits.
                shift, raw = weighted_moments(column, ones, centre, w)
                centre, own = centre + shift / total, raw - shift * shift / total
                if own > 0.01 * raw:
                    break
            train.centre[j], squares = centre, squares + own
        for j in range(first, end):
            train.scale[j] = math.sqrt((end - first) * total / squares) if squares > 1e-16 * total else 0.0
    return total


@inlined
def mark_usable(terms: Terms, train: Training, factors: Floats) -> int:
    """Mark as outside the forced term and those that vary and may enter, and return their number."""
    train.outside[0], count = True, 1
    for t in range(1, len(factors)):
        usable = terms.start[t] < terms.start[t + 1] and train.scale[terms.start[t]] > 0 and factors[t] < math.inf
        train.outside[t], count = usable, count + usable
    return count


@inlined
def standardise(terms: Terms, train: Training, n: int, factors: Floats) -> None:
    """Centre and scale all the gathered columns, and make the weights sum to one."""
    ones, w = train.x[0], train.rows[WEIGHTS][:n]
    total = measure(terms, train, train.x, w)
    mark_usable(terms, train, factors)
    for i in range(n):
        w[i] /= total
    for j in range(1, len(train.x)):
        column, centre, scale = train.x[j], train.centre[j], train.scale[j]
        for i in range(n):
            column[i] = (column[i] - centre * ones[i]) * scale


@helper
def take_standardised(source: Floats, taken: Ints, centre: float, scale: float, x: Floats, slot: int) -> None:
    """Copy the `taken` rows of a column into a slot of `x`. The intercept's must come first, into slot 0."""
    column, ones = x[slot], x[0]
    for i in range(len(taken)):
        column[i] = (source[np.uint64(taken[i])] - (centre * ones[i] if slot else 0.0)) * scale


@helper
def scatter(taken: Ints, values: Floats, out: Floats) -> None:
    """Put a value for each `taken` row in its place among the design's rows, and zero in the others."""
    fill(out, 0.0)
    for i in range(len(values)):
        out[np.uint64(taken[i])] = values[i]


@inlined
def response_deviation(train: Training, n: int) -> float:
    """The standard deviation of the response, once the weights sum to one."""
    ones, w, y, mean, squares = train.x[0], train.rows[WEIGHTS], train.rows[RESPONSE], 0.0, 1e-300
    for i in range(n):
        mean += w[i] * ones[i] * y[i]
        squares += w[i] * y[i] * y[i]
    return math.sqrt(max(squares - mean * mean, 1e-16 * squares))


@inlined
def predict(train: Training, columns: Ints, beta: Floats, eta: Floats) -> None:
    """η from the coefficients of these columns, of which many may be zero."""
    used = 0
    for a in range(len(columns)):
        train.chosen[np.uint64(used)], train.values[np.uint64(used)] = columns[a], beta[a]
        used += beta[a] != 0.0
    copy(train.rows[OFFSET][: len(eta)], eta)
    add_columns(train.x, train.chosen[:used], train.values, eta)


@inlined
def score(
    likelihood: int, train: Training, used: Ints, n: int, strengths: Floats, path: Floats, grid: Floats, out: Floats
) -> None:
    """The held-out loss at each penalty of `grid`, interpolating linearly along a path of the `used` columns."""
    beta, above = train.gradient, 0
    for step in range(len(grid)):
        if grid[step] == 0.0:
            break
        while above + 1 < len(strengths) and strengths[above + 1] >= grid[step]:
            above += 1
        below, part = min(above + 1, len(strengths) - 1), 0.0
        if below > above:
            part = max(strengths[above] - grid[step], 0.0) / (strengths[above] - strengths[below])
        upper, lower = path[above], path[below]
        for a in range(len(used)):
            j = np.uint64(used[a])
            beta[a] = upper[j] + part * (lower[j] - upper[j])
        held_out_loss(likelihood, train, used, n, beta, out[step])


@inlined
def held_out_loss(likelihood: int, train: Training, used: Ints, n: int, beta: Floats, out: Floats) -> None:
    """Write the sums of the deviances, and of their squares, at these coefficients of the `used` columns."""
    eta, y, w, deviances = train.rows[ETA][:n], train.rows[RESPONSE], train.rows[WEIGHTS], train.derivatives[0]
    worst = WORST_TRIAL if is_binomial(likelihood) else math.inf
    predict(train, used, beta, eta)
    if likelihood != GAUSSIAN:  # A small fold's squares take less time than the call would.
        evaluate(likelihood, train.alpha[0], eta, y, w, train.derivatives)
    total = squares = 0.0
    for i in range(n):
        loss = (y[i] - eta[i]) * (y[i] - eta[i]) if likelihood == GAUSSIAN else deviances[i]
        loss = loss if loss < worst else worst
        total, squares = total + w[i] * loss, squares + w[i] * loss * loss
    out[0], out[1] = total, squares
