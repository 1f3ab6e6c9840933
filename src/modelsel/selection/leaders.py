"""The best models found so far for each data set and criterion."""

from collections.abc import Callable, Sequence

import numpy as np

from modelsel.kernels.board import EMPTY, Board, merge
from modelsel.kernels.compiling import Flags, Floats, Ints
from modelsel.models.criteria import Criterion, Size
from modelsel.models.fits import added_ranks
from modelsel.models.problem import Problem
from modelsel.threads import Pool, chunks

# The kernels count work in units of about one multiplication; a core does some 5e9 in a second.
SLICE = 10**8
WORK_OF_A_TASK = 50_000  # outside the kernel


def penalties(problem: Problem, criteria: Sequence[Criterion]) -> Floats:
    """(criteria, ranks): each criterion's penalty on a model of each rank, infinite if it is not eligible."""
    space, columns = problem.space, problem.x.shape[1]
    rank = np.arange(min(columns, problem.batch.factor.shape[2]) + 1.0)
    base = added_ranks(problem, space.smallest(1)).sum()
    size = Size(rank + problem.family.dispersions, problem.n, rank - base, columns - space.widths[0])
    table = np.array([criterion.penalty(size) for criterion in criteria]).reshape(len(criteria), len(rank))
    highest = space.widths[0] + np.sort(space.widths[1:])[::-1][: space.most - 1].sum()
    table[:, (rank > highest) | (rank > problem.n - problem.family.dispersions)] = np.inf
    return table


class Leaders:
    """Boards that kernels fill a task at a time, and the work that each data set has taken."""

    def __init__(self, problem: Problem, criteria: Sequence[Criterion], top: int, pool: Pool) -> None:
        self.problem, self.pool, self.top = problem, pool, top
        self.work = np.zeros(len(problem))
        self.exact = np.zeros(len(problem), bool)
        self.totalled = np.zeros(len(problem), bool)
        self._logged = np.full(len(criteria), float(problem.n * problem.family.gaussian))
        self._penalties = np.tile(penalties(problem, criteria), (len(problem), 1, 1))
        self.board = self._blank(np.arange(len(problem)), np.full((len(problem), len(criteria)), np.inf))

    def best(self, criterion: int) -> Flags:
        """(sets, terms): each data set's leader, or its smallest model if it has none."""
        return self.board.masks[:, criterion, 0] | self.problem.space.smallest(1)

    def found(self, criterion: int) -> Flags:
        return self.board.ranks[:, criterion, 0] != EMPTY

    def most_liberal(self) -> int:
        """The criterion that charges least for a model of middling size."""
        table = self._penalties[0]
        return int(np.argmin(table[:, min(table.shape[1] // 2 + 1, table.shape[1] - 1)]))

    def run(self, sets: Ints, each: float, call: Callable[[Board, slice], None]) -> None:
        """Run tasks that take about `each` work apiece, in chunks, and merge what they find.

        `call` gets a chunk's boards and its place among the tasks. Every task starts from the same scores
        to beat, so the outcome does not depend on the threads.
        """
        bars = self.board.scores[:, :, -1].copy()

        def run_chunk(chunk: range) -> Board:
            place = slice(chunk.start, chunk.stop)
            board = self._blank(sets[place], bars[sets[place]])
            call(board, place)
            return board

        for board in self.pool.map(run_chunk, chunks(0, len(sets), SLICE / each)):
            merge(board, self.board)

    def _blank(self, sets: Ints, bars: Floats) -> Board:
        shape = (*bars.shape, self.top)
        return Board(
            sets=sets,
            logged=self._logged,
            penalties=self._penalties,
            floor=self.problem.batch.floor,
            scores=np.repeat(bars[:, :, None], self.top, axis=2),
            ranks=np.full(shape, EMPTY),
            masks=np.zeros((*shape, len(self.problem.space)), bool),
            totals=np.full(bars.shape, -np.inf),
        )
