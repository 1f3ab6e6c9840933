"""Pictures of one quantity along another: effects, the lasso's path, and a sampler's traces."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from modelsel.display.picture import Picture
from modelsel.display.plots import style

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_NAMED = 14
_MOST_STEPS = 600  # drawn for each chain
_MOST_STATES = 20


def effect(ax: "Axes", curve: pd.DataFrame, discrete: bool, response: str, rug: Sequence[float]) -> None:
    """Draw a prediction along a column. `curve` is indexed by its values, and has the estimate first.

    It may have lower and upper, and the adjusted_estimate that they are centred on. With neither limits nor an
    estimate, each of its columns is a curve of its own, such as a level's probability. `rug` has values to mark.
    """
    banded = "lower" in curve
    several = not (banded or "estimate" in curve)
    if discrete:
        x = np.arange(len(curve))
        if banded:
            ax.vlines(x, curve["lower"], curve["upper"], style.SKY, linewidth=3 if len(x) < 15 else 1)
        if "adjusted_estimate" in curve:
            ax.plot(x, curve["adjusted_estimate"], "_", color=style.GREY, ms=12 if len(x) < 15 else 5)
        if several:
            ax.plot(x, curve.to_numpy(), "o", ms=7 if len(x) < 15 else 3)
        else:
            ax.plot(x, curve.iloc[:, 0], "o", color=style.BLUE, ms=7 if len(x) < 15 else 3)
        room, step = style.size_in_points(ax)[0], -(-len(x) // 40)
        names = [style.label(f"{level:g}" if isinstance(level, float) else level, 16) for level in curve.index[::step]]
        upright = 7 * max(map(len, names)) * len(names) > room
        ax.set_xticks(x[::step], names, rotation=90 * upright, fontsize=min(10, room / len(names)))
        ax.set_xlim(-0.6, len(x) - 0.4)
    else:
        if banded:
            ax.fill_between(curve.index, curve["lower"], curve["upper"], color=style.SKY, alpha=0.35, linewidth=0)
        if several:
            ax.plot(curve.index, curve.to_numpy(), linewidth=2)
        else:
            ax.plot(curve.index, curve.iloc[:, 0], color=style.BLUE, linewidth=2, label="estimate")
        if "adjusted_estimate" in curve:
            ax.plot(curve.index, curve["adjusted_estimate"], "--", color=style.GREY, label="adjusted, with its band")
            ax.legend(frameon=False, fontsize=9)
        ax.margins(x=0)
    if several:
        ax.legend(ax.lines, [style.label(str(name), 16) for name in curve.columns], frameon=False, fontsize=9)
    if rug:
        ax.vlines(rug, 0, 0.03, style.INK, linewidth=0.8, alpha=0.6, transform=ax.get_xaxis_transform())
    if response.lower() == "relative hazard":  # A ratio, whose band would otherwise flatten the curve.
        ax.set_yscale("log")
        style.plain_log_ticks(ax.yaxis, ax.get_ylim()[1] / ax.get_ylim()[0])
    ax.grid(axis="y", color=style.PALE)
    ax.set(xlabel=style.label(curve.index.name), ylabel=style.label(response, 36))


def path(estimates: pd.DataFrame, penalties: pd.Series, chosen: float, axis: str) -> Picture:
    """`estimates` has a row for each of the `penalties` and a column for each term. Those in at `chosen` are named."""
    there = estimates.iloc[int(np.abs(penalties - chosen).argmin())]
    entry = (estimates != 0).to_numpy().argmax(axis=0)
    order = estimates.columns[np.lexsort((entry, -there.abs().to_numpy()))]
    named = order[: _MOST_NAMED if len(order) <= _MOST_NAMED else min(max((there != 0).sum(), 3), _MOST_NAMED)]

    def draw(ax: "Axes") -> None:
        ax.axhline(0, color=style.INK, linewidth=0.8)
        if len(named) < len(order):
            ax.plot(penalties, estimates[order[len(named) :]].to_numpy(), color="#CCCCCC", linewidth=0.7)
        colours = [style.COLOURS[i % 6] if there[name] else style.GREY for i, name in enumerate(named)]
        for i, (name, colour) in enumerate(zip(named, colours, strict=True)):
            ax.plot(penalties, estimates[name], color=colour, linewidth=1.7, linestyle=("-", "--", ":")[i // 6])
        _penalty_axis(ax, penalties, chosen, axis)
        ax.set_ylabel("Standardised coefficient")
        _name_ends(ax, estimates[named].iloc[-1], colours)

    caption = (
        "The penalty weakens to the right, and the largest chosen terms are in colour. A term of several columns is "
        "drawn by the length of its coefficients, which has no sign."
    )
    return Picture("The path of the estimates", caption, draw, 4.2)


def _name_ends(ax: "Axes", ends: pd.Series, colours: list[str]) -> None:
    low, high = ax.get_ylim()
    gap = min(13 / style.size_in_points(ax)[1], 1 / max(len(ends), 1))
    heights = (ends.to_numpy() - low) / (high - low)
    for name, height, place, colour in zip(ends.index, heights, style.spread(heights, gap), colours, strict=True):
        leader = {"arrowstyle": "-", "color": colour, "linewidth": 0.8, "relpos": (0, 0.5), "shrinkB": 0}
        ax.annotate(style.label(name, 20), (1, height), (1.06, place), "axes fraction", va="center", arrowprops=leader)


def validation(table: pd.DataFrame, chosen: float, axis: str) -> Picture:
    """Held-out loss along a path. `table` has penalty, loss and loss_se."""
    shown = table[np.isfinite(table["loss"])]

    def draw(ax: "Axes") -> None:
        lower, upper = shown["loss"] - shown["loss_se"], shown["loss"] + shown["loss_se"]
        ax.fill_between(shown["penalty"], lower, upper, color=style.SKY, alpha=0.35, linewidth=0)
        ax.plot(shown["penalty"], shown["loss"], color=style.BLUE, linewidth=2)
        _penalty_axis(ax, table["penalty"], chosen, axis)
        ax.grid(axis="y", color=style.PALE)
        ax.set_ylabel("Held-out deviance of an observation")

    return Picture("Cross-validation", "The band is one standard error each way.", draw, 3.2)


def learning(table: pd.DataFrame, target: float, method: str) -> Picture:
    """Expected loss against the number of rows. `table` has n, loss and loss_se."""

    def draw(ax: "Axes") -> None:
        ax.errorbar(table["n"], table["loss"], 2 * table["loss_se"], color=style.BLUE, marker="o", markersize=4)
        ax.axhline(target, color=style.INK, linewidth=0.8, linestyle=(0, (4, 3)))
        ax.set(xscale="log", xlabel="Rows", ylabel=f"Expected loss of {style.label(method)}", ylim=(0, None))
        style.plain_log_ticks(ax.xaxis, table["n"].max() / table["n"].min())
        ax.grid(axis="y", color=style.PALE)

    caption = "The dashed line is the target, and the bars span two Monte Carlo errors each way."
    return Picture("Loss by sample size", caption, draw, 3.2)


def _penalty_axis(ax: "Axes", penalties: pd.Series, chosen: float, axis: str) -> None:
    ax.set(xscale="log", xlabel=axis, xlim=(1.05 * penalties.max(), penalties.min()))
    style.plain_log_ticks(ax.xaxis, 10 * penalties.max() / penalties.min())
    ax.axvline(chosen, color=style.INK, linewidth=0.8, linestyle=(0, (4, 3)))
    ax.annotate("chosen", (chosen, 1), (0, 3), ax.get_xaxis_transform(), "offset points", ha="center")


def traces(draws: pd.DataFrame, name: str) -> Picture:
    """Each chain's course. `draws` has chain, iteration and value: a number, or the name of a model."""
    numeric = pd.api.types.is_numeric_dtype(draws["value"])
    states = pd.Index([]) if numeric else draws["value"].astype(str).value_counts().index
    names = [*states[:_MOST_STATES], *["(others)"] * (len(states) > _MOST_STATES)]

    def draw(ax: "Axes") -> None:
        chains, marks = draws.groupby("chain", sort=True), list[object]()
        if not numeric:
            style.stripe_rows(ax, len(style.name_rows(ax, names)))
        for i, (_, chain) in enumerate(chains):
            steps, colour = chain.iloc[:: -(-len(chain) // _MOST_STEPS)], style.COLOURS[i % 7]
            if numeric:
                marks += ax.plot(steps["iteration"], steps["value"], color=colour, linewidth=0.7, alpha=0.75)
            else:  # Each chain has its own lane in a model's row, so that none hides another.
                row = np.minimum(states.get_indexer(steps["value"].astype(str)), _MOST_STATES)
                middle, half = row + 0.8 * ((i + 0.5) / len(chains) - 0.5), 0.36 / len(chains)
                marks.append(ax.vlines(steps["iteration"], middle - half, middle + half, colour, linewidth=0.8))
        if 1 < len(chains) <= 7:
            style.legend_above(ax, marks, [f"chain {chain}" for chain in chains.groups])
        ax.margins(x=0)
        ax.set(xlabel="Iteration", ylabel=style.label(name))

    caption = "Chains that have mixed cover the same ground, and show no drift. Long chains are thinned for drawing."
    return Picture("Traces of the sampler", caption, draw, 3.2 if numeric else style.rows_height(len(names), 2, 0.5))
