"""Clusters and sampling weights: errors against R, criteria against their definition, and calibration."""

import itertools
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import special

import modelsel as ms
from modelsel.models.folding import Resolution
from modelsel.models.regression import build_regression
from modelsel.models.survey.correlation import observed_correlation
from modelsel.models.survey.effects import reference_fit
from modelsel.simulation.replicates import streams
from tests.support import load

FROM_R = json.loads((Path(__file__).parents[1] / "reference" / "clusters.json").read_text())


def table_of(name):
    table = load(name)
    if name == "schools":
        return table.assign(stype=pd.Categorical(table["stype"], ordered=True))
    return table.assign(w=1 + np.arange(1, len(table) + 1) % 5)


def pupils(random, groups=15, size=20, shared=0.6, effect=0.0):
    """Four covariates z of the groups and two x of the rows, of which only x0 can have an effect."""
    g = np.repeat(np.arange(groups), random.integers(size // 2, 3 * size // 2, groups))
    z, x = random.normal(size=(groups, 4))[g], random.normal(size=(len(g), 2))
    y = effect * x[:, 0] + shared * random.normal(size=groups)[g] + random.normal(size=len(g))
    return pd.DataFrame(np.column_stack([z, x]), columns=["z0", "z1", "z2", "z3", "x0", "x1"]).assign(g=g, y=y)


@pytest.mark.parametrize("name", FROM_R["errors"])
def test_errors_equal_those_of_sandwich_survival_and_survey(name):
    r = FROM_R["errors"][name]
    se = ms.select(r["formula"], table_of(r["table"]), method="full", **r["options"]).coefficients["se"]
    expected = np.roll(list(r["errors"].values()), 2 if name == "ordinal" else 0)  # polr has its thresholds last.
    np.testing.assert_allclose(se, expected, rtol=1e-4 if name == "ordinal" else 1e-6)
    averaged = ms.average(r["formula"], table_of(r["table"]), keep=".", **r["options"]).coefficients["se"]
    np.testing.assert_allclose(averaged, expected, rtol=2e-3)


def test_aic_equals_that_of_survey_with_the_intercept_counted():
    options = {"cluster": "dnum", "sampling_weights": "pw"}
    scores = ms.compare(list(FROM_R["aic"]), load("schools"), method="aic", **options).table.set_index("model")["score"]
    assert (scores - 2).to_dict() == pytest.approx(FROM_R["aic"], abs=1e-3)
    by_tic = ms.select("sch.wide ~ ell + meals", load("schools"), method="tic", keep=".", **options)
    assert by_tic.score - 2 == pytest.approx(FROM_R["aic"]["sch.wide ~ ell + meals"], abs=1e-3)


def test_the_sandwichs_mean_and_degrees_of_freedom_equal_those_of_whole_matrices(random):
    table = pupils(random, 8, 6).assign(w=lambda t: random.lognormal(0, 0.5, len(t)))
    problem = build_regression("y ~ z0 + x0", table, cluster="g", sampling_weights="w", keep=".").problem
    working, root = reference_fit(problem, 0)[1].working, np.sqrt(problem.weights)
    members, direction = np.eye(8)[table["g"]], random.normal(size=3)
    variance = working.own * np.diag(root**2) + working.shared * np.outer(root, root) * (members @ members.T)
    influence, hat = direction @ working.basis, working.basis.T @ working.basis
    scores = (members.T * influence) @ (np.eye(len(table)) - hat)
    covariance = scores @ variance @ scores.T
    expected = covariance.trace() / (influence @ variance @ influence), covariance.trace() ** 2 / np.sum(covariance**2)
    assert working.shared > 0
    np.testing.assert_allclose(np.ravel(working.leverages().of(direction[None])), expected)


@pytest.mark.parametrize("family", ["gaussian", "binomial"])
@pytest.mark.parametrize("method", ["aic", "ebic"])
def test_branch_and_bound_finds_the_best_models_with_design_effects(random, family, method):
    table = pupils(random, 40, 8, shared=1.5, effect=0.3)
    table = table.assign(**{f"v{j}": random.normal(size=len(table)) + 0.15 * table["y"] for j in range(5)})
    table["y"] = table["y"] > 0 if family == "binomial" else table["y"]
    fast, slow = (
        ms.select("y ~ .", table, cluster="g", method=method, search=s) for s in ("branch-and-bound", "exhaustive")
    )
    assert fast.exact and fast.table["terms"].tolist() == slow.table["terms"].tolist()
    np.testing.assert_allclose(fast.table["score"], slow.table["score"], atol=1e-3)


def test_with_many_clusters_a_term_costs_its_design_effect(random):
    table = pupils(random, 1500, 8, shared=1.0)
    models = ms.select("y ~ z0 + x0", table, cluster="g", method="aic").table
    penalties = dict(zip(models["terms"], models["score"] + 2 * models["loglik"], strict=True))
    size = (table.groupby("g").size() ** 2).sum() / len(table)
    assert penalties[("z0",)] - penalties[()] == pytest.approx(2 * (1 + (size - 1) / 2), rel=0.1)
    assert penalties[("x0",)] - penalties[()] == pytest.approx(2, rel=0.1)


def test_copies_of_rows_in_their_cluster_add_no_weight_to_a_term(random):
    rows = pupils(random, 300, 2, shared=0, effect=0.12).groupby("g").head(1)
    copied = rows.loc[rows.index.repeat(8)]
    once, often = ms.average("y ~ . - g", rows, by="aic"), ms.average("y ~ .", copied, by="aic", cluster="g")
    np.testing.assert_allclose(often.inclusion, once.inclusion, atol=0.06)


@pytest.mark.parametrize("response", ["api00", "sch.wide"])
def test_the_scale_of_sampling_weights_changes_nothing(response):
    table, formula = load("schools"), f"{response} ~ ell + meals + mobility"
    for by in (None, "bayes"):
        first, second = (
            ms.average(formula, table.assign(pw=scale * table["pw"]), sampling_weights="pw", by=by)
            for scale in (1, 1e-5)
        )
        pd.testing.assert_frame_equal(first.coefficients, second.coefficients, rtol=1e-6)
        pd.testing.assert_frame_equal(first.table, second.table, rtol=1e-6)


@pytest.mark.parametrize("options", [{"cluster": "subject"}, {"sampling_weights": "w"}])
def test_frequencies_are_as_good_as_repeated_rows(options):
    table = table_of("epilepsy").assign(f=lambda t: 1 + t.index % 3)
    formula, options = "y ~ trt + base + period", options | {"family": "poisson"}
    counted = ms.select(formula, table, frequencies="f", **options)
    repeated = ms.select(formula, table.loc[table.index.repeat(table["f"])], **options)
    pd.testing.assert_frame_equal(counted.coefficients, repeated.coefficients, rtol=1e-5)
    assert counted.score == pytest.approx(repeated.score, rel=0.02)


def test_with_fifteen_groups_noise_is_seldom_reported_and_intervals_cover(random):
    tables = [pupils(random) for _ in range(60)]
    alarms = [[bool(ms.select("y ~ . - g", t, method="bayes", cluster=c).terms) for c in ("g", None)] for t in tables]
    limits = pd.concat([ms.average("y ~ .", t, cluster="g", keep=".").coefficients for t in tables])
    allowed, ignored = np.mean(alarms, axis=0)
    assert allowed <= 0.05 and ignored > 0.5
    assert 0.92 <= limits.eval("lower < 0 < upper").mean() < 0.99


def test_with_ten_groups_bayes_finds_an_effect_within_them(random):
    found = [ms.select("y ~ .", pupils(random, 10, effect=0.45), method="bayes", cluster="g").terms for _ in range(20)]
    assert np.mean(["x0" in terms for terms in found]) >= 0.9


def test_a_term_that_the_clusters_means_determine_has_no_interval(random):
    found = ms.average("y ~ x0 + factor(g)", pupils(random), cluster="g", keep=".").coefficients
    assert found["lower"].notna().tolist() == (found.index == "x0").tolist()


@pytest.mark.parametrize(
    ("response", "family"), [("y", "gaussian"), ("I(y > 0)", "binomial"), ("Surv(exp(y), x1 > -1)", "cox")]
)
def test_folds_resamples_and_simulations_keep_the_clusters(random, response, family):
    table = pupils(random, 60, 8, shared=0.8)
    rows = build_regression(f"{response} ~ z0 + x0", table, cluster="g", family=family).problem
    problem = rows.with_folds(Resolution.FOLDS, 10, 0)
    drawn = problem.simulate(np.zeros((8, 1, problem.parameters)), float(rows.scaled), streams(0, 0, range(8)))
    for folds in itertools.chain(problem.folds, drawn.folds):
        assert (pd.Series(folds).groupby(table["g"]).nunique() == 1).all() and len(set(folds)) == 10
    simulated = np.mean([reference_fit(drawn, b)[1].working.correlation for b in range(8)])
    assert simulated == pytest.approx(observed_correlation(rows), abs=0.05) and simulated > 0.15

    sample = rows.resample("bootstrap", random)[0]
    sizes = dict(zip(rows.x[0, 1], np.bincount(rows.clusters)[rows.clusters], strict=True))  # z0 names the cluster.
    assert np.bincount(sample.clusters)[sample.clusters].tolist() == [sizes[z] for z in sample.x[0, 1]]
    assert sample.survey.unit_copies(sample.counts).sum() == 60


def test_leave_one_out_leaves_out_a_cluster(random):
    table = pupils(random, 6)
    by_folds = ms.select("y ~ z0 + x0", table, method="cv", folds=table["g"].to_numpy())
    assert ms.select("y ~ z0 + x0", table, method="loo", cluster="g").score == pytest.approx(by_folds.score)


def test_advise_promises_the_false_alarms_that_it_raises(random):
    advice = ms.advise("y ~ .", pupils(random, 40, 8), cluster="g", methods=["aic", "bayes"], replicates=100)
    alarms = 1 - advice.rates.set_index("method")["spec"]
    assert alarms["bayes"] <= 0.04 and alarms["aic"] == pytest.approx(1 - special.chdtr(1, 2) ** 6, abs=0.12)
    assert "The clusters of g are independent" in str(advice) and "within g" in " ".join(advice.assumptions)


@pytest.mark.parametrize(
    ("verb", "options", "message"),
    [
        (ms.select, {"cluster": "one"}, "one has only 1 cluster"),
        (ms.select, {"cluster": ["g", "one"]}, "must name one column"),
        (ms.select, {"cluster": "site"}, "no column 'site'"),
        (ms.select, {"sampling_weights": "z0"}, "z0 is negative"),
        (ms.select, {"sampling_weights": "one", "weights": "one"}, "cannot both be given"),
        (ms.select, {"cluster": "g", "method": "qaic", "family": "poisson"}, "Use 'aic'"),
        (ms.select, {"cluster": "g", "method": "cv", "folds": np.arange(60) % 3}, "splits a cluster"),
        (ms.select, {"cluster": "g", "keep": "."}, "the limit is 500"),
        (ms.average, {"cluster": "g", "by": "g"}, "cannot allow for cluster"),
        (ms.focus, {"cluster": "g", "target": "x0", "dispersion": 2}, "dispersion does not apply"),
        (ms.evidence, {"sampling_weights": "one"}, "cannot allow for sampling_weights"),
    ],
)
def test_refusals_name_their_cause(random, verb, options, message):
    table, formula = pupils(random).assign(one=1, y=lambda t: t.index % 4)[:60], "y ~ x0"
    if "keep" in options:
        table, formula = pd.DataFrame({"g": np.arange(1200) % 600, "y": random.normal(size=1200)}), "y ~ factor(g)"
    with pytest.raises(ms.ModelselError, match=message):
        verb(formula, table, **options)
