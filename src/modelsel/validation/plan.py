"""Which observations each training sample has."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from modelsel.arrays import Floats, Ints
from modelsel.errors import DataError
from modelsel.models.folding import FOLDS, deal
from modelsel.models.performance.observed import Kind, Observed
from modelsel.validation.procedure import Procedure

_LONG = 50_000  # rows, beyond which one split differs very little from another
_LONG_FOLDS, _LONG_SAMPLES = 5, 10
_SAMPLES = 200
_FEWEST_REPEATS = 2
_HELD_OUT = 10_000  # independent observations, over all the repeats, which make the Monte Carlo error small
_MANY_STRATA = 20  # These are matched sets, which mean nothing once they are split.
_FEWEST_UNITS = 4


@dataclass(frozen=True, eq=False)
class Plan:
    """How to resample.

    Attributes
    ----------
    groups : (entries,), numbered from 0, if whole groups of entries are drawn and dealt, and not observations.
    unit : what such a group is called.
    folds : their number, which is 0 for the bootstrap.
    labels : (entries,), the user's own folds, if any.
    replicates : the bootstrap samples, or the repeats of cross-validation.
    """

    observed: Observed
    groups: Ints | None
    unit: str
    folds: int
    labels: Ints | None
    replicates: int

    @classmethod
    def of(cls, procedure: Procedure, folds: int | Sequence[Any] | None, replicates: int | None) -> Self:
        """Where `folds` or `replicates` is None, it gets a number that suits the size of the data."""
        observed = procedure.observed
        problem, (groups, unit) = observed.problem, _groups(observed, procedure.whole_rows)
        units, long = problem.n if groups is None else int(groups.max()) + 1, len(problem.counts) >= _LONG
        if units < _FEWEST_UNITS:
            raise DataError(
                f"Validation needs at least {_FEWEST_UNITS} {unit or 'observation'}s, and there are {units}."
            )
        if procedure.bootstrap:
            return cls(observed, groups, unit, 0, None, replicates or (_LONG_SAMPLES if long else _SAMPLES))
        if not isinstance(folds, int | None):
            labels = deal(observed.rows, folds, np.random.default_rng(0), observed.source.clusters)
            return cls(observed, groups, unit, int(labels.max()) + 1, labels, replicates or 1)
        # A fold needs pairs of units to rank.
        count = min(folds, units) if folds else min(_LONG_FOLDS if long else FOLDS, units // 2)
        repeats = 1 if long else math.ceil(_HELD_OUT / max(min(units, 4 * problem.events), 1))
        repeats = min(max(repeats, _FEWEST_REPEATS), procedure.most_repeats)
        return cls(observed, groups, unit, count, None, replicates or repeats)

    def draw(self, count: int, random: np.random.Generator) -> Floats:
        """(count, entries): the copies in some bootstrap samples."""
        counts = self.observed.counts
        if self.groups is not None:
            return _draw_evenly(int(self.groups.max()) + 1, count, random)[:, self.groups] * counts
        if (counts == 1).all():
            return _draw_evenly(len(counts), count, random)
        return random.multinomial(round(counts.sum()), counts / counts.sum(), count).astype(float)

    def split(self, random: np.random.Generator) -> Floats:
        """(folds, entries): the observations that each fold holds out. Single ones are balanced by their outcomes."""
        observed, counts = self.observed, self.observed.counts
        if self.labels is not None:
            fold = self.labels
        elif self.groups is not None:
            fold = deal(np.arange(len(counts)), self.folds, random, self.groups)
        elif (counts == 1).all():
            order, fold = random.permutation(len(counts)), np.empty(len(counts), np.int64)
            if observed.kind is not Kind.NUMBER:
                outcomes = observed.events if observed.kind is Kind.SURVIVAL else observed.values
                order = order[np.argsort(outcomes[order].astype(np.int16), kind="stable")]
            fold[order] = np.arange(len(counts)) % self.folds
        else:
            return random.multinomial(counts.astype(int), np.full(self.folds, 1 / self.folds)).T.astype(float)
        return counts * (fold == np.arange(self.folds)[:, None])


def _groups(observed: Observed, whole_rows: bool) -> tuple[Ints | None, str]:
    if (clusters := observed.source.clusters) is not None:
        return clusters[observed.rows], "cluster"
    if observed.strata.max() + 1 >= _MANY_STRATA:
        return observed.strata, "matched set"
    return (observed.rows, "row") if whole_rows else (None, "")


def _draw_evenly(units: int, count: int, random: np.random.Generator) -> Floats:
    """(count, units): how often each unit comes up in as many draws with replacement."""
    drawn = random.integers(units, size=(count, units)) + units * np.arange(count)[:, None]
    return np.bincount(drawn.ravel(), minlength=count * units).reshape(count, units).astype(float)
