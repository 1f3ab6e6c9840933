"""The `Weigher` under a survey design: each term costs by its design effect, and each model has robust errors.

A difference in −2ℓ overstates the evidence on a term by its design effect, so weights made from the criterion as it is
would be far too sure. A model's distance from the best is therefore divided by the design effect of the terms in which
they differ: a harmonic mean, weighted by how far each term moves the score alone. That is exact for uncorrelated terms.
"""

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
from modelsel.models.scoring import Scoring
from modelsel.selection.search.searches import BUDGET, SEARCHES
from modelsel.selection.search.subsets import SubsetSearch
from modelsel.threads import SERIAL, Pool, lazy

_WORK_OF_A_SANDWICH = 5e5  # in Python
_FAR = 1e6  # in a score
_NEGLIGIBLE = 1e-7  # of the greatest weight. A lighter model is not worth its sandwich.


@dataclass(frozen=True, eq=False)
class SurveyWeigher(Weigher):
    def under_prior(self, name: str, g: float) -> Self:
        raise OptionError(
            f"by={name!r} takes the rows to be independent and cannot allow for cluster or sampling_weights. "
            "Use by='bayes', or a criterion such as 'bic'."
        )

    def log_weights_of(self, masks: Flags, fits: Fits) -> Floats:
        return self.weighting.by_size[masks.sum(axis=1)] - self._scaled_scores(masks, fits) / 2

    def penalties(self, masks: Flags, fits: Fits) -> Floats:
        return self._scaled_scores(masks, fits) - self._measure(fits)

    def _measure(self, fits: Fits) -> Floats:
        deviance = np.maximum(fits.deviance, self.problem.floor[0])
        return self.weighting.scale * (np.log(deviance) if self.weighting.logged else deviance)

    def _scores(self, masks: Flags, fits: Fits) -> Floats:
        """The criterion's own, as in `select`, less what is the same for every model."""
        assert self.surcharges is not None
        return self._measure(fits) - 2 * self.weighting.by_rank[fits.rank] + masks @ self.surcharges

    def _scaled_scores(self, masks: Flags, fits: Fits) -> Floats:
        best, least, gaps, factors = self._about_best
        changed = masks ^ best
        shrinkage = (changed @ (gaps / factors) + 1e-12) / (changed @ gaps + 1e-12)
        return least + shrinkage * (self._scores(masks, fits) - least)

    @lazy
    def _about_best(self) -> tuple[Flags, float, Floats, Floats]:
        """The best model, its score, how far each term's entry or exit moves that, and the terms' design effects."""
        problem, weighting, effects = self.problem, self.weighting, self.problem.design_effects(0)
        assert effects is not None and self.surcharges is not None
        tables = np.array([[weighting.scale]]), -2 * weighting.by_rank[None, None], self.surcharges[None, None]
        subsets = SubsetSearch(problem, Scoring(np.array([weighting.logged]), *tables), 1, SERIAL)
        SEARCHES["auto"](subsets, BUDGET / 100, None)
        around = (subsets.best(0) ^ np.eye(len(problem.space), dtype=bool)) | problem.space.smallest(1)
        scores = self._scores(around, problem.fit(around))
        least = float(np.nan_to_num(scores[0], posinf=0))
        return around[0], least, np.minimum(np.abs(scores - least), _FAR), effects.factors

    def mixture(self, masks: Flags, weights: Floats) -> tuple[Mixture, Fits]:
        mixture, fits = self._plain.mixture(masks, weights)
        logs = self.log_weights_of(masks, fits)
        wanted = (weights > 0) | (logs > logs.max() + np.log(_NEGLIGIBLE))
        make_robust(self.problem, fits, mixture.beta, mixture.groups, wanted)
        return mixture, fits

    def enumeration_work(self, models: int) -> float:
        sandwich = _WORK_OF_A_SANDWICH + 20 * self.problem.x.shape[2] * self.problem.space.typical_columns
        return super().enumeration_work(models) + models * sandwich * len(self.problem.completed)

    def stack(self, seed: int, budget: float, top: int, pool: Pool) -> ModelWeights:
        return self._plain.stack(seed, budget, top, pool)

    @property
    def _plain(self) -> Weigher:
        """The weigher of the same problem that takes the rows to be independent."""
        problem = self.problem
        return (
            GLMWeigher(problem, self.weighting) if isinstance(problem, GLMProblem) else Weigher(problem, self.weighting)
        )
