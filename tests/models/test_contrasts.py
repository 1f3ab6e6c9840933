import numpy as np
import pytest
import statsmodels.formula.api as smf
from scipy import optimize
from support import correlated

import modelsel as ms
from modelsel.models.adjusted import adjust
from modelsel.models.contrasts import contrasts
from modelsel.models.regression import build_regression


def finding(formula, data, **options):
    return ms.advise(formula, data, replicates=2, **options).finding


def test_odds_ratios_are_the_full_models_in_round_steps(birthwt):
    table = finding("low ~ .", birthwt, level=0.9)
    full = smf.logit("low ~ age + lwt + race + smoke + ptl + ht + ui + ftv", birthwt).fit(disp=0)
    for column, comparison, step in [
        ("lwt", "+10", 10),
        ("smoke", "1 vs 0", 1),
        ("race[T.black]", "black vs white", 1),
    ]:
        expected = np.exp(step * np.array([full.params[column], *full.conf_int(0.1).loc[column]]))
        assert table.loc[column, "comparison"] == comparison
        assert table.loc[column, ["estimate", "lower", "upper"]].tolist() == pytest.approx(expected, rel=1e-4)


def test_a_logarithm_is_read_by_doubling(random):
    x = random.lognormal(size=50)
    row = finding("y ~ log(x)", {"x": x, "y": 3 * np.log2(x) + 0.01 * random.normal(size=50)}).iloc[0]
    assert (row["comparison"], row["estimate"]) == ("doubling", pytest.approx(3, abs=0.01))


def test_a_term_in_an_interaction_has_its_average_effect_and_not_that_at_zero(random):
    data = correlated(random, 4000, 2, 0) + 50
    data["y"] = data.x1 * data.x2 + random.normal(size=4000)
    additive = smf.ols("y ~ x1 + x2", data).fit().params
    table = finding("y ~ x1 * x2", data)
    assert table.loc[["x1", "x2"], "estimate"].tolist() == pytest.approx(additive[1:].tolist(), rel=1e-6)
    assert table.loc["x1:x2", "estimate"] == pytest.approx(1, abs=0.05)


def test_a_term_that_a_forced_one_makes_redundant_is_not_estimable(birthwt):
    advice = ms.advise("low ~ lwt + kilos + ht", birthwt.assign(kilos=birthwt["lwt"] / 2.2), keep="lwt", replicates=2)
    assert advice.finding.loc["kilos", ["probability", "reported"]].tolist() == [0, False]
    assert "not estimable" in str(advice)


def test_a_separating_term_has_the_limits_of_the_profile_likelihood():
    data = {"x": [1] * 8 + [0] * 40, "y": [1] * 8 + [1, 0, 0, 0] * 10}
    advice = ms.advise("y ~ x", data, replicates=2)

    def deviance(slope):
        def at(intercept):
            return (
                8 * np.logaddexp(0, -intercept - slope)
                + 10 * np.logaddexp(0, -intercept)
                + 30 * np.logaddexp(0, intercept)
            )

        return 2 * optimize.minimize_scalar(at).fun

    lower = optimize.brentq(lambda slope: deviance(slope) - deviance(40) - 3.841459, 0, 10)
    assert advice.finding.loc["x", ["lower", "upper"]].tolist() == pytest.approx([np.exp(lower), np.inf], rel=1e-3)
    assert [label.get_text() for label in advice.picture("finding").figure().axes[0].get_yticklabels()] == ["x, 1 vs 0"]


@pytest.mark.parametrize("formula", ["y ~ x", "y ~ x + z"])
def test_profile_limits_of_another_class_are_those_of_its_glm(formula, random):
    """A proportional odds model with hardly any weight on a third level is a logistic regression."""
    data = {"x": [1] * 8 + [0] * 41, "y": [2] * 8 + [2, 1, 1, 1] * 10 + [0], "z": random.normal(size=49)}
    data["w"] = [1] * 48 + [1e-5]
    limits = []
    for table, family in ((data, "ordinal"), (data | {"y": np.array(data["y"]) // 2}, "binomial")):
        regression = build_regression(formula, table, family=family, weights="w")
        limits.append(contrasts(regression, [0], adjust(regression.problem), 0.95, ["x"]).loc["x", ["lower", "upper"]])
    assert limits[0].tolist() == pytest.approx([limits[1]["lower"], np.inf], abs=5e-3)


def test_profile_limits_lie_on_both_sides_of_an_estimate_that_fits_far_worse_than_the_separating_ones():
    x = np.random.default_rng(0).normal(size=(200, 12))
    data = {f"x{j}": column for j, column in enumerate(x.T)} | {"y": (x.sum(axis=1) > 0).astype(int)}
    regression = build_regression("y ~ .", data)
    table = contrasts(regression, range(12), adjust(regression.problem), 0.95, regression.design.names)
    assert (table["lower"] < table["estimate"] - table["se"] / 2).all()
    assert (table["upper"] == np.inf).all()


def test_a_column_and_its_square_have_no_effects_of_their_own(birthwt):
    formula = "low ~ age + I(age^2) + log(lwt) + ftv + I(ftv > 1)"
    finding = ms.advise(formula, birthwt, methods=["bic"], replicates=2).finding.set_index("term")
    assert finding["comparison"][["age", "I(age^2)"]].tolist() == ["part of a curve"] * 2
    assert finding["comparison"][["log(lwt)", "ftv"]].tolist() == ["doubling", "+1"]
