import numpy as np
import pandas as pd
import pytest
from scipy import special, stats
from support import correlated, respond

import modelsel as ms

DENSITIES = {
    "gaussian": lambda y, eta, phi: stats.norm.logpdf(y, eta, np.sqrt(phi)),
    "binomial": lambda y, eta, phi: stats.bernoulli.logpmf(y, special.expit(eta)),
    "probit": lambda y, eta, phi: stats.bernoulli.logpmf(y, special.ndtr(eta)),
    "cloglog": lambda y, eta, phi: stats.bernoulli.logpmf(y, -np.expm1(-np.exp(eta))),
    "poisson": lambda y, eta, phi: stats.poisson.logpmf(y, np.exp(eta)),
    "negative-binomial": lambda y, eta, phi: stats.nbinom.logpmf(y, 1 / phi, 1 / (1 + phi * np.exp(eta))),
    "gamma": lambda y, eta, phi: stats.gamma.logpdf(y, 1 / phi, scale=phi * np.exp(eta)),
}


def exact(formula, data, **options):
    return ms.evidence(formula, data, method="exact", **options).log_evidence


@pytest.mark.parametrize("family", DENSITIES)
def test_compiled_likelihoods_are_scipys(random, family):
    data = correlated(random, 30, 2, 0.5).assign(times=random.integers(1, 4, 30), shift=random.normal(0, 0.2, 30))
    data = data.assign(y=respond(random, data.x1, family), x2=data.x2 + 100)
    target = ms.BayesModel.from_formula("y ~ x1 * x2 + offset(shift)", data, family=family, frequencies="times").target
    z = random.normal(0, 0.3, (5, target.dimension))
    theta = target.to_parameters(z)
    eta = theta[:, :4] @ np.array([np.ones(30), data.x1, data.x2, data.x1 * data.x2]) + data["shift"].to_numpy()
    expected = DENSITIES[family](data.y.to_numpy(), eta, theta[:, -1:])
    terms, counts = target.pointwise(z)
    assert terms == pytest.approx(expected, rel=1e-8, abs=1e-9)
    assert target.log_likelihood(z) == pytest.approx(expected @ counts, rel=1e-9)
    assert target.from_parameters(theta) == pytest.approx(z, abs=1e-8)


def test_the_closed_form_is_a_multivariate_t(cement):
    x, mean, sd = np.column_stack([np.ones(13), cement.x1, cement.x2]), np.array([50, 1, 0]), np.array([9, 0.5, 2])
    shape = (x * sd**2) @ x.T + np.diag(1 / cement.x3)
    prior = {"prior_mean": mean, "prior_sd": sd, "standardise": False, "weights": "x3"}
    scaled = shape - np.diag((1 - cement.x3.mean()) / cement.x3)  # Weights are divided by their mean.
    t = stats.multivariate_t(x @ mean, scaled * 20 / 3, df=6)
    assert exact("y ~ x1 + x2", cement, prior_shape=3, prior_rate=20, **prior) == pytest.approx(t.logpdf(cement.y))
    known = stats.multivariate_normal(x @ mean, 6 * scaled).logpdf(cement.y)
    assert exact("y ~ x1 + x2", cement, dispersion=6, **prior) == pytest.approx(known)


def test_default_priors_ignore_units_and_reference_levels(birthwt):
    other = birthwt.assign(race=birthwt.race.cat.reorder_categories(["other", "white", "black"]), age=birthwt.age * 12)
    assert exact("lwt ~ race * age", other) == pytest.approx(exact("lwt ~ race * age", birthwt), abs=1e-8)
    rescaled = exact("lwt ~ age", birthwt.assign(lwt=1000 * birthwt.lwt + 5))
    assert rescaled == pytest.approx(exact("lwt ~ age", birthwt) - 189 * np.log(1000))


def test_frequencies_equal_duplication(cement):
    times = np.arange(13) % 3
    repeated = exact("y ~ x1", cement.loc[cement.index.repeat(times)])
    assert exact("y ~ x1", cement.assign(times=times), frequencies="times") == pytest.approx(repeated)


def test_binomial_counts_give_the_bayes_factor_of_their_trials(birthwt):
    counts = birthwt.groupby(["smoke", "ui"], as_index=False).agg(low=("low", "sum"), n=("low", "size"))
    factors = [
        ms.compare_evidence([f"{y} ~ smoke", f"{y} ~ ui"], data, method="laplace", precision=0.05).probabilities
        for y, data in [("low", birthwt), ("cbind(low, n - low)", counts)]
    ]
    assert factors[0].tolist() == pytest.approx(factors[1].tolist(), abs=1e-5)


def test_formulas_share_their_rows_and_may_differ_in_family():
    data = ms.example("quine")
    data.loc[data.index[:5], "Sex"] = None
    families, prior = ["poisson", "negative-binomial"], {"prior_sd": {"Sex": 1}, "prior_shape": 1}
    weighed = ms.compare_evidence(["Days ~ Sex", "Days ~ Eth"], data, family=families, precision=0.02, **prior)
    alone = ms.evidence("Days ~ Eth", data[5:], family=families[1], prior_shape=1)
    assert weighed.table.index[0] == "Days ~ Eth (negative binomial regression)"
    assert weighed.table["log_evidence"].iloc[0] == pytest.approx(alone.log_evidence, abs=0.04)
    assert "Dropped 5 of 146 rows" in weighed.notes[0]


def test_separation_is_named_and_the_evidence_is_right():
    data = pd.DataFrame({"x": [-1.0] * 10 + [1.0] * 10, "y": [0, 1] * 5 + [1] * 10})
    found = ms.evidence("y ~ x", data, prior_sd=5, standardise=False, precision=0.01)
    a, b = np.meshgrid(*[np.linspace(-30, 30, 601)] * 2)
    likelihood = (special.expit(a - b) * special.expit(b - a)) ** 5 * special.expit(a + b) ** 10
    truth = np.log((likelihood * stats.norm.pdf(a, 0, 5) * stats.norm.pdf(b, 0, 5)).sum() * 0.01)
    assert found.log_evidence == pytest.approx(truth, abs=4 * found.se)
    assert "Separation by x" in found.notes[0]


def test_aliased_columns_and_more_columns_than_rows(random):
    data = correlated(random, 6, 7, 0.3).assign(y=random.normal(size=6), constant=1.0)
    data["copy"] = data.x1
    found = ms.evidence("y ~ .", data, prior_shape=3, prior_rate=3, precision=0.02)
    assert found.log_evidence == pytest.approx(exact("y ~ .", data, prior_shape=3, prior_rate=3), abs=4 * found.se)
    with pytest.raises(ms.OptionError, match="at most 200 parameters"):
        ms.evidence("y ~ .", correlated(random, 20, 250, 0).assign(y=random.normal(size=20)))
