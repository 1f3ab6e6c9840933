"""Pictures with a row for each term or coefficient."""

from collections.abc import Collection
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from modelsel import options
from modelsel.display.document import fixed, sentence, significant
from modelsel.display.picture import Picture
from modelsel.display.plots import style
from modelsel.errors import listing

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_MODELS = 40
_FARTHEST = 1e6  # the greatest ratio that is drawn to scale
_HOLLOW = " A point is hollow if its interval holds {}."


def inclusion(share: pd.Series, se: pd.Series, forced: Collection[str], measure: str) -> Picture:
    """Bars of each term's `share`, which is called `measure`, and its Monte Carlo error `se`."""
    shown = share.sort_values(ascending=False, kind="stable").head(style.MOST_ROWS)
    kept = shown.index.isin(forced)

    def draw(ax: "Axes") -> None:
        rows = style.name_rows(ax, shown.index)
        ax.barh(rows, shown, 0.7, color=np.select([kept, shown > 0.5], [style.GREY, style.BLUE], style.SKY))
        if se.any():
            ax.hlines(rows, shown - 2 * se[shown.index], shown + 2 * se[shown.index], color=style.INK, linewidth=1)
        ax.axvline(0.5, color=style.INK, linewidth=0.8, linestyle=(0, (4, 3)))
        ax.set(xlim=(0, 1), xlabel=measure + style.shown_of(len(share), "highest"))
        style.note_rows(ax, ["forced" if keep else fixed(value, 2) for value, keep in zip(shown, kept, strict=True)])

    errors = " The lines span two Monte Carlo errors each way." if se.any() else ""
    return Picture(measure, f"Terms above one half are dark.{errors}", draw, style.rows_height(len(shown)))


def inclusion_by_prior(shares: pd.DataFrame) -> Picture:
    """`shares` has a row for each term and a column for each prior."""
    shown = shares.loc[shares.mean(axis=1).sort_values(ascending=False, kind="stable").index[: style.MOST_ROWS]]

    def draw(ax: "Axes") -> None:
        rows = style.name_rows(ax, shown.index)
        style.stripe_rows(ax, len(rows))
        ax.hlines(rows, shown.min(axis=1), shown.max(axis=1), color=style.GREY, linewidth=1)
        marks = [
            ax.plot(values, rows, style.MARKERS[i % 9], color=style.COLOURS[i % 7], mfc="none", mew=1.4)[0]
            for i, (_, values) in enumerate(shown.items())
        ]
        style.legend_above(ax, marks, shown.columns)
        ax.set(xlim=(-0.03, 1.03), xlabel="Inclusion probability" + style.shown_of(len(shares), "highest"))

    caption = "The longer a term's line, the more its probability owes to the prior."
    return Picture("Inclusion under each prior", caption, draw, style.rows_height(len(shown), extra=0.5))


def coefficients(table: pd.DataFrame, deviations: pd.Series, scale: str, caption: str) -> Picture:
    """Estimates times their columns' `deviations`, which makes them comparable. The variant "raw" leaves them be.

    `table` is indexed by column and has estimate, and lower and upper if there are intervals. `scale` names what a
    coefficient changes.
    """
    raw = table.filter(["estimate", "lower", "upper"]).loc[deviations.index]

    def variant(name: Any) -> Picture:
        options.choice("kind of coefficients", name, ["raw"])
        return _forest(caption, raw, f"Change in {scale} per unit")

    standard = raw.mul(deviations, axis=0)
    axis = f"Change in {scale} per standard deviation"
    scaled = "Each is multiplied by its column's standard deviation, so that they can be compared."
    return _forest(f"{scaled} {caption}", standard, axis, variant)


def _forest(caption: str, table: pd.DataFrame, axis: str, variant: Any = None) -> Picture:
    largest = table["estimate"].abs().nlargest(style.MOST_ROWS).dropna().index
    shown = table.loc[largest].sort_values("estimate", ascending=False, kind="stable")

    def draw(ax: "Axes") -> None:
        _intervals(ax, shown, 0.0)
        ax.set_xlabel(style.label(axis, 52, 2) + style.shown_of(len(table), "largest"))

    if "lower" in table:
        caption += _HOLLOW.format("zero")
    return Picture("Coefficients", caption, draw, style.rows_height(len(shown)), variant)


def ratios(table: pd.DataFrame, name: str, caption: str) -> Picture:
    """Odds ratios or the like, on a log scale. `table` is indexed by column: estimate, lower, upper."""
    return replace(comparisons(table, f"{name} per unit", True, caption), title=f"{name} by column")


def comparisons(table: pd.DataFrame, measure: str, ratios: bool, caption: str) -> Picture:
    """Effects with their intervals and their numbers, on a log scale if they are `ratios`.

    `table` is indexed by label: estimate, lower, upper.
    """
    if table["estimate"].isna().any():
        caption += f" Not estimable: {listing(table.index[table['estimate'].isna()])}."
    table = table.dropna()
    shown = table.head(style.MOST_ROWS)
    drawn = shown.clip(1 / _FARTHEST, _FARTHEST) if ratios else shown.replace([np.inf, -np.inf], np.nan)
    drawn = drawn.fillna({"lower": drawn.min(axis=None), "upper": drawn.max(axis=None)})
    if not drawn.equals(shown):
        caption += " What lies farther out is drawn at the edge."

    def draw(ax: "Axes") -> None:
        ax.set_xscale("log" if ratios else "linear")
        _intervals(ax, drawn, float(ratios))
        if ratios:
            style.plain_log_ticks(ax.xaxis, 10 * ax.get_xlim()[1] / ax.get_xlim()[0])
        limits = [[significant(value, 3) for value in row] for row in shown[["estimate", "lower", "upper"]].to_numpy()]
        style.note_rows(ax, [f"{value} ({lower} to {upper})" for value, lower, upper in limits])
        ax.set_xlabel(style.label(sentence(measure), 52, 2) + style.shown_of(len(table), "first"))

    caption += _HOLLOW.format("one" if ratios else "zero")
    return Picture("The effect of each term", caption, draw, style.rows_height(len(shown)))


def _intervals(ax: "Axes", table: pd.DataFrame, null: float) -> None:
    """A dot for each estimate: on its interval, and hollow if that holds `null`; or else on a stem from `null`."""
    rows, estimate = style.name_rows(ax, table.index), table["estimate"].to_numpy()
    style.stripe_rows(ax, len(rows))
    ax.axvline(null, color=style.INK, linewidth=0.8)
    if "lower" in table:
        clear = ((table["lower"] > null) | (table["upper"] < null)).to_numpy()
        ax.hlines(rows, table["lower"], table["upper"], np.where(clear, style.BLUE, style.SKY).tolist(), linewidth=2)
    else:
        clear = np.ones(len(rows), bool)
        ax.hlines(rows, null, estimate, style.GREY, linewidth=1)
    ax.scatter(estimate, rows, 30, np.where(clear, style.BLUE, "#FFFFFF"), edgecolors=style.BLUE, zorder=3)


def model_map(models: pd.DataFrame, forced: Collection[str]) -> Picture:
    """Which terms the best models have. `models` is best first: terms, and weight, frequency or delta."""
    shown = models.head(_MOST_MODELS)
    # Sorting by the pattern itself puts the best model's terms on top, and the rest in a staircase.
    pattern = {term: [term in terms for terms in shown["terms"]] for terms in shown["terms"] for term in terms}
    names = sorted(pattern, key=lambda term: (term in forced, pattern[term]), reverse=True)
    measure = next(name for name in ("weight", "frequency", "delta") if name in shown and shown[name].notna().any())
    cells = np.array([pattern[name] for name in names[: style.MOST_ROWS]], bool).reshape(-1, len(shown))

    def draw(ax: "Axes") -> None:
        style.name_rows(ax, names[: style.MOST_ROWS])
        row, column = np.indices(cells.shape).reshape(2, -1)
        kept = np.array([name in forced for name in names], bool)[row]
        colours = np.select([~cells.ravel(), kept], ["#F1F1F1", style.GREY], style.BLUE)
        left = column[:, None] + 1 + np.array([-1, 1, 1, -1]) * 0.47
        top = row[:, None] + np.array([-1, -1, 1, 1]) * 0.44
        _tiles(ax, np.stack([left, top], axis=2), colours)
        ranks = np.arange(1, len(shown) + 1)[:: -(-len(shown) // 10)]
        ax.set(xlim=(0.5, len(shown) + 0.5), xticks=ranks)
        ax.set_xlabel("Model, best first" + style.shown_of(len(names), "first terms"))
        ax.grid(False)
        above = ax.secondary_xaxis("top")
        values = shown[measure].to_numpy()[ranks - 1]
        above.set_xticks(ranks, [_brief(value, measure != "delta") for value in values], fontsize=9)
        above.set_xlabel({"delta": "Score above the best"}.get(measure, measure.capitalize()), labelpad=7)
        for axes, side in ((ax, "bottom"), (above, "top")):
            axes.spines[side].set_visible(False)
            axes.tick_params(length=0)

    caption = "Each column is a model, and a filled cell is a term that it has. Terms in none of them are left out."
    if forced:
        caption += " Forced terms are grey."
    return Picture("The best models", caption, draw, style.rows_height(len(names), extra=0.4))


def _tiles(ax: "Axes", corners: np.ndarray, colours: np.ndarray) -> None:
    from matplotlib.collections import PolyCollection

    ax.add_collection(PolyCollection(list(corners), facecolors=list(colours), linewidths=0))


def _brief(value: float, share: bool) -> str:
    if not share:
        return f"{value:.2g}" if value < 10 else f"{value:.0f}"
    return "<0.1%" if value < 0.001 else f"{value:.{1 if value < 0.0995 else 0}%}"
