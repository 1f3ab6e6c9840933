"""From a table with gaps, or from a user's completed copies of one, to the parts of a pooled regression."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Generic, Protocol, TypeVar

import numpy as np
import pandas as pd

from modelsel.data import as_frame, columns_for
from modelsel.data.columns import Columns
from modelsel.errors import DataError, OptionError
from modelsel.models.glm.problem import as_glm
from modelsel.models.imputation import Imputation, learn_imputation
from modelsel.models.imputation.new_rows import ImputingEncoder
from modelsel.models.imputation.tables import Built, given_imputation
from modelsel.models.pooling.basis import CommonBasis
from modelsel.models.pooling.problem import PooledProblem
from modelsel.models.problem import Problem
from modelsel.threads import lazy

_NUMBER, _LABEL = ".imp", ".id"  # the columns of mice's long format


class LaidOut(Built, Protocol):
    """What pooling reads of a `Regression`."""

    @property
    def forced(self) -> tuple[int, ...]: ...
    @property
    def candidates(self) -> tuple[tuple[int, ...], ...]: ...
    @property
    def centre(self) -> float: ...
    @property
    def scale(self) -> float: ...


Single = TypeVar("Single", bound=LaidOut)


def is_imputed(data: Any, impute: object) -> bool:
    """Whether the data are, or are to be, several completed copies of a table."""
    return impute is not None or isinstance(data, Imputation) or _is_completed(data)


def _is_completed(data: Any) -> bool:
    return isinstance(data, list | tuple) or (isinstance(data, pd.DataFrame) and _NUMBER in data.columns)


def find_imputation(
    formula: str, data: Any, build: Callable[[pd.DataFrame], Built], impute: Any, seed: int, frequencies: str | None
) -> Imputation:
    """The completed copies that the data are, or `impute` new ones."""
    if isinstance(data, Imputation):
        return data
    if isinstance(data, Columns):
        data = data.frame
    if not _is_completed(data):
        return learn_imputation(formula, data, build, impute, seed, frequencies)
    if impute is not None:
        raise OptionError("The data are completed tables already, so impute does not apply. Give one or the other.")
    if isinstance(data, pd.DataFrame):  # Its copy number 0 is the table with its gaps.
        copies = data[data[_NUMBER] != 0].groupby(_NUMBER, observed=True)
        data = [own.set_index(_LABEL).sort_index() if _LABEL in own else own for _, own in copies]
        data = [own.drop(columns=_NUMBER) for own in data]
    return given_imputation(list(map(as_frame, data)), build, seed)


def _build(
    builder: Callable[..., Single],
    formula: str,
    complete: Sequence[str],
    options: Mapping[str, Any],
    table: pd.DataFrame | Columns,
    basis: CommonBasis | None = None,
) -> Single:
    return builder(formula, table, complete, basis, **options)


@dataclass(frozen=True, eq=False)
class Pooling(Generic[Single]):
    """An imputation, and the way to make a formula's regression on a table with the columns of the `first` copy's.

    `options` are those of the regression on one table.
    """

    formula: str
    imputation: Imputation
    build: Callable[[pd.DataFrame | Columns, CommonBasis | None], Single]
    first: Single
    basis: CommonBasis
    options: Any

    @property
    def frequencies(self) -> str | None:
        return self.options.get("frequencies")

    @classmethod
    def of(
        cls,
        formula: str,
        data: Any,
        complete: Sequence[str],
        builder: Callable[..., Single],
        model: Mapping[str, Any],
        seed: int,
    ) -> "Pooling[Single]":
        """`builder` takes a formula, a table, the columns `complete`, any common basis, and the `model`'s options."""
        options = {name: value for name, value in model.items() if name != "impute"}
        build = partial(_build, builder, formula, complete, options)
        imputation = find_imputation(formula, data, build, model.get("impute"), seed, model.get("frequencies"))
        first = build(imputation.frames[0])
        basis = CommonBasis(first.design, first.problem.x[0], first.problem.columns, first.forced, first.candidates)
        return cls(formula, imputation, build, first, basis, options)

    def fields(self) -> dict[str, Any]:
        """Those in which the pooled regression differs from the first. Without a gap, its problem is the first's."""
        imputation, design, auxiliary = self.imputation, self.first.design, self.first.auxiliary
        encoder = ImputingEncoder.of(design.encoder, imputation.complete)
        if auxiliary.encoder:
            auxiliary = auxiliary._replace(encoder=ImputingEncoder.of(auxiliary.encoder, imputation.complete))
        problem = self.first.problem
        if imputation.table is None or imputation.imputed:
            problem = PooledProblem.of([problem, *self.problems(self._tables[1:])])
        return {
            "design": replace(design, encoder=encoder, dropped=imputation.dropped),
            "problem": problem,
            "auxiliary": auxiliary,
            "data_notes": imputation.notes,
            "pooling": self,
        }

    @lazy
    def _tables(self) -> list[Columns]:
        return self.tables(self.imputation.frames)

    def tables(self, frames: Sequence[pd.DataFrame]) -> list[Columns]:
        """Completed frames as `problems` takes them, with their rows labelled by their places."""
        return [columns_for([self.formula], frame.reset_index(drop=True)) for frame in frames]

    def problems(self, tables: Sequence[Columns]) -> Iterator[Problem]:
        """Each table's problem, on the first's working basis and with its response in the first's units."""
        first = self.first
        for table in tables:
            own = self.build(table, self.basis)
            problem = own.problem
            if problem.parameters != first.problem.parameters or problem.description != first.problem.description:
                raise DataError("The completed tables differ in the levels of the response, or in its kind.")
            if (own.centre, own.scale) != (first.centre, first.scale):  # Only least squares rescales a response.
                problem = replace(as_glm(problem), y=(own.centre - first.centre + own.scale * problem.y) / first.scale)
            yield problem

    def regressions(self, weights: np.ndarray) -> Iterator[tuple[Single, Problem]]:
        """Each copy's regression on a working basis of its own, and its problem under these weights."""
        basis = replace(self.basis, shared=False)
        for table in self._tables:
            own = self.build(table, basis)
            same = np.array_equal(weights, self.first.problem.weights)
            yield own, own.problem if same else own.problem.with_weights(weights)
