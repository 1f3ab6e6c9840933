"""How often the tabu search of `advise` finds the models of branch and bound, on the same simulated data sets.

usage: python benchmarks/quick_search.py [CASE ...]|steps

REPLICATES sets their number. Each has one data set with effects and one without, and each of those has four criteria.
`steps` compares stepwise tests with and without their shortlist.
"""

import os
import sys
import time
from dataclasses import replace
from itertools import product

import numpy as np
from harness import report, simulate

import modelsel as ms
from modelsel.models.folding import Resolution
from modelsel.models.regression import build_regression
from modelsel.selection.budget import Budget
from modelsel.selection.methods import find_method
from modelsel.selection.search.tabu import suits_tabu
from modelsel.selection.significance import stepwise
from modelsel.simulation.planting import plant
from modelsel.simulation.replicates import streams
from modelsel.threads import SERIAL, thread_pool

REPLICATES = int(os.environ.get("REPLICATES", 100))
METHODS = [find_method(name) for name in ("aic", "aicc", "bic", "bicc")]


def awkward(data):
    """With skewed columns, rare indicators, and factors that have rare levels."""
    random, n = np.random.default_rng(0), len(data)
    skewed = {f"x{j}": np.exp(data[f"x{j}"]) for j in (1, 5)}
    rare = {f"x{j}": (data[f"x{j}"] > 1.7).astype(int) for j in (2, 6)}
    factors = {f"x{j}": random.choice(list("abcd"), n, p=[0.6, 0.25, 0.1, 0.05]) for j in (3, 7)}
    return data.assign(**skewed, **rare, **factors)


FAMILIES = {
    "logit": {"family": "binomial"},
    "probit": {"family": "binomial", "link": "probit"},
    "cloglog": {"family": "binomial", "link": "cloglog"},
    "poisson": {"family": "poisson"},
    "negative-binomial": {"family": "negative-binomial"},
    "gamma": {"family": "gamma"},
    "gaussian": {"family": "gaussian"},
}
SHAPES = {  # rows, terms, and the rest of `simulate`
    "plain": (1000, 20, {}),
    "short": (120, 16, {}),
    "correlated": (400, 16, {"correlation": 0.95}),
    "awkward": (400, 16, {"intercept": -1.5}),
}
CASES = {f"{family}-{shape}": (family, *SHAPES[shape]) for family in FAMILIES for shape in SHAPES} | {
    "logit-40": ("logit", 2000, 40, {}),
    "logit-crowded": ("logit", 300, 60, {}),
    "gaussian-100": ("gaussian", 500, 100, {}),
    "gaussian-crowded": ("gaussian", 100, 70, {"correlation": 0.9}),
    "gaussian-250": ("gaussian", 1000, 250, {}),
}


def agreement(names=CASES):
    for name in names:
        family, n, terms, shape = CASES[name]
        options = FAMILIES[family]
        data = simulate(n, max(terms, 40 * (family == "gaussian")), 3, 0.3, options["family"], **shape)
        regression = build_regression("y ~ .", awkward(data) if name.endswith("awkward") else data, **options)
        truths = plant(regression, Resolution.FITS, 0, ms.TermLoss(), None, None, True)
        problem = truths(streams(0, 0, range(REPLICATES))).problem
        exact = Budget(problem, 1).fit_cache(problem, METHODS)
        assert suits_tabu(problem)
        (ours, quick), (theirs, slow) = _searched(replace(exact, quick=True)), _searched(exact)
        differ = (quick.best_models.masks != slow.best_models.masks).any(axis=(2, 3))
        gaps = (quick.best_models.scores - slow.best_models.scores)[..., 0][differ]
        answers = (
            f"same model in {1 - differ.mean():.2%}, better in {np.sum(gaps < 0) / differ.size:.2%}, "
            f"at most {gaps.max(initial=0):.2f} worse; {slow.exact.mean():.0%} proved"
        )
        work = f"criteria, {name}, {n:,} × {data.shape[1] - 1}, one data set"
        report(work, ours / len(problem), "branch and bound", theirs / len(problem), answers)


def steps():
    shapes = SHAPES | {"wide": (150, 320, {}), "wide-correlated": (150, 320, {"correlation": 0.95})}
    for family, (name, (n, terms, shape)) in product([name for name in FAMILIES if name != "gaussian"], shapes.items()):
        data = simulate(n, terms, 3, 0.3, FAMILIES[family]["family"], **shape)
        regression = build_regression("y ~ .", awkward(data) if name == "awkward" else data, **FAMILIES[family])
        truths = plant(regression, Resolution.FITS, 0, ms.TermLoss(), None, None, True)
        problem, masks, times = truths(streams(0, 0, range(REPLICATES))).problem, [], []
        for simulated in (True, False):
            start = time.process_time()
            masks.append(stepwise(problem, SERIAL, simulated=simulated))
            times.append((time.process_time() - start) / len(problem))
        answers = f"same model in {(masks[0] == masks[1]).all(axis=1).mean():.1%}"
        report(f"stepwise, {family}-{name}", times[0], "every addition", times[1], answers)


def _searched(cache):
    with thread_pool(1):
        start = time.process_time()
        subsets = cache.subsets
        return time.process_time() - start, subsets


if __name__ == "__main__":
    ms.advise("y ~ .", simulate(200, 12, 3, 0.3, "binomial"), replicates=2)  # This compiles the kernels.
    if sys.argv[1:] == ["steps"]:
        steps()
    else:
        agreement(sys.argv[1:] or CASES)
