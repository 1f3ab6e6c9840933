"""What the results of `average` and `stability` have in common."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from modelsel import options
from modelsel.averaging.inference import INTERVALS, FullModel, Inference
from modelsel.averaging.mixture import fit_mixture
from modelsel.averaging.priors import criterion_weighting
from modelsel.display.document import Account, Block, Heading, Note, fixed, sentence, significant, table
from modelsel.display.picture import Picture
from modelsel.display.plots import terms as plots
from modelsel.display.result import Result
from modelsel.display.tables import frame
from modelsel.errors import DataError, listing
from modelsel.kernels.compiling import Floats
from modelsel.models.criteria import per_parameter
from modelsel.models.effects import Effects
from modelsel.models.regression import Regression
from modelsel.selection import accounts
from modelsel.selection.trial import Method

MOST_COLUMNS = 1000


@dataclass(frozen=True, eq=False, repr=False)
class Combined(Result):
    """Estimates combined over several models.

    Attributes
    ----------
    inclusion, inclusion_se : pandas.Series
        By term, forced ones included: the weight of the models that have it, and its Monte Carlo error.
    coefficients : pandas.DataFrame
        estimate, se, lower and upper, where an absent term counts as zero.
    ratios : pandas.DataFrame or None
        Their exponentials, where those are odds, hazard, rate or mean ratios.
    interval : str
        What `lower` and `upper` are: "full", "usual", "union" or "credible".
    """

    formula: str
    family: str
    event: str | None
    n: int
    inclusion: pd.Series
    inclusion_se: pd.Series
    coefficients: pd.DataFrame
    ratios: pd.DataFrame | None
    interval: str
    level: float
    table: pd.DataFrame
    notes: tuple[str, ...]
    _setting: str
    _inference: Inference
    _forced: tuple[str, ...]
    _effects: Effects
    _account: Account

    _measure: ClassVar[str]  # what `inclusion` is called

    def predict(self, new: Any, *, observation: bool = False, intervals: bool = True) -> pd.DataFrame:
        """estimate, se, lower and upper of the mean response at each row, or of a new `observation` there.

        Without `intervals` there is only the estimate, which is much quicker.
        """
        observation, intervals = options.flag("observation", observation), options.flag("intervals", intervals)
        return self._inference.predict(new, observation) if intervals else self._inference.estimates(new)

    def effect(self, column: str) -> pd.DataFrame:
        """`predict` along a column's range, with the other columns at their means or commonest values."""
        return self.predict(self._effects.profile.along(column))

    def pictures(self) -> dict[str, Picture]:
        leading, note = self.inclusion.sort_values(ascending=False, kind="stable").index, self._interval_note()
        pictures = {
            "inclusion": plots.inclusion(self.inclusion, self.inclusion_se, self._forced, self._measure),
            "models": plots.model_map(self.table, self._forced),
            **self._effects.pictures(self.coefficients, self.predict, leading, note),
        }
        if self.ratios is not None and len(self.ratios):
            pictures["ratios"] = plots.ratios(
                self.ratios, sentence(self._inference.coordinates.family.ratio or ""), note
            )
        return pictures

    def average_of(self, function: Callable[[Mapping[str, float]], float]) -> pd.Series:
        """estimate, se, lower and upper of a function of the coefficients, which it gets as a dict by name."""
        return self._inference.function(function)

    def _inclusion_blocks(self, heading: str) -> list[Block]:
        shares = pd.DataFrame({"share": self.inclusion, "error": self.inclusion_se}).sort_values(
            "share", ascending=False, kind="stable"
        )
        columns = {
            "term": lambda row: row.Index,
            "": lambda row: "█" * round(20 * row.share),
            "inclusion": lambda row: fixed(row.share, 3),
        }
        if shares["error"].any():
            columns["se"] = lambda row: fixed(row.error, 3)
        return [Heading(heading), table(shares, columns, labels=2)]

    def _coefficient_blocks(self, heading: str, more: Mapping[str, Callable[[Any], str]], meaning: str) -> list[Block]:
        columns = {
            "": lambda row: row.Index,
            "estimate": lambda row: significant(row.estimate, 3),
            "se": lambda row: significant(row.se, 3),
            "lower": lambda row: significant(row.lower, 3),
            "upper": lambda row: significant(row.upper, 3),
            **more,
        }
        blocks: list[Block] = [
            Heading(heading),
            table(self.coefficients, columns),
            Note(f"{meaning} {self._interval_note()}"),
        ]
        if self.ratios is not None and len(self.ratios):
            name = self._inference.coordinates.family.ratio or ""
            ratios = {"": columns[""], name: columns["estimate"], "lower": columns["lower"], "upper": columns["upper"]}
            blocks.append(table(self.ratios, ratios))
        return blocks

    def _interval_note(self) -> str:
        share = f"{100 * self.level:g}%"
        return {
            "full": f"The {share} intervals are the full model's, stretched to hold the estimate, "
            "since shorter ones miss small effects.",
            "union": f"The {share} intervals span both the usual ones and the full model's.",
            "usual": f"The usual {share} intervals shown here can miss a small effect far more often than that.",
            "credible": f"The intervals are {share} credible intervals.",
        }[self.interval]


def check_size(regression: Regression) -> None:
    if (columns := regression.problem.x.shape[1] - 1) > MOST_COLUMNS:
        raise DataError(f"The design has {columns:,} columns, and combining models takes at most {MOST_COLUMNS:,}.")


def check_interval(interval: str, level: float) -> tuple[str, float]:
    return options.choice("interval", interval, INTERVALS), options.level(level)


def full_model(regression: Regression, inflation: float = 1.0) -> FullModel | None:
    """The model of all the terms, if it has residual degrees of freedom."""
    problem = regression.problem
    if problem.x.shape[1] >= problem.n:
        return None
    plain = criterion_weighting(problem, per_parameter(0), np.ones(1), np.zeros(len(problem.space) + 1))._replace(
        inflation=inflation
    )
    mixture, fits = fit_mixture(problem, np.ones((1, len(problem.space)), bool), np.ones(1), plain)
    aliased = np.linalg.svd(problem.batch.factor[0].T)[2][fits.rank[0] :]
    return FullModel(mixture, float(problem.n - fits.rank[0]) if problem.family.scaled else np.inf, aliased)


def shared_fields(
    regression: Regression, method: Method, inference: Inference, coefficients: Mapping[str, Floats]
) -> dict[str, Any]:
    """The fields of `Combined` that follow from these."""
    names, ratios = pd.Index(inference.coordinates.names), None
    if regression.problem.family.ratio:
        with np.errstate(over="ignore"):
            ratios = frame({name: np.exp(coefficients[name][1:]) for name in ("estimate", "lower", "upper")}, names[1:])
    return {
        "formula": regression.design.formula,
        "family": regression.problem.family.name,
        "event": regression.response.event,
        "n": regression.problem.n,
        "coefficients": frame(coefficients, names),
        "ratios": ratios,
        "level": inference.level,
        "_inference": inference,
        "_forced": regression.forced_names,
        "_effects": Effects.of(regression, inference.coordinates.terms),
        "_account": accounts.of_regression(regression, method),
    }


def interval_fields(inference: Inference) -> tuple[str, tuple[str, ...]]:
    """The kind of interval that could be made, and a note if it is not the one asked for."""
    if inference.interval == "usual":
        return "usual", ()
    if not inference.full:
        return "usual", (
            "The full model has no residual degrees of freedom, so no interval is sure to hold its level.",
        )
    known = inference.full.identifies(inference.coordinates.coefficient_rows()[0])
    names = listing(np.array(inference.coordinates.names)[~known])
    return inference.interval, (
        f"The full model cannot identify {names}, so their intervals are the usual ones.",
    ) * bool(names)
