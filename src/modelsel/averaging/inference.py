"""Estimates, errors and intervals of anything that depends on the coefficients, from a mixture of models.

An interval centred on an average of shrunken estimates misses a small effect far too often, and none that
holds its level at every effect size can be much shorter than the full model's (Kabaila and Leeb 2006). So the
default is the full model's interval, stretched where necessary to hold the averaged estimate.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd
from scipy import special

from modelsel.averaging.mixture import Marginals, Mixture
from modelsel.errors import OptionError, listing
from modelsel.kernels.compiling import Flags, Floats
from modelsel.models.coordinates import Coordinates, call_on_coefficients
from modelsel.models.families import Noise
from modelsel.threads import chunks

INTERVALS = ("full", "usual", "union")

_COLUMNS = ["estimate", "se", "lower", "upper"]
_NEW_OBSERVATIONS = 4000
_DRAWN_NUMBERS = 4 * 10**5


class FullModel(NamedTuple):
    """The model of all the terms, its residual degrees of freedom, and the directions of β that it cannot see."""

    fit: Mixture
    df: float
    aliased: Floats

    def identifies(self, rows: Floats) -> Flags:
        return np.abs(rows @ self.aliased.T).max(axis=1, initial=0) <= 1e-6 * np.abs(rows).max(axis=1)


@dataclass(frozen=True, eq=False)
class Inference:
    """What a result keeps in order to estimate and predict.

    Attributes
    ----------
    mean, second : the first and second moments of β over all models, which the mixture may only approximate.
    full : None if the full model has no residual degrees of freedom.
    kind : whether the usual interval is the "normal" one, or has the quantiles of a "posterior" or of "resamples".
    seed : of a posterior's draws.
    """

    coordinates: Coordinates
    mixture: Mixture
    mean: Floats
    second: Floats
    full: FullModel | None
    kind: Literal["normal", "posterior", "resamples"]
    interval: str
    level: float
    seed: int = 0

    @property
    def _by_model(self) -> bool:
        """Whether predictions are averaged on the response's scale, and not made from the averaged η.

        A resample that lacks a row of high leverage can predict anything there, which under a log link would
        swamp the rest.
        """
        family = self.coordinates.family
        return not family.gaussian and not (self.kind == "resamples" and family.link.name == "log")

    def coefficients(self) -> dict[str, Floats]:
        """The columns of their table. Under a prior it has "positive" too."""
        rows, constant = self.coordinates.coefficient_rows()
        estimate, se, lower, upper, *positive = self._linear(Marginals(self.mixture, rows), -constant)
        columns = estimate + constant, se, lower + constant, upper + constant, *positive
        return dict(zip([*_COLUMNS, "positive"], columns, strict=False))

    def estimates(self, new: Any) -> pd.DataFrame:
        """The first column of `predict`, without the far greater work of its errors."""
        rows, constant, index = self.coordinates.prediction_rows(new)
        family = self.coordinates.family
        out = family.link.mean(rows @ self.mean + constant)
        for chunk in chunks(0, len(rows), 200) if self._by_model else ():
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

        if self.kind == "normal":
            estimate, se = self._combine(*delta(self.mixture))
            usual = self._normal_interval(estimate, se)
        else:
            drawn = values(self._draws())[:, None]
            estimate, se, usual = drawn.mean(axis=0), drawn.std(axis=0), np.quantile(drawn, self._tails(), axis=0)
        if self.full and not len(self.full.aliased):
            usual = self._limits(estimate, usual, self._t_interval(*delta(self.full.fit)))
        return pd.Series(np.concatenate([estimate, se, *usual]), _COLUMNS)

    def _draws(self) -> Floats:
        """The resamples' coefficients, or some from the posterior."""
        if self.kind == "resamples":
            return self.mixture.beta
        count = min(max(_DRAWN_NUMBERS // len(self.mean), 4000), 20_000)
        return self.mixture.draws(count, np.random.default_rng(self.seed))[1]

    def _linear(self, within: Marginals, threshold: Floats | float = 0.0) -> list[Floats]:
        """The estimates, errors and two limits, and under a prior the chance of exceeding `threshold`."""
        rows = within.rows
        estimate = rows @ self.mean
        se = np.sqrt(np.maximum(((rows @ self.second) * rows).sum(axis=1) - estimate**2, 0))
        # After a nearly perfect fit that difference is all rounding, but the mixture's own is not.
        if (lost := se < 1e-5 * (np.abs(rows) @ np.abs(self.mean))).any():
            se[lost] = self._combine(within.means, within.variances)[1][lost]
        if self.kind == "posterior":
            return [estimate, se, *within.posterior(self.level, threshold)]
        resampled = self.kind == "resamples"
        limits = np.quantile(within.means, self._tails(), axis=0) if resampled else self._normal_interval(estimate, se)
        if self.full:
            full = self._t_interval(self.full.fit.beta @ rows.T, self.full.fit.variances(rows))
            limits = np.where(self.full.identifies(rows), self._limits(estimate, limits, full), limits)
        return [estimate, se, *limits]

    def _mean_response(self, rows: Floats, constant: Floats) -> Floats:
        """Intervals are made on the scale of η, so they stay in range."""
        link, within = self.coordinates.family.link, Marginals(self.mixture, rows)
        estimate, se, *limits = self._linear(within)[:4]
        se = se * link.slope(estimate + constant)
        estimate, lower, upper = link.mean(np.array([estimate, *limits]) + constant)
        if self._by_model:
            eta = within.means + constant
            estimate, se = self._combine(link.mean(eta), link.slope(eta) ** 2 * within.variances)
            lower, upper = np.minimum(lower, estimate), np.maximum(upper, estimate)
        return np.column_stack([estimate, se, lower, upper])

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

    def _limits(self, estimate: Floats, usual: Floats, full: Floats) -> Floats:
        """(2, rows): the kind of interval that was asked for."""
        if self.interval == "usual":
            return usual
        limits = np.vstack([full, usual if self.interval == "union" else estimate])
        return np.array([limits.min(axis=0), limits.max(axis=0)])

    def _normal_interval(self, estimate: Floats, se: Floats) -> Floats:
        return estimate + special.ndtri(self._tails())[:, None] * se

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
