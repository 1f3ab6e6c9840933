"""The pictures and the methods sentences that `advise` and `study` share."""

from collections.abc import Mapping
from dataclasses import replace

import pandas as pd

from modelsel.decision.maps import can_map, decision_map
from modelsel.display.document import counted
from modelsel.display.picture import Picture
from modelsel.display.plots import methods
from modelsel.selection.methods_text import cite_all
from modelsel.simulation.loss import AnyLoss
from modelsel.simulation.summary import MonteCarloSummary


def ranking_pictures(
    ranking: pd.DataFrame, rates: pd.DataFrame, loss: AnyLoss, summaries: Mapping[int, MonteCarloSummary]
) -> dict[str, Picture]:
    """Each has a variant for every scenario. The map is by default the first scenario's."""

    def map_of(rows: pd.DataFrame) -> Picture:
        number = rows["scenario"].iloc[0]
        picture = decision_map(summaries[number], loss, "").picture()
        return replace(picture, title=f"{picture.title}, scenario {number}") if len(summaries) > 1 else picture

    pictures = {
        "loss": methods.by_scenario(methods.losses, ranking),
        "rates": methods.by_scenario(methods.sensitivity, rates),
    }
    if can_map(loss) and all(summary.eligible.any() for summary in summaries.values()):
        pictures["map"] = methods.by_scenario(map_of, rates)
    return pictures


def ranking_methods(ranking: pd.DataFrame, replicates: int, loss: AnyLoss, where: str) -> str:
    return (
        f"We compared selection methods by expected loss (Karhunen 2025), over {counted(replicates, 'replicate')} "
        f"{where}, each with one response that had true effects and one that had none. The loss was {loss}. "
        f"The methods were {cite_all(ranking['method'])}."
    )
