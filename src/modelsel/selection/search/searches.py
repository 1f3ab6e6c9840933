"""The ways to look for the best models by a criterion."""

import math
from collections.abc import Callable

import numpy as np

from modelsel.arrays import Ints
from modelsel.display.progress import Progress
from modelsel.errors import OptionError
from modelsel.kernels.stepping import Walk
from modelsel.models.glm.problem import as_glm
from modelsel.models.problem import Problem
from modelsel.models.space import UNCOUNTABLE
from modelsel.selection.search import general, local
from modelsel.selection.search.exact import TreeSearch, can_branch, score_at_once
from modelsel.selection.search.screened import screened_search
from modelsel.selection.search.subsets import SLICE, SubsetSearch
from modelsel.selection.search.tabu import tabu_search

BUDGET = 10**11

_CHEAP_ENUMERATION = 10**8
_QUICKER_THAN_BRANCHING = 10**6  # in Python, which a survey design needs even where kernels make the fits
_FIRST_FITS = 2000  # of a general search, before it turns to a local one for better scores to beat
_SHORTLIST = 20
_MANY_TERMS = 300
_HOPELESS_TERMS = 160  # Beyond this a proof comes early or not at all.

Search = Callable[[SubsetSearch, float, Progress | None], object]


def _enumeration_work(problem: Problem, models: int = 0) -> float:
    """The work of fitting this many models, or by default at least that of fitting them all."""
    space = problem.space
    return min(models or space.fewest_models(), 10**30) * problem.fit_work(space.typical_columns)


def _exhaustive(subsets: SubsetSearch, budget: float, progress: Progress | None) -> None:
    """Fit every model, which also gives their weights."""
    models = subsets.problem.space.count() or UNCOUNTABLE
    if _enumeration_work(subsets.problem, models) > 10 * budget:
        digits = int(math.log10(models))
        raise OptionError(
            f"There are too many models to fit each one: 10^{digits} or more. "
            "Use search='auto', which can prove the best without fitting them all, or set max_terms."
        )
    if subsets.compiled:
        TreeSearch(subsets, _every(subsets), prune=False).run(20 * budget, progress)
    else:
        general.enumerate_models(subsets, progress)


def _branch_and_bound(subsets: SubsetSearch, budget: float, progress: Progress | None) -> None:
    """Prove the best models if the budget allows, and otherwise find good ones."""
    problem = subsets.problem
    if subsets.compiled:
        _by_kernels(subsets, _every(subsets), budget, progress)
    elif len(problem) > 1 and _enumeration_work(problem) < len(problem.space) * problem.step_work(1) / 2:
        general.enumerate_models(subsets)  # A tree takes about a step for each term.
    else:
        _by_fits(subsets, _every(subsets), budget, progress)


def _by_fits(subsets: SubsetSearch, sets: Ints, budget: float, progress: Progress | None) -> None:
    problem, trees = subsets.problem, list[general.BranchAndBound]()
    if problem.survey and _enumeration_work(problem) < _QUICKER_THAN_BRANCHING:
        general.enumerate_models(subsets, progress)
        return
    if 2 * problem.parameters < problem.n:  # Otherwise the full model fits too well to bound anything.
        trees = [general.BranchAndBound(subsets, b) for b in sets.tolist()]
        for tree in trees:
            tree.run(min(budget, _FIRST_FITS * problem.fit_work(problem.space.typical_columns)))
        sets = sets[[not tree.finished for tree in trees]]
    elif _enumeration_work(problem) < budget:
        general.enumerate_models(subsets, progress)
        return
    for criterion in range(len(subsets.best_models.logged)):
        local.polish(subsets, criterion, subsets.unlike_earlier(criterion, sets), budget)
    for tree in trees:
        tree.run(budget, progress)


def quick_search(subsets: SubsetSearch, budget: float, progress: Progress | None) -> None:
    """A tabu search or a screened one, and branch and bound on the data sets where its approximation fails."""
    if not subsets.compiled:
        if len(sets := screened_search(subsets)):
            _by_fits(subsets, sets, budget, progress)
    elif len(sets := tabu_search(subsets)):
        _by_kernels(subsets, sets, budget, progress)


def _by_kernels(subsets: SubsetSearch, sets: Ints, budget: float, progress: Progress | None) -> None:
    problem = as_glm(subsets.problem)
    subsets.shortlist = _SHORTLIST if len(problem.space) > _MANY_TERMS else 0
    if problem.space.promising is not None and len(problem) == 1:
        local.look_around(subsets, sets, problem.space.promising[None].copy(), Walk())
    branching = can_branch(problem)
    proof = budget / 20 if len(problem.space) > _HOPELESS_TERMS else budget
    tree = TreeSearch(subsets, sets, prune=branching) if branching or _enumeration_work(problem) < proof else None
    if tree:
        local.climb(subsets, subsets.most_liberal(), sets)
        # On a long table a slice is only a few fits, which would leave even a small tree to the local search.
        tree.run(min(proof / 2, max(2 * SLICE, 20 * len(problem.space) * problem.fit_work(problem.x.shape[1] / 2))))
        sets = tree.unfinished()
    # Better models prune more of a long search, and are the answer if it cannot finish.
    for criterion in range(len(subsets.best_models.logged)):
        local.polish(subsets, criterion, subsets.unlike_earlier(criterion, sets), budget)
    if tree and len(sets):
        tree.run(proof, progress)
        sets = tree.unfinished()
    if tree or not problem.family.gaussian:  # Only a Gaussian shortlist is sure to hold the best addition.
        subsets.shortlist *= 10
        for criterion in range(len(subsets.best_models.logged)):
            local.climb(subsets, criterion, subsets.unlike_earlier(criterion, sets))


def _auto(subsets: SubsetSearch, budget: float, progress: Progress | None) -> None:
    """Enumerate where that takes no time worth noticing, and otherwise branch and bound."""
    cheap = _enumeration_work(subsets.problem) <= _CHEAP_ENUMERATION
    if cheap and not subsets.compiled:
        general.enumerate_models(subsets)
        return
    if cheap:
        score_at_once(subsets)
        if not subsets.exact.all():
            TreeSearch(subsets, _every(subsets), prune=False).run(5 * _CHEAP_ENUMERATION)
    if not subsets.exact.all():
        _branch_and_bound(subsets, budget, progress)


def _every(subsets: SubsetSearch) -> np.ndarray:
    return np.arange(len(subsets.problem))


SEARCHES: dict[str, Search] = {
    "auto": _auto,
    "exhaustive": _exhaustive,
    "branch-and-bound": _branch_and_bound,
    "forward": lambda subsets, budget, progress: local.climb(subsets, 0, _every(subsets), drop=False),
    "backward": lambda subsets, budget, progress: local.backward(subsets, 0, _every(subsets)),
    "both": lambda subsets, budget, progress: local.climb(subsets, 0, _every(subsets)),
}
