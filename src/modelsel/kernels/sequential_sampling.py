"""A Markov chain over the models that `sequential` weighs.

A sweep offers to add or drop each term, and notes the term's probability given the others. The mean of those is the
Rao-Blackwellised inclusion probability. So that little time goes on settled terms, each has one rate at which it is
offered entry and another at which it is offered exit, which Hastings's ratio allows for (Griffin, Łatuszyński and Steel
2021). The sweep then offers to flip both terms of each related pair. That swaps them, or moves them together, as two
terms that mask each other must. It ends with a few swaps at random.

A chain keeps coming back to the same models, so it remembers their weights in a hash table. A model's key is the
exclusive or of its terms' random keys.
"""

import math
from typing import NamedTuple

from modelsel.arrays import Flags, Floats, Ints
from modelsel.kernels.compiling import inlined, kernel
from modelsel.kernels.inputs import Terms
from modelsel.kernels.linalg import copy
from modelsel.kernels.moves import Random, accepts, flip, keeps_links, uniform
from modelsel.kernels.sequential import WORK, LeastSquares, Prior, Sequence, log_bayes_factor, log_prior

_RANDOM_SWAPS = 3
_PAIR_RATES = (0.05, 1.0, 0.2)  # the probability that a sweep visits a pair with 0, 1 or 2 terms in the model


class Chain(NamedTuple):
    mask: Flags
    model: Ints  # the same terms as an ordered list, with room for all
    random: Random
    places: Ints  # by term, its place in the order
    rates: Floats  # (terms, 2), the probability that a sweep visits it, if it is outside the model and if inside
    pairs: Ints  # (count, 2), terms that can stand in for each other
    visited: Ints  # scratch for the terms that a sweep visits
    term_keys: Ints  # 0 for term 0
    keys: Ints  # the hash table, whose length is a power of two,
    values: Floats  # and the log posterior of each model in it


@kernel
def sample_models(
    data: LeastSquares, terms: Terms, prior: Prior, sequence: Sequence, chain: Chain, sums: Floats, draws: Flags
) -> None:
    """Make a sweep for each row of `draws`, which gets the model after it.

    `sums` (2, terms) gets each term's conditional probabilities added to its first row, and its visits to the second.
    A visit counts for as many sweeps as its rate implies.
    """
    mask, size, key = chain.mask, 0, -1  # No key may be 0, which marks an empty slot.
    for t in data.order:
        chain.model[size] = t
        size += mask[t]
        key ^= chain.term_keys[t] * mask[t]
    current = -math.inf  # Move −1 flips nothing, and so sets this.

    for sweep in range(len(draws)):
        visits = _list_visits(data.order, chain)
        sequence.counters[WORK] += 8 * (len(data.order) + len(chain.pairs)) + 150 * (visits + _RANDOM_SWAPS)
        for move in range(-1 if sweep == 0 else 0, visits + len(chain.pairs) + _RANDOM_SWAPS):
            t, other = _propose(move, visits, data.order, chain, size)
            if t < 0:
                continue
            flip(mask, t, other)
            new_key = key ^ chain.term_keys[t] ^ chain.term_keys[other]
            slot = new_key & (len(chain.keys) - 1)
            if chain.keys[slot] != new_key:
                proposed = sequence.model[: _list_after(chain, size, t, other, sequence.model)]
                chain.keys[slot], chain.values[slot] = new_key, -math.inf
                if len(proposed) < terms.most and keeps_links(terms, t, mask) and keeps_links(terms, other, mask):
                    chain.values[slot] = log_bayes_factor(data, terms, prior, sequence, proposed, mask)
                    chain.values[slot] += log_prior(terms, prior, proposed, mask)
            value = chain.values[slot]
            # A chain that starts at a model without weight leaves it by dropping terms.
            odds = math.exp(min(value - current, 50.0)) if max(value, current) > -math.inf else 1.0 - mask[t]
            if 0 <= move < visits:
                sweeps = 1 / chain.rates[t, int(not mask[t])]
                sums[0, t] += sweeps * (odds if mask[t] else 1.0) / (1.0 + odds)
                sums[1, t] += sweeps
                odds *= sweeps * chain.rates[t, int(mask[t])]
            elif other and mask[t] == mask[other]:
                odds *= _PAIR_RATES[2 * mask[t]] / _PAIR_RATES[2 - 2 * mask[t]]
            if move < 0 or accepts(odds, chain.random):
                size, current, key = _list_after(chain, size, t, other, sequence.model), value, new_key
                copy(sequence.model[:size], chain.model)
            else:
                flip(mask, t, other)
        copy(mask, draws[sweep])


@inlined
def _list_visits(order: Ints, chain: Chain) -> int:
    """List the terms that this sweep visits, and return their number."""
    count = 0
    for t in order:
        chain.visited[count] = t
        count += uniform(chain.random) < chain.rates[t, int(chain.mask[t])]
    return count


@inlined
def _propose(move: int, visits: int, order: Ints, chain: Chain, size: int) -> tuple[int, int]:
    """Two terms to flip, where 0 stands for no term; or −1 for no move."""
    if move < 0:
        return 0, 0
    if move < visits:
        return chain.visited[move], 0
    if move - visits < len(chain.pairs):
        t, other = chain.pairs[move - visits, 0], chain.pairs[move - visits, 1]
        inside = int(chain.mask[t]) + int(chain.mask[other])
        return (t, other) if uniform(chain.random) < _PAIR_RATES[inside] else (-1, 0)
    if not size:
        return -1, 0
    t, other = chain.model[int(uniform(chain.random) * size)], order[int(uniform(chain.random) * len(order))]
    return (-1, 0) if chain.mask[other] else (t, other)


@inlined
def _list_after(chain: Chain, size: int, t: int, other: int, out: Ints) -> int:
    """List the terms of the mask in order, now that two have been flipped, and return their number."""
    count = 0
    for a in range(size):
        out[count] = chain.model[a]
        count += chain.mask[chain.model[a]]
    for new in (t, other):
        if new > 0 and chain.mask[new]:
            place = count
            while place > 0 and chain.places[out[place - 1]] > chain.places[new]:
                out[place], place = out[place - 1], place - 1
            out[place], count = new, count + 1
    return count
