"""Whether each numeric term's effect is a straight line, by a score test against a natural spline."""

from typing import NamedTuple

import numpy as np

from modelsel.arrays import Floats
from modelsel.checking.check import LEAST_SHARE, LEVEL, Check, binned
from modelsel.checking.fitted import Fitted
from modelsel.checking.score_tests import Residuals, ScoreTest, bends
from modelsel.data.formula.syntax import column_names
from modelsel.display.document import in_words

_MOST_TERMS, _MOST_FOUND = 100, 10
_CONTINUOUS = 10  # distinct values, with which a term can have a curve


class _Term(NamedTuple):
    name: str
    values: Floats
    bends: Floats


def linearity(fitted: Fitted) -> Check | None:
    terms = _numeric_terms(fitted)
    if not terms:
        return None
    first = residuals = [own.take(fitted.sample) for own in fitted.residuals]
    count, curved, suspects = len(terms) * len(residuals), list[_Term](), terms
    tests = [_test(residuals, term) for term in terms]
    least, worst = min(zip(tests, terms, strict=True), key=lambda pair: pair[0].p_value)
    # One curve can make the terms that go with it look curved, so each one found is fitted before the next is judged.
    while len(curved) < _MOST_FOUND and (
        failed := [
            (test, term)
            for test, term in zip(tests, suspects, strict=True)
            if test.p_value * count < LEVEL and test.excess > LEAST_SHARE * fitted.sample_information
        ]
    ):
        found = max(failed, key=lambda pair: pair[0].excess)[1]
        curved.append(found)
        suspects = [term for term in suspects if term is not found]
        residuals = [own.with_columns(found.bends) for own in residuals]
        tests = [_test(residuals, term) for term in suspects]

    shown, p_value = curved[0] if curved else worst, min(least.p_value * count, 1.0)
    own = min(first, key=lambda own: own.test(shown.bends).p_value)
    departures = binned(shown.name, shown.values, own.scores, own.dispersion * own.weights)
    if not curved:
        return Check(True, p_value, "No effect departs notably from a straight line.", departures)
    names = tuple(term.name for term in curved)
    finding = f"The effects of {in_words(names)} are not straight lines."
    if len(names) == 1:
        finding = f"The effect of {names[0]} is not a straight line."
    return Check(False, p_value, finding, departures, names, _mend(curved))


def _test(residuals: list[Residuals], term: _Term) -> ScoreTest:
    return min(own.test(term.bends) for own in residuals)


def _numeric_terms(fitted: Fitted) -> list[_Term]:
    """The first main effect of each column, if it has three values or more and no curve. Fitted ones come first."""
    design, found, seen = fitted.regression.design, list[_Term](), set[frozenset[str]]()
    rows, names = np.arange(len(design.matrix))[fitted.rows][fitted.sample], set(design.names)
    others = range(len(design.names) if len(design.names) <= _MOST_TERMS else 0)
    for term in dict.fromkeys([*fitted.terms, *others]):
        name, codings = design.names[term], design.encoder.codings(term)
        sources = frozenset(column_names(codings[0].node))
        if len(codings) > 1 or sources in seen:
            continue
        seen.add(sources)
        if design.start[term + 1] - design.start[term] > 1 or f"curve({name})" in names:
            continue
        values = design.matrix[rows, design.start[term]]
        if len(np.unique(values)) > 2:
            line = np.column_stack([np.ones(len(rows)), (values - values.mean()) / values.std()])
            curve = bends(line[:, 1])
            found.append(_Term(name, values, curve - (curve @ line / len(rows)) @ line.T))
    return found


def _mend(curved: list[_Term]) -> str:
    smooth = [term.name for term in curved if len(np.unique(term.values)) >= _CONTINUOUS]
    stepped = [f"factor({term.name})" for term in curved if term.name not in smooth]
    sentences = []
    if smooth:
        sentences.append(f"Use curves=True, or add curve({smooth[0]}) to the formula.")
    if stepped:
        sentences.append(f"With so few values, write {in_words(stepped)} in the formula.")
    return " ".join(sentences)
