"""`advise`: a study on the user's own rows, and the winner applied to their response."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, Unpack

import pandas as pd

from modelsel import options
from modelsel.decision.advice import Advice
from modelsel.decision.assumptions import assumptions, smallest_detectable
from modelsel.decision.contest import Contest, MethodNames, contestants
from modelsel.decision.study import by_scenario
from modelsel.display.origin import recorded
from modelsel.display.progress import Progress
from modelsel.errors import DataError
from modelsel.models.diagnosis import overdispersion_notes
from modelsel.models.folding import FOLDS, Detail, with_folds
from modelsel.models.regression import ModelOptions, Regression, build_regression
from modelsel.selection.methods import find_method
from modelsel.selection.select import Settings, apply_method
from modelsel.simulation.loss import PRESETS, Loss, as_loss
from modelsel.simulation.planting import Planting
from modelsel.simulation.replicates import MOST_REPLICATES
from modelsel.simulation.tally import CLEAR, CLOSE, Tally
from modelsel.threads import Pool, thread_pool

_PILOT, _FIRST, _MOST = 100, 400, 6400  # replicates
_WORK_OF_ONE = 1.2e13  # A replicate of this much work would get a cap of one, and the cap goes as the root.


@recorded
def advise(
    formula: str,
    data: Any,
    *,
    loss: Loss | str = "identify",
    methods: MethodNames = None,
    effects: int | Sequence[int] | None = None,
    effect_size: float | Sequence[float] | None = None,
    replicates: int | None = None,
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
    loss : Loss or str
        What mistakes cost: "identify", "identify-cautious", "detect", "detect-cautious" or a `Loss`.
    methods : list of str, optional
        By default the nine standard methods and "none", with "ebic" if there are more columns than observations and
        "qaicc" if counts are overdispersed.
    effects : int or pair of int, optional
        How many terms get an effect. By default 1 to 5, and fewer than there are terms.
    effect_size : float or pair of float, optional
        The standard deviation that an effect adds to the linear predictor, in residual standard deviations
        if Gaussian. By default from barely detectable to plain: 3 to 12 standard errors.
    replicates : int, optional
        By default they are doubled until the winner is clear, up to a cap.
    """
    loss, settings = as_loss(loss), Settings(effort=effort, seed=seed)
    with thread_pool(workers) as pool:
        regression = build_regression(formula, data, **model)
        entered = contestants(methods, _called_for(regression))
        detail = max(Detail.FOLDS, *(method.detail for method in entered))
        planting = Planting(
            regression, with_folds(regression.problem, detail, FOLDS, settings.seed), effects, effect_size
        )
        contest = Contest(planting, entered, effort=effort, seed=seed)
        _simulate(contest, loss, replicates, pool)
        tally = contest.tallies["all"]
        ranking = tally.rank(loss)
        method = _winner(ranking)
        others = ranking["method"][ranking["eligible"] & (ranking["method"] != "none")]
        second = others.iloc[0] if method == "none" and len(others) else None
        selection = apply_method(regression, find_method(method), settings, pool)
        runner_up = apply_method(regression, find_method(second), settings, pool) if second else None
    conditions = _conditions(contest.tallies, loss)
    return Advice(
        method=method,
        loss=loss,
        ranking=by_scenario([ranking]),
        rates=by_scenario([tally.rates()]),
        selection=selection,
        runner_up=runner_up,
        sensitivity=_sensitivity(conditions, method),
        regret=_worst_regret([ranking, *conditions.values()]),
        effects=planting.counts,
        effect_size=planting.sizes,
        detectable=smallest_detectable(planting),
        assumptions=assumptions(regression, planting),
        replicates=contest.replicates,
        seed=int(seed),
        _tally=tally,
    )


def _called_for(regression: Regression) -> list[str]:
    return ["ebic"] if regression.problem.wide else ["qaicc"] * bool(overdispersion_notes(regression.problem))


def _simulate(contest: Contest, loss: Loss, replicates: int | None, pool: Pool) -> None:
    """Run the replicates asked for, or double them until the winner is clear. The cap falls as their cost rises."""
    with Progress("Simulating") as progress:

        def run(goal: int, cap: int) -> None:
            contest.run(goal, pool, lambda done: progress.reach(done / cap))

        if replicates is not None:
            run(*[options.whole("replicates", replicates, 1, MOST_REPLICATES)] * 2)
            return
        run(_PILOT, 2 * _PILOT)
        cap = min(max(round(math.sqrt(_WORK_OF_ONE / contest.work) / _PILOT), 2) * _PILOT, _MOST)
        run(min(_FIRST, cap // 2), cap)
        while contest.replicates < cap and not _decided(contest.tallies["all"].rank(loss)):
            run(min(2 * contest.replicates, cap), cap)


def _decided(ranking: pd.DataFrame) -> bool:
    """Whether each rival is clearly behind the leader, or close to it by more than chance."""
    rivals = ranking[ranking["eligible"]].iloc[1:]
    close = (rivals["gap"] < CLOSE) & (rivals["gap_se"] < CLOSE)
    return bool((close | (rivals["gap"] > CLEAR * rivals["gap_se"])).all())


def _winner(ranking: pd.DataFrame) -> str:
    if not ranking["eligible"].any():
        raise DataError(f"Every method fails on over 5% of the simulated data sets: {', '.join(ranking['method'])}.")
    nothing_beaten = (ranking["gap"][ranking["method"] == "none"] < CLOSE).any()
    return "none" if nothing_beaten else str(ranking["method"].iloc[0])


def _conditions(tallies: Mapping[str, Tally], loss: Loss) -> dict[str, pd.DataFrame]:
    """The ranking for each group of replicates, and under each other preset."""
    groups = {name: tally.rank(loss) for name, tally in tallies.items() if name != "all" and tally.replicates > 1}
    return groups | {f"the loss {name}": tallies["all"].rank(other) for name, other in PRESETS.items() if other != loss}


def _sensitivity(conditions: Mapping[str, pd.DataFrame], method: str) -> pd.DataFrame:
    rows = []
    for condition, ranking in conditions.items():
        own = ranking.set_index("method").loc[method]
        rows.append((condition, ranking["method"].iloc[0], own["gap"], own["gap_se"], bool(own["tied"])))
    return pd.DataFrame(rows, columns=["condition", "winner", "regret", "regret_se", "tied"])


def _worst_regret(rankings: Sequence[pd.DataFrame]) -> pd.Series:
    gaps = pd.concat(rankings).query("eligible").groupby("method", sort=False)["gap"]
    return gaps.max().sort_values(kind="stable").rename("regret")
