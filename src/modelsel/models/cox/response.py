"""A design's ``Surv()`` and ``strata()`` in numbers."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from modelsel.arrays import Flags, Floats
from modelsel.data import Design
from modelsel.data.columns import level_name
from modelsel.data.spellings import level_key, match_levels
from modelsel.errors import DataError, OptionError, listing
from modelsel.models.interface import Outcome

_ROUNDING = 1e-10  # Times that differ by a smaller share are tied, as are 0.1 + 0.2 and 0.3.
_MOST_CODES = 10  # A status with more values is more likely a time.
_ANSWERS = {"0": 0.0, "no": 0.0, "false": 0.0, "1": 1.0, "yes": 1.0, "true": 1.0, "2": 2.0}


class SurvivalResponse(NamedTuple):
    """What `Cox` takes, and the value of the status that stands for an event.

    Attributes
    ----------
    auxiliary : (1, rows), the numbers of the strata, or (0, rows) if there are none.
    """

    outcome: Outcome
    auxiliary: Floats
    auxiliary_names: tuple[str, ...]
    event: str


def read_survival(design: Design, weights: Floats, counts: Floats, event: object = None) -> SurvivalResponse:
    """Events are the rows whose status is `event`, or else 1 of 0/1, 2 of 1/2, true or yes.

    Any other numbers are passed on as they are, for `check_survival` to refuse.
    """
    if design.status is None:
        raise OptionError(
            f"A Cox model needs a response such as Surv(time, status), and not {design.response_name!r} alone."
        )
    events, label = _usual_events(design.status) if event is None else _named_events(design.status, event)
    times = design.response.to_numpy(float)
    if design.entries is None:
        times, starts = _without_rounding(times), None
    else:
        times, starts = np.split(_without_rounding(np.concatenate([times, design.entries])), 2)
    outcome = Outcome(design.response_name, times, (), weights, counts, design.response.index, events, starts)
    if design.strata is None or design.encoder.strata is None:
        return SurvivalResponse(outcome, np.empty((0, len(times))), (), label)
    return SurvivalResponse(outcome, design.strata[None].astype(float), (design.encoder.strata.name,), label)


def check_survival(outcome: Outcome) -> None:
    """Refuse impossible times, a status that does not tell the events, and a response without any."""
    times, events, starts = outcome.values, outcome.events, outcome.starts
    assert events is not None

    def refuse(bad: Flags, values: Floats, fault: str, advice: str) -> None:
        if bad.any():
            row = int(bad.argmax())
            raise DataError(
                f"{outcome.name} {fault} {values[row]:g} in the row labelled {outcome.labels[row]}. {advice}"
            )

    first = times if starts is None else np.minimum(times, starts)
    refuse(first < 0, first, "has the negative time", "Count times from the start of follow-up.")
    if starts is not None:
        refuse(times <= starts, times, "is not after its start when it stops at", "Each row must stop after it starts.")
    if not np.isin(events, (0, 1)).all():
        codes = [f"{code:g}" for code in np.unique(events)]
        advice = _which_event(len(codes), codes[-1])
        if len(codes) > _MOST_CODES:
            advice = "The time comes first and the status last, as in Surv(time, status)."
        raise DataError(
            f"The status in {outcome.name} has the values {listing(codes)}, and must be 0/1, 1/2 or true/false. "
            f"{advice}"
        )
    if not events.any():
        raise DataError(f"{outcome.name} has no events: every row used is censored, so there is nothing to explain.")


def _which_event(values: int, example: str) -> str:
    """What to do about a status with this many values, none of which is plainly the event."""
    if values < 3:
        return f"Say which is the event, as in event={example}."
    return (
        "Several kinds of event are competing risks, which are fitted one cause at a time. "
        f"Say which is the event, as in event={example}, for a model of its cause-specific hazard, in which the others "
        "count as censored. There is no Fine-Gray model of the cumulative incidence."
    )


def _named_events(status: pd.Series, event: object) -> tuple[Floats, str]:
    values = pd.Categorical(status)
    levels = [level_name(level) for level in values.categories]
    [label] = match_levels([level_name(event)], levels)
    if label not in levels:
        raise OptionError(f"The event {event!r} is not a value of {status.name!r}, which has {listing(levels)}.")
    return (values.codes == levels.index(label)).astype(float), label


def _usual_events(status: pd.Series) -> tuple[Floats, str]:
    if not isinstance(status.dtype, pd.CategoricalDtype):
        codes = status.to_numpy(float)
        names = {1.0: "True"} if status.dtype.kind == "b" else {}
    else:
        levels = [level_name(level) for level in status.cat.categories]
        if not all(level_key(level) in _ANSWERS for level in levels):
            raise DataError(
                f"The status {status.name!r} has the values {listing(levels)}. "
                f"{_which_event(len(levels), repr(levels[-1]))}"
            )
        numbers = [_ANSWERS[level_key(level)] for level in levels]
        codes, names = np.array(numbers)[status.cat.codes], dict(zip(numbers, levels, strict=True))
    if codes.max() == 2 and np.isin(codes, (1, 2)).all():
        return codes - 1, "2"
    return codes, names.get(1.0, "1")


def _without_rounding(times: Floats) -> Floats:
    distinct, places = np.unique(times, return_inverse=True)
    new = np.diff(distinct, prepend=-np.inf) > _ROUNDING * np.abs(distinct)
    return distinct[new][np.cumsum(new) - 1][places]
