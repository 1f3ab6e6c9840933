"""Any family's data sets as least-squares problems, whose sums of squares approximate their deviances.

A Gaussian problem is one already. Another is expanded about a fit that has every clear effect.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from modelsel.arrays import Flags, Floats
from modelsel.kernels.sequential import LeastSquares
from modelsel.models.design_effects import DesignEffects
from modelsel.models.fits import least_rank
from modelsel.models.problem import Problem
from modelsel.models.space import Space
from modelsel.selection.posterior.expansion import RIDGE, Reference, orthonormal, unit
from modelsel.selection.posterior.reference import expansion_of

_ALIASED = 1e-5
_LEAST_GIVEN = 0.01
_STANDS_OUT = 4  # per column, in deviance


class Approximation(NamedTuple):
    """A data set as least squares, and a model (terms,) of the terms that stand out given all the others."""

    data: LeastSquares
    start: Flags


def approximations(problem: Problem, reference: Reference | None) -> Iterator[Approximation]:
    """One for each data set. The terms are ordered by the product of their strengths alone and given the others."""
    space, df = problem.space, problem.n - least_rank(problem)
    x, y = expansion_of(problem).least_squares(reference)
    x, y = _without_forced(space, x, y.reshape(len(x), -1, x.shape[2]))
    products, narrow = y @ x.mT, x.shape[1] < x.shape[2]
    gram = x @ x.mT if narrow else np.empty((len(x), 0, 0))
    floor, total = np.maximum(problem.floor, 0).reshape(len(x), -1, 1) + 1e-300, (y**2).sum(axis=2, keepdims=True)
    alone, given, left = space.by_term(products**2), np.zeros((*y.shape[:2], len(space))), total
    if narrow:
        inverse = np.asarray(np.linalg.inv(gram + RIDGE * np.eye(x.shape[1])), float)
        beta = products @ inverse
        given, left = _wald_statistics(space, beta, inverse), ((y - beta @ x) ** 2).sum(axis=2, keepdims=True)
    if problem.scaled:
        alone = df * np.log((total + floor) / (np.maximum(total - alone, 0) + floor))
        given = max(problem.n - x.shape[1], 0) * np.log1p(given / (left + floor))
    widths, effects = np.maximum(space.widths, 1), [problem.design_effects(b) for b in range(len(problem))]
    scales = np.array([np.ones(len(space)) if own is None else own.scale for own in effects]).reshape(alone.shape)
    alone, given = alone / scales, given / scales
    strength = (alone / widths * (given / widths + _LEAST_GIVEN))[..., 1:]
    # Rounding must not decide between equals, or the same table in another form would get another order.
    orders = 1 + np.argsort(-strength.astype(np.float32), axis=2, kind="stable")
    for design, own in np.ndindex(y.shape[:2]):
        data = LeastSquares(
            x[design],
            y[design, own],
            products[design, own],
            gram[design],
            orders[design, own],
            df,
            not problem.scaled,
            float(floor[design, own, 0]),
        )
        if own_effects := effects[design * y.shape[1] + own]:
            data = _with_design_effects(space, data, own_effects)
        start = given[design, own] > _STANDS_OUT * space.widths
        if reference is not None and not narrow:
            start = reference.fits.df[design] > 0
        if space.promising is not None and len(problem) == 1:
            start = space.promising.copy()
        yield Approximation(data, start)


def _with_design_effects(space: Space, data: LeastSquares, effects: DesignEffects) -> LeastSquares:
    """Rescaled so that each term gains, after the terms before it, only as much as its p-value is worth.

    The columns shrink with the response, which leaves the estimates as they are. A response that shrank alone would
    turn towards other columns, and a correlated term could then stand in for one with a clear effect.

    Where the columns fill all the rows, those with the largest design effects take their directions first.
    """
    order = data.order if len(data.gram) else data.order[np.argsort(-effects.scale[data.order], kind="stable")]
    y = data.y / np.sqrt(effects.dispersion)
    basis, owners, rank = np.empty((min(data.x.shape), len(y))), np.empty(min(data.x.shape), np.int64), 0
    for column in np.argsort(np.argsort(np.append(0, order))[space.owners], kind="stable")[space.widths[0] :]:
        added = data.x[column] - basis[:rank] @ data.x[column] @ basis[:rank]
        added -= basis[:rank] @ added @ basis[:rank]
        if (length := np.linalg.norm(added)) > _ALIASED and rank < len(basis):
            basis[rank], owners[rank], rank = added / length, space.owners[column], rank + 1
    basis, owners = basis[:rank], owners[:rank]
    along, ranks = basis @ y, np.bincount(owners, minlength=len(space))
    # A gain is taken as at least that of noise, since a p-value that rounds to 1 would erase the term's columns.
    gains = np.maximum(np.bincount(owners, along**2, len(space)), effects.scale * np.maximum(ranks, 1))
    shrinkage = np.sqrt(effects.chi_squared(gains, ranks) / gains)[owners]
    y += ((shrinkage - 1) * along) @ basis
    x = unit((data.x @ basis.T * shrinkage) @ basis)
    for _, columns in space.by_width():
        x[columns] = orthonormal(x[columns])
    gram = x @ x.T if len(data.gram) else data.gram
    return data._replace(x=x, y=y, products=x @ y, gram=gram, unit_variance=True, floor=1e-300)


def _without_forced(space: Space, x: Floats, y: Floats) -> tuple[Floats, Floats]:
    """Columns (designs, columns, r) and responses less their forced part, with each term's columns orthonormal."""
    x = unit(x)
    forced = orthonormal(x[:, : space.widths[0]])
    for _ in range(2):
        x, y = x - x @ forced.mT @ forced, y - y @ forced.mT @ forced
    for _, columns in space.by_width():
        x[:, columns] = orthonormal(x[:, columns])
    return x, y


def _wald_statistics(space: Space, beta: Floats, covariance: Floats) -> Floats:
    """(designs, each, terms), from coefficients (designs, each, columns) and their design's covariance matrix."""
    statistics = np.zeros((*beta.shape[:2], len(space)))
    for terms, columns in space.by_width():
        own = np.moveaxis(beta[..., columns], 1, 3)
        solved = np.linalg.solve(covariance[:, columns[:, :, None], columns[:, None]], own)
        statistics[..., terms] = (own * solved).sum(axis=2).mT
    return statistics
