"""Curves as a user meets them: their words, their bands, the blend, and the default for prediction."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm

import modelsel as ms
from modelsel.cli import run
from modelsel.data import build_design
from modelsel.models.default_curves import with_default_curves
from modelsel.models.shapes import course


def draw(rows, columns, seed=0):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.uniform(-2, 2, (rows, columns))).add_prefix("x")
    return table, rng.normal(size=rows)


@pytest.fixture(scope="module")
def table():
    table, noise = draw(200, 3)
    return table.assign(y=table.x0**2 - table.x1 + noise)


@pytest.mark.parametrize(
    ("function", "words"),
    [
        (lambda x: (x - 4) ** 2, "falls to a low near 4, then rises"),
        (lambda x: np.sin(x * np.pi / 4) * (x < 8), "a peak near 2, then a low near 6"),
        (np.log1p, "rises, most steeply at low values"),
        (lambda x: -np.tanh(x - 5), "falls, most steeply at middle values"),
        (lambda x: (x - 5) ** 3, "rises, most steeply at both ends"),
        (lambda x: x + x**2 / 200, "rises, almost in a straight line"),
        (np.zeros_like, "flat"),
    ],
)
def test_a_course_in_words(function, words):
    x = np.linspace(0, 10, 101)
    assert course(x, function(x), lambda places: np.zeros(len(places) - 1)) == words


@pytest.mark.parametrize(
    ("y", "error", "words"),
    [
        ([0, 2, -10, -12], 1, "no clear change until about 2, then falls"),
        ([0, 10, 8, 7.5], 1, "rises until about 2, then no clear change"),
        ([0, 10, 7.5, 20], 1, "rises until about 2, no clear change until about 6, then rises"),
        ([0, 2.5, 0, 20], 1, "no clear change until about 6, then rises"),
        ([0, 10, 7.5, 20], np.nan, ""),
    ],
)
def test_a_turn_is_named_only_if_both_its_sides_are_clear(y, error, words):
    x = np.linspace(0, 10, 101)
    y = np.interp(x, [0, 2, 6, 10], y)
    assert course(x, y, lambda places: np.full(len(places) - 1, error)) == words


def test_a_skewed_column_that_only_falls_gets_no_peak():
    said = []
    for seed in range(30):
        rng = np.random.default_rng(seed)
        x = rng.lognormal(0, 2, 300)
        table = pd.DataFrame({"x": x, "y": rng.normal(size=300) - np.minimum(x, 10) / 6})
        said.append(str(ms.select("y ~ x", table, curves=True, keep=".", workers=1)))
    assert not any("peak" in text for text in said)
    assert any("no clear change" in text for text in said)


@pytest.mark.parametrize("verb", [ms.select, ms.average])
def test_an_effect_plot_keeps_to_the_bulk_with_both_lines_at_one_height(verb):
    table, noise = draw(400, 3)
    table = np.exp(table).assign(y=np.exp(table.x0) + noise)
    table.loc[0, ["x0", "y"]] = 100
    result = verb("y ~ .", table, curves=True)
    ax = result.plot("effect", "x0")
    centiles = np.quantile(table.x0, np.arange(1, 40) / 40)
    rug = np.array(ax.collections[1].get_segments())[:, 0, 0]
    np.testing.assert_allclose(rug, centiles, rtol=0.08)
    assert ax.get_xlim() == (rug[0], rug[-1])
    solid, dashed = (np.interp(rug, *line.get_data()) for line in ax.lines)
    assert solid.mean() == pytest.approx(dashed.mean())
    assert result.effect("x0").index[-1] == 100


def test_the_count_of_candidates_mentions_the_curves(table):
    selection, advice = ms.select("y ~ .", table, curves=True), ms.advise("y ~ .", table, curves=True, replicates=2)
    for text in (str(selection), selection.account().methods, " ".join(str(advice).split())):
        assert "6 candidate terms, including 3 curves" in text
    assert "including" not in ms.select("y ~ .", table).account().methods


def test_the_command_says_absent_straight_or_curved(table, tmp_path, capsys):
    table.to_csv(tmp_path / "table.csv", index=False)
    run(["select", str(tmp_path / "table.csv"), "y ~ .", "--curves"])
    lines = [" ".join(line.split()) for line in capsys.readouterr().out.splitlines()]
    assert {"x1 straight: falls", "x2 absent"} <= set(lines)
    assert any(line.startswith("x0 curved: falls to a low near") for line in lines)


def test_a_selections_band_is_the_full_models(table):
    counts = table.assign(y=(table.y > 1).astype(int))
    selection = ms.select("y ~ .", counts, curves=True)
    design = build_design("y ~ curve(x0) + curve(x1) + curve(x2)", counts)
    effect = selection.effect("x0")
    rows = design.encoder.encode(counts.mean().to_frame().T.iloc[[0] * 50].assign(x0=effect.index), range(6))[0]
    full = sm.GLM(counts.y, sm.add_constant(design.matrix), sm.families.Binomial()).fit()
    expected = full.get_prediction(sm.add_constant(rows, has_constant="add")).summary_frame()
    np.testing.assert_allclose(
        effect[["adjusted_estimate", "lower", "upper"]], expected.drop(columns="mean_se"), rtol=1e-3
    )
    for result in (selection, ms.average("y ~ .", counts, curves=True)):
        ax = result.plot("effect", "x0")
        assert (len(ax.lines), len(ax.collections)) == (2, 2)


def test_bayes_seldom_bends_straight_effects():
    bent = 0
    for seed in range(40):
        table, noise = draw(100, 5, seed)
        selection = ms.select("y ~ .", table.assign(y=table.sum(axis=1) / 2 + noise), method="bayes", curves=True)
        bent += (selection.shapes["shape"] == "curved").any()
    assert bent <= 4


def test_the_blend_loses_little_to_curves_that_are_not_needed():
    errors = np.zeros(2)
    for seed in range(8):
        table, noise = draw(600, 5, seed)
        truth = table.sum(axis=1) / 2
        for curves in (False, True):
            fit = ms.select("y ~ .", table.assign(y=truth + noise)[:100], method="blend", curves=curves)
            errors[int(curves)] += 1 + np.mean((fit.predict(table[100:])["estimate"] - truth[100:]) ** 2)
    assert errors[1] < 1.015 * errors[0]


def test_curves_are_the_default_only_for_prediction(table):
    quick = {"replicates": 2, "methods": ["bic"], "workers": 1}
    assert ms.advise("y ~ .", table, goal="predict", **quick).shapes["shape"].tolist() == [
        "curved",
        "straight",
        "absent",
    ]
    assert ms.advise("y ~ .", table, goal="predict", curves=False, **quick).shapes is None
    assert ms.advise("y ~ .", table, **quick).shapes is None


@pytest.mark.parametrize(("rows", "columns", "reason"), [(30, 10, "too few observations"), (400, 21, "as long")])
def test_the_default_leaves_crowded_and_wide_tables_straight(rows, columns, reason):
    table, noise = draw(rows, columns)
    regression = with_default_curves("y ~ .", table.assign(y=noise), seed=0)
    assert not regression.design.curves
    assert reason in regression.notes[-1]
