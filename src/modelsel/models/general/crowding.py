"""Whether the full model of a class other than the generalised linear ones has few observations to a column."""

from typing import NamedTuple

from modelsel.models.general.problem import ModelProblem
from modelsel.models.problem import Problem

_FEW = 10  # observations to a column, below which Wald intervals are too narrow
_SATURATED = 0.75  # coefficients to an observation


class Crowding(NamedTuple):
    """A full model's size beside the data.

    Attributes
    ----------
    observations, unit : how many inform the coefficients, and what they are called.
    columns : those that are not aliased, with one for an intercept.
    equations : the linear predictors, in each of which a column has a coefficient.
    """

    observations: int
    unit: str
    columns: int
    equations: int

    @classmethod
    def of(cls, problem: Problem) -> "Crowding | None":
        """None if there are enough observations, or for a generalised linear model, which has its own allowances."""
        if not isinstance(problem := problem.completed[0], ModelProblem):
            return None
        model, equations = problem.models[0], len(problem.equations)
        observations, unit = model.nobs, "observations" if model.outcome.events is None else "events"
        if model.has_zero_part:  # The zero part can take any zero.
            observations, unit = round(problem.counts @ (problem.y[0] > 0)), "counts above zero"
        rank = int(problem.added_ranks(problem.full_model).sum())
        columns = 1 + (rank - len(model.baseline)) // equations
        return cls(observations, unit, columns, equations) if observations < _FEW * columns else None

    @property
    def saturated(self) -> bool:
        return self.columns * self.equations > _SATURATED * self.observations

    @property
    def df(self) -> float:
        return float(max(self.observations - self.columns, 1))

    @property
    def inflation(self) -> float:
        """Of a variance."""
        return self.observations / self.df

    @property
    def allowance(self) -> str:
        return (
            f"With only {self.observations:,} {self.unit}, the full model's errors are multiplied by "
            f"{self.inflation**0.5:.2f}, and limits take t quantiles."
        )
