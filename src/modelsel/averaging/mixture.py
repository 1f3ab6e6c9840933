"""Weighted models with their estimates, on the working basis, and the way from there to the user's columns."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from modelsel.data import Encoder
from modelsel.kernels.compiling import Flags, Floats, Ints
from modelsel.kernels.weighting import Weighting, describe
from modelsel.models.basis import standardise
from modelsel.models.estimates import finite_coefficients
from modelsel.models.families import Family
from modelsel.models.fits import Fits, fit
from modelsel.models.problem import Problem
from modelsel.models.regression import Regression
from modelsel.threads import chunks


@dataclass(frozen=True, eq=False)
class Coordinates:
    """A row of the working basis is [1, (x − centre)·transform], and η is level + scale·(row·β) + offset."""

    encoder: Encoder
    family: Family
    names: tuple[str, ...]
    terms: tuple[int, ...]
    centre: Floats
    transform: Floats
    level: float
    scale: float

    def coefficient_rows(self) -> tuple[Floats, Floats]:
        """The linear functions of β that are the user's coefficients, and their constants."""
        rows = np.zeros((1 + len(self.centre), 1 + self.transform.shape[1]))
        rows[0, 0], rows[0, 1:], rows[1:, 1:] = 1, -self.centre @ self.transform, self.transform
        return self.scale * rows, self.level * (np.arange(len(rows)) == 0)

    def prediction_rows(self, new: Any) -> tuple[Floats, Floats, pd.Index]:
        """The same for η at new rows."""
        x, offset, index = self.encoder.encode(new, self.terms)
        return (
            self.scale * np.column_stack([np.ones(len(x)), (x - self.centre) @ self.transform]),
            self.level + offset,
            index,
        )


def coordinates(regression: Regression) -> Coordinates:
    design, problem = regression.design, regression.problem
    terms = regression.positions(np.ones(len(problem.space), bool))
    columns = np.array(
        [column for term in terms for column in range(len(design.columns))[design.terms[term].columns]], int
    )
    owner = np.repeat(terms, [design.terms[term].columns.stop - design.terms[term].columns.start for term in terms])
    x = design.matrix.T[columns]
    centre, deviation = standardise(x, problem.weights)
    transform = np.zeros((len(columns), problem.x.shape[1]))
    for t, block in enumerate((regression.forced, *regression.candidates)):
        sources = np.isin(owner, [other for term in block for other in (term, *design.terms[term].lower)])
        own = slice(max(problem.space.start[t], 1), problem.space.start[t + 1])
        transform[sources, own] = np.linalg.lstsq(x[sources].T, problem.x[0, own].T, rcond=1e-12)[0]
    transform = transform[:, 1:] / np.where(deviation > 0, deviation, np.inf)[:, None]
    names = ("Intercept", *(design.columns[column] for column in columns))
    return Coordinates(
        design.encoder, problem.family, names, tuple(terms), centre, transform, regression.centre, regression.scale
    )


class Group(NamedTuple):
    """The models of one rank: their places in the mixture, their columns (models, rank), and their covariances."""

    places: Ints
    columns: Ints
    covariance: Floats


@dataclass(frozen=True, eq=False)
class Mixture:
    """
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
            ridge = 1e-12 * covariance * np.eye(columns.shape[1]) + 1e-300 * np.eye(columns.shape[1])
            root = np.linalg.cholesky(covariance + ridge)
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
    parts = [
        _fit_some(problem, masks[chunk], weighting)
        for chunk in chunks(0, len(masks), 4e6 / (masks @ problem.space.widths).max() ** 2)
    ]
    starts = np.cumsum([0, *(len(beta) for _, _, beta, _, _ in parts)])
    groups = tuple(
        group._replace(places=group.places + start)
        for part, start in zip(parts, starts, strict=False)
        for group in part[4]
    )
    fits = Fits._make(np.concatenate(field) for field in zip(*(part[0] for part in parts), strict=True))
    log_weights, beta, dispersion = (np.concatenate([part[i] for part in parts]) for i in (1, 2, 3))
    df = problem.n - 1 if weighting.bayesian and problem.family.gaussian else np.inf
    return Fitted(Mixture(weights, beta, groups, dispersion, df), fits, log_weights)


def _fit_some(problem: Problem, masks: Flags, weighting: Weighting) -> tuple[Fits, Floats, Floats, Floats, list[Group]]:
    batch, family, sets = problem.batch, problem.family, np.zeros(len(masks), np.int64)
    fits = fit(
        batch._replace(tolerance=batch.tolerance * (1e-4 if len(masks) < 300 else 1)),
        problem.space,
        masks,
        covariance=True,
    )
    beta, groups, described = np.nan_to_num(finite_coefficients(problem, fits, sets)), [], np.empty((len(masks), 5))
    describe(weighting, problem.n, fits.misfit, fits.rank, masks.sum(axis=1), described)
    log_weights, first, second, multiplier, variance = described.T
    if not family.gaussian:
        variance = fits.dispersion * weighting.inflation
        first, second, multiplier = np.full(
            (3, len(masks)), [[weighting.shrinkage], [weighting.shrinkage**2], [weighting.shrinkage]]
        )
        multiplier = multiplier * variance

    for rank in np.unique(fits.rank):
        places = np.flatnonzero(fits.rank == rank)
        columns = np.nonzero(~np.isnan(fits.coefficients[places]))[1].reshape(-1, rank)
        covariance, own = fits.covariance[places, : rank**2].reshape(-1, rank, rank), beta[places[:, None], columns]
        for i in np.flatnonzero(fits.separated[places]):
            x = problem.x[0, columns[i]]
            information = problem.weights * family.information(own[i] @ x + problem.offset, fits.alpha[places[i]])
            covariance[i] = np.linalg.pinv((x * information) @ x.T, hermitian=True)
        if weighting.bayesian:  # The prior is flat on the linear predictor at the columns' weighted means.
            precision = np.linalg.inv(covariance)
            level = (precision[:, 0] * own).sum(axis=1) / precision[:, 0, 0]
            own[:, 0] -= level
            if not family.gaussian:
                wald = np.einsum("ma,mac,mc->m", own, precision, own) / variance[places]
                log_weights[places] -= (
                    np.log(precision[:, 0, 0] / variance[places]) + (1 - weighting.shrinkage) * wald
                ) / 2
            beta[places] *= first[places, None]
            beta[places, 0] += (1 - first[places]) * level
        covariance *= multiplier[places, None, None]
        if weighting.bayesian:
            covariance += (second - first**2)[places, None, None] * own[:, :, None] * own[:, None]
            covariance[:, 0, 0] += (variance - multiplier)[places] / precision[:, 0, 0]
        groups.append(Group(places, columns, covariance))
    dispersion = variance if family.scaled else fits.alpha * family.dispersions
    return fits._replace(covariance=np.empty((0, 0))), log_weights, beta, dispersion, groups
