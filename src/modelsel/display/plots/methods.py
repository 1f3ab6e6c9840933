"""Pictures that compare selection methods."""

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from modelsel.display.document import fixed
from modelsel.display.picture import Picture
from modelsel.display.plots import style
from modelsel.errors import OptionError

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# Paul Tol's light scheme, which is made for labelled areas and is colour-blind safe.
_FILLS = ("#77AADD", "#EE8866", "#EEDD88", "#44BB99", "#FFAABB", "#99DDFF", "#BBCC33", "#AAAA00")


def by_scenario(make: Callable[[pd.DataFrame], Picture], table: pd.DataFrame) -> Picture:
    """The picture of a whole table, whose variants are those of the rows of each numbered scenario."""

    def variant(number: Any) -> Picture:
        rows = table[table["scenario"].astype(str) == str(number)]
        if rows.empty:
            raise OptionError(f"The scenarios are numbered from 0 to {table['scenario'].max()}, unlike {number!r}.")
        return make(rows)

    return replace(make(table), variant=variant)


def losses(ranking: pd.DataFrame) -> Picture:
    """`ranking` has a row for each scenario and method: method, loss, loss_se, tied, eligible.

    Several scenarios are drawn as faint points around their mean.
    """
    methods = ranking.assign(variance=ranking["loss_se"] ** 2).groupby("method", sort=False)
    mean = methods[["loss", "tied", "eligible"]].mean().assign(se=methods["variance"].sum() ** 0.5 / methods.size())
    mean, several = mean.sort_values(["eligible", "loss"], ascending=[False, True]), len(ranking) > len(mean)

    def draw(ax: "Axes") -> None:
        rows = style.name_rows(ax, mean.index)
        style.stripe_rows(ax, len(rows))
        if several:
            lanes = (methods.cumcount() + 0.5) / methods["loss"].transform("size") - 0.5
            heights = mean.index.get_indexer(ranking["method"]) + 0.6 * lanes
            ax.scatter(ranking["loss"], heights, 12, style.SKY, alpha=0.6, linewidths=0)
        leading = np.full(len(rows), True) if several else mean["tied"].to_numpy() > 0
        colours = np.where(leading, style.BLUE, style.GREY).tolist()
        ax.hlines(rows, mean["loss"] - 2 * mean["se"], mean["loss"] + 2 * mean["se"], colours, linewidth=2)
        ax.scatter(mean["loss"], rows, 36, np.where(leading, style.BLUE, "#FFFFFF"), edgecolors=colours, zorder=3)
        style.note_rows(ax, [fixed(row.loss, 3) + " (cannot win)" * (row.eligible < 1) for row in mean.itertuples()])
        ax.set(xlim=(0, None), xlabel="Expected loss (less is better)")

    marks = (
        "Faint points are scenarios, and dark ones their mean."
        if several
        else "The best method and those tied with it are filled."
    )
    caption = f"{marks} The lines span two Monte Carlo errors each way."
    return Picture("Expected loss by method", caption, draw, style.rows_height(len(mean)))


def sensitivity(rates: pd.DataFrame) -> Picture:
    """`rates` has a row for each scenario and method: method, sens1, sens2, spec. Scenarios are averaged."""
    mean = rates.groupby("method", sort=False)[["spec", "sens1", "sens2"]].mean().sort_values("sens2", ascending=False)

    def draw(ax: "Axes") -> None:
        ax.grid(color=style.PALE)
        ax.vlines(mean["spec"], mean["sens1"], mean["sens2"], style.SKY, linewidth=1)
        exact = ax.scatter(mean["spec"], mean["sens1"], 26, "#FFFFFF", marker="s", edgecolors=style.RED, zorder=3)
        every = ax.scatter(mean["spec"], mean["sens2"], 40, style.BLUE, zorder=3)
        style.legend_above(ax, [every, exact], ["all the true terms (sens2)", "exactly those (sens1)"])
        ax.set(xlim=(-0.04, 1.16), ylim=(-0.06, 1.12), xticks=np.linspace(0, 1, 6), yticks=np.linspace(0, 1, 6))
        ax.set(xlabel="Specificity: nothing is chosen when there is no effect", ylabel="Sensitivity")
        for axis in (ax.xaxis, ax.yaxis):
            axis.set_major_formatter("{x:.0%}")
        points = mean[["spec", "sens2"]].to_numpy()
        marks = np.linspace(points, mean[["spec", "sens1"]].to_numpy(), 16)[1:].reshape(-1, 2)
        style.name_points(ax, points, [style.label(name, 20) for name in mean.index], marks)

    caption = "The top right corner is perfect. A long line is a method that adds false terms to the true ones."
    if len(rates) > len(mean):
        caption += " The rates are means over the scenarios."
    return Picture("Sensitivity against specificity", caption, draw, 4.6)


def decision_map(grid: pd.DataFrame, own: tuple[float, float] | None = None) -> Picture:
    """Which method wins where, with the user's `own` (prior, cost) marked.

    `grid` has a row for each point: prior, evenly spaced; false_alarm or false_term, relative to a miss and evenly
    spaced in its logarithm; and method, the winner there.
    """
    mistake = grid.columns[1]

    def draw(ax: "Axes") -> None:
        from matplotlib.colors import ListedColormap

        winners = grid.pivot(index=mistake, columns="prior", values="method")
        priors, costs, names = winners.columns.to_numpy(), winners.index.to_numpy(), grid["method"].value_counts().index
        codes = names.get_indexer(winners.to_numpy().ravel()).reshape(winners.shape)
        fills = ListedColormap(["#DDDDDD" if name == "none" else _FILLS[i % 8] for i, name in enumerate(names)])
        x, y = _edges(priors), np.exp(_edges(np.log(costs)))
        ax.pcolormesh(x, y, codes, cmap=fills, vmin=-0.5, vmax=len(names) - 0.5, rasterized=True)
        _outline(ax, x, y, codes)
        ax.set(yscale="log", xlim=priors[[0, -1]], xlabel="Probability that there is an effect")
        ax.set(ylim=costs[[0, -1]], ylabel=f"Cost of a {mistake.replace('_', ' ')}, relative to a miss")
        mark = np.zeros(codes.shape, bool)
        if own:
            prior, cost = own[0], own[1] or costs[0]  # A log scale has no zero, so that is marked at its lower edge.
            ax.plot(prior, cost, "*", ms=15, color=style.INK, mec="white", zorder=5, clip_on=False)
            ax.set_ylim(min(costs[0], cost), max(costs[-1], cost))
            mark[np.abs(np.log(costs / cost)).argmin(), np.abs(priors - prior).argmin()] = True
        style.plain_log_ticks(ax.yaxis, ax.get_ylim()[1] / ax.get_ylim()[0])
        _name_regions(ax, priors, costs, np.where(mark, -1, codes), names)
        keys = [ax.fill([], [], color=fills(i))[0] for i in range(len(names))]
        style.legend_above(ax, keys, names)

    caption = "The method with the least expected loss at each prior and cost."
    if own:
        caption += " The star is yours."
    return Picture("The decision map", caption, draw, 4.6)


def _edges(centres: np.ndarray) -> np.ndarray:
    return np.append(centres, 2 * centres[-1] - centres[-2]) - (centres[1] - centres[0]) / 2


def _outline(ax: "Axes", x: np.ndarray, y: np.ndarray, codes: np.ndarray) -> None:
    """White borders, so that the regions stay apart in grey too."""
    row, column = np.nonzero(np.diff(codes, axis=1))
    ax.vlines(x[column + 1], y[row], y[row + 1], "white", linewidth=1, capstyle="projecting")
    row, column = np.nonzero(np.diff(codes, axis=0))
    ax.hlines(y[row + 1], x[column], x[column + 1], "white", linewidth=1, capstyle="projecting")


def _name_regions(ax: "Axes", x: np.ndarray, y: np.ndarray, codes: np.ndarray, names: pd.Index) -> None:
    """Name each region where it has most room. One too thin for its name is left to the legend."""
    from scipy.ndimage import distance_transform_edt

    cell = style.size_in_points(ax)[::-1] / codes.shape
    for code, name in enumerate(names):
        text = style.label(name, 20)
        room = distance_transform_edt(np.pad(codes == code, 1), cell / [7, 3 * len(text) + 3])[1:-1, 1:-1]
        if room.max() > 1.1:
            row, column = np.unravel_index(room.argmax(), room.shape)
            ax.text(x[column], y[row], text, ha="center", va="center", color=style.INK)
