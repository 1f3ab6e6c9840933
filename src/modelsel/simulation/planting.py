"""Effects planted on the user's own rows.

Everything starts from the null model, the fit with the forced terms alone, so the simulation never sees how
the real response relates to the candidates. Only a dispersion comes from the full model, since about the
null model every real effect would pass for noise.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from modelsel import options
from modelsel.arrays import Flags, Floats, Ints
from modelsel.errors import OptionError
from modelsel.models.basis import new_directions
from modelsel.models.folding import FOLDS, Resolution
from modelsel.models.general.problem import linear_part
from modelsel.models.problem import Problem
from modelsel.models.regression import Regression
from modelsel.simulation.loss import AnyLoss, EstimationLoss, PredictionLoss
from modelsel.simulation.own_rows import OwnRows, nothing_to_choose
from modelsel.simulation.replicates import pick_terms
from modelsel.simulation.truths import null_model

WEAKEST, STRONGEST = 3.0, 12.0  # standard errors: from barely detectable to plain
MOST_EFFECTS = 5
# What there is to predict is seldom a few plain effects, so for that goal there are more, down to the faintest.
TAPERING, MOST_TAPERING = (0.0, 6.0), 20


class _Directions(NamedTuple):
    """The part of a term that the forced and lower-order terms leave, as uncorrelated effects of unit variance.

    Each row of `coefficients` (directions, places) is one such effect, on the parameters at these `places`.
    """

    places: Ints
    coefficients: Floats


class Planting(OwnRows):
    """Effects of given numbers and sizes, on random terms."""

    def __init__(
        self,
        regression: Regression,
        problem: Problem,
        effects: int | Sequence[int] | None = None,
        effect_size: float | Sequence[float] | None = None,
        tapering: bool = False,
    ) -> None:
        """`problem` is the regression's own, with folds."""
        self._directions, space = _directions(problem), problem.space
        if not self._directions or space.most < 2:
            raise nothing_to_choose()
        self.null = null_model(regression.problem, problem)

        room = min(len(self._directions), space.most - 1)
        most = MOST_TAPERING if tapering else min(MOST_EFFECTS, len(self._directions) - 1)
        usual = (1, max(min(most, room), 1))
        self.counts = (
            usual
            if effects is None
            else options.span("effects", effects, lambda name, v: options.whole(name, v, 1, room))
        )
        unit = 1 / math.sqrt(self.null.information)
        weakest, strongest = TAPERING if tapering else (WEAKEST, STRONGEST)
        self.sizes = (weakest * unit, strongest * unit)
        self.errors = self.null.errors if effect_size is None else 1.0
        if effect_size is not None:
            self.sizes = options.span(
                "effect_size", effect_size, lambda name, v: options.number(name, v, 0, 1e3, strict=True)
            )

    def _truths(self, streams: Sequence[np.random.Generator]) -> tuple[Flags, Floats, Floats]:
        space, terms = self.problem.space, np.array(list(self._directions))
        uniform = np.array([random.random(2 * len(terms) + 1) for random in streams])
        places, shares, count = np.split(uniform, [len(terms), 2 * len(terms)], axis=1)
        counts = self.counts[0] + (count * (self.counts[1] - self.counts[0] + 1)).astype(int)
        wanted, priority, size = (np.zeros((len(streams), len(space)), kind) for kind in (bool, float, float))
        wanted[:, terms], priority[:, terms] = pick_terms(places, counts), places
        size[:, terms] = self.sizes[0] + shares * (self.sizes[1] - self.sizes[0])
        truth = space.complete(wanted, priority)
        size *= wanted & truth

        effect = np.array([self._effect(random, own) for random, own in zip(streams, size * self.errors, strict=True)])
        return truth, size, self.null.keep_mean(self.null.coefficients + effect)

    def _effect(self, random: np.random.Generator, size: Floats) -> Floats:
        effect = np.zeros(self.problem.parameters)
        for term in np.flatnonzero(size).tolist():
            places, coefficients = self._directions[term]
            direction = random.standard_normal(len(coefficients))
            effect[places] += (size[term] / math.sqrt(direction @ direction) * direction) @ coefficients
        return effect


def plant(
    regression: Regression,
    resolution: Resolution,
    seed: int,
    loss: AnyLoss,
    effects: int | Sequence[int] | None = None,
    effect_size: float | Sequence[float] | None = None,
    full_simulation: bool = False,
) -> Planting:
    """Replicates on a user's rows, in as much detail as the methods need, with default effects to suit the loss."""
    if isinstance(loss, EstimationLoss):
        raise OptionError("The loss 'estimate' needs a target, which study and advise take.")
    regression = replace(regression, problem=regression.problem.completed[0])
    problem = regression.problem.with_folds(resolution, FOLDS, seed)
    planting = Planting(regression, problem, effects, effect_size, tapering=isinstance(loss, PredictionLoss))
    if resolution < Resolution.OBSERVATIONS and not full_simulation:
        planting.condense(seed)
    return planting


def _directions(problem: Problem) -> dict[int, _Directions]:
    """By term that can have an effect. With several equations, each direction of its columns can enter any of them."""
    linear, equations = linear_part(problem), len(problem.equations)
    space, x = linear.space, linear.x[0]
    shares = linear.weights / (linear.weights @ x[0] ** 2)
    baseline, root = problem.parameters - equations * (len(x) - 1), np.sqrt(shares)
    directions = {}
    for term in range(1, len(space)):
        alone = space.smallest(1) | (np.arange(len(space)) == term)
        known = space.smallest(1) | space.needed(alone)
        block = x[space.start[term] : space.start[term + 1]]
        new = new_directions(block, x[np.repeat(known[0], space.widths)], shares, linear.family.aliasing)
        if len(new) and not space.too_full(alone | known)[0]:
            columns = np.flatnonzero(np.repeat((alone | known)[0], space.widths))[1:]  # They are all centred.
            coefficients = np.linalg.lstsq((x[columns] * root).T, (new * root).T)[0].T
            places = baseline + (equations * (columns[:, None] - 1) + np.arange(equations)).ravel()
            directions[term] = _Directions(places, np.kron(coefficients, np.eye(equations)))
    return directions
