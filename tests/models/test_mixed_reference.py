"""Mixed models on real tables, against lme4, lmerTest, glmmTMB, MuMIn and performance (tests/reference/mixed.R)."""

import functools
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support import as_set, load

import modelsel as ms
from modelsel.data import build_design

FROM_R = json.loads((Path(__file__).parents[1] / "reference" / "mixed.json").read_text())
# MuMIn takes a row of weight 1, a row's several trials together, and the mean count of a model with no terms.
OTHER_R2 = ["weights", "binomial_counts", "poisson_offset", "poisson_slope", "negative_binomial"]
every_case = pytest.mark.parametrize("name", FROM_R)


def cases_with(field):
    return pytest.mark.parametrize("name", [name for name, case in FROM_R.items() if field in case])


@functools.cache
def run(verb, name, **options):
    case = FROM_R[name]
    return verb(case["formula"], load(case["table"]), workers=1, **case["options"], **options)


def full(name):
    return run(ms.select, name, method="full")


def indexed(frame, *columns):
    """The frame by these columns. The order of the parts of a:b is ignored, so that lme4's b:a is the same key."""
    frame = pd.DataFrame(frame)
    keys = frame[list(columns)].map(lambda label: ":".join(sorted(str(label).split(":"))))
    return frame.set_index([keys[column] for column in columns])


def pairs(ours, theirs, *columns):
    """Our rows beside all of R's, matched by these columns."""
    ours, theirs = indexed(ours, *columns), indexed(theirs, *columns)
    return ours.loc[theirs.index], theirs


def close(values, **tolerance):
    return pytest.approx(np.asarray(values, float), **tolerance)


@every_case
def test_the_likelihood_is_that_of_r(name):
    case, fit = FROM_R[name], full(name)
    assert (fit.k, fit.n) == (case["k"], case["n"])
    assert fit.loglik == pytest.approx(case["loglik"], abs=0.01)


@every_case
def test_fixed_effects_and_their_errors(name):
    expected = pd.DataFrame(FROM_R[name]["coefficients"])
    theta = expected["name"] == "log(theta)"
    if theta.any():
        assert -np.log(full(name).dispersion) == pytest.approx(expected.loc[theta, "estimate"].item(), abs=0.001)
    expected = expected[~theta]
    ours, theirs = pairs(full(name).coefficients.reset_index(names="name"), expected, "name")
    assert ((ours["estimate"] - theirs["estimate"]) / theirs["se"]).abs().max(skipna=False) < 0.01
    assert ours["se"].to_numpy() == close(theirs["se"], rel=0.005)
    if "df" in theirs:
        assert ours["df"].to_numpy() == close(theirs["df"], rel=0.01)


@every_case
def test_variances(name):
    case, variances = FROM_R[name], full(name).variances
    residual = variances["group"] == "Residual"
    ours, theirs = pairs(variances, case["variances"], "group", "effect")
    assert len(theirs) == (~residual).sum()
    assert ours["variance"].to_numpy() == close(theirs["variance"], rel=0.01, abs=1e-8)
    assert variances["sd"].to_numpy() == close(np.sqrt(variances["variance"]))
    if "residual_variance" in case:
        assert variances.loc[residual, "variance"].item() == pytest.approx(case["residual_variance"], rel=0.001)


@pytest.mark.parametrize("name", ["intercept", "nested", "crossed", "zero_variance"])
def test_shares_of_gaussian_intercepts_are_intraclass_correlations(name):
    case = FROM_R[name]
    ours, theirs = pairs(full(name).variances, case["variances"], "group", "effect")
    total = theirs["variance"].sum() + case["residual_variance"]
    assert ours["share"].to_numpy() == close(theirs["variance"] / total, abs=0.002)


@cases_with("correlations")
def test_correlations(name):
    ours, theirs = pairs(full(name).correlations, FROM_R[name]["correlations"], "group", "effect", "other")
    assert ours["correlation"].to_numpy() == close(theirs["correlation"], abs=0.005)


@every_case
def test_group_effects_and_their_conditional_errors(name):
    ours, theirs = pairs(full(name).group_effects, FROM_R[name]["group_effects"], "group", "level", "effect")
    assert ((ours["estimate"] - theirs["estimate"]).abs() <= 0.01 * theirs["se"] + 1e-6).all()
    assert ours["se"].to_numpy() == close(theirs["se"], rel=0.01, abs=1e-4)


@every_case
def test_predictions_for_known_and_new_groups(name):
    expected = FROM_R[name]["predictions"]
    predicted = full(name).predict(pd.DataFrame(expected["rows"]))
    assert predicted["estimate"].to_numpy() == close(expected["estimate"], rel=0.003)


@pytest.mark.parametrize("name", OTHER_R2)
def test_r2_is_nakagawas_formula_on_rs_estimates(name):
    case, data = FROM_R[name], load(FROM_R[name]["table"])
    design, estimates = build_design(case["formula"], data), pd.DataFrame(case["coefficients"]).set_index("name")
    trials = data["size"] if name == "binomial_counts" else None
    fixed = np.cov(design.matrix @ estimates["estimate"][list(design.columns)], fweights=trials)
    variances = np.array(case["variances"]["variance"])
    between = variances.sum()
    if name == "poisson_slope":
        covariance = case["correlations"]["correlation"][0] * np.sqrt(variances.prod())
        between = np.mean(variances[0] + 2 * covariance * data["uvb"] + variances[1] * data["uvb"] ** 2)
    if name == "weights":
        within = case["residual_variance"] / data["expected"].mean()
    elif name == "binomial_counts":
        within = np.pi**2 / 3
    else:
        within = np.log1p(1 / design.response.mean() + np.exp(-estimates["estimate"].get("log(theta)", np.inf)))
    expected = np.array([fixed, fixed + between]) / (fixed + between + within)
    assert full(name).r2.to_numpy() == close(expected, abs=0.001)


@pytest.mark.parametrize("name", [name for name in FROM_R if name not in OTHER_R2])
def test_r2_is_nakagawas(name):
    """Outside the Gaussian family the variance within groups has several approximations, and any of them will do."""
    published = pd.DataFrame(FROM_R[name]["r2"]).set_index("source").dropna()
    if FROM_R[name]["options"]["family"] == "gaussian":
        published = published.loc[["MuMIn"]]  # performance leaves an uncorrelated slope's variance out.
    assert (published - full(name).r2).abs().max(axis=1, skipna=False).min() < 0.005


@cases_with("conditional")
def test_the_conditional_aic_counts_the_trace_of_the_hat_matrix(name):
    assert full(name).caic == pytest.approx(FROM_R[name]["conditional"]["reml"]["caic"], abs=0.02)


@cases_with("aicc")
def test_the_best_model_is_that_of_dredge(name):
    best, chosen = FROM_R[name]["aicc"]["top"][0], run(ms.select, name, method="aicc")
    assert (as_set(chosen.terms), chosen.exact) == (as_set(best["terms"]), True)
    assert chosen.score == pytest.approx(best["score"], abs=0.02)


@cases_with("aicc")
def test_weights_are_those_of_dredge(name):
    expected, mix = FROM_R[name]["aicc"], run(ms.average, name, by="aicc")
    listed = {as_set(row.terms): row for row in mix.table.itertuples()}
    for model in expected["top"]:
        if model["weight"] > 0.001:
            row = listed[as_set(model["terms"])]
            assert (row.k, row.loglik) == (model["k"], pytest.approx(model["loglik"], abs=0.01))
            assert row.weight == pytest.approx(model["weight"], abs=0.002)
    assert mix.inclusion.to_dict() == pytest.approx(expected["inclusion"], abs=0.002)


@cases_with("aicc")
def test_averaged_coefficients_are_those_of_model_avg(name):
    coefficients = run(ms.average, name, by="aicc").coefficients.reset_index(names="name")
    ours, theirs = pairs(coefficients, FROM_R[name]["aicc"]["coefficients"], "name")
    assert ((ours["estimate"] - theirs["estimate"]) / theirs["se"]).abs().max(skipna=False) < 0.01
    assert ours["se"].to_numpy() == close(theirs["se"], rel=0.01)
