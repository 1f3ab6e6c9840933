import math

import pytest
from scipy import optimize, stats

import modelsel as ms


@pytest.fixture(scope="module")
def runs():
    return ms.study(ms.Scenario(covariates=5), methods=["aic", "bic", 8, "lasso", "none"], replicates=300)


def test_the_map_has_the_winner_of_each_loss(runs):
    grid = runs.decision_map(loss=ms.Loss(clutter=0.3)).grid
    assert grid["method"].nunique() >= 3
    for row in grid.sample(60, random_state=0).itertuples():
        assert runs.rank(ms.Loss(row.prior, 1, row.false_alarm, 0.3))["method"][0] == row.method


def test_a_map_takes_a_loss_by_the_name_that_the_study_gave_it():
    losses = ["identify", {"name": "strict", "false_alarm": 9}]
    named = ms.study(ms.Scenario(covariates=3), methods=["aic", "bic"], loss=losses, replicates=20)
    assert named.decision_map(loss="strict").loss == ms.Loss(0.5, 1, 9, 1)


def test_two_methods_are_level_at_each_break_even_point(runs):
    edges = runs.decision_map(loss=ms.Loss(0.3, 2, 5, 2)).break_even.query("clutter == 1").reset_index()
    assert edges["method"].iloc[-1] == "none"
    for i, edge in edges[:-1].iterrows():
        for loss in (ms.Loss(0.3, 2, edge["false_alarm"], 2), ms.Loss(edge["prior"], 2, 5, 2)):
            level = runs.rank(loss).query("gap < 1e-9")["method"]
            assert set(level) == set(edges["method"][i : i + 2])


def test_the_sample_size_of_one_test_follows_its_power():
    # With one covariate and no false alarms to pay for, the loss of a penalty of 3.84 is a 5% test's chance of a miss.
    plan = ms.sample_size(ms.Scenario(covariates=1, effect_size=0.2), method=3.84, loss=ms.Loss(1), target=0.2)
    exact = optimize.brentq(lambda n: stats.norm.cdf(1.96 - math.sqrt(n * math.log(1.04))) - 0.2, 10, 1000)
    assert plan.n == pytest.approx(exact, rel=0.1)
    assert (plan.lower or 0) < exact < (plan.upper or math.inf)


def test_a_loss_that_is_out_of_reach_is_said_to_be():
    plan = ms.sample_size(ms.Scenario(), method="aic", target=0.2, max_n=500, replicates=100)
    assert plan.n is None
    assert "does not reach a loss of 0.2 with 500 rows" in " ".join(str(plan).split())
