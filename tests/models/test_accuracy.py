"""Ill-conditioned designs, against exact rational arithmetic, and changes that must not matter."""

import math
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from statsmodels.datasets import longley
from support import correlated, respond

import modelsel as ms


def exact_fit(data, terms):
    """The coefficients and the residual sum of squares, by elimination on fractions."""
    rows = [[Fraction(1), *map(Fraction, row)] for row in data[[*terms, "y"]].to_numpy(float)]
    k = len(terms) + 1
    gram = [[sum(row[i] * row[j] for row in rows) for j in range(k + 1)] for i in range(k + 1)]
    for j in range(k):
        gram[j] = [value / gram[j][j] for value in gram[j]]
        gram = [
            row if i == j else [a - row[j] * b for a, b in zip(row, gram[j], strict=True)] for i, row in enumerate(gram)
        ]
    return [float(row[k]) for row in gram[:k]], float(gram[k][k])


def assert_exact(data, digits):
    pruned, whole = (
        ms.select("y ~ .", data, method="aic", search=s, top=12) for s in ("branch-and-bound", "exhaustive")
    )
    assert list(pruned.table["terms"]) == list(whole.table["terms"])
    for row in pruned.table.itertuples():
        rss = len(data) * math.exp(-2 * row.loglik / len(data) - 1) / (2 * math.pi)
        assert rss == pytest.approx(exact_fit(data, row.terms)[1], rel=10.0**-digits, abs=0)
    full = ms.select("y ~ .", data, keep=".")
    assert list(full.coefficients["estimate"]) == pytest.approx(exact_fit(data, full.terms)[0], rel=10.0**-digits)
    return full


def test_longley():
    full = assert_exact(longley.load_pandas().data.rename(columns={"TOTEMP": "y"}), digits=10)
    assert list(full.coefficients.loc["Intercept"]) == pytest.approx(
        [-3482258.63459582, 890420.383607373], rel=1e-10
    )  # NIST


@pytest.mark.parametrize(("low", "high"), [(0, 1), (1, 30), (10, 20)])
def test_a_raw_polynomial_of_degree_eight(random, low, high):
    x = np.linspace(low, high, 40)
    data = pd.DataFrame({f"x{power}": x**power for power in range(1, 9)})
    assert_exact(data.assign(y=np.sin(9 * (x - low) / (high - low)) + random.normal(0, 0.01, 40)), digits=5)


def test_a_nearly_perfect_fit_keeps_its_digits(random):
    data = correlated(random, 40, 6, 0.5)
    data["y"] = 3 * data.x1 - data.x4 + 1e-10 * random.normal(size=40)
    chosen = ms.select("y ~ .", data, search="branch-and-bound")
    assert chosen.terms == ("x1", "x4")
    assert chosen.loglik == pytest.approx(
        -20 * (math.log(2 * math.pi * exact_fit(data, chosen.terms)[1] / 40) + 1), abs=1e-3
    )


@pytest.mark.parametrize(
    "options",
    [
        {"search": "exhaustive"},
        {"search": "branch-and-bound"},
        {"method": "stepwise"},
        {"method": "wald"},
        {"method": "loo"},
    ],
)
def test_a_perfect_fit_takes_the_smallest_model(random, options):
    data = correlated(random, 40, 6, 0.5)
    assert ms.select("y ~ .", data.assign(y=100 + 3 * data.x1 - data.x4), **options).terms == ("x1", "x4")


@pytest.mark.parametrize("family", ["gaussian", "gamma", "binomial"])
@pytest.mark.parametrize("method", ["aic", "bic", "tic", "cv", "lasso", "adaptive-lasso", "stepwise", "wald"])
def test_units_origins_and_order_change_no_choice(random, family, method):
    data = correlated(random, 150, 6, 0.6)
    data["y"] = respond(random, 0.6 * data.x1 - 0.4 * data.x3, family)
    changed = [data.assign(x1=data.x1 + 1e9), data.assign(x3=data.x3 * 1e-200), data.iloc[:, ::-1]]
    changed += [data.assign(y=data.y * factor) for factor in (1e-12, 1e12) if family != "binomial"]
    expected = set(ms.select("y ~ .", data, family=family, method=method).terms)
    assert [set(ms.select("y ~ .", table, family=family, method=method).terms) for table in changed] == [
        expected
    ] * len(changed)
