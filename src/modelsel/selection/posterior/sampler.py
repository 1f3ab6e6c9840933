"""Sample the models of a space that is too large to list."""

from typing import NamedTuple

import numpy as np

from modelsel.arrays import Flags, Floats, Ints
from modelsel.display.progress import Progress
from modelsel.kernels.sequential import WORK, LeastSquares, Prior, new_sequence
from modelsel.kernels.sequential_sampling import Chain, sample_models
from modelsel.models.space import Space
from modelsel.selection.search.subsets import SLICE
from modelsel.simulation.chains import Thinned, distinct, run_until_precise
from modelsel.threads import Pool

_CHAINS = 16
_WARM_UP, _FIRST_SWEEPS = (8, 64), 128  # for each of several chains
_SHORT_WARM_UP, _SHORT_SWEEPS, _FEWEST_SWEEPS = (1, 6), 96, 8  # for a single one
_MANY_TERMS, _WIDE_SWEEPS = 300, 64  # Among so many, few terms are in doubt.
_KEPT_DRAWS = 2**14
_PAIRS_PER_TERM = 4
_REMEMBERED = 2**13  # models, by each chain


class Draws(NamedTuple):
    """The distinct models, the smallest first; their shares of the draws; inclusion probabilities and their errors."""

    masks: Flags
    weights: Floats
    inclusion: Floats
    inclusion_se: Floats


def sample(
    data: LeastSquares,
    space: Space,
    prior: Prior,
    start: Flags,
    related: Ints,
    budget: float,
    precision: float | None,
    seed: int,
    pool: Pool,
    progress: Progress | None,
) -> Draws:
    """Run until each inclusion probability's error is below `precision` or the budget is spent; without one, briefly.

    Every other chain begins at `start`, and the rest at the smallest model.
    """
    if precision:
        chains = _Chains(data, space, prior, start, related, _CHAINS, budget, seed, pool, progress)
        run_until_precise(chains, _FIRST_SWEEPS, precision, budget)
    else:
        chains = _Chains(data, space, prior, start, related, 1, budget, seed, pool, None)
        chains.warm_up()
        chains.sample(_SHORT_SWEEPS if len(space) <= _MANY_TERMS else _WIDE_SWEEPS)
    masks, counts, _ = distinct(np.concatenate([space.smallest(1), *chains.draws.kept()]))
    counts[0] -= 1
    return Draws(masks, counts / counts.sum(), *chains.inclusion())


def _rates(shares: Floats) -> Floats:
    """`Chain.rates`, from the inclusion probabilities. A move is offered the less often, the less likely its end."""
    ends = np.column_stack([shares, 1 - shares])
    return np.clip(np.sqrt(ends) + 8 * ends, max(min(2 / len(shares) ** 0.5, 0.5), 0.05), 1)


class _Chains:
    def __init__(
        self,
        data: LeastSquares,
        space: Space,
        prior: Prior,
        start: Flags,
        related: Ints,
        count: int,
        budget: float,
        seed: int,
        pool: Pool,
        progress: Progress | None,
    ) -> None:
        self._data, self._space, self._prior, self._pool = data, space, prior, pool
        places = np.argsort(np.append(0, data.order))
        starts = space.complete(start[None], places[None])[0], space.smallest(1)[0]
        pairs = np.concatenate([related[: _PAIRS_PER_TERM * len(space)], space.conflicts[: len(space)]])
        random, self._rates = np.random.default_rng(seed), np.ones((len(space), 2))
        states, keys = random.integers(0, 2**64, count, np.uint64), random.integers(0, 2**63, len(space))
        keys[0] = 0
        self._chains = [
            Chain(
                mask=starts[c % 2].copy(),
                model=np.empty(len(space), np.int64),
                random=states[[c]],
                places=places,
                rates=self._rates,
                pairs=pairs,
                visited=np.empty(len(space), np.int64),
                term_keys=keys,
                keys=np.zeros(_REMEMBERED, np.int64),
                values=np.empty(_REMEMBERED),
            )
            for c in range(count)
        ]
        self._sequences = [new_sequence(data, space.most_columns) for _ in range(count)]
        self.work, self._sweep_work = 0.0, float(SLICE)
        self._budget, self._progress = budget, progress
        self.forget()

    def warm_up(self) -> None:
        """Sweeps that visit every term set the rates, and more sweeps at those rates refine them."""
        self.run(1, self._budget)
        shares = self.inclusion()[0]
        for sweeps in _WARM_UP if len(self._chains) > 1 else _SHORT_WARM_UP:
            self.forget()
            self.run(sweeps, self._budget / 4)
            totals, visits = self._sums.sum(axis=0)
            shares = (totals + shares) / (visits + 1)  # The earlier estimate counts as one visit.
            self._rates[:] = _rates(shares)
        self.forget()

    def sample(self, goal: int) -> None:
        if self.sweeps:  # The sweeps so far have shown which terms matter in the rarer models.
            self._rates[:] = _rates(self.inclusion()[0])
        self.run(goal - self.sweeps, self._budget, self._progress)
        self.run(_FEWEST_SWEEPS - self.sweeps, np.inf)

    def error(self) -> float:
        return float(self.inclusion()[1].max())

    def forget(self) -> None:
        """Discard the sweeps so far."""
        self.sweeps, self.draws = 0, Thinned(_KEPT_DRAWS // len(self._chains))
        self._sums = np.zeros((len(self._chains), 2, len(self._space)))

    def run(self, sweeps: int, budget: float, progress: Progress | None = None) -> None:
        """Advance each chain, a slice of work at a time. At least one sweep is made, whatever the budget."""
        goal = self.sweeps + sweeps
        while self.sweeps < goal:
            allowed = min(SLICE, (budget - self.work) / len(self._chains)) / self._sweep_work
            self._advance(int(max(min(goal - self.sweeps, allowed, 4096), 1)))
            if progress:
                progress.reach(self.sweeps / goal, f"Sampling: {len(self._chains) * goal:,} sweeps")
            if self.work > budget:
                break

    def _advance(self, sweeps: int) -> None:
        draws = np.empty((len(self._chains), sweeps, len(self._space)), bool)

        def run(c: int) -> int:
            sequence = self._sequences[c]
            sequence.counters[WORK] = 0
            sample_models(
                self._data, self._space.terms, self._prior, sequence, self._chains[c], self._sums[c], draws[c]
            )
            return int(sequence.counters[WORK])

        work = sum(self._pool.map(run, range(len(self._chains))))
        self.draws.add(draws.swapaxes(0, 1))
        self.sweeps, self.work = self.sweeps + sweeps, self.work + work
        self._sweep_work = work / (sweeps * len(self._chains))

    def inclusion(self) -> tuple[Floats, Floats]:
        """Each term's probability, and its error from the spread between the chains, which are independent."""
        totals, visits = self._sums.swapaxes(0, 1)
        count, all_visits = len(self._chains), np.maximum(visits.sum(axis=0), 1)
        drawn = np.mean([chain.mask for chain in self._chains], axis=0)
        mean = np.where(visits.any(axis=0), totals.sum(axis=0) / all_visits, drawn)
        scatter = ((totals - mean * visits) ** 2).sum(axis=0) * count / max(count - 1, 1)
        return mean, np.sqrt(scatter) / all_visits
