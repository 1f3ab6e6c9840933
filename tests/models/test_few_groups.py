"""Mixed models on few groups and on overdispersed counts: their defaults, their posterior and their intervals."""

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import modelsel as ms
from modelsel.models.regression import build_regression

FORMULA = "y ~ b0 + b1 + b2 + b3 + w + (1 | g)"


def table(seed, family="gaussian", groups=12, size=10, between=0.0, within=0.0, alpha=0.0):
    """b0 to b3 are measured on the groups, and w on the rows."""
    random, g = np.random.default_rng(seed), np.arange(groups).repeat(size)
    data = pd.DataFrame({f"b{j}": random.normal(size=groups)[g] for j in range(4)})
    data["w"], data["g"] = random.normal(size=len(g)), [f"g{code}" for code in g]
    eta = between * data["b0"] + within * data["w"] + 0.8 * random.normal(size=groups)[g]
    if family == "gaussian":
        return data.assign(y=eta + random.normal(size=len(g)))
    if family == "binomial":
        return data.assign(y=random.binomial(1, special.expit(eta)))
    mean = np.exp(eta + 1)
    return data.assign(y=random.poisson(random.gamma(1 / alpha, mean * alpha) if alpha else mean))


def problem_of(formula, data, family):
    return build_regression(formula, data, family=family).problem


@pytest.mark.parametrize("level", [0.8, 0.95])
def test_balanced_groups_give_the_intervals_of_a_regression_on_their_means(level):
    data = table(1).drop(columns="w")
    means = data.groupby("g").mean()
    x = np.column_stack([np.ones(12), means.filter(like="b")])
    beta, (squares,), *_ = np.linalg.lstsq(x, means["y"])
    reach = stats.t(7).ppf((1 + level) / 2) * np.sqrt(squares / 7 * np.linalg.inv(x.T @ x).diagonal())
    found = ms.average("y ~ b0 + b1 + b2 + b3 + (1 | g)", data, level=level, workers=1).coefficients
    np.testing.assert_allclose(found[["lower", "upper"]].T, [beta - reach, beta + reach], atol=2e-3)


def test_design_effects_are_those_of_the_groups_for_their_terms_alone():
    effects = problem_of("y ~ b0 + w + (1 | g)", table(2, between=2), "gaussian").design_effects(0)
    assert effects.df[1] == pytest.approx(10, abs=0.2)
    assert effects.scale[1] == pytest.approx(12 / 10, abs=0.02)
    assert effects.df[2] > 100
    assert effects.scale[2] == pytest.approx(1, abs=0.03)


@pytest.mark.parametrize("family", ["poisson", "binomial"])
def test_other_families_have_few_degrees_of_freedom_for_terms_on_the_groups(family):
    tables = [table(seed, family, size=60, between=1.5) for seed in range(8)]
    found = [problem_of("y ~ b0 + w + (1 | g)", data, family).design_effects(0) for data in tables]
    assert np.mean([effects.scale[1] for effects in found]) == pytest.approx(12 / 10, abs=0.05)
    assert all(6 < effects.df[1] <= 10 and effects.df[2] > 300 for effects in found)


def test_the_default_reports_less_noise_on_few_groups_than_bic():
    tables = [table(seed, groups=8) for seed in range(40)]
    alarms = [sum(bool(ms.select(FORMULA, d, method=m, workers=1).terms) for d in tables) for m in ("bic", None)]
    assert alarms[1] <= 8 < alarms[0]
    chosen = ms.select(FORMULA, table(0, within=0.4), workers=1)
    assert (chosen.method, chosen.terms) == ("bicg", ("w",))
    assert "few groups" in str(chosen)
    assert ms.select(FORMULA, table(0, groups=60), workers=1).method == "bic"


def test_the_search_by_the_criterion_for_few_groups_is_exact():
    data = table(5, between=0.7, within=0.2)
    found = [ms.select(FORMULA, data, method="bicg", search=s, workers=1) for s in ("exhaustive", "branch-and-bound")]
    assert found[0].terms == found[1].terms
    assert found[0].score == pytest.approx(found[1].score, abs=1e-2)


def test_without_groups_it_is_bic():
    data = table(5, between=0.7)
    assert ms.select("y ~ b0 + w", data, method="bicg").score == ms.select("y ~ b0 + w", data, method="bic").score


def test_overdispersed_counts_change_the_default_and_are_named():
    formula, options = "count ~ spp + mined + DOY + (1 | site)", {"family": "poisson", "workers": 1}
    chosen = ms.select(formula, "example:salamanders", **options)
    assert (chosen.method, chosen.terms) == ("qbic", ("spp", "mined"))
    # The sites' variance has taken up the overdispersion for mined, so ĉ must not weaken it again.
    assert ms.average(formula, "example:salamanders", **options).inclusion["mined"] > 0.9
    text = " ".join(str(ms.select(formula, "example:salamanders", method="aic", **options)).split())
    assert "negative-binomial" in text
    assert "a random effect for each row" in text


def test_counts_are_overdispersed_only_if_they_vary_within_groups():
    assert problem_of(FORMULA, table(6, "poisson", groups=30), "poisson").overdispersion() == 1
    data = table(6, "poisson", groups=40, size=40, alpha=0.5).assign(row=np.arange(1600))
    problem = problem_of(FORMULA, data, "poisson")
    assert problem.overdispersion() > 2
    assert problem.noise_of(problem.fit(np.ones((1, 6), bool))) == pytest.approx(0.5, abs=0.15)
    assert problem_of(f"{FORMULA} + (1 | row)", data, "poisson").overdispersion() == 1


def test_groups_of_trials_can_be_overdispersed():
    random, data = np.random.default_rng(7), table(7, groups=30)
    data["y"] = random.binomial(20, random.beta(3, 3, len(data)))
    assert ms.select(FORMULA.replace("y", "cbind(y, 20 - y)"), data, workers=1).method == "qbic"


@pytest.mark.parametrize("family", ["gaussian", "poisson"])
@pytest.mark.parametrize("groups", [4, 5])
def test_terms_that_use_up_the_groups_are_not_estimable(family, groups):
    data = table(8, family, groups, 40, within=0.5)
    found = ms.average(FORMULA, data, family=family, workers=1).coefficients
    assert found.loc[["b0", "b1", "b2", "b3"], "lower"].isna().all()
    # The terms span the groups, so w has the interval that it has beside an intercept for each.
    fixed = ms.select("y ~ g + w", data, family=family, method="full").coefficients.loc["w"]
    limits = fixed["estimate"] + 1.96 * fixed["se"] * np.array([-1, 1])
    np.testing.assert_allclose(found.loc["w", ["lower", "upper"]].astype(float), limits, atol=0.015)


def test_an_average_by_default_charges_what_the_default_selection_does():
    data = table(5, between=0.7, within=0.2)
    chosen, averaged = ms.select(FORMULA, data, workers=1), ms.average(FORMULA, data, workers=1)
    assert averaged.by == chosen.method == "bicg"
    np.testing.assert_allclose(averaged.table["score"][:5], chosen.table["score"][:5], atol=0.01)
    assert averaged.inclusion["b1"] < ms.average(FORMULA, data, by="bic", workers=1).inclusion["b1"]


@pytest.mark.parametrize("family", ["gaussian", "poisson"])
def test_a_term_that_a_forced_one_makes_redundant_has_no_effect_to_show(family):
    data = table(9, family, within=0.5).assign(site=lambda rows: rows["g"])
    advice = ms.advise("y ~ site + b0 + w + (1 | g)", data, family=family, keep="site", replicates=2, workers=1)
    assert advice.inclusion["b0"] == 0
    assert advice.finding.loc["b0", ["estimate", "lower", "upper"]].isna().all()
    assert advice.selection.terms == ("site", "w")
