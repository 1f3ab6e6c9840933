"""Resamples of one data set. They draw observations, so a row's trials and copies are split."""

from dataclasses import replace

import numpy as np

from modelsel.errors import DataError
from modelsel.models.problem import Problem

SAMPLINGS = ("bootstrap", "half")

_TRACE = 1e-4


def resample(rows: Problem, sampling: str, random: np.random.Generator) -> Problem:
    """The rows that were drawn, with new counts."""
    binomial = rows.family.name == "binomial"
    events = np.rint(rows.y[0] * rows.counts) if binomial else rows.counts
    units = np.concatenate([events, rows.counts - events]).astype(int)
    if sampling == "bootstrap":
        drawn = random.multinomial(rows.n, units / rows.n)
    elif rows.n < 10**9:
        drawn = random.multivariate_hypergeometric(units, rows.n // 2)
    else:
        raise DataError("Half samples take fewer than 1,000,000,000 observations. Use the bootstrap.")
    events, others = drawn.reshape(2, -1).astype(float)
    kept = np.flatnonzero(events + others)
    counts = (events + others)[kept]
    return replace(
        rows,
        x=np.take(rows.x, kept, axis=2),
        y=(events[kept] / counts if binomial else rows.y[0, kept])[None],
        weights=(rows.weights / rows.counts)[kept] * counts,
        counts=counts,
        offset=rows.offset[kept],
        groups=None if rows.groups is None else np.arange(len(kept)),
    )


def with_traces(sample: Problem, rows: Problem) -> Problem:
    """A resample with all the rows added at a tiny weight. They settle only what it cannot, such as a missing level."""
    return replace(
        sample,
        x=np.concatenate([sample.x, rows.x], axis=2),
        y=np.concatenate([sample.y, rows.y], axis=1),
        weights=np.concatenate([sample.weights, _TRACE * rows.weights]),
        counts=np.concatenate([sample.counts, 0 * rows.counts]),
        offset=np.concatenate([sample.offset, rows.offset]),
        groups=None,
    )
