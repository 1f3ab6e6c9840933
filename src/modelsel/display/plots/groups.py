"""The picture of a mixed model's group effects."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from modelsel import options
from modelsel.display.picture import Picture
from modelsel.display.plots import style

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_NAMED = 40  # groups


def group_effects(tables: dict[str, pd.DataFrame], scale: str, caution: str) -> Picture:
    """The groups in order of their effects. Each of the `tables`, of level, estimate and se, is a variant.

    `scale` names what an effect changes.
    """

    def picture(name: Any) -> Picture:
        name = options.choice("random effect", name, list(tables))
        shown = tables[name].sort_values("estimate", ascending=False, kind="stable")
        estimate, reach, named = shown["estimate"], 2 * shown["se"], len(shown) <= _MOST_NAMED

        def draw(ax: "Axes") -> None:
            if named:
                rows = style.name_rows(ax, shown["level"])
            else:
                rows = np.arange(1, len(shown) + 1)
                ax.set(ylim=(len(shown) + 1, 0), ylabel="Rank of the group")
            ax.axvline(0, color=style.INK, linewidth=0.8)
            # Thousands of marks would swell a report, unless they are drawn as one image.
            many = len(shown) > 10 * _MOST_NAMED
            ax.hlines(rows, estimate - reach, estimate + reach, style.SKY, linewidth=2 if named else 1, rasterized=many)
            ax.scatter(estimate, rows, 24 if named else 6, style.BLUE, zorder=3, rasterized=many)
            ax.set_xlabel(style.label(f"{name}: departure from the population, in {scale}", 52, 2))

        caption = (
            "Each group's estimate is shrunken towards the population's. The lines span two standard errors each way, "
            f"with the variances and fixed effects taken as known. {caution}"
        )
        height = style.rows_height(len(shown)) if named else 4.0
        return Picture(f"Group effects: {name}", caption.strip(), draw, height, picture)

    return picture(next(iter(tables)))
