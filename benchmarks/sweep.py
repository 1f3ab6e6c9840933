"""Every verb on every family and on awkward shapes, on one core, beside the fastest peer where there is one.

usage: python benchmarks/sweep.py peers|others|bayesian [SHAPE ...]

A cell is modelsel's time, and in brackets the peer's as a multiple of it; ≠ marks a different answer.
"""

import signal
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from harness import PATIENCE, process, run_abess, run_r, seconds, simulate, timed

import modelsel as ms
from modelsel.sklearn import AveragingClassifier, AveragingRegressor, Selector

FAMILIES = ("gaussian", "binomial", "poisson", "negative-binomial", "gamma")
OUR_PATIENCE = 15  # seconds
FOLDER = tempfile.TemporaryDirectory()
TABLE = Path(FOLDER.name) / "table.csv"


def with_factor(family):
    data = simulate(2000, 7, 2, 0.3, family, seed=9)
    return data.assign(x0=pd.qcut(data["x0"], 40, [f"site{i}" for i in range(40)]).astype(str))


# The formula, how to make the table, and the families.
SHAPES = {
    "30 × 3": ("y ~ .", partial(simulate, 30, 3, 1, 0.8, seed=9), FAMILIES),
    "400 × 14": ("y ~ .", partial(simulate, 400, 14, 4, 0.3, seed=9), FAMILIES),
    "correlation 0.95": ("y ~ .", partial(simulate, 300, 16, 3, 0.3, seed=9, correlation=0.95), FAMILIES[:3]),
    "pure noise": ("y ~ .", partial(simulate, 300, 25, 0, 0, seed=9), FAMILIES[:3]),
    "many weak effects": ("y ~ .", partial(simulate, 500, 30, 25, 0.1, seed=9), FAMILIES[:3]),
    "rare events": ("y ~ .", partial(simulate, 5000, 10, 2, 0.6, seed=9, intercept=-5), FAMILIES[1:3]),
    "40 levels": ("y ~ .", with_factor, FAMILIES[:3]),
    "interactions": ("y ~ .^2", partial(simulate, 400, 5, 2, 0.4, seed=9), FAMILIES[:3]),
    "1,000,000 × 8": ("y ~ .", partial(simulate, 10**6, 8, 3, 0.01, seed=9), FAMILIES[:3]),
    "100 × 5,000": ("y ~ .", partial(simulate, 100, 5000, 3, 0.8, seed=9), FAMILIES[:3]),
}


WITH_PEERS = ["select", "lasso", "compare", "average"]
OTHERS = ["Selector", "Averaging", "command", "focus", "stability", "priors", "advise", "freedom"]
BAYESIAN = ["evidence", "complexity", "rjmcmc"]


def verbs(formula, data, family):
    """Each column's call, and its peers' calls."""
    plain, narrow = formula == "y ~ ." and data["x0"].dtype.kind == "f", data.shape[1] <= 1000
    glm, gaussian = family in FAMILIES[:3], family == "gaussian"

    def call(verb, *peers, **options):
        return partial(verb, formula, data, family=family, workers=1, **options), [peer for peer in peers if peer]

    def in_r(package, job):
        return partial(run_r, [package], "peers.R", package, job, TABLE, family, formula)

    def fit(estimator):
        return partial(estimator(family=family, workers=1).fit, data.drop(columns="y"), data["y"]), []

    three = ["y ~ x1", "y ~ x1 + x2", "y ~ x0 + x1 + x2"]
    subsets = in_r("MASS", "step") if narrow else partial(run_abess, data, family)
    lasso = {"method": "lasso", "folds": np.arange(len(data)) % 10, "max_terms": data.shape[1] ** 2}
    calls = {
        "select": call(ms.select, subsets, gaussian and plain and narrow and in_r("lmSubsets", "lmSubsets")),
        "lasso": call(ms.select, glm and plain and in_r("glmnet", "glmnet"), **lasso),
        "compare": (partial(ms.compare, three, data, family=family, workers=1), [in_r("MASS", "aic")]),
        "advise": call(ms.advise),
        "freedom": call(ms.degrees_of_freedom, replicates=100),
    }
    if narrow:
        bas = glm and plain and data.shape[1] <= 17 and in_r("BAS", "bas.lm" if gaussian else "bas.glm")
        calls |= {
            "average": call(ms.average, bas, by="g" if gaussian else "bic"),
            "stability": call(ms.stability, replicates=50),
            "focus": call(ms.focus, target=data[:1]),
            "priors": call(ms.compare_priors),
            **{name: call(getattr(ms, name)) for name in BAYESIAN},
        }
    if formula == "y ~ .":
        calls["Selector"] = fit(Selector)
    if formula == "y ~ ." and narrow:
        calls["Averaging"] = fit(AveragingClassifier if family == "binomial" else AveragingRegressor)
    return calls


def cell(function, peers):
    signal.alarm(OUR_PATIENCE)
    try:
        ours, result = timed(function)
    except TimeoutError:
        return f"over {OUR_PATIENCE} s"
    except ms.ModelselError:
        return "refused"
    finally:
        signal.alarm(0)
    try:
        runs = [run for peer in peers if (run := peer())]
    except subprocess.CalledProcessError:
        return f"{seconds(ours)} (peer fails)"
    if not runs:
        return seconds(ours)
    peer = min(runs, key=lambda run: run["seconds"])
    if "answer" not in peer:
        return f"{seconds(ours)} (over {PATIENCE / ours:,.0f}×)"
    ratio = peer["seconds"] / ours
    return (
        f"{seconds(ours)} ({ratio:,.{(ratio < 10) + (ratio < 0.1)}f}×{'' if agrees(result, peer['answer']) else ' ≠'})"
    )


def agrees(result, answer):
    if isinstance(result, ms.Selection):
        return set(result.terms) == set(answer)
    if isinstance(result, ms.Average):
        return np.allclose(result.inclusion, answer, atol=0.01)
    return np.allclose(result.table["delta"], np.sort(answer) - min(answer), atol=0.05, rtol=0.01)


def time_out(*_):
    raise TimeoutError


def row(shape, family, columns):
    formula, make, _ = SHAPES[shape]
    data = make(family=family)
    data.to_csv(TABLE, index=False)
    cells = {name: cell(*work) for name, work in verbs(formula, data, family).items() if name in columns}
    if "command" in columns:
        command = ["select", TABLE, formula, "--family", family, "--workers", "1"]
        cells["command"] = seconds(process("from modelsel.cli import main; main()", *command)[0])
    return f"| {shape} | {family} | {' | '.join(cells.get(name, '') for name in columns)} |"


if __name__ == "__main__":
    signal.signal(signal.SIGALRM, time_out)
    columns = {"peers": WITH_PEERS, "others": OTHERS, "bayesian": BAYESIAN}[sys.argv[1]]
    for name, (function, _) in verbs("y ~ .", simulate(30, 9, 1, 1), "gaussian").items():
        if name in columns:
            function()
    ms.average("y ~ .", ms.example("cement"), search="mcmc", precision=0.1)
    print(f"| table | family | {' | '.join(columns)} |\n{'|---' * (2 + len(columns))}|")
    for shape in sys.argv[2:] or SHAPES:
        for family in SHAPES[shape][2]:
            print(row(shape, family, columns), flush=True)
