"""The inverse of a positive definite matrix that gains and loses a row and column at a time.

It is kept as the lower triangular M = L⁻¹, so that H⁻¹ = M′M. A solve is then two products with M, in which
no row waits for the one before, as it would in substitution with L. Each change costs about one solve.
"""

import math
from typing import NamedTuple

import numpy as np

from modelsel.arrays import Floats, Ints
from modelsel.kernels.compiling import helper, inlined
from modelsel.kernels.linalg import add_columns, column_products, copy, dot, fill

_BAND = 16  # rows that are used together, and so are zero from their diagonal to that of the last
_ALIASED = 1e-10


class Inverse(NamedTuple):
    rows: Floats  # M
    every: Ints  # 0, 1, 2 and so on
    scratch: Floats


@inlined
def solve(inverse: Inverse, vector: Floats, out: Floats) -> None:
    """out ← H⁻¹·vector, for the leading block of H that is as large as `vector`."""
    fill(out[: len(vector)], 0.0)
    for first in range(0, len(vector), _BAND):
        end = min(first + _BAND, len(vector))
        column_products(inverse.rows, inverse.every[first:end], vector[:end], inverse.scratch)
        add_columns(inverse.rows, inverse.every[first:end], inverse.scratch, out[:end])


@helper
def append(inverse: Inverse, border: Floats, diagonal: float) -> bool:
    """Add a row after the first len(`border`), unless it is a combination of those."""
    size = len(border)
    row = inverse.rows[size]
    solve(inverse, border, row)
    pivot = diagonal - dot(border, row)
    scale = 1 / np.sqrt(abs(pivot))
    for a in range(size):
        row[a] *= -scale
    fill(row[size : size + _BAND], 0.0)
    row[size] = scale
    return pivot > _ALIASED * diagonal


@helper
def remove(inverse: Inverse, place: int, size: int) -> None:
    """Drop a row and column. Givens rotations gather that column of M into one row, which is then left out."""
    gathered, corner = inverse.scratch[:size], inverse.rows[place, place]
    fill(gathered, 0.0)
    copy(inverse.rows[place][:place], gathered)
    for a in range(place + 1, size):
        row, above = inverse.rows[a], inverse.rows[a - 1]
        length = math.sqrt(corner * corner + row[place] * row[place])
        cosine, sine, corner = corner / length, row[place] / length, length
        _rotate(cosine, sine, row[:place], gathered, above)
        _rotate(cosine, sine, row[place + 1 : a + 1], gathered[place:], above[place:])


@helper
def _rotate(cosine: float, sine: float, row: Floats, gathered: Floats, out: Floats) -> None:
    for i in range(len(row)):
        out[i], gathered[i] = cosine * row[i] - sine * gathered[i], cosine * gathered[i] + sine * row[i]
