"""The Cholesky factor of H = I + A′WA, where A = ZΛ takes spherical random effects to the linear predictor.

The effects of the largest grouping come first. Their part of H is block diagonal, with a d×d block for each group, and
eliminating it leaves a dense matrix on the other effects. That matrix falls into one block
for each set of groups that share no row with the others, so nested groups cost no more than their rows.

A row has one effect for each column of z, so nothing of the size of rows times groups is ever formed.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from modelsel.arrays import Floats, Ints
from modelsel.kernels.compiling import helper, inlined
from modelsel.kernels.elementary import log
from modelsel.kernels.lapack import cholesky_or_inverse, new_arguments
from modelsel.kernels.linalg import add_scaled, copy, dot, fill, solve_lower, solve_upper

Places = NDArray[np.uint32]

_LARGE = 40  # rows of a matrix that goes to LAPACK


class Layout(NamedTuple):
    """Where each row's random effects lie. The "others" are the effects that are not of the largest grouping.

    Attributes
    ----------
    z : (columns, rows), with the d columns of the largest grouping first.
    effects : (columns, rows), the effect that each entry of z multiplies.
    pairs : (pairs, rows), the place in `Matrix.entries` of each pair of a row's effects: (0, 0), (1, 0), (1, 1), ...
    starts : (groups + 1,). Group g of the largest grouping shares rows with the others `linked[starts[g]:starts[g+1]]`.
    linked, within : (links,), each such other effect's place among the others, and within its block.
    owners : (links,), the first effect of the group that it is linked to.
    order : (links,), the links by their other effect, whose row of H then stays in the processor's cache.
    blocks : (blocks + 1,), the first of the others in each block.
    sizes : d, the number of the largest grouping's effects, and the size of the largest block.
    """

    z: Floats
    effects: Places
    pairs: Places
    starts: Ints
    linked: Places
    within: Places
    owners: Places
    order: Ints
    blocks: Ints
    sizes: tuple[int, int, int]

    @property
    def size(self) -> int:
        """The number of random effects."""
        return self.sizes[1] + int(self.blocks[-1])


class Matrix(NamedTuple):
    """The lower triangle of H, of its factor, or of those entries of its inverse that H has.

    `own` (effects, d), `cross` (links, d) and `others` (others, largest block) are views of `entries`. In a factor,
    `own` has reciprocals on its diagonal.
    """

    entries: Floats
    own: Floats
    cross: Floats
    others: Floats
    lapack: NDArray[np.int32]


def new_matrix(layout: Layout) -> Matrix:
    (d, first, widest), links, others = layout.sizes, len(layout.linked), int(layout.blocks[-1])
    entries = np.empty((first + links) * d + others * widest)
    own, cross, rest = np.split(entries, [first * d, (first + links) * d])
    return Matrix(entries, own.reshape(-1, d), cross.reshape(-1, d), rest.reshape(others, widest), new_arguments())


@helper
def set_loadings(z: Floats, cells: Ints, roots: Floats, a: Floats) -> None:
    """The entries of A, shaped like z. Λ has the `roots` in its `cells` (roots, 2), and zeros elsewhere."""
    for c in range(len(a)):
        fill(a[c], 0.0)
    for j in range(len(cells)):
        add_scaled(roots[j], z[cells[j, 0]], a[cells[j, 1]])


@helper
def add_effects(layout: Layout, a: Floats, v: Floats, out: Floats) -> None:
    """out += A·v."""
    for c in range(len(a)):
        effects, column = layout.effects[c], a[c]
        for i in range(len(out)):
            out[i] += column[i] * v[effects[i]]


@helper
def add_sums(layout: Layout, a: Floats, values: Floats, out: Floats) -> None:
    """out += A′·values."""
    for c in range(len(a)):
        effects, column = layout.effects[c], a[c]
        for i in range(len(values)):
            out[effects[i]] += column[i] * values[i]


@helper
def factorise(layout: Layout, a: Floats, w: Floats, factor: Matrix) -> float:
    """Return log det H, or NaN unless H is positive definite."""
    entries, cross, d, pair = factor.entries, factor.cross, layout.sizes[0], 0
    fill(entries, 0.0)
    for c in range(len(a)):
        for e in range(c + 1):
            places, left, right = layout.pairs[pair], a[c], a[e]
            for i in range(len(w)):
                entries[places[i]] += w[i] * left[i] * right[i]
            pair += 1
    logdet = _factor_groups(factor.own, d)
    for e in range(d):
        for s in range(len(cross)):
            row = factor.own[layout.owners[s] + np.uint32(e)]
            for c in range(e):
                cross[s, e] -= row[c] * cross[s, c]
            cross[s, e] *= row[e]
    for s in layout.order:
        first = layout.starts[layout.owners[s] // d]
        row, within, earlier = factor.others[layout.linked[s]], layout.within[first : s + 1], cross[first:]
        for e in range(d):
            scale = cross[s, e]
            for t in range(len(within)):
                row[within[t]] -= scale * earlier[t, e]
    for b in range(len(layout.blocks) - 1):
        block = factor.others[layout.blocks[b] : layout.blocks[b + 1]]
        logdet += _factor_block(block) if len(block) < _LARGE else _factor_large(block, factor.lapack)
    return logdet


@inlined
def _factor_groups(own: Floats, d: int) -> float:
    """Factor the identity plus each group's block, leaving reciprocals on the diagonal. Returns the log determinant."""
    logdet, groups = 0.0, len(own) // d
    for r in range(d):
        rows = own[r::d]
        for c in range(r + 1):
            above = own[c::d]
            for t in range(c):
                for g in range(groups):
                    rows[g, c] -= rows[g, t] * above[g, t]
            for g in range(groups if c < r else 0):
                rows[g, c] *= above[g, c]
        for g in range(groups):
            pivot = 1 + rows[g, r]
            logdet += log(pivot) if pivot > 0 else math.nan
            rows[g, r] = 1 / math.sqrt(pivot if pivot > 0 else 1.0)
    return logdet


@inlined
def _factor_block(block: Floats) -> float:
    """Factor the identity plus the leading square in place, and return its log determinant."""
    logdet = 0.0
    for r in range(len(block)):
        row = block[r]
        for c in range(r):
            row[c] = (row[c] - dot(row[:c], block[c])) / block[c, c]
        pivot = 1 + row[r] - dot(row[:r], row)
        if not pivot > 0:
            return math.nan
        row[r] = math.sqrt(pivot)
        logdet += log(pivot)
    return logdet


@inlined
def _factor_large(block: Floats, lapack: NDArray[np.int32]) -> float:
    for r in range(len(block)):
        block[r, r] += 1
    logdet = 0.0 if cholesky_or_inverse(block, False, lapack) else math.nan
    for r in range(len(block)):
        logdet += 2 * log(abs(block[r, r]))
    return logdet


@helper
def forward(layout: Layout, factor: Matrix, vector: Floats) -> None:
    """vector ← L⁻¹·vector."""
    d, first, _ = layout.sizes
    others = vector[first:]
    for r in range(d):
        rows, own = factor.own[r::d], vector[r:first:d]
        for c in range(r):
            earlier = vector[c:first:d]
            for g in range(len(own)):
                own[g] -= rows[g, c] * earlier[g]
        for g in range(len(own)):
            own[g] *= rows[g, r]
        shifted = vector[r:]
        for s in range(len(layout.linked)):
            others[layout.linked[s]] -= factor.cross[s, r] * shifted[layout.owners[s]]
    for b in range(len(layout.blocks) - 1):
        solve_lower(factor.others[layout.blocks[b] :], others[layout.blocks[b] : layout.blocks[b + 1]])


@helper
def solve(layout: Layout, factor: Matrix, vector: Floats) -> None:
    """vector ← H⁻¹·vector."""
    forward(layout, factor, vector)
    d, first, _ = layout.sizes
    others = vector[first:]
    for b in range(len(layout.blocks) - 1):
        solve_upper(factor.others[layout.blocks[b] :], others[layout.blocks[b] : layout.blocks[b + 1]])
    for c in range(d - 1, -1, -1):
        own, shifted = vector[c:first:d], vector[c:]
        for s in range(len(layout.linked)):
            shifted[layout.owners[s]] -= factor.cross[s, c] * others[layout.linked[s]]
        for r in range(c + 1, d):
            rows, later = factor.own[r::d], vector[r:first:d]
            for g in range(len(own)):
                own[g] -= rows[g, c] * later[g]
        rows = factor.own[c::d]
        for g in range(len(own)):
            own[g] *= rows[g, c]


@inlined
def _solve_group(block: Floats, vector: Floats) -> None:
    """vector ← L′⁻¹·vector, for one group's block."""
    for r in range(len(vector) - 1, -1, -1):
        vector[r] *= block[r, r]
        for c in range(r):
            vector[c] -= block[r, c] * vector[r]


@helper
def invert(layout: Layout, factor: Matrix, inverse: Matrix) -> None:
    """The entries of H⁻¹ at the places where H has any."""
    d = layout.sizes[0]
    for b in range(len(layout.blocks) - 1):
        block = inverse.others[layout.blocks[b] : layout.blocks[b + 1]]
        for r in range(len(block)):
            copy(factor.others[layout.blocks[b] + r][: r + 1], block[r])
        if len(block) < _LARGE:
            _invert_block(block)
        else:
            cholesky_or_inverse(block, True, inverse.lapack)
    for g in range(len(layout.starts) - 1):
        # With L the group's block, C its links and S⁻¹ the others' inverse, the links get F·L⁻¹, where F = −S⁻¹·C,
        # and the block gets L′⁻¹·(I − C′F)·L⁻¹.
        links, block = slice(layout.starts[g], layout.starts[g + 1]), factor.own[g * d : (g + 1) * d]
        given, found, own = factor.cross[links], inverse.cross[links], inverse.own[g * d : (g + 1) * d]
        _solve_links(layout.linked[links], layout.within[links], inverse.others, given, found)
        for r in range(d):
            for c in range(d):
                own[r, c] = r == c
                for s in range(len(given)):
                    own[r, c] -= given[s, r] * found[s, c]
            _solve_group(block, own[r])
        for r in range(d):
            for c in range(r + 1, d):
                own[r, c], own[c, r] = own[c, r], own[r, c]
            _solve_group(block, own[r])
        for s in range(len(found)):
            _solve_group(block, found[s])


@inlined
def _solve_links(linked: Places, within: Places, others: Floats, given: Floats, found: Floats) -> None:
    """found = −others·given, among the linked effects."""
    for e in range(given.shape[1]):
        for s in range(len(linked)):
            row, total = others[linked[s]], 0.0
            for t in range(s):
                total += row[within[t]] * given[t, e]
                found[t, e] -= row[within[t]] * given[s, e]
            found[s, e] = -total - row[within[s]] * given[s, e]


@inlined
def _invert_block(block: Floats) -> None:
    """From a factor L to the lower triangle of (LL′)⁻¹, in place."""
    size = len(block)
    for r in range(size):
        pivot = 1 / block[r, r]
        for c in range(r):
            total = 0.0
            for t in range(c, r):
                total += block[r, t] * block[t, c]
            block[r, c] = -total * pivot
        block[r, r] = pivot
    for r in range(size):
        for c in range(r + 1):
            total = 0.0
            for t in range(r, size):
                total += block[t, r] * block[t, c]
            block[r, c] = total


@helper
def spread_rows(layout: Layout, a: Floats, inverse: Matrix, out: Floats) -> None:
    """out (columns, rows) = each row's part of A·H⁻¹."""
    pair = 0
    for c in range(len(a)):
        fill(out[c], 0.0)
        for e in range(c + 1):
            places, left, right, upper, lower = layout.pairs[pair], a[c], a[e], out[e], out[c]
            for i in range(len(left)):
                lower[i] += inverse.entries[places[i]] * right[i]
            for i in range(len(left) if e < c else 0):
                upper[i] += inverse.entries[places[i]] * left[i]
            pair += 1
