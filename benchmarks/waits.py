"""How long each verb takes on each kind of model, and how that grows. usage: python benchmarks/waits.py verbs|growth"""

import sys
import tracemalloc
from functools import partial

import numpy as np
from harness import seconds, simulate, timed
from scipy import special

import modelsel as ms

KINDS = {
    "Cox": ("Surv(y, event) ~ . - g", {"family": "cox"}),
    **{
        family: ("y ~ . - g", {"family": family})
        for family in ("ordinal", "multinomial", "zero-inflated-negative-binomial", "beta")
    },
    "Gaussian, mixed": ("y ~ . + (1 | g)", {"family": "gaussian"}),
    "logistic, mixed": ("y ~ . + (1 | g)", {"family": "binomial"}),
    "logistic, clustered": ("y ~ .", {"family": "binomial", "cluster": "g"}),
    "logistic, imputed": ("y ~ . - g", {"family": "binomial", "impute": 10}),
}
VERBS = {
    "select": ms.select,
    "average": ms.average,
    "focus": partial(ms.focus, target="x0"),
    "stability": partial(ms.stability, replicates=50),
    "validate": ms.validate,
    "advise": ms.advise,
}


def draw(options, rows=500, terms=8, groups=25):
    data, random = simulate(rows, terms, 3, 0.4), np.random.default_rng(rows)
    g = np.arange(rows) % groups
    latent = data["y"].to_numpy() + 0.5 * random.normal(size=groups)[g]
    responses = {
        "gaussian": latent,
        "binomial": 1 * (latent > 0),
        "cox": np.exp(latent),
        "beta": special.expit(latent),
        "zero-inflated-negative-binomial": random.poisson(np.exp(latent / 2 + 1)) * (random.random(rows) > 0.2),
    }
    data = data.assign(y=responses.get(options["family"], np.digitize(latent, [-0.6, 0.6])), g=g)
    if "impute" in options:
        data[["x1", "x2"]] = data[["x1", "x2"]].mask(random.random((rows, 2)) < 0.2)
    return data.assign(event=1 * (random.random(rows) < 0.7)) if options["family"] == "cox" else data


def verbs():
    print(f"| model | {' | '.join(VERBS)} |\n|{'---|' * (1 + len(VERBS))}")
    for kind, (formula, options) in KINDS.items():
        data, cells = draw(options), []
        ms.advise(formula, data, replicates=2, **options)  # This compiles the kernels.
        for verb in VERBS.values():
            try:
                cells.append(seconds(timed(partial(verb, formula, data, workers=1, **options))[0]))
            except ms.OptionError:
                cells.append("")
        print(f"| {kind} | {' | '.join(cells)} |", flush=True)


def growth():
    def cost(formula, options, **size):
        run = partial(ms.select, formula, draw(options, **{"rows": 4000, "terms": 4, "groups": 40} | size), **options)
        run(method="full", workers=1)
        tracemalloc.start()
        run(method="full", workers=1)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return np.array([timed(partial(run, method="full", workers=1))[0], peak])

    print("| model | ten times the | time | memory |\n|---|---|---|---|")
    for kind in ("Gaussian, mixed", "logistic, mixed", "logistic, clustered", "logistic, imputed"):
        formula, options = KINDS[kind]
        usual = cost(formula, options)
        larger = {"rows": cost(formula, options, rows=40_000), "terms": cost(formula, options, terms=40)}
        if "impute" in options:
            larger["imputations"] = cost(formula, options | {"impute": 100})
        else:
            larger["groups"] = cost(formula, options, groups=400)
        for what, own in larger.items():
            print(f"| {kind} | {what} | {own[0] / usual[0]:.1f}× | {own[1] / usual[1]:.1f}× |", flush=True)


if __name__ == "__main__":
    {"verbs": verbs, "growth": growth}[sys.argv[1]]()
