"""Fits, scores and choices on real tables, against glm, MuMIn, leaps, step and glmnet."""

import math

import numpy as np
import pytest
from support import FROM_R, as_set

import modelsel as ms


def cases(name):
    return pytest.mark.parametrize("r", FROM_R[name], ids=lambda r: r["table"])


@cases("ranked")
@pytest.mark.parametrize("search", ["auto", "exhaustive", "branch-and-bound"])
def test_table_equals_dredge(r, search):
    data = ms.example(r["table"])
    chosen = ms.select(r["formula"], data, method=r["method"], keep=r["keep"], search=search, top=8)
    assert chosen.exact
    assert list(map(as_set, chosen.table["terms"])) == list(map(as_set, r["terms"]))
    for column in ("k", "loglik", "score"):
        assert list(chosen.table[column]) == pytest.approx(r[column], abs=1e-6)
    weight = [math.nan] * 8 if search == "branch-and-bound" else r["weight"]
    assert list(chosen.table["weight"]) == pytest.approx(weight, abs=1e-7, nan_ok=True)
    assert sorted(chosen.coefficients["estimate"]) == pytest.approx(r["estimate"], rel=1e-7)
    assert sorted(chosen.coefficients["se"]) == pytest.approx(r["se"], rel=1e-6)
    assert list(chosen.predict(data.head())["estimate"]) == pytest.approx(r["fitted"], rel=1e-7)


@cases("leaps")
def test_best_subset_equals_leaps(r):
    data = ms.example(r["table"])
    chosen = ms.select(f"{r['response']} ~ .", data, search="branch-and-bound")
    assert list(chosen.terms) == r["terms"]
    assert np.sum((data[r["response"]] - chosen.predict(data)["estimate"]) ** 2) == pytest.approx(r["rss"])


@cases("step")
def test_stepwise_searches_equal_step(r):
    chosen = ms.select(r["formula"], ms.example(r["table"]), method="aic", search=r["search"])
    assert as_set(chosen.terms) == as_set(r["terms"])
    assert chosen.score == pytest.approx(r["score"], abs=1e-5)
    assert not chosen.exact
    assert chosen.table["weight"].isna().all()


@cases("tests")
@pytest.mark.parametrize("method", ["wald", "stepwise"])
def test_testing_methods_equal_r(r, method):
    assert set(ms.select(r["formula"], ms.example(r["table"]), method=method).terms) == set(r[method])


@cases("glmnet")
def test_lasso_equals_glmnet_on_the_same_folds(r):
    data = ms.example(r["table"])
    rules = {"adaptive-lasso": "least"} if r["adaptive"] else {"lasso": "least", "lasso-1se": "one_se"}
    for method, rule in rules.items():
        chosen = ms.select(r["formula"], data, method=method, keep=r["keep"], folds=r["folds"], shrunken=True)
        expected = dict(r[rule])
        assert set(chosen.terms) == set(expected)
        deviations = data[list(expected)].std().to_numpy()
        ours = chosen.coefficients["estimate"][list(expected)].to_numpy() * deviations
        theirs = np.array(list(expected.values())) * deviations
        assert ours == pytest.approx(theirs, abs=2e-3 * np.abs(theirs).max(initial=0))

    shared = min(len(chosen.path), len(r["loss"]))
    assert list(chosen.path["loss"][:shared]) == pytest.approx(r["loss"][:shared], rel=2e-3)
    assert list(chosen.path["loss_se"][:shared]) == pytest.approx(r["loss_se"][:shared], rel=1e-2)
    if not r["adaptive"] and not r["keep"]:  # glmnet rescales penalty factors, and so its penalties
        assert list(chosen.path["penalty"][:shared]) == pytest.approx(r["penalty"][:shared], rel=1e-6)
        assert abs(len(chosen.path) - len(r["loss"])) <= 1
