"""`advise` for the goal "estimate", on every model class."""

import pytest

import modelsel as ms


def test_the_full_models_estimate_is_that_of_select(case):
    target = "dose (cedar)" if case.name == "multinomial" else "dose"
    advice = ms.advise(case.formula, case.data, target=target, replicates=4, workers=1, **case.options)
    full = ms.select(case.formula, case.data, method="full", **case.options).coefficients["estimate"][target]
    assert set(advice.choices) >= {"full", "double-selection", "fic", "bayes", "aic", "bic", "none"}
    assert not advice.ranking["failures"].any()
    assert 0 < advice.lower < full < advice.upper
    assert advice.selection.coefficients["estimate"][target] == pytest.approx(advice.estimate, rel=1e-3)
    if case.name == "cox":
        assert "hazard ratio" in advice.to_html()
