"""The errors and intervals of averages and of resampled choices."""

import numpy as np
import pytest
from support import correlated

import modelsel as ms


def test_the_union_spans_the_full_and_the_usual_interval(birthwt):
    full, usual, union = (
        ms.average("low ~ .", birthwt, interval=kind, workers=1).coefficients for kind in ("full", "usual", "union")
    )
    assert list(union["lower"]) == pytest.approx(list(np.minimum(full["lower"], usual["lower"])))
    assert list(union["upper"]) == pytest.approx(list(np.maximum(full["upper"], usual["upper"])))


def test_a_share_of_resamples_has_the_binomial_error(birthwt):
    found = ms.stability("low ~ .", birthwt, method="aic", replicates=20, workers=1)
    assert found.inclusion_se.max() > 0
    assert list(found.inclusion_se) == pytest.approx(list(np.sqrt(found.inclusion * (1 - found.inclusion) / 20)))


def test_copies_of_a_row_do_not_predict_each_other(random):
    data = correlated(random, 40, 25, 0).assign(y=random.normal(size=40))
    # If copies fell in different folds, the lasso would seem to predict noise, and take over a third of the terms.
    assert ms.stability("y ~ .", data, method="lasso", replicates=20, workers=1).inclusion.mean() < 0.2
