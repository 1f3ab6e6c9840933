"""Each likelihood as a function of one row's linear predictor η.

A row function returns the unit deviance, the score u = ∂ℓ/∂η and the curvature h = −∂²ℓ/∂η².
"""

from modelsel.kernels.compiling import Floats, helper, inlined
from modelsel.kernels.elementary import exp, log
from modelsel.kernels.linalg import dot

GAUSSIAN, LOGIT = range(2)

Row = tuple[float, float, float]


@inlined
def _gaussian(eta: float, y: float) -> Row:
    return (y - eta) * (y - eta), y - eta, 1.0


@inlined
def _logit(eta: float, y: float) -> Row:
    sign = 2.0 * y - 1.0
    margin = sign * eta
    odds = exp(-abs(eta))
    likelier = 1.0 / (1.0 + odds)
    rarer = odds * likelier
    miss = rarer if margin > 0.0 else likelier
    return 2.0 * log(1.0 + odds) + abs(eta) - margin, sign * miss, likelier * rarer


@inlined
def _store(row: Row, w: Floats, i: int, d: Floats, u: Floats, h: Floats) -> None:
    d[i], u[i], h[i] = row[0], w[i] * row[1], w[i] * row[2]


@helper
def evaluate(likelihood: int, eta: Floats, y: Floats, w: Floats, out: Floats) -> float:
    """The deviance. The rows of `out` (3, n) get the unit deviances, weighted scores and weighted curvatures."""
    d, u, h = out[0], out[1], out[2]
    # A loop for each likelihood, since a branch inside one loop would not vectorise.
    if likelihood == GAUSSIAN:
        for i in range(len(eta)):
            _store(_gaussian(eta[i], y[i]), w, i, d, u, h)
    else:
        for i in range(len(eta)):
            _store(_logit(eta[i], y[i]), w, i, d, u, h)
    return dot(w[: len(eta)], d)
