"""The paths that simulations follow, against the full ones."""

from dataclasses import replace

import numpy as np
import pytest
from support import correlated, respond

from modelsel.models.folding import Resolution, random_folds
from modelsel.models.glm.families import GAUSSIAN
from modelsel.models.glm.problem import GLMProblem
from modelsel.models.regression import build_regression
from modelsel.models.space import Space
from modelsel.selection.fit_cache import FitCache
from modelsel.selection.penalised.lasso import adaptive_sizes, cross_validate
from modelsel.threads import SERIAL, thread_pool

FAMILIES = ["gaussian", "binomial", "probit", "cloglog", "poisson", "negative-binomial", "gamma"]


def both_paths(problem, alpha, sizes=None):
    with thread_pool(1):
        return [cross_validate(problem, alpha, SERIAL, sizes, brief=brief) for brief in (True, False)]


@pytest.mark.parametrize(("rows", "columns"), [(150, 8), (150, 30), (50, 70)])
@pytest.mark.parametrize("family", FAMILIES)
def test_they_end_sooner_with_the_same_choices(random, family, rows, columns):
    data = correlated(random, rows, columns, 0.5).assign(f=random.choice(list("abc"), rows))
    data["y"] = respond(random, np.zeros(rows), family)
    problem = build_regression("y ~ .", data, family=family).problem.with_folds(Resolution.FOLDS, 10, 0)
    beta = np.zeros((5, 2, problem.parameters))
    beta[:, :, 0], beta[:, 0, 1:4] = problem.batch.intercept[0], random.normal(size=(5, 3)) * 3 / rows**0.5
    problem = problem.simulate(beta, 0.3 if family in ("negative-binomial", "gamma") else 1.0, random.spawn(5))
    cache, same = FitCache(problem, []), []
    for sizes in (None, adaptive_sizes(problem, cache.full, cache.alpha)):
        brief, full = both_paths(problem, cache.alpha, sizes)
        assert sizes is not None or (brief.last() < full.last() - 10).any()
        for rule in (type(full).least, type(full).within_one_se):
            steps = rule(brief), rule(full)
            ours, expected = (full.loss[np.arange(10), own] * rows for own in steps)
            tied = abs(ours - expected) < 0.02  # Either solver's tolerance can decide between such deviances.
            same += (((brief.at(steps[0]) != 0) == (full.at(steps[1]) != 0)).all(axis=1) | tied).tolist()
    assert np.mean(same) >= 0.95


@pytest.mark.parametrize(("designs", "splits"), [(1, 1), (1, 6), (3, 3), (6, 1)])
@pytest.mark.parametrize("trouble", ["none", "a copy", "a rare column", "a perfect fit"])
def test_from_knot_to_knot_a_gaussian_path_is_the_same(random, designs, splits, trouble):
    x = random.normal(size=(designs, 14, 83)) + 2 * random.normal(size=(designs, 1, 83))  # Some columns then leave.
    x[:, 0] = 1
    if trouble == "a copy":
        x[:, 5] = x[:, 4]
    if trouble == "a rare column":
        x[:, 5, 1:] = 0
    y = (x[:, 2] + x[:, 3] - x[:, 4]).repeat(6 // designs, axis=0)
    y += random.normal(size=y.shape) * (1e-3 if trouble == "a perfect fit" else 1)
    plain = GLMProblem.plain(GAUSSIAN, Space.of([2] + [1] * 12), x, y, random_folds(random.random((splits, 83))))
    problem, sizes = replace(plain, weights=random.uniform(0.5, 2, 83)), random.uniform(0.5, 2, (6, 13))
    sizes[:, -1] = 0
    brief, full = both_paths(problem, problem.batch.alpha, sizes)
    assert brief.least().tolist() == full.least().tolist()
    sets, steps = np.nonzero(brief.strengths[:, : full.strengths.shape[1]])
    for name in ("strengths", "coefficients", "loss", "loss_se"):
        ours, expected = (getattr(path, name)[sets, steps] for path in (brief, full))
        np.testing.assert_allclose(ours, expected, rtol=1e-3, atol=1e-4)


def test_data_sets_that_share_pooled_rows_share_nothing_else(random):
    x = random.normal(size=(1, 28, 1000))
    x[:, 0] = 1
    y, folds = 0.2 * x[0, 1:5] + random.normal(size=(4, 1000)), random_folds(random.random((1, 1000)))
    problem = GLMProblem.plain(GAUSSIAN, Space.of([1, 3] + [1] * 24), x, y, folds)
    sizes = random.uniform(0.5, 2, (4, 26))
    sizes[1, 7] = sizes[2, 1] = 0  # The columns that follow these terms move to other slots.
    brief, full = both_paths(problem, problem.batch.alpha, sizes)
    sets, steps = np.nonzero(brief.strengths)
    np.testing.assert_allclose(brief.loss[sets, steps], full.loss[sets, steps], rtol=1e-6)
    for b in range(4):
        alone = both_paths(replace(problem, y=y[b : b + 1]), problem.batch.alpha[:1], sizes[b : b + 1])[0]
        np.testing.assert_allclose(brief.coefficients[b], alone.coefficients[0], atol=1e-7)


def test_a_data_sets_path_does_not_depend_on_its_batch(random):
    x = random.normal(size=(1, 40, 30))
    x[:, 0] = 1
    y, folds = x[0, 1] + random.normal(size=(4, 30)), random_folds(random.random((1, 30)))
    problems = [GLMProblem.plain(GAUSSIAN, Space.of([1] * 40), x, own, folds) for own in (y, y[-1:])]
    last, alone = (cross_validate(one, one.batch.alpha, SERIAL, brief=True).loss[-1, :100] for one in problems)
    np.testing.assert_allclose(last, alone, rtol=1e-12)
