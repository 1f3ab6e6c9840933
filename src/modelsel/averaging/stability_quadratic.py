"""Resamples of a very long table, without touching its rows again.

Where no row has any influence, a resample's likelihood is a quadratic with the table's own information, and its score
is a sum of so many small parts that it is normal. Each resample is then least squares on as many rows as parameters.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from modelsel.arrays import Flags, Floats
from modelsel.models.criteria import InformationCriterion
from modelsel.models.fits import fit_full
from modelsel.models.glm.families import GAUSSIAN
from modelsel.models.glm.problem import GLMProblem
from modelsel.models.problem import ROW_SCORES, Problem
from modelsel.selection.fit_cache import FitCache, Method
from modelsel.selection.search.subsets import SLICE

FEWEST_ROWS = 100_000

_MOST_INFLUENCE = 0.002  # the squared number of standard errors by which one row moves an estimate
_MOST_PARAMETERS = 200
_RESIDUAL = 1e3  # so large a sum of squares, in units of the weight, that its logarithm is a straight line


@dataclass(frozen=True, eq=False)
class QuadraticResamples:
    """The full model's `estimates`, a `root` of its information, and a root of the variance of root⁻¹·score."""

    problem: Problem
    estimates: Floats
    root: Floats
    spread: Floats

    @classmethod
    def of(cls, problem: Problem, method: Method) -> Self | None:
        """None unless a criterion chooses on many single, independent rows, whose model has no dispersion."""
        long = len(problem.counts) == problem.n >= FEWEST_ROWS and problem.parameters <= _MOST_PARAMETERS
        plain = ROW_SCORES in problem.abilities and not (problem.dispersions or problem.survey)
        criterion = isinstance(method.criterion, InformationCriterion) and method.criterion.measure == "likelihood"
        if not (long and plain and criterion and len(problem.completed) == 1):
            return None
        full = fit_full(problem)
        if full is None or not full.converged[0] or full.rank[0] < problem.parameters:
            return None
        estimates, every = full.coefficients[0], np.arange(problem.parameters)
        root = np.linalg.cholesky(problem.information(0, estimates, every))
        scores = np.linalg.inv(root) @ problem.row_scores(0, estimates, every)
        if np.einsum("ji,ji->i", scores, scores).max() > _MOST_INFLUENCE:
            return None
        return cls(
            problem, estimates, np.asarray(root, float), np.asarray(np.linalg.cholesky(scores @ scores.T), float)
        )

    def draw(self, streams: list[np.random.Generator]) -> Floats:
        """(resamples, parameters): root⁻¹·score, scaled to the whole table. Half samples vary as bootstraps do."""
        return np.array([random.standard_normal(len(self.root)) for random in streams]) @ self.spread.T

    def choose(self, scores: Floats, share: float, method: Method, effort: float) -> tuple[Flags, Floats]:
        """The chosen models and their estimates, on resamples with these scores and this `share` of the rows."""
        (count, k), x = scores.shape, np.pad(self.root, ((0, 0), (0, 1)))[None]
        # The score is the total weight times the log of the sum of squares, and must fall as the deviance does.
        weights = np.full(k + 1, share * _RESIDUAL)
        rest = np.sqrt(weights[0] * self.root[0, 0] ** 2 / share)
        y = np.column_stack([self.estimates @ self.root + scores, np.full(count, rest)])
        counts = np.append(np.ones(k), int(share * self.problem.n) - k)
        batch = GLMProblem(GAUSSIAN, self.problem.space, x, y, weights, counts, np.zeros(k + 1))
        masks = method.choose(FitCache(batch, [method], "branch-and-bound", SLICE * effort)).masks
        return masks, np.nan_to_num(batch.fit(masks, np.arange(count)).coefficients)
