"""The variables that a formula's dot stands for."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from modelsel.data.columns import Columns
from modelsel.data.dates import in_compact_range
from modelsel.data.formula.syntax import Name, Node, Run, column_names
from modelsel.data.formula.terms import dot_is_only_added, has_dot, strata_calls
from modelsel.data.screening import is_identifier

_HEAD = 4


def dot_variables(columns: Columns, left: Node, right: Node, apart: Sequence[str]) -> tuple[list[Node], list[str]]:
    """The variables in the table's order, and the identifiers that the dot passes over. It leaves out `apart`.

    Columns that need no attention of their own go in runs, so that thousands cost little more than one.
    """
    if not has_dot(right):
        return [], []
    taken = {*column_names(left), *apart, *(name for call in strata_calls(right) for name in column_names(call))}
    named = taken.union(column_names(right))
    alone = np.ones(len(columns.names), bool)
    if dot_is_only_added(right):
        positions, head = columns.plain(_HEAD)
        alone[positions] = False
        whole = np.flatnonzero(head[:, :1] == np.floor(head[:, :1]))
        alone[positions[whole]] = np.diff(np.sort(head[whole])).all(axis=1)  # Only these could be identifiers.
        alone[positions[in_compact_range(head).all(axis=1)]] = True
        alone[[columns.positions[name] for name in named]] = True

    variables: list[Node] = []
    identifiers = []
    for before, place in pairwise([-1, *np.flatnonzero(alone).tolist(), len(alone)]):
        if before + 1 < place:
            variables.append(Run(tuple(columns.names[before + 1 : place])))
        for name in columns.names[place : place + 1]:
            if name not in named and is_identifier(columns, name):
                identifiers.append(name)
            elif name not in taken:
                variables.append(Name(name))
    return variables, identifiers
