import json
import math
import pickle
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.feature_selection import SelectKBest, f_regression

import modelsel as ms


@pytest.mark.parametrize(("name", "replicates"), [("gaussian", 2000), ("logistic", 600)])
def test_rates_agree_with_r(name, replicates):
    r = json.loads((Path(__file__).parents[1] / "reference" / f"study_{name}.json").read_text())
    rates = ms.study(ms.Scenario(**r["scenario"]), replicates=replicates, seed=1).rates.set_index("method")
    for method, expected in r["rates"].items():
        for rate, value in expected.items():
            variance = max(value * (1 - value), 1 / r["replicates"]) * (1 / replicates + 1 / r["replicates"])
            assert rates.loc[method, rate] == pytest.approx(value, abs=3.3 * math.sqrt(variance)), (
                method,
                rate,
            )


@pytest.mark.parametrize("family", ["gaussian", "binomial"])
def test_specificity_tends_to_its_limit(family):
    rates = ms.study(ms.Scenario(family=family, n=2000, covariates=5), methods=["aic", "bic"], replicates=1500).rates
    limits = stats.chi2.cdf([2, math.log(2000)], 1) ** 5
    assert (abs(rates["spec"] - limits) < 3 * rates["spec_se"]).all()


def test_results_depend_on_the_seed_and_on_nothing_else():
    scenarios = [
        ms.Scenario(n=60, covariates=5),
        ms.Scenario(family="binomial", n=40, covariates=4, effect_size=1),
    ]
    state = np.random.get_state()[1].copy()  # noqa: NPY002
    one, four = (ms.study(scenarios, replicates=120, workers=workers) for workers in (1, 4))
    pd.testing.assert_frame_equal(one.rates, four.rates, check_exact=True)
    assert (np.random.get_state()[1] == state).all()  # noqa: NPY002
    alone = ms.study(scenarios, replicates=120, methods="lasso").rates
    pd.testing.assert_frame_equal(alone, one.rates[one.rates["method"] == "lasso"].reset_index(drop=True))
    assert not one.rates.equals(ms.study(scenarios, replicates=120, seed=1).rates)


def test_one_simulation_ranks_any_loss():
    runs = pickle.loads(
        pickle.dumps(
            ms.study(
                [ms.Scenario(effect_size=0.05), ms.Scenario(effect_size=1)],
                methods=["aic", "bic", "none"],
                replicates=200,
            )
        )
    )
    winners = runs.rank("identify").groupby("scenario")["method"].first()
    assert list(winners) == ["none", "bic"]
    ranking = runs.rank(ms.Loss(prior=1, miss=1, false_alarm=0)).merge(runs.rates)
    assert list(ranking["loss"]) == pytest.approx(list(1 - ranking["sens2"]))


def test_a_method_that_fails_has_chosen_nothing_and_cannot_win():
    runs = ms.study(ms.Scenario(n=20, covariates=30, effect_size=0.1), methods=["wald", "aic"], replicates=20)
    assert runs.rates.loc[0, ["failures", "spec", "sens2"]].tolist() == [40, 1, 0]
    assert list(runs.rank("identify")["method"]) == ["aic", "wald"]
    assert "cannot win" in str(runs)


def test_memory_does_not_grow_with_the_replicates():
    def peak(replicates):
        tracemalloc.start()
        ms.study(ms.Scenario(n=300), methods="bic", replicates=replicates, workers=1)
        highest = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return highest

    peak(10)
    assert peak(3000) < 1.1 * peak(300)


@pytest.mark.parametrize(
    "values",
    [{"n": 1}, {"correlation": 1}, {"effects": 11}, {"family": "normal"}, {"n": 10**9}, {"covariates": 2.5}],
)
def test_impossible_scenarios_are_refused(values):
    with pytest.raises(ms.OptionError, match=next(iter(values))):
        ms.Scenario(**values)


def test_functions_and_selectors_compete_without_touching_the_others():
    def strongest(sample):
        return [sample.term_of[np.abs(sample.x.T @ sample.y).argmax()]]

    def flaky(sample):
        if sample.y[0] > 0.84:
            raise ValueError
        return sample.terms

    scenario = ms.Scenario(covariates=4, effect_size=2, factors=1)
    methods = ["bic", strongest, {"best": SelectKBest(f_regression, k=1)}, flaky]
    runs = ms.study(scenario, methods=methods, replicates=100)
    rates = runs.rates.set_index("method")
    assert "it raised ValueError()" in " ".join(str(runs).split())
    assert rates.loc[["strongest", "best"], ["sens1", "spec"]].to_numpy().tolist() == [[1, 0]] * 2
    assert 30 < rates.loc["flaky", "failures"] < 80
    assert rates.loc["bic"].equals(
        ms.study(scenario, methods="bic", replicates=100).rates.set_index("method").loc["bic"]
    )
    with pytest.raises(ms.OptionError, match="Two methods are called 'lambda'"):
        ms.study(scenario, methods=[lambda sample: [], lambda sample: [0]])


def test_the_prediction_loss_of_a_fixed_model_is_half_its_parameters():
    runs = ms.study(ms.Scenario(covariates=6), methods=["full", "none"], loss="predict")
    full, none = runs.rates.itertuples()
    assert full.kl == pytest.approx(3.5, abs=3 * full.kl_se)
    assert none.kl_null == pytest.approx(0.5, abs=3 * none.kl_null_se)
    assert runs.rank(ms.TermLoss(0.5, 2, 1))["loss"].tolist() == pytest.approx([1, 5.5])
    with pytest.raises(ms.OptionError, match="prediction=True"):
        ms.study(ms.Scenario(), methods="bic", replicates=2).rank("predict")


def test_the_focused_methods_have_the_errors_of_focus_on_the_replayed_data():
    scenario = ms.Scenario(n=50, covariates=4, correlation=0.6, coefficients=[0.5, 0.2])
    runs = ms.study(scenario, target="x1", replicates=6)
    found = [ms.focus("y ~ . - y_null", runs.replay(0, replicate).data, target="x1") for replicate in range(6)]
    errors = np.array([[one.full, one.estimate, one.smoothed, one.composite] for one in found]) - 0.5
    losses = runs.ranking.set_index("method")["loss"]
    assert list(losses[["full", "fic", "smoothed-fic", "composite"]]) == pytest.approx((errors**2).mean(axis=0))
    with pytest.raises(ms.OptionError, match="fic is for a study with a target"):
        ms.study(scenario, methods="fic")
