"""A picture that is ready to draw. matplotlib is loaded only when it is drawn."""

import io
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from modelsel.errors import OptionError

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

WIDTH = 6.2  # inches: a journal's text width, and still legible when shrunk to a phone's
FORMATS = {".png": "png", ".pdf": "pdf", ".svg": "svg"}


@dataclass(frozen=True)
class Picture:
    """A drawing, with its title and caption.

    Attributes
    ----------
    draw : draws on the Axes that it is given.
    height : in inches.
    variant : gives the picture of one column, scenario or the like.
    panels : the variants that a report shows side by side, in place of the picture itself.
    leads : whether a report shows it before the others.
    """

    title: str
    caption: str
    draw: Callable[["Axes"], None]
    height: float = 4.0
    variant: Callable[[Any], "Picture"] | None = None
    panels: tuple[Any, ...] = ()
    leads: bool = False

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw on these Axes, or in a new pyplot figure."""
        from matplotlib.axes import Axes

        if ax is None:
            from matplotlib import pyplot

            ax = pyplot.subplots(figsize=(WIDTH, self.height), layout="constrained")[1]
        elif not isinstance(ax, Axes):
            raise OptionError(f"ax must be one matplotlib Axes, not {type(ax).__name__}.")
        ax.spines[["top", "right"]].set_visible(False)
        ax.spines[["left", "bottom"]].set_color("#888888")
        ax.tick_params(which="both", color="#888888")
        ax.set_axisbelow(True)
        self.draw(ax)
        return ax

    def figure(self) -> "Figure":
        """A figure of its own, which pyplot knows nothing of, so that it needs no screen."""
        figure = _blank(self.height)
        self.plot(figure.subplots())
        return figure

    def gallery(self) -> "Figure":
        """The panels, two abreast on one vertical scale; or the picture itself if there are not several."""
        if self.variant is None or len(self.panels) < 2:
            return self.figure()
        rows = (len(self.panels) + 1) // 2
        figure = _blank(2.2 * rows)
        grid = figure.subplots(rows, 2, sharey=True, gridspec_kw={"hspace": 0.1, "wspace": 0.06}).ravel()
        for ax, panel in zip(grid, self.panels, strict=False):
            self.variant(panel).plot(ax)
        for legend in [legend for ax in grid if (legend := ax.get_legend())][1:]:
            legend.remove()
        figure.supylabel(grid[0].get_ylabel(), fontsize="medium")
        for number, ax in enumerate(grid):
            ax.set(ylabel="", visible=number < len(self.panels))
        return figure

    def image(self, kind: str) -> bytes:
        """The content of a file in one of the `FORMATS`."""
        stream = io.BytesIO()
        self.figure().savefig(stream, format=kind, dpi=200)
        return stream.getvalue()


def _blank(height: float) -> "Figure":
    from matplotlib.figure import Figure

    return Figure((WIDTH, height), layout="constrained")
