"""The result of `degrees_of_freedom`."""

from dataclasses import dataclass

from modelsel.decision.freedom import text
from modelsel.decision.freedom.fields import DegreesOfFreedomFields


@dataclass(frozen=True, eq=False, repr=False)
class DegreesOfFreedom(DegreesOfFreedomFields):
    """The degrees of freedom that a method uses up, its search included.

    Attributes
    ----------
    df, se : float
        The generalised degrees of freedom of the fitted values, and their Monte Carlo error.
    nominal : float
        The mean number of coefficients in the chosen models, with an intercept or other baseline parameters.
    score : float
        AIC of the model chosen on the real data, with `df` in place of its number of coefficients. It is QAIC
        if counts are clearly overdispersed.
    selection : Selection
        That model.
    """

    pictures = text.pictures
    account = text.account
    blocks = text.blocks
