"""One data set dealt into folds, which split its observations and not its rows."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from modelsel.arrays import Floats, Ints
from modelsel.models.folding import Resolution, deal, observation_rows
from modelsel.models.glm.arrays import Arrays, GLMArrays
from modelsel.models.glm.families import Binomial
from modelsel.models.glm.resampling import take

_MOST_TRIALS_DEALT = 10**6


def with_folds(rows: Arrays, resolution: Resolution, folds: int | Sequence[Any], seed: int) -> Arrays:
    """Deal the observations into `folds`, a number of them or a label for each row, in as few rows as will do."""
    random, binomial = np.random.default_rng(seed), isinstance(rows.family, Binomial)
    if rows.survey and rows.groups is not None:  # A row's trials were sampled together.
        return rows.split(deal(np.arange(len(rows.counts)), folds, random, rows.clusters)[None])
    pooled = binomial and resolution < Resolution.OBSERVATIONS and not rows.survey
    if isinstance(folds, int) and pooled and rows.n > max(_MOST_TRIALS_DEALT, len(rows.counts)):
        events = np.rint(rows.y[0] * rows.counts).astype(int)
        yes, no = (
            random.multinomial(part, np.full(folds, 1 / folds)) for part in (events, rows.counts.astype(int) - events)
        )
        return _cells(rows, yes, yes + no)

    source, y = _observations(rows, 1 if pooled else rows.x.shape[1])
    fold = deal(source, folds, random, rows.clusters)
    if rows.n == len(rows.counts):
        spread = rows.split(fold[None])
    elif pooled:
        count = fold.max() + 1
        yes, trials = (
            np.bincount(source * count + fold, part, len(rows.counts) * count).reshape(-1, count) for part in (y, None)
        )
        return _cells(rows, yes, trials)
    else:
        spread = _take(rows, source, y, np.ones(rows.n), fold)
    return (resolution < Resolution.OBSERVATIONS and spread.compressed) or spread


def _observations(rows: GLMArrays, columns: int) -> tuple[Ints, Floats]:
    """Each observation's row and response. A row's successes come before its failures."""
    counts, source = rows.counts.astype(int), observation_rows(rows.counts, columns)
    if not isinstance(rows.family, Binomial):
        return source, rows.y[0, source]
    last_success = np.cumsum(counts) - counts + np.rint(rows.y[0] * counts)
    return source, (np.arange(rows.n) < last_success[source]).astype(float)


def _cells(rows: Arrays, successes: np.ndarray, trials: np.ndarray) -> Arrays:
    """A row for each row and fold that has trials."""
    source, fold = np.nonzero(trials)
    return _take(rows, source, successes[source, fold] / trials[source, fold], trials[source, fold].astype(float), fold)


def _take(rows: Arrays, source: Ints, y: Floats, counts: Floats, fold: Ints) -> Arrays:
    """Parts of rows, each in a fold. Those of one row stay in its group."""
    groups = None if rows.groups is None else rows.groups[source]
    return replace(take(rows, source, y, counts), folds=np.ascontiguousarray(fold[None]), groups=groups)
