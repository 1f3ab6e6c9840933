"""What a result says of a fit's random effects."""

import math
from dataclasses import dataclass
from itertools import combinations, compress

import numpy as np
import pandas as pd

from modelsel.arrays import Floats
from modelsel.data import Design
from modelsel.errors import listing
from modelsel.models.mixed.conditional import Conditional
from modelsel.threads import lazy

RESIDUAL = "Residual"

LATENT_VARIANCES = {"logit": np.pi**2 / 3, "probit": 1.0, "cloglog": np.pi**2 / 6}
_FEW_GROUPS = 5


def effect_name(group: str, effect: str) -> str:
    """Such as "site" for an intercept, and "Days by Subject" for a slope."""
    return group if effect == "Intercept" else f"{effect} by {group}"


@dataclass(frozen=True, eq=False)
class VarianceComponents:
    """One fit's variances, and what follows from them.

    Attributes
    ----------
    constant : the part of the log-likelihood that the model leaves to its regression.
    mean_weight : what a Gaussian response's weights were divided by, to give them a mean of 1.
    """

    conditional: Conditional
    constant: float
    mean_weight: float

    @classmethod
    def of(cls, conditional: Conditional, design: Design, constant: float) -> "VarianceComponents":
        counts = conditional.model.outcome.counts
        return cls(
            conditional, constant, float(math.prod(design.weights, start=np.ones(len(counts))).sum() / counts.sum())
        )

    @lazy
    def _covariances(self) -> list[tuple[int, Floats]]:
        """For each grouping in the formula's order, its place and the covariance of its effects."""
        model = self.conditional.model
        roots = model.random.user_roots(model.scale * self.conditional.fit.variances)
        return [(t, roots[t] @ roots[t].T) for t in np.argsort(model.random.written).tolist()]

    @lazy
    def _parts(self) -> Floats:
        """What each effect adds to the variance of a row. An intercept has that at the means of its slopes' columns."""
        model, parts = self.conditional.model, []
        for t, covariance in self._covariances:
            own = model.random.groupings[t]
            level = own.z @ model.outcome.weights / model.outcome.weights.sum() * ("Intercept" in own.effects)
            centred = own.z - level[:, None]
            part = (covariance * ((centred * model.outcome.weights) @ centred.T)).sum(axis=1)
            intercept = np.array(own.effects) == "Intercept"
            parts.append(part / model.outcome.weights.sum() + intercept * (level @ covariance @ level))
        return np.concatenate(parts)

    @lazy
    def _residual(self) -> float:
        """The variance within groups on the scale of the linear predictor (Nakagawa, Johnson and Schielzeth 2017).

        It is that of a Gaussian row of mean weight, of one binomial trial, or of a count at the mean count.
        """
        model, fit = self.conditional.model, self.conditional.fit
        dispersion = model.dispersion(fit.variances)
        if model.family.gaussian:
            return dispersion * model.scale**2
        if model.family.link.name in LATENT_VARIANCES:
            return LATENT_VARIANCES[model.family.link.name]
        counted = 1 - model.extra_zeros(fit.parameters(len(model.sensitivities))[None], model.covariates)[0]
        mean = model.outcome.weights @ model.outcome.values / (model.outcome.weights @ counted)
        return float(np.log1p(1 / mean + dispersion))

    @lazy
    def _absorbed(self) -> list[tuple[str, str]]:
        """The groups and effects that the fixed effects already give a coefficient for each group."""
        model, found = self.conditional.model, []
        x, random = model.x[model.columns_of(self.conditional.fit.places)].T, np.random.default_rng(0)
        for own in (own for own in model.random.groupings if len(own.levels) <= x.shape[1]):
            trial = (own.z * random.standard_normal(len(own.levels))[own.codes]).T
            left = np.linalg.norm(trial - x @ np.linalg.lstsq(x, trial)[0], axis=0) / np.linalg.norm(trial, axis=0)
            found += [(own.name, effect) for effect in compress(own.effects, left < 1e-8)]
        return found

    @lazy
    def variances(self) -> pd.DataFrame:
        model = self.conditional.model
        rows = [
            (model.random.groupings[t].name, effect, variance)
            for t, covariance in self._covariances
            for effect, variance in zip(model.random.groupings[t].effects, covariance.diagonal(), strict=True)
        ]
        if model.family.gaussian:
            rows.append((RESIDUAL, "", self._residual * self.mean_weight))
        table, parts = (
            pd.DataFrame(rows, columns=["group", "effect", "variance"]),
            np.append(self._parts, self._residual),
        )
        table = table.assign(sd=np.sqrt(table["variance"]), share=(parts / parts.sum())[: len(rows)])
        table.loc[[row[:2] in self._absorbed for row in rows], ["variance", "sd", "share"]] = np.nan
        return table

    @lazy
    def correlations(self) -> pd.DataFrame:
        rows = []
        for t, covariance in self._covariances:
            own, sd = self.conditional.model.random.groupings[t], np.sqrt(covariance.diagonal())
            for a, b in (pair for block in own.blocks for pair in combinations(block, 2)):
                value = np.clip(covariance[a, b] / (sd[a] * sd[b]), -1, 1) if sd[a] * sd[b] else np.nan
                rows.append((own.name, own.effects[a], own.effects[b], value))
        return pd.DataFrame(rows, columns=["group", "effect", "other", "correlation"])

    @lazy
    def r2(self) -> pd.Series:
        model = self.conditional.model
        counts = model.outcome.counts * model.trials
        slopes = self.conditional.fit.parameters(len(model.sensitivities))[len(model.baseline) :]
        fixed = float(np.cov(model.scale * slopes @ model.covariates.x, fweights=counts.round().astype(int)))
        explained = np.array([fixed, fixed + self._parts.sum()])
        kinds = pd.Index(["marginal", "conditional"], name="kind")
        return pd.Series(explained / (explained[1] + self._residual), kinds, name="r2")

    @lazy
    def group_effects(self) -> pd.DataFrame:
        return self.conditional.table()

    @property
    def caic(self) -> float:
        return self.conditional.caic - 2 * self.constant

    @property
    def notes(self) -> list[str]:
        """The `boundary_notes`, and a sentence on groupings too small for a variance."""
        notes = self.boundary_notes
        if few := [own.name for own in self.conditional.model.random.groupings if len(own.levels) < _FEW_GROUPS]:
            notes.append(f"With under {_FEW_GROUPS} groups, the variance for {listing(few)} is only roughly known.")
        return notes

    @property
    def boundary_notes(self) -> list[str]:
        """Sentences on variances that are zero or not estimable, and on perfect correlations."""
        random, notes = self.conditional.model.random, []
        zero = self.variances[self.variances["variance"] == 0]
        if names := [effect_name(*own) for own in self._absorbed]:
            notes.append(
                f"Not estimable: the variance for {listing(names)}, since the fixed terms already give each group its "
                "own coefficient. Keep the random term or the fixed one."
            )
        if names := [effect_name(row.group, row.effect) for row in zero.itertuples()]:
            notes.append(
                f"The variance for {listing(names)} is estimated as zero: the groups differ no more than chance would "
                "make them. That is a valid fit, and the variance still counts in k."
            )
        for t, covariance in self._covariances:
            varying = covariance.diagonal() > 0
            if np.linalg.matrix_rank(random.user_roots(self.conditional.fit.variances)[t]) < varying.sum():
                notes.append(
                    f"The random effects of {random.groupings[t].name} are estimated as perfectly correlated. That is "
                    "a valid fit, but the data would be served as well by fewer of them."
                )
        return notes
