import pytest
from support import correlated

import modelsel as ms
from modelsel.models.regression import build_regression


@pytest.mark.parametrize(
    ("formula", "rules", "models"),
    [
        ("y ~ x1 * x2 * x3 * x4", {}, 167),  # Dedekind's number, less the model without an intercept
        ("y ~ .^2", {"keep": "x1"}, 95),
        ("y ~ .", {"max_terms": 2}, 11),
        ("y ~ .", {"exclude": [("x1", "x2", "x3")]}, 8),
        ("y ~ .", {"require": {"x1": "x4", "x2": "x3", "x3": "x2"}}, 6),
    ],
)
def test_counting_agrees_with_listing(random, formula, rules, models):
    data = correlated(random, 60, 4, 0).assign(y=random.normal(size=60))
    listed = ms.select(formula, data, search="exhaustive", top=1000, **rules).table
    assert build_regression(formula, data, **rules).problem.space.count() == len(listed) == models
