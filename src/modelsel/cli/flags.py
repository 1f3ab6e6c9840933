"""Groups of options that several commands share."""

import dataclasses
import re
from dataclasses import dataclass
from typing import Annotated, Any

from cyclopts import Parameter

import modelsel as ms

Names = Annotated[list[str] | None, Parameter(consume_multiple=True)]


def given(flags: Any) -> dict[str, Any]:
    """The options of a group that were set, so that the defaults are the library's own."""
    return (
        {} if flags is None else {name: value for name, value in dataclasses.asdict(flags).items() if value is not None}
    )


def split_names(names: list[str] | None) -> list[str] | None:
    """Allow `a,b` for `a b`, but leave the comma in `poly(x, 2)` and in backticks alone."""
    return names and [part.strip() for name in names for part in re.findall(r"(?:`[^`]*`|\(.*?\)+|[^,])+", name)]


@Parameter(name="*", group="Model")
@dataclass
class ModelFlags:
    """
    Parameters
    ----------
    family
        gaussian or binomial. By default binomial if the response has two values.
    event
        The value of a two-valued response whose probability is modelled.
    keep
        Terms that are in every model.
    max_terms
        The most terms in a model, forced ones included.
    """

    family: str | None = None
    event: str | None = None
    keep: Names = None
    max_terms: int | None = None

    def __post_init__(self) -> None:
        self.keep = split_names(self.keep)


@Parameter(name="*", group="Loss")
@dataclass
class LossFlags:
    """
    Parameters
    ----------
    loss
        identify, identify-cautious, detect or detect-cautious. The next four options change it.
    prior
        The probability that some term has an effect.
    miss
        The cost of leaving out a true term.
    false_alarm
        The cost of choosing a term when none has an effect.
    clutter
        The cost of a false term beside all the true ones.
    """

    loss: str = "identify"
    prior: float | None = None
    miss: float | None = None
    false_alarm: float | None = None
    clutter: float | None = None


def as_loss(flags: LossFlags | None) -> "ms.Loss":
    changes = given(flags or LossFlags())
    return dataclasses.replace(ms.Loss.preset(changes.pop("loss")), **changes)


@Parameter(name="*", group="Scenario")
@dataclass
class ScenarioFlags:
    """
    Parameters
    ----------
    family
        gaussian (the default) or binomial.
    n
        Rows; 100 by default.
    covariates
        Standard normal candidates; 10 by default.
    correlation
        Between neighbouring covariates; 0 by default.
    effects
        How many covariates have an effect; 1 by default.
    effect_size
        Their coefficients; 0.3 by default.
    intercept
        0 by default.
    """

    family: str | None = None
    n: Annotated[int | None, Parameter(name=["--n", "-n"])] = None
    covariates: int | None = None
    correlation: float | None = None
    effects: int | None = None
    effect_size: float | None = None
    intercept: float | None = None


@Parameter(name="*", group="Running")
@dataclass
class RunFlags:
    """
    Parameters
    ----------
    seed
        Fixes every random choice; 0 by default.
    workers
        Threads; by default one for each core. The result does not depend on it.
    effort
        Multiplies the budget of work after which a search gives up its proof.
    """

    seed: int | None = None
    workers: int | None = None
    effort: float | None = None


@Parameter(name="*", group="Reading the table")
@dataclass
class FileFlags:
    """
    Parameters
    ----------
    separator
        The character between fields.
    decimal
        The decimal mark: . or ,
    encoding
        The text encoding, such as cp1250.
    header_row
        The line of the column names, counted from 1.
    missing
        The codes of missing values.
    sheet
        A workbook's sheet, by name or counted from 1.
    """

    separator: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    header_row: int | None = None
    missing: Annotated[list[str] | None, Parameter(consume_multiple=True)] = None
    sheet: int | str | None = None
