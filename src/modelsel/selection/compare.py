"""`compare`: a list of candidate models in one table (Burnham and Anderson 2002)."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from modelsel import options
from modelsel.display.document import significant
from modelsel.display.origin import recorded
from modelsel.display.tables import frame
from modelsel.errors import DataError, OptionError
from modelsel.models.criteria import InformationCriterion, Scored, Size
from modelsel.models.glm.overdispersion import excessive
from modelsel.models.interface import Model
from modelsel.models.regression import ModelOptions, Regression, on_common_rows
from modelsel.models.relative_weights import with_relative_weights
from modelsel.models.survey.sandwich import effective_parameters
from modelsel.selection.candidate import (
    DENSITY,
    Candidate,
    require_comparable,
)
from modelsel.selection.comparison import Comparison
from modelsel.selection.fit_cache import FitCache, Method
from modelsel.selection.foreign import from_fit
from modelsel.selection.from_formula import from_formula
from modelsel.selection.methods import find_method
from modelsel.selection.pooled_comparison import imputed_together, with_pooled_logliks
from modelsel.selection.select import Settings, model_table, run_method
from modelsel.shared_options import FAMILY, FOLDS, SEED
from modelsel.threads import Pool, thread_pool

_CONFIDENCE = 0.95
_OF_A_SPACE = ("ebic", "ebicc", "qebic")  # These count the models that could have been chosen.
_IDLE_GAIN = 2  # A parameter that lowers −2ℓ by less has an 85% interval around zero (Arnold 2010).


@recorded
def compare(
    models: Sequence[Any] | Mapping[str, Any],
    data: Any = None,
    *,
    method: str | float | None = None,
    family: str | type[Model] | Sequence[str | type[Model]] = FAMILY,
    zero: str | None = None,
    link: str | None = None,
    event: object = None,
    weights: str | None = None,
    frequencies: str | None = None,
    curves: bool | None = None,
    impute: int | None = None,
    cluster: str | None = None,
    sampling_weights: str | None = None,
    folds: int | Sequence[Any] = FOLDS,
    dispersion: float | None = None,
    seed: int = SEED,
    workers: int | None = None,
) -> Comparison:
    """Rank given models of one response by a criterion.

    The weights, evidence ratios and confidence set are those of the information-theoretic approach (Burnham and
    Anderson 2002). The default criterion is AICc (Hurvich and Tsai 1989).

    Parameters
    ----------
    models : list or dict
        Formulas or fitted models, named by the keys of a dict. The formulas share the rows that all of them can use.
        A fitted model is one of statsmodels or lifelines, a `Fitted`, or any object with `loglik`, `k` and `n`.
    method : str or float, optional
        "aic", "aicc", "bic", "bicc", "hq", "qaic", "qaicc", "cp", "tic", "caic", "loo", "cv" or "penalty=NUMBER".
        By default "aicc", or "qaicc" for Poisson or binomial counts that are clearly overdispersed.
    family : str or list of str
        One for all the formulas, or one for each. The families are those of `select`.
    folds : int or sequence
        For cross-validation, the number of folds, or in Python each row's fold.
    dispersion : float, optional
        ĉ for QAIC, or s² for Cp, in place of that of the model with the most parameters.

    Returns
    -------
    Comparison
        Its `table` has each model's score, its distance from the best and its weight, best first.

    Examples
    --------
    >>> import modelsel as ms
    >>> models = {"two": "y ~ x1 + x2", "all": "y ~ ."}
    >>> ms.compare(models, ms.example("cement")).table["delta"].round(1).tolist()
    [0.0, 10.5]
    """
    named: list[tuple[str | None, Any]] = (
        [(str(name), model) for name, model in models.items()]
        if isinstance(models, Mapping)
        else [(None, model) for model in options.several(models)]
    )
    rule = find_method("aicc" if method is None else method)
    settings = Settings(folds=folds, dispersion=dispersion, seed=seed)
    if not named:
        raise OptionError("compare needs at least one model.")
    if rule.criterion is None or rule.name in _OF_A_SPACE:
        raise OptionError(
            f"compare ranks by a criterion of single models, such as 'aicc', and {rule.name!r} is not one."
        )
    formulas = {place: model for place, (_, model) in enumerate(named) if isinstance(model, str)}
    with thread_pool(workers) as pool:
        shared = ModelOptions(zero=zero, link=link, event=event, weights=weights, frequencies=frequencies, keep=".")
        shared |= {"curves": curves, "cluster": cluster, "sampling_weights": sampling_weights}
        if (cluster or sampling_weights) and len(formulas) < len(named):
            raise OptionError(
                "cluster and sampling_weights need the data as well as the fits. Give formulas and a table."
            )
        data = imputed_together(list(formulas.values()), data, options.several(family), shared, impute, settings.seed)
        built = on_common_rows(list(formulas.values()), data, options.several(family), shared)
        if method is None and len(built) == len(named):
            relative = list(map(with_relative_weights, built))
            if all(new is not old for new, old in zip(relative, built, strict=True)):  # All share one scale.
                built = relative
        regressions = dict(zip(formulas, built, strict=True))
        titles = {regression.problem.description.title.replace("mixed model", "regression") for regression in built}
        candidates = [
            from_formula(regressions[place], name, len(titles) > 1) if place in regressions else from_fit(model, name)
            for place, (name, model) in enumerate(named)
        ]
        candidates = [_told_apart(candidate, candidates) for candidate in candidates]
        grouped = any(candidate.random for candidate in candidates)
        if grouped:
            candidates = list(map(_counted_by_rows, candidates))
        require_comparable(candidates)
        candidates = with_pooled_logliks(candidates, built, rule)
        notes = [note for candidate in candidates for note in candidate.notes]

        ratio = _overdispersion(candidates)
        if ratio and method is None:
            rule = find_method("qaicc")
            notes.append("The counts are overdispersed, so the models are ranked by QAICc, which allows for that.")
        elif ratio and not rule.quasi:
            notes.append(
                f"The counts are overdispersed (ĉ = {ratio:.2f}), so likelihood criteria will choose too many terms. "
                "Consider method='qaicc'."
            )
        _check_rule(rule, settings, candidates, len(built))
        for regression in built:
            rule.check(regression.problem)
        if grouped and _held_out(rule):
            _require_same_folds(built, rule)
        if rule.name == "caic" and len({candidate.random for candidate in candidates}) > 1:
            notes.append(
                "The conditional AIC takes the variances as known, so it favours the larger random structure even "
                "where groups do not differ (Greven and Kneib 2010). To choose a structure, use method='aicc'."
            )
        if rule.families and settings.dispersion is None:
            place = _widest(candidates)
            estimate = _dispersion(candidates[place], regressions.get(place), rule)
            settings = replace(settings, dispersion=estimate)
            notes.append(f"The dispersion is {significant(estimate)}, from {candidates[place].name}.")
        scored = [
            candidate._replace(score=_score(candidate, regressions.get(place), rule, settings, pool))
            for place, candidate in enumerate(candidates)
        ]
    notes += [
        f"{rule.name} could not be found for {candidate.name}, since a fit to some of the rows failed."
        for candidate in scored
        if candidate.random and _held_out(rule) and candidate.score == np.inf and candidate.loglik > -np.inf
    ]
    ranking = _table(scored, not _held_out(rule), (settings.dispersion or 1.0) if rule.quasi else 1.0)
    dropped = built[0].design.dropped if built else None
    timed = any(regression.response.survival.events is not None for regression in built)
    unit = "event" if timed or any(candidate.partial for candidate in candidates) else "observation"
    return Comparison(rule.name, candidates[0].n, ranking, tuple(dict.fromkeys(notes)), dropped, unit, grouped)


def _counted_by_rows(candidate: Candidate) -> Candidate:
    """With the n of a mixed model, in which a row of several trials is one observation."""
    data = candidate.data
    return candidate if data is None or (data.trials == 1).all() else candidate._replace(n=round(data.repeats.sum()))


def _require_same_folds(regressions: Sequence[Regression], rule: Method) -> None:
    first, *others = (regression.problem.clusters for regression in regressions)
    if any(other is None or first is None or not np.array_equal(first, other) for other in others):
        raise OptionError(
            f"{rule.name} holds out whole groups, and these models do not all have the same groups, so their scores "
            "would not be on one scale. Use method='aicc'."
        )


def _told_apart(candidate: Candidate, candidates: Sequence[Candidate]) -> Candidate:
    """With its family or link in its name, if that sets it apart from a model of the same name."""
    namesakes = [other for other in candidates if other.name == candidate.name]
    parts = []
    if candidate.family and any(other.family != candidate.family for other in namesakes):
        parts.append(candidate.family)
    if candidate.link and any(other.family == candidate.family and other.link != candidate.link for other in namesakes):
        parts.append(f"{candidate.link} link")
    return candidate._replace(name=f"{candidate.name} ({', '.join(parts)})") if parts else candidate


def _widest(candidates: Sequence[Candidate]) -> int:
    """The place of the model with the most parameters, and of several, the one that fits best.

    A mixed model comes first, since without one the differences between groups would pass for overdispersion.
    """
    order = [(own.loglik > -np.inf, bool(own.random), own.k, own.loglik) for own in candidates]
    return order.index(max(order))


def _overdispersion(candidates: Sequence[Candidate]) -> float | None:
    """ĉ, if no model has a dispersion of its own and the counts vary clearly more than the widest allows."""
    spread = candidates[_widest(candidates)].pearson
    if spread is None or any(candidate.family not in find_method("qaicc").families for candidate in candidates):
        return None
    squares, df = spread
    return squares / df if excessive(squares, df) else None


def _check_rule(rule: Method, settings: Settings, candidates: Sequence[Candidate], formulas: int) -> None:
    settings.check(rule)
    if formulas < len(candidates) and not _needs_only_fits(rule):
        raise OptionError(f"{rule.name} needs the data as well as the fits. Give formulas and a table.")
    families = {candidate.family for candidate in candidates}
    for candidate in candidates:
        if candidate.family or not rule.families:
            rule.check_family(candidate.family)
        elif settings.dispersion is None:
            raise OptionError(
                f"{rule.name} needs ĉ, which the fit {candidate.name!r} does not tell. Give the dispersion."
            )
    if _held_out(rule) and len(families) > 1 and any(one.likelihood == DENSITY for one in candidates):
        raise OptionError(
            "The held-out deviances of different continuous families are not on one scale. Use method='aicc'."
        )


def _needs_only_fits(rule: Method) -> bool:
    return isinstance(rule.criterion, InformationCriterion) and rule.criterion.measure != "squares"


def _held_out(rule: Method) -> bool:
    return isinstance(rule.criterion, Scored) and not rule.criterion.penalty


def _dispersion(widest: Candidate, regression: Regression | None, rule: Method) -> float:
    """s² for Cp, or ĉ for QAIC, which is at least 1."""
    if regression is not None:
        estimate = float(FitCache(regression.problem, [rule]).dispersion[0]) * regression.scale**2
    else:
        squares, df = widest.pearson or (1.0, 1.0)
        estimate = max(squares / df, 1.0) if df > 0 else np.nan
    if np.isnan(estimate):
        raise DataError(f"{widest.name} has no residual degrees of freedom, so give the dispersion.")
    return estimate


def _score(candidate: Candidate, regression: Regression | None, rule: Method, settings: Settings, pool: Pool) -> float:
    k, n = candidate.k, candidate.n
    if _needs_only_fits(rule):
        assert isinstance(rule.criterion, InformationCriterion)
        penalty = rule.criterion.penalty(Size(np.array([float(k)]), n, np.zeros(1), 0))[0]
        if regression is not None and regression.problem.survey and k:
            parts = regression.problem.completed
            penalty *= np.mean([effective_parameters(part, 0, part.space.smallest(1))[0] for part in parts]) / k
        return -2 * candidate.loglik / (settings.dispersion or 1.0) + penalty if k <= n else np.inf
    assert regression is not None
    problem = regression.problem
    try:
        ranking = run_method(regression, rule, settings, pool)[1].ranking
    except DataError:
        return np.inf
    assert ranking is not None
    return model_table(regression, ranking(), problem.fit(problem.space.smallest(1)))["score"][0]


def _table(candidates: Sequence[Candidate], weighted: bool, dispersion: float) -> pd.DataFrame:
    ranked = sorted(candidates, key=lambda candidate: (round(candidate.score, 9), candidate.k))
    score = np.array([candidate.score for candidate in ranked])
    if all(candidate.loglik == -np.inf for candidate in ranked):
        raise DataError("No model could be fitted to these data: none of the fits converged.")
    if not np.isfinite(score[0]):
        raise DataError("No model is eligible: each has too many parameters for so few observations.")
    delta = np.maximum(score - score[0], 0)
    weight = np.exp(-delta / 2) if weighted else np.full(len(score), np.nan)
    weight /= weight.sum()
    with np.errstate(over="ignore"):
        ratio = np.exp(delta / 2) if weighted else weight
    return frame(
        {
            "model": [candidate.name for candidate in ranked],
            "k": np.array([candidate.k for candidate in ranked]),
            "loglik": np.array([candidate.loglik for candidate in ranked]),
            "score": score,
            "delta": delta,
            "weight": weight,
            "cumulative": weight.cumsum(),
            "evidence_ratio": ratio,
            "confidence_set": weight.cumsum() - weight < _CONFIDENCE,
            "idle": [
                _idle_beside(candidate, ranked[:place], dispersion) if delta[place] < 10 else ""
                for place, candidate in enumerate(ranked)
            ],
        }
    )


def _idle_beside(model: Candidate, better: Sequence[Candidate], dispersion: float) -> str:
    for other in better:
        nested = model.link and other.link == model.link and other.columns <= model.columns
        nested = nested and other.random <= model.random
        gain = 2 * (model.loglik - other.loglik) / dispersion
        if nested and model.k == other.k + 1 and -1e-3 < gain < _IDLE_GAIN:
            return other.name
    return ""
