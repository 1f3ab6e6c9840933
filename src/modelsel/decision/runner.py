"""The one runner of replicates: draw a batch, let the methods choose, and record what they got right."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from modelsel.arrays import Flags, Floats
from modelsel.selection.budget import Budget
from modelsel.selection.fit_cache import Method, own_coefficients
from modelsel.selection.methods import find_method
from modelsel.simulation.outcomes import Verdict, outcomes
from modelsel.simulation.replicates import Draw, streams


class BatchResult(NamedTuple):
    """What came of one batch.

    Attributes
    ----------
    outcomes : (replicates, methods, outcomes)
    work : about how much they took. Unlike their time, it is the same on every run.
    causes : why each method that failed did.
    """

    outcomes: Floats
    groups: Mapping[str, Flags]
    work: float
    causes: dict[str, str]


@dataclass(frozen=True)
class SimulationRunner:
    """Methods on one source of replicates. It pickles, so a batch can be played in any process.

    With `prediction` their fits are scored too, and with `shrunken` a lasso's are its own and not the refit.
    """

    draw: Draw
    methods: tuple[Method | str, ...]
    budget: Budget
    seed: int
    scenario: int = 0
    prediction: bool = False
    shrunken: bool = False

    def __call__(self, numbers: range) -> BatchResult:
        randoms = streams(self.seed, self.scenario, numbers)
        drawn, methods = self.draw(randoms), list(map(find_method, self.methods))
        cache = self.budget.fit_cache(drawn.problem, methods, drawn.target and drawn.target[0], shrunken=self.shrunken)
        choices = [method.choose(cache) for method in methods]
        verdicts = [
            Verdict(c.masks, c.failed, c.unproved, own_coefficients(method, c, self.shrunken), c.estimates)
            for method, c in zip(methods, choices, strict=True)
        ]
        causes = {m.name: c.cause for m, c in zip(methods, choices, strict=True) if c.cause and np.any(c.failed)}
        work = len(numbers) * (self.budget.lasso_work + self.budget.overhead)
        if cache.criteria:  # What a quick search saves shortens the wait, and does not buy more replicates.
            work += len(drawn.problem) * self.budget.proof_work if cache.quick else cache.subsets.work.sum()
        return BatchResult(outcomes(drawn, verdicts, self.prediction, randoms), drawn.groups, work, causes)
