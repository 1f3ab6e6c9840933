"""`MixedModel`: what linear and generalised linear mixed models share.

The parameters are the fixed effects: the intercept, any zero part's coefficients, and then the columns'. The
"variances" are the roots of `RandomEffects`, followed by σ or by √α of a negative binomial. They count in k. Each fit
has its own, and everything else that needs them takes those of the full model.
"""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np
from numpy.polynomial.hermite_e import hermegauss
from scipy.special import expit

from modelsel.arrays import Flags, Floats, Ints
from modelsel.errors import DataError
from modelsel.kernels.dispersion import POISSON_LIMIT
from modelsel.models.glm.families import GAUSSIAN, Binomial, Family, Noise
from modelsel.models.glm.problem import GLMProblem
from modelsel.models.interface import Covariates, Derivatives, Model, Outcome
from modelsel.models.mixed.kernels.climbing import maximise, new_climb
from modelsel.models.mixed.kernels.laplace import Rows, Workspace, condition, new_workspace
from modelsel.models.mixed.random_effects import RandomEffects
from modelsel.models.space import Space
from modelsel.threads import lazy

MOST_SHARED = 100  # columns, for which it pays to share the full model's work among all the models
_NODES = 31  # of a mean over a group's effects


class MixedFits(NamedTuple):
    """The fits of several models.

    Attributes
    ----------
    loglik, status : (models,), with the status as in `Fits`.
    values : (models, k), the parameters at the models' places.
    covariances : each model's matrix of those, flat, if asked for.
    variances : (models, variances).
    """

    loglik: Floats
    status: Ints
    values: Floats
    covariances: Floats
    variances: Floats


class MixedFit(NamedTuple):
    """One model's estimates as they are reported: finite, and by REML if Gaussian.

    Attributes
    ----------
    places, values, covariance : its parameters' places (k,), their estimates, and their covariance.
    slopes : (any, k, k), uncorrelated changes of one standard error in that covariance. Where it is known, none.
    """

    places: Ints
    values: Floats
    covariance: Floats
    variances: Floats
    slopes: Floats
    separated: bool = False

    def parameters(self, count: int) -> Floats:
        """The whole vector, with zeros for those that are absent."""
        whole = np.zeros(count)
        whole[self.places] = self.values
        return whole

    def df(self, rows: Floats) -> Floats:
        """Satterthwaite's degrees of freedom for linear functions (functions, parameters) of the parameters."""
        used = rows[:, self.places]
        variance, spread = np.vecdot(used @ self.covariance, used), (np.vecdot(used @ self.slopes, used) ** 2).sum(0)
        return np.divide(2 * variance**2, spread, out=np.full(len(rows), np.inf), where=spread > 0).clip(1)


class MixedModel(Model):
    """A family with random effects in its linear predictor.

    Attributes
    ----------
    trials : (rows,), those of a binomial row, which are among its `outcome.weights`; otherwise ones.
    """

    def __init__(
        self,
        outcome: Outcome,
        covariates: Covariates,
        auxiliary_names: tuple[str, ...],
        family: Family,
        random: RandomEffects,
        trials: Floats,
    ) -> None:
        super().__init__(outcome, covariates, auxiliary_names)
        self.family, self.random, self.trials, self.ratio = family, random, trials, family.ratio
        inflated = "zero-inflated" if auxiliary_names else ""
        self.name = f"{inflated}-{family.name}".lstrip("-")
        self.title = f"{inflated} {family.title.replace('regression', 'mixed model')}".lstrip()
        self.prediction_scale = "logit" if isinstance(family, Binomial) else family.link.name
        self.discrete = not family.gaussian
        self.assumption = (
            "Each group's effects are drawn from a normal distribution, independently of the terms, and given them "
            f"the rows follow a {inflated} {family.title}.".replace("  ", " ")
        )

    @abstractmethod
    def maximise(self, places: Ints, tolerance: float, covariance: bool) -> MixedFits:
        """The maximum-likelihood fits of the models with parameters at these `places` (models, k), padded with −1."""

    @abstractmethod
    def estimate(self, places: Ints) -> MixedFit:
        """The estimates of the model with parameters at these `places` (k,)."""

    @abstractmethod
    def rows_at(self, variances: Floats) -> tuple[Rows, Floats, float]:
        """The data as the kernels take them, the variances in their form, and what their log-likelihood leaves out."""

    @abstractmethod
    def fit_work(self, rank: float) -> float:
        """As in `Problem.fit_work`."""

    @abstractmethod
    def dispersion(self, variances: Floats) -> float:
        """σ² on the working scale, or a negative binomial's α; otherwise 0."""

    def check(self) -> None:
        binary = isinstance(self.family, Binomial) and self.trials.max() == 1
        y = self.outcome.values - self.covariates.offset * self.family.gaussian
        for own in self.random.groupings if self.family.gaussian or binary else ():
            typical = np.empty(len(own.levels))
            typical[own.codes] = y
            if np.abs(y - typical[own.codes]).max() <= 1e-9 * self.scale:
                raise DataError(
                    f"{self.outcome.name} is constant within each group of {own.name!r}, so the rows of a group are "
                    "one observation. Keep one row of each, and drop the random effect."
                )

    @property
    def baseline(self) -> tuple[str, ...]:
        return ("Intercept", *(f"{name} (zero part)" for name in self.auxiliary_names))

    @property
    def may_diverge(self) -> Sequence[int]:
        return range(1, len(self.baseline))

    @property
    def variance_count(self) -> int:
        return len(self.random.cells) + self.family.dispersions

    @lazy
    def x(self) -> Floats:
        """(columns, rows), with the intercept's first."""
        return np.vstack([np.ones(len(self.trials)), self.covariates.x])

    @lazy
    def sensitivities(self) -> Floats:
        sizes = np.abs(np.vstack([self.x[:1], self.covariates.auxiliary, self.x[1:]])).max(axis=1)
        return np.where(sizes > 0, sizes, 1.0)

    def without_groups(self, family: Family) -> GLMProblem:
        """The family's regression on the same rows, in which each column of `x` is a term."""
        outcome, space = self.outcome, Space.of([1] * len(self.x))
        y, counts = outcome.values[None], outcome.counts * self.trials
        return GLMProblem(family, space, self.x[None], y, outcome.weights, counts, self.covariates.offset)

    @lazy
    def reference_columns(self) -> Flags:
        """The columns of `x` in the full model, or if the rows cannot bear that, only the intercept's."""
        every = np.ones((1, len(self.x)), bool)
        if 2 * len(self.x) > self.nobs:
            return np.arange(len(self.x)) == 0
        return ~np.isnan(self.without_groups(GAUSSIAN).fit(every).coefficients[0])

    def places_of(self, columns: Flags) -> Ints:
        """The places of the parameters of the model that has these columns of `x`."""
        return np.flatnonzero(np.concatenate([columns[:1], np.ones(len(self.auxiliary_names), bool), columns[1:]]))

    def columns_of(self, places: Ints) -> Ints:
        """The columns of `x` for these `places` (..., k), padded with −1."""
        zeros = len(self.auxiliary_names)
        slopes = places[..., 1 + zeros :]
        return np.concatenate([places[..., :1], np.where(slopes < 0, -1, slopes - zeros)], axis=-1)

    def kernel_order(self, k: int) -> Ints:
        """The kernels put the zero part before the intercept. This takes k parameters to their order."""
        end = 1 + len(self.auxiliary_names)
        return np.concatenate([np.arange(1, end), [0], np.arange(end, k)])

    @lazy
    def reference(self) -> MixedFit:
        """The fit with the `reference_columns`."""
        return self.estimate(self.places_of(self.reference_columns))

    def condition(
        self, parameters: Floats, variances: Floats, columns: Ints | None = None, slopes: Floats | None = None
    ) -> tuple[float, Workspace]:
        """The log-likelihood of one vector of parameters, and the groups' modes there, by `kernels.laplace`."""
        rows, first, constant = self.rows_at(variances)
        work, point = new_workspace(rows), np.append(first, parameters[self.kernel_order(len(parameters))])
        if columns is None or slopes is None:
            columns, slopes = np.empty(0, np.int64), np.empty((0, 0))
        return condition(rows, np.arange(len(self.x)), point, work, columns, slopes) + constant, work

    def log_densities(self, parameters: Floats) -> Floats:
        """The rows of a group have no separate parts, so each unit of weight gets an equal share."""
        loglik = [self.condition(own, self.reference.variances)[0] for own in parameters]
        return np.outer(loglik, np.full(len(self.trials), 1 / self.outcome.weights.sum()))

    def derivatives(self, places: Ints, values: Floats) -> Derivatives:
        """At the full model's variances."""
        rows, first, constant = self.rows_at(self.reference.variances)
        count, order = len(places), self.kernel_order(places.shape[1])
        points = np.hstack([np.tile(first, (count, 1)), values[:, order]])
        information, gradient = np.zeros((count, *points.shape[1:] * 2)), np.zeros(points.shape)
        loglik = climb(rows, self.columns_of(places), points, information, gradient, -1, np.zeros(rows.layout.size))[0]
        own = len(first) + np.argsort(order)
        return Derivatives(loglik + constant, gradient[:, own], information[:, own[:, None], own])

    def fixed_part(self, parameters: Floats, covariates: Covariates) -> Floats:
        """(models, rows): the linear predictor of a typical group, in the user's units."""
        slopes = parameters[:, len(self.baseline) :] @ covariates.x
        return self.level + self.scale * (parameters[:, :1] + slopes) + covariates.offset

    def extra_zeros(self, parameters: Floats, covariates: Covariates) -> Floats:
        """(models, rows): the chance of an extra zero."""
        zeros = len(self.auxiliary_names)
        return expit(parameters[:, 1 : 1 + zeros] @ covariates.auxiliary[:zeros]) * (zeros > 0)

    def mean(self, eta: Floats, parameters: Floats, covariates: Covariates) -> Floats:
        """(models, rows, 1): the mean response at these linear predictors."""
        return (self.family.link.mean(eta) * (1 - self.extra_zeros(parameters, covariates)))[:, :, None]

    def predict(self, parameters: Floats, covariates: Covariates) -> Floats:
        """For a new group, whose effects are taken as zero."""
        return self.mean(self.fixed_part(parameters, covariates), parameters, covariates)

    def predict_over_groups(self, parameters: Floats, covariates: Covariates) -> Floats:
        """The mean of a new group's response over its unknown effects, which under a curved link is not `predict`.

        The effects have the variance that they have at an average row.
        """
        eta, weights = self.fixed_part(parameters, covariates), self.outcome.weights
        if self.family.gaussian:
            return self.mean(eta, parameters, covariates)
        loadings = self.random.root(self.reference.variances).T @ self.random.z
        sd, (nodes, shares) = np.sqrt((loadings**2).sum(axis=0) @ weights / weights.sum()), hermegauss(_NODES)
        each = (
            share * self.mean(eta + sd * node, parameters, covariates)
            for node, share in zip(nodes, shares, strict=True)
        )
        return sum(each, np.zeros(())) / shares.sum()

    def simulate(self, parameters: Floats, random: np.random.Generator, excess: float = 0.0) -> Self:
        """With new effects for every group. Poisson counts and groups of trials get an `excess` dispersion."""
        effects = self.scale * self.random.draw(self.reference.variances, random)
        eta = self.fixed_part(parameters[None], self.covariates)[0] + effects
        return self.simulate_at(eta, parameters, random, excess)

    def simulate_at(self, eta: Floats, parameters: Floats, random: np.random.Generator, excess: float = 0.0) -> Self:
        """Responses drawn at this linear predictor (rows,), which has the groups' effects in it."""
        variances, outcome = self.reference.variances, self.outcome
        dispersion = self.dispersion(variances) if self.family.dispersions else excess
        dispersion *= self.scale**2 * (self.family.gaussian or dispersion > POISSON_LIMIT)
        noise = Noise(dispersion, self.trials, outcome.weights / outcome.counts, np.arange(len(eta)))
        y = self.family.draw(random, self.family.link.mean(eta), noise)
        if self.auxiliary_names:
            y[random.random(len(y)) < self.extra_zeros(parameters[None], self.covariates)[0]] = 0
        return self.with_values(y)

    def with_values(self, values: Floats) -> Self:
        return self.with_outcome(replace(self.outcome, values=values))

    def with_outcome(self, outcome: Outcome) -> Self:
        """The model on the same rows and working scale, with another response or other weights."""
        return self._on(outcome, self.covariates, self.random, self.trials)

    def take(self, rows: Ints, counts: Floats, copies: Ints | None = None) -> Self:
        """`copies` (rows,) numbers the draws of a cluster that a resample has more than once."""
        random = self.random.take(rows, 0 * rows if copies is None else copies)
        return self._on(self.outcome.take(rows, counts), self.covariates.take(rows), random, self.trials[rows])

    def _on(self, outcome: Outcome, covariates: Covariates, random: RandomEffects, trials: Floats) -> Self:
        model = type(self)(outcome, covariates, self.auxiliary_names, self.family, random, trials)
        model.level, model.scale = self.level, self.scale
        return model


def snapped(variances: Floats, units: Floats) -> Floats:
    """With zeros in place of what is only the search's rounding."""
    return np.where(np.abs(variances) < 2e-3 * units, 0.0, variances)


def climb(
    rows: Rows,
    columns: Ints,
    points: Floats,
    information: Floats,
    gradients: Floats,
    tolerance: float,
    modes: Floats,
    *,
    exact: bool = True,
) -> tuple[Floats, Ints, Floats]:
    """`kernels.climbing.maximise`, which gives the log-likelihoods, the statuses and the last model's modes."""
    loglik, status, work = np.empty(len(points)), np.empty(len(points), np.int64), new_workspace(rows)
    room, columns = new_climb(rows, points.shape[1]), np.ascontiguousarray(columns)
    maximise(rows, columns, points, information, gradients, float(tolerance), exact, modes, work, room, loglik, status)
    return loglik, status, work.modes
