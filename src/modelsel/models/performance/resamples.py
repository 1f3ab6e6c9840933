"""Training samples of a data set, each given by how many copies it has of every entry."""

from dataclasses import replace

import numpy as np

from modelsel.arrays import Flags, Floats
from modelsel.models.glm.problem import GLMProblem
from modelsel.models.performance.observed import Observed
from modelsel.models.problem import Problem

_NULL = 1e-7  # the standard deviation of a combination of working columns that does not vary


def sample_of(observed: Observed, copies: Floats, *, whole_rows: bool = False) -> Problem:
    """The data set with these `copies` (entries,). With `whole_rows`, each copy of a row of trials is a row."""
    problem = observed.problem
    counts = np.bincount(observed.rows, copies, len(problem.counts)).astype(float)
    rows = np.flatnonzero(counts)
    if observed.mixed:  # Its rows are drawn whole, and a row of trials is one observation.
        return observed.source.take(rows, (observed.source.counts * counts / problem.counts)[rows])
    if whole_rows:
        rows = np.repeat(rows, np.rint(counts / problem.counts).astype(int)[rows])
        return problem.take(rows, problem.counts[rows])
    sample = problem.take(rows, counts[rows])
    if problem.survey and problem.clusters is not None:
        sample = replace(sample, survey=problem.survey.take(rows, counts / problem.counts))  # type: ignore[type-var]
    if len(observed.rows) > len(counts) and isinstance(sample, GLMProblem):
        successes = np.bincount(observed.rows, copies * observed.values)
        return replace(sample, y=(successes[rows] / counts[rows])[None])
    if sample.least_squares and sample.total != sample.n:  # Only the ratios of Gaussian weights mean anything.
        return sample.with_weights(sample.weights * sample.n / sample.total)
    return sample


def can_batch(problem: Problem) -> bool:
    """Whether samples of one size make a batch for the kernels: each row is a plain, independent observation."""
    plain = (problem.counts == 1).all() and (problem.weights == 1).all() and not problem.offset.any()
    return bool(plain and isinstance(problem, GLMProblem) and problem.clusters is None and not problem.survey)


def batch_of(problem: Problem, copies: Floats) -> Problem:
    """The samples with these `copies` (samples, rows) as one batch, with a row for each copy."""
    assert isinstance(problem, GLMProblem)
    count, size = copies.shape
    rows = np.repeat(np.tile(np.arange(size), count), copies.astype(int).ravel()).reshape(count, -1)
    x = np.empty((count, problem.parameters, rows.shape[1]))
    for design, own in zip(x, rows, strict=True):
        problem.x[0].take(own, axis=1, out=design, mode="clip")
    return replace(problem.plain(problem.family, problem.space, x, problem.y[0, rows]), magnitude=problem.magnitude)


def with_neutral_aliases(sample: Problem, mask: Flags, parameters: Floats) -> Floats:
    """The shortest parameters that predict the same on a sample in which some of the model's columns are aliased.

    A level that the sample lacks is then predicted as an average one.
    """
    shifts, columns = sample.shifts, np.flatnonzero(mask[sample.columns.owners][1:])
    x, parameters = sample.x[0, 1 + columns], parameters.copy()
    centre = x.mean(axis=1)
    directions, lengths, _ = np.linalg.svd(x - centre[:, None], full_matrices=False)
    seen = directions[:, lengths > _NULL * np.sqrt(x.shape[1])]
    baseline, slopes = parameters[: len(shifts)], parameters[len(shifts) :].reshape(-1, shifts.shape[1])
    unseen = slopes[columns] - seen @ (seen.T @ slopes[columns])
    slopes[columns] -= unseen
    baseline += shifts @ (centre @ unseen)
    return parameters
