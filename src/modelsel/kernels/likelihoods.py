"""Each likelihood as a function of one row's linear predictor η.

A row function returns the unit deviance, the score u = ∂ℓ/∂η and the curvature h = −∂²ℓ/∂η². A binomial
y is a proportion, and its deviance is that of the single trials. The negative binomial's variance is μ + αμ².
"""

import math

from modelsel.arrays import Floats
from modelsel.kernels.compiling import helper, inlined, kernel
from modelsel.kernels.elementary import exp, log, log1p, mills_ratio
from modelsel.kernels.linalg import dot

GAUSSIAN, LOGIT, PROBIT, CLOGLOG, POISSON, NEGATIVE_BINOMIAL, GAMMA = range(7)

WORST_TRIAL = -2 * math.log(1e-5)  # As in glmnet, a held-out trial is given a probability of at least 1e-5.

Row = tuple[float, float, float]


@inlined
def _gaussian(eta: float, y: float) -> Row:
    return (y - eta) * (y - eta), y - eta, 1.0


@inlined
def _logit(eta: float, y: float) -> Row:
    odds = exp(-abs(eta))
    likelier = 1.0 / (1.0 + odds)
    rarer = odds * likelier
    against = 1.0 - y if eta > 0.0 else y  # the share of the rarer outcome
    return 2.0 * (log(1.0 + odds) + against * abs(eta)), math.copysign(1.0, eta) * (rarer - against), likelier * rarer


@inlined
def _probit(eta: float, y: float) -> Row:
    z = abs(eta)
    density, ratio = exp(-z * z / 2) / math.sqrt(2 * math.pi), mills_ratio(z)
    tail, far = density * ratio, 1 / ratio  # Φ and φ/Φ on the rarer side
    near, against = density / (1 - tail), 1.0 - y if eta > 0.0 else y
    deviance = against * (z * z + 2 * log(far * math.sqrt(2 * math.pi))) - 2 * (1 - against) * log(1 - tail)
    score = math.copysign(1.0, eta) * ((1 - against) * near - against * far)
    return deviance, score, against * far * abs(far - z) + (1 - against) * near * (near + z)


@inlined
def _cloglog(eta: float, y: float) -> Row:
    rate = exp(eta)
    t = rate if rate < 700.0 else 700.0
    survival = exp(-t)
    p = t * (1 - t / 2 * (1 - t / 3 * (1 - t / 4))) if t < 1e-3 else 1 - survival
    u = t * survival / p
    return 2 * ((1 - y) * rate - y * log(p)), y * u - (1 - y) * rate, y * u * abs(u + t - 1) + (1 - y) * rate


@inlined
def _poisson(eta: float, y: float) -> Row:
    mean = exp(eta)
    return 2 * (y * (log(y + 1e-300) - eta) - y + mean), y - mean, mean


@inlined
def _negative_binomial(eta: float, y: float, alpha: float) -> Row:
    mean = exp(eta)
    damping = 1 / (1 + alpha * mean)
    deviance = 2 * (y * (log(y + 1e-300) - eta) - (y + 1 / alpha) * (log1p(alpha * y) - log1p(alpha * mean)))
    return deviance, (y - mean) * damping, mean * damping * (1 + alpha * y) * damping


@inlined
def _gamma(eta: float, y: float) -> Row:
    residual = log(y) - eta
    ratio = exp(residual)
    return 2 * (ratio - 1 - residual), ratio - 1, ratio


@inlined
def _store(row: Row, w: Floats, i: int, d: Floats, u: Floats, h: Floats) -> None:
    d[i], u[i], h[i] = row[0], w[i] * row[1], w[i] * row[2]


@helper
def evaluate(likelihood: int, alpha: float, eta: Floats, y: Floats, w: Floats, out: Floats) -> float:
    """The deviance. The rows of `out` (3, n) get the unit deviances, weighted scores and weighted curvatures."""
    d, u, h = out[0], out[1], out[2]
    # A loop for each likelihood, since a branch inside one loop would not vectorise.
    if likelihood == GAUSSIAN:
        for i in range(len(eta)):
            _store(_gaussian(eta[i], y[i]), w, i, d, u, h)
    elif likelihood == LOGIT:
        for i in range(len(eta)):
            _store(_logit(eta[i], y[i]), w, i, d, u, h)
    elif likelihood == PROBIT:
        for i in range(len(eta)):
            _store(_probit(eta[i], y[i]), w, i, d, u, h)
    elif likelihood == CLOGLOG:
        for i in range(len(eta)):
            _store(_cloglog(eta[i], y[i]), w, i, d, u, h)
    elif likelihood == POISSON:
        for i in range(len(eta)):
            _store(_poisson(eta[i], y[i]), w, i, d, u, h)
    elif likelihood == NEGATIVE_BINOMIAL:
        for i in range(len(eta)):
            _store(_negative_binomial(eta[i], y[i], alpha), w, i, d, u, h)
    else:
        for i in range(len(eta)):
            _store(_gamma(eta[i], y[i]), w, i, d, u, h)
    return dot(w[: len(eta)], d)


@helper
def logit_derivatives(eta: Floats, y: Floats, w: Floats, out: Floats) -> None:
    """Write a logistic model's weighted scores and curvatures into rows 1 and 2 of `out`."""
    u, h = out[1], out[2]
    for i in range(len(eta)):
        _, score, curvature = _logit(eta[i], y[i])
        u[i], h[i] = w[i] * score, w[i] * curvature


@helper
def expect(likelihood: int, alpha: float, eta: Floats, w: Floats, h: Floats) -> None:
    """The weighted Fisher information, under a link for which it is not the curvature."""
    for i in range(len(eta)):
        if likelihood == PROBIT:
            h[i] = -w[i] * _probit(eta[i], 1.0)[1] * _probit(eta[i], 0.0)[1]
        elif likelihood == CLOGLOG:
            h[i] = -w[i] * _cloglog(eta[i], 1.0)[1] * _cloglog(eta[i], 0.0)[1]
        else:
            h[i] = w[i] if likelihood == GAMMA else w[i] / (alpha + exp(-eta[i]))


@kernel
def evaluate_each(likelihood: int, alphas: Floats, etas: Floats, y: Floats, w: Floats, out: Floats) -> None:
    """Write the unit deviances, scores and curvatures at each row of `etas` (models, n) into `out` (models, 3, n)."""
    for model in range(len(etas)):
        evaluate(likelihood, alphas[model], etas[model], y, w, out[model])


@inlined
def is_binomial(likelihood: int) -> bool:
    return LOGIT <= likelihood <= CLOGLOG


@inlined
def steepness(likelihood: int) -> float:
    """About how fast the log of a row's curvature can change with η, where that curvature still counts."""
    return 16.0 if likelihood in (PROBIT, CLOGLOG) else 1.0
