"""Artificial regressions with known truth."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from modelsel import options
from modelsel.display.document import counted
from modelsel.errors import OptionError
from modelsel.models.families import find_family
from modelsel.models.folding import random_folds
from modelsel.models.problem import Problem
from modelsel.models.space import Space
from modelsel.simulation.replicates import Replicates, pick_terms

MOST_COVARIATES = 20_000
MOST_CELLS = 10**8


@dataclass(frozen=True, kw_only=True)
class Scenario:
    """A way to simulate data.

    Parameters
    ----------
    family : {"gaussian", "binomial", "poisson", "negative-binomial", "gamma"}
    link : {"logit", "probit", "cloglog"}, optional
        For a binomial response.
    n, covariates : int
        The rows, and the standard normal candidates.
    correlation : float
        Covariates i and j have correlation ``correlation ** abs(i - j)``.
    effects : int
        How many covariates, at random positions, have an effect.
    effect_size : float
        Their coefficients, with random signs.
    intercept : float
    trials : int
        In each row of a binomial response.
    dispersion : float, optional
        The Gaussian variance (1); for counts the α in a variance of μ + αμ² (0 if Poisson, 0.5 if negative
        binomial); the Gamma's squared coefficient of variation (0.5); the correlation of a row's trials (0).
    """

    family: str = "gaussian"
    link: str | None = None
    n: int = 100
    covariates: int = 10
    correlation: float = 0.0
    effects: int = 1
    effect_size: float = 0.3
    intercept: float = 0.0
    trials: int = 1
    dispersion: float | None = None

    def __post_init__(self) -> None:
        store = partial(object.__setattr__, self)
        family = find_family(self.family, self.link)
        store("family", family.name)
        store("link", family.link.name)
        store("trials", options.whole("trials", self.trials, 1, MOST_CELLS if family.name == "binomial" else 1))
        if self.dispersion is not None:
            limits = (1e-12 * family.scaled, 0.99 if family.name == "binomial" else 1e6)
            store("dispersion", options.number("dispersion", self.dispersion, *limits))
        store("n", options.whole("n", self.n, 4))
        store("covariates", options.whole("covariates", self.covariates, 1, MOST_COVARIATES))
        store("correlation", options.number("correlation", self.correlation, -1, 1, strict=True))
        store("effects", options.whole("effects", self.effects, 0, self.covariates))
        store("effect_size", options.number("effect_size", self.effect_size, 0, 1e6))
        store("intercept", options.number("intercept", self.intercept, -1e6, 1e6))
        if self.n * self.trials * self.covariates > MOST_CELLS:
            raise OptionError(f"n × trials × covariates is over the limit of {MOST_CELLS:,}.")

    def __str__(self) -> str:
        extras = {"intercept": self.intercept, "trials": self.trials > 1 and self.trials, "dispersion": self.dispersion}
        extra = "".join(f", {name} {value:g}" for name, value in extras.items() if value)
        return (
            f"{find_family(self.family, self.link).title}, {counted(self.n, 'row')}, "
            f"{counted(self.covariates, 'covariate')} at correlation {self.correlation:g}, "
            f"{counted(self.effects, 'effect')} of {self.effect_size:g}{extra}"
        )


def draw_scenario(scenario: Scenario, space: Space, streams: Sequence[np.random.Generator]) -> Replicates:
    """Fresh covariates for each replicate, and on them a response with effects and one without."""
    family, n, p, count = find_family(scenario.family, scenario.link), scenario.n, scenario.covariates, len(streams)
    x, uniform = np.ones((count, 1 + p, n)), np.empty((count, 2 * p + n * scenario.trials))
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
    groups = np.repeat(np.arange(n), scenario.trials) if scenario.trials > 1 else None
    x = x if groups is None else np.take(x, groups, axis=2)
    blank = replace(Problem.plain(family, space, x, order, random_folds(order)), groups=groups)
    noise = blank.noise(family.usual_dispersion if scenario.dispersion is None else scenario.dispersion)
    y = [family.draw(random, mean, noise) for random, mean in zip(streams, family.link.mean(beta @ x), strict=True)]
    return Replicates(replace(blank, y=np.concatenate(y)), truth, {})
