"""`advise` on long tables: how its time grows, and how far condensed rows move its rates.

usage: python benchmarks/condensed.py [CASE ...]

ROWS sets the length of the tables whose rates are compared, and REPLICATES the number of paired simulations. A
difference of 0.02 stands clear of the Monte Carlo error only from about 10,000 of them.
"""

import os
import sys
import time
from functools import partial

import numpy as np
from harness import report, simulate, timed

import modelsel as ms
from modelsel.decision.runner import SimulationRunner
from modelsel.models.folding import Resolution
from modelsel.models.regression import build_regression
from modelsel.selection.budget import Budget
from modelsel.selection.methods import STANDARD
from modelsel.simulation.outcomes import measures
from modelsel.simulation.planting import plant
from modelsel.simulation.replicates import streams
from modelsel.threads import chunks, thread_pool

ROWS, REPLICATES = int(os.environ.get("ROWS", 5000)), int(os.environ.get("REPLICATES", 1000))
RATES = ["sens1", "sens2", "spec", "found"]
METHODS = (*(name for name in STANDARD if name != "none"), "bayes")


def growth():
    """The time at a hundred times the rows, with the default replicates and with a fixed number."""
    sizes = [("gaussian", 200), ("gaussian", 1000), ("gaussian", 10_000), ("binomial", 1000)]
    for family, n in sizes:
        for replicates in (None, 400):
            advise = partial(ms.advise, "y ~ .", family=family, replicates=replicates, workers=1)
            (short, few), (long, many) = (timed(partial(advise, simulate(m, 10, 3, 0.1, family))) for m in (n, 100 * n))
            answers = f"{long / short:.2f}× the time; {many.replicates:,} and {few.replicates:,} replicates"
            report(f"advise, {family}, {100 * n:,} rows", long, f"{n:,} rows", short, answers)


def table(n, terms=8, level=-1.0, family="binomial", forced=0.0, awkward=False, exposure=0.0):
    """A response that follows x0 by `forced`. Awkward columns are skewed, or factors with rare levels."""
    random, data = np.random.default_rng(n), simulate(n, terms, 0, 0)
    if awkward:
        data["x1"], data["x2"] = np.exp(data["x1"]), (data["x2"] > 2).astype(int)
        data["x3"] = random.choice(list("abcd"), n, p=[0.7, 0.3 - 215 / n, 200 / n, 15 / n])
    weights, exposures = np.exp(0.4 * data["x4"] + 0.4 * random.normal(size=n)), exposure * random.normal(size=n)
    eta = level + forced * data["x0"] + exposures
    draws = {
        "binomial": lambda: random.binomial(1, 1 / (1 + np.exp(-eta))),
        "poisson": lambda: random.poisson(np.exp(eta)),
        "overdispersed": lambda: random.poisson(np.exp(eta) * random.gamma(2, 0.5, n)),
    }
    return data.assign(y=draws[family](), w=weights / weights.mean(), t=exposures)


PLAIN, OFFSET = "y ~ . - w - t", "y ~ . - w - t + offset(t)"
CASES = {
    "logistic": (PLAIN, {}, {}),
    "balanced": (PLAIN, {"level": 0}, {}),
    "rare-events": (PLAIN, {"level": -4}, {}),
    "rare-levels": (PLAIN, {"awkward": True}, {}),
    "forced": (OFFSET, {"level": 0, "forced": 1.5, "exposure": 1}, {"keep": "x0"}),
    "weights": (PLAIN, {}, {"weights": "w"}),
    "large-effects": (PLAIN, {"level": 0}, {"effect_size": (0.05, 0.8)}),
    "probit": (PLAIN, {"forced": 1}, {"link": "probit", "keep": "x0"}),
    "cloglog": (PLAIN, {}, {"link": "cloglog"}),
    "25-terms": (PLAIN, {"n": 5000, "terms": 25}, {}),
    "poisson": (OFFSET, {"family": "poisson", "level": -3, "exposure": 0.7}, {"family": "poisson"}),
    "overdispersed": (OFFSET, {"family": "overdispersed", "level": 0, "exposure": 0.5}, {"family": "poisson"}),
}


def agreement(names=CASES):
    """The largest difference in a rate. The two simulations of a replicate have the same true terms and effects."""
    for name in names:
        formula, shape, options = CASES[name]
        data, options = table(**{"n": ROWS} | shape), dict(options)
        sizes = options.pop("effect_size", None)
        regression = build_regression(formula, data, **options)
        (ours, quick, condensed), (theirs, full, _) = (_simulated(regression, sizes, every) for every in (False, True))
        answers = _largest_difference(quick - full) if condensed else "not condensed"
        work = f"advise, {name}, {len(data):,} rows, one replicate"
        report(work, ours / REPLICATES, "full simulation", theirs / REPLICATES, answers)


def _simulated(regression, sizes, full_simulation):
    """The seconds, each replicate's measures (replicates, rates, methods), and whether the rows were condensed."""
    with thread_pool(1):
        truths = plant(regression, Resolution.FOLDS, 0, ms.TermLoss(), None, sizes, full_simulation)
        budget, start = Budget(truths(streams(0, 0, range(1))).problem, 1), time.process_time()
        batches = map(SimulationRunner(truths, METHODS, budget, 0), chunks(0, REPLICATES, budget.batch))
        measured = measures(np.concatenate([batch.outcomes for batch in batches]))
    values = np.stack([measured[rate] for rate in RATES], axis=1).astype(float)
    return time.process_time() - start, values, truths.null.condensed


def _largest_difference(differences):
    mean, se = differences.mean(axis=0), np.maximum(differences.std(axis=0) / REPLICATES**0.5, 1 / REPLICATES)
    rate, method = np.unravel_index(abs(mean).argmax(), mean.shape)
    return (
        f"largest difference {mean[rate, method]:+.3f} ± {se[rate, method]:.3f} ({METHODS[method]} {RATES[rate]}); "
        f"at most {abs(mean / se).max():.1f} se, and {np.mean((mean / se) ** 2) ** 0.5:.1f} in root mean square"
    )


if __name__ == "__main__":
    agreement(sys.argv[1:] or CASES)
