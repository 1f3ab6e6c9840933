"""Random terms, and columns that are set aside."""

import numpy as np
import pandas as pd
import pytest

from modelsel.data import build_design
from modelsel.errors import DataError, FormulaError


@pytest.fixture
def table():
    rng = np.random.default_rng(0)
    rows = np.arange(48)
    return pd.DataFrame(
        {
            "y": rng.normal(size=48),
            "x": rng.uniform(1, 2, 48),
            "f": np.array(["u", "v", "w"])[rows % 3],
            "g": 10 - rows // 4,
            "a": np.array(["north", "south"])[rows // 24],
            "b": rows // 8 % 3,
        }
    )


@pytest.mark.parametrize(
    ("random", "effects", "blocks"),
    [
        ("(1 | g)", ("Intercept",), ((0,),)),
        ("(x | g)", ("Intercept", "x"), ((0, 1),)),
        ("(1 + x | g)", ("Intercept", "x"), ((0, 1),)),
        ("(0 + x | g)", ("x",), ((0,),)),
        ("(x - 1 | g)", ("x",), ((0,),)),
        ("(-1 + x | g)", ("x",), ((0,),)),
        ("(x || g)", ("Intercept", "x"), ((0,), (1,))),
        ("(1 | g) + (0 + x | factor(g))", ("Intercept", "x"), ((0,), (1,))),
        ("(f | g)", ("Intercept", "f[T.v]", "f[T.w]"), ((0, 1, 2),)),
        ("(0 + f | g)", ("f[u]", "f[v]", "f[w]"), ((0, 1, 2),)),
        ("(log(x) | g)", ("Intercept", "log(x)"), ((0, 1),)),
    ],
)
def test_effects_and_their_blocks(table, random, effects, blocks):
    design = build_design(f"y ~ {random}", table)
    [grouping] = design.groupings
    assert (grouping.name, grouping.effects, grouping.blocks) == ("g", effects, blocks)
    assert (design.random_text, design.names) == (random, ())
    assert [grouping.levels[code] for code in grouping.codes] == table.g.astype(str).tolist()
    assert grouping.z.shape == (len(effects), 48)
    assert grouping.z.flags.c_contiguous
    [(codes, z)] = design.encoder.encode_groups(table[::-5])
    np.testing.assert_array_equal(codes, grouping.codes[::-5])
    np.testing.assert_array_equal(z, grouping.z[:, ::-5])


def test_nested_and_crossed_groups(table):
    design = build_design("y ~ . + (x | a/b/f) + (1 | g)", table)
    assert design.names == ("x",)
    assert [(g.name, len(g.levels)) for g in design.groupings] == [("a", 2), ("b:a", 6), ("f:b:a", 18), ("g", 12)]
    inner = design.groupings[1]
    assert [inner.levels[code] for code in inner.codes] == (table.b.astype(str) + ":" + table.a).tolist()
    np.testing.assert_array_equal(inner.z, [np.ones(48), table.x])


def test_gaps_drop_rows_and_their_levels(table):
    design = build_design("y ~ x + (1 | g)", table.assign(g=table.g.where(table.g != 10)))
    assert (design.dropped, len(design.groupings[0].levels)) == (4, 11)


def test_new_rows_of_unknown_groups(table):
    encoder = build_design("y ~ (x | g)", table).encoder
    [(codes, z)] = encoder.encode_groups({"g": [-1.0, 99, np.nan, 0], "x": [1, 2, np.nan, np.nan]})
    assert codes.tolist() == [0, -1, -1, 1]
    np.testing.assert_array_equal(z[1], [1, 2, 0, np.nan])
    [(codes, z)] = encoder.encode_groups({"f": ["u"]})
    assert (codes.tolist(), z.tolist()) == ([-1], [[0], [0]])
    with pytest.raises(DataError, match="lack: x"):
        encoder.encode_groups({"g": [3]})


def test_groups_are_not_limited_as_factors_are():
    rows = np.arange(24_000)
    table = pd.DataFrame({"y": np.sin(rows), "id": (rows // 2).astype(str), "b": rows % 9_000})
    design = build_design("y ~ . + (1 | id) + (1 | id:b)", table)
    assert [len(grouping.levels) for grouping in design.groupings] == [12_000, 24_000]


def test_columns_set_aside(table):
    design = build_design("y ~ .", table.assign(a=table.a.where(table.index > 0)), set_aside=["A", "g"])
    assert (design.names, design.dropped) == (("x", "f", "b"), 1)
    assert design.codes_of("A").tolist() == [0] * 23 + [1] * 24


@pytest.mark.parametrize(
    ("right", "message"),
    [
        ("x + 1 | g", "needs parentheses"),
        ("0 + x || g", "needs parentheses"),
        ("x * (1 | g)", "part of an interaction"),
        ("x - (1 | g)", "cannot be subtracted"),
        ("(. | g)", "dot cannot stand"),
        ("(1 | g) + (x | g)", "intercept twice"),
        ("(x | a:b) + (0 + x | b:a)", "slope of 'x' twice"),
        ("(1 | y)", "response 'y' is also"),
        ("(1 | x)", "looks like a measurement"),
        ("(1 | one)", "only one group"),
        ("(one | g)", "'one' is constant"),
        ("(0 | g)", "has no effect"),
        ("(1 | a + b)", "For crossed groups"),
        ("(1 | a | b)", "several bars"),
        ("(factor(x) | g)", "over the limit of 20"),
    ],
)
def test_refusals(table, right, message):
    with pytest.raises((FormulaError, DataError), match=message):
        build_design(f"y ~ {right}", table.assign(one=1))
