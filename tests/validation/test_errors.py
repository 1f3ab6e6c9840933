"""The errors of validation's measures and of its calibration groups."""

import numpy as np
import pytest
from scipy import stats
from statsmodels.duration.survfunc import SurvfuncRight
from support import load

import modelsel as ms
from modelsel.validation import resampling


def test_a_monte_carlo_error_is_that_of_a_mean(random):
    values = random.normal(size=9)
    assert resampling._mean(np.append(values, np.nan)) == pytest.approx((values.mean(), stats.sem(values)))


def test_the_error_of_the_rmse_is_in_the_units_of_the_response():
    cars = load("mtcars")
    plain, scaled = (
        ms.validate("mpg ~ wt", cars.assign(mpg=unit * cars["mpg"]), method="full", replicates=3, workers=1).table
        for unit in (1, 100)
    )
    assert plain.loc["rmse", "mc_error"] > 0
    assert scaled.loc["rmse"].to_numpy() == pytest.approx(100 * plain.loc["rmse"].to_numpy())


def test_repeats_make_a_calibration_group_no_more_precise(birthwt):
    groups = ms.validate("low ~ lwt + age", birthwt, method="full", replicates=4, workers=1).calibration
    groups = groups[groups["rows"] == "corrected"]
    binomial = np.sqrt(groups["observed"] * (1 - groups["observed"]) * len(groups) / len(birthwt))
    assert groups["se"].to_numpy() == pytest.approx(binomial.to_numpy(), rel=0.05)


def test_an_observed_risk_has_greenwoods_error():
    veteran = load("veteran")
    found = ms.validate("Surv(time, status) ~ trt", veteran, method="full", horizon=100, replicates=1, workers=1)
    groups = found.calibration.query("rows == 'apparent'")
    curves = [SurvfuncRight(arm["time"], arm["status"]) for _, arm in veteran.groupby("trt")]
    errors = [curve.surv_prob_se[curve.surv_times <= 100][-1] for curve in curves]
    assert sorted(groups["se"]) == pytest.approx(sorted(errors))


def test_the_slope_is_a_third_held_out_and_two_thirds_the_bootstraps(birthwt, monkeypatch):
    def slope(**options):
        found = ms.validate("low ~ .", birthwt, method="full", workers=1, **options)
        return found.table.loc["calibration_slope", "corrected"]

    blended, steady = slope(replicates=2), slope(resampling="bootstrap", replicates=20)
    monkeypatch.setattr(resampling, "CALIBRATED", np.inf)
    held_out = slope(replicates=2)
    assert abs(held_out - steady) > 0.01
    assert blended == pytest.approx(held_out / 3 + 2 * steady / 3)
