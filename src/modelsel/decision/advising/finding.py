"""What the real data show: each term's probability and effect, and the mistakes to expect in the reported terms."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from modelsel.display.document import counted
from modelsel.models.adjusted import adjust
from modelsel.models.contrasts import CURVE, contrasts
from modelsel.models.journal.journal import Journal
from modelsel.models.posterior import Posterior
from modelsel.models.problem import Problem
from modelsel.models.regression import Regression
from modelsel.selection.posterior.reporting import find_proxies
from modelsel.selection.result import Selection
from modelsel.selection.wording import candidate_terms

_ALL_SHOWN, _OTHERS_SHOWN = 30, 10  # Of more terms than the first, the reported ones and this many others are shown.
_FEW_EVENTS = 10
_LEVELS_NAMED = 6
_ROOM = 10  # residual degrees of freedom
_WIDENED = 1.7  # times the standard error in the reported model


class Finding(NamedTuple):
    """The parts of `Advice` that come from the real data alone, and words for them.

    Attributes
    ----------
    table, proxies, missed, false : as `Advice.finding`, `proxies`, `expected_missed` and `expected_false`.
    exact : the probability that the reported terms are exactly the true ones.
    candidates : how many terms could have been reported. `candidate_terms` says so in words.
    measure : what an effect is, such as "odds ratio".
    ratios : whether no effect is 1, and not 0.
    reading, source : a sentence on how to read the effects, if they need one, and one on where they come from.
    estimated : whether the data are enough for any adjusted estimates.
    averaged : whether some effects are averaged over the terms that they interact with.
    widened : for each reported column whose interval the unreported terms widen much, its effect without them.
    """

    table: pd.DataFrame
    proxies: dict[str, float]
    missed: float
    false: float
    exact: float
    candidates: int
    candidate_terms: str
    response: str
    measure: str
    ratios: bool
    reading: str
    source: str
    estimated: bool
    averaged: bool
    widened: dict[str, float]
    notes: tuple[str, ...]
    journal: Journal


def find(
    regression: Regression, posterior: Posterior, selection: Selection, level: float, rules: Sequence[str]
) -> Finding:
    """From the posterior and the `selection` that is reported. `rules` are the options that limited the models."""
    reported = regression.mask_of(selection.terms)
    design, problem, description = regression.design, regression.problem, regression.problem.description
    probability, chosen = (
        regression.by_position(posterior.inclusion),
        regression.by_position(reported.astype(float)) > 0,
    )
    groups = {
        ", ".join(problem.space.names[term] for term in group.terms): group.probability
        for group in find_proxies(posterior)
    }
    forced = np.isin(np.arange(len(chosen)), regression.forced)
    order = np.lexsort((-probability.round(6), forced))
    if len(order) > _ALL_SHOWN:
        wanted = forced | (chosen & (chosen.sum() <= 10 * _ALL_SHOWN))
        order = order[wanted[order] | (np.cumsum(~wanted[order]) <= _OTHERS_SHOWN)]
    # Double selection assumes few effects. Where the data show many, a full model with some room left is safer.
    many = posterior.inclusion[1:].sum() > problem.n / 8 and problem.n - problem.x.shape[1] >= _ROOM
    adjustment = adjust(problem, sparse=not (many and problem.completed[0].least_squares))
    table = contrasts(regression, order.tolist(), adjustment, level, selection.separation)
    refitted = selection.coefficients.reindex(table.index).mul(table["step"], axis=0)
    telling = refitted["se"].notna() & (table["comparison"] != CURVE) & ~table["term"].isin(selection.separation)
    widened = refitted["estimate"][~(table["se"] <= _WIDENED * refitted["se"]) & telling]
    table, numbers = table.drop(columns=["step", "se"]), ["estimate", "lower", "upper"]
    if description.ratio:
        table[numbers], widened = (
            np.exp(table[numbers].where(~(table[numbers] > 700), np.inf)),
            np.exp(widened.clip(-700, 700)),
        )
    places = pd.Index(design.names).get_indexer(table["term"])
    table.insert(1, "probability", probability[places])
    table.insert(2, "reported", chosen[places])
    scale = design.response_name if description.gaussian else description.link or "linear predictor"
    return Finding(
        table=table,
        proxies=groups,
        missed=float(posterior.inclusion @ ~reported),
        false=float((1 - posterior.inclusion) @ reported),
        exact=float(posterior.weights @ (posterior.masks == reported).all(axis=1)),
        candidates=sum(map(len, regression.candidates)),
        candidate_terms=candidate_terms(regression),
        response=regression.outcome,
        measure=description.ratio or f"change in {scale}",
        ratios=bool(description.ratio),
        reading=_reading(regression),
        source=adjustment.description,
        estimated=not adjustment.withheld,
        averaged=len(design.lower) > len(design.curves),
        widened={} if design.lower else widened.to_dict(),
        notes=_notes(problem, rules),
        journal=Journal(
            regression,
            selection.terms,
            regression.by_name(posterior.inclusion),
            level=level,
            separating=selection.separation,
            adjustment=adjustment,
        ),
    )


def _reading(regression: Regression) -> str:
    problem, name = regression.problem, regression.design.response_name
    ratio, levels = problem.description.ratio, problem.levels
    if not ratio:
        return ""
    if problem.uncensored(0) is not None:
        return f"Where the {ratio} is above 1, the event tends to come sooner."
    if levels and len(problem.equations) > 1:
        return (
            f"Each {ratio} is for the level of {name} in brackets against {levels[0]}. A term enters all the "
            "equations or none."
        )
    if levels:
        order = " < ".join(levels if len(levels) <= _LEVELS_NAMED else [*levels[:2], "…", levels[-1]])
        return f"Where the {ratio} is above 1, {name} tends to be at a higher level ({order})."
    return ""


def noise_deviance(problem: Problem, posterior: Posterior) -> float:
    """About the deviance that even the true model would leave: 1 for each observation, or each event in time.

    That of a few outcomes is the most probable model's.
    """
    if not problem.categorical:
        return problem.total * (int(problem.nobs[0]) / problem.n)
    likeliest = problem.fit(posterior.masks[[posterior.log_weights.argmax()]])
    return max(float(likeliest.deviance[0]), 0.05 * problem.total)


def _notes(problem: Problem, rules: Sequence[str]) -> tuple[str, ...]:
    notes = []
    has_events = problem.uncensored(0) is not None or not problem.continuous
    if has_events and (count := round(problem.events)) < _FEW_EVENTS:
        events = f"{counted(count, 'event')}{problem.description.events}"
        notes.append(f"With {events}, these data can show only a very large effect.")
    if rules:
        notes.append(
            f"The probabilities take it that the true model keeps your rules ({', '.join(rules)}). Without them they "
            "could be very different."
        )
    return tuple(notes)
