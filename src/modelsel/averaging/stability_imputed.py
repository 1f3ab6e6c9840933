"""Resamples of a table with gaps, each imputed afresh, so that the choice's frequencies show that uncertainty too."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from modelsel.arrays import Ints
from modelsel.errors import DataError
from modelsel.models.folding import draw_clusters, draw_counts
from modelsel.models.imputation import learn_imputation
from modelsel.models.imputation.tables import cluster_labels, with_copies, with_frequencies, without_identifiers
from modelsel.models.pooling.problem import PooledProblem
from modelsel.models.pooling.tables import Pooling
from modelsel.models.problem import Problem
from modelsel.models.regression import Regression

IMPUTATIONS = 5  # of a resample, at most
_ATTEMPTS = 20


class Resample(NamedTuple):
    """A resample, the problem on which its terms are chosen, and the table's row behind each row of that."""

    problem: Problem
    judged: Problem
    sources: Ints


@dataclass(frozen=True, eq=False)
class ImputedResamples:
    """`table` has the usable rows, `counts` their frequencies, and `clusters` any that are drawn whole."""

    pooling: Pooling[Regression]
    table: pd.DataFrame
    counts: Ints
    clusters: Ints | None
    precision: float  # by which the weights were multiplied

    @classmethod
    def of(cls, regression: Regression) -> "ImputedResamples | None":
        """None unless some gaps were imputed here; or with random terms, whose own resamples tell copies apart."""
        pooling, problem = regression.pooling, regression.problem
        if pooling is None or pooling.imputation.table is None:
            return None
        if not pooling.imputation.imputed or regression.design.groupings:
            return None
        rows, firsts, places = np.unique(pooling.imputation.rows, return_index=True, return_inverse=True)
        table = without_identifiers(pooling.imputation.table, regression.design).iloc[rows]
        counts = np.bincount(places, problem.counts if pooling.frequencies else None).astype(int)
        clusters = None if problem.clusters is None else problem.clusters[firsts]
        return cls(pooling, table, counts, clusters, problem.weights.sum() / pooling.first.problem.weights.sum())

    @property
    def imputations(self) -> int:
        return min(len(self.pooling.imputation.frames), IMPUTATIONS)

    def draw(self, sampling: str, once: bool, random: np.random.Generator) -> Resample:
        """With `once`, terms are chosen without the copies. A resample that cannot be modelled is drawn again."""
        for _ in range(_ATTEMPTS):
            if self.clusters is None:
                counts = draw_counts(self.counts, sampling, random)
            else:
                counts = self.counts * draw_clusters(self.clusters, sampling, random)
            try:
                problem, sources = self._imputed(counts, random)
                if once and (counts > self.counts).any():
                    return Resample(problem, *self._imputed(np.minimum(counts, self.counts), random))
                return Resample(problem, problem, sources)
            except DataError as error:
                cause = error
        raise DataError(f"The resamples cannot be imputed. {cause}")

    def _imputed(self, counts: Ints, random: np.random.Generator) -> tuple[Problem, Ints]:
        pooling, frequencies = self.pooling, self.pooling.frequencies
        rows = np.flatnonzero(counts) if frequencies else np.repeat(np.arange(len(counts)), counts)
        if frequencies:
            table = with_frequencies(self.table.iloc[rows], frequencies, counts[rows])
        else:
            table = with_copies(self.table, counts, cluster_labels(pooling.first))
        imputation = learn_imputation(
            pooling.formula,
            table,
            lambda own: pooling.build(own, None),
            self.imputations,
            int(random.integers(2**62)),
            frequencies,
        )
        problem = PooledProblem.of(pooling.problems(pooling.tables(imputation.frames)))
        if self.precision != 1:
            problem = problem.with_weights(self.precision * problem.weights)
        return problem, rows[imputation.rows]
