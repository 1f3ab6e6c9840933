"""What a result says of the models whose fits failed."""

import numpy as np

from modelsel.arrays import Flags
from modelsel.display.document import counted, term_sum
from modelsel.errors import listing
from modelsel.models.fits import legal
from modelsel.models.problem import Problem
from modelsel.models.regression import Regression

_NAMED = 3  # models


def failed_models(problem: Problem) -> Flags:
    """(models, terms): the models of the space whose fits have failed, smallest first."""
    masks = problem.failed_masks
    if not len(masks):
        return masks
    masks = masks[legal(problem, masks, np.zeros(len(masks), np.int64)) & (masks.sum(axis=1) <= problem.space.most)]
    return masks[np.argsort(masks.sum(axis=1), kind="stable")]


def failure_notes(regression: Regression, failed: Flags) -> list[str]:
    """A note that counts the `failed` models, if there are any."""
    if not len(failed):
        return []
    names = listing(map(term_sum, regression.all_names(failed)), most=_NAMED)
    note = (
        f"The fit did not converge for {counted(len(failed), 'model')}: {names}. Such a model has no weight and "
        "cannot be chosen, so the result holds only among the others."
    )
    if failed.all(axis=1).any():
        note += " The model with all the terms is one of them, so do not rely on any adjusted estimate or interval."
    return [note]
