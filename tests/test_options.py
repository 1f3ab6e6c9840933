import numpy as np
import pandas as pd
import pytest

import modelsel as ms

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
