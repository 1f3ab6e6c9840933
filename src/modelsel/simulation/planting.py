"""Effects planted on the user's own rows.

Everything starts from the baseline, the fit with the forced terms alone, so the simulation never sees how
the real response relates to the candidates. Only a dispersion comes from the full model, since about the
baseline every real effect would pass for noise.
"""

import math
from collections.abc import Sequence

import numpy as np

from modelsel import options
from modelsel.errors import DataError, OptionError
from modelsel.kernels.compiling import Flags, Floats
from modelsel.models.basis import new_directions
from modelsel.models.estimates import finite_coefficients
from modelsel.models.fits import fit, reference_fit
from modelsel.models.folding import FOLDS, Detail, with_folds
from modelsel.models.problem import Problem
from modelsel.models.regression import Regression
from modelsel.models.spread import moment_dispersion
from modelsel.simulation.ballast import Ballast, can_pool
from modelsel.simulation.condensing import condense, worth_condensing
from modelsel.simulation.loss import AnyLoss, EstimationLoss, PredictionLoss
from modelsel.simulation.replicates import Replicates, pick_terms
from modelsel.simulation.responses import respond, shift_to_mean

WEAKEST, STRONGEST = 3.0, 12.0  # standard errors: from barely detectable to plain
MOST_EFFECTS = 5
GROUPS = ("few effects", "many effects", "weak effects", "strong effects")
# What there is to predict is seldom a few plain effects, so for that goal there are more, down to the faintest.
TAPERING, MOST_TAPERING = (0.0, 6.0), 20

_PROBES = 16  # replicates on which condensed rows are checked


class Planting:
    """Draws replicates on one design.

    Attributes
    ----------
    information : the baseline's information on a covariate of unit variance.
    dispersion : that of the simulated responses.
    counts, sizes : the least and the greatest number of effects, and size of one.
    directions : by term that can have an effect, its part (rank, rows) that the forced and lower-order
        terms leave, with unit variance.
    ballast : what completes the rows, if they were condensed.
    """

    def __init__(
        self,
        regression: Regression,
        problem: Problem,
        effects: int | Sequence[int] | None = None,
        effect_size: float | Sequence[float] | None = None,
        tapering: bool = False,
    ) -> None:
        """`problem` is the regression's own, with folds."""
        self.problem, family, space, rows = problem, problem.family, problem.space, regression.problem
        self.directions = _directions(problem)
        self.ballast: Ballast | None = None
        if not self.directions or space.most < 2:
            raise DataError("There is nothing to choose: no candidate term can enter a model.")
        # No Gaussian method is affected by the forced terms' part of the response, or by its scale.
        beta = finite_coefficients(rows, fit(rows.batch, space, space.smallest(1))) * (not family.gaussian)
        self._baseline = problem.eta(beta)[0]
        self.dispersion = 1.0 if family.gaussian else moment_dispersion(rows, reference_fit(rows))
        self.information = _information(rows, rows.eta(beta)[0], self.dispersion)

        room = min(len(self.directions), space.most - 1)
        most = MOST_TAPERING if tapering else min(MOST_EFFECTS, len(self.directions) - 1)
        usual = (1, max(min(most, room), 1))
        self.counts = (
            usual
            if effects is None
            else options.span("effects", effects, lambda name, v: options.whole(name, v, 1, room))
        )
        unit = 1 / math.sqrt(self.information)
        weakest, strongest = TAPERING if tapering else (WEAKEST, STRONGEST)
        self.sizes = (weakest * unit, strongest * unit)
        if effect_size is not None:
            self.sizes = options.span(
                "effect_size", effect_size, lambda name, v: options.number(name, v, 0, 1e3, strict=True)
            )

    def __call__(self, streams: Sequence[np.random.Generator]) -> Replicates:
        truth, size, planted = self._plant(streams)
        eta = np.stack([planted, np.broadcast_to(self._baseline, planted.shape)], axis=1)
        if self.ballast:
            drawn, eta = self.ballast.respond(eta, streams)
        else:
            drawn = respond(self.problem, eta, self.dispersion, streams)
        return Replicates(drawn, truth, eta.reshape(len(drawn), -1), self.dispersion, self._groups(size))

    def condense(self, seed: int) -> None:
        """Move to a few rows that each stand for many, if there are any that do so faithfully."""
        if not (can_pool(self.problem) and worth_condensing(self.problem)):
            return
        random = np.random.default_rng([seed, _PROBES])
        etas = np.vstack([self._baseline, self._plant([random] * _PROBES)[2]])
        if (condensed := condense(self.problem, etas, self.dispersion, random)) is None:
            return
        problem, rows = condensed
        if (ballast := Ballast(problem, self._baseline[rows], self.dispersion)).normal:
            self.problem, self._baseline, self.ballast = problem, self._baseline[rows], ballast
            self.directions = {term: own[:, rows] for term, own in self.directions.items()}

    @property
    def condensation(self) -> str:
        """What `condense` did, as the predicate of a sentence."""
        rows = len(self.problem.counts)
        return f"runs on {rows:,} condensed rows that carry the information of your {self.problem.n:,}"

    def _plant(self, streams: Sequence[np.random.Generator]) -> tuple[Flags, Floats, Floats]:
        """Each replicate's true terms, the sizes of their effects, and its linear predictor."""
        space, terms = self.problem.space, np.array(list(self.directions))
        uniform = np.array([random.random(2 * len(terms) + 1) for random in streams])
        places, shares, count = np.split(uniform, [len(terms), 2 * len(terms)], axis=1)
        counts = self.counts[0] + (count * (self.counts[1] - self.counts[0] + 1)).astype(int)
        wanted, priority, size = (np.zeros((len(streams), len(space)), kind) for kind in (bool, float, float))
        wanted[:, terms], priority[:, terms] = pick_terms(places, counts), places
        size[:, terms] = self.sizes[0] + shares * (self.sizes[1] - self.sizes[0])
        truth = space.complete(wanted, priority)
        size *= wanted & truth

        effect = np.array([self._effect(random, own) for random, own in zip(streams, size, strict=True)])
        return truth, size, self._keep_mean(self._baseline + effect)

    def _effect(self, random: np.random.Generator, size: Floats) -> Floats:
        effect = np.zeros(len(self._baseline))
        for term in np.flatnonzero(size).tolist():
            direction = random.standard_normal(len(self.directions[term]))
            effect += (size[term] / math.sqrt(direction @ direction) * direction) @ self.directions[term]
        return effect

    def _keep_mean(self, eta: Floats) -> Floats:
        """Shift each linear predictor to keep the baseline's mean response."""
        family, shares = self.problem.family, self.problem.weights / self.problem.weights.sum()
        if family.gaussian:
            return eta
        return eta + shift_to_mean(family.link, eta, family.link.mean(self._baseline) @ shares, shares)[:, None]

    def _groups(self, size: Floats) -> dict[str, Flags]:
        count, groups = np.count_nonzero(size, axis=1), dict[str, Flags]()
        if self.counts[0] < self.counts[1]:
            few = count < (self.counts[0] + self.counts[1]) / 2
            groups |= zip(GROUPS[:2], (few, ~few), strict=True)
        if self.sizes[0] < self.sizes[1]:
            weak = size.sum(axis=1) < count * sum(self.sizes) / 2
            groups |= zip(GROUPS[2:], (weak, ~weak), strict=True)
        return groups


def plant(
    regression: Regression,
    detail: Detail,
    seed: int,
    loss: AnyLoss,
    effects: int | Sequence[int] | None = None,
    effect_size: float | Sequence[float] | None = None,
    full_simulation: bool = False,
) -> Planting:
    """Replicates on a user's rows, in as much detail as the methods need, with default effects to suit the loss."""
    if isinstance(loss, EstimationLoss):
        raise OptionError("The loss 'estimate' needs the target of a study. On your own rows, use focus.")
    problem = with_folds(regression.problem, detail, FOLDS, seed)
    planting = Planting(regression, problem, effects, effect_size, tapering=isinstance(loss, PredictionLoss))
    if detail < Detail.OBSERVATIONS and not full_simulation:
        planting.condense(seed)
    return planting


def _information(rows: Problem, eta: Floats, dispersion: float) -> float:
    family, trials = rows.family, np.ones(len(eta)) if rows.groups is None else rows.counts
    each = family.information(eta) / family.inflation(family.link.mean(eta), trials, dispersion)
    if family.scaled:
        return float(rows.weights @ each)
    # Weights do not change how a count varies, so unequal ones only waste information.
    return float((rows.weights @ each) ** 2 / (rows.weights**2 / rows.counts @ each))


def _directions(problem: Problem) -> dict[int, Floats]:
    space, x = problem.space, problem.x[0]
    shares = problem.weights / (problem.weights @ x[0] ** 2)
    directions = {}
    for term in range(1, len(space)):
        alone = space.smallest(1) | (np.arange(len(space)) == term)
        known = space.smallest(1) | space.needed(alone)
        block = x[space.start[term] : space.start[term + 1]]
        new = new_directions(block, x[np.repeat(known[0], space.widths)], shares, problem.family.aliasing)
        if len(new) and not space.too_full(alone | known)[0]:
            directions[term] = new
    return directions
