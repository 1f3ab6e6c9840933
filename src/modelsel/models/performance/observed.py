"""Responses and their predictions, in the one form that the measures take for every model class."""

from dataclasses import dataclass, replace
from enum import Enum, auto
from typing import NamedTuple, Self

import numpy as np

from modelsel.arrays import Floats, Ints
from modelsel.models.general.problem import ModelProblem
from modelsel.models.glm.links import IDENTITY, LOG, LOGIT
from modelsel.models.glm.problem import GLMProblem, as_glm
from modelsel.models.interface import Covariates, Model, SurvivalModel
from modelsel.models.mixed.model import MixedModel
from modelsel.models.mixed.problem import MixedProblem
from modelsel.models.problem import Problem
from modelsel.threads import lazy

_LINKS = {link.name: link for link in (IDENTITY, LOG, LOGIT)}
_TINY = 1e-15


class Kind(Enum):
    """The kind of a response, which decides the measures that apply."""

    NUMBER = auto()
    BINARY = auto()
    ORDERED = auto()
    UNORDERED = auto()
    SURVIVAL = auto()


class Predictions(NamedTuple):
    """What several models predict.

    Attributes
    ----------
    effects : (models, rows, equations), the terms' part of each linear predictor, measured from the mean covariates.
    expected : (models, rows, outputs), on the response's scale. For survival times it is the risk of an event by a
        horizon, and without a horizon it has no outputs.
    """

    effects: Floats
    expected: Floats

    def at(self, models: Ints, rows: Ints) -> "Predictions":
        """As if from one model: the prediction of each of these `models` at the row that goes with it."""
        return Predictions(self.effects[models, rows][None], self.expected[models, rows][None])


@dataclass(frozen=True, eq=False)
class Observed:
    """A single data set as entries that each have one outcome: a row with successes and failures is two entries.

    Attributes
    ----------
    source : the data set. A mixed model predicts its rows as those of new groups.
    problem : the same, or for a mixed model the generalised linear one on its rows, by which predictions are judged.
    level, scale : what was taken off a Gaussian response, and what it was then divided by.
    rows : (entries,), each entry's row of the problem.
    values : (entries,), the responses in their own units, less a Gaussian offset; or their levels' numbers.
    counts : (entries,), the observations that each stands for.
    blocks : (entries,). Entries are ranked only against those of their own block, such as a fold.
    mixed : a mixed model, and the rows as it takes them.
    """

    source: Problem
    problem: Problem
    level: float
    scale: float
    rows: Ints
    values: Floats
    counts: Floats
    blocks: Ints
    mixed: tuple[MixedModel, Covariates] | None

    @classmethod
    def of(cls, source: Problem, level: float = 0.0, scale: float = 1.0) -> Self:
        problem, mixed = source, None
        if isinstance(source, MixedProblem):
            model, (y,), offset = source.models[0], source.y, source.offset
            if model.family.gaussian:
                y, offset = y - offset, np.zeros(len(y))
            counts, mixed = source.counts * model.trials, (model, model.covariates)
            problem = GLMProblem(model.family, source.columns, source.x, y[None], source.weights, counts, offset)
        rows, values, counts = np.arange(len(problem.counts)), level + scale * problem.y[0], problem.counts
        if problem.categorical and (values % 1).any():
            events = np.rint(values * counts)
            both = np.column_stack([events, counts - events])
            rows, failed = both.nonzero()
            values, counts = 1.0 - failed, both[rows, failed]
        return cls(source, problem, level, scale, rows, values, counts, np.zeros(len(rows), np.int64), mixed)

    def take(self, entries: Ints, counts: Floats, blocks: Ints) -> Self:
        """These entries, each standing for this many observations."""
        return replace(self, rows=self.rows[entries], values=self.values[entries], counts=counts, blocks=blocks)

    @lazy
    def weights(self) -> Floats:
        """(entries,): `counts` times the precision weights."""
        return self.counts * (self.problem.weights / self.problem.counts)[self.rows]

    @property
    def model(self) -> Model | None:
        """The model class bound to the problem's rows; None for a generalised linear model."""
        return self.problem.models[0] if isinstance(self.problem, ModelProblem) else None

    @lazy
    def kind(self) -> Kind:
        problem, model = self.problem, self.model
        if model is None:
            return Kind.BINARY if problem.categorical else Kind.NUMBER
        if model.outcome.events is not None:
            return Kind.SURVIVAL
        if len(problem.levels) > 2:
            return Kind.ORDERED if len(problem.equations) == 1 else Kind.UNORDERED
        if model.prediction_range == "probability" and np.isin(problem.y[0], (0, 1)).all():
            return Kind.BINARY
        return Kind.NUMBER

    @lazy
    def events(self) -> Floats:
        """(entries,): 1 where a survival time ends in an event, and 0 where it is censored."""
        events = self.problem.uncensored(0)
        assert events is not None
        return events[self.rows]

    @lazy
    def starts(self) -> Floats | None:
        """(entries,): the times of entry, if survival times have any."""
        starts = self.model.outcome.starts if self.model else None
        return None if starts is None else starts[self.rows]

    @lazy
    def strata(self) -> Ints:
        """(entries,): the strata of survival times; otherwise zeros."""
        if self.model and self.kind is Kind.SURVIVAL and len(self.model.covariates.auxiliary):
            return self.model.covariates.auxiliary[0, self.rows].astype(np.int64)
        return np.zeros(len(self.rows), np.int64)

    @property
    def has_exposure(self) -> bool:
        """Whether the responses are counts with an offset, whose squared errors say more of it than of the terms."""
        link = self.model.prediction_scale if self.model else self.problem.description.link
        return link == "log" and not self.problem.continuous and bool(np.ptp(self.problem.offset))

    @property
    def predicts_risk(self) -> bool:
        """Whether the responses are survival times, of a class that has survival curves."""
        return self.kind is Kind.SURVIVAL and isinstance(self.model, SurvivalModel)

    def from_expected(self, predicted: Floats, risks: Floats | None = None) -> Predictions:
        """One model's predictions, from what `Selection.predict` gives for the problem's rows (rows, outputs).

        `risks` (rows, 1) are those by a horizon, for survival times.
        """
        model, offset = self.model, self.problem.offset[:, None]
        link = _LINKS[model.prediction_scale] if model else as_glm(self.problem).family.link
        if self.kind is Kind.UNORDERED:
            eta = np.log(predicted[:, 1:].clip(_TINY) / predicted[:, :1].clip(_TINY))
        elif self.kind is Kind.ORDERED:
            eta = np.log(predicted[:, 1:].sum(axis=1, keepdims=True).clip(_TINY) / predicted[:, :1].clip(_TINY))
        else:
            own = predicted[:, -1:] if self.kind is Kind.BINARY else predicted[:, :1]
            eta = link.of(own if link in (IDENTITY, LOG) else own.clip(_TINY, 1 - _TINY))
        effects = eta - offset - (eta - offset).mean(axis=0)
        if self.kind is Kind.SURVIVAL:
            predicted = predicted[:, :0] if risks is None else risks
        return Predictions(effects[None, self.rows], predicted[None, self.rows])

    def predict(self, parameters: Floats, horizon: float | None = None, fitted: Self | None = None) -> Predictions:
        """At each entry, from working parameters (models, parameters).

        Survival curves take their baseline hazard from the `fitted` data set, which by default is this one.
        """
        problem, model, equations = self.problem, self.model, len(self.problem.equations)
        x = problem.x[0, 1:]
        baseline = parameters.shape[1] - len(x) * equations
        slopes = parameters[:, baseline:].reshape(len(parameters), len(x), equations).mT
        effects = (slopes.reshape(len(parameters) * equations, len(x)) @ x).reshape(len(parameters), equations, -1).mT
        if self.mixed:
            mixed, covariates = self.mixed
            effects, expected = mixed.scale * effects, mixed.predict_over_groups(parameters, covariates)
            if problem.categorical:  # The mean over the groups is flatter than any one group's curve.
                effects = mixed.family.link.of(expected.clip(_TINY, 1 - _TINY)) - covariates.offset[:, None]
                effects -= effects.mean(axis=1, keepdims=True)
            if problem.least_squares:
                expected = expected - covariates.offset[:, None]
        elif model is None:
            eta = self.level + self.scale * (parameters[:, :1, None] + effects) + problem.offset[:, None]
            effects, expected = self.scale * effects, as_glm(problem).family.link.mean(eta)
        elif self.kind is not Kind.SURVIVAL:
            expected = model.predict(parameters, model.covariates)
        elif horizon is not None and isinstance(curves := (fitted or self).model, SurvivalModel):
            expected = 1 - curves.survival(parameters, model.covariates, np.array([horizon]))
        else:
            expected = np.empty((*effects.shape[:2], 0))
        if np.array_equal(self.rows, np.arange(effects.shape[1])):
            return Predictions(effects, expected)
        return Predictions(effects[:, self.rows], expected[:, self.rows])
