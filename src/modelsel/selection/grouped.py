"""What a result has and shows if its formula has random effects."""

import math

import pandas as pd

from modelsel.display.document import Block, Heading, Paragraph, fixed, percent, significant, table
from modelsel.display.result import Result
from modelsel.models.mixed.components import VarianceComponents


class GroupedResult(Result):
    """Without random effects, each of these attributes is None, or NaN."""

    _components: VarianceComponents | None

    @property
    def variances(self) -> pd.DataFrame | None:
        """For each random effect and a Gaussian residual: group, effect, variance, sd, and share of their total."""
        return self._components and self._components.variances

    @property
    def correlations(self) -> pd.DataFrame | None:
        """For each pair of correlated random effects: group, effect, other, correlation."""
        return self._components and self._components.correlations

    @property
    def r2(self) -> pd.Series | None:
        """The share of variance explained by the fixed effects ("marginal"), and with the groups ("conditional")."""
        return self._components and self._components.r2

    @property
    def group_effects(self) -> pd.DataFrame | None:
        """Each group's departure from the population: group, level, effect, estimate, se."""
        return self._components and self._components.group_effects

    @property
    def caic(self) -> float:
        """The conditional AIC, which judges predictions for these same groups."""
        return self._components.caic if self._components else math.nan


def variance_blocks(components: VarianceComponents | None, heading: str = "Variation between groups") -> list[Block]:
    """The variances, their correlations, and R²."""
    if components is None:
        return []
    columns = {
        "group": lambda row: row.group,
        "effect": lambda row: row.effect,
        "variance": lambda row: significant(row.variance),
        "sd": lambda row: significant(row.sd),
        "share": lambda row: percent(row.share),
    }
    sentences = [
        f"Across {row.group}, {row.effect} and {row.other} have a correlation of {fixed(row.correlation, 2)}."
        for row in components.correlations.dropna().itertuples()
    ]
    sentences.append(
        f"The fixed effects explain {percent(components.r2['marginal'])} of the variance (marginal R²), and with the "
        f"groups {percent(components.r2['conditional'])} (conditional R²)."
    )
    if components.conditional.model.family.gaussian:
        sentences.append("These estimates are by REML, and the models' scores by maximum likelihood.")
    else:
        sentences.append("Variances and shares are on the scale of the linear predictor.")
    return [Heading(heading), table(components.variances, columns), Paragraph(" ".join(sentences))]
