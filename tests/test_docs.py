"""The manual's examples run."""

import re
import shlex
from pathlib import Path

import pytest

from modelsel.cli import run

ROOT = Path(__file__).parents[1]


def examples(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(encoding="utf-8"), re.DOTALL)


@pytest.mark.parametrize(
    "page", ["README.md", *(f"docs/{name}.md" for name in ("advice", "selection", "families", "formulas", "focus"))]
)
def test_python_examples(page, registry):
    names = {}
    exec("\n".join(examples(page, "python")), names)
    assert names["ms"].__name__ == "modelsel"


def test_freedmans_paradox_comes_out_as_told():
    names = {}
    exec("\n".join(examples("docs/uncertainty.md", "python")), names)
    text = " ".join((ROOT / "docs/uncertainty.md").read_text(encoding="utf-8").split())
    assert f"AIC keeps {len(names['chosen'])} columns, and {names['naive']} of them" in text
    assert f"exclude zero for {names['honest']} of the 50" in text


@pytest.mark.parametrize("command", examples("docs/cli.md", "sh")[0].splitlines())
def test_commands(command, capsys):
    assert run(shlex.split(command)[1:]) == 0
    assert "───" in capsys.readouterr().out
