"""The text and pictures of a `Selection`."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from modelsel.display.document import (
    Block,
    Heading,
    Note,
    Paragraph,
    fixed,
    percent,
    significant,
    table,
)
from modelsel.display.picture import Picture
from modelsel.display.plots.terms import model_map
from modelsel.selection.fields import SelectionFields
from modelsel.selection.grouped import variance_blocks

_LARGEST_SHOWN = 20  # of many shrunken coefficients


def pictures(result: SelectionFields, predict: Callable[[Any], pd.DataFrame]) -> dict[str, Picture]:
    along = result._path.pictures(result.method) if result._path else {}
    models = {"models": model_map(result.table, result.forced)} if len(result.table) > 1 else {}
    reason = "they would ignore the selection" if _refitted(result) else "the estimates are biased by design"
    caution = f"There are no intervals, since {reason}."
    return along | models | result._effects.pictures(result.coefficients, predict, result.terms, caution)


def blocks(result: SelectionFields) -> list[Block]:
    shapes = result._effects.shapes.model_blocks(result.terms, result.coefficients["estimate"])
    return [
        *setting_blocks(result),
        *choice_blocks(result),
        *shapes,
        result._apparent.note(),
        *_inclusion_blocks(result),
        *_table_blocks(result),
    ]


def setting_blocks(result: SelectionFields) -> list[Block]:
    """The model and the data, and what the reader should know of them."""
    return [Paragraph(result._setting), *map(Note, result.notes)]


def margin_blocks(result: SelectionFields) -> list[Paragraph]:
    """One sentence on how clearly the chosen model won."""
    if len(result.table) < 2:
        return []
    best, second = result.table.iloc[0], result.table.iloc[1]
    share = "" if pd.isna(best["weight"]) else f"This model has {percent(best['weight'])} of the weight of all models. "
    if result.inclusion is not None:
        return [Paragraph(f"{share}The most probable other model is {result._term_sum(second['terms'])}.")]
    worse = f"whose score is worse by {_show(result, second['delta'])}"
    return [Paragraph(f"{share}The next best is {result._term_sum(second['terms'])}, {worse}.")]


def choice_blocks(result: SelectionFields) -> list[Block]:
    """The verdict and the coefficients."""
    if not _refitted(result):
        return [Paragraph(result._verdict, strong=True), *_shrunken_blocks(result)]
    columns = {
        "": lambda row: row.Index,
        "estimate": lambda row: significant(row.estimate) or "aliased",
        "se": lambda row: significant(row.se),
    }
    if "df" in result.coefficients:
        columns["df"] = lambda row: fixed(row.df, 1)
    ratio, names = result._ratios[0], [name for name in result._ratios[1] if not result._effects.shapes.bends(name)]
    if names:
        columns[ratio] = lambda row: significant(math.exp(min(row.estimate, 700))) if row.Index in names else ""
    if "fmi" in result.coefficients:
        columns["information lost"] = lambda row: fixed(row.fmi, 2)
    caution = result._spread
    if result.estimator == "Firth":
        caution += "These are Firth's penalised estimates, since the maximum-likelihood ones are infinite. "
    if len(result.terms) > len(result.forced):
        caution += "The standard errors ignore the selection, so tests and intervals made from them would mislead."
    shown: list[Block] = [Paragraph(result._verdict, strong=True)]
    if len(result.coefficients):
        shown.append(table(result.coefficients, columns))
    if caution:
        shown.append(Note(caution.strip()))
    return shown + variance_blocks(result._components)


def _refitted(result: SelectionFields) -> bool:
    return result.estimator in ("maximum likelihood", "Firth")


def _shrunken_blocks(result: SelectionFields) -> list[Block]:
    shown, text = result.coefficients, result._spread
    text += f"These are the {result.estimator} estimates, which have no standard errors."
    if result.path is not None and result.method != "boosting":
        text += f" Cross-validation chose a penalty of {significant(result.penalty, 3)}."
    if not math.isnan(result.gamma):
        text += f" The estimates keep {percent(result.gamma)} of the lasso's shrinkage."
    if len(shown) > 2 * _LARGEST_SHOWN:
        baseline = len(shown) - len(result._effects.deviations)
        sizes = shown["estimate"].iloc[baseline:].abs() * list(result._effects.deviations.values())
        text += (
            f" Only the {_LARGEST_SHOWN} largest of {len(sizes):,}, per standard deviation of their columns, are "
            "shown here."
        )
        shown = shown.iloc[
            [*range(baseline), *(baseline + np.argsort(-sizes.to_numpy(), kind="stable")[:_LARGEST_SHOWN])]
        ]
    return [
        table(shown, {"": lambda row: row.Index, "estimate": lambda row: significant(row.estimate)}),
        Note(text),
    ]


def _inclusion_blocks(result: SelectionFields) -> list[Block]:
    if result.inclusion is None or len(result.inclusion) == len(result.forced):
        return []
    shown = result.inclusion.drop(list(result.forced)).nlargest(
        max(_LARGEST_SHOWN, len(result.terms) * _refitted(result))
    )
    columns = {"term": lambda row: row.Index, "probability": lambda row: fixed(row.inclusion, 2)}
    return [
        Heading("The probability that each of the likeliest terms has an effect"),
        table(shown.to_frame(), columns),
    ]


def _show(result: SelectionFields, score: float) -> str:
    return significant(score, 5) if result.method in ("loo", "cv") else fixed(score, 2)


def _table_blocks(result: SelectionFields) -> list[Block]:
    if len(result.table) < 2:
        return []
    columns = {
        "terms": lambda row: result._term_sum(row.terms),
        "k": lambda row: str(row.k),
        "loglik": lambda row: fixed(row.loglik, 2),
        result.method: lambda row: _show(result, row.score),
        "delta": lambda row: _show(result, row.delta),
    }
    if result.table["weight"].notna().any():
        columns["weight"] = lambda row: fixed(row.weight, 3)
    if result.inclusion is not None:
        del columns[result.method]
        return [Heading("The chosen model, and the most probable others"), table(result.table, columns)]
    return [
        Heading("The best models" if result.exact else "The best models found"),
        table(result.table, columns),
    ]
