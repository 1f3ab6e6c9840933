"""What the posterior of a response that is not Gaussian starts from: a good fit, and how far counts stray from it."""

from dataclasses import replace

import numpy as np

from modelsel.models.criteria import EXTENDED_BIC
from modelsel.models.glm.problem import GLMProblem
from modelsel.models.mixed.problem import MixedProblem
from modelsel.models.problem import Problem
from modelsel.models.scoring import scoring
from modelsel.selection.posterior.expansion import Expansion, Reference
from modelsel.selection.posterior.glm_expansion import GLMExpansion
from modelsel.selection.posterior.mixed_expansion import MixedExpansion
from modelsel.selection.posterior.pooled_expansion import PooledExpansion
from modelsel.selection.search.local import climb
from modelsel.selection.search.subsets import SubsetSearch
from modelsel.threads import SERIAL

_AMPLE = 3  # units of information for each column, with which the full model's fit is steady
_ROUNDS = 3
_SHORTLIST = 20


def expansion_of(problem: Problem) -> Expansion:
    """The expansion of a problem's likelihood, by the fast path if it has one."""
    if len(problem.completed) > 1:
        return PooledExpansion(problem, expansion_of(problem.completed[0]))
    if isinstance(problem, MixedProblem):
        return MixedExpansion(problem)
    return GLMExpansion(problem) if isinstance(problem, GLMProblem) else Expansion(problem)


def find_reference(problem: Problem) -> Reference:
    """The full model if the data can bear it, and otherwise the end of a stepwise search by the extended BIC."""
    if isinstance(problem, MixedProblem):
        return MixedExpansion(problem).reference()
    space, sets, columns = problem.space, np.arange(len(problem)), problem.parameters
    baseline, spare = problem.fit(space.smallest(len(problem)), sets), problem.units - columns
    expansion = expansion_of(problem)
    eta, information = expansion.at_baseline(baseline)
    ample = (information >= _AMPLE * columns) & expansion.full_model_judges

    masks = space.smallest(len(problem)) | ample[:, None]
    fits = full = problem.fit(masks, sets)
    if expansion.may_be_overdispersed and spare >= 0 and not ample.all():
        full = problem.fit(np.ones_like(masks), sets)

    inflation = expansion.inflation(fits, full)
    # Real effects inflate ĉ about a small model, so it falls as the search finds them.
    for _ in range(0 if ample.all() else _ROUNDS):
        criterion = EXTENDED_BIC if problem.scaled else replace(EXTENDED_BIC, measure="quasi")
        subsets = SubsetSearch(problem, scoring(problem, [criterion], inflation), 1, SERIAL)
        subsets.shortlist = _SHORTLIST if len(space) > 2 * _SHORTLIST else 0
        climb(subsets, 0, sets[~ample])
        fits, before = problem.fit(masks | subsets.best(0), sets), inflation
        inflation = expansion.inflation(fits, full)
        if (inflation > 0.9 * before).all():
            break
    return Reference(
        fits, eta, information, baseline.deviance - fits.deviance, inflation, expansion.smoothed(eta, information)
    )
