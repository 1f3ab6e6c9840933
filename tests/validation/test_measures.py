"""The measures, beside R and beside their definitions."""

import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import load

import modelsel as ms
from modelsel.models.performance.concordance import comparable_pairs, concordance

FROM_R = json.loads((Path(__file__).parents[1] / "reference" / "validate.json").read_text())


@settings(max_examples=60)
@given(st.integers(0, 2**32), st.booleans())
def test_concordance_counts_every_pair(seed, late_entry):
    random = np.random.default_rng(seed)
    times, strata, scores = random.integers([[3], [0], [0]], [[9], [3], [5]], (3, 40))
    events, weights = random.random(40) < 0.6, random.integers(0, 4, 40) / 2
    starts = times - random.integers(1, 6, 40) if late_entry else np.full(40, -1)
    pairs = comparable_pairs(times * 1.0, events, strata, starts * 1.0 if late_entry else None)
    at = times[:, None]
    outlives = (starts < at) & ((times > at) | ((times == at) & ~events))
    pair_weights = np.outer(weights * events, weights) * outlives * (strata[:, None] == strata)
    expected = (pair_weights * (1 + np.sign(scores[:, None] - scores)) / 2).sum() / pair_weights.sum()
    rounded = scores + 1e-14 * random.random(40)
    assert concordance(pairs, rounded[None], [weights[None]]).item() == pytest.approx(expected)


@pytest.mark.parametrize("case", FROM_R["concordances"], ids=lambda case: case["formula"])
def test_the_c_index_is_that_of_r(case):
    data = load(case["table"]).reset_index(drop=True)
    data["w"] = 0.5 + (data.index + 1) % 7 / 4
    chosen = ms.select(case["formula"], data, method="full", weights=case["weights"])
    assert chosen.performance["c_index"] == pytest.approx(case["c_index"], abs=1e-6)


def test_trials_and_frequencies_are_as_their_rows(birthwt):
    counted = birthwt.groupby(["race", "smoke", "low"], observed=True).size().rename("count").reset_index()
    trials = counted.pivot_table("count", ["race", "smoke"], "low", observed=True).set_axis(["no", "yes"], axis=1)
    options = {"method": "full", "resampling": "bootstrap", "replicates": 60}
    plain = ms.validate("low ~ race + smoke", birthwt, **options).table
    for table in (
        ms.validate("low ~ race + smoke", counted, frequencies="count", **options).table,
        ms.validate("cbind(yes, no) ~ race + smoke", trials.reset_index(), **options).table,
    ):
        np.testing.assert_allclose(table["apparent"], plain["apparent"], atol=1e-5)
        assert (
            (table["corrected"] - plain["corrected"]).abs() < 4 * np.hypot(table["mc_error"], plain["mc_error"])
        ).all()


@pytest.mark.parametrize("options", [{}, {"method": "lasso", "shrunken": True}])
def test_a_test_table_is_measured_by_its_predictions(options):
    cars = ms.example("mtcars").assign(w=np.arange(1.0, 33))
    train, test = cars[::2], cars[1::2].copy()
    test.iloc[0, test.columns.get_loc("mpg")] = np.nan
    formula = "mpg ~ wt + hp + offset(qsec / 2)"
    found = ms.validate(formula, train, weights="w", test=test, replicates=1, **options)
    test = test.dropna()
    y, predicted = test["mpg"] - test["qsec"] / 2, found.selection.predict(test)["estimate"] - test["qsec"] / 2
    error, slope = (
        np.average((y - predicted) ** 2, weights=test["w"]),
        np.polyfit(predicted, y, 1, w=test["w"] ** 0.5)[0],
    )
    expected = [1 - error / np.cov(y, aweights=test["w"], ddof=0), error**0.5, slope]
    np.testing.assert_allclose(found.table["test"], expected)
    assert found.n_test == 15 and "1 row of the test table" in str(found)


def test_observed_risks_are_kaplan_and_meiers():
    data = pd.DataFrame(
        {"start": [0, 0, 0, 0, 2.5, 0], "stop": [1, 2, 3, 3, 4, 5], "event": [1, 0, 1, 0, 1, 0], "x": range(6)}
    )
    found = ms.validate("Surv(start, stop, event) ~ x", data, method="none", horizon=3, replicates=1).calibration
    assert found.query("rows == 'apparent'")["observed"].item() == pytest.approx(1 - 4 / 5 * 3 / 4)


def test_a_longer_predicted_time_is_a_lower_risk():
    class Exponential(ms.Model):
        name, title, prediction_scale = "exponential", "exponential regression", "log"

        def log_densities(self, parameters):
            means = self.predict(parameters, self.covariates)[:, :, 0]
            return -self.outcome.events * np.log(means) - self.outcome.values / means

        def predict(self, parameters, covariates):
            return np.exp(parameters[:, :1, None] + self.linear_predictors(parameters, covariates)).mT

    own, cox = (ms.select("Surv(time, status) ~ karno", ms.example("veteran"), family=f) for f in (Exponential, "cox"))
    assert own.performance["c_index"] == pytest.approx(cox.performance["c_index"]) and cox.performance["c_index"] > 0.7


def test_a_selection_measures_only_when_asked_and_pickles_without_its_rows(birthwt):
    chosen = ms.select("low ~ .", pd.concat([birthwt] * 20))
    assert "measures" not in vars(chosen._apparent)
    restored = pickle.loads(pickle.dumps(chosen))
    assert restored.performance.equals(chosen.performance) and "problem" not in vars(restored._apparent)
    assert f"The apparent AUC is {chosen.performance['auc']:.3f}" in str(restored)
