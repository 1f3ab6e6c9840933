"""How often the screened search of a resample finds the model that branch and bound proves best, and in what time.

usage: python benchmarks/screened_search.py [RESAMPLES]

A cell has the share of the choices by AIC and BIC that agree, the largest gap in a score, and how many times as fast
the search is. Then comes the share of the resamples on which stepwise tests end at the same model.
"""

import sys
import time
from functools import partial

import numpy as np
from waits import KINDS, draw, heading

from modelsel.models.regression import build_regression
from modelsel.selection.fit_cache import FitCache
from modelsel.selection.methods import find_method
from modelsel.selection.search.screened import suits_screening
from modelsel.selection.significance import stepwise
from modelsel.threads import SERIAL

METHODS = [find_method(name) for name in ("aic", "bic")]


def awkward(options):
    """With a rare indicator, a rare level, a skewed column and a near copy."""
    data = draw(options, 300, 10)
    levels = np.array(list("abcd"))[np.digitize(data["x4"], [-1.8, 0, 1])]
    return data.assign(x3=1 * (data["x3"] > 1.7), x4=levels, x5=np.exp(data["x5"]), x6=data["x7"] + 0.2 * data["x6"])


TABLES = {
    "150 × 8": partial(draw, rows=150, terms=8),
    "awkward": awkward,
    "600 × 16": partial(draw, rows=600, terms=16),
}


def best_scores(sample, quick):
    start = time.process_time()
    subsets = FitCache(sample, METHODS, "branch-and-bound", quick=quick).subsets
    return subsets.best_models.scores[0, :, 0], time.process_time() - start


def compare(problem, resamples):
    gaps, same, times = [], [], np.zeros(2)
    for number in range(resamples):
        quick, proved = (problem.resample("bootstrap", np.random.default_rng(number))[0] for _ in range(2))
        (found, short), (best, long) = best_scores(quick, suits_screening(quick)), best_scores(proved, False)
        gaps.append(found - best)
        same.append((stepwise(quick, SERIAL, quick=True) == stepwise(proved, SERIAL)).all())
        times += np.array([short, long]) * (number > 0)  # The first may compile kernels.
    return f"{np.mean(np.array(gaps) < 1e-3):.1%} ({np.max(gaps):.2f}), {times[1] / times[0]:.1f}×; {np.mean(same):.1%}"


if __name__ == "__main__":
    resamples = int(sys.argv[1]) if len(sys.argv) > 1 else 200
    heading("model", *TABLES)
    for kind, (formula, options) in KINDS.items():
        problems = (build_regression(formula, make(options), **options).problem for make in TABLES.values())
        print(f"| {kind} | {' | '.join(compare(problem, resamples) for problem in problems)} |", flush=True)
