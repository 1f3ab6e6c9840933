"""A method's own coefficients, which are not those of a refit, in the user's units and names."""

from dataclasses import replace

import numpy as np
import pandas as pd

from modelsel.arrays import Flags, Floats
from modelsel.display.tables import frame
from modelsel.models.basis import standardise
from modelsel.models.coordinates import combination, terms_behind
from modelsel.models.estimates.glm import Predictor, extra_variance
from modelsel.models.fits import Estimates
from modelsel.models.glm.problem import GLMProblem
from modelsel.models.glm.spread import scale
from modelsel.models.problem import Fits
from modelsel.models.regression import GLMRegression
from modelsel.models.space import Space


def shrunken_estimates(regression: GLMRegression, mask: Flags, beta: Floats) -> tuple[Estimates, Fits]:
    """`beta` is on the working basis, and zero outside the `mask`. It may have more columns than there are rows.

    The fit is that of an intercept beside its linear predictor, with the columns of every term in the mask counted.
    """
    design, problem, family = regression.design, regression.problem, regression.problem.family
    terms = regression.positions(mask)
    columns = design.columns_of(terms)
    x = design.matrix.T[columns]
    centre, deviation = standardise(x, problem.weights)
    slopes = _standardised_slopes(regression, mask, beta, np.array(columns, int), x)
    slopes *= regression.scale / np.where(deviation > 0, deviation, np.inf)
    level = regression.centre + regression.scale * beta[0]
    names = pd.Index(["Intercept", *(design.columns[column] for column in columns)])
    table = frame({"estimate": np.append(level - centre @ slopes, slopes), "se": np.full(len(names), np.nan)}, names)

    eta = problem.eta(beta[None])[0]
    about = _about(problem, eta)
    fits = about.fit(about.space.smallest(1))._replace(df=(mask * problem.space.widths)[None])
    dispersion = scale(about, fits)[0] * regression.scale**2 if family.scaled else extra_variance(family, fits)
    predictor = Predictor(design.encoder, tuple(terms), family, level, centre, slopes)
    return Estimates(table, predictor, False, float(dispersion)), fits


def _standardised_slopes(
    regression: GLMRegression, mask: Flags, beta: Floats, columns: np.ndarray, x: Floats
) -> Floats:
    """The slopes of `x`, these columns of the design once standardised. Each term moves its own and its lower ones.

    `coordinates` would give the same, through a matrix that is too large for a wide table.
    """
    design, space, slopes = regression.design, regression.problem.space, np.zeros(len(columns))
    place, start = dict(zip(columns.tolist(), range(len(columns)), strict=True)), space.start.tolist()
    for t in np.flatnonzero(mask & (space.widths > 0)).tolist():
        sources = [place[column] for column in design.columns_of(terms_behind(regression, t))]
        own = slice(max(start[t], 1), start[t + 1])
        if len(sources) == 1:  # The working column is the standardised one, unless that is constant.
            slopes[sources[0]] += beta[own].sum()
        elif sources:
            slopes[sources] += combination(x[sources], regression.problem.x[0, own])[0] @ beta[own]
    return slopes


def _about(problem: GLMProblem, eta: Floats) -> GLMProblem:
    """The problem with this η as its offset, and no column but the intercept's."""
    bare = replace(problem, space=Space.of([1]), x=problem.x[:, :1].copy())
    return replace(bare, y=problem.y - eta) if problem.family.gaussian else replace(bare, offset=eta)
