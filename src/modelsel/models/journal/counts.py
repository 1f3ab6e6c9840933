"""The values that were observed, and how many observations and events stand behind each row of a table."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from modelsel.arrays import Flags, Floats
from modelsel.data.columns import Columns
from modelsel.models.regression import Regression


@dataclass(frozen=True, eq=False)
class Counts:
    """Of the rows that a regression uses.

    Attributes
    ----------
    columns : those rows as they were before any imputation.
    observations, events : (rows,). Only a binomial or a survival response has events.
    """

    columns: Columns
    observations: Floats
    events: Floats | None

    @classmethod
    def of(cls, regression: Regression) -> "Counts":
        design, response, imputation = regression.design, regression.response, regression.imputation
        rows = design.table.iloc[design.used]
        if imputation and imputation.table is not None:
            rows = imputation.table.iloc[imputation.rows]
        problem = regression.problem.completed[0]
        observations, events = problem.counts if response.trials is None else response.trials, None
        if response.survival.events is not None:
            events = response.survival.events * observations
        elif problem.categorical and not problem.levels:
            events = response.values * observations
        return cls(Columns(rows, spellings=design.encoder.spellings), observations, events)

    def seen(self, names: tuple[str, ...]) -> Flags:
        """The rows that have a value in each of these columns."""
        return ~np.logical_or.reduce([np.zeros(len(self.observations), bool), *self.columns.gaps(names).values()])

    def among(self, rows: Flags) -> tuple[float, float]:
        """The observations and the events in some rows. The events are NaN if the response has none."""
        return float(self.observations @ rows), np.nan if self.events is None else float(self.events @ rows)

    def is_numeric(self, name: str) -> bool:
        return not isinstance(self.columns[name], pd.Categorical)

    def quantiles(self, name: str, shares: list[float]) -> Floats:
        """Of a numeric column's observed values."""
        seen = self.seen((name,))
        values = np.asarray(self.columns[name], float)[seen]
        return np.quantile(values, shares, weights=self.observations[seen], method="inverted_cdf")
