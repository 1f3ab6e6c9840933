"""The way from the working basis to the user's coefficients and predictions, for every model of a space at once."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, overload

import numpy as np
import pandas as pd

from modelsel.arrays import Flags, Floats, Ints
from modelsel.data import Encoder
from modelsel.data.frames import as_frame
from modelsel.errors import OptionError, suggestion
from modelsel.models.auxiliary import Auxiliary
from modelsel.models.basis import standardise, within_strata
from modelsel.models.general.problem import ModelProblem
from modelsel.models.glm.families import Family
from modelsel.models.glm.problem import as_glm
from modelsel.models.interface import Covariates, Model
from modelsel.models.mixed.conditional import Conditional
from modelsel.models.mixed.problem import MixedProblem
from modelsel.models.regression import GLMRegression, Regression
from modelsel.models.rotation import whitener

_STEP = 1e-5  # on the working basis, whose columns have unit variance
_NO_VARIANCE = 1e-12  # in a combination of standardised columns


@dataclass(frozen=True, eq=False)
class Coordinates(ABC):
    """A row of the working basis is (x − centre)·transform, for the design's columns x of these `terms`.

    Attributes
    ----------
    names : of the user's coefficients: the baseline parameters, and then each column's in all the equations.
    aliased : the coefficients whose columns are constant, or aliased within their term or with the strata.
    shifts : (baseline, equations), as in `Model.shifts`.
    level, scale : what was taken off a Gaussian response, and what it was then divided by.
    outputs : the names of what `predict` gives for a row.
    """

    encoder: Encoder
    names: tuple[str, ...]
    terms: tuple[int, ...]
    centre: Floats
    transform: Floats
    aliased: Flags
    shifts: Floats
    level: float
    scale: float
    outputs: tuple[str, ...]

    @property
    def may_diverge(self) -> Sequence[int]:
        """The places of baseline parameters that may run to a boundary in a valid fit, such as a zero part's."""
        return ()

    def coefficient_rows(self) -> tuple[Floats, Floats]:
        """The linear functions of the working parameters that are the user's coefficients, and their constants."""
        baseline, equations = self.shifts.shape
        rows = np.zeros((len(self.names), baseline + equations * self.transform.shape[1]))
        rows[:baseline, :baseline] = np.eye(baseline)
        rows[:baseline, baseline:] = np.kron(-self.centre @ self.transform, self.shifts)
        for equation in range(baseline, baseline + equations):
            rows[equation::equations, equation::equations] = self.transform
        return self.scale * rows, self.level * (np.arange(len(rows)) == 0)

    def covariates(self, new: Any) -> tuple[Covariates, pd.Index]:
        """New rows on the working basis, and their labels. A row with a gap has NaN."""
        x, offset, index = self.encoder.encode(new, self.terms)
        return Covariates(((x - self.centre) @ self.transform).T, offset, np.empty((0, len(x)))), index

    @abstractmethod
    def predict(self, parameters: Floats, covariates: Covariates) -> Floats:
        """(models, rows, outputs), from working parameters (models, parameters); NaN at a row with a gap."""

    def gradient(self, parameters: Floats, covariates: Covariates) -> Floats:
        """(rows, outputs, parameters): that of `predict` at one vector, by central differences."""
        steps = _STEP * np.eye(len(parameters))
        change = self.predict(parameters + steps, covariates) - self.predict(parameters - steps, covariates)
        return np.moveaxis(change, 0, -1) / (2 * _STEP)


@dataclass(frozen=True, eq=False)
class GLMCoordinates(Coordinates):
    """η is level + scale·([1, working row]·β) + offset."""

    family: Family

    def prediction_rows(self, new: Any) -> tuple[Floats, Floats, pd.Index]:
        """The linear functions of β that are η at new rows, their constants, and the rows' labels."""
        (x, offset, _), index = self.covariates(new)
        return self.scale * np.column_stack([np.ones(len(index)), x.T]), self.level + offset, index

    def predict(self, parameters: Floats, covariates: Covariates) -> Floats:
        eta = self.level + self.scale * (parameters[:, :1] + parameters[:, 1:] @ covariates.x) + covariates.offset
        return self.family.link.mean(eta)[:, :, None]


@dataclass(frozen=True, eq=False)
class ModelCoordinates(Coordinates):
    """Predictions are the `model`'s own."""

    model: Model
    auxiliary: Auxiliary

    @property
    def may_diverge(self) -> Sequence[int]:
        return self.model.may_diverge

    def covariates(self, new: Any) -> tuple[Covariates, pd.Index]:
        table = as_frame(new)
        covariates, index = super().covariates(table)
        return covariates._replace(auxiliary=self.auxiliary.encode(table)), index

    def predict(self, parameters: Floats, covariates: Covariates) -> Floats:
        whole = complete_rows(covariates)
        predictions = np.full((len(parameters), len(covariates.offset), len(self.outputs)), np.nan)
        predictions[:, whole] = self.predict_complete(parameters, covariates.take(whole))
        return predictions

    def predict_complete(self, parameters: Floats, covariates: Covariates) -> Floats:
        """`predict`, at rows without a gap."""
        return self.model.predict(parameters, covariates)

    def remaining_variance(self, parameters: Floats, covariates: Covariates) -> Floats:
        """(models, rows, outputs): the variance that the predictions would have if the parameters were known."""
        return np.zeros((len(parameters), len(covariates.offset), len(self.outputs)))


@dataclass(frozen=True, eq=False)
class MixedCoordinates(ModelCoordinates):
    """Predictions take a known group's effects from the `conditional` distribution."""

    conditional: Conditional

    def covariates(self, new: Any) -> tuple[Covariates, pd.Index]:
        table = as_frame(new)
        covariates, index = super().covariates(table)
        groups = self.conditional.encode(self.encoder.encode_groups(table))
        return covariates._replace(auxiliary=np.vstack([covariates.auxiliary, groups])), index

    def predict_complete(self, parameters: Floats, covariates: Covariates) -> Floats:
        return self.conditional.predict(parameters, covariates)

    def remaining_variance(self, parameters: Floats, covariates: Covariates) -> Floats:
        return self.conditional.variance(parameters, covariates)


def complete_rows(covariates: Covariates) -> Ints:
    """The places of the rows without a gap."""
    return np.flatnonzero(np.isfinite(np.vstack(covariates)).all(axis=0))


@overload
def coordinates(regression: GLMRegression, about: Collection[int] | None = None) -> GLMCoordinates: ...
@overload
def coordinates(
    regression: Regression, about: Collection[int] | None = None, mask: Flags | None = None
) -> Coordinates: ...
def coordinates(regression: Regression, about: Collection[int] | None = None, mask: Flags | None = None) -> Coordinates:
    """The way back for every model, or for the one with this `mask` and its submodels.

    Given the positions of some terms, it is good only for the coefficients of those `about`, and far smaller.
    """
    design, problem, space = regression.design, regression.problem.completed[0], regression.problem.columns
    blocks = {t: terms_behind(regression, t) for t in range(len(space)) if mask is None or mask[t]}
    if about is not None:
        blocks = {t: behind for t, behind in blocks.items() if any(term in about for term in behind)}
    terms = sorted({term for behind in blocks.values() for term in behind})
    columns = np.array(design.columns_of(terms), int)
    x = design.matrix.T[columns]
    centre, deviation = standardise(x, problem.weights)
    transform = np.zeros((len(columns), problem.x.shape[1]))
    per_unit, aliased = 1 / np.where(deviation > 0, deviation, np.inf), np.append(False, deviation == 0)
    single = mask is not None and isinstance(problem, ModelProblem)  # One model can leave out its repeats, as in R.
    for t, behind in blocks.items():
        sources = np.searchsorted(columns, design.columns_of(behind))
        own = slice(max(space.start[t], 1), space.start[t + 1])
        if len(sources) == 1:  # The working column is the standardised one, unless that is constant.
            transform[sources, own] = 1
        elif len(sources):
            transform[sources, own], unseen = combination(x[sources], problem.x[0, own])
            if (t == 0 or single) and len(unseen):
                transform[sources, own], repeats = _without_repeats(transform[sources, own], unseen)
                aliased[1 + sources] |= repeats
                continue
            origin = (centre * per_unit)[sources]
            aliased[1 + sources] |= np.abs(unseen).max(axis=0, initial=0) > 1e-6
            aliased[0] |= np.abs(unseen @ origin).max(initial=0) > 1e-6 * (1 + np.abs(origin).max())
    if design.strata is not None:
        within = within_strata(x, design.strata)
        for behind in filter(None, blocks.values()):
            sources = np.searchsorted(columns, design.columns_of(behind))
            aliased[1 + sources] |= _absorbed(x[sources], within[sources])
    transform = transform[:, 1:] * per_unit[:, None]
    headers, shared = [design.columns[column] for column in columns], (tuple(terms), centre, transform)
    if isinstance(problem, ModelProblem):
        model, auxiliary = problem.models[0], regression.auxiliary
        names = (*model.baseline, *coefficient_names(headers, model.equations))
        aliased = np.append(aliased[0] & model.shifts.any(axis=1), aliased[1:].repeat(len(model.equations)))
        plain = ModelCoordinates(
            design.encoder,
            names,
            *shared,
            aliased,
            model.shifts,
            model.level,
            model.scale,
            model.outputs,
            model,
            auxiliary,
        )
        if isinstance(problem, MixedProblem):
            return MixedCoordinates(**vars(plain), conditional=problem.conditional(mask))
        return plain
    names, family, level, scale = ("Intercept", *headers), as_glm(problem).family, regression.centre, regression.scale
    return GLMCoordinates(design.encoder, names, *shared, aliased, np.ones((1, 1)), level, scale, ("estimate",), family)


def coefficient_names(columns: Sequence[str], equations: Sequence[str]) -> list[str]:
    """Each column's coefficients, in all the equations."""
    return [f"{column} ({equation})" if equation else column for column in columns for equation in equations]


def terms_behind(regression: Regression, term: int) -> list[int]:
    """The positions in the design whose columns make up a term of the space: its own and their lower-order terms."""
    return regression.design.with_lower_order(regression.candidates[term - 1] if term else regression.forced)


def combination(sources: Floats, targets: Floats) -> tuple[Floats, Floats]:
    """The shortest T for which T′·sources is `targets`, and rows that span the combinations of sources that vanish."""
    if (white := whitener(sources)) is not None:
        return white.T @ white @ (sources @ targets.T), np.empty((0, len(sources)))
    left, singular, right = np.linalg.svd(sources, full_matrices=False)
    seen = singular > 1e-12 * singular[0]
    shortest = left[:, seen] / singular[seen] @ (right[seen] @ targets.T)
    return shortest, np.eye(len(sources)) - left[:, seen] @ left[:, seen].T


def _absorbed(sources: Floats, within: Floats) -> Flags:
    """Which sources have a part in a combination that varies between strata alone, given their parts `within` them."""
    sizes, vectors = np.linalg.eigh(within @ within.T / within.shape[1])
    flat = vectors[:, sizes < _NO_VARIANCE]
    sizes, vectors = np.linalg.eigh(flat.T @ sources @ sources.T @ flat / sources.shape[1])
    return np.abs(flat @ vectors[:, sizes >= _NO_VARIANCE]).max(axis=1, initial=0) > 1e-6


def _without_repeats(shortest: Floats, unseen: Floats) -> tuple[Floats, Flags]:
    """From `combination`, the T that uses no source which repeats earlier ones, and which those are."""
    repeats = np.zeros(len(unseen), bool)
    for source in reversed(range(len(unseen))):
        if unseen[source, source] > 1e-10:
            repeats[source], vanishing = True, unseen[source, :, None] / unseen[source, source]
            shortest, unseen = shortest - vanishing * shortest[source], unseen - vanishing * unseen[source]
    return np.where(repeats[:, None], 0, shortest), repeats


def call_on_coefficients(function: Callable[[Mapping[str, float]], float], coefficients: Mapping[str, float]) -> float:
    """A user's function of the coefficients by name; NaN outside its domain."""
    try:
        with np.errstate(all="ignore"):
            return float(function(coefficients))
    except (ArithmeticError, ValueError):
        return np.nan
    except KeyError as error:
        raise OptionError(f"There is no coefficient {error}. {suggestion(error.args[0], coefficients)}") from error
    except TypeError as error:
        raise OptionError(f"Expected a function from a dict of coefficients to one number: {error}.") from error
