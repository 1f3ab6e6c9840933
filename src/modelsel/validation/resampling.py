"""The corrected measures, by repeated cross-validation or by the bootstrap's optimism (Efron 1983).

Under cross-validation, the predictions of different folds come from different models, whose intercepts each lean away
from their own held-out rows. Pooled, they would seem worse than chance where no term matters. So pairs are compared
only within a fold, and the calibration slope takes only the terms' part of each prediction.
"""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from modelsel.arrays import Flags, Floats, Ints
from modelsel.display.progress import Progress
from modelsel.models.performance.measures import measure
from modelsel.models.performance.observed import Observed, Predictions
from modelsel.models.performance.slopes import calibration_slopes
from modelsel.selection.defaults import copies_mislead
from modelsel.simulation.replicates import streams
from modelsel.threads import Pool, chunks
from modelsel.validation.plan import Plan
from modelsel.validation.procedure import Procedure, Trained

SLOPE = "calibration_slope"
CALIBRATED = 0.05  # a slope's distance from 1

_HELD_OUT_SHARE = 1 / 3  # of a slope, beside the bootstrap's
_SIGNAL = 0.3  # a held-out slope, below which many candidates may have fitted nothing but noise
_SLOPE_SAMPLES = 100
_DRAWN = 5000  # predictions that a calibration plot needs, for it to change little with the seed
_MOST_DRAWN = 20  # bootstrap samples
_SPLITS, _TRAINING = range(2)  # the kinds of random stream


class Resampled(NamedTuple):
    """What resampling found.

    Attributes
    ----------
    corrected : each measure's estimate, and its Monte Carlo error.
    sizes, failed : (samples,), as in `Trained`.
    tested, expected : some of the entries on which models were tested, and those models' predictions for them.
    slope_samples : the bootstrap samples that steady a cross-validated slope.
    """

    corrected: dict[str, tuple[float, float]]
    sizes: Ints
    failed: Flags
    tested: Observed
    expected: Floats
    slope_samples: int = 0


def evaluate(observed: Observed, predictions: Predictions) -> dict[str, float]:
    """Every measure of a single model."""
    found = {name: value.item() for name, value in measure(observed, predictions).items()}
    return found | {SLOPE: calibration_slopes(observed, predictions.effects)[0].item()}


def cross_validate(
    procedure: Procedure, plan: Plan, horizon: float | None, seed: int, pool: Pool, progress: Progress
) -> Resampled:
    """The mean over the repeats of each measure on the held-out observations."""
    observed, parts = procedure.observed, chunks(0, plan.folds, procedure.at_once)
    drawn = math.ceil(_DRAWN / len(observed.rows))

    def tasks() -> Iterator[tuple[int, range, Floats]]:
        for repeat in range(plan.replicates):
            held = plan.split(streams(seed, _SPLITS, range(repeat, repeat + 1))[0])
            yield from ((repeat, folds, held[folds]) for folds in parts)

    def run(task: tuple[int, range, Floats]) -> tuple[Ints, Floats, Ints, Trained]:
        repeat, folds, held = task
        number = repeat * plan.folds + folds.start
        random = streams(seed, _TRAINING, range(number, number + 1))[0]
        trained = procedure.train(observed.counts - held, random, horizon if repeat < drawn else None)
        models, entries = held.nonzero()
        trained = trained._replace(predictions=trained.predictions.at(models, entries))
        return entries, held[models, entries], folds.start + models, trained

    results, values, spreads, outcomes, shown = pool.map(run, tasks()), [], [], [], []
    for repeat in range(plan.replicates):
        *layout, trained = zip(*(next(results) for _ in parts), strict=True)
        entries, counts, blocks = map(np.concatenate, layout)
        pieces = zip(*(one.predictions for one in trained), strict=True)
        held_out = observed.take(entries, counts, blocks)
        predictions = Predictions._make(np.concatenate(piece, axis=1) for piece in pieces)
        slope, spread = calibration_slopes(held_out, predictions.effects)
        values.append({name: value.item() for name, value in (measure(held_out, predictions) | {SLOPE: slope}).items()})
        spreads.append(spread.item())
        outcomes += [one[1:] for one in trained]
        if repeat < drawn:
            shown.append((entries, counts, predictions.expected[0]))
        progress.reach((repeat + 1) / plan.replicates)

    # A slope counts by how much the predictions vary, as it would in one regression on all the repeats.
    weights = {SLOPE: np.array(spreads)} if any(spreads) else {}
    corrected = {name: _mean(np.array([one[name] for one in values]), weights.get(name)) for name in values[0]}
    return _resampled(corrected, observed, outcomes, shown)


def bootstrap(
    procedure: Procedure,
    plan: Plan,
    apparent: dict[str, float],
    horizon: float | None,
    seed: int,
    pool: Pool,
    progress: Progress,
) -> Resampled:
    """Each apparent measure, less the mean gap between a sample's model on that sample and on the whole data."""
    observed = procedure.observed
    drawn = min(math.ceil(_DRAWN / len(observed.rows)), _MOST_DRAWN, procedure.at_once, plan.replicates)

    def run(samples: range) -> tuple[dict[str, Floats], tuple[Ints, Flags], Floats]:
        random, shown = streams(seed, _TRAINING, samples[:1])[0], drawn if samples.start == 0 else 0
        copies = plan.draw(len(samples), random)
        trained = procedure.train(copies, random, horizon if shown else None)
        found = measure(observed, trained.predictions, copies)
        corrected = {name: apparent[name] - (own - whole) for name, (whole, own) in found.items()}
        corrected[SLOPE] = calibration_slopes(observed, trained.predictions.effects)[0]
        return corrected, (trained.sizes, trained.failed), trained.predictions.expected[:shown].copy()

    # Survival curves take long, so the samples that are drawn have a task of their own.
    first = drawn if horizon is not None else min(procedure.at_once, plan.replicates)
    tasks, results = [range(first), *chunks(first, plan.replicates, procedure.at_once)], []
    for samples, result in zip(tasks, pool.map(run, tasks), strict=True):
        results.append(result)
        progress.reach(samples.stop / plan.replicates)
    values, outcomes, expected = zip(*results, strict=True)
    corrected = {name: _mean(np.concatenate([one[name] for one in values])) for name in values[0]}
    shown = [(np.arange(len(observed.rows)), observed.counts, own) for own in expected[0]]
    return _resampled(corrected, observed, list(outcomes), shown)


def with_steady_slope(
    found: Resampled,
    procedure: Procedure,
    plan: Plan,
    apparent: dict[str, float],
    seed: int,
    pool: Pool,
    progress: Progress,
) -> Resampled:
    """What cross-validation found, with a calibration slope that is partly the bootstrap's.

    Where a choice is close, a term is chosen in just those folds whose held-out rows speak against it. So the held-out
    slope is noisy and too low. The bootstrap's is steady and too high, and their weighted mean is nearly unbiased.
    The held-out slope stays if it is near 1, or if the folds are the user's own. With many candidates the bootstrap
    flatters pure noise, so there its weight falls to nothing as the held-out slope does.
    """
    held_out, error = found.corrected[SLOPE]
    share = 1 - _HELD_OUT_SHARE
    if copies_mislead(procedure.regression):
        share *= min(held_out / _SIGNAL, 1)
    if not abs(held_out - 1) > CALIBRATED or plan.labels is not None or share <= 0:
        return found
    samples = replace(plan, folds=0, replicates=min(plan.folds * plan.replicates, _SLOPE_SAMPLES))
    drawn = bootstrap(replace(procedure, bootstrap=True), samples, apparent, None, seed, pool, progress)
    steady, steady_error = drawn.corrected[SLOPE]
    if math.isnan(steady):
        return found
    slope = (1 - share) * max(held_out, 0) + share * steady
    error = math.hypot((1 - share) * error, share * steady_error)
    return found._replace(corrected=found.corrected | {SLOPE: (slope, error)}, slope_samples=samples.replicates)


def _resampled(
    corrected: dict[str, tuple[float, float]],
    observed: Observed,
    outcomes: list[tuple[Ints, Flags]],
    shown: list[tuple[Ints, Floats, Floats]],
) -> Resampled:
    sizes, failed = map(np.concatenate, zip(*outcomes, strict=True))
    entries, counts, expected = map(np.concatenate, zip(*shown, strict=True))
    return Resampled(corrected, sizes, failed, observed.take(entries, counts, 0 * entries), expected)


def _mean(values: Floats, weights: Floats | None = None) -> tuple[float, float]:
    """The weighted mean of the values that are finite, and its standard error."""
    weights = np.ones(len(values)) if weights is None else weights
    used = np.isfinite(values) & (weights > 0)
    if not used.any():
        return math.nan, math.nan
    shares, count = weights[used] / weights[used].sum(), used.sum()
    mean = float(shares @ values[used])
    return mean, math.sqrt(count / (count - 1) * shares**2 @ (values[used] - mean) ** 2) if count > 1 else math.nan
