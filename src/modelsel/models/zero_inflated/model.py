"""Counts that are zero with probability π, and otherwise Poisson or negative binomial with mean μ (Lambert 1992).

The three predictors are η = log μ, ζ = logit π and τ = log θ, where the counts have variance μ + μ²/θ. The Poisson
distribution is the negative binomial at a θ so large that they agree to rounding. Its log density is
y·η − (y + θ)·log(1 + μ/θ) + G(y, θ) − log y!, where G = log Γ(y + θ) − log Γ(θ) − y·τ is zero at y = 0. So G stays
out of the mixture, and is needed only at each distinct count.
"""

import math
from collections.abc import Sequence
from typing import ClassVar, Literal, Self

import numpy as np
from scipy.special import expit, gammaln, log_expit, logit

from modelsel.arrays import Floats, Ints
from modelsel.errors import DataError
from modelsel.kernels.compiling import inlined, kernel
from modelsel.kernels.elementary import exp, log, log1p
from modelsel.models.interface import Covariates
from modelsel.models.predictors import PredictorModel, Predictors
from modelsel.models.stirling import stirling_remainders
from modelsel.threads import lazy

_POISSON = 100.0  # the τ that stands for no overdispersion
_LARGEST_MEAN = 1e15  # of a simulated count; NumPy draws none far beyond it
_ASSUMPTION = (
    "Some rows are always zero, and the rest are {} counts whose log mean is linear in the terms. A rate ratio is "
    "among the rest, and leaves out any effect that the term has in the zero part."
)


class ZeroInflated(PredictorModel):
    """The baseline parameters are the counts' intercept, the zero part's coefficients, and any log θ.

    Attributes
    ----------
    plain : the family of the counts without a zero part.
    overdispersed : whether θ is estimated.
    """

    ratio = "rate ratio"
    prediction_scale = "log"
    response_kinds = ("numbers",)
    discrete = has_zero_part = True
    plain: ClassVar[str]
    overdispersed: ClassVar[bool]

    def check(self) -> None:
        name, y = self.outcome.name, self.outcome.values
        need = f"{self.title[0].upper()}{self.title[1:]} needs counts"
        if self.outcome.levels:
            raise DataError(f'{need}, but {name} has categories. Use family="binomial", "ordinal" or "multinomial".')
        if len(wrong := np.flatnonzero((y < 0) | (y != np.round(y)))):
            row = wrong[0]
            advice = "Correct it, or mark it as missing" if y[row] < 0 else "For a rate, use its count and an offset"
            raise DataError(
                f"{need}, but {name} is {y[row]:g} in the row labelled {self.outcome.labels[row]}. {advice}."
            )
        if y.all():
            raise DataError(f'{name} has no zeros, so there are none to inflate. Use family="{self.plain}".')
        if not y.any():
            raise DataError(f"{name} is 0 in every row, so there is nothing to explain.")
        if y.max() == 1:
            raise DataError(f'{name} is only 0 or 1, so extra zeros cannot be told from others. Use family="binomial".')
        if not self.auxiliary_names:
            raise DataError(f'The zero part has no columns. Use zero="1", or family="{self.plain}".')

    @property
    def baseline(self) -> tuple[str, ...]:
        names = ("Intercept", *(f"{name} (zero part)" for name in self.auxiliary_names))
        return (*names, "log(theta)") if self.overdispersed else names

    @property
    def may_diverge(self) -> Sequence[int]:
        return range(1, len(self.baseline))

    def start(self) -> Floats:
        y, w, (_, offset, auxiliary) = self.outcome.values, self.outcome.weights, self.covariates
        chance = np.clip(np.average(y == 0, weights=w) / 2, 0.02, 0.5)
        rate = max(w @ y, 0.1 * w.mean()) / (w @ np.exp(offset)) / (1 - chance)
        zero = np.linalg.lstsq(auxiliary.T, np.full(len(y), logit(chance)))[0]
        start = np.append(np.log(rate), zero)
        return np.append(start, 0.5) if self.overdispersed else start

    def log_densities(self, parameters: Floats) -> Floats:
        y, (distinct, where, _) = self.outcome.values, self._distinct
        eta, zeta, theta = self._parts(parameters, self.covariates)
        counts = y * eta - (y + theta) * np.log1p(np.exp(eta) / theta) - gammaln(distinct + 1)[where]
        if self.overdispersed:
            counts += _gamma_ratios(distinct, theta)[0][:, where]
        return np.where(y == 0, np.logaddexp(zeta, counts), counts) + log_expit(-zeta)

    @property
    def prediction_range(self) -> Literal["positive"]:
        return "positive"

    def predict(self, parameters: Floats, covariates: Covariates) -> Floats:
        eta, zeta, _ = self._parts(parameters, covariates)
        return np.exp(eta + log_expit(-zeta))[:, :, None]

    def simulate(self, parameters: Floats, random: np.random.Generator) -> Self:
        eta, zeta, theta = (part[0] for part in self._parts(parameters[None], self.covariates))
        means = np.exp(np.minimum(eta, np.log(_LARGEST_MEAN)))
        if self.overdispersed:
            means = np.minimum(random.gamma(theta, means / theta), _LARGEST_MEAN)
        return self.with_values(np.where(random.random(len(eta)) < expit(zeta), 0.0, random.poisson(means)))

    def _parts(self, parameters: Floats, covariates: Covariates) -> tuple[Floats, Floats, Floats]:
        """η and ζ (models, rows), and θ (models, 1)."""
        end = 1 + len(covariates.auxiliary)
        eta = self.linear_predictors(parameters, covariates)[:, 0] + parameters[:, :1]
        tau = parameters[:, end : end + 1] if self.overdispersed else np.full((len(parameters), 1), _POISSON)
        return eta, parameters[:, 1:end] @ covariates.auxiliary, np.exp(np.clip(tau, -_POISSON, _POISSON))

    @lazy
    def _distinct(self) -> tuple[Floats, Ints, Floats]:
        """The distinct counts, each row's place among them, and their total weights."""
        distinct, where = np.unique(self.outcome.values, return_inverse=True)
        return distinct, where, np.bincount(where, self.outcome.weights).astype(float)

    @lazy
    def _rows(self) -> Floats:
        """(3, rows): the counts, the weights and log y!."""
        return np.vstack([self.outcome.values, self.outcome.weights, gammaln(self.outcome.values + 1)])

    def lay_out(self) -> Predictors:
        x, offset, auxiliary = self.covariates
        n, end = len(offset), 1 + len(auxiliary)
        offsets = np.vstack([offset, np.zeros(n), np.full(n, 0.0 if self.overdispersed else _POISSON)])
        columns = np.arange(end + len(x))
        owners = ((columns > 0) & (columns < end)).astype(np.int64)
        if self.overdispersed:
            columns, owners = np.insert(columns, end, 0), np.insert(owners, end, 2)
        return Predictors(np.vstack([np.ones(n), auxiliary, x]), offsets, columns, owners)

    def row_derivatives(self, eta: Floats, scores: Floats, curvatures: Floats) -> Floats:
        loglik = np.empty(len(eta))
        _row_derivatives(np.arange(len(eta)), self._rows, eta, scores, curvatures, loglik)
        if self.overdispersed:
            distinct, _, totals = self._distinct
            value, slope, bend = _gamma_ratios(distinct, np.exp(eta[:, 2, :1].clip(-_POISSON, _POISSON))) @ totals
            # τ's column is all ones, so these sums over the rows may be booked to any one row.
            loglik += value
            scores[:, 2, 0] += slope
            curvatures[:, 5, 0] -= bend
        return loglik


class ZeroInflatedPoisson(ZeroInflated):
    """Zero-inflated Poisson regression, as R's glmmTMB with `family = poisson` and a `ziformula`."""

    name = "zero-inflated-poisson"
    title = "zero-inflated Poisson regression"
    assumption = _ASSUMPTION.format("Poisson")
    plain, overdispersed = "poisson", False


class ZeroInflatedNegativeBinomial(ZeroInflated):
    """Zero-inflated negative binomial regression, as R's glmmTMB with `family = nbinom2` and a `ziformula`."""

    name = "zero-inflated-negative-binomial"
    title = "zero-inflated negative binomial regression"
    assumption = _ASSUMPTION.format("negative binomial")
    plain, overdispersed = "negative-binomial", True


def _gamma_ratios(y: Floats, theta: Floats) -> Floats:
    """(3, models, counts): G and its first two derivatives in τ, for θ (models, 1)."""
    sums, out = theta + np.append(y, 0.0), np.empty((3, len(theta), len(y)))
    _fill_gamma_ratios(y, sums, stirling_remainders(sums), out)
    return out


@kernel
def _fill_gamma_ratios(y: Floats, sums: Floats, remainders: Floats, out: Floats) -> None:
    """`sums` (models, counts + 1) has θ + y and then θ, and the `remainders` are Stirling's at those."""
    for m in range(len(sums)):
        theta, s0, s1, s2 = sums[m, -1], remainders[0, m], remainders[1, m], remainders[2, m]
        for i in range(len(y)):
            growth, share, rest = math.log1p(y[i] / theta), theta / sums[m, i], y[i] / sums[m, i]
            slope = theta * growth - y[i] + rest / 2 + share * s1[i] - s1[-1]
            out[0, m, i], out[1, m, i] = (sums[m, i] - 0.5) * growth - y[i] + s0[i] - s0[-1], slope
            out[2, m, i] = slope + y[i] * rest - rest * (1 + share) / 2 + share * share * s2[i] - s2[-1]


@inlined
def _logistic(x: float) -> tuple[float, float, float]:
    """The logistic function at x and at −x, and the larger of the two. None is small enough to make subnormals."""
    decay = exp(-abs(x) if abs(x) < 100 else -100.0)
    larger = 1 / (1 + decay)
    return (larger if x > 0 else decay * larger), (decay * larger if x > 0 else larger), larger


@kernel
def _row_derivatives(
    models: Ints, rows: Floats, eta: Floats, scores: Floats, curvatures: Floats, loglik: Floats
) -> None:
    """Without G. A count's log density c has slopes `in_eta` and `in_tau`; r is the chance that a row is a count."""
    for m in models:
        z, u, h, total = eta[m], scores[m], curvatures[m], 0.0
        theta = exp(min(max(z[2, 0], -_POISSON), _POISSON))
        for i in range(rows.shape[1]):
            y, w, zeta, mu = rows[0, i], rows[1, i], z[1, i], exp(z[0, i])
            growth, shrunk = log1p(mu / theta), theta / (theta + mu)
            q = mu / theta * shrunk
            c = y * z[0, i] - (y + theta) * growth - rows[2, i]
            in_eta, excess = (y - mu) * shrunk, theta * (q - growth)
            in_tau = excess + y * q
            pi, not_pi, larger_prior = _logistic(zeta)
            odds = c - zeta if y == 0 else 100.0
            r, not_r, larger = _logistic(odds)
            total += w * ((c if odds > 0 else zeta) - (zeta if zeta > 0 else 0.0) + log(larger_prior / larger))
            counted, doubt = w * r, w * r * not_r
            u[0, i], u[1, i], u[2, i] = counted * in_eta, w * (not_r * not_pi - r * pi), counted * in_tau
            h[0, i] = counted * (y + theta) * q * shrunk - doubt * in_eta * in_eta
            h[1, i], h[2, i] = doubt * in_eta, w * pi * not_pi - doubt
            h[3, i], h[4, i] = -(counted * q + doubt * in_tau) * in_eta, doubt * in_tau
            h[5, i] = counted * (q * in_eta - excess) - doubt * in_tau * in_tau
        loglik[m] = total
