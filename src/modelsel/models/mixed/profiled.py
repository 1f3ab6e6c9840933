"""Minimise the profiled deviances of many linear mixed models over their variance ratios θ.

The search is in φ = asinh(θ/unit), which is like log θ except near zero, where it stays smooth. A "node" is a point
with the few around it that give derivatives by differences, and one factorisation at each of those serves every model.
Each model takes trust-region Newton steps, rounded to a lattice so that similar models land on the same nodes, and ends
with the step that its last node's quadratic promises. Nodes are only remembered, so no fit depends on any other.
"""

import functools
from typing import NamedTuple

import numpy as np
from scipy import sparse

from modelsel.arrays import Flags, Floats, Ints
from modelsel.models.mixed.kernels import gaussian
from modelsel.models.mixed.kernels.factor import Layout, Matrix, new_matrix
from modelsel.models.mixed.random_effects import RandomEffects

_SPACING = 1.5e-3  # of a node's points
_SHORT = 0.08  # the longest last step
_LARGE_BLOCK = 200
_FARTHEST = 16.0
_MOST_ROUNDS = 200
_MOST_REMEMBERED = 2 * 10**7  # numbers


class CondensedRows(NamedTuple):
    """Rows that are in all the same groups, reduced to at most as many as they have random effects.

    `basis` (condensed rows, rows) takes a column to those rows, which have unit weights.
    """

    layout: Layout
    basis: sparse.csr_array

    @classmethod
    def of(cls, random: RandomEffects, weights: Floats) -> "CondensedRows":
        """By Gram and Schmidt's method, within all those cells at once."""
        cell, n = random.codes[0], len(weights)
        for codes in random.codes[1:]:
            cell = np.unique(cell * (codes.max() + 1) + codes, return_inverse=True)[1]
        left, example = random.z * np.sqrt(weights), np.empty(cell.max() + 1, np.int64)
        example[cell], parts = np.arange(n), []
        for column, squares in zip(left, [np.bincount(cell, own**2) for own in left], strict=True):
            length = np.sqrt(np.bincount(cell, column**2))
            if len(live := np.flatnonzero(length**2 > 1e-18 * squares)):
                unit = column * np.divide(1, length, out=0 * length, where=length**2 > 1e-18 * squares)[cell]
                z = np.array([np.bincount(cell, unit * own) for own in left])
                left -= unit * z[:, cell]
                basis = sparse.csc_array((unit * np.sqrt(weights), cell, np.arange(n + 1)), (len(example), n))
                parts.append((z[:, live], random.effects[:, example[live]], basis.tocsr()[live]))
        columns, effects, bases = zip(*parts, strict=True)
        layout = random.numbering.lay_out(
            np.ascontiguousarray(np.hstack(effects)), np.array(np.hstack(columns), order="C")
        )
        return cls(layout, sparse.vstack(bases, "csr"))


class Stencil(NamedTuple):
    """A node's `offsets` (points, roots), and the weights on them for a `gradient` and a `hessian` (flat)."""

    offsets: Floats
    gradient: Floats
    hessian: Floats

    def weights(self, steps: Floats) -> Floats:
        """(models, points): those that give a quadratic's value at these steps (models, roots) from the node."""
        squares = (steps[:, :, None] * steps[:, None]).reshape(len(steps), -1)
        return np.eye(1, len(self.offsets)) + steps @ self.gradient.T + squares @ self.hessian.T / 2


@functools.cache
def stencil(m: int) -> Stencil:
    """The centre, a point on either side along each axis, and one more for each pair of axes."""
    axes, (rows, columns) = np.eye(m), np.tril_indices(m, -1)
    offsets = np.vstack([np.zeros(m), axes, -axes, axes[rows] + axes[columns]])
    at = np.eye(len(offsets))
    centre, above, below, corners = at[:, :1], at[:, 1 : 1 + m], at[:, 1 + m : 1 + 2 * m], at[:, 1 + 2 * m :]
    hessian = (above + below - 2 * centre)[:, :, None] * axes
    hessian[:, rows, columns] = hessian[:, columns, rows] = corners - above[:, rows] - above[:, columns] + centre
    return Stencil(_SPACING * offsets, (above - below) / (2 * _SPACING), hessian.reshape(len(at), -1) / _SPACING**2)


class Minima(NamedTuple):
    """Each model's last node (models, roots), the step from it, its least deviance, and the Hessian at the node."""

    nodes: Floats
    steps: Floats
    deviance: Floats
    hessian: Floats
    failed: Flags


class ProfiledDeviance:
    """For the models made from some `columns` (columns, rows), of which the last is the response."""

    def __init__(self, random: RandomEffects, rows: CondensedRows, columns: Floats, weights: Floats) -> None:
        self.n, self.units, self.stencil = weights.sum(), random.units(weights.sum()), stencil(len(random.cells))
        self._layout, self._cells, self._side = rows.layout, random.cells, len(columns) + 1
        self._columns, self._plain = np.ascontiguousarray((rows.basis @ columns.T).T), (columns * weights) @ columns.T
        self._nodes: dict[bytes, tuple[Floats, Floats]] = {}
        self._tail, self._leading = _tail(random), dict[bytes, tuple[Floats, float, Floats, Floats]]()

    def roots(self, phi: Floats) -> Floats:
        return self.units * np.sinh(phi)

    def minimise(
        self, places: Ints, start: Floats, gain: float, *, restricted: bool = False, shared: bool = False
    ) -> Minima:
        """From one `start`, until no model could `gain` more. The deviance is REML's if `restricted`.

        If nodes are to be `shared` among many models, long steps are rounded coarsely.
        """
        count, m = len(places), len(start)
        phi, radius, pending = np.tile(start, (count, 1)), np.ones(count), np.arange(count)
        found = Minima(phi.copy(), np.zeros((count, m)), np.full(count, np.inf), np.zeros((count, m, m)), radius > 0)
        values = self.deviances(places, phi, restricted)
        for _ in range(_MOST_ROUNDS):
            hessian = (values @ self.stencil.hessian).reshape(-1, m, m)
            steps, gains = _steps(values @ self.stencil.gradient, hessian, radius, gain)
            longest = np.abs(steps).max(axis=1)
            done = (gains * np.minimum(10 * longest, 1) < gain) & (longest < _SHORT)  # The error is cubic.
            for whole, part in zip(found, (phi, steps, values[:, 0] - gains, hessian, ~done), strict=True):
                whole[pending[done]] = part[done]
            going = ~done & np.isfinite(gains) & (np.abs(phi).max(axis=1) < _FARTHEST)
            if not going.any():
                break
            pending, phi, values, radius, steps = (part[going] for part in (pending, phi, values, radius, steps))
            curvature, longest = np.abs(np.einsum("kii->ki", hessian)[going]) + 1e-9, longest[going]
            finest = np.minimum(2 * np.sqrt(gain / curvature) / m, _SHORT)
            coarse = np.sqrt(gains[going, None] / curvature).clip(max=longest[:, None]) / (2 * m) * shared
            spacing = 2 ** np.floor(np.log2(np.maximum(np.minimum(finest, radius[:, None]), coarse)))
            trial = np.round((phi + steps) / spacing) * spacing + 0.0  # The sum has no negative zero.
            if self._tail:  # A root that is all but right stays, and so its factor serves again.
                settled = (5 * curvature * np.abs(steps) ** 3 < gain / m) & (np.abs(steps) < longest[:, None])
                trial[settled] = phi[settled]
            tried = self.deviances(places[pending], trial, restricted)
            fall = values[:, 0] - tried[:, 0]
            radius = np.where(fall > gains[going] / 10, np.minimum(2 * radius, 1.5), longest / 3)
            taken = fall > -gain
            phi[taken], values[taken] = trial[taken], tried[taken]
        return found

    def deviances(self, places: Ints, phi: Floats, restricted: bool) -> Floats:
        """(models, points): −2ℓ at the points of each model's node, with β and σ² at their best."""
        grams, logdets, nodes = self._at(phi)
        out = np.empty((1 + restricted, len(places), logdets.shape[1]))
        gaussian.residuals(grams, self._side, nodes, places, *_room(places.shape[1]), out)
        n = self.n - (places >= 0).sum(axis=1, keepdims=True) if restricted else self.n
        return n * (out[0] + 1 + np.log(2 * np.pi / n)) + logdets[nodes] + out[1:].sum(axis=0)

    def estimates(
        self, places: Ints, phi: Floats, weights: Floats, degrees: Floats, covariance: bool
    ) -> tuple[Floats, Floats, Floats]:
        """β, σ² on these `degrees` of freedom, and flat covariances, at the mix of each node's points by `weights`."""
        (count, k), (grams, _, nodes) = places.shape, self._at(phi)
        out = np.zeros((count, k)), np.empty(count), np.zeros((count, k * k if covariance else 0))
        gaussian.estimates(grams, self._side, nodes, weights, places, degrees, *_room(k), *out)
        return out

    def gram(self, roots: Floats) -> tuple[Floats, float]:
        """The columns' products under V⁻¹, and log det V."""
        (lower,), (logdet,), _, _ = self._at_roots(roots[None])
        lower = np.tril(lower[:-1, :-1])
        return lower + np.tril(lower, -1).T, logdet

    def _at(self, phi: Floats) -> tuple[Floats, Floats, Ints]:
        """The flat Gram matrices and the log determinants of the distinct nodes, and each row's place among them."""
        keys = phi @ np.sqrt(np.arange(2, 2 + phi.shape[1]) + np.pi)
        _, examples, nodes = np.unique(keys, return_index=True, return_inverse=True)
        wanted = [phi[example].tobytes() for example in examples.tolist()]
        if len(self._nodes) * len(self.stencil.offsets) * self._side**2 > _MOST_REMEMBERED:
            self._nodes, self._leading = {}, {}
        known = self._nodes
        if new := [place for place, key in enumerate(wanted) if key not in known]:
            known |= zip([wanted[place] for place in new], self._factorise(phi[examples[new]]), strict=True)
        grams, logdets = zip(*(known[key] for key in wanted), strict=True)
        return np.array(grams).ravel(), np.array(logdets), nodes

    def _factorise(self, phi: Floats) -> list[tuple[Floats, Floats]]:
        roots = self.roots(phi[:, None] + self.stencil.offsets).reshape(-1, phi.shape[1])
        if self._tail:
            grams, logdets = map(np.array, zip(*map(self._from_leading, roots), strict=True))
        else:
            grams, logdets, _, _ = self._at_roots(roots)
        return list(zip(grams.reshape(len(phi), -1), logdets.reshape(len(phi), -1), strict=True))

    def _at_roots(self, roots: Floats) -> tuple[Floats, Floats, Floats, Matrix]:
        """G and log det V at each row of `roots`, and for the last of them the columns' solved sums and the factor."""
        layout, columns = self._layout, self._columns
        grams, logdets = np.zeros((len(roots), self._side, self._side)), np.empty(len(roots))
        every, ones = np.arange(len(columns)), np.ones(max(layout.size, columns.shape[1]))
        room = np.empty(layout.z.shape), np.empty((len(columns), layout.size)), new_matrix(layout)
        gaussian.weighted_grams(layout, self._cells, roots, columns, self._plain, every, ones, *room, grams, logdets)
        return grams, logdets, room[1], room[2]

    def _from_leading(self, roots: Floats) -> tuple[Floats, float]:
        """G and log det V. The last root changes only the factor's `_tail`, so one factor serves all of its values."""
        known = self._leading
        if (key := roots[:-1].tobytes()) not in known:
            (gram,), (logdet,), sums, factor = self._at_roots(np.append(roots[:-1], self.units[-1])[None])
            corner, own = (
                np.tril(factor.others[-self._tail :, -self._tail :]),
                np.pad(sums[:, -self._tail :], [(0, 1), (0, 0)]),
            )
            sizes, vectors = np.linalg.eigh(corner @ corner.T)
            without = gram + np.tril(own @ own.T), logdet - np.log(sizes).sum()
            known[key] = *without, np.maximum(sizes - 1, 0), own @ corner.T @ vectors
        gram, logdet, sizes, sums = known[key]
        ratio = (roots[-1] / self.units[-1]) ** 2
        return gram - np.tril(sums * ratio / (1 + ratio * sizes) @ sums.T), logdet + np.log1p(ratio * sizes).sum()


def _tail(random: RandomEffects) -> int:
    """The groups of the smallest grouping, if it has one effect and is a small part of one large crossed block."""
    last, blocks = random.groupings[-1], random.numbering.blocks
    small = len(blocks) == 2 and blocks[1] >= max(_LARGE_BLOCK, 4 * len(last.levels))
    return len(last.levels) if small and len(last.effects) == 1 else 0


def _room(k: int) -> tuple[Ints, Floats, Floats]:
    lanes = gaussian.LANES
    return np.empty((k + 2, lanes), np.int64), np.empty((k + 1, k + 1, lanes)), np.empty((k + 5, lanes))


def _steps(gradient: Floats, hessian: Floats, radius: Floats, negligible: float) -> tuple[Floats, Floats]:
    """The best step within the radius along each principal direction, and the fall in deviance that it promises."""
    if gradient.shape[1] == 1:
        sizes, vectors = hessian[:, 0], np.ones(hessian.shape)
    else:
        sizes, vectors = np.linalg.eigh(np.nan_to_num(hessian))
    slopes = np.einsum("ki,kij->kj", gradient, vectors)
    lengths = np.where(sizes > 0, np.minimum(np.abs(slopes) / sizes.clip(1e-300), radius[:, None]), radius[:, None])
    gains = lengths * (np.abs(slopes) - sizes * lengths / 2)
    flat = (gains < negligible / 100) & (lengths > _SHORT / 2)
    lengths[flat] = gains[flat] = 0
    return np.einsum("kij,kj->ki", vectors, np.where(slopes > 0, -lengths, lengths)), gains.sum(axis=1)
