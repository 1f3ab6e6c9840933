"""The results of statsmodels. Its own AIC leaves some parameters out, so k is counted here."""

from typing import Any

import numpy as np

from modelsel.errors import DataError, OptionError
from modelsel.selection.candidate import (
    DENSITY,
    PROBABILITY,
    RESTRICTED,
    Candidate,
    Observations,
    censoring_of,
    partial_likelihood,
)
from modelsel.selection.foreign.statsmodels_glm import convergence_notes, family_of, from_glm, matrix_rank

# Classes of models, each with its subclasses.
_NO_LIKELIHOOD = {"RLM", "GEE", "QuantReg", "GLSAR", "PenalizedMixin", "_BayesMixedGLM"}
_SCALE_APART = {"RegressionModel", "MixedLM", "GLM", "AutoReg"}  # Their `params` lack the variance.
_OF_LEVELS = {"OrderedModel", "MNLogit"}
_DISCRETE = {"DiscreteModel", "OrderedModel"}
_CONTINUOUS = {"RegressionModel", "MixedLM", "BetaModel", "TimeSeriesModel"}


def from_statsmodels(result: Any, name: str | None) -> Candidate:
    """Any result that maximises a likelihood."""
    if not hasattr(result, "params") or not hasattr(result, "model"):
        raise OptionError(f"compare takes the result of a model's fit(), but not {type(result).__name__}.")
    model = result.model
    kind, classes = type(model).__name__, {ancestor.__name__ for ancestor in type(model).__mro__}
    if classes & _NO_LIKELIHOOD:
        raise OptionError(f"compare takes fits that maximise a likelihood, but not {kind}.")
    if model.endog is None:
        raise DataError("A fit has lost its data to remove_data(), so its rows cannot be checked. Fit it again.")
    if family := family_of(model):
        return from_glm(result, family, name)

    name = name or f"{getattr(model, 'formula', None) or _written(model)} ({kind})"
    if hasattr(result, "nnz_params") or not hasattr(result, "llf"):
        raise OptionError(
            f"{name!r} is regularised or has no log-likelihood. Give its numbers as ms.Fitted(name, loglik, k, n)."
        )
    data = _observations(model, classes)
    # A GLM's own ℓ is taken at Pearson's dispersion, and R's at the deviance over n.
    loglik = float(result.llf_scaled(result.deviance / data.n) if "GLM" in classes else result.llf)
    if not np.isfinite(loglik):
        raise DataError(f"{name!r} has no finite log-likelihood. Check its data for gaps, and fit it again.")
    n = int(getattr(result, "nobs_effective", result.nobs)) if "TimeSeriesModel" in classes else data.n
    return Candidate(
        name,
        loglik,
        _parameters(result, classes),
        n,
        data=data,
        likelihood=_likelihood(model, classes, data),
        columns=frozenset(column.tobytes() for column in model.exog.T) if "MixedLM" in classes else frozenset(),
        notes=tuple(_convergence_notes(result, classes, name)),
        random=_random_effects(model) if "MixedLM" in classes else frozenset(),
    )


def _random_effects(model: Any) -> frozenset[object]:
    """The names of a MixedLM's random effects and variance components."""
    return frozenset([*(model.data.exog_re_names or range(model.k_re)), *model.exog_vc.names])


def _written(model: Any) -> str:
    names = [] if model.exog is None else model.data.xnames[: model.exog.shape[-1]]  # Any others are not columns.
    return f"{model.data.ynames} ~ {' + '.join(map(str, names)) or 1}"


def _observations(model: Any, classes: set[str]) -> Observations:
    y, response = np.asarray(model.endog, float), str(model.endog_names)
    if y.size != len(y):
        raise OptionError(f"compare takes models of one response, and this {type(model).__name__} has several.")
    y, ones = y.ravel(), np.ones(len(y))
    repeats, weights = (ones * getattr(model, name, 1.0) for name in ("freq_weights", "var_weights"))
    data = Observations(response, y, ones, repeats, weights, model.data.row_labels, levels=bool(classes & _OF_LEVELS))
    if "PHReg" in classes:
        return data._replace(censoring=censoring_of(y, model.status, model.entry, model.strata))
    return data


def _likelihood(model: Any, classes: set[str], data: Observations) -> str:
    if "PHReg" in classes:
        return partial_likelihood(data, model.ties)
    if "MixedLM" in classes and model.reml:
        return RESTRICTED
    if "_ConditionalModel" in classes:
        return "a conditional likelihood"
    if classes & _DISCRETE:
        return PROBABILITY
    return DENSITY if classes & _CONTINUOUS else ""


def _parameters(result: Any, classes: set[str]) -> int:
    """k, with any variance, and without what was held fixed or is aliased."""
    model, estimates = result.model, np.asarray(result.params)
    free = estimates.size - len(getattr(result, "fixed_params", ()))
    if getattr(result, "freepat", None) is not None:
        free = int(result.freepat.get_packed(use_sqrt=False, has_fe=True).sum())
    if model.exog is not None and model.exog.ndim == 2:
        free -= (model.exog.shape[1] - matrix_rank(model.exog)) * (estimates.size // len(estimates))
    return free + bool(classes & _SCALE_APART or getattr(model, "concentrate_scale", False))


def _convergence_notes(result: Any, classes: set[str], name: str) -> list[str]:
    converged = (getattr(result, "mle_retvals", None) or {}).get("converged", getattr(result, "converged", True))
    if converged:
        return []
    # The derivatives of these models do not take `params` as they are.
    if classes & {"MixedLM", "MNLogit", "TimeSeriesModel", "GLM"}:
        return [f"For {name}, statsmodels reports that the fit did not converge, so it may be ranked too low."]
    return convergence_notes(result, name, False, 1.0)
