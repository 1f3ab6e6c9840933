"""The lasso, the adaptive lasso (Zou 2006) and boosting, tuned by cross-validation as in glmnet."""

import threading
from dataclasses import dataclass

import numpy as np

from modelsel.kernels.compiling import Flags, Floats, Ints
from modelsel.kernels.descent import new_quadratic
from modelsel.kernels.fitting import CONVERGED
from modelsel.kernels.lasso import BOOSTING, PENALTIES, paths
from modelsel.kernels.training import new_training
from modelsel.models.fits import Fits
from modelsel.models.problem import Problem
from modelsel.selection.leaders import SLICE
from modelsel.threads import Pool, chunks

_SPAN, _WIDE_SPAN = 1e-4, 0.01  # of the last penalty to the first: glmnet's lambda.min.ratio


@dataclass(frozen=True, eq=False)
class Validated:
    """Each data set's path, and the held-out deviance of one observation along it.

    Attributes
    ----------
    strengths, loss, loss_se : (sets, 100). Beyond the end of a path the loss is infinite.
    coefficients : (sets, 100, columns)
    """

    problem: Problem
    strengths: Floats
    coefficients: Floats
    loss: Floats
    loss_se: Floats

    def least(self) -> Ints:
        return self.loss.argmin(axis=1)

    def within_one_se(self) -> Ints:
        """The strongest penalty whose loss is within one standard error of the least."""
        limit = np.take_along_axis(self.loss + self.loss_se, self.least()[:, None], axis=1)
        return (self.loss <= limit).argmax(axis=1)

    def masks(self, steps: Ints) -> Flags:
        """The terms with an estimate other than zero at these steps, and their lower-order terms."""
        size = self.sizes(self.coefficients[np.arange(len(steps)), steps])
        return self.problem.space.complete(size > 0, -size)

    def sizes(self, coefficients: Floats) -> Floats:
        """Each term's sum of squared estimates. What rounding leaves on the copy of a column counts as zero."""
        space, size = self.problem.space, coefficients**2
        size = size if (space.widths == 1).all() else space.by_term(size)
        size[size <= 1e-24] = 0
        return size


def path_work(problem: Problem) -> float:
    """About how much work one path takes."""
    _, columns, rows = problem.x.shape
    active = min(columns, rows)
    passes, hessians, solves = (3, 1, 1) if problem.family.gaussian else (25, 6, 3)
    passes += 100 * (columns > rows)
    return rows * (passes * (2 * columns + 40) + hessians * active**2 / 4) + solves * 300 * active * (active + 40)


def cross_validate(
    problem: Problem, alpha: Floats, pool: Pool, sizes: Floats | None = None, *, boosting: bool = False
) -> Validated:
    """Penalise each term by √df, divided for the adaptive lasso by its `sizes` (sets, terms)."""
    rows, space, (sets, columns) = problem.compressed or problem, problem.space, (len(problem), problem.x.shape[1])
    assert rows.folds is not None
    split, weights = rows.folds, np.tile(rows.weights, (sets, 1))
    batch = problem.batch._replace(x=rows.x, y=rows.y, weights=weights, offset=rows.offset, alpha=alpha)
    folds = int(split.max()) + 1
    with np.errstate(divide="ignore"):
        factors = np.where(space.widths > 0, np.sqrt(space.widths), np.inf) / (
            np.ones((sets, 1)) if sizes is None else sizes
        )
    factors[:, 0] = 0
    span = BOOSTING if boosting else _WIDE_SPAN if problem.n < columns - 1 else _SPAN
    strengths, coefficients = np.zeros((sets, PENALTIES)), np.zeros((sets, PENALTIES, columns))
    sums = np.zeros((sets * folds, PENALTIES, 2))

    local = threading.local()  # Each thread keeps its scratch, since fresh memory is slow to touch.

    def follow(tasks: Ints, out: Floats | None) -> None:
        def call(chunk: range) -> None:
            place = slice(chunk.start, chunk.stop)
            if not hasattr(local, "train"):
                local.train, local.quadratic = new_training(batch, space.terms), new_quadratic(batch, space.terms)
                local.own, local.path = np.empty(PENALTIES), np.empty((1, PENALTIES, columns))
            outputs = strengths, local.own, local.path if out is None else out[place], sums[place]
            while not paths(
                batch, space.terms, local.train, local.quadratic, split, tasks[place], factors, span, *outputs
            ):
                local.quadratic = new_quadratic(batch, space.terms, 2 * len(local.quadratic.beta))

        list(pool.map(call, chunks(0, len(tasks), SLICE / path_work(rows))))

    follow(np.column_stack([np.arange(sets), np.full(sets, -1)]), coefficients)
    follow(np.column_stack(np.divmod(np.arange(sets * folds), folds)), None)
    loss, loss_se = _summarise(problem, sums.reshape(sets, folds, PENALTIES, 2))
    return Validated(
        problem, strengths, coefficients, np.where((strengths > 0) & np.isfinite(loss), loss, np.inf), loss_se
    )


def _summarise(problem: Problem, sums: Floats) -> tuple[Floats, Floats]:
    """The mean loss and its standard error: over folds, or over rows where a fold has fewer than three."""
    assert problem.folds is not None
    (sets, folds), splits = sums.shape[:2], problem.folds
    each = problem.weights * problem.x[0, 0] ** 2
    sizes = np.repeat([np.bincount(split, each, folds) for split in splits], sets // len(splits), axis=0)
    total, sizes = each.sum(), sizes[:, :, None]
    with np.errstate(all="ignore"):
        loss, by_row = np.einsum("sfp->sp", sums[..., 0]) / total, problem.n < 3 * folds
        squares = sums[..., 1].sum(axis=1) if by_row else np.einsum("sfp,sfp->sp", sums[..., 0], sums[..., 0] / sizes)
        variance = np.maximum(squares / total - loss**2, 0)
        return loss, np.sqrt(variance / ((problem.n if by_row else folds) - 1))


def adaptive_sizes(problem: Problem, full: Fits | None, alpha: Floats) -> Floats:
    """(sets, terms): the size of each term's standardised estimates in the full model, or else by ridge."""
    beta = np.full((len(problem), problem.x.shape[1]), np.nan) if full is None else full.coefficients.copy()
    if full is not None:
        beta[full.status != CONVERGED] = np.nan
    factor = problem.batch.factor
    ones = factor[:, :1] / np.linalg.norm(factor[:, :1], axis=2, keepdims=True) ** 2
    variance = (factor**2).sum(axis=2) * (ones**2).sum(axis=2) - (factor * ones).sum(axis=2) ** 2
    designs = problem.designs(np.arange(len(problem)))
    for b in np.flatnonzero(np.isnan(beta).any(axis=1)).tolist():
        beta[b] = _ridge(problem, b, designs[b], variance[designs[b]], alpha[b])
    return np.sqrt(problem.space.by_term(beta**2 * np.maximum(variance[designs], 0)))


def _ridge(problem: Problem, b: int, design: int, variance: Floats, alpha: float) -> Floats:
    """The posterior mode if the candidates together are expected to vary η as much as the noise does."""
    family, x, forced = problem.family, problem.x[design], problem.space.widths[0]
    beta = np.zeros(len(x))
    beta[0] = problem.batch.intercept[b]
    prior = np.full(len(x), 1 / family.information(beta[0] + problem.offset, alpha).mean())
    prior[:forced] *= 1e4
    prior[forced:] /= (len(x) - forced) * variance[forced:]
    for _ in range(1 if family.gaussian else 25):
        eta = beta @ x + problem.offset
        root = np.sqrt(problem.weights * family.information(eta, alpha))
        z = root * (beta @ x + (problem.y[b] - family.link.mean(eta)) / family.link.slope(eta))
        a = x * root * np.sqrt(prior)[:, None]
        if len(x) > len(z):
            solution = a @ np.linalg.solve(a.T @ a + np.eye(len(z)), z)
        else:
            solution = np.linalg.solve(a @ a.T + np.eye(len(x)), a @ z)
        step = solution * np.sqrt(prior) - beta
        reach = np.abs(step @ x).max()
        beta += step if family.gaussian else step / max(reach / 2, 1)
        if reach < 1e-3:
            break
    return beta
