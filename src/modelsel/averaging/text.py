"""The text of an `Average`."""

import pandas as pd

from modelsel.averaging.averaged_text import coefficient_blocks, inclusion_blocks, interval_note
from modelsel.averaging.fields import AverageFields
from modelsel.display.document import (
    Account,
    Block,
    Heading,
    Note,
    Paragraph,
    counted,
    fixed,
    percent,
    significant,
    table,
)
from modelsel.selection.grouped import variance_blocks
from modelsel.selection.methods_text import POSTERIOR, cite
from modelsel.selection.posterior.methods import BAYES


def account(result: AverageFields) -> Account:
    how = {
        "exhaustive": "Every model was weighed." if result.exact else "Every model whose fit converged was weighed.",
        "mcmc": "The models were sampled by Markov chain Monte Carlo, and the largest Monte Carlo error of an "
        f"inclusion probability was {result.inclusion_se.max():.4f}.",
    }.get(result.search, "The weights are those whose cross-validated predictions have the least deviance.")
    errors = "" if result.interval == "credible" else " (Burnham and Anderson 2002)"
    if result.by == BAYES:
        how = f"{POSTERIOR} {how}"
    if result._default:
        how = f"{result._default} {how}"
    if result.separated_weight > 0:
        how += " Separated models entered with penalised estimates (Firth 1993)."
    return result._account.extended(
        "Model averaging",
        f"To allow for model uncertainty (Wit et al. 2012) we averaged by {cite(result.by, result._title)}. {how}"
        f" An absent term counted as zero, and standard errors include the variation between "
        f"models{errors}. {interval_note(result)} The median-probability model has the terms whose inclusion "
        "probability is above one half (Barbieri and Berger 2004).",
        "Weights and inclusion probabilities are relative to these models, and to the prior or criterion.",
    )


def blocks(result: AverageFields) -> list[Block]:
    more = {
        "if in": lambda row: significant(row.conditional_estimate, 3),
        "se if in": lambda row: significant(row.conditional_se, 3),
    }
    if "positive" in result.coefficients:
        more["positive if in"] = lambda row: fixed(row.positive, 2)
    columns = {
        "terms": lambda row: result._term_sum(row.terms),
        "k": lambda row: str(row.k),
        "loglik": lambda row: fixed(row.loglik, 2),
    }
    if result.table["score"].notna().any():
        columns["score" if result.interval == "credible" else result.by] = lambda row: fixed(row.score, 2)
    if result.table["delta"].notna().any():
        columns["delta"] = lambda row: fixed(row.delta, 2)
    if result.table["weight"].notna().any():
        columns["weight"] = lambda row: fixed(row.weight, 3)
    meaning = "The average counts an absent term as zero; the conditional one (if in) is over the models with it."
    return [
        Paragraph(result._setting),
        *map(Note, result.notes),
        Paragraph(_verdict(result), strong=True),
        *inclusion_blocks(result, "Inclusion probabilities"),
        *coefficient_blocks(result, "Averaged coefficients", more, meaning),
        *variance_blocks(result._components, result._grouped_model),
        Heading("The best models" if result.exact else "The best models found"),
        table(result.table, columns),
    ]


def _verdict(result: AverageFields) -> str:
    space, best = _space_size(result.models), result.table["weight"][0]
    share = "" if pd.isna(best) else f" The best has {percent(best)} of the weight"
    if result.confidence_set is not None:
        share += f", and it takes {len(result.confidence_set):,} to reach 95%"
    return (
        f"Averaged {'exactly ' if result.exact else ''}over {space} by {result._title}.{share}{'.' if share else ''} "
        f"The median-probability model is {result._term_sum(result.median_model)}."
    )


def _space_size(models: int | None) -> str:
    if models is None:
        return "the models"
    return counted(models, "model") if models < 10**15 else f"10^{len(str(models)) - 1} models or more"
