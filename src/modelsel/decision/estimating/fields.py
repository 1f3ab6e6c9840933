"""The fields of an `EffectAdvice`, which its text and pictures read."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import pandas as pd

from modelsel.checking.checker import Checker
from modelsel.checking.result import CheckedResult
from modelsel.display.document import (
    Account,
)
from modelsel.selection.result import ResultWithSelection, Selection


class Wording(NamedTuple):
    """What the text needs beyond the public attributes.

    Attributes
    ----------
    ratio, scale : what the effect is called if it is a ratio, and what a coefficient changes.
    step : the units of the target's column in the comparison.
    titles : by way.
    widening : the factor on the length of double selection's interval.
    full_model : how the full model was fitted, if the interval comes from it.
    left_out : sentences on the ways that were not compared.
    condensed : whether the simulation ran on condensed rows.
    """

    response: str
    ratio: str | None
    scale: str
    candidates: int
    candidate_terms: str
    step: float
    titles: Mapping[str, str]
    widening: float
    full_model: str
    left_out: Sequence[str]
    condensed: bool
    account: Account


@dataclass(frozen=True, eq=False, repr=False)
class EffectFields(ResultWithSelection, CheckedResult):
    """`EffectAdvice` describes them."""

    method: str
    target: str
    estimate: float
    lower: float
    upper: float
    level: float
    finding: pd.DataFrame
    adjusted_for: tuple[str, ...]
    related: tuple[str, ...]
    interval_from: str
    selection: Selection
    choices: dict[str, tuple[str, ...]]
    estimates: pd.DataFrame
    ranking: pd.DataFrame
    replicates: int
    seed: int
    _wording: Wording
    _checker: Checker
