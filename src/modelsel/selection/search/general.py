"""Searches that need nothing of a problem but `fit`, which they call on many models at a time.

Branch and bound (Gatu and Kontoghiorghes 2006) rests on a larger model never fitting worse. A node is the set of models
that have all its kept terms, and only terms of its widest model. Its children each drop one free term, and keep those
that seem to matter more. Every fit bounds the deviance of all its submodels, in whatever node they lie.
"""

from typing import NamedTuple

import numpy as np

from modelsel.arrays import Flags, Floats, Ints
from modelsel.display.progress import Progress
from modelsel.kernels.stepping import Steps, Walk
from modelsel.models.fits import legal
from modelsel.models.problem import Fits
from modelsel.selection.search.subsets import SLICE, SubsetSearch
from modelsel.threads import chunks

_NODES_IN_A_ROUND = 64
_LEAST_WORK = 5e4  # of handling a model in Python
_SLACK = 1e-4  # in a score, for the fits' own errors
_MOST_REMEMBERED = 10**4  # fits


def fit_and_offer(
    subsets: SubsetSearch, sets: Ints, masks: Flags, *, wald: bool = False, count: bool = False
) -> tuple[Fits, Flags]:
    """Fit models and offer those that are in the space. Also return which are legal, whatever their size."""
    problem = subsets.problem
    fits, allowed = problem.fit(masks, sets, wald=wald), legal(problem, masks, sets)
    fits = fits._replace(deviance=np.maximum(fits.deviance, problem.floor[sets]))
    own = allowed & (masks.sum(axis=1) <= problem.space.most)
    subsets.offer(sets[own], masks[own], fits.deviance[own], fits.rank[own], count=count)
    work = max(problem.fit_work(fits.rank.sum() / max(len(sets), 1)), _LEAST_WORK)
    subsets.work += np.bincount(sets, minlength=len(problem)) * work
    return fits, allowed


def neighbours(mask: Flags) -> Flags:
    """(terms, terms): a model itself, and then the model with each other term flipped."""
    around = mask ^ np.eye(len(mask), dtype=bool)
    around[0] = mask
    return around


def look_around(subsets: SubsetSearch, sets: Ints, masks: Flags, way: Walk, movable: Flags) -> Steps:
    """Fit and offer each model, and those that one `movable` term's entry or exit leads to."""
    problem, terms = subsets.problem, np.arange(masks.shape[1])
    room = (masks.sum(axis=1) < problem.space.most)[:, None]
    moves = movable & np.where(masks, way.drop, way.add & room)
    moves[:, 0] = True  # It stands for the model itself.
    tasks, moved = moves.nonzero()
    around = masks[tasks] ^ ((terms == moved[:, None]) & (terms > 0))
    tried = legal(problem, around, sets[tasks]) | (moved == 0)
    tasks, moved = tasks[tried], moved[tried]
    fits = fit_and_offer(subsets, sets[tasks], around[tried])[0]
    deviances, ranks = np.full(masks.shape, np.inf), np.zeros(masks.shape, np.int64)
    deviances[tasks, moved], ranks[tasks, moved] = fits.deviance, fits.rank
    return Steps(masks.copy(), movable, deviances, ranks, np.zeros(len(masks), np.int64))


def enumerate_models(subsets: SubsetSearch, progress: Progress | None = None) -> None:
    """Fit every model of every data set, which also totals their weights, unless design effects scale them."""
    problem, space = subsets.problem, subsets.problem.space
    every = space.models(np.inf)
    assert every is not None
    for b in range(len(problem)):
        masks, failed = every[legal(problem, every, np.full(len(every), b))], False
        for chunk in chunks(0, len(masks), max(5 * SLICE / problem.fit_work(space.typical_columns), 16)):
            fits = fit_and_offer(subsets, np.full(len(chunk), b), masks[chunk], count=True)[0]
            failed |= bool(fits.failed.any())
            if progress:
                progress.reach(chunk.stop / len(masks))
        subsets.exact[b], subsets.totalled[b] = not failed, not problem.survey


class _Nodes(NamedTuple):
    """`kept` and `widest` are (nodes, terms). No model of a node has a deviance below `floors[:, 0]`, and none without
    term t has one below `floors[:, t]`."""

    kept: Flags
    widest: Flags
    floors: Floats

    def take(self, places: Ints | Flags) -> "_Nodes":
        return _Nodes(self.kept[places], self.widest[places], self.floors[places])


class BranchAndBound:
    """A search of one data set, which can be continued with a larger budget."""

    def __init__(self, subsets: SubsetSearch, b: int) -> None:
        self._subsets, self._b, self._space = subsets, b, subsets.problem.space
        self._cheapest, self._failed = subsets.scoring.cheapest(), False
        self._known: dict[bytes, tuple[float, Floats]] = {}
        smallest = self._space.smallest(1)
        widest = smallest | (self._space.widths > 0)
        widest |= self._space.needed(widest)
        self._independent = bool(subsets.problem.added_ranks(widest, np.array([b])).sum() == subsets.problem.parameters)
        self._nodes = _Nodes(smallest, widest, np.full(widest.shape, -np.inf))
        self._seed()

    @property
    def finished(self) -> bool:
        return not len(self._nodes.kept)

    def run(self, budget: float, progress: Progress | None = None) -> None:
        """Carry on until the best models are proved, or the data set has taken `budget` work in all."""
        subsets = self._subsets
        while not self.finished and subsets.work[self._b] < budget:
            newest = np.arange(len(self._nodes.kept)) >= len(self._nodes.kept) - _NODES_IN_A_ROUND
            taken = self._nodes.take(newest)
            deviances, wald = self._fit(taken.widest)
            parts = zip(self._nodes.take(~newest), self._children(taken, wald), strict=True)
            nodes = _Nodes._make(map(np.concatenate, parts))
            _raise_floors(nodes, taken.widest, deviances)
            self._nodes = nodes.take(self._promising(nodes))
            if progress:
                progress.reach(subsets.work[self._b] / budget)
        subsets.exact[self._b] = self.finished and not self._failed
        if self._b == 0:
            subsets.bound = float(self._bounds(self._nodes)[:, 0].min(initial=np.inf)) if not self._failed else -np.inf

    def _seed(self) -> None:
        """Fit the models that the full model's Wald statistics favour, which gives scores to beat.

        The runners-up are mostly one step from the best model. To know them from the start saves most of the tree.
        """
        space, widest = self._space, self._nodes.widest
        worth = self._fit(widest)[1][0] / np.maximum(space.widths, 1)
        worth[0] = np.inf
        turns = np.argsort(np.argsort(-worth, kind="stable"))
        nested = (turns <= np.arange(min(space.most, int(np.sum(worth > 0.5))))[:, None]) & widest
        self._fit(space.complete(nested, np.broadcast_to(turns, nested.shape)))
        best = self._subsets.best_models.masks[self._b, :, 0]  # a view, which each fit may change
        seen = ~best
        while self._subsets.top > 1 and not np.array_equal(best, seen):
            seen = best.copy()
            around = np.concatenate([neighbours(mask | space.smallest(1)[0]) for mask in seen]) & widest
            self._fit(around | space.needed(around))

    def _fit(self, masks: Flags) -> tuple[Floats, Floats]:
        """The deviances, which are −∞ where a fit fails, and the Wald statistics. A model is seldom fitted twice."""
        if len(self._known) > _MOST_REMEMBERED:
            self._known.clear()
        keys = [mask.tobytes() for mask in masks]
        new = {key: place for place, key in enumerate(keys) if key not in self._known}
        if new:
            fits = fit_and_offer(self._subsets, np.full(len(new), self._b), masks[list(new.values())], wald=True)[0]
            self._failed |= bool(fits.failed.any())
            deviances = np.where(fits.failed, -np.inf, fits.deviance).tolist()
            self._known.update(zip(new, zip(deviances, np.nan_to_num(fits.wald), strict=True), strict=True))
        return np.array([self._known[key][0] for key in keys]), np.array([self._known[key][1] for key in keys])

    def _children(self, nodes: _Nodes, wald: Floats) -> _Nodes:
        space, free = self._space, nodes.widest & ~nodes.kept
        turns = np.argsort(np.argsort(-wald / np.sqrt(np.maximum(space.widths, 1)), axis=1, kind="stable"), axis=1)
        parents, terms = free.nonzero()
        kept = nodes.kept[parents] | (free[parents] & (turns[parents] < turns[parents, terms][:, None]))
        widest = nodes.widest[parents] & (np.arange(len(space)) != terms[:, None])
        if space.linked:
            kept |= space.needed(kept)
            children, pairs = kept[:, space.conflicts[:, 0]].nonzero()
            widest[children, space.conflicts[pairs, 1]] = False
            children, pairs = (~widest[:, space.needs[:, 1]]).nonzero()
            widest[children, space.needs[pairs, 0]] = False
        sizes = kept.sum(axis=1)
        possible = (sizes <= space.most) & ~(kept & ~widest).any(axis=1)
        widest = np.where((sizes == space.most)[:, None], kept, widest)
        return _Nodes(kept, widest, nodes.floors[parents]).take(possible)

    def _bounds(self, nodes: _Nodes) -> Floats:
        """(nodes, criteria): the least score of any model of each node.

        One that has i of the free terms lacks one of the i + 1 with the highest floors.
        """
        space, free, sets = self._space, nodes.widest & ~nodes.kept, np.full(len(nodes.kept), self._b)
        own = np.where(nodes.widest, -np.inf, nodes.floors).max(axis=1, keepdims=True, initial=-np.inf)
        floors = -np.sort(-np.where(free, nodes.floors, -np.inf), axis=1)
        deviances = np.maximum(floors, np.maximum(own, nodes.floors[:, :1]))
        ranks = self._subsets.problem.added_ranks(nodes.kept, sets).sum(axis=1, keepdims=True)
        narrowest = np.sort(np.where(free, space.widths * self._independent, np.inf), axis=1)
        added = np.cumsum(np.column_stack([np.zeros(len(free)), narrowest[:, :-1]]), axis=1)
        possible = (added < np.inf) & (nodes.kept.sum(axis=1, keepdims=True) + np.arange(len(space)) <= space.most)
        ranks = ranks + np.where(possible, added, 0).astype(np.int64)
        least = max(self._subsets.problem.floor[self._b], -1e300)
        scores = self._cheapest.of_all(sets, np.maximum(deviances, least), ranks)
        if (surcharges := self._cheapest.surcharges) is not None:
            lightest = np.sort(np.where(free[:, None], surcharges[self._b], np.inf), axis=2)
            scores += self._cheapest.surcharge(sets, nodes.kept)[..., None]
            scores[..., 1:] += np.where(possible[:, None, 1:], lightest[..., :-1], 0).cumsum(axis=2)
        return np.where(possible[:, None], scores, np.inf).min(axis=2, initial=np.inf)

    def _promising(self, nodes: _Nodes) -> Flags:
        bounds = self._bounds(nodes)
        to_beat = self._subsets.best_models.scores[self._b, :, -1] + _SLACK
        return np.asarray(((bounds <= to_beat) & (bounds < np.inf)).any(axis=1))


def _raise_floors(nodes: _Nodes, fitted: Flags, deviances: Floats) -> None:
    """Use each fit that has all of a node's widest model, or all but one term of it."""
    lacking = (~fitted).T.astype(float)
    places, fits = (nodes.widest @ lacking <= 1).nonzero()
    terms = (nodes.widest[places] & ~fitted[fits]).argmax(axis=1)  # Term 0 if the fit lacks none.
    np.maximum.at(nodes.floors, (places, terms), deviances[fits])
