"""How long each verb takes on each kind of model, on one core, and how that grows.

usage: python benchmarks/waits.py verbs|growth [--kinds KIND ...] [--verbs VERB ...] [--tables ROWSxTERMS ...]

A cell has the time of the call in Python and, in brackets, that of the command on a CSV file. The command runs in this
process, so that time has the reading and the printing but not the start of Python. `stability` has 50
resamples, and from 5,000 rows on `advise` has 10 replicates.
"""

import argparse
import contextlib
import io
import signal
import tempfile
import tracemalloc
from functools import partial
from pathlib import Path

import numpy as np
from harness import seconds, simulate, timed
from scipy import special

import modelsel as ms
from modelsel import cli
from modelsel.sklearn import AveragingClassifier, SelectionClassifier, Selector

KINDS = {
    "cox": ("Surv(y, event) ~ . - g", {"family": "cox"}),
    "ordinal": ("y ~ . - g", {"family": "ordinal"}),
    "multinomial": ("y ~ . - g", {"family": "multinomial"}),
    "zero-inflated": ("y ~ . - g", {"family": "zero-inflated-negative-binomial"}),
    "beta": ("y ~ . - g", {"family": "beta"}),
    "mixed-gaussian": ("y ~ . + (1 | g)", {"family": "gaussian"}),
    "mixed-logistic": ("y ~ . + (1 | g)", {"family": "binomial"}),
    "clustered-logistic": ("y ~ .", {"family": "binomial", "cluster": "g"}),
    "imputed-logistic": ("y ~ . - g", {"family": "binomial", "impute": 10}),
}
VERBS = {
    "select": {},
    "compare": {},
    "average": {},
    "focus": {"target": "x0"},
    "stability": {"replicates": 50},
    "validate": {},
    "advise": {},
    "report": {},
}
ESTIMATORS = {own.__name__: own for own in (Selector, SelectionClassifier, AveragingClassifier)}
ROWS_IN_A_GROUP = 20
LONG = 5000  # rows


def draw(options, rows, terms, groups=None):
    data, random = simulate(rows, terms, 3, 0.4), np.random.default_rng(rows)
    groups = groups or rows // ROWS_IN_A_GROUP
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


def calls(kind, verb, data, table):
    """The verb as a function in Python, and as a command on the file `table`."""
    formula, options = KINDS[kind]
    options = options | VERBS[verb] | {"workers": 1}
    if verb == "advise" and len(data) >= LONG:
        options["replicates"] = 10
    formulas = [f"{formula} - x0 - x1", f"{formula} - x0", formula] if verb == "compare" else [formula]
    flags = [part for name, value in options.items() for part in (f"--{name}", str(value))]

    def command():
        with contextlib.redirect_stdout(io.StringIO()):
            assert cli.run([verb, str(table), *formulas, *flags]) == 0

    return partial(getattr(ms, verb), formulas if verb == "compare" else formula, data, **options), command


def time_out(*_):
    raise TimeoutError


def within(patience, function):
    """The seconds that a call takes, or None if it outlasts the patience."""
    signal.signal(signal.SIGALRM, time_out)

    def once():
        signal.alarm(patience)
        return function()

    try:
        return timed(once)[0]
    except TimeoutError:
        return None
    finally:
        signal.alarm(0)


def cell(patience, *ways):
    """The time of the first way, and in brackets that of the command, unless the first outlasts the patience."""
    texts = []
    for way in ways:
        try:
            took = within(patience, way)
        except ms.OptionError:  # The verb does not apply.
            return ""
        texts.append(f"over {patience} s" if took is None else seconds(took))
        if took is None:
            break
    return texts[0] + "".join(f" ({text})" for text in texts[1:])


def compile_kernels(kind, verbs):
    data = draw(KINDS[kind][1], 100, 3)
    for verb in verbs:
        few = {"replicates": 2} if verb in ("stability", "validate", "advise") else {}
        with contextlib.suppress(ms.OptionError):
            calls(kind, verb, data, None)[0](**few)


def heading(*columns):
    print(f"\n| {' | '.join(columns)} |\n|{'---|' * len(columns)}")


def verbs(chosen):
    for kind in chosen.kinds:
        compile_kernels(kind, chosen.verbs)
    for rows, terms in chosen.tables:
        heading(f"{rows:,} × {terms}", *chosen.verbs)
        for kind in chosen.kinds:
            with tempfile.TemporaryDirectory() as folder:
                data, table = draw(KINDS[kind][1], rows, terms), Path(folder) / "table.csv"
                data.to_csv(table, index=False)
                cells = [cell(chosen.patience, *calls(kind, verb, data, table)) for verb in chosen.verbs]
            print(f"| {kind} | {' | '.join(cells)} |", flush=True)
    if "clustered-logistic" in chosen.kinds:  # Of these kinds, the estimators take no other.
        estimators(chosen)


def estimators(chosen):
    heading("clustered-logistic", *ESTIMATORS)
    for rows, terms in chosen.tables:
        data = draw({"family": "binomial"}, rows, terms)
        x, y, cluster = data.drop(columns=["y", "g"]), data["y"], data["g"]
        cells = [
            cell(chosen.patience, partial(own(workers=1).fit, x, y, cluster=cluster)) for own in ESTIMATORS.values()
        ]
        print(f"| {rows:,} × {terms} | {' | '.join(cells)} |", flush=True)


def growth(chosen):
    def cost(formula, options, rows=4000, terms=4, groups=40):
        run = partial(ms.select, formula, draw(options, rows, terms, groups), method="full", workers=1, **options)
        run()
        tracemalloc.start()
        run()
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return np.array([timed(run)[0], peak])

    heading("model", "ten times the", "time", "memory")
    for kind in chosen.kinds:
        formula, options = KINDS[kind]
        usual = cost(formula, options)
        larger = {"rows": cost(formula, options, rows=40_000), "terms": cost(formula, options, terms=40)}
        if "impute" in options:
            larger["imputations"] = cost(formula, options | {"impute": 100})
        if "|" in formula or "cluster" in options:
            larger["groups"] = cost(formula, options, groups=400)
        for what, own in larger.items():
            print(f"| {kind} | {what} | {own[0] / usual[0]:.1f}× | {own[1] / usual[1]:.1f}× |", flush=True)


def shape(text):
    rows, terms = text.split("x")
    return int(rows), int(terms)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("job", choices=["verbs", "growth"])
    parser.add_argument("--kinds", nargs="+", choices=KINDS, default=list(KINDS))
    parser.add_argument("--verbs", nargs="+", choices=VERBS, default=list(VERBS))
    parser.add_argument("--tables", nargs="+", type=shape, default=[(300, 6), (20_000, 20)], metavar="ROWSxTERMS")
    parser.add_argument("--patience", type=int, default=8, help="the seconds that one call may take")
    chosen = parser.parse_args()
    {"verbs": verbs, "growth": growth}[chosen.job](chosen)
