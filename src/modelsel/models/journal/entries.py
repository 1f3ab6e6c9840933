"""Each term's effect as the rows of a table: a factor's levels, a round step, or points along a curve."""

import math
import re
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from modelsel.arrays import Flags, Floats
from modelsel.data import Profile
from modelsel.data.matrix.ranges import range_of
from modelsel.models.adjustment import Adjustment
from modelsel.models.contrasts import CURVE, comparisons, contrasts, curve_parts, effect_rows
from modelsel.models.journal.counts import Counts
from modelsel.models.regression import Regression

_CENTILES = {0.1: "10th centile", 0.5: "median", 0.9: "90th centile"}
_CODING = re.compile(r"(?:(?:as\.factor|factor|relevel|ordered|C)\()+([^(),]+)[,)].*")


class Row(NamedTuple):
    """`effect` is (equations, 3): a change in the linear predictor, and its limits. A `reference` has none."""

    label: str
    n: float = math.nan
    events: float = math.nan
    effect: Floats | None = None
    reference: bool = False


class Entry(NamedTuple):
    """One term, or all those that shape a `curved` column."""

    name: str
    terms: tuple[str, ...]
    own: Row
    beneath: Sequence[Row] = ()
    curved: bool = False


class Entries:
    """Makes the entries of some `terms`, which are positions in the design. Without an adjustment they have no effects.

    A term curve(x) that was not `chosen` is left out, and x then stands for its overall slope.
    """

    def __init__(
        self,
        regression: Regression,
        terms: Sequence[int],
        chosen: Collection[str],
        adjustment: Adjustment | None,
        level: float,
        separating: Collection[str],
    ) -> None:
        self.regression, self.adjustment, self.level = regression, adjustment, level
        self.design = (regression.pooling.first if regression.pooling else regression).design
        self.counts, self.equations = Counts.of(regression), len(regression.problem.equations)
        self.terms = [term for term in terms if term not in self.design.curves or self.design.names[term] in chosen]
        self._curved = curve_parts(self.design)
        self.effects: dict[str, Floats] = {}
        if adjustment and self.terms:
            found = contrasts(regression, self.terms, adjustment, level, separating)
            for name, own in found.groupby("term", sort=False):
                self.effects[str(name)] = own[["estimate", "lower", "upper"]].to_numpy().reshape(-1, self.equations, 3)

    def all(self) -> list[Entry]:
        """In the formula's order."""
        shapes: dict[str | int, list[int]] = {}
        for term in self.terms:
            shapes.setdefault(self._numeric_column(term) or term, []).append(term)
        return [
            self._curve(key, terms)
            if isinstance(key, str) and len(self.design.columns_of(terms)) > 1
            else self._term(terms[0])
            for key, terms in shapes.items()
        ]

    def _numeric_column(self, term: int) -> str:
        """The column of which a main effect is a numeric function, if it is one."""
        (coding, *others), names = self.design.encoder.codings(term), self.design.encoder.sources(term)
        return (
            names[0] if len(names) == 1 and not (others or coding.levels) and self.counts.is_numeric(names[0]) else ""
        )

    def _term(self, term: int) -> Entry:
        design, name, seen = self.design, self.design.names[term], self.counts.seen(self.design.encoder.sources(term))
        words = [comparison.words for comparison in comparisons(design, term, self._curved)]
        effects = self.effects.get(name, np.full((len(words), self.equations, 3), np.nan))
        if levels := self._levels(term):
            rows = [
                Row(label, *self.counts.among(seen & own), effects[i - 1] if i else None, reference=not i)
                for i, (label, own) in enumerate(levels.items())
            ]
            return Entry(_without_coding(name), (name,), Row(""), rows)
        total = self.counts.among(seen)
        if any(CURVE in own for own in words):
            return Entry(name, (name,), Row("a curve: see the effect plot", *total))
        if len(words) > 1:
            rows = [Row(own, effect=effect) for own, effect in zip(words, effects, strict=True)]
            return Entry(name, (name,), Row("", *total), rows)
        if words == ["doubling"]:
            return Entry(self.design.encoder.sources(term)[0], (name,), Row("per doubling", *total, effects[0]))
        label = f"per {words[0][1:]}" if len(design.encoder.codings(term)) == 1 else words[0]
        return Entry(name, (name,), Row(label, *total, effects[0]))

    def _levels(self, term: int) -> dict[str, Flags]:
        """The rows at each level of a factor or a two-valued number, the reference first; otherwise empty."""
        coding, *others = self.design.encoder.codings(term)
        x = self.design.matrix[:, self.design.term(term).columns]
        if others:
            return {}
        if coding.levels:
            return dict(zip(coding.levels, np.vstack([~x.any(axis=1), x.T > 0]), strict=False))
        if x.shape[1] > 1 or " vs " not in comparisons(self.design, term)[0].words:
            return {}
        return {f"{value:g}": x[:, 0] == value for value in range_of(x[:, 0], self.design.shares).values}

    def _curve(self, column: str, terms: list[int]) -> Entry:
        """The effect at a low and a high value against the median, or at the ends if the centiles coincide."""
        points = self.counts.quantiles(column, list(_CENTILES))
        names = list(_CENTILES.values())
        if points[0] == points[2]:
            points, names = self.counts.quantiles(column, [0, 0.5, 1]), ["lowest", "median", "highest"]
        points = _rounded(points)
        effects = self._against_middle(column, terms, points)
        rows = [
            Row(f"{points[i]:,.10g} ({names[i]})", effect=None if i == 1 else effects[i], reference=i == 1)
            for i in range(3)
            if i == 1 or points[i] != points[1]
        ]
        total = self.counts.among(self.counts.seen((column,)))
        return Entry(column, tuple(self.design.names[term] for term in terms), Row("curved", *total), rows, curved=True)

    def _against_middle(self, column: str, terms: list[int], points: Floats) -> Floats:
        """(3, equations, 3): the effect of each value of a column against the second, with its limits."""
        if self.adjustment is None or any(self.design.names[term] not in self.effects for term in terms):
            return np.full((3, self.equations, 3), np.nan)
        held = {name: own.typical for name, own in Profile.of(self.design, terms).ranges.items()}
        x = self.design.encoder.encode(pd.DataFrame({"(row)": 0} | held | {column: points}), terms)[0]
        _, place, rows = effect_rows(self.regression, terms)
        own = rows[[place[j] for j in self.design.columns_of(terms)]]
        changes = np.tensordot((x - x[1])[[0, 2]], own, 1).reshape(2 * self.equations, -1)
        estimate, se = self.adjustment.coefficients(changes, np.zeros(len(changes), bool))
        limits = self.adjustment.limits(estimate, se, self.level, changes)
        return np.insert(np.column_stack([estimate, *limits]).reshape(2, self.equations, 3), 1, 0, axis=0)


def _without_coding(name: str) -> str:
    """A factor's column, in place of the calls that only make it a factor or put its levels in order."""
    match = _CODING.fullmatch(name)
    return match[1] if match else name


def _rounded(points: Floats) -> Floats:
    """To about a hundredth of their span, and to two digits at least, so that a small value keeps its logarithm."""
    decimals = 1 - math.floor(math.log10(np.ptp(points) or 1))
    return np.array([round(x, max(decimals, 1 - math.floor(math.log10(abs(x) or 1)))) for x in points.tolist()])
