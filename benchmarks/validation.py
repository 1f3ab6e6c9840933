"""`validate`: the bootstrap beside rms, and the default on a long table beside one `select`."""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from harness import report, run_r, simulate, timed

import modelsel as ms

SAMPLES = 200
SIZES = [(200, 8), (500, 12), (1000, 20)]
FITTERS = {"gaussian": "ols", "binomial": "lrm", "cox": "cph"}


def draw(family, rows, terms):
    """A table in which four terms have effects, and its formula."""
    data = simulate(rows, terms, 4, 0.4, "gaussian" if family == "cox" else family)
    if family != "cox":
        return "y ~ .", data
    random = np.random.default_rng(rows)
    times, ends = random.exponential(np.exp(-data["y"])), random.exponential(2, rows)
    return "Surv(y, event) ~ .", data.assign(y=np.minimum(times, ends), event=(times < ends).astype(int))


def backward(formula, data):
    return ms.validate(
        formula, data, method="aic", search="backward", resampling="bootstrap", replicates=SAMPLES, workers=1
    )


def beside_rms(data, family):
    with tempfile.TemporaryDirectory() as folder:
        data.to_csv(table := Path(folder) / "table.csv", index=False)
        return run_r(["rms"], "validation.R", table, FITTERS[family], SAMPLES) or {}


def validation():
    for family in FITTERS:
        for rows, terms in SIZES:
            formula, data = draw(family, rows, terms)
            backward(formula, data)
            ours, found = timed(partial(backward, formula, data))
            peer, corrected = beside_rms(data, family), found.table["corrected"].iloc[[0, -1]]
            pairs = zip(corrected.items(), peer.get("answer", ()), strict=False)
            answers = "; ".join(f"{name} {own:.3f} and {theirs:.3f}" for (name, own), theirs in pairs)
            work = f"{SAMPLES} bootstraps of a backward search, {family}, {rows:,} × {terms}"
            report(work, ours, "rms", peer.get("seconds"), answers)
    data = simulate(10**6, 10, 4, 0.3, "binomial")
    once, _ = timed(partial(ms.select, "y ~ .", data, workers=1))
    for verb in (ms.validate, ms.stability):
        ours, _ = timed(partial(verb, "y ~ .", data, workers=1))
        work = f"{verb.__name__}, logistic, a million rows × 10"
        report(work, ours, "one select", once, f"{ours / once:.1f} times as long")
