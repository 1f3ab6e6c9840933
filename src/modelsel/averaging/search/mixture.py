"""Weighted models with their estimates, on the working basis."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import special

from modelsel.arrays import Flags, Floats, Ints
from modelsel.kernels.quantiles import STRETCH, summarise_mixtures
from modelsel.models.covariances import Group
from modelsel.threads import chunks, lazy

_STEPS = np.arange(256) / 256


class Shrinkages(NamedTuple):
    """Where g has a prior, the posterior as a mixture over values of g as well as over Gaussian models.

    Attributes
    ----------
    unshrunk : the least-squares estimates, and their covariances at unit variance.
    models, weights, values, variances : (nodes,). Each node's model, its weight, g/(1 + g), and the mean of σ².
    total : the information on the intercept at unit variance.
    """

    unshrunk: "Mixture"
    models: Ints
    weights: Floats
    values: Floats
    variances: Floats
    total: float

    def marginals(self, rows: Floats) -> tuple[Floats, Floats]:
        """(nodes, rows): the means and variances of linear functions of β. The intercept is not shrunk."""
        values, flat = self.values[:, None], rows[:, 0] ** 2 / self.total
        variances = values * self.unshrunk.variances(rows)[self.models] + (1 - values) * flat
        return values * (self.unshrunk.beta @ rows.T)[self.models], self.variances[:, None] * variances

    def draws(self, count: int, random: np.random.Generator) -> tuple[Ints, Floats]:
        nodes = _systematic(self.weights, count)
        models, values = self.models[nodes], self.values[nodes, None]
        errors = self.unshrunk.errors(models, random) * np.sqrt(self.variances[nodes, None])
        errors[:, 1:] *= np.sqrt(values)
        return models, values * self.unshrunk.beta[models] + errors


@dataclass(frozen=True, eq=False)
class Mixture:
    """Models with their weights, estimates and covariances.

    Attributes
    ----------
    weights, dispersion : (models,). The dispersion is that of `Family.draw`, on the working scale.
    beta : (models, columns), zero where absent.
    df : of the t distribution that each model's estimates follow, for a given g.
    shrinkages : None unless g has a prior.
    """

    weights: Floats
    beta: Floats
    groups: tuple[Group, ...]
    dispersion: Floats
    df: float = np.inf
    shrinkages: Shrinkages | None = None

    def take(self, kept: Flags) -> "Mixture":
        """These models, with their weights as they are. It has no prior on g."""
        places, groups = kept.cumsum() - 1, []
        for group in self.groups:
            if (own := kept[group.places]).any():
                groups.append(Group(places[group.places[own]], group.columns[own], group.covariance[own]))
        return Mixture(self.weights[kept], self.beta[kept], tuple(groups), self.dispersion[kept], self.df)

    def variances(self, rows: Floats) -> Floats:
        """(models, rows): the variance of each linear function within each model."""
        variances = np.zeros((len(self.weights), len(rows)))
        for places, columns, covariance in self._pieces(len(rows)):
            used = rows.T[columns]
            variances[places] = (covariance @ used * used).sum(axis=1)
        return np.maximum(variances, 0)

    def moments(self, weights: Floats) -> tuple[Floats, Floats]:
        """Σ weight·β and Σ weight·(ββ′ + covariance)."""
        second = (self.beta.T * weights) @ self.beta
        for places, columns, covariance in self.groups:
            cells = columns[:, :, None] * len(second) + columns[:, None]
            sums = np.bincount(cells.ravel(), (weights[places, None, None] * covariance).ravel(), second.size)
            second += sums.reshape(second.shape)
        return weights @ self.beta, second

    def draws(self, count: int, random: np.random.Generator) -> tuple[Ints, Floats]:
        """Models in proportion to their weights, and coefficients from each one's distribution."""
        if self.shrinkages:
            return self.shrinkages.draws(count, random)
        models = _systematic(self.weights, count)
        return models, self.beta[models] + self.errors(models, random)

    def errors(self, models: Ints, random: np.random.Generator) -> Floats:
        """(models, columns): a draw from each of these models' distributions, less its mean."""
        errors, stretch = np.zeros((len(models), self.beta.shape[1])), np.ones(len(models))
        if self.df < np.inf:
            stretch = np.sqrt((self.df - 2) / random.chisquare(self.df, len(models)))
        for places, columns, covariance in self._pieces(1):
            drawn = np.flatnonzero(np.isin(models, places))
            root = np.linalg.cholesky(covariance + (1e-10 * np.abs(covariance) + 1e-300) * np.eye(columns.shape[1]))
            for part in chunks(0, len(drawn), 10**6 / max(root[0].size, 1)):
                own = np.searchsorted(places, models[drawn[part]])
                noise = root[own] @ random.standard_normal((len(own), columns.shape[1], 1))
                errors[drawn[part, None], columns[own]] += stretch[drawn[part], None] * noise[:, :, 0]
        return errors

    def _pieces(self, rows: int) -> Iterator[Group]:
        for group in self.groups:
            for chunk in chunks(0, len(group.places), 10**6 / (group.columns.shape[1] * rows or 1)):
                yield Group._make(array[chunk.start : chunk.stop] for array in group)


def _systematic(weights: Floats, count: int) -> Ints:
    """Places in proportion to their weights, in order."""
    return np.minimum(np.searchsorted(weights.cumsum(), (np.arange(count) + 0.5) / count), len(weights) - 1)


class Marginals:
    """The distributions of some linear functions of β, (rows, columns), within each model of a mixture."""

    def __init__(self, mixture: Mixture, rows: Floats) -> None:
        self.mixture, self.rows = mixture, rows

    @lazy
    def means(self) -> Floats:
        """(models, rows)"""
        return self.mixture.beta @ self.rows.T

    @lazy
    def variances(self) -> Floats:
        """(models, rows)"""
        return self.mixture.variances(self.rows)

    def posterior(self, level: float, threshold: Floats | float = 0.0) -> Floats:
        """(3, rows): the credible limits, and the chance of exceeding `threshold` in the models that have the term."""
        weights, df, out = self.mixture.weights, self.mixture.df, np.empty((len(self.rows), 3))
        tail = np.append(special.stdtr(df, -STRETCH * _STEPS / (1 - _STEPS)), 0)
        if shrinkages := self.mixture.shrinkages:
            weights, (means, variances) = shrinkages.weights, shrinkages.marginals(self.rows)
        else:
            means, variances = self.means, self.variances
        means, scales = (np.ascontiguousarray(part.T) for part in (means, np.sqrt(variances * (1 - 2 / df))))
        at = np.zeros(len(out)) + threshold
        summarise_mixtures(weights, means, scales, tail, (1 - level) / 2, at, np.empty((3, len(weights))), out)
        return out.T
