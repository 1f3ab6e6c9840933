"""The result of `study`."""

import dataclasses
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass

import pandas as pd

from modelsel.decision.maps import DecisionMap, decision_map
from modelsel.decision.plan import Plan
from modelsel.decision.ranking_text import by_scenario
from modelsel.decision.studying import text
from modelsel.decision.studying.fields import StudyFields
from modelsel.errors import OptionError
from modelsel.selection.tuning import Tuning
from modelsel.simulation.generating import Replay
from modelsel.simulation.loss import AnyLoss, GivenLoss, as_loss
from modelsel.simulation.scenario import OPTIONAL_FIELDS, Scenario
from modelsel.simulation.summary import MonteCarloSummary


@dataclass(frozen=True, eq=False, repr=False)
class Study(StudyFields):
    """How often each method was right, in each scenario.

    Attributes
    ----------
    rates : pandas.DataFrame
        A row for each scenario, numbered from 0, and method: each measure with its Monte Carlo error, and on how many
        data sets there were failures and unproved searches.
    ranking : pandas.DataFrame
        `rank` under `loss`, which is the first of `losses`.
    winners : pandas.DataFrame
        A row for each scenario and each of `losses`: the best method, its loss, and the methods that tie with it.
    grid : pandas.DataFrame
        A row for each scenario, with the fields in which they differ.
    tunings : pandas.DataFrame
        For each scenario and calibrated method: the loss, penalty, bar, tuning replicates, and the fixed rule's name.
    causes : dict
        Why each method that failed in this run first did.
    notes : tuple of str
        Which standard methods this run left out, since a model class lacks what they need.
    """

    def rank(self, loss: GivenLoss | None = None) -> pd.DataFrame:
        """Rank the methods under any loss, without simulating again.

        Returns
        -------
        pandas.DataFrame
            Best first within each scenario: scenario, method, loss, loss_se, gap, gap_se, tied, eligible.
            The gap from the best is paired by replicate. The floor, and a method that fails on over 5% of the data
            sets, are not eligible and come last.
        """
        chosen = self._chosen(loss)
        return by_scenario({number: summary.rank(chosen) for number, summary in self._summaries.items()})

    def decision_map(self, scenario: int = 0, loss: GivenLoss | None = None) -> DecisionMap:
        """A scenario's winner over all priors and costs, with the break-even points. `loss` is the point to mark."""
        if (number := self._plan.number(scenario)) not in self._summaries:
            raise OptionError(f"Scenario {number} has no replicates yet.")
        return decision_map(self._summaries[number], self._chosen(loss), f"Scenario {number}: {self.scenarios[number]}")

    def replay(self, scenario: int, replicate: int) -> Replay:
        """The data of one replicate, counted from 0, and its true terms."""
        return self._plan.replay(scenario, replicate)

    pictures = text.pictures
    account = text.account
    blocks = text.blocks

    def _chosen(self, loss: GivenLoss | None) -> AnyLoss:
        """The main loss, one of `losses` by its name, or any other."""
        if loss is None:
            return self.loss
        return self.losses[loss] if isinstance(loss, str) and loss in self.losses else as_loss(loss)


def findings(
    plan: Plan,
    losses: Mapping[str, AnyLoss],
    summaries: Mapping[int, MonteCarloSummary],
    tunings: Mapping[int, Mapping[str, Tuning]],
    causes: Mapping[str, str],
    notes: Sequence[str] = (),
) -> Study:
    rankings = {
        name: {number: summary.rank(loss) for number, summary in summaries.items()} for name, loss in losses.items()
    }
    winners = [
        (number, name, *ranking.iloc[0][["method", "loss", "loss_se"]], tuple(ranking["method"][ranking["tied"]][1:]))
        for number in summaries
        for name, ranking in ((name, own[number]) for name, own in rankings.items())
    ]
    tuned = [
        {"scenario": number, "method": name, **asdict(tuning), "rule": tuning.rule}
        for number, own in tunings.items()
        for name, tuning in own.items()
    ]
    main = next(iter(losses))
    return Study(
        scenarios=plan.scenarios,
        replicates=min(summary.replicates for summary in summaries.values()),
        seed=plan.seed,
        loss=losses[main],
        losses=dict(losses),
        rates=by_scenario({number: summary.rates() for number, summary in summaries.items()}),
        ranking=by_scenario(rankings[main]),
        winners=pd.DataFrame(winners, columns=["scenario", "under", "method", "loss", "loss_se", "tied"]),
        grid=_grid(plan),
        tunings=pd.DataFrame(tuned, columns=["scenario", "method", "loss", "penalty", "bar", "replicates", "rule"]),
        _plan=plan,
        _summaries=summaries,
        _tunings=tunings,
        causes=dict(causes),
        notes=tuple(notes),
    )


def _grid(plan: Plan) -> pd.DataFrame:
    fields = [
        dict.fromkeys(OPTIONAL_FIELDS) | scenario.plain() | scenario.class_settings for scenario in plan.scenarios
    ]
    names = [field.name for field in dataclasses.fields(Scenario)]
    differing = [name for name in names if len({one[name] for one in fields}) > 1]
    if len({(one["family"], one["link"]) for one in fields}) == len({one["family"] for one in fields}):
        differing = [name for name in differing if name != "link"]
    return pd.DataFrame({"scenario": range(len(fields))} | {name: [one[name] for one in fields] for name in differing})
