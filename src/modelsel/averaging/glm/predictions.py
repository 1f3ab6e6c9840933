"""The averaged predictions of generalised linear models, whose intervals are made on the scale of η."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from modelsel.arrays import Floats
from modelsel.averaging.inference import COLUMNS, Inference
from modelsel.averaging.search.mixture import Marginals
from modelsel.errors import OptionError
from modelsel.models.coordinates import GLMCoordinates
from modelsel.models.fits import NO_TIMES
from modelsel.models.glm.families import Noise
from modelsel.threads import chunks

_NEW_OBSERVATIONS = 4000


@dataclass(frozen=True, eq=False)
class GLMPredictions:
    """Of the mean response, or of a new observation."""

    inference: Inference
    coordinates: GLMCoordinates

    @property
    def _by_model(self) -> bool:
        """Whether predictions are averaged on the response's scale, and not made from the averaged η.

        A resample that lacks a row of high leverage can predict anything there, which under a log link would
        swamp the rest.
        """
        family = self.coordinates.family
        return not family.gaussian and not (self.inference.kind == "resamples" and family.link.name == "log")

    def estimates(self, new: Any, times: Any) -> pd.DataFrame:
        """The first column of `predict`, without the far greater work of its errors."""
        rows, constant, index = self._rows(new, times)
        family = self.coordinates.family
        out = family.link.mean(rows @ self.inference.mean + constant)
        for chunk in chunks(0, len(rows), 200) if self._by_model else ():
            out[chunk] = self.inference.mixture.weights @ family.link.mean(
                self.inference.mixture.beta @ rows[chunk].T + constant[chunk]
            )
        return pd.DataFrame({"estimate": out}, index)

    def predict(self, new: Any, times: Any, observation: bool) -> pd.DataFrame:
        rows, constant, index = self._rows(new, times)
        out = np.full((len(rows), len(COLUMNS)), np.nan)
        whole = np.flatnonzero(np.isfinite(rows).all(axis=1) & np.isfinite(constant))
        for chunk in chunks(0, len(whole), 200):
            at = whole[chunk]
            out[at] = self._mean_response(rows[at], constant[at])
            if observation:
                out[at[:, None], [1, 3, 4]] = self._new_observation(rows[at], constant[at])
        return pd.DataFrame(out, index, COLUMNS)

    def _mean_response(self, rows: Floats, constant: Floats) -> Floats:
        """Intervals are made on the scale of η, so they stay in range."""
        link, within = self.coordinates.family.link, Marginals(self.inference.mixture, rows)
        estimate, se, *located = self.inference.linear(within, self.inference.adjustment.estimate(rows))[: len(COLUMNS)]
        se = se * link.slope(estimate + constant)
        estimate, adjusted, lower, upper = link.mean(np.array([estimate, *located]) + constant)
        if self._by_model:
            eta = within.means + constant
            estimate, se = self.inference.combine(link.mean(eta), link.slope(eta) ** 2 * within.variances)
            if self.inference.interval != "full":
                lower, upper = np.minimum(lower, estimate), np.maximum(upper, estimate)
        return np.column_stack([estimate, se, adjusted, lower, upper])

    def _new_observation(self, rows: Floats, constant: Floats) -> Floats:
        """The deviation and the limits of a new response: a formula if Gaussian and adjusted, else by simulation."""
        family, random, ones = self.coordinates.family, np.random.default_rng(0), np.ones(1)
        if self.inference.interval == "usual":
            models, beta = self.inference.mixture.draws(_NEW_OBSERVATIONS, random)
            eta, dispersion = (
                beta @ rows.T + constant,
                self.inference.mixture.dispersion[models] * self.coordinates.scale**2,
            )
            known = np.ones(len(rows), bool)
        else:
            (centre, se), noise = (
                self.inference.adjustment.estimate(rows),
                self.inference.adjustment.noise * self.coordinates.scale**2,
            )
            if family.gaussian:
                deviation = np.sqrt(se**2 + noise)
                share = np.divide(se**2, deviation**2, out=np.zeros(len(se)), where=deviation > 0)
                quantiles = self.inference.adjustment.quantiles(self.inference.level, rows, share)
                return np.column_stack([deviation, *(centre + constant + quantiles * deviation)])
            known = np.isfinite(se) & np.isfinite(noise)
            # Normal draws, as wide as the t interval: a t's own tails would overflow a log link.
            adjustment, level = self.inference.adjustment, self.inference.level
            spread = se * adjustment.quantiles(level, rows)[1] / special.ndtri((1 + level) / 2)
            eta = np.where(known, centre + constant + spread * random.standard_normal((_NEW_OBSERVATIONS, 1)), 0)
            dispersion = np.full(_NEW_OBSERVATIONS, np.nan_to_num(noise, nan=1.0))
        mean, y = family.link.mean(eta), np.empty(eta.shape)
        for part in np.array_split(np.argsort(dispersion), 20):
            y[part] = family.draw(random, mean[part], Noise(float(dispersion[part].mean()), ones, ones))
        return np.where(known[:, None], self.inference.spread(y), np.nan)

    def _rows(self, new: Any, times: Any) -> tuple[Floats, Floats, pd.Index]:
        if times is not None:
            raise OptionError(NO_TIMES)
        return self.coordinates.prediction_rows(new)
