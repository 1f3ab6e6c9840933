"""From weighed models to the result of `average`."""

import numpy as np
import pandas as pd
from scipy import special

from modelsel.averaging import combined
from modelsel.averaging.inference import Inference
from modelsel.averaging.mixture import Fitted, fit_mixture
from modelsel.averaging.result import Average
from modelsel.averaging.rule import Rule
from modelsel.averaging.weighed import Weighed
from modelsel.display.document import percent
from modelsel.errors import listing
from modelsel.kernels.compiling import Floats
from modelsel.kernels.summing import SEPARATED_WEIGHT
from modelsel.kernels.weighting import Weighting
from modelsel.models.coordinates import coordinates
from modelsel.models.criteria import Penalised, Scored
from modelsel.models.diagnosis import aliasing_notes, overdispersion_notes, separating_terms
from modelsel.models.regression import Regression
from modelsel.selection import wording
from modelsel.selection.select import Settings

_DRAWN_NUMBERS = 4 * 10**5


def summarise(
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
        None if weighting.bayesian else combined.full_model(regression, weighting.inflation),
        mixture.draws(draws, np.random.default_rng(settings.seed)) if weighting.bayesian else None,
        "usual" if weighting.bayesian else interval,
        level,
    )
    kind, notes = ("credible", ()) if weighting.bayesian else combined.interval_fields(inference)
    if separated.any():
        guilty = separating_terms(regression, weighed.masks[(weighed.weights * separated).argmax()])
        notes += (
            f"Separation by {listing(guilty)}: models with {percent(separated_weight)} of the weight predict "
            "some outcomes perfectly, and enter with Firth's estimates.",
        )
    inclusion, forced = regression.by_name(weighed.inclusion, "inclusion"), len(regression.forced)
    overdispersion = [] if rule.method.families else overdispersion_notes(problem)
    return Average(
        **combined.shared_fields(
            regression, rule.method, inference, _coefficients(regression, weighed, inference, weighting.bayesian)
        ),
        inclusion=inclusion,
        inclusion_se=regression.by_name(weighed.inclusion_se, "inclusion_se"),
        interval=kind,
        table=_table(regression, rule, weighed, settings.top),
        notes=(*regression.notes, *aliasing_notes(regression), *overdispersion, *weighed.notes, *notes),
        by=rule.name,
        models=weighed.models,
        exact=weighed.exact,
        search=weighed.search,
        confidence_set=_confidence_set(regression, weighed),
        median_model=tuple(inclusion.index[inclusion > 0.5]),
        size=pd.Series(
            weighed.sizes[1:], pd.RangeIndex(forced, forced + len(problem.space), name="size"), name="probability"
        ),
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
    separated = float(weighed.sums.scalars[SEPARATED_WEIGHT])
    first, second = fitted.mixture.moments(weights * separated / (weights.sum() or 1))
    return weighed.sums.first + first, weighed.sums.second + second, separated


def _coefficients(regression: Regression, weighed: Weighed, inference: Inference, bayesian: bool) -> pd.DataFrame:
    table, terms, mixture = inference.coefficients(), regression.design.terms, inference.mixture
    present = regression.by_name(weighed.inclusion if weighed.sums else weighed.weights @ weighed.masks).to_numpy()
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
        table["score"] = np.nan
        table["delta"] = np.nan if rule.name == "stacking" else -2 * np.log(weights / weights[0] + 1e-300)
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
    return regression.by_name(np.concatenate([[np.nan], factors[1:]]), "bayes_factor")
