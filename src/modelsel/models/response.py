"""A response in numbers, as its model class takes it."""

import re
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from modelsel.arrays import Flags, Floats
from modelsel.data import Design
from modelsel.data.columns import level_name
from modelsel.data.spellings import level_key
from modelsel.errors import DataError, OptionError, listing
from modelsel.models.cox import read_survival
from modelsel.models.glm.families import Binomial, Family
from modelsel.models.interface import Model

_EVENT_NAMES = ("1", "true", "yes", "case")
_TIME = re.compile(r"(\w*[._]|f|fu|rfs|os|pfs|surv|survival)?(time|days|months|duration)", re.IGNORECASE)
_STATUS = re.compile(r"(\w*[._]|f|fu)?(stat|status|event|cens|censor|censored|dead|death|died)", re.IGNORECASE)
_TRANSFORMED = re.compile(r"^(?:log|log2|log10|log1p|sqrt)\((.*)\)$")


class Survival(NamedTuple):
    """(rows,): 1 for an event and 0 if censored, and any times of entry. Another response has neither."""

    events: Floats | None = None
    starts: Floats | None = None


class Response(NamedTuple):
    """A response in numbers.

    Attributes
    ----------
    values : (rows,); for binomial counts, the share of successes; for a factor, each row's place in `levels`.
    trials : (rows,) for binomial counts, else None.
    """

    values: Floats
    trials: Floats | None = None
    event: str | None = None
    notes: tuple[str, ...] = ()
    levels: tuple[str, ...] = ()
    survival: Survival = Survival()


def some_levels(design: Design) -> np.ndarray:
    """The response's distinct values in order, or enough of them to show that they are many."""
    given = design.response.values
    return given.categories.to_numpy() if isinstance(given, pd.Categorical) else _some_values(given)


def read_response(
    design: Design, levels: np.ndarray, chosen: Family | type[Model], event: object, *, guessed: bool
) -> Response:
    """`levels` are `some_levels`. If the class was `guessed`, the notes say where another may suit better."""
    given, name = design.response.values, design.response_name
    kinds = ("numbers",) if isinstance(chosen, Family) else chosen.response_kinds
    if design.status is not None and "survival" not in kinds:
        raise OptionError(f"{name} is a survival response, and cannot be modelled as {chosen.name}.")
    if design.status is not None or kinds == ("survival",):
        return _survival(design, event)
    text = isinstance(given, pd.Categorical)
    if len(levels) < 2 and design.failures is None:
        raise DataError(
            f"The response {name!r} is {_label(levels[0])} on every row used, so there is nothing to explain."
        )
    hint = _survival_hint(design, levels) if guessed else ()
    if isinstance(chosen, Binomial) and design.failures is None:
        return _binary(name, given, levels, event)._replace(notes=hint)
    if text and "levels" not in kinds:
        raise DataError(
            f"The response {name!r} is text with {len(levels)} values ({listing(levels)}). "
            "It must be numeric, have exactly two values for a binomial model, or be given family='multinomial'."
        )
    if event is not None:
        raise OptionError(f"event applies to a response with two values, and not to {name!r} as {chosen.name}.")
    if text and not isinstance(chosen, Family):
        if design.empty_levels:
            raise DataError(
                f"No row of {name!r} has the level {listing(map(repr, design.empty_levels))}. "
                "Remove it from the levels, or merge it with another."
            )
        names = tuple(map(level_name, levels))
        alphabetical = list(names) == sorted(names) and np.isnan(pd.to_numeric(list(names), errors="coerce")).any()
        if chosen.has_thresholds and len(names) > 2 and alphabetical and not design.ordered:
            raise DataError(
                f"The levels of {name!r} have no order but the alphabet's ({listing(names)}). Give them from lowest to "
                f'highest, as in ordered({name}, c("low", "medium", "high")), or use family="multinomial".'
            )
        return Response(design.response.cat.codes.to_numpy(float), levels=names)
    values = np.asarray(given, float)
    if design.failures is not None:
        return _counts(chosen, design, values, design.failures)
    if not isinstance(chosen, Family):
        return Response(values)
    refuse_rows(design, chosen.outside(values), values, f"A {chosen.name} response holds {chosen.domain}, but {name!r}")
    return Response(values, notes=(hint or _count_note(name, values)) if guessed else ())


def _survival(design: Design, event: object) -> Response:
    ones = np.ones(len(design.response))
    outcome = read_survival(design, ones, ones, event).outcome
    return Response(outcome.values, survival=Survival(outcome.events, outcome.starts))


def _survival_hint(design: Design, levels: np.ndarray) -> tuple[str, ...]:
    """Point to `Surv` if the response is named as a time or a status, and another column as its partner."""
    name = _TRANSFORMED.sub(r"\1", design.response_name)
    if not (_TIME.fullmatch(name) or _STATUS.fullmatch(name)):
        return ()
    times, statuses = ([own for own in design.encoder.header if kind.fullmatch(own)] for kind in (_TIME, _STATUS))
    if not (times and statuses) or (name in statuses) != (len(levels) == 2):
        return ()
    time, status, kind = (name, statuses[0], "time") if name in times else (times[0], name, "status")
    return (
        f"{name!r} looks like a survival {kind}, and this model ignores censoring. "
        f"For a Cox model write Surv({time}, {status}) as the response.",
    )


def _some_values(values: np.ndarray) -> np.ndarray:
    """The distinct values in order, or if the first rows already have many, those."""
    early = np.unique(values[:100])
    return early if len(early) > 5 or len(values) <= 100 else np.sort(pd.unique(values))


def refuse_rows(design: Design, bad: Flags, values: Floats, subject: str) -> None:
    """Name the first bad value and its row, if there is one."""
    if bad.any():
        raise DataError(f"{subject} is {values[bad][0]:g} in the row labelled {design.response.index[bad][0]}.")


def _binary(name: str, values: Any, levels: np.ndarray, event: object) -> Response:
    labels = [_label(level) for level in levels]
    if len(levels) > 2:
        raise DataError(
            f"A binomial response has two values, but {name!r} has more: {', '.join(labels[:5])}. "
            "For counts or proportions, write cbind(successes, failures)."
        )
    folded = [level_key(label) for label in labels]
    if event is None:
        place = next((folded.index(name) for name in _EVENT_NAMES if name in folded), 1)
    else:
        matches = [
            i for i, label in enumerate(labels) if label == _label(event) or (np.isscalar(event) and levels[i] == event)
        ]
        matches += [i for i, label in enumerate(folded) if label == level_key(_label(event))]
        if not matches:
            raise OptionError(f"The event {event!r} is not a value of {name!r}, which has {listing(labels)}.")
        place = matches[0]
    return Response(np.asarray(values == levels[place], float), event=labels[place])


def _counts(family: Family | type[Model], design: Design, successes: Floats, failures: Floats) -> Response:
    if not isinstance(family, Binomial):
        raise OptionError(f"{design.response_name} is a binomial response, and cannot be modelled as {family.name}.")
    for counts in (successes, failures):
        refuse_rows(design, np.abs(counts - np.rint(counts)) > 1e-6, counts, f"A count in {design.response_name}")
        if not counts.any():
            raise DataError(
                f"Every trial of {design.response_name} has the same outcome, so there is nothing to explain."
            )
    trials = np.rint(successes) + np.rint(failures)
    return Response(np.rint(successes) / trials, trials)


def _label(value: object) -> str:
    return f"{value:.15g}" if isinstance(value, float) else str(value)


def _count_note(name: str, values: Floats) -> tuple[str, ...]:
    """Point out whole numbers that come close to zero, which a Gaussian model suits badly."""
    if not 0 <= values.min() <= max(1, values.std() / 4) or (values != np.rint(values)).any():
        return ()
    ratio = values.var(ddof=1) / values.mean()
    spread = f", overdispersed (variance {ratio:.1f} times the mean)" if ratio > 1.5 else ""
    better = "negative-binomial" if spread else "poisson"
    return (f"{name!r} looks like counts{spread}, but is modelled as Gaussian. Consider family='{better}'.",)
