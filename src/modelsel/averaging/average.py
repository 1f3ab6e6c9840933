"""`average`: estimates over all models, by a criterion's weights or by posterior probability (Wit et al. 2012)."""

from typing import Any, NamedTuple, Unpack

import numpy as np
import pandas as pd
from scipy import special

from modelsel import options
from modelsel.averaging import combined, priors
from modelsel.averaging.exhaustive import enumeration_work, weigh_all
from modelsel.averaging.inference import Inference
from modelsel.averaging.mixture import Fitted, coordinates, fit_mixture
from modelsel.averaging.result import Average
from modelsel.averaging.sampler import weigh_by_sampling
from modelsel.averaging.stacking import stack
from modelsel.averaging.weighed import Weighed, from_list
from modelsel.display.document import percent
from modelsel.display.progress import Progress
from modelsel.errors import DataError, OptionError, listing
from modelsel.kernels.compiling import Floats
from modelsel.kernels.weighting import Weighting
from modelsel.models.criteria import Penalised, Scored, per_parameter
from modelsel.models.diagnosis import aliasing_notes, overdispersion_notes, separating_terms
from modelsel.models.folding import FOLDS, Detail, with_folds
from modelsel.models.regression import ModelOptions, Regression, build_regression
from modelsel.selection import wording
from modelsel.selection.methods import METHODS, by_criterion, find_method
from modelsel.selection.scored import rank_models
from modelsel.selection.searches import BUDGET
from modelsel.selection.select import Settings, default_method
from modelsel.selection.trial import Method, Trial
from modelsel.threads import Pool, thread_pool

_QUICK_ENUMERATION = BUDGET / 4
_LONGEST_ENUMERATION = 1000 * BUDGET
_DRAWN_NUMBERS = 4 * 10**5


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
    effort: float = 1.0,
    seed: int = 0,
    workers: int | None = None,
    **model: Unpack[ModelOptions],
) -> Average:
    """Average estimates over the models of a space.

    Parameters
    ----------
    by : str or float, optional
        A criterion, whose weights are exp(−delta/2); a prior, "g", "hyper-g" or "zellner-siow"; or "stacking".
        Other than Gaussian, "g" takes Laplace's approximation, and may be called "laplace". The default is "bic",
        or "ebic" with more columns than observations.
    g : float, "uip" or "bric"
        For the g-prior: n by default ("uip"), or the larger of n and the squared number of columns ("bric").
    model_prior : {"uniform", "bernoulli", "beta-binomial"}
    prior_size : float, optional
        The number of free terms that the model prior expects; by default half of them.
    search : {"auto", "exhaustive", "mcmc"}
        "auto" enumerates if that takes a few seconds at most, and otherwise samples.
    precision : float
        The sampler runs until every inclusion probability's Monte Carlo error is below this.
    interval : {"full", "usual", "union"}
        The full model's interval, stretched to hold the estimate; estimate ± z·se; or the span of both. Under a
        prior, intervals are credible intervals.
    level : float
        Of the intervals.
    formula, data, top, dispersion, effort, seed, workers, **model
        As for `select`.
    """
    settings, (interval, level) = (
        Settings(top=top, effort=effort, dispersion=dispersion, seed=seed),
        combined.check_interval(interval, level),
    )
    search = options.lookup("search", search, {name: name for name in ("auto", "exhaustive", "mcmc")})
    precision = options.number("precision", precision, 1e-5, 0.5)
    with thread_pool(workers) as pool, Progress("Weighing the models") as progress:
        regression = build_regression(formula, data, **model)
        combined.check_size(regression)
        rule = _rule(
            regression, by, g, priors.log_model_prior(regression.problem.space, model_prior, prior_size), settings
        )
        weighed = _weigh(regression, rule, search, precision, settings, pool, progress)
        return _describe(regression, rule, weighed, interval, level, settings)


class Rule(NamedTuple):
    """How models are weighed. `method` is the criterion itself, or under a prior one that finds a good start."""

    name: str
    title: str
    weighting: Weighting
    method: Method


def _rule(
    regression: Regression, by: str | float | None, g: float | str | None, by_size: Floats, settings: Settings
) -> Rule:
    problem = regression.problem
    by = by if by is not None else "g" if g is not None else default_method(regression).name
    if isinstance(by, str) and not by.startswith("penalty="):
        known = [*(name for name, method in METHODS.items() if method.criterion), *priors.PRIORS, "stacking"]
        by = options.lookup("weighting", by, {name: name for name in known})
    if g is not None and by not in ("g", "laplace"):
        raise OptionError(f"g applies to by='g', and not to by={by!r}.")
    if isinstance(by, str) and by in priors.PRIORS:
        size = priors.choose_g(problem, g)
        title = (
            f"the {by.replace('zellner-siow', 'Zellner-Siow')} prior"
            if by in priors.MIXTURES
            else f"the g-prior with g = {size:g}"
        )
        return Rule(by, title, priors.by_prior(problem, by, size, by_size), by_criterion(per_parameter(np.log1p(size))))

    method = find_method("cv" if by == "stacking" else by)
    settings.check(method)
    if isinstance(method.criterion, Scored) and not method.criterion.penalty and by != "stacking":
        raise OptionError(f"{method.name} gives no weights. To weigh by held-out predictions, use by='stacking'.")
    given = settings.dispersion and settings.dispersion / regression.scale**2
    spread = Trial(problem, [method], given_dispersion=given).dispersion if method.families else np.ones(1)
    if np.isnan(spread[0]):
        raise DataError("The full model has no residual degrees of freedom, so give the dispersion.")
    criterion = method.criterion if isinstance(method.criterion, Penalised) else per_parameter(0)
    name, title = (
        ("stacking", "stacking weights") if by == "stacking" else (method.name, f"the weights of {method.title}")
    )
    return Rule(name, title, priors.by_criterion(problem, criterion, spread, by_size), method)


def _weigh(
    regression: Regression,
    rule: Rule,
    search: str,
    precision: float,
    settings: Settings,
    pool: Pool,
    progress: Progress,
) -> Weighed:
    problem, criterion, budget = regression.problem, rule.method.criterion, BUDGET * settings.effort
    count = problem.space.count()
    if isinstance(criterion, Scored):
        if search == "mcmc" or np.ptp(rule.weighting.by_size[1 : problem.space.most + 1]):
            raise OptionError(f"by={rule.name!r} takes neither a sampler nor a model prior.")
        folded = with_folds(problem, max(criterion.detail, Detail.FOLDS), FOLDS, settings.seed)
        if rule.name == "stacking":
            return stack(folded, budget, settings.top, pool)._replace(models=count)
        masks, _, weights, _ = rank_models(folded, 0, criterion, "exhaustive", budget, pool, progress)
        return from_list("exhaustive", masks, weights, settings.top, exact=True)._replace(models=len(masks))

    models = count or max(problem.space.fewest_models(), 10**12)
    work = enumeration_work(problem, models)
    if search == "exhaustive" and work > _LONGEST_ENUMERATION * settings.effort:
        raise OptionError("There are too many models to weigh each one. Use search='mcmc', or set max_terms.")
    if search == "exhaustive" or (search == "auto" and work < _QUICK_ENUMERATION * settings.effort):
        return weigh_all(problem, rule.weighting, settings.top, models, pool, progress)
    given = rule.weighting.inflation if rule.method.families and not problem.family.gaussian else None
    leader = Trial(
        problem, [rule.method], "branch-and-bound", budget / 300, given_dispersion=given, pool=pool
    ).leaders.best(0)[0]
    sampled = weigh_by_sampling(problem, rule.weighting, leader, precision, 4 * budget, settings.seed, pool, progress)
    return sampled._replace(models=count)


def _describe(
    regression: Regression, rule: Rule, weighed: Weighed, interval: str, level: float, settings: Settings
) -> Average:
    problem, weighting = regression.problem, rule.weighting
    fitted = fit_mixture(problem, weighed.masks, weighed.weights, weighting)
    mixture, separated = fitted.mixture, fitted.fits.separated
    mean, second, separated_weight = _moments(weighed, fitted)
    draws = int(np.clip(_DRAWN_NUMBERS / problem.x.shape[1], 4000, 20_000))
    inference = Inference(
        coordinates(regression),
        mixture,
        mean,
        second,
        *((None, np.inf) if weighting.bayesian else combined.full_model(regression, weighting.inflation)),
        mixture.draws(draws, np.random.default_rng(settings.seed)) if weighting.bayesian else None,
        "usual" if weighting.bayesian else interval,
        level,
    )
    kind, notes = ("credible", ()) if weighting.bayesian else combined.interval_fields(inference)
    if separated.any():
        guilty = separating_terms(regression, weighed.masks[(weighed.weights * separated).argmax()])
        notes += (
            f"Separation by {listing(guilty)}: models with {percent(separated_weight)} of the weight predict some outcomes perfectly, and enter with Firth's estimates.",
        )
    inclusion, forced = combined.by_name(regression, weighed.inclusion, "inclusion"), len(regression.forced)
    overdispersion = [] if rule.method.families else overdispersion_notes(problem)
    return Average(
        **combined.shared_fields(
            regression, inference, _coefficients(regression, weighed, inference, weighting.bayesian)
        ),
        inclusion=inclusion,
        inclusion_se=combined.by_name(regression, weighed.inclusion_se, "inclusion_se"),
        interval=kind,
        table=_table(regression, rule, weighed, settings.top),
        notes=(*regression.notes, *aliasing_notes(regression), *overdispersion, *weighed.notes, *notes),
        by=rule.name,
        models=weighed.models,
        exact=weighed.exact,
        search=weighed.search,
        confidence_set=_confidence_set(regression, weighed),
        median_model=tuple(inclusion.index[inclusion > 0.5]),
        size=pd.Series(weighed.sizes[1:], pd.RangeIndex(forced, forced + len(problem.space)), name="probability"),
        bayes_factors=_bayes_factors(regression, weighting, weighed) if weighting.bayesian else None,
        separated_weight=separated_weight,
        _setting=wording.setting(regression),
        _title=rule.title,
    )


def _moments(weighed: Weighed, fitted: Fitted) -> tuple[Floats, Floats, float]:
    """The moments of β, and the weight on separated models, whose part comes from the mixture in any case."""
    weights = weighed.weights * fitted.fits.separated
    if weighed.sums is None:
        return *fitted.mixture.moments(weighed.weights), float(weights.sum())
    separated = float(weighed.sums.scalars[1])
    first, second = fitted.mixture.moments(weights * separated / (weights.sum() or 1))
    return weighed.sums.first + first, weighed.sums.second + second, separated


def _coefficients(regression: Regression, weighed: Weighed, inference: Inference, bayesian: bool) -> pd.DataFrame:
    table, terms, mixture = inference.coefficients(), regression.design.terms, inference.mixture
    present = combined.by_name(
        regression, weighed.inclusion if weighed.sums else weighed.weights @ weighed.masks, ""
    ).to_numpy()
    widths = [terms[term].columns.stop - terms[term].columns.start for term in inference.coordinates.terms]
    share = np.concatenate([[1], np.repeat(present[list(inference.coordinates.terms)], widths)])
    share[share < 1e-18] = np.nan
    table["conditional_estimate"] = table["estimate"] / share
    table["conditional_se"] = np.sqrt(
        np.maximum(table["se"] ** 2 / share - (1 - share) * table["conditional_estimate"] ** 2, 0)
    )
    if bayesian:
        rows, constant = inference.coordinates.coefficient_rows()
        variances = mixture.variances(rows) * (1 - 2 / mixture.df)
        inside = mixture.weights[:, None] * (variances > 0)
        z = (mixture.beta @ rows.T + constant)[inside > 0] / np.sqrt(variances[inside > 0])
        positive = np.zeros(inside.shape)
        positive[inside > 0] = special.stdtr(mixture.df, z)
        table["positive"] = (inside * positive).sum(axis=0) / np.where(inside.any(axis=0), inside.sum(axis=0), np.nan)
    return table


def _table(regression: Regression, rule: Rule, weighed: Weighed, top: int) -> pd.DataFrame:
    problem, weighting, masks = regression.problem, rule.weighting, weighed.best
    listed = np.concatenate([masks, problem.space.smallest(1)])
    _, fits, log_weights = fit_mixture(problem, listed, np.ones(len(listed)), weighting)
    loglik, odds, weights = regression.loglik(fits.misfit), log_weights - log_weights[-1], weighed.best_weights
    order = np.arange(len(masks)) if weighed.search != "mcmc" else np.argsort(-odds[:-1], kind="stable")[:top]
    columns = {"k": fits.rank + problem.family.dispersions, "loglik": loglik, "score": -2 * odds}
    if isinstance(rule.method.criterion, Penalised) and not weighting.bayesian:
        share = {"likelihood": 1.0, "quasi": 1 / weighting.inflation, "squares": 0.0}[rule.method.criterion.measure]
        columns["score"] = (
            -2 * (share * loglik + weighting.by_rank[fits.rank]) + (not share) * weighting.scale * fits.misfit
        )
    table = pd.DataFrame(
        {"terms": [regression.names(mask) for mask in masks[order]]}
        | {name: values[order] for name, values in columns.items()}
    )
    table["delta"] = np.maximum(-2 * (odds[order] - odds[order[0]]), 0)
    table["weight"] = np.nan if weighed.search == "mcmc" else weights
    if isinstance(rule.method.criterion, Scored):
        table["score"], table["delta"] = (
            np.nan,
            np.nan if rule.name == "stacking" else -2 * np.log(weights / weights[0] + 1e-300),
        )
    if weighting.bayesian:
        table["log_bayes_factor"] = (odds - weighting.by_size[listed.sum(axis=1)])[order]
    return table


def _confidence_set(regression: Regression, weighed: Weighed) -> pd.DataFrame | None:
    order = np.argsort(-weighed.weights, kind="stable")
    order = order[: np.searchsorted(weighed.weights[order].cumsum(), 0.95) + 1]
    if weighed.weights[order[-1]] <= weighed.own * (1 + 1e-9):
        return None
    return pd.DataFrame(
        {"terms": [regression.names(mask) for mask in weighed.masks[order]], "weight": weighed.weights[order]}
    )


def _bayes_factors(regression: Regression, weighting: Weighting, weighed: Weighed) -> pd.Series:
    space = regression.problem.space
    free, size = len(space) - 1, np.arange(len(space))
    ways = special.gammaln(free + 1) - special.gammaln(size + 1) - special.gammaln(free - size + 1)
    prior = np.nan if len(space.terms.links) else special.softmax(ways + weighting.by_size[1:]) @ size / max(free, 1)
    with np.errstate(divide="ignore", invalid="ignore"):
        factors = weighed.inclusion / (1 - weighed.inclusion) * (1 - prior) / prior
    return combined.by_name(regression, np.concatenate([[np.nan], factors[1:]]), "bayes_factor")
