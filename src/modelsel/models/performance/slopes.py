"""The calibration slope: the coefficient of a model's linear predictor when it is the only term (Cox 1958).

The fit is by the likelihood of the model's own class, with the offset kept and the baseline parameters free.
"""

import numpy as np

from modelsel.arrays import Floats, Ints
from modelsel.models import newton
from modelsel.models.glm.problem import GLMProblem, as_glm
from modelsel.models.interface import Covariates, Model
from modelsel.models.performance.observed import Observed
from modelsel.models.space import Space

_CONSTANT = 1e-9  # the standard deviation of a linear predictor that varies only by rounding


def calibration_slopes(observed: Observed, effects: Floats) -> tuple[Floats, Floats]:
    """Each model's slope, and the variance of its `effects` (models, entries, equations).

    A model that predicts the same for every row has the slope 1, as in rms, and the variance 0. A fit that fails has
    the slope NaN. Where the predictions separate the outcomes, the slope is Firth's.
    """
    shares = observed.weights / observed.weights.sum()
    centred = effects - (shares @ effects)[:, None]
    variances = (shares @ centred**2).mean(axis=1)
    varies, slopes = variances > (_CONSTANT * observed.scale) ** 2, np.ones(len(effects))
    if varies.any():
        deviations = np.sqrt(variances[varies])
        columns = (centred if varies.all() else centred[varies]) / deviations[:, None, None]
        model = observed.model.take(observed.rows, observed.counts) if observed.model else None
        if model is None:
            found = _glm_slopes(observed, columns[..., 0])
        elif len(model.equations) == 1:
            found = _model_slopes(model, columns[..., 0])
        else:
            found = np.array([_fit(_CommonSlope(model, own.T), np.zeros(1, np.int64))[0] for own in columns])
        slopes[varies] = found / deviations
    return slopes, variances * varies


def _glm_slopes(observed: Observed, columns: Floats) -> Floats:
    problem, count = as_glm(observed.problem), len(columns)
    if problem.least_squares:
        return columns @ (observed.weights * (observed.values - observed.level)) / observed.weights.sum()
    x = np.ones((count, 2, columns.shape[1]))
    x[:, 1] = columns
    y, offset = np.tile(observed.values, (count, 1)), problem.offset[observed.rows]
    lines = GLMProblem(problem.family, Space.of([2]), x, y, observed.weights, observed.counts, offset)
    fits = lines.fit(lines.space.smallest(count), np.arange(count))
    return np.where(fits.failed, np.nan, lines.finite_coefficients(fits)[:, 1])


def _model_slopes(model: Model, columns: Floats) -> Floats:
    """One data set has the linear predictors (models, entries) as its columns, and each fit takes one of them."""
    covariates = model.covariates._replace(x=np.ascontiguousarray(columns))
    return _fit(type(model)(model.outcome, covariates, model.auxiliary_names), np.arange(len(columns)))


def _fit(model: Model, columns: Ints) -> Floats:
    """The coefficient of each of these columns when it is alone in the model."""
    baseline = len(model.baseline)
    places = np.column_stack([np.tile(np.arange(baseline), (len(columns), 1)), baseline + columns])
    maxima = newton.maximise(model, places, tolerance=1e-4)
    if (separated := maxima.status == newton.MONOTONE).any():
        maxima.values[separated] = newton.firth(model, places[separated]).values
    return np.where(maxima.status == newton.FAILED, np.nan, maxima.values[:, -1])


class _CommonSlope(Model):
    """A model of several equations, with one coefficient that multiplies each equation's own column."""

    def __init__(self, model: Model, columns: Floats) -> None:
        super().__init__(model.outcome, model.covariates._replace(x=columns[:1]))
        covariates = model.covariates._replace(x=np.ascontiguousarray(columns))
        self._whole = type(model)(model.outcome, covariates, model.auxiliary_names)

    @property
    def baseline(self) -> tuple[str, ...]:
        return self._whole.baseline

    def start(self) -> Floats:
        return self._whole.start()

    def log_densities(self, parameters: Floats) -> Floats:
        return self._whole.log_densities(self._spread(parameters))

    def predict(self, parameters: Floats, covariates: Covariates) -> Floats:
        return self._whole.predict(self._spread(parameters), covariates)

    def _spread(self, parameters: Floats) -> Floats:
        return np.hstack([parameters[:, :-1], parameters[:, -1:] * np.eye(len(self._whole.equations)).ravel()])
