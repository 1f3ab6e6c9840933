"""Fit given models, and the models one step away from them."""

import math
from typing import NamedTuple

from modelsel.kernels.board import Board, offer, set_cutoffs
from modelsel.kernels.compiling import Flags, Floats, Ints, helper, kernel
from modelsel.kernels.fitting import misfit, start_cold
from modelsel.kernels.inputs import Batch, Terms, list_terms, share_of, width
from modelsel.kernels.likelihoods import GAUSSIAN
from modelsel.kernels.linalg import copy, dot, fill
from modelsel.kernels.stack import legal, load, repeats_smaller
from modelsel.kernels.workspace import Workspace


class Steps(NamedTuple):
    """Arrays of shape (tasks, terms). Since term 0 cannot move, place 0 of the results holds the model itself."""

    masks: Flags
    moves: Flags  # the terms to add or drop
    misfits: Floats  # infinite for a model that breaks a link or repeats a smaller one
    ranks: Ints
    work: Ints  # (tasks,)


@kernel
def neighbours(
    batch: Batch,
    terms: Terms,
    space: Workspace,
    board: Board,
    steps: Steps,
    least_gain: float,
    cutoff: Floats,
    shortlist: Floats,
) -> None:
    """For each task, fit its model and each model one move away, and offer those that are not too large.

    A misfit may be only a lower bound for a model that cannot reach a board, unless `least_gain` is finite and
    the move drops a term or gains that much. If the scratch array `shortlist` is not empty, only as many
    additions as it has places are tried.
    """
    stack, newton, model, mask, centre = space
    masks, moves, misfits, ranks, work = steps
    for task in range(len(masks)):
        b, before, own = board.sets[task], newton.tally[1], math.inf
        copy(masks[task], mask)
        size = list_terms(mask, model)
        start_cold(batch, b, newton)
        set_cutoffs(board, task, cutoff)
        for t in range(len(mask)):
            misfits[task, t], ranks[task, t] = math.inf, 0
            if t > 0 and not moves[task, t]:
                continue
            adding = not masks[task, t]
            if t > 0:
                mask[t] = adding
                if batch.likelihood != GAUSSIAN:
                    copy(centre, newton.beta)
            if adding:  # It goes last, so that the stack keeps all the others.
                model[size] = t
            listed = model[: size + 1 if adding else list_terms(mask, model)]
            inside = legal(terms, listed, mask)
            if inside or t == 0:
                k = load(batch, b, terms, stack, listed)
                needed = t == 0 or (least_gain < math.inf and not adding)
                value = misfit(batch, b, stack, newton, k, math.inf if needed else max(cutoff[k], own - least_gain))
                if t == 0:
                    own = value
                    if len(shortlist):
                        _keep_promising(batch, b, terms, space, k, moves[task], misfits[task], shortlist)
                if inside and not repeats_smaller(batch, b, terms, stack, listed, mask, k):
                    misfits[task, t], ranks[task, t] = max(value, batch.floor[b]), k
                    if len(listed) <= terms.most and value < cutoff[k]:
                        offer(board, task, mask, value, k, False)
                        set_cutoffs(board, task, cutoff)
            mask[t] = masks[task, t]
            if t == 0:
                copy(newton.beta, centre)
            elif not adding:
                list_terms(mask, model)
        work[task] = newton.tally[1] - before


@helper
def _keep_promising(
    batch: Batch, b: int, terms: Terms, space: Workspace, k: int, moves: Flags, promise: Floats, best: Floats
) -> None:
    """Keep the additions whose columns have the largest products with the last fit's residuals."""
    gaussian = batch.likelihood == GAUSSIAN
    x = batch.factor[share_of(batch, b, batch.factor)] if gaussian else batch.x[share_of(batch, b, batch.x)]
    residuals = space.stack.residuals[k] if gaussian else space.newton.rows[1]
    fill(best, -1.0)
    for t in range(1, len(moves)):
        if moves[t] and not space.mask[t]:
            promise[t], place = 0.0, len(best)
            for column in range(terms.start[t], terms.start[t + 1]):
                promise[t] += dot(residuals, x[column]) ** 2 / width(terms, t)
            while place > 0 and best[place - 1] < promise[t]:
                place -= 1
                if place + 1 < len(best):
                    best[place + 1] = best[place]
                best[place] = promise[t]
    for t in range(1, len(moves)):
        moves[t] = moves[t] and (space.mask[t] or promise[t] >= best[-1])
    space.newton.tally[1] += 2 * x.size
