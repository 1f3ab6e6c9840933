import numpy as np
import pandas as pd
import pytest
from scipy import special
from support import correlated, respond

import modelsel as ms
from modelsel.cli import run
from modelsel.models.folding import Resolution
from modelsel.models.regression import build_regression
from modelsel.simulation.planting import plant
from modelsel.simulation.replicates import streams

FORMULA = "y ~ x1 + x2 + x3 + offset(t)"
QUICK = {"methods": ["bic"], "replicates": 10}


def long_table(random, family="binomial", n=4000):
    data = correlated(random, n, 3, 0.5).assign(t=0.5 * random.normal(size=n), w=random.uniform(0.5, 1.5, n))
    data["f"] = np.where(np.arange(n) < 12, "rare", random.choice(["a", "b"], n))
    return data.assign(y=respond(random, data.x1 + data.t - 1.5, family))


def planted(regression, full_simulation=False):
    return plant(regression, Resolution.FOLDS, 0, ms.Loss(), full_simulation=full_simulation)


def is_condensed(advice):
    return any("condensed rows" in sentence for sentence in advice.assumptions)


def test_the_rows_are_the_tables_own_and_carry_its_information(random):
    data = long_table(random, n=20_000)
    regression = build_regression("y ~ x1 + exp(x2) + f + x3 + I(x1 + x3)", data, weights="w")
    full, small = regression.problem, planted(regression).problem
    assert len(small.counts) < 1300
    assert small.counts.sum() == 20_000
    counts = dict(zip(map(tuple, small.x[0].T), small.counts, strict=True))
    assert counts.keys() <= set(map(tuple, full.x[0].T))
    assert [counts[tuple(row)] for row in full.x[0].T[:12]] == [1] * 12
    for power in (1, 2):  # the information, and the score's variance
        ours, theirs = ((p.x[0] * p.counts * (p.weights / p.counts) ** power) @ p.x[0].T / p.n for p in (small, full))
        np.testing.assert_allclose(ours, theirs, atol=0.01)


def fold_statistics(planting):
    """By data set: the deviance at the true η, its spread over the folds, and Pearson's statistic."""
    problem, _, coefficients, *_ = planting(streams(0, 0, range(400)))
    eta = problem.eta(coefficients)
    family, y, mean = problem.family, problem.y, problem.family.link.mean(eta)
    halves = -y * np.log(mean) - (1 - y) * np.log1p(-mean) if family.name == "binomial" else special.kl_div(y, mean)
    folds = np.repeat(problem.folds, 2, axis=0)
    sums = np.array([np.bincount(fold, 2 * own * problem.weights) for fold, own in zip(folds, halves, strict=True)])
    sizes = np.array([np.bincount(fold, problem.weights * problem.x[0, 0]) for fold in folds])
    spread = ((sums - sizes * sums.sum(axis=1, keepdims=True) / problem.total) ** 2 / sizes).sum(axis=1)
    return sums.sum(axis=1) / problem.total, np.sqrt(spread), (y - mean) ** 2 / family.variance(eta) @ problem.weights


@pytest.mark.parametrize(
    ("drawn", "family"),
    [
        ("binomial", "logistic"),
        ("poisson",) * 2,
        ("negative-binomial", "poisson"),
    ],
)
def test_a_folds_deviance_varies_as_on_the_rows_themselves(random, drawn, family):
    regression = build_regression(FORMULA, long_table(random, drawn), family=family, keep="x1", weights="w")
    condensed = planted(regression)
    assert condensed.null.condensed
    ours, theirs = fold_statistics(condensed), fold_statistics(planted(regression, full_simulation=True))
    assert ours[0].mean() == pytest.approx(theirs[0].mean(), rel=0.01)
    assert ours[1].mean() == pytest.approx(theirs[1].mean(), rel=0.04)
    assert drawn == "binomial" or ours[2].mean() == pytest.approx(theirs[2].mean(), rel=0.015)


@pytest.mark.parametrize("family", ["binomial", "poisson"])
@pytest.mark.parametrize("blind", [True, False])
def test_false_alarms_come_at_the_rates_of_theory(random, family, blind):
    data = correlated(random, 30_000, 3, 0).assign(y=respond(random, np.full(30_000, -2), family))
    advice = ms.advise("y ~ .", data, family=family, methods=["aic", "wald"], blind=blind, replicates=1000)
    assert is_condensed(advice)
    assert (abs(advice.rates["spec"] - [special.chdtr(1, 2) ** 3, 0.95**3]) < 3 * advice.rates["spec_se"]).all()


@pytest.mark.parametrize("blind", [True, False])
def test_rates_are_those_of_full_simulation_though_a_rare_level_separates(random, blind):
    data = long_table(random, n=3000)
    options = {"methods": ["aic", "wald", "lasso-1se"], "blind": blind, "replicates": 150}
    fast, slow = (ms.advise("y ~ x1 + x2 + f", data, full_simulation=full, **options) for full in (False, True))
    assert is_condensed(fast)
    assert not is_condensed(slow)
    for rate in ("sens1", "sens2", "spec", "found"):
        error = np.hypot(fast.rates[f"{rate}_se"], slow.rates[f"{rate}_se"])
        assert (abs(fast.rates[rate] - slow.rates[rate]) <= 3 * error).all()


def test_every_row_is_simulated_where_condensing_is_not_safe(random):
    data = long_table(random, "negative-binomial")
    assert is_condensed(ms.advise(FORMULA, data, family="poisson", **QUICK))
    assert not is_condensed(ms.advise(FORMULA, data, family="poisson", effect_size=3, **QUICK))
    assert not is_condensed(ms.advise(FORMULA, data.assign(t=4 * data.t), family="poisson", **QUICK))
    assert not is_condensed(ms.advise(FORMULA, data, family="negative-binomial", **QUICK))
    assert not is_condensed(ms.advise(FORMULA, long_table(random, "gamma"), family="gamma", **QUICK))
    for link in ("probit", "cloglog"):
        assert is_condensed(ms.advise(FORMULA, long_table(random), family=link, **QUICK))
    assert not is_condensed(ms.advise("cbind(y, 1 + y) ~ x1 + x2", data, **QUICK))


@pytest.mark.parametrize("blind", [True, False])
@pytest.mark.parametrize("goal", ["explain", "predict"])
def test_the_default_methods_run_on_condensed_rows(random, blind, goal):
    advice = ms.advise("y ~ x1 + x2 + x3", long_table(random), goal=goal, blind=blind, replicates=20)
    assert is_condensed(advice)
    assert advice.rates["failures"].sum() == 0
    assert "x1" in advice.selection.terms


def test_a_users_method_gets_every_observation(random):
    seen = set()

    def mine(sample):
        seen.add((len(sample.y), *np.unique(sample.y)))
        return []

    assert not is_condensed(ms.advise("y ~ x1 + x2", long_table(random), methods=[mine, "bic"], replicates=3))
    assert seen == {(4000, 0, 1)}


def test_blind_advice_ignores_how_the_response_relates_to_the_candidates(random):
    data, options = long_table(random), {"methods": ["aic", "lasso-1se"], "blind": True, "replicates": 20}
    shuffled = data.assign(y=random.permutation(data.y))
    first, second = (ms.advise("y ~ x1 + x2 + x3", table, **options) for table in (data, shuffled))
    assert is_condensed(first)
    pd.testing.assert_frame_equal(first.rates, second.rates)


@pytest.mark.parametrize("flags", [[], ["--full-simulation"]])
def test_the_command_names_the_approximation_and_can_do_without(random, tmp_path, capsys, flags):
    long_table(random).to_csv(tmp_path / "long.csv")
    assert run(["advise", str(tmp_path / "long.csv"), FORMULA, "--methods", "bic", "--replicates", "5", *flags]) == 0
    assert ("approximate" in capsys.readouterr().out) != bool(flags)
