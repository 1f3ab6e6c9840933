"""Fit the models one step away from a given one, and walk on to the best of them."""

import math
from typing import NamedTuple

from modelsel.arrays import Flags, Floats, Ints
from modelsel.kernels.best_models import EMPTY, BestModels, offer, set_cutoffs
from modelsel.kernels.compiling import helper, inlined, kernel
from modelsel.kernels.fitting import CONVERGED, STATUS, WORK, Newton, deviance, start_cold
from modelsel.kernels.inputs import Batch, Terms, list_terms, width
from modelsel.kernels.likelihoods import GAUSSIAN, is_binomial
from modelsel.kernels.linalg import copy, fill
from modelsel.kernels.shortlist import Shortlist, keep_promising, rate_additions
from modelsel.kernels.stack import legal, load, repeats_smaller
from modelsel.kernels.workspace import Workspace

BY_DEVIANCE = -1

_LEAST_DEVIANCE = 4.0  # of a binomial fit, to a coefficient


class Walk(NamedTuple):
    """The rules of a stepwise search.

    Attributes
    ----------
    add, drop : the kinds of move that are tried.
    length : the most models from which to look around.
    criterion : the walk follows this criterion's best model, or if `BY_DEVIANCE` the neighbour that fits best.
    least_gain : if 0, every deviance is exact. If finite, so are those of the drops that lose no more than this a
        column, and of the additions that gain this much and fit better than every one-column addition tried before.
        Any other may be only a lower bound, if its model cannot be among the best.
    sharp : whether the first shortlist allows for how much of each column the model has already.
    """

    add: bool = True
    drop: bool = True
    length: int = 1
    criterion: int = BY_DEVIANCE
    least_gain: float = math.inf
    sharp: bool = False


class Steps(NamedTuple):
    """Arrays of shape (tasks, terms). Since term 0 cannot move, place 0 of the results holds the model itself."""

    masks: Flags  # where each walk starts, and where it last looked around
    movable: Flags  # With a shortlist, a walk narrows these to the terms that stand out at its start.
    deviances: Floats  # of the last look; infinite for a model that breaks a link or repeats a smaller one
    ranks: Ints
    work: Ints  # (tasks,)


class Scratch(NamedTuple):
    cutoff: Floats  # (ranks,)
    moves: Ints  # (terms,)
    shortlist: Shortlist


@kernel
def walk(
    batch: Batch, terms: Terms, space: Workspace, best_models: BestModels, steps: Steps, way: Walk, scratch: Scratch
) -> None:
    """For each task, fit its model and those one move away, offer those that are not too large, and move on."""
    for task in range(len(steps.masks)):
        before, mask = space.newton.counters[WORK], steps.masks[task]
        for step in range(way.length):
            _look(batch, terms, space, best_models, task, steps, way, scratch, step == 0)
            t = _best_move(best_models, task, steps, way.criterion)
            if t == 0 or step + 1 == way.length:
                break
            mask[t] = not mask[t]
        steps.work[task] = space.newton.counters[WORK] - before


@inlined
def _best_move(best_models: BestModels, task: int, steps: Steps, criterion: int) -> int:
    """The term to move, or 0 to stay."""
    best, least = 0, math.inf
    if criterion == BY_DEVIANCE:
        for t in range(1, steps.masks.shape[1]):
            if steps.deviances[task, t] < least:
                best, least = t, steps.deviances[task, t]
    elif best_models.ranks[task, criterion, 0] != EMPTY:
        best_mask, mask = best_models.masks[task, criterion, 0], steps.masks[task]
        for t in range(len(mask)):
            best = max(best, t * (best_mask[t] != mask[t]))
    return best


@helper
def _look(
    batch: Batch,
    terms: Terms,
    space: Workspace,
    best_models: BestModels,
    task: int,
    steps: Steps,
    way: Walk,
    scratch: Scratch,
    first: bool,
) -> None:
    """Fit a task's model, list its moves, and fit the model that each leads to."""
    stack, newton, model, mask, centre = space
    b, cutoff, moves, deviances, ranks = (
        best_models.sets[task],
        scratch.cutoff,
        scratch.moves,
        steps.deviances[task],
        steps.ranks[task],
    )
    copy(steps.masks[task], mask)
    size, own, count, move = list_terms(mask, model), math.inf, 1, 0
    leader = math.inf  # the least deviance after adding one column
    start_cold(batch, b, newton)
    set_cutoffs(best_models, task, cutoff)
    moves[0] = 0
    while move < count:
        t, move = moves[move], move + 1
        adding = not mask[t]
        if t > 0:
            mask[t] = adding
            if batch.likelihood != GAUSSIAN:
                copy(centre, newton.beta)
        listed = model[: _moved(model, size, t, adding) if t else size]
        inside, value, k = legal(terms, listed, mask), math.inf, 0
        if inside or t == 0:
            k = load(batch, b, terms, stack, listed)
            ceiling = math.inf
            if t > 0 and way.least_gain == math.inf:
                ceiling = cutoff[k]
            elif t > 0 and way.least_gain > 0:
                bar = min(own - way.least_gain, leader) if adding else own + way.least_gain * width(terms, t)
                ceiling = max(cutoff[k], bar)
            value = deviance(batch, b, stack, newton, k, ceiling)
        if t == 0:
            own = value
            copy(newton.beta, centre)
            growing = way.add and size < terms.most and not own <= batch.floor[b]  # Nothing improves on a perfect fit.
            count = _list_moves(steps.movable[task], mask, growing, way.drop, moves)
            if growing and len(scratch.shortlist.best) and not (way.sharp and _near_separation(batch, newton, own, k)):
                sharp, shortlist = way.sharp and first, scratch.shortlist
                mean = rate_additions(batch, b, terms, space, k, moves[1:count], deviances, sharp, shortlist)
                count = keep_promising(steps.movable[task], deviances, mean if first else 0.0, moves[:count], shortlist)
            fill(deviances, math.inf)
            fill(ranks, 0)
        if inside and not repeats_smaller(batch, b, terms, stack, listed, mask, k):
            deviances[t], ranks[t] = max(value, batch.floor[b]), k
            if t > 0 and k == ranks[0] + 1:
                leader = min(leader, value)
            if len(listed) <= terms.most and value < cutoff[k]:
                offer(best_models, task, mask, value, k, False)
                set_cutoffs(best_models, task, cutoff)
        mask[t] = steps.masks[task, t]
        if t and not adding:
            _restore(model, size, t)


@inlined
def _near_separation(batch: Batch, newton: Newton, own: float, k: int) -> bool:
    """Whether score statistics say little of what a term would add to the last fit, which has this deviance."""
    if batch.likelihood == GAUSSIAN:
        return False
    return newton.counters[STATUS] != CONVERGED or (is_binomial(batch.likelihood) and own < _LEAST_DEVIANCE * k)


@inlined
def _moved(model: Ints, size: int, t: int, adding: bool) -> int:
    """Change a sorted list of terms and return its size. A new term goes last, so that the stack keeps the others."""
    if adding:
        model[size] = t
        return size + 1
    for a in range(size - 1):
        if model[a] >= t:
            model[a] = model[a + 1]
    return size - 1


@inlined
def _restore(model: Ints, size: int, t: int) -> None:
    a = size - 1
    while model[a - 1] > t:
        model[a] = model[a - 1]
        a -= 1
    model[a] = t


@inlined
def _list_moves(movable: Flags, mask: Flags, add: bool, drop: bool, moves: Ints) -> int:
    """List the terms to try after place 0, and return the list's length."""
    count = 1
    for t in range(1, len(mask)):
        moves[count] = t
        count += movable[t] & (drop if mask[t] else add)
    return count
