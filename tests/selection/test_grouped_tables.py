"""Grouped tables on which the defaults must not mislead."""

import re

import numpy as np
import pandas as pd
import pytest

import modelsel as ms

GROUP = np.repeat(np.arange(40), 10)


def said(result):
    return " ".join(str(result).split())


@pytest.mark.parametrize(("random_term", "options"), [(" + (1 | g)", {}), ("", {"cluster": "g"})])
def test_a_correlated_term_does_not_stand_in_for_a_huge_effect(random_term, options):
    random = np.random.default_rng(0)
    for _ in range(5):
        x = 0.5 * random.normal(size=(400, 3)) + random.normal(size=(40, 3))[GROUP]
        x[:, 1:] = 0.95 * x[:, :1] + 0.3 * x[:, 1:]
        y = x @ [8, 4, 0] + random.normal(size=40)[GROUP] + random.normal(size=400)
        table = pd.DataFrame(x, columns=["a", "b", "noise"]).assign(y=y, g=GROUP)
        found = ms.select(f"y ~ a + b + noise{random_term}", table, method="bayes", **options).inclusion
        assert found["a"] > 0.99 and found["b"] > 0.95


@pytest.mark.parametrize(("spread", "passes"), [(0.5, False), (1e-6, True)])
def test_the_groups_do_not_hide_overdispersion_of_zero_inflated_counts(spread, passes):
    random = np.random.default_rng(0)
    x = random.normal(size=400)
    mean = np.exp(2 + 0.3 * x + random.normal(size=40)[GROUP]) * random.gamma(1 / spread, spread, 400)
    table = pd.DataFrame({"y": random.poisson(mean) * (random.random(400) > 0.2), "x": x, "g": GROUP})
    checks = ms.select("y ~ x + (1 | g)", table, family="zero-inflated-poisson").checks
    assert checks.loc["dispersion", "passed"] == passes


def test_zeros_that_a_zero_inflated_model_misses_call_for_its_zero_part():
    random = np.random.default_rng(0)
    x = random.normal(size=1000)
    y = random.poisson(np.exp(0.5 + x)) * (random.random(1000) > np.where(x < 0, 0.9, 0))
    checks = ms.select("y ~ x", {"y": y, "x": x}, family="zero-inflated-poisson").checks
    assert checks.loc["zeros", "mend"].startswith("Give the option zero")


def test_an_effect_that_the_clusters_cannot_show_has_no_interval():
    random = np.random.default_rng(0)
    g, x = GROUP % 4, random.normal(size=400)
    table = {"y": x + 3 * g + random.normal(size=400), "x": x, "g": g}
    advice = ms.advise("y ~ x + factor(g)", table, cluster="g", methods=["bic"], replicates=1)
    rows = [line for line in str(advice).splitlines() if " vs 0 " in line]
    assert len(rows) == 3 and all(line.endswith("not estimable") for line in rows)


def test_a_narrow_interval_is_printed_with_limits_that_differ():
    random = np.random.default_rng(0)
    x = random.normal(size=400)
    table = {"y": random.poisson(np.exp(12 + 0.01 * x)), "x": x}
    text = said(ms.advise("y ~ x", table, family="poisson", replicates=1))
    lower, upper = re.search(r"(1\.0\d*) to (1\.0\d*)", text).groups()
    assert 1.009 < float(lower) < float(upper) < 1.011


@pytest.mark.parametrize(("family", "warned"), [("binomial", True), ("gaussian", False)])
def test_validation_says_that_groups_move_the_slope_of_a_curved_link(family, warned):
    random = np.random.default_rng(0)
    x = random.normal(size=400)
    table = {"y": 1 * (x + 2 * random.normal(size=40)[GROUP] > random.logistic(size=400)), "x": x, "g": GROUP}
    found = ms.validate("y ~ x + (1 | g)", table, family=family, method="full", folds=3, replicates=1)
    assert ("even if the model is right" in said(found)) == warned
