"""Resamples of one data set. They draw observations, so by default a row's trials and copies are split."""

from dataclasses import replace

import numpy as np

from modelsel.arrays import Floats, Ints
from modelsel.models.folding import TRACE, draw_clusters, draw_counts
from modelsel.models.glm.arrays import Arrays


def resample(
    rows: Arrays, sampling: str, random: np.random.Generator, *, whole_rows: bool = False
) -> tuple[Arrays, Arrays]:
    """With `whole_rows`, binomial rows are drawn with all their trials, and each copy is a row of its own."""
    if rows.survey and rows.clusters is not None:
        times = draw_clusters(rows.clusters, sampling, random)
        kept = np.flatnonzero(times)
        sample, once = (take(rows, kept, rows.y[0, kept], own[kept]) for own in (rows.counts * times, rows.counts))
        return replace(sample, survey=rows.survey.take(kept, times)), once
    if whole_rows:
        times = draw_counts(np.ones(len(rows.counts), int), sampling, random)
        copies, kept = np.repeat(np.arange(len(times)), times), np.flatnonzero(times)
        sample, once = (take(rows, own, rows.y[0, own], rows.counts[own]) for own in (copies, kept))
        return sample, once
    binomial = rows.family.name == "binomial"
    events = np.rint(rows.y[0] * rows.counts) if binomial else rows.counts
    drawn = draw_counts(np.concatenate([events, rows.counts - events]).astype(int), sampling, random)
    events, others = drawn.reshape(2, -1).astype(float)
    kept = np.flatnonzero(events + others)
    counts = (events + others)[kept]
    sample = take(rows, kept, events[kept] / counts if binomial else rows.y[0, kept], counts)
    fewer = np.minimum(counts, rows.counts[kept])
    return sample, replace(sample, weights=sample.weights * fewer / counts, counts=fewer)


def take(rows: Arrays, kept: Ints, y: Floats, counts: Floats) -> Arrays:
    return replace(
        rows,
        x=np.take(rows.x, kept, axis=2),
        y=y[None],
        weights=(rows.weights / rows.counts)[kept] * counts,
        counts=counts,
        offset=rows.offset[kept],
        groups=None if rows.groups is None else np.arange(len(kept)),
        survey=rows.survey and rows.survey.take(kept),
    )


def with_traces(sample: Arrays, rows: Arrays) -> Arrays:
    """A resample with all the rows added at a tiny weight. They settle only what it cannot, such as a missing level."""
    return replace(
        sample,
        x=np.concatenate([sample.x, rows.x], axis=2),
        y=np.concatenate([sample.y, rows.y], axis=1),
        weights=np.concatenate([sample.weights, TRACE * rows.weights]),
        counts=np.concatenate([sample.counts, 0 * rows.counts]),
        offset=np.concatenate([sample.offset, rows.offset]),
        groups=None,
        survey=None,
    )
