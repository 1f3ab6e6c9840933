"""The lasso, ridge and their kin, and boosting, tuned by cross-validation as in glmnet.

glmnet's path can end before the held-out loss has stopped falling: beside one huge effect, on very many rows, and
often under ridge. Such a path is followed further, and the longer one is taken if its least loss is clearly lower.
But a wide table's lasso that already uses half as many columns as there are rows would only go on to fit noise.

A simulation wants only the choice, and the dense end of a path is seldom chosen. So there a path may be `brief`: it
ends once the held-out loss has risen clearly from its least. `benchmarks/brief_paths.py` compares the choices.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import TypeGuard

import numpy as np

from modelsel.arrays import Flags, Floats, Ints
from modelsel.kernels.lasso import PENALTIES, SPAN, WIDE_SPAN, Penalty
from modelsel.models.damped_newton import NewtonStep, damped_newton
from modelsel.models.general.problem import ModelProblem
from modelsel.models.glm.problem import GLMProblem
from modelsel.models.problem import Fits, Problem
from modelsel.selection.penalised.path_solver import GAMMAS, PathSolver
from modelsel.threads import SERIAL, Pool

_LONGER = (150, 225, 340, 500)  # penalties
_LONGER_BOOSTING = (130, 160, 190, 220, 250)  # records, of which every 30 multiply the iterations by about e
_CLEAR_DEVIANCE, _CLEAR_SHARE = 4.0, 0.01  # A fall is clear if it is two standard errors' worth, or 1% of the loss.
_LAST_STEPS = 5  # over which the slope at a path's end is judged
_PLAIN_EFFECT = 4  # clear falls
# The rise in held-out deviance, over the dispersion, at which a brief path ends.
_LEAST_RISE, _MOST_PLAIN_RISE, _MOST_RISE = 3.0, 4.0, 10.0
_POISSON_RISE, _LOG_LINK_RISE = 1.5, 4  # times as much. `next_stop` raises the first where counts are badly fitted.
_SATURATED = 0.5  # columns in use, to a row
_FEW_ROWS = 4  # to a column
_VAGUE = 1e4  # the prior variance of a forced column's coefficient, over that of the noise
_NEARLY_EXACT, _ROUNDING = 0.02, 1e-22  # of the loss without any candidate


@dataclass(frozen=True, eq=False)
class CrossValidatedPath:
    """Each data set's path, and the held-out deviance of one observation along it.

    Attributes
    ----------
    strengths, loss, loss_se : (sets, steps). Beyond the end of a path the strength is zero and the loss infinite.
    coefficients : (sets, steps, columns)
    relaxed : for a lasso that was refitted, the relaxed lasso's path.
    gamma : (sets,), on a relaxed lasso's path, the lasso's share in its mixture with the refits.
    """

    problem: Problem
    strengths: Floats
    coefficients: Floats
    loss: Floats
    loss_se: Floats
    relaxed: "CrossValidatedPath | None" = None
    gamma: Floats | None = None

    def last(self) -> Ints:
        return (self.strengths > 0).sum(axis=1) - 1

    def at(self, steps: Ints) -> Floats:
        """(sets, columns): the coefficients at a step of each path."""
        return self.coefficients[np.arange(len(steps)), steps]

    def least(self) -> Ints:
        return self.loss.argmin(axis=1)

    def within_one_se(self) -> Ints:
        """The strongest penalty whose loss is within one standard error of the least."""
        limit = np.take_along_axis(self.loss + self.loss_se, self.least()[:, None], axis=1)
        return (self.loss <= limit).argmax(axis=1)

    def sizes(self, coefficients: Floats) -> Floats:
        """Each term's sum of squared estimates. What rounding leaves on the copy of a column counts as zero."""
        space, size = self.problem.space, coefficients**2
        size = size if (space.widths == 1).all() else space.by_term(size)
        size[size <= 1e-24] = 0
        return size


def cross_validate(
    problem: Problem,
    alpha: Floats,
    pool: Pool,
    sizes: Floats | None = None,
    *,
    mixing: float = 1.0,
    relaxed: bool = False,
    boosting: bool = False,
    allowed: Flags | bool = True,
    brief: bool = False,
) -> CrossValidatedPath:
    """Penalise each term by √df, divided for the adaptive lasso by its `sizes` (sets, terms).

    `mixing` is the lasso's share of the penalty, and the rest is ridge's. Only the `allowed` terms (sets, terms) enter.
    A `brief` path may end soon after its least loss.
    """
    problem = problem.stacked()
    widths, sets = problem.space.widths, np.arange(len(problem))
    with np.errstate(divide="ignore"):
        factors = np.where((widths > 0) & allowed, np.sqrt(widths), np.inf) / (
            np.ones((len(sets), 1)) if sizes is None else sizes
        )
    factors[:, 0] = 0
    rise = _clear_rise(problem, adaptive=sizes is not None) if brief and _compiled(problem) else np.inf
    follow: Callable[[Ints, int], CrossValidatedPath]
    if not _compiled(problem):
        assert isinstance(problem, ModelProblem)
        follow = partial(_own_paths, problem, factors / np.sqrt(np.maximum(widths, 1)), mixing)
    else:
        penalty = Penalty(factors, mixing, WIDE_SPAN if problem.n < problem.parameters - 1 else SPAN, rise=rise)
        solver = PathSolver(problem, alpha, penalty, pool, relaxed=relaxed, boosting=boosting)
        follow = partial(_validated, problem, solver)
    best = latest = follow(sets, PENALTIES)
    gains = None if sizes is None else np.where(allowed, sizes, 0) ** 2 * _information(best, alpha)[:, None]
    for steps in _LONGER_BOOSTING if boosting else _LONGER:
        unfinished = _still_falling(latest)
        if steps == _LONGER[0]:  # A fold's path ends once it explains 99.9%, which levels the loss off too soon.
            unfinished |= latest.loss.min(axis=1) < _NEARLY_EXACT * latest.loss[:, 0]
        if gains is not None:
            unfinished |= _lacks_a_plain_effect(latest, gains[sets]) & ~_has_risen(latest, rise)
        if problem.wide and mixing == 1 and not boosting:
            unfinished &= np.count_nonzero(latest.at(latest.last()), axis=1) < _SATURATED * problem.n
        sets = sets[unfinished]
        if not len(sets):
            break
        latest = follow(sets, steps)
        least = latest.loss.min(axis=1)
        better = least + _clear_fall(problem, least) < best.loss[sets].min(axis=1)
        if better.any():
            best = _replaced(best, sets[better], latest, better)
    return best


def _compiled(problem: Problem) -> TypeGuard[GLMProblem]:
    """Whether the kernels follow the problem's paths. Otherwise its model class does."""
    return isinstance(problem, GLMProblem)


def _own_paths(problem: ModelProblem, factors: Floats, mixing: float, sets: Ints, steps: int) -> CrossValidatedPath:
    """The paths of these data sets, from their model class."""
    paths = [problem.lasso_path(b, factors[b], mixing, steps) for b in sets.tolist()]
    strengths, coefficients, loss, loss_se = map(np.array, zip(*paths, strict=True))
    return CrossValidatedPath(problem, strengths, coefficients, loss, loss_se)


def _validated(problem: GLMProblem, solver: PathSolver, sets: Ints, steps: int) -> CrossValidatedPath:
    """The paths of these data sets. If they were refitted, each is also mixed with its refits by its best γ."""
    strengths, coefficients, sums = solver.solve(sets, steps)
    loss, loss_se = _summarise(problem, sets, sums)
    loss = np.where((strengths[:, None] > 0) & np.isfinite(loss), loss, np.inf)
    path = CrossValidatedPath(problem, strengths, coefficients[:, 0], loss[:, 0], loss_se[:, 0])
    if coefficients.shape[1] == 1:
        return path
    best = np.arange(len(sets)), loss.min(axis=2).argmin(axis=1)
    gamma, lasso, refit = GAMMAS[best[1]], coefficients[:, 0], coefficients[:, 1]
    mixed = gamma[:, None, None] * lasso + (1 - gamma[:, None, None]) * refit
    return replace(path, relaxed=CrossValidatedPath(problem, strengths, mixed, loss[best], loss_se[best], gamma=gamma))


def _summarise(problem: GLMProblem, sets: Ints, sums: Floats) -> tuple[Floats, Floats]:
    """The mean loss and its standard error: over folds, or over rows where a fold has fewer than three."""
    assert problem.folds is not None
    folds, splits = sums.shape[1], problem.folds
    each = problem.weights * problem.x[0, 0] ** 2
    sizes = np.array([np.bincount(split, each, folds) for split in splits])[sets * len(splits) // len(problem)]
    total, sizes, losses = each.sum(), sizes[:, :, None, None], sums[..., 0]
    with np.errstate(all="ignore"):
        loss, by_row = np.einsum("sfgp->sgp", losses) / total, problem.n < 3 * folds
        squares = sums[..., 1].sum(axis=1) if by_row else np.einsum("sfgp,sfgp->sgp", losses, losses / sizes)
        variance = np.maximum(squares / total - loss**2, 0)
        return loss, np.sqrt(variance / ((problem.n if by_row else folds) - 1))


def _clear_fall(problem: Problem, loss: Floats) -> Floats:
    """The least fall in this held-out loss that is clear."""
    dispersion = loss if problem.scaled else np.maximum(loss, 1)
    return dispersion * min(_CLEAR_DEVIANCE / problem.total, _CLEAR_SHARE)


def _still_falling(path: CrossValidatedPath) -> Flags:
    """Whether each loss ends at about its least, and would go on to fall clearly.

    Its falls are taken to go on shrinking as the last two did, and at least as fast as the penalty.
    """
    places = np.arange(len(path.loss)), np.maximum(path.last() - _LAST_STEPS * np.arange(3)[:, None], 0)
    (loss, before, earlier), strengths = path.loss[places], path.strengths[places]
    clear, least = _clear_fall(path.problem, loss), path.loss.min(axis=1)
    with np.errstate(all="ignore"):
        fall = before - loss
        ratio = np.fmin(np.abs(fall / (earlier - before)), strengths[0] / strengths[1])
        return (fall * ratio > clear * (1 - ratio)) & (loss < least + clear) & (loss > _ROUNDING * path.loss[:, 0])


def _clear_rise(problem: GLMProblem, *, adaptive: bool) -> float:
    """The rise in the held-out deviance, over the dispersion, at which a brief path ends.

    The more terms there are, the more noise can enter before an effect that they hide, above all if its `adaptive`
    weight holds it back. With few rows to a term, the loss can fall again at the dense end. Under a log link, one row
    that is badly predicted can raise the loss for a while.
    """
    crowded = problem.n < _FEW_ROWS * problem.parameters
    rise = min(max(2 + len(problem.space) / 10, _LEAST_RISE), _MOST_RISE if adaptive or crowded else _MOST_PLAIN_RISE)
    if problem.family.link.name != "log":
        return rise
    return rise * (_LOG_LINK_RISE if problem.dispersions or crowded else _POISSON_RISE)


def _has_risen(path: CrossValidatedPath, rise: float) -> Flags:
    """Whether each path ends with a held-out deviance that is above its least by `rise` times the dispersion."""
    least, last = path.loss.min(axis=1), path.loss[np.arange(len(path.loss)), path.last()]
    dispersion = least if path.problem.scaled else np.maximum(least, 1)
    with np.errstate(invalid="ignore"):
        return (last - least) * path.problem.total > rise * dispersion


def _information(path: CrossValidatedPath, alpha: Floats) -> Floats:
    """(sets,): the mean Fisher information of an observation at the end of each path."""
    problem = path.problem
    if problem.scaled or not _compiled(problem):
        return problem.nobs / problem.n
    return (
        problem.family.information(problem.eta(path.at(path.last())), alpha[:, None]) @ problem.weights / problem.total
    )


def _lacks_a_plain_effect(path: CrossValidatedPath, gains: Floats) -> Flags:
    """Whether an adaptive lasso ends without a term that would gain much. Its loss can be flat until that enters.

    `gains` (sets, terms) is about how much each term lowers the loss.
    """
    least, absent = path.loss.min(axis=1), path.sizes(path.at(path.last())) == 0
    largest = np.where(absent, gains, 0)[:, 1:].max(axis=1, initial=0)
    return (largest > _PLAIN_EFFECT * _clear_fall(path.problem, least)) & (least > _ROUNDING * path.loss[:, 0])


def _replaced(path: CrossValidatedPath, sets: Ints, longer: CrossValidatedPath, taken: Flags) -> CrossValidatedPath:
    """`path`, with the `taken` paths of `longer` for these data sets."""
    parts = {}
    for name, beyond in {"strengths": 0, "coefficients": 0, "loss": np.inf, "loss_se": np.nan}.items():
        old, new = getattr(path, name), getattr(longer, name)
        parts[name] = merged = np.empty((len(old), *new.shape[1:]))
        merged[:, : old.shape[1]], merged[:, old.shape[1] :] = old, beyond
        merged[sets] = new if taken.all() else new[taken]
    gamma = None
    if path.gamma is not None and longer.gamma is not None:
        gamma = path.gamma.copy()
        gamma[sets] = longer.gamma[taken]
    relaxed = path.relaxed and longer.relaxed and _replaced(path.relaxed, sets, longer.relaxed, taken)
    return CrossValidatedPath(path.problem, **parts, relaxed=relaxed, gamma=gamma)


def adaptive_sizes(problem: Problem, full: Fits | None, alpha: Floats) -> Floats:
    """(sets, terms): the size of each term's standardised estimates in the full model, or else by ridge."""
    beta = np.full((len(problem), problem.parameters), np.nan) if full is None else full.coefficients.copy()
    if full is not None:
        beta[~full.converged] = np.nan
    if not _compiled(problem):
        if (unknown := np.isnan(beta).any(axis=1)).any():
            ridge = cross_validate(problem, alpha, SERIAL, mixing=0.0)
            beta[unknown] = ridge.at(np.maximum(ridge.least(), 1))[unknown]  # The first step is all zeros.
        return np.sqrt(problem.space.by_term(beta**2))
    factor, designs = problem.batch.factor, problem.designs(np.arange(len(problem)))
    ones = factor[:, 0]
    total = np.vecdot(ones, ones)[:, None]
    variance = (np.vecdot(factor, factor) - np.vecdot(factor, ones[:, None]) ** 2 / total) / total
    unknown = np.isnan(beta).any(axis=1)
    for design in np.unique(designs[unknown]).tolist():
        x, forced = problem.x[design], problem.space.widths[0]
        # The candidates together are expected to vary η as much as the noise does.
        prior = np.append(np.full(forced, _VAGUE), 1 / ((len(x) - forced) * variance[design, forced:]))
        scaled = x * np.sqrt(prior)[:, None] if len(x) > x.shape[1] else None
        kernel = None if scaled is None else scaled.T @ scaled
        for b in np.flatnonzero(unknown & (designs == design)).tolist():
            beta[b] = _ridge(problem, b, x, prior, kernel, alpha[b])
    return np.sqrt(problem.space.by_term(beta**2 * np.maximum(variance[designs], 0)))


def _ridge(problem: GLMProblem, b: int, x: Floats, prior: Floats, kernel: Floats | None, alpha: float) -> Floats:
    """The posterior mode under normal priors, whose variances are given as multiples of that of the noise in η.

    With more columns than rows it is found from the `kernel`, which is x′·diag(prior)·x.
    """
    family, beta = problem.family, np.zeros(len(x))
    beta[0] = problem.batch.intercept[b]
    noise = 1 / family.information(beta[0] + problem.offset, alpha).mean()
    prior = noise * prior

    def step_at(_: Ints, points: Floats) -> NewtonStep:
        beta, y, eta = points[0], problem.y[b], points[0] @ x + problem.offset
        root = np.sqrt(problem.weights * family.information(eta, alpha))
        residuals = root * (y - family.link.mean(eta)) / family.link.slope(eta)
        z = root * (eta - problem.offset) + residuals
        if kernel is None:
            a = x * root * np.sqrt(prior)[:, None]
            mode = np.sqrt(prior) * np.linalg.solve(a @ a.T + np.eye(len(x)), a @ z)
        else:
            mode = prior * (x @ (root * np.linalg.solve(noise * kernel * root * root[:, None] + np.eye(len(z)), z)))
        step, shrinkage = mode - beta, beta / np.where(prior > 0, prior, np.inf)
        with np.errstate(divide="ignore"):
            halves = family.divergence(family.link.of(y), eta, 1.0 if family.scaled else alpha)
        value = -halves @ problem.weights - beta @ shrinkage / 2
        size = 0.0 if family.gaussian else np.abs(step @ x).max()
        return NewtonStep(np.array([value]), (x @ (root * residuals) - shrinkage)[None], step[None], np.array([size]))

    return damped_newton(step_at, beta[None], 1e-3, longest=2, most_steps=25)[0][0]
