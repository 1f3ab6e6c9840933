"""The checks' p-values and sizes, beside slow formulas and statsmodels."""

import numpy as np
import pytest
import statsmodels.api as sm
from scipy import stats
from support import correlated

import modelsel as ms
from modelsel.checking import influence, linearity
from modelsel.checking.check import LEVEL
from modelsel.checking.residuals import fit_to_check
from modelsel.checking.score_tests import ScoreTest, bonferroni, score_test
from modelsel.models.regression import build_regression


def full_fit(data):
    regression = build_regression("y ~ .", data)
    return fit_to_check(regression, np.ones(len(regression.problem.space), bool))


def test_p_values_are_multiplied_by_their_number():
    tests = {"a": ScoreTest(0.002, 0), "b": ScoreTest(0.1, 0), "c": ScoreTest(0.5, 0)}
    assert bonferroni(tests) == pytest.approx({"a": 0.006, "b": 0.3, "c": 1})


def test_influence_is_the_move_without_the_row_and_the_bonferroni_outlier_test(random):
    data = correlated(random, 40, 2, 0.3)
    data.loc[0, "x1"] = 5
    data["y"] = data["x1"] + random.normal(size=40) + 6 * (data.index == 0)
    x = sm.add_constant(data[["x1", "x2"]])
    fit, without = sm.OLS(data["y"], x).fit(), sm.OLS(data["y"][1:], x[1:]).fit()
    check = influence.influence(full_fit(data), data.index)
    moves = np.abs(fit.params - without.params) / without.bse
    assert check.departures.errors[0] == pytest.approx(moves.max(), rel=1e-6)
    assert check.p_value == pytest.approx(fit.outlier_test()["bonf(p)"][0], rel=1e-6)


def test_a_bend_that_is_significant_only_alone_passes_among_many_terms(random):
    data = correlated(random, 300, 10, 0)
    noise = random.normal(size=300)
    checks = [linearity.linearity(full_fit(data.assign(y=noise + c * data["x1"] ** 2))) for c in np.arange(25) / 50]
    assert any(LEVEL < check.p_value < 10 * LEVEL for check in checks)
    assert [check.passed for check in checks] == [check.p_value >= LEVEL for check in checks]


@pytest.mark.parametrize(("dispersion", "variance"), [(1, 18), (25, 25)])
def test_a_score_takes_the_larger_of_its_two_variances(dispersion, variance):
    parts, clusters = np.array([[1.0, 2, 1, 2]]), np.array([0, 0, 1, 1])  # Each cluster's total is 3.
    found = score_test(parts.sum(axis=1), dispersion, parts, clusters)
    assert found.p_value == pytest.approx(stats.chi2(1).sf(36 / variance))


def test_the_p_value_of_the_zeros_has_two_sides(random):
    data = correlated(random, 100, 1, 0)
    tables = (data.assign(y=random.poisson(1.5, 100)) for _ in range(12))
    p_values = [ms.select("y ~ x1", t, family="poisson", method="full").checks["p_value"]["zeros"] for t in tables]
    assert max(p_values) > 0.5
    assert stats.kstest(p_values, "uniform").pvalue > 0.05
