"""Pictures of the checks of fit. Each shows how many standard errors some groups of rows lie from the model."""

from typing import TYPE_CHECKING

import numpy as np

from modelsel.checking.check import Check
from modelsel.checking.checker import Checks
from modelsel.checking.text import title
from modelsel.display.document import sentence
from modelsel.display.picture import Picture
from modelsel.display.plots import style
from modelsel.errors import OptionError, suggestion

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_SCALE = "Departure from the model (standard errors)"
_BAND = "Points outside the grey band are notable. Failed checks are red."
_POINTS = {
    "linearity": "the mean residual along the most curved term",
    "variance": "the size of the residuals where it changes most",
    "dispersion": "the squared residuals",
    "zeros": "how often each count occurs",
    "clustering": "the groups' mean residuals, in order",
    "influence": "the most that a row moves an estimate",
    "proportional_hazards": "Schoenfeld's residuals over time",
}


def pictures(checks: Checks) -> dict[str, Picture]:
    """The picture "checks", if any apply. Its variants are the single checks."""
    found = dict(sorted(checks.by_name.items(), key=lambda pair: pair[1].passed))
    if not found:
        return {}

    def draw(ax: "Axes") -> None:
        for row, check in zip(style.name_rows(ax, map(title, found)), found.values(), strict=True):
            errors, band = check.departures.errors, check.departures.band
            ax.barh(row, 2 * band, 0.7, -band, color=style.PALE)
            ax.plot(errors, np.full(len(errors), row), "o", color=_colour(check), alpha=0.6, ms=6)
        style.note_rows(ax, list(map(_outcome, found.values())))
        ax.use_sticky_edges = False
        ax.set_xlabel(_SCALE)

    def single(name: str) -> Picture:
        if name not in found:
            raise OptionError(f"This result has no check {name!r}. {suggestion(name, found)}")
        return _single(name, found[name])

    meanings = "; ".join(f"for {title(name)}, {_POINTS[name]}" for name in found)
    caption = f"The checks are of {checks.model.removesuffix(',')}. The points show: {meanings}. {_BAND}"
    panels = tuple(name for name, check in found.items() if len(check.departures.errors))
    return {"checks": Picture("Checks of fit", caption, draw, style.rows_height(len(found)), single, panels)}


def _single(name: str, check: Check) -> Picture:
    axis, along, errors, band = check.departures

    def draw(ax: "Axes") -> None:
        ax.axhspan(-band, band, color=style.PALE, zorder=0)
        ax.axhline(0, color=style.GREY, linewidth=0.8)
        ax.plot(along, errors, "o-", color=_colour(check), ms=4, linewidth=1)
        ax.set_title(f"{sentence(title(name))}: {_outcome(check)}", fontsize="medium", loc="left")
        ax.set(xlabel=style.label(axis, 40), ylabel=_SCALE)

    return Picture(f"Check of {title(name)}", f"{check.finding} The points show {_POINTS[name]}. {_BAND}", draw, 3.2)


def _colour(check: Check) -> str:
    return style.BLUE if check.passed else style.RED


def _outcome(check: Check) -> str:
    return "passed" if check.passed else "failed"
