"""The first completed table's columns, carried over to the others so that a coefficient means the same in all."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from modelsel.arrays import Floats, Ints
from modelsel.data import Design
from modelsel.data.columns import Columns
from modelsel.models.space import Space
from modelsel.threads import lazy

Layout = tuple[Floats, Space, tuple[int, ...], tuple[tuple[int, ...], ...], tuple[str, ...]]


@dataclass(frozen=True, eq=False)
class CommonBasis:
    """The first table's design, and its working basis `x` with the terms as in a `Regression`.

    Another table always gets its levels, means and knots, and if `shared` its map to the working basis too.
    """

    design: Design
    x: Floats
    space: Space
    forced: tuple[int, ...]
    candidates: tuple[tuple[int, ...], ...]
    shared: bool = True

    def design_on(self, own: Design, table: Columns) -> Design:
        """A design with the first one's columns. The `table` is its `own`, with rows labelled by their places."""
        first = self.design
        if own.encoder.blocks == first.encoder.blocks and not first.encoder.states:
            return own
        matrix = first.encoder.encode(table.frame.iloc[own.response.index], range(len(first.names)))[0]
        encoder = replace(own.encoder, blocks=first.encoder.blocks, states=own.encoder.states | first.encoder.states)
        shape = {name: getattr(first, name) for name in ("columns", "names", "start", "lower")}
        return replace(own, matrix=matrix, encoder=encoder, **shape)

    def lay_out(self, design: Design) -> Layout:
        """The working basis of a design from `design_on`, the space, the forced terms, the candidates, and no notes."""
        (centre, origin), x = self._centres, np.ones((len(self.x), len(design.matrix)))
        for sources, targets, slopes in self._maps:
            x[targets] = slopes @ (design.matrix.T[sources] - centre[sources][..., None]) + origin[targets][..., None]
        return x, self.space, self.forced, self.candidates, ()

    @lazy
    def _centres(self) -> tuple[Floats, Floats]:
        return self.design.matrix.mean(axis=0), self.x.mean(axis=1)

    @lazy
    def _maps(self) -> list[tuple[Ints, Ints, Floats]]:
        """For the terms of each shape: the design's columns (terms, s), the working ones (terms, t), and the slopes."""
        design, start = self.design, self.space.start.tolist()
        shapes = dict[tuple[int, int], list[tuple[Sequence[int], Sequence[int]]]]()
        for term, block in enumerate((self.forced, *self.candidates)):
            behind = design.with_lower_order(block)
            sources, targets = design.columns_of(behind), range(max(start[term], 1), start[term + 1])
            if targets:
                shapes.setdefault((len(sources), len(targets)), []).append((sources, targets))
        maps = []
        for terms in shapes.values():
            columns, working = (np.array(side) for side in zip(*terms, strict=True))
            centred = design.matrix.T[columns] - self._centres[0][columns][..., None]
            lengths = np.linalg.norm(centred, axis=2, keepdims=True) + 1e-300
            maps.append((columns, working, self.x[working] @ np.linalg.pinv(centred / lengths, 1e-12) / lengths.mT))
        return maps
