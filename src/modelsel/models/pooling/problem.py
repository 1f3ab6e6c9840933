"""The `Problem` of a table that has several completed copies.

Its deviance is −2ℓ on a scale on which differences are Meng and Rubin's pooled likelihood ratios. That statistic takes
all the parameters that it tests to lack the same share of their information. Against the full model or the smallest,
a term with many gaps would then be discounted as little as the average term. So models are compared with a
`reference` that has the clear effects, through the model that has the terms of both. The models that compete differ
from it by a term or two, and each of those is discounted for its own gaps.
"""

import copy
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
from scipy import special

from modelsel.arrays import Flags, Floats, Ints
from modelsel.errors import OptionError
from modelsel.models.folding import Resolution
from modelsel.models.interface import Derivatives
from modelsel.models.pooling.fitting import fit_pooled
from modelsel.models.pooling.rules import Deviances, likelihood_ratio
from modelsel.models.pooling.stacking import stack
from modelsel.models.problem import DesignEffects, Fits, Problem
from modelsel.models.space import Space
from modelsel.models.survey_design import Survey
from modelsel.threads import lazy

_LEVEL = 0.05  # of the test by which a term enters the reference, unless the terms are many
_ROWS_TO_A_PARAMETER = 3  # in the reference
_RIDGE = 1e-9
_MOST_REMEMBERED = 10**5  # models


def require_one_table(problem: Problem, subject: str, remedy: str) -> None:
    """Refuse a `subject` that has no sound meaning over several imputations."""
    if len(problem.completed) > 1:
        raise OptionError(f"{subject} cannot be pooled over imputations. {remedy}")


def _of_first(name: str) -> Any:
    """A property or method that every completed table has alike, as the first one's."""
    return property(lambda pooled: getattr(pooled.parts[0], name))


@dataclass(frozen=True, eq=False)
class PooledProblem(Problem):
    """One data set, known through its `parts`: a problem for each imputation, all on one working basis.

    Its own arrays are the first part's. Covariances and derivatives have any dispersion in them.
    """

    parts: tuple[Problem, ...]
    space: Space
    x: Floats
    y: Floats
    weights: Floats
    counts: Floats
    offset: Floats
    folds: Ints | None
    survey: Survey | None = None
    known_reference: Flags | None = None
    _remembered: dict[bytes, tuple[float, float, int]] = field(default_factory=dict, init=False)

    @classmethod
    def of(cls, problems: Iterable[Problem], reference: Flags | None = None) -> Self:
        parts = tuple(problems)
        one = parts[0]
        return cls(
            parts, one.space, one.x, one.y, one.weights, one.counts, one.offset, one.folds, one.survey, reference
        )

    @property
    def completed(self) -> tuple[Problem, ...]:
        return self.parts

    @lazy
    def _stacked(self) -> Problem:
        return stack(self.parts)

    def stacked(self) -> Problem:
        return self._stacked

    # What the imputations share

    description = _of_first("description")
    abilities = _of_first("abilities")
    columns = _of_first("columns")
    equations = _of_first("equations")
    shifts = _of_first("shifts")
    most_rank = _of_first("most_rank")
    dispersions = _of_first("dispersions")
    nobs = _of_first("nobs")
    units = _of_first("units")
    events = _of_first("events")
    clusters = _of_first("clusters")
    categorical = _of_first("categorical")
    levels = _of_first("levels")
    continuous = _of_first("continuous")
    discrete = _of_first("discrete")
    partial_likelihood = _of_first("partial_likelihood")
    may_be_overdispersed = _of_first("may_be_overdispersed")
    dispersion_from_full_model = _of_first("dispersion_from_full_model")
    uncensored = _of_first("uncensored")
    few_groups = _of_first("few_groups")
    divergence = _of_first("divergence")

    def at_boundary(self, mask: Flags) -> tuple[str, ...]:
        return tuple(dict.fromkeys(name for part in self.parts for name in part.at_boundary(mask)))

    def added_ranks(self, masks: Flags, sets: Ints | None = None) -> Ints:
        if self.independent:
            return masks * self.space.widths
        return np.min([part.added_ranks(masks) for part in self.parts], axis=0)

    @lazy
    def independent(self) -> bool:
        return all(part.independent for part in self.parts) and not self.wide

    def fit_work(self, rank: float) -> float:
        return len(self.parts) * (1.5 * self.parts[0].fit_work(rank) + 100 * rank**2 + 20 * self.parameters)

    def step_work(self, rank: float) -> float:
        return len(self.parts) * (self.parts[0].step_work(rank) + 2e6)

    # The pooled likelihood

    def loglik(self, deviance: Floats) -> Floats:
        own = np.exp(deviance / self.total) if self.parts[0].scaled else deviance
        return np.mean([part.loglik(own) for part in self.parts], axis=0)

    @lazy
    def reference(self) -> Flags:
        """(terms,): those that stand out in the full model, and then those that forward steps add."""
        if self.known_reference is not None:
            return self.known_reference
        space, room = self.space, self.nobs[0] / _ROWS_TO_A_PARAMETER
        model, level = space.smallest(1), min(_LEVEL, 0.5 / len(space))
        if self.parameters < room and len(space) > 1:
            full = fit_pooled(self.parts, np.ones_like(model), wald=True).fits
            model |= (full.df > 0) & (special.chdtrc(full.df, full.wald) < level)
            model |= space.needed(model)
        while not model.all() and model[0] @ space.widths < room:
            larger = model | (np.flatnonzero(~model[0])[:, None] == np.arange(len(space)))
            larger |= space.needed(larger)
            now, then = self._deviances(model), self._deviances(larger)
            bars = special.chdtri(np.maximum(then.rank - now.rank, 1), level)
            gains = np.nan_to_num(likelihood_ratio(now, then, len(self.parts)) - bars, nan=-1)
            if gains.max() <= 0:
                break
            model = larger[[gains.argmax()]]
        return model[0]

    def _deviances(self, masks: Flags) -> Deviances:
        """Those of any models, which are fitted unless they are remembered."""
        keys, known = [mask.tobytes() for mask in np.packbits(masks, axis=1)], self._remembered
        found = {key: own for key in keys if (own := known.get(key))}
        if new := {key: place for place, key in enumerate(keys) if key not in found}:
            unknown = masks[list(new.values())]
            found |= self._remember(unknown, fit_pooled(self.parts, unknown).deviances)
        own_deviance, excess, rank = np.array([found[key] for key in keys]).reshape(-1, 3).T
        return Deviances(own_deviance, excess, rank.astype(np.int64))

    def _remember(self, masks: Flags, deviances: Deviances) -> dict[bytes, tuple[float, float, int]]:
        keys = (mask.tobytes() for mask in np.packbits(masks, axis=1))
        new = dict(zip(keys, zip(*(part.tolist() for part in deviances), strict=True), strict=True))
        if len(self._remembered) > _MOST_REMEMBERED:
            self._remembered.clear()
        self._remembered.update(new)
        return new

    def fit(self, masks: Flags, sets: Ints | None = None, *, wald: bool = False, covariance: bool = False) -> Fits:
        fits, own = fit_pooled(self.parts, masks, wald=wald, covariance=covariance)
        self._remember(masks, own)
        return fits._replace(deviance=self._pooled(masks, own))

    def _pooled(self, masks: Flags, own: Deviances) -> Floats:
        """The pooled deviances of models, from their `own` mean ones."""
        base, joint, m = self._deviances(self.reference[None]), self._deviances(masks | self.reference), len(self.parts)
        pooled = base.own - likelihood_ratio(base, joint, m) + likelihood_ratio(own, joint, m)
        return np.where(np.isfinite(pooled), pooled, own.own + own.excess)

    @property
    def failed_masks(self) -> Flags:
        return np.unique(np.concatenate([part.failed_masks for part in self.parts]), axis=0)

    def with_tolerance(self, factor: float) -> Self:
        return self.of((part.with_tolerance(factor) for part in self.parts), self.reference)

    def finite_coefficients(self, fits: Fits, sets: Ints | None = None) -> Floats:
        coefficients = fits.coefficients.copy()
        if fits.separated.any():
            masks = (fits.df[fits.separated] > 0) | self.space.smallest(1)
            first = np.zeros(len(masks), np.int64)
            each = [part.finite_coefficients(part.fit(masks), first) for part in self.parts]
            coefficients[fits.separated] = np.mean(each, axis=0)
        return coefficients

    @lazy
    def _dispersion(self) -> float:
        """That of a Gaussian or Gamma response about the full model, or if that is too large, about the reference."""
        if not self.parts[0].scaled:
            return 1.0
        mask = self.reference[None] | (2 * self.parameters < self.n)
        return max(float(np.mean([part.pearson_scale(part.fit(mask))[0] for part in self.parts])), 1e-20)

    def information(self, b: int, coefficients: Floats, places: Ints, alpha: float = 0.0) -> Floats:
        first, values = np.zeros(1, np.int64), coefficients[places][None]
        return self.derivatives(first, places, values, np.array([alpha]), loglik=False).information[0]

    def derivatives(
        self, sets: Ints, places: Ints, values: Floats, alpha: Floats, *, loglik: bool = True
    ) -> Derivatives:
        """With `loglik` they are the means over the imputations, and so agree with each other.

        Without it they lack the missing information, which the spread of the imputations' scores measures. The inverse
        of the information is then Rubin's total variance.
        """
        m, scores = len(self.parts), []
        mean, information = np.zeros(len(sets)), np.zeros((len(sets), len(places), len(places)))
        for part in self.parts:
            own = part.derivatives(sets, places, values, alpha, loglik=loglik)
            mean += own.loglik / (m * self._dispersion)
            information += own.information / (m * self._dispersion)
            scores.append(own.gradient / self._dispersion)
        gradient = np.mean(scores, axis=0)
        if loglik or not np.isfinite(information).all():
            return Derivatives(mean, gradient, information)
        spread = np.moveaxis(scores - gradient, 0, 2) * np.sqrt((1 + 1 / m) / (m - 1))
        steps = np.linalg.solve(information + _RIDGE * self.total * np.eye(len(places)), spread)
        lost = spread @ np.linalg.inv(np.eye(m) + spread.mT @ steps)
        return Derivatives(
            mean, gradient - (lost @ (steps.mT @ gradient[..., None]))[..., 0], information - lost @ spread.mT
        )

    def profile_deviance(self, row: Floats) -> Callable[[float], float]:
        """The mean of the imputations' profiles, moved to meet the pooled deviance at the full model."""
        every, profiles = self.full_model, [part.profile_deviance(row) for part in self.parts]
        shift = self.fit(every).deviance[0] - self._deviances(every).own[0]
        return lambda value: shift + self.parts[0].as_deviance(np.array([one(value) for one in profiles])).mean()

    def design_effects(self, b: int) -> DesignEffects | None:
        """The means over the imputations. The pooled likelihood has the dispersion in it already."""
        return self._design_effects

    @lazy
    def _design_effects(self) -> DesignEffects | None:
        each = [effects for part in self.parts if (effects := part.design_effects(0))]
        if not each:
            return None
        scale, df, forced, _ = zip(*each, strict=True)
        return DesignEffects(np.mean(scale, axis=0), np.median(df, axis=0), np.mean(forced, axis=0))

    def row_scores(self, b: int, coefficients: Floats, places: Ints, alpha: float = 0.0) -> Floats:
        """The mean over the imputations, which is the score of what was observed of each row (Louis 1982)."""
        each = [part.row_scores(b, coefficients, places, alpha) for part in self.parts]
        return np.mean(each, axis=0) / self._dispersion

    def least_drops(self, b: int, chi_squared: Floats, inflation: Floats) -> Floats | None:
        each = [drops for part in self.parts if (drops := part.least_drops(b, chi_squared, inflation)) is not None]
        return np.mean(each, axis=0) if each else None

    def pearson_scale(self, fits: Fits) -> Floats:
        if self.parts[0].scaled:
            return np.ones(1)
        mask = (fits.df > 0) | self.space.smallest(1)
        return np.mean([part.pearson_scale(part.fit(mask)) for part in self.parts], axis=0)

    @lazy
    def _inflation(self) -> float:
        return float(np.median([part.overdispersion() for part in self.parts]))

    def overdispersion(self) -> float:
        return self._inflation

    # Other data sets

    def with_weights(self, weights: Floats) -> Self:
        return self.of(part.with_weights(weights) for part in self.parts)

    def with_folds(self, resolution: Resolution, folds: int | Sequence[Any], seed: int) -> Self:
        parts = [part.with_folds(resolution, folds, seed) for part in self.parts]
        if not all(np.array_equal(part.folds, parts[0].folds) for part in parts):  # type: ignore[arg-type]
            raise OptionError("Cross-validation needs the same counts of successes in every completed table.")
        return self.of(parts)

    def k_fold(self, b: int, masks: Flags) -> Floats:
        return self._discounted(masks, [part.k_fold(b, masks) for part in self.parts])

    def leave_one_out(self, b: int, masks: Flags) -> Floats:
        return self._discounted(masks, [part.leave_one_out(b, masks) for part in self.parts])

    def _discounted(self, masks: Flags, held_out: Sequence[Floats]) -> Floats:
        """The mean held-out deviance, less the gain that comes only from imputing those rows with their response."""
        own = self._deviances(masks)
        with np.errstate(invalid="ignore"):
            mean, shift = np.mean(held_out, axis=0), np.nan_to_num(self._pooled(masks, own) - own.own) / self.total
        return mean * np.exp(shift) if self.parts[0].scaled else mean + shift

    def takeuchi_penalty(self, b: int, masks: Flags) -> Floats:
        return np.mean([part.takeuchi_penalty(b, masks) for part in self.parts], axis=0)

    def conditional_penalty(self, b: int, masks: Flags) -> Floats:
        return np.mean([part.conditional_penalty(b, masks) for part in self.parts], axis=0)

    def resample(self, sampling: str, random: np.random.Generator, *, whole_rows: bool = False) -> tuple[Self, Self]:
        """The same rows of every imputation. They are not imputed afresh."""
        streams = [*(copy.deepcopy(random) for _ in self.parts[1:]), random]
        pairs = [
            part.resample(sampling, own, whole_rows=whole_rows) for part, own in zip(self.parts, streams, strict=True)
        ]
        return self.of(pair[0] for pair in pairs), self.of(pair[1] for pair in pairs)

    def with_traces(self, rows: Self) -> Self:
        return self.of(part.with_traces(own) for part, own in zip(self.parts, rows.parts, strict=True))

    def simulate(self, coefficients: Floats, dispersion: float, streams: Sequence[np.random.Generator]) -> Self:
        raise OptionError("Responses cannot be simulated for several imputations at once. Give one completed table.")
