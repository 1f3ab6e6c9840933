"""The methods that compete on simulated data, and the work that they are allowed."""

import math
from collections.abc import Callable, Sequence

from modelsel import options
from modelsel.errors import OptionError
from modelsel.models.problem import FOLDS, Problem
from modelsel.selection.lasso import path_work
from modelsel.selection.leaders import SLICE
from modelsel.selection.methods import STANDARD, Choice, Trial, find_method
from modelsel.selection.searches import SEARCHES
from modelsel.simulation.replicates import Draw, run_replicates, streams
from modelsel.simulation.tally import Tally
from modelsel.threads import Pool

_BATCH_WORK = 5 * SLICE
_BATCH_NUMBERS = 2 * 10**6


class Contest:
    """Methods on one source of replicates, with the tallies so far."""

    def __init__(
        self, draw: Draw, methods: str | Sequence[str] | None, *, effort: float, seed: int, scenario: int = 0
    ) -> None:
        self._draw, self._seed, self._scenario = draw, options.whole("seed", seed, 0), scenario
        sample = draw(streams(self._seed, scenario, range(1))).problem
        usual = (*STANDARD[:-1], "ebic", STANDARD[-1]) if sample.wide else STANDARD
        self.methods = list(dict.fromkeys(map(find_method, usual if methods is None else options.several(methods))))
        if not self.methods:
            raise OptionError("methods is empty. Name at least one method.")
        _, columns, rows = sample.x.shape
        full_fit = sample.fit_work(min(columns, rows))
        self._budget = options.number("effort", effort, 1e-6, 1e6) * max(SLICE, min(100 * full_fit, 10 * SLICE))
        self._lasso_work = 4 * (FOLDS + 1) * path_work(sample)
        self._search_work: list[float] = []
        guess = self._lasso_work + 2 * min(
            self._budget, full_fit * len(sample.space) * 1.2 ** min(len(sample.space), 100)
        )
        numbers = columns * (rows + 400) + 10 * rows
        self._batch = int(max(min(_BATCH_WORK / guess, _BATCH_NUMBERS / numbers, 50), 1))
        self.tallies: dict[str, Tally] = {}

    @property
    def replicates(self) -> int:
        return self.tallies["all"].replicates if self.tallies else 0

    @property
    def work(self) -> float:
        """About how much work a replicate has taken. Unlike its time, this is the same on every run."""
        return self._lasso_work + math.fsum(self._search_work) / self.replicates

    def run(self, replicates: int, pool: Pool, report: Callable[[int], None]) -> None:
        """Bring the number of replicates up to `replicates`, and `report` it as it grows."""
        batches = run_replicates(
            self._draw,
            self._choose,
            seed=self._seed,
            scenario=self._scenario,
            replicates=range(self.replicates, replicates),
            batch=self._batch,
            pool=pool,
        )
        for tallies in batches:
            self.tallies = {name: self.tallies[name] + new if self.tallies else new for name, new in tallies.items()}
            report(self.replicates)

    def _choose(self, problem: Problem) -> dict[str, Choice]:
        trial = Trial(problem, self.methods, SEARCHES["branch-and-bound"], self._budget)
        choices = {method.name: method.choose(trial) for method in self.methods}
        self._search_work.append(trial.leaders.work.sum() if trial.criteria else 0)
        return choices
