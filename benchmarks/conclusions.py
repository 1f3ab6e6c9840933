"""The tables of docs/conclusions.md, from the bundled study.

usage: python benchmarks/conclusions.py STORE    (simulates whatever the store lacks)
"""

import sys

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
    cautious = winners[winners["under"] == "identify-cautious"]
    show("Wins under identify-cautious", pd.crosstab([cautious["family"], cautious["n"]], cautious["method"]))
    others = ms.Store(sys.argv[1]).study(methods=[name for name in STANDARD if name != "lasso-1se"]).winners
    show("Wins without lasso-1se", pd.crosstab(others["method"], others["under"]))
    show("Mean loss", rankings.pivot_table("loss", "method", "under").reindex(STANDARD))

    for loss, name in [("identify", "calibrated"), ("identify-cautious", "calibrated:identify-cautious")]:
        ranking = everything.rank(loss)
        nine = ranking[ranking["method"].isin(STANDARD[:-1])].groupby("scenario").first()
        own = ranking[ranking["method"] == name].set_index("scenario")
        share, above = (own["loss"] / nine["loss"])[nine["loss"] > 0], (own["loss"] > 1.02 * nine["loss"]).sum()
        print(
            f"\n{name}: median share {share.median():.2f}, greatest {share.max():.2f}; above 1.02 in {above} scenarios"
        )
