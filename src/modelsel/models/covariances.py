"""Finite estimates of many models with their covariances, grouped by rank so that NumPy can take them at once."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from modelsel.arrays import Flags, Floats, Ints
from modelsel.models.problem import Fits, Problem
from modelsel.models.survey.sandwich import Sandwich, robust_covariance
from modelsel.threads import chunks

_NUMBERS_AT_ONCE = 4e6


class LinearFit(NamedTuple):
    """One model's estimates on the working basis.

    Attributes
    ----------
    beta : (columns,), zero where absent.
    columns : (rank,), those that were fitted.
    covariances : (forms, rank, rank), one for each form that the responses' variance may have.
    aliased : (directions, columns), the directions of β that the data cannot see.
    """

    beta: Floats
    columns: Ints
    covariances: Floats
    aliased: Floats

    def estimate(self, rows: Floats) -> Floats:
        """(2, rows): linear functions of β and their largest standard errors; NaN for one that is not estimable."""
        used = rows[:, self.columns]
        se = np.sqrt(np.maximum(np.vecdot(used @ self.covariances, used).max(axis=0), 0))
        unseen = np.abs(rows @ self.aliased.T).max(axis=1, initial=0) > 1e-6 * np.abs(rows).max(axis=1, initial=0)
        return np.where(unseen, np.nan, [rows @ self.beta, se])


class Group(NamedTuple):
    """The models of one rank: their places in a list, their columns (models, rank), and their covariances."""

    places: Ints
    columns: Ints
    covariance: Floats


def for_listing(problem: Problem, masks: Flags) -> Problem:
    """The problem, with a closer tolerance for a short list of models."""
    return problem.with_tolerance(1e-4) if len(masks) < 300 else problem


def fit_with_covariances(problem: Problem, masks: Flags, sets: Ints) -> tuple[Fits, Floats, list[Group]]:
    """The fits; their estimates, which are zero where absent; and their covariances at unit dispersion.

    A separated model gets Firth's estimates, and the information there.
    """
    close, parts, groups = for_listing(problem, masks), [], []
    for chunk in chunks(0, len(masks), _NUMBERS_AT_ONCE / (masks @ problem.space.widths).max(initial=1) ** 2):
        some = slice(chunk.start, chunk.stop)
        fits = close.fit(masks[some], sets[some], covariance=True)
        ranks, present = fits.rank, ~np.isnan(fits.coefficients)
        for rank in sorted(set(ranks.tolist())):
            places = (ranks == rank).nonzero()[0]
            columns = present[places].nonzero()[1].reshape(len(places), rank)
            covariance = fits.covariance[places, : rank**2].reshape(len(places), rank, rank)
            groups.append(Group(chunk.start + places, columns, covariance))
        parts.append(fits._replace(covariance=np.empty(0)))
    fits = Fits._make(map(np.concatenate, zip(*parts, strict=True)))
    beta, separated = np.nan_to_num(problem.finite_coefficients(fits, sets)), fits.separated
    for places, columns, covariance in groups:
        for i in separated[places].nonzero()[0]:
            model, own = places[i], beta[places[i], columns[i]]
            information = problem.information(sets[model], beta[model], columns[i], fits.alpha[model])
            information += 1e-12 * np.eye(len(own))
            covariance[i] = np.linalg.inv(information)
            fits.split[model, :2] = information[0, 0], information[0] @ own / information[0, 0]
    return fits, beta, groups


def make_robust(
    problem: Problem,
    fits: Fits,
    beta: Floats,
    groups: Iterable[Group],
    wanted: Flags | None = None,
    sets: Ints | None = None,
) -> None:
    """Replace the covariances of the models, or of the `wanted` ones, by those of the survey design.

    Each model is of the data set that `sets` names, by default the first. Imputations follow Rubin's rules, with the
    estimates of each taken as one Newton step from the pooled ones.
    """
    parts = problem.completed
    for places, columns, covariance in groups:
        for i in np.flatnonzero(~fits.failed[places] & (True if wanted is None else wanted[places])):
            model, estimates = places[i], np.full(beta.shape[1], np.nan)
            estimates[columns[i]] = beta[model, columns[i]]
            each = [Sandwich(part, 0 if sets is None else sets[model], estimates, fits.alpha[model]) for part in parts]
            within = [robust_covariance(parts[0], fit.inverse, fit.scores, fits.separated[model]) for fit in each]
            covariance[i] = np.mean(within, axis=0)
            if len(parts) > 1:
                steps = [fit.inverse @ fit.scores.sum(axis=1) for fit in each]
                covariance[i] += (1 + 1 / len(parts)) * np.cov(steps, rowvar=False)
