"""What pictures need to know of the table behind a model. It holds none of the rows."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from modelsel.data.formula.syntax import column_names
from modelsel.data.matrix.design import Design
from modelsel.data.matrix.ranges import Range, is_plain, range_of
from modelsel.data.spellings import match, name_key
from modelsel.errors import OptionError, suggestion

_POINTS = 50


@dataclass(frozen=True, eq=False)
class Profile:
    """The ranges of the columns behind some terms.

    Attributes
    ----------
    ranges : of the table's columns that the terms, the offsets and the strata use.
    sources : by term, those columns.
    """

    ranges: dict[str, Range]
    sources: dict[str, tuple[str, ...]]

    @classmethod
    def of(cls, design: Design, terms: Sequence[int]) -> "Profile":
        """For these positions in `design.terms`."""
        strata = design.encoder.strata.nodes if design.encoder.strata else ()
        ranges = {
            name: design.ranges[name] for node in (*design.encoder.offsets, *strata) for name in column_names(node)
        }
        sources = {}
        for position in terms:
            names = sources[design.names[position]] = design.encoder.sources(position)
            if is_plain(design.encoder.codings(position)) and names[0] not in design.ranges:
                ranges[names[0]] = range_of(design.matrix[:, design.start[position]], design.shares)
            ranges |= {name: design.ranges[name] for name in names if name in design.ranges}
        return cls(ranges, sources)

    def range(self, column: str) -> Range:
        return self.ranges[self._find(column)]

    def _find(self, column: str) -> str:
        found = match([str(column)], self.ranges, name_key).get(str(column), column)
        if not isinstance(found, str) or found not in self.ranges:
            raise OptionError(f"The model does not use a column {column!r}. {suggestion(column, self.ranges)}")
        return found

    def along(self, column: str, bulk: bool = False) -> pd.DataFrame:
        """Rows that run through one column's range, and are indexed by it, with the others at their typical values.

        In the `bulk` they run through the middle 95% of its values, with the other numbers at their medians.
        """
        column = self._find(column)
        own = self.ranges[column]
        ends = own.bulk if bulk else own.values
        values = pd.Index(own.values if own.discrete else np.linspace(ends[0], ends[1], _POINTS))
        if bulk and own.centiles:  # Even steps would pass over most of the rows of a skewed column.
            values = values.union(pd.Index(own.centiles).unique())
        held = {name: other.middle if bulk else other.typical for name, other in self.ranges.items()}
        # A first column without a name would be taken for row labels, so a named one goes in front.
        return pd.DataFrame({"(row)": 0} | held | {column: values}, values.rename(column))
