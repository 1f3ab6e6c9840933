"""Chained equations: each incomplete column is drawn in turn given all the others, in independent chains.

The chains' state is an array of features (chains, features, rows): a row of ones, what is never imputed, and then each
variable's own.
"""

import math
from collections.abc import Mapping, Sequence
from itertools import combinations, product
from typing import NamedTuple

import numpy as np

from modelsel.arrays import Floats, Ints
from modelsel.models.imputation.conditionals import Logits, Matching
from modelsel.models.imputation.variables import Variable, standardised
from modelsel.threads import chunks

_SWEEPS, _MORE_SWEEPS = 6, 15  # The second is for a column with more gaps than values.
_ROWS_TO_A_PREDICTOR = 3
_MOST_PREDICTORS = 100
_CELLS_AT_ONCE = 2e5  # which stay in the processor's cache


class Equation(NamedTuple):
    """What one variable is drawn from: some features, and the `products` (2, any) of pairs of features."""

    features: Ints
    products: Ints

    def predictors(self, state: Floats) -> Floats:
        """(chains, predictors, rows)"""
        z = state.take(self.features, axis=1)
        if not self.products.size:
            return z
        return np.concatenate([z, state[:, self.products[0]] * state[:, self.products[1]]], axis=1)


class Layout:
    """Where each variable's features lie in the state, after the `given` ones (features, rows)."""

    def __init__(self, variables: Sequence[Variable], given: Floats) -> None:
        self.variables, self.given = variables, given
        ends = (1 + len(given) + np.cumsum([0, *(len(variable.features) for variable in variables)])).tolist()
        self.places = {variable.name: range(*ends[v : v + 2]) for v, variable in enumerate(variables)}
        self.size = ends[-1]

    def state(self) -> Floats:
        """(features, rows), with zeros, which are the means, in the gaps."""
        own = (np.where(one.codes < 0, 0, one.features[:, one.codes]) for one in self.variables)
        return np.vstack([np.ones(self.given.shape[1]), self.given, *own])

    def put(self, state: Floats, variable: Variable, rows: Ints, codes: Ints) -> None:
        """Give these rows of each chain the values with these codes (chains, rows)."""
        for place, feature in zip(self.places[variable.name], variable.features, strict=True):
            state[:, place, rows] = feature[codes]

    def equation(
        self, variable: Variable, start: Floats, observations: int, pairs: Sequence[tuple[int, int]] = ()
    ) -> Equation:
        """All the other features, or if they are too many for its `observations`, the clearly correlated ones."""
        own, seen, always = self.places[variable.name], np.flatnonzero(variable.codes >= 0), 1 + len(self.given)
        room = max(min(observations // _ROWS_TO_A_PREDICTOR, _MOST_PREDICTORS), 1)
        others = np.r_[always : own.start, own.stop : self.size]
        if len(others) > room:
            target = np.zeros((len(own), start.shape[1]))
            target[:, seen] = standardised(start[own][:, seen], np.ones(len(seen)))
            lengths = np.sqrt(np.vecdot(start, start) / start.shape[1] / observations) * len(seen) + 1e-9
            strength = (np.abs(target @ start.T).max(axis=0) / lengths)[others]
            best = np.argsort(-strength, kind="stable")[:room]
            others = others[best[strength[best] > math.sqrt(2 * math.log(len(others)))]]
        products = np.array(pairs[: room - len(others)], int).reshape(-1, 2).T
        return Equation(np.append(np.arange(always), others), products)


def interactions(
    layout: Layout, name: str, partners: Mapping[str, Sequence[str]], response: int
) -> list[tuple[int, int]]:
    """The products of features on which a column depends if the formula has interactions (Tilling et al. 2016).

    They are those of the first `response` given features with its partners, and the interactions among the others.
    """
    places = layout.places
    pairs = [pair for other in partners.get(name, ()) for pair in product(range(1, 1 + response), places[other])]
    for first, second in combinations([other for other in partners if other != name], 2):
        if second in partners[first] and len(pairs) < _MOST_PREDICTORS:
            pairs += product(places[first], places[second])
    return pairs


def run_chains(
    layout: Layout,
    partners: Mapping[str, Sequence[str]],
    response: int,
    counts: Floats,
    chains: int,
    random: np.random.Generator,
) -> dict[str, Ints]:
    """For each incomplete variable, the codes (chains, gaps) that the chains end with. `counts` are frequencies."""
    start, gaps = layout.state(), {one.name: np.flatnonzero(one.codes < 0) for one in layout.variables}
    incomplete = sorted((one for one in layout.variables if len(gaps[one.name])), key=lambda one: len(gaps[one.name]))
    seen = {one.name: np.flatnonzero(one.codes >= 0) for one in incomplete}
    equations = [
        layout.equation(
            one, start, round(counts[seen[one.name]].sum()), interactions(layout, one.name, partners, response)
        )
        for one in incomplete
    ]
    drawn = {one.name: np.empty((chains, len(gaps[one.name])), int) for one in incomplete}
    sweeps = 1
    if len(incomplete) > 1:
        sweeps = _MORE_SWEEPS if 2 * len(gaps[incomplete[-2].name]) > len(counts) else _SWEEPS
    widest = max((len(equation.features) for equation in equations), default=1)
    repeated = bool((counts != 1).any())
    for chunk in chunks(0, chains, _CELLS_AT_ONCE / (widest * len(counts))):
        state, fits = np.repeat(start[None], len(chunk), axis=0), dict[str, Matching | Logits]()
        for one in incomplete:
            rows = gaps[one.name]
            layout.put(state, one, rows, random.choice(one.codes[seen[one.name]], (len(chunk), len(rows))))
        for _, (one, equation) in product(range(sweeps), zip(incomplete, equations, strict=True)):
            z, rows, known = equation.predictors(state), gaps[one.name], seen[one.name]
            weights = random.standard_gamma(counts[known] if repeated else 1.0, (len(chunk), len(known)))
            fits[one.name] = one.fit(z.take(known, axis=2), one.codes[known][None], weights, fits.get(one.name))
            codes = fits[one.name].draw(z.take(rows, axis=2), random.random((len(chunk), len(rows))))
            layout.put(state, one, rows, codes)
            drawn[one.name][chunk.start : chunk.stop] = codes
    return drawn
