"""The columns that are in every model and outside its linear predictor: a zero part's, or the numbers of strata."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from modelsel.arrays import Floats
from modelsel.data import Design, Encoder, Profile
from modelsel.errors import DataError, FormulaError, OptionError
from modelsel.models.glm.families import Family
from modelsel.models.interface import Model


class Auxiliary(NamedTuple):
    """What fills `Covariates.auxiliary`.

    Attributes
    ----------
    values : (any, rows), on the rows that were fitted.
    encoder : that of a zero part's formula, or of a formula with strata.
    typical : a typical value of each of the table's columns that a zero part uses.
    """

    names: tuple[str, ...]
    values: Floats
    encoder: Encoder | None = None
    typical: Mapping[str, Any] = {}

    def encode(self, new: pd.DataFrame) -> Floats:
        """(any, rows), at new rows; NaN for a row with a gap."""
        if self.encoder is None:
            return np.empty((0, len(new)))
        if self.encoder.strata:
            return self.encoder.encode_strata(new)
        return np.vstack([np.ones(len(new)), self.encoder.encode(new, range(len(self.encoder)))[0].T])


NO_AUXILIARY = Auxiliary((), np.empty((0, 0)))


def with_auxiliary(
    design: Design,
    family: Family | type[Model],
    zero: object,
    complete: Sequence[str],
    design_of: Callable[[str, Sequence[str]], Design],
) -> tuple[Design, Auxiliary]:
    """The design on the rows that the auxiliary columns have too, and those columns.

    `design_of` works out a formula on the table, without the rows that have gaps in some further columns.
    """
    if isinstance(family, Family) or not family.has_zero_part:
        if zero is not None:
            raise OptionError(f"zero applies to a zero-inflated family, and not to {family.title}.")
        if design.strata is not None and design.encoder.strata:
            return design, Auxiliary((design.encoder.strata.name,), design.strata[None].astype(float), design.encoder)
        return design, Auxiliary((), np.empty((0, len(design.response))))

    if not isinstance(zero, str | None):
        raise OptionError(f'zero must be the terms of the zero part, such as "age + sex", and not {zero!r}.')
    terms = "1" if zero is None else zero.strip().removeprefix("~")
    part = design_of(f"{design.formula.partition('~')[0]}~ {terms}", [*complete, *design.missing])
    if part.offset is not None:
        raise FormulaError("The zero part cannot have an offset.")
    if part.dropped > design.dropped:
        design = design_of(design.formula, [*complete, *part.missing])
    values = np.vstack([np.ones(len(part.response)), part.matrix.T])
    if np.linalg.matrix_rank(values / np.maximum(np.abs(values).max(axis=1, keepdims=True), 1e-300)) < len(values):
        raise DataError(f"The zero part {terms!r} has a column that is constant, or repeats others. Remove it.")
    typical = {name: own.typical for name, own in Profile.of(part, range(len(part.names))).ranges.items()}
    return design, Auxiliary(("Intercept", *part.columns), values, part.encoder, typical)
