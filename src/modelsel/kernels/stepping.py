"""Fit given models, and the models one step away from them."""

import math

from modelsel.kernels.board import Board, offer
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
) -> None:
    """For each task, fit its model and each model that adds or drops one of the terms in `moves`.

    `masks`, `moves`, `misfits` and `ranks` have shape (tasks, terms). Since term 0 cannot move, place 0
    of the results holds the model itself. The misfit is infinite for a model that breaks a link or
    repeats a smaller one; the others, unless too large, are offered to the board.
    """
    stack, newton, model, mask, centre = space
    for task in range(len(masks)):
        b = board.sets[task]
        copy(masks[task], mask)
        size = list_terms(mask, model)
        start_cold(batch, b, newton)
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
                value = misfit(batch, b, stack, newton, k, math.inf)
                if inside and not repeats_smaller(batch, b, terms, stack, model[:listed], mask, k):
                    misfits[task, t], ranks[task, t] = max(value, batch.floor[b]), k
                    if listed <= terms.most:
                        offer(board, task, mask, value, k, False)
            mask[t] = masks[task, t]
            if t == 0:
                copy(newton.beta, centre)
            elif mask[t]:
                list_terms(mask, model)
