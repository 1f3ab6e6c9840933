"""Each term's design effect: how many times the variance of its estimate exceeds what the likelihood says.

They all come from one reference fit, which is the full model's if the data can bear it, so a term costs the same in
every model and a search stays exact. A term is judged alone and beside all the others, and has the larger of the two.

The sandwich holds under any correlation within clusters, but is noisy if they are few. So it counts only by its excess
over the working model's design effect, and only that excess has the sandwich's few degrees of freedom.
"""

import numpy as np
from scipy import special

from modelsel.arrays import Flags, Floats, Ints
from modelsel.models.problem import DesignEffects, Fits, Problem
from modelsel.models.survey.sandwich import MOST_PARAMETERS, Sandwich, unit_scores
from modelsel.models.survey.working import WorkingModel, whiten

_FEWEST_SPARE = 4  # degrees of freedom between clusters
_MOST_STEPS = 10
_LEVEL = 0.05  # of the test for the strongest term outside the reference fit
_ALIASED = 1e-6


def design_effects(problem: Problem, b: int) -> DesignEffects:
    """Those of data set b of a problem with a survey design."""
    _, fit = reference_fit(problem, b)
    working, columns = fit.working, problem.columns
    scale, doubt = np.ones(len(columns)), np.zeros(len(columns))
    outside = np.setdiff1d(np.arange(columns.widths[0], len(columns.owners)), fit.columns)
    if len(outside):
        forced = fit.columns[columns.owners[fit.columns] == 0]
        known = _orthonormal(working.weighted(forced), np.zeros(len(forced), int))
        terms, owners = np.unique(columns.owners[outside], return_inverse=True)
        own = working.design_effects(_beyond(working.weighted(outside), known))
        scale[terms], doubt[terms] = (_means(part, owners) for part in own)

    owners, column_owners = problem.space.owners[fit.places], columns.owners[fit.columns]
    terms, errors = np.unique(owners[owners > 0]), fit.errors()
    if len(terms):
        influence = fit.white @ unit_scores(problem, fit.scores)
        by_parameter, by_column = (np.searchsorted(terms, own[own > 0]) for own in (owners, column_owners))
        weighted, scale[terms] = working.weighted(fit.columns), 0
        for exact, linear in zip(
            _directions(fit.white, fit.information, owners),
            _directions(working.white, weighted @ weighted.T, column_owners),
            strict=True,
        ):
            parts = *working.design_effects(linear @ working.basis), *errors.leverages.of(linear)
            modelled, modelled_doubt, share, df = (_means(np.nan_to_num(part), by_column) for part in parts)
            observed = _means(((exact @ influence) ** 2).sum(axis=1), by_parameter) / working.dispersion
            own = np.maximum(observed / np.maximum(share, 0.01), modelled) + 1e-12
            larger = own > scale[terms]
            scale[terms[larger]] = own[larger]
            doubt[terms[larger]] = ((modelled * modelled_doubt + (own - modelled) / df) / own)[larger]

    forced = np.ones(problem.space.widths[0])
    if count := np.count_nonzero(owners == 0):
        se = errors.of((fit.places[:count, None] == np.arange(problem.parameters)).astype(float), np.inf)
        with np.errstate(all="ignore"):
            ratios = se**2 / (working.dispersion * fit.inverse.diagonal()[:count])
        forced[fit.places[:count]] = np.where(np.isfinite(ratios) & (ratios > 0), ratios, 1)
    with np.errstate(divide="ignore"):
        return DesignEffects(np.where(scale > 1e-9, scale, 1), np.maximum(1 / doubt, 1), forced, working.dispersion)


def reference_fit(problem: Problem, b: int) -> tuple[Fits, Sandwich]:
    """The full model, unless it leaves too few observations, or too few clusters to show how they vary.

    Then it has the terms that vary within clusters, if there is room for them, and any others that have clear effects.
    """
    space, mask = problem.columns, problem.space.smallest(1)
    if 2 * problem.parameters <= problem.nobs[b] and problem.parameters <= MOST_PARAMETERS:
        fits, fit = _fit(problem, b, np.ones_like(mask))
        if problem.clusters is None or fit.working.spare >= min(_FEWEST_SPARE, problem.clusters.max() / 2):
            return fits, fit
        intercept = _orthonormal(fit.working.weighted(np.zeros(1, int)), np.zeros(1, int))
        between = fit.working.between_share(_beyond(fit.working.weighted(np.arange(len(space.owners))), intercept))
        mask |= space.by_term(between) < space.widths / 2
    fits, fit = _fit(problem, b, mask)
    for _ in range(_MOST_STEPS):
        term = _clear_term(problem, fit.working, mask[0])
        if not term or 2 * (fits.rank[0] + problem.space.widths[term]) > min(problem.nobs[b], 2 * MOST_PARAMETERS):
            break
        mask[0, term] = True
        fits, fit = _fit(problem, b, mask)
    return fits, fit


def _fit(problem: Problem, b: int, mask: Flags) -> tuple[Fits, Sandwich]:
    sets = np.array([b])
    fits = problem.fit(mask, sets)
    return fits, Sandwich(problem, b, problem.finite_coefficients(fits, sets)[0], fits.alpha[0])


def _clear_term(problem: Problem, working: WorkingModel, mask: Flags) -> int:
    """The term outside a model whose score test is the most significant, if it is so among them all; otherwise 0."""
    space = problem.columns
    outside = np.flatnonzero(~mask[space.owners])
    if not len(outside) or working.spare < _FEWEST_SPARE:
        return 0
    columns = _beyond(working.weighted(outside), working.basis)
    scale, doubt = working.design_effects(columns)
    squares = (columns @ working.residuals.T).T ** 2 / (scale + 1e-300)
    # The residuals still hold the term's own effect, so its share of their squares has a beta distribution.
    df = np.maximum(1 / (doubt + 1e-300), 2)
    p = special.betaincc(0.5, (df - 1) / 2, np.minimum(squares.max(axis=0) / df, 1))
    best = np.lexsort((-squares.max(axis=0), p))[0]
    return int(space.owners[outside[best]]) if p[best] * squares.size < _LEVEL else 0


def _directions(white: Floats, information: Floats, owners: Ints) -> tuple[Floats, Floats]:
    """Orthonormal directions for each candidate term: beside the forced terms alone, and beside all the others."""
    alone, free = information @ white.T, owners > 0
    known = _orthonormal(alone[~free], owners[~free])
    return _orthonormal(_beyond(alone[free], known), owners[free]), _orthonormal(white.T[free], owners[free])


def _beyond(rows: Floats, known: Floats) -> Floats:
    """What each row adds to the orthonormal `known` ones, at unit length; zero if it adds nothing."""
    added = rows - rows @ known.T @ known
    lengths = np.linalg.norm(added, axis=1, keepdims=True)
    return added / np.where(lengths > _ALIASED * np.linalg.norm(rows, axis=1, keepdims=True), lengths, np.inf)


def _orthonormal(rows: Floats, owners: Ints) -> Floats:
    """With the rows of each owner made orthonormal."""
    rows = _beyond(rows, rows[:0])
    for owner in np.flatnonzero(np.bincount(owners) > 1):
        own = rows[owners == owner]
        rows[owners == owner] = whiten(own @ own.T) @ own
    return rows


def _means(values: Floats, owners: Ints) -> Floats:
    return np.bincount(owners, values) / np.bincount(owners)
