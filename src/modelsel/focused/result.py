"""The result of `focus`."""

from dataclasses import dataclass

import pandas as pd

from modelsel.display.document import Account, Block, Note, Paragraph, counted, significant
from modelsel.display.picture import Picture
from modelsel.display.plots import models as plots
from modelsel.display.result import Result
from modelsel.focused import text


@dataclass(frozen=True, eq=False, repr=False)
class Focus(Result):
    """Models ranked by how well they estimate a target, and estimates of it.

    With several rows or coefficients, a single estimate is their mean and a single error is their root mean square.
    With the probabilities of several levels, a single estimate is of the last level.

    Attributes
    ----------
    target : str
        In words.
    terms, strength
        Of the model with the least FIC. Forced terms are included.
    estimate, smoothed, composite, full : float
        The target in that model, refitted; averaged over the models with smoothed FIC weights; by the mixture of models
        with the least estimated mean squared error; and in the full model, where its standard error is `full_se`.
        Where the columns number half the rows or more, a debiased estimate stands in for the full model's.
    lower, upper : float
        The full model's interval, stretched to hold those estimates. NaN for several rows.
    estimates : pandas.DataFrame
        estimate, smoothed, composite, full, lower and upper for each coefficient or row of the target, or for each
        row and level.
    table : pandas.DataFrame
        The models with the least FIC, best first: terms, strength if penalised, estimate, bias, se, rmse, fic, and
        the smoothed weight, which is NaN after a search. A negative estimate of the squared bias counts in fic, and is
        zero in bias and rmse.
    composition : pandas.DataFrame
        The composite's models and their weights.
    models : int or None
        How many the space holds; None if its rules are too tangled to count them.
    exact : bool
        Whether every one was ranked.
    """

    formula: str
    family: str
    event: str | None
    n: int
    target: str
    terms: tuple[str, ...]
    penalty: str | None
    strength: float
    estimate: float
    smoothed: float
    composite: float
    full: float
    full_se: float
    lower: float
    upper: float
    level: float
    estimates: pd.DataFrame
    table: pd.DataFrame
    composition: pd.DataFrame
    models: int | None
    exact: bool
    notes: tuple[str, ...]
    _setting: str
    _account: Account
    _layout: text.Layout

    @property
    def _has_intercept(self) -> bool:
        return self._layout.has_intercept

    def pictures(self) -> dict[str, Picture]:
        outputs = self._layout.outputs
        target = f"the probability of {outputs[-1]}" if outputs else self.target
        return {"fic": plots.focused(self.table, target, self._layout.model_name(self.table["terms"].iloc[0]))}

    def account(self) -> Account:
        return text.extended_account(self._account, self.target)

    def blocks(self) -> list[Block]:
        among = f"Of {counted(self.models or 0, 'model')}" if self.exact else "Of the models found"
        penalty = f", with a {self.penalty} penalty of {significant(self.strength, 3)}" if self.strength > 0 else ""
        chosen = self._layout.model_name(self.terms)
        return [
            Paragraph(self._setting),
            *map(Note, self.notes),
            Paragraph(f"{among}, FIC chooses {chosen}{penalty} for {self.target}.", strong=True),
            *text.estimate_blocks(self.estimates, self.level, self._layout),
            *text.model_blocks(self.table, self.exact, self.full_se, len(self.estimates), self._layout),
        ]
