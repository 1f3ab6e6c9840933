"""Made-up random terms and curves give a fit or a clear error. FUZZ=100 tries a hundred times as many."""

import os

import numpy as np
import pandas as pd
from hypothesis import given, settings
from hypothesis import strategies as st

import modelsel as ms

fuzz = settings(max_examples=40 * int(os.environ.get("FUZZ", 1)))

ROWS = np.arange(72)
DATA = pd.DataFrame(
    {
        "y": np.sin(ROWS**2) + np.cos(ROWS % 6),
        "x": np.exp(np.sin(3 * ROWS)),
        "f": list("abc") * 24,
        "g": ROWS % 6,
        "h": [f"h{row // 18}" for row in ROWS],
        "odd name": [np.nan, *(ROWS[1:] // 8)],
        "id": ROWS,
        "one": 1,
    }
)


def random_terms(effects, bars, groups):
    return st.builds("({} {} {})".format, *map(st.sampled_from, (effects, bars, groups)))


VALID = random_terms(
    ["1", "x", "1 + x", "0 + x", "x - 1", "log(x)", "I(x^2)"], ["|", "||"], ["g", "h", "h/g", "g:h", "factor(g)"]
)
ANY = random_terms(
    ["1", "0", "-1", "", "x", "f", "0 + f", "x * f", "y", ".", "one", "g", "poly(x, 2)", "curve(x)", "offset(x)"],
    ["|", "|", "||", "|||", "| x |"],
    [
        "g",
        "`odd name`",
        "id",
        "one",
        "x",
        "y",
        "1",
        ".",
        "",
        "g + h",
        "g * h",
        "g/g",
        "h/g/f",
        "(1 | g)",
        "g > 2",
        "'g'",
    ],
)
PARTS = ANY | VALID | st.sampled_from(["x", "f", ".", "g", "curve(x)", "curve(f)", "curve(log(x))", "curve()", "x | g"])
FORMULAS = st.recursive(
    PARTS,
    lambda parts: (
        st.builds("{} {} {}".format, parts, st.sampled_from("+++++-*:/"), parts)
        | st.builds("{}({})".format, st.sampled_from(["", "I", "log", "curve"]), parts)
    ),
    max_leaves=4,
)


def assert_sound(chosen):
    assert np.isfinite(chosen.loglik)
    predicted = chosen.predict(DATA.tail(20))["estimate"]
    assert np.isfinite(predicted).all()
    if chosen.variances is not None:
        assert np.isclose(chosen.variances["share"].sum(), 1)
        assert 0 <= chosen.r2["marginal"] <= chosen.r2["conditional"] + 1e-9 <= 1 + 2e-9


@fuzz
@given(VALID)
def test_a_valid_random_term_is_fitted_and_never_fits_worse(term):
    chosen = ms.select(f"y ~ x + {term}", DATA, method="full", workers=1)
    assert_sound(chosen)
    assert chosen.loglik > ms.select("y ~ x", DATA, method="full", workers=1).loglik - 1e-3


@fuzz
@given(FORMULAS)
def test_any_formula_gives_a_fit_or_a_reason(right):
    try:
        chosen = ms.select(f"y ~ {right}", DATA, method="full", workers=1)
    except ms.ModelselError as error:
        assert str(error).endswith((".", "?", "^"))
    else:
        assert_sound(chosen)
