"""`compare_priors`: how much the inclusion probabilities owe to the prior."""

from collections.abc import Mapping
from typing import Any, cast

import pandas as pd

from modelsel.averaging.average import average
from modelsel.averaging.sensitivity_result import PriorComparison
from modelsel.data import as_frame
from modelsel.display.origin import recorded
from modelsel.errors import OptionError
from modelsel.models.regression import ModelOptions, build_regression
from modelsel.selection.defaults import find_default, weighted_for
from modelsel.selection.methods_text import cite

_ANY_FAMILY: dict[str, dict[str, Any]] = {"uip": {"by": "g"}, "bric": {"by": "g", "g": "bric"}}
_EVEN_SIZES: dict[str, Any] = {"model_prior": "beta-binomial"}
_SPARSE: dict[str, Any] = {"model_prior": "beta-binomial", "prior_size": 1}
_GAUSSIAN: dict[str, dict[str, Any]] = {"hyper-g": {"by": "hyper-g"}, "zellner-siow": {"by": "zellner-siow"}}


@recorded
def compare_priors(
    formula: str, data: Any, priors: Mapping[str, Mapping[str, Any]] | None = None, **shared: Any
) -> PriorComparison:
    """Average under several priors, side by side.

    Inclusion probabilities can depend strongly on the prior for the coefficients (Liang et al. 2008) and on the prior
    over the models (Scott and Berger 2010). This shows how much they do on your data.

    Parameters
    ----------
    priors : dict, optional
        By name, the options of `average` that make each prior. By default the default criterion, "bayes", the
        g-prior with g = n and with "bric", a beta-binomial model prior, and if Gaussian the hyper-g and Zellner-Siow
        priors. Among many candidates these expect one term, and overdispersed counts get no g-prior.
    **shared
        Any options of `average`, such as `family`, `keep` or `seed`. They apply under every prior.

    Returns
    -------
    PriorComparison
        Its `inclusion` has a row for each term and a column for each prior.

    Examples
    --------
    >>> import modelsel as ms
    >>> priors = {"small": {"g": 5}, "large": {"g": 500}}
    >>> ms.compare_priors("y ~ .", ms.example("cement"), priors).inclusion.columns.tolist()
    ['small', 'large']
    """
    if priors is not None and not (
        isinstance(priors, Mapping) and priors and all(isinstance(p, Mapping) for p in priors.values())
    ):
        raise OptionError("priors must be a dict such as {'small g': {'by': 'g', 'g': 10}}.")
    frame = data if isinstance(data, list | tuple) else as_frame(data)
    chosen = priors or _default_priors(formula, frame, shared)
    for option in shared.keys() & {option for prior in chosen.values() for option in prior}:
        raise OptionError(f"{option} differs between the priors. Set it in each entry of priors.")
    results = {str(name): average(formula, frame, **shared | dict(prior)) for name, prior in chosen.items()}
    first = next(iter(results.values()))
    inclusion = pd.DataFrame({name: result.inclusion for name, result in results.items()})
    exact = all(result.exact for result in results.values())
    priors_used = "; ".join(cite(result.by, f"{name}: {result._title}") for name, result in results.items())
    account = first._account.extended(
        "Sensitivity to the prior", f"We averaged over the models (Wit et al. 2012) in these ways. {priors_used}."
    )
    size = inclusion.sum().rename("size").rename_axis("prior")
    return PriorComparison(inclusion, size, exact, first.notes, first._setting, account)


def _default_priors(formula: str, frame: Any, shared: Mapping[str, Any]) -> dict[str, dict[str, Any]]:
    """Those that would not take noise for effects on this table."""
    model = {name: value for name, value in shared.items() if name in ModelOptions.__annotations__}
    regression = weighted_for(build_regression(formula, frame, **cast(ModelOptions, model)), None)
    (method, crowded), problem = find_default(regression), regression.problem
    sparse = crowded and len(problem.space) > 2
    priors: dict[str, dict[str, Any]] = {method.name: {}, "bayes": {"by": "bayes"}}
    if method.quasi:  # A g-prior takes the likelihood as it is.
        return priors | (
            {f"{method.name}, sparse": _SPARSE} if sparse else {f"{method.name}, beta-binomial": _EVEN_SIZES}
        )
    mixtures = _GAUSSIAN if problem.least_squares else {}
    if sparse:
        return priors | {f"{name}, sparse": prior | _SPARSE for name, prior in (_ANY_FAMILY | mixtures).items()}
    return priors | _ANY_FAMILY | {"uip, beta-binomial": {"by": "g"} | _EVEN_SIZES} | mixtures
