"""`cluster` and `sampling_weights` on every model class."""

import json

import numpy as np
import pytest

import modelsel as ms
from modelsel.cli import run
from modelsel.sklearn import AveragingClassifier, Selector


def test_copies_of_rows_in_their_cluster_add_no_evidence(case):
    rows = case.data.assign(row=range(len(case.data)))
    once, thrice = (
        ms.select(case.formula, table, cluster="row", **case.options)
        for table in (rows, rows.loc[rows.index.repeat(3)])
    )
    plain = ms.select(case.formula, rows, **case.options)
    assert once.terms == thrice.terms == (case.term,)
    np.testing.assert_allclose(thrice.coefficients["se"], once.coefficients["se"], rtol=0.03)
    np.testing.assert_allclose(once.coefficients["se"].iloc[-1], plain.coefficients["se"].iloc[-1], rtol=0.25)


def test_every_verb_takes_the_design(case, random):
    table = case.data.assign(site=np.arange(len(case.data)) % 25, w=random.uniform(1, 3, len(case.data)))
    options = case.options | {"cluster": "site", "sampling_weights": "w"}
    averaged = ms.average(case.formula, table, **options)
    assert averaged.median_model == (case.term,) and "25 clusters of site" in " ".join(averaged.notes)
    assert averaged.coefficients.eval("lower < adjusted_estimate < upper").all()
    assert ms.compare([f"{case.response} ~ noise", case.formula], table, **options).table["model"][0] == case.formula
    assert ms.stability(case.formula, table, replicates=3, **options).inclusion[case.term] == 1
    assert 0 < ms.focus(case.formula, table, target=table[:1], **options).full_se < np.inf
    advice = ms.advise(f"{case.response} ~ dose", table, methods=["bic"], replicates=1, **options)
    assert advice.inclusion[case.term] > 0.95


@pytest.mark.parametrize("case", ["binomial"], indirect=True)
def test_the_command_and_scikit_learn_take_the_design(case, tmp_path, capsys):
    table = case.data[["yes", "dose", "noise"]].assign(site=np.arange(150) % 25, w=1.0 + np.arange(150) % 4)
    expected = ms.select("yes ~ .", table, cluster="site", sampling_weights="w")
    table.to_csv(path := tmp_path / "sites.csv", index=False)
    assert run(["select", str(path), "yes ~ .", "--cluster=site", "--sampling-weights=w", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["score"] == pytest.approx(expected.score)
    data, design = (table[["dose", "noise"]], table["yes"]), {"cluster": table["site"], "sampling_weights": table["w"]}
    assert Selector().fit(*data, **design).selection_.score == pytest.approx(expected.score)
    assert AveragingClassifier().fit(*data, **design).average_.table["score"][0] == pytest.approx(expected.score)
