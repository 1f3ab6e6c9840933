"""The pictures and the methods sentences that `advise` and `study` share."""

import numpy as np
import pandas as pd

from modelsel.display.document import counted
from modelsel.display.picture import Picture
from modelsel.display.plots import methods
from modelsel.selection.accounts import cite_all
from modelsel.simulation.loss import Loss


def contest_pictures(ranking: pd.DataFrame, rates: pd.DataFrame, loss: Loss) -> dict[str, Picture]:
    """Each has a variant for every scenario."""
    pictures = {
        "loss": methods.by_scenario(methods.losses, ranking),
        "rates": methods.by_scenario(methods.sensitivity, rates),
    }
    eligible = rates.merge(ranking[ranking["eligible"]][["scenario", "method"]])
    if loss.miss and len(eligible):
        pictures["map"] = methods.by_scenario(lambda part: _decision_map(part, loss), eligible)
    return pictures


def _decision_map(rates: pd.DataFrame, loss: Loss) -> Picture:
    mean = rates.groupby("method", sort=False)[["sens1", "sens2", "spec"]].mean()
    columns = mean.to_numpy().T
    rows = [
        (prior, cost, mean.index[np.argmin(Loss(prior, 1, cost, loss.clutter / loss.miss).expected(*columns))])
        for prior in np.linspace(0, 1, 61)
        for cost in np.geomspace(0.1, 20, 61)
    ]
    grid = pd.DataFrame(rows, columns=["prior", "false_alarm", "method"])
    return methods.decision_map(grid, (loss.prior, loss.false_alarm / loss.miss))


def contest_methods(ranking: pd.DataFrame, replicates: int, loss: Loss, where: str) -> str:
    return (
        f"We compared selection methods by expected loss (Karhunen 2025), over {counted(replicates, 'replicate')} "
        f"{where}, each with one response that had true effects and one that had none. The loss was {loss}. "
        f"The methods were {cite_all(ranking['method'])}."
    )
