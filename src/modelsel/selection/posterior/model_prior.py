"""The prior on which terms have an effect.

At even odds, none has. Otherwise each has one with a common, unknown probability π, renormalised over the legal models
that are not empty. Half of π's prior is even in log π, which suits a search among many candidates. The other half
rises as π², since in a table that was collected for its response, most columns often matter.

Interactions, and other terms that need others, have a probability of their own once those are in (Chipman 1996). So
offering many interactions does not hide the main effects, and many main effects do not vouch for the interactions.
"""

import functools
import math

import numpy as np
from scipy import special

from modelsel.arrays import Flags, Floats, Ints
from modelsel.models.glm.families import log_choose
from modelsel.models.space import Space
from modelsel.simulation.replicates import pick_terms

_MOST_SHARE = 0.8  # Nearer to 1, a table with mostly real terms would have all its others reported too.
_FEW_TERMS = 12  # Among more, the greatest share falls as the root of their number.
_DENSE = 0.5
_DEPENDENT_SHARE = (1, 3)  # the parameters of a beta distribution
_POINTS = 60
_TRIES = 2000


def legal(space: Space, masks: Flags) -> Flags:
    """Which masks keep the rules of the space, and have no constant term that no other term needs."""
    needed = space.needed(masks)
    idle = (masks & (space.widths == 0) & ~needed)[:, 1:]
    return ~(space.too_full(masks) | (needed & ~masks).any(axis=1) | idle.any(axis=1))


@functools.lru_cache(maxsize=4)
def tables(space: Space) -> tuple[Ints, Floats, Floats]:
    """The fields `needs`, `by_size` and `rising` of `kernels.sequential.Prior`."""
    needs, sizes = np.bincount(space.needs[:, 0], minlength=len(space)), np.arange(len(space) + 1)
    free = 1 + np.flatnonzero(((needs == 0) & (space.widths > 0))[1:])
    most = _MOST_SHARE * math.sqrt(_FEW_TERMS / max(len(free), _FEW_TERMS))
    shares = np.geomspace(1 / max(len(free), 20), most, _POINTS)
    weights = _DENSE * shares**3 / np.sum(shares**3) + (1 - _DENSE) / _POINTS
    logs = np.log(weights) + np.outer(sizes, np.log(shares)) + np.outer(len(free) - sizes, np.log1p(-shares))
    by_size, possible = np.logaddexp.reduce(logs, axis=1), sizes[1 : min(len(free) + 1, space.most)]
    total = np.logaddexp.reduce(by_size[possible] + _log_counts(space, free, possible), initial=-700)
    starts = np.array([*_DEPENDENT_SHARE, sum(_DEPENDENT_SHARE)])[:, None]
    rising = special.gammaln(starts + sizes) - special.gammaln(starts)
    return needs, np.append(0, by_size[1:] - total) - math.log(2), rising


def _log_counts(space: Space, free: Ints, sizes: Ints) -> Floats:
    """The log number of sets of the `free` terms of each size. The share without a conflict is found by sampling."""
    logs = log_choose(len(free), sizes)
    if not (len(space.conflicts) and len(sizes)):
        return logs
    uniform, shares = np.random.default_rng(0).random((_TRIES, len(free))), []
    tried = np.unique(np.geomspace(1, sizes[-1], 24).round().astype(int))
    for size in tried:
        masks = space.smallest(_TRIES)
        masks[:, free] = pick_terms(uniform, size)
        shares.append(1 - space.too_full(masks).mean())
    return logs + special.xlogy(1, np.interp(sizes, tried, shares))
