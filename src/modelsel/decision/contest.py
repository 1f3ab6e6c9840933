"""Methods competing on one source of replicates."""

import math
from collections.abc import Callable, Sequence

from modelsel import options
from modelsel.decision.allowance import Allowance
from modelsel.errors import OptionError
from modelsel.models.problem import Problem
from modelsel.selection.methods import STANDARD, find_method
from modelsel.selection.trial import Choice, Method
from modelsel.simulation.replicates import Draw, run_replicates, streams
from modelsel.simulation.tally import Tally
from modelsel.threads import Pool

MethodNames = str | float | Sequence[str | float] | None


def contestants(names: MethodNames, extra: Sequence[str] = ()) -> list[Method]:
    """The methods named, or else the standard ones and the `extra` ones that these data call for."""
    listed = (*STANDARD[:-1], *extra, STANDARD[-1]) if names is None else options.several(names)
    if not listed:
        raise OptionError("methods is empty. Name at least one method.")
    return list({method.name: method for method in map(find_method, listed)}.values())


class Contest:
    """Holds the tallies so far, of "all" the replicates and of each group of them."""

    def __init__(self, draw: Draw, methods: Sequence[Method], *, effort: float, seed: int, scenario: int = 0) -> None:
        self._draw, self.methods, self._seed, self._scenario = draw, methods, options.whole("seed", seed, 0), scenario
        self._allowance = Allowance(draw(streams(self._seed, scenario, range(1))).problem, effort)
        self._search_work: list[float] = []
        self.tallies: dict[str, Tally] = {}

    @property
    def replicates(self) -> int:
        return self.tallies["all"].replicates if self.tallies else 0

    @property
    def work(self) -> float:
        """About how much work a replicate has taken. Unlike its time, this is the same on every run."""
        return self._allowance.lasso_work + math.fsum(self._search_work) / self.replicates

    def run(self, replicates: int, pool: Pool, report: Callable[[int], None]) -> None:
        """Bring the number of replicates up to `replicates`, and `report` it as it grows."""
        batches = run_replicates(
            self._draw,
            self._choose,
            seed=self._seed,
            scenario=self._scenario,
            replicates=range(self.replicates, replicates),
            batch=self._allowance.batch,
            pool=pool,
        )
        for tallies in batches:
            self.tallies = {name: self.tallies[name] + new if self.tallies else new for name, new in tallies.items()}
            report(self.replicates)

    def _choose(self, problem: Problem) -> dict[str, Choice]:
        trial = self._allowance.trial(problem, self.methods)
        choices = {method.name: method.choose(trial) for method in self.methods}
        self._search_work.append(trial.leaders.work.sum() if trial.criteria else 0)
        return choices
