"""The posterior distribution of the coefficients within given models, by its mean and covariance.

A model's estimates are turned into what each term adds to those before it, in standard errors. Those are independent,
and `effect_prior` gives their moments.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from modelsel.arrays import Flags, Floats, Ints
from modelsel.models.covariances import Group, fit_with_covariances
from modelsel.models.posterior import Posterior
from modelsel.models.problem import Fits, Problem
from modelsel.selection.posterior.effect_prior import posterior_moments


class Coefficients(NamedTuple):
    """For a list of models.

    Attributes
    ----------
    mean : (models, columns), zero where absent.
    groups : with the posterior covariances.
    scale : (models,), the estimate of σ², of a Gamma's dispersion or of ĉ that they rest on.
    fits : the maximum-likelihood fits.
    """

    mean: Floats
    groups: list[Group]
    scale: Floats
    fits: Fits


def posterior_coefficients(problem: Problem, posteriors: Sequence[Posterior], masks: Flags, sets: Ints) -> Coefficients:
    """Each mask is a model of the data set that `sets` names. `posteriors` has every data set's."""
    fits, beta, groups = fit_with_covariances(problem, masks, sets)
    scale = fits.dispersion * np.array([posterior.inflation for posterior in posteriors])[sets]
    if problem.least_squares:
        scale = fits.deviance / np.maximum(problem.n - fits.rank, 1)
    turns = np.array([np.argsort(np.append(0, posterior.order)) for posterior in posteriors])[:, problem.space.owners]
    stretch = np.ones((len(problem), problem.parameters))
    for b in np.unique(sets).tolist():
        if effects := problem.design_effects(b):
            stretch[b] = np.sqrt(effects.of_parameters(problem.space.owners))
    for places, columns, covariance in groups:
        own_stretch = stretch[sets[places, None], columns]
        covariance *= own_stretch[:, :, None] * own_stretch[:, None]
        own_turns = turns[sets[places, None], columns]
        order = np.argsort(own_turns, axis=1, kind="stable")
        columns[:], rows = np.take_along_axis(columns, order, axis=1), np.arange(len(places))[:, None, None]
        ordered = covariance[rows, order[:, :, None], order[:, None]] * scale[places, None, None]
        beta[places[:, None], columns], covariance[:] = _shrink(
            beta[places[:, None], columns], ordered, np.sort(own_turns, axis=1), problem.n
        )
    return Coefficients(beta, groups, scale, fits)


def _shrink(beta: Floats, covariance: Floats, turns: Ints, n: int) -> tuple[Floats, Floats]:
    """From estimates (models, rank) to posterior moments. A column's turn is its term's, and 0 if it is forced."""
    rank = beta.shape[1]
    if not rank:
        return beta, covariance
    steady = covariance * (1 + 1e-12 * np.eye(rank))
    root = np.linalg.cholesky(steady[:, ::-1, ::-1])[:, ::-1, ::-1]  # upper triangular, with root·root′ = covariance
    effects = np.linalg.solve(root, beta[..., None])[..., 0]
    together = turns[:, :, None] == turns[:, None]
    first_column = together.argmax(axis=2)
    df = together.sum(axis=2) * (first_column == np.arange(rank)) * (turns > 0)
    moments = posterior_moments((together * effects[:, None] ** 2).sum(axis=2), df, n)
    first, second = (np.take_along_axis(moment, first_column, axis=1) for moment in moments)
    spread = together * ((second - first**2) * effects)[:, :, None] * effects[:, None] + first[..., None] * np.eye(rank)
    return (root @ (first * effects)[..., None])[..., 0], root @ spread @ root.mT


def posterior_means(problem: Problem, posteriors: Sequence[Posterior], count: int) -> Floats:
    """(sets, columns): the coefficients averaged over `count` models that stand for each posterior."""
    masks, weights = zip(*(posterior.stand_ins(count) for posterior in posteriors), strict=True)
    sizes = np.array(list(map(len, weights)))
    found = posterior_coefficients(problem, posteriors, np.concatenate(masks), np.repeat(np.arange(len(sizes)), sizes))
    return np.add.reduceat(found.mean * np.concatenate(weights)[:, None], np.cumsum(sizes) - sizes)


def draw_truths(
    problem: Problem, posterior: Posterior, models: int, count: int, random: np.random.Generator
) -> tuple[Flags, Floats]:
    """`count` models and their coefficients, drawn from `models` stand-ins given that some candidate has an effect.

    Gaussian coefficients are in units of a σ that is drawn with them.
    """
    masks, weights = posterior.with_prior(1).stand_ins(models)
    found = posterior_coefficients(problem, [posterior], masks, np.zeros(len(masks), np.int64))
    drawn, errors = random.choice(len(masks), count, p=weights), np.zeros((count, problem.parameters))
    for places, columns, covariance in found.groups:
        values, vectors = np.linalg.eigh(covariance)
        roots = vectors * np.sqrt(np.maximum(values, 0))[:, None] @ vectors.mT  # These do not depend on signs.
        for place, own, root in zip(places, columns, roots, strict=True):
            rows = np.flatnonzero(drawn == place)
            errors[rows[:, None], own] = random.standard_normal((len(rows), len(own))) @ root.T
    if not problem.least_squares:
        return masks[drawn], found.mean[drawn] + errors
    # After a perfect fit σ is rounding error, which responses drawn with it would not even show.
    estimate, df = np.sqrt(found.scale[drawn]) + 1e-9, np.maximum(problem.n - found.fits.rank[drawn], 1)
    stretch = np.sqrt(df / random.chisquare(df))
    return masks[drawn], (found.mean[drawn] / stretch[:, None] + errors) / estimate[:, None]
