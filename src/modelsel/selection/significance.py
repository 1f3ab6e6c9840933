"""Selection by significance tests at the 5% level: F tests if Gaussian, and otherwise χ², after any design effects."""

import numpy as np
from scipy import special

from modelsel.arrays import Flags, Floats, Ints
from modelsel.models.problem import Fits, Problem
from modelsel.models.scoring import scoring
from modelsel.selection.search.local import Walk, look_around
from modelsel.selection.search.screened import close_moves, full_models
from modelsel.selection.search.subsets import SubsetSearch
from modelsel.threads import Pool

LEVEL = 0.05

_SHORTLIST, _SHORTLIST_BY_SCORES = 4, 5


def stepwise(problem: Problem, pool: Pool, *, quick: bool = False, simulated: bool = False) -> Flags:
    """From the smallest model: drop the worst term with p > 0.05, else add the best with p < 0.05.

    A `quick` search tries only the moves that the full model leaves in doubt. On `simulated` data, of the additions
    of one column only those with the largest score statistics are tried.
    """
    subsets, masks = SubsetSearch(problem, scoring(problem), 1, pool), problem.space.smallest(len(problem))
    space, sets, visited = problem.space, np.arange(len(problem)), [masks.copy()]
    least_gain = 0.0 if problem.scaled else special.chdtri(1, LEVEL)
    if subsets.compiled and not space.linked:
        if problem.least_squares and len(problem) > 1:
            subsets.shortlist = _SHORTLIST  # Single columns are rated by their exact gains, so the best is on it.
        elif simulated and len(space) > 2 * _SHORTLIST_BY_SCORES:
            subsets.shortlist = round(_SHORTLIST_BY_SCORES * (1 + len(space) / 300) ** 0.5)
    full = full_models(problem) if quick else {}  # They rule out most moves without a fit.
    while len(sets):
        inside, way = masks[sets], Walk(least_gain=float(least_gain), sharp=True)
        moves = close_moves(problem, full, sets, inside, LEVEL) if full else None
        _, _, deviances, ranks, _ = look_around(subsets, sets, inside, way, moves)
        # Only the terms that some data set tried are tested. Design effects need every term in its place.
        tried = np.flatnonzero(((deviances < np.inf) | inside).any(axis=0) | _has_design_effects(problem))
        inside, deviances, ranks = inside[:, tried], deviances[:, tried], ranks[:, tried]
        smaller, larger = np.where(inside, deviances, deviances[:, :1]), np.where(inside, deviances[:, :1], deviances)
        rank = np.maximum(ranks, ranks[:, :1])
        statistic, df = _statistic(problem, smaller, larger, rank), np.abs(ranks - ranks[:, :1])
        p = _p_values(problem, statistic, df, rank, sets, likelihood_ratios=True)
        leaving, entering = np.where(inside & (p > LEVEL), p, -np.inf), np.where(~inside & (p < LEVEL), p, np.inf)
        # Term 0 has no p-value, so it stands for making no move.
        term = tried[np.where((leaving > 0).any(axis=1), leaving.argmax(axis=1), entering.argmin(axis=1))]
        sets = sets[term > 0]
        masks[sets, term[term > 0]] ^= True
        sets = sets[~np.any([(masks[sets] == earlier[sets]).all(axis=1) for earlier in visited], axis=0)]
        visited.append(masks.copy())
    return masks


def wald(problem: Problem, full: Fits) -> Flags:
    """The terms with a joint p < 0.05 in the full model, and their lower-order terms."""
    statistic, count = full.wald.copy(), len(problem.space)
    if problem.scaled:
        statistic = statistic / np.maximum(problem.pearson_scale(full), problem.floor / problem.n)[:, None]
    # Under separation the Wald statistic collapses to zero, so the likelihood ratio takes its place.
    separated = np.flatnonzero(full.separated)
    sets, terms = np.repeat(separated, count - 1), np.tile(np.arange(1, count), len(separated))
    without = problem.fit(np.arange(count) != terms[:, None], sets)
    statistic[sets, terms] = _statistic(problem, without.deviance, full.deviance[sets], full.rank[sets])
    p = _p_values(problem, statistic, full.df, full.rank[:, None], np.arange(len(problem)))
    return problem.space.complete(p < LEVEL, p)


def _statistic(problem: Problem, smaller: Floats, larger: Floats, rank: Ints) -> Floats:
    """df·F or the likelihood ratio, from the deviances of two nested models and the larger's rank."""
    with np.errstate(all="ignore"):
        if problem.least_squares:
            return (smaller / larger - 1) * (problem.n - rank)
        return problem.total * np.log(smaller / larger) if problem.scaled else smaller - larger


def _p_values(
    problem: Problem, statistic: Floats, df: Ints, rank: Ints, sets: Ints, *, likelihood_ratios: bool = False
) -> Floats:
    """NaN where there is no test. A p-value too small to represent becomes a negative number that keeps the order."""
    with np.errstate(all="ignore"):
        testable = (df > 0) & np.isfinite(statistic) & (rank <= problem.n - problem.dispersions)
        statistic = np.where(testable, np.maximum(statistic, 0), np.nan)
        if _has_design_effects(problem):
            for i, b in enumerate(sets.tolist()):
                statistic[i] = _as_chi_squared(problem, b, statistic[i], df[i], likelihood_ratios)
        p = (
            special.fdtrc(df, problem.n - rank, statistic / df)
            if problem.least_squares and not problem.survey
            else special.chdtrc(df, statistic)
        )
        return np.where(p == 0, df - statistic, p)


def _has_design_effects(problem: Problem) -> bool:
    return bool(problem.survey) or problem.clusters is not None


def _as_chi_squared(problem: Problem, b: int, statistic: Floats, df: Ints, likelihood_ratios: bool) -> Floats:
    """(terms,): statistics of rows that are not independent, as chi-squared ones that are as significant."""
    if likelihood_ratios:  # With random effects they go as the log of F, and so have critical values of their own.
        critical = special.chdtri(np.maximum(problem.space.widths, 1), LEVEL)
        if (among_groups := problem.least_drops(b, critical, np.ones(1))) is not None:
            return statistic * critical / among_groups
    effects = problem.design_effects(b)
    return effects.chi_squared(statistic, df) if effects else statistic
