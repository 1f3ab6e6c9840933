"""The registry of selection methods."""

import numbers
import re
from functools import partial

import numpy as np

from modelsel import options
from modelsel.errors import OptionError
from modelsel.models.criteria import CRITERIA, InformationCriterion, Scored, per_parameter, with_bar
from modelsel.models.fits import without_idle_terms
from modelsel.models.folding import Resolution
from modelsel.models.problem import GLM_PATHS, LASSO, SIMULATION, SQUARES
from modelsel.selection import shrinkage, significance
from modelsel.selection.blending import blend
from modelsel.selection.fit_cache import Choice, FitCache, Method, ModelTable
from modelsel.selection.penalised.lasso import CrossValidatedPath
from modelsel.selection.posterior.methods import bayes
from modelsel.selection.search.exact import lower_bound
from modelsel.selection.search.scored import rank_models
from modelsel.simulation.loss import TermLoss

CALIBRATED, BLEND = "calibrated", "blend"

_NUMBER = r"-?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?"
_TOO_FEW = "no model is eligible, since even the smallest has too many parameters for so few observations"
_NO_FULL_MODEL = "the full model has no residual degrees of freedom"


def _least_penalised(criterion: InformationCriterion, cache: FitCache) -> Choice:
    subsets, c = cache.subsets, cache.criteria.index(criterion)
    best_models = subsets.best_models

    def ranking() -> ModelTable:
        masks, scores, ranks = subsets.ranked(c)
        penalties = best_models.penalties[0, c, ranks] + subsets.scoring.surcharge(0 * ranks, masks)[:, c]
        share, rest = {
            "likelihood": (1.0, penalties),
            "quasi": (best_models.scales[0, c], penalties),
            "squares": (0.0, scores),
        }[criterion.measure]
        weights = np.exp(-scores / 2 - best_models.totals[0, c]) if subsets.totalled[0] else np.nan
        gap = 0.0 if subsets.exact[0] else max(scores[0] - lower_bound(subsets), 0.0)
        return ModelTable(masks, share, rest, False, weights, gap)

    unknown = criterion.measure != "likelihood" and np.isnan(cache.dispersion).any()
    cause = f"{_NO_FULL_MODEL}, so give the dispersion" if unknown else _TOO_FEW
    return Choice(subsets.best(c), ~subsets.found(c), cause, ~subsets.exact, ranking)


def _least_scored(criterion: Scored, cache: FitCache) -> Choice:
    problem = cache.problem
    search = "auto" if len(problem) > 1 else cache.search
    ranked = [
        rank_models(problem, b, criterion, search, cache.budget, cache.pool, cache.progress)
        for b in range(len(problem))
    ]
    masks = np.array([one.masks[0] if len(one.masks) else problem.space.smallest(1)[0] for one in ranked])
    first, top = ranked[0], slice(cache.top)
    ranking = ModelTable(
        first.masks[top],
        criterion.penalty,
        first.scores[top],
        not criterion.penalty,
        first.weights[top],
        0.0 if first.exact else np.inf,
    )
    failed, unproved = np.array([(not len(one.masks), not one.exact) for one in ranked]).T
    return Choice(masks, failed, _TOO_FEW, unproved, lambda: ranking)


def _stepwise(cache: FitCache) -> Choice:
    return Choice(significance.stepwise(cache.problem, cache.pool, quick=cache.quick, simulated=cache.simulated))


def _wald(cache: FitCache) -> Choice:
    problem, full = cache.problem, cache.full
    smallest = problem.space.smallest(len(problem))
    if full is None:
        return Choice(smallest, True, _NO_FULL_MODEL)
    failed = (full.rank >= problem.n) | (full.failed)
    masks = without_idle_terms(problem, significance.wald(problem, full))
    return Choice(np.where(failed[:, None], smallest, masks), failed, _NO_FULL_MODEL)


def _full(cache: FitCache) -> Choice:
    problem = cache.problem
    every = np.ones((len(problem), len(problem.space)), bool)
    if problem.wide:
        return Choice(problem.space.smallest(len(problem)), True, _NO_FULL_MODEL)
    return Choice(without_idle_terms(problem, problem.space.complete(every, every.cumsum(axis=1))))


def _untuned(cache: FitCache) -> Choice:
    raise OptionError(f"{CALIBRATED} cannot be tuned here. Give the fixed rule that advise or select names.")


def by_criterion(criterion: InformationCriterion | Scored) -> Method:
    """The method that takes a criterion's minimum."""
    if isinstance(criterion, Scored):
        return Method(
            criterion.name,
            criterion.title,
            partial(_least_scored, criterion),
            criterion,
            criterion.resolution,
            needs=criterion.needs,
        )
    families = {"likelihood": (), "quasi": ("poisson", "binomial"), "squares": ("gaussian",)}[criterion.measure]
    choose, needs = partial(_least_penalised, criterion), SQUARES if criterion.measure == "squares" else ""
    return Method(criterion.name, criterion.title, choose, criterion, families=families, needs=needs)


_validated = partial(Method, resolution=Resolution.FOLDS, estimator="lasso", needs=LASSO)
_unrefitted = partial(Method, resolution=Resolution.FOLDS, refits=False, needs=LASSO)

METHODS = {
    method.name: method
    for method in (
        *map(by_criterion, CRITERIA),
        _validated("lasso", "the lasso", shrinkage.lasso),
        _validated(
            "lasso-1se", "the one-standard-error lasso", partial(shrinkage.lasso, rule=CrossValidatedPath.within_one_se)
        ),
        _validated("adaptive-lasso", "the adaptive lasso", shrinkage.adaptive_lasso),
        _validated("boosting", "componentwise boosting", shrinkage.boosting, estimator="boosting", needs=GLM_PATHS),
        _unrefitted("ridge", "ridge regression", shrinkage.ridge, estimator="ridge"),
        _unrefitted("elastic-net", "the elastic net", shrinkage.elastic_net, estimator="elastic net"),
        _unrefitted(
            "relaxed-lasso",
            "the relaxed lasso",
            shrinkage.relaxed_lasso,
            estimator="relaxed lasso",
            relaxes=True,
            needs=GLM_PATHS,
        ),
        _unrefitted(BLEND, "the blend", blend, estimator="blended"),
        bayes(TermLoss()),
        Method("stepwise", "stepwise testing", _stepwise),
        Method("wald", "Wald testing", _wald),
        Method(CALIBRATED, "the calibrated rule", _untuned, needs=SIMULATION),
        Method("full", "the full model", _full),
        Method("none", "reporting nothing", lambda cache: Choice(cache.problem.space.smallest(len(cache.problem)))),
    )
}

BUILT_IN = frozenset(METHODS)
STANDARD = ("aic", "aicc", "bic", "bicc", "lasso", "lasso-1se", "adaptive-lasso", "stepwise", "wald", "none")


def is_penalty(name: str) -> bool:
    return bool(re.fullmatch(rf"(penalty=)?{_NUMBER}", name))


def find_method(name: str | float | Method) -> Method:
    """A registered method; a penalty per parameter, as 4 or "penalty=4"; or a fixed tuning, as "calibrated(4,2.5)"."""
    if isinstance(name, Method):
        return name
    if isinstance(name, str) and (rule := re.fullmatch(rf"{CALIBRATED}\(({_NUMBER}), ?({_NUMBER}|inf)\)", name)):
        return by_criterion(with_bar(options.number("a penalty", float(rule[1]), 0), max(float(rule[2]), -1e9)))
    if isinstance(name, str) and is_penalty(name):
        name = float(name.removeprefix("penalty="))
    if isinstance(name, numbers.Real):
        return by_criterion(per_parameter(options.number("a penalty", name, 0)))
    return options.lookup("method", name, METHODS)


def portable(method: Method) -> Method | str:
    """A method in a form that pickles, and that `find_method` restores in another process."""
    return method.name if method.name in BUILT_IN and METHODS[method.name] is method else method
