"""Draw a scenario's replicates: fresh covariates, and on them a response with effects and one without."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import special

from modelsel import options
from modelsel.arrays import Flags, Floats, Ints
from modelsel.errors import DataError, ModelselError, OptionError
from modelsel.models.basis import standardise
from modelsel.models.folding import random_folds
from modelsel.models.general.problem import ModelProblem
from modelsel.models.glm.families import find_family
from modelsel.models.glm.problem import GLMProblem
from modelsel.models.glm.responses import shift_to_mean
from modelsel.models.interface import Model
from modelsel.models.space import Space, most_terms
from modelsel.simulation.artificial import blank_model, draw_response
from modelsel.simulation.grouped import GROUP, group_codes, group_effects, group_names, with_random_effect
from modelsel.simulation.replicates import Replicates
from modelsel.simulation.scenario import Scenario

Streams = Sequence[np.random.Generator]
Target = str | Sequence[float] | None


class Replay(NamedTuple):
    """One replicate: a table of x1, x2 and so on, y and y_null; and the terms that have an effect on y.

    Survival times also have status and status_null, which are 1 for an event. Grouped rows have their group.
    """

    data: pd.DataFrame
    terms: tuple[str, ...]


class _Drawn(NamedTuple):
    """A batch's covariates and true coefficients.

    Attributes
    ----------
    values : (replicates, 1 + covariates, n), a factor's as its level's number.
    x, beta : the columns (replicates, columns, n), and their coefficients (replicates, columns).
    truth : (replicates, terms)
    order : (replicates, observations), uniform numbers that deal the folds.
    y : (replicates, 2, n), if a user's generator gave the responses.
    """

    values: Floats
    x: Floats
    beta: Floats
    truth: Flags
    order: Floats
    y: Floats | None = None


@dataclass(frozen=True)
class Source:
    """A scenario as a source of replicates. The `target` is a covariate's coefficient, or η at a row of values."""

    scenario: Scenario
    max_terms: int | None = None
    target: Target = None

    def __call__(self, streams: Streams) -> Replicates:
        drawn = self._covariates(streams)
        replicates = self._respond(drawn, streams)
        if self.scenario.analysis != "mixed":
            return replicates
        return with_random_effect(self.scenario, replicates, drawn.order)

    def replay(self, random: np.random.Generator) -> Replay:
        scenario, drawn = self.scenario, self._covariates([random])
        names, values = self._space().names[1:], drawn.values[0, 1:].T.copy()
        problem = self._respond(drawn, [random]).problem
        y = problem.y.reshape(2, scenario.n, scenario.trials).sum(axis=2)
        data = pd.DataFrame(values, columns=names)
        for name in names[len(names) - scenario.factors :]:
            data[name] = pd.Categorical.from_codes(
                data[name].astype(int), [f"L{i + 1}" for i in range(scenario.levels)]
            )
        data = data.assign(y=y[0], y_null=y[1], **({"trials": scenario.trials} if scenario.trials > 1 else {}))
        if scenario.groups is not None:
            data[GROUP] = pd.Categorical.from_codes(group_codes(scenario), list(group_names(scenario)))
        if problem.uncensored(0) is not None:
            data = data.assign(status=problem.uncensored(0), status_null=problem.uncensored(1))
        return Replay(data, tuple(name for name, true in zip(names, drawn.truth[0, 1:], strict=True) if true))

    def _space(self) -> Space:
        scenario = self.scenario
        most = most_terms(self.max_terms, 0, scenario.n * scenario.trials, sum(scenario.widths))
        return Space.of(scenario.widths, most, capped=most is not None and self.max_terms is None)

    def _covariates(self, streams: Streams) -> _Drawn:
        return (_built_in if self.scenario.generator is None else _generated)(self.scenario, streams)

    def _respond(self, drawn: _Drawn, streams: Streams) -> Replicates:
        if self.scenario.model_class is None:
            return self._respond_as_glm(drawn, streams)
        return self._respond_as(self.scenario.model_class, drawn, streams)

    def _respond_as(self, model_class: type[Model], drawn: _Drawn, streams: Streams) -> Replicates:
        scenario, settings = self.scenario, self.scenario.class_settings
        x, beta, weights = self._on_working_scale(drawn.x, drawn.beta[:, None])
        models, coefficients = [], []
        for random, columns, (own,), by_group in zip(streams, x, beta, group_effects(scenario, streams), strict=True):
            blank, baseline = blank_model(model_class, columns[1:], settings)
            slopes = own[:, None] if len(blank.equations) == 1 else self._share_out(own, blank, random)
            for effects, offset in zip((slopes, np.zeros_like(slopes)), by_group, strict=True):
                coefficients.append(np.append(baseline + blank.shifts @ (scenario.intercept + effects[0]), effects[1:]))
                models.append(draw_response(blank, coefficients[-1], offset, settings, random))
        problem, true = ModelProblem.of(self._space(), models, random_folds(drawn.order)), np.array(coefficients)
        if weights is not None:  # Thresholds are no part of the linear predictor.
            weights = np.column_stack([np.outer(weights[:, 0], blank.shifts[:, 0] > 0), weights[:, 1:]])
        return Replicates(problem, drawn.truth, true, 0.0, {}, _target(weights, true))

    def _share_out(self, beta: Floats, blank: Model, random: np.random.Generator) -> Floats:
        """(columns, equations): each term's effect, in a random direction over the equations."""
        if self.target is not None:
            raise OptionError(f"A target is for one linear predictor, and {blank.title} has several.")
        ways = random.standard_normal((len(self.scenario.widths), len(blank.equations)))
        return beta[:, None] * np.repeat(ways / np.linalg.norm(ways, axis=1, keepdims=True), self.scenario.widths, 0)

    def _respond_as_glm(self, drawn: _Drawn, streams: Streams) -> Replicates:
        scenario, family = self.scenario, find_family(str(self.scenario.family), self.scenario.link)
        beta = np.stack([drawn.beta, np.zeros_like(drawn.beta)], axis=1)
        beta[:, :, 0] = scenario.intercept
        eta = beta @ drawn.x + group_effects(scenario, streams)
        if scenario.prevalence is not None:
            beta[:, :, 0] = shift_to_mean(family.link, eta, scenario.prevalence, np.full(scenario.n, 1 / scenario.n))
            eta += beta[:, :, :1]
        x, beta, weights = self._on_working_scale(drawn.x, beta)

        groups = np.repeat(np.arange(scenario.n), scenario.trials) if scenario.trials > 1 else None
        x, eta = (array if groups is None else np.take(array, groups, axis=2) for array in (x, eta))
        blank = replace(
            GLMProblem.plain(family, self._space(), x, drawn.order, random_folds(drawn.order)), groups=groups
        )
        y = _responses(scenario, blank, eta, streams) if drawn.y is None else drawn.y
        y, true = y.reshape(2 * len(streams), -1), beta.reshape(2 * len(streams), -1)
        return Replicates(replace(blank, y=y), drawn.truth, true, scenario.spread, {}, _target(weights, true))

    def _on_working_scale(self, x: Floats, beta: Floats) -> tuple[Floats, Floats, Floats | None]:
        """Columns, coefficients (replicates, any, columns) and a target's weights. A generator's are standardised."""
        weights = None if self.target is None else np.tile(self.target_weights(), (len(x), 1))
        if self.scenario.generator is None:
            return x, beta, weights
        x, beta = x.copy(), beta.copy()
        for i, columns in enumerate(x[:, 1:]):
            centre, deviation = standardise(columns, np.ones(x.shape[2]))
            beta[i, :, 0] += beta[i, :, 1:] @ centre
            beta[i, :, 1:] *= deviation
            if weights is not None:
                weights[i, 1:] = (weights[i, 1:] - weights[i, 0] * centre) / np.where(deviation > 0, deviation, np.inf)
        return x, beta, weights

    def target_weights(self) -> Floats:
        scenario, weights = self.scenario, np.zeros(sum(self.scenario.widths))
        numeric = scenario.covariates - scenario.factors
        if isinstance(self.target, str):
            weights[options.lookup("numeric covariate", self.target, {f"x{j}": j for j in range(1, numeric + 1)})] = 1
            return weights
        row = [options.number("target", value) for value in options.several(self.target)]
        if not 0 < len(row) <= numeric:
            raise OptionError(f"target must name a covariate, or give the values of the first 1 to {numeric} of them.")
        weights[: 1 + len(row)] = [1, *row]
        return weights


def _target(weights: Floats | None, coefficients: Floats) -> tuple[Floats, Floats] | None:
    """`Replicates.target`, from each replicate's weights and each data set's true coefficients."""
    if weights is None:
        return None
    weights = np.repeat(weights, 2, axis=0)
    return weights, (weights * coefficients).sum(axis=1)


def _built_in(scenario: Scenario, streams: Streams) -> _Drawn:
    n, p, count = scenario.n, scenario.covariates, len(streams)
    values, uniform = np.ones((count, 1 + p, n)), np.empty((count, 2 * p + n * scenario.trials))
    for i, random in enumerate(streams):
        random.standard_normal(out=values[i, 1:])
        random.random(out=uniform[i])
    _correlate(scenario, values[:, 1:])
    if scenario.group_covariates:  # Each group takes the values of its first row.
        codes, on_groups = group_codes(scenario), values[:, 1 : 1 + scenario.group_covariates]
        on_groups[:] = np.take(on_groups, np.searchsorted(codes, codes), axis=2)
    places, signs, order = np.split(uniform, [p, 2 * p], axis=1)
    if scenario.coefficients is None:
        turn: Ints = places.argsort(axis=1).argsort(axis=1)
        true = turn < scenario.effects
        sizes = true * np.copysign(scenario.effect_size * scenario.taper**turn, signs - 0.5)
    else:
        sizes = np.tile(np.pad(np.array(scenario.coefficients), (0, p - len(scenario.coefficients))), (count, 1))
        true = sizes != 0

    first = 1 + p - scenario.factors
    values[:, first - scenario.binary : first] = np.copysign(1, values[:, first - scenario.binary : first])
    x, beta = values, np.column_stack([np.zeros(count), sizes])
    if scenario.factors:
        levels = np.searchsorted(special.ndtri(np.arange(1, scenario.levels) / scenario.levels), values[:, first:])
        values[:, first:], contrasts = levels, _contrasts(scenario.levels)[levels].swapaxes(2, 3)
        x = np.concatenate([values[:, :first], contrasts.reshape(count, -1, n)], axis=1)
        ways = np.array([random.standard_normal((scenario.factors, scenario.levels - 1)) for random in streams])
        ways *= beta[:, first:, None] / np.linalg.norm(ways, axis=2, keepdims=True)
        beta = np.column_stack([beta[:, :first], ways.reshape(count, -1)])
    return _Drawn(values, np.ascontiguousarray(x), beta, np.column_stack([np.ones(count, bool), true]), order)


def _correlate(scenario: Scenario, x: Floats) -> None:
    """Give independent normals (replicates, covariates, n) the scenario's correlations, in place."""
    rho = scenario.correlation
    if not isinstance(rho, float):
        x[:] = np.linalg.cholesky(np.array(rho)) @ x
    elif scenario.structure == "autoregressive":
        for j in range(1, scenario.covariates if rho else 0):
            x[:, j] = rho * x[:, j - 1] + math.sqrt(1 - rho**2) * x[:, j]
    else:  # The matrix has one eigenvalue for a block's mean, and another for the differences from it.
        for first in range(0, scenario.covariates, scenario.block):
            block = x[:, first : first + scenario.block]
            mean = block.mean(axis=1, keepdims=True)
            block[:] = math.sqrt(1 - rho) * (block - mean) + math.sqrt(1 + (block.shape[1] - 1) * rho) * mean


def _contrasts(levels: int) -> Floats:
    """(levels, levels − 1): Helmert's, with mean 0 and variance 1 over equally likely levels."""
    level, step = np.arange(levels)[:, None], np.arange(1, levels)
    return ((level < step) - step * (level == step)) * np.sqrt(levels / (step * (step + 1)))


def _responses(scenario: Scenario, blank: GLMProblem, eta: Floats, streams: Streams) -> Floats:
    family, noise, df = blank.family, blank.noise(scenario.spread), scenario.noise_df
    if df is None:
        return np.array(
            [family.draw(random, mean, noise) for random, mean in zip(streams, family.link.mean(eta), strict=True)]
        )
    return eta + math.sqrt(scenario.spread * (df - 2) / df) * np.array(
        [random.standard_t(df, eta.shape[1:]) for random in streams]
    )


def _generated(scenario: Scenario, streams: Streams) -> _Drawn:
    assert scenario.generator is not None
    if scenario.factors or scenario.binary or scenario.trials > 1:
        raise OptionError(
            "A generator draws its own covariates and single responses, so binary, factors and trials do not apply."
        )
    try:
        given, n, p = [scenario.generator(random, scenario) for random in streams], scenario.n, scenario.covariates
    except ModelselError:
        raise
    except Exception as error:
        raise DataError(f"The generator raised {error!r}.") from error
    x, beta = np.ones((len(given), 1 + p, n)), np.zeros((len(given), 1 + p))
    x[:, 1:], beta[:, 1:] = _gather(given, "x", (n, p)).mT, _gather(given, "coefficients", (p,))
    y = None
    if given[0].keys() & {"y", "y_null"}:
        if scenario.model_class is not None:
            raise OptionError(f"For {scenario.title} a generator gives x and coefficients, and no y or y_null.")
        y = np.stack([_gather(given, key, (n,)) for key in ("y", "y_null")], axis=1)
        family = find_family(str(scenario.family))
        if family.outside(y.ravel()).any() or (family.name == "binomial" and not np.isin(y, (0, 1)).all()):
            raise DataError(f"The generator's responses do not suit the {family.name} family.")
    truth = (beta != 0) | (np.arange(1 + p) == 0)
    return _Drawn(x, x, beta, truth, np.array([random.random(n) for random in streams]), y)


def _gather(given: Sequence[Mapping[str, Any]], key: str, shape: tuple[int, ...]) -> Floats:
    try:
        values = np.array([one[key] for one in given], float)
        if values.shape[1:] == shape and np.isfinite(values).all():
            return values
    except (KeyError, IndexError, TypeError, ValueError):
        pass
    raise DataError(f"The generator must return a dict whose {key!r} is finite numbers of shape {shape}.")
