"""From a formula and a table to a response, a design matrix and its terms."""

import math
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import chain
from os import PathLike
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from modelsel.data.columns import Columns
from modelsel.data.formula.curve import is_curve
from modelsel.data.formula.dot import dot_variables
from modelsel.data.formula.evaluation import Evaluator, check_vocabulary
from modelsel.data.formula.random_terms import group_columns, split_random
from modelsel.data.formula.syntax import Name, Node, Run, column_names, parse_formula, renamed
from modelsel.data.formula.terms import expand, lower_order
from modelsel.data.frames import as_frame
from modelsel.data.matrix.coding import Coding, design_matrix, labels, learn_codings, term_name, total_offset, width
from modelsel.data.matrix.encoder import Encoder
from modelsel.data.matrix.groups import Grouping, learn_groupings, number_groups
from modelsel.data.matrix.ranges import Range, learn_ranges
from modelsel.data.matrix.response import check_not_among, check_response, empty_levels_of, response_of, times_of
from modelsel.data.matrix.survival import Strata, survival_nodes
from modelsel.data.matrix.weights import count_nodes, weightless_note, weights_of, without_weightless_rows
from modelsel.data.screening import check_text, gap_code_note, identifier_note
from modelsel.data.spellings import name_key, spelling_notes
from modelsel.data.width import read_for
from modelsel.errors import DataError, FormulaError, OptionError, listing, suggestion
from modelsel.threads import lazy


class Term(NamedTuple):
    """A block of columns that enters or leaves a model as one.

    Attributes
    ----------
    name : str
        As typed, without backticks. An interaction reads "a:b".
    columns : slice
        Its place in `Design.matrix`.
    lower : tuple of int
        The positions of all its lower-order terms that are in the formula.
    """

    name: str
    columns: slice
    lower: tuple[int, ...]


@dataclass(frozen=True, eq=False)
class Design:
    """A formula worked out on the complete rows of a table.

    Attributes
    ----------
    formula, response_name : str
        As typed.
    response : (n,) pandas.Series
        Numeric, boolean or categorical, indexed by the table's row labels. Of ``Surv()``, the times at which rows end.
    failures : (n,) array or None
        For ``cbind(successes, failures)``, whose successes are the response.
    weights : tuple of (n,) arrays
        The columns of weights that were asked for.
    matrix : (n, p) array
        In Fortran order and on the original scale, without an intercept. It may be rank deficient.
    columns : tuple of str
        The matrix's column names. They are unique, and none is "Intercept".
    names : tuple of str
        The terms, by degree and then in the formula's order: as typed, without backticks. An interaction reads "a:b".
    start : (terms + 1,) array
        Term t has the columns start[t]:start[t + 1].
    lower : dict
        For each term that has lower-order terms in the formula, the positions of them all.
    offset : (n,) array or None
        The sum of the formula's offsets.
    dropped : int
        How many rows were dropped for gaps.
    missing : dict
        The number of gaps in each used column that has any.
    notes : tuple of str
        Sentences that tell the user what was left out, and what was read in another spelling.
    encoder : Encoder
        Encodes new rows in the same way.
    shares : (n,) array
        Each row's share of the observations and their weights.
    ranges : dict
        Those of the used columns that do not stand in the matrix as they are.
    table, used : pandas.DataFrame, and a mask or slice
        The table with all its columns, and the rows of it that are used.
    status : (n,) pandas.Series or None
        The last part of ``Surv()``, as the table codes it. It is None for any other response.
    entries : (n,) array or None
        The times at which the rows of ``Surv(start, stop, event)`` start.
    strata : (n,) array or None
        Each row's place in `encoder.strata.levels`.
    empty_levels : tuple of str
        The levels that a categorical response declares, and that no used row has.
    groupings : tuple of Grouping
        The grouping factors of the random terms, in the formula's order.
    random_text : str
        The random terms as typed, such as "(1 | site) + (Days | Subject)".
    set_aside : dict
        For each column that was set aside, the rows' values numbered from 0.
    straight : frozenset of Node
        Each x whose curve(x) the formula adds or takes away, and which is therefore offered no other.
    """

    formula: str
    response_name: str
    response: pd.Series
    failures: np.ndarray | None
    weights: tuple[np.ndarray, ...]
    matrix: np.ndarray
    columns: tuple[str, ...]
    names: tuple[str, ...]
    start: np.ndarray
    lower: dict[int, tuple[int, ...]]
    offset: np.ndarray | None
    dropped: int
    missing: dict[str, int]
    notes: tuple[str, ...]
    encoder: Encoder
    shares: np.ndarray
    ranges: dict[str, Range]
    table: pd.DataFrame
    used: np.ndarray | slice
    status: pd.Series | None = None
    entries: np.ndarray | None = None
    strata: np.ndarray | None = None
    empty_levels: tuple[str, ...] = ()
    groupings: tuple[Grouping, ...] = ()
    random_text: str = ""
    set_aside: dict[str, np.ndarray] = field(default_factory=dict)
    straight: frozenset[Node] = frozenset()

    @property
    def ordered(self) -> bool:
        """Whether the response is a factor whose levels have an order."""
        return isinstance(self.response.dtype, pd.CategoricalDtype) and bool(self.response.dtype.ordered)

    @lazy
    def terms(self) -> tuple[Term, ...]:
        return tuple(map(self.term, range(len(self.names))))

    @lazy
    def curves(self) -> dict[int, int]:
        """The position of each main effect curve(x), and that of its x."""
        variables = {term: self.encoder.codings(term) for term in self.lower}
        return {term: self.lower[term][0] for term, own in variables.items() if len(own) == 1}

    def term(self, t: int) -> Term:
        return Term(self.names[t], slice(*self.start[t : t + 2].tolist()), self.lower.get(t, ()))

    def with_lower_order(self, terms: Iterable[int]) -> list[int]:
        """These positions and those of their lower-order terms, in order."""
        return sorted({other for term in terms for other in (term, *self.lower.get(term, ()))})

    def columns_of(self, terms: Sequence[int]) -> list[int]:
        return [column for term in terms for column in range(self.start[term], self.start[term + 1])]

    def codes_of(self, name: str) -> np.ndarray:
        """Each row's group by a column that was set aside, as (n,) whole numbers from 0 with none left out."""
        return self.set_aside[name]

    def find_term(self, name: str) -> int:
        """The position of the term that a user means by `name`.

        Spacing, backticks, letter case and the order within an interaction do not matter, and a column's name
        finds the one main effect made from it: "race" finds "factor(race)".
        """
        names = self.names
        if isinstance(name, str) and name in names:
            return names.index(name)
        found = self._terms_spelt(str(name), _spelling)
        # In a table with the columns t and T, neither stands for the other.
        if not found and name not in self.encoder.header:
            found = self._terms_spelt(str(name), lambda text: _spelling(name_key(text)))
        if len(found) > 1:
            raise OptionError(f"{name!r} could be any of {listing(names[i] for i in found)}. Name one.")
        if not found:
            raise OptionError(f"The formula has no term {name!r}. {suggestion(name, names)}")
        return found[0]

    def _terms_spelt(self, name: str, spelling: Callable[[str], frozenset[str]]) -> list[int]:
        wanted = spelling(name)
        return [i for i, known in enumerate(self.names) if spelling(known) == wanted] or [
            i
            for i, term in enumerate(map(self.encoder.codings, range(len(self.names))))
            if len(term) == 1 and i not in self.curves and {*map(spelling, column_names(term[0].node))} == {wanted}
        ]


def build_design(
    formula: str,
    data: Any,
    weights: Sequence[str] = (),
    complete: Sequence[str] = (),
    frequencies: str | None = None,
    set_aside: Sequence[str] = (),
) -> Design:
    """Work out a formula on a table.

    Parameters
    ----------
    formula : str
        In R's notation, such as ``"y ~ a * b + log(x)"``.
    data : pandas or polars frame, or path
        Rows with a gap in any column that the formula uses are dropped.
    weights : list of str
        Columns of weights. A dot passes over them, and a row of weight 0 is as good as deleted.
    complete : list of str
        Further columns whose gaps drop a row.
    frequencies : str, optional
        The one among `weights` that counts repeats of a row. Means and knots are those of the repeated rows.
    set_aside : list of str
        Columns that name groups of rows, for `Design.codes_of`. A dot passes over them, and their gaps drop a row.

    Returns
    -------
    Design
    """
    left, right = parse_formula(formula)
    survival = survival_nodes(left)
    for node in (*survival.times, survival.status) if survival else count_nodes(left) or [left]:
        check_vocabulary(node)
    check_vocabulary(right, among_terms=True)
    columns = data if isinstance(data, Columns) else Columns(_table([formula], data, weights), column_names(left))
    meant = columns.find([*column_names(left), *column_names(right), *weights, *complete, *set_aside])
    left, right = renamed(left, meant), renamed(right, meant)
    weights, complete, aside = ([meant.get(name, name) for name in some] for some in (weights, complete, set_aside))
    right, random_terms = split_random(right)
    grouped = [*group_columns(random_terms), *aside]
    counts, survival = count_nodes(left), survival_nodes(left)
    rows, columns = len(columns.index), without_weightless_rows(columns, weights, counts)
    dot, identifiers = dot_variables(columns, left, right, [*weights, *grouped])
    expansion = expand(right, dot)
    used = (expansion.variables[i] for i in sorted({i for term in expansion.terms for i in term}))
    # A run has no gaps and no text.
    variables: list[Node] = [node for node in used if not isinstance(node, Run)]
    variables += [node for term in random_terms for node in term.slope_nodes]
    group_nodes = [node for term in random_terms for node in term.group_nodes]
    if survival:
        check_not_among([survival.stop, survival.status], [*variables, *expansion.strata, *group_nodes])
        survival.refuse_dates(columns)
    elif expansion.strata:
        raise FormulaError(
            f"{expansion.strata[0].text} needs a survival response, as in Surv(time, status). "
            "For another response, add the column as a factor and name it in keep."
        )
    else:
        check_response(left, [*variables, *group_nodes])

    nodes = [left, *(survival.times if survival else ()), *variables, *expansion.offsets, *expansion.strata]
    evaluator, missing = _complete_rows(columns, nodes, [*weights, *complete, *grouped])
    sources = [*(name for node in nodes for name in column_names(node)), *grouped]
    spellings = {name: columns.spellings[name] for name in sources if name in columns.spellings}
    if frequencies is not None:
        evaluator.frequencies = weights_of(Name(meant.get(frequencies, frequencies)), evaluator)
    codings = learn_codings(expansion, evaluator)
    groups = learn_groupings(random_terms, evaluator)
    group_codings = tuple(coding for _, coding in groups)
    dropped = len(columns.index) - len(evaluator.index)
    names, start, lower = _terms(codings, lower_order(expansion))
    headers = tuple(chain.from_iterable(map(labels, codings)))
    strata = Strata.learn(expansion.strata, evaluator) if expansion.strata else None
    if survival:
        response = pd.Series(times_of(survival.stop, evaluator), evaluator.index, name=survival.stop.text)
    else:
        response = response_of(counts[0] if counts else left, evaluator)
    failures = weights_of(counts[1], evaluator) if counts else None
    given = tuple(weights_of(Name(name), evaluator) for name in weights)
    shares = math.prod(given, start=weights_of(counts[0], evaluator) + failures if counts else np.ones(len(response)))
    shares /= shares.sum()
    matrix = design_matrix(codings, evaluator)
    notes = (
        *_gap_note(dropped, len(columns.index), missing),
        *(identifier_note(columns, name) for name in identifiers),
        *weightless_note(rows - len(columns.index)),
        *gap_code_note(headers, matrix),
        *(gap_code_note([left.text], response.to_numpy()[:, None]) if response.dtype.kind in "fi" else ()),
        *(f"Read {typed!r} as the column {name!r}." for typed, name in meant.items()),
        *(note for name, levels in spellings.items() for note in spelling_notes(name, levels)),
    )
    return Design(
        formula=formula,
        response_name=left.text,
        response=response,
        failures=failures,
        weights=given,
        matrix=matrix,
        columns=names
        if headers == names and "Intercept" not in names
        else unique_names(headers, reserved=["Intercept"]),
        names=names,
        start=start,
        lower=lower,
        offset=total_offset(expansion.offsets, evaluator) if expansion.offsets else None,
        dropped=dropped,
        missing=missing,
        notes=notes,
        encoder=Encoder(
            codings, tuple(expansion.offsets), evaluator.states, columns.names, spellings, strata, group_codings
        ),
        shares=shares,
        ranges=learn_ranges(codings, expansion.offsets, evaluator, shares, strata.nodes if strata else ()),
        table=columns.frame.copy(deep=False),
        used=evaluator.rows,
        status=response_of(survival.status, evaluator) if survival else None,
        entries=times_of(survival.start, evaluator) if survival and survival.start else None,
        strata=strata.numbers(evaluator) if strata else None,
        empty_levels=() if survival or counts else empty_levels_of(evaluator.variable(left), response),
        groupings=tuple(grouping for grouping, _ in groups),
        straight=frozenset(node.operands[0] for node in expansion.variables if is_curve(node)),
        random_text=" + ".join(term.text for term in random_terms),
        set_aside={name: number_groups([Name(meant.get(name, name))], evaluator)[0] for name in (*set_aside, *aside)},
    )


def columns_for(formulas: Sequence[str], data: Any, weights: Sequence[str] = ()) -> Columns:
    """A table in a form that `build_design` takes too, so that several formulas can share the work."""
    response = column_names(parse_formula(formulas[0])[0])
    return Columns(_table(formulas, data, weights), response)


def _table(formulas: Sequence[str], data: Any, weights: Sequence[str] = ()) -> pd.DataFrame:
    return as_frame(read_for(formulas, data, weights) if isinstance(data, str | PathLike) else data)


def _complete_rows(columns: Columns, nodes: Sequence[Node], also: Sequence[str]) -> tuple[Evaluator, dict[str, int]]:
    """An evaluator on the rows that have all that the nodes use, and each column's count of gaps."""
    if not len(columns.index):
        raise DataError("The table has no rows.")
    gaps = columns.gaps(dict.fromkeys([*(name for node in nodes for name in column_names(node)), *also]))
    for name, mask in gaps.items():
        if mask.all():
            raise DataError(f"Column {name!r} is empty. Fill it, or leave it out with '- {name}'.")
    for node in nodes:
        if isinstance(node, Name):
            check_text(columns, node.text)
    missing = {name: int(mask.sum()) for name, mask in gaps.items()}
    evaluator = Evaluator(columns, gaps.values(), states={})
    if not len(evaluator.index):
        raise DataError(
            f"No rows are left, because each has a gap: {_gap_counts(missing)}. "
            "Leave out the columns with the most gaps."
        )
    return evaluator, missing


def _terms(
    blocks: Sequence[Sequence[Coding]], lower: Sequence[tuple[int, ...]]
) -> tuple[tuple[str, ...], np.ndarray, dict[int, tuple[int, ...]]]:
    """`Design.names`, `start` and `lower`, in which each column of a run is a term."""
    names, places = list[str](), []
    for block in blocks:
        places.append(len(names))
        names += block[0].labels if isinstance(block[0].node, Run) else [term_name(block)]
    widths = np.ones(1 + len(names), int)
    widths[1:][places] = [1 if isinstance(block[0].node, Run) else width(block) for block in blocks]
    below = {place: tuple(places[i] for i in own) for place, own in zip(places, lower, strict=True) if own}
    return unique_names(names), np.cumsum(widths) - 1, below


def unique_names(names: Sequence[str], reserved: Collection[str] = ()) -> tuple[str, ...]:
    """Put backticks on a name that is taken, as when a table has a column "Intercept" or "a:b"."""
    if len({*names, *reserved}) == len(names) + len(reserved):
        return tuple(names)
    taken = set(reserved)
    unique = []
    # Main effects come first, so going backwards quotes the table's column and spares the interaction.
    for name in reversed(names):
        while name in taken:
            name = f"`{name}`"
        taken.add(name)
        unique.append(name)
    return tuple(reversed(unique))


def _gap_note(dropped: int, rows: int, missing: dict[str, int]) -> tuple[str, ...]:
    return (f"Dropped {dropped:,} of {rows:,} rows for missing values: {_gap_counts(missing)}.",) if dropped else ()


def _gap_counts(missing: dict[str, int]) -> str:
    return listing(f"{count:,} in {name}" for name, count in Counter(missing).most_common())


def _spelling(name: str) -> frozenset[str]:
    return frozenset("".join(name.replace("`", "").replace("**", "^").replace("'", '"').split()).split(":"))
