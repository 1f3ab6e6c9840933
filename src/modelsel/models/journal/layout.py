"""Entries as a journal prints them."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from modelsel.arrays import Floats
from modelsel.display.document import Table, probability_text, sentence
from modelsel.display.exports import Typeset
from modelsel.models.journal.entries import Entry, Row

_MOST_DECIMALS = 6
_LARGE = 1e7


class Scale(NamedTuple):
    """`measure` is what an effect is called, such as "odds ratio", and `ratios` whether no effect is 1."""

    measure: str
    ratios: bool
    equations: Sequence[str]
    level: float


def typeset(
    entries: Sequence[Entry], scale: Scale, marks: Mapping[str, Mapping[tuple[str, ...], Any]], note: str, source: str
) -> Typeset:
    """`marks` has the last columns by their headers, each with a probability or a word for every entry's terms."""
    rows = [row for entry in entries for row in (entry.own, *entry.beneath)]
    counted = ["n", "events"] if any(not math.isnan(row.events) for row in rows) else ["n"]
    titles = [f"{scale.measure}, {name}" if name else scale.measure for name in scale.equations]
    titles = ["term", *counted, *(f"{title} ({100 * scale.level:g}% CI)" for title in titles), *marks]
    header = [title if title == "n" else sentence(title) for title in titles]
    cells, indented, records = list[list[str]](), set(), []
    for entry in entries:
        own = {name: by_entry[entry.terms] for name, by_entry in marks.items()}
        for row in (entry.own, *entry.beneath):
            counts, effect = {name: getattr(row, name) for name in counted}, _on_scale(row, scale)
            label, last = ", ".join(filter(None, [entry.name, row.label])), list(map(_mark, own.values()))
            if row is not entry.own:
                indented.add(len(cells))
                label, last = row.label, [""] * len(own)
            shown = ["" if math.isnan(count) else f"{count:,.0f}" for count in counts.values()]
            cells.append([label, *shown, *(_cell(row, numbers, scale.ratios) for numbers in effect), *last])
            if row is not entry.own or not entry.beneath:
                start = {"term": entry.name, "level": row.label, "reference": row.reference, **counts}
                records += [
                    start | {"outcome": name} | dict(zip(("estimate", "lower", "upper"), numbers, strict=True)) | own
                    for name, numbers in zip(scale.equations, effect.tolist(), strict=True)
                ]
    outcome = ["outcome"] if len(scale.equations) > 1 else []
    columns = ["term", "level", "reference", *outcome, *counted, "estimate", "lower", "upper", *marks]
    table = Table(header, cells, 1, indented)
    return Typeset(pd.DataFrame(records, columns=columns), table, note, source)


def _on_scale(row: Row, scale: Scale) -> Floats:
    """(equations, 3). A reference has the estimate of no effect, and no limits."""
    effect = row.effect
    if effect is None:
        effect = np.tile([0 if row.reference else np.nan, np.nan, np.nan], (len(scale.equations), 1))
    with np.errstate(over="ignore"):
        return np.exp(effect) if scale.ratios else effect


def _mark(value: float | str) -> str:
    return value if isinstance(value, str) else probability_text(value)


def _cell(row: Row, numbers: Floats, ratios: bool) -> str:
    if row.reference:
        return f"{numbers[0]:.0f} (reference)"
    if row.effect is None:
        return ""
    if math.isnan(numbers[0]):
        return "not estimable"
    estimate, lower, upper = in_digits(numbers.tolist(), ratios)
    return f"{estimate} ({lower} to {upper})" if lower else estimate


def in_digits(numbers: Sequence[float], ratios: bool) -> list[str]:
    """An estimate and its limits, with decimals that suit the interval's width.

    Ratios have two decimals at least, and three digits from 10 up.
    """
    width = numbers[2] - numbers[1]
    size = width if 0 < width < math.inf else abs(numbers[0]) / 10 or 1
    decimals = 1 - math.floor(math.log10(3 * size if ratios else size / 3)) if math.isfinite(size) else 0

    def one(value: float) -> str:
        if not math.isfinite(value):
            return "" if math.isnan(value) else "infinity" if value > 0 else "-infinity"
        if ratios and value < 0.01:
            return "<0.0001" if 0 < value < 1e-4 else f"{value:.2g}"
        if abs(value) >= _LARGE and (ratios or size >= _LARGE / 100):
            return f"{value:.2e}"
        if decimals > _MOST_DECIMALS and not ratios:
            return f"{value:.2e}"
        least = 0 if not ratios or value >= 100 else 1 if value >= 10 else 2
        places = min(max(decimals, least), _MOST_DECIMALS)
        return f"{round(value, places) + 0.0:,.{places}f}"

    return list(map(one, numbers))
