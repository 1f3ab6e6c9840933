"""Searches that move one term at a time. They prove nothing."""

from dataclasses import replace

import numpy as np

from modelsel.errors import OptionError
from modelsel.kernels.board import Board
from modelsel.kernels.compiling import Flags, Floats, Ints
from modelsel.kernels.stepping import Steps, neighbours
from modelsel.kernels.workspace import new_workspace
from modelsel.models.fits import fit_full, without_idle_terms
from modelsel.selection.leaders import SLICE, WORK_OF_A_TASK, Leaders


def look_around(
    leaders: Leaders,
    sets: Ints,
    masks: Flags,
    *,
    add: bool = True,
    drop: bool = True,
    least_gain: float = np.inf,
) -> tuple[Floats, Ints]:
    """Fit and offer each model and those one step from it.

    Returns their misfits and ranks, (models, terms), by the term that moved. Place 0 holds the model itself.
    """
    problem, count = leaders.problem, masks.shape[1]
    batch, terms = problem.batch, problem.space.terms
    moves = (masks & drop) | (~masks & add & (masks.sum(axis=1, keepdims=True) < terms.most))
    work = problem.fit_work(float((masks @ problem.space.widths).max(initial=0)) + 1) * (leaders.shortlist or count)
    # Where one model's neighbours are much work, several tasks share them.
    parts = 1 if leaders.shortlist else int(np.clip(work // SLICE, 1, max(count // 4, 1)))
    if parts > 1:
        moves = (moves[:, None] & (np.arange(count) % parts == np.arange(parts)[:, None])).reshape(-1, count)
    results = np.empty(moves.shape), np.empty(moves.shape, np.int64), np.empty(len(moves), np.int64)
    steps = Steps(np.repeat(masks, parts, axis=0), moves, *results)

    def call(board: Board, place: slice) -> None:
        own, scratch = Steps._make(array[place] for array in steps), np.empty(board.penalties.shape[2])
        neighbours(
            batch, terms, new_workspace(batch, terms), board, own, least_gain, scratch, np.empty(leaders.shortlist)
        )

    leaders.run(np.repeat(sets, parts), work / parts, call)
    np.add.at(leaders.work, np.repeat(sets, parts), steps.work + WORK_OF_A_TASK)
    return steps.misfits.reshape(-1, parts, count).min(axis=1), steps.ranks.reshape(-1, parts, count).max(axis=1)


def climb(leaders: Leaders, criterion: int, sets: Ints, *, add: bool = True, drop: bool = True) -> None:
    """Take the best step from the leader until none improves on it."""
    while len(sets):
        masks = leaders.best(criterion)[sets]
        look_around(leaders, sets, masks, add=add, drop=drop)
        sets = sets[(leaders.best(criterion)[sets] != masks).any(axis=1)]


def backward(leaders: Leaders, criterion: int, sets: Ints) -> None:
    """Drop terms from the full model: by the least rise in misfit until one is eligible, then by score."""
    full = fit_full(leaders.problem, wald=True)
    if full is None:
        raise OptionError(
            "A backward search starts at the full model, which has more columns than rows. Try search='both'."
        )
    # Of terms that exclude each other, the start has the one that the full model values most.
    unlimited = replace(leaders.problem.space, most=len(leaders.problem.space))
    masks = without_idle_terms(leaders.problem, unlimited.complete(np.ones(full.df.shape, bool), -full.wald))
    _shrink(leaders, sets, masks[sets], until_found=criterion)
    climb(leaders, criterion, sets, add=False)


def polish(leaders: Leaders, criterion: int, sets: Ints, budget: float) -> None:
    """Improve the leaders by steps, swaps, and excursions through larger models, until none of them helps.

    An excursion finds terms that help only together, and those that a wrong early choice had masked. A data
    set that has taken `budget` work gets the steps alone.
    """
    while len(sets):
        climb(leaders, criterion, sets)
        sets = sets[leaders.work[sets] < budget]
        before = leaders.best(criterion)[sets]
        models, terms = np.nonzero(before[:, 1:])
        look_around(
            leaders,
            sets[models],
            before[models] & (np.arange(before.shape[1]) != terms[:, None] + 1),
            drop=False,
        )
        stuck = (leaders.best(criterion)[sets] == before).all(axis=1) & (leaders.work[sets] < budget)
        _shrink(leaders, sets[stuck], _grow(leaders, sets[stuck], before[stuck]))
        sets = sets[(leaders.best(criterion)[sets] != before).any(axis=1)]


def _grow(leaders: Leaders, sets: Ints, masks: Flags) -> Flags:
    """Add the terms that lower the misfit most, up to ten of them."""
    for _ in range(10):
        if not _step(leaders, sets, masks, add=True).any():
            break
    return masks


def _shrink(leaders: Leaders, sets: Ints, masks: Flags, until_found: int | None = None) -> None:
    while len(sets):
        going = _step(leaders, sets, masks, add=False)
        if until_found is not None:
            going &= ~leaders.found(until_found)[sets]
        sets, masks = sets[going], masks[going]


def _step(leaders: Leaders, sets: Ints, masks: Flags, *, add: bool) -> Flags:
    """Move each mask, in place, to its neighbour of least misfit; return which had one."""
    misfits, _ = look_around(leaders, sets, masks, add=add, drop=not add)
    misfits[:, 0] = np.inf
    moved = misfits.min(axis=1) < np.inf
    masks[moved, misfits[moved].argmin(axis=1)] = add
    return moved
