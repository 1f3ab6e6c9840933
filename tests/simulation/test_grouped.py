"""Simulations with groups: scenarios, and a mixed model's own rows."""

import numpy as np
import pandas as pd
import pytest

import modelsel as ms
from modelsel.cli import run
from modelsel.models.folding import Resolution
from modelsel.models.regression import build_regression
from modelsel.simulation.loss import TermLoss
from modelsel.simulation.planting import plant
from modelsel.simulation.replicates import streams

FAMILIES = ["gaussian", "binomial", "poisson", "negative-binomial", "zero-inflated-negative-binomial"]


def replay(**fields):
    return ms.study(ms.Scenario(**fields), methods="none", replicates=1, workers=1).replay(0, 0).data


@pytest.mark.parametrize(("family", "more"), [("gaussian", {"dispersion": 9}), ("binomial", {})])
def test_groups_have_their_share_of_the_variance(family, more):
    data = replay(family=family, n=8000, groups=400, icc=0.3, covariates=2, group_covariates=1, **more)
    assert data.groupby("group", observed=True)[["x1", "x2"]].nunique().max().tolist() == [1, 20]
    fit = ms.select("y_null ~ x1 + (1 | group)", data, family=family, method="none", workers=1)
    assert fit.variances["share"].iloc[0] == pytest.approx(0.3, abs=0.05)


def test_both_analyses_see_the_same_data():
    fields = {"family": "binomial", "trials": 3, "groups": 7, "covariates": 2}
    pd.testing.assert_frame_equal(replay(**fields), replay(analysis="pooled", **fields))


def test_ignoring_the_groups_raises_false_alarms():
    scenarios = ms.Scenario.grid(n=300, covariates=4, groups=15, group_covariates=4, analysis=["mixed", "pooled"])
    runs = ms.study(scenarios, methods="bayes", loss="per-term", replicates=30, workers=1)
    assert runs.grid["analysis"].tolist() == ["mixed", "pooled"]
    mixed, pooled = runs.rates["spec"]
    assert mixed >= 0.9
    assert pooled <= 0.7


def test_a_scenario_without_groups_stores_no_word_of_them():
    assert not {"groups", "icc", "group_covariates", "analysis"} & set(ms.Scenario().plain())


def test_a_grouped_study_resumes_from_its_file_and_runs_as_a_command(tmp_path, capsys):
    plan = tmp_path / "plan.toml"
    plan.write_text('methods = ["bic"]\nstore = "runs.sqlite"\n[[scenario]]\ncovariates = 2\ngroups = 10\nicc = 0.4\n')
    ms.study(plan, replicates=2, workers=1)
    afresh = ms.study(ms.Scenario(covariates=2, groups=10, icc=0.4), methods="bic", replicates=4, workers=1)
    pd.testing.assert_frame_equal(ms.study(plan, replicates=4, workers=1).rates, afresh.rates)
    assert "10 groups at icc 0.4" in " ".join(str(ms.Store(tmp_path / "runs.sqlite").study()).split())
    words = "study --covariates 2 --groups 10 --analysis mixed pooled --methods bic --replicates 2 --workers 1"
    assert run(words.split()) == 0
    assert "which the analysis ignores" in " ".join(capsys.readouterr().out.split())


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"icc": 0.2}, "for a scenario with groups"),
        ({"groups": 60}, "at least 120 rows"),
        ({"groups": 1}, "groups"),
        ({"groups": 5, "icc": 1}, "icc"),
        ({"groups": 5, "group_covariates": 11}, "group_covariates"),
        ({"groups": 5, "analysis": "fixed"}, "analysis"),
        ({"groups": 5, "family": "cox"}, "Gaussian, binomial and count"),
    ],
)
def test_bad_groups_are_refused(fields, message):
    with pytest.raises(ms.OptionError, match=message):
        ms.Scenario(**fields)


def test_a_sample_size_leaves_each_group_two_rows():
    scenario = ms.Scenario(covariates=1, effect_size=3, groups=15, n=60)
    assert ms.sample_size(scenario, target=0.6, replicates=3, workers=1).n == 30


def test_planted_effects_are_as_detectable_on_the_groups_as_on_the_rows():
    data = replay(n=600, groups=30, icc=0.4, covariates=2, group_covariates=1, dispersion=25)
    regression = build_regression("y ~ x1 + x2 + (1 | group)", data)
    drawn = plant(regression, Resolution.FOLDS, 0, TermLoss())(streams(0, 0, range(40)))
    z = np.sqrt(drawn.problem.fit(np.ones((80, 3), bool), np.arange(80), wald=True).wald[::2])
    for term in (1, 2):
        assert z[drawn.truth[:, term], term].mean() == pytest.approx(7.5, abs=1.5)
    means = drawn.problem.y[1::2].reshape(40, 30, 20).mean(axis=2)
    assert abs(np.corrcoef(means)[np.triu_indices(40, 1)].mean()) < 0.05  # Each data set has new effects.
    assert means.var(axis=1).mean() > 0.25 * drawn.problem.y[1::2].var()


@pytest.mark.parametrize("family", FAMILIES)
def test_advice_finds_a_plain_effect_in_each_family(family):
    data = replay(family=family, n=300, groups=15, covariates=2, group_covariates=1, coefficients=[0, 0.8], intercept=1)
    for options in ({}, {"goal": "predict"}, {"blind": True, "methods": ["bic", "none"]}):
        advice = ms.advise("y ~ x1 + x2 + (1 | group)", data, family=family, replicates=4, workers=1, **options)
        assert "x2" in advice.selection.terms
        assert advice.ranking["loss"].notna().all()
        assert "new effects for the groups of group" in " ".join(advice.assumptions)


@pytest.mark.parametrize("family", ["gaussian", "poisson"])
def test_a_fixed_model_spends_its_coefficients(family):
    data = replay(family=family, n=300, groups=30, covariates=2, group_covariates=1, intercept=1)
    formula = "y ~ x1 + x2 + (1 | group)"
    spent = ms.degrees_of_freedom(formula, data, family=family, method="full", replicates=100, workers=1)
    assert spent.df == pytest.approx(3, abs=3 * spent.se)


def test_the_errors_of_an_effect_are_simulated_in_the_units_of_the_response():
    data = replay(n=300, groups=30, covariates=3, group_covariates=1, coefficients=[1, 20], dispersion=4)
    options = {"goal": "estimate", "target": "x3", "methods": ["full"], "replicates": 60, "workers": 1}
    advice = ms.advise("y ~ x1 + x2 + x3 + (1 | group)", data, **options)
    assert advice.ranking["rmse"].iloc[0] == pytest.approx((advice.upper - advice.lower) / 3.92, rel=0.25)
