"""The remainder of Stirling's formula, S(z) = log Γ(z) − (z − ½)·log z + z − ½·log 2π.

A likelihood that is written in S keeps its digits when a precision grows large and its log Γ terms nearly cancel.
"""

import numpy as np

from modelsel.arrays import Floats
from modelsel.kernels.compiling import kernel
from modelsel.kernels.elementary import log

_SHIFT = 12.0  # From here on the series is exact to rounding.


def stirling_remainders(z: Floats) -> Floats:
    """(3, ...): S(z), z·S′(z) and z²·S″(z), for positive z of any shape."""
    out = np.empty((3, z.size))
    _remainders(z.ravel(), out)
    return out.reshape(3, *z.shape)


@kernel
def _remainders(values: Floats, out: Floats) -> None:
    """The series is taken at z + 12 where z is small. A factor of 0 or 1 replaces a branch, so this vectorises."""
    for i in range(len(values)):
        z = min(values[i], _SHIFT)
        small = 1.0 if z < _SHIFT else 0.0
        r = 1 / (values[i] + small * _SHIFT)
        s = r * r
        value = r * (1 / 12 - s * (1 / 360 - s * (1 / 1260 - s * (1 / 1680 - s * (1 / 1188)))))
        first = -r * (1 / 12 - s * (1 / 120 - s * (1 / 252 - s * (1 / 240 - s * (1 / 132)))))
        second = r * (1 / 6 - s * (1 / 30 - s * (1 / 42 - s * (1 / 30 - s * (5 / 66)))))
        # Γ(z + 12) = Γ(z)·z·P, where P = (z + 1)…(z + 11) is a polynomial in t = (z + 6)² times z + 6.
        c, x, q = z + 6, z + _SHIFT, z * r
        t, x4, log_q = c * c, (x * x) * (x * x), log(q)
        inverse = 1 / (c * (-14400 + t * (21076 + t * (-7645 + t * (1023 + t * (t - 55))))))
        slope = (-14400 + t * (63228 + t * (-38225 + t * (7161 + t * (11 * t - 495))))) * inverse
        bend = c * (126456 + t * (-152900 + t * (42966 + t * (110 * t - 3960)))) * inverse
        out[0, i] = value + small * (log(inverse * x4 * x4 * (x * x * x)) - (z + 0.5) * log_q - _SHIFT)
        out[1, i] = first + small * ((q - 1) * first - z * (log_q + slope) - (1 + q) / 2)
        shifted = q * q * (second + 0.5) + z * (q - 1) + 0.5 + z * z * (slope * slope - bend)
        out[2, i] = (1 - small) * second + small * shifted
