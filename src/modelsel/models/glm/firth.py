"""Firth's estimates, which stay finite where the data are separated."""

import numpy as np

from modelsel.arrays import Floats, Ints
from modelsel.models.damped_newton import NewtonStep, damped_newton
from modelsel.models.glm.arrays import GLMArrays
from modelsel.models.problem import Fits
from modelsel.threads import chunks

_NUMBERS_AT_ONCE = 10**6
_MOST_FIRTH_STEPS = 1000
_NUDGE = 1e-5
_FEWEST_COLUMNS, _FEW_ROWS = 10, 12  # Newton's step pays with at least these columns, and at most these rows to each.
_NEAR = 0.15  # the size of a scoring step near the maximum


def finite_coefficients(problem: GLMArrays, fits: Fits, sets: Ints | None = None) -> Floats:
    """The estimates, with Firth's in place of any that diverge. By default there is one fit to each data set."""
    beta, separated = fits.coefficients.copy(), fits.separated.nonzero()[0]
    if not len(separated):
        return beta
    ranks = np.count_nonzero(~np.isnan(beta[separated]), axis=1)
    for rank in np.unique(ranks):
        alike = separated[ranks == rank]
        for chunk in chunks(0, len(alike), _NUMBERS_AT_ONCE / (rank * problem.x.shape[2])):
            models = alike[chunk]
            b, used = models if sets is None else sets[models], np.nonzero(~np.isnan(beta[models]))[1].reshape(-1, rank)
            x = problem.x[problem.designs(b)[:, None], used]
            beta[models[:, None], used] = _firth(problem, b, x, fits.alpha[models, None])
    return beta


def _firth(problem: GLMArrays, sets: Ints, x: Floats, alpha: Floats) -> Floats:
    """The maximum of ℓ + ½·log det(information), which is finite (Firth 1993). `x` is (models, rank, rows).

    There can be several maxima. Short steps that never descend keep rounding from deciding which one is reached.
    """
    shares = problem.weights / problem.weights.sum()  # so that frequencies and repeated rows start alike
    intercept = problem.family.start(problem.y[sets] @ shares, problem.offset[None] @ shares)
    beta = intercept[:, None] * (np.arange(x.shape[1]) == 0)

    def step_at(models: Ints, beta: Floats) -> NewtonStep:
        return _firth_step(problem, problem.y[sets[models]], x[models], beta, alpha[models])

    return damped_newton(step_at, beta, 1e-8, longest=1, most_steps=_MOST_FIRTH_STEPS)[0]


def _firth_step(problem: GLMArrays, y: Floats, x: Floats, beta: Floats, alpha: Floats) -> NewtonStep:
    """The scoring step. Its size is the largest change in η as a share of 1 + |η|: a row far out can move further.

    With few rows to a column the penalty bends the objective so much that scoring crawls. There Newton's step takes
    over near the maximum.
    """
    family, (_, rank, rows) = problem.family, x.shape
    eta = (beta[:, None] @ x)[:, 0] + problem.offset
    around = eta + _NUDGE * np.array([-1, 0, 1])[:, None, None]  # for derivatives in η
    information = family.information(around, alpha)
    scores = problem.weights * information * (y - family.link.mean(around)) / family.link.slope(around)
    weights, logs = problem.weights * information[1], np.log(information)
    root = np.linalg.inv(np.linalg.qr((x * np.sqrt(weights)[:, None]).mT, mode="r"))  # of the covariance
    white = root.mT @ x
    leverages, bend = weights * np.einsum("mki,mki->mi", white, white), (logs[2] - logs[0]) / (2 * _NUDGE)
    score = scores[1] + leverages * bend / 2
    step = (white @ score[:, :, None])[:, :, 0]

    def size() -> Floats:
        return np.abs((step[:, None] @ white)[:, 0] / (1 + np.abs(eta))).max(axis=1)

    if rank >= _FEWEST_COLUMNS and rows <= _FEW_ROWS * rank:
        twist = bend**2 + (logs[0] - 2 * logs[1] + logs[2]) / _NUDGE**2
        curvatures = (scores[0] - scores[2]) / (2 * _NUDGE) - leverages * twist / 2
        for m in np.flatnonzero(size() < _NEAR):
            step[m] = _newton_step(white[m], curvatures[m], weights[m] * bend[m], step[m])
    with np.errstate(divide="ignore"):
        half_deviance = family.divergence(family.link.of(y), eta, alpha) @ problem.weights
    value = -half_deviance - np.log(np.abs(root.diagonal(axis1=1, axis2=2))).sum(axis=1)
    return NewtonStep(value, (x @ score[:, :, None])[:, :, 0], (root @ step[:, :, None])[:, :, 0], size())


def _newton_step(white: Floats, curvatures: Floats, slopes: Floats, gradient: Floats) -> Floats:
    """On columns whose information is the identity. Where the objective is not concave it is the scoring step.

    The Hessian in η is −diag(`curvatures`) − ½·sᵢsⱼ·(xᵢ′xⱼ)², with s the `slopes` of the rows' weights.
    """
    coupling, sloped = np.square(white.T @ white), white * slopes
    curvature = (white * curvatures) @ white.T + sloped @ coupling @ sloped.T / 2
    try:
        np.linalg.cholesky(curvature)
    except np.linalg.LinAlgError:
        return gradient
    return np.linalg.solve(curvature, gradient).astype(float)
