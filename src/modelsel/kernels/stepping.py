"""Fit given models, and the models one step away from them."""

import math

from modelsel.kernels.board import Board, offer, set_cutoffs
from modelsel.kernels.compiling import Flags, Floats, Ints, kernel
from modelsel.kernels.fitting import misfit, start_cold
from modelsel.kernels.inputs import Batch, Terms, list_terms
from modelsel.kernels.linalg import copy
from modelsel.kernels.stack import legal, load, repeats_smaller
from modelsel.kernels.workspace import Workspace


@kernel
def neighbours(
    batch: Batch,
    terms: Terms,
    space: Workspace,
    board: Board,
    masks: Flags,
    moves: Flags,
    misfits: Floats,
    ranks: Ints,
    work: Ints,
    cutoff: Floats,
    least_gain: float,
) -> None:
    """For each task, fit its model and each model that adds or drops one of the terms in `moves`.

    `masks`, `moves`, `misfits` and `ranks` have shape (tasks, terms). Since term 0 cannot move, place 0
    of the results holds the model itself. The misfit is infinite for a model that breaks a link or
    repeats a smaller one; the others, unless too large, are offered to the board. A misfit may be only a
    lower bound for a model that cannot reach a board, unless it drops a term or gains `least_gain` while
    that is finite.
    """
    stack, newton, model, mask, centre = space
    for task in range(len(masks)):
        b, before = board.sets[task], newton.tally[1]
        copy(masks[task], mask)
        size = list_terms(mask, model)
        start_cold(batch, b, newton)
        set_cutoffs(board, task, cutoff)
        own = math.inf
        for t in range(len(mask)):
            misfits[task, t], ranks[task, t] = math.inf, 0
            if t > 0 and not moves[task, t]:
                continue
            if t > 0:
                mask[t] = not mask[t]
                copy(centre, newton.beta)
            # An added term goes last, so that the stack keeps all the others.
            if masks[task, t]:
                listed = list_terms(mask, model)
            else:
                model[size], listed = t, size + 1
            inside = legal(terms, model[:listed], mask)
            if inside or t == 0:
                k = load(batch, b, terms, stack, model[:listed])
                ceiling = (
                    math.inf
                    if masks[task, t] and (t == 0 or least_gain < math.inf)
                    else max(cutoff[k], own - least_gain)
                )
                value = misfit(batch, b, stack, newton, k, ceiling)
                own = value if t == 0 else own
                if inside and not repeats_smaller(batch, b, terms, stack, model[:listed], mask, k):
                    misfits[task, t], ranks[task, t] = max(value, batch.floor[b]), k
                    if listed <= terms.most and value < cutoff[k]:
                        offer(board, task, mask, value, k, False)
                        set_cutoffs(board, task, cutoff)
            mask[t] = masks[task, t]
            if t == 0:
                copy(newton.beta, centre)
            elif mask[t]:
                list_terms(mask, model)
        work[task] = newton.tally[1] - before
