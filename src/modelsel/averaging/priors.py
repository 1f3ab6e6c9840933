"""From a criterion, or from a prior on the coefficients, to each model's weight."""

import math
from collections.abc import Callable

import numpy as np
from scipy import special

from modelsel import options
from modelsel.errors import DataError, OptionError
from modelsel.kernels.compiling import Floats
from modelsel.kernels.weighting import Weighting
from modelsel.models.criteria import Penalised, per_parameter
from modelsel.models.problem import Problem
from modelsel.models.scoring import scoring

_POINTS = 200

# The log density of log g, given n (Liang et al. 2008; hyper-g with a = 3).
MIXTURES: dict[str, Callable[[Floats, int], Floats]] = {
    "hyper-g": lambda t, n: math.log(0.5) + t - 1.5 * np.logaddexp(0, t),
    "zellner-siow": lambda t, n: math.log(n / (2 * math.pi)) / 2 - t / 2 - n / 2 * np.exp(-t),
}
PRIORS = ("g", "laplace", *MIXTURES)


def criterion_weighting(problem: Problem, criterion: Penalised, dispersion: Floats, by_size: Floats) -> Weighting:
    logged, scales, penalties = scoring(problem, [criterion], dispersion)
    return Weighting(
        logged=bool(logged[0]),
        scale=float(scales[0, 0]),
        shift=0.0,
        by_rank=-penalties[0, 0] / 2,
        by_size=by_size,
        shrinkage=1.0,
        bayesian=False,
        total=problem.total,  # A Gaussian response has been given unit variance.
        inflation=float(dispersion[0]) if criterion.measure == "quasi" else 1.0,
        information=float(problem.weights @ problem.family.information(problem.batch.intercept[0] + problem.offset)),
        table=np.empty((3, 0, 0)),
        spacing=1.0,
    )


def choose_g(problem: Problem, g: float | str | None) -> float:
    """A number; "uip", the default, for n; or "bric" for the larger of n and the squared number of columns."""
    if g is None or isinstance(g, str):
        return float(
            options.lookup("g", g or "uip", {"uip": problem.n, "bric": max(problem.n, (problem.x.shape[1] - 1) ** 2)})
        )
    return options.number("g", g, 0, 1e30, strict=True)


def prior_weighting(problem: Problem, name: str, g: float, by_size: Floats) -> Weighting:
    """Zellner's g-prior on every coefficient but the intercept, with g fixed or itself given a prior.

    If Gaussian, the log weight less the model prior is the log Bayes factor against the intercept alone.
    """
    n, flat = problem.n, criterion_weighting(problem, per_parameter(0), np.ones(1), by_size)
    slopes = np.arange(len(flat.by_rank)) - 1
    fixed = flat._replace(by_rank=flat.by_rank - slopes / 2 * math.log1p(g), shrinkage=g / (1 + g), bayesian=True)
    if not problem.family.gaussian:
        if name in MIXTURES:
            raise OptionError(f"{name} is for a Gaussian response. Use by='g', which takes Laplace's approximation.")
        return fixed
    if n < 4:
        raise DataError("Posterior deviations need at least four observations.")
    if name not in MIXTURES:
        level = (n - 1) / 2 * (math.log1p(1 / g) + math.log(flat.total))
        return fixed._replace(scale=n - 1.0, shift=flat.total / g, by_rank=fixed.by_rank + level)
    least = max(
        problem.batch.floor[0], 0 if problem.wide else problem.batch.target[0, -1] ** 2 * (n > problem.x.shape[1] + 1)
    )
    table, spacing = _integrate(MIXTURES[name], n, np.isfinite(flat.by_rank), max(math.log(flat.total / least), 1 / n))
    level = (n - 1) / 2 * math.log(flat.total)
    return fixed._replace(scale=n - 1.0, by_rank=flat.by_rank + level, table=table, spacing=spacing)


def _integrate(
    density: Callable[[Floats, int], Floats], n: int, eligible: np.ndarray, deepest: float
) -> tuple[Floats, float]:
    """`Weighting.table`, by the trapezoid rule in log g, which for so smooth an integrand is exact to rounding."""
    places, spacing = np.linspace(0, math.log1p(n * deepest), _POINTS, retstep=True)
    depth, step = np.expm1(places)[:, None] / n, min(0.4, 1 / math.sqrt(eligible.sum() + 1))
    t = np.arange(-25, math.log(n) + deepest + 35, step)
    shrinkage, log_1_g = special.expit(t), np.logaddexp(0, t)
    common = density(t, n) + math.log(step) + (n - 1) / 2 * (log_1_g - np.logaddexp(depth, t))
    table = np.zeros((3, len(eligible), _POINTS))
    for rank in np.flatnonzero(eligible):
        terms = common - (rank - 1) / 2 * log_1_g
        top = terms.max(axis=1, keepdims=True)
        mass = np.exp(terms - top)
        whole = mass.sum(axis=1)
        table[:, rank] = top[:, 0] + np.log(whole), mass @ shrinkage / whole, mass @ shrinkage**2 / whole
    return table, float(spacing)
