"""The best models found so far for each data set and criterion."""

from collections.abc import Callable

import numpy as np

from modelsel.arrays import Flags, Floats, Ints
from modelsel.kernels.best_models import EMPTY, BestModels, merge
from modelsel.models.glm.problem import GLMProblem
from modelsel.models.problem import Problem
from modelsel.models.scoring import Scoring
from modelsel.threads import Pool, chunks

# The kernels count work in units of about one multiplication; a core does some 5e9 in a second.
SLICE = 10**8
WORK_OF_A_TASK = 50_000  # outside the kernel


class SubsetSearch:
    """The best models of each data set by each criterion, and the work that each data set has taken."""

    def __init__(self, problem: Problem, scoring: Scoring, top: int, pool: Pool) -> None:
        self.problem, self.scoring, self.pool, self.top = problem, scoring, pool, top
        self.work = np.zeros(len(problem))
        self.exact = np.zeros(len(problem), bool)
        self.totalled = np.zeros(len(problem), bool)
        self.shortlist = 0  # if not 0, a step tries only this many of the terms that it could add
        self.bound = -np.inf  # the least score that the first data set's general search has not ruled out
        self.unexplored: Ints | None = None  # the tasks that a branch-and-bound search has left
        self.best_models = self._blank(np.arange(len(problem)), np.full(scoring.scales.shape, np.inf))

    @property
    def compiled(self) -> bool:
        """Whether the kernels can fit and score the problem's models themselves."""
        return isinstance(self.problem, GLMProblem) and self.scoring.surcharges is None

    def best(self, criterion: int) -> Flags:
        """(sets, terms): each data set's best model, or its smallest model if it has none."""
        return self.best_models.masks[:, criterion, 0] | self.problem.space.smallest(1)

    def found(self, criterion: int) -> Flags:
        return self.best_models.ranks[:, criterion, 0] != EMPTY

    def ranked(self, criterion: int, b: int = 0) -> tuple[Flags, Floats, Ints]:
        """The masks, scores and ranks of a data set's best models, best first."""
        best = self.best_models
        taken = best.ranks[b, criterion] != EMPTY
        return best.masks[b, criterion, taken], best.scores[b, criterion, taken], best.ranks[b, criterion, taken]

    def offer(self, sets: Ints, masks: Flags, deviances: Floats, ranks: Ints, *, count: bool = False) -> None:
        """Put fitted models among the best where they belong. With `count` they are added to the totals."""
        scores = self.scoring.of_all(sets, deviances[:, None], ranks[:, None])[..., 0]
        scores += self.scoring.surcharge(sets, masks)
        offered = self.best_models._replace(
            sets=np.ascontiguousarray(sets),
            scores=scores[:, :, None].copy(),
            ranks=np.ascontiguousarray(np.where(scores < np.inf, ranks[:, None], EMPTY)[:, :, None]),
            masks=np.ascontiguousarray(masks[:, None, None].repeat(scores.shape[1], axis=1)),
            totals=np.ascontiguousarray(-scores / 2 if count else np.full(scores.shape, -np.inf)),
        )
        merge(offered, self.best_models)

    def unlike_earlier(self, criterion: int, sets: Ints) -> Ints:
        """The sets whose best model no earlier criterion has. A search around it serves every criterion."""
        masks = self.best_models.masks[sets, : criterion + 1, 0]
        return sets[(masks[:, :-1] != masks[:, -1:]).any(axis=2).all(axis=1)]

    def most_liberal(self) -> int:
        """The criterion that charges least for a model of middling size."""
        table = self.scoring.penalties[0] / np.where(self.scoring.logged, 1, self.scoring.scales[0])[:, None]
        return int(np.argmin(table[:, min(table.shape[1] // 2 + 1, table.shape[1] - 1)]))

    def run(self, sets: Ints, each: float, call: Callable[[BestModels, slice], None]) -> None:
        """Run tasks that take about `each` work apiece, in chunks, and merge what they find.

        `call` gets a chunk's best models and its place among the tasks. Every task starts from the same scores
        to beat, so the outcome does not depend on the threads.
        """
        bars = self.best_models.scores[:, :, -1].copy()

        def run_chunk(chunk: range) -> BestModels:
            place = slice(chunk.start, chunk.stop)
            best_models = self._blank(sets[place], bars[sets[place]])
            call(best_models, place)
            return best_models

        for best_models in self.pool.map(run_chunk, chunks(0, len(sets), SLICE / each)):
            merge(best_models, self.best_models)

    def _blank(self, sets: Ints, bars: Floats) -> BestModels:
        shape = (*bars.shape, self.top)
        return BestModels(
            sets=sets,
            logged=self.scoring.logged,
            scales=self.scoring.scales,
            penalties=self.scoring.penalties,
            floor=self.problem.floor,
            scores=np.repeat(bars[:, :, None], self.top, axis=2),
            ranks=np.full(shape, EMPTY),
            masks=np.zeros((*shape, len(self.problem.space)), bool),
            totals=np.full(bars.shape, -np.inf),
        )
