"""FIC's variances under clusters."""

import numpy as np
import pytest
import statsmodels.api as sm
from support import correlated

import modelsel as ms


def test_with_clusters_each_model_has_its_sandwich_and_the_full_one_no_bias(random):
    g = np.arange(10).repeat(10)
    data = correlated(random, 10, 2, 0.7).iloc[g].reset_index(drop=True).assign(g=g)
    data["y"] = data["x2"] + random.normal(size=10)[g] + random.normal(size=100)
    found = ms.focus("y ~ x1 + x2", data, target="x1", cluster="g", keep="x1", workers=1)
    full, small = (found.table[found.table["terms"].map(len) == size].iloc[0] for size in (2, 1))

    x = sm.add_constant(data[["x1", "x2"]]).to_numpy()
    residuals = sm.OLS(data["y"], x).fit().resid.to_numpy()
    wide, narrow = (np.bincount(g, np.linalg.pinv(x[:, :k])[1] * residuals) for k in (3, 2))
    correction = found.full_se**2 / (wide @ wide)
    squared_bias = (small["estimate"] - full["estimate"]) ** 2 - correction * np.sum((wide - narrow) ** 2)
    assert full["se"] == pytest.approx(found.full_se)
    assert small["se"] ** 2 == pytest.approx(correction * narrow @ narrow)
    assert small["bias"] ** 2 == pytest.approx(squared_bias)
