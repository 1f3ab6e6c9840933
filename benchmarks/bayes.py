"""Check the Bayesian verbs over many seeds, and time `evidence` beside dynesty and R's bridgesampling.

usage: python benchmarks/bayes.py [seeds] [coal] [evidences]

SEEDS sets the number of seeds, and METHODS the methods. RADIATA may name a file of Williams's (1959) pines, with the
columns strength and density, which is then checked too.
"""

import os
import re
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from harness import report, run_r, timed
from scipy import special, stats

import modelsel as ms
from modelsel.extras import MissingExtraError, require

SEEDS = int(os.environ.get("SEEDS", 20))
METHODS = os.environ.get("METHODS", "bridge chib power annealed nested laplace harmonic").split()
COVARIATES = ["npreg", "glu", "bmi", "ped"]
PIMA, PIMA_TRUTH = "type ~ " + " + ".join(COVARIATES), -257.231


def problems():
    yield "Pima", PIMA, ms.example("pima"), {"prior_sd": 10}, PIMA_TRUTH
    if path := os.environ.get("RADIATA"):
        formula, data = "strength ~ center(density)", ms.read_table(path)
        prior = {"prior_mean": [3000, 185], "prior_sd": [0.06**-0.5, 6**-0.5], "prior_shape": 3, "prior_rate": 180000}
        prior["standardise"] = False
        yield "radiata", formula, data, prior, ms.evidence(formula, data, method="exact", **prior).log_evidence


def seeds():
    print("| data | method | mean error | largest | spread | mean se | within 3 se | converged |\n" + "|---" * 8 + "|")
    for name, formula, data, prior, truth in problems():
        for method in METHODS:
            runs = [ms.evidence(formula, data, method=method, seed=seed, workers=1, **prior) for seed in range(SEEDS)]
            errors, se, converged = np.transpose([(run.log_evidence - truth, run.se, run.converged) for run in runs])
            figures = [f"{x:.4f}" for x in (errors.mean(), np.abs(errors).max(), errors.std(ddof=1), se.mean())]
            counts = [f"{flags.sum():.0f} of {SEEDS}" for flags in (np.abs(errors) < 3 * se, converged)]
            print("|", " | ".join([name, method, *figures, *counts]), "|", flush=True)


def coal_by_quadrature(cells=4000, span=40907):
    """The rates integrate out, and the places of the steps follow one another as a chain of matrix products."""
    edges = np.concatenate([[0], (np.arange(cells) + 0.5) * span / cells, [span]])
    before = np.searchsorted(ms.example("coal")["day"], edges)
    events, widths = np.maximum(before - before[:, None], 0), np.maximum(edges - edges[:, None], 0)
    # The factor for each event only keeps the numbers in range.
    pieces = (
        200 * widths / span * np.exp(special.gammaln(events + 1) - (events + 1) * np.log(200 + widths) + 6 * events)
    )
    reach, weights = pieces[0], []
    for k in range(1, 7):
        reach = reach @ pieces / cells
        weights.append(reach[-1] * special.factorial(2 * k + 1) * stats.poisson.pmf(k, 3))
    return np.array(weights) / sum(weights)


def coal():
    """The manual's example, as it stands."""
    manual = (Path(__file__).parents[1] / "docs" / "bayes.md").read_text(encoding="utf-8")
    names = {"ms": ms, "np": np, "stats": stats}
    exec(next(code for code in re.findall(r"```python\n(.*?)```", manual, re.DOTALL) if "coal" in code), names)
    found = names["coal"].table.sort_index()
    print(found.assign(quadrature=coal_by_quadrature(), published=[0.058, 0.251, 0.294, 0.236, 0.117, 0.044]).round(4))


def evidences():
    pima = ms.example("pima")
    table = (pima[COVARIATES] - pima[COVARIATES].mean()) / pima[COVARIATES].std()
    table["y"] = (pima["type"] == "Yes").astype(int)
    ours, found = timed(lambda: ms.evidence(PIMA, pima, prior_sd=10, workers=1))
    took, answer = by_dynesty(np.column_stack([np.ones(len(table)), table[COVARIATES]]), table["y"].to_numpy())
    report("evidence of Pima", ours, "dynesty", took, f"{found.log_evidence:.3f} ± {found.se:.3f}{answer}")

    formula = "y ~ " + " + ".join(COVARIATES)
    draws = pd.concat([ms.evidence(formula, table, prior_sd=10, precision=0.003, seed=seed).draws for seed in range(5)])
    ours, found = timed(lambda: ms.evidence(formula, table, prior_sd=10, draws=draws, workers=1))
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder) / name for name in ("table.csv", "draws.csv")]
        table.to_csv(paths[0], index=False)
        draws.to_csv(paths[1], index=False)
        peer = run_r(["bridgesampling"], "bridge.R", *paths) or {}
    answers = f"{found.log_evidence:.3f}" + (f" and {peer['answer']:.3f}" if "answer" in peer else "")
    report(f"evidence of Pima from {len(draws):,} draws", ours, "bridgesampling", peer.get("seconds"), answers)


def by_dynesty(x, y, live=1850):
    """Its seconds and its answer, with about the live points that an error of 0.1 takes."""
    try:
        dynesty = require("dynesty", "bayes")
    except MissingExtraError:
        return None, ""
    signed, start = x * (1 - 2 * y)[:, None], time.perf_counter()
    sampler = dynesty.NestedSampler(
        lambda beta: -np.logaddexp(0, signed @ beta).sum(),
        lambda u: 10 * special.ndtri(u),
        x.shape[1],
        nlive=live,
        rstate=np.random.default_rng(0),
    )
    sampler.run_nested(print_progress=False)
    return time.perf_counter() - start, f" and {sampler.results.logz[-1]:.2f} ± {sampler.results.logzerr[-1]:.2f}"


if __name__ == "__main__":
    checks = {check.__name__: check for check in (seeds, coal, evidences)}
    ms.evidence("y ~ x1", ms.example("cement"))
    for name in sys.argv[1:] or checks:
        checks[name]()
