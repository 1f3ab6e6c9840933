"""Information criteria: −2ℓ plus a penalty.

ℓ is the full log-likelihood, and k counts the intercept and any estimated dispersion.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from modelsel.kernels.compiling import Floats


class Size(NamedTuple):
    """What a penalty may depend on. `k` and `chosen` have one entry for each model size."""

    k: Floats
    n: int
    chosen: Floats  # columns beyond the intercept and the forced ones
    candidates: int  # columns that could be chosen


@dataclass(frozen=True)
class Criterion:
    name: str
    title: str
    penalty: Callable[[Size], Floats]


def _small_sample(s: Size) -> Floats:
    """n/(n − k − 1), or infinity where that has no meaning (Hurvich and Tsai 1989)."""
    return np.divide(s.n, s.n - s.k - 1, out=np.full(s.k.shape, np.inf), where=s.n - s.k - 1 > 0)


def _log_choices(s: Size) -> Floats:
    """The log of the number of ways to choose the columns (Chen and Chen 2008, with γ = 1)."""
    taken = np.arange(s.candidates)
    table = np.concatenate([[0], np.cumsum(np.log((s.candidates - taken) / (taken + 1)))])
    return table[np.clip(s.chosen, 0, s.candidates).astype(int)]


CRITERIA = {
    criterion.name: criterion
    for criterion in (
        Criterion("aic", "AIC", lambda s: 2 * s.k),
        Criterion("aicc", "AICc", lambda s: 2 * s.k * _small_sample(s)),
        Criterion("bic", "BIC", lambda s: s.k * np.log(s.n)),
        Criterion("bicc", "BICc", lambda s: s.k * np.log(s.n) * _small_sample(s)),
        Criterion("ebic", "extended BIC", lambda s: s.k * np.log(s.n) + 2 * _log_choices(s)),
    )
}
