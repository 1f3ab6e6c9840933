"""The result of `select`."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from modelsel.checking import pictures
from modelsel.checking.text import with_checks
from modelsel.display.document import (
    Account,
    Block,
)
from modelsel.display.picture import Picture
from modelsel.display.result import Result
from modelsel.selection import text
from modelsel.selection.fields import SelectionFields


@dataclass(frozen=True, eq=False, repr=False)
class Selection(SelectionFields):
    """The model that a method chose, refitted to the data or with the method's own estimates.

    Attributes
    ----------
    terms : tuple of str
        The chosen terms in the formula's order, forced ones included and the intercept left out.
    columns : tuple of str
        The columns of all the formula's terms, chosen or not, without the intercept's.
    n, k, loglik
        The observations used (of survival times, the events), the parameters estimated and the full log-likelihood.
    score : float
        The criterion's value; under cross-validation, the held-out deviance of one observation; otherwise NaN.
    exact : bool
        False if a search did not prove that its models are the best, or if "bayes" sampled them.
    gap : float
        No model can score more than this below `score`. It is 0 if exact, and infinite if there is no bound.
    inclusion : pandas.Series or None
        Under "bayes", the probability that each term has an effect.
    table : pandas.DataFrame
        The best models, best first: terms, k, loglik, score, delta, weight. The weights are over the whole
        space, and NaN where the search did not total it. A method without a criterion has one row. Under "bayes" it has
        the chosen model and then the most probable others, and a score is −2·log of a model's probability.
    coefficients : pandas.DataFrame
        estimate and se by column, NaN for an aliased column. The errors take no account of the selection,
        and are NaN for a method's own estimates. With imputations, fmi is the share of information that the gaps cost.
    dispersion : float
        σ² if Gaussian, Pearson's dispersion if Gamma, 1/θ if negative binomial, ĉ under QAIC, and otherwise NaN.
    estimator : str
        "maximum likelihood"; "Firth" if the chosen terms separate the data; or for a method's own estimates "lasso",
        "boosting", "ridge", "elastic net", "relaxed lasso", "blended", "posterior mean" or "model-averaged".
    path : pandas.DataFrame or None
        For a lasso or its kin, a row for each penalty: penalty, size, loss, loss_se.
    penalty, gamma : float
        The penalty chosen on the path, and the lasso's share in the relaxed lasso's estimates; otherwise NaN.
    separation : tuple of str
        The terms that separate the data, in the chosen model or another.
    """

    @property
    def performance(self) -> pd.Series:
        """The apparent r2, rmse, auc, c_index and brier, as they apply. `validate` corrects their optimism."""
        return self._apparent.measures

    @property
    def ratios(self) -> pd.Series:
        """The exponentials of those estimates that give odds, hazard, rate or mean ratios."""
        name, having = self._ratios
        return np.exp(self.coefficients["estimate"][list(having)].clip(upper=700)).rename(name)

    def predict(self, new: Any, times: Any = None) -> pd.DataFrame:
        """The column "estimate", on the response's scale, for each row of a frame or file. A gap gives NaN.

        For a factor of several levels there is a column with each level's probability. For survival times the estimate
        is the relative hazard, or with `times` there is a column with the probability of surviving each.
        """
        return self._predictor(new, times)

    def effect(self, column: str) -> pd.DataFrame:
        """The prediction along a column's range, with the other columns at their means or commonest values.

        With curves it also has the full model's adjusted_estimate, and the lower and upper limits of its 95% band.
        """
        return self._effects.curve(column, self.predict)

    @property
    def shapes(self) -> pd.DataFrame | None:
        """For each term that was offered a curve, its shape: absent, straight or curved. None without curves."""
        return self._effects.shapes.of_model(self.terms)

    def _derived(self) -> tuple[str, ...]:
        return ("shapes", "performance", *super()._derived())

    def pictures(self) -> dict[str, Picture]:
        own = self._with_groups(text.pictures(self, self.predict), self._effects.scale)
        return own | pictures.pictures(self._checker.checks)

    def account(self) -> Account:
        return replace(self._account, verdict=" ".join([f"{self._verdict}.", *(b.text for b in self.margin_blocks())]))

    def blocks(self) -> list[Block]:
        return with_checks(text.blocks(self), self._checker.checks)

    setting_blocks = text.setting_blocks
    margin_blocks = text.margin_blocks
    choice_blocks = text.choice_blocks


class ResultWithSelection(Result):
    """The result of another verb that chooses a model, whose predictions and coefficients it offers too."""

    selection: Selection

    @property
    def _has_intercept(self) -> bool:
        return self.selection._has_intercept

    def predict(self, new: Any, times: Any = None) -> pd.DataFrame:
        """As `selection.predict`."""
        return self.selection.predict(new, times)

    def tables(self) -> dict[str, pd.DataFrame]:
        return super().tables() | {"coefficients": self.selection.to_frame("coefficients")}
