"""From weighed models to the result of `average`."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import special

from modelsel.arrays import Flags, Floats
from modelsel.averaging import averaged_result
from modelsel.averaging.inference import Inference
from modelsel.averaging.result import Average
from modelsel.averaging.rule import Rule
from modelsel.averaging.search.mixture import Mixture
from modelsel.averaging.search.model_weights import ModelWeights
from modelsel.checking.checker import Checker
from modelsel.display.document import percent
from modelsel.display.tables import frame
from modelsel.errors import listing
from modelsel.models.adjusted import adjust
from modelsel.models.coordinates import coordinates
from modelsel.models.covariances import for_listing
from modelsel.models.criteria import Scored
from modelsel.models.diagnosis import aliasing_notes, overdispersion_notes, separating_terms
from modelsel.models.folding import Resolution
from modelsel.models.glm.families import log_choose
from modelsel.models.journal.journal import Journal
from modelsel.models.regression import Regression
from modelsel.models.space import Space
from modelsel.selection import wording
from modelsel.selection.failures import failed_models, failure_notes
from modelsel.selection.fit_cache import Method
from modelsel.selection.grouped import components_of, method_notes
from modelsel.selection.posterior.methods import BAYES
from modelsel.selection.select import Settings


class Averaged(NamedTuple):
    """The models of a space with their weights and estimates.

    Attributes
    ----------
    name, title, method : of the criterion or prior, as in `Rule`.
    mixture, separated : the estimates of the models in `weighed.masks`, and which of those separate the data.
    table : `Average.table`.
    prior_inclusion : under a prior, a term's prior probability, or NaN if terms are linked; otherwise None.
    """

    name: str
    title: str
    method: Method
    model_weights: ModelWeights
    mixture: Mixture
    separated: Flags
    table: pd.DataFrame
    prior_inclusion: float | None


def with_estimates(regression: Regression, rule: Rule, model_weights: ModelWeights, top: int) -> Averaged:
    """Fit the models that a rule has weighed."""
    problem, weighting = regression.problem, rule.weigher.weighting
    if model_weights.fitted:
        mixture, separated = model_weights.fitted
    else:
        mixture, fits = rule.weigher.mixture(model_weights.masks, model_weights.weights)
        separated = fits.separated
    prior = prior_inclusion(problem.space, weighting.by_size[1:]) if weighting.bayesian else None
    table = _table(regression, rule, model_weights, top)
    return Averaged(rule.name, rule.title, rule.method, model_weights, mixture, separated, table, prior)


def summarise(regression: Regression, averaged: Averaged, interval: str, level: float, settings: Settings) -> Average:
    problem, method, model_weights = regression.problem, averaged.method, averaged.model_weights
    separated, median_model = averaged.separated, regression.names(model_weights.inclusion > 0.5)
    mean, second, separated_weight = _moments(model_weights, averaged.mixture, separated)
    prior = averaged.prior_inclusion
    inference = Inference(
        coordinates(regression),
        averaged.mixture,
        mean,
        second,
        adjust(problem, settings.dispersion if method.quasi else None),
        "normal" if prior is None else "posterior",
        interval if prior is None else "usual",
        level,
        settings.seed,
    )
    if len(problem.completed) > 1:
        averaged.mixture.dispersion[:] = inference.adjustment.noise
    coefficients = _coefficients(regression, model_weights, inference)
    notes = averaged_result.estimability_notes(inference, coefficients)
    if separated.any():
        guilty = separating_terms(regression, model_weights.masks[(model_weights.weights * separated).argmax()])
        notes.append(
            f"Separation by {listing(guilty)}: models with {percent(separated_weight)} of the weight predict "
            "some outcomes perfectly, and enter with Firth's estimates."
        )
    failed = failed_models(problem)
    notes += failure_notes(regression, failed) + method_notes(regression, method)
    if components := components_of(regression, regression.mask_of(averaged.table["terms"][0])):
        notes += components.notes
    forced = len(regression.forced)
    overdispersion = [] if method.families or method.name == BAYES else overdispersion_notes(problem, "by='qbic'")
    default = [method.note] if method.note else []
    return Average(
        **averaged_result.shared_fields(regression, method, inference, coefficients),
        inclusion=regression.by_name(model_weights.inclusion, "inclusion"),
        inclusion_se=regression.by_name(model_weights.inclusion_se, "inclusion_se"),
        interval=interval if prior is None else "credible",
        table=averaged.table,
        notes=(*regression.notes, *default, *aliasing_notes(regression), *overdispersion, *model_weights.notes, *notes),
        by=averaged.name,
        models=model_weights.models,
        exact=model_weights.exact and not len(failed),
        search=model_weights.search,
        confidence_set=_confidence_set(regression, model_weights),
        median_model=median_model,
        size=pd.Series(
            model_weights.sizes[1:], pd.RangeIndex(forced, forced + len(problem.space), name="size"), name="probability"
        ),
        bayes_factors=None if prior is None else _bayes_factors(regression, prior, model_weights),
        separated_weight=separated_weight,
        _setting=wording.setting(regression),
        _components=components,
        _title=averaged.title,
        _default=method.note,
        _journal=Journal(
            regression,
            median_model,
            regression.by_name(model_weights.inclusion),
            "weight" if prior is None else "probability",
            level,
            adjustment=inference.adjustment,
        ),
        _checker=Checker(regression, median_model, "by='qbic'" if overdispersion else ""),
    )


def _moments(model_weights: ModelWeights, mixture: Mixture, separated: Flags) -> tuple[Floats, Floats, float]:
    """The moments of β, and the weight on separated models, whose part comes from the mixture in any case."""
    weights, exact = model_weights.weights * separated, model_weights.moments
    if exact is None:
        return *mixture.moments(model_weights.weights), float(weights.sum())
    share = exact.separated_weight
    first, second = mixture.moments(weights * share / weights.sum()) if weights.any() else (0.0, 0.0)
    return exact.first + first, exact.second + second, share


def _coefficients(regression: Regression, model_weights: ModelWeights, inference: Inference) -> dict[str, Floats]:
    columns, terms = inference.coefficients(), list(inference.coordinates.terms)
    present = regression.by_position(
        model_weights.inclusion if model_weights.moments else model_weights.weights @ model_weights.masks
    )
    baseline, equations = inference.coordinates.shifts.shape
    share = np.append(np.ones(baseline), np.repeat(present[terms], equations * np.diff(regression.design.start)[terms]))
    share[share < 1e-18] = np.nan
    conditional = columns["conditional_estimate"] = columns["estimate"] / share
    columns["conditional_se"] = np.sqrt(np.maximum(columns["se"] ** 2 / share - (1 - share) * conditional**2, 0))
    if "positive" in columns:  # It is conditional too, so it goes after those.
        columns["positive"] = columns.pop("positive")
    return columns


def _table(regression: Regression, rule: Rule, model_weights: ModelWeights, top: int) -> pd.DataFrame:
    problem, weighting, criterion = regression.problem, rule.weigher.weighting, rule.method.criterion
    listed = np.concatenate([model_weights.best, problem.space.smallest(1)])
    fits = for_listing(problem, listed).fit(listed, wald=True)
    log_weights, loglik = rule.weigher.log_weights_of(listed, fits), regression.loglik(fits.deviance)
    odds, sampled = log_weights - log_weights[-1], model_weights.search == "mcmc"
    order = np.argsort(-odds[:-1], kind="stable")[:top] if sampled else np.arange(len(listed) - 1)
    weights = np.full(len(order), np.nan) if sampled else model_weights.best_weights
    score, delta = -2 * odds, np.maximum(-2 * (odds[order] - odds[order[0]]), 0)
    if isinstance(criterion, Scored):
        score = np.full(len(listed), np.nan)
        if criterion.resolution == Resolution.FITS:
            score = criterion.score(problem, 0, listed) - 2 * loglik
        delta = score[order] if rule.name == "stacking" else -2 * np.log(weights / weights[0] + 1e-300)
    elif criterion and not weighting.bayesian:
        share = {"likelihood": 1.0, "quasi": 1 / weighting.inflation, "squares": 0.0}[criterion.measure]
        score = rule.weigher.penalties(listed, fits) - 2 * share * loglik
        score += (not share) * weighting.scale * fits.deviance
    columns = {
        "terms": regression.all_names(listed[order]),
        "k": fits.rank[order] + problem.dispersions,
        "loglik": loglik[order],
        "score": score[order],
        "delta": delta,
        "weight": weights,
    }
    if weighting.bayesian:
        columns["log_bayes_factor"] = (odds - weighting.by_size[listed.sum(axis=1)])[order]
    return frame(columns)


def _confidence_set(regression: Regression, model_weights: ModelWeights) -> pd.DataFrame | None:
    order = np.argsort(-model_weights.weights, kind="stable")
    order = order[: np.searchsorted(model_weights.weights[order].cumsum(), 0.95) + 1]
    if model_weights.weights[order[-1]] <= model_weights.own * (1 + 1e-9):
        return None
    return frame({"terms": regression.all_names(model_weights.masks[order]), "weight": model_weights.weights[order]})


def prior_inclusion(space: Space, by_size: Floats) -> float:
    """A term's prior probability, from a model's log prior by its number of candidates; NaN if terms are linked."""
    free, size = len(space) - 1, np.arange(min(len(space), space.most))
    return np.nan if space.linked else special.softmax(log_choose(free, size) + by_size[size]) @ size / max(free, 1)


def _bayes_factors(regression: Regression, prior: float, model_weights: ModelWeights) -> pd.Series:
    with np.errstate(divide="ignore", invalid="ignore"):
        factors = model_weights.inclusion / (1 - model_weights.inclusion) * (1 - prior) / prior
    return regression.by_name(np.concatenate([[np.nan], factors[1:]]), "bayes_factor")
