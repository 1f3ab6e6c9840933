"""The tables and pictures that the results of `average` and `stability` have in common."""

from collections.abc import Callable, Mapping
from typing import Any

import pandas as pd

from modelsel.averaging.fields import AveragedFields
from modelsel.display.document import Block, Heading, Note, fixed, sentence, significant, table
from modelsel.display.picture import Picture
from modelsel.display.plots import terms as plots


def _no_limits(result: AveragedFields) -> bool:
    return result.interval in ("full", "union") and result._inference.adjustment.withheld


def pictures(result: AveragedFields, predict: Callable[..., pd.DataFrame]) -> dict[str, Picture]:
    leading, note = result.inclusion.sort_values(ascending=False, kind="stable").index, interval_note(result)

    several = len(result._inference.coordinates.outputs) > 1

    def curve(new: Any) -> pd.DataFrame:
        if result._effects.shapes.curves and result.interval == "full" and not (several or _no_limits(result)):
            return predict(new)  # The full model bends every term, so the combined curve is drawn too.
        return predict(new, intervals=False) if several or _no_limits(result) else _centred(result, predict(new))

    found = {
        "inclusion": plots.inclusion(result.inclusion, result.inclusion_se, result._forced, result._measure),
        "models": plots.model_map(result.table, result._forced),
        **result._effects.pictures(_centred(result, result.coefficients), curve, leading, note),
    }
    if several:
        curves = result._effects.pictures(result.coefficients, curve, leading, "The curves are the averaged ones.")
        found |= {name: picture for name, picture in curves.items() if name == "effect"}
    if result.ratios is not None and len(result.ratios) and not _no_limits(result):
        name = sentence(result._ratio)
        found["ratios"] = plots.ratios(_centred(result, result.ratios), name, note)
    return found


def _centred(result: AveragedFields, estimates: pd.DataFrame) -> pd.DataFrame:
    """lower and upper, and as "estimate" the one that they are centred on. Without limits, the combined one."""
    if _no_limits(result):
        return estimates[["estimate"]]
    centre = "adjusted_estimate" if result.interval == "full" else "estimate"
    return estimates[["lower", "upper"]].assign(estimate=estimates[centre])[["estimate", "lower", "upper"]]


def inclusion_blocks(result: AveragedFields, heading: str) -> list[Block]:
    shares = pd.DataFrame({"share": result.inclusion, "error": result.inclusion_se}).sort_values(
        "share", ascending=False, kind="stable"
    )
    columns = {
        "term": lambda row: row.Index,
        "": lambda row: "█" * round(20 * row.share),
        "inclusion": lambda row: fixed(row.share, 3),
    }
    if shares["error"].any():
        columns["se"] = lambda row: fixed(row.error, 3)
    shapes = result._effects.shapes.inclusion_blocks(result.inclusion, result.coefficients["estimate"], result._measure)
    return [Heading(heading), table(shares, columns, labels=2), *shapes]


def coefficient_blocks(
    result: AveragedFields, heading: str, more: Mapping[str, Callable[[Any], str]], meaning: str
) -> list[Block]:
    """The combined estimates, and the intervals in a table of their own unless they are around those."""
    columns = {"": lambda row: row.Index, "estimate": _estimate, "se": lambda row: significant(row.se, 3)}
    limits = {"lower": lambda row: significant(row.lower, 3), "upper": lambda row: significant(row.upper, 3)}
    if _no_limits(result):
        return [Heading(heading), table(result.coefficients, {**columns, **more}), Note(meaning)]
    if result.interval == "full":
        adjusted = {"": columns[""], "adjusted estimate": _estimate, **limits}
        if "fmi" in result.coefficients:
            adjusted["information lost"] = lambda row: fixed(result.coefficients["fmi"][row.Index], 2)
        blocks: list[Block] = [
            Heading(heading),
            table(result.coefficients, {**columns, **more}),
            Note(meaning),
            Heading("Effects adjusted for the other terms"),
            table(_centred(result, result.coefficients), adjusted),
            Note(interval_note(result)),
        ]
    else:
        blocks = [
            Heading(heading),
            table(result.coefficients, {**columns, **limits, **more}),
            Note(f"{meaning} {interval_note(result)}"),
        ]
    if result.ratios is not None and len(result.ratios):
        name = result._ratio
        name = f"adjusted {name}" if result.interval == "full" else name
        ratios = result.ratios[~result.ratios.index.map(result._effects.shapes.bends).to_numpy(bool)]
        blocks.append(table(_centred(result, ratios), {"": columns[""], name: _estimate, **limits}))
    return blocks


def interval_note(result: AveragedFields) -> str:
    share, adjusted = f"{100 * result.level:g}%", result._inference.adjustment
    if _no_limits(result):
        return f"The estimates are combined over the models. {adjusted.description}"
    if result.interval == "credible":
        return f"The intervals are {share} credible intervals."
    if result.interval == "usual":
        return f"The usual {share} intervals shown here can miss a small effect far more often than that."
    if result.interval == "union":
        return f"The {share} intervals span the usual ones and the adjusted estimates'. {adjusted.description}"
    return (
        f"The {share} intervals are shown with the adjusted estimates, since intervals around shrunken ones miss "
        f"small effects. {adjusted.description}"
    )


def _estimate(row: Any) -> str:
    return significant(row.estimate, 3) or "not estimable"
