"""The random part of a formula on some rows.

Each block of correlated effects is whitened, so that its columns have unit mean square and no products. Its covariance
is ΛΛ′ on that basis, and the "roots" are the entries of the lower triangular Λ.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np
import pandas as pd

from modelsel.arrays import Floats, Ints
from modelsel.data import Grouping
from modelsel.errors import DataError, listing
from modelsel.models.mixed.kernels.factor import Layout
from modelsel.models.mixed.layout import Numbering
from modelsel.threads import lazy

_FEWEST_CLUSTERS = 5
_MOST_ENTRIES = 3 * 10**8  # of the rows' pairs of effects


@dataclass(frozen=True, eq=False)
class RandomEffects:
    """Groupings, with the largest first.

    Attributes
    ----------
    whiteners : for each grouping, the matrix that takes its `z` to the working basis.
    written : each grouping's place in the formula.
    """

    groupings: tuple[Grouping, ...]
    whiteners: tuple[Floats, ...]
    written: tuple[int, ...]

    @classmethod
    def of(cls, groupings: Sequence[Grouping]) -> "RandomEffects":
        columns, rows = sum(len(own.effects) for own in groupings), len(groupings[0].codes)
        if rows * columns * (columns + 1) // 2 > _MOST_ENTRIES:
            raise DataError(
                f"{columns} random effects on each of {rows:,} rows are too many: their pairs, over all the rows, can "
                f"number at most {_MOST_ENTRIES:,}. Use fewer slopes."
            )
        order = sorted(range(len(groupings)), key=lambda t: -len(groupings[t].levels) * len(groupings[t].effects))
        return cls(tuple(groupings[t] for t in order), tuple(_whitener(groupings[t]) for t in order), tuple(order))

    @lazy
    def codes(self) -> list[Ints]:
        return [own.codes for own in self.groupings]

    @lazy
    def numbering(self) -> Numbering:
        return Numbering.of(self.codes, [len(own.effects) for own in self.groupings])

    @lazy
    def z(self) -> Floats:
        """(columns, rows), on the working basis."""
        return self.whiten([own.z for own in self.groupings])

    def whiten(self, columns: Sequence[Floats]) -> Floats:
        return np.vstack([white @ own for white, own in zip(self.whiteners, columns, strict=True)])

    @lazy
    def effects(self) -> Ints:
        """(columns, rows): the effect that each entry of `z` multiplies."""
        return self.numbering.effects(self.codes)

    @lazy
    def layout(self) -> Layout:
        return self.numbering.lay_out(self.effects, self.z)

    @lazy
    def starts(self) -> Ints:
        """(groupings + 1,): each grouping's first column."""
        return np.cumsum([0, *(len(own.effects) for own in self.groupings)])

    @lazy
    def cells(self) -> Ints:
        """(roots, 2): each root's row and column in Λ."""
        blocks = [
            start + np.array(b) for own, start in zip(self.groupings, self.starts, strict=False) for b in own.blocks
        ]
        return np.ascontiguousarray(np.vstack([block[np.array(np.tril_indices(len(block))).T] for block in blocks]))

    @property
    def diagonal(self) -> np.ndarray:
        """(roots,): which are on the diagonal of Λ."""
        return np.equal(*self.cells.T)

    def units(self, information: float) -> Floats:
        """(roots,): the standard deviation at which a mean group's effect is shrunk by half, given all the rows'."""
        groups = np.repeat([len(own.levels) for own in self.groupings], np.diff(self.starts))
        return np.sqrt(groups / information)[self.cells[:, 0]]

    def root(self, roots: Floats) -> Floats:
        """Λ, from a vector that starts with the roots."""
        matrix = np.zeros((self.starts[-1],) * 2)
        matrix[*self.cells.T] = roots[: len(self.cells)]
        return matrix

    def user_roots(self, roots: Floats) -> list[Floats]:
        """For each grouping, the R for which its effects, on the user's scale, are R times spherical ones."""
        root, parts = self.root(roots), zip(self.whiteners, self.starts, self.starts[1:], strict=False)
        return [white.T @ root[start:stop, start:stop] for white, start, stop in parts]

    def draw(self, roots: Floats, random: np.random.Generator) -> Floats:
        """(rows,): what a new draw of every group's effects adds to the linear predictor."""
        spherical = random.standard_normal(self.layout.size)[self.effects]
        return (self.root(roots).T @ self.z * spherical).sum(axis=0)

    @lazy
    def clusters(self) -> Ints:
        """The groups that folds and resamples take whole: the coarsest that are not very few, or else the finest."""
        ranked = sorted(self.groupings, key=lambda own: len(own.levels))
        return next((own for own in ranked if len(own.levels) >= _FEWEST_CLUSTERS), ranked[-1]).codes

    def take(self, rows: Ints, copies: Ints) -> "RandomEffects":
        """These rows. Different `copies` of a cluster are different groups, except where groups cross clusters."""
        taken = []
        for own in self.groupings:
            apart = copies * is_nested(own.codes, self.clusters) if copies.any() else 0
            codes, kept = pd.factorize(own.codes[rows] + apart * len(own.levels), sort=True)
            levels = tuple(own.levels[code] for code in (kept % len(own.levels)).tolist())
            taken.append(replace(own, levels=levels, codes=codes, z=own.z[:, rows]))
        effects = replace(self, groupings=tuple(taken))
        place = next(t for t, own in enumerate(self.groupings) if own.codes is self.clusters)
        vars(effects)["clusters"] = taken[place].codes
        return effects

    def check(self, observations: int, replicated: bool) -> None:
        """Refuse variances that the data cannot tell apart. A row is `replicated` if its own variance is known."""
        for own in self.groupings:
            groups, width = len(own.levels), max(map(len, own.blocks))
            if groups >= observations and not replicated:
                raise DataError(
                    f"{own.name!r} has a group for each row, so its variance cannot be told from that of the response. "
                    "Take it out of the formula, or use a grouping with several rows to a group."
                )
            if groups * width >= observations + replicated:
                raise DataError(
                    f"{own.name!r} has {groups * width:,} random effects ({width} in each of {groups:,} groups) for "
                    f"{observations:,} rows, so their variances cannot be estimated. Drop a random slope."
                )
        for one, other in combinations(self.groupings, 2):
            same = len(one.levels) == len(other.levels) and is_nested(one.codes, other.codes)
            if same and set(one.effects) & set(other.effects):
                raise DataError(f"{one.name!r} and {other.name!r} make the same groups. Keep one of them.")


def is_nested(inner: Ints, outer: Ints) -> bool:
    """Whether each of the `inner` groups lies within one of the `outer`."""
    parents = np.empty(inner.max() + 1, np.int64)
    parents[inner] = outer
    return bool((parents[inner] == outer).all())


def _whitener(grouping: Grouping) -> Floats:
    white = np.zeros((len(grouping.effects),) * 2)
    for block in map(list, grouping.blocks):
        z = grouping.z[block]
        root = np.linalg.qr(z.T)[1].T / np.sqrt(z.shape[1])
        if (np.abs(root.diagonal()) <= 1e-10 * np.linalg.norm(root, axis=1)).any():
            names = listing(grouping.effects[place] for place in block)
            raise DataError(f"Of the random effects {names} on {grouping.name!r}, one repeats the others. Remove it.")
        white[np.ix_(block, block)] = np.linalg.inv(root * np.sign(root.diagonal()))
    return white
