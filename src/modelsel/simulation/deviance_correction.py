"""The part of each fold's deviance that pooled rows lack.

It is the same for every model, but methods still see it: the one-standard-error rule reads its spread over the folds,
a lasso path ends at a share of it, and dispersions are estimated from it. So each fold gets two more rows whose
columns are all zero. Their responses bring the fold's deviance, at the true η, to a draw from the normal distribution
that a random fold of single observations would give, and its Pearson statistic to the expected one.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy import special

from modelsel.arrays import Floats
from modelsel.models.folding import FOLDS, random_folds
from modelsel.models.glm.families import Binomial
from modelsel.models.glm.problem import GLMProblem
from modelsel.models.glm.validation import unit_loss

_WEIGHTLESS = 1e-20  # A row this light and far out adds to Pearson's statistic, and not to the deviance.
_FEWEST_CONTRIBUTORS = 300  # rows that in effect make up the deviance's variance, for a fold's to be about normal
_POINTS = 400


def can_pool(problem: GLMProblem) -> bool:
    """Whether pooled rows are known to give the rates of single ones, as `benchmarks/condensed.py` checks.

    A negative binomial's likelihood needs the single counts for its α, and Gaussian rows compress exactly. Pooled Gamma
    rows have been off by 0.02.
    """
    return problem.family.name in ("binomial", "poisson")


class DevianceCorrection:
    """Draws responses on pooled rows, and adds the rows that stand for what pooling took away.

    `pooled` has the rows, whose linear predictor without effects is `baseline`.
    """

    def __init__(self, pooled: GLMProblem, baseline: Floats, dispersion: float) -> None:
        self._pooled, self._dispersion, family = pooled, dispersion, pooled.family
        self._binomial, self._precision = isinstance(family, Binomial), pooled.weights / pooled.counts
        if not self._binomial:
            self._grid = np.linspace(baseline.min() - 6, baseline.max() + 6, 80)
            self._table = np.log(_count_moments(pooled, self._grid, dispersion))
        mean, variance = self._moments(baseline[None])
        each = self._precision**2 * variance[0]
        self.normal = bool((pooled.counts @ each) ** 2 >= _FEWEST_CONTRIBUTORS * pooled.counts @ each**2)

        # A binomial deviance is linear in y, and goes below zero with it. A Poisson one rises as y falls from the mean.
        self._eta = -2.0 if self._binomial else float(np.median(pooled.offset))
        falling = np.exp(self._eta - np.append(0, np.geomspace(1e-3, 300, 10 * _POINTS)))
        self._responses = np.array([-1.0, 1.0]) if self._binomial else falling
        self._deviances = _deviance(pooled, self._responses[None], np.full((1, len(self._responses)), self._eta))[0]
        self._weight = 4 * float(pooled.weights @ mean[0]) / FOLDS / self._deviances[-1]
        extra = np.zeros(2 * FOLDS)
        self._padded = replace(
            pooled,
            x=np.pad(pooled.x, [(0, 0), (0, 0), (0, len(extra))]),
            weights=np.append(pooled.weights, np.repeat([self._weight, _WEIGHTLESS], FOLDS)),
            counts=np.append(pooled.counts, extra),
            offset=np.append(pooled.offset, extra + self._eta),
        )

    def respond(self, eta: Floats, streams: Sequence[np.random.Generator]) -> GLMProblem:
        """New data sets with folds, from linear predictors (streams, each, rows) on the pooled rows."""
        pooled, (_, each, rows) = self._pooled, eta.shape
        family, noise = pooled.family, pooled.noise(self._dispersion)
        means = family.link.mean(eta)
        y = np.concatenate([family.draw(random, mean, noise) for random, mean in zip(streams, means, strict=True)])
        folds = random_folds(np.array([random.random(rows) for random in streams]))
        normal = np.concatenate([random.standard_normal((each, FOLDS)) for random in streams])
        eta, places = eta.reshape(-1, rows), np.repeat(folds, each, axis=0) + FOLDS * np.arange(len(y))[:, None]

        def by_fold(values: Floats) -> Floats:
            return np.bincount(places.ravel(), (values * pooled.weights).ravel()).reshape(-1, FOLDS).astype(float)

        sizes, (mean, variance) = by_fold(np.ones_like(y)), self._moments(eta)
        level = (mean @ pooled.weights / pooled.total)[:, None]
        spread = (variance + (mean - level) ** 2) @ (pooled.weights * self._precision) / pooled.total
        # Pooled binomial responses carry their own part of the deviance's variance, which is left to them.
        present = by_fold(mean if self._binomial else _deviance(pooled, y, eta))
        lacking = sizes * level + np.sqrt(sizes * spread[:, None]) * normal - present
        heavy = np.interp(lacking / self._weight, self._deviances, self._responses)
        light = self._for_pearson(y, eta, heavy)
        own = np.tile(np.arange(FOLDS), (len(folds), 2))
        return replace(self._padded, y=np.hstack([y, heavy, light]), folds=np.hstack([folds, own]))

    def _for_pearson(self, y: Floats, eta: Floats, heavy: Floats) -> Floats:
        """The light rows' responses (sets, folds). Nothing reads the Pearson statistic of single trials."""
        family, weights, own = self._pooled.family, self._pooled.weights, np.array(self._eta)
        if self._binomial:
            return np.zeros_like(heavy)
        mean = family.link.mean(eta)
        expected = family.inflation(mean, self._pooled.counts, self._dispersion)
        lacking = (expected - (y - mean) ** 2 / family.variance(eta)) @ weights
        lacking -= self._weight * ((heavy - family.link.mean(own)) ** 2).sum(axis=1) / family.variance(own)
        distance = np.sqrt(np.maximum(lacking, 0) / FOLDS / _WEIGHTLESS * family.variance(own))
        return np.repeat(family.link.mean(own) + distance[:, None], FOLDS, axis=1)

    def _moments(self, eta: Floats) -> tuple[Floats, Floats]:
        """The mean of one observation's deviance (sets, rows), and the part of its variance that pooling loses."""
        family = self._pooled.family
        if self._binomial:
            return _deviance(self._pooled, family.link.mean(eta), eta), np.zeros_like(eta)
        mean, variance = (np.exp(np.interp(eta, self._grid, logs)) for logs in self._table)
        return mean, variance


def _deviance(problem: GLMProblem, y: Floats, eta: Floats) -> Floats:
    """Unit deviances, for responses and linear predictors of one shape."""
    flat = GLMProblem.plain(problem.family, problem.space, problem.x, y.reshape(1, -1))
    return unit_loss(flat, np.zeros((1, y.size)), eta.reshape(1, -1)).reshape(y.shape)


def _count_moments(problem: GLMProblem, eta: Floats, alpha: float) -> Floats:
    """(2, etas): the mean and the variance of a count's Poisson deviance, by summing over bins of its values."""
    mean = np.exp(eta)[:, None]
    deviation = np.sqrt(mean * (1 + alpha * mean))
    low = np.floor(np.maximum(mean - 8 * deviation, 0))
    width = np.ceil((mean + 8 * deviation + 20 * (1 + alpha * mean) - low) / _POINTS)
    last = low + width * np.arange(1, _POINTS + 1) - 1
    below = special.betaincc(last + 1, 1 / alpha, 1 / (1 + 1 / (alpha * mean))) if alpha else special.pdtr(last, mean)
    chances = np.diff(below, prepend=0)
    deviance = _deviance(problem, last - (width - 1) / 2, np.repeat(eta[:, None], _POINTS, axis=1))
    first = (chances * deviance).sum(axis=1)
    return np.maximum([first, (chances * (deviance - first[:, None]) ** 2).sum(axis=1)], 1e-300)
