"""A formula's model as a `Candidate` of `compare`."""

from dataclasses import replace
from itertools import combinations

import numpy as np

from modelsel.data import Design
from modelsel.display.document import sentence
from modelsel.models.diagnosis import separating_terms
from modelsel.models.problem import Problem
from modelsel.models.regression import Regression
from modelsel.selection import wording
from modelsel.selection.candidate import (
    CENSORED,
    DENSITY,
    PROBABILITY,
    Candidate,
    Observations,
    censoring_of,
    partial_likelihood,
)
from modelsel.selection.grouped import components_of


def from_formula(regression: Regression, name: str | None, several_families: bool) -> Candidate:
    """If the formulas are of `several_families`, each has its family in its name."""
    regression = replace(regression, problem=regression.problem.completed[0])
    problem, design, whole = regression.problem, regression.design, regression.problem.space.smallest(1)
    family, trials, ones = problem.description, regression.response.trials, np.ones(len(problem.counts))
    if name is None:
        name = f"{design.formula} ({family.title})" if several_families else design.formula
    fits, notes = problem.fit(whole), list(map(sentence, regression.data_notes))
    if fits.separated[0]:
        notes += [f"{name}: {note}" for note in wording.separation(separating_terms(regression, whole[0]))]
    loglik, spread = float(regression.loglik(fits.deviance)[0]), None
    if fits.failed[0]:
        loglik = -np.inf
        notes.append(f"The fit of {name} did not converge, so it has no weight.")
    else:
        spread = problem.pearson_statistic(fits)
        if components := components_of(regression, whole[0]):
            notes += [f"{name}: {note}" for note in components.boundary_notes]
    counts = problem.counts if trials is None else trials
    (events, starts), times = regression.response.survival, regression.response.values
    data = Observations(
        response=design.response_name,
        y=regression.response.values,
        trials=ones if trials is None else trials,
        repeats=problem.counts if trials is None else ones,
        multipliers=ones if family.gaussian else problem.weights / counts,
        labels=design.response.index,
        censoring=censoring_of(times, events, starts, design.strata),
        levels=bool(regression.response.levels),
    )
    columns, k = frozenset(["Intercept", *design.columns]), int(fits.rank[0]) + problem.dispersions
    return Candidate(
        name,
        loglik,
        k,
        int(problem.nobs[0]),
        data=data,
        likelihood=_likelihood(problem, data),
        family=family.name,
        link=family.link or family.name,
        columns=columns,
        pearson=spread,
        notes=tuple(notes),
        random=_random_effects(design),
    )


def _random_effects(design: Design) -> frozenset[object]:
    found: set[object] = set()
    for own in design.groupings:
        for block in own.blocks:
            effects = [own.effects[place] for place in block]
            found.update((own.name, frozenset(some)) for size in (1, 2) for some in combinations(effects, size))
    return frozenset(found)


def _likelihood(problem: Problem, data: Observations) -> str:
    """Its kind; empty for whole numbers, if their class does not say whether it has a density or a probability."""
    if len(data.censoring):
        return partial_likelihood(data, "efron") if problem.partial_likelihood else CENSORED
    if problem.continuous:
        return DENSITY
    return PROBABILITY if problem.discrete else ""
