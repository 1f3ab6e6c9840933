"""A quick search of resampled and simulated data sets, for the classes whose every fit is dear.

The full model is fitted, and Wald's statistic on the absent terms then approximates any model's deviance (Lawless and
Singhal 1978). That only proposes. The close calls are fitted, and so is each neighbour of the best model that would
beat it if the approximation were far off. Nothing is proved.
"""

from typing import NamedTuple

import numpy as np
from scipy import special

from modelsel.arrays import Flags, Floats, Ints
from modelsel.models.fits import legal
from modelsel.models.glm.problem import GLMProblem
from modelsel.models.newton import newton_steps
from modelsel.models.problem import Problem
from modelsel.models.space import Space
from modelsel.selection.search.general import fit_and_offer, neighbours
from modelsel.selection.search.subsets import SubsetSearch

_EVENTS = 3  # to a parameter, below which a likelihood is far from quadratic
_MOST_PARAMETERS = 150
_BEAM = 64  # partial models that are kept for each criterion
_CLOSE = 0.5  # in a score
_LEAST_LOSS, _MOST_GAIN = 0.4, 1.3  # of a term that leaves or enters, as multiples of what Wald's statistic says
_ROUGH = 0.5  # the move of a row's linear predictor, for one standard error of a term, from which it may say anything


def suits_screening(problem: Problem) -> bool:
    """Whether the kernels cannot search this problem, and its full model can guide a search."""
    space, compiled = problem.space, isinstance(problem, GLMProblem) and not problem.survey
    ample = 0 < problem.parameters <= min(problem.events / _EVENTS, problem.n / _EVENTS, _MOST_PARAMETERS)
    return bool(ample and not compiled and space.most >= len(space) > 1 and space.widths[1:].all())


class FullModel(NamedTuple):
    """The fit of all the terms to one data set."""

    space: Space
    deviance: float
    estimates: Floats
    covariance: Floats

    def deviances(self, masks: Flags) -> Floats:
        """Those of some smaller models, by Wald's statistic."""
        absent = ~masks[:, self.space.owners]
        estimates = self.estimates * absent
        solved = newton_steps(estimates, self.covariance * (absent[:, :, None] & absent[:, None]))[0]
        return self.deviance + np.vecdot(estimates, solved)


def full_models(problem: Problem) -> dict[int, FullModel]:
    """By data set, for those on which the fit converges and nothing is aliased. Empty unless screening suits."""
    if not suits_screening(problem):
        return {}
    sets, k, found = np.arange(len(problem)), problem.parameters, {}
    fits = problem.fit(np.ones((len(sets), len(problem.space)), bool), sets, covariance=True)
    for b in sets[fits.converged & (fits.rank == k) & (fits.deviance > problem.floor)].tolist():
        if ((covariance := fits.covariance[b].reshape(k, k)).diagonal() > 0).all():
            found[b] = FullModel(problem.space, fits.deviance[b], fits.coefficients[b], covariance)
    return found


def close_moves(problem: Problem, full: dict[int, FullModel], sets: Ints, masks: Flags, level: float) -> Flags:
    """(models, terms): the moves that stepwise tests at this `level` might make from each of these models."""
    space, moves = problem.space, np.ones(masks.shape, bool)
    critical = special.chdtri(np.maximum(space.widths, 1), level)
    for b, mask, own in zip(sets.tolist(), masks, moves, strict=True):
        if b not in full:
            continue
        around, x = neighbours(mask), problem.x[problem.designs(np.array(b))]
        deviances, sizes = full[b].deviances(around), np.maximum(x.max(axis=1), -x.min(axis=1))
        changes, variances = np.abs(deviances - deviances[0]), space.by_term(full[b].covariance.diagonal())
        rough = variances / np.maximum(space.widths, 1) * problem.columns.by_term(sizes**2) > _ROUGH**2
        if effects := problem.design_effects(b):  # Their tests have other critical values.
            rough |= effects.scale > _MOST_GAIN
        rivals = ~mask & ~rough
        if space.linked:
            rivals &= legal(problem, around, np.full(len(mask), b))
        entering = _MOST_GAIN**2 * changes > critical + (changes - critical)[rivals].max(initial=0)
        own[:] = rough | np.where(mask, _LEAST_LOSS * changes < critical, entering)
    return moves


def screened_search(subsets: SubsetSearch) -> Ints:
    """Search every data set, and return those on which some fit was aliased or did not converge.

    The others count as finished.
    """
    for b, full in full_models(subsets.problem).items():
        subsets.exact[b] = _Screen(subsets, b, full).search()
    return np.flatnonzero(~subsets.exact)


class _Screen:
    """The search of data set b."""

    def __init__(self, subsets: SubsetSearch, b: int, full: FullModel) -> None:
        self._subsets, self._b, self._full, self._space = subsets, b, full, full.space
        self._errors: dict[bytes, float] = {}  # each fitted model's deviance, less its approximation

    def search(self) -> bool:
        """Whether every fit converged."""
        pool, deviances = self._beam()
        scores = self._scores(pool, deviances)
        due = pool[(scores < scores.min(axis=0, initial=np.inf) + _CLOSE).any(axis=1)]
        while len(due):
            if not self._fit(due):
                return False
            to_beat = self._subsets.best_models.scores[self._b, :, 0] + _CLOSE
            close = (self._scores(pool, deviances + min(self._errors.values())) < to_beat).any(axis=1)
            wanted = {mask.tobytes(): mask for mask in (*pool[close], *self._doubtful_neighbours())}
            due = np.array([mask for key, mask in wanted.items() if key not in self._errors])
        return bool(self._errors)

    def _fit(self, masks: Flags) -> bool:
        fits = fit_and_offer(self._subsets, np.full(len(masks), self._b), masks)[0]
        self._errors.update(
            zip(map(np.ndarray.tobytes, masks), fits.deviance - self._full.deviances(masks), strict=True)
        )
        return bool(fits.converged.all())

    def _scores(self, masks: Flags, deviances: Floats) -> Floats:
        """(models, criteria)"""
        scoring, sets, ranks = self._subsets.scoring, np.full(len(masks), self._b), masks @ self._space.widths
        deviances = np.maximum(deviances, self._full.deviance)
        return scoring.of_all(sets, deviances[:, None], ranks[:, None])[..., 0] + scoring.surcharge(sets, masks)

    def _doubtful_neighbours(self) -> Flags:
        """Wald's statistic can overstate a rare level's effect twofold, and understates one that all but separates.

        The whole error in the best model's deviance may be due to one such absent term.
        """
        best, count = self._subsets.best_models, len(self._space)
        criteria = np.flatnonzero(best.scores[self._b, :, 0] < np.inf)
        centres = {mask.tobytes(): mask for mask in best.masks[self._b, criteria, 0]}
        doubtful = []
        for key, centre in centres.items():
            around = neighbours(centre)
            approximate, error = self._full.deviances(around), self._errors[key]
            change = approximate - approximate[0]
            least = np.where(centre, _LEAST_LOSS * change, _MOST_GAIN * change - max(error, 0))
            scores = self._scores(around, approximate[0] + error + least)
            doubtful.append(around[(scores < best.scores[self._b, :, 0]).any(axis=1)])
        masks = np.concatenate([np.empty((0, count), bool), *doubtful])
        return masks[legal(self._subsets.problem, masks, np.full(len(masks), self._b))] if self._space.linked else masks

    def _beam(self) -> tuple[Flags, Floats]:
        """The best models by the approximation, and their deviances by it.

        The terms are kept or dropped in turn, the strongest first. A partial model has a matrix: the covariance of the
        undecided columns given that the dropped ones are zero, bordered by their estimates and by minus the deviance.
        """
        space, estimates = self._space, self._full.estimates
        order = 1 + np.argsort(-space.by_term(estimates**2 / self._full.covariance.diagonal())[1:], kind="stable")
        columns = np.concatenate([np.arange(space.start[term], space.start[term + 1]) for term in order])
        matrices = np.empty((1, len(columns) + 1, len(columns) + 1))
        matrices[0, :-1, :-1], matrices[0, -1, -1] = (
            self._full.covariance[columns[:, None], columns],
            -self._full.deviance,
        )
        matrices[0, -1, :-1] = matrices[0, :-1, -1] = estimates[columns]
        masks, undecided = space.smallest(1), ~space.smallest(1)[0]
        for turn, term in enumerate(order.tolist()):
            dropped, width = matrices, space.widths[term]
            for _ in range(width):
                dropped = dropped[:, 1:, 1:] - dropped[:, 1:, :1] * (dropped[:, :1, 1:] / dropped[:, :1, :1])
            matrices, masks = np.concatenate([dropped, matrices[:, width:, width:]]), np.concatenate([masks, masks])
            masks[len(dropped) :, term], undecided[term] = True, False
            if space.linked:
                possible = ~(space.needed(masks) & ~masks & ~undecided).any(axis=1) & ~space.too_full(masks)
                matrices, masks = matrices[possible], masks[possible]
            if len(masks) > 4 * _BEAM:
                kept = self._most_promising(masks, matrices, order[turn + 1 :])
                matrices, masks = matrices[kept], masks[kept]
        return masks, -matrices[:, 0, 0]

    def _most_promising(self, masks: Flags, matrices: Floats, undecided: Ints) -> Ints:
        """Each partial model is judged as if it went on to keep just the terms that now seem worth their penalty."""
        widths, scoring = self._space.widths[undecided], self._subsets.scoring
        squares = matrices[:, -1, :-1] ** 2 / np.einsum("mkk->mk", matrices)[:, :-1]
        walds = np.add.reduceat(squares, widths.cumsum() - widths, axis=1) if len(widths) else squares
        deviances, kept = -matrices[:, -1, -1], []
        for criterion, penalties in enumerate(scoring.penalties[self._b]):
            scale = scoring.scales[self._b, criterion] / (deviances if scoring.logged[criterion] else 1)
            with np.errstate(invalid="ignore"):
                costs = np.diff(penalties)[np.minimum(masks @ self._space.widths, len(penalties) - 2)] / scale
            whole = masks.copy()
            whole[:, undecided] = worthy = walds > costs[:, None] * widths
            scores = self._scores(whole, deviances + (walds * ~worthy).sum(axis=1))[:, criterion]
            kept.append(np.argpartition(scores, _BEAM)[:_BEAM])
        return np.unique(kept)
