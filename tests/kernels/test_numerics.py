import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special
from support import correlated, respond

import modelsel as ms
from modelsel.kernels import best_models, branching, compiling, elementary, enumeration, lasso, stepping, wald
from modelsel.models.folding import Resolution
from modelsel.models.regression import build_regression
from modelsel.selection.penalised.lasso import cross_validate
from modelsel.threads import SERIAL


@compiling.kernel
def exp_and_log(x, exps, logs):
    for i in range(len(x)):
        exps[i], logs[i] = elementary.exp(x[i]), elementary.log(abs(x[i]))


def test_exp_and_log_keep_their_digits(random):
    x = np.concatenate([random.uniform(-700, 700, 5000), random.normal(size=5000), [1e-300, 1, 1 + 1e-12]])
    exps, logs = np.empty_like(x), np.empty_like(x)
    exp_and_log(x, exps, logs)
    assert exps == pytest.approx(np.exp(x), rel=2e-13, abs=0)
    assert logs == pytest.approx(np.log(np.abs(x)), rel=2e-15, abs=0)


@compiling.kernel
def mills_ratios(z, out):
    for i in range(len(z)):
        out[i] = elementary.mills_ratio(z[i])


def test_the_normal_tail_keeps_its_digits_however_far_out():
    z, out = np.append(np.linspace(0, 40, 4000), np.geomspace(40, 1e9, 100)), np.empty(4100)
    mills_ratios(z, out)
    assert out == pytest.approx(np.sqrt(np.pi / 2) * special.erfcx(z / np.sqrt(2)), rel=1e-13, abs=0)


@given(
    st.integers(0, 10**6),
    st.sampled_from(["gaussian", "binomial"]),
    st.sampled_from([6, 40, 150]),
    st.sampled_from([0, 0.99]),
)
def test_the_group_lasso_meets_its_optimality_conditions(seed, family, p, correlation):
    random = np.random.default_rng(seed)
    data = correlated(random, 80, p, correlation).assign(f=random.choice(list("abcd"), 80))
    data["y"] = respond(random, data.x2 + (data.f == "b"), family)
    problem = build_regression("y ~ . + f:x1", data, keep="x3").problem
    problem = problem.with_folds(Resolution.FOLDS, 10, 0)
    path = cross_validate(problem, problem.batch.alpha, SERIAL)
    steps = np.flatnonzero(path.strengths[0])
    beta, strength = path.coefficients[0, steps], path.strengths[0, steps, None]
    gradient = (problem.y[0] - problem.family.link.mean(beta @ problem.x[0])) @ problem.x[0].T / 80
    pull = np.sqrt(problem.space.by_term(gradient**2) / problem.space.widths)
    active = problem.space.by_term(beta**2)[:, 1:] > 0
    tolerance = 2e-5 if family == "gaussian" else 5e-4
    assert pull[:, 0].max() < tolerance
    assert (pull[:, 1:] - strength).max() < tolerance
    assert np.abs(pull[:, 1:] - strength)[active].max() < tolerance


def test_each_kernel_is_compiled_for_one_signature(birthwt):
    ms.advise("low ~ .", birthwt, replicates=3)
    ms.select("age ~ .", birthwt)
    ms.study(ms.Scenario(covariates=1), replicates=1)
    kernels = [
        best_models.merge,
        branching.explore,
        enumeration.visit_all,
        stepping.walk,
        wald.fit_models,
    ]
    assert [len(kernel.signatures) for kernel in kernels] == [1] * len(kernels)
    # The lasso's screen and its pivots make variants of their own, which only wide tables wait for.
    variants = [(str(signature[4]) != "none", str(signature[6]) != "none") for signature in lasso.paths.signatures]
    assert (False, False) in variants and len(set(variants)) == len(variants)
