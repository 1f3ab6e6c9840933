"""The simulation of `advise`: where its truths come from, and how long it runs."""

import math
from collections.abc import Mapping

import numpy as np
import pandas as pd

from modelsel.decision.runner import SimulationRunner
from modelsel.display.progress import Progress
from modelsel.models.folding import FOLDS, Resolution
from modelsel.models.posterior import Posterior
from modelsel.selection.fit_cache import FitCache
from modelsel.selection.methods import find_method
from modelsel.selection.posterior.coefficients import draw_truths
from modelsel.selection.posterior.methods import BAYES, effort_of
from modelsel.simulation.loss import AnyLoss
from modelsel.simulation.own_rows import SampledTruths, nothing_to_choose
from modelsel.simulation.summary import CLEAR, MonteCarloSummary
from modelsel.simulation.truths import null_model
from modelsel.threads import Pool, chunks

_TRUTHS = 2000
_PILOT, _FEWEST, _FIRST, _MOST = 100, 200, 400, 6400  # replicates
_WORK_OF_ONE = 1.2e13  # A replicate of this much work would get a cap of one, and the cap goes as the root.


def posterior_truths(
    real: FitCache, posterior: Posterior, resolution: Resolution, seed: int, full_simulation: bool
) -> SampledTruths:
    """Replicates whose terms and effects are drawn from the posterior of the `real` data, given that there are some."""
    rows, posterior = real.problem.completed[0], posterior.with_prior(1)
    if not posterior.some_effect > 0.5:
        raise nothing_to_choose()
    models = min(effort_of(real).fits(rows), _TRUTHS // 4)
    masks, coefficients = draw_truths(rows, posterior, models, _TRUTHS, np.random.default_rng([seed, _TRUTHS]))
    problem = rows.with_folds(resolution, FOLDS, seed) if resolution else rows
    null = null_model(rows, problem, posterior.masks[posterior.log_weights.argmax()])
    truths = SampledTruths(null, masks, coefficients)
    if resolution == Resolution.FOLDS and not full_simulation:
        truths.condense(seed)
    return truths


def simulate(
    runner: SimulationRunner,
    ranked: Mapping[str, str],
    loss: AnyLoss,
    replicates: int | None,
    learnt: bool,
    pool: Pool,
    progress: Progress,
) -> tuple[dict[str, MonteCarloSummary], dict[str, str]]:
    """The tallies of "all" the replicates and of each group of them, and why any method failed.

    Unless their number is given, it doubles until the best of the `ranked` methods is clear, up to a cap that falls as
    their cost rises. Where the truths are `learnt` from the data, that is the best beside `bayes`.
    """
    summaries, work, causes = dict[str, MonteCarloSummary](), list[float](), dict[str, str]()
    names = tuple(find_method(method).name for method in runner.methods)
    rivals = {name: name for name in ranked if not (learnt and name == BAYES)}

    def run(start: int, goal: int, cap: int) -> int:
        for batch_result in pool.map(runner, chunks(start, goal, runner.budget.batch)):
            for group, inside in {"all": np.ones(len(batch_result.outcomes), bool), **batch_result.groups}.items():
                if inside.any():
                    new = MonteCarloSummary.of(names, batch_result.outcomes[inside])
                    summaries[group] = summaries[group] + new if group in summaries else new
            work.append(batch_result.work)
            causes.update(batch_result.causes | causes)
            progress.reach(summaries["all"].replicates / cap, "Simulating")
        return max(start, goal)

    if replicates is not None:
        run(0, replicates, replicates)
        return summaries, causes
    done = run(0, _PILOT, 2 * _PILOT)
    cap = min(max(round(math.sqrt(_WORK_OF_ONE * done / math.fsum(work)) / _PILOT), 2) * _PILOT, _MOST)
    fewest = _PILOT if runner.budget.overhead else _FEWEST  # Fits that Python drives are too slow for more.
    done = run(done, min(_FIRST, max(cap // 2, fewest)), cap)
    while done < cap and not _decided(summaries["all"].of_methods(rivals).rank(loss), loss):
        done = run(done, min(2 * done, cap), cap)
    return summaries, causes


def _decided(ranking: pd.DataFrame, loss: AnyLoss) -> bool:
    """Whether each rival is clearly behind the leader, or close to it by more than chance."""
    rivals, margin = ranking[ranking["eligible"]].iloc[1:], loss.close(ranking["loss"].iloc[0])
    close = (rivals["gap"] < margin) & (rivals["gap_se"] < margin)
    return bool((close | (rivals["gap"] > CLEAR * rivals["gap_se"])).all())
