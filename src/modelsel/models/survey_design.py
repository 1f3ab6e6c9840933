"""How the rows of a table were sampled: in clusters, with unequal chances, or both."""

from dataclasses import dataclass, replace

import numpy as np

from modelsel.arrays import Floats, Ints
from modelsel.threads import lazy


@dataclass(frozen=True, eq=False)
class Survey:
    """The units, which are independent of one another, are the clusters, or without any the observations.

    Attributes
    ----------
    cluster, weights : the names of the columns of clusters and of sampling weights, where they were given.
    clusters : (rows,), numbered from 0 without gaps.
    draws : (rows,), in a bootstrap sample, how many copies of its cluster a row stands for.
    """

    cluster: str | None
    weights: str | None
    clusters: Ints | None
    draws: Floats | None = None

    def take(self, rows: Ints, draws: Ints | Floats | None = None) -> "Survey":
        """The design of these rows. `draws` says for every row how many times its cluster was drawn."""
        if self.clusters is None:
            return self
        copies = self.draws if draws is None else draws.astype(float)
        clusters = np.unique(self.clusters[rows], return_inverse=True)[1]
        return replace(self, clusters=clusters, draws=None if copies is None else copies[rows])

    def copies(self, counts: Floats) -> Floats:
        """(rows,): of how many identical units each row is a part, given its `counts` of observations."""
        if self.clusters is None:
            return counts
        return np.ones(len(counts)) if self.draws is None else self.draws

    def unit_copies(self, counts: Floats) -> Floats:
        """(units,): how many identical units each stands for."""
        return self.totals(self.copies(counts)) / self.totals(np.ones(len(counts)))

    def totals(self, values: Floats) -> Floats:
        """Sum (..., rows) within each cluster. Without clusters, each row is its own sum."""
        if self.clusters is None:
            return values
        order, starts = self._runs
        return np.add.reduceat(np.take(values, order, axis=-1), starts, axis=-1)

    @lazy
    def _runs(self) -> tuple[Ints, Ints]:
        """The rows sorted by cluster, and where each cluster starts among them."""
        assert self.clusters is not None
        order = np.argsort(self.clusters, kind="stable")
        return order, np.flatnonzero(np.diff(self.clusters[order], prepend=-1))
