"""Every class takes `curves=True` in select, average and compare."""

import numpy as np
import pandas as pd
import pytest

import modelsel as ms


@pytest.fixture
def bent(case):
    """A formula and table in which the response is straight in log(x), and so sharply curved in x."""
    data = pd.concat([case.data.assign(x=np.exp(1.5 * (case.data["dose"] - 50) / 10))] * 4, ignore_index=True)
    return f"{case.response} ~ x", data, case.options | {"curves": True, "workers": 1}


def test_select_finds_the_curve_and_gives_its_band(case, bent):
    formula, data, options = bent
    selection = ms.select(formula, data, **options)
    assert selection.terms == ("x", "curve(x)")
    assert selection.shapes["shape"].to_dict() == {"x": "curved"}
    assert "curved" in str(selection)
    effect = selection.effect("x")
    assert effect.notna().all(axis=None)
    if case.name not in ("ordinal", "multinomial"):
        assert (
            (effect["lower"] < effect["adjusted_estimate"]) & (effect["adjusted_estimate"] <= effect["upper"])
        ).all()


def test_average_weighs_the_three_shapes(bent):
    formula, data, options = bent
    average = ms.average(formula, data, **options)
    assert average.models == 3
    assert average.shapes.loc["x", "curved"] > 0.9
    np.testing.assert_allclose(average.shapes[["absent", "straight", "curved"]].sum(axis=1), 1)
    assert "The shapes of the continuous terms" in str(average)


def test_compare_gives_each_formula_its_curves(case, bent):
    formula, data, options = bent
    typed = ms.compare([f"{case.response} ~ curve(x)"], data, **case.options)
    offered = ms.compare([formula], data, **options)
    assert offered.table["loglik"].iloc[0] == pytest.approx(typed.table["loglik"].iloc[0])
