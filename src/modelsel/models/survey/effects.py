"""Each term's design effect: how many times the variance of its estimate exceeds what the likelihood says.

They all come from one reference fit, which is the full model's if the data can bear it, so a term costs the same in
every model and a search stays exact. A term is judged alone and beside all the others, and has the larger of the two.

The sandwich holds under any correlation within clusters, but is noisy if they are few. So it counts by how far it
departs from the working model's design effect, shrunken by the size of chance departures, and only that part has the
sandwich's few degrees of freedom. A noisy sandwich never lowers a design effect.
"""

import numpy as np
from scipy import special

from modelsel.arrays import Flags, Floats, Ints
from modelsel.models.problem import DesignEffects, Fits, Problem
from modelsel.models.survey.sandwich import MOST_PARAMETERS, RobustErrors, Sandwich, unit_scores
from modelsel.models.survey.working import Leverages, WorkingModel, whiten

# Degrees of freedom between clusters: to test one more term, to trust the full model's tests, and to spare for noise.
_FEWEST_SPARE, _ENOUGH_SPARE, _AMPLE_SPARE = 2.5, 4.5, 30
_FEWEST_DF = 4  # of a sandwich. On fewer, the tails of Satterthwaite's F are far heavier than the true ones.
_MOST_STEPS = 10
_LEVEL = 0.05  # of the tests that decide which terms the reference fit has
_ALIASED = 1e-6


def design_effects(problem: Problem, b: int) -> DesignEffects:
    """Those of data set b of a problem with a survey design."""
    fits, fit = reference_fit(problem, b)
    working, errors, columns = fit.working, fit.errors(), problem.columns
    scale, doubt = np.ones(len(columns)), np.zeros(len(columns))  # The doubt is 1 over the degrees of freedom.
    if fits.deviance[0] <= problem.floor[b]:  # The residuals are rounding error.
        return DesignEffects(scale, np.full(len(scale), np.inf), 1.0, working.dispersion)
    outside = np.setdiff1d(np.arange(columns.widths[0], len(columns.owners)), fit.columns)
    if len(outside):
        forced = fit.columns[columns.owners[fit.columns] == 0]
        known = _orthonormal(working.weighted(forced), np.zeros(len(forced), int))
        terms, owners = np.unique(columns.owners[outside], return_inverse=True)
        modelled = working.design_effects(_beyond(working.weighted(outside), known))
        scale[terms], doubt[terms] = (_means(part, owners) for part in modelled)
    terms = np.setdiff1d(columns.owners[fit.columns], 0)
    if len(terms):
        scale[terms], doubt[terms] = _of_fitted_terms(problem, fit, errors.leverages, terms)
    with np.errstate(divide="ignore"):
        df = np.maximum(1 / doubt, 1)
    return DesignEffects(np.where(scale > 1e-9, scale, 1), df, _of_forced(problem, fit, errors), working.dispersion)


def _of_fitted_terms(problem: Problem, fit: Sandwich, leverages: Leverages, terms: Ints) -> tuple[Floats, Floats]:
    """The design effects of the fit's candidate `terms`, and 1 over their degrees of freedom."""
    working, influence = fit.working, fit.white @ unit_scores(problem, fit.scores)
    owners, column_owners = problem.space.owners[fit.places], problem.columns.owners[fit.columns]
    by_parameter, by_column = (np.searchsorted(terms, own[own > 0]) for own in (owners, column_owners))
    exact = np.array(_directions(fit.white, fit.information, owners))
    linear = np.concatenate(_directions(working.white, working.gram, column_owners))
    parts = np.nan_to_num([*working.design_effects(linear @ working.basis), *leverages.of(linear)], posinf=0, neginf=0)
    # Each is (2, terms): alone, and beside all the others.
    modelled, modelled_doubt, share, df = _means(parts.reshape(4, 2, -1), by_column)
    observed = _means(((exact @ influence) ** 2).sum(axis=2), by_parameter) / working.dispersion
    excess = observed / np.maximum(share, 0.01) - modelled
    excess *= np.maximum(1 - 2 * modelled**2 / (df * excess**2 + 1e-300), 0) * ((excess > 0) | (df > _AMPLE_SPARE))
    scale, df = modelled + excess + 1e-12, np.maximum(df, _FEWEST_DF)
    doubt = (np.minimum(modelled, scale) * modelled_doubt + np.minimum(np.abs(excess), scale) / df) / scale
    larger = scale.argmax(axis=0), np.arange(len(terms))
    return scale[larger], doubt[larger]


def _of_forced(problem: Problem, fit: Sandwich, errors: RobustErrors) -> Floats:
    """`DesignEffects.forced`. It is 1 for a parameter that is aliased, or has no robust error."""
    factors = np.ones(problem.space.widths[0])
    places = fit.places[fit.places < len(factors)]
    se, df = errors.of((places[:, None] == np.arange(problem.parameters)).astype(float))
    with np.errstate(all="ignore"):
        ratios = DesignEffects(se**2, df).factors / (fit.working.dispersion * fit.inverse.diagonal()[: len(places)])
    factors[places] = np.where(np.isfinite(ratios) & (ratios > 0), ratios, 1)
    return factors


def reference_fit(problem: Problem, b: int) -> tuple[Fits, Sandwich]:
    """The full model, unless it leaves too few observations, or few clusters to show how they vary.

    With few clusters it lacks the terms that vary mostly between them and show no sign of an effect. With too few
    observations it starts from the smallest model. Either way it then takes any terms that have clear effects.
    """
    mask = problem.space.smallest(1)
    if 2 * problem.parameters <= problem.nobs[b] and problem.parameters <= MOST_PARAMETERS:
        fits, fit = _fit(problem, b, np.ones_like(mask))
        if problem.clusters is None or fit.working.spare >= _AMPLE_SPARE:
            return fits, fit
        mask |= ~_costly(problem, fit)
        if mask.all():
            return fits, fit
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


def _costly(problem: Problem, full: Sandwich) -> Flags:
    """(terms,): those that vary mostly between the clusters, unless the full model shows their effects."""
    space, working = problem.columns, full.working
    weighted = working.weighted(np.arange(len(space.owners)))
    between = working.between_share(_beyond(weighted, _beyond(weighted[:1], weighted[:0])))
    costly = space.by_term(between) > space.widths / 2
    if working.spare < _ENOUGH_SPARE:
        return costly
    terms, owners = np.unique(space.owners[full.columns], return_inverse=True)
    scale, doubt = working.design_effects(_beyond(working.white.T, working.white[:0]) @ working.basis)
    scale, doubt = _means(scale, owners) * working.dispersion, _means(doubt, owners)
    parameters = problem.space.owners[full.places]
    for i in np.flatnonzero(costly[terms]):
        own = parameters == terms[i]
        wald = np.sum((whiten(full.inverse[np.ix_(own, own)]) @ full.values[own]) ** 2)
        costly[terms[i]] = special.fdtrc(own.sum(), 1 / doubt[i], wald / (own.sum() * scale[i])) > _LEVEL
    return costly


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
    """The mean of (..., any) for each of the `owners`, which rise from 0 without gaps."""
    counts = np.bincount(owners)
    return np.add.reduceat(values, np.cumsum(counts) - counts, axis=-1) / counts
