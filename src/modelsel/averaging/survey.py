"""The `Weigher` under a survey design: each term costs by its design effect, and each model has robust errors."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from modelsel.arrays import Flags, Floats
from modelsel.averaging.glm.weigher import GLMWeigher
from modelsel.averaging.search.mixture import Mixture
from modelsel.averaging.search.model_weights import ModelWeights
from modelsel.averaging.search.weigher import Weigher
from modelsel.errors import OptionError
from modelsel.models.covariances import make_robust
from modelsel.models.glm.problem import GLMProblem
from modelsel.models.problem import Fits
from modelsel.threads import Pool

_NEGLIGIBLE = 1e-7  # of the greatest weight. A lighter model is not worth its sandwich.


@dataclass(frozen=True, eq=False)
class SurveyWeigher(Weigher):
    def under_prior(self, name: str, g: float) -> Self:
        raise OptionError(
            f"by={name!r} takes the rows to be independent and cannot allow for cluster or sampling_weights. "
            "Use by='bayes', or a criterion such as 'bic'."
        )

    def log_weights_of(self, masks: Flags, fits: Fits) -> Floats:
        deviance = np.maximum(fits.deviance, self.problem.floor[0])
        measure = np.log(deviance) if self.weighting.logged else deviance
        return super().log_weights_of(masks, fits._replace(deviance=measure))

    def mixture(self, masks: Flags, weights: Floats) -> tuple[Mixture, Fits]:
        mixture, fits = self._plain.mixture(masks, weights)
        logs = self.log_weights_of(masks, fits)
        wanted = (weights > 0) | (logs > logs.max() + np.log(_NEGLIGIBLE))
        make_robust(self.problem, fits, mixture.beta, mixture.groups, wanted)
        return mixture, fits

    def stack(self, seed: int, budget: float, top: int, pool: Pool) -> ModelWeights:
        return self._plain.stack(seed, budget, top, pool)

    @property
    def _plain(self) -> Weigher:
        """The weigher of the same problem that takes the rows to be independent."""
        problem = self.problem
        return (
            GLMWeigher(problem, self.weighting) if isinstance(problem, GLMProblem) else Weigher(problem, self.weighting)
        )
