"""`select`: apply one method to a table."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Unpack

import numpy as np

from modelsel import options
from modelsel.arrays import Flags
from modelsel.checking.checker import Checker
from modelsel.display.document import counted, sentence
from modelsel.display.origin import recorded
from modelsel.display.progress import Progress
from modelsel.display.tables import frame
from modelsel.errors import DataError, OptionError
from modelsel.models.diagnosis import aliasing_notes, boundary_notes, overdispersion_notes, separating_terms
from modelsel.models.effects import Effects
from modelsel.models.estimates import estimate, shrunken_estimates
from modelsel.models.folding import Resolution, check_folds
from modelsel.models.journal.journal import Journal
from modelsel.models.performance.apparent import Apparent
from modelsel.models.problem import Fits
from modelsel.models.regression import ModelOptions, Regression, build_regression
from modelsel.models.relative_weights import with_relative_weights
from modelsel.selection import methods_text, wording
from modelsel.selection.custom import as_method
from modelsel.selection.defaults import default_method, near_limit, room_is_costly, weighted_for
from modelsel.selection.failures import failed_models, failure_notes
from modelsel.selection.fit_cache import Choice, FitCache, Method, ModelTable, own_coefficients
from modelsel.selection.grouped import method_notes
from modelsel.selection.methods import CALIBRATED
from modelsel.selection.penalised.paths import Path
from modelsel.selection.posterior.methods import BAYES, bayes
from modelsel.selection.result import Selection
from modelsel.selection.search.searches import BUDGET, SEARCHES
from modelsel.selection.tuning import tune
from modelsel.shared_options import EFFORT, FOLDS, SEED
from modelsel.simulation.loss import GivenLoss, as_loss
from modelsel.simulation.planting import plant
from modelsel.threads import Pool, thread_pool

MOST_MODELS_SHOWN = 10_000


@recorded
def select(
    formula: str,
    data: Any,
    *,
    method: Any = None,
    loss: GivenLoss | None = None,
    search: str = "auto",
    top: int = 10,
    effort: float = EFFORT,
    folds: int | Sequence[Any] = FOLDS,
    dispersion: float | None = None,
    shrunken: bool = False,
    seed: int = SEED,
    workers: int | None = None,
    **model: Unpack[ModelOptions],
) -> Selection:
    """Choose the terms of a regression by one method.

    The methods include AIC (Akaike 1974), AICc (Hurvich and Tsai 1989), BIC (Schwarz 1978), the extended BIC (Chen and
    Chen 2008), cross-validation (Stone 1974) and the lasso (Tibshirani 1996; Friedman et al. 2010). There are no
    p-values, since those of a selected model are too small (Freedman 1983).

    Parameters
    ----------
    method : str or float, optional
        A criterion ("aic", "aicc", "bic", "bicc", "ebic", "hq", "qaic", "qaicc", "cp", "tic", "caic", "loo", "cv"
        or "penalty=NUMBER"), "lasso", "lasso-1se", "adaptive-lasso", "relaxed-lasso", "elastic-net", "ridge", "blend",
        "boosting", "stepwise", "wald", "bayes" or "calibrated" (for the loss), "full" or "none". In Python also a
        penalty per parameter, or a function or selector as for `register_method`.
        The default is "bic", or a stricter form of it for many candidates, few groups or overdispersed counts.
    search : str
        How to look for a criterion's minimum: "auto", "exhaustive", "branch-and-bound", "forward", "backward" or
        "both".
    top : int
        How many models the table shows.
    folds : int or sequence
        For cross-validation, the number of folds, or in Python each row's fold.
    dispersion : float, optional
        ĉ for QAIC, or s² for Cp, in place of the full model's.
    shrunken : bool
        For a lasso or boosting, give its own estimates in place of the refitted ones. "ridge", "elastic-net",
        "relaxed-lasso" and "blend" always do. For "bayes" they are the chosen model's posterior means.

    Returns
    -------
    Selection
        The chosen `terms`, their `coefficients`, the best models in `table`, and `predict`. `exact` says whether the
        search proved that no model scores better.

    Examples
    --------
    >>> import modelsel as ms
    >>> ms.select("y ~ .", ms.example("cement"), method="aicc").terms
    ('x1', 'x2')
    """
    settings = Settings(search, top, effort, folds, dispersion, shrunken, seed, loss)
    with thread_pool(workers) as pool:

        def apply(regression: Regression) -> Selection:
            return apply_method(regression, ready_method(regression, method, settings, pool), settings, pool)

        regression = build_regression(formula, data, seed=settings.seed, **model)
        if method is None and room_is_costly(regression):
            selection = apply(with_relative_weights(regression))
            if not near_limit(regression, len(selection.terms)):
                return selection
        return apply(weighted_for(regression, method))


@dataclass
class Settings:
    """The options of `select` that say how a method is run, checked."""

    search: str = "auto"
    top: int = 10
    effort: float = EFFORT
    folds: int | Sequence[Any] = FOLDS
    dispersion: float | None = None
    shrunken: bool = False
    seed: int = SEED
    loss: GivenLoss | None = None

    def __post_init__(self) -> None:
        self.search = options.choice("search", self.search, SEARCHES)
        self.top = options.whole("top", self.top, 1, MOST_MODELS_SHOWN)
        self.effort, self.shrunken = options.effort(self.effort), options.flag("shrunken", self.shrunken)
        self.folds, self.seed = check_folds(self.folds), options.whole("seed", self.seed, 0)
        if self.dispersion is not None:
            self.dispersion = options.number("dispersion", self.dispersion, 0, strict=True)

    def check(self, method: Method) -> None:
        """Refuse an option that the method would ignore."""
        if self.search != "auto" and not method.criterion:
            raise OptionError(f"search applies to a criterion such as 'bic', and not to the method {method.name!r}.")
        if not (isinstance(self.folds, int) and self.folds == FOLDS) and method.resolution != Resolution.FOLDS:
            raise OptionError(f"folds applies to a lasso, its kin and 'cv', and not to the method {method.name!r}.")
        if self.shrunken and not method.shrinks:
            raise OptionError(f"shrunken applies to a lasso, and not to the method {method.name!r}.")
        if self.dispersion is not None and not method.families:
            raise OptionError(
                f"dispersion applies to cp and to qaic and its kin, and not to the method {method.name!r}."
            )


def ready_method(regression: Regression, given: Any, settings: Settings, pool: Pool) -> Method:
    """The method that a user named, tuned to these rows if it has to be, or else the default one."""
    method = default_method(regression) if given is None else as_method(given)
    method.check(regression.problem)
    if method.name == CALIBRATED:
        loss = as_loss(settings.loss)
        planting = plant(regression, Resolution.FOLDS, settings.seed, loss)
        tuned = tune(planting, [loss], pool, seed=settings.seed, effort=settings.effort)[0].method()
        if planting.null.condensed:
            return replace(tuned, note=f"{tuned.note} Its tuning {planting.condensation}.")
        return tuned
    if method.name == BAYES:
        return bayes(as_loss(settings.loss, "per-term"))
    if settings.loss is not None:
        raise OptionError(f"loss applies to {BAYES!r} and {CALIBRATED!r}, and not to the method {method.name!r}.")
    return method


def run_method(
    regression: Regression, method: Method, settings: Settings, pool: Pool, shared: Mapping[Any, Any] | None = None
) -> tuple[FitCache, Choice]:
    """What a method chooses on the user's data. `shared` is that of an earlier `FitCache` on them."""
    settings.check(method)
    problem = regression.problem
    if method.resolution:
        problem = problem.with_folds(method.resolution, settings.folds, settings.seed)
    given = regression.working_dispersion(settings.dispersion)
    with Progress("Searching") as progress:
        cache = FitCache(
            problem, [method], settings.search, BUDGET * settings.effort, settings.top, given, pool, progress
        )
        cache.shrunken, cache.reporting, cache.shared = settings.shrunken, True, dict(shared or {})
        choice = method.choose(cache)
    if np.any(choice.failed) and len(failed := failed_models(problem)):
        raise DataError(f"The method {method.name!r} has no model to choose. {failure_notes(regression, failed)[0]}")
    if np.any(choice.failed):
        raise DataError(
            f"The method {method.name!r} fails on these {counted(problem.n, 'observation')}: {choice.cause}."
        )
    return cache, choice


def model_table(regression: Regression, ranking: ModelTable, fits: Fits) -> dict[str, Any]:
    loglik = regression.loglik(fits.deviance)
    score = -2 * loglik * ranking.share + ranking.rest * (regression.scale**2 if ranking.held_out else 1)
    return {
        "terms": regression.all_names(ranking.masks),
        "k": fits.rank + regression.problem.dispersions,
        "loglik": loglik,
        "score": score,
        "delta": score - np.fmin.reduce(score),
        "weight": ranking.weights,
    }


def apply_method(
    regression: Regression, method: Method, settings: Settings, pool: Pool, shared: Mapping[Any, Any] | None = None
) -> Selection:
    """Run a method on the user's data, and describe what it chose."""
    problem = regression.problem
    cache, choice = run_method(regression, method, settings, pool, shared)
    ranking = choice.ranking() if choice.ranking else ModelTable(choice.masks)
    mask, own = ranking.masks[0], own_coefficients(method, choice, settings.shrunken)
    if own is None:
        estimates, fits = estimate(regression, mask), problem.fit(ranking.masks)
        estimator = "Firth" if estimates.separated else "maximum likelihood"
        separation = _separation(regression, cache, ranking.masks[fits.separated])
        opening, cautions = (
            regression.notes,
            wording.separation(separation, bayesian=choice.posterior is not None) + wording.too_good(problem, fits),
        )
    else:
        (estimates, fits), estimator = shrunken_estimates(regression, mask, own[0]), method.estimator
        separation = _separation(regression, cache, ranking.masks[:0])
        opening, cautions = regression.data_notes, wording.separation(separation, shrunken=True)
    failed = failed_models(cache.problem)
    if len(failed) and fits.failed[0]:
        raise DataError(f"The fit of the model that {method.name!r} chooses did not converge. Try fewer terms.")
    columns, exact = model_table(regression, ranking, fits), not (np.any(choice.unproved) or len(failed))
    best = {name: columns[name][0] for name in ("k", "loglik", "score")}
    coefficients, dispersion = estimates.coefficients, estimates.dispersion
    posterior = choice.posterior
    quasi = method.quasi or (posterior is not None and problem.overdispersion() > 1)
    if quasi:
        dispersion = float(cache.dispersion[0]) if method.quasi else problem.overdispersion()
        coefficients = coefficients.assign(se=coefficients["se"] * dispersion**0.5)
    if posterior:
        cautions += wording.of_posterior(posterior, quasi)
    path = Path.of(regression, choice.path, choice.steps[0]) if choice.path and choice.steps is not None else None
    inclusion = regression.by_name(posterior.inclusion, "inclusion") if posterior else None
    return Selection(
        formula=regression.design.formula,
        family=problem.description.name,
        link=problem.description.link,
        event=regression.response.event,
        method=method.name,
        terms=regression.names(mask),
        forced=regression.forced_names,
        columns=tuple(regression.design.columns),
        n=int(problem.nobs[0]),
        dropped=regression.design.dropped,
        k=int(best["k"]),
        loglik=float(best["loglik"]),
        score=float(best["score"]),
        exact=posterior.exact if posterior else exact,
        gap=float(ranking.gap),
        inclusion=inclusion,
        table=frame(columns),
        coefficients=coefficients,
        dispersion=dispersion,
        estimator=estimator,
        path=path.table if path else None,
        penalty=path.chosen if path else np.nan,
        gamma=path.gamma if path else np.nan,
        separation=separation,
        notes=(
            *opening,
            *([method.note] if method.note else []),
            *aliasing_notes(regression),
            *boundary_notes(problem, mask),
            *(estimates.components.notes if estimates.components else ()),
            *([] if quasi or (method.shrinks and not method.refits) else overdispersion_notes(problem)),
            *cautions,
            *(wording.cut_short(problem.space, path, int(mask[1:].sum())) if own is None else ()),
            *method_notes(regression, method),
            *failure_notes(regression, failed),
            *([] if exact or len(failed) else [wording.unproved(settings.search, ranking.gap)]),
        ),
        _setting=wording.setting(regression),
        _method_title=sentence(method.title),
        _verdict=wording.verdict(regression, method, mask),
        _spread=wording.spread(problem, dispersion, errors=own is None),
        _predictor=estimates.predictor,
        _effects=Effects.of(regression, regression.positions(mask)),
        _ratios=(problem.description.ratio or "", estimates.ratios),
        _path=path,
        _components=estimates.components,
        _apparent=Apparent(problem, regression.centre, regression.scale, mask, own),
        _account=methods_text.of_selection(regression, method, exact, estimator, cache.problem.folds if path else None),
        _journal=Journal(regression, regression.names(mask), inclusion, separating=separation),
        _checker=Checker(regression, regression.names(mask), "" if quasi else "method='qbic'"),
    )


def _separation(regression: Regression, cache: FitCache, separated: Flags) -> tuple[str, ...]:
    """The terms that separate the data in the first of these separated models, or else in the full one."""
    if len(separated):
        return tuple(separating_terms(regression, separated[0]))
    problem = regression.problem
    roomy = 2 * problem.parameters < problem.nobs[0]  # Otherwise chance alone can separate the data.
    if roomy and not problem.scaled and cache.full and cache.full.separated[0]:
        return tuple(separating_terms(regression, np.ones(separated.shape[1], bool)))
    return ()
