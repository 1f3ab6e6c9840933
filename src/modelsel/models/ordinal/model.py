"""The proportional odds model: logit P(y ≤ j) = θⱼ − η (McCullagh 1980).

With a and b a row's upper and lower threshold less η, and F the logistic function, its probability is
F(a) − F(b) = F(a)·F(−b)·(1 − e^(b − a)), which has no cancellation. Of a row's two thresholds one has an even number
and one an odd, so three predictors serve any number of levels: η, the even threshold and the odd one.
"""

import math
from itertools import pairwise

import numpy as np
from scipy.special import log_expit, logit

from modelsel.arrays import Floats, Ints
from modelsel.kernels.compiling import inlined, kernel
from modelsel.kernels.elementary import exp, log
from modelsel.models.categorical import Categorical
from modelsel.models.interface import Covariates
from modelsel.models.predictors import Predictors

_FAR = 1e9  # stands for the infinite threshold beyond the first or last level


class Ordinal(Categorical):
    """Ordinal logistic regression, with the signs of R's `polr`: a positive coefficient favours higher levels."""

    name = "ordinal"
    title = "ordinal logistic regression"
    ratio = "odds ratio"
    assumption = (
        "The odds are proportional: each term multiplies the odds of a higher level by the same factor at every "
        "threshold."
    )
    has_thresholds = True
    most_levels = 100

    @property
    def baseline(self) -> tuple[str, ...]:
        return tuple(f"{lower}|{upper}" for lower, upper in pairwise(self.outcome.levels))

    @property
    def shifts(self) -> Floats:
        return -np.ones((len(self.baseline), 1))

    def start(self) -> Floats:
        return logit(self.shares.cumsum()[:-1]) + self.covariates.offset.mean()

    def log_densities(self, parameters: Floats) -> Floats:
        eta = self.linear_predictors(parameters, self.covariates)[:, 0]
        cuts = self._thresholds(parameters)
        return _log_probabilities(cuts[:, self.codes], cuts[:, self.codes + 1], eta)

    def predict(self, parameters: Floats, covariates: Covariates) -> Floats:
        eta, cuts = self.linear_predictors(parameters, covariates).mT, self._thresholds(parameters)[:, None]
        return np.exp(_log_probabilities(cuts[..., :-1], cuts[..., 1:], eta))

    def _thresholds(self, parameters: Floats) -> Floats:
        """(models, levels + 1), from −∞ to ∞."""
        ends = np.full((len(parameters), 1), np.inf)
        return np.hstack([-ends, parameters[:, : len(self.baseline)], ends])

    def lay_out(self) -> Predictors:
        levels, _, offset, x = self.fitted_rows
        cuts = np.arange(len(self.baseline))
        borders = (levels == cuts[:, None]) | (levels == cuts[:, None] + 1)
        offsets = np.vstack([offset, np.zeros((2, len(offset)))])
        offsets[2, levels == 0], offsets[1 + len(cuts) % 2, levels == len(cuts)] = -_FAR, _FAR
        owners = np.append(1 + cuts % 2, np.zeros(len(x), np.int64))
        return Predictors(np.vstack([borders, x]), offsets, np.arange(len(owners)), owners)

    def row_derivatives(self, eta: Floats, scores: Floats, curvatures: Floats) -> Floats:
        loglik = np.empty(len(eta))
        _rows(np.arange(len(eta)), self.fitted_rows.levels, self.fitted_rows.weights, eta, scores, curvatures, loglik)
        return loglik


def _log_probabilities(lower: Floats, upper: Floats, eta: Floats) -> Floats:
    with np.errstate(divide="ignore"):  # Thresholds that meet or cross leave a level no probability.
        gap = np.log(-np.expm1(np.minimum(lower - upper, 0)))
    return log_expit(upper - eta) + log_expit(eta - lower) + gap


@inlined
def _decay(x: float) -> float:
    """e^−|x|, held where its products are still normal numbers, since subnormal ones are slow."""
    return exp(-abs(x) if abs(x) < 100 else -100.0)


@kernel
def _rows(
    models: Ints, levels: Ints, w: Floats, eta: Floats, scores: Floats, curvatures: Floats, loglik: Floats
) -> None:
    for m in models:
        z, u, h, total = eta[m], scores[m], curvatures[m], 0.0
        for i in range(len(w)):
            # The sign is 1 where the even threshold is the upper one. `even` and `odd` grow as the level widens.
            sign = 1.0 - 2.0 * (levels[i] & 1)
            even, odd, gap = sign * (z[1, i] - z[0, i]), sign * (z[0, i] - z[2, i]), sign * (z[1, i] - z[2, i])
            e, o, g = _decay(even), _decay(odd), _decay(gap)
            pe, po, r = 1 / (1 + e), 1 / (1 + o), 1 / (1 - g)
            part = log((1 - g) * pe * po) + (even if even < 0 else 0.0) + (odd if odd < 0 else 0.0)
            total += w[i] * (part if gap > 1e-12 else -math.inf)
            beyond_even, beyond_odd = (pe if even < 0 else e * pe), (po if odd < 0 else o * po)
            fe, fo, between = w[i] * e * pe * pe, w[i] * o * po * po, w[i] * g * r * r
            u[0, i] = sign * w[i] * (beyond_odd - beyond_even)
            u[1, i], u[2, i] = sign * w[i] * (beyond_even + g * r), -sign * w[i] * (beyond_odd + g * r)
            h[0, i], h[1, i], h[2, i] = fe + fo, -fe, fe + between
            h[3, i], h[4, i], h[5, i] = -fo, -between, fo + between
        loglik[m] = total
