"""`validate` on every model class."""

import pickle

import numpy as np
import pytest

import modelsel as ms
from modelsel.cli import run

MEASURES = {
    "binomial": ["auc", "brier"],
    "cox": ["c_index"],
    "ordinal": ["c_index", "brier"],
    "multinomial": ["auc", "brier"],
}


@pytest.mark.parametrize("resampling", [{"folds": 3, "replicates": 1}, {"resampling": "bootstrap", "replicates": 2}])
def test_a_plain_effect_holds_on_new_rows(case, resampling):
    found = ms.validate(case.formula, case.data, test=case.data[::-1], **resampling, **case.options)
    table, measures = found.table, MEASURES.get(case.name, ["r2", "rmse"])
    assert list(table.index) == [*measures, "calibration_slope"] and found.selection.terms == (case.term,)
    assert table["apparent"].iloc[-1] == pytest.approx(1, abs=0.01) and 0.6 < found.shrinkage < 1.3
    assert table["corrected"].iloc[0] == pytest.approx(table["apparent"].iloc[0], abs=0.15)
    if measures[0] == "r2":
        y, predicted = case.data[case.response], found.selection.predict(case.data).iloc[:, 0]
        assert table.loc["r2", "apparent"] == pytest.approx(1 - ((y - predicted) ** 2).mean() / y.var(ddof=0), abs=1e-4)
    else:
        assert table["corrected"].iloc[0] > 0.65
    np.testing.assert_allclose(table["test"], table["apparent"], atol=1e-3)
    np.testing.assert_allclose(found.selection.performance, table["apparent"][measures])
    assert set(found.calibration["rows"]) == {"apparent", "corrected", "test"}
    assert "On new rows expect" in str(found) and "The apparent" in str(found.selection)
    if case.words:
        assert str(pickle.loads(pickle.dumps(found))) == str(found)


def test_the_command(case, capsys):
    if case.words:
        assert (
            run(["validate", *case.words, "--method=full", "--folds=2", "--replicates=1", "--test", case.words[0]]) == 0
        )
        assert "test table" in capsys.readouterr().out


@pytest.mark.parametrize("case", ["multinomial"], indirect=True)
def test_a_report_draws_each_level(case):
    found = ms.validate(case.formula, case.data, folds=2, replicates=1)
    assert found.picture().panels == ("ash", "birch", "cedar")
    assert "Calibration" in found.to_html() and "calibration_slope" in found.to_frame().iloc[:, 0].tolist()
