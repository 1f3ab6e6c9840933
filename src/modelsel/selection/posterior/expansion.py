"""What the posterior needs of a likelihood, for any model class: above all its quadratic expansion about a fit."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from modelsel.arrays import Floats
from modelsel.kernels.inputs import Batch
from modelsel.models.general.crowding import Crowding
from modelsel.models.general.problem import ModelProblem
from modelsel.models.problem import Fits, Problem

_ALIASED = 1e-7
RIDGE = 1e-10  # It keeps copies of a column from taking any credit given each other.
_PROBES = 20  # columns, whose mean information stands for that of any


class Reference(NamedTuple):
    """For each data set of a problem.

    Attributes
    ----------
    fits : of a model with every clear effect.
    baseline : the smallest model's linear predictor (sets, rows) if a GLM, and otherwise its coefficients.
    information : that fit's information on a covariate of unit variance.
    drop : the deviance of the smallest model less that of `fits`.
    inflation : ĉ, by which deviances are divided. It is 1 unless counts are overdispersed.
    smoothed : the data from which a model's exact deviance is taken; None for the problem's own.
    """

    fits: Fits
    baseline: Floats
    information: Floats
    drop: Floats
    inflation: Floats
    smoothed: Batch | None


@dataclass
class Expansion:
    """A problem's likelihood, through its scores and information."""

    problem: Problem

    @property
    def full_model_judges(self) -> bool:
        """Whether the data are enough to rely on the full model's fit."""
        return Crowding.of(self.problem) is None

    @property
    def may_be_overdispersed(self) -> bool:
        """Whether deviances are to be divided by ĉ."""
        return False

    def inflation(self, fits: Fits, full: Fits) -> Floats:
        """(sets,): ĉ about these fits, given those of the full model."""
        return np.ones(len(self.problem))

    def at_baseline(self, fits: Fits) -> tuple[Floats, Floats]:
        """`Reference.baseline` and `Reference.information`, from the fits of the smallest model."""
        problem = self.problem
        coefficients, forced = np.nan_to_num(problem.finite_coefficients(fits)), problem.space.widths[0]
        places = np.arange(min(problem.parameters, forced + _PROBES * len(problem.equations)))
        diagonals = np.array([problem.information(b, own, places).diagonal() for b, own in enumerate(coefficients)])
        return coefficients, np.maximum(diagonals[:, forced:].sum(axis=1) / max(len(places) - forced, 1), 1e-8)

    def smoothed(self, baseline: Floats, information: Floats) -> Batch | None:
        """`Reference.smoothed`, from `Reference.baseline` and `Reference.information`."""
        return None

    def least_squares(self, reference: Reference | None) -> tuple[Floats, Floats]:
        """Columns and responses whose sums of squares approximate the deviances. Least squares needs no reference."""
        assert reference is not None
        columns, responses = zip(
            *(_expanded(self.problem, reference, b) for b in range(len(self.problem))), strict=True
        )
        return np.array(columns), np.array(responses)


def _expanded(problem: Problem, reference: Reference, b: int) -> tuple[Floats, Floats]:
    """Columns and a response for data set b of any class, from the estimates, score and information of its reference
    fit. The last row makes up the drop in deviance, which the quadratic falls short of."""
    fitted = Fits._make(part[b : b + 1] for part in reference.fits)
    beta, every = np.nan_to_num(problem.finite_coefficients(fitted, np.array([b]))[0]), np.arange(problem.parameters)
    _, (score,), (information,) = problem.derivatives(np.array([b]), every, beta[None], fitted.alpha, loglik=False)
    # A precision's observed information with an absent column is that column's score. Many such make the matrix
    # singular, and the quadratic then promises any gain.
    first = problem.completed[0]
    nuisance = np.flatnonzero(~first.models[b].shifts.any(axis=1) if isinstance(first, ModelProblem) else [])
    absent = np.flatnonzero(np.isnan(fitted.coefficients[0]))
    information[np.ix_(nuisance, absent)] = information[np.ix_(absent, nuisance)] = 0
    rows = min(problem.parameters, problem.n * len(problem.equations))
    x = _root(information, rows)
    response = beta @ x + score @ x / np.where(x.any(axis=0), (x * x).sum(axis=0), np.inf)

    def unforced(columns: Floats) -> Floats:
        """What the candidates add to the fitted values of these columns."""
        known, added = orthonormal(unit(columns[: problem.space.widths[0]])), beta @ columns
        return added - added @ known.T @ known

    level = np.sqrt(max(reference.drop[b] - np.sum(unforced(x) ** 2), 0))
    at_baseline = _root(problem.information(b, reference.baseline[b], every, fitted.alpha[0]), rows)
    way = unforced(at_baseline)
    progress = at_baseline @ way / (way @ way + RIDGE)
    return np.column_stack([x, level * progress]), np.append(response, level)


def _root(information: Floats, rank: int) -> Floats:
    """Orthogonal columns R (parameters, rank) with R·R′ = information, less any curvature that is not positive."""
    values, vectors = np.linalg.eigh(information)
    kept = values > RIDGE * values.max(initial=0)
    return (vectors * np.sqrt(np.where(kept, values, 0)))[:, len(values) - rank :]


def unit(rows: Floats, least: float = 0.0) -> Floats:
    """Each row at unit length, or zero if it is no longer than `least`."""
    lengths = np.linalg.norm(rows, axis=-1, keepdims=True)
    return rows / np.where(lengths > least, lengths, np.inf)


def orthonormal(blocks: Floats) -> Floats:
    """Orthonormal rows with the span of each block (..., rows, r), and zeros for the directions that it lacks."""
    if blocks.shape[-2] == 1:
        return unit(blocks, _ALIASED)
    _, singular, rows = np.linalg.svd(blocks, full_matrices=False)
    spanning = np.zeros(blocks.shape)
    spanning[..., : rows.shape[-2], :] = rows * (singular > _ALIASED)[..., None]
    return spanning
