import itertools
import pickle

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from matplotlib.figure import Figure
from matplotlib.text import Text

import modelsel as ms
from modelsel.display.plots import curves, methods, models, terms


@pytest.fixture
def ax():
    return Figure().subplots()


def row_names(ax):
    return [label.get_text() for label in ax.get_yticklabels()]


def assert_legible(figure, labels):
    figure.draw_without_rendering()
    boxes = [Text.get_window_extent(label) for label in labels]
    assert not any(a.padded(-1).overlaps(b.padded(-1)) for a, b in itertools.combinations(boxes, 2))
    assert all(figure.bbox.padded(1).contains(*corner) for box in boxes for corner in box.corners())


def test_inclusion_is_drawn_highest_first(ax, birthwt):
    mix = ms.average("low ~ .", birthwt, keep="smoke")
    assert mix.plot(ax=ax) is ax
    drawn = dict(zip(row_names(ax), (bar.get_width() for bar in ax.patches), strict=True))
    assert drawn == pytest.approx(mix.inclusion.to_dict())
    assert list(drawn.values()) == sorted(drawn.values(), reverse=True)


def test_without_axes_a_pyplot_figure_is_made(birthwt):
    pyplot.switch_backend("agg")
    ax = pickle.loads(pickle.dumps(ms.select("low ~ .", birthwt))).plot()
    assert ax is pyplot.gca()
    pyplot.close()


def test_the_map_fills_the_cells_of_each_models_terms(ax, birthwt):
    chosen = ms.select("low ~ .", birthwt)
    chosen.plot("models", ax=ax)
    filled = (ax.collections[0].get_facecolors()[:, 0] < 0.9).reshape(-1, len(chosen.table))
    assert [set(np.array(row_names(ax))[column]) for column in filled.T] == list(map(set, chosen.table["terms"]))


@pytest.mark.parametrize("of", [None, "raw"])
def test_coefficients_are_drawn_per_standard_deviation_or_raw(ax, birthwt, of):
    mix = ms.average("low ~ lwt + ht + age", birthwt)
    names = row_names(mix.plot("coefficients", of, ax=ax))
    expected = mix.coefficients.loc[names].mul(1 if of else birthwt[names].std(ddof=0), axis=0)
    np.testing.assert_allclose(np.array(ax.collections[0].get_segments())[:, :, 0], expected[["lower", "upper"]])
    np.testing.assert_allclose(ax.collections[1].get_offsets()[:, 0], expected["adjusted_estimate"])


def test_an_effect_is_the_prediction_with_the_rest_held_typical(ax, birthwt):
    mix = ms.average("low ~ poly(lwt, 2) + race * smoke + factor(ptl) + age + offset(log1p(ftv))", birthwt, by="aic")
    held = {"race": "white", "smoke": 0, "ptl": 0, "age": birthwt["age"].mean(), "ftv": birthwt["ftv"].mean()}
    expected = mix.predict(pd.DataFrame({"lwt": np.linspace(80, 250, 50)} | held))
    np.testing.assert_allclose(mix.effect("lwt"), expected)
    lwt, drawn = mix.plot("effect", "lwt", ax=ax).lines[0].get_data()
    expected = mix.predict(pd.DataFrame({"lwt": lwt} | held | birthwt[["age", "ftv"]].median().to_dict()))
    np.testing.assert_allclose(drawn, expected["adjusted_estimate"])
    band = ax.collections[0].get_paths()[0].vertices[:, 1]
    assert (band.min(), band.max()) == pytest.approx((expected["lower"].min(), expected["upper"].max()))
    assert mix.effect("ptl").index.tolist() == [0, 1, 2, 3]
    assert mix.effect("race").index.tolist() == ["white", "black", "other"]


def test_typical_values_count_frequencies_as_copies(birthwt):
    copies = np.where(birthwt["smoke"], 3, 1)
    counted = ms.average("low ~ lwt + age + smoke", birthwt.assign(n=copies), frequencies="n")
    copied = ms.average("low ~ lwt + age + smoke", birthwt.loc[birthwt.index.repeat(copies)])
    np.testing.assert_allclose(counted.effect("lwt"), copied.effect("lwt"), rtol=1e-5)


def test_the_lasso_path_passes_through_the_shrunken_estimates(ax):
    cars = ms.example("mtcars")
    chosen = ms.select("mpg ~ wt + hp + qsec + am", cars, method="lasso", shrunken=True)
    *paths, mark = chosen.plot(ax=ax).lines[1:]
    step = np.flatnonzero(chosen.path["penalty"] == mark.get_xdata()[0])[0]
    drawn = {name.get_text(): line.get_ydata()[step] for name, line in zip(ax.texts[1:], paths, strict=True)}
    assert drawn == pytest.approx((chosen.coefficients["estimate"] * cars.std(ddof=0)).dropna().to_dict())


@pytest.mark.parametrize("sign", [1, -1])
def test_a_product_keeps_its_sign_on_the_path(ax, random, sign):
    a, b, noise = random.normal(size=(3, 100))
    ms.select("y ~ a * b", {"a": a, "b": b, "y": 3 * sign * a * b + noise}, method="lasso").plot(ax=ax)
    assert ax.texts[1].get_text() == "a:b"
    assert sign * ax.lines[1].get_ydata()[-1] > 2


@pytest.mark.parametrize("count", [3, 60])
def test_rows_stay_legible(random, count):
    share = pd.Series(random.random(count), [f"a rather long name for covariate {i}" for i in range(count)])
    limits = pd.DataFrame({"estimate": share, "lower": share - 1, "upper": share + 1})
    for picture in (terms.inclusion(share, 0 * share, (), "Share"), terms.coefficients(limits, share, "y", "")):
        ax = (figure := picture.figure()).axes[0]
        assert len(set(row_names(ax))) == count
        assert min(label.get_fontsize() for label in ax.get_yticklabels()) >= 9
        assert_legible(figure, ax.get_yticklabels())


def test_rows_beyond_the_limit_are_said_to_be_left_out(ax):
    share = pd.Series(np.linspace(0, 1, 500)).rename(str)
    terms.inclusion(share, 0 * share, (), "Share").plot(ax)
    assert "80 highest of 500" in ax.get_xlabel()
    assert row_names(ax)[0] == "499"


def test_a_study_is_drawn_as_a_whole_and_by_scenario():
    runs = ms.study([ms.Scenario(n=40, covariates=4), ms.Scenario(n=80, covariates=4)], replicates=20)
    whole, one = Figure().subplots(2)
    means = runs.ranking.groupby("method")["loss"].mean()[row_names(runs.plot(ax=whole))]
    np.testing.assert_allclose(whole.collections[-1].get_offsets()[:, 0], means)
    own = runs.ranking.query("scenario == 1").set_index("method").loc[row_names(runs.plot("loss", 1, ax=one))]
    np.testing.assert_allclose(np.array(one.collections[0].get_segments())[:, 1, 0], own["loss"] + 2 * own["loss_se"])
    with pytest.raises(ms.OptionError, match="from 0 to 1"):
        runs.plot("loss", 2)


def test_methods_with_nearly_the_same_rates_get_separate_names():
    names = ["aic", "aicc", "adaptive-lasso", "bic", "bicc", "calibrated", "lasso-1se"]
    spec = [0.3, 0.31, 0.31, 0.97, 0.98, 0.98, 1]
    figure = methods.sensitivity(pd.DataFrame({"method": names, "spec": spec, "sens1": 0.6, "sens2": 0.98})).figure()
    assert [text.get_text() for text in figure.axes[0].texts] == names
    assert_legible(figure, figure.axes[0].texts)


def test_the_decision_map_names_each_region_inside_it(ax):
    def winner(prior, cost):
        return "none" if (1 - prior) * cost > 4 * prior else "bic" if (1 - prior) * cost > prior / 3 else "$aic$"

    points = itertools.product(np.linspace(0, 1, 21), np.geomspace(0.1, 10, 15))
    grid = pd.DataFrame([(*point, winner(*point)) for point in points], columns=["prior", "false_alarm", "method"])
    methods.decision_map(grid, (0.5, 30)).plot(ax)
    assert {text.get_text().replace("\\", ""): winner(*text.get_position()) for text in ax.texts} == {
        name: name for name in ("none", "bic", "$aic$")
    }
    assert ax.lines[0].get_xydata().tolist() == [[0.5, 30]]
    assert ax.get_ylim() == pytest.approx((0.1, 30))


@pytest.mark.parametrize("count", [1, 100_000])
def test_the_fic_plot_marks_the_best_and_stays_light(ax, count):
    table = pd.DataFrame({"terms": [("a", "b")] * count, "estimate": 2.0, "se": 0.5, "rmse": np.linspace(1, 3, count)})
    models.focused(table, "smoke", "a + b").plot(ax)
    assert ax.get_legend().get_texts()[0].get_text() == "Best: a + b"
    assert ax.containers[-1].lines[2][0].get_segments()[0].tolist() == [[1, 1.5], [1, 2.5]]
    assert len(ax.collections[0].get_offsets()) < 1100


def test_traces_of_numbers_and_of_models():
    draws = pd.DataFrame({"chain": [1, 1, 1, 2, 2, 2], "iteration": [0, 1, 2] * 2, "value": [5, 6, 7, 7, 7, 5]})
    numbers, names = Figure().subplots(2)
    curves.traces(draws, "σ").plot(numbers)
    assert [line.get_ydata().tolist() for line in numbers.lines] == [[5, 6, 7], [7, 7, 5]]
    curves.traces(draws.assign(value=draws["value"].map("model {}".format)), "Model").plot(names)
    rows = np.array(names.collections[1].get_segments())[:, :, 1].mean(axis=1).round().astype(int)
    assert [row_names(names)[row] for row in rows] == ["model 7", "model 7", "model 5"]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["model"], "Did you mean 'models'"),
        (["effect", "lw"], "Did you mean 'lwt'"),
        (["models", "lwt"], "no variants"),
    ],
)
def test_a_wrong_request_is_explained(birthwt, arguments, cause):
    with pytest.raises(ms.OptionError, match=cause):
        ms.select("low ~ .", birthwt).plot(*arguments)
