"""A long table condensed to about a thousand of its rows, each counted many times, with the same information.

What a method chooses depends on the rows through the score and the information, up to terms that shrink with the
effects. So rows of like leverage are pooled, and one member stands for each pool. A row of high leverage, such as one
of a rare level, is a pool by itself. The counts are then raked until the information and the score's variance are the
table's. What is left to chance is checked on some planted effects, and where it is too far off the pools are halved,
until condensing no longer pays.

The rows themselves are never changed. Mapping them to the right Gram matrix would mix other columns into a rare
level's indicator, and once that level separates the data, its free coefficient would stand in for those columns.
"""

from dataclasses import replace

import numpy as np

from modelsel.arrays import Floats, Ints
from modelsel.models.glm.problem import GLMProblem

_FEWEST_POOLS, _POOLS_PER_COLUMN = 1000, 40
_LEAST_SAVING = 3
_TRIES = 4  # choices of the members, of which the most faithful is taken
_NOTHING = 1e-10  # as a share of the largest eigenvalue
# Limits on relative errors. `benchmarks/condensed.py` shows what they do to the rates.
_MOST_SHARED = 0.01  # in the score's variance, over all the columns: it moves every false alarm rate one way
_MOST_SCATTERED = 0.1  # in a whitened Gram matrix, for a typical column: the rates feel its square
_MOST_PLANTED = 0.15  # in a column's moments under effects, which differ between replicates and average out


def worth_condensing(problem: GLMProblem) -> bool:
    """Whether the rows are single observations, and many more than the pools would be."""
    single = problem.groups is None and problem.n == len(problem.counts)
    return single and problem.n >= _LEAST_SAVING * _fewest_pools(problem)


def condense(
    problem: GLMProblem, etas: Floats, dispersion: float, random: np.random.Generator
) -> tuple[GLMProblem, Ints] | None:
    """The fewest rows that are faithful at the linear predictors `etas`, of which the first is the baseline.

    Returns them as a problem and as places in the table, or None if it would take too many.
    """
    table, pools = _Table(problem, etas, dispersion), _fewest_pools(problem)
    while _LEAST_SAVING * pools <= problem.n:
        order, first, sizes = table.pools(pools, random)
        tries = [table.raked(order[first + random.integers(sizes)], sizes) for _ in range(_TRIES)]
        error, source, counts = min(((table.error(*one), *one) for one in tries), key=lambda scored: scored[0])
        if error <= 1:
            small = replace(
                problem,
                x=np.take(problem.x, source, axis=2),
                y=problem.y[:, source],
                weights=problem.weights[source] * counts,
                counts=counts,
                offset=problem.offset[source],
                folds=None,
            )
            return small, source
        pools *= 2
    return None


def _fewest_pools(problem: GLMProblem) -> int:
    return max(_FEWEST_POOLS, _POOLS_PER_COLUMN * problem.x.shape[1])


class _Table:
    """What the condensed rows have to match."""

    def __init__(self, problem: GLMProblem, etas: Floats, dispersion: float) -> None:
        self.problem, self.etas, self.dispersion, x = problem, etas, dispersion, problem.x[0]
        every = np.arange(problem.n)
        self.weights = self._working_weights(0, every)
        self.whiteners = [_whitener((x * own) @ x.T) for own in self.weights]
        self.moments = self._moments(every, np.ones(problem.n))

        # A row's share of the information, of the score's variance, or half that of the count: the largest decides.
        leverages = [np.einsum("ij,ij->j", white, white) / len(white) for white in self._whitened(every)]
        self.shares = np.max([*leverages[:2], leverages[2] / 2], axis=0)
        self.shares /= self.shares.sum()

    def pools(self, count: int, random: np.random.Generator) -> tuple[Ints, Ints, Ints]:
        """An order of the rows, and the start and the size in it of each of about `count` pools of like rows."""
        wanted = 2 ** np.maximum(np.rint(-np.log2(count * self.shares)), 0).astype(int)
        shuffled = random.permutation(len(wanted))
        order = shuffled[np.lexsort([key[shuffled] for key in (self.problem.weights, self.etas[0], wanted)])]
        wanted = wanted[order]
        first = np.flatnonzero((np.arange(len(order)) - np.searchsorted(wanted, wanted)) % wanted == 0)
        return order, first, np.diff(first, append=len(order))

    def raked(self, source: Ints, sizes: Ints) -> tuple[Ints, Floats]:
        """The members that remain, and whole counts for them that add up to the table's rows."""
        pooled = sizes > 1
        counts = sizes * _rake([white * np.sqrt(sizes) for white in self._whitened(source)], pooled)
        counts[pooled] *= sizes[pooled].sum() / max(counts[pooled].sum(), _NOTHING)
        counts = np.diff(np.rint(np.cumsum(counts)), prepend=0)
        return source[counts > 0], counts[counts > 0]

    def error(self, source: Ints, counts: Floats) -> float:
        """How far these rows are from the table, as a multiple of what is allowed."""
        misses = [(white * counts) @ white.T - np.eye(len(white)) for white in self._whitened(source)]
        logs = np.log(self._moments(source, counts) / self.moments)
        return max(
            abs(np.mean(logs[0, 1] - logs[0, 0])) / _MOST_SHARED,
            max(np.sqrt(np.sum(miss**2) / len(miss)) for miss in misses) / _MOST_SCATTERED,
            (np.sqrt(np.mean(logs[1:] ** 2)) + 2 * abs(logs[1:].mean())) / _MOST_PLANTED,
        )

    def _whitened(self, rows: Ints) -> list[Floats]:
        """Vectors (rank, rows) whose outer products sum over the table to the identity: for each of the two working
        weights, and for the count."""
        x = np.take(self.problem.x[0], rows, axis=1)
        white = [matrix @ x * np.sqrt(own[rows]) for matrix, own in zip(self.whiteners, self.weights, strict=True)]
        return [*white, np.full((1, len(rows)), self.problem.n**-0.5)]

    def _moments(self, rows: Ints, counts: Floats) -> Floats:
        """(etas, 2, columns): each column's information and its score's variance."""
        squares = (np.take(self.problem.x[0], rows, axis=1) ** 2 + _NOTHING) * counts
        return np.array([self._working_weights(i, rows) @ squares.T for i in range(len(self.etas))])

    def _working_weights(self, i: int, rows: Ints) -> Floats:
        """(2, rows): the information and the score's variance at `etas[i]`. Weights and overdispersion part them."""
        family, eta, weights = self.problem.family, self.etas[i, rows], self.problem.weights[rows]
        information = weights * family.information(eta)
        inflation = family.inflation(family.link.mean(eta), np.ones(len(eta)), self.dispersion)
        return np.stack([information, information * inflation * weights])


def _whitener(gram: Floats) -> Floats:
    """The map (rank, columns) that makes a Gram matrix the identity."""
    values, vectors = np.linalg.eigh(gram)
    kept = values > _NOTHING * values[-1]
    return (vectors[:, kept] / np.sqrt(values[kept])).T


def _rake(blocks: list[Floats], free: np.ndarray) -> Floats:
    """Factors for the `free` rows under which each block's (rank, rows) outer products sum to about the identity.

    This is raking (Deville and Särndal 1992) by its dual: a row's factor is the exponential of a quadratic form in
    its vectors. A ridge keeps the factors near 1 where there are almost as many conditions as rows.
    """
    from scipy import optimize

    rows, ranks = len(free), [len(block) for block in blocks]
    ridge, ends = max(ranks) ** 2 / rows, np.cumsum(np.square(ranks))[:-1]
    target = np.concatenate([np.eye(rank).ravel() for rank in ranks])

    def exponents(forms: Floats) -> Floats:
        parts = zip(np.split(forms, ends), blocks, strict=True)
        return rows * np.sum([(form.reshape(len(z), -1) @ z * z).sum(axis=0) for form, z in parts], axis=0)

    def dual(forms: Floats) -> tuple[float, Floats]:
        exponent = exponents(forms)
        held = np.minimum(exponent, 2) * free  # Past it the dual goes on as a line, so no factor is above e².
        factors = np.exp(held)
        sums = np.concatenate([((z * factors) @ z.T).ravel() for z in blocks])
        value = factors @ (1 + exponent - held) / rows - forms @ target + ridge / 2 * forms @ forms
        return value, sums - target + ridge * forms

    best = optimize.minimize(dual, np.zeros(len(target)), jac=True, method="L-BFGS-B", options={"maxiter": 60})
    return np.exp(np.minimum(exponents(best.x), 2) * free)
