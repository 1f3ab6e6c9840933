import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from modelsel.data import build_design, example
from modelsel.errors import DataError, FormulaError, OptionError

X = np.array([1.0, 2, 3, 4, 5, 6])
TABLE = pd.DataFrame(
    {"y": [2.0, 1, 4, 3, 6, 9], "x": X, "z": [0, 1, 0, 2, 1, 3], "f": list("bacbac"), "g": list("uuuvvv")}
)


def names(formula, table=TABLE):
    return [term.name for term in build_design(formula, table).terms]


@pytest.mark.parametrize(
    ("right", "expected"),
    [
        ("1", ""),
        (".", "x z f g"),
        (". - z + log(x)", "x f g log(x)"),
        ("x:z + f + z * x", "f z x x:z"),
        ("(x + z + f)^2", "x z f x:z x:f z:f"),
        ("(x + z) ** 9", "x z x:z"),
        ("x * z * f - x:z:f", "x z f x:z x:f z:f"),
        ("(f + g) / x", "f g f:g:x"),
        ("x + x + `x` + offset(z)", "x"),
    ],
)
def test_term_algebra(right, expected):
    assert names(f"y ~ {right}") == expected.split()


def test_lower_order_terms_are_all_those_in_the_formula():
    design = build_design("y ~ x * z * f - z:f", TABLE)
    assert [term.lower for term in design.terms] == [(), (), (), (0, 1), (0, 2), (0, 1, 2, 3, 4)]


def test_treatment_coding_and_products():
    design = build_design("y ~ x * f", TABLE)
    b, c = TABLE["f"] == "b", TABLE["f"] == "c"
    assert design.columns == ("x", "f[T.b]", "f[T.c]", "x:f[T.b]", "x:f[T.c]")
    assert [term.columns for term in design.terms] == [slice(0, 1), slice(1, 3), slice(3, 5)]
    assert_array_equal(design.matrix, np.column_stack([X, b, c, X * b, X * c]))
    assert design.matrix.flags.f_contiguous


def test_a_factor_has_all_its_dummies_without_the_marginal_term():
    design = build_design("y ~ g + g:f", TABLE)
    assert design.columns[1:] == ("g[u]:f[T.b]", "g[v]:f[T.b]", "g[u]:f[T.c]", "g[v]:f[T.c]")
    assert_array_equal(design.matrix[:, 1:], np.eye(6)[:, [0, 3, 2, 5]])


def test_reference_levels():
    assert build_design("low ~ race", example("birthwt")).columns == ("race[T.black]", "race[T.other]")
    for term in ("relevel(f, ref='c')", "factor(f, levels=c('c', 'a', 'b'))"):
        assert build_design(f"y ~ {term}", TABLE).columns == (f"{term}[T.a]", f"{term}[T.b]")
    assert build_design("y ~ C(I(5 * z))", TABLE).columns[0] == "C(I(5 * z))[T.5]"


def test_a_one_level_factor_is_a_column_of_zeros():
    assert_array_equal(build_design("y ~ f", TABLE.assign(f="a")).matrix, np.zeros((6, 1)))


@pytest.mark.parametrize(
    ("term", "expected"),
    [
        ("I(-x^2 + 1)", 1 - X**2),
        ("I(2^-x * 3)", 3 / 2**X),
        ("I(x^3^0)", X),
        ("I(x - 1 - 2)", X - 3),
        ("np.log(x)", np.log(X)),
        ("log(x, base=2)", np.log2(X)),
        ("I(x > 2 & !z == 1 | FALSE)", [0, 0, 1, 1, 0, 1]),
        ("I((x > 1) + (x > 2))", [0, 1, 2, 2, 2, 2]),
        ("I(f == 'a')", [0, 1, 0, 0, 1, 0]),
        ("I(f %in% c('a', 'c'))", [0, 1, 1, 0, 1, 1]),
        ("ifelse(z > 0, log(z), 0)", np.log([1, 1, 1, 2, 1, 3])),
        ("scale(x)", (X - 3.5) / 3.5**0.5),
        ("center(x)", X - 3.5),
        ("I(x / max(x))", X / 6),
        ("poly(x, 2, raw=TRUE)", [*X, *X**2]),
    ],
)
def test_arithmetic_follows_r(term, expected):
    assert_allclose(build_design(f"y ~ {term}", TABLE).matrix.ravel("F"), expected)


def test_offsets_add_up():
    assert_allclose(build_design("y ~ f + offset(log(x)) + offset(z)", TABLE).offset, np.log(X) + TABLE["z"])
    assert build_design("y ~ f", TABLE).offset is None


def test_gaps_in_used_columns_are_dropped_once_before_transforms():
    table = TABLE.assign(x=[1, None, 3, 4, None, 4], z=np.nan).set_axis(list("pqrstu"))
    design = build_design("y ~ center(x) + f", table)
    assert design.response.to_dict() == {"p": 2, "r": 4, "s": 3, "u": 9}
    assert design.columns == ("center(x)", "f[T.c]")
    assert_array_equal(design.matrix[:, 0], [-2, 0, 1, 1])
    assert (design.dropped, design.missing) == (2, {"x": 2})
    assert design.notes == ("Dropped 2 of 6 rows for missing values: 2 in x.",)


def test_responses():
    assert build_design("f ~ x", TABLE).response.cat.categories.tolist() == ["a", "b", "c"]
    assert build_design("I(y > 3) ~ x", TABLE).response.tolist() == [False, False, True, False, True, True]
    assert names("log(y) ~ .") == ["x", "z", "f", "g"]


@pytest.mark.parametrize("name", ["birth weight", "âge", "a.b", "w (kg) [1]", "lambda", 2020, "TRUE", "a~b"])
def test_awkward_names(name):
    table = pd.DataFrame({"y": TABLE["y"], name: X})
    assert names("y ~ .", table) == names(f"y ~ `{name}`", table) == [str(name)]
    assert names(f"y ~ log(`{name}`)", table) == [f"log({name})"]


def test_names_that_clash_get_backticks():
    table = TABLE.assign(**{"Intercept": X, "x:z": X, "a.b": X})
    assert build_design("y ~ a.b + Intercept + `x:z` + x:z", table).columns == (
        "a.b",
        "`Intercept`",
        "`x:z`",
        "x:z",
    )


MIXED = {"y": [1, 2, 3, 4], "x": [1, None, 3, 5], "b": [True, False, None, False], "f": ["b", "a", "a", "a"]}


@pytest.mark.parametrize(
    "data",
    [
        MIXED,
        pd.DataFrame(MIXED, dtype=object),
        pd.DataFrame(MIXED).convert_dtypes(),
        pd.DataFrame(MIXED).convert_dtypes(dtype_backend="pyarrow"),
        pl.DataFrame(MIXED),
        pl.LazyFrame(MIXED, schema_overrides={"f": pl.Enum(["a", "b"])}),
    ],
)
def test_every_kind_of_frame(data):
    design = build_design("y ~ .", data)
    assert design.columns == ("x", "b", "f[T.b]")
    assert_array_equal(design.matrix, [[1, 1, 1], [5, 0, 0]])


def test_identifiers_and_row_labels_are_left_out():
    table = TABLE[["y", "x"]].assign(name=list("pqrstu"), patient_id=range(6), lipid=range(6))
    table.insert(0, "Unnamed: 0", range(11, 17))
    design = build_design("y ~ .", table)
    assert design.columns == ("x", "lipid")
    assert design.response.index[0] == 11
    assert [note.split("'")[1] for note in design.notes] == ["name", "patient_id"]
    assert build_design("y ~ . + patient_id - name", table).notes == ()


def test_a_typo_is_an_error_and_factor_is_the_way_out():
    table = TABLE.assign(x=["1.5", "2", "12..5", "4", "5", "6"])
    for formula in ("y ~ .", "y ~ log(x)", "x ~ y"):
        with pytest.raises(DataError, match=r"'12\.\.5' in the row labelled 2"):
            build_design(formula, table)
    assert build_design("y ~ factor(x)", table).matrix.shape == (6, 5)


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y + x", "one ~"),
        ("~ x", "needs a response"),
        ("y ~ x +", "ends too soon"),
        ("y ~ log(x", r"'\)' is missing"),
        ("y ~ x z", "backticks"),
        ("y ~ . - xx", "Did you mean 'x'"),
        ("y ~ x - 1", "intercept"),
        ("y ~ -1 + x", "intercept"),
        ("y ~ 0 + x", "intercept"),
        ("y ~ x + 1 | g", "needs parentheses"),
        ("y ~ x + log(y)", "also among the terms"),
        ("y + z ~ x", "one response"),
        ("y ~ x:1", "each side"),
        ("y ~ x^2", r"I\(x\^2\)"),
        ("y ~ x:offset(z)", "offset cannot"),
        ("y ~ lgo(x)", "Did you mean 'log'"),
        ("y ~ sqrt(x, out=z)", "wrong arguments"),
        ("y ~ I(3)", "value for each row"),
        ("y ~ log(.)", "dot"),
        ("y ~ relevel(f, ref='d')", "a, b, c"),
        ("y ~ poly(z, 4)", "needs 5 different values"),
        ("y ~ bs(x, knots=c(9))", "between 1 and 6"),
        ('y ~ __import__("os")', "cannot call __import__"),
        ("y ~ x.__class__", "no column"),
        ("y ~ I(x * 9**9**9)", "not a finite number"),
        ("y ~ (x + z)^9^9", "whole number"),
        ("y ~ poly(x, 1e9)", "from 1 to 25"),
        pytest.param("y ~ " + "(" * 500 + "x" + ")" * 500, "nested", id="deep"),
        pytest.param("y ~ x" + " + x" * 300_000, "characters long", id="long"),
    ],
)
def test_bad_formulas(formula, message):
    with pytest.raises(FormulaError, match=message):
        build_design(formula, TABLE)


@pytest.mark.parametrize(
    ("formula", "table", "message"),
    [
        ("y ~ log(z)", TABLE, r"log\(z\) is infinite or undefined in the row labelled 0 and 1 more"),
        ("y ~ x", TABLE.assign(x=[1, np.inf, 3, 4, 5, 6]), "'x' is infinite in the row labelled 1"),
        ("y ~ .", TABLE.assign(x=pd.date_range("2020", periods=6)), "'x' holds dates"),
        ("y ~ .", TABLE.assign(x=["2020-01-31", "2020-02-01"] * 3), "'x' holds dates"),
        ("y ~ .", TABLE.assign(x=X.astype(str)), "numbers stored as text"),
        ("y ~ .", TABLE.assign(x=None), "'x' is empty"),
        ("y ~ .", TABLE.assign(x=[[1]] * 6), "holds lists"),
        ("y ~ .", TABLE.assign(x=[1, None] * 3, z=[None, 1] * 3), "No rows are left.*3 in x, 3 in z"),
        ("y ~ .", TABLE.iloc[:0], "no rows"),
        ("y ~ x", TABLE.rename(columns={"z": "x"}), "2 columns called 'x'"),
        ("y ~ x", X, "pandas or polars frame"),
    ],
)
def test_bad_data(formula, table, message):
    with pytest.raises(DataError, match=message):
        build_design(formula, table)


def test_find_term():
    design = build_design("y ~ factor(z) * g + log(x) + poly(x, 2)", TABLE)
    assert [design.find_term(name) for name in ("z", "`g`", "poly(x,2)", "g : factor(z)")] == [0, 1, 3, 4]
    with pytest.raises(OptionError, match=r"any of log\(x\), poly\(x, 2\)"):
        design.find_term("x")
    with pytest.raises(OptionError, match="Did you mean 'g'"):
        design.find_term("gg")


def test_wide_tables_work_and_their_powers_are_refused():
    values = np.random.default_rng(0).normal(size=(5, 20_001))
    table = pd.DataFrame(values).add_prefix("x")
    assert_array_equal(build_design("x0 ~ .", table).matrix, values[:, 1:])
    assert len(names("x0 ~ " + " + ".join(table.columns[1:5001]), table)) == 5000
    with pytest.raises(FormulaError, match="over 100,000 terms"):
        build_design("x0 ~ .^2", table)


def test_a_long_table_is_copied_once():
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(20_000, 40))).add_prefix("x")
    table.iloc[0, 1] = np.nan
    tracemalloc.start()
    design = build_design("x0 ~ .", table)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1.3 * design.matrix.nbytes


@pytest.mark.parametrize("rest", ["", " - f2 + log(f0 + 9)", " + f1:i4 + g:f5"])
def test_a_dot_gives_the_design_of_its_columns_spelt_out(random, rest):
    """A dot takes plain columns in runs, and a name on its own never does."""
    data = pd.DataFrame({f"{kind}{j}": random.normal(size=40) for j, kind in enumerate("ffffifffi")})
    data = data.assign(i4=random.integers(3, size=40), i8=random.permutation(40), y=1.5 * np.arange(40))
    data.insert(2, "g", list("ab") * 20)
    data.insert(7, "id", np.arange(40))
    data.loc[3, "f6"] = np.nan
    before = data.copy()
    dotted = build_design(f"y ~ .{rest}", data)
    spelt = build_design(f"y ~ {' + '.join(data.columns.drop(['y', 'id']))}{rest}", data)
    assert (dotted.terms, dotted.columns, dotted.missing) == (spelt.terms, spelt.columns, spelt.missing)
    np.testing.assert_array_equal(dotted.matrix, spelt.matrix)
    every = range(len(dotted.names))
    np.testing.assert_array_equal(dotted.encoder.encode(data, every)[0], spelt.encoder.encode(data, every)[0])
    pd.testing.assert_frame_equal(data, before)


def test_a_decimal_comma_among_points_is_a_typo():
    with pytest.raises(DataError, match="'2,5' in the row labelled 5"):
        build_design("y ~ x", TABLE.assign(x=["1.5"] * 5 + ["2,5"]))


def test_codes_for_gaps_are_pointed_out():
    table = TABLE.assign(x=[31, 45, -9, 60, 22, 70], z=[1, 2, 999, 3, 2, 1], y=[1, 2, 3, 4, 5, -99])
    terms, response = build_design("y ~ x + z", table).notes
    assert ": -9 in x, 999 in z." in terms and ": -99 in y." in response
    assert build_design("y ~ x + z", TABLE.assign(x=[31, 45, 99, 60, 22, 70], z=[-9, -4, 0, 3, 8, 2])).notes == ()


def test_means_and_knots_are_those_of_the_repeated_rows():
    table = TABLE.assign(n=[1, 4, 2, 1, 3, 1])
    formula = "y ~ scale(x) + poly(z, 2) + ns(x, 3) + bs(x=x, df=4) + I(z - median(scale(z))) + factor(z)"
    counted = build_design(formula, table, ["n"], frequencies="n")
    repeated = build_design(formula, table.loc[table.index.repeat(table["n"])])
    assert_allclose(counted.matrix.repeat(table["n"], axis=0), repeated.matrix, atol=1e-12)
