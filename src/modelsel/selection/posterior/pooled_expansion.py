"""The expansion of a likelihood that is pooled over imputations."""

from dataclasses import dataclass

import numpy as np

from modelsel.arrays import Floats
from modelsel.models.problem import Fits
from modelsel.selection.posterior.expansion import Expansion, Reference

_ROWS_TO_A_COLUMN = 3


@dataclass
class PooledExpansion(Expansion):
    """`first` is the expansion of the first completed table."""

    first: Expansion

    @property
    def full_model_judges(self) -> bool:
        return self.first.full_model_judges and _ROWS_TO_A_COLUMN * self.problem.parameters <= self.problem.n

    def inflation(self, fits: Fits, full: Fits) -> Floats:
        return np.array([self.problem.overdispersion()])

    def least_squares(self, reference: Reference | None) -> tuple[Floats, Floats]:
        columns, responses = super().least_squares(reference)
        root = 1.0 if self.problem.design_effects(0) else np.sqrt(self.problem.overdispersion())  # They have ĉ in them.
        return columns / root, responses / root
