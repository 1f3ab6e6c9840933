"""The small-sample allowances of penalties and intervals, beside their formulas."""

import math

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import stats
from support import correlated, respond

import modelsel as ms
from modelsel.models.adjusted import adjust
from modelsel.models.criteria import CRITERIA, Size
from modelsel.models.regression import build_regression

PENALTIES = {criterion.name: criterion.penalty for criterion in CRITERIA}


@pytest.mark.parametrize(("terms", "choices"), [(6, [1, 6, 15, 20, 20, 20, 20]), (3, [1, 6, 8, 8, 8, 8, 8])])
def test_extended_penalties_count_the_choices_up_to_the_number_of_models(terms, choices):
    chosen = np.arange(7.0)
    size = Size(chosen + 1, 30, chosen, 6, terms, poisson=True)
    bic = size.k * math.log(30)
    assert PENALTIES["ebicc"](size) == pytest.approx(bic + 2 * np.log(choices))
    assert PENALTIES["qbic"](size) == pytest.approx(bic + math.log(30))
    assert PENALTIES["qebic"](size) == pytest.approx(bic + math.log(30) + 2 * np.log(choices))


def test_a_doubtful_excess_of_variance_has_degrees_of_freedom(random):
    data = correlated(random, 30, 1, 0).assign(y=random.poisson(10 * random.gamma(20, 1 / 20, 30)))
    fit = sm.GLM(data["y"], sm.add_constant(data["x1"]), sm.families.Poisson()).fit()
    excess, found = fit.pearson_chi2 / 28, adjust(build_regression("y ~ .", data, family="poisson").problem)
    assert found.doubtful
    assert found.inflation == pytest.approx(excess, rel=0.02)
    assert found.df == pytest.approx(28 * found.inflation / (found.inflation - 1))


def test_a_short_gamma_table_gets_the_jackknifes_errors():
    random = np.random.default_rng(8)  # No test finds unequal variances here, which would add a sandwich of its own.
    data = correlated(random, 25, 3, 0)
    data["y"] = respond(random, 0.3 * data["x1"], "gamma")
    x = sm.add_constant(data.drop(columns="y"))
    fit = sm.GLM(data["y"], x, sm.families.Gamma(sm.families.links.Log())).fit(tol=1e-12)
    # Under the log link every working weight is 1, so this is HC3 on the working response.
    jackknife = sm.OLS(fit.resid_working, x).fit().HC3_se
    errors = np.maximum(fit.bse, jackknife)[1:]
    assert (jackknife > fit.bse)[1:].any()
    found = ms.average("y ~ .", data, family="gamma", workers=1).coefficients[1:]
    assert list(found["upper"] - found["lower"]) == pytest.approx(list(2 * stats.t(21).ppf(0.975) * errors), rel=1e-3)


def test_unequal_variances_at_high_leverage_get_hc4(random):
    x1 = np.append(random.normal(size=78), [-4, 4])
    data, x = pd.DataFrame({"x1": x1, "y": x1**2 * random.normal(size=80)}), sm.add_constant(x1)
    fit = sm.OLS(data["y"], x).fit()
    leverages = fit.get_influence().hat_matrix_diag
    powers = np.clip(leverages / leverages.mean(), 2, 4)
    se = math.sqrt(np.linalg.pinv(x)[1] ** 2 @ (fit.resid**2 / (1 - leverages) ** powers))
    found = ms.average("y ~ x1", data, workers=1).coefficients.loc["x1", ["lower", "upper"]]
    assert list(found) == pytest.approx(stats.t(78, fit.params.iloc[1], se).interval(0.95))


def test_a_curves_band_is_the_t_interval_of_the_spline():
    data = pd.DataFrame({"x": np.linspace(0, 1, 14), "y": 0.1 * (-1) ** np.arange(14) + np.arange(14)})
    chosen = ms.select("y ~ x", data, method="full", curves=True)
    band, averaged = chosen.effect("x"), ms.average("y ~ x", data, curves=True, workers=1).effect("x")
    assert band[["lower", "upper"]].to_numpy() == pytest.approx(averaged[["lower", "upper"]].to_numpy())


def test_a_new_observation_has_the_degrees_of_freedom_of_its_two_variances(random):
    data = correlated(random, 60, 1, 0).assign(y=random.normal(size=60))
    tables = [data.assign(x1=data["x1"] + m * data["y"] * (data.index % 4 == 0)) for m in (-1, 0, 1)]
    found, row = adjust(build_regression("y ~ x1", tables).problem), np.array([[0.0, 1.0]])
    df = 1 / (0.8**2 / found.df_for(row)[0] + 0.2**2 / found.df)
    assert found.quantiles(0.95, row, np.array([0.8]))[:, 0] == pytest.approx(stats.t(df).interval(0.95))
