"""The manual's examples run."""

import re
import shlex
from pathlib import Path

import pytest

import modelsel as ms
from modelsel.cli import run
from modelsel.cli.app import app

ROOT = Path(__file__).parents[1]


def examples(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(encoding="utf-8"), re.DOTALL)


@pytest.mark.parametrize(
    "page",
    [
        "README.md",
        *(
            f"docs/{name}.md"
            for name in (
                "advice",
                "estimating",
                "losses",
                "simulation",
                "methods",
                "comparing",
                "own-method",
                "uncertainty",
                "weights",
                "checks",
                "posterior",
                "selection",
                "families",
                "formulas",
                "curves",
                "focus",
                "calibrated",
                "sklearn",
                "from-r",
                "models",
                "mixed",
                "survival",
                "missing",
                "clusters",
                "checks",
                "own-model",
            )
        ),
    ],
)
def test_python_examples(page, registry):
    names = {}
    exec("\n".join(examples(page, "python")), names)
    assert names["ms"].__name__ == "modelsel"


def test_the_examples_of_reports_write_their_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "agg")
    exec("\n".join(examples("docs/reports.md", "python")), {})
    for command in examples("docs/reports.md", "sh")[0].splitlines():
        assert run(shlex.split(command)[1:]) == 0
    named = re.findall(r"\w+\.(?:html|png|pdf|csv|tex)\b", "".join(examples("docs/reports.md", "(?:python|sh)")))
    assert {file.name for file in tmp_path.iterdir()} == set(named)


def test_the_examples_of_studies_fill_a_store(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("plan.toml").write_text(examples("docs/stores.md", "toml")[0])
    for command in examples("docs/stores.md", "sh")[0].splitlines():
        assert run(shlex.split(command)[1:]) == 0
    names = {}
    exec("\n".join(examples("docs/studies.md", "python") + examples("docs/stores.md", "python")), names)
    assert names["store"].methods == ("aic", "bic", "lasso", "none", "bicc")


def test_the_example_of_files_reads_them(tmp_path, monkeypatch, birthwt):
    monkeypatch.chdir(tmp_path)
    birthwt.to_csv("study.csv", index=False)
    birthwt.to_excel("study.xlsx", sheet_name="visit 2", index=False)
    names = {}
    exec("\n".join(examples("docs/data.md", "python")), names)
    assert names["data"].equals(birthwt)


def test_the_tutorial_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "agg")
    exec("\n".join(examples("docs/tutorial.md", "python")), {})
    assert {file.name for file in tmp_path.iterdir()} == {"advice.html", "weight.png"}


def test_the_tutorial_on_sites_prints_what_it_shows(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "agg")
    monkeypatch.setenv("COLUMNS", "100")
    page = "docs/mixed-tutorial.md"
    exec("\n".join(examples(page, "python")), {})
    printed = capsys.readouterr().out
    assert [shown for shown in examples(page, "text") if shown not in printed] == []
    assert {file.name for file in tmp_path.iterdir()} == {"sites.png", "aicc.csv", "effects.tex", "salamanders.html"}
    assert run(shlex.split(examples(page, "sh")[0])[1:]) == 0


def test_the_clinical_tutorial_prints_what_it_shows(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "100")
    page = "docs/clinical-tutorial.md"
    exec("\n".join(examples(page, "python")), {})
    printed = capsys.readouterr().out
    assert [shown for shown in examples(page, "text") if shown not in printed] == []
    assert {file.name for file in tmp_path.iterdir()} == {"pbc.csv", "pbc.html", "effects.tex"}


def test_the_reference_lists_every_public_name_and_command():
    text = (ROOT / "docs/reference.md").read_text(encoding="utf-8")
    run(["--version"])
    commands = [f"modelsel {name}" for name in app if not name.startswith("-")]
    assert [name for name in (*ms.__all__, *commands) if not re.search(rf"`{name}\b", text)] == []


def test_the_site_shows_the_help_of_every_public_name():
    shown = re.findall(r"(?m)^\.\. auto\w+:: (\w+)$", (ROOT / "docs/api.md").read_text(encoding="utf-8"))
    assert sorted(shown) == sorted(ms.__all__)


def test_the_readme_leads_to_every_page():
    text = (ROOT / "README.md").read_text(encoding="utf-8")
    assert [page.name for page in ROOT.glob("docs/*.md") if f"(docs/{page.name})" not in text] == ["index.md"]


def test_links_lead_to_pages_and_headings():
    for page in [ROOT / "README.md", ROOT / "CHANGELOG.md", *ROOT.glob("docs/*.md")]:
        for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
            target = page.parent / file if file else page
            assert target.exists(), (page.name, file)
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE) if anchor else [""]
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings], (
                page.name,
                anchor,
            )


def test_freedmans_paradox_comes_out_as_told():
    names = {}
    exec("\n".join(examples("docs/intervals.md", "python")), names)
    text = " ".join((ROOT / "docs/intervals.md").read_text(encoding="utf-8").split())
    assert f"AIC keeps {len(names['chosen'])} columns, and {names['naive']} of them" in text
    assert f"exclude zero for {names['honest']} of the 50" in text


@pytest.mark.parametrize("command", examples("docs/cli.md", "sh")[0].splitlines())
def test_commands(command, capsys):
    assert run(shlex.split(command)[1:]) == 0
    assert "───" in capsys.readouterr().out
