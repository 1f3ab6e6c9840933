"""Markov chains over the models of any class.

A sweep offers to add or drop each term in turn, and notes the term's probability given the others, whose mean is the
Rao-Blackwellised inclusion probability. It then offers swaps, flips of related pairs, and a leap between two modes.
Every proposal is its own reverse with the same probability, so Metropolis's rule applies.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable

import numpy as np
from scipy import special

from modelsel.arrays import Flags, Floats, Ints
from modelsel.averaging.search.model_weights import KEPT_MODELS
from modelsel.display.progress import Progress
from modelsel.models.fits import legal
from modelsel.models.general.problem import linear_part
from modelsel.models.glm.problem import GLMProblem
from modelsel.models.problem import Problem
from modelsel.simulation.chains import Thinned, chain_errors

_WARM_UP = 12  # sweeps
_SWAPS = 2  # in a sweep
_MOST_REMEMBERED = 10**6  # models
_WORK_OF_A_MOVE, _WORK_OF_A_CALL = 3e5, 4e6  # for all the chains, outside the fits themselves


class ModelChains(ABC):
    """Chains that advance together, as `simulation.chains.Chains` describes.

    Attributes
    ----------
    count, first_sweeps : how many chains there are, and the sweeps that each makes before the error is judged.
    sums : for each call of `advance`, the sums (chains, terms) of the inclusion probabilities.
    draws : evenly spaced models of each chain.
    """

    count: int
    first_sweeps: int
    sweeps_at_once = 1

    def __init__(self, progress: Progress) -> None:
        self.work, self.sweeps, self.sums = 0.0, 0, list[Floats]()
        self.draws, self._progress = Thinned(4 * KEPT_MODELS // self.count), progress

    @abstractmethod
    def warm_up(self) -> None:
        """Forget the start."""

    @abstractmethod
    def advance(self, sweeps: int) -> tuple[Floats, Flags]:
        """Each chain's sums of inclusion probabilities, and their models (sweeps, chains, terms)."""

    def sample(self, goal: int) -> None:
        goal += -goal % self.sweeps_at_once  # The errors come from parts of equal length.
        while self.sweeps < goal:
            inclusion, models = self.advance(self.sweeps_at_once)
            self.sweeps += self.sweeps_at_once
            self.sums.append(inclusion)
            self.draws.add(models)
            self._progress.reach(self.sweeps / goal, f"Sampling: {self.count * goal:,} sweeps")

    def error(self) -> float:
        return max(chain_errors(np.array(self.sums), self.sweeps).max(), 1 / (self.count * self.sweeps))


class LockstepChains(ModelChains):
    """All the chains make each move at once, so that one call fits their proposals. No model is fitted twice."""

    count, first_sweeps = 64, 16

    def __init__(
        self,
        problem: Problem,
        log_weights: Callable[[Flags], Floats],
        starts: Flags,
        leaps: Flags,
        random: np.random.Generator,
        progress: Progress,
    ) -> None:
        super().__init__(progress)
        self._problem, self._log_weights, self._leaps, self._random = problem, log_weights, leaps, random
        self._pairs, self._known = related_pairs(linear_part(problem), random), dict[bytes, float]()
        self._masks, self._current = starts.copy(), self._look_up(starts)

    def warm_up(self) -> None:
        for sweep in range(_WARM_UP):
            self._sweep()
            self._progress.reach((sweep + 1) / _WARM_UP, "Warming up")

    def advance(self, sweeps: int) -> tuple[Floats, Flags]:
        inclusion, draws = zip(*[(self._sweep(), self._masks) for _ in range(sweeps)], strict=True)
        return np.sum(inclusion, axis=0), np.array(draws)

    def _sweep(self) -> Floats:
        """(chains, terms): each term's probability given the others."""
        random, inclusion, terms = self._random, np.zeros(self._masks.shape), np.arange(self._masks.shape[1])
        for term in terms[1:]:
            sign = np.where(self._masks[:, term], -1, 1)
            inclusion[:, term] = special.expit(sign * self._offer(terms == term))
        for _ in range(_SWAPS):
            keys = (1 + random.random(inclusion.shape)) * (terms > 0)
            leaving, entering = ((keys * side).argmax(axis=1)[:, None] for side in (self._masks, ~self._masks))
            self._offer(((terms == leaving) | (terms == entering)) & (leaving > 0) & (entering > 0))
        for _ in range(len(terms) // 4 + 1):
            pairs = random.choice(self._pairs, self.count)
            self._offer(((terms == pairs[:, :1]) | (terms == pairs[:, 1:])) & (terms > 0))
        if len(self._leaps):
            self._offer(random.choice(self._leaps, self.count))
        return inclusion

    def _offer(self, flips: Flags) -> Floats:
        """Propose to flip these terms, and return each chain's log odds for its proposal."""
        proposed = self._masks ^ flips
        values = self._look_up(proposed)
        with np.errstate(invalid="ignore"):
            log_odds = np.where(values > -np.inf, values - self._current, -np.inf)
        accepted = -self._random.standard_exponential(self.count) < log_odds
        self._masks = np.where(accepted[:, None], proposed, self._masks)
        self._current = np.where(accepted, values, self._current)
        return log_odds

    def _look_up(self, masks: Flags) -> Floats:
        """The models' log weights, which are −∞ outside the space."""
        if len(self._known) > _MOST_REMEMBERED:
            self._known.clear()
        problem, keys = self._problem, [row.tobytes() for row in np.packbits(masks, axis=1)]
        if new := {key: place for place, key in enumerate(keys) if key not in self._known}:
            models, values = masks[list(new.values())], np.full(len(new), -np.inf)
            allowed = legal(problem, models, np.zeros(len(new), np.int64)) & ~problem.space.too_full(models)
            values[allowed] = self._log_weights(models[allowed])
            self._known.update(zip(new, values.tolist(), strict=True))
            self.work += _WORK_OF_A_CALL + allowed.sum() * problem.fit_work((models @ problem.space.widths).mean())
        self.work += _WORK_OF_A_MOVE
        return np.array([self._known[key] for key in keys])


def related_pairs(problem: GLMProblem, random: np.random.Generator) -> Ints:
    """Pairs drawn mostly by their correlation and their partial correlation, or because they are linked."""
    space, columns = problem.space, problem.batch.factor[0]
    gram = columns @ columns.T / problem.total
    precision = np.linalg.inv(gram + 1e-3 * np.eye(len(gram)))
    closeness = gram**2 + precision**2 / np.outer(precision.diagonal(), precision.diagonal())
    closeness = space.by_term(space.by_term(closeness).T) ** 2 + 1e-4
    closeness[tuple(np.concatenate([space.needs, space.conflicts]).T)] += 0.5
    closeness[0], closeness[:, 0] = 0, 0
    np.fill_diagonal(closeness, 1e-12)
    return np.column_stack(
        np.divmod(random.choice(closeness.size, 2**14, p=closeness.ravel() / closeness.sum()), len(space))
    )
