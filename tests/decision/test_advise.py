import json
import math
import pickle

import pandas as pd
import pytest
from support import correlated, respond

import modelsel as ms
from modelsel.display.references import REFERENCES


@pytest.fixture(scope="module")
def advice():
    return ms.advise("low ~ .", ms.example("birthwt"))


@pytest.fixture(scope="module")
def blind():
    return ms.advise("low ~ .", ms.example("birthwt"), blind=True, loss="identify")


def said(result):
    return " ".join(str(result).split())


def test_the_reported_terms_agree_with_their_probabilities(advice, birthwt):
    assert (advice.method, advice.loss) == ("bayes", ms.TermLoss())
    assert advice.selection.terms == ("lwt", "race", "smoke", "ptl", "ht", "ui")
    assert tuple(advice.inclusion.index[advice.inclusion > 0.5]) == advice.selection.terms
    assert advice.expected_missed == pytest.approx(advice.inclusion[["age", "ftv"]].sum())
    assert advice.expected_false == pytest.approx((1 - advice.inclusion[list(advice.selection.terms)]).sum())
    assert advice.choices == {
        name: ms.select("low ~ .", birthwt, method=name).terms for name in advice.ranking["method"]
    }
    assert advice.standard == advice.ranking["method"][~advice.ranking["method"].isin(["bayes", "none"])].iloc[0]


def test_the_finding_comes_first_and_the_assumptions_last(advice):
    for text in (said(advice), advice.to_html().partition("</nav>")[2]):
        parts = [
            "report 6",
            "black vs white",
            "How sure this is",
            "The methods compared",
            "observations are independent",
        ]
        places = [text.index(part) for part in parts]
        assert places == sorted(places)
    assert advice.to_html().index("black vs white") < advice.to_html().index("<figure>")
    assert {"Johnson and Rossell 2010", "Karhunen 2025"} < {
        words for words in REFERENCES if words in advice.account().methods
    }


def test_sensitivity_has_the_terms_under_other_costs(advice, birthwt):
    terms = advice.sensitivity.set_index("condition")["terms"]
    strict = ms.select("low ~ .", birthwt, method="bayes", loss=ms.TermLoss(false_term=3)).terms
    assert terms["a false term 3 times as costly"] == strict != advice.selection.terms


@pytest.mark.parametrize(("family", "size"), [("gaussian", 0.6), ("binomial", 1.2), ("poisson", 0.4)])
def test_the_promised_rates_follow_the_effects_that_the_data_have(random, family, size):
    data = correlated(random, 200, 8, 0)
    true = size * (data.x1 + data.x2) + size / 3 * (data.x3 + data.x4)

    def draw():
        return data.assign(y=respond(random, true, family))

    found = [
        len({"x1", "x2", "x3", "x4"} & set(ms.select("y ~ .", draw(), family=family).terms)) / 4 for _ in range(100)
    ]
    rates = [ms.advise("y ~ .", draw(), family=family, methods=["bic"], replicates=100).rates for _ in range(6)]
    assert pd.concat(rates)["found"].mean() == pytest.approx(sum(found) / 100, abs=0.1)


def test_the_seed_moves_the_rates_and_not_the_finding(birthwt):
    first, second = (ms.advise("low ~ .", birthwt, replicates=20, seed=seed) for seed in (1, 2))
    pd.testing.assert_frame_equal(first.finding, second.finding)
    assert not first.rates.equals(second.rates)


def test_noise_is_reported_as_nothing_and_no_figure_is_empty(random):
    advice = ms.advise("y ~ .", correlated(random, 80, 6, 0.3).assign(y=random.normal(size=80)), replicates=20)
    assert (advice.method, advice.selection.terms) == ("bayes", ())
    assert "none is clearly enough related to y" in said(advice)
    assert "no terms to show" not in advice.to_html()


def test_one_event_gets_an_answer(random):
    advice = ms.advise("y ~ .", correlated(random, 30, 5, 0).assign(y=[1] + [0] * 29), replicates=20)
    assert advice.selection.terms == ()
    assert "With 1 event" in said(advice)


def test_the_map_of_a_loss_per_term_has_the_winner_at_each_point(advice):
    chart = advice.decision_map()
    for row in chart.grid.sample(30, random_state=0).itertuples():
        assert advice.rank(ms.TermLoss(row.prior, 1, row.false_term))["method"][0] == row.method
    for i, edge in chart.break_even[:-1].iterrows():
        level = advice.rank(ms.TermLoss(false_term=edge["false_term"])).query("gap < 1e-8")["method"]
        assert set(level) == set(chart.break_even["method"][i : i + 2])


def test_a_changed_cost_keeps_the_kind_of_loss_that_has_it(birthwt):
    def loss(**changes):
        return ms.advise("low ~ lwt + ht", birthwt, loss=changes, replicates=2).loss

    assert loss(prior=0.2) == ms.TermLoss(prior=0.2)
    assert loss(false_alarm=5) == ms.Loss.preset("identify-cautious")


def test_to_predict_the_blend_is_advised_and_applied(birthwt):
    advice = ms.advise("low ~ .", birthwt, goal="predict", replicates=30)
    assert {"ridge", "elastic-net", "relaxed-lasso", "blend", "bayes"} < set(advice.ranking["method"])
    assert advice.method == "blend"
    expected = ms.select("low ~ .", birthwt, method="blend", curves=True).predict(birthwt)
    pd.testing.assert_frame_equal(advice.predict(birthwt), expected)


def test_blind_advice_says_when_the_data_contradict_it(blind, random):
    assert "Your data contradict the planted effects" in said(blind)
    data = correlated(random, 200, 6, 0)
    fitting = ms.advise("y ~ .", data.assign(y=0.5 * data.x1 + random.normal(size=200)), effects=1, replicates=5)
    assert (fitting.blind, fitting.notes) == (True, ())


def test_the_winner_of_blind_advice_is_applied_to_the_real_data(blind, birthwt):
    advice = blind
    assert advice.method == advice.ranking["method"][0]
    assert advice.method == "calibrated"
    assert advice.ranking["loss"][0] < 0.3
    assert len(advice.ranking) == len(advice.rates) == 11
    assert advice.selection.terms == ms.select("low ~ .", birthwt, method=advice.method).terms


def test_the_assumptions_are_stated_in_natural_units(blind):
    advice = blind
    unit = 1 / math.sqrt(59 * 130 / 189)
    assert advice.effects == (1, 5)
    assert advice.effect_size == pytest.approx((3 * unit, 12 * unit))
    assert advice.detectable == pytest.approx(2.8016 * unit, rel=1e-4)
    assert f"odds ratio of {math.exp(3 * unit):.2f} to {math.exp(12 * unit):.2f}" in " ".join(advice.assumptions)


def test_regret_is_the_worst_over_the_conditions(blind):
    advice = blind
    conditions = advice.sensitivity.set_index("condition")
    assert {"few effects", "many effects", "weak effects", "strong effects"} < set(conditions.index)
    assert conditions.loc["the loss detect-cautious", "winner"] == advice.rank("detect-cautious")["method"][0]
    assert conditions.loc["the loss detect", "terms"] != advice.selection.terms
    assert advice.regret[advice.method] == conditions["regret"].max()


def test_advice_survives_pickle_and_json(advice):
    copy = pickle.loads(pickle.dumps(advice))
    assert str(copy) == str(advice)
    assert json.loads(json.dumps(copy.to_dict(), allow_nan=False))["selection"]["method"] == advice.method


@pytest.mark.parametrize("response", ["low", "lwt"])
def test_blind_advice_does_not_peek_at_the_response(birthwt, random, response):
    shuffled = birthwt.assign(**{response: random.permutation(birthwt[response])})
    first = ms.advise(f"{response} ~ .", birthwt, blind=True, replicates=60, workers=1)
    second = ms.advise(f"{response} ~ .", shuffled, blind=True, replicates=60, workers=3)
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
    settings = {"methods": ["aic", "bic", "lasso"], "replicates": 300, "blind": True}
    assert ms.advise("y ~ .", data, **settings).method == "bic"
    assert ms.advise("y ~ .", data, goal="predict", shrunken=False, **settings).ranking["method"].iloc[-1] == "bic"
    shrunken = ms.advise("y ~ .", data, goal="predict", **settings)
    assert (shrunken.method, shrunken.selection.estimator) == ("lasso", "lasso")
