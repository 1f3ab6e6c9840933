"""A separate table with known responses, on the working basis of the table that a model was fitted to."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from modelsel.arrays import Flags, Floats, Ints
from modelsel.data import Design, as_frame, build_design
from modelsel.data.columns import level_name
from modelsel.errors import DataError, FormulaError, listing
from modelsel.models.coordinates import Coordinates, complete_rows, coordinates
from modelsel.models.cox.response import check_survival
from modelsel.models.general.problem import ModelProblem
from modelsel.models.glm.problem import GLMProblem, as_glm
from modelsel.models.interface import Outcome
from modelsel.models.performance.observed import Observed
from modelsel.models.problem import Problem
from modelsel.models.regression import ModelOptions, Regression
from modelsel.models.response import Response, read_response, some_levels


def observe_new_rows(regression: Regression, mask: Flags, new: Any, model: ModelOptions) -> tuple[Observed, Ints]:
    """The rows that have the response and all that the model with this `mask` uses, and their places in the table."""
    fitted = Observed.of(regression.problem)
    table, problem, name = as_frame(new), fitted.problem, regression.design.response_name
    if learnt := [node.text for node in regression.design.encoder.states if node.text in name]:
        raise FormulaError(f"{learnt[0]} would mean something else in another table. Put the response in a column.")
    table = table if table.index.is_unique else table.reset_index(drop=True)
    covariates = Coordinates.covariates(coordinates(regression, mask=mask), table)[0]
    covariates = covariates._replace(auxiliary=regression.auxiliary.encode(table))
    if not len(complete := complete_rows(covariates)):
        raise DataError("No row has all the columns that the chosen model uses.")
    frequencies, precision = model.get("frequencies"), model.get("weights") or model.get("sampling_weights")
    named = [str(column) for column in (frequencies, precision) if column is not None]
    design = build_design(f"{name} ~ 1", table.iloc[complete], named, (), frequencies)
    places = table.index.get_indexer(design.response.index)
    covariates = covariates.take(places)

    response = _response(problem, design, regression.response.event or model.get("event"))
    counts = design.weights[0] if frequencies else np.ones(len(response.values))
    counts = counts if response.trials is None else response.trials
    weights, y = counts * design.weights[-1] if precision else counts, response.values
    weights = weights * counts.sum() / weights.sum()
    if isinstance(problem, ModelProblem):
        bound = problem.models[0]
        outcome = Outcome(name, y, problem.levels, weights, counts, design.response.index, *response.survival)
        if outcome.events is not None:
            check_survival(outcome)
        rows: Problem = ModelProblem.of(problem.columns, [type(bound)(outcome, covariates, bound.auxiliary_names)])
    else:
        x, offset = np.vstack([np.ones(len(y)), covariates.x]), covariates.offset
        if problem.least_squares:
            y, offset = (y - offset - regression.centre) / regression.scale, np.zeros(len(y))
        rows = GLMProblem(as_glm(problem).family, problem.space, x[None], y[None], weights, counts, offset)
    observed = Observed.of(rows, regression.centre, regression.scale)
    return replace(observed, mixed=fitted.mixed and (fitted.mixed[0], covariates)), places


def _response(problem: Problem, design: Design, event: object) -> Response:
    if problem.levels:
        return Response(_level_numbers(design, problem.levels))
    family = type(problem.models[0]) if isinstance(problem, ModelProblem) else as_glm(problem).family
    return read_response(design, some_levels(design), family, event, guessed=False)


def _level_numbers(design: Design, levels: tuple[str, ...]) -> Floats:
    values = pd.Categorical(design.response).remove_unused_categories()
    names = [level_name(level) for level in values.categories]
    if unknown := [repr(name) for name in names if name not in levels]:
        raise DataError(
            f"{design.response_name} has the level {listing(unknown)}, which the model was not fitted on. "
            f"It knows {listing(levels)}."
        )
    return np.array([levels.index(name) for name in names], float)[values.codes]
