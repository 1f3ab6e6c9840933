"""Mixed models in `compare`, their failed fits, their weights, and the groups that are refused."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from scipy import stats
from support import load

import modelsel as ms
from modelsel.kernels.fitting import FAILED
from modelsel.models.mixed.generalised import GeneralisedMixedModel

SLEEP = ms.example("sleepstudy")
COUNTS = "count ~ mined + cover + (1 | site)"


def said(result):
    return " ".join(str(result).split())


@pytest.mark.parametrize(("random", "slopes"), [("(1 | Subject)", "1"), ("(Days | Subject)", "Days")])
def test_a_mixedlm_fit_scores_as_its_formula(random, slopes):
    model = smf.mixedlm("Reaction ~ Days", SLEEP, groups="Subject", re_formula=slopes)
    formula = f"Reaction ~ Days + {random}"
    table = ms.compare([model.fit(reml=False), formula], SLEEP).table
    assert table["k"].nunique() == 1 and table["delta"].max() < 0.001
    with pytest.raises(ms.DataError, match="reml=False"):
        ms.compare([model.fit(), formula], SLEEP)


@pytest.mark.parametrize(
    ("response", "options"),
    [
        ("y", {"weights": "w"}),
        ("y", {"frequencies": "n"}),
        ("hits", {"family": "poisson", "weights": "w"}),
        ("cbind(hits, 7 - hits)", {}),
        ("cbind(hits, 7 - hits)", {"weights": "w"}),
    ],
)
def test_a_variance_of_zero_leaves_the_likelihood_of_the_plain_model(response, options, random):
    columns = {"x": random.normal(size=12), "y": random.normal(size=12), "hits": random.binomial(7, 0.4, 12)}
    one = pd.DataFrame(columns | {"w": random.uniform(1, 3, 12), "n": random.integers(1, 4, 12)})
    data = pd.concat([one.assign(g=g) for g in range(6)], ignore_index=True)  # The groups are all alike.
    compared = ms.compare([f"{response} ~ x", f"{response} ~ x + (1 | g)"], data, method="bic", **options)
    assert compared.n == (data["n"].sum() if "frequencies" in options else len(data))
    assert compared.table["loglik"][1] == pytest.approx(compared.table["loglik"][0], abs=1e-3)
    assert compared.table["delta"][1] == pytest.approx(np.log(compared.n), abs=2e-3)
    assert "estimated as zero" in said(compared)


def test_a_parameter_is_idle_only_beside_a_nested_random_structure():
    formulas = [f"Reaction ~ Days + {random}" for random in ("(Days || Subject)", "(Days | Subject)")]
    assert ms.compare(formulas, SLEEP).table["idle"].tolist() == ["", formulas[0]]
    data = SLEEP.assign(copy=SLEEP["Subject"], z=np.cos(np.arange(len(SLEEP))))
    unnested = ms.compare(["Reaction ~ Days + (1 | Subject)", "Reaction ~ Days + z + (1 | copy)"], data)
    assert unnested.table["idle"].tolist() == ["", ""]


def test_without_random_effects_the_conditional_aic_is_the_aic(birthwt):
    plain, conditional = (ms.select("low ~ lwt + race", birthwt, method=method) for method in ("aic", "caic"))
    pd.testing.assert_frame_equal(conditional.table, plain.table)
    assert plain.variances is None and "variances" not in plain.to_dict() and "groups" not in plain.pictures()


def test_the_scale_of_weights_moves_only_the_residual_variance(random):
    data, formula = SLEEP.assign(w=random.uniform(1, 3, len(SLEEP))), "Reaction ~ Days + (1 | Subject)"
    tables = (data, data.assign(w=10 * data["w"]))
    first, second = (ms.select(formula, table, weights="w") for table in tables)
    assert (second.variances["variance"] / first.variances["variance"]).tolist() == pytest.approx([1, 10])
    assert second.variances["share"].tolist() == pytest.approx(first.variances["share"].tolist())
    assert second.r2.tolist() == pytest.approx(first.r2.tolist())
    plain = [ms.select("Reaction ~ Days", table, weights="w").dispersion for table in tables]
    assert second.dispersion / first.dispersion == pytest.approx(plain[1] / plain[0])


def test_the_default_criterion_takes_trials_and_gaussian_weights_as_they_are():
    sleep = ("Reaction ~ Days + (1 | Subject)", SLEEP.assign(w=1 + SLEEP["Days"]), {"weights": "w"})
    for formula, data, options in (
        sleep,
        ("cbind(incidence, size - incidence) ~ period + (1 | herd)", load("cbpp"), {}),
    ):
        default, named = (ms.select(formula, data, method=method, keep=".", **options) for method in (None, "bic"))
        assert default.loglik == pytest.approx(named.loglik)


def test_r2_of_counted_trials_is_that_of_the_single_trials():
    data = load("cbpp")
    single = data.loc[data.index.repeat(data["size"])]
    single = single.assign(ill=single.groupby(level=0).cumcount() < single["incidence"]).reset_index(drop=True)
    counted = ms.select("cbind(incidence, size - incidence) ~ period + (1 | herd)", data, method="full")
    expected = ms.select("ill ~ period + (1 | herd)", single, method="full").r2
    assert counted.r2.tolist() == pytest.approx(expected.tolist(), abs=1e-4)


def test_a_variance_that_the_fixed_terms_take_up_is_not_estimable():
    found = ms.select("Reaction ~ Days + factor(Subject) + (Days || Subject)", SLEEP, method="full")
    assert found.variances["variance"].isna().tolist() == [True, False, False]
    assert "Not estimable: the variance for Subject," in said(found) and "than chance" not in said(found)


@pytest.fixture
def failing(monkeypatch):
    """Makes the fits fail for which a function of the model and its fits' places (models, k) is true."""
    real = GeneralisedMixedModel.maximise

    def arrange(fails):
        def maximise(self, places, tolerance, covariance):
            found = real(self, places, tolerance, covariance)
            return found._replace(status=np.where(fails(self, places), FAILED, found.status))

        monkeypatch.setattr(GeneralisedMixedModel, "maximise", maximise)

    return arrange


def one_term(model, places):
    return (places >= 0).sum(axis=1) == 2


def on_counts(verb, formula=COUNTS, **options):
    return verb(formula, ms.example("salamanders"), family="negative-binomial", workers=1, **options)


@pytest.mark.parametrize(
    ("verb", "options"),
    [
        (ms.select, {}),
        (ms.select, {"search": "branch-and-bound"}),
        (ms.select, {"method": "caic"}),
        (ms.select, {"method": "cv"}),
        (ms.average, {}),
        (ms.average, {"by": "caic"}),
        (ms.average, {"search": "mcmc", "precision": 0.05}),
    ],
)
def test_failed_fits_are_counted_and_named(failing, verb, options):
    failing(one_term)
    found = on_counts(verb, **options)
    assert "The fit did not converge for 2 models: cover, mined" in said(found)
    assert not found.exact and "too large" not in said(found)
    assert all(len(terms) != 1 for terms in found.table["terms"])


def test_an_average_says_when_its_intervals_rest_on_a_failed_fit(failing):
    failing(lambda model, places: (places >= 0).sum(axis=1) == 3)
    assert "do not rely on any adjusted estimate" in said(on_counts(ms.average))


def test_a_comparison_keeps_the_row_of_a_failed_fit(failing):
    failing(one_term)
    found = on_counts(ms.compare, ["count ~ mined + (1 | site)", COUNTS])
    assert found.table["weight"].tolist() == [1, 0]
    assert "The fit of count ~ mined + (1 | site) did not converge" in said(found)


def test_resamples_with_failed_fits_are_counted(failing):
    y = ms.example("salamanders")["count"].to_numpy()
    failing(lambda model, places: one_term(model, places) & (not np.array_equal(model.outcome.values, y)))
    assert "On 3 resamples a model's fit did not converge" in said(on_counts(ms.stability, replicates=3))
    odd = lambda model: model.outcome.values.sum() % 2 != y.sum() % 2  # noqa: E731
    failing(lambda model, places: np.full(len(places), odd(model)))
    for method in ("bic", "full"):
        found = on_counts(ms.stability, replicates=8, method=method)
        assert 0 < found.failures < 8 and f"chose nothing, on {found.failures} resample" in said(found)
        assert found.coefficients.notna().all(axis=None)


def test_there_is_no_result_if_every_fit_fails(failing):
    failing(lambda model, places: np.ones(len(places), bool))
    for verb, formula in ((ms.select, COUNTS), (ms.average, COUNTS), (ms.compare, [COUNTS]), (ms.stability, COUNTS)):
        with pytest.raises(ms.DataError, match=r"converge|could be fitted"):
            on_counts(verb, formula)
    with pytest.raises(ms.DataError, match="did not converge"):
        on_counts(ms.select, method="full")


@pytest.mark.parametrize(
    ("formula", "family", "cause"),
    [
        ("Reaction ~ Days + (1 | one)", "auto", "'one' has only one group"),
        ("Reaction ~ Days + (1 | row)", "auto", "'row' has a group for each row"),
        ("slow ~ Days + (1 | row)", "auto", "'row' has a group for each row"),
        ("Reaction ~ Days + (Days | pair)", "auto", r"180 random effects \(2 in each of 90 groups\) for 180 rows"),
        ("Reaction ~ Days + (1 | Subject) + (1 | copy)", "auto", "make the same groups"),
        ("first ~ Days + (1 | Subject)", "auto", "first is constant within each group of 'Subject'"),
        ("even ~ Days + (1 | Subject)", "auto", "even is constant within each group of 'Subject'"),
        ("Reaction ~ Days + (1 | Subject)", "gamma", "not for Gamma regression"),
        ("I(Reaction / 1000) ~ Days + (1 | Subject)", "beta", "not for beta regression"),
        ("Surv(Reaction, slow) ~ Days + (1 | Subject)", "auto", "not for Cox regression"),
        ("band ~ Days + (1 | Subject)", "ordinal", "Random effects are for Gaussian, binomial and count"),
        ("band ~ Days + (1 | Subject)", "multinomial", "Random effects are for Gaussian, binomial and count"),
    ],
)
def test_groups_that_cannot_be_fitted_are_refused_with_the_cause(formula, family, cause):
    row, subject = np.arange(len(SLEEP)), SLEEP["Subject"]
    data = SLEEP.assign(one="a", row=row, pair=row // 2, copy=subject, slow=SLEEP["Reaction"] > 300, even=row // 10 % 2)
    data = data.assign(first=data.groupby("Subject")["Reaction"].transform("first"), band=data["Reaction"] // 100)
    with pytest.raises(ms.ModelselError, match=cause):
        ms.select(formula, data, family=family)


def test_the_limits_on_random_effects(random, monkeypatch):
    rows = np.arange(20_000)
    data = pd.DataFrame({"y": random.normal(size=len(rows)), "a": rows % 5003, "b": rows % 5001, "x": rows % 21})
    with pytest.raises(ms.DataError, match="5,001 crossed random effects, over the limit of 5,000"):
        ms.select("y ~ x + (1 | a) + (1 | b)", data)
    with pytest.raises(ms.FormulaError, match="21 random effects, over the limit of 20"):
        ms.select("y ~ x + (factor(x) | a)", data)
    monkeypatch.setattr("modelsel.models.mixed.random_effects._MOST_ENTRIES", 50_000)
    with pytest.raises(ms.DataError, match="2 random effects on each of 20,000 rows are too many"):
        ms.select("y ~ x + (x | a)", data)


def six_groups(seed):
    """A balanced table, in which `treated` is measured on the groups and has a doubtful effect."""
    random, group = np.random.default_rng(seed), np.arange(6).repeat(8)
    treated = group % 2
    y = 1.5 * treated + random.normal(size=6)[group] + 0.3 * random.normal(size=48)
    return pd.DataFrame({"y": y, "treated": treated, "group": group})


@pytest.mark.parametrize("method", ["stepwise", "wald"])
def test_a_term_on_few_groups_is_tested_as_in_a_t_test_of_their_means(method):
    tables = list(map(six_groups, range(25)))
    means = [table.groupby("group")["y"].mean() for table in tables]
    p = np.array([stats.ttest_ind(own[::2], own[1::2]).pvalue for own in means])
    chosen = [bool(ms.select("y ~ treated + (1 | group)", table, method=method, workers=1).terms) for table in tables]
    assert (p < 0.05).any() and ((p > 0.05) & (p < 0.1)).any()  # Chi-squared tests would pass the second kind.
    assert chosen == (p < 0.05).tolist()


@pytest.mark.parametrize(("groups", "sampling", "fewest"), [(2, "bootstrap", 3), (3, "half", 4)])
def test_stability_refuses_too_few_groups_to_resample(groups, sampling, fewest):
    table = six_groups(0).assign(x=np.arange(48) % 8).query(f"group < {groups}")
    with pytest.raises(ms.DataError, match=f"whole groups, and the rows are in only {groups}.*at least {fewest}"):
        ms.stability("y ~ x + (1 | group)", table, sampling=sampling, replicates=4, workers=1)
