"""How much work the methods get on a simulated data set, and how many replicates go in a batch."""

from collections.abc import Sequence
from dataclasses import replace

from modelsel import options
from modelsel.arrays import Floats
from modelsel.models.folding import FOLDS
from modelsel.models.problem import LASSO, Problem
from modelsel.selection.fit_cache import FitCache, Method
from modelsel.selection.penalised.path_solver import path_work
from modelsel.selection.search.screened import suits_screening
from modelsel.selection.search.subsets import SLICE
from modelsel.selection.search.tabu import suits_tabu, tabu_work

_BATCH_WORK = 8 * SLICE
_BRIEF = 0.25  # the share of a lasso's work that is left when its path ends early
_BATCH_NUMBERS = 2 * 10**6
# The searches of a wide table take many short steps, and a batch shares what Python adds to each.
_FEWEST_WIDE, _SMALL_DESIGN = 5, 5 * 10**5


class Budget:
    """It follows from the shape of the data alone, so a method's results do not depend on its competitors' cost.

    Attributes
    ----------
    search_work : the most that a search of one data set gets.
    proof_work : about what branch and bound takes of that.
    lasso_work, overhead : what a replicate's lassos take, and what driving its fits from Python adds.
    quick : whether a quick search takes the place of branch and bound, as it may if asked for.
    batch : how many replicates go together.
    """

    def __init__(self, sample: Problem, effort: float, *, quick: bool = False) -> None:
        columns, rows, terms = sample.parameters, len(sample.counts), len(sample.space)
        full_fit = sample.fit_work(min(columns, rows))
        self.search_work = options.effort(effort) * max(SLICE, min(100 * full_fit, 10 * SLICE))
        self.lasso_work = 4 * (FOLDS + 1) * path_work(sample) if LASSO in sample.abilities else 0.0
        self.overhead = 2 * terms * sample.step_work(min(columns, rows))
        self.quick = quick and (suits_tabu(sample) or suits_screening(sample))
        self.proof_work = min(self.search_work, full_fit * terms * 1.2 ** min(terms, 100))
        work = _BRIEF * self.lasso_work + self.overhead + 2 * (tabu_work(sample) if self.quick else self.proof_work)
        self.batch = int(max(min(_BATCH_WORK / work, _BATCH_NUMBERS / (columns * (rows + 400) + 10 * rows), 50), 1))
        if sample.wide and sample.least_squares and columns * rows <= _SMALL_DESIGN:
            self.batch = max(self.batch, _FEWEST_WIDE)

    def fit_cache(
        self, problem: Problem, methods: Sequence[Method], target: Floats | None = None, *, shrunken: bool = False
    ) -> FitCache:
        cache = FitCache(problem, methods, "branch-and-bound", self.search_work, target=target, shrunken=shrunken)
        return replace(cache, simulated=True, quick=self.quick)
