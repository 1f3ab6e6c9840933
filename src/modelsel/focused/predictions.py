"""Predictions at some rows as a function of θ, on a scale where they have no bounds."""

from typing import Protocol

import numpy as np

from modelsel.arrays import Floats
from modelsel.focused.parameters import Parameters
from modelsel.models.coordinates import GLMCoordinates, ModelCoordinates
from modelsel.models.glm import links
from modelsel.models.interface import Covariates

_STEP = 1e-4  # about what it changes a row's log density by


class Predictor(Protocol):
    link: links.Link

    def values(self, theta: Floats) -> Floats:
        """(rows, outputs), on the link's scale."""

    def gradient(self, theta: Floats) -> Floats:
        """(rows, outputs, coefficients)"""


class _Linear:
    """A generalised linear model's η."""

    def __init__(self, known: GLMCoordinates, rows: Covariates) -> None:
        self._rows, self._offset = np.column_stack([np.ones(len(rows.offset)), rows.x.T]), rows.offset
        self.link = known.family.link

    def values(self, theta: Floats) -> Floats:
        return (self._rows @ theta + self._offset)[:, None]

    def gradient(self, theta: Floats) -> Floats:
        return self._rows[:, None]


class _Differenced:
    """A model class's own predictions, with a gradient by central differences."""

    def __init__(self, known: ModelCoordinates, parameters: Parameters, rows: Covariates) -> None:
        self._model, self._units, baseline = known.model, parameters.units, parameters.baseline
        self._level, self._scale = known.level * (np.arange(len(self._units)) == 0), known.scale
        self._rows = rows._replace(x=rows.x / self._units[baseline :: parameters.equations, None])
        self.link = {"identity": links.IDENTITY, "log": links.LOG, "logit": links.LOGIT}[known.model.prediction_scale]
        slopes = known.model.sensitivities
        self._steps = np.full(len(self._units), _STEP / (slopes[baseline:].max(initial=0) or 1)) / self._units
        self._steps[:baseline] = _STEP / slopes[:baseline]

    def values(self, theta: Floats) -> Floats:
        return self._at(theta[None])[0]

    def gradient(self, theta: Floats) -> Floats:
        moves = np.diag(self._steps)
        with np.errstate(invalid="ignore"):
            return np.moveaxis(self._at(theta + moves) - self._at(theta - moves), 0, -1) / (2 * self._steps)

    def _at(self, thetas: Floats) -> Floats:
        with np.errstate(all="ignore"):
            return self.link.of(self._model.predict((thetas * self._units - self._level) / self._scale, self._rows))


def predictor(parameters: Parameters, rows: Covariates) -> Predictor:
    """For rows whose `x` holds the design's own columns, less their means."""
    known = parameters.coordinates
    if isinstance(known, GLMCoordinates):
        return _Linear(known, rows)
    assert isinstance(known, ModelCoordinates)
    return _Differenced(known, parameters, rows)
