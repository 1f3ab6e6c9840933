"""How much the likelihood overstates the evidence on each term of a mixed model.

A term that is measured on the groups has only the groups to go by. With few of them its test is an F test, whose
degrees of freedom are Satterthwaite's. Those come from one reference model, so a term is judged alike in every model.
"""

from dataclasses import dataclass

import numpy as np
from scipy import special

from modelsel.arrays import Flags, Floats, Ints
from modelsel.models.general.problem import ModelProblem
from modelsel.models.mixed.model import MixedModel
from modelsel.models.mixed.restricted import Restricted
from modelsel.models.problem import DesignEffects
from modelsel.threads import lazy

_WITHIN = 0.01  # the share of a column's variance within groups, below which it is measured on the groups
_AMPLE, _AMPLE_EACH = 20, 3  # degrees of freedom between groups: in all, or for each column that is measured on them
_JOINT_LEVEL, _LEVEL = 0.01, 0.25  # of the tests for all the terms on the groups, and for the strongest of some
_MOST_STEPS = 10


@dataclass(frozen=True, eq=False)
class Levels:
    """Which parameters belong to the groups of each grouping that has an intercept, and last to the observations.

    Attributes
    ----------
    names, units : each level's grouping, and how many groups or observations it has.
    between : (levels, parameters), whose columns are constant within each of those.
    """

    names: tuple[str, ...]
    units: Ints
    between: Flags

    @classmethod
    def of(cls, model: MixedModel) -> "Levels":
        groupings = [own for own in model.random.groupings if "Intercept" in own.effects]
        between = np.ones((len(groupings) + 1, len(model.sensitivities)), bool)
        between[:-1, list(model.may_diverge)] = False
        places, squares = model.places_of(np.ones(len(model.x), bool)), np.vecdot(model.x, model.x)
        for flags, own in zip(between, groupings, strict=False):
            sizes = np.bincount(own.codes)
            explained = np.array([np.bincount(own.codes, column) ** 2 @ (1 / sizes) for column in model.x])
            flags[np.delete(places, list(model.may_diverge))] = explained >= (1 - _WITHIN) * squares
        units = np.array([*(len(own.levels) for own in groupings), round(model.outcome.counts.sum())])
        return cls((*(own.name for own in groupings), ""), units, between)

    def spare(self, places: Ints) -> Ints:
        """(levels,): the degrees of freedom that a model with parameters at these `places` leaves."""
        return self.units - self.between[:, places].sum(axis=1)

    def coarsest(self, places: Ints) -> Ints:
        """(parameters,): the level that leaves each the fewest degrees of freedom, in the model of these `places`."""
        return np.where(self.between, self.spare(places)[:, None], np.inf).argmin(axis=0)


@dataclass(frozen=True, eq=False)
class Evidence:
    """That of data set `b`."""

    problem: ModelProblem
    b: int
    model: MixedModel
    levels: Levels

    def places(self, mask: Flags) -> Ints:
        """Those of a model's parameters that are not aliased."""
        return np.flatnonzero(self.problem._present(mask[None], np.array([self.b]))[0])

    def _deviances(self, masks: Flags) -> Floats:
        return self.problem.fit(masks, np.full(len(masks), self.b)).deviance

    @lazy
    def mask(self) -> Flags:
        """The reference model: the full one, unless it leaves too few observations, or too few groups.

        Then it has the terms that vary within groups, if there is room for them, and any others with clear effects,
        alone or together.
        """
        space, levels = self.problem.space, self.levels
        mask, every = space.smallest(1)[0], np.ones(len(space), bool)
        if roomy := 2 * self.problem.parameters <= self.model.nobs:
            spare = levels.spare(self.places(every))
            short = spare < np.minimum(_AMPLE, _AMPLE_EACH * (levels.spare(self.places(mask)) - spare))
            mask |= space.by_term(levels.between[:-1][short[:-1]].any(axis=0).astype(float)) == 0
        for _ in range(_MOST_STEPS):
            if mask.all() or not (term := self._clear_term(mask)):
                break
            mask[term] = True
        return every if roomy and (mask.all() or self._jointly_clear(mask, every)) else mask

    def _jointly_clear(self, mask: Flags, every: Flags) -> bool:
        """Whether the terms outside a model matter together, as effects that hide one another would."""
        before, after = (self.levels.spare(self.places(own)) for own in (mask, every))
        level, drop = after.argmin(), -np.diff(self._deviances(np.array([mask, every])))[0]
        p = _p_values(drop, before[level] - after[level], after[level], self.levels.units[level])
        return bool(after[level] >= 2 and p < _JOINT_LEVEL)

    def _clear_term(self, mask: Flags) -> int:
        """The term outside a model whose test is the most significant, if it is so among them all; otherwise 0."""
        space, places = self.problem.space, self.places(mask)
        level = self.levels.coarsest(places)[np.minimum(space.start[:-1], self.problem.parameters - 1)]
        df, units = self.levels.spare(places)[level] - space.widths, self.levels.units[level]
        roomy = 2 * (len(places) + space.widths) <= self.model.nobs
        terms = np.flatnonzero(~mask & (space.widths > 0) & (df >= 2) & roomy)
        if not len(terms):
            return 0
        deviances = self._deviances(mask | (np.append(0, terms)[:, None] == np.arange(len(space))))
        drops = np.nan_to_num(deviances[0] - deviances[1:], posinf=0)
        if self.problem.may_be_overdispersed:
            pearson = Restricted.of(self.model, places).pearson
            drops /= pearson.inflation if pearson else 1
        p = _p_values(drops, space.widths[terms], df[terms], units[terms])
        best = np.lexsort((-drops, p))[0]
        return int(terms[best]) if p[best] * len(terms) < _LEVEL else 0

    @lazy
    def reference(self) -> Restricted:
        return Restricted.of(self.model, self.places(self.mask))

    @lazy
    def effects(self) -> DesignEffects:
        """A term has the mean scale of its parameters, and the fewest of their degrees of freedom.

        Where a variance is estimated at zero, Satterthwaite's degrees of freedom take it as known. So a parameter never
        has more than its groups leave, and those are the ones of a parameter outside the reference model.
        """
        (likelihood, fit, pearson), levels, space = self.reference, self.levels, self.problem.space
        level = levels.coarsest(fit.places)
        df = np.maximum(levels.spare(fit.places)[level], 1.0)
        scale, within = levels.units[level] / df, level == len(levels.units) - 1
        if not self.model.family.gaussian:
            scale[within], df[within] = pearson.inflation if pearson else 1, np.inf
        scale[fit.places] = np.fmax(fit.covariance.diagonal() / likelihood.covariance.diagonal(), 1)
        df[fit.places] = np.fmin(df[fit.places], fit.df(np.eye(fit.places[-1] + 1)[fit.places]))
        scales, fewest = np.maximum(space.by_term(scale) / np.maximum(space.widths, 1), 1), np.full(len(space), np.inf)
        np.minimum.at(fewest, space.owners, df)
        scales[0], fewest[0] = 1, np.inf
        return DesignEffects(scales, fewest, scale[: space.widths[0]])

    def least_drops(self, chi_squared: Floats, inflation: Floats) -> Floats:
        """(..., terms): the drop in −2ℓ/ĉ that a term of noise passes as seldom as chi-squared passes these values.

        Among m units, −2ℓ falls by m·log(1 + d·F/df). Most models have fewer terms than the reference model, so the
        degrees of freedom are midway to those of a model with the term and one other. ĉ is the `inflation` (..., 1). It
        is right for a term that varies within groups, but the groups' variance has taken up the excess for the rest.
        """
        effects, widths = self.effects, self.problem.space.widths
        df = np.minimum(effects.df, 1e6)
        units = df * effects.scale
        df = np.where(self.mask, np.maximum(df, (df + units - widths - 2) / 2), np.maximum(df - widths - 1, 1))
        drops = units * np.log1p(DesignEffects(np.ones(len(df)), df).drop(chi_squared, widths) / df)
        within = self.problem.space.by_term(np.all(~self.levels.between[:-1], axis=0).astype(float)) > 0
        return np.where(within & (inflation > 1), chi_squared, np.maximum(drops, chi_squared) / inflation)


def _p_values(drops: Floats, d: Ints, df: Ints, units: Ints) -> Floats:
    """Of the F tests that go with these drops in −2ℓ, on d parameters that are measured on so many `units`."""
    statistics = np.expm1(np.clip(drops / units, 0, 500)) * df / np.maximum(d, 1)
    return special.fdtrc(np.maximum(d, 1), np.maximum(df, 1), statistics)
