"""Best subsets without a proof, by tabu search (Glover 1989) on a quadratic approximation of the deviance.

The information about a fitted model, the centre, is swept on that model's columns (Goodnight 1979). What each term
would add or take away can then be read off, and a step costs one more sweep, whatever the number of rows. The search
takes the best step even if it is uphill, and may not undo it for a while.

The approximation only proposes. The best models that it visits are fitted, and so is every neighbour of the centre
that is a close call. If one of them is better it becomes the centre. A Gaussian deviance is its own quadratic.

The columns must be independent, and the terms free of links.
"""

import math
from typing import NamedTuple

import numpy as np

from modelsel.arrays import Flags, Floats, Ints
from modelsel.kernels.best_models import BestModels, offer, set_cutoffs
from modelsel.kernels.compiling import helper, inlined, kernel
from modelsel.kernels.dispersion import gamma_deviance
from modelsel.kernels.fitting import CONVERGED, STATUS, WORK, deviance, estimates, start_cold
from modelsel.kernels.inputs import Batch, Terms, list_terms, share_of, width
from modelsel.kernels.likelihoods import GAMMA, GAUSSIAN, evaluate, is_binomial
from modelsel.kernels.linalg import add_scaled, aligned, column_products, copy, fill, largest, total, weighted_gram
from modelsel.kernels.stack import load
from modelsel.kernels.wald import wald
from modelsel.kernels.workspace import Workspace

_PROPOSALS = 3
_CLOSE = 0.5  # A proposal is fitted if its approximate score is no more than this above the best.
_LEAST_DOUBT = 1.1  # the factor by which a step's change in deviance may be off, however little it moves η
_NEAR_SEPARATION = 15.0  # With less binomial deviance for each coefficient, the quadratic misses better models.
_ROUNDING = 1e-9
_TENURE = 7  # steps for which a term stays where it was put


class Tabu(NamedTuple):
    """Scratch memory. A swept matrix has a row for each column of the design, and then one for its vector.

    That vector has the coefficients of the model's own columns, and the scores of the others.
    """

    centre: Floats  # swept
    moving: Floats  # swept
    flat: Floats  # the same, with its rows end to end
    pivots: Floats  # (2, columns): its diagonal, and −1 for a term of one column in the model, 1 outside it, else 0
    held: Flags  # the centre's terms
    start: Floats  # its coefficients
    columns: Ints  # 0, 1, 2 and so on
    extremes: Floats  # by column, its largest absolute value
    free_from: Ints  # by term, the first step at which it may move again
    costs: Floats  # (2, ranks). The criterion ranks models as deviance·costs[0] + costs[1] does.
    values: Floats  # (proposals,), on that scale
    proposals: Flags
    starts: Floats  # (proposals, columns)
    cutoff: Floats
    solved: Floats
    block: Floats


def new_tabu(batch: Batch, terms: Terms, ranks: int) -> Tabu:
    count, p, widest = len(terms.start) - 1, batch.x.shape[1], np.diff(terms.start).max()
    centre, moving = aligned(p + 1, p), aligned(p + 1, p)
    centre[:] = 0
    return Tabu(
        centre=centre,
        moving=moving,
        flat=moving.reshape(-1),
        pivots=np.zeros((2, p)),
        held=np.empty(count, bool),
        start=np.zeros(p),
        columns=np.arange(p),
        extremes=np.empty(p),
        free_from=np.empty(count, np.int64),
        costs=np.empty((2, ranks)),
        values=np.empty(_PROPOSALS),
        proposals=np.empty((_PROPOSALS, count), bool),
        starts=np.empty((_PROPOSALS, p)),
        cutoff=np.empty(ranks),
        solved=np.empty(p),
        block=np.empty((widest, widest)),
    )


@kernel
def search(
    batch: Batch,
    terms: Terms,
    space: Workspace,
    best_models: BestModels,
    grams: Floats,
    patience: int,
    tabu: Tabu,
    report: Ints,
) -> None:
    """Offer each task's best model by each criterion. A search ends after `patience` steps without a gain.

    `grams` has each Gaussian design's Gram matrix. `report` (tasks, 2) gets the work done, and whether the
    approximation held, which it does not about a fit that has failed or is near separation.
    """
    for task in range(len(best_models.sets)):
        b, before = best_models.sets[task], space.newton.counters[WORK]
        for j in range(0 if batch.likelihood == GAUSSIAN else len(tabu.columns)):
            tabu.extremes[j] = largest(batch.x[share_of(batch, b, batch.x), j])
        start_cold(batch, b, space.newton)
        fill(tabu.held, False)
        tabu.held[0] = True
        own, criterion = _expand(batch, terms, space, best_models, task, grams, tabu), 0
        while criterion < len(best_models.logged) and own < math.inf:
            best = best_models.masks[task, criterion, 0]
            if _elsewhere(best, tabu):
                copy(best, tabu.held)
                own = _expand(batch, terms, space, best_models, task, grams, tabu)
                continue
            _improve(batch, terms, space, best_models, task, criterion, own, patience, tabu)
            if not _elsewhere(best, tabu):
                criterion += 1
        report[task, 0], report[task, 1] = space.newton.counters[WORK] - before, own < math.inf


@helper
def _fit(batch: Batch, terms: Terms, space: Workspace, best: BestModels, task: int, cutoff: Floats) -> float:
    """Fit the workspace's mask and offer it. The fit may stop at a bound once that is above the `cutoff` by rank."""
    b = best.sets[task]
    k = load(batch, b, terms, space.stack, space.model[: list_terms(space.mask, space.model)])
    value = deviance(batch, b, space.stack, space.newton, k, cutoff[k])
    if value < cutoff[k]:
        offer(best, task, space.mask, value, k, False)
    return max(value, batch.floor[b])


@helper
def _expand(
    batch: Batch, terms: Terms, space: Workspace, best_models: BestModels, task: int, grams: Floats, tabu: Tabu
) -> float:
    """Fit the centre and sweep its information. Return its deviance, or infinity if no quadratic will do there."""
    stack, newton, _, mask, _ = space
    b, p, matrix = best_models.sets[task], len(tabu.columns), tabu.centre
    copy(tabu.held, mask)
    fill(tabu.cutoff, math.inf)
    own = _fit(batch, terms, space, best_models, task, tabu.cutoff)
    k = stack.ranks[stack.held[1]]
    if batch.likelihood == GAUSSIAN:
        x, residuals = batch.factor[share_of(batch, b, batch.factor)], stack.residuals[k]
        for j in range(p):
            copy(grams[share_of(batch, b, grams), j], matrix[j])
    elif newton.counters[STATUS] == CONVERGED and not (is_binomial(batch.likelihood) and own < _NEAR_SEPARATION * k):
        x, residuals = batch.x[share_of(batch, b, batch.x)], newton.rows[1]
        raw = evaluate(batch.likelihood, newton.alpha[0], newton.eta, batch.y[b], batch.weights[b], newton.rows)
        if batch.likelihood == GAMMA:  # Its deviance is a function of the residual deviance, so the chain rule applies.
            weight = total(batch.weights[b])
            slope = (gamma_deviance(1.001 * raw, weight) - gamma_deviance(raw, weight)) / (0.001 * raw)
            for i in range(len(residuals)):
                newton.rows[1, i], newton.rows[2, i] = slope * newton.rows[1, i], slope * newton.rows[2, i]
        weighted_gram(x, tabu.columns, newton.rows[2], 0, matrix)
        newton.counters[WORK] += len(residuals) * p * (p + 12) // 4
        for j in range(p):
            for a in range(j):
                matrix[a, j] = matrix[j, a]
    else:
        return math.inf
    beta, _ = estimates(batch, stack, newton, k)
    fill(tabu.start, 0.0)
    for a in range(k):
        _sweep(matrix, stack.columns[a])
        tabu.start[stack.columns[a]] = beta[a]
    column_products(x, tabu.columns, residuals, matrix[p])
    for a in range(k):
        matrix[p, stack.columns[a]] = beta[a]
    return own


@helper
def _sweep(matrix: Floats, j: int) -> None:
    """Put column j into the model, or take it out."""
    place = np.uint64(j)
    pivot, vector = matrix[place], matrix[-1]
    inverse = 1.0 / pivot[place]
    solved = vector[place] = vector[place] * inverse
    for a in range(len(pivot)):
        pivot[a] *= inverse
    for i in range(len(matrix) - 1):
        if i != j:
            along = matrix[i, place]
            add_scaled(-along, pivot, matrix[i])
            matrix[i, place] = -along * inverse
            vector[i] -= along * solved
    pivot[place] = inverse


@helper
def _improve(
    batch: Batch,
    terms: Terms,
    space: Workspace,
    best_models: BestModels,
    task: int,
    criterion: int,
    own: float,
    patience: int,
    tabu: Tabu,
) -> None:
    """Fit what a search from the centre proposes and, if none of that is better, the close calls next to it."""
    b, mask, best = best_models.sets[task], space.mask, best_models.masks[task, criterion, 0]
    scale, logged = best_models.scales[b, criterion], best_models.logged[criterion]
    for k in range(len(tabu.cutoff)):
        cost = best_models.penalties[b, criterion, k] / scale
        tabu.costs[0, k], tabu.costs[1, k] = (math.exp(cost), 0.0) if logged else (1.0, cost)
    size = rank = 0
    for t in range(len(mask)):
        size, rank = size + tabu.held[t], rank + tabu.held[t] * width(terms, t)
    bar, exact = _value(tabu, own, rank), batch.likelihood == GAUSSIAN
    close = 0.0 if exact else _CLOSE / scale * (bar if logged else 1.0)
    steps = _wander(terms, mask, size, rank, own, batch.floor[b], close, patience, tabu)
    space.newton.counters[WORK] += steps * len(tabu.columns) * (len(tabu.columns) + 30)

    for i in range(len(tabu.values)):
        if tabu.values[i] < bar + close and not _elsewhere(best, tabu):
            copy(tabu.proposals[i], mask)
            copy(tabu.starts[i], space.newton.beta)
            set_cutoffs(best_models, task, tabu.cutoff)
            _fit(batch, terms, space, best_models, task, tabu.cutoff)
    if exact or _elsewhere(best, tabu):
        return
    _return_to_centre(tabu)
    for t in range(1, len(mask)):
        change, reach = _change(terms, t, tabu), 0.0
        for j in range(terms.start[t], terms.start[t + 1]):
            reach += abs(tabu.start[j] if tabu.held[t] else tabu.solved[j]) * tabu.extremes[j]
        # The quadratic is the further off, the more a step moves any row's η.
        doubt = _LEAST_DOUBT + min(reach, 2.0) ** 2
        if tabu.held[t]:
            hope = _value(tabu, own + change / doubt, rank - width(terms, t))
        else:
            hope = _value(tabu, own - change * doubt, rank + width(terms, t)) if size < terms.most else math.inf
        if hope < bar:
            copy(tabu.held, mask)
            mask[t] = not mask[t]
            copy(tabu.start, space.newton.beta)
            set_cutoffs(best_models, task, tabu.cutoff)
            _fit(batch, terms, space, best_models, task, tabu.cutoff)


@helper
def _wander(
    terms: Terms, mask: Flags, size: int, rank: int, own: float, floor: float, close: float, patience: int, tabu: Tabu
) -> int:
    """Search from the centre, list the best models on the way as proposals, and return the number of steps."""
    matrix, bar = tabu.moving, _value(tabu, own, rank)
    _return_to_centre(tabu)
    copy(tabu.held, mask)
    fill(tabu.free_from, 0)
    fill(tabu.values, bar + close)
    step, last_gain, record, tenure = 0, 0, _just_below(bar), min(_TENURE, len(mask) // 3)
    while step < last_gain + patience:
        chosen, least = 0, math.inf
        for t in range(1, len(mask)):
            if mask[t] or size < terms.most:
                sign = -1 if mask[t] else 1
                trial = max(own - sign * _change(terms, t, tabu), floor)
                value = _value(tabu, trial, rank + sign * width(terms, t))
                if value < least and (step >= tabu.free_from[t] or value < record):
                    chosen, least = t, value
        if not least < record:
            chosen = _first_of_pair(terms, mask, size, rank, own, record, tabu) or chosen
        if not chosen:
            break
        sign = -1 if mask[chosen] else 1
        own = max(own - sign * _change(terms, chosen, tabu), floor)
        for j in range(terms.start[chosen], terms.start[chosen + 1]):
            _sweep(matrix, j)
        mask[chosen], step = not mask[chosen], step + 1
        size, rank = size + sign, rank + sign * width(terms, chosen)
        tabu.free_from[chosen] = step + tenure + step % 3  # A fixed tenure could settle into a cycle.
        least = _value(tabu, own, rank)
        if least < record:
            record, last_gain = _just_below(least), step
        if least < tabu.values[-1] and _differences(mask, tabu.held) > (0 if least < bar else 1):
            _propose(mask, least, tabu)
    return step


@helper
def _first_of_pair(terms: Terms, mask: Flags, size: int, rank: int, own: float, record: float, tabu: Tabu) -> int:
    """One of two terms of a single column whose moves together would beat the record, or 0 if there are none."""
    matrix, vector, diagonal, signs = tabu.moving, tabu.moving[-1], tabu.pivots[0], tabu.pivots[1]
    for t in range(1, len(mask)):
        j = terms.start[t]
        diagonal[j], signs[j] = matrix[j, j], (width(terms, t) == 1) * (1.0 - 2.0 * mask[t])
    for t in range(1, len(mask)):
        j = terms.start[t]
        sign = int(signs[j])
        if sign == 0 or size + sign > terms.most:
            continue
        ratio, inverse = vector[j] / diagonal[j], 1.0 / diagonal[j]
        after = own - sign * ratio * vector[j]
        to_drop = _allowance(tabu, record, rank + sign - 1) - after
        to_add = _allowance(tabu, record, rank + sign + 1) - after if size + sign < terms.most else -math.inf
        row, count, own_sign = matrix[j], 0, signs[j]
        signs[j] = 0.0
        for a in range(j if size < terms.most else len(signs)):  # From a full model, only a drop can come first.
            mirrored = own_sign * signs[a] * row[a]
            score, pivot = vector[a] - mirrored * ratio, diagonal[a] - mirrored * row[a] * inverse
            room = to_add if signs[a] > 0.0 else to_drop
            count += (signs[a] != 0.0) & (room * pivot + signs[a] * score * score > 0)
        signs[j] = own_sign
        if count:
            return t
    return 0


@inlined
def _allowance(tabu: Tabu, value: float, rank: int) -> float:
    """The deviance at which a model of this rank has this value."""
    if not 0 < rank < tabu.costs.shape[1]:
        return -math.inf
    return (value - tabu.costs[1, rank]) / tabu.costs[0, rank]


@inlined
def _propose(mask: Flags, value: float, tabu: Tabu) -> None:
    """Put the model at hand in its place among the proposals, unless it is there."""
    place = len(tabu.values) - 1
    for i in range(len(tabu.values)):
        if abs(tabu.values[i] - value) < _ROUNDING * abs(value) and not _differences(mask, tabu.proposals[i]):
            return
    while place > 0 and value < tabu.values[place - 1]:
        tabu.values[place] = tabu.values[place - 1]
        copy(tabu.proposals[place - 1], tabu.proposals[place])
        copy(tabu.starts[place - 1], tabu.starts[place])
        place -= 1
    tabu.values[place] = value
    copy(mask, tabu.proposals[place])
    copy(tabu.moving[-1, : len(tabu.columns)], tabu.starts[place])


@inlined
def _change(terms: Terms, t: int, tabu: Tabu) -> float:
    """By how much the quadratic falls when term t enters, or rises when it leaves."""
    stride, vector = tabu.moving.shape[1], tabu.moving[-1]
    return abs(wald(tabu.flat, stride, vector, terms.start[t], width(terms, t), tabu.solved, tabu.block))


@helper
def _return_to_centre(tabu: Tabu) -> None:
    for j in range(len(tabu.moving)):
        copy(tabu.centre[j], tabu.moving[j])


@inlined
def _value(tabu: Tabu, deviance: float, rank: int) -> float:
    return deviance * tabu.costs[0, rank] + tabu.costs[1, rank]


@inlined
def _elsewhere(best: Flags, tabu: Tabu) -> bool:
    """Whether there is a best model, and it is not the centre."""
    return best[0] and _differences(best, tabu.held) > 0


@inlined
def _just_below(value: float) -> float:
    return value * (1 - math.copysign(_ROUNDING, value))


@inlined
def _differences(mask: Flags, other: Flags) -> int:
    count = 0
    for t in range(len(mask)):
        count += mask[t] != other[t]
    return count
