"""Firth's estimates with few rows to a column, where Newton's method finishes them."""

import numpy as np
import pytest

from modelsel.models.glm import firth
from modelsel.models.glm.families import FAMILIES
from modelsel.models.glm.problem import GLMProblem
from modelsel.models.space import Space


@pytest.mark.parametrize("name", ["binomial", "probit", "cloglog"])
def test_newton_reaches_the_maximum_of_scoring_in_fewer_steps(random, monkeypatch, name):
    x = random.normal(size=(1, 16, 90))
    x[:, 0] = 1
    problem = GLMProblem.plain(FAMILIES[name], Space.of([1] * 16), x, 1.0 * (x[:, 1:].sum(axis=1) > 0))
    fits, step, steps = problem.fit(np.ones((1, 16), bool)), firth._firth_step, []
    monkeypatch.setattr(firth, "_firth_step", lambda *arguments: steps.append(1) or step(*arguments))
    quick, count = problem.finite_coefficients(fits), len(steps)
    monkeypatch.setattr(firth, "_NEAR", 0)
    np.testing.assert_allclose(quick, problem.finite_coefficients(fits), atol=1e-5)
    assert 2 * count < len(steps) - count
