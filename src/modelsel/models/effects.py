"""Pictures of a fitted model or an average of models: its coefficients, and its prediction along each column."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from modelsel.data import Profile
from modelsel.display.picture import Picture
from modelsel.display.plots import curves, terms
from modelsel.models.basis import standardise
from modelsel.models.regression import Regression

_PANELS = 6  # in a report
_SCALES = {"logit": "the log odds", "log": "the log of the mean"}


@dataclass(frozen=True, eq=False)
class Effects:
    """`deviations` is by design column. `response` names what is predicted, and `scale` what a coefficient changes."""

    profile: Profile
    deviations: dict[str, float]
    response: str
    scale: str

    @classmethod
    def of(cls, regression: Regression, positions: Sequence[int]) -> "Effects":
        """For these positions in the design's terms."""
        name, family, event = regression.design.response_name, regression.problem.family, regression.response.event
        outcome = "success" if event is None else f"{name} = {event}"
        design, columns = regression.design, regression.design.columns_of(positions)
        deviations = standardise(design.matrix.T[columns], design.shares)[1].tolist()
        return cls(
            Profile.of(design, positions),
            dict(zip([design.columns[column] for column in columns], deviations, strict=True)),
            f"Probability of {outcome}" if family.name == "binomial" else f"Mean of {name}",
            name if family.gaussian else _SCALES.get(family.link.name, "the linear predictor"),
        )

    def pictures(
        self, coefficients: pd.DataFrame, predict: Callable[[Any], pd.DataFrame], leading: Sequence[str], caution: str
    ) -> dict[str, Picture]:
        """The coefficients, and the effects of the `leading` terms' columns in that order."""
        deviations = pd.Series(self.deviations, dtype=float)
        pictures = {"coefficients": terms.coefficients(coefficients, deviations, self.scale, caution)}
        columns = tuple(dict.fromkeys(column for term in leading for column in self.profile.sources.get(term, ())))
        caption = (
            "The prediction along a column's range, with each other column at its mean, or at its commonest value "
            f"if it is a factor or has two values. {caution}"
        )

        def effect(column: str) -> Picture:
            discrete = self.profile.range(column).discrete

            def draw(ax: Any) -> None:
                curves.effect(ax, predict(self.profile.along(column)), discrete, self.response)

            return Picture("Effects", caption, draw, 3.6, effect, columns[:_PANELS])

        return pictures | ({"effect": effect(columns[0])} if columns else {})
