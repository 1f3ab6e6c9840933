"""`Fits`: what `Problem.fit` gives, for any model class."""

from typing import NamedTuple

import numpy as np

from modelsel.arrays import Flags, Floats, Ints
from modelsel.kernels.fitting import CONVERGED, FAILED, SEPARATED
from modelsel.models.design_effects import DesignEffects as DesignEffects


class Fits(NamedTuple):
    """The fits of a list of models.

    Attributes
    ----------
    deviance, status, alpha : (models,). α is 1/θ for a negative binomial.
    dispersion : (models,), Pearson's for a Gamma fit whose statistics were asked for, and otherwise 1.
    coefficients : (models, parameters), NaN where a parameter is absent or aliased.
    df : (models, terms), the rank that each term adds to those before it.
    wald : (models, terms), each term's Wald statistic at unit dispersion, if asked for.
    split : (models, 3), `kernels.wald.split_intercept`, where `wald` or `covariance` is asked for.
    covariance : each model's matrix at unit dispersion, flat, if asked for.
    """

    deviance: Floats
    status: Ints
    alpha: Floats
    dispersion: Floats
    coefficients: Floats
    df: Ints
    wald: Floats
    split: Floats
    covariance: Floats

    @classmethod
    def blank(cls, masks: Flags, parameters: int, widest: int) -> "Fits":
        """To be filled in, with room for the covariances of `widest` parameters."""
        count = len(masks)
        return cls(
            deviance=np.empty(count),
            status=np.empty(count, np.int64),
            alpha=np.zeros(count),
            dispersion=np.ones(count),
            coefficients=np.full((count, parameters), np.nan),
            df=np.empty(masks.shape, np.int64),
            wald=np.zeros(masks.shape),
            split=np.full((count, 3), np.nan),
            covariance=np.zeros((count, widest**2)),
        )

    @property
    def rank(self) -> Ints:
        return self.df.sum(axis=1)

    @property
    def separated(self) -> Flags:
        return self.status == SEPARATED

    @property
    def failed(self) -> Flags:
        return self.status == FAILED

    @property
    def converged(self) -> Flags:
        return self.status == CONVERGED
