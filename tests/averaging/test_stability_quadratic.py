"""Resamples of a long table by their normal approximation, against the resamples themselves."""

import numpy as np
import pandas as pd
import pytest
from scipy import special

import modelsel as ms
from modelsel.averaging import stability_quadratic
from modelsel.averaging.stability_quadratic import QuadraticResamples
from modelsel.models.regression import build_regression
from modelsel.selection.fit_cache import FitCache
from modelsel.selection.methods import find_method

ROWS = 30_000


@pytest.fixture(autouse=True)
def shorter(monkeypatch):
    monkeypatch.setattr(stability_quadratic, "FEWEST_ROWS", ROWS)
    monkeypatch.setattr(stability_quadratic, "_MOST_INFLUENCE", 0.007)  # The approximation is the worse for both.


def long_table(family):
    random = np.random.default_rng(0)
    x = random.uniform(-1.7, 1.7, size=(ROWS, 4))
    eta = x @ ([0.3, 0.02, 0.012, 0] if family == "poisson" else [0.5, 0.04, 0.025, 0])
    y = random.poisson(np.exp(eta + 1)) if family == "poisson" else random.binomial(1, special.expit(eta))
    return pd.DataFrame(x).add_prefix("x").assign(y=y)


@pytest.mark.parametrize("share", [1, 0.5])
@pytest.mark.parametrize("family", ["binomial", "probit", "cloglog", "poisson"])
def test_the_same_resample_gets_the_same_model(family, share):
    problem, method = build_regression("y ~ .", long_table(family), family=family).problem, find_method("bic")
    quadratic, random = QuadraticResamples.of(problem, method), np.random.default_rng(1)
    rows, scores, masks, estimates = np.arange(ROWS), [], [], []
    for _ in range(15):
        drawn = random.choice(rows, int(share * ROWS), replace=share == 1)
        sample = type(problem).plain(
            problem.family, problem.space, problem.x[:, :, drawn].copy(), problem.y[:, drawn].copy()
        )
        scores.append(sample.row_scores(0, quadratic.estimates, np.arange(5)).sum(axis=1) / share)
        masks.append(method.choose(FitCache(sample, [method])).masks[0])
        estimates.append(np.nan_to_num(sample.fit(masks[-1][None]).coefficients[0]))
    found, values = quadratic.choose(np.linalg.solve(quadratic.root, np.transpose(scores)).T, share, method, 1)
    same = (found == masks).all(axis=1)
    assert same.sum() >= 14
    assert np.abs((values - estimates)[same] @ quadratic.root).max() < 0.15  # standard errors


def test_the_bootstrap_errors_are_the_full_models():
    found = ms.stability("y ~ .", long_table("binomial"), method="penalty=0", replicates=2000)
    full = ms.select("y ~ .", long_table("binomial"), method="full").coefficients
    assert any("normal approximation" in note for note in found.notes)
    assert found.coefficients["se"].to_numpy() == pytest.approx(full["se"].to_numpy(), rel=0.06)


def test_a_rare_level_keeps_the_rows():
    table = long_table("binomial").assign(rare=np.arange(ROWS) < 40)
    assert QuadraticResamples.of(build_regression("y ~ .", table).problem, find_method("bic")) is None
