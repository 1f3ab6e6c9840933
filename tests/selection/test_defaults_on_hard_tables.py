import numpy as np
import pandas as pd
import pytest
from scipy import special
from support import correlated, respond

import modelsel as ms
from modelsel.errors import DataError, OptionError

QUICK = {"top": 1, "effort": 0.01, "workers": 1}


def noise(random, n, p, family="gaussian"):
    return correlated(random, n, p, 0).assign(y=respond(random, np.zeros(n), family))


def overdispersed(random, mean, theta):
    return random.poisson(mean * random.gamma(theta, 1 / theta, len(mean)))


@pytest.mark.parametrize(("n", "p", "family"), [(30, 14, "gaussian"), (40, 16, "binomial"), (100, 49, "gaussian")])
def test_noise_is_left_below_half_the_rows(random, n, p, family):
    assert np.mean([len(ms.select("y ~ .", noise(random, n, p, family), **QUICK).terms) for _ in range(20)]) < 0.5


@pytest.mark.parametrize(
    ("n", "p", "name"),
    [(13, 4, "bic"), (30, 10, "bic"), (30, 11, "ebicc"), (100, 26, "bic"), (100, 28, "ebicc"), (1000, 101, "bic")],
)
def test_bic_is_kept_while_it_expects_about_one_noise_term(random, n, p, name):
    assert ms.select("y ~ .", noise(random, n, p), **QUICK).method == name


@pytest.mark.parametrize(("n", "p"), [(30, 9), (30, 14), (50, 24)])
def test_resamples_of_noise_favour_few_terms(random, n, p):
    results = [ms.stability("y ~ .", noise(random, n, p), replicates=30, workers=1) for _ in range(8)]
    assert np.mean([(one.inclusion > 0.5).sum() for one in results]) <= 1


@pytest.mark.parametrize(("n", "p"), [(40, 20), (44, 20), (60, 14)])
def test_gross_overdispersion_is_seen_where_the_full_model_fits_the_zeros(random, n, p):
    tables = [correlated(random, n, p, 0).assign(y=overdispersed(random, np.full(n, 4.5), 0.3)) for _ in range(25)]
    chosen = [ms.select("y ~ .", data, family="poisson", **QUICK) for data in tables]
    assert {one.method for one in chosen} == {"qebic"}
    assert np.mean([len(one.terms) for one in chosen]) <= 1


def test_the_default_limit_leaves_room_for_overwhelming_effects(random):
    real, chosen = {f"x{j}" for j in range(1, 7)}, []
    for _ in range(5):
        data = correlated(random, 40, 120, 0)
        data["y"] = respond(random, 2 * data.iloc[:, :6].sum(axis=1), "gaussian")
        chosen += [ms.select("y ~ .", data, method=method, **QUICK).terms for method in (None, "bayes")]
        chosen.append(ms.average("y ~ .", data, precision=0.05, **QUICK).median_model)
    assert all(real <= set(terms) for terms in chosen)
    assert np.mean([len(set(terms) - real) for terms in chosen]) <= 1
    assert "at most 5 terms" in str(ms.select("y ~ .", noise(random, 40, 120), **QUICK).notes)


def test_effects_that_hide_one_another_are_not_taken_for_overdispersion(random):
    chosen = []
    for _ in range(25):
        data = correlated(random, 40, 80, 0)
        data["y"] = respond(random, 0.6 * data.iloc[:, :4].sum(axis=1), "poisson")
        chosen.append(ms.select("y ~ .", data, family="poisson", **QUICK))
    assert sum(one.method == "qebic" for one in chosen) <= 2
    assert np.mean([len(set(one.terms) & {"x1", "x2", "x3", "x4"}) for one in chosen]) > 3.3


def test_the_default_priors_suit_the_table(random):
    crowded = ms.compare_priors("y ~ .", noise(random, 24, 20), workers=1).inclusion
    assert list(crowded)[:3] == ["ebicc", "bayes", "uip, sparse"]
    assert crowded.max(axis=None) < 0.5
    counts = correlated(random, 200, 8, 0).assign(y=overdispersed(random, np.full(200, 20), 1))
    quasi = ms.compare_priors("y ~ .", counts, family="poisson", workers=1).inclusion
    assert list(quasi) == ["qbic", "bayes", "qbic, beta-binomial"]
    assert quasi.max(axis=None) < 0.9
    with pytest.raises(DataError, match="family='negative-binomial'"):
        ms.rjmcmc("y ~ .", counts, family="poisson")


@pytest.mark.parametrize("family", ["poisson", "binomial"])
def test_intervals_allow_for_an_excess_that_is_not_clear(random, family):
    beta, covered = np.array([0.3, 0.3, 0, 0]), []
    for _ in range(200):
        data = correlated(random, 25, 4, 0.3)
        eta = data.to_numpy() @ beta
        if family == "poisson":
            formula, data["y"] = "y ~ .", overdispersed(random, 4.5 * np.exp(eta), 6)
        else:
            successes = random.binomial(20, random.beta(20 * special.expit(eta), 20 * special.expit(-eta)))
            formula, data["s"], data["f"] = "cbind(s, f) ~ .", successes, 20 - successes
        limits = ms.average(formula, data, family=family, workers=1).coefficients.iloc[1:]
        covered.append((limits.lower <= beta) & (beta <= limits.upper))
    assert np.mean(covered) >= 0.92


def test_a_forced_column_that_repeats_others_has_no_estimate(random):
    data = pd.DataFrame(
        {"x": random.normal(size=90), "g": np.resize(list("abc"), 90), "k": random.integers(2, size=90)}
    )
    data["z"] = 1 * (data.g == "a")
    mix, chosen = (verb("k ~ x + g + z", data, keep=".") for verb in (ms.average, ms.select))
    assert mix.coefficients.loc["z"].isna().all()
    assert mix.ratios.loc["z"].isna().all()
    for column in ("estimate", "adjusted_estimate"):
        assert list(mix.coefficients[column][:4]) == pytest.approx(list(chosen.coefficients.estimate[:4]), rel=1e-4)
    assert "some forced columns repeat others" in str(mix.notes)


def test_refusals_name_what_was_given_and_offer_what_is_taken():
    cement = ms.example("cement")
    with pytest.raises(OptionError, match="the option model_prior does not apply"):
        ms.average("y ~ .", cement, by="bayes", model_prior="bernoulli")
    with pytest.raises(OptionError, match=r"cp, tic, caic, g\b"):
        ms.average("y ~ .", cement, by="lasso")


def test_a_large_table_gets_room_once_its_model_reaches_the_size_limit():
    random = np.random.default_rng(3)
    x = random.normal(size=(100, 2000))
    data = pd.DataFrame(x).add_prefix("x").assign(y=x[:, :12] @ 1.5 ** np.arange(12) + 0.1 * random.normal(size=100))
    assert len(ms.select("y ~ .", data, method="ebic").terms) == 10
    assert set(ms.select("y ~ .", data).terms) >= {f"x{j}" for j in range(12)}
