"""A sandwich covariance for a continuous response whose variance may differ from row to row.

A coefficient's usual error is too small only if the rows that weigh most in it vary most. So the sandwich is added if
the squared residuals rise with some coefficient's squared influences (White 1980), or their sizes follow those
influences, by lenient tests. Otherwise the intervals stay the classical ones, since the larger of two errors is
wasteful on a short table. The sandwich is HC3, and goes towards HC4 (Cribari-Neto 2004) at high leverage.
"""

from typing import NamedTuple

import numpy as np
from scipy import special

from modelsel.arrays import Floats, Ints
from modelsel.models.glm.arrays import GLMArrays

_GAIN_LEVEL, _TREND_LEVEL = 0.1, 0.3  # of the two tests, each over all the coefficients
_FEW_ROWS, _STRICTEST = 60, 0.1  # With more rows the tests have power to spare, and their levels fall to this share.
_LEAST_GAIN, _LEAST_CORRELATION = 0.1, 0.05  # below which no interval is much too short
_TESTED_ROWS = 5_000
_MOST_LEVERAGE = 0.6  # Beyond it the jackknife would measure how badly the other rows extrapolate to this one.


def with_sandwich(problem: GLMArrays, beta: Floats, columns: Ints, covariances: Floats, scale: float) -> Floats:
    """A Gaussian or Gamma fit's `LinearFit.covariances`, with the sandwich too if the variances seem to differ.

    The first of them is the model's own, at the dispersion `scale`.
    """
    if not scale > 0:
        return covariances
    covariance, rows = covariances[0] / scale, len(problem.counts)
    tested = slice(None) if rows <= _TESTED_ROWS else np.random.default_rng(0).choice(rows, _TESTED_ROWS, replace=False)
    if not _differ(_Rows.of(problem, beta, columns, covariance, tested)):
        return covariances
    influences, leverages, squares, counts = _Rows.of(problem, beta, columns, covariance, slice(None))
    # On the log scale, HC4 would make the limits at a far-out row absurd.
    powers = np.clip(leverages * problem.n / len(columns), 2, 4) if problem.least_squares else 2
    squares *= counts / (1 - np.minimum(leverages, _MOST_LEVERAGE)) ** powers
    return np.concatenate([covariances, [(influences * squares) @ influences.T]])


class _Rows(NamedTuple):
    """One observation of each row, and how many the row has.

    Attributes
    ----------
    influences : (columns, rows), how far a Pearson residual of 1 moves each coefficient.
    leverages, squares, counts : (rows,). The squares are those of the Pearson residuals.
    """

    influences: Floats
    leverages: Floats
    squares: Floats
    counts: Floats

    @classmethod
    def of(cls, problem: GLMArrays, beta: Floats, columns: Ints, covariance: Floats, rows: Ints | slice) -> "_Rows":
        family, x, counts = problem.family, problem.x[0][:, rows][columns], problem.counts[rows]
        eta, precisions = beta[columns] @ x + problem.offset[rows], problem.weights[rows] / counts
        x *= np.sqrt(precisions)  # In both families an observation's information is its precision.
        influences = covariance @ x
        squares = precisions * (problem.y[0, rows] - family.link.mean(eta)) ** 2 / family.variance(eta)
        return cls(influences, np.einsum("ij,ij->j", influences, x), squares, counts)


def _differ(rows: _Rows) -> bool:
    counts = np.where(rows.leverages < 0.99, rows.counts, 0)  # Any other row has no residual to speak of.
    squares = rows.squares / np.maximum(1 - rows.leverages, 0.01)
    if len(rows.influences) < 2 or not counts @ squares > 0:
        return False
    n, slopes = counts.sum(), rows.influences[1:]
    strictness = np.clip((_FEW_ROWS / n) ** 2, _STRICTEST, 1) / len(slopes)
    shares = slopes**2 / np.maximum(slopes**2 @ counts, 1e-300)[:, None]
    # Each coefficient's variance by the sandwich over its usual one, less 1, and the error of that under normality.
    gains = shares @ (counts * (squares / np.average(squares, weights=counts) - 1))
    errors = np.sqrt(2 * np.maximum(shares**2 @ counts - 1 / n, 0))
    if (gains > np.maximum(-special.ndtri(_GAIN_LEVEL * strictness) * errors, _LEAST_GAIN)).any():
        return True
    # The rows that weigh most can have small residuals by chance, while the others still show a trend.
    trends = np.vstack([np.sqrt(squares), np.sign(slopes) * np.tanh(np.sqrt(n * shares))])
    trends -= np.average(trends, axis=1, weights=counts)[:, None]
    trends /= np.sqrt(np.maximum(trends**2 @ counts, 1e-20))[:, None]
    bar = -special.ndtri(_TREND_LEVEL / 2 * strictness) / np.sqrt(n)
    return bool(np.abs(trends[1:] @ (counts * trends[0])).max() > max(bar, _LEAST_CORRELATION))
