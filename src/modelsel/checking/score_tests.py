"""Score tests for columns that a fit lacks, from its residuals alone.

What the fitted columns explain is first taken out of the new ones, so a test also holds on a sample of the rows and
at penalised estimates (Neyman's C(α)). The score's variance is estimated both from the model and by the sandwich, and
the smaller statistic is used: the first fails under unequal variances or clusters, and the second with rare events.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import interpolate, special

from modelsel.arrays import Floats, Ints
from modelsel.threads import lazy

_ALIASED = 1e-10


class ScoreTest(NamedTuple):
    """A test's p-value, and by how much the model-based statistic exceeds its degrees of freedom."""

    p_value: float
    excess: float


@dataclass(frozen=True, eq=False)
class Residuals:
    """One linear predictor's residuals.

    Attributes
    ----------
    x : (columns, rows), the fitted columns, with an intercept.
    scores, weights : (rows,), the slope of each row's log-likelihood in the linear predictor, and its information.
    clusters : (rows,) or None. Rows of one cluster may be correlated.
    """

    x: Floats
    scores: Floats
    weights: Floats
    clusters: Ints | None

    def take(self, rows: Ints | slice) -> "Residuals":
        clusters = None if self.clusters is None else self.clusters[rows]
        return Residuals(self.x[:, rows], self.scores[rows], self.weights[rows], clusters)

    def with_columns(self, columns: Floats) -> "Residuals":
        """About the residuals of a fit that has these columns too."""
        wider = Residuals(np.vstack([self.x, columns]), self.scores, self.weights, self.clusters)
        step = wider.whitened.T @ (wider.whitened @ self.scores)
        return Residuals(wider.x, self.scores - self.weights * step, self.weights, self.clusters)

    @lazy
    def root(self) -> Floats:
        """(rank, columns): a square root of the inverse of the information."""
        return inverse_root((self.x * self.weights) @ self.x.T)

    @lazy
    def whitened(self) -> Floats:
        """(rank, rows): columns with the same span that are orthonormal under the weights."""
        return self.root @ self.x

    @lazy
    def leverages(self) -> Floats:
        return np.einsum("ij,ij->j", self.whitened, self.whitened) * self.weights

    @lazy
    def dispersion(self) -> float:
        """The variance of a score over its weight."""
        return float(self.scores @ self.scores / (self.weights @ (1 - self.leverages)))

    def beyond(self, columns: Floats) -> Floats:
        """Orthonormal columns for what these add to the fitted ones."""
        new = columns - (columns * self.weights) @ self.whitened.T @ self.whitened
        return inverse_root((new * self.weights) @ new.T, float((columns**2 @ self.weights).max())) @ new

    def test(self, columns: Floats) -> ScoreTest:
        new = self.beyond(columns)
        if not len(new):
            return ScoreTest(1.0, 0.0)
        score, left = new @ self.scores, self.scores
        if self.clusters is None:  # The residuals that the new columns would leave give more power, as in HC3.
            leverages = np.einsum("ij,ij->j", new, new) * self.weights
            left = (left - self.weights * (score @ new)) / np.maximum(1 - leverages, 1e-3)
        return score_test(score, self.dispersion, new * left, self.clusters)


def score_test(score: Floats, dispersion: float, parts: Floats, clusters: Ints | None) -> ScoreTest:
    """For a score whose variance by the model is `dispersion`·I, from the rows' `parts` in it (len(score), rows)."""
    if clusters is not None:
        parts = np.array([np.bincount(clusters, part) for part in parts])
    statistic, robust = float(score @ score / dispersion), float(((inverse_root(parts @ parts.T) @ score) ** 2).sum())
    return ScoreTest(float(special.chdtrc(len(score), min(statistic, robust))), statistic - len(score))


def inverse_root(matrix: Floats, scale: float = 0.0) -> Floats:
    """R with R′R the pseudo-inverse. Directions that are tiny beside the largest, or the `scale`, are dropped."""
    values, vectors = np.linalg.eigh(matrix)
    kept = values > _ALIASED * max(values.max(initial=0), scale)
    return (vectors[:, kept] / np.sqrt(values[kept])).T


def bends(values: Floats) -> Floats:
    """(up to 2, rows): with a line, these span a natural spline whose knots are quantiles of the distinct values."""
    distinct = np.unique(values)
    knots = np.quantile(distinct, np.linspace(0.05, 0.95, min(len(distinct), 4)))
    spline = interpolate.CubicSpline(knots, np.eye(len(knots))[:, 1:-1], bc_type="natural")
    inside = values.clip(knots[0], knots[-1])
    return (spline(inside) + spline(inside, 1) * (values - inside)[:, None]).T


def bonferroni(tests: Mapping[str, ScoreTest]) -> dict[str, float]:
    """Each test's p-value multiplied by their number."""
    return {name: min(test.p_value * len(tests), 1.0) for name, test in tests.items()}
