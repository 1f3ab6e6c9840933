"""What the results of `average` and `stability` have in common."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from modelsel import options
from modelsel.arrays import Floats
from modelsel.averaging import averaged_text
from modelsel.averaging.dispatch import predictions
from modelsel.averaging.fields import AveragedFields
from modelsel.averaging.inference import INTERVALS, Inference
from modelsel.display.picture import Picture
from modelsel.display.tables import frame
from modelsel.errors import DataError, listing
from modelsel.models.bands import Band
from modelsel.models.effects import Effects
from modelsel.models.pooled_adjustment import missing_information
from modelsel.models.regression import Regression
from modelsel.selection import methods_text
from modelsel.selection.fit_cache import Method

MOST_COLUMNS = 1000


@dataclass(frozen=True, eq=False, repr=False)
class AveragedResult(AveragedFields):
    """Estimates combined over several models.

    Attributes
    ----------
    inclusion, inclusion_se : pandas.Series
        By term, forced ones included: the weight of the models that have it, and its Monte Carlo error.
    coefficients : pandas.DataFrame
        estimate and se, where an absent term counts as zero; adjusted_estimate, which allows for all the other
        terms; and lower and upper, by default its interval. What is not estimable is NaN. With imputations, fmi
        is the share of the adjusted estimate's information that the gaps cost.
    ratios : pandas.DataFrame or None
        Their exponentials, where those are odds, hazard, rate or mean ratios.
    interval : str
        What `lower` and `upper` are: "full", around the adjusted estimate; "usual", "union" or "credible".
    adjustment : str
        What the adjusted estimates are: "full" for the full model's, or "debiased".
    """

    def predict(
        self, new: Any, times: Any = None, *, observation: bool = False, intervals: bool = True
    ) -> pd.DataFrame:
        """The columns of `coefficients` for the mean response at each row, or for a new `observation` there.

        For survival times it is the relative hazard, or with `times` the probability of surviving each. For a factor of
        several levels it is each level's probability. A new row then has a row for each time or level.

        Without `intervals` there is only the estimate, or a column for each time or level, which is much quicker.
        """
        observation, intervals = options.flag("observation", observation), options.flag("intervals", intervals)
        found = predictions(self._inference)
        return found.predict(new, times, observation) if intervals else found.estimates(new, times)

    def effect(self, column: str) -> pd.DataFrame:
        """`predict` along a column's range, with the other columns at their means or commonest values."""
        return self.predict(self._effects.along(column))

    @property
    def shapes(self) -> pd.DataFrame | None:
        """For each term that was offered a curve, the weights of absent, straight and curved. None without curves."""
        return self._effects.shapes.of_inclusion(self.inclusion)

    def _derived(self) -> tuple[str, ...]:
        return ("shapes", *super()._derived())

    def pictures(self) -> dict[str, Picture]:
        return self._with_groups(
            averaged_text.pictures(self, self.predict), self._effects.scale, f"They are of {self._grouped_model}."
        )

    def average_of(self, function: Callable[[Mapping[str, float]], float]) -> pd.Series:
        """The columns of `coefficients` for a function of the coefficients, which it gets as a dict by name."""
        return self._inference.function(function)


def check_size(regression: Regression, most: int = MOST_COLUMNS) -> None:
    if (columns := regression.problem.x.shape[1] - 1) > most:
        raise DataError(f"The design has {columns:,} columns, and combining models takes at most {most:,}.")


def check_interval(interval: str, level: float) -> tuple[str, float]:
    return options.choice("interval", interval, INTERVALS), options.level(level)


def shared_fields(
    regression: Regression, method: Method, inference: Inference, coefficients: Mapping[str, Floats]
) -> dict[str, Any]:
    """The fields of `AveragedResult` that follow from these."""
    names, ratios = pd.Index(inference.coordinates.names), None
    description, baseline = regression.problem.description, len(inference.coordinates.shifts)
    full = Band(inference.coordinates, inference.adjustment)
    if regression.pooling:
        coefficients = {**coefficients, "fmi": missing_information(inference.adjustment, inference.coordinates)}
    if description.ratio:
        with np.errstate(over="ignore"):
            shown = ("estimate", "adjusted_estimate", "lower", "upper")
            ratios = frame({name: np.exp(coefficients[name][baseline:]) for name in shown}, names[baseline:])
    return {
        "formula": regression.design.formula,
        "family": description.name,
        "event": regression.response.event,
        "n": int(regression.problem.nobs[0]),
        "coefficients": frame(coefficients, names),
        "ratios": ratios,
        "adjustment": inference.adjustment.kind,
        "level": inference.level,
        "_ratio": description.ratio or "",
        "_inference": inference,
        "_forced": regression.forced_names,
        "_effects": Effects.of(regression, inference.coordinates.terms, full=full),
        "_account": methods_text.of_regression(regression, method),
    }


def estimability_notes(inference: Inference, coefficients: Mapping[str, Floats]) -> list[str]:
    """Sentences on the coefficients that have no adjusted estimate, or no interval."""
    unknown = np.isnan(coefficients["adjusted_estimate"])
    if inference.interval != "usual" and not inference.adjustment.df > 0:
        return ["The forced terms leave no residual degrees of freedom, so there are no intervals."]
    notes = []
    if inference.adjustment.withheld:
        advice = "" if inference.kind == "posterior" else " For credible intervals, use average with by='bayes'."
        notes.append(inference.adjustment.description + advice)
    elif unknown.any():
        names = listing(np.array(inference.coordinates.names)[unknown])
        notes.append(f"Not estimable, since the data cannot tell these effects from those of other columns: {names}.")
    if unbounded := inference.at_boundary():
        notes.append(
            f"No finite value of {listing(unbounded)} fits best in some of the models, so its estimate and error mean "
            "little. The data may have no need of that part of the model."
        )
    return notes


def check_groups(regression: Regression, sampling: str) -> None:
    """Refuse groups so few that a resample of them could only be one group, or the table itself."""
    clusters, fewest = regression.problem.clusters, 4 if sampling == "half" else 3
    if clusters is not None and (count := int(clusters.max()) + 1) < fewest:
        samples = "half samples" if sampling == "half" else "bootstrap samples"
        remedy = "Use sampling='bootstrap'." if count == 3 else "Fit the groups as a factor, and not as random effects."
        raise DataError(
            f"stability resamples whole groups, and the rows are in only {count}. Its {samples} need at least "
            f"{fewest}. {remedy}"
        )
