"""Ridge, the elastic net and the relaxed lasso, and the end of every path."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import special
from support import correlated, respond

import modelsel as ms
from modelsel.kernels.lasso import Penalty
from modelsel.models.folding import Resolution, random_folds
from modelsel.models.glm.families import GAUSSIAN
from modelsel.models.glm.problem import GLMProblem
from modelsel.models.regression import build_regression
from modelsel.models.space import Space
from modelsel.selection.fit_cache import Choice, FitCache, Method, own_coefficients
from modelsel.selection.methods import METHODS
from modelsel.selection.penalised.path_solver import PathSolver
from modelsel.threads import SERIAL, thread_pool

FROM_GLMNET = json.loads((Path(__file__).parents[1] / "reference" / "penalised.json").read_text())
OWN = ["ridge", "elastic-net", "relaxed-lasso"]
PATHS = ["lasso", "lasso-1se", "adaptive-lasso", "boosting", *OWN]
FAMILIES = ["gaussian", "binomial", "probit", "cloglog", "poisson", "negative-binomial", "gamma"]


@pytest.mark.parametrize("method", OWN)
@pytest.mark.parametrize("r", FROM_GLMNET, ids=lambda r: r["table"])
def test_it_equals_glmnet_on_the_same_folds(r, method):
    data, expected = pd.DataFrame(r["data"]) if r["data"] else ms.example(r["table"]), r[method]
    chosen = ms.select(
        f"{r['response']} ~ {' + '.join(r['columns'])}{' + offset(o)' if 'o' in data else ''}",
        data,
        method=method,
        family=r["family"],
        keep=r["keep"],
        folds=r["folds"],
        weights="w" if "w" in data else None,
    )
    # glmnet lays out ridge's penalties before it has fitted the forced terms, so they lie within a step of ours.
    shifted = method == "ridge" and r["keep"]
    assert chosen.penalty == pytest.approx(expected["penalty"], rel=0.09 if shifted else 1e-5)
    assert chosen.gamma == pytest.approx(np.nan if expected["gamma"] is None else expected["gamma"], nan_ok=True)
    assert chosen.score == pytest.approx(min(expected["loss"]), rel=1e-4)
    # The refits far beyond the chosen penalty can be separated, and then depend on where each program stops.
    steps = chosen.path["loss"].argmin() + 1 if method == "relaxed-lasso" else len(chosen.path)
    steps = min(steps, len(expected["loss"]))
    assert list(chosen.path["loss"][:steps]) == pytest.approx(expected["loss"][:steps], rel=1e-3)

    ours = chosen.coefficients["estimate"].reindex(["Intercept", *r["columns"]], fill_value=0).to_numpy()
    units, theirs = np.append(1, data[r["columns"]].std()), np.array(expected["coefficients"])
    assert (ours == 0).tolist() == (theirs == 0).tolist()
    assert ours * units == pytest.approx(theirs * units, abs=(0.03 if shifted else 1e-3) * abs(theirs * units).max())


@pytest.fixture(autouse=True)
def one_blas_thread():
    """As under every verb. More threads only slow the small eigenproblems down."""
    with thread_pool(1):
        yield


def awkward_table(random, family, columns):
    data = correlated(random, 70, columns, 0.5).assign(f=random.choice(list("abcd"), 70))
    data = data.assign(w=random.uniform(0.5, 1.5, 70), o=random.uniform(-0.2, 0.2, 70))
    return data.assign(y=respond(random, 0.7 * data.x2 + 0.7 * (data.f == "b") + data.o, family))


AWKWARD = "y ~ . - o + f:x1 + offset(o)"


@pytest.mark.parametrize(("method", "mixing"), [("ridge", 0), ("elastic-net", 0.5), ("relaxed-lasso", None)])
@pytest.mark.parametrize("columns", [5, 90])
@pytest.mark.parametrize("family", FAMILIES)
def test_the_estimates_are_optimal_and_predict_in_the_users_units(random, family, columns, method, mixing):
    data, model = awkward_table(random, family, columns), {"family": family, "keep": "x3", "weights": "w"}
    regression = build_regression(AWKWARD, data, **model)
    problem = regression.problem.with_folds(Resolution.FOLDS, 10, 0)
    trial, space, link = FitCache(problem, [METHODS[method]]), problem.space, problem.family.link
    choice = METHODS[method].choose(trial)

    def gradient(beta):
        eta = beta @ problem.x[0] + problem.offset
        scores = (problem.y[0] - link.mean(eta)) * link.slope(eta) / problem.family.variance(eta, trial.alpha[0])
        return scores * problem.weights @ problem.x[0].T / problem.total

    if mixing is None:
        penalty = Penalty(np.sqrt(space.widths * (np.arange(len(space)) > 0))[None], 1.0, 0.01)
        solved = PathSolver(problem, trial.alpha, penalty, SERIAL, relaxed=True).solve(np.arange(1), 100)
        for lasso, refit in solved.coefficients[0].swapaxes(0, 1)[[0, 4, 8]]:
            assert abs(gradient(refit)[lasso != 0]).max() < 1e-4
            assert not refit[lasso == 0].any()
    else:
        for step in (5, choice.path.last()[0] // 2, choice.path.last()[0]):
            beta, strength = choice.path.coefficients[0, step], choice.path.strengths[0, step]
            rest = gradient(beta) - strength * (1 - mixing) * beta * (space.owners > 0)
            pull, active = np.sqrt(space.by_term(rest**2) / space.widths), space.by_term(beta**2)[1:] > 0
            assert pull[0] < 1e-3
            assert pull[1:].max() < mixing * strength + 1e-3
            assert pull[1:][active] == pytest.approx(mixing * strength, abs=1e-3)

    chosen = ms.select(AWKWARD, data, method=method, **model)
    eta = regression.centre + regression.scale * problem.eta(choice.coefficients)[0]
    expected = eta + data["o"] if family == "gaussian" else link.mean(eta)
    np.testing.assert_allclose(chosen.predict(data)["estimate"], expected, rtol=1e-8, atol=1e-10)


@pytest.mark.parametrize("method", PATHS)
@pytest.mark.parametrize("huge", [50, 1e6])
def test_plain_effects_survive_beside_a_huge_one(random, method, huge):
    data = correlated(random, 100, 8, 0.5)
    data["y"] = huge * data.x1 + 0.3 * data.x2 + 0.3 * data.x3 + 0.1 * random.normal(size=100)
    chosen = ms.select("y ~ .", data, method=method, shrunken=True)
    assert list(chosen.coefficients["estimate"][["x1", "x2", "x3"]]) == pytest.approx([huge, 0.3, 0.3], abs=0.06)
    assert chosen.score < 0.02


@pytest.mark.parametrize("method", PATHS)
@pytest.mark.parametrize("family", ["poisson", "gamma"])
def test_so_do_they_in_other_families(random, method, family):
    data = correlated(random, 100, 8, 0)
    mean = np.exp(12 + 2 * data.x1 + 0.003 * data.x2 + 0.003 * data.x3)
    data["y"] = random.poisson(mean) if family == "poisson" else random.gamma(1e6, mean / 1e6)
    chosen = ms.select("y ~ .", data, family=family, method=method, shrunken=True)
    assert list(chosen.coefficients["estimate"][["x1", "x2", "x3"]]) == pytest.approx([2, 0.003, 0.003], abs=5e-4)


@pytest.mark.parametrize("method", [method for method in PATHS if method != "ridge"])
def test_so_do_they_with_more_columns_than_rows(random, method):
    data = correlated(random, 100, 300, 0)
    data["y"] = 500 * data.x1 + 0.3 * data.x2 + 0.3 * data.x3 + 0.1 * random.normal(size=100)
    assert {"x1", "x2", "x3"} <= set(ms.select("y ~ .", data, method=method).terms)


@pytest.mark.parametrize("method", PATHS)
def test_a_weak_effect_on_very_many_trials_is_followed_to_its_size(method):
    cells = pd.DataFrame({"a": [0, 0, 1, 1], "b": [0, 1, 0, 1], "yes": [50_000_000] * 2 + [50_200_000] * 2})
    chosen = ms.select("cbind(yes, no) ~ .", cells.assign(no=10**8 - cells.yes), method=method, shrunken=True)
    assert chosen.coefficients["estimate"]["a"] == pytest.approx(0.008, rel=0.3 if method == "lasso-1se" else 0.1)


@pytest.mark.parametrize("method", PATHS)
@pytest.mark.parametrize("columns", [6, 50])
def test_a_data_set_gets_the_same_estimates_in_any_batch_and_company(random, method, columns):
    x, folds = random.normal(size=(1, columns, 40)), random_folds(random.random((3, 40)))
    x[:, 0] = 1
    y = np.array([[1], [1e3], [0]]) * x[0, 1] + x[0, 2] + random.normal(size=(3, 40))
    batch = GLMProblem.plain(GAUSSIAN, Space.of([1] * columns), x, y, folds)
    together = METHODS[method].choose(FitCache(batch, [METHODS[name] for name in PATHS])).coefficients
    for b in range(3):
        alone = FitCache(replace(batch, y=y[b : b + 1], folds=folds[b : b + 1]), [METHODS[method]])
        np.testing.assert_allclose(METHODS[method].choose(alone).coefficients[0], together[b], rtol=1e-9, atol=1e-12)


@pytest.mark.parametrize("method", ["lasso", "boosting", *OWN])
@pytest.mark.parametrize("rule", [{"max_terms": 2}, {"exclude": [("x1", "x2")]}])
def test_under_a_rule_the_estimates_are_those_of_the_terms_that_it_allows(random, method, rule):
    data = correlated(random, 80, 3, 0.5)
    data["y"] = data.x1 + 0.6 * data.x2 + 0.9 * data.x3 + random.normal(size=80) / 2
    chosen = ms.select("y ~ .", data, method=method, shrunken=True, **rule)
    alone = ms.select("y ~ x1 + x3", data, method=method, shrunken=True)
    pd.testing.assert_frame_equal(chosen.coefficients, alone.coefficients, rtol=1e-4)


def test_only_a_limit_that_the_user_gives_cuts_a_wide_ridge(random):
    data = correlated(random, 30, 60, 0.8)
    data["y"] = data.x5 + random.normal(size=30)
    chosen = ms.select("y ~ .", data, method="ridge")
    assert (len(chosen.terms), chosen.notes) == (60, ())
    assert "Only the 20 largest of 60" in " ".join(str(chosen).split())
    assert len(ms.select("y ~ .", data, method="ridge", max_terms=4).terms) == 4


def test_a_separated_refit_is_firths(random):
    data = correlated(random, 120, 6, 0).assign(flag=[1] * 30 + [0] * 90)
    data["y"] = np.maximum(respond(random, 2 * data.x1 - 1, "binomial"), data.flag)
    chosen = ms.select("y ~ .", data, method="relaxed-lasso")
    formula = f"y ~ {' + '.join(chosen.terms)}"
    firth = ms.select(formula, data, method="full")
    assert (chosen.gamma < 1, firth.estimator) == (True, "Firth")
    # What is left once Firth's share is taken away is the lasso, whose gradient is its penalty.
    lasso = (chosen.coefficients["estimate"] - (1 - chosen.gamma) * firth.coefficients["estimate"]) / chosen.gamma
    x = data.assign(Intercept=1)[lasso.index]
    gradient = (data["y"] - special.expit(x @ lasso)) @ x / len(data)
    assert list(gradient.abs()) == pytest.approx(list(chosen.penalty * x.std(ddof=0)), abs=1e-3)


def test_a_term_that_separates_alone_brings_in_no_others(random):
    data = correlated(random, 60, 6, 0)
    data["x1"] += np.sign(data["x1"]) / 4
    assert ms.select("y ~ .", data.assign(y=data["x1"] > 0), method="relaxed-lasso").terms == ("x1",)


@pytest.mark.parametrize(
    ("method", "source"),
    [("ridge", "Hoerl and Kennard 1970"), ("elastic-net", "Zou and Hastie 2005"), ("relaxed-lasso", "Meinshausen")],
)
def test_what_is_shown(birthwt, method, source):
    chosen = ms.select("low ~ .", birthwt, method=method)
    assert str(chosen) == str(ms.select("low ~ .", birthwt, method=method, shrunken=True))
    assert "se" not in str(chosen).split()
    assert source in chosen.account().methods
    assert {"path", "validation"} <= set(chosen.pictures())
    risk = chosen.predict(birthwt)["estimate"]
    assert chosen.loglik == pytest.approx(np.log(risk.where(birthwt["low"] == 1, 1 - risk)).sum(), abs=0.01)


def test_simulations_score_ridge_by_its_own_estimates():
    scenario = ms.Scenario(n=30, covariates=15, effect_size=0.2)
    rates = ms.study(scenario, methods=["ridge", "full"], prediction=True, replicates=30).rates.set_index("method")
    assert rates["kl"]["ridge"] < rates["kl"]["full"] / 2
    spent = ms.degrees_of_freedom("mpg ~ .", ms.example("mtcars"), method="ridge", replicates=100)
    assert 2 < spent.df < spent.nominal - 2


def test_a_method_may_have_coefficients_and_no_path(birthwt):
    def halved(trial):
        ridge = METHODS["ridge"].choose(trial)
        return Choice(ridge.masks, coefficients=ridge.coefficients / 2)

    method = Method("halved", "half of ridge", halved, resolution=Resolution.FOLDS, estimator="halved", refits=False)
    half, whole = (ms.select("low ~ .", birthwt, method=one) for one in (method, "ridge"))
    pd.testing.assert_frame_equal(2 * half.coefficients, whole.coefficients)
    assert "These are the halved estimates" in str(half)

    choice = Choice(np.ones((1, 2), bool), coefficients=np.ones((1, 2)))
    assert own_coefficients(METHODS["lasso"], choice) is None
    assert own_coefficients(METHODS["lasso"], choice, shrunken=True) is own_coefficients(method, choice)


def test_a_refit_that_the_size_limit_cuts_short_says_so(random):
    data = correlated(random, 60, 200, 0)
    data["y"] = data.iloc[:, :12].sum(axis=1) + 0.3 * random.normal(size=60)
    cut, whole = (ms.select("y ~ .", data, method="lasso", shrunken=flag) for flag in (False, True))
    assert len(cut.terms) < len(whole.terms)
    assert f"the fit has {len(whole.terms)} terms" in " ".join(cut.notes)
    assert "refitted here" not in " ".join(whole.notes)


def test_a_wide_path_that_has_saturated_ends_where_glmnets_does(random):
    data = correlated(random, 100, 2000, 0.5)
    for _ in range(12):
        path = ms.select("y ~ .", data.assign(y=random.normal(size=100)), method="adaptive-lasso").path
        assert path["size"].iloc[-1] > 50
        assert len(path) <= 100
