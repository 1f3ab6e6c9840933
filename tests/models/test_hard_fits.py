"""Likelihoods with several maxima, or with almost no curvature."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats

import modelsel as ms


@pytest.mark.parametrize("large", [300, 10_000])
@pytest.mark.parametrize("theta", [1, 1000])
def test_one_closely_fitted_count_does_not_hide_overdispersion(random, large, theta):
    y = np.append(large, random.negative_binomial(theta, theta / (theta + 3), 40))
    data = pd.DataFrame({"y": y, "own": np.arange(41) == 0, "noise": random.normal(size=41)})
    mean, size = np.where(data.own, large, y[1:].mean()), np.geomspace(0.01, 1e8, 5000)[:, None]
    best = stats.nbinom.logpmf(y, size, size / (size + mean)).sum(axis=1).max()
    table = ms.select("y ~ .", data, family="negative-binomial").table
    assert dict(zip(table["terms"], table["loglik"], strict=True))["own",] == pytest.approx(best, abs=1e-3)


@pytest.mark.parametrize("seed", range(8))
def test_a_gamma_lasso_on_sparse_columns_reaches_its_minimum(seed):
    random = np.random.default_rng(seed)
    x = 1.0 * (random.random((300, 8)) < 0.02)
    y = random.gamma(1.5, np.exp(8 * (x[:, 0] - x[:, 1] + x[:, 2])))
    chosen = ms.select(
        "y ~ .", pd.DataFrame(x).add_prefix("x").assign(y=y), family="gamma", method="lasso", shrunken=True
    )
    strength = chosen.path["penalty"][chosen.path["loss"].idxmin()] * x.std(axis=0)

    def objective(beta, size):
        eta = beta[0] + x @ beta[1:]
        return np.mean(eta + y * np.exp(-eta)) + strength @ size

    least = optimize.minimize(
        lambda v: objective(np.append(v[0], v[1:9] - v[9:]), v[1:9] + v[9:]),
        np.append(np.log(y.mean()), np.zeros(16)),
        bounds=[(-20, 20)] + [(0, 20)] * 16,
    ).fun
    beta = chosen.coefficients["estimate"].reindex(["Intercept", *(f"x{j}" for j in range(8))]).fillna(0).to_numpy()
    assert objective(beta, np.abs(beta[1:])) == pytest.approx(least, abs=1e-3)
    assert chosen.path["loss"].max() < 1e8


def test_separated_levels_under_large_frequencies_have_finite_estimates():
    table = Path(__file__).parents[1] / "reference" / "separated.csv"  # simulated
    mix = ms.average("y ~ x0 * h + x1 * x2 + x3 + x4 + x5 + x6 + g", table, link="cloglog", frequencies="fr")
    assert np.isfinite(mix.coefficients[["estimate", "se"]]).all(axis=None)


@pytest.mark.parametrize("seed", range(12))
def test_separation_is_found_whenever_a_linear_program_finds_it(seed):
    random = np.random.default_rng(seed)
    x, y = random.normal(size=(15, 5)), random.poisson(5, 15) * (random.random(15) < 0.3)
    y[0], rows = 3, np.column_stack([np.ones(15), x])
    zeros, others = rows[y == 0], rows[y > 0]
    fall = optimize.linprog(zeros.sum(axis=0), zeros, 0 * zeros[:, 0], others, 0 * others[:, 0], bounds=(-1, 1)).fun
    data = pd.DataFrame(x).add_prefix("x").assign(y=y, n=random.integers(1, 4, 15))
    chosen = ms.select("y ~ .", data, family="negative-binomial", frequencies="n", method="full")
    assert (chosen.estimator == "Firth") == (fall < -1e-6)
