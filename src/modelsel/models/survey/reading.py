"""The options `cluster` and `sampling_weights`: their checks, and the sentences that say what they did."""

import numpy as np

from modelsel.arrays import Floats
from modelsel.data import Design
from modelsel.display.document import counted, significant
from modelsel.errors import DataError, OptionError, listing
from modelsel.models.problem import Problem
from modelsel.models.survey.sandwich import MOST_PARAMETERS, unit_count
from modelsel.models.survey_design import Survey

FEWEST_CLUSTERS = 3

_FEW_CLUSTERS = 30
_NAMED = 8  # terms


def check_options(weights: object, cluster: object, sampling_weights: object) -> None:
    if cluster is not None and not isinstance(cluster, str):
        raise OptionError(
            "cluster must name one column of the table. For nested groups, name the widest. If a survey numbers its "
            "units afresh in each stratum, make a column that joins the two labels."
        )
    if weights is not None and sampling_weights is not None:
        raise OptionError(
            "weights and sampling_weights cannot both be given. Use sampling_weights for a survey's weights, and "
            "weights for precisions."
        )


def read_survey(design: Design, cluster: str | None, weights: str | None, trials: Floats | None) -> Survey | None:
    """The design of the rows; None if they have neither option. A row of several `trials` was sampled as one."""
    if cluster is None and weights is None:
        return None
    if cluster is None:
        return Survey(None, weights, np.arange(len(trials)) if trials is not None and trials.max() > 1 else None)
    clusters = np.unique(design.codes_of(cluster), return_inverse=True)[1]
    if clusters.max() + 1 < FEWEST_CLUSTERS:
        raise DataError(
            f"{cluster} has only {counted(clusters.max() + 1, 'cluster')} in the rows used, and it takes at least "
            f"{FEWEST_CLUSTERS} to tell how clusters vary. Leave out the option cluster."
        )
    return Survey(cluster, weights, clusters)


def survey_notes(problem: Problem) -> tuple[str, ...]:
    """What was done about the design, and how much it mattered. It refuses too many forced parameters."""
    survey, space = problem.survey, problem.space
    if survey is None:
        return ()
    if space.widths[0] > MOST_PARAMETERS:
        raise DataError(
            f"Every model has {space.widths[0]:,} parameters, and with cluster or sampling_weights the limit is "
            f"{MOST_PARAMETERS}. Keep fewer terms."
        )
    notes, weights = [], problem.weights
    if survey.weights:
        effective = weights.sum() ** 2 / (weights**2 @ (1 / problem.counts))
        notes.append(
            f"The sampling weights {survey.weights} leave an effective sample size of {effective:,.0f}. Their scale "
            "does not matter."
        )
    if survey.cluster:
        notes.append(
            f"The rows are in {unit_count(problem):,} clusters of {survey.cluster}. Folds and resamples take whole "
            "clusters."
        )
    allowance = "Errors are robust (sandwich), and criteria charge each term by its design effect"
    terms = 1 + np.flatnonzero(space.widths[1:])
    if len(terms) and (effects := problem.design_effects(0)):
        terms = terms[np.argsort(-effects.scale[terms], kind="stable")]
        named = [f"{space.names[term]} {significant(effects.scale[term], 2)}" for term in terms[:_NAMED]]
        rest = f"at most {significant(effects.scale[terms[_NAMED]], 2)} for the rest" if len(terms) > _NAMED else None
        allowance += f": {listing([*named, rest] if rest else named, most=_NAMED + 1)}"
    notes.append(f"{allowance}.")
    if survey.cluster and unit_count(problem) < _FEW_CLUSTERS:
        notes.append("With so few clusters one model's robust errors can be too small, unlike the adjusted intervals.")
    return (" ".join(notes),)


def independence(survey: Survey) -> str:
    """What the design assumes, in place of independent observations."""
    sentences = ["The observations are independent, given the covariates."]
    if survey.cluster:
        sentences = [f"The clusters of {survey.cluster} are independent. The rows within one may be correlated."]
    if survey.weights:
        sentences.append(f"A row's chance of being sampled is in inverse proportion to {survey.weights}.")
    return " ".join(sentences)
