"""Pictures of a fitted model or an average of models: its coefficients, and its prediction along each column."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from modelsel.data import Profile
from modelsel.display.picture import Picture
from modelsel.display.plots import curves, terms
from modelsel.models.bands import LEVEL, Band
from modelsel.models.basis import standardise
from modelsel.models.coordinates import coefficient_names
from modelsel.models.regression import Regression
from modelsel.models.shapes import Shapes

_PANELS = 6  # in a report


@dataclass(frozen=True, eq=False)
class Effects:
    """`deviations` is by coefficient. `response` names what is predicted, and `scale` what a coefficient changes."""

    profile: Profile
    deviations: dict[str, float]
    response: str
    scale: str
    typical: Mapping[str, Any]  # the values of the auxiliary columns
    shapes: Shapes
    band: Band | None

    @classmethod
    def of(cls, regression: Regression, positions: Sequence[int], *, banded: bool = False) -> "Effects":
        """For these positions in the design's terms. A result without intervals of its own asks to be `banded`."""
        design, problem, event = regression.design, regression.problem, regression.response.event
        name, description, columns = design.response_name, problem.description, design.columns_of(positions)
        if problem.categorical:
            name = "success" if event is None else f"{name} = {event}"
        deviations = standardise(design.matrix.T[columns], design.shares)[1].repeat(len(problem.equations))
        names = coefficient_names([design.columns[column] for column in columns], problem.equations)
        band = Band.of(regression) if banded else None
        scale = description.scale or design.response_name
        return cls(
            Profile.of(design, range(len(design.names)) if band else positions),
            dict(zip(names, deviations.tolist(), strict=True)),
            description.predicted.format(name),
            scale,
            regression.auxiliary.typical,
            Shapes.of(design, scale),
            band,
        )

    def along(self, column: str) -> pd.DataFrame:
        """Rows along a column's range, with every other column at a typical value."""
        rows = self.profile.along(column)
        return rows.assign(**{name: value for name, value in self.typical.items() if name not in rows})

    def curve(self, column: str, predict: Callable[[Any], pd.DataFrame]) -> pd.DataFrame:
        """The prediction along a column, and beside it the band if there is one."""
        rows = self.along(column)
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
        caption = (
            "The prediction along a column's range, with each other column at its mean, or at its commonest value "
            f"if it is a factor or has two values. {caution}"
        )

        def effect(column: str) -> Picture:
            discrete = self.profile.range(column).discrete

            def draw(ax: Any) -> None:
                curves.effect(ax, self.curve(column, predict), discrete, self.response)

            return Picture("Effects", caption, draw, 3.6, effect, columns[:_PANELS])

        return pictures | ({"effect": effect(columns[0])} if columns else {})
