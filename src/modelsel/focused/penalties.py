"""Smooth penalties on the free terms, and fits under them.

A penalty is added to half the mean deviance, on the working basis, as the lasso's is. Arrays of models are batched
over any leading axes, and `owners` (..., k) gives the term of each coefficient, with 0 for one that goes unpenalised.
"""

import math
from dataclasses import dataclass

import numpy as np

from modelsel.arrays import Flags, Floats, Ints
from modelsel.models.damped_newton import NewtonStep, damped_newton
from modelsel.models.problem import Problem

_JITTER = 1e-14  # Makes an aliased model solvable, and moves nothing that the data identify.


@dataclass(frozen=True)
class Ridge:
    """½·strength·|γ|². At strength 0 it is the ordinary fit."""

    strengths: tuple[float, ...]
    name: str | None = "ridge"

    def expand(self, beta: Floats, owners: Ints, strength: Floats) -> tuple[Floats, Floats, Floats]:
        """The penalty at β, its gradient and its Hessian."""
        weights = strength[..., None] * (owners > 0)
        return np.vecdot(weights, beta**2) / 2, weights * beta, weights[..., None] * np.eye(beta.shape[-1])

    def solve(self, information: Floats, score: Floats, owners: Ints, strength: Floats) -> tuple[Floats, Floats]:
        """The β that minimises ½·β′Jβ − h′β + the penalty, and J + P, with P the penalty's Hessian there."""
        curvature = _plus_diagonal(information, strength[..., None] * (owners > 0))
        return _solve(curvature, score), curvature


@dataclass(frozen=True)
class SmoothLasso:
    """strength·Σ √width·√(|γ|² + softness²) over the terms: the group lasso with its corner rounded."""

    strengths: tuple[float, ...]
    softness: float
    name: str = "lasso"

    def expand(self, beta: Floats, owners: Ints, strength: Floats) -> tuple[Floats, Floats, Floats]:
        """The penalty at β, its gradient and its Hessian."""
        together = (owners[..., :, None] == owners[..., None, :]).astype(float)
        widths, sizes = together.sum(axis=-1), np.sqrt(times(together, beta**2) + self.softness**2)
        weights = strength[..., None] * (owners > 0) * np.sqrt(widths) / sizes
        hessian = together * (-weights * beta / sizes**2)[..., :, None] * beta[..., None, :]
        np.einsum("...ii->...i", hessian)[...] += weights
        return np.vecdot(weights, sizes**2 / widths), weights * beta, hessian

    def solve(self, information: Floats, score: Floats, owners: Ints, strength: Floats) -> tuple[Floats, Floats]:
        """The β that minimises ½·β′Jβ − h′β + the penalty, and J + P, with P the penalty's Hessian there."""
        shape, count, k = information.shape, strength.size, score.shape[-1]
        information, strength = information.reshape(count, k, k), strength.ravel()
        score, owners = score.reshape(count, k), owners.reshape(count, k)
        curvature = np.empty(information.shape)

        def step_at(models: Ints, beta: Floats) -> NewtonStep:
            penalty, slope, hessian = self.expand(beta, owners[models], strength[models])
            own, linear = information[models], score[models]
            curvature[models] = own_curvature = _plus_diagonal(own + hessian, np.zeros(1))
            fitted = times(own, beta)
            value, gradient = np.vecdot(beta, linear - fitted / 2) - penalty, linear - fitted - slope
            step = _solve(own_curvature, gradient)
            size = np.sqrt(np.abs(np.vecdot(step, gradient)) / (np.abs(value) + self.softness**2))
            return NewtonStep(value, gradient, step, size)

        beta = damped_newton(step_at, np.zeros(score.shape), 1e-8)[0]
        return beta.reshape(shape[:-1]), curvature.reshape(shape)


Penalty = Ridge | SmoothLasso
UNPENALISED = Ridge((0.0,), None)
PENALTIES = ("ridge", "lasso")


def make_penalty(name: str, strengths: tuple[float, ...], information: float, noise: float) -> Penalty:
    """A penalty, by default with strengths from none to severe.

    `information` is the mean for an observation, so a standardised coefficient alone has the standard error
    √(noise/information). Ridge shrinks it by up to three quarters, and the lasso by up to two standard errors.
    """
    if name == "ridge":
        return Ridge(strengths or tuple(information * share for share in (0, 0.01, 0.03, 0.1, 0.3, 1, 3)))
    error = math.sqrt(noise / information)
    usual = tuple(information * error * errors for errors in (0, 0.125, 0.25, 0.5, 1, 2))
    return SmoothLasso(strengths or usual, error / 2)


@np.errstate(all="ignore")  # A trial point may lie where the likelihood is not defined.
def fit_penalised(
    problem: Problem, mask: Flags, penalty: Penalty, strengths: Floats, starts: Floats, alpha: float
) -> Floats:
    """A model's penalised coefficients (strengths, columns). A fit that diverges is left at its start."""
    if not problem.scaled and problem.fit(problem.space.smallest(1)).separated[0]:
        return starts
    places = np.flatnonzero(mask[problem.space.owners])
    owners = problem.space.owners[places]

    def step_at(fits: Ints, beta: Floats) -> NewtonStep:
        derivatives = problem.derivatives(np.zeros(len(fits), np.int64), places, beta, np.full(len(fits), alpha))
        loglik, score, information = (part / problem.total for part in derivatives)
        outside = ~np.isfinite(loglik + score.sum(axis=1) + information.sum(axis=(1, 2)))
        loglik[outside], score[outside], information[outside] = -np.inf, 0, np.eye(len(places))
        cost, slope, hessian = penalty.expand(beta, owners, strengths[fits])
        gradient = score - slope
        step = _solve(_plus_diagonal(information + hessian, np.zeros(1)), gradient)
        gain = np.vecdot(step, gradient)  # It can be negative where the likelihood is not concave.
        return NewtonStep(loglik - cost, gradient, np.sign(gain)[:, None] * step, np.sqrt(np.abs(gain)))

    found, reached = damped_newton(step_at, starts[:, places], 1e-7)
    beta = np.zeros(starts.shape)
    beta[:, places] = found
    return np.where(reached[:, None], beta, starts)


def _plus_diagonal(matrices: Floats, diagonals: Floats) -> Floats:
    return matrices + (diagonals + _JITTER * matrices[..., :1, :1].sum(axis=(-2, -1))[..., None])[..., None] * np.eye(
        matrices.shape[-1]
    )


def times(matrices: Floats, vectors: Floats) -> Floats:
    """Each matrix times its vector."""
    return (matrices @ vectors[..., None])[..., 0]


def _solve(matrices: Floats, vectors: Floats) -> Floats:
    return np.asarray(np.linalg.solve(matrices, vectors[..., None])[..., 0], np.float64)
