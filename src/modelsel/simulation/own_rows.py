"""Replicates on the user's own rows. A subclass says where the true effects come from."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np

from modelsel.arrays import Flags, Floats
from modelsel.errors import DataError
from modelsel.models.problem import Problem
from modelsel.simulation.replicates import Replicates
from modelsel.simulation.truths.interface import NullModel

GROUPS = ("few effects", "many effects", "weak effects", "strong effects")

_PROBES = 16  # replicates on which condensed rows are checked


def nothing_to_choose() -> DataError:
    return DataError("There is nothing to choose: no candidate term can enter a model.")


class OwnRows(ABC):
    """Draws replicates on one design.

    Attributes
    ----------
    null : the fit with the forced terms alone, from which the response without effects comes.
    counts, sizes : the range of the number of effects, and of the size of one.
    """

    null: NullModel
    counts: tuple[int, int]
    sizes: tuple[float, float]

    @property
    def problem(self) -> Problem:
        """The rows on which responses are drawn."""
        return self.null.problem

    @abstractmethod
    def _truths(self, streams: Sequence[np.random.Generator]) -> tuple[Flags, Floats, Floats]:
        """Each replicate's true terms, the sizes of their effects, and its coefficients."""

    def __call__(self, streams: Sequence[np.random.Generator]) -> Replicates:
        truth, size, with_effects = self._truths(streams)
        pairs = np.stack([with_effects, np.broadcast_to(self.null.coefficients, with_effects.shape)], axis=1)
        drawn = self.null.simulate(pairs, streams)
        return Replicates(drawn, truth, pairs.reshape(len(drawn), -1), self.null.dispersion, self._groups(size))

    def condense(self, seed: int) -> None:
        """Move to a few rows that each stand for many, if there are any that do so faithfully."""
        random = np.random.default_rng([seed, _PROBES])
        self.null.condense(lambda: self._truths([random] * _PROBES)[2], random)

    @property
    def condensation(self) -> str:
        """What `condense` did, as the predicate of a sentence."""
        rows = len(self.problem.counts)
        return f"runs on {rows:,} condensed rows that carry the information of your {self.problem.n:,}"

    def _groups(self, size: Floats) -> dict[str, Flags]:
        count, groups = np.count_nonzero(size, axis=1), dict[str, Flags]()
        if self.counts[0] < self.counts[1]:
            few = count < (self.counts[0] + self.counts[1]) / 2
            groups |= zip(GROUPS[:2], (few, ~few), strict=True)
        if self.sizes[0] < self.sizes[1]:
            weak = size.sum(axis=1) < count * self._middle_size
            groups |= zip(GROUPS[2:], (weak, ~weak), strict=True)
        return groups

    @property
    def _middle_size(self) -> float:
        """The mean size of a replicate's effects below which they count as weak."""
        return sum(self.sizes) / 2


class SampledTruths(OwnRows):
    """Each replicate takes one of the given models (truths, terms), with its coefficients on the working basis.

    Attributes
    ----------
    masks : those models.
    effect_sizes : (truths, terms), the standard deviation that each candidate adds to the linear predictor.
    """

    def __init__(self, null: NullModel, masks: Flags, coefficients: Floats) -> None:
        self.null, self.masks, self._coefficients, space = null, masks, coefficients, null.problem.space
        self.effect_sizes = np.sqrt(space.by_term(coefficients**2)) / null.unit * ~space.smallest(1)
        fewest, most = np.quantile(masks.sum(axis=1) - 1, [0.1, 0.9], method="nearest").tolist()
        weakest, strongest = np.quantile(self.effect_sizes[self.effect_sizes > 0], [0.1, 0.9]).tolist()
        self.counts, self.sizes = (fewest, most), (weakest, strongest)
        self._median_size = float(np.median(self.effect_sizes.sum(axis=1) / (masks.sum(axis=1) - 1)))

    def _truths(self, streams: Sequence[np.random.Generator]) -> tuple[Flags, Floats, Floats]:
        taken = [random.integers(len(self.masks)) for random in streams]
        return self.masks[taken], self.effect_sizes[taken], self.null.settle(self._coefficients[taken])

    @property
    def _middle_size(self) -> float:
        return self._median_size
