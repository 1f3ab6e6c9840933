"""`advise` for the goal "estimate"."""

import json

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from scipy import stats

import modelsel as ms
from modelsel.cli import run
from modelsel.decision.estimating.effect import build_effect
from modelsel.decision.estimating.simulating import Errors, widening
from modelsel.decision.estimating.truths import plausible_truths

EFFECT = 0.5


def confounded(rows, columns, on_target, on_response, spread=1.0, seed=0):
    """The first columns have these coefficients in predicting `t`, and in predicting `y` beside it."""
    random = np.random.default_rng(seed)
    x = random.standard_normal((rows, columns))
    t = x[:, : len(on_target)] @ on_target + spread * random.standard_normal(rows)
    y = EFFECT * t + x[:, : len(on_response)] @ on_response + random.standard_normal(rows)
    return pd.DataFrame(x).add_prefix("x").assign(t=t, y=y)


def with_z_score(table, column, z):
    """The table with the response moved so that a column has this t statistic in the full model."""
    x = table.drop(columns="y").assign(one=1.0)
    beta, squares = np.linalg.lstsq(x, table["y"])[:2]
    place = x.columns.get_loc(column)
    se = np.sqrt(squares[0] / (len(x) - x.shape[1]) * np.linalg.inv(x.T @ x)[place, place])
    return table.assign(y=table["y"] + (z * se - beta[place]) * table[column])


def estimate(table, **options):
    return ms.advise("y ~ .", table, goal="estimate", target="t", workers=1, **{"replicates": 300} | options)


def test_the_full_models_figures_are_those_of_least_squares():
    table = confounded(120, 5, [0.8, 0.8], [0.6, 0.6]).assign(t=lambda own: 30 * own["t"], y=lambda own: 7 * own["y"])
    advice = estimate(table, replicates=1500, methods=["full", "none"])
    x = table.drop(columns="y").assign(one=1.0)
    beta, squares = np.linalg.lstsq(x, table["y"])[:2]
    se = np.sqrt(squares[0] / 113 * np.linalg.inv(x.T @ x)[5, 5])
    assert (advice.method, advice.finding["comparison"].item()) == ("full", "+10")
    assert (advice.lower, advice.upper) == pytest.approx(stats.t.interval(0.95, 113, beta[5], se))
    assert advice.finding["estimate"].item() == pytest.approx(10 * beta[5])
    full, none = (advice.ranking.set_index("method").loc[name] for name in ("full", "none"))
    assert full["rmse"] == pytest.approx(10 * se, rel=0.06)
    assert abs(full["bias"]) < 3 * full["bias_se"]
    assert full["coverage"] == pytest.approx(0.95, abs=0.017)
    assert none["bias"] == pytest.approx(advice.estimates["estimate"]["none"] - 10 * beta[5], rel=0.1)
    assert none["coverage"] < 0.05


def test_a_weak_confounder_that_selection_drops_counts_against_it():
    advice = estimate(with_z_score(confounded(200, 8, [1], [0, 0.5, 0.5], spread=0.4), "x0", 1.7))
    ranking = advice.ranking.set_index("method")
    assert "x0" not in advice.choices["bic"]
    assert "x0" in advice.related
    assert "x0" in advice.adjusted_for
    assert (ranking["rmse"][["bic", "bayes"]] > 1.1 * ranking["rmse"]["full"]).all()
    assert (ranking["coverage"][["bic", "bayes"]] < 0.8).all()


def test_instruments_are_dropped_and_the_interval_still_holds_the_full_models():
    table = confounded(200, 8, [1, 1, 1, 1], [0, 0, 0, 0, 0.6, 0.6], spread=0.6)
    for column in ("x0", "x1", "x2", "x3"):
        table = with_z_score(table, column, 0)
    advice = estimate(table)
    full = advice.estimates.loc["full"]
    assert advice.method in ("bic", "bayes")
    assert advice.adjusted_for == ("x4", "x5")
    assert advice.estimate == pytest.approx(advice.selection.coefficients["estimate"]["t"])
    assert advice.upper - advice.estimate == pytest.approx(advice.estimate - advice.lower)
    assert min(full["lower"] - advice.lower, advice.upper - full["upper"]) == pytest.approx(0, abs=1e-12)


def test_many_irrelevant_columns_count_against_the_full_model():
    advice = estimate(confounded(60, 32, [0.5], [0.9, 0.9]), replicates=100, effort=0.05)
    errors = advice.ranking.set_index("method")["rmse"]
    assert errors[advice.method] < 0.85 * errors["full"]
    assert {"x0", "x1"} <= set(advice.adjusted_for)


def test_with_more_columns_than_rows_double_selection_keeps_the_confounders():
    table = confounded(80, 120, [1, 1], [0.3, 0.3, 1], spread=0.6)
    advice = estimate(table, replicates=60, effort=0.02)
    assert (advice.method, advice.interval_from) == ("double-selection", "double-selection")
    assert {"x0", "x1", "x2"} <= set(advice.adjusted_for)
    assert advice.lower < EFFECT < advice.upper
    assert "Not compared" in str(advice)


def test_many_faint_confounders_keep_their_sum_in_the_truths():
    regression, effect = build_effect("y ~ .", confounded(400, 30, [0.1] * 30, [0.08] * 30), "t", {}, 0)
    problem = regression.problem
    truths = plausible_truths(problem, problem.space.smallest(1)[0], effect, 500, np.random.default_rng(0))
    values = truths.sigma * (truths.coefficients @ effect.gradient)
    unadjusted, full = problem.fit(np.array([problem.space.smallest(1)[0], [True] * 31])).coefficients[:, 1]
    assert abs(values.mean() / effect.gradient[1] - full) < 0.3 * (unadjusted - full)


def test_an_interval_is_widened_to_its_level_and_never_shortened():
    errors = np.linspace(-2, 2, 4001)[:, None].repeat(2, axis=1)
    found = Errors(errors, np.ones_like(errors) * [1, 3], errors)
    assert [widening(found, way, 0.9) for way in (0, 1)] == pytest.approx([1.8, 1], abs=1e-3)


def test_a_level_of_a_factor_with_other_methods_and_forced_terms():
    table = ms.example("birthwt")
    options = {"keep": "age", "methods": ["lasso", "cv", "bic"], "replicates": 6, "workers": 1}
    advice = ms.advise("low ~ age + race + lwt + smoke", table, target="race[T.black]", **options)
    assert set(advice.choices) == {"lasso", "cv", "bic"}
    assert all({"age", "race"} <= set(terms) for terms in advice.choices.values())
    assert advice.finding["comparison"].item() == "black vs white"
    assert advice.finding["estimate"].item() == pytest.approx(np.exp(advice.estimate))


def test_the_answer_does_not_depend_on_the_workers():
    one, two = (ms.advise("low ~ .", "example:birthwt", target="smoke", replicates=60, workers=n) for n in (1, 2))
    pd.testing.assert_frame_equal(one.ranking, two.ranking)
    assert "For smoke, 1 vs 0, the odds ratio is 2.56 (95% interval 1.16 to 5.62)." in str(one)
    assert all(one.plot(kind, ax=Figure().subplots()).has_data() for kind in one.pictures())


def test_the_command(capsys):
    run(["advise", "example:birthwt", "low ~ .", "--goal=estimate", "--target=lwt", "--replicates=20", "--json"])
    shown = json.loads(capsys.readouterr().out)
    assert (shown["target"], shown["finding"]["lwt"]["comparison"]) == ("lwt", "+10")


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("low ~ .", {"goal": "estimate"}, "needs a target"),
        ("low ~ .", {"target": "smoke", "goal": "predict"}, "target applies to the goal 'estimate'"),
        ("low ~ .", {"target": "smoke", "blind": True}, "do not apply"),
        ("low ~ .", {"target": "smoke", "methods": "ridge"}, "no way of choosing confounders"),
        ("low ~ .", {"target": "smok"}, "Did you mean 'smoke'"),
        ("low ~ .", {"target": "race"}, "several coefficients"),
        ("low ~ smoke * age", {"target": "smoke"}, "also in smoke:age"),
        ("low ~ age + I(age^2) + smoke", {"target": "age"}, "no single effect"),
        ("low ~ poly(age, 2) + smoke", {"target": "age"}, "is a curve"),
        ("low ~ smoke", {"target": "smoke"}, "nothing to choose"),
        ("low ~ age + lwt + I(lwt + age) + ht", {"target": "I(lwt + age)"}, "not estimable"),
    ],
)
def test_faulty_calls(formula, options, message):
    with pytest.raises(ms.ModelselError, match=message):
        ms.advise(formula, "example:birthwt", **options)
