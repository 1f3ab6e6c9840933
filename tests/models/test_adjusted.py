import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from support import correlated, respond

import modelsel as ms
from modelsel.models.adjusted import adjust
from modelsel.models.coordinates import coordinates
from modelsel.models.regression import build_regression

LIMITS = ["adjusted_estimate", "lower", "upper"]


def effects(data, terms=None, formula="y ~ .", level=0.95, **options):
    """The adjustment, and its table for these design columns or for all."""
    regression = build_regression(formula, data, **options)
    found, mapping = adjust(regression.problem), coordinates(regression)
    names = list(terms or mapping.names[1:])
    wanted = [mapping.names.index(name) for name in names]
    rows = mapping.coefficient_rows()[0][wanted]
    estimate, se = found.coefficients(rows, mapping.aliased[wanted])
    return found, pd.DataFrame(
        np.array([estimate, *found.limits(estimate, se, level, rows), se]).T, names, [*LIMITS, "se"]
    )


@pytest.mark.parametrize("family", ["binomial", "poisson"])
def test_an_ordinary_table_gets_the_full_model(random, family):
    data = correlated(random, 300, 4, 0.5)
    data["y"] = respond(random, 0.4 * data.x1, family)
    glm = {"binomial": sm.families.Binomial(), "poisson": sm.families.Poisson()}[family]
    full = sm.GLM(data.y, sm.add_constant(data.drop(columns="y")), glm).fit()
    found, table = effects(data, family=family)
    assert (found.kind, found.firth, found.inflation) == ("full", False, 1)
    expected = np.column_stack([full.params, full.conf_int(), full.bse])[1:]
    assert table[[*LIMITS, "se"]].to_numpy() == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("n", [200, 30])
def test_a_few_terms_get_what_average_gives_them(random, n):
    data = correlated(random, n, 12, 0.5).assign(f=np.resize(list("abc"), n))
    data["y"] = respond(random, data.x2, "gaussian")
    formula = "y ~ . + f:x1"
    _, some = effects(data, ["x7", "f[T.b]", "f[T.c]", "x1"], formula, 0.9)
    mix = ms.average(formula, data, level=0.9, max_terms=2)
    assert mix.adjustment == ("full" if n == 200 else "debiased")
    pd.testing.assert_frame_equal(some[LIMITS], mix.coefficients.loc[some.index, LIMITS])
    assert list(mix.average_of(lambda b: b["x7"])[LIMITS]) == pytest.approx(list(some.loc["x7", LIMITS]), rel=1e-5)


@pytest.mark.parametrize(
    ("response", "family", "columns", "effect"),
    [
        ("gaussian", "gaussian", 40, 0.4),
        ("gaussian", "gaussian", 240, 0.4),
        ("binomial", "binomial", 120, 0.9),
        ("gamma", "gamma", 120, 0.3),
        ("negative-binomial", "negative-binomial", 120, 0.3),
        ("negative-binomial", "poisson", 120, 0.4),
        ("negative-binomial", "poisson", 8, 0.4),
    ],
)
def test_intervals_cover_zero_and_other_effects(random, response, family, columns, effect):
    covered, truth = [], np.repeat([effect, 0], 3)
    for _ in range(80):
        data = correlated(random, 80, columns, 0.5)
        data["y"] = respond(random, effect * (data.x1 + data.x2 + data.x3), response)
        _, table = effects(data, list(data.columns[:6]), family=family)
        covered.append((table.lower <= truth) & (truth <= table.upper))
    assert np.reshape(covered, (-1, 2, 3)).mean(axis=(0, 2)).min() >= 0.92


def test_main_effects_among_many_interactions_are_not_shrunk(random):
    covered = []
    for _ in range(50):
        data = correlated(random, 100, 15, 0.3)
        data["y"] = respond(random, 0.3 * (data.x1 + data.x8 + data.x15), "gaussian")
        _, table = effects(data, ["x1", "x8", "x15"], "y ~ .^2")
        covered.append((table.lower <= 0.3) & (table.upper >= 0.3))
    assert np.mean(covered) >= 0.92


def test_at_half_the_rows_intervals_are_narrower_than_the_full_models(random):
    data = correlated(random, 100, 50, 0.5)
    data["y"] = respond(random, data.x1 - data.x9, "gaussian")
    (debiased, narrow), (full, wide) = effects(data), effects(data, keep=".")
    assert (debiased.kind, full.kind) == ("debiased", "full")
    assert (narrow.upper - narrow.lower).mean() < 0.9 * (wide.upper - wide.lower).mean()


def test_predictions_from_a_wide_table_cover_the_mean(random):
    covered = []
    for _ in range(5):
        data = correlated(random, 100, 80, 0.5)
        mean = 0.5 * (data.x1 + data.x20 + data.x40)
        data["y"] = respond(random, mean, "gaussian")
        predicted = ms.stability("y ~ .", data[:50], replicates=2, workers=1).predict(data)
        covered.append(mean.between(predicted.lower, predicted.upper))
    assert np.mean(covered) > 0.92


@pytest.mark.parametrize("verb", [ms.average, ms.stability])
def test_an_interval_is_printed_beside_its_own_estimate(birthwt, verb):
    result = verb("low ~ lwt + race + ftv", birthwt)
    ratios = result.ratios
    assert list(ratios["adjusted_estimate"]) == pytest.approx(list(np.sqrt(ratios.lower * ratios.upper)))
    printed = [line.split()[1:] for line in str(result).splitlines() if line.startswith("race[T.black]")]
    assert [f"{value:.3g}" for value in ratios.loc["race[T.black]", LIMITS]] == printed[-1]
    assert f"{result.coefficients.loc['race[T.black]', 'lower']:.3g}" not in printed[0]


@pytest.mark.parametrize(("verb", "options"), [(ms.average, {}), (ms.average, {"by": "g"}), (ms.stability, {})])
def test_a_term_that_a_forced_one_makes_redundant_is_not_estimable(birthwt, verb, options):
    data = birthwt.assign(black=1.0 * (birthwt.race == "black"), one=1.0)
    result, without = (
        verb(formula, data, keep="race", **options)
        for formula in ("low ~ race + lwt + black + one", "low ~ race + lwt")
    )
    assert result.ratios.loc[["black", "one"]].isna().all(axis=None)
    assert result.average_of(lambda b: np.exp(b["black"])).isna().all()
    assert [line.split(maxsplit=1)[1] for line in str(result).splitlines() if line.startswith("black ")][-1] == (
        "not estimable"
    )
    pd.testing.assert_frame_equal(result.ratios.dropna(), without.ratios, rtol=1e-4)


def test_an_empty_cell_is_not_estimable(birthwt):
    data = birthwt.assign(ht=birthwt.ht * (birthwt.race != "black"))
    ratios = ms.average("low ~ race * ht", data).ratios
    assert list(ratios.index[ratios["estimate"].isna()]) == ["race[T.black]:ht"]
