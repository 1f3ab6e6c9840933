"""The averaged predictions of any model class, from its own `predict`.

Errors come from the delta method within each model. Intervals are made on a scale on which the prediction has no
bounds, the logit of a probability or the log of a positive number, so that they stay in range.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np
import pandas as pd
from scipy import special

from modelsel.arrays import Floats, Ints
from modelsel.averaging.inference import COLUMNS, Inference
from modelsel.averaging.new_observations import simulated_spread
from modelsel.errors import OptionError
from modelsel.models.coordinates import MixedCoordinates, ModelCoordinates, complete_rows
from modelsel.models.fits import NO_TIMES, read_times
from modelsel.models.interface import Covariates, SurvivalModel
from modelsel.threads import chunks

_STEP = 1e-6  # on the working basis, whose columns have unit variance
_NUMBERS_AT_ONCE = 2e6
_CELLS_AT_ONCE = 400  # rows times outputs
_LEAST_WEIGHT = 1e-9  # of a model whose own error counts
_DRAWS = 4000
_EDGE = 1e-15  # the nearest that a probability is taken to lie to 1


class Predictions(Protocol):
    """What an average predicts at new rows, and for survival times at the given `times`."""

    def estimates(self, new: Any, times: Any) -> pd.DataFrame:
        """The column "estimate", or one for each level or time."""

    def predict(self, new: Any, times: Any, observation: bool) -> pd.DataFrame:
        """The `COLUMNS`, with a row for each new row, or for each of its levels or times."""


class _Scale(NamedTuple):
    """A transformation that removes a prediction's bounds, its inverse, and the inverse's slope at a prediction."""

    of: Callable[[Floats], Floats]
    inverse: Callable[[Floats], Floats]
    slope: Callable[[Floats], Floats]

    def errors(self, values: Floats, se: Floats) -> Floats:
        """Standard errors on this scale. A prediction at a bound has none."""
        slope = self.slope(values)
        return np.divide(se, slope, out=0 * se, where=slope > _EDGE * np.abs(values))

    def limits(self, values: Floats, se: Floats, quantiles: Floats) -> Floats:
        """(2, cells): the interval that ends at these multiples (2, cells or 1) of the errors."""
        return self.inverse(self.of(values) + quantiles * self.errors(values, se))


_SCALES = {
    "probability": _Scale(lambda p: special.logit(p.clip(0, 1)), special.expit, lambda p: p * (1 - p)),
    "positive": _Scale(np.log, np.exp, np.abs),
    "real": _Scale(np.asarray, np.asarray, np.ones_like),
}


class _Quantity(NamedTuple):
    """What is predicted at some rows. A cell is one output of one row.

    Attributes
    ----------
    outputs : the levels or times; None if a row has a single prediction.
    values : (models, rows, outputs), from parameters (models, parameters) and covariates.
    variances : likewise, the variances that would remain if the parameters were known.
    """

    outputs: pd.Index | None
    scale: _Scale
    values: Callable[[Floats, Covariates], Floats]
    variances: Callable[[Floats, Covariates], Floats]

    @property
    def width(self) -> int:
        return 1 if self.outputs is None else len(self.outputs)

    def at(self, parameters: Floats, rows: Covariates) -> Floats:
        """(models, cells)"""
        return self.values(parameters, rows).reshape(len(parameters), -1)

    def remaining_variances(self, parameters: Floats, rows: Covariates) -> Floats:
        """(cells,), at one vector of parameters."""
        return self.variances(parameters[None], rows).ravel()

    def gradients(self, parameters: Floats, places: Ints, rows: Covariates) -> Floats:
        """(models, k, cells): the derivatives by each model's parameters at its `places` (models, k)."""
        moved = parameters[:, None] + _STEP * (places[:, :, None] == np.arange(parameters.shape[1]))
        points = np.concatenate([parameters[:, None], moved], axis=1)
        values = self.at(np.concatenate(points), rows).reshape(*points.shape[:2], -1)
        return (values[:, 1:] - values[:, :1]) / _STEP


@dataclass(frozen=True, eq=False)
class ModelPredictions:
    """The `Predictions` of a `Model`."""

    inference: Inference
    coordinates: ModelCoordinates

    def estimates(self, new: Any, times: Any) -> pd.DataFrame:
        quantity, mixture = self._quantity(times), self.inference.mixture
        out, index = self._by_rows(new, quantity, 1, lambda rows: mixture.weights @ quantity.at(mixture.beta, rows))
        return pd.DataFrame(out[:, :, 0], index, ["estimate"] if quantity.outputs is None else quantity.outputs)

    def predict(self, new: Any, times: Any, observation: bool) -> pd.DataFrame:
        if observation:
            return self._new_observations(new, self._quantity(times))
        return self._with_intervals(new, self._quantity(times))

    def _new_observations(self, new: Any, quantity: _Quantity) -> pd.DataFrame:
        raise OptionError(
            f"observation=True is for generalised linear models, and not for {self.coordinates.model.title}."
        )

    def _with_intervals(self, new: Any, quantity: _Quantity) -> pd.DataFrame:
        inference = self.inference
        # Half of a normal's draws would lie far from a boundary, where the likelihood rules them out.
        normal = inference.kind == "normal" or (inference.kind == "posterior" and inference.at_boundary())
        draws = None if normal else inference.draws(_DRAWS)
        out, index = self._by_rows(new, quantity, len(COLUMNS), lambda rows: self._columns(quantity, rows, draws))
        if quantity.outputs is not None:
            index = pd.MultiIndex.from_product([index.to_flat_index(), quantity.outputs])
        return pd.DataFrame(out.reshape(-1, len(COLUMNS)), index, COLUMNS)

    def _quantity(self, times: Any) -> _Quantity:
        model, names = self.coordinates.model, self.coordinates.outputs
        if times is None:
            outputs = pd.Index(names, name="level" if model.outcome.levels else "output") if len(names) > 1 else None
            mapping = self.coordinates
            return _Quantity(
                outputs, _SCALES[model.prediction_range], mapping.predict_complete, mapping.remaining_variance
            )
        if not isinstance(model, SurvivalModel):
            raise OptionError(NO_TIMES)
        labels = read_times(times)
        at = labels.to_numpy(float)
        return _Quantity(
            labels,
            _SCALES["probability"],
            lambda parameters, rows: model.survival(parameters, rows, at),
            lambda parameters, rows: model.survival_variance(parameters, rows, at),
        )

    @np.errstate(all="ignore")  # A prediction may lie at a bound, and a draw outside the parameters' domain.
    def _by_rows(
        self, new: Any, quantity: _Quantity, columns: int, find: Callable[[Covariates], Floats]
    ) -> tuple[Floats, pd.Index]:
        """(rows, outputs, columns), with NaN at a row with a gap, and the rows' labels."""
        covariates, index = self.coordinates.covariates(new)
        out, whole = np.full((len(index), quantity.width, columns), np.nan), complete_rows(covariates)
        for chunk in chunks(0, len(whole), _CELLS_AT_ONCE / max(quantity.width, 1)):
            out[whole[chunk]] = find(covariates.take(whole[chunk])).reshape(len(chunk), -1, columns)
        return out, index

    def _columns(self, quantity: _Quantity, rows: Covariates, draws: Floats | None) -> Floats:
        """(cells, columns). The usual interval has the quantiles of the `draws`, if there are any."""
        inference, scale, tails = self.inference, quantity.scale, self.inference.tails()
        remaining = quantity.remaining_variances(inference.mean, rows)
        values = quantity.at(inference.mixture.beta, rows)
        estimate, se = inference.combine(values, self._variances(quantity, rows) + remaining)
        if draws is None or inference.interval == "full":
            usual = scale.limits(estimate, se, special.ndtri(tails)[:, None])
        else:
            drawn = scale.of(quantity.at(draws, rows))
            noise = np.random.default_rng(inference.seed).standard_normal((len(draws), 1))
            drawn = scale.inverse(drawn + noise * scale.errors(estimate, np.sqrt(remaining)))
            usual = np.nanquantile(drawn, tails, axis=0)

        full = inference.adjustment.fit_for().beta[None]
        gradient = quantity.gradients(full, np.arange(full.shape[1])[None], rows)[0].T
        variance = inference.adjustment.estimate(gradient)[1] ** 2
        error = np.sqrt(variance + quantity.remaining_variances(full[0], rows))
        quantiles = inference.adjustment.quantiles(inference.level, gradient, variance / error**2)
        adjusted = np.where(np.isnan(error), np.nan, quantity.at(full, rows)[0])
        lower, upper = inference.chosen_limits(usual, scale.limits(adjusted, error, quantiles))
        return np.column_stack([estimate, se, adjusted, lower, upper])

    def _variances(self, quantity: _Quantity, rows: Covariates) -> Floats:
        """(models, cells): the variance of each model's prediction."""
        mixture, cells = self.inference.mixture, len(rows.offset) * quantity.width
        variances = np.zeros((len(mixture.weights), cells))
        for places, columns, covariance in mixture.groups:
            heavy, size = np.flatnonzero(mixture.weights[places] > _LEAST_WEIGHT), columns.shape[1] + 1
            for chunk in chunks(
                0, len(heavy), _NUMBERS_AT_ONCE / size / (cells + len(self.coordinates.model.outcome.values))
            ):
                own = heavy[chunk]
                gradients = quantity.gradients(mixture.beta[places[own]], columns[own], rows)
                variances[places[own]] = (covariance[own] @ gradients * gradients).sum(axis=1)
        return np.maximum(variances, 0)


@dataclass(frozen=True, eq=False)
class MixedPredictions(ModelPredictions):
    """The `Predictions` of a mixed model. A new observation varies with its group's effects too."""

    coordinates: MixedCoordinates

    def _new_observations(self, new: Any, quantity: _Quantity) -> pd.DataFrame:
        conditional = self.coordinates.conditional

        def variances(parameters: Floats, rows: Covariates) -> Floats:
            return quantity.variances(parameters, rows) + conditional.gaussian_noise(rows)[:, None]

        if conditional.model.family.gaussian:
            return self._with_intervals(new, quantity._replace(variances=variances))
        found = self._with_intervals(new, quantity)
        spread = self._by_rows(new, quantity, 3, lambda rows: simulated_spread(self.inference, conditional, rows))[0]
        found[["se", "lower", "upper"]] = np.where(found[["lower"]].isna(), np.nan, spread[:, 0])
        return found
