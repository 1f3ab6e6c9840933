"""Visit every model of a space, depth first, adding one term at a time.

A model's children add a later term each, so a child costs one push on the stack and starts from its
parent's estimates. Memory does not depend on the number of models.
"""

import math

from modelsel.kernels.board import Board, offer
from modelsel.kernels.compiling import Flags, Floats, Ints, helper, inlined, kernel
from modelsel.kernels.fitting import misfit, start_cold
from modelsel.kernels.inputs import CONFLICTS, NEEDS, Batch, Terms, list_terms
from modelsel.kernels.linalg import copy
from modelsel.kernels.stack import legal, load, repeats_smaller
from modelsel.kernels.workspace import BRANCHING, DROPPED, KEPT, Workspace


@kernel
def visit_all(
    batch: Batch,
    terms: Terms,
    space: Workspace,
    board: Board,
    states: Ints,
    allowance: int,
    starts: Floats,
    rest: Ints,
    report: Ints,
) -> None:
    """Count and offer the models that add later, branching terms to each task's kept ones.

    The smallest model belongs to the task in which no term is decided. A task that has spent its
    `allowance` of work leaves new tasks in `rest` (tasks, depth, terms). `report` (tasks, 2) gets
    their number and the work done. `starts` (depth, columns) is scratch, with no columns if Gaussian.
    """
    stack, newton, model, mask, _ = space
    count = len(mask)
    for task in range(len(states)):
        b, before, following = board.sets[task], newton.tally[1], count
        for t in range(count - 1, -1, -1):
            mask[t] = states[task, t] == KEPT
            following = t if states[task, t] == BRANCHING else following
        root = size = list_terms(mask, model)
        start_cold(batch, b, newton)
        copy(newton.beta[: starts.shape[1]], starts[size])
        fresh = following == 1
        while fresh or size > root or (following < count and size < terms.most):
            if newton.tally[1] - before > allowance and not fresh and following > 1:
                break
            if fresh:
                k = load(batch, b, terms, stack, model[:size])
                value = misfit(batch, b, stack, newton, k, math.inf)
                if legal(terms, model[:size], mask) and not repeats_smaller(
                    batch, b, terms, stack, model[:size], mask, k
                ):
                    offer(board, task, mask, value, k, True)
                copy(newton.beta[: starts.shape[1]], starts[size])
                fresh = False
            elif following == count or size >= terms.most:
                size -= 1
                mask[model[size]], following = False, model[size] + 1
            else:
                if _may_join(terms, following, mask):
                    copy(starts[size], newton.beta)
                    model[size], mask[following] = following, True
                    size, fresh = size + 1, True
                following += 1
        report[task, 0] = _leave_tasks(model, root, size, following, terms.most, rest[task])
        report[task, 1] = newton.tally[1] - before


@inlined
def _may_join(terms: Terms, t: int, mask: Flags) -> bool:
    """False if no model that adds t and later terms can be legal."""
    for link in range(terms.link_start[t], terms.link_start[t + 1]):
        other, kind = terms.links[link, 0], terms.links[link, 1]
        if (kind == NEEDS and other < t and not mask[other]) or (kind == CONFLICTS and mask[other]):
            return False
    return True


@helper
def _leave_tasks(model: Ints, root: int, size: int, following: int, most: int, rest: Ints) -> int:
    """One task for each depth at which terms are still to be tried."""
    left, count = 0, rest.shape[1]
    for depth in range(root, min(size + 1, most)):
        first = following if depth == size else model[depth] + 1
        if first < count:
            for t in range(count):
                rest[left, t] = BRANCHING if t >= first else DROPPED
            for a in range(depth):
                rest[left, model[a]] = KEPT
            left += 1
    return left
