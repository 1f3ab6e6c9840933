"""The working basis: the design's columns, made well scaled without changing any model of the space.

Each term is centred, residualised on its lower-order terms and orthonormalised to unit variance. No model's
span changes, since a term never enters without those. A penalty or a test on this basis does not depend on
a factor's reference level or on a covariate's origin.
"""

import numpy as np
import pandas as pd

from modelsel.arrays import Floats, Ints
from modelsel.data import Design
from modelsel.kernels.scaling import standardise_rows
from modelsel.models.rotation import whitener

_NOTHING_NEW = 1e-12


def working_basis(design: Design, order: Ints, weights: Floats) -> tuple[Floats, Ints, Ints]:
    """The columns (1 + columns, rows) of the intercept and the terms in `order`, and each term's first and width.

    Every term must come after its lower-order terms.
    """
    widths, first = np.diff(design.start), np.empty(len(order), int)
    first[order] = 1 + np.cumsum(widths[order]) - widths[order]
    x = np.empty((1 + design.matrix.shape[1], len(weights)))
    x[0] = 1
    deviations = _standardised(design.matrix.T, runs(design.start[order], widths[order]), weights, x[1:])[1]

    unfinished = (widths > 1) | (deviations[first - 1] == 0)
    unfinished[list(design.lower)] = True
    for term in order[unfinished[order]].tolist():
        lower, block = list(design.lower.get(term, ())), x[first[term] : first[term] + widths[term]]
        new = new_directions(block, x[runs(first[lower], widths[lower])], weights / weights.sum())
        block[: len(new)], widths[term] = new, len(new)
    if 1 + widths.sum() < len(x):
        x = x[np.append(0, runs(first[order], widths[order]))]
        first[order] = 1 + np.cumsum(widths[order]) - widths[order]
    return x, first, widths


def runs(first: Ints, widths: Ints) -> Ints:
    """The places in runs of these widths from these first places, end to end."""
    return np.repeat(first - np.cumsum(widths) + widths, widths) + np.arange(widths.sum())


def standardise(x: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """Centre and scale the rows of `x` in place; return their means and deviations. A constant becomes zero."""
    return _standardised(x, np.arange(len(x)), weights, x)


def within_strata(x: Floats, strata: Ints) -> Floats:
    """The rows of `x` less their means in each stratum, which take up all that is constant within them."""
    return x - pd.DataFrame(x.T).groupby(strata).transform("mean").to_numpy().T


def _standardised(source: Floats, wanted: Ints, weights: Floats, target: Floats) -> tuple[Floats, Floats]:
    source, moments = source.view(), np.empty((2, len(wanted)))
    source.flags.writeable = False  # A view of the user's frame is so, and one kind of array needs one compiling.
    standardise_rows(source, wanted, weights / weights.sum(), target, moments)
    return moments[0], moments[1]


def new_directions(block: Floats, known: Floats, shares: Floats, least: float = _NOTHING_NEW) -> Floats:
    """What the rows of `block` add to those of `known`, as uncorrelated rows of unit variance under `shares`."""
    root = np.sqrt(shares)
    new = block * root
    if len(known):
        span = _span(known * root, least)
        for _ in range(2):
            new -= new @ span.T @ span
    return _span(new, least) / root


def _span(rows: Floats, least: float) -> Floats:
    """Orthonormal rows for the directions in which these are longer than `least`."""
    if (white := whitener(rows, least)) is not None:
        return white @ rows
    left, singular, _ = np.linalg.svd(rows.T, full_matrices=False)
    return left.T[singular > least]
