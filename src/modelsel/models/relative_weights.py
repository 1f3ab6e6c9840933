"""Weights of which only the ratios are meant, such as a survey's.

Outside the Gaussian family a weight multiplies its row's log-likelihood. A noise term then gains Σw²/Σw times what it
should, so that is what the weights are divided by. They then sum to the effective sample size (Kish 1965).
"""

from dataclasses import replace
from typing import TypeVar

import numpy as np
import pandas as pd

from modelsel.models.regression import Regression, weight_notes

_NEGLIGIBLE = 0.1  # a departure of Σw²/Σw from 1


AnyRegression = TypeVar("AnyRegression", bound=Regression)


def with_relative_weights(regression: AnyRegression) -> AnyRegression:
    """The regression with weights that claim no more evidence than its rows hold, and no less."""
    problem, trials = regression.problem, regression.response.trials
    if problem.description.gaussian or problem.survey:  # Design effects allow for any scale.
        return regression
    inflation = float(problem.weights**2 @ (1 / (problem.counts if trials is None else trials)) / problem.weights.sum())
    if abs(inflation - 1) < _NEGLIGIBLE or _tabulated(regression):
        return regression
    weights = problem.weights / inflation
    note = (
        f"Only the ratios of the weights are used, so these {problem.n:,} observations count as {weights.sum():,.0f}. "
        "If the weights count repeated rows, give them as frequencies."
    )
    kept = [other for other in regression.data_notes if other not in weight_notes(problem)]
    return replace(
        regression,
        problem=problem.with_weights(weights),
        constant=regression.constant / inflation,
        data_notes=(*kept, note),
    )


def _tabulated(regression: Regression) -> bool:
    """Whether the weights are the counts of a frequency table, which lists each outcome of a cell once."""
    problem = regression.problem
    if (problem.counts != 1).any() or (problem.weights % 1).any():
        return False
    rows = pd.DataFrame(np.column_stack([regression.design.matrix, problem.offset, problem.y[0]]))
    return bool(rows.iloc[:, :-1].duplicated().mean() > 0.25 and not rows.duplicated().any())
