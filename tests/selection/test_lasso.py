"""The lasso's shortcuts against the same paths without them."""

from dataclasses import replace

import numpy as np
import pytest
from support import respond

from modelsel.models.folding import random_folds
from modelsel.models.glm.families import FAMILIES, GAUSSIAN, LOGISTIC
from modelsel.models.glm.problem import GLMProblem
from modelsel.models.rotation import triangle
from modelsel.models.space import Space
from modelsel.selection.penalised import path_solver
from modelsel.selection.penalised.lasso import cross_validate
from modelsel.threads import SERIAL


@pytest.mark.parametrize(("designs", "splits"), [(1, 1), (1, 6), (3, 3), (6, 1)])
@pytest.mark.parametrize("rare", [False, True])
def test_a_batch_is_compressed_without_changing_its_paths(random, designs, splits, rare):
    x = random.normal(size=(designs, 6, 257))
    x[:, 0] = 1
    if rare:  # Most folds then have a column of zeros.
        x[:, 5, 4:] = 0
    y = 0.3 * x[:, 1].repeat(6 // designs, axis=0) + random.normal(size=(6, 257))
    plain = GLMProblem.plain(GAUSSIAN, Space.of([1, 1, 2, 1, 1]), x, y, random_folds(random.random((splits, 257))))
    problem = replace(plain, weights=random.uniform(0.5, 2, 257))
    twin = replace(problem)
    vars(twin)["compressed"] = None
    assert problem.compressed.x.shape[2] == 70
    quick, slow = (cross_validate(one, one.batch.alpha, SERIAL) for one in (problem, twin))
    for name in ("strengths", "coefficients", "loss"):
        np.testing.assert_allclose(getattr(quick, name), getattr(slow, name), rtol=1e-6, atol=1e-8)
    np.testing.assert_allclose(quick.loss_se[slow.strengths > 0], slow.loss_se[slow.strengths > 0], rtol=1e-6)


@pytest.mark.parametrize("apart", [1, 1e-3, 1e-7])
def test_many_designs_keep_the_digits_of_qr(random, apart):
    x, y = random.normal(size=(20, 5, 60)), random.normal(size=(20, 1, 60))
    x[7, 1] = x[7, 0] + apart * x[7, 1]
    expected = np.linalg.qr(np.concatenate([x, y], axis=1).mT, mode="r")
    np.testing.assert_allclose(np.abs(triangle(x, y, np.ones((1, 60)))), np.abs(expected), rtol=1e-9, atol=1e-12)


def test_the_copy_of_a_column_takes_no_share_of_its_estimate(random):
    x = random.normal(size=(1, 5, 200))
    x[:, 0], x[:, 4] = 1, x[:, 1]
    y, folds = x[:, 1] + random.normal(size=200), random_folds(random.random((1, 200)))
    problems = [GLMProblem.plain(GAUSSIAN, Space.of([1] * p), x[:, :p].copy(), y, folds) for p in (5, 4)]
    both, alone = (cross_validate(one, one.batch.alpha, SERIAL).coefficients for one in problems)
    assert not both[..., 4].any()
    np.testing.assert_allclose(both[..., :4], alone, atol=1e-5)


@pytest.mark.parametrize("name", ["gaussian", "binomial", "probit", "cloglog", "poisson", "negative-binomial", "gamma"])
@pytest.mark.parametrize("columns", ["normal", "skewed", "copies"])
def test_pivots_in_single_precision_follow_the_path_of_descent_in_double(random, monkeypatch, name, columns):
    x = random.normal(size=(121, 50))
    y = respond(random, 0.7 * (x[1] + x[3] - x[4]), name) * 1.0
    x = np.exp(x) if columns == "skewed" else x
    x[0] = 1
    if columns == "copies":
        x[61:] = -3 * x[1:61]
    space, folds = Space.of([2] + [1] * 119), random_folds(random.random((1, 50)))
    problem, alpha = GLMProblem.plain(FAMILIES[name], space, x[None], y[None], folds), np.array([0.3])
    quick = cross_validate(problem, alpha, SERIAL)
    monkeypatch.setattr(path_solver, "_WEAKEST_SINGLE", 1.0)
    slow = cross_validate(problem, alpha, SERIAL)
    np.testing.assert_allclose(quick.strengths, slow.strengths, rtol=1e-5)
    np.testing.assert_allclose(quick.loss, slow.loss, rtol=0.01)
    np.testing.assert_allclose(quick.coefficients @ x, slow.coefficients @ x, atol=0.01)
    assert columns != "copies" or not quick.coefficients[..., 61:].any()


@pytest.mark.parametrize("family", [GAUSSIAN, LOGISTIC])
@pytest.mark.parametrize(("shared", "width", "copies"), [(0.9, 1, 1), (0.999, 1, 1), (0, 12, 1), (0, 1, 120)])
def test_a_wide_path_is_optimal_where_many_columns_compete(random, family, shared, width, copies):
    x = shared**0.5 * random.normal(size=30) + (1 - shared) ** 0.5 * random.normal(size=(720 // copies, 30))
    x = np.repeat((x - x.mean(axis=1, keepdims=True)) / x.std(axis=1, keepdims=True), copies, axis=0)
    y = x[0] + x[-1] + random.normal(size=30)
    x, y = np.vstack([np.ones(30), x]), y if family.gaussian else (y > 0) * 1.0
    space = Space.of([1] + [width] * (720 // width))
    problem = GLMProblem.plain(family, space, x[None], y[None], random_folds(random.random((1, 30))))
    path = cross_validate(problem, problem.batch.alpha, SERIAL)
    steps = path.strengths[0] > 0
    scores = (y - family.link.mean(path.coefficients[0, steps] @ x)) @ x.T / 30
    pulls = np.sqrt(space.by_term(scores**2)[:, 1:].max(axis=1) / width)
    assert pulls == pytest.approx(path.strengths[0, steps], rel=0.005)
