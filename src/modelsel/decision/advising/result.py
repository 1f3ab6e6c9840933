"""The result of `advise`."""

from dataclasses import dataclass

import pandas as pd

from modelsel.decision.advising import text
from modelsel.decision.advising.fields import AdviceFields
from modelsel.decision.maps import DecisionMap, decision_map
from modelsel.decision.ranking_text import by_scenario
from modelsel.simulation.loss import GivenLoss, as_loss


@dataclass(frozen=True, eq=False, repr=False)
class Advice(AdviceFields):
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

    def rank(self, loss: GivenLoss) -> pd.DataFrame:
        """The ranking under another loss, without simulating again. `bayes` and `calibrated` keep their own."""
        return by_scenario({0: self._summary.rank(as_loss(loss))})

    def decision_map(self, loss: GivenLoss | None = None) -> DecisionMap:
        """The winner over all priors and costs, with the break-even points. `loss` is the point to mark."""
        return decision_map(self._summary, as_loss(self.loss if loss is None else loss), self.selection.formula)

    @property
    def shapes(self) -> pd.DataFrame | None:
        """For each term that was offered a curve, the probabilities of absent, straight and curved; or else None."""
        return self.selection._effects.shapes.of_inclusion(self.inclusion)

    def _derived(self) -> tuple[str, ...]:
        return ("shapes", *super()._derived())

    pictures = text.pictures
    account = text.account
    blocks = text.blocks
