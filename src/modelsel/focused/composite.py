"""Longford's composite estimator: the mixture of the models' estimators with the least mean squared error.

For a known matrix M of mean squared errors and products, the weights are M⁻¹1/(1′M⁻¹1). An estimate of M is singular,
since many models share few coefficients, and its unbiased form is not even positive. Three things keep it stable:
the shifts stand for the biases with their own variance left in, which adds to M where it is least sure; the weights
are not negative; and of estimators that are the same only the first is used.
"""

import numpy as np

from modelsel.arrays import Floats
from modelsel.focused.risk import FocusGradient, Risks

_SAME = 1e-9  # Two estimators are one if they differ by this share of their mean squared error.
_LEAST_EIGENVALUE = 1e-12


def error_matrix(focus_gradient: FocusGradient, risks: Risks) -> Floats:
    """(sets, models, models): the estimators' covariances plus the products of their shifts."""
    sets, models, _, targets = risks.loadings.shape
    used, places = np.unique(risks.columns, return_inverse=True)
    spread = np.zeros((sets, models, len(used), targets))
    np.put_along_axis(spread, places.reshape(risks.columns.shape)[..., None], risks.loadings, axis=2)
    loadings = spread.mT.reshape(sets, models * targets, -1)
    projected = loadings @ focus_gradient.wide.meat[:, used[:, None], used]
    covariance = loadings.reshape(sets, models, -1) @ projected.reshape(sets, models, -1).mT
    return focus_gradient.wide.noise[:, None, None] * covariance + risks.shift @ risks.shift.mT


def best_weights(errors: Floats) -> Floats:
    """(sets, models): the weights w ≥ 0, summing to one, with the least w′Mw.

    They are in proportion to the v ≥ 0 that minimises v′Mv + (1′v − 1)², which is non-negative least squares.
    """
    size = np.sqrt(np.maximum(errors.diagonal(axis1=1, axis2=2), 1e-300))
    # On the scale of correlations, one badly biased model does not drown the differences between the good ones.
    values, vectors = np.linalg.eigh(errors / size[:, :, None] / size[:, None])
    roots = (vectors * np.sqrt(np.maximum(values, _LEAST_EIGENVALUE))[:, None]).mT
    differences = size[:, :, None] ** 2 + size[:, None] ** 2 - 2 * errors
    repeats = np.tril(differences <= _SAME * size[:, :, None] ** 2, -1).any(axis=2)
    units = ~repeats * size.min(axis=1, keepdims=True) / size
    wanted = np.append(np.zeros(size.shape[1]), 1)
    systems = np.concatenate([roots, units[:, None]], axis=1)
    from scipy import optimize  # It takes 0.2 s, and `advise` imports this module too.

    weights = units * [optimize.nnls(system, wanted, maxiter=100 * len(wanted))[0] for system in systems]
    return weights / weights.sum(axis=1, keepdims=True)
