"""A mixed model's variances over several imputations."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from modelsel.arrays import Floats
from modelsel.models.mixed.components import VarianceComponents
from modelsel.models.pooling.rules import rubin
from modelsel.threads import lazy


@dataclass(frozen=True, eq=False)
class PooledComponents(VarianceComponents):
    """Variances, covariances and R² are the means over the `imputations`, and group effects follow Rubin's rules."""

    imputations: Sequence[VarianceComponents]

    @lazy
    def _covariances(self) -> list[tuple[int, Floats]]:
        by_grouping = zip(*(one._covariances for one in self.imputations), strict=True)
        return [(each[0][0], np.mean([covariance for _, covariance in each], axis=0)) for each in by_grouping]

    @lazy
    def _residual(self) -> float:
        return float(np.mean([one._residual for one in self.imputations]))

    @lazy
    def r2(self) -> pd.Series:
        return pd.concat([one.r2 for one in self.imputations], axis=1).mean(axis=1).rename("r2")

    @lazy
    def group_effects(self) -> pd.DataFrame:
        tables = [one.group_effects for one in self.imputations]
        estimates, errors = np.transpose([table[["estimate", "se"]].to_numpy() for table in tables], (2, 0, 1))
        pooled = rubin(estimates, errors, np.inf)
        return tables[0].assign(estimate=pooled.estimate, se=pooled.se)

    @property
    def caic(self) -> float:
        return float(np.mean([one.caic for one in self.imputations]))

    @property
    def boundary_notes(self) -> list[str]:
        """Those that hold in every imputation."""
        first, *others = (one.boundary_notes for one in self.imputations)
        return [note for note in first if all(note in own for own in others)]


def pool_components(each: Sequence[VarianceComponents]) -> VarianceComponents:
    """From those of each completed table, of which there may be only one."""
    first = each[0]
    return PooledComponents(first.conditional, first.constant, first.mean_weight, each) if len(each) > 1 else first
