"""The text of a `Stability`."""

from modelsel.averaging.averaged_text import coefficient_blocks, inclusion_blocks, interval_note
from modelsel.averaging.fields import StabilityFields
from modelsel.display.document import Account, Block, Heading, Note, Paragraph, counted, fixed, percent, table
from modelsel.selection import methods_text
from modelsel.selection.grouped import variance_blocks


def account(result: StabilityFields) -> Account:
    return result._account.extended(
        "Stability of the selection",
        f"Terms were chosen by {methods_text.cite(result.method)}, afresh on each of {_resamples(result)}, and the "
        f"estimates were averaged over them, with an absent term as zero (Breiman 1996). {interval_note(result)}",
    )


def _resamples(result: StabilityFields) -> str:
    return counted(result.replicates, "half sample" if result.sampling == "half" else "bootstrap sample")


def blocks(result: StabilityFields) -> list[Block]:
    method = result.selection._method_title
    verdict = (
        f"{method} chooses {result._term_sum(result.selection.terms)}, and makes the same choice on "
        f"{percent(result.repeated)} of {_resamples(result)}."
    )
    if len(result.table) == 1 and result.selection.estimator in ("ridge", "blended"):
        verdict = f"{method} drops no term. Its estimates are averaged over {_resamples(result)}."
    return [
        Paragraph(result._setting),
        *map(Note, result.notes),
        Paragraph(verdict, strong=True),
        *inclusion_blocks(result, "How often each term is chosen"),
        *coefficient_blocks(result, "Bagged coefficients", {}, "A term that is not chosen counts as zero."),
        *variance_blocks(result._components, result._grouped_model),
        Heading("The models chosen most often"),
        table(
            result.table,
            {"terms": lambda row: result._term_sum(row.terms), "frequency": lambda row: fixed(row.frequency, 3)},
        ),
    ]
