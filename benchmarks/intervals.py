"""How often each kind of 95% interval covers a zero, a small and a large effect, and how wide it is.

usage: python benchmarks/intervals.py [REPLICATES [REPLICATES FOR STABILITY]]

Six covariates at correlation 0.5; the interval is for the third. Effects are 0, 2 and 8 standard errors of the
coefficient in a model of its own. A width is the mean, as a share of the full model's.
"""

import sys
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import numpy as np
from harness import simulate

import modelsel as ms

SETTINGS = {"gaussian": (100, 0.1), "binomial": (300, 0.115)}  # rows, and about one standard error


def naive(data, **options):
    """The textbook interval in the model that `select` chose; zero alone if the term was left out."""
    estimate, se = ms.select("y ~ .", data, workers=1, **options).coefficients.reindex(["x2"], fill_value=0).iloc[0]
    return estimate - 1.96 * se, estimate + 1.96 * se


def limits(verb, data, **options):
    return tuple(verb("y ~ .", data, workers=1, **options).coefficients.loc["x2", ["lower", "upper"]])


KINDS = {
    "full model": partial(limits, ms.average, keep="."),
    "naive, after BIC": naive,
    "BIC weights, `full`": partial(limits, ms.average),
    "BIC weights, `union`": partial(limits, ms.average, interval="union"),
    "BIC weights, `usual`": partial(limits, ms.average, interval="usual"),
    "AIC weights, `full`": partial(limits, ms.average, by="aic"),
    "AIC weights, `usual`": partial(limits, ms.average, by="aic", interval="usual"),
    "g-prior, credible": partial(limits, ms.average, by="g"),
    "stability of BIC, `full`": partial(limits, ms.stability, replicates=100),
    "stability of BIC, `usual`": partial(limits, ms.stability, replicates=100, interval="usual"),
}


def interval(kind, family, effect, seed):
    data, random = simulate(SETTINGS[family][0], 6, 0, 0, seed=seed), np.random.default_rng([1, seed])
    eta = effect * data["x2"]
    y = eta + random.normal(size=len(eta)) if family == "gaussian" else random.binomial(1, 1 / (1 + np.exp(-eta)))
    return KINDS[kind](data.assign(y=y))


def main(replicates=1000, resampled=200):
    cells = [(family, size) for family in SETTINGS for size in (0, 2, 8)]
    print("| interval | " + " | ".join(f"{family}, {size} se" for family, size in cells) + " |\n" + "|---" * 7 + "|")
    widths = {}
    with ProcessPoolExecutor() as pool:
        for kind in KINDS:
            row = []
            for family, size in cells:
                effect, seeds = size * SETTINGS[family][1], range(resampled if "stability" in kind else replicates)
                lower, upper = np.array(list(pool.map(partial(interval, kind, family, effect), seeds, chunksize=20))).T
                width = np.mean(upper - lower) / widths.setdefault((family, size), upper - lower)[: len(seeds)].mean()
                row.append(f"{np.mean((lower <= effect) & (effect <= upper)):.0%} ({width:.2f})")
            print(f"| {kind} | {' | '.join(row)} |", flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
