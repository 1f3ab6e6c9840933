"""From a table with gaps to its completed copies."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
import pandas as pd

from modelsel import options
from modelsel.arrays import Flags, Floats, Ints
from modelsel.data import Design, as_frame
from modelsel.data.columns import Columns
from modelsel.data.formula.syntax import column_names, parse_formula
from modelsel.data.screening import is_identifier
from modelsel.models.auxiliary import Auxiliary
from modelsel.models.imputation.chains import Layout, run_chains
from modelsel.models.imputation.gaps import MOST_IMPUTATIONS, check_imputable, check_size
from modelsel.models.imputation.new_rows import Completer
from modelsel.models.imputation.variables import Use, Variable, response_features, standardised, uses_of
from modelsel.models.problem import Problem
from modelsel.models.response import Response


class Built(Protocol):
    """What imputation reads of a `Regression`."""

    @property
    def design(self) -> Design: ...
    @property
    def response(self) -> Response: ...
    @property
    def problem(self) -> Problem: ...
    @property
    def auxiliary(self) -> Auxiliary: ...


@dataclass(frozen=True, eq=False)
class Imputation:
    """Completed copies of a table, and the way to complete other rows.

    Attributes
    ----------
    frames : the copies. They lack the rows that cannot be used, such as those without a response.
    rows : the place in the table of each of their rows. A row with a gap and a frequency is repeated that often.
    imputed : the number of values that were drawn, by column.
    complete : from other rows, and a number of copies, to those copies with their gaps filled. It reads no response.
    """

    frames: Sequence[pd.DataFrame]
    rows: Ints
    imputed: Mapping[str, int]
    complete: Completer


def learn_imputation(
    formula: str,
    data: Any,
    build: Callable[[pd.DataFrame], Built],
    count: int,
    seed: int = 0,
    frequencies: str | None = None,
) -> Imputation:
    """Impute the columns behind a formula's terms `count` times, from each other and from the response.

    `build` makes the formula's regression on a table, from its complete rows. It tells which columns are used, and how.
    """
    count, table = options.whole("impute", count, 2, MOST_IMPUTATIONS), as_frame(data)
    built, uses, rows = _survey(formula, table, build)
    design, counts = built.design, built.problem.counts
    if built.response.trials is not None:  # The trials of a row share its values.
        counts = np.ones(len(rows))
    columns = Columns(table.iloc[rows], spellings=design.encoder.spellings)
    gaps = columns.gaps(uses)
    incomplete = np.logical_or.reduce([np.zeros(len(rows), bool), *gaps.values()])
    check_size(np.where(incomplete, counts, 1).sum(), max(len(design.columns), len(uses)), count)

    def variables_on(columns: Columns, matrix: Floats) -> list[Variable]:
        return [Variable.of(name, columns[name], use.factor, matrix[:, use.places]) for name, use in uses.items()]

    variables = variables_on(columns, design.matrix)
    check_imputable(variables, design, counts)
    response = response_features(built.response, counts, built.problem.description.scale.startswith("the log"))
    given = np.vstack([response, _design_features(built, counts)])
    if frequencies is not None and (counts[incomplete] > 1).any():
        each = np.repeat(np.arange(len(rows)), np.where(incomplete, counts, 1).astype(int))
        rows, given, counts = rows[each], given[:, each], np.where(incomplete, 1, counts)[each]
        repeated = table.iloc[rows].copy()
        repeated.isetitem(columns.positions[columns.find([frequencies]).get(frequencies, frequencies)], counts)
        columns = Columns(repeated, spellings=design.encoder.spellings)
        variables = variables_on(columns, design.matrix[each])

    partners = {name: use.partners for name, use in uses.items() if use.partners}
    drawn = run_chains(Layout(variables, given), partners, len(response), counts, count, np.random.default_rng(seed))
    frames = _frames(columns, [one for one in variables if one.name in drawn], drawn, count)
    imputed = {name: codes.shape[1] for name, codes in drawn.items()}
    return Imputation(frames, rows, imputed, completer(frames, built, counts, seed))


def completer(frames: Sequence[pd.DataFrame], built: Built, counts: Floats, seed: int) -> Completer:
    """What fills new rows, learnt from these completed frames."""
    factors = {name: use.factor for name, use in _uses(built).items()}
    return Completer(frames, factors, counts, built.design.encoder.spellings, seed)


def _uses(built: Built) -> dict[str, Use]:
    return uses_of(built.design, [built.auxiliary.encoder] if built.auxiliary.encoder else [])


def _survey(
    formula: str, table: pd.DataFrame, build: Callable[[pd.DataFrame], Built]
) -> tuple[Built, dict[str, Use], Ints]:
    """The regression with any observed values in the gaps, the columns that it uses, and the places of its rows."""
    left = column_names(parse_formula(formula)[0])
    columns = Columns(table.reset_index(drop=True))
    response = {*left, *columns.find(left).values()}
    suspects = [name for name, dtype in zip(columns.names, table.dtypes, strict=True) if dtype.kind == "O"]
    suspects += [columns.names[place] for place in np.flatnonzero(table.isna().to_numpy().any(axis=0))]
    gaps = {name: np.asarray(pd.isna(columns[name])) for name in suspects if name not in response}
    gaps = {name: own for name, own in gaps.items() if 0 < own.mean() < 1 and not is_identifier(columns, name)}
    while True:
        built = build(_patched(columns, gaps))
        uses = {name: use for name, use in _uses(built).items() if name not in response}
        if gaps.keys() <= uses.keys():
            rows = built.design.response.index.to_numpy()
            kept = np.isin(np.arange(len(table)), rows)
            if all((kept & ~own).any() for own in gaps.values()):
                return built, uses, rows
        gaps = {name: own for name, own in gaps.items() if name in uses and (~own[built.design.response.index]).any()}


def _patched(columns: Columns, gaps: Mapping[str, Flags]) -> pd.DataFrame:
    """The table with each column's observed values, in turn, in its gaps."""
    frame = columns.frame.copy(deep=False)
    for name, own in gaps.items():
        sources = np.arange(len(own))
        sources[own] = np.resize(np.flatnonzero(~own), own.sum())
        frame.isetitem(columns.positions[name], frame.iloc[:, columns.positions[name]].array.take(sources))
    return frame


def _design_features(built: Built, counts: Floats) -> Floats:
    """(any, rows): the logarithm of any weights, which may tell how the rows were sampled."""
    logs = np.log(built.problem.weights / built.problem.counts)[None]
    return standardised(logs, counts) if np.ptp(logs) > 1e-9 else logs[:0]


def _frames(
    columns: Columns, incomplete: Collection[Variable], drawn: Mapping[str, Ints], count: int
) -> list[pd.DataFrame]:
    """The columns keep their types, since each gap takes the value of another row."""
    frames = [columns.frame.copy(deep=False) for _ in range(count)]
    for one in incomplete:
        place, sources, gaps = columns.positions[one.name], np.arange(len(one.codes)), np.flatnonzero(one.codes < 0)
        values = columns.frame.iloc[:, place].values
        for frame, codes in zip(frames, drawn[one.name], strict=True):
            sources[gaps] = one.examples[codes]
            frame.isetitem(place, values.take(sources))
    return frames
