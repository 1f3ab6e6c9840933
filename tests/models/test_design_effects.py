"""Balanced clusters, where the errors are those of a regression on the clusters' means."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import stats

import modelsel as ms
from modelsel.models import adjusted
from modelsel.models.design_effects import DesignEffects
from modelsel.models.regression import build_regression
from modelsel.models.survey.sandwich import robust_covariance


@pytest.fixture
def trial(random):
    """Eight clusters of ten rows, of which four have a treatment with a clear effect."""
    g = np.arange(8).repeat(10)
    return pd.DataFrame({"g": g, "z": g % 2, "y": 4 * (g % 2) + random.normal(size=8)[g] + random.normal(size=80)})


def on_means(trial):
    means = trial.groupby("g").mean()
    return sm.OLS(means["y"], sm.add_constant(means["z"])).fit()


def test_a_factor_on_the_variance_makes_a_normal_interval_as_wide_as_the_t_interval():
    factor = DesignEffects(np.array([3.0]), np.array([5.0])).factors[0]
    assert stats.norm(0, factor**0.5).ppf(0.975) == pytest.approx(stats.t(5, 0, 3**0.5).ppf(0.975))


def test_the_corrected_sandwich_gives_the_t_interval_of_the_means(trial):
    found = ms.average("y ~ z", trial, cluster="g", workers=1).coefficients.loc["z", ["lower", "upper"]]
    assert list(found) == pytest.approx(list(on_means(trial).conf_int().loc["z"]))


def test_design_effects_are_the_means_variance_over_the_rows(trial):
    rows = sm.OLS(trial["y"], sm.add_constant(trial["z"])).fit()
    ratio = (on_means(trial).bse["z"] / rows.bse["z"]) ** 2 * 80 / 78  # The likelihood's σ² is RSS/n.
    effects = build_regression("y ~ z", trial, cluster="g").problem.design_effects(0)
    assert effects.scale[1] == pytest.approx(ratio)
    assert effects.forced[0] == pytest.approx(ratio * (stats.t(6).ppf(0.975) / stats.norm.ppf(0.975)) ** 2)


def test_a_model_too_large_for_the_sandwich_gets_design_effects(trial, monkeypatch):
    monkeypatch.setattr(adjusted, "MOST_PARAMETERS", 1)
    found = ms.average("y ~ z", trial, cluster="g", workers=1).coefficients.loc["z"]
    assert 1 <= (found["upper"] - found["lower"]) / np.ptp(on_means(trial).conf_int().loc["z"]) < 1.3


def test_under_separation_vanishing_scores_leave_the_models_own_covariance(trial):
    problem, inverse = build_regression("z ~ y", trial, cluster="g").problem, np.diag([2.0, 3.0])
    assert robust_covariance(problem, inverse, np.zeros((2, 80)), separated=True) == pytest.approx(inverse)


def test_the_sandwich_shows_a_design_effect_that_the_working_model_misses(random):
    g, x = np.arange(12).repeat(100), np.tile([-1.0, 1.0], 600)
    slopes = random.normal(size=12)
    data = pd.DataFrame({"g": g, "x": x, "y": slopes[g] * x + random.normal(size=1200)})
    between = stats.sem((data["x"] * data["y"]).groupby(g).mean()) ** 2
    ratio = between / (sm.OLS(data["y"], sm.add_constant(x)).fit().ssr / 1200**2)
    assert build_regression("y ~ x", data, cluster="g").problem.design_effects(0).scale[1] == pytest.approx(ratio, 0.01)


def test_a_term_has_the_larger_of_its_design_effects_alone_and_beside_the_others(random):
    g = np.arange(60).repeat(10)
    z = random.normal(size=60)[g]
    y = random.normal(size=60)[g] + random.normal(size=600)
    data = pd.DataFrame({"g": g, "z": z, "x": z + 0.2 * random.normal(size=600), "y": y})
    alone, both = (build_regression(f, data, cluster="g").problem.design_effects(0) for f in ("y ~ x", "y ~ x + z"))
    assert alone.scale[1] > 3  # Beside z it varies only within clusters, and has a design effect below 1.
    assert both.scale[1] == pytest.approx(alone.scale[1], rel=0.1)
