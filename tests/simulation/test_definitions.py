"""Losses, ties, planted effects and tuning, beside their definitions."""

import math

import numpy as np
import pandas as pd
import pytest

import modelsel as ms
from modelsel.models.regression import build_regression
from modelsel.selection import tuning
from modelsel.simulation.loss import PredictionLoss, as_loss
from modelsel.simulation.planting import Planting
from modelsel.simulation.replicates import streams
from modelsel.simulation.summary import MonteCarloSummary
from modelsel.threads import thread_pool


def planting_on(formula, data, *arguments, **options):
    regression = build_regression(formula, data)
    return Planting(regression, regression.problem, *arguments, **options)


def test_data_without_effects_count_by_their_prior_probability():
    # Of 3 true terms 1 is found, beside 4 false ones; 5 are chosen without effects; the divergences are 6 and 7.
    summary = MonteCarloSummary.of(("a",), np.tile([3.0, 1, 4, 5, 0, 0, 6, 7, 0, 0], (2, 1, 1)))
    per_term = as_loss({"prior": 0.25, "miss": 2, "false_term": 3})
    assert summary.expected(per_term)[0] == pytest.approx([0.25 * (2 * 2 + 3 * 4) + 0.75 * 3 * 5])
    assert summary.expected(PredictionLoss(0.25))[0] == pytest.approx([0.25 * 6 + 0.75 * 7])


def test_a_method_within_three_errors_ties_and_can_fail_on_one_data_set_in_twenty():
    outcomes = np.zeros((100, 3, 10))
    outcomes[:5, 1, 3] = outcomes[:12, 2, 3] = 1  # false alarms, 2.3 and 3.7 standard errors above none
    outcomes[:9, 1, 4], outcomes[:11, 2, 4] = 1, 1  # failures, of 200 data sets
    ranking = MonteCarloSummary.of(("a", "b", "c"), outcomes).rank(ms.Loss())
    assert list(ranking["tied"]) == list(ranking["eligible"]) == [True, True, False]


def test_every_effect_of_a_factor_has_exactly_its_size(random):
    data = pd.DataFrame({"f": list("abcd") * 10, "y": random.normal(size=40)})
    drawn = planting_on("y ~ f", data, 1, 0.5)(streams(0, 0, range(10)))
    assert (drawn.coefficients[::2] @ drawn.problem.x[0]).std(axis=1) == pytest.approx(np.full(10, 0.5))


@pytest.mark.parametrize(("tapering", "errors"), [(False, [3, 12]), (True, [0, 6])])
def test_default_effects_are_so_many_standard_errors(random, tapering, errors):
    data = pd.DataFrame(random.normal(size=(100, 2)), columns=["x", "y"])
    assert planting_on("y ~ x", data, tapering=tapering).sizes == pytest.approx(np.array(errors) / 10)


def test_planted_effects_keep_the_mean_count_of_a_mixed_model(random):
    g = np.arange(10).repeat(8)
    data = pd.DataFrame({"g": g, "x": random.normal(size=80), "y": random.poisson(np.exp(1 + g % 2))})
    regression = build_regression("y ~ x + (1 | g)", data, family="poisson")
    drawn = Planting(regression, regression.problem, 1, 1.0)(streams(0, 0, range(1)))
    model = drawn.problem.models[0]
    with_effect, without = np.exp(model.fixed_part(drawn.coefficients, model.covariates))
    assert np.log(with_effect).std() == pytest.approx(1)
    assert with_effect.mean() == pytest.approx(without.mean(), rel=1e-3)


def test_the_bar_lies_between_the_margins_of_noise_and_of_effects():
    margins = np.column_stack([np.linspace(1e3, 2e3, 200), np.linspace(-1, 1, 200)]).ravel()
    margins[1:20:2] = np.linspace(20, 30, 10)
    assert 30 < tuning._best_bar(margins, np.tile([-1.0, 1.0], 200))[0] < 1e3


def test_a_gain_that_chance_could_give_reports_nothing():
    changes = np.ones(200)
    changes[-7:] = [1, -1, -1, 1, -1, 1, -1]
    margins = np.append(np.linspace(-1, 1, 194), np.full(6, 50.0))
    assert tuning._best_bar(margins, changes)[0] == math.inf


def test_tuning_never_sees_the_replicates_that_score_it(birthwt):
    planting, seen = planting_on("lwt ~ age + smoke", birthwt), set()

    def draw(randoms):
        if len(randoms) > 1:  # A single replicate only measures the work.
            seen.update(random.bit_generator.state["state"]["state"] for random in randoms)
        return planting(randoms)

    with thread_pool(1) as pool:
        (tuned,) = tuning.tune(draw, [ms.Loss()], pool, seed=0, effort=1, haste=1e6)
    scoring = {random.bit_generator.state["state"]["state"] for random in streams(0, 0, range(tuned.replicates))}
    assert seen
    assert not seen & scoring
