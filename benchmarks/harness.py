"""Data, timers, and the way to call R."""

import functools
import json
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd

HERE = Path(__file__).parent
PATIENCE = float(os.environ.get("PATIENCE", 120))  # seconds that a peer may take
ONE_THREAD = os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}


def simulate(n, p, true, effect, family="gaussian", seed=0, correlation=0.5, intercept=0, shared=0):
    """Covariates at correlation^|i − j|, of which `true` have this coefficient.

    A common factor makes up the `shared` part of their variance. For Cox's model there is also a column `event`.
    """
    random = np.random.default_rng([seed, n, p])
    x = random.normal(size=(p, n))
    for j in range(1, p):
        x[j] = correlation * x[j - 1] + (1 - correlation**2) ** 0.5 * x[j]
    if shared:
        x = (1 - shared) ** 0.5 * x + shared**0.5 * random.normal(size=n)
    eta = intercept + effect * x[random.choice(p, true, replace=False)].sum(axis=0)
    if family == "cox":
        times, ends = random.exponential(np.exp(-eta)), random.exponential(2, n)
        return pd.DataFrame(x.T).add_prefix("x").assign(y=np.minimum(times, ends), event=(times < ends).astype(int))
    draws = {
        "gaussian": lambda: eta + random.normal(size=n),
        "poisson": lambda: random.poisson(np.exp(1 + eta)),
        "negative-binomial": lambda: random.poisson(np.exp(1 + eta) * random.gamma(2, 0.5, n)),
        "gamma": lambda: np.exp(eta) * random.gamma(2, 0.5, n),
    }
    y = draws.get(family, lambda: random.binomial(1, 1 / (1 + np.exp(-eta))))()
    return pd.DataFrame(x.T).add_prefix("x").assign(y=y)


def timed(function):
    """The seconds and the result, by the rule of peers.R: the best of three runs, or one if it takes over a second.

    Under 20 ms a run is the mean of 20 calls.
    """

    def run(calls):
        start = time.perf_counter()
        for _ in range(calls):
            result = function()
        return (time.perf_counter() - start) / calls, result

    first, result = run(1)
    return first if first > 1 else min(run(20 if first < 0.02 else 1)[0] for _ in range(3)), result


def process(*arguments, **environment):
    """The seconds and the peak megabytes of a fresh Python process."""
    report = (
        "import atexit; atexit.register(lambda: print(open('/proc/self/status').read().split('VmHWM:')[1].split()[0]))"
    )
    start = time.perf_counter()
    command = [sys.executable, "-c", f"{report}\n{arguments[0]}", *arguments[1:]]
    done = subprocess.run(command, env=os.environ | environment, capture_output=True, text=True, check=True)
    return time.perf_counter() - start, int(done.stdout.split()[-1]) / 1024


@functools.cache
def rscript(*packages):
    """The first program in RSCRIPT, a list like PATH, that has these packages and jsonlite."""
    check = ";".join(f"library({package})" for package in (*packages, "jsonlite"))
    for program in os.environ.get("RSCRIPT", "Rscript").split(os.pathsep):
        if shutil.which(program) and subprocess.run([program, "-e", check], capture_output=True).returncode == 0:
            return program
    return None


def run_r(packages, script, *arguments):
    """What a script prints, as JSON; None if a package is missing; infinite seconds if it takes too long."""
    if not rscript(*packages):
        return None
    command = [rscript(*packages), HERE / script, *map(str, arguments)]
    with subprocess.Popen(command, env=ONE_THREAD, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, bufsize=0) as run:
        first = run.stdout.readline()  # peers.R prints an empty line once it has read its table and warmed up.
        try:
            rest = run.communicate(timeout=PATIENCE)[0]
        except subprocess.TimeoutExpired:
            run.kill()
            return {"seconds": float("inf")}
    if run.returncode:
        raise subprocess.CalledProcessError(run.returncode, command)
    return json.loads(first + rest)


def run_abess(data, family):
    """Its seconds and its terms by EBIC, among the sizes that modelsel allows; None if it is not installed."""
    try:
        import abess
    except ImportError:
        return None
    kinds = {
        "gaussian": abess.LinearRegression,
        "binomial": abess.LogisticRegression,
        "poisson": abess.PoissonRegression,
    }
    model = kinds[family](ic_type="ebic", support_size=range(int(len(data) / 2 / np.log(len(data))) + 1), thread=1)
    took, _ = timed(functools.partial(model.fit, data.drop(columns="y").to_numpy(), data["y"].to_numpy()))
    return {"seconds": took, "answer": list(data.columns[np.flatnonzero(model.coef_)])}


def report(work, ours, peer_name, peer, answers=""):
    """One row of a Markdown table."""
    if peer is None:
        theirs, ratio = "not installed", ""
    elif peer == float("inf"):
        theirs, ratio = f"over {PATIENCE:.0f} s", f"over {PATIENCE / ours:,.0f}×"
    else:
        theirs, ratio = seconds(peer), f"{peer / ours:,.{0 if peer > 10 * ours else 1}f}×"
    print(f"| {work} | {seconds(ours)} | {peer_name} | {theirs} | {ratio} | {answers} |", flush=True)


def seconds(value):
    if value < 0.0009995:
        return f"{value * 10**6:.3g} µs"
    if value >= 999.5:
        return f"{value:,.0f} s"
    return f"{value * 1000:.3g} ms" if value < 0.9995 else f"{value:.3g} s"
