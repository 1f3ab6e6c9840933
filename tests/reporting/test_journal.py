"""The table of effects for a journal."""

import csv
import io
import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import modelsel as ms
from modelsel.models.journal.layout import in_digits

NUMBERS = ["estimate", "lower", "upper"]


@pytest.fixture
def birthwt():
    return ms.example("birthwt")


def least_squares(x, y, contrast):
    """A contrast's estimate and classical 95% limits."""
    beta, (rss,), *_ = np.linalg.lstsq(x, y)
    df = len(y) - x.shape[1]
    half = stats.t.ppf(0.975, df) * np.sqrt(rss / df * contrast @ np.linalg.solve(x.T @ x, contrast))
    return contrast @ beta + np.array([0, -half, half])


def test_levels_have_counts_a_reference_and_the_full_models_odds_ratios(birthwt):
    journal = ms.select("low ~ .", birthwt).journal
    race = journal.frame[journal.frame["term"] == "race"]
    assert race[["level", "n", "events"]].to_numpy().tolist() == [
        ["white", 96, 23],
        ["black", 26, 11],
        ["other", 67, 25],
    ]
    expected = ms.average("low ~ .", birthwt).ratios.loc["race[T.black]", ["adjusted_estimate", "lower", "upper"]]
    assert race[NUMBERS].iloc[1].tolist() == pytest.approx(expected.tolist())
    assert "1 (reference)" in str(journal) and "3.57 (1.27 to 10.0)" in str(journal)


def test_the_estimates_do_not_depend_on_the_verb_or_the_choice(birthwt):
    results = [
        ms.select("low ~ .", birthwt, method="none"),
        ms.average("low ~ .", birthwt, by="aic"),
        ms.advise("low ~ .", birthwt, replicates=20),
    ]
    first, *others = (result.to_frame("journal")[NUMBERS] for result in results)
    for other in others:
        pd.testing.assert_frame_equal(first, other)
    assert all("3.57 (1.27 to 10.0)" in result.to_html() for result in results[:2])


@pytest.mark.parametrize("shape", ["x + I(x^2)", "poly(x, 2)"])
def test_a_curve_is_shown_against_the_median(shape):
    random = np.random.default_rng(0)
    x = random.permutation(np.arange(200) // 2 + 1.0)
    y = (x - 40) ** 2 / 500 + random.uniform(-1, 1, 200)
    rows = ms.select(f"y ~ {shape}", pd.DataFrame({"x": x, "y": y}), method="full").journal.frame
    assert rows["level"].tolist() == ["10 (10th centile)", "50 (median)", "90 (90th centile)"]
    expected = least_squares(np.vander(x, 3), y, np.array([90**2 - 50**2, 40, 0]))
    assert rows[NUMBERS].iloc[2].tolist() == pytest.approx(expected.tolist())


def test_a_chosen_spline_gives_the_ratio_of_the_full_models_predictions():
    veteran = ms.example("veteran")
    chosen = ms.select("Surv(time, status) ~ curve(karno) + age", veteran, method="full")
    karno = chosen.journal.frame.query("term == 'karno'")
    values = [float(level.split()[0]) for level in karno["level"]]
    hazards = chosen.predict(pd.DataFrame({"karno": values, "age": 60})).iloc[:, 0]
    assert karno["estimate"].tolist() == pytest.approx((hazards / hazards[1]).tolist(), rel=1e-5)


def test_counts_follow_frequencies_and_leave_out_imputed_values(birthwt):
    doubled = ms.select("low ~ race", birthwt.assign(times=2), frequencies="times").journal.frame
    assert doubled["n"].tolist() == [192, 52, 134] and doubled["events"].tolist() == [46, 22, 50]
    gappy = birthwt.assign(race=birthwt["race"].mask(birthwt.index % 4 == 0))
    pooled = ms.select("low ~ race + lwt", gappy, impute=3).journal.frame
    assert pooled["n"].tolist() == [*gappy["race"].value_counts(sort=False), 189]


def test_users_text_stays_text(birthwt, tmp_path):
    names = {"white": "=1+1", "black": "<b>a|b</b>", "other": r"\x_%"}
    chosen = ms.select("low ~ race + lwt", birthwt.assign(race=birthwt["race"].cat.rename_categories(names)))
    chosen.export(tmp_path / "table.csv", "journal")
    rows = list(csv.reader(io.StringIO((tmp_path / "table.csv").read_text(encoding="utf-8"))))
    assert [row[1] for row in rows[2:5]] == ["'=1+1", "<b>a|b</b>", r"\x_%"] and rows[-1][0] == chosen.journal.note
    assert r"&emsp;&lt;b&gt;a\|b&lt;/b&gt;" in chosen.to_markdown("journal")
    assert r"\quad \textbackslash{}x\_\%" in chosen.to_latex("journal")
    assert "<b>a|b" not in chosen.to_html() + chosen.journal._repr_html_()


def test_a_pickle_has_the_table_and_not_the_rows(birthwt):
    chosen = ms.select("low ~ .", birthwt)
    copy = pickle.loads(pickle.dumps(chosen))
    assert str(copy.journal) == str(chosen.journal) and "regression" not in vars(copy._journal)


@pytest.mark.parametrize(
    ("numbers", "ratios", "expected"),
    [
        ([6.4412, 1.638, 25.31], True, ["6.44", "1.64", "25.3"]),
        ([1.0012, 1.0004, 1.0021], True, ["1.0012", "1.0004", "1.0021"]),
        ([30.0, 0.0012, np.inf], True, ["30.0", "0.0012", "infinity"]),
        ([-1234.56, -2000.1, -469.0], False, ["-1,235", "-2,000", "-469"]),
        ([0.01234, -0.0101, 0.03478], False, ["0.012", "-0.010", "0.035"]),
    ],
)
def test_digits_follow_the_interval(numbers, ratios, expected):
    assert in_digits(numbers, ratios) == expected


def test_a_forced_term_has_no_probability(birthwt):
    journal = ms.select("low ~ ftv + lwt", birthwt, method="bayes", keep="ftv").journal
    assert journal.frame["probability"].isna().tolist() == [True, False]
    assert list(journal.table.rows[0][-2:]) == ["", "always"]


def test_a_factor_with_a_chosen_reference_keeps_its_columns_name(birthwt):
    frame = ms.select('low ~ relevel(race, ref="other") + relevel(factor(smoke), "1")', birthwt).journal.frame
    assert frame.loc[frame["reference"], ["term", "level"]].to_numpy().tolist() == [["race", "other"], ["smoke", "1"]]


def test_an_effect_without_either_limit_is_not_estimable(random):
    """Either column alone tells the first kind from the others, so any effect of the other one fits."""
    kind = np.repeat([0, 1, 2], 40)
    table = pd.DataFrame(np.array([0, 12, 14])[kind, None] + random.normal(size=(120, 2)), columns=["a", "b"])
    table["kind"] = np.array(list("pqr"))[kind]
    journal = ms.select("kind ~ a + b", table, method="full").journal
    assert journal.frame[NUMBERS].isna().all(axis=None)
    assert "not estimable" in str(journal) and "infinity" not in str(journal)
    assert "separation by a, b" in journal.note
