"""The imputations laid end to end as one data set, each with a share of the weight, for a penalised path."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from modelsel.models.general.problem import ModelProblem
from modelsel.models.glm.problem import GLMProblem
from modelsel.models.interface import Covariates
from modelsel.models.problem import Problem


def stack(parts: Sequence[Problem]) -> Problem:
    """The copies of a row share its fold (Wood, White and Royston 2008)."""
    first, m = parts[0], len(parts)
    folds = None if first.folds is None else np.tile(first.folds, m)
    weights, counts = (np.concatenate([getattr(part, name) for part in parts]) / m for name in ("weights", "counts"))
    y, offset = np.hstack([part.y for part in parts]), np.concatenate([part.offset for part in parts])
    survey = first.survey and first.survey.take(np.tile(np.arange(len(first.counts)), m))
    if isinstance(first, GLMProblem):
        x = np.concatenate([part.x for part in parts], axis=2)
        joined = replace(first, x=x, y=y, weights=weights, counts=counts, offset=offset, folds=folds)
        return replace(joined, groups=None, survey=survey)
    models = [part.models[0] for part in parts if isinstance(part, ModelProblem)]
    outcomes, model = [one.outcome for one in models], models[0]
    outcome = replace(
        model.outcome,
        values=y[0],
        weights=weights,
        counts=counts,
        labels=range(len(counts)),
        events=_joined([one.events for one in outcomes]),
        starts=_joined([one.starts for one in outcomes]),
    )
    covariates = Covariates._make(map(np.hstack, zip(*(one.covariates for one in models), strict=True)))
    stacked = ModelProblem.of(first.columns, [type(model)(outcome, covariates, model.auxiliary_names)], folds)
    return replace(stacked, survey=survey)


def _joined(values: Sequence[np.ndarray | None]) -> np.ndarray | None:
    known = [own for own in values if own is not None]
    return np.concatenate(known) if known else None
