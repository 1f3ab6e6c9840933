"""Averages that fit only the models that carry weight, against those that fit every one."""

import numpy as np
import pandas as pd
import pytest
from scipy import special

import modelsel as ms
from modelsel.averaging.search import weigher

CASES = {
    **dict.fromkeys(("binomial", "probit", "cloglog", "poisson", "negative-binomial", "gamma"), ("y ~ . - g", 13)),
    **dict.fromkeys(("ordinal", "multinomial", "beta", "zero-inflated-poisson"), ("y ~ . - g", 10)),
    "cox": ("Surv(y, event) ~ . - g", 10),
    "gaussian": ("y ~ . + (1 | g)", 11),
    "logistic": ("y ~ . + (1 | g)", 10),
}


def table(family, terms, n=400):
    random = np.random.default_rng(terms)
    x, g = random.normal(size=(n, terms)), np.arange(n) % 20
    x[:, 1] += x[:, 0]
    x[:, 2] = random.normal(size=20)[g]
    eta = x[:, :4] @ [0.4, 0, 0.3, 0.2] + 0.3 * random.normal(size=20)[g]
    counts = random.poisson(np.exp(eta) * (random.gamma(4, 0.25, n) if family == "negative-binomial" else 1))
    responses = {
        "gaussian": eta + random.normal(size=n),
        "gamma": random.gamma(2, np.exp(eta)),
        "cox": random.exponential(np.exp(-eta)),
        "beta": special.expit(eta + random.normal(size=n)),
        "zero-inflated-poisson": counts * (random.random(n) > 0.3),
        **dict.fromkeys(("poisson", "negative-binomial"), counts),
        **dict.fromkeys(("ordinal", "multinomial"), np.digitize(eta + random.logistic(size=n), [-0.7, 0.7])),
    }
    data = pd.DataFrame(x).add_prefix("x").assign(y=responses.get(family, eta + random.logistic(size=n) > 0), g=g)
    data["x5"] = pd.Categorical(random.integers(3, size=n))
    return data.assign(event=random.random(n) < 0.8) if family == "cox" else data


@pytest.mark.parametrize("family", CASES)
def test_screening_agrees_with_fitting_every_model(family, monkeypatch):
    (formula, terms), found, screen = CASES[family], [], weigher.weigh_by_screening
    monkeypatch.setattr(weigher, "weigh_by_screening", lambda *given: found.append(screen(*given)) or found[0])
    screened = ms.average(formula, table(family, terms), family=family, by="bic", search="exhaustive")
    assert len(found[0].masks) < 2**terms / 2
    monkeypatch.setattr(weigher, "weigh_by_screening", lambda *given: None)
    fitted = ms.average(formula, table(family, terms), family=family, by="bic", search="exhaustive")
    assert (screened.models, list(screened.table["terms"])) == (2**terms, list(fitted.table["terms"]))
    assert screened.inclusion.to_numpy() == pytest.approx(fitted.inclusion.to_numpy(), abs=1e-4)
    assert screened.table["weight"].to_numpy() == pytest.approx(fitted.table["weight"].to_numpy(), abs=1e-4)
    ours, exact = screened.coefficients, fitted.coefficients
    assert ((ours["estimate"] - exact["estimate"]) / exact["se"]).abs().max() < 0.005
    assert ours["se"].to_numpy() == pytest.approx(exact["se"].to_numpy(), rel=0.02)


def test_a_poor_approximation_is_noticed():
    """Two proxies of a large effect matter only together, and so are expanded far from where that holds."""
    data = table("binomial", 13, n=200).assign(x6=lambda own: own["y"] + np.random.default_rng(0).normal(0, 0.5, 200))
    data["x7"] = data["x6"] + np.random.default_rng(1).normal(0, 0.05, 200)
    exact = ms.average("y ~ . - g", data, by="aic", search="exhaustive", top=8192)
    listed = ms.average("y ~ . - g", data, by="aic", search="exhaustive")
    assert listed.inclusion.to_numpy() == pytest.approx(exact.inclusion.to_numpy(), abs=1e-4)
