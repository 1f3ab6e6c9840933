"""What the classes with a response of several levels share."""

from dataclasses import replace
from typing import ClassVar, NamedTuple, Self

import numpy as np

from modelsel.arrays import Floats, Ints
from modelsel.errors import DataError, listing
from modelsel.models.interface import Covariates, Outcome
from modelsel.models.predictors import PredictorModel
from modelsel.threads import lazy

_PSEUDO_COUNT = 0.01


class FittedRows(NamedTuple):
    """Each row's level, weight and offset (rows,), and its columns (columns, rows)."""

    levels: Ints
    weights: Floats
    offset: Floats
    x: Floats


class Categorical(PredictorModel):
    """A model of the probabilities of three or more levels. Numbers are taken as levels, in rising order."""

    prediction_scale = "logit"
    response_kinds = ("numbers", "levels")

    most_levels: ClassVar[int]

    def __init__(self, outcome: Outcome, covariates: Covariates, auxiliary_names: tuple[str, ...] = ()) -> None:
        if not outcome.levels:
            numbers, codes = np.unique(outcome.values, return_inverse=True)
            outcome = replace(outcome, values=codes.astype(float), levels=tuple(f"{value:.15g}" for value in numbers))
        super().__init__(outcome, covariates, auxiliary_names)
        self.codes = outcome.values.astype(np.int64)
        self.totals = np.bincount(self.codes, outcome.weights, len(outcome.levels))

    def check(self) -> None:
        name, levels = self.outcome.name, self.outcome.levels
        seen = [level for level, total in zip(levels, self.totals, strict=True) if total > 0]
        if len(seen) < 3:
            advice = 'Use family="binomial".' if len(seen) == 2 else "There is nothing to explain."
            raise DataError(
                f"{self.title.capitalize()} needs three or more levels, but {name} has only {listing(seen)}. {advice}"
            )
        if len(seen) < len(levels):
            empty = listing(repr(level) for level in levels if level not in seen)
            raise DataError(
                f"No row of {name} has the level {empty}. Remove it from the levels, or merge it with another."
            )
        if len(levels) > self.most_levels:
            raise DataError(
                f"{name} has {len(levels):,} levels, and {self.title} takes at most {self.most_levels}. "
                "Merge some levels, or choose a family for numbers."
            )

    @property
    def outputs(self) -> tuple[str, ...]:
        return self.outcome.levels

    @lazy
    def fitted_rows(self) -> FittedRows:
        """The rows, with a hundredth of an observation at the centre for each level that a resample lacks.

        That keeps the parameters finite and thresholds apart, so that a held-out row of such a level has a score.
        """
        empty, (x, offset, _) = np.flatnonzero(self.totals == 0), self.covariates
        weight = _PSEUDO_COUNT * self.totals.sum() / self.outcome.counts.sum()
        return FittedRows(
            np.append(self.codes, empty),
            np.append(self.outcome.weights, np.full(len(empty), weight)),
            np.append(offset, np.full(len(empty), offset.mean())),
            np.hstack([x, np.zeros((len(x), len(empty)))]),
        )

    @property
    def shares(self) -> Floats:
        """(levels,): each level's share of the weight, never zero."""
        totals = np.bincount(self.fitted_rows.levels, self.fitted_rows.weights)
        return totals / totals.sum()

    def simulate(self, parameters: Floats, random: np.random.Generator) -> Self:
        cumulative = self.predict(parameters[None], self.covariates)[0].cumsum(axis=1)[:, :-1]
        return self.with_values((random.random((len(cumulative), 1)) > cumulative).sum(axis=1).astype(float))
