"""The share of comparable pairs that a score puts in the right order: the AUC, and Harrell's C-index.

Event times are numbered within strata. A row that ends in an event has the number of its time, and every row has the
range of numbers that it outlives. Rows are visited from the lowest score up, and each adds its weight over its range
in a binary tree, whose leaves hold the changes from one time to the next and whose other nodes hold their sums. The
weight that an event finds at its own number is that of the rows which outlived it and scored lower. With the sort, that
takes n log n time. A binary response is the case of one event time.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from modelsel.arrays import Flags, Floats, Ints
from modelsel.kernels.compiling import inlined, kernel
from modelsel.kernels.linalg import fill
from modelsel.models.cox.risk_sets import time_keys

_TIE = 1e-11  # Rows with the same covariates can differ by rounding.


class Pairs(NamedTuple):
    """Which rows are compared.

    Attributes
    ----------
    places : (rows,), the number of each row's event time, or −1 if it has no event.
    firsts, ends : (rows,). A row outlives the event times from its first to just before its end.
    times : how many event times there are.
    """

    places: Ints
    firsts: Ints
    ends: Ints
    times: int


def comparable_pairs(times: Floats, events: Flags, strata: Ints, starts: Floats | None = None) -> Pairs:
    """An event is compared with each row of its stratum that is then at risk, and has no event at that time."""
    grid = np.unique(times[events])
    stops = time_keys(strata, times, grid)
    entries = strata * (len(grid) + 1) if starts is None else time_keys(strata, starts, grid)
    keys = np.unique(stops[events])
    ends = np.searchsorted(keys, stops, "right") - events
    return Pairs(np.where(events, ends, -1), np.searchsorted(keys, entries, "right"), ends, len(keys))


def concordance(pairs: Pairs, scores: Floats, weights: Sequence[Floats]) -> Floats:
    """(weightings, models): the share of pairs in which the event has the higher of the `scores` (models, rows).

    A tie counts a half, and a pair weighs the product of its `weights` (weightings, models or 1, rows). Without any
    pair the share is NaN.
    """
    scores, counts = np.ascontiguousarray(scores), np.empty((len(weights), len(scores), 2))
    order, tree = np.argsort(scores, axis=1), np.empty(2 << pairs.times.bit_length())
    for own, out in zip(weights, counts, strict=True):
        _count(pairs.places, pairs.firsts, pairs.ends, scores, order, np.array(own), tree, out)
    with np.errstate(invalid="ignore"):
        return counts[..., 0] / counts[..., 1]


@kernel
def _count(
    places: Ints, firsts: Ints, ends: Ints, scores: Floats, order: Ints, weights: Floats, tree: Floats, out: Floats
) -> None:
    """Write each model's concordant weight and its whole weight of pairs into `out` (models, 2)."""
    leaves = tree[len(tree) // 2 :]
    for model in range(len(scores)):
        score, rows, w = scores[model], order[model], weights[min(model, len(weights) - 1)]
        fill(tree, 0.0)
        concordant, first = 0.0, 0
        while first < len(rows):
            end, lowest = first + 1, score[rows[first]]
            while end < len(rows) and score[rows[end]] - lowest <= _TIE * max(abs(lowest), 1.0):
                end += 1
            below = _found(tree, places, w, rows, first, end)
            for a in range(first, end):
                row = rows[a]
                if firsts[row] < ends[row] and w[row] > 0:
                    _add(tree, firsts[row], ends[row], w[row])
            concordant += (below + _found(tree, places, w, rows, first, end)) / 2 if end > first + 1 else below
            first = end
        for place in range(1, len(leaves)):
            leaves[place] += leaves[place - 1]
        total = 0.0
        for row in range(len(w)):
            total += w[row] * leaves[places[row]] if places[row] >= 0 else 0.0
        out[model, 0], out[model, 1] = concordant, total


@inlined
def _add(tree: Floats, first: int, end: int, weight: float) -> None:
    """Add a weight at the event times from `first` to just before `end`."""
    one, half = np.uint64(1), len(tree) // 2
    low, high = np.uint64(half + first), np.uint64(half + end)
    while low != high:
        tree[low] += weight
        tree[high] -= weight
        low, high = low >> one, high >> one


@inlined
def _found(tree: Floats, places: Ints, weights: Floats, rows: Ints, first: int, end: int) -> float:
    """The weight of the pairs that the events among `rows[first:end]` make with the rows in the tree."""
    one, total = np.uint64(1), 0.0
    for a in range(first, end):
        if places[rows[a]] >= 0 and weights[rows[a]] > 0:
            node = np.uint64(len(tree) // 2 + places[rows[a]])
            outliving = tree[node]
            while node > one:
                outliving += tree[node ^ one] * (node & one)
                node >>= one
            total += weights[rows[a]] * outliving
    return total
