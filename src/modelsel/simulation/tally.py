"""Rates and rankings from the sums and cross-products of replicates' outcomes.

The loss is linear in the outcomes, so these few numbers give any loss, its error and its paired gaps.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from modelsel.kernels.compiling import Flags, Floats
from modelsel.simulation.loss import Loss

MEASURES = ("sens1", "sens2", "spec", "found", "false_terms")
COUNTS = ("failures", "unproved")

CLOSE = 0.005  # A smaller difference in loss does not matter.
CLEAR = 3  # standard errors
MOST_FAILURES = 0.05


def outcomes(truth: Flags, masks: Flags, failed: Flags | bool, unproved: Flags | bool) -> Floats:
    """(replicates, measures and counts) for one method.

    `truth` is (replicates, terms). The others alternate between a data set with effects and one without.
    """
    truth, chosen, unprompted = truth[:, 1:], masks[0::2, 1:], masks[1::2, 1:]
    true, hits, false = truth.sum(axis=1), (chosen & truth).sum(axis=1), (chosen & ~truth).sum(axis=1)
    found = np.divide(hits, true, out=np.ones(len(true)), where=true > 0)
    counts = [np.broadcast_to(flags, len(masks)).reshape(-1, 2).sum(axis=1) for flags in (failed, unproved)]
    return np.column_stack(
        [(hits == true) & (false == 0), hits == true, ~unprompted.any(axis=1), found, false, *counts]
    )


@dataclass(frozen=True, eq=False)
class Tally:
    """`sums` is (methods, outcomes), and `products` is (methods, outcomes, methods, outcomes)."""

    methods: tuple[str, ...]
    replicates: int
    sums: Floats
    products: Floats

    @classmethod
    def of(cls, methods: tuple[str, ...], values: Floats) -> "Tally":
        """From the outcomes (replicates, methods, outcomes)."""
        return cls(methods, len(values), values.sum(axis=0), np.tensordot(values, values, (0, 0)))

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(
            self.methods,
            self.replicates + other.replicates,
            self.sums + other.sums,
            self.products + other.products,
        )

    def _moments(self) -> tuple[Floats, Floats]:
        """The mean outcomes, and the covariance of those means."""
        mean = self.sums / self.replicates
        scatter = self.products / self.replicates - np.multiply.outer(mean, mean)
        return mean, scatter / (self.replicates - 1 or np.nan)

    def rates(self) -> pd.DataFrame:
        mean, covariance = self._moments()
        se = _root(np.einsum("mimi->mi", covariance))
        columns: dict[str, object] = {"method": self.methods}
        for i, name in enumerate(MEASURES):
            columns |= {name: mean[:, i], f"{name}_se": se[:, i]}
        return pd.DataFrame(columns | dict(zip(COUNTS, self.sums[:, len(MEASURES) :].T.astype(int), strict=True)))

    def rank(self, loss: Loss) -> pd.DataFrame:
        """The methods by loss, best first, but with those that fail too often to win at the end."""
        mean, covariance = self._moments()
        slopes = np.array([loss.expected(*unit) - loss.expected(0, 0, 0) for unit in np.eye(3)])
        expected = np.array([loss.expected(*rates) for rates in mean[:, :3]])
        spread = np.einsum("i,minj,j->mn", slopes, covariance[:, :3, :, :3], slopes)
        eligible = mean[:, len(MEASURES)] / 2 <= MOST_FAILURES
        order = np.lexsort((expected.round(12), ~eligible))
        best = order[0]
        gap, gap_se = (
            expected - expected[best],
            _root(spread.diagonal() + spread[best, best] - 2 * spread[best]),
        )
        columns = {
            "method": np.array(self.methods),
            "loss": expected,
            "loss_se": _root(spread.diagonal()),
            "gap": gap,
            "gap_se": gap_se,
            "tied": eligible & ((gap < CLOSE) | (gap <= CLEAR * gap_se)),
            "eligible": eligible,
        }
        return pd.DataFrame({name: values[order] for name, values in columns.items()})


def _root(variance: Floats) -> Floats:
    return np.sqrt(np.where(variance < 1e-15, 0, variance))
