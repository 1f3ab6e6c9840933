"""Rank the ways of choosing confounders by their error in one coefficient, and apply the best."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from modelsel.arrays import Flags
from modelsel.decision.estimating.effect import Effect, build_effect
from modelsel.decision.estimating.fields import Wording
from modelsel.decision.estimating.result import EffectAdvice
from modelsel.decision.estimating.simulating import CLOSE, EffectSimulation, answers, rank, widening
from modelsel.decision.estimating.truths import plausible_truths
from modelsel.decision.estimating.ways import DOUBLE, FULL, UNADJUSTED, double_selection, find_ways, usual_ways
from modelsel.display.progress import Progress
from modelsel.errors import DataError
from modelsel.models.adjusted import adjust
from modelsel.models.adjustment import Adjustment
from modelsel.models.contrasts import comparisons
from modelsel.models.coordinates import coefficient_names
from modelsel.models.folding import FOLDS, Resolution
from modelsel.models.problem import Problem
from modelsel.models.regression import ModelOptions, Regression
from modelsel.selection import methods_text
from modelsel.selection.budget import Budget
from modelsel.selection.fit_cache import Choice, FitCache, Method
from modelsel.selection.posterior.methods import posteriors
from modelsel.selection.result import Selection
from modelsel.selection.search.searches import BUDGET
from modelsel.selection.select import Settings, apply_method
from modelsel.selection.wording import candidate_terms
from modelsel.simulation.replicates import require_simulation
from modelsel.simulation.truths import null_model
from modelsel.threads import Pool, thread_pool

_TRUTHS, _PROBES = 2000, 16
_FEWEST_SPARE = 3  # residual degrees of freedom
_ROOMY = 10  # observations or events to a parameter, with which the full model's interval costs little
_CAUTION = 0.1  # the share by which a way that can drop weak confounders must beat those that keep them
_SEARCH_EFFORT = 0.1  # as a share of the work that a search gets in other simulations
_ONE_TABLE = (
    "The ways were compared on one completed table, as if it had no gaps, so their errors there are too small. "
    "The estimates and their intervals are pooled over all the imputations."
)


def advise_effect(
    formula: str,
    data: Any,
    target: Any,
    methods: Any,
    replicates: int | None,
    level: float,
    full_simulation: bool,
    settings: Settings,
    workers: int | None,
    model: ModelOptions,
) -> EffectAdvice:
    """`advise` for the goal "estimate", with its options checked."""
    seed = settings.seed
    with thread_pool(workers) as pool, Progress("Weighing the models") as progress:
        regression, effect = build_effect(formula, data, target, model, seed)
        rows = regression.problem
        require_simulation(rows, "advise")
        full, quasi = _full_model(rows, effect), rows.overdispersion() > 1
        listed, left_out = usual_ways(regression, full is not None) if methods is None else (methods, ())
        ways = find_ways(listed, regression, effect)
        names = [way.name for way in ways]
        if DOUBLE not in names:  # Its interval may be needed.
            ways.append(double_selection(regression, effect))
        double = [way.name for way in ways].index(DOUBLE)
        resolution = max(way.resolution for way in ways)

        folded = rows.with_folds(resolution, FOLDS, seed) if resolution else rows
        budget = BUDGET * settings.effort
        real = FitCache(folded, ways, budget=budget, pool=pool, progress=progress, reporting=True)
        posterior = posteriors(real)[0]
        search_work = Budget(folded, settings.effort).search_work
        found = answers(replace(real, budget=search_work), effect.gradient, quasi, level)
        likeliest, random = posterior.masks[posterior.log_weights.argmax()], np.random.default_rng([seed, _TRUTHS])
        table = rows.completed[0]  # Responses are simulated on one completed table.
        truths = plausible_truths(table, likeliest, effect, _TRUTHS, random)
        null = null_model(table, table.with_folds(max(resolution, Resolution.FOLDS), FOLDS, seed), likeliest)
        # Condensed rows keep no Pearson statistic, on which the errors of a scaled or a quasi-likelihood rest.
        if not (full_simulation or table.scaled or quasi or resolution == Resolution.OBSERVATIONS):
            null.condense(lambda: truths.coefficients[:_PROBES], random)
        effort = _SEARCH_EFFORT * settings.effort
        simulation = EffectSimulation(null, truths, ways, effect.gradient, quasi, level, effort, seed)
        errors = simulation.run(replicates, pool, progress)
        progress.stop()

        comparison, step = _comparison(regression, effect)
        barred = [name for name, failed in zip(names, found.failed[0], strict=False) if failed]
        if methods is None:
            barred.append(UNADJUSTED)
        ranking = rank(names, errors, step, barred)
        method = _advised(ranking)
        best = names.index(method)
        selection = _selection(regression, ways[best], found.masks[0, best], settings, pool)

    estimate, reach = np.where(found.failed[0], np.nan, found.estimate[0]), found.reach[0].copy()
    factor, source = widening(errors, double, level), DOUBLE
    centre, half = estimate[double], factor * reach[double]
    has_all = not rows.space.too_full(rows.full_model)[0]
    # Only the full model's interval has the few degrees of freedom that clusters and imputations can leave.
    plain = rows is table and rows.clusters is None and not rows.survey
    if full and (
        method == FULL or rows.events >= _ROOMY * rows.parameters or not (plain and has_all) or np.isnan(centre)
    ):
        source, factor = FULL, 1.0
    if full:
        value, se = full.estimate(effect.gradient[None])
        own = value[0], float(full.limits(value, se, level, effect.gradient[None])[1, 0] - value[0])
        if source == FULL:
            centre, half = own
        if FULL in names and has_all:
            estimate[names.index(FULL)], reach[names.index(FULL)] = own
    value, half = estimate[best], half + abs(estimate[best] - centre)
    limits = value + half * np.array([0, -1, 1])
    masks = dict(zip(names, found.masks[0], strict=False))
    each = pd.DataFrame({"estimate": estimate, "lower": estimate - reach, "upper": estimate + reach})[: len(names)]
    each = each.set_axis(pd.Index(names, name="method")).loc[ranking["method"]]
    term = regression.design.names[effect.term]
    finding = _as_shown(pd.DataFrame([limits], pd.Index([effect.name], name="column"), each.columns), step, rows)
    finding.insert(0, "term", term)
    finding.insert(1, "comparison", comparison)
    return EffectAdvice(
        method=method,
        target=effect.name,
        estimate=float(limits[0]),
        lower=float(limits[1]),
        upper=float(limits[2]),
        level=level,
        finding=finding,
        adjusted_for=tuple(name for name in selection.terms if name != term),
        related=tuple(name for name in regression.names(effect.relatives) if name not in regression.forced_names),
        interval_from=source,
        selection=selection,
        choices={name: regression.names(masks[name]) for name in ranking["method"]},
        estimates=_as_shown(each, step, rows),
        ranking=ranking,
        replicates=len(errors.error),
        seed=seed,
        _wording=Wording(
            response=regression.outcome,
            ratio=regression.problem.description.ratio,
            scale=regression.effect_scale,
            candidates=sum(map(len, regression.candidates)),
            candidate_terms=candidate_terms(regression),
            step=step,
            titles={way.name: way.title for way in ways},
            widening=factor,
            full_model=full.description if full and source == FULL else "",
            left_out=left_out if rows is table else (*left_out, _ONE_TABLE),
            condensed=null.condensed,
            account=methods_text.of_regression(regression, ways[double]),
        ),
        _checker=selection._checker,
    )


def _full_model(problem: Problem, effect: Effect) -> Adjustment | None:
    """The estimates of the model with all the terms, or None if the observations are too few for it."""
    if problem.wide:
        return None
    if problem.units - problem.added_ranks(problem.full_model).sum() < _FEWEST_SPARE:
        return None
    full = adjust(problem, sparse=False)
    if full.withheld:
        return None
    if np.isnan(full.estimate(effect.gradient[None])).any():
        raise DataError(f"The target {effect.name!r} is not estimable, since the other terms fix it. Remove a term.")
    return full


def _comparison(regression: Regression, effect: Effect) -> tuple[str, float]:
    """What changes, in words, and by how many units of the target's column."""
    design, equations = regression.design, regression.problem.equations
    columns = design.columns[design.term(effect.term).columns]
    column, equation = divmod(coefficient_names(columns, equations).index(effect.name), len(equations))
    words, step = comparisons(design, effect.term)[column]
    return coefficient_names([words], equations)[equation], step


def _advised(ranking: pd.DataFrame) -> str:
    """The way of least error, unless the full model or double selection, which keep weak confounders, is close."""
    if not ranking["eligible"].any():
        raise DataError(
            "Every way of choosing the confounders fails on your data, or on over 5% of the simulated sets."
        )
    rows = ranking[ranking["eligible"]].set_index("method")
    if FULL in rows.index[rows["rmse"] <= (1 + CLOSE) * rows["rmse"].iloc[0]]:
        return FULL
    close = rows.index[rows["tied"] | (rows["rmse"] <= (1 + _CAUTION) * rows["rmse"].iloc[0])]
    return str(next((name for name in close if name in (FULL, DOUBLE)), close[0]))


def _selection(regression: Regression, way: Method, mask: Flags, settings: Settings, pool: Pool) -> Selection:
    """The model that a way has chosen, described."""
    chosen = replace(way, choose=lambda cache: Choice(mask[None]), criterion=None, resolution=Resolution.FITS)
    return apply_method(regression, chosen, settings, pool)


def _as_shown(coefficients: pd.DataFrame, step: float, problem: Problem) -> pd.DataFrame:
    """As the effect of `step` units, which is a ratio where the model class has them."""
    return np.exp((step * coefficients).clip(-700, 700)) if problem.description.ratio else step * coefficients
