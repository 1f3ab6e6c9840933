"""Number the random effects for the kernels, and find where each row's entries of H lie."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse import csgraph

from modelsel.arrays import Floats, Ints
from modelsel.errors import DataError
from modelsel.models.mixed.kernels.factor import Layout

MOST_CROSSED = 5000  # random effects in one dense block


class Numbering(NamedTuple):
    """The order of the random effects, with the largest grouping first.

    Attributes
    ----------
    firsts : for each grouping, the number of each of its groups' first effect. The group's other effects follow.
    widths : each grouping's number of effects in a group.
    blocks : as in `Layout`.
    """

    firsts: Sequence[Ints]
    widths: Sequence[int]
    blocks: Ints

    @classmethod
    def of(cls, codes: Sequence[Ints], widths: Sequence[int]) -> "Numbering":
        """From each grouping's `codes` (rows,), which leave no number out."""
        sizes = [int(own.max()) + 1 for own in codes]
        largest = np.arange(sizes[0]) * widths[0]
        if len(codes) == 1:
            return cls([largest], widths, np.zeros(1, np.int64))
        starts = np.cumsum([0, *sizes])
        ends = np.concatenate([own + start for own, start in zip(codes[1:], starts[1:], strict=False)])
        edges = sparse.coo_array((np.ones(len(ends), bool), (np.resize(codes[0], len(ends)), ends)), (starts[-1],) * 2)
        block = csgraph.connected_components(edges, directed=False)[1][sizes[0] :]
        order, each = np.argsort(block, kind="stable"), np.repeat(widths[1:], sizes[1:])
        firsts = np.empty(len(block), np.int64)
        firsts[order] = sizes[0] * widths[0] + each[order].cumsum() - each[order]
        blocks = np.append(0, np.bincount(block, each).cumsum()).astype(np.int64)
        if blocks[-1] * np.diff(blocks).max() > MOST_CROSSED**2:
            raise DataError(
                f"Beyond the largest grouping there are {blocks[-1]:,} crossed random effects, over the limit of "
                f"{MOST_CROSSED:,}. Drop a grouping, or merge its groups. Nested groupings have no such limit."
            )
        return cls([largest, *np.split(firsts, np.cumsum(sizes[1:-1], dtype=int))], widths, blocks)

    def effects(self, codes: Sequence[Ints]) -> Ints:
        """(columns, rows): the effects of rows in these groups."""
        parts = zip(self.firsts, codes, self.widths, strict=True)
        return np.vstack([firsts[own] + np.arange(width)[:, None] for firsts, own, width in parts])

    def lay_out(self, effects: Ints, z: Floats) -> Layout:
        """For rows with these `effects` and columns."""
        d, groups, sizes = self.widths[0], len(self.firsts[0]), np.diff(self.blocks)
        others, widest = max(int(self.blocks[-1]), 1), int(sizes.max(initial=0))
        links = np.sort(pd.unique((effects[0] // d * others + effects[d:] - groups * d).ravel()))
        linked, starts = links % others, np.searchsorted(links, np.arange(groups + 1) * others)
        within, order = linked - np.repeat(self.blocks[:-1], sizes)[linked], np.argsort(linked, kind="stable")
        numbers, linked, within, owners = (v.astype(np.uint32) for v in (effects, linked, within, links // others * d))
        layout = Layout(
            z, numbers, numbers, starts, linked, within, owners, order, self.blocks, (d, groups * d, widest)
        )
        return layout._replace(pairs=pair_places(layout, effects).astype(np.uint32))


def pair_places(layout: Layout, effects: Ints) -> Ints:
    """`Layout.pairs` for any rows' `effects`, with −1 for a pair that has no entry."""
    (d, first, widest), others = layout.sizes, max(int(layout.blocks[-1]), 1)
    links = layout.owners.astype(np.int64) // d * others + layout.linked
    corners = np.repeat(layout.blocks[:-1], np.diff(layout.blocks))
    places = []
    for c, own in enumerate(effects):
        if c < d:
            places += [own * d + e for e in range(c + 1)]
            continue
        wanted = effects[0] // d * others + own - first
        link = np.searchsorted(links, wanted).clip(max=len(links) - 1)
        places += [np.where(links[link] == wanted, (first + link) * d + e, -1) for e in range(d)]
        corner, row = corners[own - first], (first + len(links)) * d + (own - first) * widest
        for earlier in effects[d : c + 1] - first:
            places.append(np.where(corners[earlier] == corner, row + earlier - corner, -1))
    return np.array(places)
