import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from support import correlated, load, respond

import modelsel as ms
from modelsel.checking.hazards import term_tests
from modelsel.checking.residuals import fit_to_check
from modelsel.cli import run
from modelsel.models.glm.problem import GLMProblem
from modelsel.models.regression import build_regression

ZPH = json.loads((Path(__file__).parents[1] / "reference" / "checks.json").read_text())


def failed(result):
    checks = result.checks
    return checks["columns"][~checks["passed"]].to_dict()


def prose(result):
    return " ".join(str(result).split())


def line(random, n=300):
    data = correlated(random, n, 3, 0.3)
    return data.assign(y=data["x1"] + random.normal(size=n))


def schools(random, groups=30, size=15):
    school = np.repeat(np.arange(groups), size)
    data = line(random, groups * size)
    return data.assign(
        school=school, budget=random.normal(size=groups)[school], y=data["y"] + random.normal(size=groups)[school]
    )


@pytest.mark.parametrize("name", ZPH)
def test_proportional_hazards_are_tested_as_by_cox_zph(name):
    regression = build_regression(ZPH[name]["formula"], load(ZPH[name]["table"]))
    fitted = fit_to_check(regression, np.ones(len(regression.problem.space), bool))
    found = {term: test.p_value for term, test in term_tests(fitted, fitted.risk_sums).items()}
    assert found == pytest.approx(ZPH[name]["p"], rel=1e-3)


def test_karno_fails_and_strata_mend_a_factor():
    veteran = load("veteran")
    assert failed(ms.select("Surv(time, status) ~ .", veteran)) == {"proportional_hazards": ("karno", "celltype")}
    assert failed(ms.select("Surv(time, status) ~ trt + age + strata(celltype)", veteran)) == {}


@pytest.mark.parametrize("family", ["gaussian", "binomial", "poisson", "negative-binomial", "gamma"])
def test_well_specified_tables_seldom_fail(random, family):
    failures = 0
    for _ in range(30):
        data = correlated(random, 120, 4, 0.3).assign(site=random.integers(12, size=120))
        data["y"] = respond(random, 0.5 * data["x1"], family)
        failures += bool(failed(ms.select("y ~ . - site", data, family=family, workers=1)))
    assert failures <= 3


def test_a_curve_is_blamed_on_its_own_term_even_if_that_is_not_chosen(random):
    data = correlated(random, 400, 3, 0.8)
    data = pd.concat([data, -data], ignore_index=True)
    chosen = ms.select("y ~ .", data.assign(y=data["x2"] ** 2 + random.normal(size=800)))
    assert chosen.terms == ()
    assert failed(chosen)["linearity"] == ("x2",)
    assert "curves=True" in chosen.checks.loc["linearity", "mend"]
    assert failed(ms.select("y ~ x1 + poly(x2, 2)", data.assign(y=data["x2"] ** 2 + random.normal(size=800)))) == {}


def test_a_trivial_departure_on_a_long_table_passes(random):
    data = line(random, 50_000)
    checks = ms.select("y ~ .", data.assign(y=data["y"] + 0.035 * data["x2"] ** 2)).checks
    assert checks.loc["linearity", "p_value"] < 1e-4
    assert checks["passed"].all()


def test_unequal_variances_are_mended_by_weights(random):
    data = line(random)
    data = data.assign(y=data["x1"] + np.exp(data["x3"] / 2) * random.normal(size=300), w=np.exp(-data["x3"]))
    assert failed(ms.select("y ~ . - w", data))["variance"][0] == "x3"
    assert failed(ms.select("y ~ .", data, weights="w")) == {}


def test_overdispersion_is_said_once_with_the_verbs_own_option():
    quine = load("quine")
    plain = ms.average("Days ~ .", quine, family="poisson", by="bic")
    assert "dispersion" in failed(plain)
    assert prose(plain).count("overdispersed") == 1
    assert "family='negative-binomial' or by='qbic'" in prose(plain)
    assert failed(ms.select("Days ~ .", quine, family="negative-binomial")) == {}


def test_extra_zeros_are_mended_by_a_zero_part(random):
    data = line(random, 500)
    data["y"] = random.poisson(np.exp(1.5 + 0.3 * data["x1"])) * (random.random(500) > 0.25)
    for family in ("poisson", "negative-binomial"):
        assert "zeros" in failed(ms.select("y ~ .", data, family=family))
    assert failed(ms.select("y ~ .", data, family="zero-inflated-poisson")) == {}


def test_groups_are_found_in_the_formula_or_out_of_it(random, tmp_path):
    data = schools(random)
    named = data.assign(school="s" + data["school"].astype(str), notes=[[]] * len(data))
    assert failed(ms.select("y ~ x1 + budget", named)) == {"clustering": ("school",)}
    assert failed(ms.select("y ~ .", data))["clustering"] == ("school",)
    assert failed(ms.select("y ~ x1 + school", named, keep="school")) == {}
    data.assign(x1=data["x1"].mask(data.index % 7 == 0)).to_csv(tmp_path / "pupils.csv", index=False)
    assert failed(ms.select("y ~ x1", tmp_path / "pupils.csv")) == {"clustering": ("school",)}


def test_a_number_that_the_formula_leaves_out_is_no_group(random):
    data = line(random, 600).assign(age=random.integers(20, 60, 600))
    data["y"] += (data["age"] - 35) ** 2 / 200
    assert failed(ms.select("y ~ x1", data.assign(rounded=data["y"].round()))) == {}


def test_known_clusters_are_no_fault_but_larger_groups_are(random, monkeypatch):
    data = schools(random, 120, 5)
    monkeypatch.setattr(GLMProblem, "clusters", data["school"].to_numpy())
    data["region"] = random.permutation(120)[data["school"]] // 8
    assert failed(ms.select("y ~ x1 + budget", data)) == {}
    data["y"] += 2 * random.normal(size=15)[data["region"]]
    assert failed(ms.select("y ~ x1 + budget", data)) == {"clustering": ("region",)}


@pytest.mark.parametrize("column", ["y", "x1"])
def test_a_slipped_decimal_point_names_its_row(random, column):
    data = line(random, 100).rename(index="case {}".format)
    data.loc["case 17", ["x1", "y"]] = 2.0
    assert failed(ms.select("y ~ .", data)) == {}
    data.loc["case 17", column] = 200.0
    checks = ms.select("y ~ .", data).checks
    assert not checks.loc["influence", "passed"]
    assert "case 17" in checks.loc["influence", "finding"]


def test_frequencies_equal_repeated_rows(random):
    data = line(random, 80).assign(f=random.integers(1, 4, 80))
    repeated = data.loc[data.index.repeat(data["f"])].reset_index(drop=True)
    counted, listed = ms.select("y ~ .", data, frequencies="f").checks, ms.select("y ~ . - f", repeated).checks
    assert list(counted["p_value"][:2]) == pytest.approx(list(listed["p_value"][:2]))
    assert failed(ms.select("Sat ~ .", load("housing"), frequencies="Freq")) == {}


def test_checks_wait_until_asked_for_and_see_the_table_as_it_was(random):
    data = schools(random)
    chosen = ms.select("y ~ x1", data)
    assert "checks" not in vars(chosen._checker)
    data["school"] = data["budget"] = 0
    assert "clustering" in failed(chosen)


def test_a_pickle_has_the_checks_and_not_the_rows(random):
    chosen = ms.select("y ~ x1", schools(random, 300, 30))
    stored = pickle.dumps(chosen)
    assert len(stored) < 30_000
    assert pickle.loads(stored).checks.equals(chosen.checks)


def test_a_perfect_fit_has_no_checks():
    chosen = ms.select("y ~ x", pd.DataFrame({"x": np.arange(20.0), "y": 2 * np.arange(20.0)}))
    assert chosen.checks.empty
    assert "checks" not in chosen.pictures()


def test_advice_on_clustered_rows_promises_no_rates(random):
    data = schools(random)
    advice = ms.advise("y ~ x1 + x2 + budget", data, replicates=20)
    text = prose(advice)
    assert text.index("clustered by school") < text.index("candidate terms, report")
    assert "cluster='school'" in text
    assert "false alarm" not in text
    assert "expect about" not in text
    assert "chooses on your data" in text
    assert advice.to_dict()["checks"]["clustering"]["passed"] is False
    assert "Clustering: failed" in advice.to_html()
    assert "false alarm" in prose(ms.advise("y ~ .", line(random), replicates=20))


def test_the_command_exports_and_draws_the_checks(tmp_path, capsys):
    table, picture = tmp_path / "checks.csv", tmp_path / "checks.png"
    words = ["select", "example:veteran", "Surv(time, status) ~ .", "--json"]
    assert run([*words, "--export", f"checks={table}", "--plot", f"checks:proportional_hazards={picture}"]) == 0
    assert json.loads(capsys.readouterr().out)["checks"]["proportional_hazards"]["columns"] == ["karno", "celltype"]
    assert not pd.read_csv(table, index_col="check").loc["proportional_hazards", "passed"]
    assert picture.read_bytes().startswith(b"\x89PNG")


def test_intervals_hold_their_level_under_unequal_variances(random):
    covered = usual = 0
    for _ in range(200):
        x = random.normal(size=100)
        y = np.abs(x) * random.normal(size=100)
        row = ms.average("y ~ x", pd.DataFrame({"x": x, "y": y}), workers=1).coefficients.loc["x"]
        covered += row["lower"] < 0 < row["upper"]
        usual += stats.linregress(x, y).pvalue > 0.05
    assert covered >= 184
    assert usual < 165


def test_a_row_without_a_label_is_counted_from_one(random):
    data = line(random, 100)
    data.loc[[2, 5], "y"], data.loc[3, "x1"], data.loc[17, ["x1", "y"]] = np.nan, np.nan, [2.0, 200.0]
    for impute in (None, 2):
        finding = ms.select("y ~ .", data, impute=impute).checks.loc["influence", "finding"]
        assert finding.startswith("Row 18 of the table (index 17 in Python)")


@pytest.mark.parametrize("random_term", ["", " + (1 | inst)"])
def test_deaths_per_person_time_are_not_overdispersed(random_term):
    data = load("lung").assign(died=lambda table: table["status"] - 1).dropna(subset="inst")
    chosen = ms.select("died ~ sex + offset(log(time))" + random_term, data, family="poisson")
    assert chosen.method == "bic" and not {"dispersion", "zeros"} & set(chosen.checks.index)
    totals = data.groupby("sex")[["died", "time"]].sum()
    rates, se = totals["died"] / totals["time"], np.sqrt((1 / totals["died"]).sum())
    expected = rates[2] / rates[1] * np.exp(np.array([0, -1, 1]) * stats.norm.ppf(0.975) * se)
    found = chosen.journal.frame[["estimate", "lower", "upper"]].iloc[1]
    np.testing.assert_allclose(found, expected, rtol=0.02 if random_term else 1e-5)


def test_an_event_in_a_short_exposure_leaves_the_quasi_poisson_interval():
    data = load("lung").assign(events=lambda table: table["status"] - 1)
    data.loc[data["time"].idxmax(), "events"] = 2
    totals = data.groupby("sex")[["events", "time"]].sum()
    means = data["time"] * data["sex"].map(totals["events"] / totals["time"])
    inflation = ((data["events"] - means) ** 2 / means).sum() / (len(data) - 2)
    half = stats.t.ppf(0.975, len(data) - 2) * np.sqrt(inflation * (1 / totals["events"]).sum())
    row = ms.select("events ~ sex + offset(log(time))", data, family="poisson").journal.frame.iloc[1]
    assert np.log(row["upper"] / row["estimate"]) == pytest.approx(half, rel=1e-3)


@pytest.mark.parametrize("decimals", [0, 2])
def test_a_rounded_laboratory_value_marks_no_groups(random, decimals):
    data = line(random, 1500).assign(chol=random.lognormal(5.7, 0.5, 1500).round() / 10**decimals)
    data["y"] += 3 * data["chol"].rank(pct=True).between(0.45, 0.55)  # No smooth trend takes this out.
    assert "clustering" not in failed(ms.select("y ~ x1", data))


def test_a_passed_check_draws_no_groups_of_a_measurement():
    chosen = ms.select("Surv(time, status == 2) ~ age + log(bili) + ast", ms.example("pbc"), impute=2, workers=1)
    assert "groups of" not in chosen.picture("checks", "clustering").plot().get_xlabel()
    assert "on the first completed table. The points" in chosen.picture("checks").caption


@pytest.mark.parametrize("step", [1, 7, 0])
def test_numeric_codes_of_unequal_sites_are_found_in_any_order(random, step):
    site = random.permutation(np.repeat(np.arange(200), random.geometric(0.25, 200)))
    codes = 1000 + step * site if step else random.choice(10**5, 200, replace=False)[site]
    data = line(random, len(site)).assign(site=codes)
    data["y"] += random.normal(size=200)[site]
    assert failed(ms.select("y ~ x1", data))["clustering"] == ("site",)


def test_a_measurement_on_sites_stands_in_for_their_labels(random):
    checks = ms.select("y ~ x1", schools(random).drop(columns="school")).checks
    assert "sites or the like, on which budget was measured" in checks.loc["clustering", "finding"]


def test_a_factor_of_many_groups_that_is_not_chosen_is_checked_without_it():
    random, site = np.random.default_rng(0), np.arange(40).repeat(10)
    x = random.normal(size=400)
    y = x + 0.5 * random.normal(size=40)[site] + random.normal(size=400)
    chosen = ms.select("y ~ x + site", pd.DataFrame({"y": y, "x": x, "site": [f"s{i}" for i in site]}))
    assert chosen.terms == ("x",)
    assert not chosen.checks.loc["clustering", "passed"] and chosen.checks.loc["clustering", "columns"] == ("site",)
