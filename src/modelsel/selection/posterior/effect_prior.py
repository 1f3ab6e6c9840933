"""The prior on the size of a term's effect.

Let δ be what a term's d columns add to the terms before it, in standard errors. Its density is proportional to
‖δ‖²·N(δ; 0, g·I), the moment prior of Johnson and Rossell (2010), under which a real effect is not negligible.
Each term has its own g, which is at least the typical size s that all share, and exceeds k·s with probability 1/k.
That heavy tail keeps one huge effect from hiding the moderate ones.

A term of several columns spreads its effect over them, so its g starts at s/√d. With probability 1 − 0.95/√d a term
ignores s. That lets a moderate effect stand among many huge ones, and the many small differences between a factor's
levels say little about the size of a slope.
"""

import functools
import math

import numpy as np

from modelsel.arrays import Floats, Ints
from modelsel.kernels.sequential import SCALES, SPACING
from modelsel.kernels.short_vectors import padded

_STEP = 2.5
_G = _STEP ** np.arange(-3.0, 52.0)
_SCALES = _STEP ** np.arange(SCALES)
_LEAST_G = 0.1
_SHARING = 0.95
_POINTS = 1500  # They reach z = 10^19, beyond which a fit is perfect.


def scale_probabilities(n: float) -> Floats:
    """The prior of s: even in log s from 1 to about n, where an effect is as large as the noise, and falling beyond."""
    weights = np.minimum(1, 2 * n / _SCALES) ** 2
    return weights / weights.sum()


@functools.cache
def g_probabilities(d: int) -> Floats:
    """(scales, g): the prior of a term's g, given s."""
    shared = np.minimum(_SCALES[:, None] / math.sqrt(d) / _G, 1)
    own = np.sqrt(np.minimum(max(1.5 / math.sqrt(d), _LEAST_G) / _G, 1))
    sharing = _SHARING / math.sqrt(d)
    return -np.diff(sharing * shared + (1 - sharing) * own, append=0)


def _factors(z: Floats, d: int) -> tuple[Floats, Floats]:
    """The Bayes factor at each g (..., g) as a share of the largest, and the logarithm of that one less z/2."""
    z = z[..., None]
    logs = np.log1p(z * _G / (1 + _G) / d) - (d / 2 + 1) * np.log1p(_G) - z / (2 * (1 + _G))
    top = logs.max(axis=-1)
    return np.exp(logs - top[..., None]), top


@functools.lru_cache(maxsize=8)
def factor_table(widest: int) -> Floats:
    """`kernels.sequential.Prior.factors`, for terms of up to this many columns."""
    table = padded((widest + 1) * _POINTS, SCALES + 1).reshape(widest + 1, _POINTS, -1)
    table[0, :, :SCALES], z = 1, np.expm1(SPACING * np.arange(_POINTS))
    for d in range(1, widest + 1):
        by_g, top = _factors(z, d)
        by_scale = by_g @ g_probabilities(d).T + 1e-300
        total = by_scale.sum(axis=1)
        table[d, :, : SCALES + 1] = np.column_stack([by_scale / total[:, None], top + np.log(total)])
    return table


def posterior_moments(z: Floats, df: Ints, n: int) -> tuple[Floats, Floats]:
    """A and B of each term of each model, such that δ has the mean A·e and the second moment A·I + B·ee′.

    e is the estimate of δ, and z (models, terms) is ‖e‖². `df` is each term's d, and 0 where a model has fewer terms.
    """
    by_scale = np.ones((*z.shape, len(_SCALES)))
    factors = {d: _factors(z[df == d], d)[0] for d in np.unique(df[df > 0]).tolist()}
    for d, by_g in factors.items():
        by_scale[df == d] = by_g @ g_probabilities(d).T + 1e-300
    logs = np.log(by_scale).sum(axis=1) + np.log(scale_probabilities(n))
    from_others = np.exp(logs - logs.max(axis=1, keepdims=True))[:, None] / by_scale

    first, second, shrinkage = np.ones(z.shape), np.ones(z.shape), _G / (1 + _G)
    for d, by_g in factors.items():
        own = df == d
        weights = by_g * (from_others[own] @ g_probabilities(d))
        weights /= weights.sum(axis=1, keepdims=True)
        push = 2 / (d + shrinkage * z[own][:, None])  # away from zero, where the prior has no mass
        first[own], second[own] = (weights * (1 + push)) @ shrinkage, (weights * (1 + 2 * push)) @ shrinkage**2
    return first, second
