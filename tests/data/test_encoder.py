import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from modelsel.data import build_design, example
from modelsel.errors import DataError

CARS = example("mtcars")


def predict(design, new):
    def with_intercept(matrix):
        return np.column_stack([np.ones(len(matrix)), matrix])

    coefficients = np.linalg.lstsq(with_intercept(design.matrix), design.response)[0]
    return with_intercept(design.encoder.encode(new, range(len(design.terms)))[0]) @ coefficients


# From R: predict(lm(mpg ~ term, mtcars), data.frame(wt = c(1, 3, 6.5))). The data run from 1.5 to 5.4.
@pytest.mark.parametrize(
    ("term", "expected"),
    [
        ("ns(wt, df=2)", [36.633186688, 20.284002826, 9.68675014354]),
        ("ns(wt, df=3)", [36.8888770109, 20.2362118604, 9.55534344659]),
        ("ns(wt, knots=c(2.5, 3.5))", [36.9406344263, 20.2527051934, 9.58617982193]),
        ("bs(wt, df=5)", [27.3770015958, 19.7453387859, 20.5338673946]),
        ("poly(wt, 3)", [37.3130355837, 20.3704577813, 13.2763465281]),
    ],
)
def test_curves_predict_and_extrapolate_as_in_r(term, expected):
    assert_allclose(predict(build_design(f"mpg ~ {term}", CARS), {"wt": [1, 3, 6.5]}), expected)


def test_bases_match_r():
    first_row = build_design("mpg ~ poly(wt, 2) + bs(wt, df=4)", CARS).matrix[0]
    expected = [-0.1096309986745, -0.0427841487611, 0.5769258469266, 0.3152321283251, 0.0489450794026, 0]
    assert_allclose(first_row, expected)


def test_one_training_row_alone_gets_its_training_values():
    formula = "mpg ~ poly(wt, 3) + bs(hp, 4) + ns(disp, 3) + ns(drat) + scale(qsec) * relevel(factor(cyl), 8)"
    design = build_design(formula, CARS)
    encoder = pickle.loads(pickle.dumps(design.encoder))
    for row in (0, 15, 30):
        matrix, _, index = encoder.encode(CARS.iloc[[row]], range(len(design.terms)))
        assert_allclose(matrix[0], design.matrix[row], atol=1e-12)
        assert index[0] == CARS.index[row]


def test_the_reference_level_does_not_change_predictions():
    first, second = (build_design(f"mpg ~ wt * factor(cyl, ref={ref})", CARS) for ref in (4, 8))
    assert_allclose(predict(first, CARS), predict(second, CARS))


def test_only_the_chosen_terms_and_the_offset_need_columns():
    encoder = build_design("mpg ~ wt + factor(cyl) + offset(log(hp))", CARS).encoder
    matrix, offset, _ = encoder.encode({"cyl": ["8", None, "4"], "hp": [1, 2, np.e]}, [1])
    assert_array_equal(matrix, [[0, 1], [np.nan, np.nan], [0, 0]])
    assert_allclose(offset, [0, np.nan, 1])
    with pytest.raises(DataError, match="lack: hp"):
        encoder.encode({"cyl": [4]}, [1])


def test_no_terms_and_no_complete_rows():
    encoder = build_design("mpg ~ poly(wt, 2)", CARS).encoder
    matrix, offset, _ = encoder.encode(CARS, [])
    assert (matrix.shape, offset.tolist()) == ((32, 0), [0] * 32)
    assert_array_equal(encoder.encode({"wt": [None]}, [0])[0], [[np.nan, np.nan]])


def test_new_values_must_fit_the_training_ones():
    encoder = build_design("low ~ race + age", example("birthwt")).encoder
    with pytest.raises(DataError, match=r"level 'asian' in the row labelled 1.*white, black, other"):
        encoder.encode({"race": ["white", "asian"]}, [0])
    with pytest.raises(DataError, match="'age' must be numeric here, but has 'old'"):
        encoder.encode({"age": ["20", "old"]}, [1])


def test_the_encoder_does_not_grow_with_the_rows():
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(5_000, 2)), columns=["y", "x"])
    assert len(pickle.dumps(build_design("y ~ poly(x, 2) + bs(x, 5) + ns(x, 3)", table).encoder)) < 3_000
