"""The `Weigher` of generalised linear models, which works in the kernels."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from modelsel.arrays import Flags, Floats
from modelsel.averaging.glm import exhaustive, priors, stacking
from modelsel.averaging.glm.chains import CHAINS, CompiledChains
from modelsel.averaging.glm.mixture import described, fit_mixture
from modelsel.averaging.search.chains import ModelChains
from modelsel.averaging.search.mixture import Mixture
from modelsel.averaging.search.model_weights import KEPT_MODELS, ModelWeights
from modelsel.averaging.search.weigher import Weigher
from modelsel.display.progress import Progress
from modelsel.models.folding import FOLDS, Resolution
from modelsel.models.glm.problem import GLMProblem
from modelsel.models.problem import Fits
from modelsel.threads import Pool


@dataclass(frozen=True, eq=False)
class GLMWeigher(Weigher):
    """Its g-prior is exact for a Gaussian response, and otherwise takes Laplace's approximation."""

    problem: GLMProblem

    def under_prior(self, name: str, g: float) -> Self:
        problem = self.problem
        information = problem.weights @ problem.family.information(problem.batch.intercept[0] + problem.offset)
        flat = self.weighting._replace(information=float(information))
        return replace(self, weighting=priors.prior_weighting(problem, flat, name, g), prior=name)

    def log_weights(self, masks: Flags) -> Floats:
        laplace = self.weighting.bayesian and not self.problem.family.gaussian
        return self.log_weights_of(masks, self.problem.fit(masks, wald=laplace))

    def log_weights_of(self, masks: Flags, fits: Fits) -> Floats:
        return described(self.problem, masks, fits, self.weighting)[:, 0]

    def mixture(self, masks: Flags, weights: Floats) -> tuple[Mixture, Fits]:
        return fit_mixture(self.problem, masks, weights, self.weighting, self.prior)

    def enumeration_work(self, models: int) -> float:
        return exhaustive.enumeration_work(self.problem, models)

    @property
    def few_models(self) -> int:
        return KEPT_MODELS

    def screen(self, models: int, top: int) -> ModelWeights | None:
        return None if self.problem.least_squares else super().screen(models, top)

    def weigh_all(self, top: int, models: int, pool: Pool, progress: Progress) -> ModelWeights:
        return exhaustive.weigh_all(self.problem, self.weighting, top, models, pool, progress)

    def chains(
        self, starts: Flags, leaps: Flags, random: np.random.Generator, pool: Pool, progress: Progress
    ) -> ModelChains:
        each = list(np.resize(starts, (CHAINS, starts.shape[1])))
        return CompiledChains(self.problem, self.weighting, each, leaps, random, pool, progress)

    def stack(self, seed: int, budget: float, top: int, pool: Pool) -> ModelWeights:
        return stacking.stack(self.problem.with_folds(Resolution.FOLDS, FOLDS, seed), budget, top, pool)
