"""`Model`: what the verbs ask of a model class.

A model has one or more linear predictors, and some baseline parameters that every model of a space shares: intercepts,
thresholds, a precision or a zero part. A vector of parameters lists the baseline ones, and then each column's
coefficients in all the equations. So with B baseline parameters and E equations, column j's coefficient in equation e
is at B + j·E + e, and the parameters of a term lie together.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import ClassVar, Literal, NamedTuple, Protocol, Self, runtime_checkable

import numpy as np

from modelsel.arrays import Floats, Ints
from modelsel.models.differences import central_differences, largest_slopes, near_maximum
from modelsel.threads import lazy


@dataclass(frozen=True, eq=False)
class Outcome:
    """A response as the table gave it.

    Attributes
    ----------
    name : str
        The response as it was typed.
    values : (rows,) array
        Numbers, or each row's place in `levels`. For a survival response, the times.
    levels : tuple of str
        A factor's levels in order; empty for numbers.
    weights : (rows,) array
        What multiplies each row's log-likelihood: `counts` times any precision weights.
    counts : (rows,) array
        The number of observations that each row stands for.
    labels
        The rows' labels in the table, for messages.
    events, starts : (rows,) arrays
        For a survival response: 1 for an event and 0 if censored, and any times of entry.
    """

    name: str
    values: Floats
    levels: tuple[str, ...]
    weights: Floats
    counts: Floats
    labels: Sequence[object]
    events: Floats | None = None
    starts: Floats | None = None

    def take(self, rows: Ints, counts: Floats) -> "Outcome":
        """These rows, each standing for this many observations."""
        events, starts = (None if part is None else part[rows] for part in (self.events, self.starts))
        weights, labels = (self.weights / self.counts)[rows] * counts, np.asarray(self.labels)[rows].tolist()
        return Outcome(self.name, self.values[rows], self.levels, weights, counts, labels, events, starts)


class Covariates(NamedTuple):
    """What some rows' distributions depend on.

    Attributes
    ----------
    x : (columns, rows) array
        Centred and scaled, without an intercept.
    offset : (rows,) array
        Added to the linear predictor.
    auxiliary : (any, rows) array
        Columns that are in every model and outside the linear predictor, such as the numbers of the strata, or the
        columns of a zero part.
    """

    x: Floats
    offset: Floats
    auxiliary: Floats

    def take(self, rows: Ints) -> "Covariates":
        return Covariates(np.take(self.x, rows, axis=1), self.offset[rows], np.take(self.auxiliary, rows, axis=1))


class Derivatives(NamedTuple):
    """Of several models: the log-likelihood (models,), its gradient (models, k), and the information (models, k, k)."""

    loglik: Floats
    gradient: Floats
    information: Floats


@runtime_checkable
class SurvivalModel(Protocol):
    """A model class with survival curves."""

    def survival(self, parameters: Floats, covariates: Covariates, times: object) -> Floats:
        """(models, rows, times): the chance of no event up to and including each time, at any rows."""

    def survival_variance(self, parameters: Floats, covariates: Covariates, times: object) -> Floats:
        """(models, rows, times): the variance that `survival` would have if the parameters were known."""


class Model(ABC):
    """A class of regression models, bound to its data.

    Methods take `parameters` as (models, parameters), with zeros for the absent columns.

    Attributes
    ----------
    name, title : str
        As in ``family="ordinal"``, and "ordinal logistic regression".
    ratio : str or None
        What the exponential of a coefficient is called, if it means anything.
    assumption : str
        A sentence on what the class assumes, for reports.
    prediction_scale : str
        "identity", "log" or "logit": the scale on which intervals for predictions are made, so that they stay in range.
    response_kinds : tuple of str
        Which of "numbers", "levels" and "survival" the class takes. Any other response is refused.
    discrete : bool
        Whether the density of whole numbers is a probability, so that `compare` can rank it against other such classes.
    partial_likelihood : bool
        Whether the likelihood leaves out the baseline hazard, as Cox's does.
    has_zero_part : bool
        Whether the class takes the option `zero`, whose columns it gets in `covariates.auxiliary`.
    has_thresholds : bool
        Whether the baseline parameters must stay in order, which Firth's penalty has to allow for.
    level, scale : float
        The user's coefficients are `scale` times those of the parameters, with `level` added to the first.
    auxiliary_names : tuple of str
        The names of the rows of `covariates.auxiliary`.
    """

    name: str
    title: str
    ratio: str | None = None
    assumption: str = ""
    prediction_scale: str = "identity"
    response_kinds: ClassVar[tuple[str, ...]] = ("numbers", "levels", "survival")
    discrete: bool = False
    partial_likelihood: ClassVar[bool] = False
    has_zero_part: ClassVar[bool] = False
    has_thresholds: ClassVar[bool] = False
    level: float = 0.0
    scale: float = 1.0

    def __init__(self, outcome: Outcome, covariates: Covariates, auxiliary_names: tuple[str, ...] = ()) -> None:
        self.outcome, self.covariates, self.auxiliary_names = outcome, covariates, auxiliary_names

    def check(self) -> None:  # noqa: B027
        """Raise a `DataError` if the user's response does not suit the class. Resamples are not checked."""

    @property
    def nobs(self) -> int:
        """The n of BIC and AICc: the observations, or of survival times the events (Volinsky and Raftery 2000)."""
        counts, events = self.outcome.counts, self.outcome.events
        return round(float(counts.sum() if events is None else counts @ events))

    @property
    def equations(self) -> tuple[str, ...]:
        """A name for each linear predictor."""
        return ("",)

    @property
    def baseline(self) -> tuple[str, ...]:
        """The names of the parameters that every model has."""
        return ("Intercept",)

    @property
    def shifts(self) -> Floats:
        """(baseline, equations): how the baseline parameters move when they take over a 1 from a linear predictor."""
        return np.eye(len(self.baseline), len(self.equations))

    @property
    def outputs(self) -> tuple[str, ...]:
        """The names of what `predict` gives for a row."""
        return ("estimate",)

    @property
    def prediction_range(self) -> Literal["probability", "positive", "real"]:
        """Where the values of `predict` lie. Intervals for them stay there too."""
        if self.outcome.levels or self.prediction_scale == "logit":
            return "probability"
        return "positive" if self.prediction_scale == "log" else "real"

    def start(self) -> Floats:
        """Baseline parameters from which to start a fit: zeros, or the fit without terms if zeros fit far worse."""
        zeros = np.zeros(len(self.baseline) + len(self.covariates.x) * len(self.equations))
        free = np.setdiff1d(np.arange(len(self.baseline)), list(self.may_diverge))
        return near_maximum(self.log_densities, self.outcome.weights, zeros, free)[: len(self.baseline)]

    @property
    def may_diverge(self) -> Sequence[int]:
        """The places of baseline parameters that may run to a boundary in a valid fit, such as a log dispersion."""
        return ()

    @lazy
    def start_parameters(self) -> Floats:
        """(parameters,): the start, with a zero for every coefficient."""
        return np.append(self.start(), np.zeros(len(self.covariates.x) * len(self.equations)))

    @lazy
    def start_loglik(self) -> float:
        """The log-likelihood at the start, which every model of the space can reach."""
        return float(self.log_densities(self.start_parameters[None])[0] @ self.outcome.weights)

    @lazy
    def sensitivities(self) -> Floats:
        """(parameters,): about the most that a unit of each changes a row's log density, by which steps are judged."""
        return largest_slopes(self.log_densities, self.start_parameters)

    def linear_predictors(self, parameters: Floats, covariates: Covariates) -> Floats:
        """(models, equations, rows), with the offset and without any baseline parameter."""
        slopes = parameters[:, len(self.baseline) :].reshape(len(parameters), len(covariates.x), len(self.equations))
        return slopes.mT @ covariates.x + covariates.offset

    @abstractmethod
    def log_densities(self, parameters: Floats) -> Floats:
        """(models, rows): each row's part in the log-likelihood, before its weight."""

    @abstractmethod
    def predict(self, parameters: Floats, covariates: Covariates) -> Floats:
        """(models, rows, outputs), at any rows."""

    def simulate(self, parameters: Floats, random: np.random.Generator) -> Self:
        """The model on the same covariates with a response drawn from one vector of parameters."""
        raise NotImplementedError

    def derivatives(self, places: Ints, values: Floats) -> Derivatives:
        """For models whose parameters at these `places` (models, k) have these `values`, and whose others are zero.

        Each row of `places` rises, starts with all the baseline parameters, and has whole columns. A model with fewer
        than k parameters is padded with −1, where the derivatives are zero. By default they are found by differences.
        """
        count, k = places.shape
        loglik, gradient, information = np.empty(count), np.zeros((count, k)), np.zeros((count, k, k))
        for m in range(count):
            own = places[m][places[m] >= 0]
            size, point = len(own), np.zeros(len(self.sensitivities))
            point[own] = values[m, :size]
            loglik[m], gradient[m, :size], information[m, :size, :size] = central_differences(
                self.log_densities, self.outcome.weights, point, own, self.sensitivities[own]
            )
        return Derivatives(loglik, gradient, information)

    def take(self, rows: Ints, counts: Floats) -> Self:
        """The model on these rows, each standing for this many observations: a fold or a resample."""
        return type(self)(self.outcome.take(rows, counts), self.covariates.take(rows), self.auxiliary_names)

    def log_score(self, parameters: Floats, held_out: Ints) -> Floats:
        """(models,): the log-likelihood of some rows, at parameters that were fitted without them."""
        return self.log_densities(parameters)[:, held_out] @ self.outcome.weights[held_out]

    def with_values(self, values: Floats) -> Self:
        """The model on the same covariates with another response."""
        return type(self)(replace(self.outcome, values=values), self.covariates, self.auxiliary_names)

    def with_times(self, times: Floats, events: Floats) -> Self:
        """The model on the same covariates with other survival times. `events` is 1 for an event and 0 if censored."""
        outcome = replace(self.outcome, values=times, events=np.asarray(events, float))
        return type(self)(outcome, self.covariates, self.auxiliary_names)
