"""The errors of a mixed model's estimates and predictions of counts."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import modelsel as ms
from modelsel.models.regression import build_regression

FORMULA = "y ~ b + (1 | g)"


def counts(random, groups, size, mean, sd, alpha=1e-9):
    g = np.arange(groups).repeat(size)
    means = mean * np.exp(sd * stats.zscore(random.normal(size=groups)))[g]
    y = random.poisson(random.gamma(1 / alpha, means * alpha))
    return pd.DataFrame({"g": [f"g{code}" for code in g], "b": g % 2, "w": np.tile([0, 1], len(g) // 2), "y": y})


def test_a_count_in_a_new_group_is_about_lognormal_with_the_coefficients_doubt(random):
    data = counts(random, 10, 4, 2000, 0.3)
    averaged = ms.average(FORMULA, data, family="poisson", workers=1)
    new, means = pd.DataFrame({"g": "new", "b": [0.5, 6]}), data.groupby("g")[["b", "y"]].mean()
    found = averaged.predict(new, observation=True)
    squares = np.polyfit(means["b"], np.log(means["y"]), 1, full=True)[1][0]
    variance = squares / 10 + squares / 8 * (1 / 10 + (new["b"] - 0.5) ** 2 / 2.5)
    assert list(np.log(found["upper"] / found["lower"])) == pytest.approx(list(2 * 1.96 * np.sqrt(variance)), rel=0.1)


def test_a_known_groups_mean_count_has_the_error_of_its_own_rows(random):
    data = counts(random, 10, 4, 200, 1)
    found = ms.average(FORMULA, data, family="poisson", keep=".", workers=1).predict(data[::4])
    assert found["se"].to_numpy() == pytest.approx(np.sqrt(data.groupby("g")["y"].mean() / 4).to_numpy(), rel=0.05)


def test_an_estimated_overdispersion_costs_degrees_of_freedom(random):
    data = counts(random, 8, 4, 200, 1, alpha=0.1)
    effects = build_regression("y ~ w + (1 | g)", data, family="poisson").problem.design_effects(0)
    assert effects.df[1] == pytest.approx(32 - 8 - 1, abs=3)


def test_large_counts_give_the_t_interval_of_the_groups_log_means(random):
    data = counts(random, 10, 4, 2000, 0.3)
    means = data.groupby("g")[["b", "y"]].mean()
    fit = stats.linregress(means["b"], np.log(means["y"]))
    found = ms.average(FORMULA, data, family="poisson", workers=1).coefficients.loc["b", ["lower", "upper"]]
    assert list(found) == pytest.approx(stats.t(8, fit.slope, fit.stderr).interval(0.95), abs=0.01)
