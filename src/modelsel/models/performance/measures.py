"""The measures of predictive performance, by the kind of response."""

from dataclasses import replace

import numpy as np
from scipy import special

from modelsel.arrays import Floats
from modelsel.models.interface import Model
from modelsel.models.performance.concordance import comparable_pairs, concordance
from modelsel.models.performance.observed import Kind, Observed, Predictions

TITLES = {
    "r2": "R²",
    "rmse": "root mean squared error",
    "auc": "AUC",
    "c_index": "C-index",
    "brier": "Brier score",
    "calibration_slope": "calibration slope",
}


def measure(observed: Observed, predictions: Predictions, copies: Floats | None = None) -> dict[str, Floats]:
    """Each measure but the calibration slope, the leading one first, as (1, models). "mse" stands for "rmse".

    With `copies` (models, entries) there is a second row, for the samples that have each entry so many times.
    """
    weights = [observed.weights[None]]
    if copies is not None:
        weights.append(copies * (observed.weights / observed.counts))
    values, expected = observed.values, predictions.expected
    if observed.kind is Kind.SURVIVAL:
        return {"c_index": _survival_concordance(observed, predictions, weights)}
    if observed.kind is Kind.NUMBER:
        centred = values - values.mean()
        variance = _means(centred[None] ** 2, weights) - _means(centred[None], weights) ** 2
        error = _means((values - expected[..., 0]) ** 2, weights)
        if observed.has_exposure:
            return {"r2": _deviance_explained(observed, expected[..., 0], weights), "mse": error}
        return {"r2": 1 - error / np.where(variance > 0, variance, np.nan), "mse": error}
    if observed.kind is Kind.BINARY:
        risk = expected[..., -1]
        return {"auc": _concordance(observed, values, risk, weights), "brier": _means((values - risk) ** 2, weights)}

    levels = np.arange(expected.shape[2])
    indicators = values[:, None] == levels
    brier = _means(((indicators - expected) ** 2).sum(axis=2), weights)
    if observed.kind is Kind.ORDERED:
        return {"c_index": _concordance(observed, values, expected @ levels, weights), "brier": brier}
    each = [_concordance(observed, 1.0 * indicators[:, level], expected[..., level], weights) for level in levels]
    return {"auc": np.ma.masked_invalid(each).mean(axis=0).filled(np.nan), "brier": brier}


def as_reported(measures: dict[str, float]) -> dict[str, float]:
    """With the root of the mean squared error in its place."""
    return {
        "rmse" if name == "mse" else name: max(value, 0.0) ** 0.5 if name == "mse" else value
        for name, value in measures.items()
    }


def _deviance_explained(observed: Observed, expected: Floats, weights: list[Floats]) -> Floats:
    """The share of the Poisson deviance about a constant rate that the predictions explain."""
    y, offset = observed.values, observed.problem.offset[observed.rows]
    mean, exposure = _means(y[None], weights), _means(np.exp(offset)[None], weights)
    null = _means((special.xlogy(y, y) - y * offset)[None], weights) - special.xlogy(mean, mean / exposure)
    return 1 - _means(special.kl_div(y, expected), weights) / np.where(null > 0, null, np.nan)


def _means(losses: Floats, weights: list[Floats]) -> Floats:
    """(weightings, models): the weighted means of losses (models, entries)."""
    return np.array(np.broadcast_arrays(*(np.vecdot(losses, own) / own.sum(axis=1) for own in weights)))


def _concordance(observed: Observed, levels: Floats, scores: Floats, weights: list[Floats]) -> Floats:
    """Of the pairs with different levels, the share in which the higher level has the higher score."""
    return concordance(comparable_pairs(-levels, levels > 0, observed.blocks), scores, weights)


def _survival_concordance(observed: Observed, predictions: Predictions, weights: list[Floats]) -> Floats:
    assert observed.model is not None
    strata = observed.strata * (observed.blocks.max() + 1) + observed.blocks
    pairs = comparable_pairs(observed.values, observed.events > 0, strata, observed.starts)
    eta = predictions.effects[..., 0] + observed.problem.offset[observed.rows]
    return concordance(pairs, eta if _raises_hazard(observed.model) else -eta, weights)


def _raises_hazard(model: Model) -> bool:
    """Whether a higher linear predictor means an earlier event. In an accelerated failure time model it does not."""
    if model.ratio == "hazard ratio":
        return True
    censored = replace(model.outcome, events=np.zeros(len(model.outcome.values)))

    def log_survival(shift: float) -> float:
        covariates = model.covariates._replace(offset=model.covariates.offset + shift)
        shifted = type(model)(censored, covariates, model.auxiliary_names)
        return float(shifted.log_densities(model.start_parameters[None]).sum())

    return log_survival(0.1) < log_survival(0.0)
