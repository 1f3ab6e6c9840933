"""Which terms can matter to a target, where the columns number half the rows or more.

The full model is then too noisy to judge biases from, if it exists, and among so many models some always match its
noise. So the wide model has only the target's own terms, those that predict them, and those that are likely to predict
the response. Every ranked model has the clear predictors, and none has those that are merely likely, so FIC chooses
among the terms that bear on the target. The predictors are found by score tests that only
generalised linear models have.
"""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import special

from modelsel.arrays import Flags, Floats
from modelsel.errors import DataError
from modelsel.models.fits import without_idle_terms
from modelsel.models.general.problem import linear_part
from modelsel.models.glm.forward import Relatives, predictors
from modelsel.models.glm.overdispersion import factorial
from modelsel.models.glm.problem import GLMProblem
from modelsel.models.problem import Problem


class Screened(NamedTuple):
    """Masks of the wide model's terms, of those that the ranked models may have, and of those that they all have."""

    wide: Flags
    candidates: Flags
    kept: Flags


def crowded(problem: Problem) -> bool:
    """Whether the columns number half the rows or more, other than in a factorial table."""
    columns = problem.parameters
    return 2 * (columns - 1) >= problem.n and columns > problem.space.widths[0] and not factorial(linear_part(problem))


def saturated(problem: Problem) -> bool:
    """Whether the full model of the first data set has no residual degrees of freedom."""
    every = problem.full_model
    return problem.parameters >= problem.n and problem.added_ranks(every).sum() >= problem.n


def screenable(problem: Problem) -> GLMProblem:
    """A crowded problem, unless its terms cannot be screened."""
    if not isinstance(problem := problem.completed[0], GLMProblem):
        raise DataError(
            f"The full model has {problem.parameters:,} parameters for {problem.n:,} observations, and only the terms "
            f"of a generalised linear model can be screened, not those of {problem.description.title}. Remove terms, "
            "or judge from the full model with search='exhaustive' if it has fewer parameters than observations."
        )
    return problem


def screen(batch: Problem, gradient: Floats, b: int = 0) -> Screened:
    """For data set b, and the gradients (quantities, columns) of a target."""
    problem = screenable(batch)
    if len(problem) > 1:
        problem = replace(problem, x=problem.x[problem.designs(np.array([b]))], y=problem.y[b, None], folds=None)
    space, (clear, likely) = problem.space, predictors(problem)
    room = float(min(problem.n, len(problem.counts)) - likely @ space.widths) / 4
    own = _own_terms(problem, gradient, room)
    related = (own | Relatives(problem).of(own, room))[None]
    related |= space.needed(related)
    # Where the space has no room for all the clear predictors, the strongest come first.
    kept = space.complete(clear[None], -problem.fit(clear[None], wald=True).wald)
    return Screened(related[0] | likely, related[0] | clear, without_idle_terms(problem, kept)[0])


def _own_terms(problem: GLMProblem, gradient: Floats, room: float) -> Flags:
    """The terms that the target depends on far more than on most, the first of them with up to `room` columns."""
    space = problem.space
    sizes = space.by_term((gradient**2).sum(axis=0)) / np.maximum(space.widths, 1)
    sizes[0] = 0
    # At an ordinary row the sizes vary as squared normals do, and the largest is below this.
    bar = np.median(sizes) / special.chdtri(1, 0.5) * 2 * math.log(len(space)) + 1e-12 * sizes.max()
    order, own = np.argsort(-sizes, kind="stable"), np.zeros(len(space), bool)
    own[order] = (sizes[order] > bar) & (space.widths[order].cumsum() <= max(room, space.widths[order[0]]))
    return own
