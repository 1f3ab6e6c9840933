"""The model that is checked, and its residuals: all that the checks see of a fit."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Literal

import numpy as np

from modelsel.arrays import Flags, Floats, Ints
from modelsel.checking.risk_sums import RiskSums
from modelsel.checking.score_tests import Residuals
from modelsel.models.basis import standardise
from modelsel.models.problem import SIMULATION, Fits, Problem
from modelsel.models.regression import Regression
from modelsel.models.space import Space
from modelsel.threads import lazy

_MOST_PARAMETERS = 300
_FEWEST_SPARE = 6  # residual degrees of freedom
_SAMPLE = 20_000  # rows, which are enough to show any departure that matters
_MOST_REPEATS = 200_000
_DRAWS, _MOST_CELLS = 200, 10**6  # of simulated responses


def checked_terms(problem: Problem, reported: Flags) -> Flags:
    """All the terms if the data have room for them, else the `reported` ones, and else the clearest."""
    room = min(information(problem) / (2.5 if problem.least_squares else 5), _MOST_PARAMETERS)
    for mask in (np.ones(len(problem.space), bool), reported):
        if mask[1:] @ problem.space.widths[1:] <= room:
            return mask
    return problem.likely_terms()


def information(problem: Problem) -> float:
    """About how many observations of a continuous response the data are worth."""
    return float(min(problem.nobs[0], 2 * problem.events))


@dataclass(frozen=True, eq=False)
class Fitted(ABC):
    """One model's fit. Its arrays run over observations: a row with a frequency of three is there three times."""

    regression: Regression
    mask: Flags

    @property
    def problem(self) -> Problem:
        return self.regression.problem

    @lazy
    def fits(self) -> Fits:
        return self.problem.with_tolerance(1e-3).fit(self.mask[None])

    @lazy
    def coefficients(self) -> Floats:
        return np.nan_to_num(self.problem.finite_coefficients(self.fits))

    @property
    def has_residuals(self) -> bool:
        """Whether the fit exists, and leaves enough to be checked."""
        problem, fits = self.problem, self.fits
        perfect = problem.scaled and fits.deviance[0] <= max(problem.floor[0], 1e-14 * problem.total)
        if fits.failed[0] or perfect or problem.units - fits.rank[0] < _FEWEST_SPARE:
            return False
        return all(own.scores.any() and own.weights.any() for own in self.residuals)

    @lazy
    def kind(self) -> Literal["survival", "levels", "trials", "counts", "continuous"]:
        problem = self.problem
        if problem.uncensored(0) is not None:
            return "survival"
        if problem.categorical:
            return "trials" if problem.may_be_overdispersed else "levels"
        if problem.continuous or problem.y.min() < 0 or (problem.y % 1).any():
            return "continuous"
        return "continuous" if self._predicts_any_number else "counts"

    @property
    def _predicts_any_number(self) -> bool:
        """Whether predictions can be negative, in which case whole numbers are not modelled as counts."""
        return False

    @lazy
    def _copies(self) -> Floats:
        """(table's rows,): the observations in each row. A group of trials is one."""
        return np.ones(len(self.problem.counts)) if self.kind == "trials" else self.problem.counts

    @lazy
    def rows(self) -> Ints | slice:
        """Each observation's row of the table. Where frequencies stand for very many, they are a sample."""
        copies = self._copies
        if copies.max() == 1:
            return slice(None)
        if copies.sum() <= _MOST_REPEATS:
            return np.repeat(np.arange(len(copies)), copies.astype(int))
        return np.sort(np.random.default_rng(0).choice(len(copies), _MOST_REPEATS, p=copies / copies.sum()))

    @lazy
    def y(self) -> Floats:
        return self.problem.y[0, self.rows]

    @lazy
    def sample(self) -> Ints:
        """The observations that the costlier checks use, which are all of them unless the table is long."""
        count = len(self.y)
        return np.sort(np.random.default_rng(0).choice(count, min(count, _SAMPLE), replace=False))

    @property
    def sample_information(self) -> float:
        """The `information` in the sample."""
        return information(self.problem) * len(self.sample) / self._copies.sum()

    @lazy
    def clusters(self) -> Ints | None:
        return None if self.problem.clusters is None else self.problem.clusters[self.rows]

    @lazy
    def has_sampling_weights(self) -> bool:
        """Whether the weights say how the rows were sampled, and not how precise they are."""
        return bool(self.problem.survey and self.problem.survey.weights)

    @lazy
    def terms(self) -> list[int]:
        """The model's terms, as positions in the design."""
        return self.regression.positions(self.mask)

    @lazy
    def x(self) -> Floats:
        """(1 + columns, observations): an intercept, and the terms' own columns, centred and scaled."""
        design = self.regression.design
        columns = design.columns_of(self.terms)
        x = np.ones((1 + len(columns), len(self.y)))
        x[1:] = design.matrix.T[columns][:, self.rows]
        standardise(x[1:], x[0].copy())
        return x

    @lazy
    def places(self) -> dict[str, slice]:
        """By term, its columns in `x`."""
        design, ends = self.regression.design, 1 + np.diff(self.regression.design.start)[self.terms].cumsum()
        spans = map(slice, [1, *ends.tolist()], ends.tolist())
        return dict(zip((design.names[term] for term in self.terms), spans, strict=False))

    @lazy
    def _weights(self) -> Floats:
        return (self.problem.weights / self._copies)[self.rows]

    @lazy
    def residuals(self) -> list[Residuals]:
        """Those of each linear predictor."""
        found = [Residuals(self.x, scores, np.maximum(weights, 0), self.clusters) for scores, weights in self._scores()]
        if self.by_predictions:  # No fit has made such residuals orthogonal to the columns.
            return [own.with_columns(self.x[:0]) for own in found]
        return found

    @property
    def simulates(self) -> bool:
        return SIMULATION in self.problem.abilities

    @property
    def by_predictions(self) -> bool:
        """Whether residuals come from predictions, since a likelihood for clustered rows need not be a sum of rows."""
        return False

    @property
    def risk_sums(self) -> RiskSums | None:
        """None unless the model has proportional hazards."""
        return None

    @lazy
    def eta(self) -> Floats:
        """(observations,): the first linear predictor."""
        return self._linear_predictor()

    @lazy
    def draws(self) -> Floats:
        """(draws, sample): responses simulated from the fit."""
        return self._draw(min(_DRAWS, _MOST_CELLS // len(self.sample)), np.random.default_rng(0))

    def counts_given_groups(self) -> Floats:
        """(draws, sample): `draws` of counts, for which any groups keep their fitted effects."""
        return self.draws

    def with_indicator(self, row: int) -> Fits:
        """The model's fit, and its fit with a column that takes up this row of the table."""
        x = self.problem.x[0, self.mask[self.problem.columns.owners]]
        wider = self._with_columns(np.vstack([x, np.arange(x.shape[1]) == row]), Space.of([len(x), 1]))
        return wider.fit(np.tri(2, dtype=bool))

    @abstractmethod
    def quantile_residuals(self) -> Floats:
        """(sample,): those of a continuous response, which are normal under the model (Dunn and Smyth 1996)."""

    @abstractmethod
    def _linear_predictor(self) -> Floats: ...

    @abstractmethod
    def _scores(self) -> list[tuple[Floats, Floats]]:
        """For each linear predictor, the observations' scores and their information."""

    @abstractmethod
    def _draw(self, count: int, random: np.random.Generator) -> Floats: ...

    @abstractmethod
    def _with_columns(self, x: Floats, space: Space) -> Problem:
        """The same response on other columns, of which the first is the intercept's."""
