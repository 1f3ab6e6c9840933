"""A Markov chain over the models of one data set.

A sweep offers to add or drop each term in turn, and notes the term's probability given the others, whose mean
is the Rao-Blackwellised inclusion probability. It then offers swaps, and flips of related pairs. Every proposal
is its own reverse with the same probability, so Metropolis's rule applies.

A well-conditioned Gaussian problem keeps its Gram matrix swept on the model's columns: a proposal then costs
a few operations, and only an accepted one costs a pass over the matrix. Any other problem is fitted.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from modelsel.kernels.compiling import Flags, Floats, Ints, helper, inlined, kernel
from modelsel.kernels.fitting import misfit, start_cold, use_expected_information
from modelsel.kernels.inputs import CONFLICTS, NEEDED_BY, NEEDS, Batch, Terms, linked, list_terms, width
from modelsel.kernels.likelihoods import GAUSSIAN
from modelsel.kernels.linalg import add_scaled, copy
from modelsel.kernels.stack import load, repeats_smaller
from modelsel.kernels.weighting import Weighting, fit_term, log_weight, size_term
from modelsel.kernels.workspace import Workspace

_LEAST_PIVOT = 1e-9  # as a share of the column's sum of squares
_SWAPS = 2
_EAGERNESS = 0.95  # Accepting every even move would make a flat posterior's chain periodic.


class Chain(NamedTuple):
    mask: Flags
    random: NDArray[np.uint64]
    pairs: Ints  # (count, 2), terms that tend to stand in for each other, or to come together
    gram: Floats  # of the columns and then the response, or empty; it is swept in place
    small: Floats
    columns: Ints
    memo: Floats  # the log weights of models already fitted,
    memo_keys: NDArray[np.uint64]  # by their hashes
    keys: NDArray[np.uint64]  # by term


@inlined
def uniform(state: NDArray[np.uint64]) -> float:
    """SplitMix64 (Steele, Lea and Flood 2014)."""
    state[0] += np.uint64(0x9E3779B97F4A7C15)
    z = (state[0] ^ (state[0] >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return np.int64((z ^ (z >> np.uint64(31))) >> np.uint64(11)) * 2.0**-53


@kernel
def run_chain(
    batch: Batch,
    terms: Terms,
    space: Workspace,
    weighting: Weighting,
    chain: Chain,
    sweeps: int,
    inclusion: Floats,
    draws: Flags,
) -> None:
    """Advance the chain. `inclusion` gets the sums over the sweeps, and `draws` evenly spaced models."""
    mask, random, gram, count = chain.mask, chain.random, chain.gram, len(chain.mask)
    size, rank, key = 0, 0, np.uint64(0)
    for t in range(count):
        if mask[t]:
            size, rank, key = size + 1, rank + width(terms, t), key ^ chain.keys[t]
            _sweep_term(gram, terms, t, True)
    start_cold(batch, 0, space.newton)
    copy(space.newton.beta, space.vector)
    current = math.nan  # Move 0 of the first sweep flips nothing, and so sets this.

    for sweep in range(sweeps):
        for move in range(0 if sweep == 0 else 1, count + count // 2 + _SWAPS if count > 1 else 1):
            t, other = _propose(move, mask, chain.pairs, random) if move >= count else (move, 0)
            if t < 0:
                continue
            new_size, new_rank, new_key = size, rank, key
            for flipped in (t, other):
                if flipped:
                    mask[flipped] = not mask[flipped]
                    sign = 1 if mask[flipped] else -1
                    new_size, new_rank, new_key = (
                        new_size + sign,
                        new_rank + sign * width(terms, flipped),
                        new_key ^ chain.keys[flipped],
                    )
            value = -math.inf
            if new_size <= terms.most and keeps_links(terms, t, mask) and keeps_links(terms, other, mask):
                if len(gram):
                    left = _swept_misfit(gram, terms, t, other, mask, chain.small, chain.columns, weighting.total)
                    if left > 0 and new_rank < len(weighting.by_rank):
                        value = fit_term(weighting, left) + size_term(weighting, batch.n, left, new_rank, new_size)
                else:
                    value = _fitted_weight(batch, terms, space, weighting, chain, new_key)

            odds = math.exp(min(value - current, 50.0))
            if 0 < move < count:
                inclusion[t] += (odds if mask[t] else 1.0) / (1.0 + odds)
            if move == 0 or uniform(random) < _EAGERNESS * min(odds, 1.0):
                size, rank, key, current = new_size, new_rank, new_key, value
                for flipped in (t, other):
                    if flipped:
                        _sweep_term(gram, terms, flipped, mask[flipped])
                if len(gram) == 0:
                    copy(space.newton.beta, space.vector)
            else:
                for flipped in (t, other):
                    mask[flipped] ^= flipped > 0
        if (sweep + 1) % (sweeps // len(draws)) == 0:
            copy(mask, draws[(sweep + 1) // (sweeps // len(draws)) - 1])


@inlined
def _propose(move: int, mask: Flags, pairs: Ints, random: NDArray[np.uint64]) -> tuple[int, int]:
    """Two terms to flip, with any that leaves first; or −1 for no move."""
    count = len(mask)
    if move < count + _SWAPS:
        inside = -1
        for t in range(count):
            inside += mask[t]
        place, t, other = int(uniform(random) * inside), 0, 1 + int(uniform(random) * (count - 1))
        while place >= 0 and inside:
            t += 1
            place -= mask[t]
        return (t, other) if inside and not mask[other] else (-1, 0)
    pair = int(uniform(random) * len(pairs))
    t, other = pairs[pair, 0], pairs[pair, 1]
    if t == other or (mask[t] == mask[other] and uniform(random) > 0.3):
        return -1, 0
    return (other, t) if mask[other] else (t, other)


@inlined
def keeps_links(terms: Terms, t: int, mask: Flags) -> bool:
    if mask[t]:
        return not (linked(terms, t, NEEDS, mask, False) or linked(terms, t, CONFLICTS, mask, True))
    return not linked(terms, t, NEEDED_BY, mask, True)


@inlined
def _swept_misfit(
    gram: Floats, terms: Terms, t: int, other: int, mask: Flags, small: Floats, columns: Ints, scale: float
) -> float:
    """The misfit with these terms flipped, by elimination on their own columns; 0 if one would add nothing."""
    last, m = len(gram) - 1, 0
    if other == 0 and t > 0 and width(terms, t) == 1:
        j = terms.start[t]
        return (
            0.0 if mask[t] and gram[j, j] < _LEAST_PIVOT * scale else gram[last, last] - gram[j, last] ** 2 / gram[j, j]
        )
    leaving = 0
    for flipped in (t, other):
        if flipped:
            if width(terms, flipped) == 0:
                return 0.0
            for j in range(terms.start[flipped], terms.start[flipped + 1]):
                columns[m], m, leaving = j, m + 1, leaving + (not mask[flipped])
    columns[m] = last
    for a in range(m + 1):
        for c in range(a + 1):
            small[a, c] = gram[columns[a], columns[c]]
    for j in range(m):
        if j >= leaving and small[j, j] < _LEAST_PIVOT * scale:
            return 0.0
        for a in range(j + 1, m + 1):
            ratio = small[a, j] / small[j, j]
            for c in range(j + 1, a + 1):
                small[a, c] -= ratio * small[c, j]
    return small[m, m]


@helper
def _sweep_term(gram: Floats, terms: Terms, t: int, entering: bool) -> None:
    """The symmetric sweep operator or its inverse, on each of a term's columns."""
    for j in range(terms.start[t], terms.start[t + 1] if len(gram) else 0):
        row, inverse = gram[j], 1 / gram[j, j]
        signed = inverse if entering else -inverse
        for a in range(len(gram)):
            if a != j:
                add_scaled(-row[a] * inverse, row, gram[a])
                gram[a, j] = row[a] * signed
        for a in range(len(gram)):
            row[a] *= signed
        row[j] = -inverse


@helper
def _fitted_weight(
    batch: Batch, terms: Terms, space: Workspace, weighting: Weighting, chain: Chain, key: np.uint64
) -> float:
    stack, newton, model, _, start = space
    slot = key % np.uint64(len(chain.memo))
    copy(start, newton.beta)
    if chain.memo_keys[slot] != key:
        listed = model[: list_terms(chain.mask, model)]
        k = load(batch, 0, terms, stack, listed)
        value = misfit(batch, 0, stack, newton, k, math.inf)
        if weighting.bayesian and batch.likelihood != GAUSSIAN:
            use_expected_information(batch, 0, stack.columns[:k], newton)
        value = log_weight(batch, weighting, newton, value, k, len(listed))
        repeats = repeats_smaller(batch, 0, terms, stack, listed, chain.mask, k)
        chain.memo[slot], chain.memo_keys[slot] = -math.inf if repeats else value, key
    return chain.memo[slot]
