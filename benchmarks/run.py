"""Time modelsel beside its peers: warm, on one core each, through the public functions, with the answers compared.

usage: python benchmarks/run.py [GROUP ...]
"""

import cProfile
import itertools
import json
import math
import pstats
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from classes import beside_r, classes, formula, same_terms
from condensed import growth
from harness import PATIENCE, process, report, run_abess, run_r, seconds, simulate, timed
from imputation import imputation, imputation_accuracy
from mixed import mixed
from releases import advising
from validation import validation

import modelsel as ms
from modelsel.models.regression import build_regression
from modelsel.selection.fit_cache import FitCache

FOLDER = tempfile.TemporaryDirectory()
GROWTH = Path(ms.__file__).parent / "data" / "tables" / "growth.csv"
EXACT = Path(__file__).parents[1] / "tests" / "reference" / "growth_exact.json"
TABLE = Path(FOLDER.name) / "table.csv"


def against(package, work, data, family="gaussian", **options):
    """`select` beside one of the jobs in peers.R."""
    data.to_csv(TABLE, index=False)
    ours, chosen = timed(lambda: ms.select("y ~ .", data, family=family, workers=1, **options))
    peer = run_r([package], "peers.R", package, package, TABLE, family) or {}
    answers = same_terms(chosen, peer["answer"]) if "answer" in peer else "proved" if chosen.exact else "not proved"
    report(work, ours, package, peer.get("seconds"), answers)


def studies():
    for family, packages, usual, ours_count, count in [
        ("gaussian", [], 0.15, 2000, 60),
        ("binomial", ["BAS"], 0.3, 400, 20),
    ]:
        for effect in (usual, 0, 1):
            scenario = ms.Scenario(family=family, n=500, covariates=10, correlation=0.5, effect_size=effect)
            ours, runs = timed(partial(ms.study, scenario, replicates=ours_count, workers=1))
            peer = run_r(["leaps", "glmnet", *packages], "study_baseline.R", family, 500, 10, 0.5, effect, count)
            answers = peer and f"rates within {_largest_z(runs.rates, peer, count):.1f} se"
            work = f"study, {family}, effect {effect}, one replicate"
            report(work, ours / ours_count, "study_baseline.R", peer and peer["seconds_per_replicate"], answers or "")


def _largest_z(rates, peer, count):
    pairs = [
        (rates.set_index("method").loc[m, r], value) for m, own in peer["rates"].items() for r, value in own.items()
    ]
    return max(abs(ours - theirs) / math.sqrt(max(ours * (1 - ours), 1 / count) / count) for ours, theirs in pairs)


def subsets():
    for p, effect in [(60, 0.2), (70, 0.2), (80, 0.2), (60, 0), (60, 1), (80, 1)]:
        against(
            "lmSubsets", f"BIC, Gaussian, {p} terms, effect {effect}", simulate(500, p, p // 4, effect), method="bic"
        )
    for effect in (0.4, 0, 1.5):
        against(
            "BAS", f"BIC, logistic, 15 terms, effect {effect}", simulate(1000, 15, 4, effect, "binomial"), "binomial"
        )


def families():
    for family in ("gaussian", "binomial", "probit", "cloglog", "poisson", "negative-binomial", "gamma"):
        against("MuMIn", f"AICc, {family}, 12 terms", simulate(300, 12, 4, 0.3, family), family, method="aicc")


def lassos():
    for family in ("gaussian", "binomial"):
        for n, p in [(500, 10), (5000, 150), (200, 2000)]:
            _lasso(simulate(n, p, 5, 0.5, family), family)
    for family in ("poisson", "cox", "probit", "cloglog", "gamma", "negative-binomial"):
        _lasso(simulate(200, 2000, 5, 0.5, family), family)


def _lasso(data, family, name=""):
    """Beside cv.glmnet on the same folds. It is given the negative binomial's θ at which `select` holds it."""
    n, p = len(data), data.columns.str.startswith("x").sum()
    options = {"family": family, "method": "lasso", "folds": np.arange(n) % 10, "max_terms": int(p), "workers": 1}
    run = partial(ms.select, formula(family), data, **options)
    run()  # This compiles what the family needs.
    ours, chosen = timed(run)
    if family == "cox":
        peer = beside_r(["glmnet", "survival"], "glmnet", data, family)
    else:
        theta = 1 / FitCache(build_regression("y ~ .", data, family=family).problem, []).alpha[0]
        data.to_csv(TABLE, index=False)
        peer = run_r(["glmnet", "MASS"], "peers.R", "glmnet", "glmnet", TABLE, family, theta) or {}
    answers = same_terms(chosen, peer["answer"]) if "answer" in peer else ""
    report(f"lasso, {family}, {n:,} × {p:,}{name and ', '}{name}", ours, "glmnet", peer.get("seconds"), answers)


def penalties():
    """Ridge, the elastic net and the relaxed lasso, on glmnet's folds."""
    for method, family, (n, p) in itertools.product(
        ("ridge", "elastic-net", "relaxed-lasso"), ("gaussian", "binomial"), [(500, 10), (5000, 150), (200, 2000)]
    ):
        data, folds = simulate(n, p, 5, 0.5, family), np.arange(n) % 10
        data.to_csv(TABLE, index=False)
        run = partial(ms.select, "y ~ .", data, family=family, method=method, folds=folds, workers=1)
        run()  # This compiles what the method needs.
        ours, chosen = timed(run)
        peer = run_r(["glmnet"], "peers.R", "glmnet", method, TABLE, family) or {}
        answers = f"held-out loss {chosen.score:.4f} and {peer['answer'][0]:.4f}" if "answer" in peer else ""
        report(f"{method}, {family}, {n:,} × {p:,}", ours, "glmnet", peer.get("seconds"), answers)


def hard_lassos():
    both, three = ("gaussian", "binomial"), ("gaussian", "binomial", "poisson")
    for name, kinds, n, p, true, effect, shape in [
        ("correlation 0.95", both, 500, 100, 5, 0.5, {"correlation": 0.95}),
        ("correlation 0.95", three, 200, 2000, 5, 0.5, {"correlation": 0.95}),
        ("all correlated at 0.9", three, 200, 2000, 5, 0.5, {"shared": 0.9}),
        ("pure noise", three, 200, 2000, 0, 0, {}),
        ("20 effects", three, 200, 2000, 20, 0.25, {"seed": 3}),
        ("rare events", ["binomial"], 5000, 50, 5, 0.5, {"intercept": -5}),
        ("150 weak effects", both, 1000, 300, 150, 0.05, {}),
        ("50 weak effects", both, 500, 1000, 50, 0.2, {}),
        ("5 effects", ["poisson"], 1000, 50, 5, 0.2, {}),
        ("5 effects", three, 200, 5000, 5, 0.3, {}),
        ("5 effects", both, 100_000, 20, 5, 0.1, {}),
    ]:
        for family in kinds:
            _lasso(simulate(n, p, true, effect, family, **shape), family, name)


def wide():
    for family, true, effect in [("gaussian", 0, 0), ("gaussian", 10, 0.5), ("gaussian", 15, 1), ("binomial", 5, 2)]:
        data, answers = simulate(200, 5000, true, effect, family), ""
        ours, chosen = timed(partial(ms.select, "y ~ .", data, method="ebic", workers=1))
        if peer := run_abess(data, family):
            terms = peer["answer"]
            bic = ms.select("y ~ .", data[[*terms, "y"]], keep=".", method="bic").score
            answers = f"EBIC {chosen.score:.1f} and {bic + 2 * math.log(math.comb(5000, len(terms))):.1f}"
        report(
            f"EBIC, {family}, 200 × 5,000, {true} effects of {effect}", ours, "abess", peer and peer["seconds"], answers
        )


def averages():
    for job, n, ours_terms, terms, family, by in [
        ("bas.lm", 200, 27, 20, "gaussian", "g"),
        ("bas.glm", 1000, 14, 14, "binomial", "bic"),
    ]:
        data = simulate(n, terms, 4, 0.3, family)
        data.to_csv(TABLE, index=False)
        peer = run_r(["BAS"], "peers.R", "BAS", job, TABLE, family)
        ours, _ = timed(
            partial(ms.average, "y ~ .", simulate(n, ours_terms, 4, 0.3, family), by=by, search="exhaustive", workers=1)
        )
        answers = (
            peer and f"inclusion within {(ms.average('y ~ .', data, by=by).inclusion - peer['answer']).abs().max():.0e}"
        )
        report(
            f"average, {family}, {ours_terms} terms, 1,000 models",
            1000 * ours / 2**ours_terms,
            job,
            peer and 1000 * peer["seconds"] / 2**terms,
            answers or "",
        )


def sampling():
    """Each sampler runs for longer and longer until it is within 0.01; BMS also stops when patience runs out."""
    exact = pd.Series(json.loads(EXACT.read_text())["inclusion"])
    draws, theirs, error = 1_000_000, None, np.nan
    while (peer := run_r(["BMS"], "peers.R", "BMS", "bms", GROWTH, "gaussian", draws)) and "answer" in peer:
        theirs, error, draws = peer["seconds"], (exact - peer["answer"]).abs().max(), 3 * draws
        if error < 0.01 or 3 * theirs > PATIENCE:
            break
    reached = False
    for precision in (0.02, 0.01, 0.005, 0.0025):
        ours, mix = timed(partial(ms.average, "y ~ .", GROWTH, g="bric", precision=precision, workers=1))
        own = (mix.inclusion - exact).abs().max()
        if (own < 0.01 and not reached) or precision == 0.0025:
            reached, answers = True, f"largest errors {own:.4f} and {error:.4f}"
            report(f"average, growth data, sampled to precision {precision}", ours, "bms", theirs, answers)


def billions():
    script = "import sys, modelsel as ms; data = ms.read_table(sys.argv[1]).iloc[:, :36]\n"
    script += "ms.average('y ~ .', data, g=1681, search='exhaustive')"
    took, megabytes = process(script, GROWTH)
    print(
        f"| average, all 2^35 models of growth data, every core | {seconds(took)} | | | | {megabytes:,.0f} MB |",
        flush=True,
    )


def long():
    simulate(10**6, 30, 5, 0.01).round(6).to_csv(TABLE, index=False)
    theirs, data = timed(partial(pd.read_csv, TABLE))
    for source, name in [(data, "a frame"), (TABLE, "a file")]:
        report(f"BIC, 1,000,000 × 30, from {name}", timed(partial(ms.select, "y ~ .", source))[0], "read_csv", theirs)
    ours = process("import sys, modelsel; modelsel.select('y ~ .', sys.argv[1])", TABLE)
    peer = process("import sys, pandas; pandas.read_csv(sys.argv[1])", TABLE)
    report("the same, whole process", ours[0], "read_csv", peer[0], f"{ours[1]:,.0f} MB and {peer[1]:,.0f} MB")


def estimators():
    from modelsel.sklearn import AveragingClassifier, AveragingRegressor, Selector

    for estimator, verb, family, n in [
        (Selector(), ms.select, "gaussian", 500),
        (Selector(), ms.select, "gaussian", 100_000),
        (AveragingRegressor(), ms.average, "gaussian", 500),
        (AveragingClassifier(), ms.average, "binomial", 500),
    ]:
        data = simulate(n, 10, 3, 0.4, family)
        ours, fitted = timed(partial(estimator.set_params(workers=1).fit, data.drop(columns="y"), data["y"]))
        bare, result = timed(partial(verb, "y ~ .", data, workers=1))
        same = (
            (fitted.selection_ if verb is ms.select else fitted.average_).table["terms"].equals(result.table["terms"])
        )
        report(f"{type(estimator).__name__}.fit, {n:,} rows", ours, verb.__name__, bare, "same" if same else "differ")


def threads():
    for family, replicates in [("gaussian", 3000), ("binomial", 600)]:
        study = partial(ms.study, ms.Scenario(family=family, n=500, correlation=0.5), replicates=replicates)
        one, two = (min(timed(partial(study, workers=workers))[0] for _ in range(2)) for workers in (1, 2))
        report(f"study, {family}, two cores", two, "one core", one)
    advise = partial(ms.advise, "low ~ .", ms.example("birthwt"))
    one, two = (min(timed(partial(advise, workers=workers))[0] for _ in range(2)) for workers in (1, 2))
    report("advise on birthwt, two cores", two, "one core", one)


def stores():
    """What a store costs, how two Dask workers scale, and the memory of a million replicates."""
    import distributed

    for scenario, methods, replicates in [(ms.Scenario(n=500), None, 3000), (ms.Scenario(), "bic", 20_000)]:
        # The difference between two runs is mostly noise, so this is the share of one run that the store takes.
        profile, store = cProfile.Profile(), Path(tempfile.mkdtemp(dir=FOLDER.name)) / "store"
        profile.runcall(ms.study, scenario, methods=methods, replicates=replicates, store=store, workers=1)
        calls = pstats.Stats(profile).stats
        own = sum(
            edge[3]
            for (file, *_), (*_, callers) in calls.items()
            for caller, edge in callers.items()
            if file.endswith("ledger.py") and not caller[0].endswith("ledger.py")
        )
        whole = max(call[3] for call in calls.values())
        print(
            f"| study of {methods or 'ten methods'}, stored | {seconds(whole)} | | | | {own / whole:.1%} in the store |"
        )
    study, runs = partial(ms.study, ms.Scenario(family="binomial", n=500), replicates=1500), {}
    for workers in (1, 2):
        with distributed.LocalCluster(
            n_workers=workers, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0"
        ) as cluster:
            study(replicates=200, scheduler=cluster.scheduler_address)
            runs[workers] = timed(partial(study, scheduler=cluster.scheduler_address))
    same = "same" if runs[1][1].rates.equals(runs[2][1].rates) else "differ"
    report("study, binomial, two Dask workers", runs[2][0], "one worker", runs[1][0], same)


def million():
    script = "import sys, modelsel as ms\n"
    script += "ms.study(ms.Scenario(), methods=['aic', 'bic'], replicates=10**6, store=sys.argv[1])"
    took, megabytes = process(script, store := Path(FOLDER.name) / "million.sqlite")
    sizes = f"{megabytes:,.0f} MB, and a store of {store.stat().st_size / 2**20:,.0f} MB"
    print(f"| study, a million replicates of AIC and BIC | {seconds(took)} | | | | {sizes} |", flush=True)


def commands():
    main = "from modelsel.cli import main; main()"
    runs = {
        "advise on birthwt, first run": (["advise", "example:birthwt", "low ~ ."], {"NUMBA_CACHE_DIR": FOLDER.name}),
        "advise on birthwt": (["advise", "example:birthwt", "low ~ ."], {}),
        "select on birthwt": (["select", "example:birthwt", "low ~ ."], {}),
        "--help": (["--help"], {}),
        "study, 1,000 replicates": (["study", "--n", "500"], {}),
        "study, 10,000 replicates": (["study", "--n", "500", "--replicates", "10000"], {}),
    }
    for work, (arguments, environment) in runs.items():
        took, megabytes = process(main, *arguments, **environment)
        print(f"| command: {work} | {seconds(took)} | | | | {megabytes:,.0f} MB |", flush=True)


GROUPS = {
    group.__name__: group
    for group in (
        studies,
        advising,
        subsets,
        families,
        classes,
        imputation,
        imputation_accuracy,
        mixed,
        lassos,
        hard_lassos,
        penalties,
        wide,
        averages,
        sampling,
        validation,
        billions,
        long,
        growth,
        estimators,
        threads,
        stores,
        million,
        commands,
    )
}

if __name__ == "__main__":
    ms.advise("low ~ .", ms.example("birthwt"), replicates=2)
    ms.select("y ~ .", ms.example("cement"))
    ms.average("y ~ .", ms.example("cement"))
    ms.average("y ~ .", ms.example("cement"), search="mcmc", precision=0.1)
    print("| work | modelsel | peer | its time | ratio | answers |\n|---|---|---|---|---|---|")
    for name in sys.argv[1:] or GROUPS:
        GROUPS[name]()
