"""One pass of `newton.maximise`, once a model class has given its derivatives at the trial points.

Arrays with a row for each fit that is still `running` are in the order of that list. The others have a row for each
model.
"""

import math
from typing import NamedTuple

from modelsel.arrays import Flags, Floats, Ints
from modelsel.kernels.compiling import helper, inlined, kernel
from modelsel.kernels.fitting import CONVERGED, FAILED, SEPARATED
from modelsel.kernels.linalg import copy, dot, fill, largest, solve_lower, solve_upper

MOST_PASSES = 200
SHORT, _FAR = 0.05, 12.0  # reaches
VANISHED = 1e-7  # the decrement at which a likelihood is taken to be monotone
RIDGE = 1e-13  # Less curvature than this share of the diagonal is rounding.

NO_DOUBT, FAR, STUCK = range(3)  # how a fit ended, where the model class has to be asked about it

# The parts of a model's `vectors`: its last accepted point, the step being tried from it, the point that this leads to,
# the reach of a unit of each parameter, and the same with zero for a parameter that may diverge.
POINT, STEP, TRIAL, SCALES, BOUNDED_SCALES = range(5)
# The parts of its `numbers`: ℓ and the decrement at its point, and the share of the step that is being tried.
LOGLIK, DECREMENT, LENGTH = range(3)


class _Trial(NamedTuple):
    """Whether ℓ `rises` to the trial point, and the decrement and the reaches of the step from there."""

    rises: bool
    gain: float
    reach: float
    whole_reach: float


@kernel
def cholesky_steps(gradient: Floats, information: Floats, factor: Floats, steps: Floats, definite: Flags) -> int:
    """Solve for each step, and return how many informations are not `definite`. Their steps are left undefined.

    Where a derivative is not finite, the step is NaN.
    """
    count = 0
    for m in range(len(steps)):
        matrix, step, size = information[m], steps[m], 0.0
        for a in range(len(step)):
            size += abs(gradient[m, a]) + largest(matrix[a])
        definite[m] = not math.isfinite(size) or _factorise(matrix, factor)
        count += not definite[m]
        for a in range(len(step)):
            step[a] = gradient[m, a] if math.isfinite(size) else math.nan
        solve_lower(factor, step)
        solve_upper(factor, step)
    return count


@inlined
def _factorise(matrix: Floats, factor: Floats) -> bool:
    """Cholesky's factor, with a one in place of each zero on the diagonal. False unless there is one."""
    for a in range(len(matrix)):
        row, diagonal = factor[a], matrix[a, a]
        for b in range(a):
            row[b] = (matrix[a, b] - dot(row[:b], factor[b])) / factor[b, b]
        pivot = diagonal * (1 + RIDGE) + (diagonal == 0) - dot(row[:a], row)
        if not pivot > 0:
            return False
        row[a] = math.sqrt(pivot)
    return True


@kernel
def advance(
    passes: int,
    tolerance: float,
    running: Ints,
    value: Floats,
    gradient: Floats,
    information: Floats,
    steps: Floats,
    definite: Flags,
    vectors: Floats,
    numbers: Floats,
    doubts: Ints,
    loglik: Floats,
    values: Floats,
    informations: Floats,
    status: Ints,
) -> int:
    """End each fit or move it on. Return how many go on, which are then the first of `running`.

    The last four arrays are the parts of `Maxima`.
    """
    going = 0
    for r in range(len(running)):
        m = running[r]
        own, state, step = vectors[m], numbers[m], steps[r]
        gain = dot(gradient[r], step)
        bar = state[LOGLIK] + 0.1 * min(state[LENGTH], 1.0) * state[DECREMENT] - 1e-13 * abs(state[LOGLIK])
        rises = value[r] >= bar and math.isfinite(value[r] + gain)
        trial = _Trial(rises, gain, _reach(step, own[BOUNDED_SCALES]), _reach(step, own[SCALES]))
        status[m] = _status(trial, definite[r], state[DECREMENT], passes, tolerance)
        stuck = not rises and state[LENGTH] < 1e-10
        if status[m] == FAILED and not stuck and passes < MOST_PASSES - 1:
            _move(trial, value[r], step, own, state)
            running[going], going = m, going + 1
            continue
        for a in range(len(step)):
            copy(information[r, a], informations[m, a])
            if not rises:
                fill(informations[m, a], 0.0)
        if status[m] == FAILED:
            loglik[m] = value[r] if rises else state[LOGLIK] if passes else -math.inf
            if stuck and passes:
                status[m], doubts[m] = CONVERGED if state[DECREMENT] < 1e-6 else FAILED, STUCK
            copy(own[POINT], values[m])
            continue
        loglik[m] = value[r] + gain * (0.5 if trial.whole_reach < SHORT else 1.0)
        # What diverges is left where it was, or a chain of warm starts would carry it beyond all curvature.
        for a in range(len(step)):
            values[m, a] = own[TRIAL, a] + (0.0 if abs(step[a]) * own[SCALES, a] > SHORT else step[a])
        copy(step, own[STEP])
        doubts[m] = FAR if _reach(own[TRIAL], own[BOUNDED_SCALES]) > _FAR else NO_DOUBT
    return going


@helper
def _reach(step: Floats, scales: Floats) -> float:
    reach = 0.0
    for a in range(len(step)):
        reach = max(reach, abs(step[a]) * scales[a])
    return reach


@inlined
def _status(trial: _Trial, definite: bool, decrement: float, passes: int, tolerance: float) -> int:
    """CONVERGED; SEPARATED if the likelihood seems monotone; otherwise FAILED, as the fit would be if it ended here."""
    # Far out, rounding can slow the last of the gains to a crawl, or hide the sign of the curvature.
    late, gain = passes >= MOST_PASSES // 4, trial.gain
    if not trial.rises:
        return FAILED
    if trial.reach >= SHORT:
        return SEPARATED if passes and 1e-3 * decrement < gain < (1e-4 if late else VANISHED) else FAILED
    if late:
        return CONVERGED if gain < max(tolerance, 1e-6) else FAILED
    settled = definite and (trial.whole_reach < SHORT or gain < 10 * VANISHED)
    return CONVERGED if settled and gain < tolerance else FAILED


@inlined
def _move(trial: _Trial, value: float, step: Floats, vectors: Floats, numbers: Floats) -> None:
    """Accept the trial point and try its `step`, or else try a shorter part of the last one."""
    if trial.rises:
        # Towards a supremum or a boundary each step gains a factor e, so a longer one saves several.
        steady = max(0.25 * numbers[DECREMENT], 10 * VANISHED) < trial.gain < 0.02 and trial.whole_reach > SHORT
        length = 5.0 if steady and numbers[LENGTH] == 1 else 1.0
        # Where the curvature has all but vanished, a step can be absurdly long.
        farthest = _reach(vectors[TRIAL], vectors[SCALES])
        numbers[LENGTH] = min(length, (10 + farthest) / max(trial.whole_reach, 1.0))
        numbers[LOGLIK], numbers[DECREMENT] = value, trial.gain
        copy(vectors[TRIAL], vectors[POINT])
        copy(step, vectors[STEP])
    else:
        numbers[LENGTH] = min(numbers[LENGTH] / 2, 1.0)
    for a in range(len(step)):
        vectors[TRIAL, a] = vectors[POINT, a] + numbers[LENGTH] * vectors[STEP, a]
