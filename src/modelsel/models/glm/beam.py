"""A beam search for terms that predict the response only together, which a forward search passes by.

Among many candidates, each of several large effects is hidden by the others until nearly all are in the model.
The search is by least squares on the link's scale, and the models that it finds are judged by their exact fits.
"""

import math

import numpy as np

from modelsel.arrays import Flags, Floats
from modelsel.models.glm.arrays import GLMArrays
from modelsel.models.glm.families import log_choose
from modelsel.models.glm.forward import steps_evidence

_MOST_MODELS, _MOST_COLUMNS = 200, 60
_WORK = 25 * 10**6  # cells of the design, times the steps, times the models in the beam
_NARROWEST = 5  # models, below which a beam finds little that a stepwise search does not
_MOST_SHARE, _SMALL_SHARE = 0.4, 1 / 6  # of the rows, that the columns of any model and of a small one may number
_FITTED = 3  # models of each size
_LEVEL, _NOISE_TERMS = 0.05, 0.2


def joint_predictors(problem: GLMArrays, *, counts: bool = False) -> Flags:
    """For a single data set, the terms of a model that fits far better than any of its size would by chance.

    With `counts`, a small model that needs no overdispersion is taken instead, if its extended BIC is lower.
    """
    space, candidates = problem.space, max(len(problem.space) - 1, 1)
    masks = np.concatenate([space.smallest(1), *_best_of_each_size(problem)])
    masks |= space.needed(masks)
    fits, sizes = problem.fit(masks), masks.sum(axis=1) - 1
    worth = steps_evidence(problem, fits, fits, np.inf) - sizes * math.log(candidates)
    best = np.argmax(np.where(worth > -math.log(_LEVEL), worth + sizes * math.log(_NOISE_TERMS), -np.inf))
    if not counts:
        return masks[best]
    rows = problem.units
    penalties = sizes * math.log(rows) + 2 * log_choose(candidates, sizes)
    plain = np.where(fits.rank - fits.rank[0] <= _SMALL_SHARE * rows, fits.deviance + penalties, np.inf)
    quasi = rows * (1 + math.log(max(fits.deviance[best] / rows, 1))) + penalties[best] - 2 * math.log(_LEVEL)
    return masks[plain.argmin() if plain.min() < quasi else best]


def most_predictors(problem: GLMArrays) -> int:
    """How many columns the distinct rows can single out. More could fit those rows by chance, however many copies."""
    x = problem.x[0]
    distinct = len(np.unique((np.cos(np.arange(len(x))) @ x).round(8)))
    return int(_MOST_SHARE * (distinct - problem.space.widths[0]))


def too_large_for_beam(problem: GLMArrays) -> bool:
    """Whether the design is so large that the beam would hold only a few models."""
    return _width(problem) < _NARROWEST


def _width(problem: GLMArrays) -> int:
    steps = min(_MOST_SHARE * problem.x.shape[2], _MOST_COLUMNS)
    return int(min(max(_WORK / (problem.x[0].size * steps), 1), _MOST_MODELS))


def _best_of_each_size(problem: GLMArrays) -> list[Flags]:
    space, root = problem.space, np.sqrt(problem.weights)
    x, y = problem.x[0] * root, _linearised(problem) * root
    lengths, forced = np.vecdot(x, x), np.linalg.qr(x[: space.widths[0]].T)[0]
    x, y = x - x @ forced @ forced.T, y - y @ forced @ forced.T
    width, found = _width(problem), []
    # For each model: its columns, their orthonormal basis, its residuals, and what it leaves of each column.
    models, bases, residuals, left = [frozenset[int]()], np.empty((1, 0, len(y))), y[None], np.vecdot(x, x)[None]
    products = residuals @ x.T
    for _ in range(min(most_predictors(problem), _MOST_COLUMNS)):
        new = left > 1e-8 * lengths
        gains = np.divide(products**2, left, out=np.full(left.shape, -np.inf), where=new)
        squares = (np.vecdot(residuals, residuals)[:, None] - gains).ravel()
        if not (count := min(3 * width, int(new.sum()))):
            break
        best = np.argpartition(squares, count - 1)[:count]
        places = best[np.argsort(squares[best])].tolist()
        grown = {models[place // len(x)] | {place % len(x)}: place for place in places}
        models, (parents, columns) = list(grown)[:width], np.divmod(list(grown.values())[:width], len(x))
        bases, residuals = bases[parents], residuals[parents]
        step = x[columns] - np.einsum("mk,mkr->mr", np.vecdot(bases, x[columns, None]), bases)
        step /= np.linalg.norm(step, axis=1, keepdims=True)
        along, taken = step @ x.T, np.vecdot(step, residuals)[:, None]
        bases, left = np.concatenate([bases, step[:, None]], axis=1), left[parents] - along**2
        residuals, products = residuals - step * taken, products[parents] - along * taken
        masks = space.smallest(min(len(models), _FITTED))
        for mask, model in zip(masks, models, strict=False):
            mask[space.owners[list(model)]] = True
        found.append(masks)
    return found


def _linearised(problem: GLMArrays) -> Floats:
    """The response on about the link's scale, less the offset."""
    family, y, counts = problem.family, problem.y[0], problem.counts
    if family.gaussian:
        return y
    if family.name == "binomial":
        return np.log((y * counts + 0.5) / ((1 - y) * counts + 0.5)) - problem.offset
    return np.log(y if family.scaled else y + 0.5) - problem.offset
