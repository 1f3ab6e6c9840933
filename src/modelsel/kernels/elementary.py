"""exp, log and the normal tail as polynomials, good to about 14 digits, and other functions from tables.

The C library's versions are calls, which stop a loop from vectorising.
"""

import math
from typing import Any

import numpy as np
from numpy.polynomial import chebyshev
from scipy import special

from modelsel.arrays import Floats
from modelsel.kernels.compiling import inlined

_LOG_2 = math.log(2)
_ROOT_HALF_BITS = int(np.float64(math.sqrt(0.5)).view(np.int64))
_EXP_SERIES = tuple(1 / math.factorial(power) for power in range(14))
_ATANH_SERIES = tuple(2 / power for power in range(1, 21, 2))
_MILLS_SHIFT = 6.0


def _mills_series() -> tuple[float, ...]:
    """With c the shift, (z + c) times Mills's ratio is smooth in t = (z − c)/(z + c), for all z ≥ 0."""

    def scaled(t: Any) -> Any:
        z = _MILLS_SHIFT * (1 + t) / (1 - t)
        return (z + _MILLS_SHIFT) * math.sqrt(math.pi / 2) * special.erfcx(z / math.sqrt(2))

    return tuple(chebyshev.cheb2poly(chebyshev.chebinterpolate(scaled, 19)).tolist())


_MILLS_SERIES = _mills_series()


@inlined
def bits(x: float) -> Any:
    """The 64 bits of a float, as an integer."""
    return np.float64(x).view(np.int64)


@inlined
def from_bits(pattern: int) -> float:
    """The float that has these 64 bits."""
    return np.int64(pattern).view(np.float64)


@inlined
def exp(x: float) -> float:
    """e^x = 2^k·e^r with |r| ≤ ½·log 2. The argument is held to ±700, and NaN to −700."""
    x = x if x > -700.0 else -700.0
    x = x if x < 700.0 else 700.0
    k = np.floor(x * (1 / _LOG_2) + 0.5)
    r = x - k * _LOG_2
    c, r2 = _EXP_SERIES, r * r
    even = c[2] + r2 * (c[4] + r2 * (c[6] + r2 * (c[8] + r2 * (c[10] + r2 * c[12]))))
    odd = c[3] + r2 * (c[5] + r2 * (c[7] + r2 * (c[9] + r2 * (c[11] + r2 * c[13]))))
    # Adding 2^52 leaves the biased exponent in the lowest bits.
    return (1.0 + r + r2 * (even + r * odd)) * from_bits(bits(k + (2.0**52 + 1023)) << 52)


@inlined
def log(x: float) -> float:
    """log x = k·log 2 + 2·atanh((m − 1)/(m + 1)) with √½ ≤ m < √2, for positive, normal x."""
    k = (bits(x) - _ROOT_HALF_BITS) >> 52
    m = from_bits(bits(x) - (k << 52))
    s = (m - 1.0) / (m + 1.0)
    c, z = _ATANH_SERIES, s * s
    tail = c[5] + z * (c[6] + z * (c[7] + z * (c[8] + z * c[9])))
    return float(np.int32(k)) * _LOG_2 + s * (c[0] + z * (c[1] + z * (c[2] + z * (c[3] + z * (c[4] + z * tail)))))


@inlined
def log1p(x: float) -> float:
    """log(1 + x) for x ≥ 0, to about 13 digits."""
    return x * (1 - x * (1 / 2 - x * (1 / 3 - x * (1 / 4 - x / 5)))) if x < 2e-3 else log(1 + x)


@inlined
def mills_ratio(z: float) -> float:
    """The normal tail beyond z ≥ 0, divided by the density at z."""
    c, inverse = _MILLS_SERIES, 1 / (z + _MILLS_SHIFT)
    t = (z - _MILLS_SHIFT) * inverse
    value = c[13] + t * (c[14] + t * (c[15] + t * (c[16] + t * (c[17] + t * (c[18] + t * c[19])))))
    value = c[7] + t * (c[8] + t * (c[9] + t * (c[10] + t * (c[11] + t * (c[12] + t * value)))))
    return inverse * (c[0] + t * (c[1] + t * (c[2] + t * (c[3] + t * (c[4] + t * (c[5] + t * (c[6] + t * value)))))))


@inlined
def interpolate(values: Floats, place: float) -> float:
    """The cubic through the four values nearest to a place between them."""
    i = min(max(int(place), 1), len(values) - 3)
    t = place - i
    outer = (values[i + 2] * (t + 1) - values[i - 1] * (t - 2)) * t * (t - 1) / 6
    return outer + (values[i] * (t - 1) - values[i + 1] * t) * (t + 1) * (t - 2) / 2
