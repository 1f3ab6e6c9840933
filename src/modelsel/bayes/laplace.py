"""Laplace's approximation, from a mode and a curvature found by differences."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from modelsel.bayes.bridges import bridge, by_sampling
from modelsel.bayes.estimate import Estimate
from modelsel.bayes.pilot import explore
from modelsel.bayes.target import Run, SamplingError, Target
from modelsel.kernels.compiling import Floats

_STEP = 0.02  # of the differences, in posterior deviations
_LENGTHS = 2.0 ** np.arange(2, -10, -1)  # tried along each Newton step
_CHECK_PRECISION = 0.01
_FARTHEST = 0.5  # from the bridge's log evidence, for an approximation that counts as converged


class Peak(NamedTuple):
    """A mode, the log density there, and R for which RR′ is the inverse of the curvature."""

    z: Floats
    height: float
    root: Floats


def laplace(target: Target, run: Run, precision: float) -> Estimate:
    """In the unbounded coordinates. No sampling error applies, so the error shown is its distance from a bridge."""
    pilot = explore(target, run)
    start = pilot.points.z[np.argmax(pilot.points.log_density())]
    mixture = pilot.mover.mixture
    root = mixture.roots[np.argmax(mixture.terms(start[None])[0][:, 0])]
    peak = find_peak(lambda z: run.evaluate(target, z).log_density(), start, root, 1e-8)
    if peak is None:
        raise SamplingError(
            "The posterior has no smooth peak, so Laplace's approximation does not exist. Use method='bridge'."
        )
    level = peak.height + target.dimension / 2 * math.log(2 * math.pi) + np.linalg.slogdet(peak.root)[1]
    check = by_sampling(bridge, target, run, min(precision, _CHECK_PRECISION), pilot)
    gap = abs(level - check.log_evidence)
    doubt = f"The posterior is far from normal: bridge sampling gives {check.log_evidence:.2f}."
    return Estimate(float(level), math.hypot(gap, check.se), check.doubts + (doubt,) * bool(gap > _FARTHEST), check.z)


def find_peak(log_density: Callable[[Floats], Floats], z: Floats, root: Floats, tolerance: float) -> Peak | None:
    """Newton's method, until a step would gain less than `tolerance`; None if it finds no smooth maximum.

    `root` guesses the posterior's shape. Each iteration takes its differences along the axes that the last one
    found, so that neither scale nor correlation costs digits.
    """
    for _ in range(40):
        derivatives = _differences(log_density, z, root)
        if derivatives is None:
            root = root / 8
            continue
        height, slope, curvature = derivatives
        values, axes = np.linalg.eigh(curvature)
        # Going by absolute values climbs where the surface is not concave.
        change = axes / np.sqrt(np.maximum(np.abs(values), 1e-4))
        root, pull = root @ change, change.T @ slope
        if values.min() > 0.25 and values.max() < 4 and pull @ pull / 2 < tolerance + 1e-13 * abs(height):
            return Peak(z, height, root)
        trials = z + np.outer(_LENGTHS, root @ pull)
        heights = log_density(trials)
        if heights.max() > height:
            z = trials[np.argmax(heights)]
        elif values.min() > 0.8 and values.max() < 1.25:  # What is left of the slope is the differences' error.
            return Peak(z, height, root) if pull @ pull < 1e-2 else None
    return None


def _differences(
    log_density: Callable[[Floats], Floats], z: Floats, root: Floats
) -> tuple[float, Floats, Floats] | None:
    """The height, the gradient and minus the Hessian along the columns of `root`; None at an edge of the support."""
    count, steps = len(z), _STEP * root.T
    first, second = np.triu_indices(count, 1)
    offsets = np.concatenate([steps, steps[first] + steps[second]])
    heights = log_density(z + np.concatenate([np.zeros((1, count)), offsets, -offsets]))
    if not (np.abs(heights) < 1e100).all():
        return None
    ahead, behind = heights[1:].reshape(2, -1) - heights[0]
    bends = -(ahead + behind) / _STEP**2
    curvature = np.diag(bends[:count])
    curvature[first, second] = curvature[second, first] = (bends[count:] - bends[first] - bends[second]) / 2
    return float(heights[0]), (ahead - behind)[:count] / (2 * _STEP), curvature
