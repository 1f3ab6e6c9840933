"""Each way's errors on simulated responses, and their ranking."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import special

from modelsel.arrays import Flags, Floats
from modelsel.decision.estimating.effect import estimates
from modelsel.decision.estimating.truths import Truths
from modelsel.display.progress import Progress
from modelsel.models.criteria import Scored
from modelsel.selection.budget import Budget
from modelsel.selection.fit_cache import FitCache, Method
from modelsel.simulation.replicates import streams
from modelsel.simulation.summary import CLEAR, MOST_FAILURES
from modelsel.simulation.truths.interface import NullModel
from modelsel.threads import Pool, chunks

CLOSE = 0.05  # a share of the least root mean squared error that does not matter

_FEWEST, _MOST = 200, 2000  # replicates
_WORK = 1.6e10  # for all of them
_WORK_OF_A_TERM = 1.2e6  # in the searches of FIC and bayes on one replicate


class Answers(NamedTuple):
    """What the ways give on some data sets. Where one fails, it gives the fit with the forced terms alone.

    Attributes
    ----------
    masks : (sets, ways, terms)
    estimate, reach : (sets, ways), the coefficient, and half the length of the chosen model's own interval.
    failed : (sets, ways)
    """

    masks: Flags
    estimate: Floats
    reach: Floats
    failed: Flags


def answers(cache: FitCache, gradient: Floats, quasi: bool, level: float) -> Answers:
    """Let each of the cache's methods choose, and refit its model."""
    choices, sets = [], len(cache.problem)
    for method in cache.methods:
        cache.search = "auto" if isinstance(method.criterion, Scored) else "branch-and-bound"
        choices.append(method.choose(cache))
    masks = np.stack([choice.masks for choice in choices], axis=1)
    failed = np.column_stack([np.broadcast_to(choice.failed, sets) for choice in choices])
    estimate, se, df = estimates(cache.problem, masks, gradient, quasi)
    reach = special.stdtrit(df, (1 + level) / 2) * se
    return Answers(masks, estimate, reach, failed | ~np.isfinite(estimate + reach))


class Errors(NamedTuple):
    """For each replicate and way: the error and the interval's half-length, NaN where it failed; the terms chosen."""

    error: Floats
    reach: Floats
    terms: Floats


@dataclass(frozen=True)
class EffectSimulation:
    """The ways on responses that `null` draws from the `truths`, each of which a replicate takes in turn."""

    null: NullModel
    truths: Truths
    ways: Sequence[Method]
    gradient: Floats
    quasi: bool
    level: float
    effort: float
    seed: int

    def run(self, replicates: int | None, pool: Pool, progress: Progress) -> Errors:
        """By default the number of replicates falls as their cost rises."""
        problem = self.null.problem
        budget = Budget(problem, self.effort)
        if replicates is None:
            rank = min(problem.parameters, len(problem.counts))
            work = budget.search_work + budget.overhead + 100 * problem.fit_work(rank)
            work += _WORK_OF_A_TERM * len(problem.space)
            replicates = int(np.clip(100 * round(_WORK / work / 100), _FEWEST, _MOST))
        parts = []
        for part in pool.map(lambda numbers: self._batch(numbers, budget), chunks(0, replicates, budget.batch)):
            parts.append(part)
            progress.reach(len(parts) * budget.batch / replicates, "Simulating")
        return Errors._make(map(np.concatenate, zip(*parts, strict=True)))

    def _batch(self, numbers: range, budget: Budget) -> Errors:
        taken = np.array(numbers) % len(self.truths.sigma)
        coefficients, sigma = self.null.settle(self.truths.coefficients[taken]), self.truths.sigma[taken, None]
        sigma = sigma * self.null.unit
        drawn = self.null.simulate(coefficients[:, None], streams(self.seed, 0, numbers))
        found = answers(budget.fit_cache(drawn, self.ways), self.gradient, self.quasi, self.level)
        error = np.where(found.failed, np.nan, found.estimate - (coefficients @ self.gradient)[:, None])
        return Errors(sigma * error, sigma * found.reach, found.masks.sum(axis=2) - 1.0)


def rank(names: Sequence[str], errors: Errors, step: float, barred: Sequence[str]) -> pd.DataFrame:
    """The first ways of the `errors` by their mean squared error in `step` units, with those that cannot win last."""
    error, reach, terms = (pd.DataFrame(part[:, : len(names)], columns=list(names)) for part in errors)
    covered = (error.abs() <= reach).astype(float).where(error.notna())
    error *= step
    squares, failures = error**2, error.isna().sum()
    eligible = (failures <= MOST_FAILURES * len(error)) & ~failures.index.isin(barred)
    order = pd.DataFrame({"out": ~eligible, "loss": squares.mean()}).sort_values(["out", "loss"]).index
    gaps, rmse = squares.sub(squares[order[0]], axis=0), np.sqrt(squares.mean())
    table = pd.DataFrame(
        {
            "rmse": rmse,
            "rmse_se": squares.sem() / (2 * rmse),
            "bias": error.mean(),
            "bias_se": error.sem(),
            "coverage": covered.mean(),
            "coverage_se": covered.sem(),
            "terms": terms.mean(),
            "loss": squares.mean(),
            "loss_se": squares.sem(),
            "gap": gaps.mean(),
            "gap_se": gaps.sem(),
            "tied": eligible & ((rmse <= (1 + CLOSE) * rmse[order[0]]) | (gaps.mean() <= CLEAR * gaps.sem())),
            "eligible": eligible,
            "failures": failures,
        }
    )
    return table.loc[order].rename_axis("method").reset_index()


def widening(errors: Errors, way: int, level: float) -> float:
    """The factor, at least 1, by which a way's interval must be longer to hold its level in the simulation."""
    ratios = np.abs(errors.error[:, way]) / errors.reach[:, way]
    ratios = ratios[np.isfinite(ratios)]
    return max(float(np.quantile(ratios, level)), 1.0) if len(ratios) else 1.0
