"""curve(x): what a natural cubic spline in x adds to a straight line.

The columns are uncorrelated with x and with each other on the training rows, and have unit variance. So x keeps the
slope of the best straight line, and a curve's coefficients are the size of its departure from that line.
"""

from typing import TypeGuard

import numpy as np

from modelsel.data.formula.bases import State
from modelsel.data.formula.syntax import Call, Node

LEAST_DISTINCT = 10

_QUANTILES = {2: (0.1, 0.5, 0.9), 3: (0.05, 0.35, 0.65, 0.95)}  # by degrees of freedom
_NOTHING_NEW = 1e-7  # of a column's length


def is_curve(node: Node) -> TypeGuard[Call]:
    return isinstance(node, Call) and node.function == "curve" and bool(node.operands)


def curve(state: State, x: np.ndarray, df: float = 3) -> np.ndarray:
    """The (n,) or (n, 2) columns that make x a spline of `df` degrees of freedom. It is straight in both tails."""
    if not state:
        state.update(learn_curve(x, np.ones(np.size(x)), df))
    columns = _spline(x, state["knots"]) @ state["transform"]
    return columns[:, 0] if columns.shape[1] == 1 else columns


def learn_curve(x: np.ndarray, weights: np.ndarray, df: float = 3) -> State:
    """The knots, at quantiles of the distinct values, and the matrix that takes the straight line out."""
    if np.ndim(df) or df not in _QUANTILES:
        raise ValueError("df must be 2 or 3; for a freer shape use ns(x, df)")
    distinct = np.unique(x)
    if len(distinct) < LEAST_DISTINCT:
        raise ValueError(f"it needs {LEAST_DISTINCT} different values and the data have {len(distinct)}")
    knots = np.quantile(distinct, _QUANTILES[int(df)])
    with np.errstate(all="ignore"):
        columns = _spline(x, knots) * np.sqrt(weights / weights.sum())[:, None]
        triangle = np.asarray(np.linalg.qr(columns, mode="r"))
        if not (np.abs(triangle.diagonal()) > _NOTHING_NEW * np.linalg.norm(triangle, axis=0)).all():
            raise ValueError("a few values lie so far from the rest that no bend can be told from a line")
    return {"knots": knots, "transform": (np.linalg.inv(triangle) * np.sign(triangle.diagonal()))[:, 2:]}


def _spline(x: np.ndarray, knots: np.ndarray) -> np.ndarray:
    """(n, knots): 1, x and the natural spline's truncated powers."""
    span = knots[-1] - knots[0]
    u, places = ((x - knots[0]) / span)[:, None], (knots[:-1] - knots[0]) / span
    # Past the last knot the tangent is added to the value there, since differences of cubes would lose digits.
    inside = np.maximum(np.minimum(u, 1) - places, 0)
    powers = inside**2 * (inside + 3 * np.maximum(u - 1, 0)) / (1 - places)
    return np.column_stack([np.ones(len(u)), u, powers[:, :-1] - powers[:, -1:]])
