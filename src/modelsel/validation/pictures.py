"""The calibration plot."""

from typing import TYPE_CHECKING, Any

import pandas as pd

from modelsel.display.picture import Picture
from modelsel.display.plots import style
from modelsel.errors import OptionError, suggestion

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_PANELS = 12
_SERIES = {
    "apparent": ("own rows (apparent)", style.GREY, "o"),
    "corrected": ("resampled (corrected)", style.BLUE, "s"),
    "test": ("test table", style.RED, "D"),
}


def calibration_plot(groups: pd.DataFrame, outcome: str, *, bootstrap: bool, level: object = None) -> Picture:
    """`groups` is `Validation.calibration`. Of a factor it shows one `level`, by default the last."""
    levels = tuple(dict.fromkeys(groups["level"]))
    shown = levels[-1] if level is None else str(level)
    if shown not in levels:
        raise OptionError(f"The response has no level {shown!r}. {suggestion(shown, levels)}")
    quantity = f"{outcome} of {shown}" if shown else outcome

    def draw(ax: "Axes") -> None:
        marks, names = [], []
        for rows, points in groups[groups["level"] == shown].groupby("rows", sort=False):
            name, colour, marker = _SERIES[rows]
            bars = None if rows == "apparent" else 1.96 * points["se"]
            line: dict[str, Any] = {"color": colour, "marker": marker, "ms": 4.5, "linewidth": 1.4, "elinewidth": 0.7}
            marks.append(ax.errorbar(points["predicted"], points["observed"], bars, **line))
            names.append(name)
        low, high = min(ax.get_xlim()[0], ax.get_ylim()[0]), max(ax.get_xlim()[1], ax.get_ylim()[1])
        if outcome.startswith(("risk by ", "probability")):
            low, high = max(low, -0.01), min(high, 1.01)
        ax.plot([low, high], [low, high], color=style.INK, linewidth=0.8, linestyle=(0, (4, 3)), zorder=1)
        ax.set(xlim=(low, high), ylim=(low, high), xlabel=style.label(f"Predicted {quantity}", 50), ylabel="Observed")
        ax.grid(color=style.PALE)
        if level is None or shown == levels[0]:
            ax.legend(marks, names, frameon=False, fontsize=9, loc="upper left")

    source = "of the bootstrap samples' models for the original rows" if bootstrap else "for held-out rows"
    caption = (
        "Each point is a group of rows with like predictions, and on the dashed line predictions come true. The "
        f"corrected points are predictions {source}. A curve flatter than the line means that predictions are too "
        "extreme. The bars are 95% intervals that take the rows as independent."
    )
    if len(levels) == 1:
        return Picture("Calibration", caption, draw, 4.8)

    def variant(level: object) -> Picture:
        return calibration_plot(groups, outcome, bootstrap=bootstrap, level=level)

    return Picture("Calibration", caption, draw, 4.8, variant, levels[:_MOST_PANELS])
