"""How far a mixed model's counts lie from their groups' fitted means."""

from typing import NamedTuple

import numpy as np

from modelsel.arrays import Floats
from modelsel.models.glm.families import Binomial, Family
from modelsel.models.glm.overdispersion import are_indicators, excessive
from modelsel.models.mixed.conditional import Conditional
from modelsel.models.mixed.model import MixedFit, MixedModel


def may_be_overdispersed(model: MixedModel) -> bool:
    """Whether the responses are counts or groups of trials, with no dispersion or extra zeros of their own."""
    if model.family.dispersions or model.auxiliary_names:
        return False
    if isinstance(model.family, Binomial):
        return bool(model.trials.max() > 1)
    return not are_indicators(model.outcome.values)


class Pearson(NamedTuple):
    """The residuals of one fit, given the groups' effects.

    Attributes
    ----------
    squares, counts : (rows,), each row's squared Pearson residual, and the observations that it stands for.
    eta, trials : (rows,), its linear predictor and its trials.
    df : the observations less the effective parameters, in which a group's effect counts as far as it is not shrunk.
    """

    family: Family
    squares: Floats
    counts: Floats
    eta: Floats
    trials: Floats
    df: float

    @classmethod
    def of(cls, model: MixedModel, fit: MixedFit) -> "Pearson":
        family, outcome = model.family, model.outcome
        eta = model.condition(fit.parameters(len(model.sensitivities)), fit.variances)[1].eta
        residuals = outcome.values - family.link.mean(eta)
        squares = outcome.weights / outcome.counts * residuals**2 / (family.variance(eta) + 1e-300)
        df = outcome.counts.sum() - Conditional(model, fit).df
        return cls(family, squares, outcome.counts, eta, model.trials, float(df))

    @property
    def statistic(self) -> float:
        return float(self.counts @ self.squares)

    @property
    def scale(self) -> float:
        """The statistic over its degrees of freedom; NaN if it has none."""
        return self.statistic / self.df if self.df >= 1 else np.nan

    @property
    def excessive(self) -> bool:
        """Whether the counts vary clearly more than their family allows."""
        return self.df >= 1 and excessive(self.statistic, self.df)

    @property
    def inflation(self) -> float:
        """The ĉ for tests and intervals, which is at least 1.

        A test leans on the rows with the most information. They lie in the groups with the highest counts, and under
        a variance of μ + αμ² they stray the most. So a clear excess is at least the mean that weighs the rows so.
        """
        if not self.excessive:
            return float(np.fmax(self.scale, 1))
        information = self.counts * self.trials * self.family.information(self.eta)
        leaning = information @ self.squares / information.sum() * self.counts.sum() / self.df
        return max(self.scale, float(leaning))

    @property
    def dispersion(self) -> float:
        """As `Family.draw` takes it: that under which the statistic equals its degrees of freedom, if clearly any."""
        from scipy import optimize

        mean, most = self.family.link.mean(self.eta), 0.99 if isinstance(self.family, Binomial) else 1e3

        def excess(dispersion: float) -> float:
            return float(self.counts @ (self.squares / self.family.inflation(mean, self.trials, dispersion)) - self.df)

        if not self.excessive:
            return 0.0
        return most if excess(most) > 0 else float(optimize.brentq(excess, 0, most))
