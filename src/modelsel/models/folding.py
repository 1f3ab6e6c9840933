"""Folds and resamples. They take observations and not rows, or whole clusters where the rows have any."""

from collections.abc import Sequence
from enum import IntEnum
from typing import Any

import numpy as np

from modelsel import options
from modelsel.arrays import Floats, Ints
from modelsel.errors import DataError, OptionError
from modelsel.shared_options import FOLDS as FOLDS

SAMPLINGS = ("bootstrap", "half")
TRACE = 1e-4  # the weight of a row that a resample only falls back on
MOST_CELLS = 3 * 10**8


class Resolution(IntEnum):
    """How much of the data a method has to see."""

    FITS = 0  # the table's rows with their counts
    FOLDS = 1  # rows that each lie in one fold
    OBSERVATIONS = 2  # a row for each observation


def random_folds(uniform: Floats, count: int = FOLDS) -> Ints:
    """Folds of nearly equal size, from a uniform number for each observation (along the last axis)."""
    return np.argsort(uniform, axis=-1) % count


def simulated_folds(streams: Sequence[np.random.Generator], rows: int, clusters: Ints | None) -> Ints:
    """(streams, rows): a split from each stream, of the rows or of their clusters."""
    if clusters is None:
        return random_folds(np.array([random.random(rows) for random in streams]))
    return np.take(simulated_folds(streams, int(clusters.max()) + 1, None), clusters, axis=1)


def check_folds(folds: Any) -> int | Sequence[Any]:
    return options.whole("folds", folds, 3) if np.ndim(folds) == 0 else folds


def observation_rows(counts: Floats, columns: int) -> Ints:
    """Each observation's row, if that many rows of these columns fit in memory."""
    n = round(counts.sum())
    if n > len(counts) and n * columns > MOST_CELLS:
        raise DataError(
            f"This needs a row for each of the {n:,} observations, which is over the limit of {MOST_CELLS:,} "
            "cells. Selection by an information criterion does not."
        )
    return np.repeat(np.arange(len(counts)), counts.astype(int))


def deal(source: Ints, folds: int | Sequence[Any], random: np.random.Generator, clusters: Ints | None = None) -> Ints:
    """The fold of each observation, given its row in `source`, and a number of folds or a label for each row.

    The rows of one of the `clusters` (rows,) all go to the same fold.
    """
    if not isinstance(folds, int):
        return _labels(folds, int(source[-1]) + 1, clusters)[source]
    if clusters is None:
        return random_folds(random.random(len(source)), min(folds, len(source)))
    return deal(np.arange(clusters.max() + 1), folds, random)[clusters[source]]


def draw_clusters(clusters: Ints, sampling: str, random: np.random.Generator) -> Ints:
    """(rows,): how many times each row's cluster is drawn."""
    return draw_counts(np.ones(clusters.max() + 1, int), sampling, random)[clusters]


def draw_counts(units: Ints, sampling: str, random: np.random.Generator) -> Ints:
    """How many are drawn of each kind, of which there are `units`."""
    n = int(units.sum())
    if sampling == "bootstrap":
        return random.multinomial(n, units / n)
    if n >= 10**9:
        raise DataError("Half samples take fewer than 1,000,000,000 observations. Use the bootstrap.")
    return random.multivariate_hypergeometric(units, n // 2)


def _labels(folds: Sequence[Any], rows: int, clusters: Ints | None) -> Ints:
    labels, codes = np.unique(np.asarray(folds), return_inverse=True)
    if codes.shape != (rows,) or len(labels) < 3:
        raise OptionError(
            f"folds must be a number, or give one of at least 3 labels to each of the {rows:,} rows used."
        )
    if clusters is not None and len(np.unique(clusters * len(labels) + codes)) > clusters.max() + 1:
        raise OptionError("folds splits a cluster. Give all of a cluster's rows the same label, or give a number.")
    return codes
