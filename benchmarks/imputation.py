"""Multiple imputation: its speed beside mice, and the accuracy of what is pooled."""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from harness import report, run_r, simulate, timed
from scipy import special

import modelsel as ms
from modelsel.models.imputation import learn_imputation
from modelsel.models.regression import build_regression

IMPUTATIONS = 20
REPLICATES = 200
ROWS = 300
TRUE = {"x0": 0.5, "x1": 0.4, "x2": 0.3, "b": 0.8}


def with_gaps(rows, columns, mixed):
    """A table with a fifth of each of half its columns missing. If `mixed`, three of those are factors."""
    data, random = simulate(rows, columns, 3, 0.5), np.random.default_rng(rows)
    if mixed:
        data["x0"] = np.where(data["x0"] > 0, "yes", "no")
        data["x1"] = np.array(list("abcd"))[np.digitize(data["x1"], [-0.7, 0, 0.7])]
        data["x2"] = pd.cut(data["x2"], [-np.inf, -0.5, 0.5, np.inf], labels=["1", "2", "3"])
    for name in data.columns[: columns // 2]:
        data[name] = data[name].mask(random.random(rows) < 0.4 * special.expit(data["y"]))
    return data


def imputation():
    """Both sides make 20 completed tables. The answers compared are the pooled coefficients of the linear model."""
    for rows, columns, mixed in [(200, 6, False), (200, 6, True), (10_000, 12, False), (5_000, 12, True)]:
        data = with_gaps(rows, columns, mixed)
        run = partial(learn_imputation, "y ~ .", data, partial(build_regression, "y ~ ."), IMPUTATIONS)
        run()
        ours, made = timed(run)
        with tempfile.TemporaryDirectory() as folder:
            data.to_csv(table := Path(folder) / "table.csv", index=False)
            peer = run_r(["mice"], "imputation.R", table, IMPUTATIONS, "x2" if mixed else "") or {}
        answers = ""
        if "answer" in peer:
            pooled = ms.select("y ~ .", made.frames, method="full").coefficients
            gap = np.max(np.abs(pooled["estimate"] - peer["answer"]) / pooled["se"])
            answers = f"pooled estimates within {gap:.2f} standard errors"
        kind = "mixed" if mixed else "numeric"
        report(f"impute, {kind}, {rows:,} × {columns}", ours, "mice", peer.get("seconds"), answers)


def draw(family, replicate):
    """Four of eight terms have effects. Three columns each lack 30%, more often where x0 and the response are high."""
    data, random = simulate(ROWS, 7, 0, 0, seed=replicate), np.random.default_rng(replicate)
    data["b"] = random.binomial(1, special.expit(data["x0"])).astype(float)
    eta = data[list(TRUE)] @ pd.Series(TRUE)
    if family == "cox":
        times, ends = random.exponential(np.exp(-eta)), random.exponential(1, ROWS)
        data = data.assign(y=np.minimum(times, ends), event=(times < ends).astype(int))
    elif family == "binomial":
        data["y"] = random.binomial(1, special.expit(eta))
    else:
        data["y"] = eta + 1.5 * random.normal(size=ROWS)
    outcome = data["event" if family == "cox" else "y"]
    chance = special.expit((outcome - outcome.mean()) / outcome.std() + 0.5 * data["x0"] - 1.1)
    return data.assign(**{name: data[name].mask(random.random(ROWS) < chance) for name in ("x1", "b", "x5")})


def imputation_accuracy():
    """The bias and coverage of the adjusted estimates, and the terms that BIC misses or adds, by both routes."""
    for family in ("gaussian", "binomial", "cox"):
        formula = "Surv(y, event) ~ ." if family == "cox" else "y ~ ."
        for route, impute in (("imputed", IMPUTATIONS), ("complete cases", None)):
            errors, covered, mistakes, noise = [], [], [], []
            for replicate in range(REPLICATES):
                mix = ms.average(formula, draw(family, replicate), impute=impute, seed=replicate, workers=1)
                found = mix.coefficients.drop("Intercept", errors="ignore")
                truth, chosen = pd.Series(TRUE).reindex(found.index, fill_value=0), set(mix.table["terms"][0])
                errors.append(found["adjusted_estimate"] - truth)
                covered.append(truth.between(found["lower"], found["upper"]))
                mistakes.append(len(chosen ^ set(TRUE)))
                noise.append("x5" in chosen)
            bias, coverage = (pd.DataFrame(errors).mean() / pd.Series(TRUE)).dropna(), pd.DataFrame(covered).mean()
            print(
                f"| {family}, {route} | bias {bias.min():+.0%} to {bias.max():+.0%} | coverage {coverage.mean():.1%}, "
                f"least {coverage.min():.1%} | {np.mean(mistakes):.2f} wrong terms | x5 chosen {np.mean(noise):.1%} |",
                flush=True,
            )
