"""Small dense linear algebra.

A data matrix `x` has shape (columns, rows), so that a column is contiguous, and a model picks its
columns by an index array. Triangular factors are lower: A = LL′.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from modelsel.arrays import Floats, Ints
from modelsel.kernels.compiling import helper, inlined
from modelsel.kernels.elementary import bits, from_bits
from modelsel.kernels.products import add_columns as add_columns
from modelsel.kernels.products import column_at
from modelsel.kernels.products import column_products as column_products

_ROWS_IN_CACHE, _COLUMNS_IN_CACHE = 512, 48


def aligned(count: int, length: int, dtype: type = float) -> Floats:
    """Room for `count` rows of at least this length, each from the start of a cache line, where loads are quickest."""
    size = np.dtype(dtype).itemsize
    line = 64 // size
    stride = length + -length % line
    room: Floats = np.empty(count * stride + line - 1, dtype)
    return room[-room.ctypes.data // size % line :][: count * stride].reshape(count, stride)


@inlined
def copy(source: NDArray[Any], target: NDArray[Any]) -> None:
    for i in range(len(source)):
        target[i] = source[i]


@inlined
def fill(target: NDArray[Any], value: float) -> None:
    for i in range(len(target)):
        target[i] = value


@inlined
def dot(a: Floats, b: Floats) -> float:
    """The inner product over the length of `a`."""
    total = 0.0
    for i in range(len(a)):
        total += a[i] * b[i]
    return total


@inlined
def distance(a: Floats, b: Floats) -> float:
    """The Euclidean distance over the length of `a`."""
    squares = 0.0
    for i in range(len(a)):
        squares += (a[i] - b[i]) * (a[i] - b[i])
    return math.sqrt(squares)


@inlined
def total(values: Floats) -> float:
    result = np.float64(0)  # Uncompiled, dividing by Python's own zero would raise an error.
    for i in range(len(values)):
        result += values[i]
    return result


@inlined
def add_scaled(scale: float, source: Floats, target: Floats) -> None:
    """target += scale·source, over the length of `source`."""
    for i in range(len(source)):
        target[i] += scale * source[i]


@inlined
def largest(values: Floats) -> float:
    """The largest absolute value. Compared as integers, whose maximum vectorises, NaN comes out on top."""
    top = 0
    for i in range(len(values)):
        top = max(top, bits(abs(values[i])))
    return from_bits(top)


@helper
def weighted_gram(x: Floats, columns: Ints, w: Floats, first: int, out: Floats) -> None:
    """Rows `first` onward of the lower triangle of X′WX, in 3×3 blocks that stay in registers."""
    k = len(columns)
    for a in range(first, k):
        fill(out[a][: a + 1], 0.0)
    for low in range(0, len(w), _ROWS_IN_CACHE):
        v = w[low : low + _ROWS_IN_CACHE]
        for panel in range(0, k, _COLUMNS_IN_CACHE):
            for a in range(max(first, panel), k, 3):
                for b in range(panel, min(a + 3, k, panel + _COLUMNS_IN_CACHE), 3):
                    sums = _nine_products(_three(x, columns, a, low), _three(x, columns, b, low), v)
                    for row in range(a, min(a + 3, k)):
                        for column in range(b, min(b + 3, row + 1)):
                            out[np.uint64(row), np.uint64(column)] += sums[3 * (row - a) + column - b]


@inlined
def _nine_products(p: tuple[Floats, ...], q: tuple[Floats, ...], w: Floats) -> tuple[float, ...]:
    (p0, p1, p2), (q0, q1, q2) = p, q
    s00 = s01 = s02 = s10 = s11 = s12 = s20 = s21 = s22 = 0.0
    for i in range(len(w)):
        r0, r1, r2 = w[i] * p0[i], w[i] * p1[i], w[i] * p2[i]
        s00, s01, s02 = s00 + r0 * q0[i], s01 + r0 * q1[i], s02 + r0 * q2[i]
        s10, s11, s12 = s10 + r1 * q0[i], s11 + r1 * q1[i], s12 + r1 * q2[i]
        s20, s21, s22 = s20 + r2 * q0[i], s21 + r2 * q1[i], s22 + r2 * q2[i]
    return s00, s01, s02, s10, s11, s12, s20, s21, s22


@inlined
def _three(x: Floats, columns: Ints, a: int, low: int) -> tuple[Floats, Floats, Floats]:
    last = len(columns) - 1
    b, c = min(a + 1, last), min(a + 2, last)
    return x[column_at(columns, a)][low:], x[column_at(columns, b)][low:], x[column_at(columns, c)][low:]


@helper
def cholesky(matrix: Floats, k: int) -> None:
    """Factor the leading k×k block in place. A vanishing pivot is raised, which damps its direction.

    A negative one is rounding error, whose size is the right damping: any less and the error grows from row to row.
    """
    for a in range(k):
        row = matrix[a]
        for b in range(a):
            row[b] = (row[b] - dot(row[:b], matrix[b])) / matrix[b, b]
        row[a] = math.sqrt(max(abs(row[a] - dot(row[:a], row)), 1e-15 * row[a], 1e-200))


@helper
def solve_lower(factor: Floats, vector: Floats) -> None:
    """vector ← L⁻¹·vector."""
    for a in range(len(vector)):
        vector[a] = (vector[a] - dot(vector[:a], factor[a])) / factor[a, a]


@helper
def solve_upper(factor: Floats, vector: Floats) -> None:
    """vector ← L′⁻¹·vector."""
    for a in range(len(vector) - 1, -1, -1):
        vector[a] /= factor[a, a]
        add_scaled(-vector[a], factor[a][:a], vector)


@inlined
def upper_product(factor: Floats, vector: Floats, a: int) -> float:
    """Element a of L′·vector."""
    result = 0.0
    for row in range(a, len(vector)):
        result += factor[row, a] * vector[row]
    return result
