"""`report` and the journal's table, for every model class."""

import numpy as np

import modelsel as ms


def test_a_report_finds_the_effect_and_has_every_section(case):
    found = ms.report(case.formula, case.data, replicates=1, workers=1, **case.options)
    assert found.family == case.name and case.term in found.selection.terms
    text = str(found)
    assert text.index(case.term) < text.index("The data") < text.index("How well it predicts") < text.index("Methods")
    assert np.isfinite(found.validation.table["corrected"]).all()
    rows = found.journal.frame
    levels = rows[rows["term"] == "group"].drop_duplicates("level")
    assert levels["n"].tolist() == case.data["group"].value_counts().sort_index().tolist()
    assert levels["reference"].tolist() == [True, False, False]
    estimated = rows[~rows["reference"]]
    assert ((estimated["lower"] < estimated["estimate"]) & (estimated["estimate"] < estimated["upper"])).all()
