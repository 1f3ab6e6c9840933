"""Selection by significance tests at the 5% level."""

import numpy as np
from scipy import special

from modelsel.kernels.compiling import Flags, Floats, Ints
from modelsel.models.fits import Fits, fit
from modelsel.models.problem import Problem
from modelsel.selection.leaders import Leaders
from modelsel.selection.local import look_around
from modelsel.threads import Pool

LEVEL = 0.05


def stepwise(problem: Problem, pool: Pool) -> Flags:
    """From the smallest model: drop the worst term with p > 0.05, else add the best with p < 0.05."""
    leaders, masks = Leaders(problem, [], 1, pool), problem.space.smallest(len(problem))
    sets, visited = np.arange(len(problem)), [masks.copy()]
    while len(sets):
        inside = masks[sets]
        misfits, ranks = look_around(leaders, sets, inside, least_gain=special.chdtri(1, LEVEL))
        with np.errstate(invalid="ignore"):
            rise = np.where(inside, 1, -1) * (misfits - misfits[:, :1])
        larger = np.where(inside, misfits[:, :1], misfits), np.where(inside, ranks[:, :1], ranks)
        p = _p_values(problem, rise, np.abs(ranks - ranks[:, :1]), *larger)
        leaving, entering = (
            np.where(inside & (p > LEVEL), p, -np.inf),
            np.where(~inside & (p < LEVEL), p, np.inf),
        )
        # Term 0 has no p-value, so it stands for making no move.
        term = np.where((leaving > 0).any(axis=1), leaving.argmax(axis=1), entering.argmin(axis=1))
        sets = sets[term > 0]
        masks[sets, term[term > 0]] ^= True
        sets = sets[~np.any([(masks[sets] == earlier[sets]).all(axis=1) for earlier in visited], axis=0)]
        visited.append(masks.copy())
    return masks


def wald(problem: Problem, full: Fits) -> Flags:
    """The terms with a joint p < 0.05 in the full model, and their lower-order terms."""
    rise, count = full.wald.copy(), len(problem.space)
    # Under separation the Wald statistic collapses to zero, so the likelihood ratio takes its place.
    separated = np.flatnonzero(full.separated)
    sets, terms = np.repeat(separated, count - 1), np.tile(np.arange(1, count), len(separated))
    without = fit(problem.batch, problem.space, np.arange(count) != terms[:, None], sets)
    rise[sets, terms] = without.misfit - full.misfit[sets]
    p = _p_values(problem, rise, full.df, full.misfit[:, None], full.rank[:, None])
    return problem.space.complete(p < LEVEL, p)


def _p_values(problem: Problem, rise: Floats, df: Ints, misfit: Floats, rank: Ints) -> Floats:
    """F tests if Gaussian, else χ², of a `rise` in misfit from a larger model; NaN where there is no test.

    A p-value too small to represent becomes a negative number that keeps the tests in order.
    """
    with np.errstate(all="ignore"):
        rise = np.where((df > 0) & np.isfinite(rise), np.maximum(rise, 0), np.nan)
        if problem.family.gaussian:
            rise = rise / (misfit / (problem.n - rank))
            p = special.fdtrc(df, problem.n - rank, rise / df)
        else:
            p = special.chdtrc(df, rise)
        return np.where(p == 0, df - rise, p)
