"""The spread of a new response under a mixed model, in a known group or a new one."""

import numpy as np

from modelsel.arrays import Floats
from modelsel.averaging.inference import Inference
from modelsel.models.interface import Covariates
from modelsel.models.mixed.conditional import Conditional

_DRAWS = 4000


def simulated_spread(inference: Inference, conditional: Conditional, rows: Covariates) -> Floats:
    """(rows, 3): the deviation and the limits of responses drawn with the parameters' and the groups' uncertainty."""
    random = np.random.default_rng(inference.seed)
    if inference.interval == "usual":
        parameters = inference.mixture.draws(_DRAWS, random)[1]
    else:
        beta, columns, covariances, _ = inference.adjustment.fit_for()
        if not np.isfinite(covariances[0]).all():
            return np.full((len(rows.offset), 3), np.nan)
        parameters = np.tile(beta, (_DRAWS, 1))
        parameters[:, columns] = random.multivariate_normal(beta[columns], covariances[0], _DRAWS, check_valid="ignore")
    return inference.spread(conditional.draw(parameters, rows, random))
