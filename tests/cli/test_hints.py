import html
import json
from pathlib import Path

import pandas as pd
import pytest

import modelsel as ms
from modelsel.cli import run
from modelsel.cli.app import hints_for

TOO_MANY = "There are too many models. Use search='auto', which can prove the best, or set max_terms."
BUDGET = "The budget ran out (see effort); effort raises it. Keep fewer terms, or keep the strong ones."


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run(["--version"])  # The commands join the application.


def printed(capsys, *arguments):
    capsys.readouterr()
    run(arguments)
    return " ".join("".join(capsys.readouterr()).split())


@pytest.mark.parametrize(
    ("command", "message", "expected"),
    [
        (
            "select",
            TOO_MANY,
            "There are too many models. Use --search auto, which can prove the best, or set --max-terms.",
        ),
        ("advise", TOO_MANY, "There are too many models. Use --max-terms."),
        ("compare", TOO_MANY, "There are too many models."),
        ("select", BUDGET, BUDGET.replace("effort", "--effort")),
        ("compare", BUDGET, "The budget ran out. Keep fewer terms, or keep the strong ones."),
        ("advise", "Hm. Consider family='poisson' or by='g'.", "Hm. Consider --family poisson."),
        ("stability", "It has none, so give the dispersion.", "It has none."),
        ("average", "prior_size needs model_prior='a' or 'b'.", "--prior-size needs --model-prior a or b."),
        (
            "evidence",
            "Set standardise=False, or use compare_evidence.",
            "Set --no-standardise, or use compare-evidence.",
        ),
        (
            "advise",
            "Use shrunken=True, effects=(1, 3) or keep=['a b'].",
            "Use --shrunken, --effects 1 3 or --keep 'a b'.",
        ),
        ("select", "exclude takes groups, such as [('a', 'b')].", "--exclude takes groups, such as a,b."),
        ("study", "It is wrong. For several values, use Scenario.grid.", "It is wrong."),
        ("study", "No. Choose from: miss, false_term.", "No. Choose from: --miss, --false-term."),
        ("study", "No. Choose from: predict, estimate, max_terms.", None),
        ("select", "As a fixed method it is penalty=2.5.", None),
        ("select", "factor(x) cannot be computed: levels must list every value.", None),
        ("select", "It has 'see max_terms', `max_terms`, g[max_terms] and max_terms.csv.", None),
    ],
)
def test_a_hint_takes_the_commands_syntax(command, message, expected):
    assert hints_for([command]).reword(message) == (expected or message)


def test_notes_are_reworded_wherever_they_appear(capsys):
    command = ["select", "example:quine", "Days ~ Eth", "--report", "report.html"]
    assert "--family negative-binomial" in printed(capsys, *command)
    assert "--family negative-binomial" in " ".join(json.loads(printed(capsys, *command, "--json"))["notes"])
    page = html.unescape(Path("report.html").read_text(encoding="utf-8"))
    assert "--family negative-binomial" in page
    assert "family='" not in page
    assert "family='negative-binomial'" in " ".join(ms.select("Days ~ Eth", ms.example("quine")).notes)


def test_errors_name_flags(capsys):
    assert "--max-terms must be" in printed(capsys, "select", "example:cement", "y ~ .", "--max-terms=-1")
    assert "--false-alarm must be" in printed(capsys, "study", "--false-alarm=-1")
    assert "--effect-size does not" in printed(capsys, "study", "example:karhunen", "--effect-size", "1")


@pytest.mark.parametrize("file", ["table.csv", "table.parquet"])
def test_a_users_names_and_levels_stay(capsys, birthwt, file):
    table = birthwt.rename(columns={"lwt": "max_terms", "ht": "effort", "ui": "sample_size", "age": "family"})
    table["race"] = table["race"].map({"white": "prior_size", "black": "link='probit'", "other": "see effort"})
    table.to_csv("table.csv", index=False)
    table.to_parquet("table.parquet")
    table, formula = ms.read_table(file), "low ~ max_terms + effort + sample_size + family"
    assert printed(capsys, "select", file, formula) == " ".join(str(ms.select(formula, table)).split())
    for formula in ("race ~ .", "low ~ max_term"):
        with pytest.raises(ms.ModelselError) as error:
            ms.select(formula, table, family="binomial")
        assert printed(capsys, "select", file, formula, "--family", "binomial") == f"modelsel: error: {error.value}"
    assert "Consider --family " in printed(capsys, "select", file, "ftv ~ family")


def test_the_columns_of_other_files_stay(capsys):
    pd.DataFrame({"max_terms": [1], "header_row": [2]}).to_csv("rows.csv", index=False)
    for command in (["select", "--predict"], ["focus", "--target"]):
        assert "max_terms, header_row" in printed(
            capsys, command[0], "example:cement", "y ~ x1", command[1], "rows.csv"
        )


def test_a_study_files_mistakes_are_told_in_its_keys(capsys):
    Path("plan.toml").write_text("[scenario]\neffect_sise = 1\n")
    assert "Did you mean 'effect_size'?" in printed(capsys, "study", "plan.toml")
    Path("plan.toml").write_text("[scenario]\n")
    assert "--max-terms must be" in printed(capsys, "study", "plan.toml", "--max-terms=-1")


@pytest.mark.parametrize(
    ("formula", "family"),
    [("y ~ log(x)", "gaussian"), ("n ~ x", "poisson"), ("n ~ x", "zero-inflated-poisson"), ("y ~ x", "beta")],
)
def test_a_message_counts_a_files_rows_from_one(capsys, formula, family):
    table = pd.DataFrame({"y": [0.2, 0.4, 0, 0.5, 0.3], "n": [0, 2, -1, 4, 1], "x": [1, 2, 0, 4, 3]})
    table.to_csv("plain.csv", index=False)
    table.set_axis([11, 12, 13, 14, 15]).to_csv("labelled.csv")
    assert "in row 3 of the table" in printed(capsys, "select", "plain.csv", formula, "--family", family)
    assert "in the row labelled 13" in printed(capsys, "select", "labelled.csv", formula, "--family", family)
    with pytest.raises(ms.DataError, match="in the row labelled 2"):
        ms.select(formula, table, family=family)


def test_new_rows_are_counted_from_one_beside_a_table_with_labels(capsys):
    ms.example("birthwt").rename(index="m{}".format).to_csv("births.csv")
    Path("new.csv").write_text("race,age\nwhite,20\nasian,30\n")
    said = printed(capsys, "select", "births.csv", "low ~ race", "--method", "full", "--predict", "new.csv")
    assert "'asian' in row 2 of the table" in said
