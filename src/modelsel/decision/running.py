"""Run a plan's batches on a pool, skipping those that a store has already."""

from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import reduce
from operator import add

import numpy as np

from modelsel.decision.contest import Contest, Played
from modelsel.decision.entrants import Entrant, as_fixed, definition, to_tune
from modelsel.decision.ledger import Held, Ledger
from modelsel.decision.plan import Plan
from modelsel.selection.allowance import Allowance
from modelsel.selection.methods import portable
from modelsel.selection.tuning import Tuning, tune
from modelsel.simulation.outcomes import OUTCOMES
from modelsel.simulation.replicates import streams
from modelsel.simulation.tally import Tally
from modelsel.threads import Pool, chunks, lazy


@dataclass(eq=False)
class Run:
    """`entered` has each scenario's entrants.

    After `play`, `tunings` has each scenario's by method, and `causes` says why each method that failed first did.
    """

    plan: Plan
    entered: Sequence[Sequence[Entrant]]
    replicates: int
    prediction: bool
    pool: Pool
    ledger: Ledger | None
    tunings: list[dict[str, Tuning]] = field(default_factory=list)
    causes: dict[str, str] = field(default_factory=dict)

    def play(self, report: Callable[[float], None]) -> list[Tally]:
        """Each scenario's tally. The batches of all scenarios form one queue, so that no worker waits at a boundary."""
        under_way: deque[tuple[int, range, list[str]]] = deque()
        tallies: dict[int, Tally] = {}

        def tasks() -> Iterator[tuple[Contest, range]]:
            for scenario in range(len(self.entered)):
                for contest, numbers, names in self._batches(scenario):
                    under_way.append((scenario, numbers, names))
                    yield contest, numbers

        for played in self.pool.map(_play, tasks()):
            scenario, numbers, names = under_way.popleft()
            self.causes = played.causes | self.causes
            if self.ledger:
                stored = self._numbers[scenario]
                self.ledger.add(
                    scenario, [stored[name] for name in names], numbers.start, played.outcomes, self.prediction
                )
            else:
                tally = Tally.of(tuple(names), played.outcomes)
                tallies[scenario] = tallies[scenario] + tally if numbers.start else tally
            report((scenario + numbers.stop / self.replicates) / len(self.entered))
        if not self.ledger:
            return list(tallies.values())
        self.ledger.commit()
        return [
            stored_tally(self.ledger, scenario, methods, Held(self.replicates, self.prediction))
            for scenario, methods in enumerate(self._numbers)
        ]

    @lazy
    def _numbers(self) -> list[dict[str, int]]:
        """Each scenario's methods, by their numbers in the store."""
        assert self.ledger
        distinct = {one.name: one for own in self.entered for one in own}
        numbers = self.ledger.enter({name: definition(one) for name, one in distinct.items()})
        return [{one.name: numbers[one.name] for one in own} for own in self.entered]

    def _batches(self, scenario: int) -> Iterator[tuple[Contest, range, list[str]]]:
        """The batches to play, each with the methods that lack it."""
        plan, ledger, source = self.plan, self.ledger, self.plan.source(scenario)
        allowance = Allowance(source(streams(plan.seed, scenario, range(1))).problem, plan.effort)
        batch = ledger.begin(scenario, allowance.batch, plan.checksum(scenario)) if ledger else allowance.batch
        self.tunings.append(self._tune(scenario))
        methods = {
            one.name: portable(as_fixed(one, self.tunings[-1], source.scenario)) for one in self.entered[scenario]
        }
        contest = Contest(source, (), allowance, plan.seed, scenario, self.prediction, plan.shrunken)
        for first in range(0, self.replicates, batch):
            wanted = min(batch, self.replicates - first)
            held = {
                name: ledger.held(scenario, self._numbers[scenario][name], first) if ledger else Held()
                for name in methods
            }
            lacking = [name for name, has in held.items() if has.replicates < wanted or has.predicted < self.prediction]
            if lacking:
                numbers = range(first, first + max(wanted, *(held[name].replicates for name in lacking)))
                yield replace(contest, methods=tuple(methods[name] for name in lacking)), numbers, lacking

    def _tune(self, scenario: int) -> dict[str, Tuning]:
        plan, ledger = self.plan, self.ledger
        tunings = ledger.tunings(scenario, self._numbers[scenario]) if ledger else {}
        if due := [one for one in to_tune(self.entered[scenario]) if one.name not in tunings]:
            # A study is published, so its tunings get more replicates than those of `advise`.
            source, losses = plan.source(scenario), [one.loss for one in due]
            found = tune(source, losses, self.pool, seed=plan.seed, effort=plan.effort, scenario=scenario, haste=1)
            for one, tuning in zip(due, found, strict=True):
                tunings[one.name] = tuning
                if ledger:
                    ledger.add_tuning(scenario, self._numbers[scenario][one.name], tuning)
        return {one.name: tunings[one.name] for one in to_tune(self.entered[scenario])}


def _play(task: tuple[Contest, range]) -> Played:
    return task[0](task[1])


def stored_tally(ledger: Ledger, scenario: int, methods: Mapping[str, int], extent: Held) -> Tally:
    """Summed a batch at a time, as in a run without a store, so that the two agree to the last digit."""

    def tally(numbers: range) -> Tally:
        outcomes = np.stack([ledger.read(scenario, method, numbers) for method in methods.values()], axis=1)
        if not extent.predicted:
            outcomes[..., OUTCOMES.index("kl")] = np.nan
        return Tally.of(tuple(methods), outcomes)

    return reduce(add, map(tally, chunks(0, extent.replicates, ledger.batch(scenario) or 1)))
