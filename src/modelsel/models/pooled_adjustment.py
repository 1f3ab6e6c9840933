"""Adjusted estimates over several imputations, by Rubin's rules."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields, replace

import numpy as np

from modelsel.arrays import Flags, Floats
from modelsel.models.adjustment import Adjustment
from modelsel.models.coordinates import Coordinates
from modelsel.models.covariances import LinearFit
from modelsel.models.pooling.rules import Pooled, rubin
from modelsel.models.problem import Problem


@dataclass(frozen=True, eq=False, kw_only=True)
class PooledAdjustment(Adjustment):
    """`df` is that of one completed table, and each linear function has fewer of its own.

    The share of missing information rests on the rows' `residual_df`, since few clusters are no loss to the gaps.
    """

    parts: Sequence[Adjustment]
    residual_df: float

    @property
    def withheld(self) -> bool:
        return self.parts[0].withheld

    @property
    def description(self) -> str:
        first = replace(self.parts[0], firth=self.firth, inflation=self.inflation)
        return f"{first.description} They are pooled over {len(self.parts):,} imputations."

    def pooled(self, rows: Floats) -> Pooled:
        estimates, errors = np.stack([part.estimate(rows) for part in self.parts], axis=1)
        df = np.median([np.broadcast_to(part.df_for(rows), len(rows)) for part in self.parts], axis=0)
        fmi = rubin(estimates, errors, self.residual_df).fmi
        return rubin(estimates, errors, np.fmin(df, self.df))._replace(fmi=fmi)

    def estimate(self, rows: Floats) -> Floats:
        return np.array(self.pooled(rows)[:2])

    def df_for(self, rows: Floats) -> Floats:
        return self.pooled(rows).df

    def fit_for(self, row: Floats | None = None) -> LinearFit:
        each = [part.fit_for(row) for part in self.parts]
        return each[0]._replace(beta=np.mean([one.beta for one in each], axis=0))


def pool_adjustments(problem: Problem, adjust: Callable[[Problem], Adjustment]) -> Adjustment:
    """From the way to `adjust` one completed table."""
    parts = [adjust(part) for part in problem.completed]
    if problem.completed[0].least_squares:
        parts = _with_one_kind_of_error(parts)
    first, df = parts[0], float(np.median([part.df for part in parts]))
    residual_df = problem.n
    if first.kind == "full":
        residual_df = max(int(problem.nobs[0]) - len(first.fit_for().columns), 1)
    shared = {field.name: getattr(first, field.name) for field in fields(Adjustment)}
    return replace(
        PooledAdjustment(**shared, parts=parts, residual_df=residual_df),
        redundant=np.any([part.redundant for part in parts], axis=0),
        firth=any(part.firth for part in parts),
        inflation=float(np.mean([part.inflation for part in parts])),
        df=min(df, float(residual_df)),
        noise=float(np.mean([part.noise for part in parts])),
    )


def _with_one_kind_of_error(parts: list[Adjustment]) -> list[Adjustment]:
    """Least-squares errors allow for unequal variances only if every table hints at them.

    The hint is a lenient test, which one table or another would nearly always meet by chance.
    """
    fits = [part.source for part in parts if isinstance(part.source, LinearFit)]
    if len(fits) < len(parts) or all(len(fit.covariances) > 1 for fit in fits):
        return parts
    classical = (fit._replace(covariances=fit.covariances[:1]) for fit in fits)
    return [replace(part, source=fit) for part, fit in zip(parts, classical, strict=True)]


def missing_information(adjustment: Adjustment, coordinates: Coordinates) -> Floats:
    """The fraction of missing information in each coefficient's adjusted estimate, which is zero on one table."""
    rows = coordinates.coefficient_rows()[0]
    known: Flags = ~adjustment.undefined(rows, coordinates.aliased)
    fmi = np.where(known, 0.0, np.nan)
    if isinstance(adjustment, PooledAdjustment):
        fmi[known] = adjustment.pooled(rows[known]).fmi
    return fmi
