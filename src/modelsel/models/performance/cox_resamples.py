"""Fits to many resamples of survival times, which share the risk sets of the whole data and differ in their weights."""

from dataclasses import dataclass, fields
from typing import Self

import numpy as np

from modelsel.arrays import Flags, Floats, Ints
from modelsel.kernels.fitting import CONVERGED, FAILED
from modelsel.models.cox import kernels
from modelsel.models.cox.risk_sets import RiskSets, Weights, new_workspace, risk_sets, weigh
from modelsel.models.damped_newton import NewtonStep, damped_newton
from modelsel.models.general.fitting import covariances_of, places_of
from modelsel.models.general.problem import ModelProblem
from modelsel.models.performance.observed import Observed
from modelsel.models.problem import Fits
from modelsel.threads import lazy

_LAST_STEP = 0.03  # on the working basis. The estimates are then good to about its square.
_MOST_STEPS = 8
_LEAST_INFORMATION = 1e-3  # in any direction


@dataclass(frozen=True, eq=False, kw_only=True)
class CoxResamples(ModelProblem):
    """A batch with a data set for each row of `copies` (samples, rows). It serves only to fit one model to each.

    A fit that does not settle in a few steps, as under aliasing or a monotone likelihood, is marked as failed.
    """

    copies: Floats
    risk_sets: RiskSets

    @classmethod
    def drawn_from(cls, observed: Observed, copies: Floats) -> Self:
        problem = observed.problem
        assert isinstance(problem, ModelProblem)
        shared = {field.name: getattr(problem, field.name) for field in fields(ModelProblem)}
        return cls(**shared, copies=copies, risk_sets=risk_sets(problem.models[0].outcome, observed.strata))

    def __len__(self) -> int:
        return len(self.copies)

    @property
    def nobs(self) -> Ints:
        return np.rint(self.copies @ self.uncensored(0)).astype(np.int64)

    @lazy
    def _weights(self) -> list[Weights]:
        return [weigh(self.risk_sets, self.models[0].outcome, own) for own in self.copies / self.counts]

    @lazy
    def _full(self) -> tuple[Floats, Floats, Floats, Flags]:
        """`_maximise` for the full model, from its fit to the whole data."""
        whole = np.nan_to_num(super().fit(np.ones((1, len(self.space)), bool)).coefficients)
        return self._maximise(np.tile(np.arange(self.parameters), (len(self), 1)), whole.repeat(len(self), axis=0))

    def fit(self, masks: Flags, sets: Ints | None = None, *, wald: bool = False, covariance: bool = False) -> Fits:
        present, (values, loglik, information, settled) = masks[:, self.space.owners], self._full
        places = places_of(present)
        if not present.all():
            used, each = places >= 0, np.arange(len(self))[:, None]
            target = (information @ values[:, :, None])[each, places] * used[:, :, None]
            part = information[each[:, None], places[:, :, None], places[:, None]] * (used[:, :, None] & used[:, None])
            values, loglik, information, settled = self._maximise(places, (covariances_of(part) @ target)[:, :, 0])
        coefficients = np.full(present.shape, np.nan)
        coefficients[present] = values[places >= 0]
        return Fits(
            deviance=-2 * loglik,
            status=np.where(settled, CONVERGED, FAILED),
            alpha=np.zeros(len(self)),
            dispersion=np.ones(len(self)),
            coefficients=coefficients,
            df=masks * self.space.widths,
            wald=np.zeros(masks.shape),
            split=np.full((len(self), 3), np.nan),
            covariance=covariances_of(information).reshape(len(self), -1) if covariance else np.empty((0, 0)),
        )

    def _maximise(self, places: Ints, starts: Floats) -> tuple[Floats, Floats, Floats, Flags]:
        """Each sample's estimates, its ℓ and information just before the last step, and whether the fit settled."""
        sets, (count, k), weights = self.risk_sets, places.shape, self._weights
        x, offset, work = self.x[0, 1:].take(sets.rows, axis=1), self.offset[sets.rows], new_workspace(sets, k)
        loglik, information = np.zeros(count), np.zeros((count, k, k))

        def step_at(samples: Ints, values: Floats) -> NewtonStep:
            gradient, values, information[samples] = np.zeros(values.shape), np.ascontiguousarray(values), 0
            for i, b in enumerate(samples.tolist()):
                at, own = slice(i, i + 1), slice(b, b + 1)
                kernels.derivatives(
                    sets, weights[b], x, offset, places[own], values[at], work, loglik[own], gradient[at], information[own]
                )
            step = (covariances_of(information[samples]) @ gradient[:, :, None])[:, :, 0]
            return NewtonStep(loglik[samples], gradient, step, np.abs(step).max(axis=1, initial=0))

        values, settled = damped_newton(step_at, starts, _LAST_STEP, longest=2, most_steps=_MOST_STEPS)
        padded = information + np.eye(k) * (places < 0)[:, None]
        settled &= np.linalg.eigvalsh(np.nan_to_num(padded)).min(axis=1, initial=1) > _LEAST_INFORMATION
        return values, loglik, information, settled
