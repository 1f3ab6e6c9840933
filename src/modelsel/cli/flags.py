"""Groups of options that several commands share."""

import dataclasses
import re
from dataclasses import dataclass
from typing import Annotated, Any

from cyclopts import Parameter

from modelsel.cli import writing
from modelsel.shared_options import documented_flags

Names = Annotated[list[str] | None, Parameter(consume_multiple=True)]
Numbers = Annotated[list[float] | None, Parameter(consume_multiple=True)]
Counts = Annotated[list[int] | None, Parameter(consume_multiple=True)]
Table = Annotated[str, Parameter(help="A file, or a bundled table such as example:birthwt.")]
Formula = Annotated[str, Parameter(help='The widest model, such as "low ~ ." or "y ~ a * b + log(x)".')]


def given(flags: Any) -> dict[str, Any]:
    """The options of a group that were set, so that the defaults are the library's own."""
    return (
        {} if flags is None else {name: value for name, value in dataclasses.asdict(flags).items() if value is not None}
    )


def split_names(names: list[str] | None) -> list[str] | None:
    """Allow `a,b` for `a b`, but leave the comma in `poly(x, 2)` and in backticks alone."""
    return names and [part.strip() for name in names for part in re.findall(r"(?:`[^`]*`|\(.*?\)+|[^,])+", name)]


@Parameter(name="*", group="Response")
@dataclass
@documented_flags
class ResponseFlags:
    family: str | None = None
    zero: str | None = None
    link: str | None = None
    event: str | None = None
    weights: str | None = None
    frequencies: str | None = None
    curves: Annotated[bool | None, Parameter(negative="--no-curves", group="Models")] = None
    impute: int | None = None
    cluster: str | None = None
    sampling_weights: str | None = None


@Parameter(name="*", group="Models")
@dataclass
@documented_flags
class SpaceFlags:
    keep: Names = None
    exclude: list[str] | None = None
    require: list[str] | None = None
    max_correlation: float | None = None
    max_terms: int | None = None


def as_space(flags: SpaceFlags | None) -> dict[str, Any]:
    values = given(flags)
    groups = {name: [split_names([group]) for group in values.get(name, [])] for name in ("exclude", "require")}
    return values | groups | {"keep": split_names(values.get("keep"))}


@Parameter(name="*", group="Loss")
@dataclass
@documented_flags
class LossFlags:
    """
    Parameters
    ----------
    prior
        The probability that some term has an effect.
    miss
        The cost of leaving out a true term.
    false_alarm
        The cost of choosing a term when none has an effect.
    clutter
        The cost of a false term beside all the true ones.
    false_term
        Under per-term, the cost of each false term.
    """

    loss: str | None = None
    prior: float | None = None
    miss: float | None = None
    false_alarm: float | None = None
    clutter: float | None = None
    false_term: float | None = None


def as_loss(flags: LossFlags | None) -> dict[str, Any] | None:
    return {"preset" if name == "loss" else name: value for name, value in given(flags).items()} or None


@Parameter(name="*", group="Output")
@dataclass
@documented_flags
class OutputFlags:
    """
    Parameters
    ----------
    json
        Print JSON.
    report
        Write a self-contained HTML page to this file.
    plot
        Write a .png, .pdf or .svg picture. KIND=FILE or KIND:OF=FILE says which: effect:age=age.png. May be repeated.
    export
        Write a table to this .csv, .md or .tex file. NAME=FILE says which, as in coefficients=out.tex. May be repeated.
    predict
        A table of new rows. Their predictions are printed as CSV, in place of the result.
    predictions
        Write those predictions to this .csv, .md or .tex file, and print the result as usual.
    times
        For survival times, predict the probability of surviving beyond each of these.
    """

    json: bool = False
    report: str | None = None
    plot: list[str] | None = None
    export: list[str] | None = None
    predict: str | None = None
    predictions: str | None = None
    times: Numbers = None

    def __post_init__(self) -> None:
        writing.check(self)


@Parameter(name="*", group="Output")
@dataclass
class IntervalFlags:
    """
    Parameters
    ----------
    interval
        Which intervals: full (the default) are around the adjusted estimates, usual the averaged; union spans both.
    level
        The level of the intervals; 0.95 by default.
    top
        How many models to show; 10 by default.
    """

    interval: str | None = None
    level: float | None = None
    top: int | None = None


@Parameter(name="*", group="Running")
@dataclass
@documented_flags
class RunFlags:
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
        More codes of missing values. With none, NA and its like are text.
    sheet
        A workbook's sheet, by name or counted from 1.
    """

    separator: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    header_row: int | None = None
    missing: Names = None
    sheet: int | str | None = None
