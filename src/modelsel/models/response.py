"""Decide a response's family and event, and put it in numbers."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from modelsel import options
from modelsel.errors import DataError, OptionError, listing
from modelsel.kernels.compiling import Floats
from modelsel.models.families import FAMILIES, GAUSSIAN, LOGISTIC, Family

_EVENT_NAMES = ("1", "true", "yes", "case")


class Response(NamedTuple):
    family: Family
    values: Floats
    event: str | None = None
    notes: tuple[str, ...] = ()


def read_response(series: pd.Series, family: str, event: object) -> Response:
    """With `family` "auto", two values make a binomial response and any other numbers a Gaussian one."""
    name, chosen = series.name, options.lookup("family", family, {"auto": None, **FAMILIES})
    text = isinstance(series.dtype, pd.CategoricalDtype)
    levels = series.cat.categories.to_numpy() if text else pd.unique(series.to_numpy())
    if len(levels) < 2:
        raise DataError(
            f"The response {name!r} is {_label(levels[0])} on every row used, so there is nothing to explain."
        )
    if chosen is LOGISTIC or (chosen is None and len(levels) == 2):
        return _binary(series, levels if text else np.sort(levels), event)
    if text:
        raise DataError(
            f"The response {name!r} is text with {len(levels)} values ({listing(levels)}). "
            "It must be numeric, or have exactly two values for a binomial model."
        )
    if event is not None:
        raise OptionError(f"event applies to a binomial response, but {name!r} is modelled as Gaussian.")
    values = series.to_numpy(float)
    return Response(GAUSSIAN, values, notes=() if chosen else _count_note(str(name), values))


def _binary(series: pd.Series, levels: np.ndarray, event: object) -> Response:
    labels = [_label(level) for level in levels]
    if len(levels) > 2:
        raise DataError(
            f"A binomial response has two values, but {series.name!r} has {len(levels):,}: {listing(labels)}."
        )
    folded = [label.casefold() for label in labels]
    if event is None:
        place = next((folded.index(name) for name in _EVENT_NAMES if name in folded), 1)
    else:
        matches = [i for i, label in enumerate(labels) if label == _label(event) or levels[i] == event]
        matches += [i for i, label in enumerate(folded) if label == _label(event).casefold()]
        if not matches:
            raise OptionError(f"The event {event!r} is not a value of {series.name!r}, which has {listing(labels)}.")
        place = matches[0]
    return Response(LOGISTIC, (series == levels[place]).to_numpy(float), labels[place])


def _label(value: object) -> str:
    return f"{value:.15g}" if isinstance(value, float) else str(value)


def _count_note(name: str, values: Floats) -> tuple[str, ...]:
    """Point out small whole numbers that pile up at zero or one, which a Gaussian model suits badly."""
    if not 0 <= values.min() <= 1 or (values != np.rint(values)).any():
        return ()
    ratio = values.var(ddof=1) / values.mean()
    spread = f", overdispersed (variance {ratio:.1f} times the mean)" if ratio > 1.5 else ""
    return (f"{name!r} looks like counts{spread}, and is modelled as Gaussian.",)
