"""What `compare` needs from a model that statsmodels fitted. statsmodels itself is never imported."""

from typing import Any, NamedTuple

import numpy as np
from scipy import special

from modelsel.errors import OptionError
from modelsel.kernels.compiling import Floats

_LEAST_SQUARES = {"OLS", "WLS"}
_DISCRETE = {"Logit", "Probit", "Poisson", "NegativeBinomial", "NegativeBinomialP"}
_GLM_FAMILIES = {"Gaussian": True, "Gamma": True, "Binomial": False, "Poisson": False, "NegativeBinomial": False}


class Candidate(NamedTuple):
    """One model of a comparison. `y`, `counts` and `labels` identify the data that it was fitted to."""

    name: str
    response: str
    y: Floats
    counts: Floats
    labels: Any
    continuous: bool
    columns: frozenset[str]
    k: int
    loglik: float
    score: float = np.nan


def from_statsmodels(result: Any) -> Candidate:
    """With k, n and the log-likelihood put on this library's conventions."""
    model: Any = getattr(result, "model", None)
    kind, family = type(model).__name__, type(getattr(model, "family", None)).__name__
    if not (kind in _LEAST_SQUARES | _DISCRETE or (kind == "GLM" and family in _GLM_FAMILIES)):
        raise OptionError(
            "compare takes formulas, and statsmodels results of OLS, WLS, GLM, Logit, Probit, Poisson and "
            f"NegativeBinomial, but not {kind if model is not None else type(result).__name__}."
        )
    y, continuous = np.asarray(model.endog, np.float64), kind in _LEAST_SQUARES or _GLM_FAMILIES.get(family, False)
    counts, loglik = np.ones(len(y)), float(result.llf)
    if kind == "GLM":
        counts = counts * model.freq_weights * (model.n_trials if family == "Binomial" else 1)
        if family == "Gamma":  # statsmodels puts Pearson's dispersion into the likelihood.
            loglik = _gamma_loglik(y, result.mu, counts * model.var_weights, result.deviance)
    columns = [str(name) for name in model.exog_names[: model.exog.shape[1]]]
    k = int(np.linalg.matrix_rank(model.exog / np.maximum(np.abs(model.exog).max(axis=0), 1e-300)))
    name = getattr(model, "formula", None) or f"{model.endog_names} ~ {' + '.join(columns)}"
    dispersions = continuous or kind.startswith("NegativeBinomial")
    labels = getattr(model.data, "row_labels", None)
    return Candidate(
        str(name), str(model.endog_names), y, counts, labels, continuous, frozenset(columns), k + dispersions, loglik
    )


def _gamma_loglik(y: Floats, mean: Floats, weights: Floats, deviance: float) -> float:
    shape = weights.sum() / deviance
    return float(weights @ (shape * (np.log(shape * y / mean) - y / mean) - np.log(y) - special.gammaln(shape)))
