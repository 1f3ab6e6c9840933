"""The left side of a formula: checks that it is one response and no term, and its values."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from modelsel.data.columns import Values, level_name
from modelsel.data.formula.evaluation import Evaluator
from modelsel.data.formula.syntax import Chain, Node, column_names
from modelsel.errors import FormulaError


def check_response(response: Node, variables: Sequence[Node]) -> None:
    if not column_names(response):
        raise FormulaError(f"The response {response.text} must name a column, in backticks if it is a number.")
    if isinstance(response, Chain) and response.operators[0] == "+":
        raise FormulaError(f"There can be one response only. For a sum write I({response.text}).")
    check_not_among([response], variables)


def check_not_among(responses: Sequence[Node], variables: Sequence[Node]) -> None:
    for response in responses:
        sources = set(column_names(response))
        for node in variables:
            if sources.issubset(column_names(node)):
                raise FormulaError(
                    f"The response {response.text!r} is also among the terms, as {node.text!r}. Remove that term."
                )


def response_of(node: Node, evaluator: Evaluator) -> pd.Series:
    values = evaluator.variable(node)
    if values.ndim > 1:
        raise FormulaError(f"The response {node.text} has several columns, and must have one.")
    if isinstance(values, pd.Categorical):
        values = values.remove_unused_categories()
    return pd.Series(values, index=evaluator.index, name=node.text, copy=True)


def times_of(node: Node, evaluator: Evaluator) -> np.ndarray:
    times = np.array(evaluator.numbers(node), float)
    if times.ndim > 1:
        raise FormulaError(f"The time {node.text} has several columns, and must have one.")
    return times


def empty_levels_of(declared: Values, response: pd.Series) -> tuple[str, ...]:
    if not isinstance(declared, pd.Categorical):
        return ()
    return tuple(map(level_name, declared.categories.difference(response.cat.categories, sort=False)))
