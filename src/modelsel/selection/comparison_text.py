"""The text and pictures of a `Comparison`."""

from modelsel.display.document import Account, Block, Note, Paragraph, counted, fixed, significant, table
from modelsel.display.picture import Picture
from modelsel.display.plots.models import bars
from modelsel.selection import methods_text
from modelsel.selection.fields import ComparisonFields


def pictures(result: ComparisonFields) -> dict[str, Picture]:
    table = result.table.set_index("model")
    gaps = {"delta": bars(table["delta"], f"{result.method} above the best", "Shorter is better.")}
    if table["weight"].isna().all():
        return gaps
    caption = "The dark bars are the fewest models that hold 95% of the weight."
    return {"weights": bars(table["weight"], "Weight", caption, dark=table["confidence_set"])} | gaps


def account(result: ComparisonFields) -> Account:
    rows = "" if result._dropped is None else f" {methods_text.rows_used(result.n, result._dropped, result._unit)}"
    methods = f"We ranked {counted(len(result.table), 'model')} of the same rows by {methods_text.cite(result.method)}."
    if result._grouped:
        methods += (
            " Random effects were normally distributed, and each variance and correlation counted in k. Likelihoods "
            "outside the Gaussian family took Laplace's approximation (Bates et al. 2015)."
        )
    if result._grouped and result.method == "caic":
        methods += " That criterion favours larger random structures (Greven and Kneib 2010)."
    assumptions = [
        methods_text.INDEPENDENCE_IN_GROUPS if result._grouped else methods_text.INDEPENDENCE,
        "The ranking is relative: the best candidate may still fit badly.",
    ]
    if result._dropped:
        assumptions.append(methods_text.COMPLETE_ROWS)
    if result.table["weight"].notna().any():
        methods += " Weights are over these candidates only (Burnham and Anderson 2002)."
    return Account("Model comparison", methods + rows, tuple(assumptions))


def blocks(result: ComparisonFields) -> list[Block]:
    weighted = result.table["weight"].notna().any()
    show = (lambda value: fixed(value, 2)) if weighted else significant
    columns = {
        "model": lambda row: row.model,
        "k": lambda row: f"{round(row.k, 2):g}",
        "loglik": lambda row: fixed(row.loglik, 2),
        result.method: lambda row: show(row.score),
        "delta": lambda row: show(row.delta),
    }
    if weighted:
        columns["weight"] = lambda row: fixed(row.weight, 3)
        columns["evidence ratio"] = lambda row: significant(row.evidence_ratio, 3)
        columns["95% set"] = lambda row: "in" if row.confidence_set else ""
    idle = [
        Note(f"{row.model} is close only because it adds one idle parameter to {row.idle}.")
        for row in result.table[result.table["idle"] != ""].itertuples()
    ]
    size = f"{counted(len(result.table), 'model')} of {counted(result.n, result._unit)}"
    heading = f"{size}. The best is {result.table['model'][0]}"
    return [Paragraph(heading, strong=True), *map(Note, result.notes), table(result.table, columns), *idle]
