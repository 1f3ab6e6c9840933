"""Whether one row both disagrees with the others and moves an estimate.

The move is in standard errors of the fit without the row, by one step of Newton's method. The disagreement is the
likelihood ratio test for a column that takes up the row. A row that is far out but in line with the rest is no fault of
the model.
"""

import math
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from modelsel.arrays import Floats
from modelsel.checking.check import LEVEL, Check, Departures
from modelsel.checking.fitted import Fitted
from modelsel.checking.score_tests import Residuals
from modelsel.threads import chunks

_NOTABLE = 1.0  # standard errors
_TRIED, _DRAWN = 3, 20  # of the most influential rows
_NUMBERS_AT_ONCE = 2e6


def influence(fitted: Fitted, labels: pd.Index) -> Check:
    """`labels` are those of all the rows of the user's table."""
    design = fitted.regression.design
    own, moves = max(((own, _moves(own)) for own in fitted.residuals), key=lambda pair: pair[1].max())
    drawn = np.argpartition(-moves, min(_DRAWN, len(moves) - 1))[:_DRAWN]
    drawn = drawn[np.argsort(-moves[drawn], kind="stable")]
    departures = Departures("most influential rows", np.arange(1, len(drawn) + 1, dtype=float), moves[drawn], _NOTABLE)
    least = math.nan
    for observation in (row for row in drawn[:_TRIED].tolist() if moves[row] > _NOTABLE):
        row = int(np.arange(len(design.matrix))[fitted.rows][observation])
        single = _residual_test(fitted, own, observation) if fitted.by_predictions else _outlier_test(fitted, row)
        p_value = min(single * len(moves), 1.0)
        least = float(np.fmin(least, p_value))
        if p_value < LEVEL:
            column = int(_shifts(own, slice(observation, observation + 1)).argmax())
            term = next((name for name, at in fitted.places.items() if at.start <= column < at.stop), "the intercept")
            size = "over 100" if moves[observation] > 100 else f"{moves[observation]:.1f}"
            finding = (
                f"{_row(design.response.index[row], labels)} lies far from what the others predict, and moves the "
                f"estimate for {term} by {size} standard errors."
            )
            mend = "Check that row for a mistake, and see whether the result holds without it."
            return Check(False, p_value, finding, departures, (term,), mend)
    return Check(True, least, "No single row both disagrees with the others and moves an estimate much.", departures)


def _row(label: Any, labels: pd.Index) -> str:
    """A file's rows have no labels but pandas' own, which start from 0, while its reader counts from 1."""
    if labels.equals(pd.RangeIndex(len(labels))):
        return f"Row {label + 1} of the table (index {label} in Python)"
    return f"The row labelled {label}"


def _moves(own: Residuals) -> Floats:
    """(rows,): the most that each row moves any coefficient."""
    blocks = chunks(0, len(own.scores), _NUMBERS_AT_ONCE / len(own.x))
    return np.concatenate([_shifts(own, slice(block.start, block.stop)).max(axis=0) for block in blocks])


def _shifts(own: Residuals, rows: slice) -> Floats:
    """(columns, rows): how far each row moves each coefficient, in the standard errors that it has without the row."""
    pulls, scores, weights = own.root.T @ own.whitened[:, rows], own.scores[rows], own.weights[rows]
    left = 1 - own.leverages[rows]
    left = np.where(left > 1e-12, left, np.inf)  # Such a row has a coefficient to itself.
    total, df = own.scores @ own.scores, max(len(own.scores) - len(own.root), 2)
    dispersion = own.dispersion * np.maximum(1 - scores**2 / left / total, max(0.5 / len(own.scores), 1e-12))
    dispersion *= df / (df - 1)  # The row takes a degree of freedom with it.
    variances = (own.root**2).sum(axis=0)[:, None] + pulls**2 * (weights / left)
    return np.abs(pulls * (scores / left)) / np.sqrt(np.maximum(variances * dispersion, 1e-300))


def _residual_test(fitted: Fitted, own: Residuals, row: int) -> float:
    """From the row's studentised residual: by its t distribution if Gaussian, and else by Chebyshev's inequality."""
    df = len(own.scores) - len(own.root)
    square = own.scores[row] ** 2 / max(own.dispersion * own.weights[row] * (1 - own.leverages[row]), 1e-300)
    square *= (df - 1) / max(df - square, 1e-9)
    return float(special.fdtrc(1, df - 1, square) if fitted.problem.description.gaussian else 1 / square)


def _outlier_test(fitted: Fitted, row: int) -> float:
    problem, fits = fitted.problem, fitted.with_indicator(row)
    before, after = fits.deviance.tolist()
    if not before > after:
        return 1.0
    df = problem.units - fits.rank[1]
    # A weight that is no precision multiplies the row's evidence without making the row less variable.
    precise = problem.scaled and not fitted.has_sampling_weights
    weight = 1.0 if precise else max(problem.weights[row] / problem.counts[row], 1.0)
    if problem.scaled:
        return float(special.fdtrc(1, df, (before / max(after, 1e-300) - 1) * df / weight))
    # One row is too few for the chi-squared limit, but a likelihood ratio's inverse bounds its own tail.
    return math.exp(-(before - after) / 2 * df / problem.units / problem.overdispersion() / weight)
