"""The registry of model classes, and the class that suits a response."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from modelsel import options
from modelsel.data import Design
from modelsel.errors import OptionError
from modelsel.models.beta import Beta
from modelsel.models.cox import Cox
from modelsel.models.glm.families import FAMILIES, Family, find_family
from modelsel.models.interface import Model
from modelsel.models.multinomial import Multinomial
from modelsel.models.ordinal import Ordinal
from modelsel.models.zero_inflated import ZeroInflatedNegativeBinomial, ZeroInflatedPoisson

CLASSES: dict[str, type[Model]] = {
    model.name: model
    for model in (
        Cox,
        Ordinal,
        Multinomial,
        ZeroInflatedPoisson,
        ZeroInflatedNegativeBinomial,
        Beta,
    )
}

_FEWEST_ROWS = 3  # to a level, below which text is more likely a mistake than a factor


def named_class(family: Any, link: str | None = None) -> Family | type[Model]:
    """A generalised linear model's family with its link, a registered class by its name, or a user's class."""
    if isinstance(family, type) and issubclass(family, Model):
        lacking = [*sorted(family.__abstractmethods__), *(n for n in ("name", "title") if not hasattr(family, n))]
        if lacking:
            raise OptionError(f"The model class {family.__name__} must define {', '.join(lacking)}.")
        model = family
    elif (name := options.choice("family", family, [*FAMILIES, *CLASSES])) in CLASSES:
        model = CLASSES[name]
    else:
        return find_family(name, link)
    if link is not None:
        raise OptionError(f"link applies to a binomial response, and not to {model.title}.")
    return model


def find_class(design: Design, levels: int, family: Any, link: str | None) -> Family | type[Model]:
    """The class that was named, or under "auto" the usual one for a response with so many `levels`."""
    return named_class(_usual(design, levels) if isinstance(family, str) and family == "auto" else family, link)


def _usual(design: Design, levels: int) -> str:
    if design.status is not None:
        return Cox.name
    if levels == 2 or design.failures is not None:
        return "binomial"
    if design.ordered:
        return Ordinal.name
    text = isinstance(design.response.dtype, pd.CategoricalDtype)
    return Multinomial.name if text and levels * _FEWEST_ROWS <= len(design.response) else "gaussian"


def with_zero_parts(families: Sequence[str | type[Model]]) -> list[str | type[Model]]:
    """Those of these classes, or names of classes, that take the option `zero`."""
    named = (family for family in families if family != "auto")
    return [family for family in named if getattr(named_class(family), "has_zero_part", False)]
