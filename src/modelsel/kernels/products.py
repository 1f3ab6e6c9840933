"""Products of a vector with chosen columns of `x` (columns, rows), where most of a fit's time goes.

Each is written on the SIMD operations of `vectors`, and as a plain loop for where those cannot be used.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from modelsel.arrays import Floats, Ints
from modelsel.kernels.compiling import EXTENDED, helper, inlined

if EXTENDED:
    from modelsel.kernels import vectors

_STREAMS = 12  # columns that are read side by side


@inlined
def column_at(columns: Ints, a: int) -> np.uint64:
    """columns[a]. An unsigned index spares the test for a negative one."""
    return np.uint64(columns[np.uint64(a)])


def _add_columns_plain(x: Floats, columns: Ints, beta: Floats, eta: Floats) -> None:
    """eta += Σ beta[a]·x[columns[a]]."""
    for a in range(len(columns)):
        column, coefficient = x[columns[a]], beta[a]
        for i in range(len(eta)):
            eta[i] += coefficient * column[i]


def _column_products_plain(x: NDArray[Any], columns: Ints, u: NDArray[Any], out: Floats) -> None:
    """out[a] = x[columns[a]]·u, for floats or integers."""
    for a in range(len(columns)):
        column, total = x[columns[a]], 0.0
        for i in range(len(u)):
            total += float(column[i]) * u[i]
        out[a] = total


def _weighted_moments_plain(column: Floats, ones: Floats, centre: float, w: Floats) -> tuple[float, float]:
    """Σ w·ones·d and Σ w·d², for the deviations d = column − centre·ones."""
    first = second = 0.0
    for i in range(len(w)):
        deviation = column[i] - centre * ones[i]
        first, second = first + w[i] * deviation * ones[i], second + w[i] * deviation * deviation
    return first, second


def _add_columns_simd(x: Floats, columns: Ints, beta: Floats, eta: Floats) -> None:
    """eta += Σ beta[a]·x[columns[a]]."""
    n = len(eta)
    for first in range(0, len(columns), _STREAMS):
        for i in range(0, n, vectors.WIDTH):
            sums = vectors.load(eta, i, n)
            for a in range(first, min(first + _STREAMS, len(columns))):
                sums = vectors.multiply_add(beta[np.uint64(a)], vectors.load(x[column_at(columns, a)], i, n), sums)
            vectors.store(sums, eta, i, n)


def _column_products_simd(x: NDArray[Any], columns: Ints, u: NDArray[Any], out: Floats) -> None:
    """out[a] = x[columns[a]]·u, two columns to a pass."""
    n, whole = len(u), len(u) & -vectors.WIDTH
    for a in range(0, len(columns), 2):
        b = min(a + 1, len(columns) - 1)
        x0, x1, s0, s1 = x[column_at(columns, a)], x[column_at(columns, b)], vectors.zeros(u), vectors.zeros(u)
        for i in range(0, whole, vectors.WIDTH):
            s0, s1 = _add_product(x0, u, i, i + vectors.WIDTH, s0), _add_product(x1, u, i, i + vectors.WIDTH, s1)
        if whole < n:
            s0, s1 = _add_product(x0, u, whole, n, s0), _add_product(x1, u, whole, n, s1)
        out[np.uint64(a)], out[np.uint64(b)] = vectors.add_up(s0), vectors.add_up(s1)


def _weighted_moments_simd(column: Floats, ones: Floats, centre: float, w: Floats) -> tuple[float, float]:
    """Σ w·ones·d and Σ w·d², for the deviations d = column − centre·ones."""
    n, first, second = len(w), vectors.zeros(w), vectors.zeros(w)
    for i in range(0, n, vectors.WIDTH):
        one = vectors.load(ones, i, n)
        deviation = vectors.multiply_add(-centre, one, vectors.load(column, i, n))
        weighted = vectors.multiply_add(vectors.load(w, i, n), deviation, vectors.zeros(w))
        first, second = vectors.multiply_add(weighted, one, first), vectors.multiply_add(weighted, deviation, second)
    return vectors.add_up(first), vectors.add_up(second)


@inlined
def _add_product(a: NDArray[Any], b: NDArray[Any], first: int, end: int, sums: Any) -> Any:
    return vectors.multiply_add(vectors.load(a, first, end), vectors.load(b, first, end), sums)


add_columns = helper(_add_columns_simd if EXTENDED else _add_columns_plain)
column_products = helper(_column_products_simd if EXTENDED else _column_products_plain)
weighted_moments = inlined(_weighted_moments_simd if EXTENDED else _weighted_moments_plain)
