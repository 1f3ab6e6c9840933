"""`advise`: a study on the user's own rows, and the winner applied to their response."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Unpack

import numpy as np
import pandas as pd

from modelsel import options
from modelsel.decision.advice import Advice
from modelsel.decision.assumptions import assumptions, smallest_detectable
from modelsel.decision.contest import Contest
from modelsel.decision.entrants import as_fixed, check_floors, entrants, to_tune
from modelsel.decision.standings import by_scenario
from modelsel.display.origin import recorded
from modelsel.display.progress import Progress
from modelsel.errors import DataError, OptionError
from modelsel.models.diagnosis import overdispersion_notes
from modelsel.models.folding import Detail
from modelsel.models.regression import ModelOptions, Regression, build_regression
from modelsel.selection.allowance import Allowance
from modelsel.selection.methods import CALIBRATED, STANDARD
from modelsel.selection.result import Selection
from modelsel.selection.select import Settings, apply_method
from modelsel.selection.trial import Method
from modelsel.selection.tuning import tune
from modelsel.simulation.loss import PRESETS, AnyLoss, GivenLoss, PredictionLoss, as_loss
from modelsel.simulation.planting import GROUPS, plant
from modelsel.simulation.replicates import MOST_REPLICATES, streams
from modelsel.simulation.tally import CLEAR, Tally
from modelsel.threads import Pool, chunks, thread_pool

_PILOT, _FIRST, _MOST = 100, 400, 6400  # replicates
_WORK_OF_ONE = 1.2e13  # A replicate of this much work would get a cap of one, and the cap goes as the root.


@recorded
def advise(
    formula: str,
    data: Any,
    *,
    goal: str | None = None,
    loss: GivenLoss | None = None,
    methods: Any = None,
    effects: int | Sequence[int] | None = None,
    effect_size: float | Sequence[float] | None = None,
    replicates: int | None = None,
    shrunken: bool = False,
    full_simulation: bool = False,
    effort: float = 1.0,
    seed: int = 0,
    workers: int | None = None,
    **model: Unpack[ModelOptions],
) -> Advice:
    """Find the selection method with the least expected loss for data like these, and apply it.

    Parameters
    ----------
    formula, data, effort, seed, workers, **model
        As for `select`: family, keep, weights, max_terms and the rest.
    goal : {"explain", "predict"}
        To find the true terms, which is the default, or to predict: that ranks by the loss "predict".
    loss : loss or str
        What mistakes cost: "identify" (the default), "identify-cautious", "detect", "detect-cautious", "per-term",
        "predict", or a `Loss`, `TermLoss` or `PredictionLoss`.
    methods : list, optional
        As for `study`. By default the nine standard methods, "calibrated" and "none", with "ebic" if there are more
        columns than observations and "qaicc" if counts are overdispersed.
    effects : int or pair of int, optional
        How many terms get an effect. By default 1 to 5, and fewer than there are terms; to predict, 1 to 20.
    effect_size : float or pair of float, optional
        The standard deviation that an effect adds to the linear predictor, in residual standard deviations
        if Gaussian. By default from barely detectable to plain: 3 to 12 standard errors;
        to predict, 0 to 6.
    replicates : int, optional
        By default they are doubled until the winner is clear, up to a cap.
    shrunken : bool
        Score and apply a lasso with its own estimates in place of the refitted ones.
    full_simulation : bool
        Simulate every row of a long table, which by default is condensed where that is safe.
    """
    loss, settings = _loss_for(goal, loss), Settings(effort=effort, seed=seed)
    if replicates is not None:
        replicates = options.whole("replicates", replicates, 1, MOST_REPLICATES)
    shrunken, full_simulation = options.flag("shrunken", shrunken), options.flag("full_simulation", full_simulation)
    with thread_pool(workers) as pool, Progress("Tuning") as progress:
        regression, seed = build_regression(formula, data, **model), settings.seed
        entered = entrants(
            [*STANDARD, CALIBRATED, *_called_for(regression)] if methods is None else methods, {"": loss}
        )
        check_floors(entered, None)
        planting = tuned_on = plant(regression, Detail.FOLDS, seed, loss, effects, effect_size, full_simulation)
        due = to_tune(entered)
        found = (
            tune(planting, [one.loss for one in due], pool, seed=seed, effort=effort, report=progress.reach)
            if due
            else []
        )
        tunings = {one.name: tuning for one, tuning in zip(due, found, strict=True)}
        fixed = {one.name: as_fixed(one, tunings) for one in entered}
        if (detail := max(method.detail for method in fixed.values())) > Detail.FOLDS:
            planting = plant(regression, detail, seed, loss, effects, effect_size)
        allowance = Allowance(planting(streams(seed, 0, range(1))).problem, effort)
        contest = Contest(planting, tuple(fixed.values()), allowance, seed, 0, "kl" in loss.slopes, shrunken)
        tallies, causes = _simulate(contest, tuple(fixed), loss, replicates, pool, progress)
        progress.stop()
        tally, ranking = tallies["all"], tallies["all"].rank(loss)
        method = _winner(ranking, loss, causes)
        silent = ["none", *(name for name, tuning in tunings.items() if tuning.bar == math.inf)]
        others = ranking["method"][ranking["eligible"] & ~ranking["method"].isin(silent)]
        second = others.iloc[0] if method == "none" and len(others) else None

        def applied(rule: Method) -> Selection:
            return apply_method(regression, rule, replace(settings, shrunken=shrunken and rule.shrinks), pool)

        selection, runner_up = applied(fixed[method]), applied(fixed[second]) if second else None
    conditions = _conditions(tallies, loss)
    return Advice(
        method=method,
        loss=loss,
        ranking=by_scenario({0: ranking}),
        rates=by_scenario({0: tally.rates()}),
        selection=selection,
        runner_up=runner_up,
        tuning=tunings.get(CALIBRATED),
        sensitivity=_sensitivity(conditions, method),
        regret=_worst_regret([ranking, *conditions.values()]),
        effects=planting.counts,
        effect_size=planting.sizes,
        detectable=smallest_detectable(planting),
        assumptions=assumptions(regression, planting, tuned_on if due else None),
        replicates=tally.replicates,
        seed=seed,
        _tally=tally,
        _causes=causes,
    )


def _loss_for(goal: str | None, given: GivenLoss | None) -> AnyLoss:
    predicting = goal is not None and options.lookup(
        "goal", goal, {"explain": False, "identify": False, "predict": True}
    )
    loss = as_loss(("predict" if predicting else "identify") if given is None else given)
    if goal is not None and predicting != isinstance(loss, PredictionLoss):
        raise OptionError(f"The goal {goal!r} does not go with the loss {loss}. Give one or the other.")
    return loss


def _called_for(regression: Regression) -> list[str]:
    return ["ebic"] if regression.problem.wide else ["qaicc"] * bool(overdispersion_notes(regression.problem))


def _simulate(
    contest: Contest, names: tuple[str, ...], loss: AnyLoss, replicates: int | None, pool: Pool, progress: Progress
) -> tuple[dict[str, Tally], dict[str, str]]:
    """The tallies of "all" the replicates and of each group of them, and why any method failed.

    Unless their number is given it doubles until the winner is clear, up to a cap that falls as their cost rises.
    """
    tallies, work, causes = dict[str, Tally](), list[float](), dict[str, str]()

    def run(start: int, goal: int, cap: int) -> int:
        for played in pool.map(contest, chunks(start, goal, contest.allowance.batch)):
            for group, inside in {"all": np.ones(len(played.outcomes), bool), **played.groups}.items():
                if inside.any():
                    new = Tally.of(names, played.outcomes[inside])
                    tallies[group] = tallies[group] + new if group in tallies else new
            work.append(played.work)
            causes.update(played.causes | causes)
            progress.reach(tallies["all"].replicates / cap, "Simulating")
        return max(start, goal)

    if replicates is not None:
        run(0, replicates, replicates)
        return tallies, causes
    done = run(0, _PILOT, 2 * _PILOT)
    cap = min(max(round(math.sqrt(_WORK_OF_ONE * done / math.fsum(work)) / _PILOT), 2) * _PILOT, _MOST)
    done = run(done, min(_FIRST, cap // 2), cap)
    while done < cap and not _decided(tallies["all"].rank(loss), loss):
        done = run(done, min(2 * done, cap), cap)
    return tallies, causes


def _decided(ranking: pd.DataFrame, loss: AnyLoss) -> bool:
    """Whether each rival is clearly behind the leader, or close to it by more than chance."""
    rivals, margin = ranking[ranking["eligible"]].iloc[1:], loss.close(ranking["loss"].iloc[0])
    close = (rivals["gap"] < margin) & (rivals["gap_se"] < margin)
    return bool((close | (rivals["gap"] > CLEAR * rivals["gap_se"])).all())


def _winner(ranking: pd.DataFrame, loss: AnyLoss, causes: Mapping[str, str]) -> str:
    if not ranking["eligible"].any():
        why = "; ".join(f"{name} because {causes.get(name, 'a fit failed')}" for name in ranking["method"])
        raise DataError(f"Every method fails on over 5% of the simulated data sets: {why}.")
    nothing_beaten = (ranking["gap"][ranking["method"] == "none"] < loss.close(ranking["loss"].iloc[0])).any()
    return "none" if nothing_beaten else str(ranking["method"].iloc[0])


def _conditions(tallies: Mapping[str, Tally], loss: AnyLoss) -> dict[str, pd.DataFrame]:
    """The ranking for each group of replicates and, if the loss is of their kind, under each other preset."""
    groups = {name: tallies[name].rank(loss) for name in GROUPS if name in tallies and tallies[name].replicates > 1}
    others = {name: other for name, other in PRESETS.items() if other != loss and type(other) is type(loss)}
    return groups | {f"the loss {name}": tallies["all"].rank(other) for name, other in others.items()}


def _sensitivity(conditions: Mapping[str, pd.DataFrame], method: str) -> pd.DataFrame:
    rows = []
    for condition, ranking in conditions.items():
        own = ranking.set_index("method").loc[method]
        rows.append((condition, ranking["method"].iloc[0], own["gap"], own["gap_se"], bool(own["tied"])))
    return pd.DataFrame(rows, columns=["condition", "winner", "regret", "regret_se", "tied"])


def _worst_regret(rankings: Sequence[pd.DataFrame]) -> pd.Series:
    gaps = pd.concat(rankings).query("eligible").groupby("method", sort=False)["gap"]
    return gaps.max().sort_values(kind="stable").rename("regret")
