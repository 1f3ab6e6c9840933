"""Whether each continuous term is absent, straight or curved, as a table and in words."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

import numpy as np
import pandas as pd

from modelsel.arrays import Floats, Ints
from modelsel.data import Design
from modelsel.data.formula.curve import curve
from modelsel.display.document import Block, Heading, Note, fixed, table
from modelsel.models.bands import Band

SHAPES = ("absent", "straight", "curved")
METHODS = (
    "A term curve(x) was the non-linear part of a natural cubic spline in x, with knots at quantiles of its distinct "
    "values, and entered only with x."
)

_POINTS = 101
_SLIGHT = 0.1  # of a curve's whole change: a smaller turn or bend is not described
_CLEAR = 2.8  # standard errors: Scheffé's 95% bound for all the rises and falls of a curve of three columns
_MOST_SHOWN = 30


class Curve(NamedTuple):
    """The term curve(x).

    Attributes
    ----------
    columns : the names of the columns of x and of its curve.
    basis : (points, columns), their values at even steps between the outer knots. The first column is x.
    alone : whether x is in no interaction, so that these columns are its whole effect.
    """

    name: str
    columns: list[str]
    basis: Floats
    alone: bool


@dataclass(frozen=True, eq=False)
class Shapes:
    """`curves` is by the name of x. `scale` is what the linear predictor is called.

    `band` tells which rises and falls the data show. Without it no turn is described.
    """

    curves: dict[str, Curve]
    scale: str
    band: Band | None

    @classmethod
    def of(cls, design: Design, scale: str, band: Band | None) -> "Shapes":
        crossed = {lower for term, own in design.lower.items() if term not in design.curves for lower in own}
        curves = {}
        for term, line in design.curves.items():
            state = design.encoder.states[design.encoder.codings(term)[0].node]
            x = np.linspace(state["knots"][0], state["knots"][-1], _POINTS)
            columns = [design.columns[column] for column in design.columns_of([line, term])]
            basis = np.column_stack([x, curve(state, x)])
            curves[design.names[line]] = Curve(design.names[term], columns, basis, line not in crossed)
        return cls(curves, scale, band)

    @property
    def names(self) -> list[str]:
        """The curves' own terms."""
        return [own.name for own in self.curves.values()]

    def bends(self, name: str) -> bool:
        """Whether a coefficient is one of a curve's, and so means little by itself."""
        return name.startswith(tuple(self.names))

    def of_model(self, terms: Collection[str]) -> pd.DataFrame | None:
        """As `of_inclusion`, for one model."""
        return self.of_inclusion(pd.Series(1.0, list(terms)))

    def of_inclusion(self, inclusion: pd.Series) -> pd.DataFrame | None:
        """By term, the shape in the median-probability model and the probability of each; None without curves."""
        if not self.curves:
            return None
        present = inclusion.reindex(list(self.curves), fill_value=0).to_numpy()
        curved = np.minimum(inclusion.reindex(self.names, fill_value=0), present)
        shares = np.column_stack([1 - present, present - curved, curved])
        shapes = pd.DataFrame(shares, pd.Index(list(self.curves), name="term"), SHAPES)
        shapes.insert(0, "shape", np.select([curved > 0.5, present > 0.5], ["curved", "straight"], "absent"))
        return shapes

    def model_blocks(self, terms: Collection[str], estimates: pd.Series) -> list[Block]:
        """The shapes in one model, and what its `estimates` make of them."""
        if (shapes := self.of_model(terms)) is None:
            return []
        return self._blocks(shapes, estimates, "")

    def inclusion_blocks(self, inclusion: pd.Series, estimates: pd.Series, measure: str) -> list[Block]:
        """The shapes over many models, whose combined `estimates` are given. `measure` names the shares."""
        if (shapes := self.of_inclusion(inclusion)) is None:
            return []
        return self._blocks(shapes.sort_values("absent", kind="stable"), estimates, measure)

    def _blocks(self, shapes: pd.DataFrame, estimates: pd.Series, measure: str) -> list[Block]:
        notes = [f"Each number is that shape's {measure.lower()}."] if measure else []
        if len(shapes) > _MOST_SHOWN and (absent := shapes["shape"] == "absent").any():
            shapes = shapes[~absent]
            notes.append(f"The {absent.sum():,} terms that are not listed are absent.")
        words = {term: self._in_words(term, shape, estimates) for term, shape in shapes["shape"].items()}
        columns = {"term": lambda row: row.Index, "shape": lambda row: words[row.Index]}
        if measure:
            columns |= {shape: lambda row, shape=shape: fixed(getattr(row, shape), 2) for shape in SHAPES}
        if any(":" in own for own in words.values()):
            notes.append(f"The words describe {self.scale} as the term grows, over the bulk of its values.")
        if (shapes["shape"] == "curved").any():
            notes.append(
                "Beside curve(x), the coefficient of x is its overall slope. A curve's own coefficients mean little "
                "one by one, so see the effect plot."
            )
        shown: list[Block] = [Heading("The shapes of the continuous terms"), table(shapes, columns, labels=2)]
        return [*shown, Note(" ".join(notes))] if notes else shown

    def _in_words(self, term: str, shape: str, estimates: pd.Series) -> str:
        own = self.curves[term]
        coefficients = estimates.reindex(own.columns).to_numpy()
        # With several equations the coefficients have other names, and no one course describes them.
        if shape == "absent" or not own.alone or np.isnan(coefficients[0]):
            return shape
        if shape == "straight":
            return f"straight: {'rises' if coefficients[0] > 0 else 'falls'}" if coefficients[0] else shape

        def errors(places: Ints) -> Floats:
            changes = np.diff(own.basis[places], axis=0)
            return self.band.errors(own.columns, changes) if self.band else np.full(len(changes), np.nan)

        words = course(own.basis[:, 0], own.basis @ np.nan_to_num(coefficients), errors)
        return f"curved: {words}" if words else shape


def course(x: Floats, y: Floats, errors: Callable[[Ints], Floats]) -> str:
    """How y goes as x rises in even steps, such as "falls to a low near 30, then rises"; empty if that is unclear.

    `errors` gives the standard errors of the changes in y from each of some places to the next. A peak or a low is
    named only if the changes on both of its sides are clear.
    """
    slight = _SLIGHT * np.ptp(y)
    if not slight:
        return "flat"
    turns = {}
    for sign, name, after in ((1, "peak", "falls"), (-1, "low", "rises")):
        height = sign * y
        before, beyond = np.minimum.accumulate(height), np.minimum.accumulate(height[::-1])[::-1]
        prominence = height - np.maximum(before, beyond)
        if prominence.max() > slight:
            place = prominence.argmax()
            turns[place] = (name, _rounded(x[place], np.ptp(x)), after)
    ordered = [turns[place] for place in sorted(turns)]
    if turns:
        places = np.array([0, *sorted(turns), len(y) - 1])
        changes = np.diff(y[places])
        if not (clear := np.abs(changes) > _CLEAR * errors(places)).all():
            return _stretches(np.sign(changes) * clear, [where for _, where, _ in ordered])
    if len(ordered) == 2:
        return ", then ".join(f"a {name} near {where}" for name, where, _ in ordered)
    if ordered:
        name, where, after = ordered[0]
        return f"{'rises' if name == 'peak' else 'falls'} to a {name} near {where}, then {after}"
    direction, sign = ("rises", 1) if y[-1] > y[0] else ("falls", -1)
    if np.ptp(y - np.linspace(y[0], y[-1], len(y))) < slight:
        return f"{direction}, almost in a straight line"
    places = np.linspace(0, len(y) - 1, 4).astype(int)
    thirds = sign * np.diff(y[places])
    if (thirds > np.maximum(thirds[1] + slight, _CLEAR * errors(places)))[[0, 2]].all():
        return f"{direction}, most steeply at both ends"
    return f"{direction}, most steeply at {('low', 'middle', 'high')[thirds.argmax()]} values"


def _stretches(signs: Floats, ends: list[str]) -> str:
    """The stretches between a curve's turns, whose `signs` are 0 where there is no clear change."""
    if not signs.any():
        return ""
    words = {1: "rises", -1: "falls", 0: "no clear change"}
    *early, (last, _) = [(words[sign], max(own)) for sign, own in groupby(range(len(signs)), lambda i: int(signs[i]))]
    return ", ".join([*(f"{word} until about {ends[i]}" for word, i in early), f"then {last}"])


def _rounded(value: float, span: float) -> str:
    """To about a hundredth of the span."""
    rounded = round(float(value), 1 - int(np.floor(np.log10(span))))
    return f"{rounded:,.10g}"
