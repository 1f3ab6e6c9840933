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


def completions(count=3):
    """Completed copies of the table, which differ in the values of x that were missing."""
    data = table()
    draws = np.random.default_rng(1).standard_normal((count, len(data)))
    return [data.assign(x=data["x"].fillna(data["y"] / 3 + 0.7 * own)) for own in draws]


@pytest.mark.parametrize("family", RESPONSES)
@pytest.mark.parametrize("feature", ["cluster", "weights"])
def test_robust_errors_are_pooled_by_rubins_rules(family, feature):
    formula, copies, model = f"{RESPONSES[family]} ~ x + z", completions(), FEATURES[feature]
    each = [ms.select(formula, own, method="full", **model).coefficients for own in copies]
    estimates, errors = (np.array([own[name] for own in each]) for name in ("estimate", "se"))
    expected = np.sqrt((errors**2).mean(axis=0) + 4 / 3 * estimates.var(axis=0, ddof=1))
    assert np.allclose(ms.select(formula, copies, method="full", **model).coefficients["se"], expected)
    averaged = ms.average(formula, copies, keep=["x", "z"], **model).coefficients
    assert np.allclose(averaged["se"], expected, rtol=0.03)


@pytest.mark.parametrize("family", RESPONSES)
def test_copies_that_agree_give_the_probabilities_of_one_clustered_table(family):
    formula, data = f"{RESPONSES[family]} ~ x + z + w", completions()[0]
    one, pooled = (ms.average(formula, own, by="bayes", cluster="site").inclusion for own in (data, [data, data]))
    assert np.allclose(pooled, one, atol=0.03)


def test_variances_are_the_means_over_the_imputations():
    formula, copies = "y ~ x + (1 | site)", completions()
    each = [ms.select(formula, own, method="full") for own in copies]
    variances = np.mean([own.variances["variance"] for own in each], axis=0)
    effects = np.mean([own.group_effects["estimate"] for own in each], axis=0)
    for pooled in (ms.select(formula, copies), ms.average(formula, copies)):
        assert np.allclose(pooled.variances["variance"], variances, rtol=1e-4)
        assert np.allclose(pooled.group_effects["estimate"], effects, atol=1e-4)


def test_a_cluster_is_neither_imputed_nor_a_term(tmp_path):
    data = table()[["y", "x", "z", "site"]]
    data.loc[:4, "site"] = None
    data.to_csv(tmp_path / "sites.csv", index=False)
    found = ms.select("y ~ .", tmp_path / "sites.csv", cluster="site", impute=3)
    assert (found.columns, found.n, found.dropped) == (("x", "z"), 195, 5)


@pytest.mark.parametrize("level", [0.8, 0.99])
@pytest.mark.parametrize("model", [{"cluster": "site"}, {"cluster": "site", "impute": 3}, {"impute": 3}])
def test_a_prediction_has_the_degrees_of_freedom_of_its_coefficients(model, level):
    origin = pd.DataFrame({"x": [0.0], "z": [0.0]})
    found = ms.average("y ~ x + z", table(), level=level, **model)
    limits = ["lower", "upper"]
    assert np.allclose(found.predict(origin)[limits], found.coefficients.loc["Intercept", limits], atol=1e-3)


def test_a_band_allows_for_clusters():
    plain, clustered = (ms.select("y ~ x + z", table(), curves=True, cluster=own) for own in (None, "site"))
    narrow, wide = (own.effect("z").eval("upper - lower") for own in (plain, clustered))
    assert (wide > 1.3 * narrow).all()


def test_the_target_of_an_estimate_gets_no_curve():
    found = ms.advise("y ~ x + z", table(), target="x", curves=True, replicates=4, workers=1)
    assert found.choices["full"] == ("x", "z", "curve(z)")


def test_the_conditional_aic_refuses_clusters():
    with pytest.raises(ms.OptionError, match="caic is for random effects"):
        ms.select("y ~ x + z", table(), method="caic", cluster="site")


def test_a_crossed_grouping_in_the_formula_passes_the_check_of_clustering():
    data = table().assign(day=np.arange(200) % 10)
    data["y"] += np.random.default_rng(2).standard_normal(10)[data["day"]]
    assert not ms.select("y ~ x + (1 | site)", data).checks.loc["clustering", "passed"]
    assert ms.select("y ~ x + (1 | site) + (1 | day)", data).checks.loc["clustering", "passed"]
