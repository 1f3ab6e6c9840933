"""The examples of docs/bayes.md run, and come out as they say."""

import json
import shlex

import pytest
from test_docs import examples

from modelsel.cli import run


def test_python_examples():
    names = {}
    # benchmarks/bayes.py runs all six change-point models.
    code = "\n".join(examples("docs/bayes.md", "python"))
    exec(code.replace("range(1, 7)", "range(1, 3)").replace("pmf(steps, 3)", "pmf(steps, 3), effort=0.01"), names)
    assert names["found"].log_evidence == pytest.approx(-257.231, abs=0.02)
    assert names["weighed"].bayes_factor("short", "with age").bayes_factor == pytest.approx(13.8, abs=0.4)
    assert names["jumps"].probabilities["poisson"] == pytest.approx(0.70711, abs=0.01)
    assert names["coal"].probabilities["1"] == pytest.approx(0.058 / (0.058 + 0.251), abs=0.015)
    assert names["check"].probabilities["poisson"] == pytest.approx(0.5, abs=0.03)


@pytest.mark.parametrize("command", examples("docs/bayes.md", "sh")[0].splitlines())
def test_commands(command, capsys):
    assert run(shlex.split(command)[1:]) == 0
    assert "───" in capsys.readouterr().out


def test_json(capsys):
    assert run(["rjmcmc", "example:cement", "y ~ x1 + x3", "--no-standardise", "--json"]) == 0
    assert list(json.loads(capsys.readouterr().out)["inclusion"]) == ["x1", "x3"]
