"""`advise`: a study on the user's own rows, and the advised method applied to their response."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Unpack, overload

import pandas as pd

from modelsel import options
from modelsel.decision.advising import sensitivity
from modelsel.decision.advising.assumptions import assumptions, contradiction, smallest_detectable
from modelsel.decision.advising.finding import find, noise_deviance
from modelsel.decision.advising.result import Advice
from modelsel.decision.advising.simulating import posterior_truths, simulate
from modelsel.decision.candidate_methods import (
    as_fixed,
    candidate_methods,
    check_floors,
    has_standard,
    left_out,
    suited,
    to_tune,
)
from modelsel.decision.estimating.advise_effect import advise_effect
from modelsel.decision.estimating.result import EffectAdvice
from modelsel.decision.ranking_text import by_scenario
from modelsel.decision.runner import SimulationRunner
from modelsel.display.origin import recorded
from modelsel.display.progress import Progress
from modelsel.errors import DataError, OptionError
from modelsel.models.criteria import Scored
from modelsel.models.default_curves import with_default_curves
from modelsel.models.folding import FOLDS, Resolution
from modelsel.models.regression import ModelOptions, Regression, build_regression
from modelsel.models.relative_weights import with_relative_weights
from modelsel.selection import methods_text
from modelsel.selection.budget import Budget
from modelsel.selection.defaults import default_method, with_room
from modelsel.selection.fit_cache import FitCache, Method
from modelsel.selection.methods import BLEND, CALIBRATED, STANDARD
from modelsel.selection.posterior.methods import BAYES, posteriors
from modelsel.selection.posterior.reporting import prior_of
from modelsel.selection.result import Selection
from modelsel.selection.search.searches import BUDGET
from modelsel.selection.select import Settings, apply_method
from modelsel.selection.tuning import Tuning, tune
from modelsel.simulation.loss import AnyLoss, EstimationLoss, GivenLoss, PredictionLoss, as_loss
from modelsel.simulation.own_rows import OwnRows
from modelsel.simulation.planting import plant
from modelsel.simulation.replicates import MOST_REPLICATES, require_simulation, streams
from modelsel.threads import thread_pool

_PREDICTORS = ("ridge", "elastic-net", "relaxed-lasso", BLEND)
_GOALS = {"explain": "per-term", "identify": "per-term", "predict": "predict", "estimate": "estimate"}  # their losses
_BLEND_MARGIN = 0.05
_RULES = ("max_terms", "exclude", "require", "max_correlation")


@overload
def advise(formula: str, data: Any, *, target: str, **others: Any) -> EffectAdvice: ...
@overload
def advise(formula: str, data: Any, *, target: None = None, **others: Any) -> Advice: ...
@recorded  # type: ignore[misc]
def advise(
    formula: str,
    data: Any,
    *,
    goal: str | None = None,
    target: str | None = None,
    loss: GivenLoss | None = None,
    methods: Any = None,
    blind: bool = False,
    effects: int | Sequence[int] | None = None,
    effect_size: float | Sequence[float] | None = None,
    replicates: int | None = None,
    shrunken: bool | None = None,
    level: float = 0.95,
    full_simulation: bool = False,
    effort: float = 1.0,
    seed: int = 0,
    workers: int | None = None,
    **model: Unpack[ModelOptions],
) -> Advice | EffectAdvice:
    """Find which terms matter and how sure that is, and rank the selection methods on data like these.

    Each term gets the probability that it has an effect (Scott and Berger 2010; Johnson and Rossell 2010). The methods
    are then run on simulated responses for your own rows, and ranked by the expected cost of their mistakes (Karhunen
    2025; Wit et al. 2012). To estimate one effect, the ways compared include double selection (Belloni et al. 2014).

    Parameters
    ----------
    goal : {"explain", "predict", "estimate"}
        "explain", the default, finds the terms that have an effect. "predict" ranks the methods by their prediction
        error. "estimate" ranks the ways of choosing confounders by their error in the effect of `target`.
    target : str, optional
        A numeric or binary term, or one coefficient, such as "race[T.black]". It implies the goal "estimate".
    loss : loss or str
        What mistakes cost: "per-term" (the default), "identify", "identify-cautious", "detect", "detect-cautious",
        "predict", or a `TermLoss`, `Loss` or `PredictionLoss`.
    methods : list, optional
        The methods to compare, given as for `study`. The one with the lowest loss is then advised. By default "bayes"
        is advised, and compared with the nine standard methods, "none", and the default criterion of `select`. The goal
        "predict" adds "ridge", "elastic-net", "relaxed-lasso" and "blend". The goal "estimate" compares "full",
        "double-selection", "fic", "bayes", the criteria and "none". Methods that the model class lacks are left out.
    blind : bool
        Plan without looking at the response: plant effects on random terms, and let "calibrated" compete in place of
        "bayes". By default the simulated effects are drawn from what the data support.
    effects : int or pair of int, optional
        How many effects to plant; this implies `blind`. By default 1 to 5, and fewer than there are terms; to
        predict, 1 to 20.
    effect_size : float or pair of float, optional
        The standard deviation that a planted effect adds to the linear predictor, in residual standard deviations
        if Gaussian; this implies `blind`. By default 3 to 12 standard errors; to predict, 0 to 6.
    replicates : int, optional
        The number of simulated data sets. By default it is doubled until the ranking is clear, up to a cap.
    shrunken : bool, optional
        Score and apply a lasso with its own estimates in place of the refitted ones. That is the default to predict.
    level : float
        The level of the intervals, such as 0.95 for 95%.
    full_simulation : bool
        Simulate every row of a long table. By default a weighted subset stands for the rows, where that is accurate.
        It also searches each simulated data set by branch and bound, in place of a quicker search without proof.

    Returns
    -------
    Advice or EffectAdvice
        An `Advice` has the reported terms in `selection`, their probabilities in `inclusion`, their effects in
        `finding`, and the methods in `ranking`. The goal "estimate" gives an `EffectAdvice`.

    Examples
    --------
    >>> import modelsel as ms
    >>> advice = ms.advise("low ~ .", ms.example("birthwt"), replicates=50)
    >>> advice.inclusion.idxmax()
    'ht'
    """
    loss, settings, level = _loss_for(goal, loss, target), Settings(effort=effort, seed=seed), options.level(level)
    predicting, seed = isinstance(loss, PredictionLoss), settings.seed
    if replicates is not None:
        replicates = options.whole("replicates", replicates, 1, MOST_REPLICATES)
    shrunken = predicting if shrunken is None else options.flag("shrunken", shrunken)
    blind = options.flag("blind", blind) or effects is not None or effect_size is not None
    full_simulation = options.flag("full_simulation", full_simulation)
    if isinstance(loss, EstimationLoss):
        if blind or shrunken:
            raise OptionError("blind, effects, effect_size and shrunken do not apply to the goal 'estimate'.")
        return advise_effect(
            formula, data, target, methods, replicates, level, full_simulation, settings, workers, model
        )
    with thread_pool(workers) as pool, Progress("Weighing the models") as progress:
        build = with_default_curves if predicting and model.get("curves") is None else build_regression
        regression = with_room(with_relative_weights(build(formula, data, seed=settings.seed, **model)))
        require_simulation(regression.problem, "advise")
        listed = _usual_methods(regression, blind, predicting) if methods is None else methods
        entered = candidate_methods(listed, {"": loss}, regression.problem)
        expected = [*STANDARD] if has_standard(listed) else []
        if methods is None and predicting:
            expected += _PREDICTORS
        check_floors(entered, None)
        other_losses = sensitivity.other_losses(loss)
        variants = sensitivity.variants(entered, other_losses)
        resolution = max([Resolution.FOLDS, *(one.resolution for one in entered if isinstance(one, Method))])

        def planted(resolution: Resolution) -> OwnRows:
            return plant(regression, resolution, seed, loss, effects, effect_size, full_simulation)

        truths = planted(resolution) if blind else None
        real = FitCache(regression.problem, [], budget=BUDGET * settings.effort, pool=pool, progress=progress)
        real.reporting = True
        posterior = posteriors(real)[0].with_prior(prior_of(loss))
        supported = posterior_truths(real, posterior, Resolution.FITS if blind else resolution, seed, full_simulation)
        truths, tuned_on, tunings = truths or supported, None, {}
        if due := to_tune([*entered, *variants]):
            # Tuned on truths from the posterior, the rule would use the data twice.
            tuned_on = truths if blind and resolution == Resolution.FOLDS else planted(Resolution.FOLDS)
            progress.reach(0, "Tuning")
            found = tune(tuned_on, [one.loss for one in due], pool, seed=seed, effort=effort, report=progress.reach)
            tunings = {one.name: tuning for one, tuning in zip(due, found, strict=True)}
        fixed = {one.name: as_fixed(one, tunings) for one in (*entered, *variants)}

        budget = Budget(truths(streams(seed, 0, range(1))).problem, effort, quick=not full_simulation)
        runner = SimulationRunner(truths, tuple(fixed.values()), budget, seed, 0, predicting, shrunken)
        names = {one.name: one.name for one in entered}
        learnt = methods is None and not blind
        summaries, causes = simulate(runner, names, loss, replicates, learnt, pool, progress)
        progress.stop()
        summary = summaries["all"].of_methods(names)
        ranking = summary.rank(loss)
        noise = noise_deviance(regression.problem, posterior)
        method = _advised(ranking, loss, causes, learnt, noise)

        def applied(name: str) -> Selection:
            own = replace(settings, shrunken=shrunken and fixed[name].shrinks)
            return apply_method(regression, fixed[name], own, pool, real.shared)

        selection, second = applied(method), _runner_up(method, ranking, tunings)
        runner_up = applied(second) if second else None
        choices = _choices(regression, fixed, real, 10 * budget.search_work, shrunken, seed) | {method: selection.terms}
        rules = [name for name in _RULES if model.get(name)]
        finding = find(regression, posterior, selection, level, rules)
        assumed = assumptions(regression, truths, blind, tuned_on, budget.quick)
    conditions = sensitivity.rankings(summaries, entered, loss, other_losses)
    return Advice(
        method=method,
        loss=loss,
        blind=blind,
        inclusion=regression.by_name(posterior.inclusion, "inclusion"),
        inclusion_se=regression.by_name(posterior.inclusion_se, "inclusion_se"),
        some_effect=posterior.some_effect,
        finding=finding.table,
        proxies=finding.proxies,
        expected_missed=finding.missed,
        expected_false=finding.false,
        level=level,
        choices={name: choices[name] for name in ranking["method"]},
        standard=sensitivity.best_standard(ranking),
        ranking=by_scenario({0: ranking}),
        rates=by_scenario({0: summary.rates()}),
        selection=selection,
        runner_up=runner_up,
        tuning=tunings.get(CALIBRATED),
        sensitivity=sensitivity.table(conditions, method, choices, learnt),
        regret=sensitivity.worst_regret([ranking, *conditions.values()]),
        effects=truths.counts,
        effect_size=truths.sizes,
        detectable=smallest_detectable(truths),
        assumptions=assumed,
        notes=(*finding.notes, *(contradiction(regression, truths, supported, posterior) if blind else ())),
        replicates=summary.replicates,
        seed=seed,
        _left_out=left_out(expected, regression.problem),
        _noise=noise,
        _learnt=learnt,
        _finding=finding,
        _account=methods_text.of_regression(regression, fixed[method]),
        _summary=summary,
        _causes=causes,
        _journal=finding.journal,
        _checker=selection._checker,
    )


def _loss_for(goal: str | None, given: GivenLoss | None, target: object) -> AnyLoss:
    usual = "per-term" if target is None else "estimate"
    if goal is not None:
        usual = options.lookup("goal", goal, _GOALS)
    loss = as_loss(given, usual)
    kind = {PredictionLoss: "predict", EstimationLoss: "estimate"}.get(type(loss), "per-term")
    if goal is not None and kind != usual:
        raise OptionError(f"The goal {goal!r} does not go with the loss {loss}. Give one or the other.")
    if target is not None and kind != "estimate":
        raise OptionError("target applies to the goal 'estimate', and not to another goal or loss.")
    if kind == "estimate" and loss.prior != 1:
        raise OptionError("prior does not apply to the goal 'estimate', whose truths all come from your data.")
    return loss


def _usual_methods(regression: Regression, blind: bool, predicting: bool) -> list[str]:
    names = ["standard", CALIBRATED if blind else BAYES, default_method(regression).name]
    if regression.problem.wide:
        names.append("ebic")
    elif regression.problem.overdispersion() > 1:
        names.append("qaicc")
    if not predicting:
        return names
    predictors = suited(_PREDICTORS, regression.problem)
    return [*names, *predictors] if BLEND in predictors else [*names, *predictors, BAYES]


def _advised(ranking: pd.DataFrame, loss: AnyLoss, causes: Mapping[str, str], learnt: bool, noise: float) -> str:
    """The method of least loss, with three exceptions.

    Where the methods are `learnt`, as by default, `bayes` is advised to explain, so that the reported terms agree with
    their probabilities. To predict, `blend` wins a tie. Truths from the posterior flatter the sparse methods, so on
    those it also wins unless it is behind by a clear share of the `noise`. Without a `blend`, the Bayesian model
    average is the only steady method. And no method wins unless it beats reporting nothing.
    """
    eligible = ranking[ranking["eligible"]]
    if eligible.empty:
        why = "; ".join(f"{name} because {causes.get(name, 'a fit failed')}" for name in ranking["method"])
        raise DataError(f"Every method fails on over 5% of the simulated data sets: {why}.")
    if learnt and not isinstance(loss, PredictionLoss):
        return BAYES
    if learnt and (steady := eligible[eligible["method"].isin([BAYES, "lasso", *_PREDICTORS])]).size:
        eligible = steady.assign(gap=steady["loss"] - steady["loss"].min())  # An unshrunken fit can win only by luck.
    close = eligible["tied"] | (learnt & (2 * eligible["gap"] < _BLEND_MARGIN * noise))
    if isinstance(loss, PredictionLoss) and (close & (eligible["method"] == BLEND)).any():
        return BLEND
    nothing_beaten = (eligible["gap"][eligible["method"] == "none"] < loss.close(eligible["loss"].iloc[0])).any()
    return "none" if nothing_beaten else str(eligible["method"].iloc[0])


def _runner_up(method: str, ranking: pd.DataFrame, tunings: Mapping[str, Tuning]) -> str | None:
    """If reporting nothing wins, the best method that can report something."""
    silent = ["none", *(name for name, tuning in tunings.items() if tuning.bar == math.inf)]
    others = ranking["method"][ranking["eligible"] & ~ranking["method"].isin(silent)]
    return others.iloc[0] if method == "none" and len(others) else None


def _choices(
    regression: Regression, methods: Mapping[str, Method], real: FitCache, budget: float, shrunken: bool, seed: int
) -> dict[str, tuple[str, ...]]:
    """What each method chooses on the real data, which is no candidate if it fails."""
    found = {}
    for resolution in {method.resolution for method in methods.values()}:
        alike = {name: method for name, method in methods.items() if method.resolution == resolution}
        problem = regression.problem.with_folds(resolution, FOLDS, seed) if resolution else regression.problem
        cache = replace(real, problem=problem, methods=list(alike.values()), search="branch-and-bound", budget=budget)
        cache.shrunken = shrunken
        for name, method in alike.items():
            cache.search = "auto" if isinstance(method.criterion, Scored) else "branch-and-bound"
            found[name] = regression.names(method.choose(cache).masks[0])
    return found
