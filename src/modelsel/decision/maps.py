"""Decision maps: the best method over all priors and costs, from one simulation.

Up to a factor, a method's loss is A + caution·B. A is its loss with effects, in misses; B is its rate of false alarms;
and caution = (1 − prior)·false_alarm / (prior·miss). So the winners lie on the lower envelope of straight lines.
"""

import math
from dataclasses import dataclass
from typing import TypeGuard

import numpy as np
import pandas as pd

from modelsel.display.document import Account, Block, Heading, Note, Paragraph, significant, table
from modelsel.display.picture import Picture
from modelsel.display.plots import methods
from modelsel.display.result import Result
from modelsel.errors import DataError, OptionError
from modelsel.simulation.loss import AnyLoss, Loss
from modelsel.simulation.tally import Tally

_PRIORS, _COSTS = np.linspace(0.005, 0.995, 100), np.geomspace(0.1, 20, 81)


@dataclass(frozen=True, eq=False, repr=False)
class DecisionMap(Result):
    """The best method at each prior and cost.

    Attributes
    ----------
    loss : Loss
        The user's own point on the map.
    break_even : pandas.DataFrame
        For each cost of clutter, as a share of a miss, the winners from bold to cautious. Each wins up to its
        `caution`, which has the error `caution_se`: that is up to this `false_alarm` at the user's prior, or down to
        this `prior` at the user's costs.
    grid : pandas.DataFrame
        The winning method at each prior and cost of a false alarm, in misses, with the user's clutter.
    """

    loss: Loss
    break_even: pd.DataFrame
    grid: pd.DataFrame
    _title: str

    def pictures(self) -> dict[str, Picture]:
        return {"map": methods.decision_map(self.grid, (self.loss.prior, self.loss.false_alarm / self.loss.miss))}

    def account(self) -> Account:
        return Account(
            "Decision map", "We found the method of least expected loss (Karhunen 2025) at each prior and cost."
        )

    def blocks(self) -> list[Block]:
        def limit(value: float, caution: float) -> str:
            return significant(value, 3) if math.isfinite(caution) else ""

        columns = {
            "clutter": lambda row: f"{row.clutter:g}",
            "the best is": lambda row: row.method,
            "up to caution": lambda row: limit(row.caution, row.caution) or "any",
            "se": lambda row: significant(row.caution_se, 2),
            "false alarm up to": lambda row: limit(row.false_alarm, row.caution),
            "or prior down to": lambda row: limit(row.prior, row.caution),
        }
        return [
            Paragraph(f"{self._title}. Loss: {self.loss}."),
            Heading("Where the winner changes"),
            table(self.break_even, columns, labels=2),
            Note(
                "Caution is (1 − prior)·false alarm / (prior·miss), and clutter is in misses. The last two columns "
                "each change one number of your loss, and keep the others. A calibrated method keeps its tuning."
            ),
        ]


def can_map(loss: AnyLoss) -> TypeGuard[Loss]:
    return isinstance(loss, Loss) and loss.miss > 0 and 0 < loss.prior < 1


def decision_map(tally: Tally, loss: AnyLoss, title: str) -> DecisionMap:
    if not can_map(loss):
        raise OptionError(
            f"A decision map needs a loss such as 'identify', with miss > 0 and 0 < prior < 1, unlike {loss}."
        )
    if not tally.eligible.any():
        raise DataError("Every method fails too often to win.")
    own = loss.clutter / loss.miss
    edges = pd.concat([_envelope(tally, clutter) for clutter in sorted({0.0, 0.5, 1.0, own})], ignore_index=True)
    edges["false_alarm"] = edges["caution"] * loss.miss * loss.prior / (1 - loss.prior)
    edges["prior"] = loss.false_alarm / (loss.false_alarm + edges["caution"] * loss.miss)

    prior, cost = (axis.ravel() for axis in np.meshgrid(_PRIORS, _COSTS))
    line = edges[edges["clutter"] == own]
    winners = line["method"].to_numpy()[np.searchsorted(line["caution"], (1 - prior) * cost / prior)]
    return DecisionMap(loss, edges, pd.DataFrame({"prior": prior, "false_alarm": cost, "method": winners}), title)


def _envelope(tally: Tally, clutter: float) -> pd.DataFrame:
    """The winners as caution rises from 0, each with the caution at which the next takes over."""
    with_effects, alarms = (tally.expected(part)[0].round(12) for part in (Loss(1, 1, 0, clutter), Loss(0, 0, 1, 0)))
    rivals, rows = np.flatnonzero(tally.eligible), []
    best = rivals[np.lexsort((alarms[rivals], with_effects[rivals]))[0]]
    while len(rivals := rivals[alarms[rivals] < alarms[best]]):
        crossings = (with_effects[rivals] - with_effects[best]) / (alarms[best] - alarms[rivals])
        place = np.lexsort((alarms[rivals], crossings.round(10)))[0]
        caution, after = crossings[place], rivals[place]
        # The delta method: the error of the gap between the two losses, over the rate at which that gap closes.
        spread = tally.expected(Loss(0.5, 2, 2 * caution, 2 * clutter))[1]
        variance = spread[best, best] + spread[after, after] - 2 * spread[best, after]
        rows.append(
            (clutter, tally.methods[best], caution, math.sqrt(max(variance, 0)) / (alarms[best] - alarms[after]))
        )
        best = after
    rows.append((clutter, tally.methods[best], math.inf, math.nan))
    return pd.DataFrame(rows, columns=["clutter", "method", "caution", "caution_se"])
