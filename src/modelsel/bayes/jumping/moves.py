"""Jumps that the user writes, and the checks that they are what Green (1995) requires."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from modelsel import options
from modelsel.arrays import Floats
from modelsel.bayes.jumping.members import Member
from modelsel.bayes.sampling.points import Points
from modelsel.bayes.sampling.target import Run
from modelsel.bayes.targets.log_density import ModelError, located
from modelsel.bayes.targets.priors import Independent
from modelsel.errors import OptionError

_CHECKED_POINTS = 40
_STEP = 1e-5  # of the differences for a Jacobian, as a share of a value's size or spread


@dataclass(frozen=True)
class Move:
    """A reversible jump: a smooth one-to-one map from (θ, u) in one model to (θ′, u′) in another.

    Attributes
    ----------
    source, target : str
        The models' names.
    forward, backward : function
        `forward(θ, u)` returns θ′ and then u′, as one list of numbers or as a pair of arrays. `backward(θ′, u′)`
        undoes it.
    noise, reverse_noise : list of scipy distributions
        Of u and of u′. The lengths of θ and u must add up to those of θ′ and u′.
    log_jacobian : function, optional
        ``log |det ∂(θ′, u′)/∂(θ, u)|`` at (θ, u). Without it, it is computed numerically at every jump.
    """

    source: str
    target: str
    forward: Callable[[Floats, Floats], Any]
    backward: Callable[[Floats, Floats], Any]
    noise: Sequence[Any] = ()
    reverse_noise: Sequence[Any] = ()
    log_jacobian: Callable[[Floats, Floats], float] | None = None


class _End:
    """One end of a move: a model, the noise that leaves it, and the map away from it."""

    def __init__(self, member: Member, noise: Any, function: Callable[..., Any], title: str, run: Run) -> None:
        self.member, self._function, self._title = member, function, title
        self.noise = Independent({f"u[{i}]": each for i, each in enumerate(options.several(noise))})
        self.names, self.width = member.target.names + self.noise.names, len(member.target.names)
        self.examples = self.extended(member.starts(_CHECKED_POINTS, run), run)
        self.spread = np.subtract(*np.quantile(self.examples, [0.75, 0.25], axis=0))

    def extended(self, points: Points, run: Run) -> Floats:
        """The points' parameters θ, each followed by fresh noise u."""
        parameters = self.member.target.to_parameters(points.z)
        return np.column_stack([parameters, self.noise.draw(run.random, len(parameters))])

    def log_density(self, points: Points, extended: Floats) -> Floats:
        return self.member.log_density(points) + self.noise.log_density(extended[:, self.width :])

    def points_at(self, extended: Floats, run: Run) -> Points:
        return run.evaluate(self.member.target, self.member.target.from_parameters(extended[:, : self.width]))

    def image(self, extended: Floats) -> Floats:
        images = np.empty_like(extended)
        with np.errstate(all="ignore"):
            for image, point in zip(images, extended.copy(), strict=True):
                value = self._function(point[: self.width], point[self.width :])
                numbers = np.hstack([[], *value]) if isinstance(value, tuple | list) else np.ravel(value)
                if len(numbers) != len(image) or numbers.dtype.kind not in "iuf":
                    raise ModelError(f"{self._title} must return {len(image)} numbers, not {value!r:.80}.")
                image[:] = numbers
        return images

    def log_jacobian(self, extended: Floats) -> Floats:
        """The log Jacobian of the map, by central differences with steps that never cross zero."""
        count, size = extended.shape
        steps = _STEP * np.where(extended == 0, self.spread, np.minimum(np.abs(extended), self.spread))
        steps = np.maximum(steps, 1e-11 * np.abs(extended))
        offsets = steps[:, :, None] * np.eye(size)
        ahead, behind = (self.image((extended[:, None] + way).reshape(-1, size)) for way in (offsets, -offsets))
        with np.errstate(all="ignore"):
            return np.linalg.slogdet((ahead - behind).reshape(count, size, size) / (2 * steps[:, :, None]))[1]


class CheckedMove:
    """A move between two explored models. `ends` are their places in the list."""

    def __init__(self, move: Move, members: Sequence[Member], run: Run) -> None:
        places = {member.name: place for place, member in enumerate(members)}
        self.ends = [options.lookup("model", name, places) for name in (move.source, move.target)]
        self._title, self._given = f"the move from {move.source!r} to {move.target!r}", move.log_jacobian
        if self.ends[0] == self.ends[1] or not (callable(move.forward) and callable(move.backward)):
            raise OptionError(f"A move joins two models by two functions, and {self._title} does not.")
        self._source = _End(members[self.ends[0]], move.noise, move.forward, f"forward in {self._title}", run)
        self._target = _End(members[self.ends[1]], move.reverse_noise, move.backward, f"backward in {self._title}", run)
        if len(self._source.names) != len(self._target.names):
            raise ModelError(
                f"The dimensions do not match in {self._title}: its parameters and noise are "
                f"{len(self._source.names)} numbers on one side and {len(self._target.names)} on the other."
            )
        self._check(self._source, self._target, run)
        self._check(self._target, self._source, run)

    def propose(self, points: Points, onward: bool, run: Run) -> tuple[Points, Floats]:
        """Where the chains would land, and the log of Green's ratio, less the models' priors."""
        start, end = (self._source, self._target) if onward else (self._target, self._source)
        before = start.extended(points, run)
        after = start.image(before)
        landed = end.points_at(after, run)
        ratios = end.log_density(landed, after) - start.log_density(points, before)
        possible = ratios > -np.inf
        stretch = self._log_jacobian((before if onward else after)[possible])
        ratios[possible] += stretch if onward else -stretch
        return landed, np.nan_to_num(ratios, nan=-np.inf)

    def _log_jacobian(self, extended: Floats) -> Floats:
        if self._given is None:
            return self._source.log_jacobian(extended)
        width = self._source.width
        return np.array([self._given(point[:width], point[width:]) for point in extended.copy()], float).ravel()

    def _check(self, start: _End, end: _End, run: Run) -> None:
        """Check the inverse and the Jacobian where a jump could be accepted, since no other need be reversible."""
        after = start.image(start.examples)
        possible = end.log_density(end.points_at(after, run), after) > -np.inf
        before, after = start.examples[possible], after[possible]
        for point, again in zip(before, end.image(after), strict=True):
            if not (np.abs(again - point) <= 1e-6 * start.spread + 1e-10 * np.abs(point)).all():
                raise ModelError(
                    f"forward and backward in {self._title} are not inverses: {located(start.names, point)} "
                    f"comes back as {located(start.names, again)}."
                )
        points = before if start is self._source else after
        for point, found, used in zip(
            points, self._source.log_jacobian(points), self._log_jacobian(points), strict=True
        ):
            if math.isfinite(found) and not abs(found - used) < 1e-3:
                raise ModelError(
                    f"log_jacobian in {self._title} is {used:.5g} at {located(self._source.names, point)}, but "
                    f"differences of forward give {found:.5g}. Correct it, or leave it out."
                )
