"""Searches for a criterion that has to look at each model's fit to the rows, and so has no bound."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import special

from modelsel.arrays import Flags, Floats
from modelsel.display.progress import Progress
from modelsel.errors import OptionError
from modelsel.kernels.best_models import GRID
from modelsel.models.criteria import Scored
from modelsel.models.fits import legal, without_idle_terms
from modelsel.models.folding import FOLDS, Resolution
from modelsel.models.problem import Problem
from modelsel.selection.search.subsets import SLICE
from modelsel.threads import Pool, chunks

_MOST_MODELS = 2**22


class Ranked(NamedTuple):
    """Models, best first, with the criterion's own scores, and with weights if every model is among them."""

    masks: Flags
    scores: Floats
    weights: Floats
    exact: bool


def rank_models(
    problem: Problem, b: int, criterion: Scored, search: str, budget: float, pool: Pool, progress: Progress | None
) -> Ranked:
    """Score every model of one data set if that is asked for or affordable, and otherwise search by steps."""
    space, rows = problem.space, problem.x.shape[2]
    rank = min(problem.parameters, rows) / 2 + 1
    fits = _fits_in_a_score(problem, criterion)
    work = (
        2 * fits * problem.fit_work(rank)
        + 10 * rows * rank * (1 + rank * (criterion.resolution > Resolution.FOLDS))
        + 10**5
        + (problem.step_work(rank) if criterion.resolution == Resolution.FITS else 0)
    )
    if search == "branch-and-bound":
        raise OptionError(f"{criterion.name} has no bound for a branch-and-bound search. Use search='auto'.")
    allowed = {"exhaustive": 20 * budget, "auto": budget / 2}.get(search, 0)
    every = space.models(min(allowed / work, _MOST_MODELS))
    if every is None and search == "exhaustive":
        raise OptionError(
            f"There are too many models to score each by {criterion.name}. Use search='auto' or max_terms."
        )

    def score(masks: Flags) -> tuple[Flags, Floats]:
        masks, parts = _eligible(problem, b, masks), []
        for part in pool.map(
            lambda c: _score(problem, b, criterion, masks[c]), chunks(0, len(masks), max(SLICE / work, 16))
        ):
            parts.append(part)
            if progress and every is not None:
                progress.reach(sum(map(len, parts)) / len(masks))
        return masks, np.concatenate([np.empty((0, 2)), *parts])

    masks, values = score(every) if every is not None else _by_steps(problem, b, search, score)
    order = _best_first(masks, values[:, 1])
    order = order[np.isfinite(values[order, 1])]
    totalled = every is not None and criterion.penalty and len(order)
    weights = special.softmax(-values[order, 1] / 2) if totalled else np.full(len(order), np.nan)
    return Ranked(masks[order], values[order, 0], weights, every is not None)


def _fits_in_a_score(problem: Problem, criterion: Scored) -> int:
    if criterion.penalty:
        return 1
    if criterion.resolution == Resolution.FOLDS:
        return FOLDS
    return 1 if problem.least_squares else problem.x.shape[2]  # Gaussian leave-one-out has a closed form.


def _eligible(problem: Problem, b: int, masks: Flags) -> Flags:
    space = problem.space
    masks = masks[~space.too_full(masks)]
    sets = np.full(len(masks), b)
    spare = problem.added_ranks(masks, sets).sum(axis=1) <= problem.n - problem.dispersions
    return masks[spare & legal(problem, masks, sets)]


def _score(problem: Problem, b: int, criterion: Scored, masks: Flags) -> Floats:
    """(models, 2): the criterion's own score, and the number to minimise, on the scale of −2ℓ."""
    with np.errstate(all="ignore"):
        own = criterion.score(problem, b, masks)
        measure = problem.fit(masks, np.full(len(masks), b)).deviance if criterion.penalty else own
        whole = problem.total * np.log(np.maximum(measure, 1e-25)) if problem.scaled else measure
    return np.column_stack([own, whole + own if criterion.penalty else whole])


def _by_steps(
    problem: Problem, b: int, search: str, score: Callable[[Flags], tuple[Flags, Floats]]
) -> tuple[Flags, Floats]:
    """The models seen on the way to one that no single step improves."""
    space = problem.space
    model = space.smallest(1)
    if search == "backward":
        model = without_idle_terms(problem, space.complete(~model, np.arange(len(space))[None]), np.array([b]))
    masks, values = score(model)
    while True:
        moves = np.flatnonzero((model[0] & (search != "forward")) | (~model[0] & (search != "backward")))
        seen = {mask.tobytes() for mask in masks}
        around = model ^ (moves[moves > 0, None] == np.arange(len(space)))
        new = score(around[[mask.tobytes() not in seen for mask in around]])
        masks, values = np.concatenate([masks, new[0]]), np.concatenate([values, new[1]])
        best = masks[_best_first(masks, values[:, 1])[:1]]
        if not len(best) or (best == model).all():
            return masks, values
        model = best


def _best_first(masks: Flags, values: Floats) -> np.ndarray:
    """A tie goes to the model with fewer terms, and then to the earlier terms."""
    return np.lexsort((*~masks.T[::-1], masks.sum(axis=1), np.floor(np.minimum(values, 1e300) / GRID)))
