"""The adaptive lasso's weights where there is no full model to take them from."""

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, special

from modelsel.models.regression import build_regression
from modelsel.selection.penalised.lasso import adaptive_sizes


@pytest.mark.parametrize("family", ["gaussian", "binomial"])
def test_a_wide_table_gets_those_of_ridge_regression(family):
    random = np.random.default_rng(0)
    x = random.normal(size=(30, 45))
    signal = 2 * x[:, 0] - x[:, 1] + random.normal(size=30)
    data = pd.DataFrame(x).add_prefix("x").assign(y=signal if family == "gaussian" else signal > 0)
    problem = build_regression("y ~ .", data).problem
    z, y = (x - x.mean(axis=0)) / x.std(axis=0), problem.y[0]
    precision = 45 * (1 if family == "gaussian" else y.var())  # The terms together vary η as much as the noise does.

    def penalised(beta):
        eta = beta[0] + z @ beta[1:]
        loss = (y - eta) ** 2 / 2 if family == "gaussian" else -special.log_expit((2 * y - 1) * eta)
        return loss.sum() + precision * beta[1:] @ beta[1:] / 2

    expected = np.abs(optimize.minimize(penalised, np.zeros(46)).x[1:])
    assert adaptive_sizes(problem, None, np.zeros(1))[0, 1:] == pytest.approx(expected, abs=2e-3)
