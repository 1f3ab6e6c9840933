"""`report`: its choices, its command and its page."""

import json
import re

import pytest

import modelsel as ms
from modelsel.cli import run

QUICK = {"replicates": 1, "workers": 1}


def with_gaps(table, column, count):
    return table.assign(**{column: table[column].mask(table.index % (len(table) // count) == 0)})


def test_gaps_are_imputed_only_if_they_cost_many_rows(birthwt):
    formula = "low ~ lwt + smoke"
    few, many = (with_gaps(birthwt, "lwt", count) for count in (4, 40))
    assert ms.report(formula, few, **QUICK).imputations == 0
    assert ms.report(formula, with_gaps(birthwt, "low", 40), **QUICK).imputations == 0
    assert ms.report(formula, many, impute=0, **QUICK).selection.n == many["lwt"].count()
    found = ms.report(formula, many, **QUICK)
    assert (found.imputations, found.selection.n) == (20, 189)
    assert found.columns["missing"].to_dict() == {"low": 0, "lwt": many["lwt"].isna().sum(), "smoke": 0}


def test_curves_are_offered_where_there_is_room():
    pima = ms.report("type ~ glu + age", ms.example("pima"), **QUICK)
    assert "The effect of age is curved." in pima.account().verdict
    assert not ms.report("type ~ glu + age", ms.example("pima"), curves=False, **QUICK).curves
    cars = ms.report("mpg ~ .", ms.example("mtcars"), **QUICK)
    assert not cars.curves and "No curves were offered" in str(cars)


def test_groups_are_kept_whole():
    found = ms.report("Reaction ~ Days + (1 | Subject)", ms.example("sleepstudy"), **QUICK)
    assert "Days" in found.selection.terms and "Change in Reaction (95% CI)" in found.journal.table.header
    assert "of whole clusters" in " ".join(str(found).split()) and "Variation between groups" in str(found)


def test_too_few_groups_to_validate_still_give_a_report(birthwt):
    found = ms.report("lwt ~ age + (1 | race)", birthwt, **QUICK)
    assert found.validation is None and "could not be validated" in str(found)


def test_the_command_writes_the_page_and_the_table(tmp_path, capsys):
    page, table = tmp_path / "report.html", tmp_path / "table.tex"
    words = ["report", "example:veteran", "Surv(time, status) ~ .", "--replicates", "1"]
    assert run([*words, "--output", str(page), "--export", str(table), "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["journal"][0]["term"] == "trt"
    html = page.read_text(encoding="utf-8")
    headings = ["The data", "Effects", "How sure the choice is", "Checks of fit", "How well it predicts"]
    assert re.findall(r"<h2[^>]*>(.*)</h2>", html) == [*headings, "Assumptions", "Methods"]
    assert re.findall(r"<b>Figure (\d)", html) == list("1234") and html.count("<svg") == 4
    assert "fails the check of proportional hazards" in html and r"\quad adeno & 27 & 26" in table.read_text()
    assert run([*words, "--output", str(page), "--report", str(tmp_path / "other.html")]) == 2


def test_bad_input_is_refused(birthwt):
    with pytest.raises(ms.FormulaError, match="no column 'weight'"):
        ms.report("low ~ weight", birthwt)
    with pytest.raises(ms.OptionError, match="level"):
        ms.report("low ~ .", birthwt, level=2)


@pytest.mark.parametrize("options", [{"method": "full"}, {"keep": "."}])
def test_a_specified_model_gets_no_curves_unasked(options):
    found = ms.report("type ~ glu + age", ms.example("pima"), **options, **QUICK)
    assert found.selection.terms == ("glu", "age") and "linearity" in found.checks.index
    verdict = ms.report("type ~ glu + age", ms.example("pima"), curves=True, **options, **QUICK).account().verdict
    assert "given a curve for glu and age" in verdict and "curved" not in verdict


def test_the_methods_of_a_full_model_claim_no_selection(birthwt):
    methods = ms.report("low ~ lwt + smoke", birthwt, method="full", **QUICK).account().methods
    assert "No terms were selected" in methods and "ignore the selection" not in methods


def test_the_columns_include_strata_and_rare_levels():
    data = with_gaps(ms.example("pbc"), "sex", 4).assign(rare=lambda table: table.index == 1)
    columns = ms.report("Surv(time, status == 2) ~ age + rare + strata(sex)", data, curves=False, **QUICK).columns
    assert columns.loc["sex", "missing"] == data["sex"].isna().sum()
    assert "<1%" in columns.loc["rare", "summary"]


def test_completed_tables_are_not_called_free_of_gaps(birthwt):
    gappy = with_gaps(birthwt, "lwt", 20)
    completed = [gappy.fillna({"lwt": value}) for value in (110, 140)]
    assert "has a gap" not in ms.report("low ~ lwt", completed, curves=False, **QUICK).blocks()[2].text
    assert "has a gap" in ms.report("low ~ lwt", birthwt, curves=False, **QUICK).blocks()[2].text
