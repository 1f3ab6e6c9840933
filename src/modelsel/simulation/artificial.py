"""A scenario's responses in a model class other than a GLM, and the fields of `Scenario` that each class reads."""

import math
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import special

from modelsel.arrays import Floats
from modelsel.errors import OptionError, listing
from modelsel.models.beta import Beta
from modelsel.models.categorical import Categorical
from modelsel.models.cox import Cox
from modelsel.models.cox.simulation import artificial_survival
from modelsel.models.interface import Covariates, Model, Outcome
from modelsel.models.zero_inflated import ZeroInflatedNegativeBinomial, ZeroInflatedPoisson

Settings = Mapping[str, Any]


class AbsentClass(Model):
    """The base of what stands for a user's class of which a store has only the name and the title."""

    def __init__(self, *data: Any) -> None:
        raise OptionError(
            f"A store holds no code, so it lacks the model class {self.name}. "
            "Call study with the scenarios and the store, and replay from its result."
        )

    def log_densities(self, parameters: Floats) -> Floats:
        raise NotImplementedError

    def predict(self, parameters: Floats, covariates: Covariates) -> Floats:
        raise NotImplementedError

    def simulate(self, parameters: Floats, random: np.random.Generator) -> Self:
        raise NotImplementedError


class Recipe(NamedTuple):
    """How a scenario sets a class's baseline parameters.

    Attributes
    ----------
    defaults : the fields of `Scenario` that the class reads, with their defaults.
    baseline : the baseline parameters at an intercept of zero, from a model and those fields.
    auxiliary : the names of its auxiliary columns, which are all ones.
    """

    defaults: Settings
    baseline: Callable[[Model, Settings], Any]
    auxiliary: tuple[str, ...] = ()


def _equally_likely(model: Model, settings: Settings) -> Floats:
    count = settings["categories"]
    return special.logit(np.arange(1, count) / count) if model.has_thresholds else np.zeros(count - 1)


def _zero_part(model: Model, settings: Settings) -> list[float]:
    counts = [-math.log(max(settings["dispersion"], 1e-12))] if "dispersion" in settings else []
    return [0, special.logit(settings["zero_share"]), *counts]


def _as_given(model: Model, settings: Settings) -> Any:
    given, names = settings["baseline"], model.baseline
    if given is not None and len(given) != len(names):
        raise OptionError(f"baseline must have a value for each of these, and no more: {listing(names)}.")
    return np.zeros(len(names)) if given is None else given


CLASS_FIELDS = ("censored", "categories", "zero_share", "precision", "baseline")

# A class takes the first recipe of a class that it descends from.
_RECIPES: dict[type, Recipe] = {
    Cox: Recipe({"censored": 0.3}, lambda model, settings: ()),
    Categorical: Recipe({"categories": 3}, _equally_likely),
    ZeroInflatedPoisson: Recipe({"zero_share": 0.3}, _zero_part, ("Intercept",)),
    ZeroInflatedNegativeBinomial: Recipe({"zero_share": 0.3, "dispersion": 0.5}, _zero_part, ("Intercept",)),
    Beta: Recipe({"precision": 10.0}, lambda model, settings: [0, math.log(settings["precision"])]),
    AbsentClass: Recipe(dict.fromkeys(["dispersion", *CLASS_FIELDS]), _as_given),
    Model: Recipe({"baseline": None, "categories": None}, _as_given),
}


def recipe_of(model_class: type[Model]) -> Recipe:
    recipe = next(recipe for base, recipe in _RECIPES.items() if issubclass(model_class, base))
    if recipe is _RECIPES[Model] and (hasattr(model_class, "survival") or model_class.response_kinds == ("survival",)):
        raise OptionError(
            f"A scenario has no times or censoring for the class {model_class.name} to start from. "
            "Use family='cox', or give advise a table of your own."
        )
    return recipe


def blank_model(model_class: type[Model], x: Floats, settings: Settings) -> tuple[Model, Floats]:
    """The class on the columns `x` (columns, rows) with a response yet to be drawn, and its baseline parameters."""
    recipe, ones = recipe_of(model_class), np.ones(x.shape[1])
    levels = tuple(map(str, range(settings.get("categories") or 0)))
    outcome = Outcome("y", 0 * ones, levels, ones, ones, range(len(ones)))
    covariates = Covariates(x, 0 * ones, np.ones((len(recipe.auxiliary), len(ones))))
    model = model_class(outcome, covariates, recipe.auxiliary)
    return model, np.array(recipe.baseline(model, settings), float)


def draw_response(
    blank: Model, parameters: Floats, offset: Floats, settings: Settings, random: np.random.Generator
) -> Model:
    """`Model.simulate`, unless there are times to censor, for which that would copy an observed response.

    The `offset` is added to the linear predictor of the draw, and is hidden from the model that results.
    """
    if offset.any():
        moved = type(blank)(blank.outcome, blank.covariates._replace(offset=offset), blank.auxiliary_names)
        return type(blank)(moved.simulate(parameters, random).outcome, blank.covariates, blank.auxiliary_names)
    if "censored" not in settings:
        return blank.simulate(parameters, random)
    eta = blank.linear_predictors(parameters[None], blank.covariates)[0, 0]
    return type(blank)(artificial_survival(eta.clip(-600, 600), settings["censored"], random), blank.covariates)
