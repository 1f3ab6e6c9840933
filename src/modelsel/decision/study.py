"""`study`: compare selection methods on artificial data (Karhunen 2025)."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial

import pandas as pd

from modelsel import options
from modelsel.decision.contest import Contest, MethodNames, contestants
from modelsel.decision.pictures import contest_methods, contest_pictures
from modelsel.decision.standings import LEGEND, leader_sentence, standings
from modelsel.display.document import Account, Block, Heading, Paragraph, counted
from modelsel.display.origin import recorded
from modelsel.display.picture import Picture
from modelsel.display.progress import Progress
from modelsel.display.result import Result
from modelsel.errors import OptionError, listing
from modelsel.models.space import Space, most_terms
from modelsel.simulation.loss import Loss, as_loss
from modelsel.simulation.replicates import MOST_REPLICATES
from modelsel.simulation.scenario import Scenario, draw_scenario
from modelsel.simulation.tally import Tally
from modelsel.threads import thread_pool


@dataclass(frozen=True, eq=False, repr=False)
class Study(Result):
    """How often each method was right, in each scenario.

    Attributes
    ----------
    rates : pandas.DataFrame
        A row for each scenario, numbered from 0, and method: sens1, sens2, spec, found and false_terms,
        each with its Monte Carlo error; and on how many data sets there were failures and unproved searches.
    ranking : pandas.DataFrame
        `rank` under `loss`.
    """

    scenarios: tuple[Scenario, ...]
    replicates: int
    seed: int
    loss: Loss
    rates: pd.DataFrame
    ranking: pd.DataFrame
    _tallies: tuple[Tally, ...]

    def rank(self, loss: Loss | str | None = None) -> pd.DataFrame:
        """Rank the methods under any loss, without simulating again.

        Returns
        -------
        pandas.DataFrame
            Best first within each scenario: scenario, method, loss, loss_se, gap, gap_se, tied, eligible.
            The gap from the best is paired by replicate. A method that fails on over 5% of the data sets
            is not eligible, and comes last.
        """
        return by_scenario(tally.rank(as_loss(loss or self.loss)) for tally in self._tallies)

    def pictures(self) -> dict[str, Picture]:
        return contest_pictures(self.ranking, self.rates, self.loss)

    def account(self) -> Account:
        methods = contest_methods(self.ranking, self.replicates, self.loss, "of each scenario")
        wins = self.ranking.groupby("scenario")["method"].first().value_counts()
        tally = listing(f"{method} in {count:,}" for method, count in wins.items())
        verdict = f"Of {len(self.scenarios):,} scenarios, the least expected loss is that of {tally}."
        assumptions = ("The ranking holds for data like the scenarios', and for this loss.",)
        return Account("A study of selection methods", methods, assumptions, verdict * (len(self.scenarios) > 1))

    def blocks(self) -> list[Block]:
        blocks: list[Block] = [
            Paragraph(f"{counted(self.replicates, 'replicate')} with seed {self.seed}. Loss: {self.loss}.")
        ]
        for number, scenario in enumerate(self.scenarios):
            ranking, rates = (frame[frame["scenario"] == number] for frame in (self.ranking, self.rates))
            blocks += [Heading(f"Scenario {number}: {scenario}"), *standings(ranking, rates, self.replicates)]
            blocks.append(Paragraph(leader_sentence(ranking), strong=True))
        return [*blocks, LEGEND]


@recorded
def study(
    scenarios: Scenario | Iterable[Scenario],
    *,
    methods: MethodNames = None,
    replicates: int = 1000,
    loss: Loss | str = "identify",
    max_terms: int | None = None,
    effort: float = 1.0,
    seed: int = 0,
    workers: int | None = None,
) -> Study:
    """Simulate selection methods, and measure how often each finds the truth and raises false alarms.

    Parameters
    ----------
    scenarios : Scenario or list of Scenario
    methods : list of str, optional
        By default the nine standard methods and "none".
    replicates : int
        Each draws the covariates once, and two responses: with effects and without.
    loss : Loss or str
        The loss by which the result ranks the methods. `Study.rank` takes any other.
    max_terms, effort, seed, workers
        As for `select`.
    """
    cells, loss = tuple(options.several(scenarios)), as_loss(loss)
    if not cells or not all(isinstance(cell, Scenario) for cell in cells):
        raise OptionError("study takes a Scenario or a list of them. To study your own table, use advise.")
    replicates = options.whole("replicates", replicates, 1, MOST_REPLICATES)
    tallies: list[Tally] = []
    with thread_pool(workers) as pool, Progress("Simulating") as progress:
        for number, cell in enumerate(cells):
            space = Space.of(
                [1] * (1 + cell.covariates), most_terms(max_terms, 0, cell.n * cell.trials, 1 + cell.covariates)
            )
            entered = contestants(methods, ["ebic"] * (cell.covariates >= cell.n * cell.trials))
            contest = Contest(partial(draw_scenario, cell, space), entered, effort=effort, seed=seed, scenario=number)
            contest.run(replicates, pool, lambda done: progress.reach((len(tallies) + done / replicates) / len(cells)))
            tallies.append(contest.tallies["all"])
    rates, ranking = (
        by_scenario(tally.rates() for tally in tallies),
        by_scenario(tally.rank(loss) for tally in tallies),
    )
    return Study(cells, replicates, int(seed), loss, rates, ranking, tuple(tallies))


def by_scenario(frames: Iterable[pd.DataFrame]) -> pd.DataFrame:
    """Stack frames under a first column that numbers them."""
    return pd.concat(dict(enumerate(frames)), names=["scenario"]).reset_index(level=0).reset_index(drop=True)
