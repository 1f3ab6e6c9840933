"""Where a column's values lie, in a few numbers, so that a result can be drawn along it without the rows."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from modelsel.data.formula.evaluation import Evaluator
from modelsel.data.formula.syntax import Call, Chain, Name, Node, column_names
from modelsel.data.matrix.coding import Coding

_CENTILES = np.arange(1, 40) / 40
_MOST_SORTED = 4000
_GOLDEN = (5**0.5 - 1) / 2  # Its multiples pick rows evenly, and fall into step with no period in their order.


class Range(NamedTuple):
    """`values` are all that a `discrete` column takes, and otherwise its two ends. `typical` is its mode or mean.

    `centiles` run from 2.5% to 97.5% in steps of 2.5%. A discrete column has none.
    """

    typical: Any
    values: tuple[Any, ...]
    discrete: bool
    centiles: tuple[float, ...] = ()

    @property
    def middle(self) -> Any:
        """The median, or the mode of a discrete column."""
        return self.centiles[len(self.centiles) // 2] if self.centiles else self.typical

    @property
    def bulk(self) -> tuple[Any, ...]:
        """As `values`, but the ends are those of the middle 95% of the rows, unless these have a single value."""
        return (self.centiles[0], self.centiles[-1]) if len(set(self.centiles)) > 1 else self.values


def range_of(values: np.ndarray | pd.Categorical, shares: np.ndarray, levels: int = 0) -> Range:
    """Numbers are discrete if they have only two values, or no more than the `levels` of a factor made from them."""
    if isinstance(values, pd.Categorical):
        return _discrete(values.categories.to_numpy(), values.codes, shares)
    low, high = values.min(), values.max()
    if levels > 2 and len(seen := np.unique(values)) <= levels:
        return _discrete(seen, np.searchsorted(seen, values), shares)
    if values[0] in (low, high) and ((upper := values == high) | (values == low)).all():
        return _discrete(np.array([low, high]), upper, shares)
    return Range(float(shares @ values), (float(low), float(high)), False, _centiles(values, shares))


def _centiles(values: np.ndarray, shares: np.ndarray) -> tuple[float, ...]:
    if len(values) > _MOST_SORTED:
        rows = (np.arange(_MOST_SORTED) * _GOLDEN % 1 * len(values)).astype(int)
        values, shares = values[rows], shares[rows]
    order = values.argsort()
    below = shares[order].cumsum()
    return tuple(values[order[below.searchsorted(_CENTILES * below[-1])]].astype(float).tolist())


def _discrete(levels: np.ndarray, codes: np.ndarray, shares: np.ndarray) -> Range:
    totals = np.bincount(codes, shares, len(levels))
    return Range(levels.tolist()[totals.argmax()], tuple(levels[totals > 0].tolist()), True)


def is_plain(term: Sequence[Coding]) -> bool:
    """Whether a term is one numeric column as it stands in the table."""
    return len(term) == 1 and not isinstance(term[0].node, Call | Chain) and not term[0].levels


def learn_ranges(
    terms: Sequence[Sequence[Coding]],
    offsets: Sequence[Node],
    evaluator: Evaluator,
    shares: np.ndarray,
    strata: Sequence[Node],
) -> dict[str, Range]:
    """The ranges that the design matrix does not show: of columns in factors, calls, products, offsets, strata."""
    levels = {name: 0 for node in offsets for name in column_names(node)}
    levels |= {name: len(shares) for node in strata for name in column_names(node)}
    for coding in (coding for term in terms if not is_plain(term) for coding in term):
        for name in column_names(coding.node):
            levels[name] = max(levels.get(name, 0), len(coding.levels))
    return {name: range_of(evaluator.variable(Name(name)), shares, most) for name, most in levels.items()}
