"""The lassos as simulations run them, beside the full paths that `select` follows, on the same data sets and folds.

usage: python benchmarks/brief_paths.py [REPLICATES]

Each replicate is a data set with effects, of either sign and of widely varying size, and one without. A choice is that
of the lasso, the one-standard-error lasso, the adaptive lasso or the elastic net.
"""

import sys
import time

import numpy as np
from harness import simulate
from quick_search import awkward

import modelsel as ms
from modelsel.models.folding import Resolution
from modelsel.models.regression import build_regression
from modelsel.selection.fit_cache import FitCache
from modelsel.selection.penalised.lasso import adaptive_sizes, cross_validate
from modelsel.threads import SERIAL, thread_pool

FAMILIES = ("gaussian", "binomial", "probit", "cloglog", "poisson", "negative-binomial", "gamma")
DISPERSIONS = {"poisson": 0.0, "negative-binomial": 0.5, "gamma": 0.5}
SHAPES = [(100, 12, 0.5), (500, 10, 0.9), (300, 40, 0.5), (60, 150, 0.5)]  # rows, terms, correlation


def tables(family):
    """Formulas and tables whose covariates the data sets take: artificial ones, awkward ones, and birthwt's."""
    for n, p, correlation in SHAPES:
        yield "y ~ .", simulate(n, p, 0, 0, family, correlation=correlation)
    yield "y ~ .", awkward(simulate(400, 30, 0, 0, family))
    birthwt = ms.example("birthwt")
    yield "y ~ . - low", birthwt.assign(y=simulate(len(birthwt), 1, 0, 0, family)["y"].to_numpy())


def data_sets(formula, table, family, replicates):
    problem = build_regression(formula, table, family=family).problem.with_folds(Resolution.FOLDS, 10, 0)
    random = np.random.default_rng(problem.x.shape)
    beta = np.zeros((replicates, 2, problem.parameters))
    beta[:, :, 0] = problem.batch.intercept[0]
    for own in beta:
        effects = 1 + random.choice(problem.parameters - 1, random.integers(1, 7), replace=False)
        own[0, effects] = random.normal(size=len(effects)) * random.uniform(1, 5) / np.sqrt(problem.n)
    return problem.simulate(beta, DISPERSIONS.get(family, 1.0), random.spawn(replicates))


def choices(problem, alpha, sizes, brief):
    """The terms (choices, sets, terms), and the seconds."""
    start = time.process_time()
    lasso, adaptive = (cross_validate(problem, alpha, SERIAL, own, brief=brief) for own in (None, sizes))
    net = cross_validate(problem, alpha, SERIAL, mixing=0.5, brief=brief)
    took = time.process_time() - start
    places = [(lasso, lasso.least()), (lasso, lasso.within_one_se()), (adaptive, adaptive.least()), (net, net.least())]
    return np.array([path.sizes(path.at(steps))[:, 1:] > 0 for path, steps in places]), took


def compare(family, replicates):
    same, extra, seconds = [], [], np.zeros(2)
    for formula, table in tables(family):
        problem = data_sets(formula, table, family, replicates)
        cache = FitCache(problem, [])
        sizes = adaptive_sizes(problem, cache.full, cache.alpha)
        (full, slow), (brief, quick) = (choices(problem, cache.alpha, sizes, brief) for brief in (False, True))
        same.append((full == brief).all(axis=2))
        extra.append((brief.sum(axis=2) - full.sum(axis=2)).mean(axis=0))
        seconds += slow, quick
    shares, extra = " | ".join(f"{share:.1%}" for share in np.mean(same, axis=(0, 2))), np.concatenate(extra)
    difference = f"{extra.mean():+.3f} ± {extra.std() / np.sqrt(len(extra)):.3f}"
    worst = np.mean(same, axis=(1, 2)).min()
    return f"| {family} | {shares} | {worst:.1%} | {difference} | {seconds[0] / seconds[1]:.1f}× |"


if __name__ == "__main__":
    print("| family | same terms: lasso | 1se | adaptive | elastic net | on the worst design | terms gained | speed |")
    print("|---" * 8 + "|")
    with thread_pool(1):
        compare("gaussian", 1)  # This compiles the kernels.
        for name in FAMILIES:
            print(compare(name, int(sys.argv[1]) if len(sys.argv) > 1 else 200), flush=True)
