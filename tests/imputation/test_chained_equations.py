"""The imputations themselves."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from scipy import special

import modelsel as ms
from modelsel.models.imputation import learn_imputation
from modelsel.models.imputation.outcome import RiskSets
from modelsel.models.regression import build_regression


def impute(formula, data, count=3, seed=0, **model):
    return learn_imputation(
        formula, data, partial(build_regression, formula, **model), count, seed, model.get("frequencies")
    )


@pytest.fixture
def mixed(random):
    a = random.normal(size=200)
    data = pd.DataFrame(
        {
            "a": a,
            "size": np.exp(a + random.normal(size=200)),
            "visits": pd.array(random.poisson(np.exp(a)), "Int64"),
            "smokes": np.where(a + random.logistic(size=200) > 0, "yes", "no"),
            "site": random.choice(list("uvw"), 200),
            "grade": pd.cut(a + random.normal(size=200), [-9, -1, 1, 9], labels=["low", "mid", "high"]),
            "y": a + random.normal(size=200),
        }
    )
    return data.mask(random.random(data.shape) < 0.15)


def test_gaps_get_values_of_their_column_and_nothing_else_changes(mixed):
    made, usable = impute("y ~ . - size + log(size)", mixed), mixed[mixed["y"].notna()]
    assert made.imputed == usable.drop(columns="y").isna().sum().to_dict()
    for frame in made.frames:
        assert all(frame[name].isin(usable[name].dropna()).all() for name in frame)
        pd.testing.assert_frame_equal(frame.mask(usable.isna()), usable)
    assert not made.frames[0].equals(made.frames[1])


def test_the_seed_fixes_the_imputations(mixed):
    first, again, other = (ms.select("y ~ .", mixed, impute=2, seed=seed).coefficients for seed in (1, 1, 2))
    assert first.equals(again)
    assert not first.equals(other)


def test_new_rows_are_filled_without_their_response_or_each_other(mixed):
    chosen = ms.select("y ~ .", mixed, method="full", impute=3)
    predicted = chosen.predict(mixed)["estimate"]
    assert predicted.notna().all()
    np.testing.assert_array_equal(chosen.predict(mixed.assign(y=-mixed["y"]))["estimate"], predicted)
    rows = mixed.index[mixed["a"].isna()]
    np.testing.assert_allclose(chosen.predict(mixed.loc[rows[:2]])["estimate"], predicted[rows[:2]])
    assert predicted[rows].corr(mixed["y"][rows]) > 0.3


@pytest.mark.parametrize(
    ("kind", "terms"),
    [("gaussian", ""), ("binomial", ""), ("cox", ""), ("gaussian", "+ a:x"), ("gaussian", "+ I(x^2)")],
)
def test_estimates_are_those_of_the_table_before_its_gaps(random, kind, terms):
    a, noise = random.normal(size=(2, 6000))
    data = pd.DataFrame({"a": a, "x": 0.5 * a + noise, "b": 1.0 * (random.logistic(size=6000) < a)})
    eta = 0.5 * a + 0.6 * data["x"] + 0.8 * data["b"]
    if terms:
        eta += 0.4 * data["x"] * (a if ":" in terms else data["x"])
    data["y"] = eta + random.normal(size=6000) if kind == "gaussian" else random.binomial(1, special.expit(eta))
    if kind == "cox":
        times, ends = random.exponential(np.exp(-eta)), random.exponential(size=6000)
        data = data.assign(time=np.minimum(times, ends), y=1 * (times < ends))
    chance = special.expit((data["y"] - data["y"].mean()) / data["y"].std() + 0.5 * a - 1.1)
    gappy = data.assign(**{name: data[name].mask(random.random(6000) < chance) for name in ("x", "b")})
    formula = f"{'Surv(time, y)' if kind == 'cox' else 'y'} ~ a + x + b {terms}"
    whole, pooled = ms.select(formula, data, keep="."), ms.select(formula, gappy, keep=".", impute=5)
    gaps = (pooled.coefficients["estimate"] - whole.coefficients["estimate"]).abs()
    assert (gaps < 2.5 * pooled.coefficients["se"]).all()


def test_each_repeat_of_a_row_is_imputed_by_itself(mixed):
    data = mixed[["a", "smokes", "y"]].dropna(subset="y").assign(n=3, id=lambda table: range(len(table)))
    frame = impute("y ~ .", data, frequencies="n").frames[0]
    assert frame["n"].sum() == data["n"].sum()
    assert (frame["n"] == 1).sum() == 3 * data.isna().any(axis=1).sum()
    assert "id" not in frame


def test_nelson_aalen_with_ties_and_late_entry():
    times, events, starts = np.array([[1, 2, 2, 3], [1, 1, 0, 1], [0, 0, 0, 1.5]])
    hazard = RiskSets(times, events, starts).hazard(np.ones(4))
    np.testing.assert_allclose(hazard, [1 / 3, 2 / 3, 2 / 3, 4 / 3])


@pytest.mark.parametrize("count", [None, 5])
def test_a_column_recorded_only_for_the_dead_is_refused(random, count):
    data = pd.DataFrame(
        {"time": random.exponential(size=200), "dead": np.arange(200) % 2, "a": random.normal(size=200)}
    )
    data["cause"] = np.where(data["dead"], random.choice(["heart", "lung"], 200), None)
    with pytest.raises(ms.DataError, match="'cause' is empty in every row where dead is 0"):
        ms.select("Surv(time, dead) ~ .", data, impute=count)


def test_a_nearly_empty_column_and_too_many_cells_are_refused(mixed):
    with pytest.raises(ms.DataError, match="'rare' has a value in only"):
        impute("y ~ .", mixed.assign(rare=mixed["a"].head(6)))
    with pytest.raises(ms.DataError, match="over the limit of 200,000,000 cells"):
        impute("y ~ . - size", mixed.assign(n=10**6), 1000, frequencies="n")


def test_only_gaps_in_the_terms_point_to_imputing(mixed):
    assert any("impute=20" in note for note in ms.select("y ~ .", mixed).notes)
    assert not any("impute" in note for note in ms.select("y ~ a", mixed.dropna(subset="a")).notes)
