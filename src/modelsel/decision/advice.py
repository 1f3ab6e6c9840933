"""The result of `advise`."""

from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

from modelsel.decision.maps import DecisionMap, decision_map
from modelsel.decision.pictures import contest_methods, contest_pictures
from modelsel.decision.standings import by_scenario, leader_sentence, legend, standings
from modelsel.display.document import Account, Block, Heading, Note, Paragraph, counted, fixed, percent, table
from modelsel.display.picture import Picture
from modelsel.display.result import Result
from modelsel.selection.result import Selection
from modelsel.selection.tuning import Tuning
from modelsel.simulation.loss import AnyLoss, GivenLoss, PredictionLoss, as_loss
from modelsel.simulation.tally import Tally


@dataclass(frozen=True, eq=False, repr=False)
class Advice(Result):
    """The method with the least expected loss for data like the user's, and what it chooses.

    Attributes
    ----------
    method : str
        The winner. It is "none" unless some method beats reporting nothing by 0.005.
    ranking, rates : pandas.DataFrame
        As `Study.rank` and `Study.rates`.
    selection : Selection
        The winner applied to the real data.
    runner_up : Selection or None
        If "none" wins, the best other method applied to the real data.
    tuning : Tuning or None
        The penalty and the bar of the method "calibrated", and the name of that fixed rule.
    sensitivity : pandas.DataFrame
        For other effects and other costs: the condition, its winner, and the advised method's regret
        (its loss less the winner's) with its error, and whether the two are tied.
    regret : pandas.Series
        Each method's worst regret over those conditions, least first.
    effects, effect_size : tuple
        The least and the greatest number and size of the planted effects.
    detectable : float
        The smallest effect size that a 5% test of one term detects with 80% power.
    assumptions : tuple of str
        The last three in words and in natural units.
    """

    method: str
    loss: AnyLoss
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
    replicates: int
    seed: int
    _tally: Tally
    _causes: dict[str, str]

    def rank(self, loss: GivenLoss) -> pd.DataFrame:
        """The ranking under another loss, without simulating again."""
        return by_scenario({0: self._tally.rank(as_loss(loss))})

    def decision_map(self, loss: GivenLoss | None = None) -> DecisionMap:
        """The winner over all priors and costs, with the break-even points. `loss` is the point to mark."""
        return decision_map(self._tally, as_loss(self.loss if loss is None else loss), self.selection.formula)

    def predict(self, new: Any) -> pd.DataFrame:
        """As `selection.predict`."""
        return self.selection.predict(new)

    def pictures(self) -> dict[str, Picture]:
        return (
            contest_pictures(self.ranking, self.rates, self.loss, {0: self._tally})
            | (self.runner_up or self.selection).pictures()
        )

    def tables(self) -> dict[str, pd.DataFrame]:
        return super().tables() | {"coefficients": self.selection.to_frame("coefficients")}

    def account(self) -> Account:
        methods = contest_methods(self.ranking, self.replicates, self.loss, "on the same rows")
        chosen = self.selection.account()
        account = chosen.extended(
            "Choice of a selection method",
            f"The method was the winner of a simulation. {methods}",
            f"Loss: {self.loss}.",
            *self.assumptions,
        )
        return replace(account, verdict=self._verdict() + f" {chosen.verdict}" * (self.method != "none"))

    def blocks(self) -> list[Block]:
        second = self.runner_up.choice_blocks() if self.runner_up else []
        tuning = [Note(self.tuning.sentence())] if self.tuning else []
        return [
            *(block for block in self.selection.setting_blocks() if block not in tuning),
            Paragraph(self._verdict(), strong=True),
            Heading(f"Methods, by expected loss over {counted(self.replicates, 'replicate')}"),
            *standings(self.ranking, self.rates, self.loss, self.replicates, self._causes),
            legend(self.loss),
            *tuning,
            *(second or self.selection.choice_blocks()),
            *self.selection.rival_blocks(),
            *self._sensitivity_blocks(),
            Heading("Assumptions"),
            Paragraph(" ".join([f"Loss: {self.loss}.", *self.assumptions])),
        ]

    def _verdict(self) -> str:
        if self.method == "none":
            second = (
                f" The runner-up is {self.runner_up.method}, and its choice is shown below." if self.runner_up else ""
            )
            return (
                "Advice: report nothing. At these costs and effect sizes these data cannot tell the terms apart: "
                f"no method does better than choosing none of them.{second}"
            )
        rates = self.rates.set_index("method").loc[self.method]
        if isinstance(self.loss, PredictionLoss):
            return (
                f"Advice: to predict, use {self.method}. {leader_sentence(self.ranking)} The loss is the "
                "Kullback-Leibler divergence from the truth to the fitted model, summed over your rows."
            )
        return (
            f"Advice: use {self.method}. {leader_sentence(self.ranking)} On data like yours {self.method} chooses "
            f"exactly the true terms {percent(rates['sens1'])} of the time, and when there are none it raises "
            f"a false alarm {percent(1 - rates['spec'])} of the time."
        )

    def _sensitivity_blocks(self) -> list[Block]:
        columns = {
            "with": lambda row: row.condition,
            "the best is": lambda row: row.winner,
            f"regret of {self.method}": lambda row: (
                "" if row.winner == self.method else "= " * row.tied + fixed(row.regret, 3)
            ),
        }
        worst = ", ".join(f"{method} {fixed(regret, 3)}" for method, regret in self.regret.items())
        return [
            Heading("If the effects or the costs were different"),
            table(self.sensitivity, columns, labels=2),
            Note(f"Regret is the loss above the best method's. Each method's worst: {worst}."),
        ]
