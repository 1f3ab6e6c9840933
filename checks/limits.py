"""Input past each limit in docs/limits.md is refused within seconds under a 2 GB cap, and Ctrl-C stops each command.

usage: python checks/limits.py    (Linux)
"""

import resource
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

COMMAND = [sys.executable, "-m", "modelsel"]
SECONDS, BYTES = 10, 2 * 2**30


def tables(folder):
    random = np.random.default_rng(0)

    def write(name, rows, columns, **more):
        table = pd.DataFrame(random.normal(size=(rows, columns)).round(3)).add_prefix("x")
        table.assign(y=random.integers(2, size=rows), **more).to_csv(folder / name, index=False)

    write("wide.csv", 20, 100_001)
    write("middling.csv", 2000, 1001)
    write("forty.csv", 500, 40)
    write("long.csv", 500_000, 8, g=[f"g{i % 4999}" for i in range(500_000)])
    kinds = [f"k{i % 60}" if i % 7 else None for i in range(30_000)]
    write("gappy.csv", 30_000, 10, kind=kinds, dose=np.where(np.arange(30_000) % 5, random.random(30_000), np.nan))
    write("levels.csv", 12_000, 1, g=[f"g{i % 6000}" for i in range(12_000)])
    rows = np.arange(60_000)
    write("crossed.csv", len(rows), 21, a=rows % 6007, b=rows % 6001, **{f"g{i}": rows % (11 + i) for i in range(6)})
    axis = list(range(10, 1010))
    (folder / "grid.toml").write_text(f"[scenario]\nn = {axis}\nintercept = {axis}\neffect_size = {axis}")
    (folder / "deep.toml").write_text("seed = " + "[" * 100_000)


SLOPES = " + ".join(f"x{i}" for i in range(18))
REFUSED = {
    "nesting": ["select", "forty.csv", "y ~ " + "(" * 5000 + "x0" + ")" * 5000],
    "terms": ["select", "forty.csv", "y ~ .^12"],
    "order of interactions": ["select", "forty.csv", "y ~ " + ":".join(f"x{i}" for i in range(40))],
    "degree": ["select", "forty.csv", "y ~ poly(x0, 1000000000)"],
    "levels": ["select", "levels.csv", "y ~ ."],
    "columns": ["select", "wide.csv", "y ~ ."],
    "cells": ["select", "long.csv", "y ~ ."],
    "crossed random effects": ["select", "crossed.csv", "y ~ x0 + (1 | a) + (1 | b)"],
    "effects of a grouping": ["select", "crossed.csv", f"y ~ x0 + ({SLOPES} + x18 + x19 | a)"],
    "random effects for the rows": [
        "select",
        "crossed.csv",
        f"y ~ x0 + ({SLOPES} | a)",
    ],
    "pairs of random effects": ["select", "crossed.csv", "y ~ " + " + ".join(f"({SLOPES} | g{i})" for i in range(6))],
    "models to enumerate": ["select", "forty.csv", "y ~ .", "--search", "exhaustive"],
    "models to average": ["average", "forty.csv", "y ~ .", "--search", "exhaustive"],
    "models to focus on": ["focus", "forty.csv", "y ~ .", "--target", "x0", "--search", "exhaustive"],
    "columns to average": ["average", "middling.csv", "y ~ ."],
    "resamples": ["stability", "forty.csv", "y ~ .", "--replicates", "1000000000"],
    "resamples to validate": ["validate", "forty.csv", "y ~ .", "--replicates", "1000000000"],
    "imputations": ["select", "gappy.csv", "y ~ .", "--impute", "1000000000"],
    "imputed cells": ["select", "gappy.csv", "y ~ . - kind", "--impute", "1000"],
    "levels to impute": ["select", "gappy.csv", "y ~ x0 + kind", "--impute", "5"],
    "replicates": ["study", "--replicates", "1000000000"],
    "cells of a scenario": ["study", "--n", "1000000000"],
    "cells of a grid": ["study", "grid.toml"],
    "nesting of a study file": ["study", "deep.toml"],
}
LONG = ["long.csv", "y ~ (. - g)^2"]
INTERRUPTED = [
    *(
        [verb, *LONG]
        for verb in (
            "advise",
            "select",
            "average",
            "stability",
            "validate",
            "degrees-of-freedom",
            "evidence",
            "rjmcmc",
            "complexity",
        )
    ),
    ["compare", *LONG, "y ~ x0", "--method", "loo"],
    ["select", "long.csv", "y ~ (. - g)^2 + (1 | g)"],
    ["select", "gappy.csv", "y ~ . - kind", "--impute", "500"],
    ["compare-priors", *LONG],
    ["focus", *LONG, "--target", "x0"],
    ["study", "--replicates", "10000000", "--store", "runs.sqlite"],
    ["sample-size", "--target", "0.001", "--family", "binomial"],
]


def refused(name, arguments, folder):
    start = time.perf_counter()
    done = subprocess.run(
        [*COMMAND, *arguments],
        cwd=folder,
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (BYTES, BYTES)),
    )
    took = time.perf_counter() - start
    print(f"{name}: {took:.1f} s, {done.stderr.strip()[-150:]}", flush=True)
    return done.returncode == 2 and "more memory" not in done.stderr and took < SECONDS


def interrupted(arguments, folder):
    with subprocess.Popen(
        [*COMMAND, *arguments], cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    ) as run:
        time.sleep(2.5)
        start = time.perf_counter()
        run.send_signal(signal.SIGINT)
        status, took = run.wait(), time.perf_counter() - start
    print(f"Ctrl-C in {arguments[0]}: status {status} after {took:.2f} s", flush=True)
    return status == 130 and took < 1


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        tables(Path(name))
        passed = [refused(*case, name) for case in REFUSED.items()] + [interrupted(case, name) for case in INTERRUPTED]
    sys.exit(not all(passed))
