"""curve(x), typed or offered."""

import numpy as np
import pandas as pd
import pytest

from modelsel.data import build_design, with_curves
from modelsel.errors import FormulaError


@pytest.fixture
def table():
    rng = np.random.default_rng(0)
    rows = np.arange(80)
    columns = {"y": rng.normal(size=80), "x": rng.lognormal(size=80), "twelve": rows % 12, "nine": rows % 9}
    return pd.DataFrame(columns | {"g": np.array(["a", "b"])[rows % 2]})


def test_a_curve_and_its_line_span_the_natural_spline(table):
    knots = np.quantile(table.x, [0.05, 0.35, 0.65, 0.95])
    inside = table[table.x.between(knots[0], knots[-1])]
    ends = table.iloc[:2].assign(x=knots[[0, -1]])
    spline = build_design(f"y ~ ns(x, knots=c({knots[1]}, {knots[2]}))", pd.concat([ends, inside])).matrix[2:]
    design = build_design("y ~ curve(x)", table)
    ours = np.column_stack([np.ones(len(inside)), design.encoder.encode(inside, [0, 1])[0]])
    np.testing.assert_allclose(ours @ np.linalg.lstsq(ours, spline)[0], spline, atol=1e-9)
    np.testing.assert_allclose(np.corrcoef(design.matrix.T), np.eye(3), atol=1e-9)


def test_a_curve_is_straight_beyond_the_data(table):
    encoder = build_design("y ~ curve(x)", table).encoder
    for x in (np.linspace(table.x.max(), 1e7, 9), np.linspace(-1e7, table.x.min(), 9)):
        steps = np.diff(encoder.encode({"x": x}, [1])[0], axis=0)
        np.testing.assert_allclose(steps, np.tile(steps[0], (8, 1)), rtol=1e-7)


@pytest.mark.parametrize(
    ("right", "curves"),
    [
        (".", ["curve(x)", "curve(twelve)"]),
        (". - curve(x)", ["curve(twelve)"]),
        ("log(x) * g + factor(twelve)", ["curve(log(x))"]),
        ("x + I(x^2) + ns(twelve, 2)", []),
        ("x + curve(x, df=2)", ["curve(x, df=2)"]),
    ],
)
def test_which_terms_are_offered_a_curve(table, right, curves):
    design = with_curves(build_design(f"y ~ {right}", table))
    assert [design.names[term] for term in design.curves] == curves
    assert all(design.names[term].startswith(f"curve({design.names[line]}") for term, line in design.curves.items())


def test_an_offered_curve_is_the_typed_one(table):
    offered = with_curves(build_design("y ~ .", table.drop(columns=["nine", "g"])))
    typed = build_design("y ~ x + twelve + curve(x) + curve(twelve)", table)
    assert (
        offered.columns
        == typed.columns
        == ("x", "twelve", *(f"curve({x})[{j}]" for x in ("x", "twelve") for j in (1, 2)))
    )
    assert offered.lower == typed.lower == {2: (0,), 3: (1,)}
    np.testing.assert_allclose(offered.matrix, typed.matrix, atol=1e-10)
    np.testing.assert_allclose(offered.encoder.encode(table[3:4], range(4))[0], typed.matrix[3:4], atol=1e-10)


def test_a_curve_in_an_interaction_needs_the_straight_interaction(table):
    design = build_design("y ~ curve(x) * g", table)
    assert design.names == ("x", "curve(x)", "g", "x:g", "curve(x):g")
    assert design.lower == {1: (0,), 3: (0, 2), 4: (0, 1, 2, 3)}


def test_a_curve_that_cannot_be_built_is_skipped(table):
    design = build_design("y ~ x", table.assign(x=np.append(np.arange(79) * 1e-200, 1e150)))
    assert with_curves(design) is design


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ curve(nine)", "needs 10 different values and the data have 9"),
        ("y ~ curve(x, df=5)", "df must be 2 or 3"),
        ("y ~ log(curve(x))", "must stand among the terms"),
        ("curve(y) ~ x", "must stand among the terms"),
        ("y ~ curve()", "wrong arguments"),
        ("y ~ curve(3)", "must use a column"),
    ],
)
def test_refusals(table, formula, message):
    with pytest.raises(FormulaError, match=message):
        build_design(formula, table)
