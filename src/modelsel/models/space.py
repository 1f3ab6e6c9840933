"""The model space: which sets of terms are models.

A model is a mask over terms. Term 0 stands for the intercept and the forced terms, and is in every model.
"""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from modelsel import options
from modelsel.arrays import Flags, Floats, Ints
from modelsel.errors import OptionError
from modelsel.kernels.inputs import CONFLICTS, NEEDED_BY, NEEDS, Terms
from modelsel.threads import lazy

UNCOUNTABLE = 10**12  # Where `Space.count` gives up, it is safe to assume this many models.

_MOST_STATES = 20_000
_NO_PAIRS = np.empty((0, 2), np.int64)


@dataclass(frozen=True, eq=False)
class Space:
    """The terms, and the rules on which of them a model can have together.

    Attributes
    ----------
    widths : (terms,), each term's number of columns.
    most : the most terms in a model, term 0 included.
    names : each term's name.
    needs : (pairs, 2). The first term enters only with the second. Closed under implication.
    conflicts : (pairs, 2), terms that no model has both of, in both orders. Closed under `needs`.
    capped : whether `most` is the default limit for more columns than rows, which is only for unpenalised fits.
    promising : (terms,), a model from which a search on a single data set should also start, if one is known.
    """

    widths: Ints
    most: int
    names: list[str]
    needs: Ints
    conflicts: Ints
    capped: bool = False
    promising: Flags | None = None

    @classmethod
    def of(
        cls,
        widths: Sequence[int] | Ints,
        most: int | None = None,
        names: Sequence[str] = (),
        needs: Ints = _NO_PAIRS,
        conflicts: Ints = _NO_PAIRS,
        capped: bool = False,
    ) -> "Space":
        """By default the terms are called x1, x2 and so on."""
        names = list(names) or [f"x{term}" for term in range(len(widths))]
        most = min(most or len(widths), len(widths))
        return cls(np.asarray(widths, np.int64), most, names, needs, conflicts, capped)

    def __len__(self) -> int:
        return len(self.widths)

    @property
    def linked(self) -> bool:
        """Whether any term needs or excludes another."""
        return bool(len(self.needs) or len(self.conflicts))

    @lazy
    def start(self) -> Ints:
        """(terms + 1,): term t has the columns start[t]:start[t + 1]."""
        return np.concatenate([[0], self.widths.cumsum()])

    @lazy
    def owners(self) -> Ints:
        """Each column's term."""
        return np.repeat(np.arange(len(self)), self.widths)

    @lazy
    def terms(self) -> Terms:
        """The space as the kernels take it."""
        if not self.linked:
            return Terms(self.start, self.most, np.zeros(len(self) + 1, np.int64), _NO_PAIRS)
        kinds = ((self.needs, NEEDS), (self.needs[:, ::-1], NEEDED_BY), (self.conflicts, CONFLICTS))
        links = np.concatenate([np.column_stack([pairs, np.full(len(pairs), kind)]) for pairs, kind in kinds])
        links = links[np.argsort(links[:, 0], kind="stable")]
        return Terms(self.start, self.most, np.searchsorted(links[:, 0], np.arange(len(self) + 1)), links[:, 1:].copy())

    @lazy
    def most_columns(self) -> int:
        """No model has more columns than this."""
        return int(self.widths[0] + np.sort(self.widths[1:])[::-1][: self.most - 1].sum())

    @lazy
    def typical_columns(self) -> float:
        """About how many columns most models have, for estimates of work."""
        return float(self.widths[0] + self.widths[1:].sum() * min(0.5, (self.most - 1) / max(len(self) - 1, 1)))

    def smallest(self, sets: int) -> Flags:
        """The smallest model's mask, once for each data set."""
        masks = np.zeros((sets, len(self)), bool)
        masks[:, 0] = True
        return masks

    def fewest_models(self) -> int:
        """The number of models if no terms are linked, and otherwise a lower bound on it."""
        bound = len(np.union1d(self.needs[:, 0], self.conflicts.max(axis=1))) if self.linked else 0
        free = max(int(np.count_nonzero(self.widths[1:])) - bound, 0)
        return 2**free if self.most > free else sum(math.comb(free, size) for size in range(self.most))

    def count(self) -> int | None:
        """How many models keep the rules, aliased ones included; None if the links are too tangled to count."""
        if not self.linked:
            return self.fewest_models()
        start, links = self.terms.link_start, self.terms.links.tolist()
        linked = [links[start[term] : start[term + 1]] for term in range(len(self))]
        needed, limited = set(self.needs[:, 1].tolist()), self.most < len(self)
        ways = Counter({(0, 1): 1})  # by the terms taken that a later one is linked to, as bits, and by size
        open_terms = 0
        for term in range(1, len(self)):
            earlier = [
                sum(1 << t for t, kind in linked[term] if t < term and kind == k) for k in (NEEDS, NEEDED_BY, CONFLICTS)
            ]
            open_terms |= 1 << term
            open_terms &= ~sum(
                1 << t for t in {term, *(t for t, _ in linked[term])} if all(u <= term for u, _ in linked[t])
            )
            ways, before = Counter(), ways
            for (taken, size), number in before.items():
                if not taken & earlier[1]:
                    ways[taken & open_terms, size] += number
                fits = size < self.most and (self.widths[term] > 0 or term in needed)
                if fits and taken & earlier[0] == earlier[0] and not taken & earlier[2]:
                    ways[(taken | 1 << term) & open_terms, size + limited] += number
            if len(ways) > _MOST_STATES:
                return None
        return ways.total()

    def models(self, most: float) -> Flags | None:
        """Every mask that keeps the size limit and the links to earlier terms; None if there are more than `most`."""
        masks = self.smallest(1)
        for term in range(1, len(self) if self.fewest_models() <= most else 0):
            needed = self.needs[(self.needs[:, 0] == term) & (self.needs[:, 1] < term), 1]
            joined = masks[masks[:, needed].all(axis=1)] if len(needed) else masks.copy()
            joined[:, term] = True
            limited = term >= self.most or len(self.conflicts)
            masks = np.concatenate([masks, joined[~self.too_full(joined)] if limited else joined])
            if len(masks) > most:
                return None
        return masks if self.fewest_models() <= most else None

    def needed(self, masks: Flags) -> Flags:
        """The terms that some term of each model needs."""
        needed = np.zeros_like(masks)
        models, pairs = np.nonzero(masks[:, self.needs[:, 0]])
        needed[models, self.needs[pairs, 1]] = True
        return needed

    def support(self, coefficients: Floats) -> Flags:
        """The terms that these coefficients (models, columns) use, with those that they need."""
        used = self.by_term(np.abs(coefficients)) > 0
        return used | self.needed(used) | self.smallest(1)

    def too_full(self, masks: Flags) -> Flags:
        """Which models have too many terms, or two that conflict."""
        clashes = masks[:, self.conflicts[:, 0]] & masks[:, self.conflicts[:, 1]]
        return (masks.sum(axis=1) > self.most) | clashes.any(axis=1)

    def complete(self, wanted: Flags, priority: np.ndarray) -> Flags:
        """Models with the wanted terms and what they need. Where not all fit, the lowest `priority` comes first."""
        masks = wanted | self.smallest(1)
        if not self.linked:
            for model in np.flatnonzero(masks.sum(axis=1) > self.most):
                terms = 1 + np.flatnonzero(wanted[model, 1:])
                masks[model, terms[np.argsort(priority[model, terms], kind="stable")[self.most - 1 :]]] = False
            return masks
        masks |= self.needed(wanted)
        for model in np.flatnonzero(self.too_full(masks)):
            mask = self.smallest(1)
            for term in sorted(np.flatnonzero(wanted[model]), key=priority[model].__getitem__):
                trial = mask | (np.arange(len(self)) == term)
                trial |= self.needed(trial)
                mask = mask if self.too_full(trial)[0] else trial
            masks[model] = mask[0]
        return masks

    def by_width(self, least: int = 1) -> Iterator[tuple[Ints, Ints]]:
        """The candidate terms of each width from `least` on, with their columns (terms, width)."""
        for width in np.unique(self.widths[1:][self.widths[1:] >= least]):
            terms = 1 + np.flatnonzero(self.widths[1:] == width)
            yield terms, self.start[terms, None] + np.arange(width)

    def by_term(self, values: Floats) -> Floats:
        """Sum (..., columns) within terms."""
        sums = np.zeros((*values.shape[:-1], len(self)))
        sums[..., self.widths > 0] = np.add.reduceat(values, self.start[:-1][self.widths > 0], axis=-1)
        return sums


def most_terms(max_terms: int | None, forced: int, n: int, columns: int) -> int | None:
    """`Space.most` for a limit that counts the forced terms and leaves out the intercept.

    With more columns than rows, criteria reward models that nearly interpolate, so there is a default limit.
    """
    if max_terms is None:
        return max(int(n / (2 * math.log(n))) - forced, 1) + 1 if columns > n else None
    if options.whole("max_terms", max_terms, 0) < forced:
        raise OptionError(f"max_terms is {max_terms}, but it includes the {forced} forced terms. Raise it.")
    return int(max_terms) - forced + 1
