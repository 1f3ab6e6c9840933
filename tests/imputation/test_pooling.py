"""Results that are pooled over imputations."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import special

import modelsel as ms
from modelsel.cli import run

REFERENCE = Path(__file__).parents[1] / "reference"
MICE = json.loads((REFERENCE / "imputation.json").read_text())
LONG = pd.read_csv(REFERENCE / "imputation.csv")
GAPPY = LONG[LONG[".imp"] == 0].drop(columns=[".imp", ".id"])
FRAMES = [LONG[LONG[".imp"] == number].drop(columns=[".imp", ".id"]) for number in range(1, 6)]


@pytest.mark.parametrize("case", MICE["pooled"], ids=lambda case: case["family"])
def test_estimates_equal_mices(case):
    found = ms.select(case["formula"], FRAMES, family=case["family"], method="full").coefficients
    for name in ("estimate", "se", "fmi"):
        np.testing.assert_allclose(found[name], case[name], atol=1e-6)


@pytest.mark.parametrize("case", [case for case in MICE["pooled"] if case["family"] != "poisson"])
def test_intervals_equal_mices(case):
    """Poisson intervals allow for any excess variance, and mice's do not."""
    found = ms.average(case["formula"], LONG, family=case["family"]).coefficients
    np.testing.assert_allclose(found["adjusted_estimate"], case["estimate"], atol=1e-6)
    for name in ("lower", "upper", "fmi"):
        np.testing.assert_allclose(found[name], case[name], atol=1e-6)


@pytest.mark.parametrize("case", MICE["ratios"], ids=lambda case: case["larger"])
def test_likelihood_ratios_equal_mices(case):
    larger, smaller, expected = case["larger"], case["smaller"], case["k"] * case["statistic"]
    loglik = ms.compare([larger, smaller], FRAMES, family=case["family"], method="aic").table.set_index("model").loglik
    assert 2 * (loglik[larger] - loglik[smaller]) == pytest.approx(expected, rel=1e-6)
    kept = smaller.split(" ~ ")[1].split(" + ")
    searched = ms.select(larger, FRAMES, family=case["family"], keep=kept).table.sort_values("k")["loglik"]
    assert 2 * (searched.iloc[-1] - searched.iloc[0]) == pytest.approx(expected, rel=0.05)


@pytest.mark.parametrize("method", ["bic", "cv", "loo", "tic", "lasso", "ridge"])
@pytest.mark.parametrize("response", ["y", "yes"])
def test_copies_of_one_table_give_its_own_result(response, method):
    formula = f"{response} ~ a * b + poly(c, 2) + g"
    plain, pooled = (ms.select(formula, data, method=method) for data in (FRAMES[0], [FRAMES[0]] * 2))
    assert pooled.terms == plain.terms
    assert pooled.loglik == pytest.approx(plain.loglik, abs=0.01)
    np.testing.assert_allclose(pooled.predict(FRAMES[1]), plain.predict(FRAMES[1]), atol=0.01)


def test_branch_and_bound_finds_the_best_pooled_model():
    every, proved = (
        ms.select("y ~ (a + b + c + g)^2", FRAMES, search=way) for way in ("exhaustive", "branch-and-bound")
    )
    assert proved.terms == every.terms
    assert proved.score == pytest.approx(every.score)


def test_noise_with_many_gaps_gains_one_unit_of_deviance():
    """The mean of the imputations' own ratios would be about five here."""
    gains = []
    for seed in range(30):
        random = np.random.default_rng(seed)
        data = pd.DataFrame(random.normal(size=(150, 4)), columns=["y", "a", "b", "noise"])
        data = data.assign(y=data["y"] + data["a"], noise=data["noise"].mask(random.random(150) < 0.6))
        table = ms.select("y ~ .", data, impute=5, seed=seed).table
        loglik = dict(zip(table["terms"], table["loglik"], strict=True))
        gains.append(2 * (loglik["a", "noise"] - loglik["a",]))
    assert 0.5 < np.mean(gains) < 1.8


@pytest.mark.parametrize(
    ("response", "options"),
    [
        ("y", {}),
        ("Surv(time, status)", {}),
        ("count", {"family": "zero-inflated-poisson"}),
        ("ordered(ifelse(y > 1, 2, y > 0))", {}),
    ],
)
def test_every_verb_finds_the_plain_effect(random, response, options):
    a = GAPPY["a"]
    data = GAPPY.assign(
        time=random.exponential(np.exp(-1.5 * a)), count=random.poisson(np.exp(1 + a)) * GAPPY["status"]
    )
    formula, options = f"{response} ~ a + b + g", options | {"impute": 3, "workers": 1}
    chosen, mix = ms.select(formula, data, method="bayes", **options), ms.average(formula, data, **options)
    assert "a" in chosen.terms
    assert mix.inclusion["a"] > 0.8
    assert mix.coefficients["fmi"]["b"] > 0
    assert mix.predict(data, intervals=False).notna().all(axis=None)
    assert "Meng and Rubin 1992" in mix.account().methods
    assert ms.compare([formula, f"{response} ~ b"], data, **options).table["model"][0] == formula
    steady = ms.stability(formula, data, replicates=4, **options)
    assert steady.inclusion["a"] >= 0.5
    assert "Each resample was imputed afresh, 3 times." in steady.notes


def test_compare_pools_models_with_random_terms():
    formulas = ["y ~ b", "y ~ b + (1 | site)", "y ~ a + (1 | site)"]
    table = ms.compare(formulas, GAPPY.assign(site=np.arange(80) % 8), impute=2).table
    assert table["model"][0] == formulas[2]


def test_advise_and_focus_give_the_pooled_interval():
    mix = ms.average("y ~ a + b + g", FRAMES).coefficients.loc["b"]
    finding = ms.advise("y ~ a + b + g", FRAMES, methods=["bic"], replicates=4).finding.loc["b"]
    focused = ms.focus("y ~ a + b + g", FRAMES, target="b")
    np.testing.assert_allclose(finding[["lower", "upper"]].astype(float), mix[["lower", "upper"]])
    assert focused.full == pytest.approx(mix["adjusted_estimate"])


def test_predictions_are_those_of_the_pooled_coefficients():
    chosen = ms.select("yes ~ a + b", GAPPY, method="full", impute=3)
    eta = chosen.coefficients["estimate"] @ np.vstack([np.ones(80), FRAMES[0]["a"], FRAMES[0]["b"]])
    np.testing.assert_allclose(chosen.predict(FRAMES[0])["estimate"], special.expit(eta))


def test_without_gaps_imputing_changes_nothing():
    plain, imputed = (ms.select("yes ~ a + count", GAPPY, impute=count) for count in (None, 5))
    pd.testing.assert_frame_equal(imputed.coefficients, plain.coefficients.assign(fmi=0.0))


@pytest.mark.parametrize(
    ("verb", "options"),
    [(ms.select, {"method": "cp"}), (ms.average, {"by": "stacking"}), (ms.degrees_of_freedom, {}), (ms.evidence, {})],
)
def test_what_cannot_be_pooled_is_refused(verb, options):
    with pytest.raises(ms.OptionError, match="cannot be pooled over imputations"):
        verb("y ~ a + b", GAPPY, impute=2, **options)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (FRAMES[:1], "from 2 to 1,000 completed copies"),
        ([FRAMES[0], FRAMES[1].head(50)], "table 2 has other rows"),
        ([FRAMES[0], GAPPY], "table 2 still has gaps"),
    ],
)
def test_unlike_completed_tables_are_refused(data, cause):
    with pytest.raises(ms.DataError, match=cause):
        ms.select("y ~ a + b", data)


def test_the_commands_impute_and_read_the_long_format(tmp_path, capsys):
    GAPPY.to_csv(table := tmp_path / "gaps.csv", index=False)
    assert run(["select", str(table), "yes ~ a + b"]) == 0
    assert "--impute 20" in capsys.readouterr().out
    assert run(["select", str(table), "yes ~ a + b", "--impute", "3"]) == 0
    assert "information lost" in capsys.readouterr().out
    assert run(["compare", str(REFERENCE / "imputation.csv"), "y ~ a", "y ~ a + b"]) == 0
    assert "pooled over 5 completed tables" in capsys.readouterr().out


def test_the_methods_name_every_imputed_column(random):
    table = pd.DataFrame(random.normal(size=(80, 12))).add_prefix("x")
    table = table.mask(np.eye(80, 12, dtype=bool)).assign(y=random.normal(size=80))
    selection = ms.select("y ~ .", table, method="full", impute=2)
    assert all(f"1 in x{i}" in selection.account().methods for i in range(12))
    assert any("and 4 in 4 other columns" in note for note in selection.notes)


def test_copies_of_one_table_give_its_own_cox_lasso():
    formula = "Surv(time, status) ~ a + b + c + g"
    plain, pooled = (ms.select(formula, data, method="lasso", shrunken=True) for data in (FRAMES[0], [FRAMES[0]] * 2))
    assert pooled.terms == plain.terms != ()
    np.testing.assert_allclose(pooled.coefficients["estimate"], plain.coefficients["estimate"], atol=0.02)
