"""What the pictures share: colours, labels that stay text, and ways to keep labels apart."""

import textwrap
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from modelsel.display.escaping import printable

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# Okabe and Ito's colours, which stay distinct under each kind of colour blindness.
BLUE, RED, GREEN, ORANGE, PINK, SKY = "#0072B2", "#D55E00", "#009E73", "#E69F00", "#CC79A7", "#56B4E9"
INK, GREY, PALE = "#222222", "#999999", "#E8E8E8"
COLOURS = (BLUE, RED, GREEN, ORANGE, PINK, SKY, INK)
MARKERS = "osD^vP<X>"

MOST_ROWS = 80

_DIRECTIONS = np.array([(1, 0), (-1, 0), (0, 1), (0.8, 0.6), (-0.8, 0.6), (0.8, -0.6), (-0.8, -0.6), (0, -1)])


def label(name: object, width: int = 28, lines: int = 1) -> str:
    """A user's text, cut in the middle to fit, and with its dollar signs safe from being read as mathematics."""
    text = printable(str(name))
    parts = textwrap.wrap(text, width) if len(text) > width else [text]
    if len(parts) > lines:
        rest = " ".join(parts[lines - 1 :]) if lines > 1 else text
        parts[lines - 1 :] = [rest if len(rest) <= width else f"{rest[: width // 2]}…{rest[1 - width // 2 :]}"]
    return "\n".join(parts).replace("$", r"\$")


def rows_height(rows: int, lines: int = 1, extra: float = 0.0) -> float:
    """The inches that a picture with a labelled row for each item needs."""
    each = max(0.3 if rows <= 15 else 0.19, 0.19 * lines)
    return 0.85 + extra + each * min(max(rows, 2), MOST_ROWS)


def name_rows(ax: "Axes", names: Iterable[object], width: int = 28, lines: int = 1) -> np.ndarray:
    """Label a row for each name, from the top down, in type that fits the Axes. Returns the rows' positions."""
    labels = [label(name, width, lines) for name in names]
    rows = max(len(labels), 1)
    size = min(10.0, size_in_points(ax)[1] / (rows * lines))
    ax.set_yticks(range(len(labels)), labels, fontsize=size)
    ax.set_ylim(rows - 0.4, -0.6)
    ax.tick_params(axis="y", length=0)
    ax.spines["left"].set_visible(False)
    ax.grid(axis="x", color=PALE)
    if not labels:
        ax.text(0.5, 0.5, "There are no terms to show.", transform=ax.transAxes, ha="center", backgroundcolor="white")
    return np.arange(len(labels))


def stripe_rows(ax: "Axes", rows: int) -> None:
    """Shade every other row, to lead the eye from a label to its mark."""
    for row in range(0, rows, 2):
        ax.axhspan(row - 0.5, row + 0.5, color="#000000", alpha=0.04, linewidth=0, zorder=0)


def note_rows(ax: "Axes", notes: Sequence[str]) -> None:
    """Write a short text at the right end of each row."""
    size = ax.get_yticklabels()[0].get_fontsize() if notes else None
    for row, note in enumerate(notes):
        ax.annotate(
            note, (1, row), (6, 0), ax.get_yaxis_transform(), "offset points", va="center", fontsize=size, color=INK
        )


def shown_of(total: int, what: str) -> str:
    """The end of an axis label, for a picture that had to leave rows out."""
    return f"\n(the {MOST_ROWS} {what} of {total:,})" if total > MOST_ROWS else ""


def legend_above(ax: "Axes", handles: Sequence[Any], names: Iterable[object], width: int = 28) -> None:
    texts = [label(name, width) for name in names]
    columns = max(min(4, 66 // (max(map(len, texts)) + 4)), 2)
    place: dict[str, Any] = {"loc": "lower right", "bbox_to_anchor": (1, 1), "borderaxespad": 0.1}
    ax.legend(handles, texts, ncols=columns, frameon=False, handletextpad=0.3, columnspacing=1.2, **place)


def size_in_points(ax: "Axes") -> np.ndarray:
    return np.array(ax.bbox.size) * 72 / ax.figure.dpi


def name_points(ax: "Axes", points: np.ndarray, names: Sequence[str], avoid: np.ndarray) -> None:
    """Put each name in the nearest place that is clear of other names, other points and the marks `avoid`.

    A name that cannot stand right beside its point is joined to it by a line. Points and marks are (count, 2).
    """
    room = size_in_points(ax)
    anchors, marks = ((ax.transScale + ax.transLimits).transform(each) * room for each in (points, avoid))
    # Rows of (x, y, half width, half height, cost of covering it). A name beside another point would mislead.
    obstacles = np.array([*([*each, 9, 9, 4] for each in anchors), *([*each, 2, 3, 0.4] for each in marks)])
    gaps = np.repeat([7, 18, 30, 44, 60], len(_DIRECTIONS))
    directions = np.tile(_DIRECTIONS, (5, 1))
    for own, name in enumerate(names):
        half, others = np.array([2.7 * len(name) + 1, 6.0]), np.delete(obstacles, own, axis=0)
        offsets = directions * gaps[:, None] + np.sign(directions) * half
        places = anchors[own] + offsets
        covered = (np.abs(places[:, None] - others[:, :2]) < half + others[:, 2:4]).all(axis=2) @ others[:, 4]
        covered += 3 * ((directions[:, 0] == 0) & (gaps > 7))  # An upright line would hide behind a stem.
        best = (covered + gaps / 30 + 9 * ((places < half) | (places > room - half)).any(axis=1)).argmin()
        leader = {"arrowstyle": "-", "color": "#666666", "linewidth": 0.7, "shrinkA": 0, "shrinkB": 4}
        ax.annotate(
            name,
            tuple(points[own]),
            tuple(offsets[best]),
            textcoords="offset points",
            ha="center",
            va="center",
            color=INK,
            arrowprops=leader if gaps[best] > 7 else None,
        )
        obstacles = np.vstack([obstacles, [*places[best], *half, 9]])


def spread(wanted: np.ndarray, gap: float) -> np.ndarray:
    """Positions in 0 to 1 near those `wanted` and in their order, at least `gap` apart."""
    order = np.argsort(wanted, kind="stable")
    steps = gap * np.arange(len(wanted))
    slack = wanted[order] - steps
    slack = (np.maximum.accumulate(slack) + np.minimum.accumulate(slack[::-1])[::-1]) / 2
    return (np.clip(slack, 0, 1 - gap * (len(wanted) - 1)) + steps)[np.argsort(order)]


def plain_log_ticks(axis: Any, span: float) -> None:
    """Ticks such as 0.5, 1, 2 on a log axis whose ends are in the ratio `span`."""
    from matplotlib import ticker

    steps = (1.0, 2.0, 5.0) if span < 2000 else (1.0,)
    axis.set_major_locator(ticker.MaxNLocator(6) if span < 5 else ticker.LogLocator(subs=steps, numticks=9))
    axis.set_major_formatter("{x:g}")
    axis.set_minor_locator(ticker.NullLocator())
