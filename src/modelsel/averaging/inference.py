"""Estimates, errors and intervals of anything that depends on the coefficients, from a mixture of models.

The default interval is not around the averaged estimate, which leans towards zero, but around the adjusted one of
`models.adjusted`.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd
from scipy import special

from modelsel.arrays import Floats, Ints
from modelsel.averaging.search.mixture import Marginals, Mixture
from modelsel.errors import OptionError, listing
from modelsel.models.adjustment import Adjustment
from modelsel.models.coordinates import Coordinates, call_on_coefficients
from modelsel.models.covariances import LinearFit

INTERVALS = ("full", "usual", "union")

COLUMNS = ["estimate", "se", "adjusted_estimate", "lower", "upper"]
_DRAWN_NUMBERS = 4 * 10**5
_UNBOUNDED = 5  # a standard error of a logit or a log


@dataclass(frozen=True, eq=False)
class Inference:
    """What a result keeps in order to estimate and predict.

    Attributes
    ----------
    mean, second : the first and second moments of β over all models, which the mixture may only approximate.
    kind : whether the usual interval is the "normal" one, or has the quantiles of a "posterior" or of "resamples".
    seed : of a posterior's draws.
    """

    coordinates: Coordinates
    mixture: Mixture
    mean: Floats
    second: Floats
    adjustment: Adjustment
    kind: Literal["normal", "posterior", "resamples"]
    interval: str
    level: float
    seed: int = 0

    def at_boundary(self) -> list[str]:
        """The names of the parameters that run to a boundary in some models, and so are far from normal."""
        variances, names = self.second.diagonal() - self.mean**2, self.coordinates.names
        return [names[place] for place in self.coordinates.may_diverge if variances[place] > _UNBOUNDED**2]

    def coefficients(self) -> dict[str, Floats]:
        """The columns of their table. Under a prior it has "positive" too."""
        (rows, constant), aliased = self.coordinates.coefficient_rows(), self.coordinates.aliased
        adjusted = self.adjustment.coefficients(rows, aliased)
        estimate, se, *located = self.linear(Marginals(self.mixture, rows), adjusted, -constant)
        columns = np.array([estimate + constant, se, *(np.array(located[:3]) + constant), *located[3:]])
        # Such a column is in no model, so its zero is not an estimate.
        columns[:, np.isnan(adjusted[0]) & ~rows[:, ~self.adjustment.redundant].any(axis=1)] = np.nan
        if self.coordinates.encoder.strata:  # They can take up a main effect, and leave its interactions.
            columns[:, aliased] = np.nan
        return dict(zip([*COLUMNS, "positive"], columns, strict=False))

    def function(self, function: Callable[[Mapping[str, float]], float]) -> pd.Series:
        """The mean over the draws if there are any. Otherwise that over the models, by the delta method in each.

        It is NaN if it depends on a coefficient that no model defines.
        """
        rows, constant = self.coordinates.coefficient_rows()

        def values(beta: Floats, shift: Floats | float = 0.0) -> Floats:
            return np.array(
                [
                    _apply(function, dict(zip(self.coordinates.names, own, strict=True)))
                    for own in beta @ rows.T + constant + shift
                ]
            )

        def slopes(beta: Floats, columns: Ints, root: Floats) -> Floats:
            """The function's changes along the columns of the `root` of a covariance."""
            steps = np.zeros((root.shape[1], len(beta)))
            steps[:, columns] = 1e-4 * root.T
            return (values(beta + steps) - values(beta - steps)) / 2e-4

        undefined = self.adjustment.undefined(rows, self.coordinates.aliased)
        if values(self.mean[None], 1e-3 * undefined * undefined.cumsum()) != values(self.mean[None]):
            return pd.Series(np.nan, COLUMNS)
        if self.kind == "normal":
            variances = np.zeros(len(self.mixture.weights))
            for places, columns, covariance in self.mixture.groups:
                for place, own, root in zip(places, columns, _roots(covariance), strict=True):
                    variances[place] = np.sum(slopes(self.mixture.beta[place], own, root) ** 2)
            estimate, se = self.combine(values(self.mixture.beta)[:, None], variances[:, None])
            usual = self.normal_interval(estimate, se)
        else:
            drawn = values(self.draws())[:, None]
            estimate, se, usual = drawn.mean(axis=0), drawn.std(axis=0), np.quantile(drawn, self.tails(), axis=0)

        def gradient(fitted: LinearFit) -> Floats:
            size, count = np.fmax(np.sqrt(np.median(fitted.covariances[0].diagonal())), 1e-3), len(fitted.beta)
            return slopes(fitted.beta, np.arange(count), size * np.eye(count)) / size

        fitted = self.adjustment.fit_for(gradient(self.adjustment.fit_for()))
        tangent = gradient(fitted)[None]
        linear, error = self.adjustment.estimate(tangent)
        adjusted = values(fitted.beta[None]) + (linear - tangent @ fitted.beta)
        return pd.Series(
            np.concatenate([estimate, se, adjusted, *self.limits(usual, adjusted, error, tangent)]), COLUMNS
        )

    def draws(self, most: int = 20_000) -> Floats:
        """The resamples' coefficients, or at `most` this many from the posterior."""
        if self.kind == "resamples":
            return self.mixture.beta
        count = min(max(_DRAWN_NUMBERS // max(len(self.mean), 1), 4000), most)
        return self.mixture.draws(count, np.random.default_rng(self.seed))[1]

    def linear(self, within: Marginals, adjusted: Floats, threshold: Floats | float = 0.0) -> list[Floats]:
        """The `COLUMNS`, given the `adjusted` estimates and errors; under a prior, then P(above `threshold`)."""
        rows = within.rows
        estimate = rows @ self.mean
        se = np.sqrt(np.maximum(((rows @ self.second) * rows).sum(axis=1) - estimate**2, 0))
        # After a nearly perfect fit that difference is all rounding, but the mixture's own is not.
        if (lost := se < 1e-5 * (np.abs(rows) @ np.abs(self.mean))).any():
            se[lost] = self.combine(within.means, within.variances)[1][lost]
        if self.kind == "posterior":
            return [estimate, se, adjusted[0], *within.posterior(self.level, threshold)]
        resampled = self.kind == "resamples"
        usual = np.quantile(within.means, self.tails(), axis=0) if resampled else self.normal_interval(estimate, se)
        return [estimate, se, adjusted[0], *self.limits(usual, adjusted[0], adjusted[1], rows)]

    def combine(self, values: Floats, variances: Floats) -> tuple[Floats, Floats]:
        """The weighted mean, and sqrt(Σ w·(se² + (estimate − mean)²)) (Burnham and Anderson 2004)."""
        mean = self.mixture.weights @ values
        return mean, np.sqrt(self.mixture.weights @ (variances + (values - mean) ** 2))

    def limits(self, usual: Floats, adjusted: Floats, se: Floats, rows: Floats) -> Floats:
        """(2, rows): the kind of interval that was asked for, from the usual one and the adjusted estimates."""
        return self.chosen_limits(usual, self.adjustment.limits(adjusted, se, self.level, rows))

    def chosen_limits(self, usual: Floats, own: Floats) -> Floats:
        """(2, rows): the kind of interval that was asked for, from the usual one and the adjusted estimates' `own`."""
        if self.interval == "usual":
            return usual
        if self.interval == "full":
            return own
        return np.array([np.minimum(own[0], usual[0]), np.maximum(own[1], usual[1])])

    def normal_interval(self, estimate: Floats, se: Floats) -> Floats:
        return estimate + special.ndtri(self.tails())[:, None] * se

    def spread(self, drawn: Floats) -> Floats:
        """(rows, 3): the deviation and the limits of new responses (draws, rows). A limit is one of those drawn."""
        return np.column_stack([drawn.std(axis=0), *np.quantile(drawn, self.tails(), axis=0, method="inverted_cdf")])

    def tails(self) -> Floats:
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
