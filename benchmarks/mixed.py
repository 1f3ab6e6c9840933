"""Mixed models, beside MuMIn with lme4, and beside the PyPI package glmm in a loop over the models."""

import itertools
import tempfile
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from classes import same_terms
from harness import process, report, run_r, seconds, simulate, timed
from scipy import special

import modelsel as ms

# glmm fits a random slope only beside its fixed term, so t is in every model.
RANDOM_TERMS = {"one grouping": "(1 | g)", "a random slope": "(1 + t | g)", "crossed groupings": "(1 | g) + (1 | h)"}
INSTEVAL = "y ~ service + (1 | s) + (1 | d) + (1 | dept)"
LONG_FIT = """
import sys, numpy as np, pandas as pd, modelsel as ms
n, random = int(sys.argv[1]), np.random.default_rng(0)
x, g = random.normal(size=n), np.arange(n) // 10
eta = 0.3 * x + 0.7 * random.normal(size=n // 10)[g]
y = eta + random.normal(size=n) if sys.argv[2] == "gaussian" else (eta + random.logistic(size=n) > 0).astype(int)
ms.select("y ~ x + (1 | g)", pd.DataFrame({"y": y, "x": x, "g": g}), method="full", family=sys.argv[2]).coefficients
"""


def draw(family, structure, terms):
    """A table in which x0, x2, x4 and x6 have effects: 2,000 rows in 100 groups if Gaussian, and else half of each.

    The groups g differ in size. A crossed grouping h has 30 levels.
    """
    n = 2000 if family == "gaussian" else 1000
    data, random = simulate(n, terms, 0, 0), np.random.default_rng(terms)
    data["g"] = g = random.integers(n // 20, size=n)
    eta = 0.3 * data[["x0", "x2", "x4", "x6"]].to_numpy().sum(axis=1) + 0.7 * random.normal(size=n // 20)[g]
    if structure == "a random slope":
        data["t"] = t = random.normal(size=n)
        eta += (0.3 + 0.4 * random.normal(size=n // 20)[g]) * t
    if structure == "crossed groupings":
        data["h"] = h = random.integers(30, size=n)
        eta += 0.5 * random.normal(size=30)[h]
    if family == "gaussian":
        return data.assign(y=eta + random.normal(size=n))
    return data.assign(y=random.poisson(np.exp(eta)) if family == "poisson" else random.binomial(1, special.expit(eta)))


def formula(terms, structure):
    return "y ~ " + " + ".join(["1", *terms, RANDOM_TERMS[structure]])


def sample_of_models(data, size):
    """The free and the kept terms of 2^size models, which have on average half the terms, as all models do."""
    candidates = list(data.filter(regex="^x"))
    return candidates[:size], [*candidates[size : (len(candidates) + size) // 2], *data.columns.intersection(["t"])]


def beside_r(job, data, *arguments):
    with tempfile.TemporaryDirectory() as folder:
        data.to_csv(table := Path(folder) / "table.csv", index=False)
        return run_r(["lme4"] if job == "fit" else ["lme4", "MuMIn"], "mixed.R", job, table, *arguments)


def glmm_fitter(data, family):
    """A function from a formula to glmm's maximum-likelihood fit, without its tests; None if it is not installed."""
    try:
        import glmm
    except ImportError:
        return None
    warnings.simplefilter("ignore", glmm.DiagnosticWarning)
    groups = data.columns.intersection(["g", "h", "s", "d", "dept"])
    columns = {name: pd.Categorical(data[name].astype(str)) if name in groups else data[name].values for name in data}
    return partial(glmm.fit, columns, family=family, reml=False, satterthwaite=False, anova_test="Wald")


def by_mumin(job, data, family, structure, free, kept):
    return beside_r(job, data, formula([*free, *kept], structure), family, *kept)


def by_glmm(job, data, family, structure, free, kept):
    """What `by_mumin` gives, from a loop over glmm's fits."""
    if not (fit := glmm_fitter(data, family)):
        return None
    models = [[*itertools.compress(free, inside), *kept] for inside in itertools.product((0, 1), repeat=len(free))]
    fit(formula(models[-1], structure))
    took, fits = timed(lambda: [fit(formula(terms, structure)) for terms in models])
    aicc = np.array([-2 * own.loglik + 2 * own.df * own.nobs / (own.nobs - own.df - 1) for own in fits])
    if job == "dredge":
        return {"seconds": took, "answer": models[aicc.argmin()]}
    estimates = pd.DataFrame(dict(zip(own.names[1:], own.beta[1:], strict=True)) for own in fits).fillna(0)
    errors = pd.DataFrame(dict(zip(own.names[1:], own.se[1:], strict=True)) for own in fits).fillna(0)
    weights = special.softmax(-aicc / 2)
    mean = weights @ estimates
    se = np.sqrt(weights @ (errors**2 + (estimates - mean) ** 2))
    return {"seconds": took, "answer": {"estimate": mean, "se": se}}


def close_averages(mix, answer):
    theirs = pd.DataFrame(answer)
    gaps = (mix.coefficients.loc[theirs.index, theirs.columns] - theirs).abs().div(theirs["se"], axis=0).max()
    return f"estimates within {gaps['estimate']:.0e} se, errors within {gaps['se']:.1%}"


def with_coefficients(verb, *arguments, **options):
    result = verb(*arguments, workers=1, **options)
    result.coefficients  # noqa: B018, since a result may compute them when they are first read
    return result


def searches():
    """A peer gets a sample of the models, and its answer is compared with modelsel's on those."""
    average = ("average", partial(ms.average, by="aicc", search="exhaustive"), "model.avg", close_averages)
    best = ("AICc", partial(ms.select, method="aicc"), "dredge", same_terms)
    for (work, verb, job, agreement), family, structure, terms in [
        (average, "gaussian", "one grouping", 14),
        (average, "gaussian", "a random slope", 10),
        (average, "gaussian", "crossed groupings", 10),
        (average, "binomial", "one grouping", 10),
        (average, "poisson", "one grouping", 10),
        (best, "binomial", "one grouping", 14),
        (best, "poisson", "one grouping", 14),
    ]:
        data = draw(family, structure, terms)

        def run(free, kept, verb=verb, data=data, family=family, structure=structure):
            return with_coefficients(verb, formula([*free, *kept], structure), data, family=family, keep=kept)

        every_model = partial(run, *sample_of_models(data, terms))
        every_model()  # This compiles what the search needs.
        ours, _ = timed(every_model)
        for name, peer, size in [(f"{job} with lme4", by_mumin, 6), ("glmm", by_glmm, 10)]:
            sample, scale = sample_of_models(data, size), 2 ** (terms - size)
            theirs = peer(job, data, family, structure, *sample) or {}
            finished = "answer" in theirs
            report(
                f"{work}, {family}, {structure}, {terms} terms",
                ours,
                f"{name} on 2^{size} models, times {scale}" if finished and scale > 1 else name,
                scale * theirs["seconds"] if theirs else None,
                agreement(run(*sample), theirs["answer"]) if finished else "",
            )


def insteval():
    """The peers fit once, by maximum likelihood. modelsel's time includes its refit by REML."""
    work = "one fit of InstEval, three crossed groupings"
    with tempfile.TemporaryDirectory() as folder:
        if not run_r(["lme4"], "mixed.R", "InstEval", table := Path(folder) / "table.csv"):
            print(f"| {work} | | lme4, which has the table | not installed | | |", flush=True)
            return
        data = pd.read_csv(table)
    run = partial(with_coefficients, ms.select, INSTEVAL, data, method="full")
    run()
    ours, chosen = timed(run)
    peers = {"lmer": beside_r("fit", data, INSTEVAL, "gaussian"), "glmm": {}}
    if fit := glmm_fitter(data, "gaussian"):
        peers["glmm"] = dict(zip(("seconds", "answer"), timed(lambda: fit(INSTEVAL).loglik), strict=True))
    for name, peer in peers.items():
        answers = f"log-likelihoods {chosen.loglik:.3f} and {peer['answer']:.3f}" if "answer" in peer else ""
        report(work, ours, name, peer.get("seconds"), answers)


def mixed():
    searches()
    insteval()
    advise = partial(ms.advise, "y ~ . + (1 | g)", draw("binomial", "one grouping", 10), workers=2)
    advise(replicates=2)
    print(f"| advise, binomial, one grouping, 10 terms, two cores | {seconds(timed(advise)[0])} | | | | |", flush=True)
    for family, n in itertools.product(("gaussian", "binomial"), (100_000, 1_000_000)):
        took, megabytes = process(LONG_FIT, str(n), family)
        work = f"one fit, {family}, {n:,} rows in {n // 10:,} groups, whole process"
        print(f"| {work} | {seconds(took)} | | | | {megabytes:,.0f} MB |", flush=True)
