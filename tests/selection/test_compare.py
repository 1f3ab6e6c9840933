import json

import numpy as np
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from support import load

import modelsel as ms
from modelsel.cli import run


def test_the_table_on_the_cement_data():
    formulas = ["y ~ x1 + x4", "y ~ x1 + x2 + x3", "y ~ x1 + x2", "y ~ x4"]
    table = ms.compare(formulas, ms.example("cement"), method="aicc").table
    assert list(table["model"]) == [formulas[i] for i in (2, 1, 0, 3)]
    assert list(table["score"][:3]) == pytest.approx([69.312, 72.475, 72.634], abs=1e-3)
    assert list(table["weight"][:3]) == pytest.approx(np.array([0.5657, 0.1164, 0.1075]) / 0.7896, abs=2e-4)
    assert table["evidence_ratio"][1] == pytest.approx(0.5657 / 0.1164, rel=1e-3)
    assert list(table["confidence_set"]) == [True, True, True, False]


def test_an_idle_parameter_is_flagged(birthwt):
    comparison = ms.compare(
        {"base": "low ~ lwt + ht", "padded": "low ~ ht + ftv + lwt", "more": "low ~ lwt + ht + ptl"},
        birthwt,
        method="bic",
    )
    assert dict(zip(comparison.table["model"], comparison.table["idle"], strict=True)) == {
        "base": "",
        "more": "",
        "padded": "base",
    }
    assert "padded is close only because" in str(comparison)


def test_formulas_share_their_rows(birthwt):
    gappy = birthwt.assign(age=birthwt.age.where(birthwt.index >= 5))
    comparison = ms.compare(["low ~ age", "low ~ lwt"], gappy)
    assert comparison.n == 184
    assert comparison.table.equals(ms.compare(["low ~ age", "low ~ lwt"], birthwt[5:]).table)


@pytest.mark.parametrize(
    ("table", "formula", "family", "fit"),
    [
        ("cement", "y ~ x1 + x2", "gaussian", lambda f, d: smf.ols(f, d).fit()),
        ("cement", "y ~ x1 + x2", "gaussian", lambda f, d: smf.glm(f, d).fit()),
        (
            "cement",
            "y ~ x1",
            "gamma",
            lambda f, d: smf.glm(f, d, family=sm.families.Gamma(sm.families.links.Log())).fit(),
        ),
        ("quine", "Days ~ Eth", "poisson", lambda f, d: smf.glm(f, d, family=sm.families.Poisson()).fit(scale="X2")),
        (
            "esoph",
            "cbind(ncases, ncontrols) ~ alcgp",
            "binomial",
            lambda f, d: smf.glm(
                "I(ncases / (ncases + ncontrols)) ~ alcgp",
                d,
                family=sm.families.Binomial(),
                var_weights=d.ncases + d.ncontrols,
            ).fit(),
        ),
        ("birthwt", "low ~ race + lwt", "binomial", lambda f, d: smf.logit(f, d).fit(disp=0)),
        ("quine", "Days ~ Eth", "negative-binomial", lambda f, d: smf.negativebinomial(f, d).fit(disp=0)),
        (
            "esoph",
            "cbind(ncases, ncontrols) ~ alcgp",
            "binomial",
            lambda f, d: smf.glm("ncases + ncontrols ~ alcgp", d, family=sm.families.Binomial()).fit(),
        ),
    ],
)
def test_statsmodels_fits_score_as_their_formulas_do(table, formula, family, fit):
    data = load(table)
    both = ms.compare([formula, fit(formula, data)], data, family=family, method="bic").table
    assert both["k"].nunique() == 1
    assert both["delta"].max() < 1e-5


def test_families_and_a_shared_dispersion():
    data = ms.example("quine")
    assert (
        "negative binomial"
        in ms.compare(["Days ~ Eth"] * 2, data, family=["poisson", "negative-binomial"]).table["model"][0]
    )
    table = ms.compare(["Days ~ .", "Days ~ Eth + Age + Lrn"], data, family="poisson", method="qaic").table
    every = ms.select("Days ~ .", data, family="poisson", method="qaic").table.set_index("terms")["score"].to_dict()
    assert list(table["score"]) == pytest.approx([every["Eth", "Age", "Lrn"], every["Eth", "Sex", "Age", "Lrn"]])


def test_models_of_different_data_are_refused():
    data = ms.example("cement")
    with pytest.raises(ms.DataError, match=r"responses differ \(y and log\(y\)\)"):
        ms.compare(["y ~ x1", "log(y) ~ x1"], data)
    with pytest.raises(ms.DataError, match="different rows"):
        ms.compare([smf.ols("y ~ x1", data[1:]).fit(), smf.ols("y ~ x2", data[:-1]).fit()])
    with pytest.raises(ms.DataError, match="density"):
        ms.compare(["x1 ~ x2", "x1 ~ x2"], data, family=["gaussian", "poisson"])
    with pytest.raises(ms.OptionError, match="not RLM"):
        ms.compare([smf.rlm("y ~ x1", data).fit()])


def test_the_command(capsys, birthwt):
    assert run(["compare", "example:birthwt", "low ~ age", "low ~ lwt", "--link", "probit", "--json"]) == 0
    assert (
        json.loads(capsys.readouterr().out) == ms.compare(["low ~ age", "low ~ lwt"], birthwt, link="probit").to_dict()
    )
