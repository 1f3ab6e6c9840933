"""The working basis: the design's columns, made well scaled without changing any model of the space.

Each term is centred, residualised on its lower-order terms and orthonormalised to unit variance. No model's
span changes, since a term never enters without those. A penalty or a test on this basis does not depend on
a factor's reference level or on a covariate's origin.
"""

from collections.abc import Sequence

import numpy as np

from modelsel.data import Design
from modelsel.kernels.compiling import Floats
from modelsel.threads import chunks

_CONSTANT = 1e-14
_NOTHING_NEW = 1e-12
_NUMBERS_IN_CACHE = 30_000


def working_basis(design: Design, order: Sequence[int], weights: Floats) -> tuple[Floats, dict[int, range]]:
    """The columns (1 + columns, rows) of the intercept and the terms in `order`, and those of each term.

    Every term must come after its lower-order terms.
    """
    spans = [design.terms[term].columns for term in order]
    x = np.empty((1 + design.matrix.shape[1], len(weights)))
    x[0] = 1
    wanted = np.array([column for span in spans for column in range(span.start, span.stop)], int)
    np.take(design.matrix.T, wanted, axis=0, out=x[1:], mode="clip")
    varies = [True, *(standardise(x[1:], weights)[1] > 0)]

    shares, placed, source, end = weights / weights.sum(), dict[int, range](), 1, 1
    for term, span in zip(order, spans, strict=True):
        block = x[source : source + span.stop - span.start]
        lower = [column for below in design.terms[term].lower for column in placed[below]]
        moved, source = source != end, source + len(block)
        if lower or len(block) > 1 or not varies[source - 1]:
            block, moved = new_directions(block, x[lower], shares), True
        if moved:
            x[end : end + len(block)] = block
        placed[term] = range(end, end + len(block))
        end += len(block)
    return x[:end], placed


def standardise(x: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """Centre and scale the rows of `x` in place; return their means and deviations. A constant becomes zero."""
    shares, moments = weights / weights.sum(), np.empty((2, len(x)))
    for chunk in chunks(0, len(x), _NUMBERS_IN_CACHE / len(weights)):
        moments[:, chunk] = _standardise(x[chunk.start : chunk.stop], shares)
    return moments[0], moments[1]


def _standardise(x: Floats, shares: Floats) -> tuple[Floats, Floats]:
    # Scaling by a power of two is exact, and keeps squares of very large or small values in range.
    size = np.ldexp(1.0, np.frexp(np.maximum(x.max(axis=1, initial=0), -x.min(axis=1, initial=0)))[1] - 1)
    x *= 1 / size[:, None]
    mean = np.zeros(len(x))
    for _ in range(2):  # The second pass removes the rounding error of the first.
        shift = x @ shares
        x -= shift[:, None]
        mean += shift
    deviation = np.sqrt((x * x) @ shares)
    deviation[deviation < _CONSTANT] = 0
    x *= 1 / np.where(deviation > 0, deviation, np.inf)[:, None]
    return mean * size, deviation * size


def new_directions(block: Floats, known: Floats, shares: Floats, least: float = _NOTHING_NEW) -> Floats:
    """What the rows of `block` add to those of `known`, as uncorrelated rows of unit variance under `shares`."""
    root = np.sqrt(shares)
    new = (block * root).T
    if len(known):
        span = _span((known * root).T, least)
        for _ in range(2):
            new = new - span @ (span.T @ new)
    return _span(new, least).T / root


def _span(columns: Floats, least: float) -> Floats:
    left, singular, _ = np.linalg.svd(columns, full_matrices=False)
    return left[:, singular > least]
