"""The fields of a `Validation`, which its text and pictures read."""

from dataclasses import dataclass

import pandas as pd

from modelsel.display.result import Result
from modelsel.selection.result import Selection


@dataclass(frozen=True, eq=False, repr=False)
class ValidationFields(Result):
    """`Validation` describes them."""

    formula: str
    family: str
    method: str
    resampling: str
    folds: int
    replicates: int
    seed: int
    table: pd.DataFrame
    shrinkage: float
    calibration: pd.DataFrame
    test_means: pd.DataFrame | None
    horizon: float | None
    size: float
    failures: int
    n_test: int
    selection: Selection
    notes: tuple[str, ...]
    _unit: str
    _slope_samples: int
    _outcome: str
