"""Estimates, errors and intervals of anything that depends on the coefficients, from a mixture of models.

An interval centred on an average of shrunken estimates misses a small effect far too often, and none that
holds its level at every effect size can be much shorter than the full model's (Kabaila and Leeb 2006). So the
default is the full model's interval, stretched where necessary to hold the averaged estimate.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import special

from modelsel.averaging.mixture import Mixture
from modelsel.errors import OptionError, listing
from modelsel.kernels.compiling import Flags, Floats, Ints
from modelsel.models.coordinates import Coordinates, call_on_coefficients
from modelsel.models.families import Noise
from modelsel.threads import chunks

INTERVALS = ("full", "usual", "union")

_COLUMNS = ["estimate", "se", "lower", "upper"]
_NEW_OBSERVATIONS = 4000


class FullModel(NamedTuple):
    """The model of all the terms, its residual degrees of freedom, and the directions of β that it cannot see."""

    fit: Mixture
    df: float
    aliased: Floats

    def identifies(self, rows: Floats) -> Flags:
        return np.linalg.norm(rows @ self.aliased.T, axis=1) <= 1e-6 * np.linalg.norm(rows, axis=1)


@dataclass(frozen=True, eq=False)
class Inference:
    """What a result keeps in order to estimate and predict.

    Attributes
    ----------
    mean, second : the first and second moments of β over all models, which the mixture may only approximate.
    full : None if the full model has no residual degrees of freedom.
    draws : for a posterior or a bootstrap, the models and coefficients whose quantiles give the usual interval.
    """

    coordinates: Coordinates
    mixture: Mixture
    mean: Floats
    second: Floats
    full: FullModel | None
    draws: tuple[Ints, Floats] | None
    interval: str
    level: float

    def coefficients(self) -> pd.DataFrame:
        rows, constant = self.coordinates.coefficient_rows()
        table = pd.DataFrame(self._linear(rows), self.coordinates.names, _COLUMNS)
        table[["estimate", "lower", "upper"]] += constant[:, None]
        return table

    def estimates(self, new: Any) -> pd.DataFrame:
        """The first column of `predict`, without the far greater work of its errors."""
        rows, constant, index = self.coordinates.prediction_rows(new)
        family, out = self.coordinates.family, rows @ self.mean + constant
        for chunk in () if family.gaussian else chunks(0, len(rows), 200):
            out[chunk] = self.mixture.weights @ family.link.mean(self.mixture.beta @ rows[chunk].T + constant[chunk])
        return pd.DataFrame({"estimate": out}, index)

    def predict(self, new: Any, observation: bool) -> pd.DataFrame:
        rows, constant, index = self.coordinates.prediction_rows(new)
        out = np.full((len(rows), 4), np.nan)
        whole = np.flatnonzero(np.isfinite(rows).all(axis=1) & np.isfinite(constant))
        for chunk in chunks(0, len(whole), 200):
            at = whole[chunk]
            out[at] = self._mean_response(rows[at], constant[at])
            if observation:
                out[at, 1:] = self._new_observation(rows[at], constant[at])
        return pd.DataFrame(out, index, _COLUMNS)

    def function(self, function: Callable[[Mapping[str, float]], float]) -> pd.Series:
        """The mean over the draws if there are any. Otherwise that over the models, by the delta method in each."""
        rows, constant = self.coordinates.coefficient_rows()

        def values(beta: Floats) -> Floats:
            return np.array(
                [
                    _apply(function, dict(zip(self.coordinates.names, own, strict=True)))
                    for own in beta @ rows.T + constant
                ]
            )

        def delta(mixture: Mixture) -> tuple[Floats, Floats]:
            variances = np.zeros(len(mixture.weights))
            for places, columns, covariance in mixture.groups:
                for place, own, root in zip(places, columns, _roots(covariance), strict=True):
                    steps = np.zeros((len(own), mixture.beta.shape[1]))
                    steps[:, own] = 1e-4 * root.T
                    variances[place] = np.sum(
                        ((values(mixture.beta[place] + steps) - values(mixture.beta[place] - steps)) / 2e-4) ** 2
                    )
            return values(mixture.beta)[:, None], variances[:, None]

        drawn = None if self.draws is None else values(self.draws[1])[:, None]
        estimate, se = self._combine(*delta(self.mixture)) if drawn is None else (drawn.mean(axis=0), drawn.std(axis=0))
        full = delta(self.full.fit) if self.full and not len(self.full.aliased) else None
        return pd.Series(self._summary(estimate, se, drawn, full and self._t_interval(*full))[0], _COLUMNS)

    def _linear(self, rows: Floats) -> Floats:
        estimate = rows @ self.mean
        se = np.sqrt(np.maximum(((rows @ self.second) * rows).sum(axis=1) - estimate**2, 0))
        # After a nearly perfect fit that difference is all rounding, but the mixture's own is not.
        lost = se < 1e-5 * (np.abs(rows) @ np.abs(self.mean))
        se[lost] = self._combine(self.mixture.beta @ rows[lost].T, self.mixture.variances(rows[lost]))[1]
        drawn = None if self.draws is None else self.draws[1] @ rows.T
        usual = self._summary(estimate, se, drawn, None)
        if not self.full:
            return usual
        full = self._t_interval(self.full.fit.beta @ rows.T, self.full.fit.variances(rows))
        return np.where(self.full.identifies(rows)[:, None], self._summary(estimate, se, drawn, full), usual)

    def _mean_response(self, rows: Floats, constant: Floats) -> Floats:
        """Averaged on the response's scale. Intervals are made on the scale of η, so they stay in range."""
        family, out = self.coordinates.family, self._linear(rows)
        out[:, [0, 2, 3]] = family.link.mean(out[:, [0, 2, 3]] + constant[:, None])
        if not family.gaussian:
            eta = self.mixture.beta @ rows.T + constant
            out[:, 0], out[:, 1] = self._combine(
                family.link.mean(eta), family.link.slope(eta) ** 2 * self.mixture.variances(rows)
            )
            out[:, 2], out[:, 3] = out[:, [0, 2]].min(axis=1), out[:, [0, 3]].max(axis=1)
        return out

    def _new_observation(self, rows: Floats, constant: Floats) -> Floats:
        """The deviation and the limits of a new response: the full model's formula if Gaussian, else by simulation."""
        family, random = self.coordinates.family, np.random.default_rng(0)
        usable = self.full and self.interval != "usual" and self.full.identifies(rows).all()
        source = self.full.fit if self.full and usable else self.mixture
        if family.gaussian and usable:
            variance = source.variances(rows) + source.dispersion * self.coordinates.scale**2
            return np.column_stack([np.sqrt(variance[0]), *self._t_interval(source.beta @ rows.T + constant, variance)])
        models, beta = source.draws(_NEW_OBSERVATIONS, random)
        mean = family.link.mean(beta @ rows.T + constant)
        dispersion = source.dispersion[models] * self.coordinates.scale**2
        ones, y = np.ones(1), np.empty(mean.shape)
        for part in np.array_split(np.argsort(dispersion), 20):
            y[part] = family.draw(random, mean[part], Noise(float(dispersion[part].mean()), ones, ones))
        return np.column_stack([y.std(axis=0), *np.quantile(y, self._tails(), axis=0, method="inverted_cdf")])

    def _combine(self, values: Floats, variances: Floats) -> tuple[Floats, Floats]:
        """The weighted mean, and sqrt(Σ w·(se² + (estimate − mean)²)) (Burnham and Anderson 2004)."""
        mean = self.mixture.weights @ values
        return mean, np.sqrt(self.mixture.weights @ (variances + (values - mean) ** 2))

    def _summary(self, estimate: Floats, se: Floats, drawn: Floats | None, full: Floats | None) -> Floats:
        usual = (
            estimate + special.ndtri(self._tails())[:, None] * se
            if drawn is None
            else np.quantile(drawn, self._tails(), axis=0)
        )
        if self.interval == "usual" or full is None:
            return np.column_stack([estimate, se, *usual])
        limits = np.vstack([full, usual if self.interval == "union" else estimate])
        return np.column_stack([estimate, se, limits.min(axis=0), limits.max(axis=0)])

    def _t_interval(self, value: Floats, variance: Floats) -> Floats:
        quantiles = special.stdtrit(self.full.df if self.full else np.inf, self._tails())
        return value + quantiles[:, None] * np.sqrt(variance)

    def _tails(self) -> Floats:
        return np.array([1 - self.level, 1 + self.level]) / 2


def _apply(function: Callable[[Mapping[str, float]], float], coefficients: Mapping[str, float]) -> float:
    value = call_on_coefficients(function, coefficients)
    if not np.isfinite(value):
        absent = listing(name for name, estimate in coefficients.items() if estimate == 0) or "nothing"
        raise OptionError(
            f"The function is {value} in a model without {absent}. An absent term is zero: force it with keep."
        )
    return value


def _roots(covariance: Floats) -> Floats:
    values, vectors = np.linalg.eigh(covariance)
    return vectors * np.sqrt(np.maximum(values, 0))[:, None]
