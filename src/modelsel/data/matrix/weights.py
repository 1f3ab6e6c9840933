"""How much each row counts: columns of weights, and responses written ``cbind(successes, failures)``."""

from collections.abc import Sequence

import numpy as np

from modelsel.data.columns import Columns, row_name
from modelsel.data.formula.evaluation import Evaluator
from modelsel.data.formula.syntax import Call, Name, Node, column_names
from modelsel.errors import DataError, FormulaError


def count_nodes(response: Node) -> tuple[Node, ...]:
    """The successes and the failures of a binomial response, or nothing for any other."""
    if not (isinstance(response, Call) and response.function == "cbind"):
        return ()
    if len(response.operands) != 2:
        raise FormulaError(f"{response.text} must have two parts, as in cbind(successes, failures).")
    return response.operands


def weights_of(node: Node, evaluator: Evaluator) -> np.ndarray:
    """A variable that must not be negative."""
    values = np.asarray(evaluator.numbers(node), float)
    if (negative := values < 0).any():
        raise DataError(
            f"{node.text} is negative in {row_name(evaluator.index, negative)}. A weight or count cannot be."
        )
    return values


def without_weightless_rows(columns: Columns, weights: Sequence[str], counts: Sequence[Node]) -> Columns:
    """Delete the rows of weight 0 or of no trials first, so that nothing else in them matters."""
    observations = np.ones(len(columns.index))
    for nodes in [*([Name(name)] for name in weights), *([counts] if counts else [])]:
        gaps = columns.gaps(name for node in nodes for name in column_names(node))
        evaluator = Evaluator(columns, gaps.values(), states={})
        totals = np.ones(len(columns.index))
        totals[evaluator.rows] = sum(weights_of(node, evaluator) for node in nodes)
        kept = totals > 0
        if len(kept) and not kept.any():
            raise DataError(f"No rows are left, because {' + '.join(node.text for node in nodes)} is 0 in each.")
        # Only whole numbers can count observations.
        observations = (observations if (totals % 1).any() else observations * totals)[kept]
        columns = Columns(columns.frame if kept.all() else columns.frame[kept], columns.apart, observations)
    return columns


def weightless_note(count: int) -> tuple[str, ...]:
    return (f"Left out {count:,} row{'s' if count > 1 else ''} of weight 0 or with no trials.",) if count else ()
