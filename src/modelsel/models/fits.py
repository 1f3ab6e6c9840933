"""Fit given models to the data sets of a problem."""

from typing import NamedTuple

import numpy as np

from modelsel.kernels.compiling import Flags, Floats, Ints
from modelsel.kernels.fitting import SEPARATED
from modelsel.kernels.inputs import Batch
from modelsel.kernels.likelihoods import GAUSSIAN
from modelsel.kernels.wald import fit_models
from modelsel.kernels.workspace import new_workspace
from modelsel.models.problem import Problem
from modelsel.models.space import Space


class Fits(NamedTuple):
    """
    Attributes
    ----------
    misfit, status : (models,)
    coefficients : (models, columns), NaN where a column is absent or aliased.
    df : (models, terms), the rank that each term adds to those before it.
    wald : (models, terms), each term's Wald statistic at unit dispersion, if asked for.
    covariance : of the last model's estimates at unit dispersion, flat, if the statistics were asked for.
    """

    misfit: Floats
    status: Ints
    coefficients: Floats
    df: Ints
    wald: Floats
    covariance: Floats

    @property
    def rank(self) -> Ints:
        return self.df.sum(axis=1)

    @property
    def separated(self) -> Flags:
        return self.status == SEPARATED


def fit(batch: Batch, space: Space, masks: Flags, sets: Ints | None = None, *, wald: bool = False) -> Fits:
    """Fit each mask to its data set, which by default is the first."""
    count, workspace = len(masks), new_workspace(batch, space.terms)
    k = len(workspace.stack.columns) if wald else 0
    fits = Fits(
        misfit=np.empty(count),
        status=np.empty(count, np.int64),
        coefficients=np.full((count, batch.x.shape[1]), np.nan),
        df=np.zeros(masks.shape, np.int64),
        wald=np.zeros(masks.shape),
        covariance=np.empty(k * k),
    )
    sets = np.zeros(count, np.int64) if sets is None else sets
    fit_models(
        batch,
        space.terms,
        workspace,
        sets,
        np.ascontiguousarray(masks),
        fits.covariance,
        np.empty((k, k)),
        fits[:5],
    )
    return fits


def added_ranks(problem: Problem, masks: Flags, sets: Ints | None = None) -> Ints:
    """`Fits.df`, without the cost of a fit."""
    return fit(problem.batch._replace(likelihood=GAUSSIAN), problem.space, masks, sets).df


def without_idle_terms(problem: Problem, masks: Flags) -> Flags:
    """Each data set's model, less the terms that can leave it at no loss of rank, the last first."""
    space, masks = problem.space, masks.copy()
    ranks = added_ranks(problem, masks, np.arange(len(masks))).sum(axis=1)
    suspect = ranks < masks @ np.maximum(space.widths, 1)
    for term in np.flatnonzero(masks[suspect].any(axis=0))[:0:-1]:
        sets = np.flatnonzero(suspect & masks[:, term] & ~space.needed(masks)[:, term])
        trial = masks[sets] & (np.arange(len(space)) != term)
        masks[sets, term] = added_ranks(problem, trial, sets).sum(axis=1) < ranks[sets]
    return masks
