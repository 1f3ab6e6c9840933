"""`average`: estimates over all models, by a criterion's weights or by posterior probability (Wit et al. 2012)."""

from typing import Any, Unpack

import numpy as np

from modelsel import options
from modelsel.averaging import averaged_result, posterior
from modelsel.averaging.result import Average
from modelsel.averaging.rule import Rule, find_rule
from modelsel.averaging.search.model_weights import ModelWeights, from_list
from modelsel.averaging.search.sampler import LEADERS, weigh_by_sampling
from modelsel.averaging.summary import summarise, with_estimates
from modelsel.display.origin import recorded
from modelsel.display.progress import Progress
from modelsel.errors import DataError, OptionError
from modelsel.models.criteria import Scored
from modelsel.models.fits import least_rank
from modelsel.models.folding import FOLDS, Resolution
from modelsel.models.model_priors import log_model_prior
from modelsel.models.regression import ModelOptions, Regression, build_regression
from modelsel.models.space import UNCOUNTABLE
from modelsel.selection.defaults import weighted_for
from modelsel.selection.fit_cache import FitCache
from modelsel.selection.posterior.methods import BAYES
from modelsel.selection.search.scored import rank_models
from modelsel.selection.search.searches import BUDGET
from modelsel.selection.select import Settings
from modelsel.shared_options import EFFORT, SEED
from modelsel.threads import Pool, thread_pool

_QUICK_ENUMERATION = BUDGET / 4
_LONGEST_ENUMERATION = 1000 * BUDGET


@recorded
def average(
    formula: str,
    data: Any,
    *,
    by: str | float | None = None,
    g: float | str | None = None,
    model_prior: str = "uniform",
    prior_size: float | None = None,
    search: str = "auto",
    precision: float = 0.0025,
    interval: str = "full",
    level: float = 0.95,
    top: int = 10,
    dispersion: float | None = None,
    effort: float = EFFORT,
    seed: int = SEED,
    workers: int | None = None,
    **model: Unpack[ModelOptions],
) -> Average:
    """Average estimates over the models of a space.

    Each model is weighted by an information criterion (Burnham and Anderson 2002), by its posterior probability
    (Zellner 1986; Liang et al. 2008), or by stacking (Wolpert 1992).

    Parameters
    ----------
    by : str or float, optional
        How the models are weighted: by a criterion of `select`, with weights in proportion to exp(−delta/2); by the
        prior "bayes", "g", "hyper-g" or "zellner-siow"; or by "stacking". Outside the Gaussian family "g" is an
        approximation, which may also be called "laplace". The default is that of `select`, which is usually "bic".
    g : float, "uip" or "bric"
        For the g-prior: n by default ("uip"), or the larger of n and the squared number of columns ("bric").
    model_prior : {"uniform", "bernoulli", "beta-binomial"}
        The prior over the models: equal for all, a fixed chance for each term, or an unknown chance for each term.
    prior_size : float, optional
        The number of free terms that the model prior expects; by default half of them.
    search : {"auto", "exhaustive", "mcmc"}
        "auto" enumerates if that takes a few seconds at most, and otherwise samples.
    precision : float
        The sampler runs until every inclusion probability's Monte Carlo error is below this.
    interval : {"full", "usual", "union"}
        "full" is the interval of the estimate that is adjusted for all the other terms. "usual" is estimate ± z·se, and
        "union" spans both. Under a prior, intervals are credible intervals.
    level : float
        The level of the intervals, such as 0.95 for 95%.
    top : int
        How many models the table shows.
    dispersion : float, optional
        ĉ for QAIC, or s² for Cp, in place of the full model's.

    Returns
    -------
    Average
        Each term's weight in `inclusion`, the averaged `coefficients`, the best models in `table`, and `predict`.

    Examples
    --------
    >>> import modelsel as ms
    >>> mix = ms.average("y ~ .", ms.example("cement"), by="aicc")
    >>> mix.inclusion.round(2).to_dict()
    {'x1': 0.99, 'x2': 0.81, 'x3': 0.21, 'x4': 0.32}
    """
    settings = Settings(top=top, effort=effort, dispersion=dispersion, seed=seed)
    interval, level = averaged_result.check_interval(interval, level)
    search = options.choice("search", search, ("auto", "exhaustive", "mcmc"))
    precision = options.number("precision", precision, 1e-5, 0.5)
    with thread_pool(workers) as pool, Progress("Weighing the models") as progress:
        regression = weighted_for(
            build_regression(formula, data, seed=settings.seed, **model), by if g is None else "g"
        )
        if isinstance(by, str) and by.strip().lower() == BAYES:
            chosen = None if model_prior == "uniform" else model_prior
            given = {"g": g, "model_prior": chosen, "prior_size": prior_size, "dispersion": dispersion}
            for name in (name for name, value in given.items() if value is not None):
                raise OptionError(f"by='bayes' has its own priors and dispersion, so the option {name} does not apply.")
            averaged_result.check_size(regression, posterior.MOST_COLUMNS)
            averaged = posterior.by_posterior(regression, search, precision, settings, pool, progress)
            return summarise(regression, averaged, interval, level, settings)
        averaged_result.check_size(regression)
        rule = find_rule(
            regression, by, g, log_model_prior(regression.problem.space, model_prior, prior_size), settings
        )
        model_weights = _weigh(regression, rule, search, precision, settings, pool, progress)
        return summarise(
            regression, with_estimates(regression, rule, model_weights, settings.top), interval, level, settings
        )


def _weigh(
    regression: Regression,
    rule: Rule,
    search: str,
    precision: float,
    settings: Settings,
    pool: Pool,
    progress: Progress,
) -> ModelWeights:
    problem, criterion, budget = regression.problem, rule.method.criterion, BUDGET * settings.effort
    weigher, weighting = rule.weigher, rule.weigher.weighting
    if not np.isfinite(weighting.by_rank[least_rank(problem)]):
        raise DataError("No model is eligible: even the smallest has too many parameters for so few observations.")
    count = problem.space.count()
    if isinstance(criterion, Scored):
        if search == "mcmc" or np.ptp(weighting.by_size[1 : problem.space.most + 1]):
            raise OptionError(f"by={rule.name!r} takes neither a sampler nor a model prior.")
        if rule.name == "stacking":
            return weigher.stack(settings.seed, budget, settings.top, pool)._replace(models=count)
        folded = problem.with_folds(max(criterion.resolution, Resolution.FOLDS), FOLDS, settings.seed)
        masks, _, weights, _ = rank_models(folded, 0, criterion, "exhaustive", budget, pool, progress)
        return from_list("exhaustive", masks, weights, settings.top, exact=True)._replace(models=len(masks))

    models = count or UNCOUNTABLE
    if search != "mcmc" and (screened := weigher.screen(models, settings.top)):
        return screened
    work = weigher.enumeration_work(models)
    if search == "exhaustive" and work > _LONGEST_ENUMERATION * settings.effort:
        raise OptionError("There are too many models to weigh each one. Use search='mcmc', or set max_terms.")
    if search == "exhaustive" or (search == "auto" and work < _QUICK_ENUMERATION * settings.effort):
        return weigher.weigh_all(settings.top, models, pool, progress)
    given = weighting.inflation if rule.method.quasi else None
    found = FitCache(problem, [rule.method], "branch-and-bound", budget / 300, LEADERS, given, pool).subsets
    best_masks = np.concatenate([found.best(0), found.ranked(0)[0][1:]])
    sampled = weigh_by_sampling(weigher, best_masks, precision, 4 * budget, settings.seed, pool, progress)
    return sampled._replace(models=count)
