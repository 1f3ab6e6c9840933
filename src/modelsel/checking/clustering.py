"""Whether rows that share a value of some column of the table have residuals that are alike.

The test is the score test for a random intercept: the sum of the products of residuals within groups, which is taken
as a scaled chi-squared variable. A number loses its smooth trend first, since that is a missing term and not a group.
A measurement whose values repeat only because it is rounded marks no groups, and is not tested.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import special

from modelsel.arrays import Floats, Ints
from modelsel.checking.check import LEVEL, Check, Departures
from modelsel.checking.fitted import Fitted
from modelsel.checking.score_tests import Residuals, bends
from modelsel.data.columns import Columns
from modelsel.data.formula.syntax import column_names, parse_formula

_FEWEST_GROUPS = 5
_MANY_GROUPS = 10  # Fewer are better fitted as a factor. A term with fewer values is an ordinary one.
_HEAD = 2_000  # rows, in which a column of fractions must repeat its values
_LEAST_CORRELATION, _LEAST_DESIGN_EFFECT, _LARGE_DESIGN_EFFECT = 0.01, 1.1, 1.5
_MEASUREMENT_ODDS = 100  # that a numeric term is no label, unless another term is constant within its values
_CHANCE_TIES = 3  # times the pairs of rows that lie one step of rounding apart
_LEAST_LONE, _FULL = 0.1, 0.75  # shares: of a measurement's values that occur once; of the integers that codes fill
_MOST_REFITS = 10
_POINTS = 40


class _Grouping(NamedTuple):
    """A column's name, each row's group, and the groups' values if they are numbers, and whether it is a term."""

    name: str
    codes: Ints
    numbers: Floats | None
    is_term: bool = False

    @property
    def groups(self) -> int:
        return int(self.codes.max()) + 1


class _Test(NamedTuple):
    p_value: float
    correlation: float
    design_effect: float
    errors: Floats  # each group's standardised sum


def clustering(fitted: Fitted, reported: list[int]) -> Check:
    """`reported` has the positions of the terms that the result reports."""
    design, refits = fitted.regression.design, 0
    mains = (term for term in reversed(fitted.terms) if len(design.encoder.codings(term)) == 1)
    sources = {name: term for term in mains for name in column_names(design.encoder.codings(term)[0].node)}
    found = list[tuple[_Grouping, list[Residuals]]]()
    for grouping in _groupings(fitted):
        term = sources.get(grouping.name)
        residuals = fitted.residuals
        if term is not None and grouping.groups < _MANY_GROUPS:
            continue
        if term is not None and design.encoder.codings(term)[0].levels:
            # A factor takes up its groups' differences, but only in the models that have it.
            if refits == _MOST_REFITS or _is_settled(fitted, grouping, term, reported):
                continue
            kept = [design.names[other] for other in fitted.terms if term not in (other, *design.lower.get(other, ()))]
            residuals, refits = replace(fitted, mask=fitted.regression.mask_of(kept)).residuals, refits + 1
        if fitted.clusters is None and not isinstance(fitted.rows, slice):  # A row's repeats are alike by definition.
            residuals = [replace(own, clusters=fitted.rows) for own in residuals]
        found.append((grouping._replace(is_term=term is not None), residuals))

    count = len(found) * len(fitted.residuals)
    tests = [(_least(fitted, grouping, residuals, LEVEL / count), grouping) for grouping, residuals in found]
    nothing = Departures("normal quantile of the groups", np.empty(0), np.empty(0))
    if not tests:
        return Check(True, np.nan, "No column of the table could mark groups that the model ignores.", nothing)
    failed = [pair for pair in tests if pair[0].p_value * count < LEVEL and _is_notable(fitted, *pair)]
    # The grouping that explains most is named. A measurement on the groups would explain as much as their label.
    failed.sort(key=lambda pair: (_is_measured(pair[1]), -pair[0].correlation * (len(fitted.y) - pair[1].groups)))
    p_value = min(min(own.p_value for own, _ in tests) * count, 1.0)
    if not failed:
        labels = [pair for pair in tests if _may_be_label(pair[1])]
        departures = _departures(*min(labels, key=lambda pair: pair[0].p_value)) if labels else nothing
        return Check(True, p_value, "Rows that share a value of a column are no more alike than others.", departures)
    test, grouping = failed[0]
    name = grouping.name
    finding = f"The rows are clustered by {name}: within its {grouping.groups:,} groups,"
    if _is_measured(grouping):
        finding = (
            f"The rows seem to come from sites or the like, on which {name} was measured: among rows that share one of "
            f"its {grouping.groups:,} values,"
        )
    finding += (
        f" residuals have a correlation of {min(test.correlation, 1):.2f}. Terms can then look real by chance, and "
        "intervals are too short."
    )
    quoted = name if name.isidentifier() else f"`{name}`"
    mend = f"Use cluster={name!r}, or add (1 | {quoted}) to the formula."
    if fitted.kind == "survival":
        mend = f"Use cluster={name!r}, or add strata({quoted}) to the formula."
    if _is_measured(grouping):
        mend = f"Add a column of the sites' labels for the option cluster. Failing that, use cluster={name!r}."
    if grouping.groups < _MANY_GROUPS:
        mend = (
            f"With so few groups, add {'strata' if fitted.kind == 'survival' else 'factor'}({quoted}) to the formula."
        )
    return Check(False, p_value, finding, _departures(test, grouping), (name,), mend, True)


def _departures(test: _Test, grouping: _Grouping) -> Departures:
    points = min(len(test.errors), _POINTS)
    shares = (np.arange(points) + 0.5) / points
    axis = f"groups of {grouping.name} (normal quantiles)"
    return Departures(axis, special.ndtri(shares), np.quantile(test.errors, shares))


def _groupings(fitted: Fitted) -> Iterator[_Grouping]:
    """The table's columns that split the rows into several groups, other than the response and the strata."""
    design = fitted.regression.design
    columns, strata = Columns(design.table), design.encoder.strata.nodes if design.encoder.strata else ()
    named = column_names(parse_formula(design.formula)[0])
    apart = {*named, *columns.find(named).values(), *(name for node in strata for name in column_names(node))}
    by_response = fitted.sample[np.argsort(fitted.y[fitted.sample], kind="stable")]
    for name in (name for name in columns.positions if name not in apart):
        numeric = columns.dtype(name).kind in "fiu"
        values = columns[name] if numeric else design.table.iloc[:, columns.positions[name]].array
        if numeric and _are_measurements(values[:_HEAD]):
            continue
        try:
            codes, levels = pd.factorize(values[design.used][fitted.rows])
        except (TypeError, NotImplementedError):  # Its cells hold lists or the like, and the formula does not use it.
            continue
        gaps = codes < 0
        if len(levels) < _FEWEST_GROUPS or len(codes) - gaps.sum() - len(levels) < min(len(codes) / 10, 100):
            continue
        if _follows_response(codes[by_response], levels if numeric else None):
            continue
        codes[gaps] = len(levels) + np.arange(gaps.sum())  # A row without a group is alone.
        if len(design.groupings) > 1 and any(_is_constant(codes[None], g.codes[fitted.rows]) for g in design.groupings):
            continue  # Residuals are marginal, and the tests allow for only one grouping.
        finite = numeric and np.isfinite(levels).all()
        centre = np.sort(levels)[len(levels) // 2] if finite else 0  # One of the values, so that integers stay whole.
        grouping = _Grouping(name, codes, np.append(levels, np.full(gaps.sum(), centre)) if finite else None)
        if finite and _repeats_by_rounding(levels, codes[~gaps]) and not _measured_on(fitted, grouping, fitted.terms):
            continue
        yield grouping


def _repeats_by_rounding(numbers: Floats, codes: Ints) -> bool:
    """Whether a column's repeats are those of a rounded measurement, given its distinct numbers and the rows' codes.

    Its values are then shared about as often as they lie one step apart, some occur only once, and rows with the same
    value are scattered over the table. Integers that fill their range may be codes, however they repeat.
    """
    order = numbers.argsort()
    counts, steps = np.bincount(codes)[order].astype(float), np.diff(numbers[order].astype(float))
    if not (numbers % 1).any() and len(numbers) * steps.min() > _FULL * steps.sum():
        return False
    scattered = np.count_nonzero(np.diff(codes) == 0) < (len(codes) - len(numbers)) / 2
    neighbours = (counts[1:] * counts[:-1])[steps < 1.5 * steps.min()].sum()
    return bool(scattered and np.mean(counts == 1) > _LEAST_LONE and counts @ (counts - 1) < _CHANCE_TIES * neighbours)


def _are_measurements(values: Floats) -> bool:
    """Whether these are fractions that seldom repeat."""
    values = np.sort(values[np.isfinite(values)])
    return bool((values % 1).any() and np.count_nonzero(values[1:] == values[:-1]) < len(values) / 10)


def _follows_response(codes: Ints, numbers: Floats | None) -> bool:
    """Whether a column is the response in another form, such as its log or its bands, from codes in its order."""
    runs = codes[np.diff(codes, prepend=-2) != 0]
    if len(runs) > len(pd.unique(runs)):
        return False
    return len(runs) < 2 * _MANY_GROUPS or (numbers is not None and np.ptp(np.sign(np.diff(numbers[runs]))) == 0)


def _is_constant(x: Floats, codes: Ints) -> bool:
    """Whether these columns are constant within the groups."""
    last = np.zeros(codes.max() + 1, int)
    last[codes] = np.arange(len(codes))
    return all(np.array_equal(column, column[last[codes]]) for column in x)


def _is_settled(fitted: Fitted, grouping: _Grouping, term: int, reported: list[int]) -> bool:
    """Whether a factor in the formula does enough for its groups, and no other term can pass for it."""
    if term in fitted.regression.forced:
        return True
    if term in reported:
        return not _measured_on(fitted, grouping, reported)
    return grouping.groups < 2 * _MANY_GROUPS and not _measured_on(fitted, grouping, fitted.terms)


def _measured_on(fitted: Fitted, grouping: _Grouping, terms: list[int]) -> bool:
    """Whether one of these terms, other than the grouping itself, is constant within the groups."""
    design = fitted.regression.design
    others = (term for term in terms if grouping.name not in column_names(design.encoder.codings(term)[0].node))
    blocks = (design.matrix[fitted.rows, design.term(term).columns].T for term in others)
    return any(np.ptp(block, axis=1).any() and _is_constant(block, grouping.codes) for block in blocks)


def _is_measured(grouping: _Grouping) -> bool:
    return grouping.numbers is not None and bool((grouping.numbers % 1).any())


def _may_be_label(grouping: _Grouping) -> bool:
    """Whether a column could name groups. One that is fitted as a number, or has fractions, does not."""
    return grouping.numbers is None or not (grouping.is_term or _is_measured(grouping))


def _is_notable(fitted: Fitted, test: _Test, grouping: _Grouping) -> bool:
    """A slight correlation matters only in large groups, for a term that is measured on them."""
    if test.correlation > _LEAST_CORRELATION:
        return test.design_effect > _LEAST_DESIGN_EFFECT
    return test.design_effect > _LARGE_DESIGN_EFFECT and _measured_on(fitted, grouping, fitted.terms)


def _least(fitted: Fitted, grouping: _Grouping, residuals: list[Residuals], level: float) -> _Test:
    """The test with the least p-value over the equations. Only one that reaches the `level` is worth detrending."""
    test, own = min(((_test(own, grouping.codes), own) for own in residuals), key=lambda pair: pair[0].p_value)
    if test.p_value > level or grouping.numbers is None:
        return test
    line = (grouping.numbers - grouping.numbers.mean()) / grouping.numbers.std()
    trend = np.vstack([line, bends(line)]) if grouping.groups >= _MANY_GROUPS else line[None]
    own = own.with_columns(trend[:, grouping.codes])
    if not grouping.is_term:
        return _test(own, grouping.codes)
    # A term's effect may also jump at a value or two, such as zero. Groups would differ without those.
    sums = np.abs(np.bincount(grouping.codes, own.scores))
    kept = np.flatnonzero(~np.isin(grouping.codes, np.argsort(-sums)[: 1 + (grouping.groups >= 2 * _MANY_GROUPS)]))
    whole, rest = _test(own, grouping.codes), _test(own.take(kept), grouping.codes[kept])
    doubt = 1 if _measured_on(fitted, grouping, fitted.terms) else _MEASUREMENT_ODDS
    return whole._replace(p_value=min(doubt * max(whole.p_value, rest.p_value), 1.0))


def _test(own: Residuals, codes: Ints) -> _Test:
    scores, weights = own.scores, own.weights
    if own.clusters is not None:  # The part of a known cluster that lies in one group counts as one row.
        cells, keys = pd.factorize(own.clusters * (codes.max() + 1) + codes)
        scores, weights = (np.bincount(cells, values).astype(float) for values in (scores, weights))
        codes = keys % (codes.max() + 1)
    squares = scores**2
    variances = weights * squares.sum() / weights.sum()

    def over_pairs(values: Floats) -> float:
        return float((np.bincount(codes, values) ** 2).sum() - values @ values)

    sums, shared = np.bincount(codes, scores), np.bincount(codes) > 1
    totals = np.maximum(np.bincount(codes, variances)[shared], 1e-100)
    if not shared.any():
        return _Test(1.0, 0.0, 1.0, np.zeros(1))
    products, spread = over_pairs(scores), np.sqrt(2 * max(over_pairs(squares), over_pairs(variances), 1e-300))
    df = (totals**2).sum() ** 3 / (totals**3).sum() ** 2  # It matches the skewness.
    p_value = float(special.chdtrc(df, max(df + products / spread * np.sqrt(2 * df), 0)))
    correlation = products / max(over_pairs(np.sqrt(variances)), 1e-300)
    return _Test(p_value, correlation, 1 + products / squares.sum(), sums[shared] / np.sqrt(totals))
