"""What a problem tells of rows that are not as independent as its likelihood says."""

from typing import NamedTuple

import numpy as np
from scipy import special

from modelsel.arrays import Floats, Ints

_MANY = 1e7  # degrees of freedom, at which F is as good as chi-squared


class DesignEffects(NamedTuple):
    """How far the likelihood overstates the evidence on each term. Term 0's entries are 1 and infinity.

    Attributes
    ----------
    scale : (terms,). A term of noise with d parameters lowers −2ℓ by about `scale`·d·F(d, `df`).
    df : (terms,), the degrees of freedom of that F. They are few for a term that is measured on a few clusters.
    forced : for each parameter of term 0, the factor on its variance at which a normal interval holds.
    dispersion : the σ², or the Gamma's dispersion, to which the scales are relative; otherwise 1.
    """

    scale: Floats
    df: Floats
    forced: Floats | float = 1.0
    dispersion: float = 1.0

    @property
    def factors(self) -> Floats:
        """(terms,): the factor on each one's variance at which a normal 95% interval holds."""
        return self.scale * (special.stdtrit(self.df, 0.975) / special.ndtri(0.975)) ** 2

    def of_parameters(self, owners: Ints) -> Floats:
        """(parameters,): the `factors` of their `owners`, or the `forced` ones."""
        factors = self.factors[owners]
        factors[owners == 0] = self.forced
        return factors

    def chi_squared(self, drop: Floats, d: Ints) -> Floats:
        """Each term's `drop` in −2ℓ (..., terms), on d parameters, as the chi-squared that has the same p-value."""
        scaled, d = drop / self.scale, np.maximum(d, 1)
        p = special.fdtrc(d, np.minimum(self.df, _MANY), scaled / d)
        # Where p underflows, the likelihood ratio that goes with F is close enough.
        beyond = (np.minimum(self.df, _MANY) + d) * np.log1p(scaled / np.minimum(self.df, _MANY))
        return np.where(p > 1e-290, special.chdtri(d, p), beyond)

    def drop(self, chi_squared: Floats, d: Ints) -> Floats:
        """The inverse of `chi_squared`."""
        df, d = np.minimum(self.df, _MANY), np.maximum(d, 1)
        share = special.betaincinv(df / 2, d / 2, np.maximum(special.chdtrc(d, chi_squared), 1e-100))
        return self.scale * np.maximum(df * (1 - share) / share, chi_squared)


class WorkingResiduals(NamedTuple):
    """A fit as a weighted linear model.

    Attributes
    ----------
    residuals : (equations, rows), Pearson's, over the root of the `dispersion`.
    weights : (rows,), each row's information on its linear predictor.
    dispersion : the mean deviance where −2ℓ goes as its log, and otherwise 1.
    """

    residuals: Floats
    weights: Floats
    dispersion: float
