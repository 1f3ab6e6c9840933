"""Artificial regressions with known truth."""

import dataclasses
import itertools
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from modelsel import options
from modelsel.arrays import Floats
from modelsel.display.document import counted
from modelsel.errors import OptionError, suggestion
from modelsel.models.classes import CLASSES, named_class
from modelsel.models.glm.families import Family, find_family
from modelsel.models.interface import Model
from modelsel.simulation.artificial import CLASS_FIELDS, AbsentClass, recipe_of

MOST_COVARIATES = 20_000
MOST_CELLS = 10**8
MOST_SCENARIOS = 10_000
STRUCTURES = ("autoregressive", "exchangeable", "blocks")
GROUP_FIELDS = ("groups", "icc", "group_covariates", "analysis")
ANALYSES = ("mixed", "pooled")
OPTIONAL_FIELDS = (*CLASS_FIELDS, *GROUP_FIELDS)

_GROUPED_FAMILIES = ("gaussian", "binomial", "poisson", "negative-binomial")  # The counts may be zero-inflated.
_USUAL_ICC = 0.2
_SEQUENCES = (list, tuple, range, np.ndarray)
_DEPTHS = {"correlation": 2, "coefficients": 1, "baseline": 1}  # of the nested lists that are one value


@dataclass(frozen=True, kw_only=True)
class Scenario:
    """A way to simulate data.

    Parameters
    ----------
    family : str or a subclass of Model
        As for `select`, but not "auto".
    link : {"logit", "probit", "cloglog"}, optional
        For a binomial response.
    n, covariates : int
        The rows, and the candidates x1, x2 and so on: 10, or as many as a correlation matrix has.
    correlation : float or matrix
    structure : {"autoregressive", "exchangeable", "blocks"}
        Covariates i and j have correlation ``correlation ** abs(i - j)``; all pairs have `correlation`; or the pairs
        within each run of `block_size` do.
    binary, factors, levels : int
        Covariates are standard normal, but the last `factors` are cut into `levels` equally likely levels, and the
        `binary` before them into −1 and 1.
    effects : int
        How many covariates, at random positions, have an effect.
    effect_size, taper : float
        The first effect's coefficient, and the ratio of each later one to the one before. Signs are random.
    coefficients : list of float, optional
        Fixed effects of x1, x2 and so on, in place of the last three.
    intercept : float
    prevalence : float, optional
        A binomial response's mean probability, for which the intercept is solved.
    trials : int
        In each row of a binomial response.
    dispersion : float, optional
        The Gaussian variance (1); for counts the α in a variance of μ + αμ² (0 if Poisson, 0.5 if negative
        binomial, zero-inflated or not); the Gamma's squared coefficient of variation (0.5); the
        correlation of a row's trials (0).
    noise_df : float, optional
        Makes Gaussian noise Student's t with these degrees of freedom, at the same variance.
    generator : callable, optional
        ``generator(random, scenario)`` returns a dict with "x" (n, covariates) and "coefficients" (covariates,), and
        if it draws its own responses "y" and "y_null".
    censored : float, optional
        The share of a Cox model's times that are censored (0.3).
    categories : int, optional
        The levels of an ordinal or multinomial response (3), which are equally likely without effects or intercept.
    zero_share : float, optional
        The share of a zero-inflated model's rows that are always zero (0.3).
    precision : float, optional
        That of a beta distribution (10).
    baseline : list of float, optional
        The baseline parameters of a class of your own; zeros by default.
    groups : int, optional
        The rows fall into this many groups of equal size, each of which adds a normal effect to the linear predictor.
    icc : float, optional
        The share of the variance that lies between groups, on the scale of the linear predictor (0.2).
    group_covariates : int, optional
        How many of the covariates, from x1 on, are measured on the groups, and so constant within them (0).
    analysis : {"mixed", "pooled"}, optional
        Every model has a random intercept for the groups, which is the default; or the groups are ignored.
    """

    family: str | type[Model] = "gaussian"
    link: str | None = None
    n: int = 100
    covariates: int = None  # type: ignore[assignment]
    correlation: float | Sequence[Sequence[float]] = 0.0
    structure: str = "autoregressive"
    block_size: int = 5
    binary: int = 0
    factors: int = 0
    levels: int = 3
    effects: int = 1
    effect_size: float = 0.3
    taper: float = 1.0
    coefficients: Sequence[float] | None = None
    intercept: float = 0.0
    prevalence: float | None = None
    trials: int = 1
    dispersion: float | None = None
    noise_df: float | None = None
    generator: Callable[[np.random.Generator, "Scenario"], Mapping[str, Any]] | None = None
    censored: float | None = None
    categories: int | None = None
    zero_share: float | None = None
    precision: float | None = None
    baseline: Sequence[float] | None = None
    groups: int | None = None
    icc: float | None = None
    group_covariates: int | None = None
    analysis: str | None = None

    def __post_init__(self) -> None:
        checks = self._check_response, self._check_class, self._check_covariates, self._check_effects
        for check in (*checks, self._check_groups):
            check(partial(object.__setattr__, self))
        if self.n * self.trials * (self.covariates + self.factors * (self.levels - 2)) > MOST_CELLS:
            raise OptionError(f"n × trials × covariates is over the limit of {MOST_CELLS:,}.")
        if self.generator is not None and not callable(self.generator):
            raise OptionError(f"generator must be a Python function, not {self.generator!r}.")

    def _check_response(self, store: Callable[[str, Any], None]) -> None:
        family = named_class(self.family, self.link)
        store("family", family.name if isinstance(family, Family) or family in CLASSES.values() else family)
        store("link", family.link.name if isinstance(family, Family) else None)
        store("n", options.whole("n", self.n, 4))
        store("trials", options.whole("trials", self.trials, 1, MOST_CELLS if family.name == "binomial" else 1))
        store("intercept", options.number("intercept", self.intercept, -1e6, 1e6))
        if self.dispersion is not None:
            limits = (
                1e-12 if isinstance(family, Family) and family.scaled else 0,
                0.99 if family.name == "binomial" else 1e6,
            )
            store("dispersion", options.number("dispersion", self.dispersion, *limits))
        for name, suited, limits in (("prevalence", "binomial", (0, 1)), ("noise_df", "gaussian", (2, math.inf))):
            if getattr(self, name) is not None:
                store(name, options.number(name, getattr(self, name), *limits, strict=True))
                if family.name != suited:
                    raise OptionError(f"{name} is for a {suited} response, not a {family.name} one.")
        if self.prevalence is not None and self.intercept:
            raise OptionError("prevalence sets the intercept. Give one or the other.")

    def _check_class(self, store: Callable[[str, Any], None]) -> None:
        model_class, settings = self.model_class, self.class_settings
        for name in CLASS_FIELDS if model_class is None else ("dispersion", *CLASS_FIELDS):
            if getattr(self, name) is not None and name not in settings:
                raise OptionError(f"{name} does not apply to {self.title}.")
        if model_class is None:
            return
        if model_class.simulate is Model.simulate:
            raise OptionError(f"The model class {model_class.__name__} must define simulate to have a scenario.")
        if self.intercept and settings.get("censored") is not None and not issubclass(model_class, AbsentClass):
            raise OptionError(f"{self.title} has no intercept. censored sets the share of rows without an event.")
        if self.censored is not None:
            store("censored", options.number("censored", self.censored, 0, 0.99))
        if self.categories is not None:
            most = getattr(model_class, "most_levels", 1000)
            store("categories", options.whole("categories", self.categories, 3, most))
        for name, most in (("zero_share", 1), ("precision", 1e9)):
            if getattr(self, name) is not None:
                store(name, options.number(name, getattr(self, name), 0, most, strict=True))
        if self.baseline is not None:
            store("baseline", tuple(options.number("baseline", b, -1e6, 1e6) for b in options.several(self.baseline)))

    def _check_covariates(self, store: Callable[[str, Any], None]) -> None:
        matrix = _correlation_matrix(self.correlation) if np.iterable(self.correlation) else None
        count = (10 if matrix is None else len(matrix)) if self.covariates is None else self.covariates
        store("covariates", options.whole("covariates", count, 1, MOST_COVARIATES))
        store("structure", options.choice("structure", self.structure, STRUCTURES))
        store("block_size", options.whole("block_size", self.block_size, 1, MOST_COVARIATES))
        if matrix is None:
            least = -1 / max(self.block - 1, 1) if self.structure != "autoregressive" else -1
            store("correlation", options.number("correlation", self.correlation, least, 1, strict=True))
        elif len(matrix) == self.covariates:
            store("correlation", tuple(map(tuple, matrix.tolist())))
        else:
            raise OptionError(f"The correlation matrix has {len(matrix)} rows, but covariates is {self.covariates}.")
        store("factors", options.whole("factors", self.factors, 0, self.covariates))
        store("binary", options.whole("binary", self.binary, 0, self.covariates - self.factors))
        store("levels", options.whole("levels", self.levels, 2, 1000))

    def _check_effects(self, store: Callable[[str, Any], None]) -> None:
        if self.coefficients is not None:
            given = tuple(options.number("coefficients", b, -1e6, 1e6) for b in options.several(self.coefficients))
            if len(given) > self.covariates:
                raise OptionError(f"There are {len(given)} coefficients for {self.covariates} covariates.")
            store("coefficients", given)
            store("effects", np.count_nonzero(given))
        store("effects", options.whole("effects", self.effects, 0, self.covariates))
        store("effect_size", options.number("effect_size", self.effect_size, 0, 1e6))
        store("taper", options.number("taper", self.taper, 0, 1))

    def _check_groups(self, store: Callable[[str, Any], None]) -> None:
        if self.groups is None:
            if given := [name for name in GROUP_FIELDS if getattr(self, name) is not None]:
                raise OptionError(f"{given[0]} is for a scenario with groups. Give their number as groups.")
            return
        if str(self.family).removeprefix("zero-inflated-") not in _GROUPED_FAMILIES:
            raise OptionError(f"groups are for Gaussian, binomial and count responses, and not for {self.title}.")
        if self.generator is not None:
            raise OptionError("A generator draws its own rows, so groups do not apply.")
        store("groups", options.whole("groups", self.groups, 2))
        if self.n < self.fewest_rows:
            raise OptionError(f"{self.groups:,} groups need at least {self.fewest_rows:,} rows, but n is {self.n:,}.")
        store("icc", options.number("icc", _USUAL_ICC if self.icc is None else self.icc, 0, 0.99))
        on_groups = 0 if self.group_covariates is None else self.group_covariates
        store("group_covariates", options.whole("group_covariates", on_groups, 0, self.covariates))
        store("analysis", options.choice("analysis", "mixed" if self.analysis is None else self.analysis, ANALYSES))

    @classmethod
    def grid(cls, /, **values: Any) -> list["Scenario"]:
        """A scenario for each combination of the values that are lists. The last list changes fastest."""
        names = [field.name for field in dataclasses.fields(cls)]
        for name in values.keys() - set(names):
            raise OptionError(f"A scenario has no field {name!r}. {suggestion(name, names)}")
        axes = {name: value if _is_axis(name, value) else [value] for name, value in values.items()}
        if empty := [name for name, axis in axes.items() if not len(axis)]:
            raise OptionError(f"{empty[0]} is an empty list.")
        if (count := math.prod(map(len, axes.values()))) > MOST_SCENARIOS:
            raise OptionError(f"The grid has {count:,} scenarios, over the limit of {MOST_SCENARIOS:,}.")
        return [cls(**dict(zip(axes, cell, strict=True))) for cell in itertools.product(*axes.values())]

    @property
    def fewest_rows(self) -> int:
        """The least n that gives each group two rows."""
        return 2 * (self.groups or 0)

    @property
    def block(self) -> int:
        """How many neighbouring covariates share a correlation, unless the structure is autoregressive."""
        return min(self.block_size, self.covariates) if self.structure == "blocks" else self.covariates

    @property
    def widths(self) -> list[int]:
        """The number of columns of the intercept and of each covariate."""
        return [1] * (1 + self.covariates - self.factors) + [self.levels - 1] * self.factors

    @property
    def model_class(self) -> type[Model] | None:
        """The model class, or None for a generalised linear model."""
        return CLASSES.get(self.family) if isinstance(self.family, str) else self.family

    @property
    def class_settings(self) -> dict[str, Any]:
        """The fields that the `model_class` reads, with its defaults for those that were not given."""
        defaults = {} if self.model_class is None else recipe_of(self.model_class).defaults
        return {name: usual if getattr(self, name) is None else getattr(self, name) for name, usual in defaults.items()}

    @property
    def title(self) -> str:
        return named_class(self.family, self.link).title

    @property
    def spread(self) -> float:
        """The dispersion of a generalised linear model."""
        return find_family(str(self.family)).usual_dispersion if self.dispersion is None else self.dispersion

    def plain(self) -> dict[str, Any]:
        """The fields as data that JSON can hold, with a generator and a user's class by their names.

        Those of `OPTIONAL_FIELDS` are left out unless they have a value, so a stored plan need not have them.
        """
        fields = {field.name: getattr(self, field.name) for field in dataclasses.fields(self)}
        if self.generator is not None:
            fields["generator"] = getattr(self.generator, "__name__", type(self.generator).__name__)
        if not isinstance(self.family, str):
            fields |= {"family": self.family.name, "title": self.title}
        return {name: value for name, value in fields.items() if value is not None or name not in OPTIONAL_FIELDS}

    def __str__(self) -> str:
        fields = self.plain() | self.class_settings
        told = {"family", "link", "n", "covariates", "correlation", "effects", "effect_size", *GROUP_FIELDS}
        extra = "".join(
            f", {field.name} {brief(fields[field.name])}"
            for field in dataclasses.fields(self)
            if field.name not in told and fields.get(field.name) != field.default
        )
        correlation = (
            f"at correlation {self.correlation:g}" if np.ndim(self.correlation) == 0 else "with given correlations"
        )
        effects = f", {counted(self.effects, 'effect')} of {self.effect_size:g}" * (self.coefficients is None)
        if self.groups is not None:
            analysis = "which the analysis ignores" if self.analysis == "pooled" else "with a random effect"
            extra += f", {counted(self.groups, 'group')} at icc {self.icc:g} {analysis}"
        if self.group_covariates:
            extra += f", {counted(self.group_covariates, 'covariate')} measured on the groups"
        return (
            f"{self.title}, {counted(self.n, 'row')}, "
            f"{counted(self.covariates, 'covariate')}{f' {correlation}{effects}' * (self.generator is None)}{extra}"
        )


def brief(value: Any) -> str:
    """A field's value in a few characters."""
    if np.ndim(value) > 1 or (np.ndim(value) == 0 and pd.isna(value)):
        return "matrix" * (np.ndim(value) > 1)
    return " ".join(f"{item:g}" if isinstance(item, float) else str(item) for item in options.several(value))


def _is_axis(name: str, value: Any) -> bool:
    """Whether a value is a list of a field's values, and not itself a matrix or a list of coefficients."""
    depth, inner = 0, value
    while isinstance(inner, _SEQUENCES) and np.iterable(inner):
        depth, inner = depth + 1, inner[0] if len(inner) else None
    return depth not in (0, _DEPTHS.get(name))


def _correlation_matrix(given: Any) -> Floats:
    try:
        matrix = np.array(given, float)
        square = matrix.ndim == 2 and len(matrix) == matrix.shape[1] and np.isfinite(matrix).all()
        if square and np.allclose(matrix, matrix.T) and np.allclose(matrix.diagonal(), 1):
            np.linalg.cholesky(matrix)
            return matrix
    except (TypeError, ValueError, OverflowError):
        pass
    raise OptionError(
        "correlation must be a number, or a symmetric, positive definite matrix with ones on its diagonal. "
        "For several values, use Scenario.grid."
    )
