"""The scores of single rows, for any `Model`, by central differences of their log densities."""

import numpy as np

from modelsel.arrays import Floats, Ints
from modelsel.models.interface import Model
from modelsel.threads import chunks

_CHANGE = 1e-4  # in the most sensitive row's log density
_CELLS = 2**18


def row_scores(model: Model, parameters: Floats, places: Ints, steps: Floats | None = None) -> Floats:
    """(places, rows): the gradient of each row's weighted log density."""
    steps = _CHANGE / model.sensitivities[places] if steps is None else steps
    scores = np.empty((len(places), len(model.outcome.weights)))
    for chunk in chunks(0, len(places), _CELLS / scores.shape[1]):
        moves = (places[chunk, None] == np.arange(len(parameters))) * steps[chunk, None]
        change = model.log_densities(parameters + moves) - model.log_densities(parameters - moves)
        scores[chunk] = change / (2 * steps[chunk, None])
    return np.nan_to_num(scores, posinf=0, neginf=0) * model.outcome.weights


def predictor_scores(model: Model, parameters: Floats) -> Floats:
    """(equations, rows): each row's weighted score in its own linear predictors.

    They are read from a further column of random signs, since a partial likelihood does not see a constant one.
    """
    covariates, equations = model.covariates, len(model.equations)
    signs = np.random.default_rng(0).choice([-1.0, 1.0], len(covariates.offset))
    wider = type(model)(model.outcome, covariates._replace(x=np.vstack([covariates.x, signs])), model.auxiliary_names)
    places = len(parameters) + np.arange(equations)
    return signs * row_scores(wider, np.append(parameters, np.zeros(equations)), places, np.full(equations, _CHANGE))
