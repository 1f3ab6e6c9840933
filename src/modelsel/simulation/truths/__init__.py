"""The distributions that responses are drawn from. This is the one place that tells a GLM from another class."""

from modelsel.arrays import Flags
from modelsel.models.general.problem import ModelProblem
from modelsel.models.glm.problem import as_glm
from modelsel.models.mixed.problem import MixedProblem
from modelsel.models.problem import Problem
from modelsel.simulation.truths.general import GeneralFittedModel, GeneralNullModel
from modelsel.simulation.truths.glm import GLMFittedModel, GLMNullModel
from modelsel.simulation.truths.interface import FittedModel, NullModel
from modelsel.simulation.truths.mixed import MixedFittedModel, MixedNullModel


def null_model(rows: Problem, problem: Problem, likeliest: Flags | None = None) -> NullModel:
    """`problem` is the user's `rows` with folds. `likeliest` is the most probable model, unless planning is blind."""
    if isinstance(rows, MixedProblem) and isinstance(problem, MixedProblem):
        return MixedNullModel(rows, problem)
    if isinstance(rows, ModelProblem) and isinstance(problem, ModelProblem):
        return GeneralNullModel(rows, problem, likeliest)
    return GLMNullModel(as_glm(rows), as_glm(problem), likeliest)


def fitted_model(rows: Problem, problem: Problem, mask: Flags) -> FittedModel:
    """The fit of the model `mask` to the user's `rows`, as the truth on `problem`, which is those rows with folds."""
    if isinstance(rows, MixedProblem):
        return MixedFittedModel(rows, mask)
    if isinstance(rows, ModelProblem):
        return GeneralFittedModel(rows, mask)
    return GLMFittedModel(as_glm(rows), as_glm(problem), mask)
