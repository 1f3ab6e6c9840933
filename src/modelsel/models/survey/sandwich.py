"""The covariance of one model's estimates from its units' scores (Liang and Zeger 1986; Binder 1983)."""

from typing import NamedTuple

import numpy as np

from modelsel.arrays import Flags, Floats, Ints
from modelsel.models.problem import Problem
from modelsel.models.survey.working import Leverages, WorkingModel, whiten
from modelsel.threads import lazy

MOST_PARAMETERS = 500  # of a fit whose sandwich is corrected for few units

_UNSEEN = 1e-3  # of a variance


def unit_scores(problem: Problem, scores: Floats) -> Floats:
    """(any, units): the rows' `scores` (any, rows) summed within units and centred. Its square is the meat."""
    assert problem.survey is not None
    totals, copies = problem.survey.totals(scores), problem.survey.unit_copies(problem.counts)
    return (totals - totals.sum(axis=1, keepdims=True) * (copies / copies.sum())) / np.sqrt(copies)


def unit_count(problem: Problem) -> int:
    """The number of clusters, or without any of observations."""
    assert problem.survey is not None
    return round(problem.survey.unit_copies(problem.counts).sum())


def robust_covariance(problem: Problem, inverse: Floats, scores: Floats, separated: bool = False) -> Floats:
    """From the `inverse` of the information and the rows' scores, with the small-sample factor that R uses.

    Under separation some scores are all but zero, so the model's own covariance is added.
    """
    assert problem.survey is not None
    units, influence = unit_count(problem), inverse @ unit_scores(problem, scores)
    factor = units / max(units - 1, 1)
    if not problem.survey.weights and problem.least_squares:
        factor *= (problem.n - 1) / max(problem.n - int(np.count_nonzero(inverse.diagonal())), 1)
    elif not problem.survey.weights and problem.uncensored(0) is not None:
        factor = 1.0
    covariance = factor * influence @ influence.T
    return covariance + inverse if separated else covariance


def effective_parameters(problem: Problem, b: int, masks: Flags) -> Floats:
    """(models,): k, with the design effects' sum in place of the number of slopes (Lumley and Scott 2015)."""
    sets, baseline = np.full(len(masks), b), len(problem.shifts)
    fits = problem.fit(masks, sets)
    counts = (fits.rank + problem.dispersions).astype(float)
    for m, estimates in enumerate(problem.finite_coefficients(fits, sets)):
        if fits.rank[m] > baseline and not fits.failed[m]:
            fit, slopes = Sandwich(problem, b, estimates, fits.alpha[m]), slice(baseline, None)
            white = whiten(fit.inverse[slopes, slopes])
            robust = robust_covariance(problem, fit.inverse, fit.scores, fits.separated[m])[slopes, slopes]
            counts[m] += np.trace(white @ robust @ white.T) / fit.dispersion - len(white)
    return counts


class RobustErrors(NamedTuple):
    """Errors of any linear function of a fit's parameters, which hold with few units.

    Attributes
    ----------
    places : (k,), the fit's parameters.
    covariance : (k, k), the sandwich without any correction.
    directions : (equations, k, columns), from a linear function to its direction in the working model.
    intercept : (columns,), the intercept's direction.
    """

    places: Ints
    covariance: Floats
    directions: Floats
    intercept: Floats
    leverages: Leverages

    def of(self, rows: Floats) -> tuple[Floats, Floats]:
        """Each linear function's error, which is NaN where the units cannot show one, and its degrees of freedom."""
        used = rows[:, self.places]
        each = used @ self.directions
        own = each[(each**2).sum(axis=2).argmax(axis=0), np.arange(len(rows))]
        own[~own.any(axis=1)] = self.intercept  # A dispersion has no column.
        share, own_df = self.leverages.of(own)
        seen = (share > 1e-8) & (np.vecdot(own @ self.leverages.unseen, own) < _UNSEEN * np.vecdot(own, own))
        variance = np.maximum(np.vecdot(used @ self.covariance, used), 0) / np.where(seen, share, np.nan)
        return np.sqrt(variance), own_df


class Sandwich:
    """The parts of the sandwich of data set b, at `estimates` (parameters,) that are NaN where absent.

    Attributes
    ----------
    places, values, columns : the fit's parameters, their estimates, and its columns of the design.
    information, white, inverse : (k, k), at unit dispersion, with `whiten` of it and its inverse.
    scores : (k, rows)
    """

    def __init__(self, problem: Problem, b: int, estimates: Floats, alpha: float) -> None:
        self._problem, self._fit = problem, (b, np.nan_to_num(estimates), alpha)
        self.places = np.flatnonzero(~np.isnan(estimates))
        self.values, (baseline, equations) = estimates[self.places], problem.shifts.shape
        self.columns = np.append(0, 1 + (self.places[self.places >= baseline][::equations] - baseline) // equations)
        self.information = problem.information(b, self._fit[1], self.places, alpha)
        self.white = whiten(self.information)
        self.inverse = self.white.T @ self.white
        self.scores = problem.row_scores(b, self._fit[1], self.places, alpha)

    @lazy
    def working(self) -> WorkingModel:
        return WorkingModel(self._problem, *self._fit, self.columns)

    @property
    def dispersion(self) -> float:
        """As in `WorkingModel`."""
        return self._problem.working_residuals(*self._fit).dispersion if self._problem.scaled else 1.0

    def errors(self, separated: bool = False) -> RobustErrors:
        shifts, influence = self._problem.shifts, self.inverse @ unit_scores(self._problem, self.scores)
        baseline, equations = shifts.shape
        functions = np.zeros((equations, len(self.places), len(self.columns)))
        functions[:, :baseline, 0] = shifts.T
        for equation in range(equations):
            functions[equation, baseline + equation :: equations, 1:] = np.eye(len(self.columns) - 1)
        covariance = influence @ influence.T + (self.inverse if separated else 0)
        white = self.working.white
        return RobustErrors(self.places, covariance, functions @ white.T, white[:, 0], self.working.leverages())
