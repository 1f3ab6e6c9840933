"""What the user wants estimated, as a function of the coefficients.

A target takes θ, as `Parameters` defines it. Its `values` are on the scale of its `link`, where intervals are made.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from modelsel import options
from modelsel.arrays import Flags, Floats
from modelsel.data import as_frame
from modelsel.data.columns import row_name
from modelsel.data.reading.files import SPACED, TYPED, WORKBOOKS
from modelsel.display.document import counted
from modelsel.errors import DataError, OptionError, listing, suggestion
from modelsel.focused.parameters import Parameters
from modelsel.focused.predictions import predictor
from modelsel.models.coordinates import call_on_coefficients, coefficient_names
from modelsel.models.glm import links
from modelsel.models.interface import Covariates
from modelsel.models.problem import Problem
from modelsel.models.regression import Regression

_TABLE_SUFFIXES = {".csv", ".tsv", *SPACED, *TYPED, *WORKBOOKS}
_KINDS = "a coefficient's name, rows to predict at (a frame, a dict or a file), or a function of the coefficients"


class Request(NamedTuple):
    """The options of `focus` that say what to estimate."""

    target: Any
    rows: str
    outcome: object


class Target(ABC):
    """One or more quantities.

    Attributes
    ----------
    ratio : what their exponentials are called, if those mean anything.
    outputs : the names of what each row has a quantity for, if several. The last gives a model's single estimate.
    exhaustive : whether the outputs are the probabilities of all the levels, which sum to one.
    """

    title: str
    labels: pd.Index
    link: links.Link = links.IDENTITY
    ratio: str | None = None
    outputs: tuple[str, ...] = ()
    exhaustive: bool = False

    @property
    def headline(self) -> slice:
        """The quantities whose mean stands for them all."""
        count = len(self.outputs) or 1
        return slice(count - 1, None, count)

    def coherent(self, values: Floats) -> Floats:
        """Values (..., quantities) on the link's scale, moved so that each row's probabilities sum to one."""
        if not self.exhaustive:
            return values
        chances = self.link.mean(values).reshape(-1, len(self.outputs))
        return self.link.of(chances / chances.sum(axis=1, keepdims=True)).reshape(values.shape)

    @abstractmethod
    def values(self, theta: Floats) -> Floats:
        """(quantities,)"""

    @abstractmethod
    def gradient(self, theta: Floats) -> Floats:
        """(quantities, coefficients)"""


class Coefficients(Target):
    def __init__(self, parameters: Parameters, names: Sequence[str], ratio: str | None) -> None:
        places = [parameters.names.index(name) for name in names]
        self._rows = parameters.uncentre[places]
        self.title, self.labels = f"the coefficient{'s' if len(names) > 1 else ''} of {listing(names)}", pd.Index(names)
        self.ratio = ratio if min(places) >= parameters.baseline else None

    def values(self, theta: Floats) -> Floats:
        return self._rows @ theta

    def gradient(self, theta: Floats) -> Floats:
        return self._rows


class Predictions(Target):
    """What the model predicts at each row: a mean, a relative hazard, or the probabilities of some levels."""

    def __init__(self, regression: Regression, parameters: Parameters, rows: Any, outcome: object) -> None:
        known, problem, table = parameters.coordinates, regression.problem, as_frame(rows)
        x, offset, index = known.encoder.encode(table, known.terms)
        if not len(index):
            raise DataError("The target has no rows.")
        auxiliary = regression.auxiliary.encode(table)
        if (gaps := ~np.isfinite(np.vstack([x.T, offset, auxiliary])).all(axis=0)).any():
            raise DataError(f"The target has a missing value in {row_name(index, gaps)}. Fill it, or drop that row.")
        self._predictor = predictor(parameters, Covariates((x - known.centre).T, offset, auxiliary))
        self._kept, self.link = _outputs_wanted(known.outputs, outcome), self._predictor.link
        self.rows = self.labels = index if index.is_unique else pd.RangeIndex(len(index))
        self.noun, plural = _nouns([known.outputs[i] for i in self._kept], problem)
        if len(self._kept) > 1:
            self.outputs, self.exhaustive = known.outputs, known.outputs == problem.levels
            self.labels = pd.MultiIndex.from_product([self.rows.to_flat_index(), self.outputs])
        self.title = f"the {self.noun} at one row" if len(x) == 1 else f"the {plural} at {len(x):,} rows"
        if regression.design.groupings:
            self.title += " of a typical group, whose random effects are zero"

    def values(self, theta: Floats) -> Floats:
        return self._predictor.values(theta)[:, self._kept].ravel()

    def gradient(self, theta: Floats) -> Floats:
        return self._predictor.gradient(theta)[:, self._kept].reshape(len(self.labels), -1)


def _outputs_wanted(outputs: Sequence[str], outcome: object) -> list[int]:
    if outcome is None:
        return list(range(len(outputs)))
    if len(outputs) == 1:
        raise OptionError("outcome applies to a response with three or more levels.")
    if str(outcome) not in outputs:
        raise OptionError(f"The response has no level {outcome!r}. Its levels are {listing(outputs)}.")
    return [outputs.index(str(outcome))]


def _nouns(outputs: Sequence[str], problem: Problem) -> tuple[str, str]:
    """What is predicted at one row, and at several."""
    if problem.levels:
        which = outputs[0] if len(outputs) == 1 else "each level"
        return f"probability of {which}", f"probabilities of {which}"
    noun = outputs[0] if len(outputs) == 1 else "prediction"
    if noun == "estimate":
        noun = "relative hazard" if problem.description.predicted == "Relative hazard" else "prediction"
    return noun, f"{noun}s"


class MeanPrediction(Target):
    """The mean over the rows, on the response's scale."""

    def __init__(self, each: Predictions) -> None:
        self._each, self.link, self.outputs, self.exhaustive = each, each.link, each.outputs, each.exhaustive
        self.labels = pd.MultiIndex.from_product([["mean"], each.outputs]) if each.outputs else pd.Index(["mean"])
        self.title = f"the mean {each.noun} over {counted(len(each.rows), 'row')}"

    def values(self, theta: Floats) -> Floats:
        return self.link.of(self.link.mean(self._each.values(theta)).reshape(-1, len(self.labels)).mean(axis=0))

    def gradient(self, theta: Floats) -> Floats:
        each = self.link.slope(self._each.values(theta))[:, None] * self._each.gradient(theta)
        mean = each.reshape(len(self._each.rows), len(self.labels), -1).mean(axis=0)
        return mean / self.link.slope(self.values(theta))[:, None]


class Function(Target):
    """A user's function of the coefficients. It is NaN in a model where it is undefined."""

    def __init__(self, parameters: Parameters, function: Callable[[Mapping[str, float]], float]) -> None:
        self._parameters, self._function = parameters, function
        self.title, self.labels = "a function of the coefficients", pd.Index(["target"])

    def values(self, theta: Floats) -> Floats:
        return np.array([self.at(self._parameters.uncentre @ theta)])

    def gradient(self, theta: Floats) -> Floats:
        parameters = self._parameters
        own = parameters.uncentre @ theta
        steps = 1e-6 * parameters.coordinates.scale / parameters.units + 1e-7 * np.abs(own)
        slopes = np.array([self.at(own + step) - self.at(own - step) for step in np.diag(steps)]) / (2 * steps)
        return slopes[None] @ parameters.uncentre

    def at(self, coefficients: Floats) -> float:
        value = call_on_coefficients(self._function, dict(zip(self._parameters.names, coefficients, strict=True)))
        return value if np.isfinite(value) else np.nan


def read_target(regression: Regression, parameters: Parameters, request: Request) -> Target:
    target, rows = request.target, options.choice("rows", request.rows, ("each", "mean"))
    if (table := _as_rows(target, parameters.names)) is not None:
        each = Predictions(regression, parameters, table, request.outcome)
        return each if rows == "each" else MeanPrediction(each)
    if rows != "each":
        raise OptionError("rows='mean' applies to a target that is a table of rows.")
    if request.outcome is not None:
        raise OptionError("outcome applies to a target that is a table of rows.")
    if callable(target):
        return Function(parameters, target)
    names = options.several(target)
    if not names or not all(isinstance(name, str) for name in names):
        raise OptionError(f"target must be {_KINDS}, not {type(target).__name__}.")
    found = dict.fromkeys(_coefficient(regression, parameters.names, name) for name in names)
    return Coefficients(parameters, list(found), regression.problem.description.ratio)


def indispensable(regression: Regression, parameters: Parameters, target: Target, theta: Floats) -> list[str]:
    """The free terms without which a function is undefined, as a ratio is without its denominator."""
    if not isinstance(target, Function):
        return []
    own, free = parameters.uncentre @ theta, (term for block in regression.candidates for term in block)
    return [regression.design.names[term] for term in free if np.isnan(target.at(own * (parameters.positions != term)))]


def check_target(parameters: Parameters, target: Target, theta: Floats, redundant: Flags, saturated: bool) -> Floats:
    """The target's gradient at the wide fit, if the data can tell anything about it.

    The `redundant` terms are in no model, so they matter only to a target that involves them. If the full model is
    `saturated` every column is aliased, and only aliasing with the forced terms counts.
    """
    gradient = target.gradient(theta)
    if not (np.isfinite(gradient).all() and np.isfinite(target.values(theta)).all()):
        raise OptionError("The target is not a finite number at the full model's estimates, or close to them.")
    if not gradient.any():
        raise OptionError("The target does not change with the coefficients near their estimates. It must be smooth.")
    idle = parameters.of_terms(redundant)
    among = parameters.of_terms(np.arange(len(redundant)) == 0) if saturated else ~idle
    scaled, unseen = gradient / parameters.units, parameters.unseen(among | idle if gradient[:, idle].any() else among)
    missed = np.abs(scaled @ unseen.T @ unseen) > 1e-6 * np.linalg.norm(scaled, axis=1, keepdims=True)
    if missed.any():
        where = ""
        if isinstance(target, Predictions):
            where = f" ({row_name(target.rows, missed.reshape(len(target.rows), -1).any(axis=1))})"
        raise DataError(
            f"Not estimable: the data cannot identify {target.title}{where}, since constant or aliased columns are "
            f"involved ({listing(np.array(parameters.names)[missed.any(axis=0)])}). Remove a term, or choose another "
            "target."
        )
    return gradient


def _as_rows(target: Any, names: Sequence[str]) -> Any:
    """The target as a table that an encoder takes, or None if it is of another kind."""
    if isinstance(target, str):
        is_file = target.startswith("example:") or bool(_TABLE_SUFFIXES.intersection(Path(target.lower()).suffixes))
        return target if is_file and target not in names else None
    if isinstance(target, pd.Series):
        return as_frame(target)
    if isinstance(target, Mapping):
        return target if any(map(np.ndim, target.values())) else pd.DataFrame([target])
    if isinstance(target, list | tuple) and target and all(isinstance(row, Mapping) for row in target):
        return pd.DataFrame(list(target))
    return target if isinstance(target, PathLike) or hasattr(target, "columns") else None


def _coefficient(regression: Regression, names: Sequence[str], name: str) -> str:
    """The coefficient with this name, or the only one of the term with this name."""
    if name in names:
        return name
    design = regression.design
    try:
        own = design.columns[design.terms[design.find_term(name)].columns]
    except OptionError:
        raise OptionError(f"There is no coefficient {name!r}. {suggestion(name, names)}") from None
    columns = coefficient_names(own, regression.problem.equations)
    if len(columns) > 1:
        raise OptionError(f"The term {name!r} has several coefficients: {listing(columns)}. Name one, or list them.")
    if columns[0] not in names:
        raise OptionError(f"The target {name!r} is in no model, since a forced or a required term excludes it.")
    return columns[0]
