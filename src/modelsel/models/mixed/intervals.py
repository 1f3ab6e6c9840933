"""The full mixed model as the source of default intervals."""

from typing import NamedTuple

import numpy as np

from modelsel.errors import listing
from modelsel.models.covariances import LinearFit
from modelsel.models.general.crowding import Crowding
from modelsel.models.mixed.model import MixedFit
from modelsel.models.mixed.problem import MixedProblem
from modelsel.models.mixed.restricted import Restricted


class FullModel(NamedTuple):
    """Its estimates, with errors that allow for few groups.

    Where the terms that are measured on the groups have as many columns as there are groups, nothing is left to show
    how groups vary. Whatever involves those terms or the intercept is then not estimable.

    Attributes
    ----------
    inflation : the ĉ that the errors allow for.
    description : sentences on the errors.
    """

    source: LinearFit
    fit: MixedFit
    inflation: float
    description: str

    @classmethod
    def of(cls, problem: MixedProblem, plain: LinearFit, given: float | None = None) -> "FullModel":
        """`plain` is its maximum-likelihood fit. `given` replaces the estimate of ĉ."""
        model, levels = problem.models[0], problem.evidence(0).levels
        _, fit, pearson = Restricted.of(model, plain.columns, given)
        errors = "REML" if model.family.gaussian else "a working linear model"
        description = f"Their intervals allow for the number of groups, by {errors} and Satterthwaite's approximation."
        covariance = fit.covariance
        if not model.family.gaussian and (crowding := Crowding.of(problem)):
            covariance = covariance * crowding.inflation
        used_up = np.flatnonzero(levels.spare(fit.places)[:-1] < 1)
        unknown = np.flatnonzero(levels.between[used_up].any(axis=0))
        if len(used_up):
            names = listing(levels.names[level] for level in used_up)
            description += f" The terms measured on the groups of {names} use them all up, and so are not estimable."
        aliased = np.vstack([plain.aliased, unknown[:, None] == np.arange(len(plain.beta))])
        source = LinearFit(fit.parameters(len(plain.beta)), fit.places, covariance[None], aliased)
        return cls(source, fit, given or (pearson.inflation if pearson else 1.0), description)
