"""Response distributions and their links."""

import math
from abc import ABC, abstractmethod

import numpy as np

from modelsel.kernels import likelihoods
from modelsel.kernels.compiling import Floats


class Family(ABC):
    """What the verbs need to know of a distribution. Its likelihood is in `kernels.likelihoods`."""

    name: str
    title: str
    likelihood: int
    ratio: str | None = None  # what exp(effect) is called
    dispersions = 0  # how many it estimates, which count in k
    aliasing = 1e-7  # Newton's method works on the Hessian, which squares the condition number.

    @property
    def gaussian(self) -> bool:
        return self.likelihood == likelihoods.GAUSSIAN

    @abstractmethod
    def link(self, mean: Floats) -> Floats:
        """η as a function of the mean."""

    @abstractmethod
    def mean(self, eta: Floats) -> Floats:
        """The mean as a function of η."""

    @abstractmethod
    def slope(self, eta: Floats) -> Floats:
        """∂mean/∂η."""

    @abstractmethod
    def information(self, eta: Floats) -> Floats:
        """The Fisher information that one row has on its η."""

    @abstractmethod
    def draw(self, random: np.random.Generator, mean: Floats) -> Floats:
        """One response for each mean."""

    @abstractmethod
    def loglik(self, misfit: Floats, n: int) -> Floats:
        """The full log-likelihood, as R's `logLik` gives it, from the kernels' misfit."""


class Gaussian(Family):
    name, title = "gaussian", "Gaussian regression"
    likelihood, dispersions, aliasing = likelihoods.GAUSSIAN, 1, 1e-9

    def link(self, mean: Floats) -> Floats:
        return mean

    def mean(self, eta: Floats) -> Floats:
        return eta

    def slope(self, eta: Floats) -> Floats:
        return np.ones_like(eta)

    def information(self, eta: Floats) -> Floats:
        return np.ones_like(eta)

    def draw(self, random: np.random.Generator, mean: Floats) -> Floats:
        return mean + random.standard_normal(mean.shape)

    def loglik(self, misfit: Floats, n: int) -> Floats:
        return -n / 2 * (np.log(2 * math.pi * misfit / n) + 1)


class Logistic(Family):
    name, title, ratio = "binomial", "logistic regression", "odds ratio"
    likelihood = likelihoods.LOGIT

    def link(self, mean: Floats) -> Floats:
        return np.log(mean / (1 - mean))

    def mean(self, eta: Floats) -> Floats:
        return 1 / (1 + np.exp(np.minimum(-eta, 700)))

    def slope(self, eta: Floats) -> Floats:
        odds = np.exp(-np.minimum(np.abs(eta), 700))
        return odds / (1 + odds) ** 2

    def information(self, eta: Floats) -> Floats:
        return self.slope(eta)

    def draw(self, random: np.random.Generator, mean: Floats) -> Floats:
        return (random.random(mean.shape) < mean).astype(float)

    def loglik(self, misfit: Floats, n: int) -> Floats:
        return -misfit / 2


GAUSSIAN, LOGISTIC = Gaussian(), Logistic()
FAMILIES: dict[str, Family] = {"gaussian": GAUSSIAN, "binomial": LOGISTIC, "logistic": LOGISTIC}
