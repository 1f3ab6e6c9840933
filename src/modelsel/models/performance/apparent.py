"""How well a chosen model predicts the rows that it was fitted to."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from modelsel.arrays import Flags, Floats
from modelsel.display.document import Note, fixed
from modelsel.models.performance.measures import TITLES, as_reported, measure
from modelsel.models.performance.observed import Observed
from modelsel.models.problem import Problem
from modelsel.threads import lazy


@dataclass(frozen=True, eq=False)
class Apparent:
    """Measures that are worked out on first use. A pickle holds them, and none of the rows.

    Attributes
    ----------
    level, scale : what was taken off a Gaussian response, and what it was then divided by.
    own : (1, parameters), a method's own estimates; None if the model with this `mask` is refitted.
    """

    problem: Problem
    level: float
    scale: float
    mask: Flags
    own: Floats | None

    @lazy
    def parameters(self) -> Floats:
        """(1, parameters): the working parameters that the model predicts with."""
        if self.own is not None:
            return self.own
        return np.nan_to_num(self.problem.finite_coefficients(self.problem.fit(self.mask[None])))

    @lazy
    def measures(self) -> pd.Series:
        """With imputations, each is the mean over the completed tables."""
        tables = [Observed.of(part, self.level, self.scale) for part in self.problem.completed]
        each = [measure(observed, observed.predict(self.parameters)) for observed in tables]
        means = {name: float(np.mean([found[name] for found in each])) for name in each[0]}
        return pd.Series(as_reported(means), name="apparent")

    @lazy
    def grouped(self) -> bool:
        """Whether the model has random effects, which the measures leave out."""
        return Observed.of(self.problem.completed[0]).mixed is not None

    def note(self) -> Note:
        """A sentence with the leading measure."""
        groups = ", from the fixed effects alone," if self.grouped else ""
        title, value = TITLES[self.measures.index[0]], fixed(self.measures.iloc[0], 3) or "not defined"
        return Note(
            f"The apparent {title}{groups} is {value}. It comes from the rows that the model was chosen and fitted on, "
            "so expect less on new ones: validate estimates how much."
        )

    def __getstate__(self) -> dict[str, Any]:
        return {"measures": self.measures, "grouped": self.grouped}
