"""The weights and estimates of the models of any class, from nothing but `Problem.fit`."""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import special

from modelsel.arrays import Flags, Floats
from modelsel.averaging.search.chains import LockstepChains, ModelChains
from modelsel.averaging.search.mixture import Mixture
from modelsel.averaging.search.model_weights import KEPT_MODELS, ModelWeights, Moments, from_list
from modelsel.averaging.search.screening import may_screen, weigh_by_screening
from modelsel.display.progress import Progress
from modelsel.errors import DataError, OptionError
from modelsel.kernels.summing import NEGLIGIBLE
from modelsel.kernels.weighting import Weighting
from modelsel.models.covariances import fit_with_covariances
from modelsel.models.criteria import InformationCriterion
from modelsel.models.fits import legal
from modelsel.models.problem import Fits, Problem
from modelsel.models.scoring import scoring
from modelsel.threads import Pool, chunks, lazy

_MOST_MODELS = 2**22  # whose masks are listed


@dataclass(frozen=True, eq=False)
class Weigher:
    """Gives each model of a single data set its weight. `prior` names a prior on the coefficients, if there is one."""

    problem: Problem
    weighting: Weighting
    prior: str = ""
    surcharges: Floats | None = None  # (terms,), as in `Scoring`

    @classmethod
    def by_criterion(
        cls, problem: Problem, criterion: InformationCriterion, dispersion: Floats, by_size: Floats
    ) -> Self:
        """`by_size` is a model's log prior, by its number of terms."""
        logged, scales, penalties, surcharges = scoring(problem, [criterion], dispersion)
        weighting = Weighting(
            logged=bool(logged[0]),
            scale=float(scales[0, 0]),
            shift=0.0,
            by_rank=-penalties[0, 0] / 2,
            by_size=by_size,
            shrinkage=1.0,
            bayesian=False,
            total=problem.total,  # A Gaussian response has been given unit variance.
            inflation=float(dispersion[0]) if criterion.measure == "quasi" else 1.0,
            information=np.nan,
            table=np.empty((3, 0, 0)),
            spacing=1.0,
        )
        return cls(problem, weighting, surcharges=None if surcharges is None else surcharges[0, 0])

    def under_prior(self, name: str, g: float) -> Self:
        """A weigher by the likelihood alone, with a g-prior on all but the baseline parameters.

        A drop z in deviance on d degrees of freedom has the Bayes factor (1 + g)^(−d/2)·exp(z·g/(2(1 + g)))
        (Held, Sabanés Bové and Gravestock 2015).
        """
        flat, shrinkage = self.weighting, g / (1 + g)
        by_rank = flat.by_rank - np.arange(len(flat.by_rank)) / 2 * math.log1p(g)
        weighting = flat._replace(scale=shrinkage, by_rank=by_rank, shrinkage=shrinkage, bayesian=True)
        return replace(self, weighting=weighting, prior=name)

    def log_weights(self, masks: Flags) -> Floats:
        """Up to a constant, and good to about four digits."""
        return self.log_weights_of(masks, self._loose.fit(masks))

    @lazy
    def _loose(self) -> Problem:
        """One for all the calls, since a pooled problem remembers its fits."""
        return self.problem.with_tolerance(1000)

    def log_weights_of(self, masks: Flags, fits: Fits) -> Floats:
        """From the models' fits, with their Wald statistics."""
        weighting = self.weighting
        return (
            weighting.by_size[masks.sum(axis=1)] - (weighting.scale * fits.deviance + self.penalties(masks, fits)) / 2
        )

    def penalties(self, masks: Flags, fits: Fits) -> Floats:
        """What a criterion charges these models."""
        by_rank = -2 * self.weighting.by_rank[fits.rank]
        return by_rank if self.surcharges is None else by_rank + masks @ self.surcharges

    def mixture(self, masks: Flags, weights: Floats) -> tuple[Mixture, Fits]:
        """Each model's estimates and covariance: posterior ones under a prior, and Firth's under separation."""
        # The looser tolerance still gives weights to 6 digits and standard errors to 3 or 4.
        problem = self.problem.with_tolerance(100)
        fits, beta, groups = fit_with_covariances(problem, masks, np.zeros(len(masks), np.int64))
        mixture = Mixture(weights, beta, tuple(groups), np.zeros(len(masks)))
        if self.weighting.bayesian:
            _shrink(
                mixture,
                problem.parameters - len(problem.equations) * (problem.x.shape[1] - 1),
                self.weighting.shrinkage,
            )
        return mixture, fits

    def enumeration_work(self, models: int) -> float:
        """About how much work `weigh_all` takes, in the kernels' units; infinite if it cannot list so many models."""
        return models * self.problem.fit_work(self.problem.space.typical_columns) if models <= _MOST_MODELS else np.inf

    @property
    def few_models(self) -> int:
        """So many models are all fitted in about the time that screening them would take."""
        return 512

    def screen(self, models: int, top: int) -> ModelWeights | None:
        """By `weigh_by_screening`, unless there are Bayes factors to give, which need even the least weights."""
        if self.weighting.bayesian or not may_screen(self.problem, models, self.few_models):
            return None
        return weigh_by_screening(self.problem, self._legal_models(), top, self.log_weights_of, self._weigh)

    def _legal_models(self) -> Flags:
        every = self.problem.space.models(np.inf)
        assert every is not None
        return every[legal(self.problem, every, np.zeros(len(every), np.int64))]

    def weigh_all(self, top: int, models: int, pool: Pool, progress: Progress) -> ModelWeights:
        """Fit each of about this many `models` once. If they are few, their estimates are kept."""
        masks = self._legal_models()
        if len(masks) <= KEPT_MODELS:
            log_weights, mixture, separated = self._weigh(masks)
            found, kept = _from_log_weights(masks, log_weights, top), mixture.weights > NEGLIGIBLE
            fitted = mixture.take(kept), separated[kept]
            return found._replace(masks=masks[kept], weights=mixture.weights[kept], fitted=fitted)

        def run(chunk: range) -> tuple[Floats, Moments]:
            log_weights, mixture, separated = self._weigh(masks[chunk])
            first, second = mixture.moments(mixture.weights * ~separated)
            return log_weights, Moments(first, second, float(mixture.weights @ separated))

        logs, parts = [], []
        for own, part in pool.map(run, chunks(0, len(masks), KEPT_MODELS)):
            logs.append(own)
            parts.append(part)
            progress.reach(sum(map(len, logs)) / len(masks))
        found = _from_log_weights(masks, np.concatenate(logs), top)
        shares = special.softmax([special.logsumexp(own) for own in logs])
        first, second, separated_weight = (np.tensordot(shares, values, 1) for values in zip(*parts, strict=True))
        return found._replace(moments=Moments(first, second, float(separated_weight)))

    def _weigh(self, masks: Flags) -> tuple[Floats, Mixture, Flags]:
        """The models' log weights; their estimates, weighted among themselves; and which are separated."""
        mixture, fits = self.mixture(masks, np.zeros(len(masks)))
        log_weights = self.log_weights_of(masks, fits)
        if log_weights.max() > -np.inf:
            mixture.weights[:] = special.softmax(log_weights)
        return log_weights, mixture, fits.separated

    def chains(
        self, starts: Flags, leaps: Flags, random: np.random.Generator, pool: Pool, progress: Progress
    ) -> ModelChains:
        """Chains that take turns at the `starts`, and may flip all the terms of one of the `leaps` at once."""
        starts = np.resize(starts, (LockstepChains.count, starts.shape[1]))
        return LockstepChains(self.problem, self.log_weights, starts, leaps, random, progress)

    def stack(self, seed: int, budget: float, top: int, pool: Pool) -> ModelWeights:
        """The weights whose averaged held-out predictions have the least deviance."""
        raise OptionError(
            f"by='stacking' is for generalised linear models, and not for {self.problem.description.title}. "
            "To predict, use by='aicc' or by='bayes'."
        )


def _from_log_weights(masks: Flags, log_weights: Floats, top: int) -> ModelWeights:
    eligible = log_weights > -np.inf
    if not eligible.any():
        raise DataError("No model could be fitted to these data.")
    found = from_list("exhaustive", masks[eligible], special.softmax(log_weights[eligible]), top, exact=True)
    return found._replace(models=int(eligible.sum()), inclusion=np.minimum(found.inclusion, 1))


def _shrink(mixture: Mixture, baseline: int, shrinkage: float) -> None:
    """Make the estimates posterior ones. The prior is flat on the first `baseline` parameters, given the others."""
    for places, columns, covariance in mixture.groups:
        beta, cross = mixture.beta[places[:, None], columns], covariance[:, baseline:, :baseline]
        slopes = np.linalg.solve(covariance[:, baseline:, baseline:], cross).mT
        level = beta[:, :baseline] - (slopes @ beta[:, baseline:, None])[:, :, 0]
        flat = covariance[:, :baseline, :baseline] - slopes @ cross
        beta *= shrinkage
        covariance *= shrinkage
        beta[:, :baseline] += (1 - shrinkage) * level
        covariance[:, :baseline, :baseline] += (1 - shrinkage) * flat
        mixture.beta[places[:, None], columns] = beta
