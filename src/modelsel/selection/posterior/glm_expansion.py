"""The expansion of a generalised linear model's likelihood, for all its data sets at once and with overdispersion."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from modelsel.arrays import Floats
from modelsel.kernels.inputs import Batch
from modelsel.models.glm import spread
from modelsel.models.glm.overdispersion import greatest_inflation, judged_by_full_model, may_be_overdispersed
from modelsel.models.glm.problem import GLMProblem
from modelsel.models.problem import Fits
from modelsel.models.rotation import rotate
from modelsel.selection.posterior.expansion import RIDGE, Expansion, Reference, orthonormal, unit

_MOST_SMOOTHING = 0.3


@dataclass
class GLMExpansion(Expansion):
    problem: GLMProblem

    @property
    def full_model_judges(self) -> bool:
        return judged_by_full_model(self.problem)

    @property
    def may_be_overdispersed(self) -> bool:
        return may_be_overdispersed(self.problem)

    def inflation(self, fits: Fits, full: Fits) -> Floats:
        if not self.may_be_overdispersed:
            return super().inflation(fits, full)
        if self.full_model_judges:
            return _inflation(self.problem, full)
        return np.fmax(np.fmin(_inflation(self.problem, fits), greatest_inflation(self.problem, full)), 1)

    def at_baseline(self, fits: Fits) -> tuple[Floats, Floats]:
        eta = self.problem.eta(self.problem.finite_coefficients(fits))
        return eta, self.problem.family.information(eta, fits.alpha[:, None]) @ self.problem.weights

    def smoothed(self, baseline: Floats, information: Floats) -> Batch | None:
        """The data with a little of the smallest model's fitted means mixed in, as a conjugate prior would add them.

        With few events, chance alone can separate the data, and a drop in deviance then claims more than any plausible
        effect would give. The weights restore the scale of the deviances, so where events are many nothing changes.
        """
        problem = self.problem
        if problem.dispersions:
            return None
        share = np.minimum(problem.space.most_columns / (4 * information), _MOST_SMOOTHING)[:, None]
        y = (problem.y + share * problem.family.link.mean(baseline)) / (1 + share)
        return problem.batch._replace(y=y, weights=problem.weights * (1 + share) ** 2, binary=False)

    def least_squares(self, reference: Reference | None) -> tuple[Floats, Floats]:
        if reference is None:
            return self.problem.batch.factor, self.problem.batch.target
        return _expanded(self.problem, reference)


def _inflation(problem: GLMProblem, fits: Fits) -> Floats:
    """ĉ of counts or of groups of trials, which is 1 if the fit is saturated.

    A test leans on the rows with the most information, which under a variance of μ + αμ² also stray the most. So
    where overdispersion is clear, ĉ is at least the mean that weighs them so, and is raised for its own error.
    """
    squares, mean, trials, df = spread.pearson(problem, fits, problem.weights)
    df = np.where(df > 0, df, np.nan)
    plain = squares.sum(axis=1) / df
    leaning = plain
    if problem.counts.all():  # Condensed rows keep only the total of Pearson's statistic.
        size = mean * problem.counts if problem.groups is None else trials * mean * (1 - mean)
        each = squares / (problem.counts if problem.groups is None else 1)
        leaning = (size * each).sum(axis=1) / size.sum(axis=1) * (df + fits.rank) / df
    clear = plain * df > special.chdtri(df, 0.05)
    return np.fmax(np.where(clear, np.maximum(plain, leaning) * (1 + 4 / np.maximum(df, 8)), plain), 1)


def _expanded(problem: GLMProblem, reference: Reference) -> tuple[Floats, Floats]:
    """The weighted columns and the working response of one scoring step from the reference fit.

    Under strong effects that quadratic is too flat on the way back to the smallest model (Hauck and Donner 1977).
    One more row, which measures how far along that way a model is, makes up the drop in deviance that is lacking.
    """
    family, eta = problem.family, problem.eta(problem.finite_coefficients(reference.fits))
    x = problem.x if len(problem.x) == 1 else problem.x[problem.designs(np.arange(len(problem)))]
    alpha = reference.fits.alpha[:, None]
    root = np.sqrt(problem.weights / reference.inflation[:, None] / family.variance(eta, alpha))
    slope, forced = root * family.link.slope(eta), x[:, : problem.space.widths[0]]
    response = slope * (eta - problem.offset) + root * (problem.y - family.link.mean(eta))

    def unforced(roots: Floats) -> Floats:
        """What the candidates add to η, under the weights with these roots."""
        known, added = orthonormal(unit(forced * roots[:, None])), ((eta - problem.offset) * roots)[:, None]
        return (added - added @ known.mT @ known)[:, 0]

    lacking = reference.drop / reference.inflation - (unforced(slope) ** 2).sum(axis=1)
    level = np.sqrt(np.maximum(lacking, 0) * (not family.scaled))[:, None, None]
    roots = np.sqrt(problem.weights * family.information(reference.baseline, alpha))
    way = unforced(roots)
    progress = x @ (roots * way / ((way**2).sum(axis=1, keepdims=True) + RIDGE))[..., None]
    columns = np.empty((len(problem), x.shape[1], x.shape[2] + 1))
    np.multiply(x, slope[:, None], out=columns[..., :-1])
    columns[..., -1:] = level * progress
    return rotate(columns, np.concatenate([response[:, None], level], axis=2), np.ones((1, columns.shape[2])))
