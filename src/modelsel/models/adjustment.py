"""Estimates of linear functions of the coefficients that allow for all the terms, with their intervals."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy import special

from modelsel.arrays import Flags, Floats
from modelsel.models.covariances import LinearFit
from modelsel.models.glm.double_selection import DoubleSelection


@dataclass(frozen=True, eq=False)
class Adjustment:
    """Adjusted estimates of linear functions of β.

    Attributes
    ----------
    baseline : the number of baseline parameters, which come first.
    redundant : the parameters of the candidates that add nothing to the forced terms, and so are in no model.
    firth : whether the estimates are Firth's.
    inflation : ĉ where counts vary more than their family allows or it was given, and otherwise 1.
    df : of the t distribution that the estimates follow, unless `df_for` gives each its own.
    noise : the dispersion of a new observation, as `Family.draw` takes it.
    doubtful : whether the data fail to show overdispersion clearly, whatever `inflation` is.
    """

    source: LinearFit | DoubleSelection
    redundant: Flags
    firth: bool
    inflation: float
    df: float
    noise: float
    doubtful: bool
    baseline: int = 1

    @property
    def kind(self) -> Literal["full", "debiased"]:
        return "full" if isinstance(self.source, LinearFit) else "debiased"

    @property
    def withheld(self) -> bool:
        """Whether there are no adjusted estimates at all. The `description` then says why."""
        return False

    @property
    def description(self) -> str:
        excess = "the counts' spread about that model" if self.doubtful else "overdispersion"
        errors = f" Their errors allow for {excess} (ĉ = {self.inflation:.2f})."
        if self.inflation == 1 and isinstance(self.source, LinearFit) and len(self.source.covariances) > 1:
            return f"{self._origin} Their errors allow for unequal variances (White 1980)."
        return f"{self._origin}{errors if self.inflation != 1 else ''}"

    @property
    def _origin(self) -> str:
        source = "The adjusted estimates come from the model with all the terms"
        if self.kind == "debiased":
            source = (
                "The columns number half the rows or more, so the adjusted estimates are debiased by double selection "
                "(Belloni et al. 2014), which assumes that few terms have effects"
            )
        firth = ", with the penalised fit that few events or separation call for (Firth 1993)" if self.firth else ""
        return f"{source}{firth}."

    def estimate(self, rows: Floats) -> Floats:
        """(2, rows): linear functions of β, (rows, columns), and their standard errors; NaN where not estimable."""
        return self.source.estimate(rows)

    def coefficients(self, rows: Floats, aliased: Flags) -> Floats:
        """`estimate` for `Coordinates.coefficient_rows`, with NaN for the `undefined` ones."""
        known = ~self.undefined(rows, aliased)
        out = np.full((2, len(rows)), np.nan)
        out[:, known] = self.estimate(rows[known])
        return out

    def undefined(self, rows: Floats, aliased: Flags) -> Flags:
        """Which of `Coordinates.coefficient_rows` are `aliased`, or belong to a redundant term."""
        return aliased | (rows[:, self.redundant].any(axis=1) & ~rows[:, : self.baseline].any(axis=1))

    def fit_for(self, row: Floats | None = None) -> LinearFit:
        """A fit that suits this linear function, or by default one of all the terms."""
        if isinstance(self.source, LinearFit):
            return self.source
        return self.source.joint if row is None else self.source.fit_for(row)

    def df_for(self, rows: Floats) -> Floats | float:
        """The degrees of freedom of these linear functions' estimates."""
        return self.df

    def quantiles(self, level: float, rows: Floats, share: Floats | None = None) -> Floats:
        """(2, rows or 1): the multiples of these linear functions' errors at which their intervals end.

        Where their estimates make up only a `share` of a variance, as in that of a new observation, the rest has `df`
        degrees of freedom (Satterthwaite 1946).
        """
        df = self.df_for(rows)
        if share is not None:
            with np.errstate(divide="ignore", invalid="ignore"):
                df = np.fmin(1 / (share**2 / df + (1 - share) ** 2 / self.df), self.df)
        return t_quantiles(df, level)

    def limits(self, estimate: Floats, se: Floats, level: float, rows: Floats) -> Floats:
        """(2, rows): the lower and upper limits of intervals at this level, for the linear functions `rows`."""
        return estimate + self.quantiles(level, rows) * se


def t_quantiles(df: Floats | float, level: float) -> Floats:
    """(2, len(df) or 1): the multiples of a standard error at which an interval of this level ends."""
    return special.stdtrit(df, [[(1 - level) / 2], [(1 + level) / 2]])
