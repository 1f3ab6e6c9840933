"""What a simulation on the user's rows needs of a model class, beyond `Problem`."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence

import numpy as np

from modelsel.arrays import Floats
from modelsel.models.problem import Problem
from modelsel.models.survey.correlation import observed_correlation


class NullModel(ABC):
    """The fit with the forced terms alone, to which a simulation adds effects.

    Its dispersion comes from a larger model, since about this fit every real effect would pass for noise.

    Attributes
    ----------
    problem : the rows on which responses are drawn.
    coefficients : (parameters,)
    dispersion : as `Problem.simulate` takes it.
    information : on the coefficient of a covariate of unit variance.
    errors : each term's standard error, as a multiple of the one that this `information` gives.
    unit : what stands for an effect of size 1 among the coefficients of the user's own fits.
    condensed : whether the rows of `problem` stand for a longer table's.
    spread : what was taken from a larger model, in words; empty if nothing was.
    """

    problem: Problem
    coefficients: Floats
    dispersion: float = 0.0
    information: float
    errors: Floats | float = 1.0
    unit: float = 1.0
    condensed: bool = False
    spread: str = ""

    def allow_for_survey(self, rows: Problem) -> None:
        """Make `information` that on a typical term under the design of the user's `rows`, and add to `spread`."""
        if rows.survey is None or (effects := rows.design_effects(0)) is None:
            return
        self.information /= float(np.median(effects.scale[1:])) if len(effects.scale) > 1 else 1.0
        if rows.survey.cluster:
            correlation = f"a correlation of {observed_correlation(rows):.2f} within {rows.survey.cluster}"
            self.spread = f"{self.spread}, and {correlation}" if self.spread else f"{correlation}, as in your data"

    @abstractmethod
    def keep_mean(self, coefficients: Floats) -> Floats:
        """Coefficients (models, parameters) with their intercepts solved again for this fit's mean response."""

    @abstractmethod
    def settle(self, draws: Floats) -> Floats:
        """Draws from a posterior (models, parameters), as coefficients that responses can be drawn from."""

    def simulate(self, coefficients: Floats, streams: Sequence[np.random.Generator]) -> Problem:
        """New data sets, from coefficients (streams, each, parameters)."""
        return self.problem.simulate(coefficients, self.dispersion, streams)

    def condense(self, probes: Callable[[], Floats], random: np.random.Generator) -> None:  # noqa: B027
        """Move to a few rows that each stand for many, if the class can and they are faithful.

        They are checked on the coefficients (models, parameters) that `probes` draws.
        """


class FittedModel(ABC):
    """A fit taken as the truth of a parametric bootstrap.

    Attributes
    ----------
    coefficients, dispersion : as `Problem.simulate` takes them.
    may_diverge : the places of parameters whose estimates can run to a boundary in a valid fit.
    """

    coefficients: Floats
    dispersion: float = 0.0
    may_diverge: Sequence[int] = ()

    @abstractmethod
    def scores(self, drawn: Problem) -> Floats:
        """(sets, parameters): the gradient of each data set's log-likelihood at the truth."""
