"""A ranking and its rates, in a table and in words."""

import math
from collections.abc import Mapping
from typing import Any

import pandas as pd

from modelsel.display.document import Block, Note, fixed, percent, sentence, significant, table
from modelsel.errors import listing
from modelsel.selection.methods import METHODS
from modelsel.simulation.loss import AnyLoss, EstimationLoss
from modelsel.simulation.summary import MOST_FAILURES, is_floor

_RATES = Note(
    "With effects, the method chose exactly the true terms (exact, sens1) or all of them (all true, sens2); "
    "it found this share of them, and this many false terms, which were this share of all it chose (FDR). "
    "With no effects, it chose some term (false alarm, 1 − spec). = marks a tie with the best."
)


def legend(loss: AnyLoss) -> Note:
    if isinstance(loss, EstimationLoss):
        return Note("The loss is the target's mean squared error. = marks a tie with the best, paired by replicate.")
    return _RATES


def by_scenario(frames: Mapping[int, pd.DataFrame]) -> pd.DataFrame:
    """Stack frames under a first column that numbers them."""
    return pd.concat(frames, names=["scenario"]).reset_index(level=0).reset_index(drop=True)


def loss_text(value: float, least: float, decimals: int = 3) -> str:
    """With more decimals if the least loss is small."""
    if value > 1e6:
        return significant(value, 2)
    return fixed(value, max(decimals, min(1 - math.floor(math.log10(least)), 8)) if least > 0 else decimals)


def ranking_blocks(
    ranking: pd.DataFrame, rates: pd.DataFrame, loss: AnyLoss, replicates: int, causes: Mapping[str, str]
) -> list[Block]:
    """One scenario's methods, best first, with notes on failures and unfinished searches."""
    rows = ranking.merge(rates, on="method", sort=False)
    least = rows["loss"].iloc[0]

    def gap(row: Any) -> str:
        if not (row.eligible or is_floor(row.method)):
            return "fails"
        if row.Index == 0:
            return ""
        return f"= {loss_text(row.gap, least)}" if row.tied else loss_text(row.gap, least)

    columns = {
        "method": lambda row: row.method,
        "loss": lambda row: loss_text(row.loss, least),
        "se": lambda row: loss_text(row.loss_se, least),
        "gap": gap,
        "exact": lambda row: percent(row.sens1),
        "all true": lambda row: percent(row.sens2),
        "found": lambda row: percent(row.found),
        "false terms": lambda row: fixed(row.false_terms, 2),
        "FDR": lambda row: percent(row.fdr),
        "false alarm": lambda row: percent(1 - row.spec),
    }
    if isinstance(loss, EstimationLoss):
        columns = dict(list(columns.items())[:4]) | {"bias": lambda row: loss_text(row.bias, least**0.5)}
    return [table(rows, columns), *troubles(rows, replicates, causes)]


def troubles(rows: pd.DataFrame, replicates: int, causes: Mapping[str, str]) -> list[Block]:
    """Notes on failures and unfinished searches, from a ranking merged with its rates."""
    blocks: list[Block] = []
    for row in rows[rows["failures"] > 0].itertuples():
        share = percent(row.failures / (2 * replicates))
        cause = f": {causes[row.method]}" if row.method in causes else ""
        barred = "" if row.eligible else f" Failing on over {MOST_FAILURES:.0%}, it cannot win."
        blocks.append(Note(f"{row.method} failed, and so chose nothing, on {share} of the data sets{cause}.{barred}"))
    if rows["method"].map(is_floor).any():
        blocks.append(
            Note("The floor is the best possible rule for one who knows the number and sizes of the effects.")
        )
    if unproved := rows["unproved"].max():
        blocks.append(
            Note(
                f"On {percent(unproved / (2 * replicates))} of the data sets the criteria's search reached its budget, "
                "and the best models found were used. effort raises the budget."
            )
        )
    return blocks


def leader_sentence(ranking: pd.DataFrame) -> str:
    """Which method has the least loss, and which others tie with it."""
    best, others = ranking.iloc[0], ranking.iloc[1:]
    if not best["eligible"]:
        return "No method can win: each is the floor, or fails too often."
    title = METHODS[best["method"]].title if best["method"] in METHODS else best["method"]
    tied = others["method"][others["tied"]]
    ties = f" Too close to tell from it: {listing(tied)}." if len(tied) else ""
    return f"{sentence(title)} has the least expected loss, {loss_text(best['loss'], best['loss'])}.{ties}"
