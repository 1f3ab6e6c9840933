"""Fit many models of one data set, given which parameters each has."""

from typing import NamedTuple

import numpy as np

from modelsel.arrays import Flags, Floats, Ints
from modelsel.kernels.fitting import CONVERGED
from modelsel.models import newton
from modelsel.models.interface import Model
from modelsel.models.space import Space

_PINNED = 0.5  # a standard error, in units of a row's log density


class Quadratic(NamedTuple):
    """The expansion of the log-likelihood about the full model's estimates, with information·estimates."""

    information: Floats
    target: Floats

    @classmethod
    def of(cls, model: Model, present: Flags) -> "Quadratic | None":
        """None unless the fit of the `present` parameters (1, parameters) converges and pins down all that may diverge.

        Otherwise a likelihood can have one maximum on the boundary and another inside, and only cold starts will do.
        """
        places = places_of(present)
        full = newton.maximise(model, places, tolerance=1e-3)
        if full.status[0] != CONVERGED:
            return None
        if loose := list(model.may_diverge):
            variances = covariances_of(full.information)[0].diagonal()[loose] * model.sensitivities[loose] ** 2
            if not ((variances > 0) & (variances < _PINNED**2)).all():
                return None
        # The last place, which the padding reads, stays zero.
        information, estimates = np.zeros((present.size + 1, present.size + 1)), np.zeros(present.size + 1)
        information[places.T, places], estimates[places[0]] = full.information[0], full.values[0]
        return cls(information, information @ estimates)

    def maxima(self, places: Ints) -> Floats:
        """(models, k): its maximum over each model's parameters, from which a fit takes few steps."""
        return newton.newton_steps(self.target[places], self.information[places[:, :, None], places[:, None]])[0]


def places_of(present: Flags) -> Ints:
    """(models, k): the places of each model's parameters, padded with −1."""
    ranks = present.sum(axis=1)
    places = np.full((len(present), ranks.max(initial=0)), -1)
    places[np.arange(places.shape[1]) < ranks[:, None]] = present.nonzero()[1]
    return places


def covariances_of(information: Floats) -> Floats:
    """The inverses of (models, k, k), with ones on the diagonal in the padding."""
    return np.asarray(np.linalg.inv(_regular(information)), float)


def wald_statistics(space: Space, present: Flags, values: Floats, covariance: Floats) -> Floats:
    """(models, terms), from the estimates (models, k) of the `present` parameters and their covariances."""
    squares, ranks = np.zeros(present.shape), present.sum(axis=1)
    squares[present] = (values**2 / np.einsum("mkk->mk", covariance))[np.arange(values.shape[1]) < ranks[:, None]]
    statistics, positions = space.by_term(squares), np.maximum(present.cumsum(axis=1) - 1, 0)
    models = np.arange(len(present))[:, None, None]
    for terms, own in space.by_width(least=2):
        width = own.shape[1]
        used, at = present[:, own], positions[:, own]  # (models, terms, width)
        blocks = covariance[models[..., None], at[..., None], at[:, :, None]] * (used[..., None] & used[:, :, None])
        estimates = (values[models, at] * used).reshape(-1, width)
        solved = newton.newton_steps(estimates, _regular(blocks.reshape(-1, width, width)))[0]
        statistics[:, terms] = np.vecdot(estimates, solved).reshape(len(present), -1)
    return statistics


def _regular(matrices: Floats) -> Floats:
    """With a one in place of each zero on the diagonal, and a trace more on the rest of it."""
    matrices = np.where(np.isfinite(matrices), matrices, 0.0)
    diagonal = np.einsum("mkk->mk", matrices)
    diagonal += 1e-13 * diagonal + (diagonal == 0)
    return matrices
