"""The one runner: draw replicates in batches, let the methods choose, and tally what they got right."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple, Protocol

import numpy as np

from modelsel.kernels.compiling import Flags, Floats
from modelsel.models.problem import Problem
from modelsel.simulation.tally import Tally, outcomes
from modelsel.threads import Pool, chunks

MOST_REPLICATES = 10**8


class Replicates(NamedTuple):
    """
    Attributes
    ----------
    problem : for each replicate, a data set with effects and then one without.
    truth : (replicates, terms), the true model of the first.
    groups : (replicates,) for each kind of replicate that is to have a tally of its own.
    """

    problem: Problem
    truth: Flags
    groups: Mapping[str, Flags]


Draw = Callable[[Sequence[np.random.Generator]], Replicates]


class Chosen(Protocol):
    @property
    def masks(self) -> Flags: ...
    @property
    def failed(self) -> Flags | bool: ...
    @property
    def unproved(self) -> Flags | bool: ...


def streams(seed: int, scenario: int, replicates: range) -> list[np.random.Generator]:
    """A random stream for each replicate, which no other choice affects."""
    return [
        np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(scenario, replicate))) for replicate in replicates
    ]


def pick_terms(uniform: Floats, counts: np.ndarray | int) -> Flags:
    """In each row, the `counts` places with the lowest values."""
    return uniform.argsort(axis=1).argsort(axis=1) < np.reshape(counts, (-1, 1))


def run_replicates(
    draw: Draw,
    choose: Callable[[Problem], Mapping[str, Chosen]],
    *,
    seed: int,
    scenario: int,
    replicates: range,
    batch: int,
    pool: Pool,
) -> Iterator[dict[str, Tally]]:
    """For each batch in turn, the tally of "all" its replicates and of each of its groups."""

    def run_batch(numbers: range) -> dict[str, Tally]:
        problem, truth, groups = draw(streams(seed, scenario, numbers))
        choices = choose(problem)
        values = np.stack([outcomes(truth, c.masks, c.failed, c.unproved) for c in choices.values()], axis=1)
        members = {"all": np.ones(len(values), bool), **groups}
        return {name: Tally.of(tuple(choices), values[inside]) for name, inside in members.items()}

    return pool.map(run_batch, chunks(replicates.start, replicates.stop, batch))
