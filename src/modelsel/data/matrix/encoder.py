"""Encode new rows as the training rows were."""

import copy
from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import Any

import numpy as np
import pandas as pd

from modelsel.data.columns import Columns
from modelsel.data.formula.bases import State
from modelsel.data.formula.evaluation import Evaluator
from modelsel.data.formula.syntax import Name, Node, Run, column_names
from modelsel.data.frames import as_frame
from modelsel.data.matrix.coding import Coding, design_matrix, total_offset, width
from modelsel.data.matrix.groups import GroupCoding
from modelsel.data.matrix.survival import Strata
from modelsel.data.spellings import match, name_key
from modelsel.errors import DataError, listing
from modelsel.threads import lazy


@dataclass(frozen=True, eq=False)
class Encoder:
    """What it takes to encode new rows as the training rows were. It holds none of those rows.

    Attributes
    ----------
    blocks : tuple of tuples of Coding
        For each term, or run of terms, its variables.
    offsets : tuple of Node
        The formula's offsets.
    states : dict
        Means, knots and the like, by the call that learnt them.
    header : list of str
        The names of the training table's columns.
    spellings : dict
        For each used column of text, the level of each spelling.
    strata : Strata or None
        Those of a survival model.
    groups : tuple of GroupCoding
        One for each of `Design.groupings`.
    """

    blocks: tuple[tuple[Coding, ...], ...]
    offsets: tuple[Node, ...]
    states: dict[Node, State]
    header: list[str]
    spellings: dict[str, dict[str, str]]
    strata: Strata | None = None
    groups: tuple[GroupCoding, ...] = ()

    @lazy
    def _firsts(self) -> list[int]:
        sizes = (len(block[0].labels) if isinstance(block[0].node, Run) else 1 for block in self.blocks)
        return list(accumulate(sizes, initial=0))

    def __len__(self) -> int:
        """The number of terms."""
        return self._firsts[-1]

    def sources(self, term: int) -> tuple[str, ...]:
        """The table's columns that a term is made from."""
        return tuple(dict.fromkeys(name for coding in self.codings(term) for name in column_names(coding.node)))

    def codings(self, term: int) -> tuple[Coding, ...]:
        """A term's variables."""
        place = bisect_right(self._firsts, term) - 1
        if not isinstance(run := self.blocks[place][0].node, Run):
            return self.blocks[place]
        name = run.names[term - self._firsts[place]]
        return (Coding(Name(name), (name,)),)

    def encode(self, new: Any, terms: Sequence[int]) -> tuple[np.ndarray, np.ndarray, pd.Index]:
        """Encode new rows for some of the terms.

        Parameters
        ----------
        new : frame or path
            It needs only the columns that these terms and the offset use.
        terms : sequence of int
            Positions in `Design.terms`.

        Returns
        -------
        matrix : (m, columns of those terms) array
            A row with a gap is NaN.
        offset : (m,) array
            Zeros if the formula has none.
        index : pandas.Index
            The rows' labels.
        """
        chosen = [self.codings(term) for term in terms]
        evaluator = self._evaluator(new, [*(coding.node for term in chosen for coding in term), *self.offsets])
        index = evaluator.columns.index
        matrix = np.full((len(index), sum(map(width, chosen))), np.nan, order="F")
        offset = np.full(len(index), np.nan if self.offsets else 0.0)
        if len(evaluator.index):
            matrix[evaluator.rows] = design_matrix(chosen, evaluator)
            offset[evaluator.rows] = total_offset(self.offsets, evaluator)
        return matrix, offset, index

    def encode_strata(self, new: Any) -> np.ndarray:
        """The new rows' strata as (1, m) numbers, NaN for a row with a gap; (0, m) if the formula has none."""
        if self.strata is None:
            return np.empty((0, len(as_frame(new))))
        evaluator = self._evaluator(new, self.strata.nodes)
        numbers = np.full((1, len(evaluator.columns.index)), np.nan)
        if len(evaluator.index):
            numbers[0, evaluator.rows] = self.strata.numbers(evaluator)
        return numbers

    def encode_groups(self, new: Any) -> list[tuple[np.ndarray, np.ndarray]]:
        """The new rows' groups and random effects' columns, as a pair for each of `Design.groupings`.

        Returns
        -------
        codes : (m,) int64 array
            Places in `Grouping.levels`. It is -1 for a new group, a gap, or a table without the grouping column.
        z : (effects, m) array
            Where a slope's column has a gap, NaN in a known group and 0 in any other.
            A table with no known group may lack those columns, and then gets zeros.
        """
        frame = as_frame(new)
        return [self._encode_group(frame, group) for group in self.groups]

    def _encode_group(self, frame: pd.DataFrame, group: GroupCoding) -> tuple[np.ndarray, np.ndarray]:
        slopes = [coding.node for term in group.terms for coding in term]
        columns = self._columns(frame, _sources([*group.nodes, *slopes]))
        codes = np.full(len(frame), -1, np.int64)
        if all(name in columns for name in _sources(group.nodes)):
            evaluator = self._on_complete_rows(columns, _sources(group.nodes))
            if len(evaluator.index):
                codes[evaluator.rows] = group.codes(evaluator)
        z = np.tile(np.where(codes < 0, 0.0, np.nan), (sum(map(width, group.terms)), 1))
        if (codes >= 0).any() or all(name in columns for name in _sources(slopes)):
            evaluator = self._on_complete_rows(columns, _sources(slopes))
            if len(evaluator.index):
                z[:, evaluator.rows] = group.z(evaluator)
        return codes, z

    def _evaluator(self, new: Any, nodes: Sequence[Node]) -> Evaluator:
        """An evaluator on the new rows that have all that the nodes use."""
        needed = _sources(nodes)
        return self._on_complete_rows(self._columns(new, needed), needed)

    def _columns(self, new: Any, needed: Sequence[str]) -> Columns:
        """The new table, with the needed columns spelt as in the training table."""
        columns = Columns(as_frame(new), spellings=self.spellings)
        if not all(name in columns for name in needed):
            # A column of the training table never stands for another, as t might for T.
            found = match(needed, columns.positions.keys() - set(self.header), name_key)
            meant = {theirs: name for name, theirs in found.items() if name not in columns}
            frame = columns.frame.set_axis([meant.get(name, name) for name in columns.names], axis=1)
            columns = Columns(frame, spellings=self.spellings)
        return columns

    def _on_complete_rows(self, columns: Columns, needed: Sequence[str]) -> Evaluator:
        if absent := [name for name in needed if name not in columns]:
            raise DataError(
                f"The model needs columns that the new data lack: {listing(absent)}. "
                f"They have {listing(columns.names) or 'none'}."
            )
        return Evaluator(columns, columns.gaps(needed).values(), copy.deepcopy(self.states))


def _sources(nodes: Sequence[Node]) -> list[str]:
    return list(dict.fromkeys(name for node in nodes for name in column_names(node)))
