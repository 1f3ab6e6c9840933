"""The verbs on each kind of mixed model."""

import io
import json
import pickle
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from scipy import special

import modelsel as ms
from modelsel.cli import run

GROUPS, SIZE = 20, 8
TABLES = {"variances", "correlations", "r2", "group_effects"}

# Each kind's response, random terms and family.
KINDS = {
    "gaussian": ("size", "(1 | site)", "gaussian"),
    "slope": ("size", "(noise | site)", "gaussian"),
    "crossed": ("size", "(1 | site) + (1 | day)", "gaussian"),
    "binary": ("yes", "(1 | site)", "binomial"),
    "trials": ("cbind(hits, 5 - hits)", "(1 | site)", "binomial"),
    "poisson": ("visits", "(1 | site)", "poisson"),
    "negative-binomial": ("eggs", "(1 | site)", "negative-binomial"),
    "zero-inflated": ("nests", "(1 | site)", "zero-inflated-poisson"),
}


class Mixed(NamedTuple):
    response: str
    random: str
    family: str
    data: pd.DataFrame
    file: str

    def formula(self, terms="dose + noise"):
        return f"{self.response} ~ {terms} + {self.random}"

    def run(self, verb, **options):
        return verb(self.formula(), self.data, family=self.family, workers=1, **options)

    def command(self, verb, *more):
        return run([verb, self.file, self.formula(), *more, f"--family={self.family}"])


@pytest.fixture(scope="module")
def grouped_file(tmp_path_factory):
    random, rows = np.random.default_rng(5), np.arange(GROUPS * SIZE)
    dose, noise = random.standard_normal((2, len(rows)))
    eta = dose + random.standard_normal(GROUPS)[rows // SIZE]
    table = {
        "dose": 50 + 10 * dose,
        "noise": noise,
        "site": [f"s{row // SIZE}" for row in rows],
        "day": rows % SIZE,
        "size": 200 + 30 * (eta + random.standard_normal(len(rows))),
        "yes": random.binomial(1, special.expit(1.8 * eta)),
        "hits": random.binomial(5, special.expit(eta)),
        "visits": random.poisson(np.exp(1 + eta / 2)),
        "eggs": random.poisson(np.exp(2 + eta / 2) * random.gamma(4, 1 / 4, len(rows))),
        "nests": random.poisson(np.exp(2 + eta / 2)) * random.binomial(1, 0.75, len(rows)),
    }
    path = tmp_path_factory.mktemp("mixed") / "grouped.csv"
    pd.DataFrame(table).to_csv(path, index=False)
    return path


@pytest.fixture(params=KINDS)
def mixed(request, grouped_file):
    return Mixed(*KINDS[request.param], ms.read_table(grouped_file), str(grouped_file))


def said(result):
    return " ".join(str(result).split())


@pytest.mark.parametrize("method", [None, "aicc", "caic", "cv", "loo", "stepwise", "wald"])
def test_methods_find_the_real_term(mixed, method):
    assert "dose" in mixed.run(ms.select, method=method).terms


@pytest.mark.parametrize("verb", [ms.select, ms.average, ms.stability])
def test_a_result_has_prints_exports_and_pickles_its_variances(mixed, verb):
    found = mixed.run(verb, **({"replicates": 4} if verb is ms.stability else {}))
    own = ms.select(mixed.formula("dose"), mixed.data, family=mixed.family, method="full")
    pd.testing.assert_frame_equal(found.variances, own.variances, rtol=1e-3)
    assert "Variation between groups" in said(found) and "nan" not in said(found).split()
    assert ("These are of the" in said(found)) == (verb is not ms.select)
    assert set(found.tables()) >= TABLES and json.loads(json.dumps(found.to_dict()))["r2"] == found.r2.to_dict()
    copy, new = pickle.loads(pickle.dumps(found)), mixed.data.head(3)
    assert copy.predict(new).equals(found.predict(new)) and copy.group_effects.equals(found.group_effects)
    assert found.effect("dose")["estimate"].is_monotonic_increasing


@pytest.mark.parametrize("mixed", ["slope", "trials"], indirect=True)
def test_a_report_draws_the_groups_and_cites_its_methods(mixed):
    found = mixed.run(ms.average)
    labels = found.plot("groups", ax=Figure().subplots()).get_yticklabels()
    effects = found.group_effects.query("effect == 'Intercept'").sort_values("estimate", ascending=False)
    assert [label.get_text() for label in labels] == effects["level"].tolist()
    page = found.to_html()
    assert all(words in page for words in ("Group effects: site", "20 groups of site", "using lme4", "20170213"))
    assert ("Laplace" in page) == (mixed.family != "gaussian") != ("REML" in page)
    if mixed.family == "gaussian":
        assert "noise by site" in found.picture("groups", "noise by site").title


@pytest.mark.parametrize("interval", ["full", "usual"])
def test_intervals_for_new_observations_hold_most_rows(mixed, interval):
    found = mixed.run(ms.average, interval=interval)
    known = found.predict(mixed.data, observation=True)
    new = found.predict(mixed.data.drop(columns="site"), observation=True)
    assert known["estimate"].equals(found.predict(mixed.data)["estimate"])
    assert (known["se"] > found.predict(mixed.data)["se"]).all()
    if mixed.family != "binomial":  # One trial varies most at even odds, whatever is known of its group.
        assert known["se"].median() < new["se"].median()
        for limits in (known, new):
            assert 0.9 < mixed.data[mixed.response].between(limits["lower"], limits["upper"]).mean() <= 1
    gap = found.predict(mixed.data.head(2).assign(dose=[np.nan, 50]), observation=True)
    assert gap.notna().sum(axis=1).tolist() == [0, 5]


@pytest.mark.parametrize("method", ["aicc", "bic", "caic"])
def test_a_comparison_agrees_with_select_and_prefers_the_groups(mixed, method):
    formulas = [f"{mixed.response} ~ dose", mixed.formula("dose")]
    compared = ms.compare(formulas, mixed.data, family=mixed.family, method=method)
    own = ms.select(formulas[1], mixed.data, family=mixed.family, method=method, keep="dose")
    assert compared.table["model"].tolist() == formulas[::-1] and compared.n == len(mixed.data)
    assert compared.table["score"][0] == pytest.approx(own.score)
    assert ("Greven and Kneib" in said(compared)) == (method == "caic")


def test_the_conditional_aic_is_one_number_in_every_verb(mixed):
    chosen, averaged = mixed.run(ms.select, method="caic"), mixed.run(ms.average, by="caic")
    assert chosen.score == pytest.approx(chosen.caic, abs=1e-3) == averaged.caic
    for column in ("score", "weight"):
        assert averaged.table[column].tolist() == pytest.approx(chosen.table[column].tolist(), abs=1e-3)


def test_focus_is_on_a_coefficient_or_on_a_typical_group(mixed):
    full, new = mixed.run(ms.select, method="full"), mixed.data.head(2)
    estimate, se = full.coefficients.loc["dose", ["estimate", "se"]]
    assert mixed.run(ms.focus, target="dose").full == pytest.approx(estimate, abs=0.1 * se)
    found = mixed.run(ms.focus, target=new)
    expected = full.predict(new[["dose", "noise"]])["estimate"]
    assert found.estimates["full"].tolist() == pytest.approx(expected.tolist(), rel=0.01)
    assert "typical group" in said(found)


def test_every_prior_finds_the_effect(mixed):
    assert (mixed.run(ms.compare_priors).inclusion.loc["dose"] > 0.99).all()


def test_the_commands_print_export_and_predict(mixed, capsys, tmp_path):
    assert mixed.command("average", "--json", "--export", f"group_effects={tmp_path / 'effects.csv'}") == 0
    assert set(json.loads(capsys.readouterr().out)) >= TABLES
    assert pd.read_csv(tmp_path / "effects.csv").query("group == 'site'")["level"].nunique() == GROUPS
    assert mixed.command("select", "--method=caic", "--predict", mixed.file) == 0
    expected = mixed.run(ms.select, method="caic").predict(mixed.data)["estimate"].tolist()
    assert pd.read_csv(io.StringIO(capsys.readouterr().out))["estimate"].tolist() == pytest.approx(expected)
    assert mixed.command("compare", f"{mixed.response} ~ dose", "--json") == 0
    assert json.loads(capsys.readouterr().out)["table"][0]["model"] == mixed.formula()
    assert mixed.command("stability", "--replicates=2", "--sampling=half", "--method=cv") == 0
    assert "Variation between groups" in capsys.readouterr().out


@pytest.mark.parametrize("mixed", ["gaussian"], indirect=True)
def test_what_would_ignore_the_groups_is_refused_or_says_so(mixed):
    for verb in (ms.evidence, ms.complexity, ms.rjmcmc):
        with pytest.raises(ms.OptionError, match=r"cannot have random terms, such as \(1 \| site\)"):
            verb(mixed.formula(), mixed.data)
    with pytest.raises(ms.OptionError, match="cannot have random terms"):
        ms.compare_evidence(["size ~ dose", mixed.formula()], mixed.data)
    for method in ("lasso", "ridge", "boosting", "blend", "tic", "cp"):
        with pytest.raises(ms.OptionError, match="Gaussian mixed model does not have"):
            mixed.run(ms.select, method=method)
    with pytest.raises(ms.OptionError, match="residual sum of squares"):
        ms.compare(["size ~ dose", mixed.formula()], mixed.data, method="cp")
    with pytest.raises(ms.OptionError, match="holds out whole groups"):
        ms.compare(["size ~ dose", mixed.formula()], mixed.data, method="cv")
    assert "not told of the random effects" in said(mixed.run(ms.select, method=lambda sample: ["dose"]))
