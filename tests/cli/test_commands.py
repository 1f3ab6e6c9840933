import json
import os
import signal
import subprocess
import sys

import pytest

import modelsel as ms
from modelsel.cli import run

COMMAND = [sys.executable, "-m", "modelsel"]


def output(capsys, *arguments):
    assert run([str(argument) for argument in arguments]) == 0
    return capsys.readouterr().out


def test_select_prints_what_the_library_returns(capsys, birthwt):
    formula = "low ~ poly(age, 2) + lwt + smoke + ht"
    printed = output(
        capsys,
        "select",
        "example:birthwt",
        formula,
        "--method",
        "aicc",
        "--keep",
        "poly(age, 2),smoke",
        "--json",
    )
    assert json.loads(printed) == ms.select(formula, birthwt, method="aicc", keep=["age", "smoke"]).to_dict()


def test_advise_and_study_print_what_the_library_returns(capsys, birthwt):
    printed = output(
        capsys,
        "advise",
        "example:birthwt",
        "low ~ .",
        "--replicates",
        30,
        "--false-alarm",
        5,
        "--effects",
        1,
        2,
        "--json",
    )
    assert (
        json.loads(printed)
        == ms.advise("low ~ .", birthwt, replicates=30, loss="identify-cautious", effects=(1, 2)).to_dict()
    )
    printed = output(
        capsys,
        "study",
        "--n",
        50,
        "--correlation",
        -0.5,
        "--methods",
        "aic",
        "bic",
        "--replicates",
        30,
        "--json",
    )
    assert (
        json.loads(printed)
        == ms.study(ms.Scenario(n=50, correlation=-0.5), methods=["aic", "bic"], replicates=30).to_dict()
    )


def test_names_stay_text(capsys, tmp_path, birthwt):
    names = {"lwt": "[bold]a[/]", "ht": "<img src=x>\x1b[2J"}
    birthwt.rename(columns=names).to_csv(tmp_path / "names.csv", index=False)
    printed = output(capsys, "select", tmp_path / "names.csv", "low ~ .")
    assert r"low ~ [bold]a[/] + <img src=x>\x1b[2J" in printed
    assert "<img" not in ms.select("low ~ .", tmp_path / "names.csv")._repr_html_()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["select", "absent.csv", "y ~ ."], "absent.csv"),
        (["advise", "example:birthwt", "lo ~ ."], "'low'"),
        (["select", "example:birthwt", "low ~ .", "--top", "many"], "--top"),
        (["study", "--prior", "2"], "prior"),
        (["choose"], "choose"),
    ],
)
def test_bad_input_is_one_message_and_status_two(capsys, arguments, cause):
    assert run(arguments) == 2
    out, err = capsys.readouterr()
    assert out == ""
    assert len(err.splitlines()) == 1
    assert cause in err


def test_help_loads_no_numerical_library():
    done = subprocess.run(
        [sys.executable, "-X", "importtime", *COMMAND[1:], "advise", "--help"], capture_output=True, text=True
    )
    assert "--false-alarm" in done.stdout
    assert " numpy" not in done.stderr


@pytest.mark.skipif(os.name == "nt", reason="needs POSIX signals")
def test_a_first_run_says_that_it_is_compiling_and_answers_ctrl_c(tmp_path):
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    with subprocess.Popen(
        [*COMMAND, "study"],
        stderr=subprocess.PIPE,
        text=True,
        env=environment,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        assert "compiling" in process.stderr.readline()
        process.send_signal(signal.SIGINT)
        assert process.stderr.read() == "modelsel: interrupted\n"
        assert process.wait() == 130
