"""Random terms, clusters, sampling weights, curves and imputation, two at a time, in every verb."""

import json
import pickle
from itertools import combinations

import numpy as np
import pandas as pd
import pytest

import modelsel as ms

RESPONSES = {"gaussian": "y", "binomial": "sick", "cox": "Surv(time, status)"}
FEATURES = {
    "random": {},
    "cluster": {"cluster": "site"},
    "weights": {"sampling_weights": "w"},
    "curves": {"curves": True},
    "impute": {"impute": 3},
}
PAIRS = list(combinations(FEATURES, 2))
QUICK = {"effort": 0.05, "workers": 1}
VERBS = {
    "select": lambda formula, data, **model: ms.select(formula, data, **QUICK, **model),
    "average": lambda formula, data, **model: ms.average(formula, data, **QUICK, **model),
    "compare": lambda formula, data, **model: ms.compare([formula, formula.replace("x + ", "")], data, **model),
    "stability": lambda formula, data, **model: ms.stability(formula, data, replicates=10, **QUICK, **model),
    "focus": lambda formula, data, **model: ms.focus(formula, data, target="z", **QUICK, **model),
    "advise": lambda formula, data, **model: ms.advise(
        formula, data, methods=["bayes", "bic"], replicates=4, **QUICK, **model
    ),
    "estimate": lambda formula, data, **model: ms.advise(formula, data, target="x", replicates=4, **QUICK, **model),
    "validate": lambda formula, data, **model: ms.validate(formula, data, folds=2, replicates=1, **QUICK, **model),
}


def table(sites=20, size=10, seed=0):
    """x has a plain effect and gaps, and z, which is measured on the sites, has none."""
    random = np.random.default_rng(seed)
    site, n = np.arange(sites).repeat(size), sites * size
    x, z = random.standard_normal(n), random.standard_normal(sites)[site]
    eta = x + 0.8 * random.standard_normal(sites)[site]
    time = random.exponential(np.exp(-eta))
    return pd.DataFrame(
        {
            "y": eta + random.standard_normal(n),
            "sick": (eta + random.logistic(size=n) > 0).astype(int),
            "time": np.minimum(time, 2),
            "status": (time < 2).astype(int),
            "x": np.where(random.random(n) < 0.15, np.nan, x),
            "z": z,
            "site": [f"s{number}" for number in site],
            "w": random.uniform(1, 3, n),
        }
    )


def run(verb, family, pair):
    formula = f"{RESPONSES[family]} ~ x + z{' + (1 | site)' if 'random' in pair else ''}"
    return VERBS[verb](formula, table(), **FEATURES[pair[0]], **FEATURES[pair[1]])


def is_refused(family, pair):
    return "random" in pair and (family == "cox" or "cluster" in pair or "weights" in pair)


def cases():
    """Every pair in every verb. The model classes take turns."""
    for p, pair in enumerate(PAIRS):
        families = [family for family in RESPONSES if not is_refused(family, pair)]
        for v, verb in enumerate(VERBS if families else ()):
            family = families[(p + v) % len(families)]
            yield pytest.param(verb, family, pair, id="-".join([verb, family, *pair]))


@pytest.mark.parametrize(("verb", "family", "pair"), list(cases()))
def test_a_pair_is_used_and_survives_a_pickle(verb, family, pair):
    result = run(verb, family, pair)
    text, plain = " ".join(str(result).split()), result.to_dict()
    for feature, word in {"cluster": "clusters of site", "weights": "weights w", "impute": "Imputed"}.items():
        assert (word in text) == (feature in pair)
    if verb in ("select", "average", "stability"):
        assert ("variances" in plain) == ("variances" in result.tables()) == ("random" in pair)
        assert ("shapes" in plain) == ("shapes" in result.tables()) == ("curves" in pair)
    assert json.dumps(pickle.loads(pickle.dumps(result)).to_dict()) == json.dumps(plain, allow_nan=False)


@pytest.mark.parametrize("verb", VERBS)
@pytest.mark.parametrize(("family", "other"), [("gaussian", "cluster"), ("binomial", "weights"), ("cox", "impute")])
def test_a_pair_without_a_meaning_is_refused(verb, family, other):
    with pytest.raises(ms.ModelselError, match="andom"):
        run(verb, family, ("random", other))
