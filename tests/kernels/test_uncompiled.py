"""Under NUMBA_DISABLE_JIT=1 the kernels run as Python, and give the answers that they give when compiled."""

import json
import os
import subprocess
import sys

import numpy as np
import pytest

import modelsel as ms


def answers():
    random = np.random.default_rng(3)
    x = random.normal(size=(30, 3))
    data = dict(zip("abc", x.T, strict=True))
    measured = data | {"y": x[:, 0] + random.normal(size=30)}
    binary = data | {"y": (x[:, 0] + random.logistic(size=30) > 0).astype(int)}
    wide = {f"x{j}": random.normal(size=12) for j in range(14)}
    wide["y"] = 2 * wide["x0"] + random.normal(size=12)
    results = {
        "select": ms.select("y ~ .", binary, method="aic", workers=1),
        "lasso": ms.select("y ~ .", measured, method="lasso", workers=1),
        "wide lasso": ms.select("y ~ .", wide, method="lasso", folds=3, workers=1),
        "bayes": ms.select("y ~ .", measured, method="bayes", workers=1),
        "average": ms.average("y ~ .", measured, workers=1),
        "advise": ms.advise("y ~ .", measured, methods=["aic", "lasso", "bayes"], blind=True, replicates=2, workers=1),
    }
    return {
        f"{verb} {name}": table.select_dtypes("number").to_numpy(float).ravel().tolist()
        for verb, result in results.items()
        for name, table in result.tables().items()
    }


def test_the_verbs_give_the_same_answers_uncompiled():
    command = [sys.executable, "-W", "error::RuntimeWarning", __file__]
    environment = os.environ | {"NUMBA_DISABLE_JIT": "1"}
    uncompiled = json.loads(subprocess.run(command, env=environment, stdout=subprocess.PIPE, check=True).stdout)
    compiled = answers()
    assert uncompiled.keys() == compiled.keys()
    for name, values in compiled.items():
        assert uncompiled[name] == pytest.approx(values, rel=1e-6, abs=1e-9, nan_ok=True), name


if __name__ == "__main__":
    print(json.dumps(answers()))
