"""Pictures of a fitted model or an average of models: its coefficients, and its prediction along each column."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from modelsel.data import Profile
from modelsel.display.picture import Picture
from modelsel.display.plots import curves, terms
from modelsel.models.bands import LEVEL, Band
from modelsel.models.basis import standardise
from modelsel.models.coordinates import coefficient_names
from modelsel.models.regression import Regression
from modelsel.models.shapes import Shapes

_PANELS = 6  # in a report
_LINKS = {"logit": (special.logit, special.expit), "log": (np.log, np.exp), "": (np.positive, np.positive)}


@dataclass(frozen=True, eq=False)
class Effects:
    """`deviations` is by coefficient. `response` names what is predicted, and `scale` what a coefficient changes.

    `link` names a scale on which the terms of a prediction add up, or nearly so.
    """

    profile: Profile
    deviations: dict[str, float]
    response: str
    scale: str
    typical: Mapping[str, Any]  # the values of the auxiliary columns
    shapes: Shapes
    band: Band | None
    link: str

    @classmethod
    def of(cls, regression: Regression, positions: Sequence[int], *, full: Band | None = None) -> "Effects":
        """For these positions in the design's terms. A result with intervals of its own gives their `full` model."""
        design, problem, event = regression.design, regression.problem, regression.response.event
        name, description, columns = design.response_name, problem.description, design.columns_of(positions)
        if problem.categorical:
            name = "success" if event is None else regression.outcome
        deviations = standardise(design.matrix.T[columns], design.shares)[1].repeat(len(problem.equations))
        names = coefficient_names([design.columns[column] for column in columns], problem.equations)
        own = None if full else Band.of(regression)
        band = own if own and len(own.coordinates.outputs) == 1 else None
        link = "logit" if problem.categorical or description.link == "logit" else "log" if description.ratio else ""
        scale = regression.effect_scale
        return cls(
            Profile.of(design, range(len(design.names)) if band else positions),
            dict(zip(names, deviations.tolist(), strict=True)),
            description.predicted.format(name),
            scale,
            regression.auxiliary.typical,
            Shapes.of(design, scale, full or own),
            band,
            link,
        )

    def along(self, column: str, bulk: bool = False) -> pd.DataFrame:
        """Rows along a column's range or its `bulk`, with every other column at a typical value."""
        rows = self.profile.along(column, bulk)
        return rows.assign(**{name: value for name, value in self.typical.items() if name not in rows})

    def curve(self, column: str, predict: Callable[[Any], pd.DataFrame], bulk: bool = False) -> pd.DataFrame:
        """The prediction along a column, and beside it the band if there is one."""
        rows = self.along(column, bulk)
        return pd.concat([predict(rows), self.band.at(rows)], axis=1) if self.band else predict(rows)

    def pictures(
        self, coefficients: pd.DataFrame, predict: Callable[[Any], pd.DataFrame], leading: Sequence[str], caution: str
    ) -> dict[str, Picture]:
        """The coefficients, and the effects of the `leading` terms' columns in that order."""
        deviations = pd.Series(self.deviations, dtype=float)
        pictures = {"coefficients": terms.coefficients(coefficients, deviations, self.scale, caution)}
        columns = tuple(dict.fromkeys(column for term in leading for column in self.profile.sources.get(term, ())))
        if self.band:
            caution = (
                f"The solid line is this model's. The dashed line and its {LEVEL:.0%} pointwise band come from the "
                "model with all the terms and curves, so they do not depend on the selection."
            )
        if self.shapes.curves:
            caution += " Beside a dashed line, the solid one is moved to the same height, so that their shapes compare."
        caption = (
            "The prediction over the middle 95% of a column's values, with a tick for each fortieth of the rows. Each "
            "other column is at its median, or at its commonest value if it is a factor or has two values. "
            f"{caution}"
        )

        def effect(column: str) -> Picture:
            own = self.profile.range(column)

            def draw(ax: Any) -> None:
                curve = self.curve(column, predict, bulk=True)
                if self.shapes.curves and "adjusted_estimate" in curve:
                    curve = _at_one_height(curve, own.centiles, self.link)
                curves.effect(ax, curve, own.discrete, self.response, own.centiles)

            return Picture("Effects", caption, draw, 3.6, effect, columns[:_PANELS])

        return pictures | ({"effect": effect(columns[0])} if columns else {})


def _at_one_height(curve: pd.DataFrame, centiles: Sequence[float], link: str) -> pd.DataFrame:
    """The curve with its estimate moved, on the link's scale, by its mean gap over the rows from the adjusted one.

    That gap comes from the other columns, which the two models shape differently, and says nothing of this one.
    """
    forward, back = _LINKS[link]
    with np.errstate(all="ignore"):
        estimate = forward(curve["estimate"].to_numpy())
        gaps = forward(curve["adjusted_estimate"].to_numpy()) - estimate
        gaps = np.interp(centiles, curve.index, gaps) if centiles else gaps
    gaps = gaps[np.isfinite(gaps)]
    return curve.assign(estimate=back(estimate + gaps.mean())) if len(gaps) else curve
