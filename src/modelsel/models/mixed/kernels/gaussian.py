"""Linear mixed models. At given variance ratios, one matrix G = [X y]′V⁻¹[X y] serves every subset of the columns.

A model's generalised residual sum of squares is what eliminating its columns leaves of G's last entry. Models are taken
`LANES` at a time, with the innermost loop across them, so that the tiny eliminations use the whole width of the
processor. A model with fewer columns than its neighbours is padded with G's last row and column, which are zeros.
"""

from modelsel.arrays import Floats, Ints
from modelsel.kernels.compiling import helper, inlined, kernel
from modelsel.kernels.elementary import log
from modelsel.kernels.linalg import fill, weighted_gram
from modelsel.models.mixed.kernels.factor import Layout, Matrix, add_sums, factorise, forward, set_loadings

LANES = 64


@kernel
def weighted_grams(
    layout: Layout,
    cells: Ints,
    roots: Floats,
    columns: Floats,
    plain: Floats,
    every: Ints,
    ones: Floats,
    a: Floats,
    sums: Floats,
    factor: Matrix,
    grams: Floats,
    logdets: Floats,
) -> None:
    """The lower triangle of G, and log det V, at each row of `roots`. The rows have unit weights.

    `plain` is G without random effects, `every` counts the `columns`, and `sums` is room for (columns, effects).
    """
    for point in range(len(roots)):
        set_loadings(layout.z, cells, roots[point], a)
        logdets[point] = factorise(layout, a, ones[: a.shape[1]], factor)
        for j in range(len(columns)):
            fill(sums[j], 0.0)
            add_sums(layout, a, columns[j], sums[j])
            forward(layout, factor, sums[j])
        gram = grams[point]
        weighted_gram(sums, every, ones[: sums.shape[1]], 0, gram)
        for r in range(len(columns)):
            for c in range(r + 1):
                gram[r, c] = plain[r, c] - gram[r, c]


@helper
def _line_up(places: Ints, first: int, side: int, rows: Ints) -> int:
    """Write the rows of G that the models from `first` on use, and then the response's. Returns its place."""
    k = 0
    for lane in range(LANES):
        own = places[min(first + lane, len(places) - 1)]
        for r in range(len(own)):
            rows[r, lane] = own[r] if own[r] >= 0 else side - 1
            k = max(k, r + 1) if own[r] >= 0 else k
    fill(rows[k], side - 2)
    return k


@inlined
def _gather(grams: Floats, side: int, rows: Ints, bases: Ints, weights: Floats, k: int, work: Floats) -> None:
    """Add each lane's entries of the G that starts at its base, times its weight."""
    for r in range(k + 1):
        for c in range(r + 1):
            target, row, column = work[r, c], rows[r], rows[c]
            for lane in range(LANES):
                target[lane] += weights[lane] * grams[bases[lane] + side * row[lane] + column[lane]]


@inlined
def _clear(k: int, work: Floats) -> None:
    for r in range(k + 1):
        for c in range(r + 1):
            fill(work[r, c], 0.0)


@inlined
def _reciprocals(pivots: Floats, out: Floats) -> None:
    for lane in range(LANES):
        out[lane] = 1 / pivots[lane] if pivots[lane] > 0 else 0.0


@kernel
def residuals(
    grams: Floats, side: int, nodes: Ints, places: Ints, rows: Ints, work: Floats, spare: Floats, out: Floats
) -> None:
    """out (2, models, points): each model's log residual sum of squares and log det of its part of G.

    `grams` is (nodes, points, side, side), flat. A model uses its node's, and the columns at its `places`.
    """
    points, bases = out.shape[2], rows[len(rows) - 1]
    reciprocals, scales, ones, logdets = spare[0], spare[1], spare[2], spare[3]
    fill(ones, 1.0)
    for first in range(0, len(places), LANES):
        k = _line_up(places, first, side, rows)
        for point in range(points):
            for lane in range(LANES):
                bases[lane] = (nodes[min(first + lane, len(places) - 1)] * points + point) * side * side
            _clear(k, work)
            _gather(grams, side, rows, bases, ones, k, work)
            fill(logdets, 0.0)
            for j in range(k):
                pivots = work[j, j]
                _reciprocals(pivots, reciprocals)
                for lane in range(LANES if len(out) > 1 else 0):
                    logdets[lane] += log(pivots[lane] if pivots[lane] > 0 else 1.0)
                for r in range(j + 1, k + 1):
                    _eliminate(work, j, r, reciprocals, scales)
            left = work[k, k]
            for lane in range(LANES):
                scales[lane] = log(max(left[lane], 1e-300))
            for lane in range(min(LANES, len(places) - first)):
                out[len(out) - 1, first + lane, point] = logdets[lane]
                out[0, first + lane, point] = scales[lane]


@inlined
def _eliminate(work: Floats, j: int, r: int, reciprocals: Floats, scales: Floats) -> None:
    entry = work[r, j]
    for lane in range(LANES):
        scales[lane] = entry[lane] * reciprocals[lane]
    for c in range(j + 1, r + 1):
        target, source = work[r, c], work[c, j]
        for lane in range(LANES):
            target[lane] -= scales[lane] * source[lane]


@kernel
def estimates(
    grams: Floats,
    side: int,
    nodes: Ints,
    weights: Floats,
    places: Ints,
    degrees: Floats,
    rows: Ints,
    work: Floats,
    spare: Floats,
    values: Floats,
    variances: Floats,
    covariances: Floats,
) -> None:
    """From a mix of its node's G with `weights` (models, points): each model's `values` (models, k), its σ² on its
    `degrees` of freedom, and if there is room its covariance, flat, by the sweep operator."""
    points, bases = weights.shape[1], rows[len(rows) - 1]
    for first in range(0, len(places), LANES):
        k = _line_up(places, first, side, rows)
        _clear(k, work)
        for point in range(points):
            for lane in range(LANES):
                model = min(first + lane, len(places) - 1)
                bases[lane], spare[1, lane] = (nodes[model] * points + point) * side * side, weights[model, point]
            _gather(grams, side, rows, bases, spare[1], k, work)
        for j in range(k):
            _sweep(work, k, j, spare[0], spare[4:])
        for lane in range(min(LANES, len(places) - first)):
            model, rank = first + lane, 0
            variances[model] = variance = max(work[k, k, lane], 1e-300) / degrees[model]
            while rank < k and places[model, rank] >= 0:
                values[model, rank] = work[k, rank, lane]
                rank += 1
            flat = covariances[model]
            for r in range(rank if len(flat) else 0):
                for c in range(r + 1):
                    flat[r * rank + c] = flat[c * rank + r] = -variance * work[r, c, lane]


@inlined
def _sweep(work: Floats, k: int, j: int, reciprocals: Floats, column: Floats) -> None:
    _reciprocals(work[j, j], reciprocals)
    for r in range(k + 1):
        entry, kept = work[max(r, j), min(r, j)], column[r]
        for lane in range(LANES):
            kept[lane] = entry[lane]
            entry[lane] = -reciprocals[lane] if r == j else entry[lane] * reciprocals[lane]
    for r in range(k + 1):
        scales = work[max(r, j), min(r, j)]
        for c in range(r + 1 if r != j else 0):
            target, source = work[r, c], column[c]
            for lane in range(LANES if c != j else 0):
                target[lane] -= scales[lane] * source[lane]
