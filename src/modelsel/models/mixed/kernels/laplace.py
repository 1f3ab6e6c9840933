"""The log-likelihood of a mixed model by Laplace's approximation, and its exact gradient.

With spherical effects v and η = Xβ + offset + A·v, it is ℓ = Σ l(η) − ½‖v‖² − ½·log det H at the mode of v, where the
weights W in H are the rows' observed curvatures. For a Gaussian response that is exact.

Let h be the diagonal of A·H⁻¹·A′ and s the scores. A change in a row's η or in its other parameters changes ℓ by
dl − ½·h·dW + (A·t)·ds, where t = H⁻¹·A′(−½·h·∂W/∂η) carries the move of the mode. The rows' derivatives beyond the
second are central differences, so a likelihood needs only its row function.

A zero that may be an extra one has negative curvature, so H can near singularity, where the approximation has a false
peak of infinite height. With `Rows.bounded` the determinant takes positive weights that agree with W to second order.

A vector of parameters has the entries of Λ; for a negative binomial √α, so that α = 0 is an ordinary point;
the coefficients of any zero part; and then β.
"""

import math
from typing import NamedTuple

import numpy as np

from modelsel.arrays import Floats, Ints
from modelsel.kernels.compiling import helper, inlined, kernel
from modelsel.kernels.dispersion import POISSON_LIMIT, count_deviance
from modelsel.kernels.elementary import exp, log
from modelsel.kernels.likelihoods import GAUSSIAN, NEGATIVE_BINOMIAL, evaluate
from modelsel.kernels.linalg import add_columns, add_scaled, column_products, copy, dot, fill, largest
from modelsel.models.mixed.kernels.factor import (
    Layout,
    Matrix,
    add_effects,
    add_sums,
    factorise,
    invert,
    new_matrix,
    set_loadings,
    solve,
    spread_rows,
)

STEP = 1e-4  # of a difference, as a share of a parameter's size and unit
_SETTLED = 2e-8  # the last move of the modes
_MOST_STEPS = 200


class Rows(NamedTuple):
    """A data set.

    Attributes
    ----------
    likelihood : as in `kernels.likelihoods`.
    x, zero : (columns, rows), of the linear predictor with its intercept, and of any zero part.
    cells : (roots, 2), the row and column in Λ of each of its free entries.
    units : for each parameter of the full model, a change that matters.
    distinct : (3, values), for a negative binomial: the logs of the distinct counts, the counts, and their weights.
    """

    likelihood: int
    layout: Layout
    cells: Ints
    x: Floats
    zero: Floats
    y: Floats
    weights: Floats
    offset: Floats
    units: Floats
    distinct: Floats
    bounded: bool = False


class Workspace(NamedTuple):
    """After `log_likelihood` it has the `modes`, η, the `factor`, and in `at` the rows' deviances, s and W, and
    any bounded weights."""

    a: Floats
    spread: Floats
    factor: Matrix
    inverse: Matrix
    modes: Floats
    step: Floats
    fixed: Floats
    eta: Floats
    zeta: Floats
    at: Floats
    above: Floats
    below: Floats
    spare: Floats


def new_workspace(rows: Rows) -> Workspace:
    layout, n = rows.layout, len(rows.y)
    (a, spread), (modes, step) = np.zeros((2, *layout.z.shape)), np.zeros((2, layout.size))
    (fixed, eta, zeta), (at, above, below) = np.zeros((3, n)), np.zeros((3, 4, n))
    matrices = new_matrix(layout), new_matrix(layout)
    return Workspace(a, spread, *matrices, modes, step, fixed, eta, zeta, at, above, below, np.zeros((4, n)))


@inlined
def variance_count(rows: Rows) -> int:
    """How many parameters come before the coefficients."""
    return len(rows.cells) + (rows.likelihood == NEGATIVE_BINOMIAL)


@inlined
def _root_alpha(rows: Rows, point: Floats) -> float:
    return point[len(rows.cells)] if rows.likelihood == NEGATIVE_BINOMIAL else 0.0


@helper
def _evaluate(rows: Rows, root_alpha: float, eta: Floats, zeta: Floats, out: Floats) -> float:
    """`kernels.likelihoods.evaluate`, where a row is an extra zero with log odds ζ if there is a zero part."""
    alpha = root_alpha * root_alpha + POISSON_LIMIT
    deviance = evaluate(rows.likelihood, alpha, eta, rows.y, rows.weights, out)
    if len(rows.zero):
        d, s, curvature, bounded = out[0], out[1], out[2], out[3]
        for i in range(len(eta)):
            odds = -d[i] / 2 - zeta[i] if rows.y[i] == 0 else 100.0  # of a count, given the response
            decay = exp(-min(abs(odds), 100.0))
            count, extra = (1.0 if odds > 0 else decay) / (1 + decay), (decay if odds > 0 else 1.0) / (1 + decay)
            prior = max(zeta[i], 0.0) + log((1 + exp(-abs(zeta[i]))) / (1 + decay))
            d[i] = (d[i] if odds > 0 else -2 * zeta[i]) + 2 * prior
            doubt = extra * s[i] * s[i] / (rows.weights[i] * curvature[i] + 1e-300)
            bounded[i] = count * curvature[i] / (1 + doubt + doubt * doubt)
            curvature[i] *= count * (1 - doubt)
            s[i] *= count
        deviance = dot(rows.weights, d)
    return deviance


@inlined
def _saturated(rows: Rows, root_alpha: float) -> float:
    """What a negative binomial's deviance leaves out of −2ℓ, as far as that depends on α."""
    alpha = root_alpha * root_alpha + POISSON_LIMIT
    return count_deviance(alpha, rows.distinct[0], rows.distinct[1], rows.distinct[2])


@helper
def log_likelihood(rows: Rows, columns: Ints, point: Floats, work: Workspace) -> float:
    """ℓ less a constant, for these `columns` of x; NaN if it is not defined. The modes start from where they are."""
    first, root_alpha = variance_count(rows), _root_alpha(rows, point)
    set_loadings(rows.layout.z, rows.cells, point, work.a)
    copy(rows.offset, work.fixed)
    add_columns(rows.x, columns, point[first + len(rows.zero) :], work.fixed)
    for j in range(len(rows.zero)):
        if j == 0:
            fill(work.zeta, 0.0)
        add_scaled(point[first + j], rows.zero[j], work.zeta)
    deviance = _find_modes(rows, root_alpha, work)
    if math.isnan(deviance):
        fill(work.modes, 0.0)
    return -(deviance + _saturated(rows, root_alpha)) / 2


@helper
def _find_modes(rows: Rows, root_alpha: float, work: Workspace) -> float:
    """Newton's method with step halving. Returns the penalised deviance plus log det H."""
    layout, modes, step, best, logdet = rows.layout, work.modes, work.step, math.inf, math.nan
    for steps in range(_MOST_STEPS):
        copy(work.fixed, work.eta)
        add_effects(layout, work.a, modes, work.eta)
        value = _evaluate(rows, root_alpha, work.eta, work.zeta, work.at) + dot(modes, modes)
        if not value <= best + 1e-7 + 1e-11 * abs(best):
            if steps == 0:
                break
            add_scaled(-0.5, step, step)
            add_scaled(-1.0, step, modes)
            continue
        if rows.likelihood == GAUSSIAN and steps:
            return value + logdet
        best, logdet = value, factorise(layout, work.a, work.at[2], work.factor)
        if math.isnan(logdet) and len(rows.zero):
            factorise(layout, work.a, work.at[3], work.factor)
        for j in range(len(step)):
            step[j] = -modes[j]
        add_sums(layout, work.a, work.at[1], step)
        solve(layout, work.factor, step)
        add_scaled(1.0, step, modes)
        if not largest(step) > _SETTLED:  # Large counts make the scores feel even this step.
            moved, score, curvature = work.spare[0], work.at[1], work.at[2]
            fill(moved, 0.0)
            add_effects(layout, work.a, step, moved)
            for i in range(len(moved)):
                score[i] -= curvature[i] * moved[i]
            return value + (factorise(layout, work.a, work.at[3], work.factor) if rows.bounded else logdet)
    return math.nan


@helper
def _difference(rows: Rows, root_alpha: float, in_alpha: float, in_eta: float, in_zeta: float, work: Workspace) -> None:
    """Leave in `work.above` the derivatives of the rows' deviances, s and W along a step in one of three parameters."""
    base, moved, step = work.eta if in_eta else work.zeta, work.spare[3], in_alpha + in_eta + in_zeta
    for sign in (1.0, -1.0):
        for i in range(len(moved)):
            moved[i] = base[i] + sign * (in_eta + in_zeta)
        eta, zeta = (moved, work.zeta) if in_eta else (work.eta, moved)
        _evaluate(rows, root_alpha + sign * in_alpha, eta, zeta, work.above if sign > 0 else work.below)
    for part in range(3 + rows.bounded):
        above, below = work.above[part], work.below[part]
        for i in range(len(above)):
            above[i] = (above[i] - below[i]) * (0.5 / step)


@helper
def _row_slopes(rows: Rows, work: Workspace, out: Floats) -> None:
    """Each row's part in the derivative of ℓ, after `_difference`."""
    leverage, carried, change, bend = work.spare[0], work.spare[1], work.above, work.above[2 + rows.bounded]
    for i in range(len(out)):
        out[i] = carried[i] * change[1, i] - (rows.weights[i] * change[0, i] + leverage[i] * bend[i]) / 2


@helper
def differentiate(rows: Rows, columns: Ints, point: Floats, work: Workspace, gradient: Floats) -> None:
    """The gradient at the point where `log_likelihood` was last called."""
    layout, first, root_alpha = rows.layout, variance_count(rows), _root_alpha(rows, point)
    leverage, carried, slopes, t = work.spare[0], work.spare[1], work.spare[2], work.step
    score, curvature, weight, bend = work.at[1], work.at[2], work.at[2 + rows.bounded], work.above[2 + rows.bounded]
    invert(layout, work.factor, work.inverse)
    spread_rows(layout, work.a, work.inverse, work.spread)
    fill(leverage, 0.0)
    for c in range(len(work.a)):
        loading, spread = work.a[c], work.spread[c]
        for i in range(len(leverage)):
            leverage[i] += loading[i] * spread[i]

    _difference(rows, root_alpha, 0.0, STEP, 0.0, work)
    for i in range(len(slopes)):
        slopes[i] = -leverage[i] * bend[i] / 2
    fill(t, 0.0)
    add_sums(layout, work.a, slopes, t)
    if rows.bounded:
        factorise(layout, work.a, curvature, work.factor)
    solve(layout, work.factor, t)
    fill(carried, 0.0)
    add_effects(layout, work.a, t, carried)
    for i in range(len(slopes)):
        slopes[i] += score[i] - curvature[i] * carried[i]
    column_products(rows.x, columns, slopes, gradient[first + len(rows.zero) :])
    for j in range(len(rows.cells)):
        c, total = rows.cells[j, 1], 0.0
        z, effects, spread = layout.z[rows.cells[j, 0]], layout.effects[c], work.spread[c]
        for i in range(len(z)):
            total += z[i] * (slopes[i] * work.modes[effects[i]] + score[i] * t[effects[i]] - weight[i] * spread[i])
        gradient[j] = total

    if first > len(rows.cells):
        step = STEP * (abs(root_alpha) + rows.units[first - 1])
        _difference(rows, root_alpha, step, 0.0, 0.0, work)
        _row_slopes(rows, work, slopes)
        total = (_saturated(rows, root_alpha - step) - _saturated(rows, root_alpha + step)) / (4 * step)
        for i in range(len(slopes)):
            total += slopes[i]
        gradient[first - 1] = total
    if len(rows.zero):
        _difference(rows, root_alpha, 0.0, 0.0, STEP, work)
        _row_slopes(rows, work, slopes)
        for j in range(len(rows.zero)):
            gradient[first + j] = dot(rows.zero[j], slopes)


@kernel
def condition(rows: Rows, columns: Ints, point: Floats, work: Workspace, moved: Ints, slopes: Floats) -> float:
    """`log_likelihood`. If any columns are to be `moved`, it also fills `work.inverse`, and adds to `slopes`
    (moved, effects) how fast the modes fall as each of their coefficients rises."""
    loglik = log_likelihood(rows, columns, point, work)
    if len(moved):
        invert(rows.layout, work.factor, work.inverse)
    for j in range(len(moved)):
        for i in range(len(rows.y)):
            work.spare[0, i] = work.at[2, i] * rows.x[moved[j], i]
        add_sums(rows.layout, work.a, work.spare[0], slopes[j])
        solve(rows.layout, work.factor, slopes[j])
    return loglik
