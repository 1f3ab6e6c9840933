"""The one place where a generalised linear model gets its own ways of weighing and predicting."""

from modelsel.averaging.glm.predictions import GLMPredictions
from modelsel.averaging.glm.weigher import GLMWeigher
from modelsel.averaging.inference import Inference
from modelsel.averaging.predictions import MixedPredictions, ModelPredictions, Predictions
from modelsel.averaging.search.weigher import Weigher
from modelsel.averaging.survey import SurveyWeigher
from modelsel.models.coordinates import GLMCoordinates, MixedCoordinates, ModelCoordinates
from modelsel.models.glm.problem import GLMProblem
from modelsel.models.problem import Problem


def weigher_class(problem: Problem) -> type[Weigher]:
    if problem.survey:
        return SurveyWeigher
    return GLMWeigher if isinstance(problem, GLMProblem) else Weigher


def predictions(inference: Inference) -> Predictions:
    coordinates = inference.coordinates
    if isinstance(coordinates, GLMCoordinates):
        return GLMPredictions(inference, coordinates)
    if isinstance(coordinates, MixedCoordinates):
        return MixedPredictions(inference, coordinates)
    assert isinstance(coordinates, ModelCoordinates)
    return ModelPredictions(inference, coordinates)
