"""The tables of docs/conclusions.md, from the bundled study.

usage: python benchmarks/conclusions.py STORE    (simulates whatever the store lacks)
"""

import sys

import numpy as np
import pandas as pd

import modelsel as ms
from modelsel.selection.methods import STANDARD


def show(title, table):
    table = table.reset_index()
    print(f"\n{title}\n\n| {' | '.join(map(str, table.columns))} |\n{'|---' * len(table.columns)}|")
    for row in table.itertuples(index=False):
        print(f"| {' | '.join(f'{cell:.3f}' if isinstance(cell, float) else str(cell) for cell in row)} |")


if __name__ == "__main__":
    everything = ms.study("example:karhunen", store=sys.argv[1])
    runs = ms.Store(sys.argv[1]).study(methods=STANDARD)
    winners = runs.winners.merge(runs.grid)
    show("Wins", pd.crosstab(winners["method"], winners["under"]).reindex(STANDARD, fill_value=0))

    rankings = pd.concat({name: runs.rank(name) for name in runs.losses}, names=["under"]).reset_index(level=0)
    groups = {"bic, bicc or none": ["bic", "bicc", "none"], "aic or aicc": ["aic", "aicc"]}
    for title, methods in groups.items():
        own = (
            rankings[rankings["method"].isin(methods)].groupby(["under", "scenario"]).agg({"tied": "any", "gap": "min"})
        )
        show(title, own.groupby("under").agg(best_or_tied=("tied", "sum"), worst_regret=("gap", "max")))
    beaten = winners[winners["under"].str.endswith("cautious") & ~winners["method"].isin(groups["bic, bicc or none"])]
    show("Where the cautious do better otherwise", beaten.drop(columns=["loss_se"]).set_index("scenario"))
    show("Where AIC or AICc wins", winners[winners["method"].isin(groups["aic or aicc"])].set_index("scenario"))
    show("Mean loss", rankings.pivot_table("loss", "method", "under").reindex(STANDARD))

    for loss, name in [("identify", "calibrated"), ("identify-cautious", "calibrated:identify-cautious")]:
        ranking = everything.rank(loss)
        nine = ranking[ranking["method"].isin(STANDARD[:-1])].groupby("scenario").first()
        own = ranking[ranking["method"] == name].set_index("scenario")
        excess = (own["loss"] - 1.02 * nine["loss"]) / np.hypot(own["loss_se"], nine["loss_se"]).clip(lower=1e-9)
        share = (own["loss"] / nine["loss"])[nine["loss"] > 0]
        print(f"\n{name}: median share {share.median():.2f}; above 1.02 in {(excess > 0).sum()} scenarios")
        show(
            "Worst",
            pd.DataFrame({"own": own["loss"], "nine": nine["loss"], "errors above 1.02": excess}).nlargest(
                5, "errors above 1.02"
            ),
        )
