"""The result of `advise`."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from modelsel.checking.checker import Checker
from modelsel.checking.result import CheckedResult
from modelsel.decision.advising import text
from modelsel.decision.advising.finding import Finding
from modelsel.decision.advising.shown import ShownAdvice
from modelsel.decision.maps import DecisionMap, decision_map
from modelsel.decision.ranking_text import by_scenario
from modelsel.display.document import Account, Block
from modelsel.display.picture import Picture
from modelsel.models.journal.journal import Journal, JournalResult
from modelsel.selection.result import Selection
from modelsel.selection.tuning import Tuning
from modelsel.simulation.loss import AnyLoss, GivenLoss, as_loss
from modelsel.simulation.summary import MonteCarloSummary


@dataclass(frozen=True, eq=False, repr=False)
class Advice(ShownAdvice, JournalResult, CheckedResult):
    """Which terms to report and how sure that is, and how each selection method would fare on data like the user's.

    Attributes
    ----------
    method : str
        The advised method: by default "bayes", or "blend" to predict if the model class has a lasso. With `blind` or
        `methods` it is the one of least loss, or "none" unless some method clearly beats reporting nothing.
    selection : Selection
        That method applied to the real data. Its terms are the reported ones.
    blind : bool
        Whether the simulated effects were planted, and not drawn from what the data support.
    inclusion, inclusion_se : pandas.Series
        The probability that each term has an effect, and its Monte Carlo error if the models were sampled.
    some_effect : float
        The probability that at least one candidate has an effect.
    finding : pandas.DataFrame
        By design column: its term, that term's probability and whether it is reported, a comparison such as "black vs
        white" or "+10", and that comparison's estimate, lower and upper, adjusted for all the other terms. They are
        ratios where the family has them. Of over 30 terms it has the reported ones and the ten likeliest others.
    proxies : dict
        For each group of correlated terms that the data cannot tell apart, the probability that one has an effect.
    expected_missed, expected_false : float
        The expected numbers of real terms that are not reported, and of reported terms that are not real.
    level : float
        The level of the intervals.
    choices : dict
        By method, the terms that it chooses on the real data.
    standard : str or None
        The standard method of least loss, for those who need one to cite.
    ranking, rates : pandas.DataFrame
        As `Study.rank` and `Study.rates`.
    runner_up : Selection or None
        If "none" wins, the best other method applied to the real data.
    tuning : Tuning or None
        The penalty and threshold of the method "calibrated", if it competed, and the name of that fixed rule.
    sensitivity : pandas.DataFrame
        For other effects and other costs: the condition, the terms that would be reported, the winner and the best
        standard method, and the advised method's regret (its loss less the winner's), its error, and whether they tie.
    regret : pandas.Series
        Each method's worst regret over those conditions, least first.
    effects, effect_size : tuple
        The range of the number and of the size of the simulated effects. Unless `blind`, it holds 80% of them.
    detectable : float
        The smallest effect size that a 5% test of one term detects with 80% power.
    assumptions : tuple of str
        `effects`, `effect_size` and `detectable` in words and in natural units.
    notes : tuple of str
        What a reader should know, such as that the data contradict the planted effects.
    """

    method: str
    loss: AnyLoss
    blind: bool
    inclusion: pd.Series
    inclusion_se: pd.Series
    some_effect: float
    finding: pd.DataFrame
    proxies: dict[str, float]
    expected_missed: float
    expected_false: float
    level: float
    choices: dict[str, tuple[str, ...]]
    standard: str | None
    ranking: pd.DataFrame
    rates: pd.DataFrame
    selection: Selection
    runner_up: Selection | None
    tuning: Tuning | None
    sensitivity: pd.DataFrame
    regret: pd.Series
    effects: tuple[int, int]
    effect_size: tuple[float, float]
    detectable: float
    assumptions: tuple[str, ...]
    notes: tuple[str, ...]
    replicates: int
    seed: int
    _left_out: tuple[str, ...]
    _noise: float
    _learnt: bool
    _finding: Finding
    _account: Account
    _summary: MonteCarloSummary
    _causes: dict[str, str]
    _checker: Checker
    _journal: Journal

    def rank(self, loss: GivenLoss) -> pd.DataFrame:
        """The ranking under another loss, without simulating again. `bayes` and `calibrated` keep their own."""
        return by_scenario({0: self._summary.rank(as_loss(loss))})

    def decision_map(self, loss: GivenLoss | None = None) -> DecisionMap:
        """The winner over all priors and costs, with the break-even points. `loss` is the point to mark."""
        return decision_map(self._summary, as_loss(self.loss if loss is None else loss), self.selection.formula)

    @property
    def _has_intercept(self) -> bool:
        return self.selection._has_intercept

    @property
    def shapes(self) -> pd.DataFrame | None:
        """For each term that was offered a curve, the probabilities of absent, straight and curved; or else None."""
        return self.selection._effects.shapes.of_inclusion(self.inclusion)

    def predict(self, new: Any, times: Any = None) -> pd.DataFrame:
        """As `selection.predict`."""
        return self.selection.predict(new, times)

    def _derived(self) -> tuple[str, ...]:
        return ("shapes", *super()._derived())

    def pictures(self) -> dict[str, Picture]:
        return text.pictures(self)

    def tables(self) -> dict[str, pd.DataFrame]:
        return super().tables() | {"coefficients": self.selection.to_frame("coefficients")}

    def account(self) -> Account:
        return text.account(self)

    def blocks(self) -> list[Block]:
        return text.blocks(self)
