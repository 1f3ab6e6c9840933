"""Bounds on the gradients of many columns, from copies of them in 16-bit integers.

With more columns than rows, checking the columns outside the working set is a path's largest cost, and is
limited by the speed of memory. The copies are a quarter of the size. Each vector is scaled to one length
before it is rounded, so no product overflows, and rounding moves it by at most ½√n.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from modelsel.kernels.compiling import Floats, helper
from modelsel.kernels.linalg import dot

_LENGTH = 32_000.0
_LANES = 32  # Rows are padded with zeros, so that no vector loop has a remainder.


class Rounded(NamedTuple):
    x: NDArray[np.int16]
    unit: Floats  # by column: what 1 stands for
    scores: NDArray[np.int16]


def new_rounded(columns: int, rows: int) -> Rounded:
    padded = -(-rows // _LANES) * _LANES
    return Rounded(np.empty((columns, padded), np.int16), np.empty(columns), np.empty(padded, np.int16))


@helper
def round_columns(x: Floats, n: int, rounded: Rounded) -> None:
    for j in range(len(x)):
        rounded.unit[j] = _round(x[j][:n], rounded.x[j])


@helper
def bound_products(rounded: Rounded, scores: Floats, out: Floats) -> None:
    """out[j] ≥ |x[j]·scores|, by at most about 2√n/32,000 of the product of their lengths."""
    u, last = rounded.scores, len(out) - 1
    unit, error = _round(scores, u), _LENGTH * math.sqrt(len(scores)) + len(scores) / 4
    for a in range(0, len(out), 4):
        b, c, d = min(a + 1, last), min(a + 2, last), min(a + 3, last)
        x0, x1, x2, x3 = rounded.x[a], rounded.x[b], rounded.x[c], rounded.x[d]
        s0 = s1 = s2 = s3 = np.int32(0)
        for i in range(len(u)):  # Numba would widen the sums to 64 bits, which have no fast instruction.
            s0, s1 = np.int32(s0 + x0[i] * u[i]), np.int32(s1 + x1[i] * u[i])
            s2, s3 = np.int32(s2 + x2[i] * u[i]), np.int32(s3 + x3[i] * u[i])
        out[a], out[b], out[c], out[d] = s0, s1, s2, s3
    for j in range(len(out)):
        out[j] = (abs(out[j]) + error) * unit * rounded.unit[j]


@helper
def _round(values: Floats, out: NDArray[np.int16]) -> float:
    """Write the values in multiples of a unit, and return it."""
    unit = math.sqrt(dot(values, values)) / _LENGTH + 1e-300
    scale, padding = 1 / unit, out[len(values) :]
    for i in range(len(values)):
        out[i] = np.int32(np.floor(values[i] * scale + 0.5))
    for i in range(len(padding)):
        padding[i] = 0
    return unit
