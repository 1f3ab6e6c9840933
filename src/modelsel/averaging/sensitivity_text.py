"""The text and picture of a `PriorComparison`."""

from dataclasses import replace

from modelsel.averaging.fields import PriorComparisonFields
from modelsel.display.document import Account, Block, Note, Paragraph, Table, fixed
from modelsel.display.picture import Picture
from modelsel.display.plots.terms import inclusion_by_prior
from modelsel.errors import listing


def pictures(result: PriorComparisonFields) -> dict[str, Picture]:
    return {"inclusion": inclusion_by_prior(result.inclusion)}


def account(result: PriorComparisonFields) -> Account:
    above = result.inclusion > 0.5
    always, sometimes = above.index[above.all(axis=1)], above.index[above.any(axis=1) & ~above.all(axis=1)]
    verdict = (
        f"More likely in than out under every prior: {listing(always, most=20) or 'no term'}. "
        f"Under some priors only: {listing(sometimes, most=20) or 'no term'}."
    )
    return replace(result._account, verdict=verdict)


def blocks(result: PriorComparisonFields) -> list[Block]:
    ordered = result.inclusion.loc[result.inclusion.mean(axis=1).sort_values(ascending=False, kind="stable").index]
    rows = [[name, *(fixed(value, 3) for value in values)] for name, *values in ordered.itertuples()]
    rows.append(["mean number of terms", *(fixed(size, 1) for size in result.size)])
    return [Paragraph(result._setting), *map(Note, result.notes), Table(["inclusion", *result.inclusion.columns], rows)]
