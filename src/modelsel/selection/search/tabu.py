"""A quick search of simulated data sets, which need the best models and no proof that they are the best."""

import numpy as np

from modelsel.arrays import Ints
from modelsel.kernels.best_models import BestModels
from modelsel.kernels.tabu import new_tabu, search
from modelsel.kernels.workspace import new_workspace
from modelsel.models.glm.problem import GLMProblem, as_glm
from modelsel.models.problem import Problem
from modelsel.selection.search.subsets import SubsetSearch

_FEW_TERMS, _FEW_GAUSSIAN_TERMS = 9, 30  # Up to so many, a proof is about as quick.
_MOST_COLUMNS = 500
_INDEPENDENT = 1e-6  # the least share of a column's sum of squares that those before it must leave
_PATIENCE = 20


def suits_tabu(problem: Problem) -> bool:
    """Whether a tabu search can take the place of branch and bound, and saves time."""
    if not isinstance(problem, GLMProblem) or problem.survey or problem.wide or problem.parameters > _MOST_COLUMNS:
        return False
    space, few = problem.space, _FEW_GAUSSIAN_TERMS if problem.least_squares else _FEW_TERMS
    if len(space) - 1 <= few or space.linked or not space.widths.all():
        return False
    factor = problem.batch.factor
    left = np.asarray(np.linalg.qr(factor.mT, mode="r")).diagonal(axis1=1, axis2=2) ** 2
    return left.shape[1] == problem.parameters and bool((left > _INDEPENDENT * np.vecdot(factor, factor)).all())


def tabu_search(subsets: SubsetSearch) -> Ints:
    """Search every data set, and return those on which the approximation did not hold.

    The others count as finished, though nothing is proved of them.
    """
    problem, sets = as_glm(subsets.problem), np.arange(len(subsets.problem))
    batch, terms, report = problem.batch, problem.space.terms, np.empty((len(sets), 2), np.int64)
    grams = batch.factor @ batch.factor.mT

    def call(best_models: BestModels, place: slice) -> None:
        scratch = new_tabu(batch, terms, best_models.penalties.shape[2])
        search(batch, terms, new_workspace(batch, terms), best_models, grams, _PATIENCE, scratch, report[place])

    subsets.run(sets, tabu_work(problem), call)
    subsets.work += report[:, 0]
    subsets.exact[:] = report[:, 1]
    return sets[~subsets.exact]


def tabu_work(problem: Problem) -> float:
    """About how much work one data set takes."""
    return 4 * problem.fit_work(problem.parameters) + 10 * _PATIENCE * problem.parameters**2
