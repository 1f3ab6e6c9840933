"""Each term's effect as a comparison that a reader can picture: a level against the reference, or a round step."""

import math
import re
from collections.abc import Collection, Sequence
from itertools import product
from typing import NamedTuple

import numpy as np
import pandas as pd

from modelsel.arrays import Floats
from modelsel.data import Design
from modelsel.data.formula.curve import is_curve
from modelsel.data.matrix.coding import Coding
from modelsel.data.matrix.ranges import range_of
from modelsel.models.adjustment import Adjustment
from modelsel.models.coordinates import Coordinates, coefficient_names, coordinates
from modelsel.models.profile_likelihood import profile_limits
from modelsel.models.regression import Regression

CURVE = "part of a curve"

_FEWEST_PROFILES, _PROFILE_WORK = 12, 2e8  # More columns are profiled while their number times a fit's work is less.
_DOUBLING = {"log": math.log(2), "log2": 1.0, "log10": math.log10(2)}


class Comparison(NamedTuple):
    """What changes, in words, and by how many units of the design's column."""

    words: str
    step: float


def contrasts(
    regression: Regression, terms: Sequence[int], adjustment: Adjustment, level: float, separating: Collection[str] = ()
) -> pd.DataFrame:
    """A row for each column of these positions in the design: term, comparison, step, estimate, se, lower and upper.

    The numbers are changes in η for `step` units of the column, and NaN where they are not estimable. The effect of a
    term that is part of an interaction is averaged over the rows. The `separating` terms get the limits of the
    profile likelihood, of which one can be infinite. If both are, the data say nothing of the effect, and it is NaN.
    """
    design = regression.design
    mapping, place, rows = effect_rows(regression, terms)
    (baseline, count), equations = mapping.shifts.shape, regression.problem.equations
    shown, curved = [term for term in terms if term in mapping.terms], curve_parts(design)
    places = np.array([place[column] for column in design.columns_of(shown)], int)
    places, flat = (places[:, None] * count + np.arange(count)).ravel(), rows.reshape(-1, rows.shape[2])
    described = [
        (design.names[term], named, step)
        for term in shown
        for words, step in comparisons(design, term, curved)
        for named in coefficient_names([words], equations)
    ]
    table = pd.DataFrame(described, [mapping.names[baseline + i] for i in places], ["term", "comparison", "step"])
    aliased = mapping.aliased[baseline + places]
    estimate, se = adjustment.coefficients(flat[places], aliased) * table["step"].to_numpy(float)
    limits = adjustment.limits(estimate, se, level, flat[places])
    if adjustment.kind == "full":
        most = max(_FEWEST_PROFILES, int(_PROFILE_WORK / regression.problem.fit_work(regression.problem.parameters)))
        for i in np.flatnonzero(table["term"].isin(separating) & ~np.isnan(estimate))[:most]:
            row = flat[places[i]] * table["step"].iloc[i]
            limits[:, i] = profile_limits(regression.problem, row, estimate[i], se[i], level, adjustment.inflation)
        unbounded = np.isinf(limits).all(axis=0)
        estimate[unbounded] = se[unbounded] = limits[:, unbounded] = np.nan
    return table.assign(estimate=estimate, se=se, lower=limits[0], upper=limits[1]).rename_axis("column")


def effect_rows(regression: Regression, terms: Sequence[int]) -> tuple[Coordinates, dict[int, int], Floats]:
    """These terms' coordinates, each design column's place, and (places, equations, parameters): their effects."""
    design = regression.design
    mapping = coordinates(regression, set(terms))
    place = {column: i for i, column in enumerate(design.columns_of(mapping.terms))}
    baseline, count = mapping.shifts.shape
    rows = mapping.coefficient_rows()[0][baseline:].reshape(len(place), count, regression.problem.parameters)
    for higher in sorted(set(design.lower) & set(mapping.terms), reverse=True):
        own, lower = design.columns_of([higher]), design.columns_of(design.lower[higher])
        shares = _shares_of_lower(design, own, lower)
        rows[[place[j] for j in lower]] += np.tensordot(shares, rows[[place[j] for j in own]], 1)
    return mapping, place, rows


def _shares_of_lower(design: Design, own: list[int], lower: list[int]) -> Floats:
    """(lower, own): the regression of an interaction's columns on its lower-order ones, which take that part of it."""
    x = design.matrix[:, [*lower, *own]]
    x = (x - design.shares @ x) * np.sqrt(design.shares)[:, None]
    lengths = np.linalg.norm(x[:, : len(lower)], axis=0) + 1e-300
    return np.linalg.lstsq(x[:, : len(lower)] / lengths, x[:, len(lower) :], rcond=1e-10)[0] / lengths[:, None]


def curve_parts(design: Design) -> set[int]:
    """The terms that shape one column's effect together, as x and I(x^2) do, so that neither can change alone."""
    by_column: dict[str, list[int]] = {}
    for term in (term for term, name in enumerate(design.names) if "(" in name):
        (coding, *others), columns = design.encoder.codings(term), design.encoder.sources(term)
        if len(columns) == 1 and not (others or coding.levels or is_curve(coding.node)):
            by_column.setdefault(columns[0], []).append(term)

    def continuous(term: int) -> bool:
        return not range_of(design.matrix[:, design.start[term]], design.shares).discrete

    places, parts = {name: term for term, name in enumerate(design.names)}, set[int]()
    for column, functions in by_column.items():
        plain = [places[column]] if column in places else []
        if len(plain + functions) > 1 and len(together := [*plain, *filter(continuous, functions)]) > 1:
            parts.update(together)
    return parts


def comparisons(design: Design, term: int, curved: Collection[int] = ()) -> list[Comparison]:
    """One for each column. Those of an interaction combine its variables', of which the first changes fastest.

    The `curved` terms are the design's `curve_parts`.
    """
    if term in curved:
        return [Comparison(CURVE, 1)] * len(design.columns_of([term]))
    alone = {design.encoder.codings(other): other for other in (term, *design.lower.get(term, ()))}
    parts, names = [], [coding.node.text for coding in design.encoder.codings(term)]
    for coding in design.encoder.codings(term):
        column = design.start[alone[coding,]] if (coding,) in alone else None
        parts.append(_of_variable(coding, None if column is None else design.matrix[:, column], design.shares))
    return [
        Comparison(_joined(names, [part.words for part in some[::-1]]), math.prod(part.step for part in some))
        for some in product(*parts[::-1])
    ]


def _joined(names: Sequence[str], words: Sequence[str]) -> str:
    """The comparisons of a term's variables. Those of an interaction are named where they would read alike."""
    alike = len(set(words)) < len(words)
    return " × ".join(f"{name} {own}" if alike else own for name, own in zip(names, words, strict=True))


def _of_variable(coding: Coding, values: Floats | None, shares: Floats) -> list[Comparison]:
    """`values` are those of a numeric variable, if it is a term by itself."""
    if coding.levels and coding.has_reference:
        return [Comparison(f"{level} vs {coding.levels[0]}", 1) for level in coding.levels[1:] or coding.levels]
    if coding.levels:
        return [Comparison(f"in {level}", 1) for level in coding.levels]
    if len(coding.labels) > 1 or is_curve(coding.node):
        return [Comparison(CURVE, 1)] * len(coding.labels)
    if (call := re.fullmatch(r"(log|log2|log10)\([^-+*/,()]+\)", coding.node.text)) is not None:
        return [Comparison("doubling", _DOUBLING[call[1]])]
    if values is None or not np.ptp(values):
        return [Comparison("+1", 1)]
    if (extent := range_of(values, shares)).discrete:
        low, high = map(float, extent.values)
        return [Comparison(f"{high:g} vs {low:g}", high - low)]
    deviation = math.sqrt(shares @ (values - shares @ values) ** 2)
    step = 10.0 ** math.floor(math.log10(1.5 * deviation))
    if not (values % 1).any():
        step = max(step, 1)
    return [Comparison(f"+{step:,.0f}" if 1 <= step < 1e9 else f"+{step:g}", step)]
