"""Effects planted on the user's own rows.

Everything starts from the baseline, the fit with the forced terms alone, so the simulation never sees how
the real response relates to the candidates.
"""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from modelsel import options
from modelsel.errors import DataError
from modelsel.kernels.compiling import Flags, Floats, Ints
from modelsel.models.basis import new_directions
from modelsel.models.estimates import estimate
from modelsel.models.problem import random_folds
from modelsel.models.regression import Regression
from modelsel.simulation.replicates import Replicates, pick_terms

WEAKEST, STRONGEST = 3.0, 12.0  # standard errors: from barely detectable to plain
MOST_EFFECTS = 5


class Planting:
    """Draws replicates on one design.

    Attributes
    ----------
    information : the baseline's information on a covariate of unit variance.
    counts, sizes : the least and the greatest number of effects, and size of one.
    directions : by term that can have an effect, its part (rank, rows) that the forced and lower-order
        terms leave, with unit variance.
    """

    def __init__(
        self,
        regression: Regression,
        effects: int | Sequence[int] | None,
        effect_size: float | Sequence[float] | None,
    ) -> None:
        problem = self.problem = regression.problem
        family, space, rows = problem.family, problem.space, regression.rows
        self.directions = _directions(regression)
        if not self.directions or space.most < 2:
            raise DataError("There is nothing to choose: no candidate term can enter a model.")
        baseline = estimate(regression, space.smallest(1)[0]).eta + rows.offset
        self.information = float(rows.weights @ family.information(baseline))
        # No Gaussian method is affected by the forced terms' part of the response, or by its scale.
        self._baseline = np.zeros(problem.x.shape[2]) if family.gaussian else baseline
        self._fold_sizes = None if problem is rows else np.bincount(rows.folds[0])

        room = min(len(self.directions), space.most - 1)
        usual = (1, max(min(MOST_EFFECTS, len(self.directions) - 1, room), 1))
        self.counts = (
            usual
            if effects is None
            else options.span("effects", effects, lambda name, v: options.whole(name, v, 1, room))
        )
        unit = 1 / math.sqrt(self.information)
        self.sizes = (WEAKEST * unit, STRONGEST * unit)
        if effect_size is not None:
            self.sizes = options.span(
                "effect_size", effect_size, lambda name, v: options.number(name, v, 0, 1e3, strict=True)
            )

    def __call__(self, streams: Sequence[np.random.Generator]) -> Replicates:
        problem, space, terms = self.problem, self.problem.space, np.array(list(self.directions))
        uniform = np.array([random.random(2 * len(terms) + 1) for random in streams])
        places, shares, count = np.split(uniform, [len(terms), 2 * len(terms)], axis=1)
        counts = self.counts[0] + (count * (self.counts[1] - self.counts[0] + 1)).astype(int)
        wanted, priority, size = (np.zeros((len(streams), len(space)), kind) for kind in (bool, float, float))
        wanted[:, terms], priority[:, terms] = pick_terms(places, counts), places
        size[:, terms] = self.sizes[0] + shares * (self.sizes[1] - self.sizes[0])
        truth = space.complete(wanted, priority)
        size *= wanted & truth

        effect = np.array([self._effect(random, own) for random, own in zip(streams, size, strict=True)])
        eta = np.stack(
            [self._keep_mean(self._baseline + effect), np.broadcast_to(self._baseline, effect.shape)], axis=1
        )
        responses, folds = zip(*map(self._respond, streams, problem.family.mean(eta)), strict=True)
        drawn = replace(problem, y=np.concatenate(responses), folds=np.array(folds), magnitude=1.0)
        return Replicates(drawn, truth, self._groups(size))

    def _effect(self, random: np.random.Generator, size: Floats) -> Floats:
        effect = np.zeros(len(self._baseline))
        for term in np.flatnonzero(size).tolist():
            direction = random.standard_normal(len(self.directions[term]))
            effect += (size[term] / math.sqrt(direction @ direction) * direction) @ self.directions[term]
        return effect

    def _keep_mean(self, eta: Floats) -> Floats:
        """Shift each linear predictor to keep the baseline's mean response, by damped Newton steps."""
        family, weights = self.problem.family, self.problem.weights
        wanted = family.mean(self._baseline) @ weights
        for attempt in range(0 if family.gaussian else 100):
            shift = (wanted - family.mean(eta) @ weights) / (family.slope(eta) @ weights)
            reach = 4 * 0.9**attempt
            eta = eta + np.clip(shift, -reach, reach)[:, None]
            if np.abs(shift).max() < 1e-3:
                break
        return eta

    def _respond(self, random: np.random.Generator, mean: Floats) -> tuple[Floats, Ints]:
        """Two responses and their folds."""
        y = self.problem.family.draw(random, mean)
        if self._fold_sizes is None:
            return y, random_folds(random.random(y.shape[1:]))
        # On compressed rows the folds are fixed, and the last row of each holds its residual length.
        columns = self.problem.x.shape[1]
        y[:, columns :: columns + 1] = np.sqrt(random.chisquare(self._fold_sizes - columns, (2, len(self._fold_sizes))))
        return y, self.problem.folds[0]

    def _groups(self, size: Floats) -> dict[str, Flags]:
        count, groups = np.count_nonzero(size, axis=1), dict[str, Flags]()
        if self.counts[0] < self.counts[1]:
            few = count < (self.counts[0] + self.counts[1]) / 2
            groups |= {"few effects": few, "many effects": ~few}
        if self.sizes[0] < self.sizes[1]:
            weak = size.sum(axis=1) < count * sum(self.sizes) / 2
            groups |= {"weak effects": weak, "strong effects": ~weak}
        return groups


def _directions(regression: Regression) -> dict[int, Floats]:
    problem = regression.problem
    space, x = problem.space, problem.x[0]
    shares = problem.weights / (problem.weights @ x[0] ** 2)
    directions = {}
    for term in range(1, len(space)):
        alone = space.smallest(1) | (np.arange(len(space)) == term)
        known = space.smallest(1) | space.needed(alone)
        block = x[space.start[term] : space.start[term + 1]]
        new = new_directions(block, x[np.repeat(known[0], space.widths)], shares, problem.family.aliasing)
        if len(new) and (alone | known).sum() <= space.most:
            directions[term] = new
    return directions
