"""What `compare` knows of each model, and the check that their likelihoods are of the same data."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from modelsel.arrays import Floats
from modelsel.errors import DataError

# The kinds of likelihood. Two of different kinds are not on one scale.
DENSITY = "a density"
PROBABILITY = "a probability"
CENSORED = "the full likelihood of survival times"
PARTIAL = "a partial likelihood"
RESTRICTED = "a restricted likelihood (REML)"


class Observations(NamedTuple):
    """The data that a likelihood is of.

    Attributes
    ----------
    y, trials, repeats : each row's response, its binomial trials or 1, and its frequency.
    multipliers : what multiplies each row's log-likelihood. Gaussian weights do not: they are a model of the variance.
    labels : the rows' index, if they have one.
    censoring : for survival times, what `censoring_of` gives.
    levels : whether `y` only numbers categories, which another fit may number in another order.
    reordered : whether the fit has lost the order of the table's rows.
    """

    response: str
    y: Floats
    trials: Floats
    repeats: Floats
    multipliers: Floats
    labels: pd.Index | None = None
    censoring: Floats = np.empty(0)
    levels: bool = False
    reordered: bool = False

    @property
    def counts(self) -> Floats:
        return self.trials * self.repeats

    @property
    def n(self) -> int:
        """The observations, or of survival times the events."""
        return round(self.counts @ self.censoring[0] if len(self.censoring) else self.counts.sum())

    def in_order_of_time(self) -> "Observations":
        """Survival times in an order that depends only on their values."""
        rows = np.lexsort([self.multipliers, *self.censoring, self.y])
        parts = (part[rows] for part in (self.y, self.trials, self.repeats, self.multipliers))
        y, trials, repeats, multipliers = parts
        return Observations(self.response, y, trials, repeats, multipliers, None, self.censoring[:, rows])


class Candidate(NamedTuple):
    """One model of a comparison. Beyond ℓ, k and n, what its fit does not tell is empty.

    Attributes
    ----------
    likelihood : its kind, such as `DENSITY`.
    columns : the columns with a free coefficient. With `link` they tell whether one model is nested in another.
    pearson : Pearson's statistic and its degrees of freedom, for Poisson counts or binomial ones of several trials.
    random : its random effects, and their pairs that are correlated.
    """

    name: str
    loglik: float
    k: float
    n: int
    data: Observations | None = None
    likelihood: str = ""
    family: str = ""
    link: str = ""
    columns: frozenset[object] = frozenset()
    pearson: tuple[float, float] | None = None
    notes: tuple[str, ...] = ()
    score: float = np.nan
    random: frozenset[object] = frozenset()

    @property
    def partial(self) -> bool:
        """Whether its likelihood is Cox's, whose n is the number of events."""
        return self.likelihood.startswith(PARTIAL)


def censoring_of(times: Floats, events: Any, starts: Any, strata: Any) -> Floats:
    """(3, rows): 1 for an event, the time of entry, and the stratum. It is empty without `events`.

    A stratum is known by its mean time, since each library labels strata in its own way.
    """
    if events is None:
        return np.empty(0)
    codes = np.zeros(len(times), int) if strata is None else pd.factorize(np.asarray(strata))[0]
    means = np.bincount(codes, times) / np.bincount(codes)
    return np.array([events, np.zeros(len(times)) if starts is None else starts, means[codes]], float)


def partial_likelihood(data: Observations, ties: str) -> str:
    """The kind of a Cox model's likelihood. Its rule for `ties` matters only if a stratum has tied events."""
    events = data.censoring[0] > 0
    distinct = np.unique(data.y[events] + 1j * data.censoring[2, events])
    return f"{PARTIAL} with {ties.capitalize()}'s ties" if len(distinct) < data.n else PARTIAL


def require_comparable(candidates: Sequence[Candidate]) -> None:
    """Refuse models whose likelihoods are not of the same data, or not of one kind, as far as their fits tell."""
    checks = (
        (_different_data, [candidate for candidate in candidates if candidate.data is not None]),
        (_different_kinds, [candidate for candidate in candidates if candidate.likelihood]),
        (_different_sizes, candidates),
    )
    for difference, known in checks:
        for other in known[1:]:
            if cause := difference(known[0], other):
                raise DataError(f"{known[0].name!r} and {other.name!r} cannot be compared: {cause}.")


def _different_data(first: Candidate, other: Candidate) -> str:
    a, b = first.data, other.data
    assert a is not None and b is not None
    if len(a.y) != len(b.y) or (a.labels is not None and b.labels is not None and not a.labels.equals(b.labels)):
        return f"they were fitted to different rows ({len(a.y):,} and {len(b.y):,}). Fit both to the same rows"
    if a.censoring.shape != b.censoring.shape:
        return "only one of them allows for censoring"
    if a.reordered or b.reordered:
        a, b = a.in_order_of_time(), b.in_order_of_time()
    if not (_same(pd.factorize(a.y)[0], pd.factorize(b.y)[0]) if a.levels or b.levels else _same(a.y, b.y)):
        return f"their responses differ ({a.response} and {b.response}), and so do their likelihoods' scales"
    if not (_same(a.counts, b.counts) and _same(a.trials[a.y % 1 > 0], b.trials[a.y % 1 > 0])):
        return "they count the rows differently. Give both the same trials and frequencies"
    if not _same(a.censoring, b.censoring):
        return "their events, strata or times of entry differ, and so do their likelihoods' scales"
    if not _same(a.multipliers, b.multipliers):
        return (
            "their weights differ. Outside the Gaussian family a weight multiplies its row's log-likelihood, "
            "so both must have the same"
        )
    return ""


def _different_kinds(first: Candidate, other: Candidate) -> str:
    kinds = {first.likelihood, other.likelihood}
    if kinds == {RESTRICTED} and first.columns != other.columns:
        return "they were fitted by REML, and their fixed effects differ. Fit both with reml=False"
    if len(kinds) == 1:
        return ""
    cause = f"one's likelihood is {first.likelihood} and the other's {other.likelihood}"
    if first.partial and other.partial:
        return f"{cause}. Fit both with ties='efron'"
    return f"{cause}. Fit with reml=False" if RESTRICTED in kinds else cause


def _different_sizes(first: Candidate, other: Candidate) -> str:
    if first.n == other.n:
        return ""
    counted = ", which for a Cox model counts events" if first.partial or other.partial else ""
    return f"their n{counted}{',' if counted else ''} is {first.n:,} and {other.n:,}. Fit both to the same rows"


def _same(a: Floats, b: Floats) -> bool:
    return bool(np.allclose(a, b, rtol=1e-12, atol=0))
