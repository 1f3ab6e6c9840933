"""What `compare` needs from a model that statsmodels fitted. statsmodels itself is never imported."""

from typing import Any, NamedTuple

import numpy as np
from scipy import special

from modelsel.errors import OptionError
from modelsel.kernels.compiling import Floats
from modelsel.models.families import log_choose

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
        other = type(result).__name__ if model is None else f"a GLM of the family {family}" if kind == "GLM" else kind
        raise OptionError(
            "compare takes formulas, and statsmodels results of OLS, WLS, GLM, Logit, Probit, Poisson and "
            f"NegativeBinomial, but not {other}."
        )
    y, continuous = np.asarray(model.endog, np.float64), kind in _LEAST_SQUARES or _GLM_FAMILIES.get(family, False)
    counts, loglik = np.ones(len(y)), float(result.llf)
    if kind == "GLM":
        counts, loglik = _glm_likelihood(result, family, y)
    columns = [str(name) for name in model.exog_names[: model.exog.shape[1]]]
    k = int(np.linalg.matrix_rank(model.exog / np.maximum(np.abs(model.exog).max(axis=0), 1e-300)))
    name = getattr(model, "formula", None) or f"{model.endog_names} ~ {' + '.join(columns)}"
    dispersions = continuous or kind.startswith("NegativeBinomial")
    labels = getattr(model.data, "row_labels", None)
    return Candidate(
        str(name), str(model.endog_names), y, counts, labels, continuous, frozenset(columns), k + dispersions, loglik
    )


def _glm_likelihood(result: Any, family: str, y: Floats) -> tuple[Floats, float]:
    """Each row's observations, and ℓ. statsmodels' own depends on the fit's scale, which may be Pearson's."""
    model, mean = result.model, np.asarray(result.mu)
    counts, precision = np.ones(len(y)) * model.freq_weights, np.asarray(model.var_weights)
    if family == "Gamma":
        shape = counts @ precision / result.deviance
        each = shape * (np.log(shape * y / mean) - y / mean) - np.log(y) - special.gammaln(shape)
        return counts, float(counts * precision @ each)
    if family != "Binomial":
        return counts, float(result.llf_scaled(result.deviance / counts.sum() if family == "Gaussian" else 1.0))
    # The variance weights of proportions are their trials.
    trials, precision = (
        (precision, np.ones(1)) if (y % 1).any() and np.all(model.n_trials == 1) else (model.n_trials, precision)
    )
    yes, no = y * trials, (1 - y) * trials
    ways = log_choose(trials, yes)
    return counts * trials, float(counts * precision @ (ways + special.xlogy(yes, mean) + special.xlog1py(no, -mean)))
