import math

import numpy as np
import pytest
from scipy import special, stats

import modelsel as ms


@pytest.fixture(scope="session")
def pima():
    return ms.example("pima")


@pytest.fixture(scope="session")
def cement():
    return ms.example("cement")


@pytest.fixture(scope="session")
def goals():
    """Green and Hastie's two models, whose log evidences are −2105.50038 and −2106.38176."""
    table = ms.example("goals")
    y, matches = table["goals"].to_numpy(), table["matches"].to_numpy()
    constant, mean = -matches @ special.gammaln(y + 1), stats.gamma(25, scale=0.1)

    def poisson(theta):
        return constant + (matches @ y) * math.log(theta[0]) - 1140 * theta[0]

    def negative_binomial(theta):
        mean, kappa = theta[:, :1], theta[:, 1:]
        rising = np.log1p(kappa * np.maximum(y - 1, 0)).cumsum(axis=1)
        return constant + (rising + y * np.log(mean) - (y + 1 / kappa) * np.log1p(kappa * mean)) @ matches

    return [
        ms.BayesModel(name="poisson", priors={"mean": mean}, log_likelihood=poisson),
        ms.BayesModel("spread", {"mean": mean, "kappa": stats.expon(scale=0.1)}, negative_binomial, vectorised=True),
    ]
