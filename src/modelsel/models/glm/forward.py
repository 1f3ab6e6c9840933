"""Forward selection with a bar that rises with the number of candidates, for tables too crowded for the full model.

Its models are not reported. They are what the dispersion is measured from, and what an effect is adjusted for.
A step is worth −log p less log(candidates/`expected`), so that about `expected` noise terms pass, and a path is cut
where the sum of its steps is greatest. Terms that mask one another can therefore enter together.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy import special

from modelsel.arrays import Flags, Floats, Ints
from modelsel.models.glm.arrays import GLMArrays
from modelsel.models.glm.families import Binomial
from modelsel.models.glm.spread import scale
from modelsel.models.problem import Fits

_CLEAR, _LIKELY, _RELATED = 0.05, 1.0, 1.0  # the noise terms that each kind of selection expects to pass
_PATIENCE = 8  # steps past the best model so far
_NOTHING_LEFT = 1e-12  # as a share of a column's squared length


class Predictors(NamedTuple):
    """Masks of the terms that clearly predict the response, and of those that are at least likely to."""

    clear: Flags
    likely: Flags


def predictors(problem: GLMArrays) -> Predictors:
    """For a single data set. Counts are judged by F tests, which hold whether or not they are overdispersed."""
    space, mask = problem.space, problem.space.smallest(1)
    fitted, candidates = problem.fit(mask), max(len(space) - 1, 1)
    path, evidence, squares = [mask[0]], [0.0], problem.x[0] ** 2
    while len(path) - np.argmax(_worth(evidence, candidates / _LIKELY)) <= _PATIENCE:
        scores, df = _score_tests(problem, squares, fitted)
        promise = _z_score(scores, df)
        promise[mask[0] | (problem.units - fitted.rank[0] - df < 1 + len(path) / 2)] = -np.inf
        if promise.max() == -np.inf or fitted.deviance[0] <= problem.batch.floor[0]:
            break
        step = (np.arange(len(space)) == promise.argmax())[None]
        step = (step | space.needed(step)) & ~mask
        mask = mask | step
        before, fitted = fitted, problem.fit(mask)
        path.append(mask[0])
        evidence.append(step_evidence(problem, before, fitted, scores @ step[0]))
    return Predictors(*(path[np.argmax(_worth(evidence, candidates / expected))] for expected in (_CLEAR, _LIKELY)))


def _binary(problem: GLMArrays) -> bool:
    return isinstance(problem.family, Binomial) and problem.groups is None


def _worth(evidence: list[float], odds: float) -> Floats:
    """That of each model on a path, from each step's −log p and the odds against a step."""
    return np.cumsum(evidence) - math.log(odds) * np.arange(len(evidence))


def _score_tests(problem: GLMArrays, squares: Floats, fitted: Fits) -> tuple[Floats, Floats]:
    """About the score statistic of adding each term to a model, and its degrees of freedom. `squares` is x²."""
    family, eta = problem.family, problem.eta(fitted.coefficients)[0]
    root = np.sqrt(problem.weights * np.maximum(family.information(eta, fitted.alpha[0]), 1e-12))
    x = problem.x[0]
    span = np.linalg.qr((x[~np.isnan(fitted.coefficients[0])] * root).T)[0]
    residual = root * (problem.y[0] - family.link.mean(eta)) / np.maximum(family.link.slope(eta), 1e-100)
    residual -= span @ (residual @ span)
    lengths, products = squares @ root**2, (np.vstack([residual, span.T]) * root) @ x.T
    left = lengths - np.einsum("kj,kj->j", products[1:], products[1:])
    new = left > _NOTHING_LEFT * lengths
    variance = 1.0 if _binary(problem) else max(np.mean(residual**2), 1e-300)
    statistics = products[0] ** 2 / np.where(new, left, np.inf) / variance
    return problem.space.by_term(statistics), problem.space.by_term(new.astype(float))


def step_evidence(problem: GLMArrays, smaller: Fits, larger: Fits, score: float) -> float:
    """−log p of the step between two nested fits."""
    return float(steps_evidence(problem, smaller, larger, score)[0])


def steps_evidence(problem: GLMArrays, smaller: Fits, larger: Fits, score: float) -> Floats:
    """(fits,): −log p of the step from the first of the `smaller` fits to each of the `larger` ones."""
    family, added, df = problem.family, larger.rank - smaller.rank[0], problem.units - larger.rank
    fall = np.maximum(smaller.deviance[0] - larger.deviance, 0)
    with np.errstate(divide="ignore", invalid="ignore"):
        if family.scaled:
            p = special.fdtrc(added, df, fall / larger.deviance * df / added)
        elif _binary(problem):
            # Near separation the deviance falls by far more than chi-squared allows, unlike the score statistic.
            p = special.chdtrc(added, np.minimum(fall, score) * df / problem.units)
        elif family.dispersions:
            p = special.chdtrc(added, fall * df / problem.units)
        else:
            p = special.fdtrc(added, df, fall / added / np.maximum(scale(problem, larger), 1))
    return np.where((added < 1) | (df < 1), 0.0, -np.log(np.maximum(p, 1e-300)))


def _z_score(statistic: Floats, df: Floats) -> Floats:
    """Wilson and Hilferty's normal score of a chi-squared statistic; −∞ with no degrees of freedom."""
    variance = 2 / (9 * np.maximum(df, 1))
    return np.where(df > 0, (np.cbrt(statistic / np.maximum(df, 1)) - 1 + variance) / np.sqrt(variance), -np.inf)


class Relatives:
    """Finds the terms that predict other terms' columns, given the forced terms."""

    def __init__(self, problem: GLMArrays) -> None:
        self._space, self._rows = problem.space, len(problem.counts)
        self._columns = beyond_forced(problem)
        self._lengths = np.vecdot(self._columns, self._columns)
        self._products: dict[int, Floats] = {}

    def of(self, terms: Flags, most: float) -> Flags:
        """A mask of the terms that predict these, with at most `most` columns in all."""
        space, found = self._space, np.zeros(len(terms), bool)
        targets = np.flatnonzero(terms[space.owners] & (self._lengths > 0))
        if not len(targets):
            return found
        # The inner products of what is left of the columns, kept up to date by a Cholesky factor.
        cross, left, factor = self._inner(targets), self._lengths.copy(), np.empty((0, len(self._lengths)))
        bar = -special.ndtri(min(_RELATED / len(space), 0.2))
        while True:
            new, open_targets = left > _NOTHING_LEFT * self._lengths, left[targets] > 0
            squares = cross[open_targets] ** 2 / (left[targets[open_targets], None] * np.where(new, left, np.inf))
            df = self._rows - space.widths[0] - len(factor) - 1
            statistics = -df * np.log(np.maximum(1 - squares, 1e-16)).sum(axis=0)
            z = _z_score(space.by_term(statistics), space.by_term(new * float(open_targets.sum())))
            z[terms | found | (len(factor) + space.widths > most)] = -np.inf
            if z.max() < bar:
                return found
            found[term := z.argmax()] = True
            for column in range(space.start[term], space.start[term + 1]):
                if left[column] > _NOTHING_LEFT * self._lengths[column]:
                    row = (self._inner(np.array([column]))[0] - factor[:, column] @ factor) / math.sqrt(left[column])
                    cross, left, factor = cross - np.outer(row[targets], row), left - row**2, np.vstack([factor, row])
            left[left <= _NOTHING_LEFT * self._lengths] = 0

    def _inner(self, columns: Ints) -> Floats:
        """These rows of the Gram matrix, each of which is computed once."""
        for column in set(columns.tolist()) - self._products.keys():
            self._products[column] = self._columns @ self._columns[column]
        return np.array([self._products[column] for column in columns.tolist()])


def beyond_forced(problem: GLMArrays) -> Floats:
    """What the forced terms leave of each weighted column, and exactly zero where they leave only rounding."""
    columns = problem.batch.factor[0]
    _, singular, span = np.linalg.svd(columns[: problem.space.widths[0]], full_matrices=False)
    span = span[singular > problem.batch.aliasing * singular[0]]
    left = columns - columns @ span.T @ span
    left[np.vecdot(left, left) <= problem.batch.aliasing**2 * np.vecdot(columns, columns)] = 0
    return left
