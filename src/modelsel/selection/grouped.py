"""What a result has and shows if its formula has random effects."""

import math
from dataclasses import replace

import pandas as pd

from modelsel.arrays import Flags
from modelsel.display.document import Block, Heading, Paragraph, fixed, percent, significant, table
from modelsel.display.picture import Picture
from modelsel.display.plots import groups as plots
from modelsel.display.result import Result
from modelsel.models.mixed.components import VarianceComponents, effect_name
from modelsel.models.mixed.problem import MixedProblem
from modelsel.models.pooling.components import PooledComponents, pool_components
from modelsel.models.regression import Regression
from modelsel.selection.fit_cache import Method


class GroupedResult(Result):
    """The attributes are those of the chosen model, or in an average of the best one.

    Without random effects each is None, or NaN.
    """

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
        """The conditional AIC, which judges predictions for these same groups. It favours larger random structures."""
        return self._components.caic if self._components else math.nan

    def _derived(self) -> tuple[str, ...]:
        own = ("variances", "correlations", "r2", "group_effects", "caic") if self._components else ()
        return (*super()._derived(), *own)

    def _with_groups(self, pictures: dict[str, Picture], scale: str, caution: str = "") -> dict[str, Picture]:
        """The result's other `pictures`, and any of the group effects. `scale` names what an effect changes."""
        if self.group_effects is None:
            return pictures
        parts = self.group_effects.groupby(["group", "effect"], sort=False)
        tables = {effect_name(*map(str, key)): part for key, part in parts}
        if "effect" in pictures:
            caption = f"{pictures['effect'].caption} They are for a typical group, whose random effects are zero."
            pictures = pictures | {"effect": replace(pictures["effect"], caption=caption)}
        return pictures | {"groups": plots.group_effects(tables, scale, caution)}


def components_of(regression: Regression, mask: Flags) -> VarianceComponents | None:
    """Those of one model, if the formula has random effects."""
    fits = [part.conditional(mask) for part in regression.problem.completed if isinstance(part, MixedProblem)]
    each = [VarianceComponents.of(fit, regression.design, regression.constant) for fit in fits]
    return pool_components(each) if each else None


def method_notes(regression: Regression, method: Method) -> list[str]:
    """Cautions on choosing among mixed models by the conditional AIC, or by a user's own method."""
    if not regression.design.groupings:
        return []
    if method.name == "caic":
        return [
            "The conditional AIC judges predictions for these same groups, so it gives little credit to a term that "
            "the random effects can stand in for. For effects in the population, use 'aicc'."
        ]
    if method.own is None or method.criterion:
        return []
    return [
        f"The method {method.name!r} is not told of the random effects, so it treats the rows as independent and may "
        "choose too many terms. They enter only when its choice is fitted."
    ]


def variance_blocks(components: VarianceComponents | None, model: str = "") -> list[Block]:
    """The variances, their correlations, and R². `model` says whose they are, where a result has several models."""
    if components is None:
        return []
    columns = {
        "group": lambda row: row.group,
        "effect": lambda row: row.effect,
        "variance": lambda row: significant(row.variance) or "not estimable",
        "sd": lambda row: significant(row.sd),
        "share": lambda row: "" if math.isnan(row.share) else percent(row.share),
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
        sentences.append("These estimates are by REML, and log-likelihoods by maximum likelihood.")
        if not math.isclose(components.mean_weight, 1):
            sentences.append(
                "The residual variance is for a row of weight 1, and shares and R² for one of mean weight."
            )
    else:
        sentences.append("Variances and shares are on the scale of the linear predictor.")
    if not components.variances["effect"].isin(["Intercept", ""]).all():
        sentences.append("Beside a slope, an intercept's variance is that at zero, and its share that at the mean.")
    if isinstance(components, PooledComponents):
        sentences.append(f"They are the means over {len(components.imputations):,} imputations.")
    if model:
        sentences.insert(0, f"These are of {model}.")
    return [Heading("Variation between groups"), table(components.variances, columns), Paragraph(" ".join(sentences))]
