"""Artificial regressions with known truth."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from modelsel import options
from modelsel.display.document import counted
from modelsel.errors import OptionError
from modelsel.models.families import FAMILIES
from modelsel.models.problem import Problem, random_folds
from modelsel.models.space import Space
from modelsel.simulation.replicates import Replicates, pick_terms

MOST_COVARIATES = 20_000
MOST_CELLS = 10**8


@dataclass(frozen=True, kw_only=True)
class Scenario:
    """A way to simulate data.

    Parameters
    ----------
    family : {"gaussian", "binomial"}
        Gaussian noise has unit variance.
    n, covariates : int
        The rows, and the standard normal candidates.
    correlation : float
        Covariates i and j have correlation ``correlation ** abs(i - j)``.
    effects : int
        How many covariates, at random positions, have an effect.
    effect_size : float
        Their coefficients, with random signs.
    intercept : float
    """

    family: str = "gaussian"
    n: int = 100
    covariates: int = 10
    correlation: float = 0.0
    effects: int = 1
    effect_size: float = 0.3
    intercept: float = 0.0

    def __post_init__(self) -> None:
        store = partial(object.__setattr__, self)
        store("family", options.lookup("family", self.family, FAMILIES).name)
        store("n", options.whole("n", self.n, 4))
        store("covariates", options.whole("covariates", self.covariates, 1, MOST_COVARIATES))
        store("correlation", options.number("correlation", self.correlation, -1, 1, strict=True))
        store("effects", options.whole("effects", self.effects, 0, self.covariates))
        store("effect_size", options.number("effect_size", self.effect_size, 0, 1e6))
        store("intercept", options.number("intercept", self.intercept, -1e6, 1e6))
        if self.n * self.covariates > MOST_CELLS:
            raise OptionError(f"n × covariates is {self.n * self.covariates:,}, over the limit of {MOST_CELLS:,}.")

    def __str__(self) -> str:
        intercept = f", intercept {self.intercept:g}" if self.intercept else ""
        return (
            f"{FAMILIES[self.family].title}, {counted(self.n, 'row')}, {counted(self.covariates, 'covariate')} at "
            f"correlation {self.correlation:g}, {counted(self.effects, 'effect')} of {self.effect_size:g}{intercept}"
        )


def draw_scenario(scenario: Scenario, space: Space, streams: Sequence[np.random.Generator]) -> Replicates:
    """Fresh covariates for each replicate, and on them a response with effects and one without."""
    family, n, p, count = FAMILIES[scenario.family], scenario.n, scenario.covariates, len(streams)
    x, uniform = np.ones((count, 1 + p, n)), np.empty((count, 2 * p + n))
    for i, random in enumerate(streams):
        random.standard_normal(out=x[i, 1:])
        random.random(out=uniform[i])
    for j in range(2, 1 + p if scenario.correlation else 0):
        x[:, j] = scenario.correlation * x[:, j - 1] + math.sqrt(1 - scenario.correlation**2) * x[:, j]

    places, signs, order = np.split(uniform, [p, 2 * p], axis=1)
    truth = np.column_stack([np.ones(count, bool), pick_terms(places, scenario.effects)])
    beta = np.zeros((count, 2, 1 + p))
    beta[:, :, 0] = scenario.intercept
    beta[:, 0, 1:] = truth[:, 1:] * np.copysign(scenario.effect_size, signs - 0.5)
    y = np.concatenate([family.draw(random, mean) for random, mean in zip(streams, family.mean(beta @ x), strict=True)])
    return Replicates(Problem(family, space, x, y, np.ones(n), np.zeros(n), random_folds(order), n), truth, {})
