"""Weighted models with their estimates, on the working basis."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from modelsel.kernels.compiling import Flags, Floats, Ints
from modelsel.kernels.weighting import Weighting, describe, laplace_terms
from modelsel.models.estimates import finite_coefficients
from modelsel.models.fits import Fits, fit
from modelsel.models.problem import Problem
from modelsel.threads import chunks


class Group(NamedTuple):
    """The models of one rank: their places in the mixture, their columns (models, rank), and their covariances."""

    places: Ints
    columns: Ints
    covariance: Floats


@dataclass(frozen=True, eq=False)
class Mixture:
    """Models with their weights, estimates and covariances.

    Attributes
    ----------
    weights, dispersion : (models,). The dispersion is that of `Family.draw`, on the working scale.
    beta : (models, columns), zero where absent.
    df : of the t distribution that each model's estimates follow.
    """

    weights: Floats
    beta: Floats
    groups: tuple[Group, ...]
    dispersion: Floats
    df: float = np.inf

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
            np.add.at(second, (columns[:, :, None], columns[:, None]), weights[places, None, None] * covariance)
        return weights @ self.beta, second

    def draws(self, count: int, random: np.random.Generator) -> tuple[Ints, Floats]:
        """Models in proportion to their weights, and coefficients from each one's distribution."""
        models = np.minimum(
            np.searchsorted(self.weights.cumsum(), (np.arange(count) + 0.5) / count), len(self.weights) - 1
        )
        beta, stretch = self.beta[models], np.ones(count)
        if self.df < np.inf:
            stretch = np.sqrt((self.df - 2) / random.chisquare(self.df, count))
        for places, columns, covariance in self._pieces(1):
            drawn = np.flatnonzero(np.isin(models, places))
            root = np.linalg.cholesky(covariance + (1e-10 * np.abs(covariance) + 1e-300) * np.eye(columns.shape[1]))
            for part in chunks(0, len(drawn), 10**6 / root[0].size):
                own = np.searchsorted(places, models[drawn[part]])
                noise = root[own] @ random.standard_normal((len(own), columns.shape[1], 1))
                beta[drawn[part, None], columns[own]] += stretch[drawn[part], None] * noise[:, :, 0]
        return models, beta

    def _pieces(self, rows: int) -> Iterator[Group]:
        for group in self.groups:
            for chunk in chunks(0, len(group.places), 10**6 / (group.columns.shape[1] * rows or 1)):
                yield Group._make(array[chunk] for array in group)


class Fitted(NamedTuple):
    mixture: Mixture
    fits: Fits
    log_weights: Floats


def fit_mixture(problem: Problem, masks: Flags, weights: Floats, weighting: Weighting) -> Fitted:
    """Each model's estimates and covariance: posterior ones under a prior, and Firth's under separation."""
    family, count = problem.family, len(masks)
    fits, groups = _fit_by_rank(problem, masks)
    beta, described = np.nan_to_num(finite_coefficients(problem, fits, np.zeros(count, np.int64))), np.empty((count, 5))
    describe(weighting, problem.n, fits.misfit, fits.rank, masks.sum(axis=1), described)
    if not family.gaussian:
        shrinkage, variance = weighting.shrinkage, fits.dispersion * weighting.inflation
        described[:, 1:3] = shrinkage, shrinkage**2
        described[:, 3], described[:, 4] = shrinkage * variance, variance

    for places, columns, covariance in groups:
        for i in np.flatnonzero(fits.separated[places]):
            x, eta = problem.x[0, columns[i]], beta[places[i]] @ problem.x[0] + problem.offset
            information = problem.weights * family.information(eta, fits.alpha[places[i]])
            covariance[i] = np.linalg.inv((x * information) @ x.T + 1e-12 * np.eye(len(x)))
        if not weighting.bayesian:
            covariance *= described[places, 3, None, None]
            continue
        own = places[:, None], columns
        beta[own], information, wald = _shrink(beta[own], covariance, *described[places, 1:].T)
        if not family.gaussian:
            laplace = np.empty(len(places))
            laplace_terms(weighting, fits.separated[places], information, wald, laplace)
            described[places, 0] += laplace
    dispersion = described[:, 4] if family.scaled else fits.alpha * family.dispersions
    df = problem.n - 1 if weighting.bayesian and family.gaussian else np.inf
    return Fitted(Mixture(weights, beta, tuple(groups), dispersion, df), fits, described[:, 0])


def _fit_by_rank(problem: Problem, masks: Flags) -> tuple[Fits, list[Group]]:
    """The fits, and their covariances at unit dispersion. A short list is fitted more closely."""
    batch = problem.batch._replace(tolerance=problem.batch.tolerance * (1e-4 if len(masks) < 300 else 1))
    parts, groups = [], []
    for chunk in chunks(0, len(masks), 4e6 / (masks @ problem.space.widths).max() ** 2):
        fits = fit(batch, problem.space, masks[chunk], covariance=True)
        for rank in np.unique(fits.rank):
            places = np.flatnonzero(fits.rank == rank)
            columns = np.nonzero(~np.isnan(fits.coefficients[places]))[1].reshape(-1, rank)
            groups.append(
                Group(chunk.start + places, columns, fits.covariance[places, : rank**2].reshape(-1, rank, rank))
            )
        parts.append(fits._replace(covariance=np.empty(0)))
    return Fits._make(np.concatenate(field) for field in zip(*parts, strict=True)), groups


def _shrink(
    beta: Floats, covariance: Floats, first: Floats, second: Floats, multiplier: Floats, variance: Floats
) -> tuple[Floats, Floats, Floats]:
    """The posterior means, the information on the intercept, and the slopes' Wald statistics.

    `covariance` becomes the posterior one. The prior is flat on η at the columns' weighted means.
    """
    precision = np.linalg.pinv(covariance, rtol=1e-15, hermitian=True)
    information, intercept = precision[:, 0, 0], np.arange(beta.shape[1]) == 0
    level = ((precision[:, 0] * beta).sum(axis=1) / information)[:, None] * intercept
    slopes = beta - level
    covariance *= multiplier[:, None, None]
    covariance += np.maximum(second - first**2, 0)[:, None, None] * slopes[:, :, None] * slopes[:, None]
    covariance[:, 0, 0] += (variance - multiplier) / information
    wald = np.einsum("ma,mac,mc->m", slopes, precision, slopes)
    return level + first[:, None] * slopes, information / variance, wald / variance
