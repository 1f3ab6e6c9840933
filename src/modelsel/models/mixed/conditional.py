"""The groups' effects given the data, at one fit's variances."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from modelsel.arrays import Floats, Ints
from modelsel.kernels.dispersion import POISSON_LIMIT
from modelsel.models.glm.families import Noise
from modelsel.models.interface import Covariates
from modelsel.models.mixed.kernels.factor import Matrix
from modelsel.models.mixed.layout import pair_places
from modelsel.models.mixed.model import MixedFit, MixedModel
from modelsel.threads import lazy


class _Modes(NamedTuple):
    """The spherical effects' modes; how they fall as each fixed effect rises (k, effects); and H⁻¹."""

    modes: Floats
    slopes: Floats
    inverse: Matrix
    loglik: float
    df: float


@dataclass(frozen=True, eq=False)
class Conditional:
    """Nothing is computed until it is asked for."""

    model: MixedModel
    fit: MixedFit

    @lazy
    def _parameters(self) -> Floats:
        return self.fit.parameters(len(self.model.sensitivities))

    @lazy
    def _at_modes(self) -> _Modes:
        model, columns = self.model, self.model.columns_of(self.fit.places)
        slopes = np.zeros((len(columns), model.random.layout.size))
        loglik, work = model.condition(self._parameters, self.fit.variances, columns, slopes)
        weighted = model.x[columns] * work.at[2]
        moved = np.array([(work.a * own[model.random.effects]).sum(axis=0) for own in slopes])
        left = model.x[columns] - moved  # how η moves with each fixed effect, once the modes have followed
        leverage = self._spread(work.a, model.random.effects, work.inverse)
        leverage += (np.linalg.pinv(weighted @ left.T, hermitian=True) @ left * left).sum(axis=0)
        reciprocals, others = _diagonals(work.factor, model)
        given_groups = loglik + work.modes @ work.modes / 2 + np.log(others).sum() - np.log(reciprocals).sum()
        return _Modes(work.modes, slopes, work.inverse, given_groups, float(leverage @ work.at[2]))

    @property
    def df(self) -> float:
        """The effective number of fixed and random effects, which is the trace of the hat matrix."""
        return self._at_modes.df

    @property
    def caic(self) -> float:
        """The conditional AIC of Vaida and Blanchard (2005), without the regression's constant."""
        others = self.model.family.dispersions + len(self.model.auxiliary_names)
        return -2 * self._at_modes.loglik + 2 * (self._at_modes.df + others)

    def table(self) -> pd.DataFrame:
        """Each group's effects, with their standard errors if everything else were known."""
        random, parts = self.model.random, []
        for t, root in enumerate(random.user_roots(self.fit.variances)):
            own, columns = random.groupings[t], slice(*random.starts[t : t + 2])
            codes = np.arange(len(own.levels)).repeat(len(own.effects))
            effects = random.numbering.effects([codes * (other == t) for other in range(len(random.groupings))])
            a = np.zeros(effects.shape)
            a[columns] = self.model.scale * np.tile(root.T, len(own.levels))
            values = {
                "group": own.name,
                "level": np.array(own.levels, object)[codes],
                "effect": own.effects * len(own.levels),
                "estimate": (a * self._at_modes.modes[effects]).sum(axis=0) + 0.0,
                "se": np.sqrt(self._spread(a, effects, self._at_modes.inverse)),
            }
            parts.append(pd.DataFrame(values))
        return pd.concat([parts[t] for t in np.argsort(random.written)], ignore_index=True)

    def encode(self, groups: list[tuple[Ints, Floats]]) -> Floats:
        """What `predict` takes at the end of the auxiliary columns, from `Encoder.encode_groups`.

        They are the loadings on the known groups' spherical effects, those effects' numbers, and last the variance
        that a row's new groups add to its linear predictor.
        """
        random = self.model.random
        codes, z = zip(*(groups[t] for t in random.written), strict=True)
        known = random.whiten([own * (code >= 0) for code, own in zip(codes, z, strict=True)])
        effects = random.numbering.effects([np.maximum(code, 0) for code in codes])
        root = self.model.scale * random.root(self.fit.variances).T
        return np.vstack([root @ known, effects, ((root @ (random.whiten(z) - known)) ** 2).sum(axis=0)])

    def _decode(self, covariates: Covariates) -> tuple[Floats, Ints]:
        a, effects = np.split(covariates.auxiliary[len(self.model.auxiliary_names) : -1], 2)
        return a, effects.astype(np.int64)

    def _linear_predictors(self, parameters: Floats, covariates: Covariates) -> Floats:
        """Other fixed effects than the fit's move the modes: exactly if Gaussian, and otherwise to first order."""
        eta, (a, effects) = self.model.fixed_part(parameters, covariates), self._decode(covariates)
        if not a.any():
            return eta
        found, places = self._at_modes, np.delete(self.fit.places, list(self.model.may_diverge))
        slopes = np.array([(a * own[effects]).sum(axis=0) for own in found.slopes])
        return eta + (a * found.modes[effects]).sum(axis=0) - (parameters - self._parameters)[:, places] @ slopes

    def predict(self, parameters: Floats, covariates: Covariates) -> Floats:
        """(models, rows, 1), with a known group's effects and zeros for a new group's."""
        return self.model.mean(self._linear_predictors(parameters, covariates), parameters, covariates)

    def variance(self, parameters: Floats, covariates: Covariates) -> Floats:
        """(models, rows, 1): that of `predict` if the parameters were known, which the known groups' effects leave."""
        (a, effects), eta = self._decode(covariates), self._linear_predictors(parameters, covariates)
        slope = self.model.family.link.slope(eta) * (1 - self.model.extra_zeros(parameters, covariates))
        slope = np.ones(eta.shape) if self.model.family.gaussian else slope
        return (slope**2 * (self._spread(a, effects, self._at_modes.inverse) if a.any() else 0))[:, :, None]

    def gaussian_noise(self, covariates: Covariates) -> Floats:
        """(rows,): what a new Gaussian response adds to `variance`: its new groups' effects, and its residual."""
        return covariates.auxiliary[-1] + self.model.dispersion(self.fit.variances) * self.model.scale**2

    def draw(self, parameters: Floats, covariates: Covariates, random: np.random.Generator) -> Floats:
        """(models, rows): a response of one trial. A known group's effects are drawn given its data."""
        model, (a, effects), ones = self.model, self._decode(covariates), np.ones(1)
        variance = covariates.auxiliary[-1] + self._spread(a, effects, self._at_modes.inverse)
        eta = random.normal(self._linear_predictors(parameters, covariates), np.sqrt(variance))
        dispersion = model.dispersion(self.fit.variances) * model.scale**2
        noise = Noise(dispersion * (dispersion > POISSON_LIMIT), ones, ones)
        y = model.family.draw(random, model.family.link.mean(eta), noise)
        return np.where(random.random(y.shape) < model.extra_zeros(parameters, covariates), 0.0, y)

    def _spread(self, a: Floats, effects: Ints, inverse: Matrix) -> Floats:
        """(rows,): a′H⁻¹a. Two crossed groups that share no row are taken as uncorrelated, which errs upwards."""
        places, (rows, columns) = pair_places(self.model.random.layout, effects), np.tril_indices(len(a))
        products = np.where(places < 0, 0, inverse.entries[places]) * a[rows] * a[columns]
        return np.maximum((1.0 + (rows != columns)) @ products, 0)


def _diagonals(factor: Matrix, model: MixedModel) -> tuple[Floats, Floats]:
    layout = model.random.layout
    own, others = np.arange(len(factor.own)), np.arange(len(factor.others))
    corners = np.repeat(layout.blocks[:-1], np.diff(layout.blocks))
    return factor.own[own, own % layout.sizes[0]], factor.others[others, others - corners]
