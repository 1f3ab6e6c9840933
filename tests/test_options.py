import inspect
import re

import numpy as np
import pandas as pd
import pytest

import modelsel as ms
from modelsel.cli import run
from modelsel.cli.app import app
from modelsel.models.classes import CLASSES
from modelsel.models.regression import ModelOptions
from modelsel.shared_options import SHARED

FORMULA = "low ~ lwt + ht"
ODD = {"an array": np.array([1, 2]), "a series": pd.Series(["a", "b"]), "a gap": pd.NA, "an object": object()}
odd_values = pytest.mark.parametrize("value", ODD.values(), ids=list(ODD))

OPTIONS = {
    "select": ["search", "top", "effort", "dispersion", "seed", "workers", "link", "weights", "max_terms"],
    "average": ["search", "precision", "interval", "level"],
    "stability": ["sampling", "replicates"],
    "evidence": ["method", "standardise", "keep", "max_terms", "max_correlation"],
    "complexity": ["information"],
    "rjmcmc": ["prior_only", "chains"],
}


@odd_values
@pytest.mark.parametrize(("verb", "option"), [(verb, option) for verb in OPTIONS for option in OPTIONS[verb]])
def test_a_verb_names_the_option_that_has_an_odd_value(birthwt, verb, option, value):
    with pytest.raises(ms.OptionError, match=option):
        getattr(ms, verb)(FORMULA, birthwt, **{option: value})


@odd_values
@pytest.mark.parametrize("option", ["separator", "decimal", "encoding", "header_row", "sheet"])
def test_so_does_the_reader(option, value):
    with pytest.raises(ms.OptionError, match=option):
        ms.read_table("example:birthwt", **{option: value})


@odd_values
def test_so_do_a_study_and_its_result(value, tmp_path):
    scenario, small = ms.Scenario(n=20, covariates=2), {"methods": "bic", "replicates": 10}
    with pytest.raises(ms.OptionError, match="prediction"):
        ms.study(scenario, prediction=value, **small)
    result = ms.study(scenario, store=tmp_path / "runs.sqlite", **small)
    for rank in (result.rank, ms.Store(tmp_path / "runs.sqlite").study):
        with pytest.raises(ms.OptionError, match="loss"):
            rank(value)


def test_an_array_of_no_dimensions_is_not_taken_for_a_list(birthwt):
    with pytest.raises(ms.OptionError, match="prior_sd"):
        ms.evidence(FORMULA, birthwt, prior_sd=np.array(2))


def test_an_integer_too_large_for_a_float_is_refused():
    with pytest.raises(ms.OptionError, match="miss"):
        ms.Loss(miss=10**400)


def commands():
    run(["--version"])  # The commands join the application on its first run.
    return {name: verb for name in app if (verb := getattr(ms, name.replace("-", "_"), None))}


def test_a_commands_defaults_are_those_of_its_verb():
    """None leaves an option to the verb."""
    for name, verb in commands().items():
        ours, theirs = (inspect.signature(function).parameters for function in (app[name].default_command, verb))
        for option in ours.keys() & theirs.keys() - {"shared"}:
            assert ours[option].default in (None, theirs[option].default), (name, option)


def test_shared_options_have_one_default_and_are_in_each_verbs_help():
    for name, verb in commands().items():
        parameters = {p.name: p for p in inspect.signature(verb).parameters.values() if p.kind != p.VAR_KEYWORD}
        for option in SHARED.keys() & parameters.keys():
            assert re.search(rf"^\s*{option} :", verb.__doc__, re.MULTILINE), (name, option)
            if SHARED[option].default is not None:
                assert parameters[option].default in (None, SHARED[option].default), (name, option)
    assert ModelOptions.__annotations__.keys() <= SHARED.keys()
    assert all(f"\n{option} :" in ms.average.__doc__ for option in ModelOptions.__annotations__)
    assert all(name in SHARED["family"].help for name in CLASSES)


def test_a_commands_help_is_that_of_its_verb_and_the_shared_options(capsys):
    assert run(["select", "--help"]) == 0
    text = " ".join(capsys.readouterr().out.replace("│", " ").split())
    for words in ("How many models the table shows. [default: 10]", SHARED["workers"].help, SHARED["keep"].help):
        assert words in text
