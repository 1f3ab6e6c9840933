from dataclasses import replace

import numpy as np
import pytest
from support import correlated, respond

import modelsel as ms
from modelsel.kernels.stepping import Walk
from modelsel.models.folding import Resolution
from modelsel.models.regression import build_regression
from modelsel.selection import significance
from modelsel.selection.fit_cache import FitCache
from modelsel.selection.methods import find_method
from modelsel.selection.search.tabu import suits_tabu
from modelsel.simulation.planting import plant
from modelsel.simulation.replicates import streams
from modelsel.threads import SERIAL


def table(random, drawn, n=300, terms=10):
    data = correlated(random, n, terms, 0.7).assign(f=random.choice(list("abc"), n, p=[0.6, 0.3, 0.1]))
    return data.assign(y=respond(random, 0.5 * data.x1, drawn))


def simulated(data, replicates=20, effect_size=None, **options):
    regression = build_regression("y ~ .", data, **options)
    return plant(regression, Resolution.FITS, 0, ms.Loss(), None, effect_size)(streams(0, 0, range(replicates))).problem


def both(problem, names=("aic", "bic")):
    """What the tabu search finds, and what branch and bound proves."""
    assert suits_tabu(problem)
    cache = FitCache(problem, list(map(find_method, names)), "branch-and-bound")
    assert cache.subsets.exact.all()
    return replace(cache, quick=True).subsets.best_models, cache.subsets.best_models


@pytest.mark.parametrize(
    ("drawn", "family"),
    [("binomial", link) for link in ("logistic", "probit", "cloglog")]
    + [(name, name) for name in ("poisson", "negative-binomial", "gamma", "gaussian")],
)
def test_it_finds_the_models_that_branch_and_bound_proves(random, drawn, family):
    quick, proved = both(simulated(table(random, drawn, terms=32 if drawn == "gaussian" else 10), family=family))
    same = (quick.masks == proved.masks).all(axis=(2, 3))
    assert same.mean() > 0.96
    np.testing.assert_allclose(quick.scores[same], proved.scores[same], atol=1e-3)
    np.testing.assert_allclose(quick.scores, proved.scores, atol=0.5)


def test_it_keeps_forced_terms_the_size_limit_and_any_criterion(random):
    problem = simulated(table(random, "poisson"), family="poisson", keep="x2", max_terms=3)
    quick, proved = both(problem, ("aic", "qaicc", "calibrated(3,6)", "ebic"))
    assert quick.masks.sum(axis=3).max() == 3
    assert (quick.masks == proved.masks).all(axis=(2, 3)).mean() > 0.98


def test_it_adds_two_terms_that_help_only_together(random):
    data = correlated(random, 200, 35, 0)
    data["x2"] = data.x1 + 0.01 * random.normal(size=200)
    data["y"] = 100 * (data.x1 - data.x2) + random.normal(size=200)
    quick, _ = both(build_regression("y ~ .", data).problem, ["bic"])
    assert quick.masks[0, 0, 0, 1:3].all()


def test_data_sets_near_separation_are_left_to_branch_and_bound(random):
    quick, proved = both(simulated(table(random, "binomial", n=60), effect_size=3))
    np.testing.assert_array_equal(quick.masks[::2], proved.masks[::2])


def test_it_is_not_used_on_linked_or_aliased_terms(random):
    data = table(random, "binomial")
    assert not suits_tabu(build_regression("y ~ . + x1:x2", data).problem)
    assert not suits_tabu(build_regression("y ~ . + I(x1 + x2)", data).problem)


def test_advice_has_the_rates_of_a_full_simulation_and_says_how_it_searched(random):
    data, options = table(random, "binomial"), {"methods": ["aic", "bic"], "replicates": 50}
    quick, full = (ms.advise("y ~ .", data, full_simulation=every, **options) for every in (False, True))
    assert ["quick search" in " ".join(advice.assumptions) for advice in (quick, full)] == [True, False]
    rates = ["sens1", "sens2", "spec", "found"]
    np.testing.assert_allclose(quick.rates[rates], full.rates[rates], atol=0.021)


@pytest.mark.parametrize("rows", [30, 200])
def test_stepwise_with_a_shortlist_makes_the_choices_of_one_that_tries_every_term(random, monkeypatch, rows):
    data = correlated(random, rows, 50, 0.9)
    problem = simulated(data.assign(copy=data.x1, y=random.normal(size=rows)))
    shortlisted = significance.stepwise(problem, SERIAL)
    monkeypatch.setattr(significance, "_SHORTLIST", 0)
    np.testing.assert_array_equal(shortlisted, significance.stepwise(problem, SERIAL))


@pytest.mark.parametrize("family", ["binomial", "poisson"])
def test_stepwise_makes_the_choices_that_it_would_if_no_fit_were_cut_short(random, monkeypatch, family):
    problem = simulated(table(random, family), 50, family=family)
    quick = significance.stepwise(problem, SERIAL)
    monkeypatch.setattr(significance, "Walk", lambda **_: Walk(least_gain=0.0))
    np.testing.assert_array_equal(quick, significance.stepwise(problem, SERIAL))


def test_a_shortlist_from_the_gram_matrix_is_the_one_from_the_rows(random):
    data = correlated(random, 50, 320, 0.8).assign(f=random.choice(list("abc"), 50), y=random.normal(size=50))
    shared = simulated(data, replicates=6, keep=["x3"])
    alone = replace(shared)
    assert len(shared.shared_products[0]) > 0 == len(alone.shared_products[0])
    first, second = (
        FitCache(problem, [find_method("ebic"), find_method("aicc")], "branch-and-bound").subsets.best_models
        for problem in (shared, alone)
    )
    np.testing.assert_array_equal(first.masks, second.masks)


@pytest.mark.parametrize(("family", "terms"), [("binomial", 310), ("binomial", 40), ("poisson", 40), ("gamma", 40)])
def test_stepwise_on_simulated_data_ends_where_it_would_if_every_addition_were_tried(random, family, terms):
    data = table(random, family, 100, terms)
    problem = simulated(data.assign(copy=data.x1), replicates=5, family=family)
    shortlisted, every = (significance.stepwise(problem, SERIAL, simulated=flag) for flag in (True, False))
    assert every.sum() > 2 * len(problem)
    np.testing.assert_array_equal(shortlisted, every)
