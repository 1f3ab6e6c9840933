"""The tables and pictures that the results of `average` and `stability` have in common."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar

import pandas as pd

from modelsel.averaging.inference import Inference
from modelsel.display.document import Account, Block, Heading, Note, fixed, sentence, significant, table, term_sum
from modelsel.display.picture import Picture
from modelsel.display.plots import terms as plots
from modelsel.models.adjusted import withheld
from modelsel.models.effects import Effects
from modelsel.models.mixed.components import VarianceComponents
from modelsel.selection.grouped import variance_blocks


class ShownEstimates:
    """The attributes of an `AveragedResult` that are shown, and the ways to show them."""

    inclusion: pd.Series
    inclusion_se: pd.Series
    coefficients: pd.DataFrame
    ratios: pd.DataFrame | None
    interval: str
    level: float
    table: pd.DataFrame
    notes: tuple[str, ...]
    _setting: str
    _inference: Inference
    _forced: tuple[str, ...]
    _effects: Effects
    _account: Account
    _ratio: str
    _components: VarianceComponents | None

    _measure: ClassVar[str]  # what `inclusion` is called

    @property
    def _grouped_model(self) -> str:
        """The model whose variances and group effects are shown."""
        return f"the best model, {self._term_sum(self.table['terms'][0])}"

    def _variance_blocks(self) -> list[Block]:
        return variance_blocks(self._components, self._grouped_model)

    @property
    def _no_limits(self) -> bool:
        return self.interval in ("full", "union") and withheld(self._inference.adjustment)

    def _pictures(self, predict: Callable[..., pd.DataFrame]) -> dict[str, Picture]:
        leading, note = self.inclusion.sort_values(ascending=False, kind="stable").index, self._interval_note()

        several = len(self._inference.coordinates.outputs) > 1

        def curve(new: Any) -> pd.DataFrame:
            if self._effects.shapes.curves and self.interval == "full" and not (several or self._no_limits):
                return predict(new)  # The full model bends every term, so the combined curve is drawn too.
            return predict(new, intervals=False) if several or self._no_limits else self._centred(predict(new))

        pictures = {
            "inclusion": plots.inclusion(self.inclusion, self.inclusion_se, self._forced, self._measure),
            "models": plots.model_map(self.table, self._forced),
            **self._effects.pictures(self._centred(self.coefficients), curve, leading, note),
        }
        if several:
            curves = self._effects.pictures(self.coefficients, curve, leading, "The curves are the averaged ones.")
            pictures |= {name: picture for name, picture in curves.items() if name == "effect"}
        if self.ratios is not None and len(self.ratios) and not self._no_limits:
            name = sentence(self._ratio)
            pictures["ratios"] = plots.ratios(self._centred(self.ratios), name, note)
        return pictures

    def _centred(self, estimates: pd.DataFrame) -> pd.DataFrame:
        """lower and upper, and as "estimate" the one that they are centred on. Without limits, the combined one."""
        if self._no_limits:
            return estimates[["estimate"]]
        centre = "adjusted_estimate" if self.interval == "full" else "estimate"
        return estimates[["lower", "upper"]].assign(estimate=estimates[centre])[["estimate", "lower", "upper"]]

    @property
    def _has_intercept(self) -> bool:
        return "Intercept" in self.coefficients.index

    def _term_sum(self, terms: Sequence[str]) -> str:
        return term_sum(terms, self._has_intercept)

    def _inclusion_blocks(self, heading: str) -> list[Block]:
        shares = pd.DataFrame({"share": self.inclusion, "error": self.inclusion_se}).sort_values(
            "share", ascending=False, kind="stable"
        )
        columns = {
            "term": lambda row: row.Index,
            "": lambda row: "█" * round(20 * row.share),
            "inclusion": lambda row: fixed(row.share, 3),
        }
        if shares["error"].any():
            columns["se"] = lambda row: fixed(row.error, 3)
        shapes = self._effects.shapes.inclusion_blocks(self.inclusion, self.coefficients["estimate"], self._measure)
        return [Heading(heading), table(shares, columns, labels=2), *shapes]

    def _coefficient_blocks(self, heading: str, more: Mapping[str, Callable[[Any], str]], meaning: str) -> list[Block]:
        """The combined estimates, and the intervals in a table of their own unless they are around those."""
        columns = {"": lambda row: row.Index, "estimate": _estimate, "se": lambda row: significant(row.se, 3)}
        limits = {"lower": lambda row: significant(row.lower, 3), "upper": lambda row: significant(row.upper, 3)}
        if self._no_limits:
            return [Heading(heading), table(self.coefficients, {**columns, **more}), Note(meaning)]
        if self.interval == "full":
            adjusted = {"": columns[""], "adjusted estimate": _estimate, **limits}
            if "fmi" in self.coefficients:
                adjusted["information lost"] = lambda row: fixed(self.coefficients["fmi"][row.Index], 2)
            blocks: list[Block] = [
                Heading(heading),
                table(self.coefficients, {**columns, **more}),
                Note(meaning),
                Heading("Effects adjusted for the other terms"),
                table(self._centred(self.coefficients), adjusted),
                Note(self._interval_note()),
            ]
        else:
            blocks = [
                Heading(heading),
                table(self.coefficients, {**columns, **limits, **more}),
                Note(f"{meaning} {self._interval_note()}"),
            ]
        if self.ratios is not None and len(self.ratios):
            name = self._ratio
            name = f"adjusted {name}" if self.interval == "full" else name
            ratios = self.ratios[~self.ratios.index.map(self._effects.shapes.bends).to_numpy(bool)]
            blocks.append(table(self._centred(ratios), {"": columns[""], name: _estimate, **limits}))
        return blocks

    def _interval_note(self) -> str:
        share, adjusted = f"{100 * self.level:g}%", self._inference.adjustment
        if self._no_limits:
            return f"The estimates are combined over the models. {adjusted.description}"
        if self.interval == "credible":
            return f"The intervals are {share} credible intervals."
        if self.interval == "usual":
            return f"The usual {share} intervals shown here can miss a small effect far more often than that."
        if self.interval == "union":
            return f"The {share} intervals span the usual ones and the adjusted estimates'. {adjusted.description}"
        return (
            f"The {share} intervals are shown with the adjusted estimates, since intervals around shrunken ones miss "
            f"small effects. {adjusted.description}"
        )


def _estimate(row: Any) -> str:
    return significant(row.estimate, 3) or "not estimable"
