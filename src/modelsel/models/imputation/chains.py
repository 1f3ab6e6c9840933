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
from modelsel.models.imputation.outcome import OutcomeModel
from modelsel.models.imputation.variables import Variable, standardised
from modelsel.threads import chunks

_COMPATIBLE_SWEEPS, _PROPOSALS = 7, 4
_ROWS_TO_A_TERM = 5  # or events, without which the response's own model is too unsteady to impute from
_SWEEPS, _MORE_SWEEPS = 5, 15  # The second is for a column with more gaps than values.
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


class _Step(NamedTuple):
    variable: Variable
    gaps: Ints
    seen: Ints
    equation: Equation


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


class Chains:
    """`partners` are the columns with which each interacts. The first `response` given features are the response's.

    With an `outcome` model, the last sweeps draw from the distributions that it implies. `counts` are frequencies.
    """

    def __init__(
        self,
        layout: Layout,
        partners: Mapping[str, Sequence[str]],
        response: int,
        counts: Floats,
        outcome: OutcomeModel | None,
    ) -> None:
        self._layout, self._start, self._counts, self._outcome = layout, layout.state(), counts, outcome
        self._steps = []
        for one in sorted(
            (one for one in layout.variables if one.codes.min() < 0), key=lambda one: np.sum(one.codes < 0)
        ):
            seen, pairs = np.flatnonzero(one.codes >= 0), interactions(layout, one.name, partners, response)
            equation = layout.equation(one, self._start, round(counts[seen].sum()), pairs)
            self._steps.append(_Step(one, np.flatnonzero(one.codes < 0), seen, equation))
        terms = np.r_[0, 1 + len(layout.given) : layout.size]
        self._terms = Equation(terms, np.array(interactions(layout, "", partners, 0), int).reshape(-1, 2).T)
        self._response = response
        size = len(terms) + self._terms.products.shape[1]
        events = counts @ outcome.y if outcome and outcome.risk_sets else counts.sum()
        if size > min(events / _ROWS_TO_A_TERM, _MOST_PREDICTORS):
            self._outcome = None

    def run(self, chains: int, random: np.random.Generator) -> dict[str, Ints]:
        """For each incomplete variable, the codes (chains, gaps) that the chains end with."""
        steps, rows = self._steps, len(self._counts)
        drawn = {step.variable.name: np.empty((chains, len(step.gaps)), int) for step in steps}
        sweeps = 1
        if len(steps) > 1:
            sweeps = _MORE_SWEEPS if 2 * len(steps[-2].gaps) > rows else _SWEEPS
        widest = max((len(step.equation.features) for step in steps), default=1)
        for chunk in chunks(0, chains, _CELLS_AT_ONCE / (widest * rows)):
            state = np.repeat(self._start[None], len(chunk), axis=0)
            codes = {name: own[chunk.start : chunk.stop] for name, own in drawn.items()}
            for one, gaps, seen, _ in steps:
                self._layout.put(state, one, gaps, random.choice(one.codes[seen], (len(chunk), len(gaps))))
            self._sweep(state, codes, (sweeps + 1) // 2 if self._outcome else sweeps, random)
            if self._outcome and steps:
                self._sweep_compatibly(self._outcome, state, codes, random)
        return drawn

    def _weights(self, rows: Ints | slice, chains: int, random: np.random.Generator) -> Floats:
        """(chains, rows): a Bayesian bootstrap."""
        counts = self._counts[rows]
        if (counts == 1).all():
            return random.standard_exponential((chains, len(counts)))
        return random.standard_gamma(counts, (chains, len(counts)))

    def _sweep(self, state: Floats, codes: Mapping[str, Ints], sweeps: int, random: np.random.Generator) -> None:
        """Draw each variable given all the others and the response, from a fit to the rows that have it."""
        fits = dict[str, Matching | Logits]()
        for _, (one, gaps, seen, equation) in product(range(sweeps), self._steps):
            z, weights = equation.predictors(state), self._weights(seen, len(state), random)
            fits[one.name] = one.fit(z.take(seen, axis=2), one.codes[seen][None], weights, fits.get(one.name))
            codes[one.name][:] = fits[one.name].draw(z.take(gaps, axis=2), random.random((len(state), len(gaps))))
            self._layout.put(state, one, gaps, codes[one.name])

    def _sweep_compatibly(
        self, outcome: OutcomeModel, state: Floats, codes: Mapping[str, Ints], random: np.random.Generator
    ) -> None:
        """Each gap keeps its value or takes a proposal, which leaves its posterior distribution as it is."""
        chains, every, fits, fitted = len(state), slice(None), dict[str, Matching | Logits](), None
        for _ in range(_COMPATIBLE_SWEEPS):
            fitted = outcome.fit(self._terms.predictors(state), self._weights(every, chains, random), fitted)
            for one, gaps, _, equation in self._steps:
                features = equation.features
                z = state.take(features[(features == 0) | (features > self._response)], axis=1)
                current = np.repeat(one.codes[None], chains, axis=0)
                current[:, gaps] = codes[one.name]
                fits[one.name] = one.fit(z, current, self._weights(every, chains, random), fits.get(one.name))
                uniform = random.random((chains, len(gaps) * _PROPOSALS))
                proposed = fits[one.name].draw(z.take(np.tile(gaps, _PROPOSALS), axis=2), uniform)
                candidates = np.hstack([codes[one.name], proposed]).reshape(chains, -1, len(gaps))
                etas = self._contributions(state, fitted.beta, one, gaps, candidates)
                etas += fitted.eta[:, None, gaps] - etas[:, :1]
                taken = outcome.choose(fitted, gaps, etas, random)
                codes[one.name][:] = np.take_along_axis(candidates, taken, axis=1)[:, 0]
                fitted.eta[:, gaps] = np.take_along_axis(etas, taken, axis=1)[:, 0]
                self._layout.put(state, one, gaps, codes[one.name])

    def _contributions(self, state: Floats, beta: Floats, variable: Variable, gaps: Ints, candidates: Ints) -> Floats:
        """What each of the `candidates` (chains, any, gaps) would add to the response's linear predictor."""
        (terms, products), total = self._terms, np.zeros(candidates.shape)
        for place, feature in zip(self._layout.places[variable.name], variable.features, strict=True):
            slope = beta[:, np.searchsorted(terms, place), None]
            for side, pair in np.argwhere(products == place):
                slope = slope + beta[:, len(terms) + pair, None] * state[:, products[1 - side, pair], gaps]
            total += slope[:, None] * feature[candidates]
        return total
