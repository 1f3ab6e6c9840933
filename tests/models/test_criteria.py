import math

import numpy as np
import pytest
from support import FROM_R, correlated, load

import modelsel as ms


def test_mallows_cp_on_the_cement_data():
    table = ms.select("y ~ .", ms.example("cement"), method="cp", search="branch-and-bound").table.set_index("terms")
    models = [("x1", "x2"), ("x1", "x2", "x4"), ("x1", "x2", "x3"), ("x1", "x4")]
    assert [table["score"].to_dict()[model] for model in models] == pytest.approx(
        [2.6782, 3.0182, 3.0413, 5.4959], abs=1e-4
    )


@pytest.mark.parametrize(("method", "cost"), [("hq", 2 * math.log(math.log(189))), (3.5, 3.5), ("penalty=0.5", 0.5)])
def test_a_penalty_per_parameter(birthwt, method, cost):
    every = ms.select("low ~ .", birthwt, top=256).table
    chosen = ms.select("low ~ .", birthwt, method=method, search="branch-and-bound")
    assert list(chosen.table["score"]) == pytest.approx(sorted(cost * every["k"] - 2 * every["loglik"])[:10])


@pytest.mark.parametrize("r", FROM_R["held_out"], ids=lambda r: r["table"])
def test_cross_validation_equals_refitting_in_r(r):
    data, model = load(r["table"]), {"family": r["family"], "keep": "."}
    assert ms.select(r["formula"], data, method="loo", **model).score == pytest.approx(
        r["loo"], rel=1e-4 if len(data) > 500 else 1e-6
    )
    folds = (np.arange(len(data)) + 1) % 5
    assert ms.select(r["formula"], data, method="cv", folds=folds, **model).score == pytest.approx(r["cv"], rel=1e-6)


def test_cross_validation_gives_no_weights_and_has_no_bound():
    data = ms.example("cement")
    chosen = ms.select("y ~ .", data, method="loo", top=16)
    assert (chosen.terms, chosen.exact, len(chosen.table)) == (("x1", "x2", "x4"), True, 16)
    assert 13 * chosen.score == pytest.approx(85.3511, abs=1e-4)  # Hald's PRESS
    assert chosen.table["weight"].isna().all()
    assert ms.select("y ~ .", data, method="loo", search="both").terms == chosen.terms
    with pytest.raises(ms.OptionError, match="no bound"):
        ms.select("y ~ .", data, method="loo", search="branch-and-bound")


@pytest.mark.parametrize("family", ["gaussian", "poisson"])
def test_takeuchi_penalty_equals_the_trace_from_numerical_derivatives(random, family):
    data = correlated(random, 60, 1, 0)
    data["y"] = random.poisson(np.exp(1 + 0.5 * data.x1) * random.gamma(2, 0.5, 60))
    chosen = ms.select("y ~ x1", data, family=family, method="tic", keep="x1")
    x, y, at = data.x1.to_numpy(), data.y.to_numpy(), list(chosen.coefficients["estimate"])
    if family == "gaussian":
        at.append(np.mean((y - at[0] - at[1] * x) ** 2))

    def rows(theta):
        eta = theta[0] + theta[1] * x
        return y * eta - np.exp(eta) if family == "poisson" else -(np.log(theta[2]) + (y - eta) ** 2 / theta[2]) / 2

    def derivative(function, theta):
        return np.array([(function(theta + h) - function(theta - h)) / 2e-3 for h in 1e-3 * np.eye(len(at))])

    scores, hessian = derivative(rows, at), derivative(lambda theta: derivative(rows, theta).sum(axis=1), at)
    assert chosen.score + 2 * chosen.loglik == pytest.approx(
        -2 * np.trace(np.linalg.solve(hessian, scores @ scores.T)), rel=1e-4
    )


def test_every_method_can_compete_in_a_study():
    runs = ms.study(
        ms.Scenario(n=80, covariates=3, effect_size=1),
        methods=["hq", "ebic", "cp", "tic", "loo", "cv", 4],
        replicates=40,
    )
    assert (runs.rates["sens2"] == 1).all()
    assert runs.rates["unproved"].sum() == 0


def test_a_registered_criterion_works_in_every_verb(birthwt, registry):
    ms.register_criterion("mine", lambda k, n: 2 * k * n / (n - k - 1) if k < n - 1 else math.inf)
    assert ms.select("low ~ .", birthwt, method="mine").score == pytest.approx(
        ms.select("low ~ .", birthwt, method="aicc").score
    )
    assert ms.study(ms.Scenario(), methods=["mine", "aicc"], replicates=50).ranking["gap_se"].max() == 0
    assert ms.compare(["low ~ age", "low ~ lwt"], birthwt, method="mine").table["model"][0] == "low ~ lwt"
    with pytest.raises(ms.OptionError, match="built-in"):
        ms.register_criterion("aic", lambda k, n: k)


def test_a_registered_method_works_and_its_failures_touch_no_other(birthwt, registry):
    def strongest(sample):
        if sample.family == "gaussian" and sample.y[0] > 0.8:
            raise ArithmeticError("unlucky")
        return [sample.terms[sample.term_of[np.abs(sample.y @ sample.x).argmax()]]]

    ms.register_method("strongest", strongest)
    assert ms.select("low ~ .", birthwt, method="strongest", keep="race").terms == ("race", "ptl")
    rates = ms.study(ms.Scenario(), methods=["bic", "strongest"], replicates=200).rates
    assert rates.head(1).equals(ms.study(ms.Scenario(), methods="bic", replicates=200).rates)
    assert 60 < rates["failures"][1] < 120
    with pytest.raises(ms.DataError, match="unlucky"):
        ms.select("lwt ~ .", birthwt, method="strongest")
