"""A ranking and its rates, in a table and in words."""

import pandas as pd

from modelsel.display.document import Block, Note, fixed, percent, sentence, table
from modelsel.errors import listing
from modelsel.selection.methods import find_method
from modelsel.simulation.tally import MOST_FAILURES

LEGEND = Note(
    "With effects, the method chose exactly the true terms (exact, sens1) or all of them (all true, sens2); "
    "it found this share of them, and this many false terms on average. With no effects, it chose some term "
    "(false alarm, 1 − spec). = marks a tie with the best."
)


def standings(ranking: pd.DataFrame, rates: pd.DataFrame, replicates: int) -> list[Block]:
    """One scenario's methods, best first, with notes on failures and unfinished searches."""
    rows = ranking.merge(rates, on="method", sort=False)
    columns = {
        "method": lambda row: row.method,
        "loss": lambda row: fixed(row.loss, 3),
        "se": lambda row: fixed(row.loss_se, 3),
        "gap": lambda row: (
            "" if row.Index == 0 else ("= " if row.tied else "") + fixed(row.gap, 3) if row.eligible else "fails"
        ),
        "exact": lambda row: percent(row.sens1),
        "all true": lambda row: percent(row.sens2),
        "found": lambda row: percent(row.found),
        "false terms": lambda row: fixed(row.false_terms, 2),
        "false alarm": lambda row: percent(1 - row.spec),
    }
    blocks: list[Block] = [table(rows, columns)]
    for row in rows[rows["failures"] > 0].itertuples():
        share = percent(row.failures / (2 * replicates))
        barred = "" if row.eligible else f" Failing on over {MOST_FAILURES:.0%}, it cannot win."
        blocks.append(Note(f"{row.method} failed, and so chose nothing, on {share} of the data sets.{barred}"))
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
        return "Every method fails too often to win."
    title = find_method(best["method"]).title
    tied = others["method"][others["tied"]]
    ties = f" Too close to tell from it: {listing(tied)}." if len(tied) else ""
    return f"{sentence(title)} has the least expected loss, {best['loss']:.3f}.{ties}"
