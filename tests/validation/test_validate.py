"""What resampling finds."""

import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support import load

import modelsel as ms
from modelsel.models.performance.elimination import Elimination

TESTS = Path(__file__).parents[1]
FROM_R = json.loads((TESTS / "reference" / "validate.json").read_text())
BACKWARD = {"method": "aic", "search": "backward", "resampling": "bootstrap"}


def table_of(name):
    return ms.example(name) if name == "birthwt" else load(name)


def noise(random, rows, columns):
    return pd.DataFrame(random.normal(size=(rows, columns))).add_prefix("x").assign(y=random.integers(2, size=rows))


@pytest.mark.parametrize("case", FROM_R["bootstraps"], ids=lambda case: f"{case['fitter']}-{case['backward']}")
def test_the_bootstrap_agrees_with_rms(case):
    options = BACKWARD | {"replicates": 1000} if case["backward"] else {"method": "full", "resampling": "bootstrap"}
    table = ms.validate(case["formula"], table_of(case["table"]), **options).table
    theirs = pd.DataFrame({name: case[name] for name in ("apparent", "corrected", "se")})
    np.testing.assert_allclose(table["apparent"], theirs["apparent"], atol=1e-4)
    assert ((table["corrected"] - theirs["corrected"]).abs() < 3 * np.hypot(table["mc_error"], theirs["se"])).all()


@pytest.mark.parametrize(
    ("formula", "name", "options", "tolerance"),
    [
        ("lwt ~ age * race + smoke + ht + ui", "birthwt", {"weights": "w"}, 1e-8),
        ("low ~ lwt + race + smoke + ptl + offset(age / 20)", "birthwt", {"weights": "w"}, 0.005),
        ("Surv(rfstime, status) ~ age + size + nodes + er + strata(meno)", "gbsg", {"weights": "w"}, 0.005),
        ("Surv(start, stop, event) ~ age + year + surgery + transplant", "heart", {}, 0.01),
    ],
)
def test_elimination_from_one_fit_agrees_with_the_search(formula, name, options, tolerance, monkeypatch):
    data = table_of(name).pipe(lambda table: table.assign(w=0.5 + np.arange(len(table)) % 5 / 4))
    monkeypatch.setattr("modelsel.validation.procedure.Procedure.at_once", 40)  # Both then draw the same samples.
    quick = ms.validate(formula, data, replicates=40, **BACKWARD, **options)
    monkeypatch.setattr(Elimination, "of", lambda *_: None)
    exact = ms.validate(formula, data, replicates=40, **BACKWARD, **options)
    np.testing.assert_allclose(quick.table["corrected"], exact.table["corrected"], atol=tolerance)
    assert quick.size == pytest.approx(exact.size, abs=20 * tolerance)
    assert ("Wald" in str(quick)) == (tolerance > 1e-8) and "Wald" not in str(exact)


@pytest.mark.parametrize("method", ["aic", "bayes"])
def test_cross_validation_repeats_select_in_each_fold(method):
    cars, folds = ms.example("mtcars"), np.arange(32) % 5
    formula = "mpg ~ wt + hp + qsec + am + disp"
    errors = [
        cars["mpg"][folds == k]
        - ms.select(formula, cars[folds != k], method=method).predict(cars[folds == k])["estimate"]
        for k in range(5)
    ]
    found = ms.validate(formula, cars, method=method, folds=folds)
    assert found.table.loc["rmse", "corrected"] == pytest.approx(np.sqrt((pd.concat(errors) ** 2).mean()))


@pytest.mark.parametrize(("rows", "columns", "method"), [(40, 5, None), (50, 12, "aic"), (30, 60, None)])
def test_noise_is_no_better_and_no_worse_than_chance(rows, columns, method, random):
    options = {"method": method, "replicates": 1, "effort": 1e-3, "workers": 1}
    tables = [ms.validate("y ~ .", noise(random, rows, columns), **options).table for _ in range(20)]
    assert np.mean([table.loc["auc", "corrected"] for table in tables]) == pytest.approx(0.5, abs=0.05)


def test_a_model_without_terms_has_an_auc_of_one_half(random):
    found = ms.validate("y ~ .", noise(random, 45, 2), method="none")
    assert found.table.loc["auc", "corrected"] == pytest.approx(0.5, abs=1e-12) and "nothing to shrink" in str(found)


def test_the_tuning_of_a_users_method_is_repeated(random):
    def strongest(sample):
        return np.argsort(-np.abs((sample.y - sample.y.mean()) @ sample.x))[:5].tolist()

    table = ms.validate("y ~ .", noise(random, 80, 60), method=strongest, replicates=3).table
    assert table.loc["auc", "apparent"] > 0.75 and table.loc["auc", "corrected"] < 0.65


def test_folds_take_whole_groups(random):
    groups = np.repeat(np.arange(24), 8)
    data = pd.DataFrame(random.normal(size=(24, 8))[groups]).add_prefix("x").assign(g=groups)
    data["y"] = random.normal(size=24)[groups] + 0.2 * random.normal(size=len(groups))
    terms = " + ".join(data.columns[:8])
    rows = ms.validate(f"y ~ {terms}", data, method="full", replicates=2)
    whole = ms.validate(f"y ~ {terms} + (1 | g)", data, method="full", replicates=2, test=data)
    assert rows.table.loc["r2", "corrected"] > 0.1 > -0.1 > whole.table.loc["r2", "corrected"]
    np.testing.assert_allclose(whole.table["test"], whole.table["apparent"])
    assert "of whole clusters" in str(whole) and "fixed effects alone" in str(whole.selection)


def test_a_level_that_a_fold_lacks_is_predicted_as_an_average_one(random):
    data = pd.DataFrame({"g": ["rare", *random.choice(list("abcd"), 59)], "y": random.normal(size=60)})
    data["y"] += 3 * (data["g"] == "a") - 3 * (data["g"] == "b")
    assert ms.validate("y ~ g", data, method="full").table.loc["rmse", "corrected"] < 1.2


def test_the_seed_decides_and_not_the_workers(birthwt):
    one, two, other = (
        ms.validate("low ~ .", birthwt, replicates=3, **own).table
        for own in ({"workers": 1}, {"workers": 2}, {"seed": 1})
    )
    assert one.equals(two) and not one.equals(other)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"resampling": "jackknife"}, "resampling"),
        ({"resampling": "bootstrap", "folds": 5}, "folds applies to cross-validation"),
        ({"folds": [1, 2, 3]}, "each of the 189 rows"),
        ({"replicates": 0}, "replicates"),
        ({"horizon": 5}, "horizon applies"),
        ({"method": "lasso", "search": "backward"}, "search applies"),
        ({"test": pd.DataFrame({"low": [0, 1], "lwt": [100, 120]})}, "In the test table: .* lack: ht"),
    ],
)
def test_bad_options_are_named(birthwt, options, message):
    with pytest.raises(ms.ModelselError, match=message):
        ms.validate("low ~ .", birthwt, **options)


def test_the_manuals_examples_run(tmp_path, monkeypatch):
    page = (TESTS.parent / "docs" / "validation.md").read_text(encoding="utf-8")
    monkeypatch.chdir(tmp_path)
    names = {}
    exec("\n".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL)), names)
    assert "test" in names["later"].table and (tmp_path / "validation.html").exists()


def test_a_close_choice_does_not_sink_the_shrinkage_factor(birthwt):
    found = ms.validate("low ~ .", birthwt, workers=1)
    assert 0.4 < found.shrinkage < 0.8 and "100 bootstrap samples" in " ".join(str(found).split())


def prose(result):
    return " ".join(str(result).split())


def test_risks_that_are_all_too_high_on_a_test_table_are_pointed_out():
    pima, options = ms.example("pima"), {"method": "full", "replicates": 1, "workers": 1}
    shifted = pima.assign(glu=pima["glu"] + 50)
    found = ms.validate("type ~ glu", pima, test=shifted, **options)
    assert found.table.loc["calibration_slope", "test"] == pytest.approx(1, abs=1e-4)
    expected = [found.selection.predict(shifted).to_numpy().mean(), (pima["type"] == "Yes").mean()]
    np.testing.assert_allclose(found.test_means.loc[0, ["predicted", "observed"]].to_list(), expected)
    assert "the predictions there are too high" in prose(found)
    assert "no clear difference" in prose(ms.validate("type ~ glu", pima, test=pima, **options))
    with pytest.raises(ms.OptionError, match="In the test table: The event"):
        ms.validate("type ~ glu", pima, test=pima.assign(type=1 * (pima["type"] == "Yes")), **options)


def test_risks_are_calibrated_only_within_the_follow_up():
    formula, data = "Surv(time, status) ~ sex", load("lung")
    with pytest.raises(ms.OptionError, match="between the first event, at time 5, and the end of the follow-up"):
        ms.validate(formula, data, horizon=2)
    brief = data.assign(time=data["time"].clip(upper=200), status=data["status"].mask(data["time"] > 200, 1))
    found = ms.validate(formula, data, test=brief, horizon=365, replicates=1, workers=1)
    assert set(found.calibration["rows"]) == {"apparent", "corrected"} and found.table["test"].notna().all()
    assert "follow-up ends before time 365" in prose(found)


def test_a_model_no_better_than_chance_is_not_said_to_hold_in_part():
    found = ms.validate("low ~ ftv", ms.example("birthwt").assign(ftv=np.arange(189) % 7), method="full", workers=1)
    assert found.table.loc["auc", "corrected"] < 0.5 < found.table.loc["auc", "apparent"]
    assert "To calibrate them" not in prose(found)


def test_a_table_without_gaps_is_not_said_to_be_imputed():
    found = ms.validate("low ~ lwt", ms.example("birthwt"), impute=2, folds=2, replicates=1, workers=1)
    assert "nothing was imputed" in prose(found) and "imputed afresh" not in prose(found)


def test_with_many_candidates_the_slope_draws_on_the_bootstrap_unless_they_are_noise(random):
    formula, pbc = "Surv(time, status == 2) ~ .", ms.example("pbc").dropna()
    default, held_out, drawn = (
        ms.validate(formula, pbc, method="full", workers=1, **options).shrinkage
        for options in ({"replicates": 5}, {"folds": np.arange(len(pbc)) % 10}, {"resampling": "bootstrap"})
    )
    assert held_out < (held_out + drawn) / 2 - 0.02 < default < drawn
    slopes = [ms.validate("y ~ .", noise(random, 150, 20), method="full", replicates=2).shrinkage for _ in range(15)]
    assert np.mean(slopes) < 0.2
