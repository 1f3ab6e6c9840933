"""How often 95% intervals cover zero and non-zero effects, how wide they are, and how much noise the default reports.

usage: python benchmarks/intervals.py kinds|default|noise [REPLICATES]

kinds: each kind of interval, for the third of six covariates at correlation 0.5. Effects are 0, 2 and 8 standard errors
of the coefficient in a model of its own. A width is the mean, as a share of the full model's.

default: the default interval of `average` and `stability`, in each family and from few columns to three times the rows.
The first three covariates have an effect, and the next ten stand for those without. Half the tables have correlations
of 0.5^|i − j|, and half have 0.5 throughout. A width is the median, as a share of the full model's.

noise: the terms that `select` reports by default on pure noise, and how often it finds one plain effect.
"""

import sys
from functools import partial

import numpy as np
from harness import simulate
from scipy import special

import modelsel as ms
from modelsel.models.adjusted import adjust
from modelsel.models.coordinates import coordinates
from modelsel.models.regression import build_regression

SETTINGS = {"gaussian": (100, 0.1), "binomial": (300, 0.115)}  # rows, and about one standard error
# By response, its family and an effect of about three standard errors on 100 rows.
RESPONSES = {
    "gaussian": ("gaussian", 0.4),
    "logistic": ("binomial", 0.9),
    "probit": ("probit", 0.5),
    "cloglog": ("cloglog", 0.5),
    "poisson": ("poisson", 0.25),
    "overdispersed poisson": ("poisson", 0.35),
    "negative binomial": ("negative-binomial", 0.35),
    "gamma": ("gamma", 0.3),
}


def respond(response, eta, random):
    if response == "gaussian":
        return eta + random.normal(size=len(eta))
    if response == "poisson":
        return random.poisson(np.exp(1 + eta))
    links = {"logistic": special.expit, "probit": special.ndtr, "cloglog": lambda eta: -np.expm1(-np.exp(eta - 0.4))}
    if response in links:
        return random.binomial(1, links[response](eta))
    mean = np.exp(2 + eta) * random.gamma(2, 0.5, len(eta))
    return mean if response == "gamma" else random.poisson(mean)


def show(*cells):
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def header(*cells):
    show(*cells)
    print("|---" * len(cells) + "|")


def naive(data):
    """The textbook interval in the model that `select` chose; zero alone if the term was left out."""
    estimate, se = ms.select("y ~ .", data, workers=1).coefficients.reindex(["x2"], fill_value=0).iloc[0]
    return estimate - 1.96 * se, estimate + 1.96 * se


def limits(verb, data, **options):
    return tuple(verb("y ~ .", data, workers=1, **options).coefficients.loc["x2", ["lower", "upper"]])


KINDS = {
    "`full`": partial(limits, ms.average),
    "naive, after BIC": naive,
    "BIC weights, `union`": partial(limits, ms.average, interval="union"),
    "BIC weights, `usual`": partial(limits, ms.average, interval="usual"),
    "AIC weights, `usual`": partial(limits, ms.average, by="aic", interval="usual"),
    "g-prior, credible": partial(limits, ms.average, by="g"),
    "stability of BIC, `usual`": partial(limits, ms.stability, replicates=100, interval="usual"),
}


def interval(kind, family, effect, seed):
    data, random = simulate(SETTINGS[family][0], 6, 0, 0, seed=seed), np.random.default_rng([1, seed])
    y = respond("logistic" if family == "binomial" else family, effect * data["x2"], random)
    return KINDS[kind](data.assign(y=y))


def kinds(replicates=1000):
    cells, widths = [(family, size) for family in SETTINGS for size in (0, 2, 8)], {}
    header("interval", *(f"{family}, {size} se" for family, size in cells))
    for kind in KINDS:
        row, seeds = [], range(replicates // 5 if "stability" in kind else replicates)
        for family, size in cells:
            effect = size * SETTINGS[family][1]
            lower, upper = np.array([interval(kind, family, effect, seed) for seed in seeds]).T
            width = np.mean(upper - lower) / widths.setdefault((family, size), upper - lower)[: len(seeds)].mean()
            row.append(f"{np.mean((lower <= effect) & (effect <= upper)):.0%} ({width:.2f})")
        show(kind, *row)


def adjusted(response, columns, seed, **options):
    """Whether each of 13 intervals covers its effect, and their mean width."""
    family, effect = RESPONSES[response]
    correlations = {"correlation": 0, "shared": 0.5} if seed % 2 else {}
    data, truth = simulate(100, columns, 0, 0, seed=seed, **correlations), np.repeat([effect, 0], [3, 10])
    data["y"] = respond(response, effect * (data.x0 + data.x1 + data.x2), np.random.default_rng([1, seed]))
    regression = build_regression("y ~ .", data, family=family, **options)
    adjustment, rows = adjust(regression.problem), coordinates(regression).coefficient_rows()[0][1:14]
    lower, upper = adjustment.limits(*adjustment.estimate(rows), 0.95, rows)
    return *((lower <= truth) & (truth <= upper)), (upper - lower).mean()


def default(replicates=100):
    sizes = (13, 35, 50, 100, 300)
    header("response", *(f"{columns} columns" for columns in sizes), "width at 50")
    for response in RESPONSES:
        found = {size: np.array([adjusted(response, size, seed) for seed in range(replicates)]) for size in sizes}
        full = [adjusted(response, 50, seed, keep=".")[-1] for seed in range(replicates)]
        cells = [f"{own[:, 3:13].mean():.0%}, {own[:, :3].mean():.0%}" for own in found.values()]
        show(response, *cells, f"{np.median(found[50][:, -1] / full):.2f}")


def reported(response, rows, columns, effect, seed):
    data = simulate(rows, columns, 0, 0, seed=seed, correlation=0)
    data["y"] = respond(response, effect * data.x0, np.random.default_rng([1, seed]))
    return ms.select("y ~ .", data, family=RESPONSES[response][0], top=1, effort=0.01, workers=1).terms


def noise(replicates=40):
    shapes = ((20, 19), (30, 24), (40, 20), (40, 200), (60, 180))
    header("response", *(f"{rows} × {columns}" for rows, columns in shapes))
    for response, (_, effect) in RESPONSES.items():
        cells = []
        for shape in shapes:
            false = np.mean([len(reported(response, *shape, 0, seed)) for seed in range(replicates)])
            found = np.mean(["x0" in reported(response, *shape, 3 * effect, seed) for seed in range(replicates)])
            cells.append(f"{false:.1f} ({found:.0%})")
        show(response, *cells)


if __name__ == "__main__":
    {"kinds": kinds, "default": default, "noise": noise}[sys.argv[1]](*map(int, sys.argv[2:]))
