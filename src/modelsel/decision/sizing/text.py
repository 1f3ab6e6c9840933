"""The text and pictures of a `SampleSize`."""

from modelsel.decision.ranking_text import loss_text
from modelsel.decision.sizing.fields import SampleSizeFields
from modelsel.display.document import Account, Block, Note, Paragraph, counted, table
from modelsel.display.picture import Picture
from modelsel.display.plots import curves
from modelsel.selection.methods_text import cite


def pictures(result: SampleSizeFields) -> dict[str, Picture]:
    return {"loss": curves.learning(result.table, result.target, result.method)}


def account(result: SampleSizeFields) -> Account:
    runs = f"over {counted(result.replicates, 'replicate')} at each size tried. The loss was {result.loss}."
    return Account("Sample size", f"We simulated the expected loss (Karhunen 2025) of {cite(result.method)} {runs}")


def blocks(result: SampleSizeFields) -> list[Block]:
    least = result.table["loss"].min()
    columns = {
        "n": lambda row: f"{row.n:,}",
        "loss": lambda row: loss_text(row.loss, least),
        "se": lambda row: loss_text(row.loss_se, least),
    }
    if result.n is None:
        verdict = (
            f"{result.method} does not reach a loss of {result.target:g} with {result.table['n'].max():,} rows. "
            "If its loss is still falling, raise max_n; if not, no sample is large enough for this method."
        )
    else:
        limits = [f"over {result.lower:,}"] if result.lower else []
        limits += [f"at most {result.upper:,}"] if result.upper else []
        margin = f" Allowing for Monte Carlo error, it needs {' and '.join(limits)}." if limits else ""
        verdict = f"{result.method} needs about {result.n:,} rows for a loss below {result.target:g}.{margin}"
    return [
        Paragraph(f"{result.scenario}. Loss: {result.loss}."),
        Paragraph(verdict, strong=True),
        table(result.table, columns, labels=0),
        Note(f"Each size has {counted(result.replicates, 'replicate')}."),
    ]
