"""Paths of a given length on a batch of data sets: on all the rows, and then without each fold."""

import threading
from typing import NamedTuple

import numpy as np

from modelsel.arrays import Floats, Ints
from modelsel.kernels.boosting import boosted_paths
from modelsel.kernels.descent import Quadratics, new_quadratics
from modelsel.kernels.homotopy import linear_paths, new_homotopy
from modelsel.kernels.inputs import Batch, Terms
from modelsel.kernels.lasso import LEAST_MIXING, PENALTIES, Penalty, paths
from modelsel.kernels.linalg import aligned
from modelsel.kernels.relaxing import new_refit, relax
from modelsel.kernels.screening import Screen, new_screen
from modelsel.kernels.training import Splits, new_splits, new_training
from modelsel.models.folding import FOLDS
from modelsel.models.glm.problem import GLMProblem
from modelsel.models.problem import Problem
from modelsel.models.space import Space
from modelsel.selection.search.subsets import SLICE
from modelsel.threads import Pool, chunks

GAMMAS = np.array([1, 0.75, 0.5, 0.25, 1e-5])  # As in glmnet, a trace of the lasso breaks the ties among refits.

_NUMBERS_AT_ONCE = 10**5
_MOST_NUMBERS_TOGETHER = 10**6  # in a design whose paths advance together, since each has a copy of it
_FEWEST_SCREENED = 24  # columns
_WEAKEST_SINGLE = 1e-5  # the share of the first penalty down to which single precision does not show
_NO_VARIANCE = 1e-12  # of a principal component, beside the first


class Solved(NamedTuple):
    """The paths of some data sets.

    Attributes
    ----------
    strengths : (sets, steps), zero beyond the end of a path.
    coefficients : (sets, 1, steps, columns). If relaxed, the second axis has the lasso and then its refits.
    sums : (sets, folds, 1, steps, 2), of the held-out deviances and their squares. If relaxed, for each of `GAMMAS`.
    """

    strengths: Floats
    coefficients: Floats
    sums: Floats


def path_work(problem: Problem) -> float:
    """About how much work one path takes."""
    _, columns, rows = problem.x.shape
    active = min(columns, rows)
    passes, hessians, solves = (3, 1, 1) if problem.least_squares else (25, 6, 3)
    passes += 100 * (columns > rows)
    return rows * (passes * (2 * columns + 40) + hessians * active**2 / 4) + solves * 300 * active * (active + 40)


def _is_piecewise_linear(problem: GLMProblem) -> bool:
    """Whether the lasso's path is, and can be followed on the folds' Gram matrices."""
    _, columns, rows = problem.x.shape
    long = problem.n >= max(1.5 * columns, 3 * FOLDS) and columns * max(rows, 10 * columns) <= _MOST_NUMBERS_TOGETHER
    return problem.family.gaussian and long and problem.space.widths[1:].max(initial=0) == 1


def _largest_fold(folds: Ints) -> int:
    """The most rows in a fold of any of these splits (splits, rows)."""
    return int(np.bincount((folds * len(folds) + np.arange(len(folds))[:, None]).ravel()).max())


class _Route(NamedTuple):
    """How `paths` solves: whether it screens the terms, and whether it pivots, on columns in single precision."""

    screened: bool = False
    pivoted: bool = False


def _new_scratch(
    batch: Batch, terms: Terms, together: int, slots: int, held: int, route: _Route
) -> tuple[Splits, Quadratics, Screen | None, bool | None, Floats | None]:
    """For paths that advance together, with working sets of this many slots and folds of at most `held` rows."""
    rows, slots = batch.x.shape[2], slots + -slots % 8
    return (
        new_splits(batch, terms, together, slots, held, np.float32 if route.pivoted else float),
        new_quadratics(together, slots),
        new_screen(together, terms.start, rows) if route.screened else None,
        None if route.pivoted else True,
        aligned(1, rows)[0] if route.pivoted else None,
    )


class PathSolver:
    """`alpha` (sets,) is the negative binomial's dispersion. A `relaxed` path is refitted as well.

    With `boosting` the penalty says only which terms may enter.
    """

    def __init__(
        self,
        problem: GLMProblem,
        alpha: Floats,
        penalty: Penalty,
        pool: Pool,
        *,
        relaxed: bool = False,
        boosting: bool = False,
    ) -> None:
        assert problem.folds is not None
        stops = penalty.rise < np.inf and penalty.mixing > 0 and not (relaxed or boosting)
        stops = stops and problem.folds.max() < FOLDS
        self._linear = stops and penalty.mixing == 1 and _is_piecewise_linear(problem)
        rows = problem if self._linear else problem.compressed or problem
        assert rows.folds is not None
        weights = np.tile(rows.weights, (len(problem), 1))
        self._batch = problem.batch._replace(x=rows.x, y=rows.y, weights=weights, offset=rows.offset, alpha=alpha)
        self._space, self._folds, self._work = problem.space, rows.folds, path_work(rows)
        self._penalty, self._pool, self._relaxed, self._boosting = penalty, pool, relaxed, boosting
        self._held = _largest_fold(rows.folds)
        self._together = self._linear or (stops and rows.x[0].size <= _MOST_NUMBERS_TOGETHER)
        # Rows that are pooled within folds give all the data sets the same Gram matrices, which are then kept whole.
        self._shares_hessians = problem.family.gaussian and len(rows.x) == 1 and rows.n > len(rows.counts)
        self._local = threading.local()  # Each thread keeps its scratch, since fresh memory is slow to touch.

    def solve(self, sets: Ints, steps: int) -> Solved:
        """The paths of these data sets, with at most this many penalties."""
        if self._together:
            return self._solve_together(sets, steps)
        folds, columns, relaxed = int(self._folds.max()) + 1, self._batch.x.shape[1], self._relaxed
        grid, strengths = np.zeros((len(self._batch.y), steps)), np.zeros((len(sets), steps))
        coefficients = np.zeros((2 if relaxed else 1, len(sets), steps, columns))
        sums = np.zeros((len(sets) * folds, len(GAMMAS) if relaxed else 1, steps, 2))
        whole = np.column_stack([sets, np.full(len(sets), -1)])
        held_out = np.column_stack([sets.repeat(folds), np.tile(np.arange(folds), len(sets))])
        size = min(SLICE / self._work, _NUMBERS_AT_ONCE / (steps * columns)) if relaxed else SLICE / self._work
        local = threading.local()

        def fit(chunk: range) -> None:
            place = slice(chunk.start, chunk.stop)
            self._run(whole[place], grid, strengths[place], coefficients[:, place], sums[place])

        def validate(chunk: range) -> None:
            place, kept = slice(chunk.start, chunk.stop), max(int(size), 1) if relaxed else int(self._boosting)
            if not hasattr(local, "own"):
                local.own, local.paths = np.empty((kept, steps)), np.empty((len(coefficients), kept, steps, columns))
            self._run(held_out[place], grid, local.own, local.paths, sums[place])

        list(self._pool.map(fit, chunks(0, len(whole), size)))
        grid[sets] = strengths
        list(self._pool.map(validate, chunks(0, len(held_out), size)))
        return Solved(strengths, coefficients.swapaxes(0, 1), sums.reshape(len(sets), folds, *sums.shape[1:]))

    def _solve_together(self, sets: Ints, steps: int) -> Solved:
        """Each data set's path and those of its folds advance together, until the held-out loss has risen."""
        folds, columns = np.arange(-1, self._folds.max() + 1), self._batch.x.shape[1]
        grid, strengths = np.zeros((len(self._batch.y), steps)), np.zeros((len(sets), steps))
        coefficients, sums = np.zeros((len(sets), steps, columns)), np.zeros((len(sets), len(folds), steps, 2))

        def follow(chunk: range) -> None:
            outputs = [part[chunk.start : chunk.stop] for part in (strengths, coefficients, sums)]
            tasks = np.empty((len(chunk), len(folds), 2), np.int64)
            tasks[:, :, 0], tasks[:, :, 1] = sets[chunk, None], folds
            if not (self._linear and steps == PENALTIES):
                self._follow(tasks, self._penalty, grid, *outputs)
                return
            room = new_homotopy(columns, len(folds), self._held)
            penalty = self._penalty._replace(factors=np.take(self._penalty.factors, self._space.owners, axis=1))
            linear_paths(self._batch, room, self._folds, sets[chunk], penalty, *outputs)
            for i in np.flatnonzero(outputs[0][:, 0] == 0):
                self._follow(tasks[i : i + 1], self._penalty, grid, *(part[i : i + 1] for part in outputs))

        list(self._pool.map(follow, chunks(0, len(sets), SLICE / self._work)))
        return Solved(strengths, coefficients[:, None], sums[:, 1:, None])

    def _run(self, tasks: Ints, grid: Floats, own: Floats, coefficients: Floats, sums: Floats) -> None:
        batch, (_, columns, rows) = self._batch, self._batch.x.shape
        losses = np.ascontiguousarray(sums[:, 0])
        if (self._boosting or self._relaxed) and not hasattr(self._local, "train"):
            self._local.train = new_training(batch, self._space.terms)
        if self._boosting:
            starts, factors = self._first_step(tasks)[1], self._penalty.factors
            outputs = grid, own, coefficients[0], losses
            boosted_paths(batch, self._space.terms, self._local.train, self._folds, tasks, factors, starts, *outputs)
        elif self._penalty.mixing == 0 and columns > rows:
            for i, task in enumerate(tasks):
                self._wide_ridge(task, grid, own[i : i + 1], coefficients[0, i : i + 1], losses[i])
        else:
            self._follow(tasks[:, None], self._penalty, grid, own, coefficients[0], losses[:, None])
        if self._relaxed:
            room, others = new_refit(batch, own.shape[1]), np.ascontiguousarray(sums[:, 1:])
            lassos, refits = coefficients
            relax(batch, self._local.train, room, self._folds, tasks, GAMMAS[1:], grid, own, lassos, refits, others)
            sums[:, 1:] = others
        sums[:, 0] = losses

    def _route(self, steps: int) -> _Route:
        """For paths with at most this many penalties."""
        (_, columns, rows), penalty = self._batch.x.shape, self._penalty
        wide = columns > rows - self._held
        if not (wide or (self._together and columns > _FEWEST_SCREENED and not self._shares_hessians)):
            return _Route()
        coarse = bool(penalty.span ** (steps / PENALTIES) > _WEAKEST_SINGLE)
        pivoted = coarse and wide and penalty.mixing == 1 and bool((self._space.widths[1:] == 1).all())
        # A wide ridge asks only for a first step.
        return _Route(True, pivoted) if penalty.mixing > 0 or columns > rows else _Route()

    def _follow(self, tasks: Ints, penalty: Penalty, grid: Floats, *outputs: Floats) -> None:
        batch, terms, local, route = self._batch, self._space.terms, self._local, self._route(grid.shape[1])
        (_, columns, rows), together = batch.x.shape, tasks.shape[1]
        if getattr(local, "route", None) != route:
            # No more terms than rows are active at once, and seldom do many more join the working set.
            slots = min(columns, (2 if together > 1 or route.pivoted else 4) * (rows + int(self._space.widths.max())))
            local.route, local.scratch = route, _new_scratch(batch, terms, together, slots, self._held, route)
        while True:
            splits, quadratics, screen, descends, pivots = local.scratch
            if paths(
                batch, terms, splits, quadratics, screen, descends, pivots, self._folds, tasks, penalty, grid, *outputs
            ):
                return
            slots = min(columns, 2 * splits.x.shape[1])
            local.scratch = _new_scratch(batch, terms, together, slots, self._held, route)

    def _first_step(self, tasks: Ints) -> tuple[Floats, Floats]:
        """The lasso's first penalty (tasks,), and the fit of the forced terms (tasks, columns)."""
        entry, starts = np.empty((len(tasks), 1)), np.zeros((len(tasks), 1, self._batch.x.shape[1]))
        no_grid, no_losses = np.zeros((len(self._batch.y), 1)), np.empty((len(tasks), 1, 1, 2))
        self._follow(tasks[:, None], self._penalty._replace(mixing=1.0), no_grid, entry, starts, no_losses)
        return entry[:, 0], starts[:, 0]

    def _wide_ridge(self, task: Ints, grid: Floats, own: Floats, coefficients: Floats, losses: Floats) -> None:
        """Ridge is the same on the principal components of the training rows, which are no more than those rows."""
        batch, space, (b, fold), forced = self._batch, self._space, task, self._space.widths[0]
        x, split = (shared[b * len(shared) // len(batch.y)] for shared in (batch.x, self._folds))

        entry = self._first_step(task[None])[0][0]  # This leaves the training rows' centres and scales in the scratch.
        centres, scales = self._local.scratch[0].moments[0]
        scale = (scales * np.isfinite(self._penalty.factors[b])[space.owners])[forced:]
        centre, shares = centres[forced:], batch.weights[b] * (split != fold)
        z = x[forced:] - centre[:, None]
        z *= scale[:, None]
        variances, rotation, components = _principal_components(z, shares / shares.sum())

        one = slice(b, b + 1)
        small = batch._replace(
            x=np.concatenate([x[:forced], components])[None],
            y=batch.y[one],
            weights=batch.weights[one],
            intercept=batch.intercept[one],
            alpha=batch.alpha[one],
        )
        terms = Space.of([forced] + [1] * len(variances)).terms
        # The kernel gives each component unit variance, which these factors undo.
        penalty = Penalty(np.append(0, 1 / variances)[None], 0.0, self._penalty.span, float(entry) / LEAST_MIXING)
        path = np.zeros((*own.shape, small.x.shape[1]))
        scratch = _new_scratch(small, terms, 1, small.x.shape[1], self._held, _Route())
        tasks = np.array([[[0, fold]]])
        paths(small, terms, *scratch, split[None], tasks, penalty, grid[one], own, path, losses[None, None])
        if fold < 0:
            coefficients[..., :forced] = path[..., :forced]
            coefficients[..., forced:] = path[..., forced:] @ rotation @ z.T * scale
            coefficients[..., 0] -= coefficients[..., forced:] @ centre


def _principal_components(z: Floats, shares: Floats) -> tuple[Floats, Floats, Floats]:
    """Of the centred columns `z` (columns, rows), under these shares of the rows.

    Returns their variances, the matrix R (components, rows) for which their loadings are R·z′, and their values.
    """
    products, root, used = z.T @ z, np.sqrt(shares), shares > 0
    variances, vectors = np.linalg.eigh((products * root * root[:, None])[np.ix_(used, used)])
    some = variances > _NO_VARIANCE * variances[-1]
    rotation = np.zeros((some.sum(), len(shares)))
    rotation[:, used] = (vectors[:, some] / np.sqrt(variances[some])).T * root[used]
    return variances[some], rotation, rotation @ products
