"""A table's columns as chained equations see them: each with its observed values, and the predictors that it makes."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from modelsel.arrays import Floats, Ints
from modelsel.data import Design, Encoder
from modelsel.data.columns import Values, level_name
from modelsel.data.formula.syntax import Node, column_names
from modelsel.models.imputation.conditionals import Logits, Matching
from modelsel.models.imputation.outcome import RiskSets
from modelsel.models.response import Response

MOST_INDICATORS = 50  # of a factor, among the predictors. Its rarer levels join the commonest.


class Use(NamedTuple):
    """How a formula uses a column.

    Attributes
    ----------
    places : the design's columns in the terms that are made of this column alone.
    factor : whether one of those terms is a factor.
    partners : the columns with which it shares a term.
    """

    places: list[int]
    factor: bool
    partners: list[str]


def uses_of(design: Design, others: Iterable[Encoder]) -> dict[str, Use]:
    """Every column behind the terms, offsets and strata of a design, or of some `others` such as a zero part.

    A column that names the groups of a random term is not among them.
    """
    uses = dict[str, Use]()
    for encoder in dict.fromkeys([design.encoder, *others]):
        for name in _names([*encoder.offsets, *(encoder.strata.nodes if encoder.strata else ())]):
            uses.setdefault(name, Use([], bool(encoder.strata and name in _names(encoder.strata.nodes)), []))
        for term in range(len(encoder)):
            codings = encoder.codings(term)
            names = _names(coding.node for coding in codings)
            for name in names:
                use = uses.setdefault(name, Use([], False, []))
                use.partners.extend(other for other in names if other != name and other not in use.partners)
                if len(names) == len(codings) == 1 and encoder is design.encoder:
                    use.places.extend(design.columns_of([term]))
                    uses[name] = use._replace(factor=use.factor or bool(codings[0].levels))
    groups = _names(node for group in design.encoder.groups for node in group.nodes)
    return {
        name: use._replace(partners=[other for other in use.partners if other not in groups])
        for name, use in uses.items()
        if name not in groups
    }


def _names(nodes: Iterable[Node]) -> list[str]:
    return list(dict.fromkeys(name for node in nodes for name in column_names(node)))


@dataclass(frozen=True, eq=False)
class Variable:
    """A column whose values are known by their codes.

    Attributes
    ----------
    codes : (rows,), −1 for a gap. Numbers and ordered levels have rising codes, and other levels the commonest first.
    examples : (codes,), a row that has each.
    scores : (codes,), the standardised scale on which it is matched; None if it is drawn by logistic regressions.
    features : (predictors, codes), what it adds to the predictors of the other columns.
    """

    name: str
    codes: Ints
    examples: Ints
    scores: Floats | None
    features: Floats

    @classmethod
    def of(cls, name: str, values: Values, factor: bool, terms: Floats | None = None) -> "Variable":
        """`terms` (rows, any) are the formula's functions of this column, such as its logarithm or a spline."""
        text = isinstance(values, pd.Categorical)
        numbers = np.where(values.codes < 0, np.nan, values.codes) if text else np.asarray(values, float)
        seen = np.flatnonzero(~np.isnan(numbers))
        distinct, places, counts = np.unique(numbers[seen], return_inverse=True, return_counts=True)
        nominal = not values.ordered if text else factor and len(distinct) <= MOST_INDICATORS
        if nominal:
            order = np.argsort(-counts, kind="stable")
            places, counts = np.argsort(order)[places], counts[order]
        codes, examples = np.full(len(numbers), -1), np.empty(len(counts), int)
        codes[seen], examples[places] = places, seen
        if nominal or len(counts) <= 2:
            return cls(name, codes, examples, None, _indicators(counts))
        scores = np.arange(len(counts), dtype=float) if text else distinct
        features = scores[None] if terms is None or not terms.size else terms[examples].T[:MOST_INDICATORS]
        if len(features) == 1 and abs(np.sign(np.diff(features[0])).sum()) == len(counts) - 1:
            scores = features[0] * np.sign(features[0, 1] - features[0, 0])
        return cls(name, codes, examples, standardised(scores[None], counts)[0], standardised(features, counts))

    def fit(self, z: Floats, codes: Ints, weights: Floats, last: Matching | Logits | None = None) -> Matching | Logits:
        """Its distribution given the predictors `z`. The `last` fit, on the same predictors, is a start."""
        if self.scores is not None:
            return Matching.fit(z, codes, weights, self.scores)
        return Logits.fit(z, codes, weights, len(self.examples), last if isinstance(last, Logits) else None)

    def read(self, new: Values, known: Values) -> Floats:
        """(predictors, rows): the `features` of new values, given the column's own. What cannot be read is NaN."""
        own = known[self.examples]
        if isinstance(new, np.ndarray) and isinstance(own, np.ndarray) and self.scores is not None:
            return np.array([np.interp(new.astype(float), own, feature) for feature in self.features])
        levels, places = pd.Categorical(new), {level_name(level): code for code, level in enumerate(own)}
        codes = np.array([*(places.get(level_name(level), -1) for level in levels.categories), -1])[levels.codes]
        return np.where(codes < 0, np.nan, self.features[:, codes])


def _indicators(counts: Ints) -> Floats:
    """(levels − 1, levels), centred. A column with one value has a row of zeros."""
    kept = np.arange(1, min(max(len(counts), 2), MOST_INDICATORS + 1))
    indicators = (kept[:, None] == np.arange(len(counts))).astype(float)
    return indicators - (indicators @ counts / counts.sum())[:, None]


def standardised(rows: Floats, counts: Floats | Ints) -> Floats:
    """Each row with mean 0 and variance 1, or all zeros if it is constant."""
    shares = counts / counts.sum()
    centred = rows - (rows @ shares)[:, None]
    deviations = np.sqrt(centred**2 @ shares)
    return centred / np.where(np.ptp(rows, axis=1) > 0, deviations, np.inf)[:, None]


def response_features(response: Response, counts: Floats, logged: bool) -> Floats:
    """(predictors, rows): the response as a predictor of the other columns.

    Survival times enter as the event and the Nelson-Aalen hazard (White and Royston 2009). A response whose mean is
    `logged` enters both as it is and as its logarithm.
    """
    values, (events, starts) = response.values, response.survival
    rows: Sequence[Floats] = [values]
    if events is not None:
        rows = [events, RiskSets(values, events, starts).hazard(counts)]
    elif response.levels:
        rows = [1.0 * (values == level) for level in range(1, min(len(response.levels), MOST_INDICATORS + 1))]
    elif logged and values.min() >= 0:
        rows = [np.log(values + (values.min() == 0) / 2), values]
    return standardised(np.array(rows, float), counts)
