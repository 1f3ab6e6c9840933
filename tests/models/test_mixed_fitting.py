"""The mixed models' fitters, against a dense likelihood and a general optimiser."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, special, stats

import modelsel as ms
from modelsel.models.mixed.model import MixedModel, climb
from modelsel.models.regression import build_regression

STRUCTURES = ["(1 | g)", "(a | g)", "(a || g)", "(1 | g) + (1 | h)", "(1 | k/g)", "(a | g) + (b | h)"]


def grouped(family="gaussian", rows=150, groups=15, others=6, seed=0, sd=0.7):
    random = np.random.default_rng(seed)
    g, h, (a, b, c) = np.arange(rows) % groups, random.integers(others, size=rows), random.normal(size=(3, rows))
    level = random.normal(size=groups)[g]
    eta = 0.5 * a + 0.4 * level + sd * random.normal(size=groups)[g] + 0.4 * random.normal(size=others)[h]
    eta += 0.3 * random.normal(size=groups)[g] * a
    if family == "gaussian":
        y = eta + random.normal(size=rows)
    elif family in ("binomial", "probit", "cloglog"):
        y = random.binomial(1, special.expit(eta))
    else:
        y = random.poisson(random.gamma(3, np.exp(eta + 1) / 3)) * (random.random(rows) > 0.2 * ("zero" in family))
    return pd.DataFrame({"y": y, "a": a, "b": b, "c": c, "level": level, "g": g, "h": h, "k": g // 3})


def dense_loadings(model, roots):
    random = model.random
    a = np.zeros((len(model.trials), random.layout.size))
    np.put_along_axis(a, random.effects.T, (random.root(roots).T @ random.z).T, axis=1)
    return a


def dense_gaussian(model, columns, roots):
    a, x, y = dense_loadings(model, roots), model.x[columns].T, model.outcome.values
    v = np.eye(len(y)) + a @ a.T
    beta = np.linalg.solve(x.T @ np.linalg.solve(v, x), x.T @ np.linalg.solve(v, y))
    residuals = y - x @ beta
    variance = residuals @ np.linalg.solve(v, residuals) / len(y)
    return -(len(y) * (np.log(2 * np.pi * variance) + 1) + np.linalg.slogdet(v)[1]) / 2


@pytest.mark.parametrize("structure", STRUCTURES)
def test_a_linear_model_reaches_the_maximum_of_the_dense_likelihood(structure):
    problem = build_regression(f"y ~ a + b + level + {structure}", grouped(rows=90)).problem
    model, masks = problem.models[0], problem.space.models(np.inf)[[0, 5, 7]]
    for mask, deviance in zip(masks, problem.fit(masks).deviance, strict=True):
        found = optimize.minimize(lambda roots, m=mask: -dense_gaussian(model, m, roots), 0.5 * model.random.diagonal)
        assert -deviance / 2 == pytest.approx(-found.fun, abs=2e-4)


@pytest.mark.parametrize(("groups", "others", "third"), [(70, 50, ""), (240, 230, " + (1 | year)")])
def test_a_large_crossed_block_has_the_dense_likelihood(groups, others, third):
    data = grouped(rows=800, groups=groups, others=others).assign(year=np.arange(800) % 7)
    data["y"] += np.sin(data["year"]) / 2
    model = build_regression(f"y ~ a + (1 | g) + (1 | h){third}", data).problem.models[0]
    assert model._profile._tail == (7 if third else 0)
    found = model.maximise(np.array([[0, 1]]), 1e-6, False)
    roots = found.variances[0, :-1] / found.variances[0, -1]
    assert found.loglik[0] == pytest.approx(dense_gaussian(model, [0, 1], roots), abs=1e-4)
    assert model.condition(found.values[0], found.variances[0])[0] == pytest.approx(found.loglik[0], abs=1e-4)


@pytest.mark.parametrize("structure", STRUCTURES)
def test_laplaces_approximation_is_that_of_dense_matrices(structure):
    model = build_regression(f"y ~ a + {structure}", grouped("poisson"), family="poisson").problem.models[0]
    roots, beta, y = np.linspace(0.7, 0.2, len(model.random.cells)), np.array([0.8, 0.4]), model.outcome.values
    a, modes = dense_loadings(model, roots), np.zeros(model.random.layout.size)
    for _ in range(60):
        mean = np.exp(beta @ model.x + a @ modes)
        curvature = np.eye(len(modes)) + (a.T * mean) @ a
        modes += np.linalg.solve(curvature, a.T @ (y - mean) - modes).clip(-0.5, 0.5)
    expected = stats.poisson.logpmf(y, mean).sum() - (modes @ modes + np.linalg.slogdet(curvature)[1]) / 2
    assert model.condition(beta, roots)[0] == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize(
    ("family", "structure", "bounded"),
    [
        *(("binomial", structure, False) for structure in STRUCTURES),
        ("cloglog", "(1 | g) + (1 | wide)", False),
        ("negative-binomial", "(a | g)", False),
        ("zero-inflated-poisson", "(1 | g)", False),
        ("zero-inflated-negative-binomial", "(1 | k/g)", False),
        ("zero-inflated-negative-binomial", "(1 | k/g)", True),
    ],
)
def test_the_gradient_is_that_of_the_likelihood(family, structure, bounded):
    data = grouped(family, rows=300, groups=60).assign(wide=np.arange(300) % 47)
    model = build_regression(f"y ~ a + {structure}", data, family=family).problem.models[0]
    rows = model.rows_at(np.empty(0))[0]._replace(bounded=bounded)
    size = model.variance_count + len(model.sensitivities)
    points = np.linspace(0.6, -0.3, size) + 1e-4 * np.vstack([np.zeros(size), np.eye(size), -np.eye(size)])
    gradients, information = np.empty(points.shape), np.ones((len(points), size, size))
    columns, modes = np.tile([0, 1], (len(points), 1)), np.zeros(rows.layout.size)
    loglik = climb(rows, columns, points, information, gradients, -1, modes)[0]
    assert gradients[0] == pytest.approx((loglik[1 : 1 + size] - loglik[1 + size :]) / 2e-4, abs=2e-3)


@pytest.mark.parametrize("family", ["gaussian", "binomial", "negative-binomial"])
def test_a_variance_that_is_zero_in_the_full_model_can_grow_in_a_smaller_one(family):
    random, g = np.random.default_rng(3), np.arange(600) % 12
    level = random.normal(size=12)[g]
    draws = {
        "gaussian": lambda: level + random.normal(size=600),
        "binomial": lambda: random.binomial(1, special.expit(level)),
        "negative-binomial": lambda: random.poisson(np.exp(level)),
    }
    for _ in range(20):
        data = pd.DataFrame({"y": draws[family](), "level": level, "g": g})
        full = ms.select("y ~ level + (1 | g)", data, family=family, method="full")
        if full.variances["variance"][0] == 0:
            break
    assert full.variances["variance"][0] == 0
    alone = ms.select("y ~ 1 + (1 | g)", data, family=family, method="full")
    listed = ms.select("y ~ level + (1 | g)", data, family=family, method="aic").table
    assert listed["loglik"].min() == pytest.approx(alone.loglik, abs=1e-3)
    assert alone.variances["variance"][0] > 0.3


@pytest.mark.parametrize("family", ["gaussian", "binomial", "poisson"])
def test_branch_and_bound_finds_what_enumeration_does(family):
    data = grouped(family).assign(**{f"x{j}": np.random.default_rng(j).normal(size=150) for j in range(1, 4)})
    formula, options = "y ~ . - h - k + (1 | g)", {"family": family, "method": "aic"}
    pruned, listed = (ms.select(formula, data, search=way, **options) for way in ("branch-and-bound", "exhaustive"))
    assert pruned.exact
    assert list(pruned.table["terms"]) == list(listed.table["terms"])
    assert pruned.table["score"].to_numpy() == pytest.approx(listed.table["score"].to_numpy(), abs=1e-3)


def test_frequencies_are_repeated_rows():
    data = grouped().assign(times=np.arange(150) % 3 + 1)
    counted = ms.select("y ~ a + (a | g)", data, method="full", frequencies="times")
    repeated = ms.select("y ~ a + (a | g)", data.loc[data.index.repeat(data["times"])], method="full")
    assert (counted.n, counted.loglik) == (repeated.n, pytest.approx(repeated.loglik, abs=1e-4))
    pd.testing.assert_frame_equal(counted.coefficients, repeated.coefficients, rtol=2e-3)


def test_the_units_of_the_response_and_of_a_slope_do_not_matter():
    data = grouped()
    plain = ms.select("y ~ a + (a | g)", data, method="full")
    moved = ms.select("y ~ a + (a | g)", data.assign(y=1e9 + 1e4 * data["y"], a=2000 + data["a"] / 10), method="full")
    assert moved.loglik + 150 * np.log(1e4) == pytest.approx(plain.loglik, abs=1e-4)
    assert moved.coefficients.loc["a", "se"] == pytest.approx(1e5 * plain.coefficients.loc["a", "se"], rel=1e-4)
    assert moved.variances["share"].to_numpy() == pytest.approx(plain.variances["share"].to_numpy(), abs=1e-4)


def test_separation_gives_finite_estimates():
    data = grouped("binomial")
    data["rare"] = (data["y"] == 1) & (data.index % 7 == 0)
    chosen = ms.select("y ~ a + rare + (1 | g)", data, method="full")
    assert (chosen.estimator, chosen.separation) == ("Firth", ("rare",))
    assert 2 < chosen.coefficients["estimate"].iloc[-1] < 6


def test_groups_of_nothing_but_zeros_do_not_make_a_zero_inflated_fit_fail():
    random, g = np.random.default_rng(8), np.arange(600) % 40
    level = random.normal(size=40)[g]
    y = random.poisson(np.exp(1.5 * level + 2 * random.normal(size=40)[g] - 1)) * (random.random(600) > 0.3)
    data = pd.DataFrame({"y": y, "level": level, "a": random.normal(size=600), "g": g})
    problem = build_regression("y ~ a + level + (1 | g)", data, family="zero-inflated-poisson").problem
    fits = problem.fit(problem.space.models(np.inf))
    assert fits.converged.all()
    assert (fits.deviance >= fits.deviance[-1] - 0.01).all()


def test_a_group_drawn_twice_is_two_groups():
    problem = build_regression("y ~ a + (1 | k/g) + (1 | h)", grouped(groups=18, others=30)).problem
    sample = problem.resample("bootstrap", np.random.default_rng(1))[0]
    sizes = {own.name: len(own.levels) for own in sample.models[0].random.groupings}
    assert (sizes["k"], sizes["g:k"]) == (6, 18)
    assert sizes["h"] <= 30
    assert len(np.unique(problem.clusters[sample.source])) < 6


@pytest.mark.parametrize("family", ["gaussian", "binomial"])
def test_memory_grows_with_rows_and_groups_and_not_their_product(family):
    peaks = []
    for rows in (150, 4000, 40_000):
        data = grouped(family, rows=rows, groups=rows // 5)
        tracemalloc.start()
        ms.select("y ~ a + (1 | k/g)", data, method="full", workers=1)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < 12 * peaks[1]


def test_a_linear_models_derivatives_are_those_of_laplaces_approximation():
    data = ms.example("sleepstudy").assign(w=1.0 + np.arange(180) % 3, z=np.sin(np.arange(180)))
    model = build_regression("Reaction ~ Days + z + (Days | Subject)", data, weights="w").problem.models[0]
    places, values = np.array([[0, 1, 2], [0, 2, -1]]), np.array([[0.1, 0.3, 0.2], [0.2, 0.1, 0]])
    for own, general in zip(
        model.derivatives(places, values), MixedModel.derivatives(model, places, values), strict=True
    ):
        assert own == pytest.approx(general, abs=1e-6)
