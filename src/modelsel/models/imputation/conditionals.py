"""The distribution of one column given the others, fitted to several chains at once.

Predictors `z` are (chains, predictors, rows), with a row of ones first. Each chain has its own `weights` (chains,
rows). Drawing those by the Bayesian bootstrap makes the fit a draw from its posterior, as proper imputation requires.
A value is known by its code: its place among the column's observed values.
"""

from typing import NamedTuple

import numpy as np
from scipy import special

from modelsel.arrays import Floats, Ints

_DONORS = 10  # the fewest observations from which a residual is drawn
_MOST_BINS = 2**15
_REACH = 4.0  # standard deviations of the predictions, beyond which they share a bin
_RIDGE = 1e-6  # to an observation
_PRIOR_PRECISION = 0.16  # of a log odds ratio for a standard deviation, or between two levels
_MOST_STEPS, _CLOSE = 12, 0.5  # A Newton step that lowers the deviance by less than this is the last.


class Matching(NamedTuple):
    """Predictive mean matching with local residuals (Schenker and Taylor 1996), for numbers, counts and ranks.

    A gap gets its linear prediction plus the residual of an observation with a like prediction, rounded to the nearest
    observed value. Unlike a donor's own value, that does not lean inwards where donors are scarce.

    Attributes
    ----------
    centre, density : (chains, 1), which take a prediction to its bin.
    edges : (chains, bins + 1), the donors' cumulative weight at the start of each bin, running on over the chains.
    cumulative, residuals : (chains · donors,), in the order of the bins.
    midpoints : between the observed values.
    """

    beta: Floats
    centre: Floats
    density: Floats
    edges: Floats
    cumulative: Floats
    residuals: Floats
    midpoints: Floats

    @classmethod
    def fit(cls, z: Floats, codes: Ints, weights: Floats, values: Floats) -> "Matching":
        """`codes` is (chains, rows) or (1, rows), and `values` rise."""
        (chains, size, rows), target = z.shape, values[codes]
        total = weights.sum(axis=1, keepdims=True)
        gram = weighted_gram(z, weights) + _RIDGE * total[:, :, None] * np.eye(size)
        beta = np.linalg.solve(gram, z @ (weights * target)[:, :, None]).mT
        fitted = (beta @ z)[:, 0]
        centre, bins = fitted.mean(axis=1, keepdims=True), min(rows, _MOST_BINS)
        density = bins / (2 * _REACH * fitted.std(axis=1, keepdims=True) + 1e-9)
        places, first = _bins(fitted, centre, density, bins), np.arange(chains)[:, None]
        order = (np.argsort(places, axis=1, kind="stable") + rows * first).ravel()
        sizes = np.bincount((places + (bins + 1) * first + 1).ravel(), weights.ravel(), chains * (bins + 1))
        # A bootstrap's residuals are too small by twice the share of the observations that the fit uses up.
        residuals = (target - fitted) / np.sqrt(np.maximum(1 - 2 * size / total, 0.5))
        edges, midpoints = sizes.cumsum().reshape(chains, -1), (values[1:] + values[:-1]) / 2
        return cls(beta, centre, density, edges, weights.take(order).cumsum(), residuals.take(order), midpoints)

    def draw(self, z: Floats, uniform: Floats) -> Ints:
        """(chains, rows): codes, from uniform numbers (chains, rows) or (chains, 1)."""
        fitted, (chains, edges) = (self.beta @ z)[:, 0], self.edges.shape
        places = _bins(fitted, self.centre, self.density, edges - 1) + edges * np.arange(chains)[:, None]
        low, high = self.edges.take(places), self.edges.take(places + 1)
        lacking = np.maximum(_DONORS - (high - low), 0) / 2
        low, high = np.maximum(low - lacking, self.edges[:, :1]), np.minimum(high + lacking, self.edges[:, -1:])
        donors = _places(self.cumulative, low + uniform * (high - low))
        return _places(self.midpoints, fitted + self.residuals.take(donors, mode="clip"))


def weighted_gram(z: Floats, weights: Floats) -> Floats:
    """(chains, predictors, predictors). NumPy multiplies an array by its own transpose in half the time."""
    scaled = z * np.sqrt(weights)[:, None]
    return scaled @ scaled.mT


def _places(rising: Floats, keys: Floats) -> Ints:
    """`np.searchsorted`, which is several times quicker on keys that are in order."""
    order, places = keys.argsort(axis=None), np.empty(keys.size, int)
    places[order] = rising.searchsorted(keys.take(order))
    return places.reshape(keys.shape)


def _bins(fitted: Floats, centre: Floats, density: Floats, bins: int) -> Ints:
    """As 16-bit numbers, which NumPy sorts in linear time."""
    return np.clip((fitted - centre) * density + bins / 2, 0, bins - 1).astype(np.uint16)


class Logits(NamedTuple):
    """A logistic regression of each level against all the later ones. `beta` is (chains, levels − 1, predictors)."""

    beta: Floats

    @classmethod
    def fit(cls, z: Floats, codes: Ints, weights: Floats, levels: int, start: "Logits | None" = None) -> "Logits":
        """`codes` is (chains, rows) or (1, rows). A weak prior keeps the estimates finite under separation."""
        beta = np.zeros((len(z), levels - 1, z.shape[1])) if start is None else start.beta.copy()
        for level in range(levels - 1):
            if level:
                later = np.flatnonzero((codes >= level).any(axis=0))
                z, codes = z.take(later, axis=2), codes[:, later]
                weights = weights[:, later] * (codes >= level)
            beta[:, level] = _logistic(z, codes == level, weights, beta[:, level])
        return cls(beta)

    def draw(self, z: Floats, uniform: Floats) -> Ints:
        """(chains, rows): codes, from uniform numbers (chains, rows) or (chains, 1)."""
        beyond = special.expit(-self.beta @ z).cumprod(axis=1)
        return (beyond > uniform[:, None]).sum(axis=1)


def _logistic(z: Floats, y: np.ndarray, weights: Floats, beta: Floats) -> Floats:
    """(chains, predictors): the posterior modes, by Newton's method from `beta`."""
    prior = np.append(_PRIOR_PRECISION / 16, np.full(z.shape[1] - 1, _PRIOR_PRECISION))
    for _ in range(_MOST_STEPS):
        mean = 0.5 + 0.5 * np.tanh(0.5 * beta[:, None] @ z)[:, 0]
        gradient = (z @ (weights * (y - mean))[:, :, None])[:, :, 0] - prior * beta
        information = weighted_gram(z, weights * mean * (1 - mean)) + np.diag(prior)
        step = np.linalg.solve(information, gradient[:, :, None])[:, :, 0]
        longest = np.abs(step).max(axis=1, keepdims=True)
        beta = beta + step / np.maximum(longest / 2, 1)
        if longest.max() < 0.3 or np.vecdot(step, gradient).max() < _CLOSE:
            break
    return beta
