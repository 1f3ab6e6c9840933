"""From a table with gaps to its completed copies."""

from collections import Counter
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
from modelsel.display.document import counted
from modelsel.errors import DataError
from modelsel.models.auxiliary import Auxiliary
from modelsel.models.glm.families import FAMILIES, find_family
from modelsel.models.imputation.chains import Chains, Layout
from modelsel.models.imputation.gaps import MOST_IMPUTATIONS, check_imputable, check_size
from modelsel.models.imputation.new_rows import Completer
from modelsel.models.imputation.outcome import OutcomeModel, RiskSets
from modelsel.models.imputation.variables import Use, Variable, response_features, standardised, uses_of
from modelsel.models.problem import Problem
from modelsel.models.response import Response

_MOST_GROUP_MEANS = 5
_MOST_IN_NOTE, _MOST_IN_METHODS = 8, 60  # columns whose gaps are listed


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
    @property
    def data_notes(self) -> tuple[str, ...]: ...


@dataclass(frozen=True, eq=False)
class Imputation:
    """Completed copies of a table, and the way to complete other rows.

    Attributes
    ----------
    frames : the copies. They lack the rows that cannot be used, such as those without a response.
    rows : the place in the table of each of their rows. A row with a gap and a frequency is repeated that often.
    imputed : the number of values that were drawn, by column.
    complete : from other rows, and a number of copies, to those copies with their gaps filled. It reads no response.
    table : the table with its gaps; None if the copies are the user's own.
    dropped, notes : how many rows were dropped for gaps, and what a reader should know of the data.
    """

    frames: Sequence[pd.DataFrame]
    rows: Ints
    imputed: Mapping[str, int]
    complete: Completer
    table: pd.DataFrame | None
    dropped: int
    notes: tuple[str, ...]

    @property
    def methods(self) -> str:
        """Sentences for a report."""
        count = len(self.frames)
        if self.table is None:
            source = f"The data were {count:,} completed copies of the table."
        elif self.imputed:
            source = (
                f"Missing values ({_listed(self.imputed, _MOST_IN_METHODS)}) were imputed {count:,} times by chained "
                "equations (van Buuren 2018), from the response and the other columns."
            )
        else:
            return ""
        return (
            f" {source} Likelihood ratios were pooled (Meng and Rubin 1992), and estimates combined by Rubin's rules "
            "(Rubin 1987), with degrees of freedom for small samples (Barnard and Rubin 1999)."
        )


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
    groups = [grouping.codes for grouping in design.groupings] + list(design.set_aside.values())[:1]
    response = np.vstack([response, *(_group_means(response, codes, counts) for codes in groups)])
    given = np.vstack([response, _weight_features(built, counts), *_group_features(variables, groups, counts)])
    each = np.arange(len(rows))
    if frequencies is not None and (counts[incomplete] > 1).any():
        each = np.repeat(np.arange(len(rows)), np.where(incomplete, counts, 1).astype(int))
        rows, given, counts = rows[each], given[:, each], np.where(incomplete, 1, counts)[each]
        repeated = with_frequencies(without_identifiers(table, design).iloc[rows], frequencies, counts)
        columns = Columns(repeated, spellings=design.encoder.spellings)
        variables = variables_on(columns, design.matrix[each])

    partners = {name: use.partners for name, use in uses.items() if use.partners}
    bent = any(one.name in gaps and one.scores is not None and len(one.features) > 1 for one in variables)
    plain = design.offset is None and built.response.trials is None
    outcome = _outcome_model(built, each, gaps, linear=plain and not (bent or partners.keys() & gaps.keys()))
    chains = Chains(Layout(variables, given), partners, len(response), counts, outcome)
    drawn = chains.run(count, np.random.default_rng(seed))
    frames = _frames(columns, [one for one in variables if one.name in drawn], drawn, count)
    imputed = {name: codes.shape[1] for name, codes in drawn.items()}
    note = "No term has a missing value, so nothing was imputed."
    if imputed:
        note = (
            f"Imputed missing values {count:,} times in {incomplete.sum():,} of {len(incomplete):,} rows: "
            f"{_listed(imputed, _MOST_IN_NOTE)}. The results are pooled, and assume that the values are missing at "
            "random."
        )
    complete = _completer(frames, built, counts, seed)
    return Imputation(frames, rows, imputed, complete, table, design.dropped, (*built.data_notes, note))


def given_imputation(frames: Sequence[pd.DataFrame], build: Callable[[pd.DataFrame], Built], seed: int) -> Imputation:
    """A user's own completed copies of a table. A row that still has a gap in the first is dropped from all."""
    if not 2 <= len(frames) <= MOST_IMPUTATIONS:
        raise DataError(
            f"A list as data holds from 2 to {MOST_IMPUTATIONS:,} completed copies of a table, and not {len(frames):,}."
        )
    for number, frame in enumerate(frames, 1):
        if len(frame) != len(frames[0]) or set(frame.columns) != set(frames[0].columns):
            raise DataError(f"Completed table {number} has other rows or columns than the first. They must be alike.")
    built = build(frames[0].reset_index(drop=True))
    rows, design = built.design.response.index.to_numpy(), built.design
    check_size(len(rows), len(design.columns), len(frames))
    frames = [frame.iloc[rows] for frame in frames]
    used = [name for name in (*column_names(parse_formula(design.formula)[0]), *_uses(built)) if name in frames[0]]
    for number, frame in enumerate(frames, 1):
        for name in Columns(frame).gaps(used):
            raise DataError(f"Completed table {number} still has gaps in {name!r}, where the first has values.")
    counts = built.problem.counts if built.response.trials is None else np.ones(len(rows))
    notes = (*built.data_notes, f"The results are pooled over {len(frames):,} completed tables.")
    return Imputation(frames, rows, {}, _completer(frames, built, counts, seed), None, design.dropped, notes)


def _listed(imputed: Mapping[str, int], most: int) -> str:
    """The gaps in each column, or in the `most` columns with the most gaps and then in the others together."""
    counts = Counter(imputed).most_common()
    listed = ", ".join(f"{count:,} in {name}" for name, count in counts[:most])
    if rest := counts[most:]:
        listed += f", and {sum(count for _, count in rest):,} in {counted(len(rest), 'other column')}"
    return listed


def without_identifiers(table: pd.DataFrame, design: Design) -> pd.DataFrame:
    """The table less the identifiers that a dot passed over. Among repeated rows it would not know them."""
    columns = Columns(table)
    named = columns.find(names := [name for side in parse_formula(design.formula) for name in column_names(side)])
    kept = {*names, *named.values(), *design.set_aside}
    return table.loc[:, [name in kept or not is_identifier(columns, name) for name in columns.names]]


def with_copies(table: pd.DataFrame, copies: Ints, labels: Collection[str]) -> pd.DataFrame:
    """So many `copies` of each row. In the columns of `labels`, each copy of a cluster is a cluster of its own."""
    rows = np.repeat(np.arange(len(copies)), copies)
    number, columns, sample = np.arange(len(rows)) - (copies.cumsum() - copies)[rows], Columns(table), table.take(rows)
    for name in labels:
        place = columns.positions[columns.find([name]).get(name, name)]
        sample.isetitem(place, pd.factorize(table.iloc[:, place])[0][rows] + len(table) * number)
    return sample


def cluster_labels(built: Built) -> list[str]:
    """The columns that name the clusters, or groups within them, and that are behind no term."""
    design, clusters = built.design, built.problem.clusters
    names = list(design.set_aside)
    for grouping, coding in zip(design.groupings, design.encoder.groups, strict=True):
        if pd.Series(clusters).groupby(grouping.codes).nunique().max() == 1:
            names += [name for node in coding.nodes for name in column_names(node)]
    return [name for name in dict.fromkeys(names) if name not in _uses(built)]


def with_frequencies(table: pd.DataFrame, name: str, counts: Floats | Ints) -> pd.DataFrame:
    """A copy of the table with these counts in its column of frequencies."""
    columns, changed = Columns(table), table.copy(deep=False)
    changed.isetitem(columns.positions[columns.find([name]).get(name, name)], counts)
    return changed


def _completer(frames: Sequence[pd.DataFrame], built: Built, counts: Floats, seed: int) -> Completer:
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


def _outcome_model(built: Built, rows: Ints, incomplete: Collection[str], *, linear: bool) -> OutcomeModel | None:
    """The response's model on these rows, for survival times or unless `linear` equations will do.

    None for a class that is not a generalised linear model or Cox's, for random terms, or if the offset has gaps.
    """
    design, response, description = built.design, built.response, built.problem.description
    if design.groupings or any(name in incomplete for node in design.encoder.offsets for name in column_names(node)):
        return None
    y, (events, starts) = response.values[rows], response.survival
    offset = np.zeros(len(rows)) if design.offset is None else design.offset[rows]
    trials = np.ones(len(rows)) if response.trials is None else response.trials[rows]
    if built.problem.partial_likelihood and events is not None:
        risk_sets = RiskSets(y, events[rows], None if starts is None else starts[rows])
        return OutcomeModel(find_family("poisson"), events[rows], trials, offset, risk_sets)
    if linear or description.name not in FAMILIES:
        return None
    family = find_family(description.name, description.link if description.name == "binomial" else None)
    if family.gaussian:
        return OutcomeModel(family, standardised((y - offset)[None], trials)[0], trials, 0 * offset)
    return OutcomeModel(family, y, trials, offset)


def _group_features(variables: Sequence[Variable], groups: Sequence[Ints], counts: Floats) -> list[Floats]:
    """What the other rows of a row's group tell of each incomplete variable, so that groups stay unlike."""
    incomplete = [one for one in variables if one.codes.min() < 0][:_MOST_GROUP_MEANS]
    return [
        _group_means(one.features[:_MOST_GROUP_MEANS, one.codes], codes, counts * (one.codes >= 0))
        for one in incomplete
        for codes in groups
    ]


def _group_means(features: Floats, codes: Ints, counts: Floats) -> Floats:
    """(features, rows): their means over the other rows of each row's group, or zero if there are none."""
    sums = np.array([np.bincount(codes, own)[codes] - own for own in features * counts])
    return sums / np.maximum(np.bincount(codes, counts)[codes] - counts, 1)


def _weight_features(built: Built, counts: Floats) -> Floats:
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
