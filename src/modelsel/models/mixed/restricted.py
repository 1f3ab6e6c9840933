"""Errors and degrees of freedom that allow for few groups, in every family.

Maximum likelihood takes the groups' variance as if no fixed effect had been estimated from them, and as known. For a
Gaussian response REML and Satterthwaite's approximation put that right. Any other model is replaced by its working
linear model at the fit (Breslow and Clayton 1993), and what REML adds to that one's covariance is added to its own.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from modelsel.arrays import Floats, Ints
from modelsel.models.mixed.model import MixedFit, MixedModel
from modelsel.models.mixed.overdispersion import Pearson, may_be_overdispersed
from modelsel.models.mixed.profiled import CondensedRows, ProfiledDeviance

_GAIN = 1e-3  # in deviance, below which the search for the variances stops
_OFF_ZERO = 0.3  # the least start for a standard deviation, on the scale of the search, since zero may be a saddle
_FLAT = 1e-3
_LEAST_INFORMATION = 1e-10


class Restricted(NamedTuple):
    """One model's estimates by maximum `likelihood`, and the `fit` whose covariance and slopes allow for few groups.

    Attributes
    ----------
    pearson : the residuals, if the counts could be overdispersed. The `fit` allows for their `Pearson.inflation`.
    """

    likelihood: MixedFit
    fit: MixedFit
    pearson: Pearson | None = None

    @classmethod
    def of(cls, model: MixedModel, places: Ints, given: float | None = None) -> "Restricted":
        """For the model with parameters at these `places`. `given` replaces the estimate of ĉ."""
        full = np.array_equal(places, model.places_of(model.reference_columns))
        fit, k = model.reference if full else model.estimate(places), len(places)
        if model.family.gaussian:
            found = model.maximise(places[None], _GAIN, True)
            covariance = found.covariances[0].reshape(k, k)
            return cls(MixedFit(places, found.values[0], covariance, found.variances[0], fit.slopes[:0]), fit)
        pearson = Pearson.of(model, fit) if may_be_overdispersed(model) else None
        if pearson is None or given:
            return cls(fit, _by_working_model(model, fit, given or 1.0, np.inf), pearson)
        return cls(fit, _by_working_model(model, fit, pearson.inflation, pearson.df), pearson)


class _WorkingModel(ProfiledDeviance):
    """A linear mixed model of all its `columns` but the last, whose rows have the known variances 1/`weights`."""

    def __init__(self, model: MixedModel, columns: Floats, weights: Floats) -> None:
        root, rows = np.sqrt(weights), np.arange(len(weights) + 1)
        layout = model.random.layout._replace(z=model.random.z * root)
        super().__init__(
            model.random, CondensedRows(layout, sparse.csr_array((root, rows[:-1], rows))), columns, weights
        )
        self._k, self._diagonal = len(columns) - 1, model.random.diagonal

    def _grams(self, phi: Floats) -> tuple[Floats, Floats]:
        """The Gram matrices of the columns under V⁻¹, and log det V, at the points of one node."""
        grams, logdets, _ = self._at(phi[None])
        lower = grams.reshape(-1, self._side, self._side)[:, : self._k + 1, : self._k + 1]
        return np.tril(lower) + np.tril(lower, -1).mT, logdets[0]

    def deviances(self, places: Ints, phi: Floats, restricted: bool) -> Floats:
        """For a single model."""
        grams, logdets = self._grams(phi[0])
        information, products = grams[:, :-1, :-1], grams[:, :-1, -1]
        explained = np.vecdot(products, np.linalg.solve(information, products[..., None])[..., 0])
        deviances = grams[:, -1, -1] - explained + logdets
        return (deviances + np.linalg.slogdet(information)[1] if restricted else deviances)[None]

    def fit(self, roots: Floats, *, restricted: bool) -> tuple[Floats, Floats, Floats]:
        """The roots that are best, from these on; the coefficients' covariance there; and its `MixedFit.slopes`."""
        start = np.arcsinh(roots / self.units)
        start[self._diagonal & (np.abs(start) < _OFF_ZERO)] = _OFF_ZERO
        found = self.minimise(np.arange(self._k)[None], start, _GAIN, restricted=restricted)
        covariances = np.linalg.inv(self._grams(found.nodes[0])[0][:, :-1, :-1])
        sizes, vectors = np.linalg.eigh(found.hessian[0] / 2)
        ways = self.stencil.gradient @ vectors[:, sizes > _FLAT] / np.sqrt(sizes[sizes > _FLAT])
        covariance = np.tensordot(self.stencil.weights(found.steps)[0], covariances, 1)
        return self.roots(found.nodes[0] + found.steps[0]), covariance, np.tensordot(ways.T, covariances, 1)


def _by_working_model(model: MixedModel, fit: MixedFit, inflation: float, df: float) -> MixedFit:
    """`inflation` is ĉ, which was estimated on `df` degrees of freedom."""
    parameters, count = fit.parameters(len(model.sensitivities)), len(model.random.cells)
    work = model.condition(parameters, fit.variances)[1]
    weights = model.outcome.weights * np.fmax(_information(model, fit, work.eta), _LEAST_INFORMATION)
    response = work.eta - model.covariates.offset + work.at[1] / weights
    columns = np.vstack([model.x[model.columns_of(fit.places)], response])
    working = _WorkingModel(model, columns, weights)
    before = working.fit(fit.variances[:count], restricted=False)[1]
    if inflation > 1:
        working = _WorkingModel(model, columns, weights / inflation)
    roots, after, slopes = working.fit(fit.variances[:count], restricted=True)
    if inflation > 1:  # Only the excess is in doubt.
        slopes = np.concatenate([slopes, [after * np.sqrt(2 * (1 - 1 / inflation) / df)]])

    rises, directions = np.linalg.eigh(after - before)
    own, k = np.delete(np.arange(len(fit.places)), list(model.may_diverge)), len(fit.places)
    covariance, all_slopes = fit.covariance.copy(), np.zeros((len(slopes), k, k))
    covariance[own[:, None], own] += directions * np.maximum(rises, 0) @ directions.T
    all_slopes[:, own[:, None], own] = slopes
    variances = fit.variances.copy()
    # The working model understates the variance among small groups of binary rows.
    if inflation > 1 or roots @ roots > variances[:count] @ variances[:count]:
        variances[:count] = roots
    return fit._replace(covariance=covariance, variances=variances, slopes=all_slopes)


def _information(model: MixedModel, fit: MixedFit, eta: Floats) -> Floats:
    """(rows,): one observation's expected information on its linear predictor."""
    alpha = model.dispersion(fit.variances)
    information = model.family.information(eta, alpha)
    if not model.auxiliary_names:
        return information
    extra = model.extra_zeros(fit.parameters(len(model.sensitivities))[None], model.covariates)[0]
    mean, alpha = model.family.link.mean(eta), max(alpha, 1e-12)
    zero = np.exp(-np.log1p(alpha * mean) / alpha)  # the chance of a count of zero, whose score is −information
    return (1 - extra) * (information - information**2 * zero * extra / (extra + (1 - extra) * zero + 1e-300))
