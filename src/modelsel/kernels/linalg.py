"""Small dense linear algebra.

A data matrix `x` has shape (columns, rows), so that a column is contiguous, and a model picks its
columns by an index array. Triangular factors are lower: A = LL′.
"""

import math
from typing import Any

from numpy.typing import NDArray

from modelsel.kernels.compiling import Floats, Ints, helper, inlined
from modelsel.kernels.elementary import bits, from_bits

_ROWS_IN_CACHE = 1024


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
def total(values: Floats) -> float:
    result = 0.0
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
def add_columns(x: Floats, columns: Ints, beta: Floats, eta: Floats) -> None:
    """eta += Σ beta[a]·x[columns[a]], four columns to a pass."""
    k = len(columns)
    for a in range(0, k, 4):
        b, c, d = min(a + 1, k - 1), min(a + 2, k - 1), min(a + 3, k - 1)
        x0, x1, x2, x3 = x[columns[a]], x[columns[b]], x[columns[c]], x[columns[d]]
        b0, b1, b2, b3 = beta[a], beta[b] * (b > a), beta[c] * (c > b), beta[d] * (d > c)
        for i in range(len(eta)):
            eta[i] += b0 * x0[i] + b1 * x1[i] + b2 * x2[i] + b3 * x3[i]


@helper
def column_products(x: Floats, columns: Ints, u: Floats, out: Floats) -> None:
    """out[a] = x[columns[a]]·u, four columns to a pass."""
    last = len(columns) - 1
    for a in range(0, len(columns), 4):
        b, c, d = min(a + 1, last), min(a + 2, last), min(a + 3, last)
        x0, x1, x2, x3 = x[columns[a]], x[columns[b]], x[columns[c]], x[columns[d]]
        s0 = s1 = s2 = s3 = 0.0
        for i in range(len(u)):
            s0 += x0[i] * u[i]
            s1 += x1[i] * u[i]
            s2 += x2[i] * u[i]
            s3 += x3[i] * u[i]
        out[a], out[b], out[c], out[d] = s0, s1, s2, s3


@helper
def weighted_gram(x: Floats, columns: Ints, w: Floats, first: int, out: Floats) -> None:
    """Rows `first` onward of the lower triangle of X′WX, in 3×3 blocks that stay in registers."""
    k = len(columns)
    for a in range(first, k):
        fill(out[a][: a + 1], 0.0)
    for low in range(0, len(w), _ROWS_IN_CACHE):
        v = w[low : low + _ROWS_IN_CACHE]
        for a in range(first, k, 3):
            p0, p1, p2 = _three(x, columns, a, low)
            for b in range(0, min(a + 3, k), 3):
                q0, q1, q2 = _three(x, columns, b, low)
                s00 = s01 = s02 = s10 = s11 = s12 = s20 = s21 = s22 = 0.0
                for i in range(len(v)):
                    r0, r1, r2 = v[i] * p0[i], v[i] * p1[i], v[i] * p2[i]
                    s00, s01, s02 = s00 + r0 * q0[i], s01 + r0 * q1[i], s02 + r0 * q2[i]
                    s10, s11, s12 = s10 + r1 * q0[i], s11 + r1 * q1[i], s12 + r1 * q2[i]
                    s20, s21, s22 = s20 + r2 * q0[i], s21 + r2 * q1[i], s22 + r2 * q2[i]
                sums = (s00, s01, s02, s10, s11, s12, s20, s21, s22)
                for row in range(a, min(a + 3, k)):
                    for column in range(b, min(b + 3, row + 1)):
                        out[row, column] += sums[3 * (row - a) + column - b]


@inlined
def _three(x: Floats, columns: Ints, a: int, low: int) -> tuple[Floats, Floats, Floats]:
    last = len(columns) - 1
    return x[columns[a]][low:], x[columns[min(a + 1, last)]][low:], x[columns[min(a + 2, last)]][low:]


@helper
def cholesky(matrix: Floats, k: int) -> None:
    """Factor the leading k×k block in place. A vanishing pivot is raised, which damps its direction."""
    for a in range(k):
        row = matrix[a]
        for b in range(a):
            row[b] = (row[b] - dot(row[:b], matrix[b])) / matrix[b, b]
        row[a] = math.sqrt(max(row[a] - dot(row[:a], row), 1e-15 * row[a], 1e-200))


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
