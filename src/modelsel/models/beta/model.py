"""Shares with a beta distribution of mean μ and precision φ, and logit μ = η (Ferrari and Cribari-Neto 2004).

With shapes a = μφ and b = (1 − μ)φ, and S the remainder of Stirling's formula, a row's log density is
a·log(y/μ) + b·log((1 − y)/(1 − μ)) + ½·log(φμ(1 − μ)/2π) + S(φ) − S(a) − S(b) − log(y(1 − y)).
"""

import math
from typing import Literal, Self

import numpy as np
from scipy import stats
from scipy.special import expit, logit

from modelsel.arrays import Floats, Ints
from modelsel.errors import DataError
from modelsel.kernels.compiling import kernel
from modelsel.kernels.elementary import exp, log
from modelsel.models.interface import Covariates
from modelsel.models.predictors import PredictorModel, Predictors
from modelsel.models.stirling import stirling_remainders
from modelsel.threads import lazy

_LOG_2PI = math.log(2 * math.pi)


class Beta(PredictorModel):
    """Beta regression with a logit link and one precision, as in R's glmmTMB and betareg."""

    name = "beta"
    title = "beta regression"
    ratio = "odds ratio"
    prediction_scale = "logit"
    response_kinds = ("numbers",)
    assumption = (
        "The shares have a beta distribution with one precision, and the logit of their mean is linear in the terms."
    )

    def check(self) -> None:
        name, y, labels = self.outcome.name, self.outcome.values, self.outcome.labels
        need = "Beta regression needs shares strictly between 0 and 1"
        if self.outcome.levels:
            raise DataError(f'{need}, but {name} has categories. Use family="binomial", "ordinal" or "multinomial".')
        if len(outside := np.flatnonzero((y < 0) | (y > 1))):
            row = outside[0]
            raise DataError(
                f"{need}, but {name} is {y[row]:g} in the row labelled {labels[row]}. Divide percentages by 100."
            )
        if len(ends := np.flatnonzero((y == 0) | (y == 1))):
            row = ends[0]
            raise DataError(
                f"{need}, but {name} is exactly {y[row]:g} in the row labelled {labels[row]}. If the shares come "
                "from counts, use cbind(successes, failures). Otherwise move them all inward, as "
                "(y·(n − 1) + 0.5)/n does for n rows."
            )
        if np.ptp(y) == 0:
            raise DataError(f"{name} is {y[0]:g} in every row, so there is nothing to explain.")

    @property
    def baseline(self) -> tuple[str, ...]:
        return ("Intercept", "log(precision)")

    def start(self) -> Floats:
        y, w = self.outcome.values, self.outcome.weights
        mean = np.average(y, weights=w)
        precision = mean * (1 - mean) / max(np.average((y - mean) ** 2, weights=w), 1e-300) - 1
        return np.array([logit(mean) - self.covariates.offset.mean(), np.log(np.clip(precision, 0.1, 1e12))])

    def log_densities(self, parameters: Floats) -> Floats:
        return stats.beta.logpdf(self.outcome.values, *self._shapes(parameters))

    @property
    def prediction_range(self) -> Literal["probability"]:
        return "probability"

    def predict(self, parameters: Floats, covariates: Covariates) -> Floats:
        return expit(self._logits(parameters, covariates))[:, :, None]

    def simulate(self, parameters: Floats, random: np.random.Generator) -> Self:
        shares = random.beta(*self._shapes(parameters[None]))[0]
        return self.with_values(np.clip(shares, 1e-300, np.nextafter(1, 0)))  # A draw can round to 0 or 1.

    def _logits(self, parameters: Floats, covariates: Covariates) -> Floats:
        return self.linear_predictors(parameters, covariates)[:, 0] + parameters[:, :1]

    def _shapes(self, parameters: Floats) -> tuple[Floats, Floats]:
        eta, precision = self._logits(parameters, self.covariates), np.exp(parameters[:, 1:2])
        return expit(eta) * precision, expit(-eta) * precision

    def lay_out(self) -> Predictors:
        x, offset, _ = self.covariates
        columns, owners = np.append(0, np.arange(1 + len(x))), np.append([0, 1], np.zeros(len(x), np.int64))
        return Predictors(np.vstack([np.ones(len(offset)), x]), np.vstack([offset, 0 * offset]), columns, owners)

    @lazy
    def _rows(self) -> Floats:
        """(3, rows): log y, log(1 − y) and the weights."""
        return np.vstack([np.log(self.outcome.values), np.log1p(-self.outcome.values), self.outcome.weights])

    def row_derivatives(self, eta: Floats, scores: Floats, curvatures: Floats) -> Floats:
        models, loglik, shapes = np.arange(len(eta)), np.empty(len(eta)), np.empty((len(eta), 2 * eta.shape[2] + 1))
        _fill_shapes(models, eta, shapes)
        _row_derivatives(models, self._rows, eta, shapes, stirling_remainders(shapes), scores, curvatures, loglik)
        return loglik


@kernel
def _fill_shapes(models: Ints, eta: Floats, shapes: Floats) -> None:
    """For each model, every row's a, then every row's b, then φ."""
    n = eta.shape[2]
    for m in models:
        z, a, b, phi = eta[m, 0], shapes[m], shapes[m][n:], exp(eta[m, 1, 0])
        for i in range(n):
            odds = exp(z[i])
            b[i] = phi / (1 + odds)
            a[i] = odds * b[i]
        b[n] = phi


@kernel
def _row_derivatives(
    models: Ints,
    rows: Floats,
    eta: Floats,
    shapes: Floats,
    remainders: Floats,
    scores: Floats,
    curvatures: Floats,
    loglik: Floats,
) -> None:
    n = eta.shape[2]
    for m in models:
        u, h, total = scores[m], curvatures[m], 0.0
        s0, s1, s2, shape = remainders[0, m], remainders[1, m], remainders[2, m], shapes[m]
        t0, t1, t2, other = s0[n:], s1[n:], s2[n:], shape[n:]
        phi, level, slope, bend = other[n], (eta[m, 1, 0] - _LOG_2PI) / 2 + t0[n], t1[n], t2[n]
        for i in range(n):
            a, b, log_y, log_rest, w = shape[i], other[i], rows[0, i], rows[1, i], rows[2, i]
            mu, nu = a / phi, b / phi
            log_nu = log(nu)
            log_mu = log_nu + eta[m, 0, i]
            da, db = a * (log_y - log_mu), b * (log_rest - log_nu)
            total += w * (da + db + (log_mu + log_nu) / 2 + level - s0[i] - t0[i] - log_y - log_rest)
            # ga is a·(log y − ψ(a) + log φ) and ca is a²·ψ′(a) − a; likewise for b.
            ga, gb, ca, cb = da + 0.5 - s1[i], db + 0.5 - t1[i], 0.5 + s2[i], 0.5 + t2[i]
            in_eta, in_phi = nu * ga - mu * gb, ga + gb + slope - 0.5
            u[0, i], u[1, i] = w * in_eta, w * in_phi
            h[0, i] = w * (a * nu + nu * nu * ca + mu * mu * cb - (nu - mu) * in_eta)
            h[1, i], h[2, i] = w * (nu * ca - mu * cb - in_eta), w * (ca + cb - 0.5 - bend - in_phi)
        loglik[m] = total
