"""Imputation inside each training sample."""

import numpy as np
import pandas as pd
import pytest

import modelsel as ms


def with_gaps(random, rows, effect):
    data = pd.DataFrame(random.normal(size=(rows, 4))).add_prefix("x")
    data["y"] = (effect * data["x0"] + random.logistic(size=rows) > 0).astype(int)
    return data.mask(np.column_stack([random.random((rows, 4)) < 0.3, np.zeros(rows, bool)]))


def test_a_response_that_leaked_into_completed_frames_does_not_reach_held_out_rows(random):
    data = with_gaps(random, 200, 0)
    leak = pd.DataFrame(dict.fromkeys(data.columns, 4.0 * data["y"] - 2))
    frames = [data.fillna(leak + random.normal(size=leak.shape)) for _ in range(2)]
    found = ms.validate("y ~ .", frames, method="full", folds=4, replicates=1)
    assert found.selection.performance["auc"] > 0.85 and found.table.loc["auc", "corrected"] < 0.6


@pytest.mark.parametrize("options", [{"folds": 3, "replicates": 1}, {"resampling": "bootstrap", "replicates": 3}])
def test_an_effect_is_found_through_gaps(random, options):
    data = with_gaps(random, 200, 2).assign(site=["rare", *random.choice(["a", "b"], 199)])
    found = ms.validate("y ~ .", data, impute=2, keep="site", test=data, **options)
    assert found.table.loc["auc", "corrected"] > 0.7 and found.n_test == 200 and "imputed afresh" in str(found)
    np.testing.assert_allclose(found.table["test"], found.table["apparent"])
