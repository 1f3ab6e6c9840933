"""Adjusted estimates that allow for few observations to a column, in any model class.

Maximum likelihood then overstates a precision, a θ and the size of effects, so Wald intervals are too narrow. As in
least squares, the covariance is multiplied by m/(m − k), for m observations and k columns, and limits take t quantiles
on m − k degrees of freedom. A response with levels gets Firth's estimates, which need the multiplier only under
separation. Near saturation no such allowance holds, and there are no adjusted estimates.
"""

from dataclasses import dataclass, replace

import numpy as np

from modelsel.averaging.pooled_adjustment import PooledAdjustment, pool_adjustments
from modelsel.models import newton
from modelsel.models.adjusted import Adjustment, adjust
from modelsel.models.covariances import LinearFit
from modelsel.models.general.crowding import Crowding
from modelsel.models.general.fitting import covariances_of
from modelsel.models.general.problem import ModelProblem
from modelsel.models.problem import Problem


@dataclass(frozen=True, eq=False, kw_only=True)
class CrowdedAdjustment(Adjustment):
    """The full model's estimates, with errors that may be `inflated`; or NaN if it is nearly saturated."""

    crowding: Crowding
    inflated: bool = True

    @property
    def description(self) -> str:
        if self.crowding.saturated:
            return (
                f"There are no adjusted estimates, nor intervals around them: {self.crowding.observations:,} "
                f"{self.crowding.unit} are too few for the model with all the terms, which would fit their noise."
            )
        return f"{super().description} {self.crowding.allowance}" if self.inflated else super().description


def adjust_any(problem: Problem, given: float | None = None, *, sparse: bool = True) -> Adjustment:
    """`adjust`, with an allowance for any `Crowding`."""
    if len(problem.completed) > 1:
        return pool_adjustments(problem, lambda part: adjust_any(part, given, sparse=sparse))
    plain, crowding = adjust(problem, given, sparse=sparse), Crowding.of(problem)
    if crowding is None:
        return plain
    assert isinstance(problem, ModelProblem)
    adjustment = replace(CrowdedAdjustment(**vars(plain), crowding=crowding), df=crowding.df)
    beta, columns, covariances, aliased = plain.fit_for()
    if crowding.saturated:
        unknown = np.full_like(covariances, np.nan)
        return replace(adjustment, source=LinearFit(beta, columns, unknown, np.eye(len(beta))))
    if plain.firth or not problem.categorical:
        return replace(adjustment, source=LinearFit(beta, columns, crowding.inflation * covariances, aliased))
    beta = np.zeros_like(beta)
    beta[columns] = newton.firth(problem.models[0], columns[None]).values[0]
    covariances = covariances_of(problem.information(0, beta, columns)[None])
    return replace(adjustment, source=LinearFit(beta, columns, covariances, aliased), firth=True, inflated=False)


def withheld(adjustment: Adjustment) -> bool:
    """Whether there are no adjusted estimates at all. Its `description` then says why."""
    if isinstance(adjustment, PooledAdjustment):
        return withheld(adjustment.parts[0])
    return isinstance(adjustment, CrowdedAdjustment) and adjustment.crowding.saturated
