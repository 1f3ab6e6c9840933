"""Rubin's rules where they meet clusters and predictions."""

import numpy as np
import pytest
from support import correlated

import modelsel as ms


@pytest.fixture
def tables(random):
    """Three completed tables, which differ in a third of x1."""
    data = correlated(random, 240, 1, 0).assign(g=np.arange(240) // 6)
    data["y"] = data["x1"] + random.normal(size=240)
    return [data.assign(x1=data["x1"] + random.normal(m / 2, 0.3, 240) * (data.index % 3 == 0)) for m in range(3)]


def test_errors_by_cluster_add_the_variance_between_imputations(tables):
    each = [ms.select("y ~ x1", table, method="full", cluster="g").coefficients for table in tables]
    estimates, errors = (np.array([own[name] for own in each]) for name in ("estimate", "se"))
    total = (errors**2).mean(axis=0) + (1 + 1 / 3) * estimates.var(axis=0, ddof=1)
    pooled = ms.average("y ~ x1", tables, keep=".", cluster="g", workers=1).coefficients
    assert pooled["se"].to_numpy() == pytest.approx(np.sqrt(total), rel=0.05)


def test_the_adjusted_estimate_of_a_function_is_at_the_pooled_coefficients(tables):
    averaged = ms.average("y ~ x1", tables, workers=1)
    intercept = np.mean([np.polyfit(table["x1"], table["y"], 1)[1] for table in tables])
    found = averaged.average_of(lambda beta: np.exp(beta["Intercept"]))
    assert found["adjusted_estimate"] == pytest.approx(np.exp(intercept), rel=1e-6)
