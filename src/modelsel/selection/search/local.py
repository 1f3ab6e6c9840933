"""Searches that move one term at a time. They prove nothing."""

from dataclasses import replace

import numpy as np

from modelsel.arrays import Flags, Floats, Ints
from modelsel.errors import OptionError
from modelsel.kernels.best_models import GRID, BestModels
from modelsel.kernels.shortlist import new_shortlist
from modelsel.kernels.stepping import Scratch, Steps, Walk, walk
from modelsel.kernels.workspace import new_workspace
from modelsel.models.fits import fit_full, without_idle_terms
from modelsel.models.glm.arrays import NO_PRODUCTS
from modelsel.models.glm.problem import GLMProblem, as_glm
from modelsel.selection.search import general
from modelsel.selection.search.subsets import SLICE, WORK_OF_A_TASK, SubsetSearch
from modelsel.simulation.replicates import pick_terms

_EXCURSION = 10  # terms


def look_around(subsets: SubsetSearch, sets: Ints, masks: Flags, way: Walk, movable: Flags | None = None) -> Steps:
    """Walk from each model, and offer every model on the way and one step from it."""
    movable = np.ones(masks.shape, bool) if movable is None else movable
    if not subsets.compiled:
        return general.look_around(subsets, sets, masks, way, movable)
    batch, terms, count = as_glm(subsets.problem).batch, subsets.problem.space.terms, masks.shape[1]
    work = _look_work(subsets, masks)
    # Where one model's neighbours are much work, several tasks share them.
    parts = 1 if subsets.shortlist or way.length > 1 else int(min(max(work // SLICE, 1), max(count // 4, 1)))
    if parts > 1:
        movable = (movable[:, None] & (np.arange(count) % parts == np.arange(parts)[:, None])).reshape(-1, count)
    results = np.empty(movable.shape), np.empty(movable.shape, np.int64), np.empty(len(movable), np.int64)
    steps, tasks = Steps(np.repeat(masks, parts, axis=0), movable, *results), np.repeat(sets, parts)
    gram, products = as_glm(subsets.problem).shared_products if subsets.shortlist else NO_PRODUCTS

    def call(best_models: BestModels, place: slice) -> None:
        ranks = best_models.penalties.shape[2]
        shortlist = new_shortlist(subsets.shortlist, way.least_gain < np.inf, ranks, gram, products)
        scratch = Scratch(np.empty(ranks), np.empty(count + 1, np.int64), shortlist)
        walk(
            batch,
            terms,
            new_workspace(batch, terms),
            best_models,
            Steps._make(array[place] for array in steps),
            way,
            scratch,
        )

    subsets.run(tasks, work * way.length / parts, call)
    np.add.at(subsets.work, tasks, steps.work + WORK_OF_A_TASK)
    if parts == 1:
        return steps
    deviances, ranks = (array.reshape(-1, parts, count) for array in (steps.deviances, steps.ranks))
    return Steps(masks, np.ones(masks.shape, bool), deviances.min(axis=1), ranks.max(axis=1), steps.work)


def _look_work(subsets: SubsetSearch, masks: Flags, more: int = 1) -> float:
    """The work of one look around the largest model, once it has `more` columns."""
    columns = (masks @ subsets.problem.space.widths).max(initial=0)
    return subsets.problem.fit_work(float(columns) + more) * (subsets.shortlist or masks.shape[1])


def _stride(subsets: SubsetSearch, masks: Flags, wanted: int) -> int:
    """How many of the steps wanted fit in a slice of work. Only a kernel takes several at once."""
    if not subsets.compiled:
        return 1
    return int(min(max(SLICE // _look_work(subsets, masks, wanted), 1), wanted))


def climb(subsets: SubsetSearch, criterion: int, sets: Ints, *, add: bool = True, drop: bool = True) -> Flags:
    """Take the best step from the best model until none improves on it. Return the terms that stand out from there."""
    likely = np.ones((len(subsets.problem), len(subsets.problem.space)), bool)
    while len(sets):
        start = subsets.best(criterion)[sets]
        way = Walk(add, drop, _stride(subsets, start, 2 * _EXCURSION), criterion, sharp=subsets.problem.least_squares)
        end, likely[sets], *_ = look_around(subsets, sets, start, way)
        # With a shortlist, only a walk's first look takes in every term.
        sets = sets[(subsets.best(criterion)[sets] != (start if subsets.shortlist else end)).any(axis=1)]
    return likely


def backward(subsets: SubsetSearch, criterion: int, sets: Ints) -> None:
    """Drop terms from the full model: by the least rise in deviance until one is eligible, then by score."""
    full = fit_full(subsets.problem, wald=True)
    if full is None:
        raise OptionError(
            "A backward search starts at the full model, which has more columns than rows. Try search='both'."
        )
    # Of terms that exclude each other, the start has the one that the full model values most.
    unlimited = replace(subsets.problem.space, most=len(subsets.problem.space))
    masks = without_idle_terms(subsets.problem, unlimited.complete(np.ones(full.df.shape, bool), -full.wald))
    masks, lost = masks[sets], sets
    while len(lost):
        going = _step(subsets, lost, masks, Walk(add=False)) & ~subsets.found(criterion)[lost]
        lost, masks = lost[going], masks[going]
    climb(subsets, criterion, sets, add=False)


def polish(subsets: SubsetSearch, criterion: int, sets: Ints, budget: float) -> None:
    """Improve the best models by steps, swaps, leaps and excursions through larger models, until none of them helps.

    An excursion finds terms that help only together, and those that a wrong early choice had masked. A data
    set that has taken `budget` work gets the steps alone.
    """
    while len(sets):
        likely = climb(subsets, criterion, sets)
        sets = sets[subsets.work[sets] < budget]
        before, scores = subsets.best(criterion)[sets], subsets.best_models.scores[sets, criterion, 0]
        # A swap gains no more than adding its new term would, so only the likely terms are swapped in.
        models, terms = np.nonzero(before[:, 1:])
        lacking = before[models] & (np.arange(before.shape[1]) != terms[:, None] + 1)
        look_around(subsets, sets[models], lacking, Walk(drop=False), likely[sets[models]])
        _leap(subsets, sets, before)
        stuck = (subsets.best_models.scores[sets, criterion, 0] > scores - GRID) & (subsets.work[sets] < budget)
        _make_excursion(subsets, sets[stuck], before[stuck])
        sets = sets[subsets.best_models.scores[sets, criterion, 0] < scores - GRID]


def _leap(subsets: SubsetSearch, sets: Ints, masks: Flags) -> None:
    """Add each of the most promising terms that needs others along with those, which no single step can do."""
    problem, space = subsets.problem, subsets.problem.space
    if not (len(space.needs) and len(sets)):
        return
    blocked = np.zeros(masks.shape, bool)
    models, pairs = np.nonzero(~masks[:, space.needs[:, 1]])
    blocked[models, space.needs[pairs, 0]] = True
    promise = blocked * (_scores(as_glm(problem), sets, masks) if subsets.compiled else 1.0)
    models, terms = np.nonzero((promise > 0) & pick_terms(-promise, _EXCURSION))
    larger = masks[models] | (np.arange(len(space)) == terms[:, None])
    look_around(subsets, sets[models], larger | space.needed(larger), Walk(add=False))


def _scores(problem: GLMProblem, sets: Ints, masks: Flags) -> Floats:
    """(models, terms): the mean squared score of each term's columns, at each model's fit."""
    space, scores = problem.space, np.zeros(masks.shape)
    for i, beta in enumerate(np.nan_to_num(problem.fit(masks, sets).coefficients)):
        x = problem.x[problem.designs(sets[i])]
        residuals = problem.y[sets[i]] - problem.family.link.mean(beta @ x + problem.offset)
        scores[i] = space.by_term((x @ (problem.weights * residuals)) ** 2) / np.maximum(space.widths, 1)
    return scores


def _make_excursion(subsets: SubsetSearch, sets: Ints, masks: Flags) -> None:
    """Add the terms that lower the deviance most, and then drop those that raise it least until none is left."""
    left = _EXCURSION if len(sets) else 0
    while left:
        length = _stride(subsets, masks, left)
        left = (left - length) * _step(subsets, sets, masks, Walk(drop=False, length=length)).any().item()
    while len(sets):
        going = _step(subsets, sets, masks, Walk(add=False, length=_stride(subsets, masks, 3 * _EXCURSION)))
        sets, masks = sets[going], masks[going]


def _step(subsets: SubsetSearch, sets: Ints, masks: Flags, way: Walk) -> Flags:
    """Walk each mask, in place, through its neighbours of least deviance; return which had one at the last."""
    masks[:], _, deviances, _, _ = look_around(subsets, sets, masks, way)
    deviances[:, 0] = np.inf
    moved = deviances.min(axis=1) < np.inf
    masks[moved, deviances[moved].argmin(axis=1)] = way.add
    return moved
