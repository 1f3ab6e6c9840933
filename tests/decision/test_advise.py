import json
import math
import pickle

import pandas as pd
import pytest
from support import correlated

import modelsel as ms


@pytest.fixture(scope="module")
def advice():
    return ms.advise("low ~ .", ms.example("birthwt"))


def test_the_winner_is_applied_to_the_real_data(advice, birthwt):
    assert advice.method == advice.ranking["method"][0]
    assert advice.method == "calibrated"
    assert advice.ranking["loss"][0] < 0.3
    assert len(advice.ranking) == len(advice.rates) == 11
    assert advice.selection.terms == ms.select("low ~ .", birthwt, method=advice.method).terms


def test_the_assumptions_are_stated_in_natural_units(advice):
    unit = 1 / math.sqrt(59 * 130 / 189)
    assert advice.effects == (1, 5)
    assert advice.effect_size == pytest.approx((3 * unit, 12 * unit))
    assert advice.detectable == pytest.approx(2.8016 * unit, rel=1e-4)
    assert f"odds ratio of {math.exp(3 * unit):.2f} to {math.exp(12 * unit):.2f}" in " ".join(advice.assumptions)


def test_regret_is_the_worst_over_the_conditions(advice):
    conditions = advice.sensitivity.set_index("condition")
    assert {"few effects", "many effects", "weak effects", "strong effects"} < set(conditions.index)
    assert conditions.loc["the loss detect-cautious", "winner"] == advice.rank("detect-cautious")["method"][0]
    assert advice.regret[advice.method] == conditions["regret"].max()


def test_advice_survives_pickle_and_json(advice):
    copy = pickle.loads(pickle.dumps(advice))
    assert str(copy) == str(advice)
    assert json.loads(json.dumps(copy.to_dict(), allow_nan=False))["selection"]["method"] == advice.method


@pytest.mark.parametrize("response", ["low", "lwt"])
def test_the_advice_does_not_peek_at_the_response(birthwt, random, response):
    shuffled = birthwt.assign(**{response: random.permutation(birthwt[response])})
    first = ms.advise(f"{response} ~ .", birthwt, replicates=60, workers=1)
    second = ms.advise(f"{response} ~ .", shuffled, replicates=60, workers=3)
    pd.testing.assert_frame_equal(first.rates, second.rates)


def test_hopeless_data_are_told_so(random):
    data = correlated(random, 30, 8, 0.99).assign(y=random.normal(size=30))
    advice = ms.advise("y ~ .", data, effect_size=0.2, loss="identify-cautious")
    assert advice.method == "none"
    assert advice.selection.terms == ()
    assert advice.tuning.bar == math.inf
    assert list(advice.ranking["method"][:3]) == ["none", "calibrated", advice.runner_up.method]
    assert "cannot tell the terms apart" in " ".join(str(advice).split())


def test_forced_terms_are_in_the_choice_and_not_in_the_rates(birthwt):
    advice = ms.advise("low ~ .", birthwt, keep=["smoke"], methods=["bic", "none"], replicates=100)
    assert "smoke" in advice.selection.terms
    assert advice.rates.set_index("method").loc["none", ["spec", "false_terms"]].tolist() == [1, 0]


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("low ~ age", {"keep": "age"}, "nothing to choose"),
        ("low ~ .", {"effects": 9}, "effects must be a whole number from 1 to 8"),
        ("low ~ .", {"effect_size": (2, 1)}, "lowest and the highest"),
        ("low ~ .", {"loss": "identfy"}, "Did you mean 'identify'"),
        ("low ~ .", {"methods": []}, "methods is empty"),
    ],
)
def test_bad_options(birthwt, formula, options, message):
    with pytest.raises(ms.ModelselError, match=message):
        ms.advise(formula, birthwt, **options)


def test_the_best_method_to_predict_is_not_the_best_to_explain(random):
    data = correlated(random, 200, 8, 0.3).assign(y=random.normal(size=200))
    settings = {"methods": ["aic", "bic", "lasso"], "replicates": 300}
    assert ms.advise("y ~ .", data, **settings).method == "bic"
    assert ms.advise("y ~ .", data, goal="predict", **settings).ranking["method"].iloc[-1] == "bic"
    shrunken = ms.advise("y ~ .", data, goal="predict", shrunken=True, **settings)
    assert (shrunken.method, shrunken.selection.estimator) == ("lasso", "lasso")
