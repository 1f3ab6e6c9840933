"""Advice on one effect in words, tables and pictures: the effect, how sure it is, and the ways compared."""

import math
from dataclasses import replace
from typing import Any

import pandas as pd

from modelsel.decision.estimating.fields import EffectFields, Wording
from modelsel.decision.estimating.ways import DOUBLE, FIC, FULL, UNADJUSTED
from modelsel.display.document import (
    Account,
    Block,
    Bullets,
    Heading,
    Note,
    Paragraph,
    counted,
    fixed,
    percent,
    significant,
    table,
)
from modelsel.display.picture import Picture
from modelsel.display.plots import methods as method_plots
from modelsel.display.plots import terms as term_plots
from modelsel.errors import listing
from modelsel.selection import methods_text

_MOST_NAMED = 20  # terms
_WAYS = "The ways of choosing confounders compared"
_SOURCES = {DOUBLE: "Belloni et al. 2014", FIC: "Claeskens and Hjort 2008"}
_TRUTHS = (
    "The simulated effects are drawn from what your data allow. They include weak effects of the terms that predict "
    "the target, which selection tends to miss."
)


def blocks(advice: EffectFields) -> list[Block]:
    return [
        *advice.selection.setting_blocks(),
        Paragraph(_verdict(advice), strong=True),
        Bullets([*_coefficient(advice), _adjustment(advice), _interval(advice)]),
        Heading(_WAYS),
        Paragraph(_recommendation(advice)),
        *_ranking_blocks(advice),
        Heading("Assumptions"),
        Bullets(_assumptions(advice)),
    ]


def account(advice: EffectFields) -> Account:
    ways = listing([_cite(advice, name) for name in advice.ranking["method"]], most=40)
    methods = (
        f"These ways of choosing the confounders were ranked by the root mean squared error of the coefficient of "
        f"{advice.target}, on {counted(advice.replicates, 'response')} simulated on the same rows: {ways}. The true "
        "coefficients were drawn from a posterior that allows weak effects of the terms that predict the target. "
        f"The estimate is that of {_title(advice, advice.method)}. {_interval(advice)}"
    )
    extended = advice._wording.account.extended(f"The effect of {advice.target} on {advice._wording.response}", methods)
    return replace(extended, assumptions=_assumptions(advice), figures_before=_WAYS)


def pictures(advice: EffectFields) -> dict[str, Picture]:
    wording, row = advice._wording, advice.finding.iloc[0]
    effects = pd.concat([advice.finding[advice.estimates.columns].set_axis(["advised"]), advice.estimates])
    caption = (
        f"The lines are {100 * advice.level:g}% intervals. The first allows for the choice of confounders, and the "
        "others are each chosen model's own."
    )
    drawn = term_plots.comparisons(effects, wording.ratio or f"change in {wording.scale}", bool(wording.ratio), caption)
    ranking = advice.ranking.dropna(subset="loss")
    relative = ranking.assign(**{name: ranking[name] / ranking["loss"].iloc[0] for name in ("loss", "loss_se")})
    losses = method_plots.losses(relative)
    return {
        "finding": replace(drawn, title=f"The effect of {row['term']}, {row['comparison']}, by each way", leads=True),
        "ranking": replace(losses, caption=f"The loss is the mean squared error over the least. {losses.caption}"),
    }


def _verdict(advice: EffectFields) -> str:
    wording, row = advice._wording, advice.finding.iloc[0]
    estimate, lower, upper = (significant(row[name], 3) for name in ("estimate", "lower", "upper"))
    effect = f"the {wording.ratio}" if wording.ratio else f"the change in {wording.scale}"
    return (
        f"For {row['term']}, {row['comparison']}, {effect} is {estimate} "
        f"({100 * advice.level:g}% interval {lower} to {upper})."
    )


def _coefficient(advice: EffectFields) -> list[str]:
    """A sentence with the coefficient, unless the verdict has it."""
    if not advice._wording.ratio and advice._wording.step == 1:
        return []
    estimate, lower, upper = (significant(value, 3) for value in (advice.estimate, advice.lower, advice.upper))
    return [f"The coefficient of {advice.target} is {estimate} ({lower} to {upper})."]


def _adjustment(advice: EffectFields) -> str:
    chosen, candidates = len(advice.selection.terms) - len(advice.selection.forced), advice._wording.candidates
    if not advice.adjusted_for:
        return f"It is adjusted for none of the {advice._wording.candidate_terms}."
    names = listing(advice.adjusted_for, _MOST_NAMED)
    if chosen == candidates:
        return f"It is adjusted for all the other terms: {names}."
    forced = "the forced terms and " if len(advice.selection.forced) > 1 else ""
    return f"It is adjusted for {forced}{chosen:,} of the {advice._wording.candidate_terms}: {names}."


def _interval(advice: EffectFields) -> str:
    wording = advice._wording
    centred = "" if advice.method == advice.interval_from else ", lengthened to be centred on this estimate"
    if advice.interval_from == FULL:
        return f"The interval is the full model's{centred}, so it owes nothing to a choice of terms.{_fitting(wording)}"
    widened = ""
    if wording.widening >= 1.005:
        widened = f" It is also {percent(wording.widening - 1)} longer, so as to hold its level in the simulation."
    return f"The interval is that of double selection{centred}. It assumes that few terms have large effects.{widened}"


def _fitting(wording: Wording) -> str:
    """What is unusual in the full model's fit."""
    usual = wording.full_model.endswith("with all the terms.")
    return "" if usual else f" {wording.full_model}"


def _recommendation(advice: EffectFields) -> str:
    rows = advice.ranking.set_index("method")
    title, leader = _title(advice, advice.method), rows.index[0]
    if advice.method == leader:
        sentences = [f"Use {title}, which has the least error on data like yours."]
    else:
        sentences = [
            f"Use {title}. No other adjustment has much less error on data like yours, and this one does not drop "
            "a confounder for being weak."
        ]
    if advice.method != FULL and FULL in rows.index and rows.loc[FULL, "rmse"] > rows.loc[advice.method, "rmse"]:
        saving = 1 - rows["rmse"][advice.method] / rows["rmse"][FULL]
        sentences.append(f"Its error is {percent(saving)} below the full model's.")
    related = listing(advice.related, _MOST_NAMED // 2)
    term = advice.finding["term"].iloc[0]
    sentences.append(f"Terms that predict {term}: {related}." if related else f"No candidate clearly predicts {term}.")
    return " ".join(sentences)


def _ranking_blocks(advice: EffectFields) -> list[Block]:
    wording, rows = advice._wording, advice.ranking.join(advice.estimates, on="method")
    least = rows["rmse"].iloc[0]
    decimals = max(2 - math.floor(math.log10(least)), 0) if least > 0 else 3

    def with_error(value: float, se: float) -> str:
        return f"{fixed(value, decimals)} ± {fixed(se, decimals) or '?'}" if math.isfinite(value) else "–"

    def coverage(row: Any) -> str:
        return f"{row.coverage:.1%} ± {fixed(100 * row.coverage_se, 1) or '?'}" if math.isfinite(row.coverage) else "–"

    yardstick = "none (forced terms only)" if len(advice.selection.forced) > 1 else "none (unadjusted)"
    columns = {
        "way": lambda row: yardstick if row.method == UNADJUSTED else row.method,
        "terms": lambda row: f"{len(advice.choices[row.method]) - len(advice.selection.forced):,}",
        wording.ratio or "estimate": lambda row: significant(row.estimate, 3) or "fails",
        "bias": lambda row: with_error(row.bias, row.bias_se),
        "error": lambda row: with_error(row.rmse, row.rmse_se),
        "coverage": coverage,
    }
    scale = f", both in the log {wording.ratio}" if wording.ratio else ""
    legend = (
        f"On your data each way adjusts for this many candidate terms, and gives this {wording.ratio or 'estimate'}. "
        f"The rest is from {counted(advice.replicates, 'simulated table')} like yours, ± one Monte Carlo error: its "
        f"bias and its root mean squared error{scale}, and how often its model's own {100 * advice.level:g}% interval "
        "holds the true effect."
    )
    if not rows["eligible"][rows["method"] == UNADJUSTED].all():
        legend += " The unadjusted model is only a yardstick, and cannot win."
    failing = [f"{row.method} on {row.failures:,}" for row in rows.itertuples() if row.failures]
    notes = [legend, *wording.left_out]
    if failing:
        notes.append(f"Tables on which a way failed are left out of its figures: {listing(failing)}.")
    return [table(rows, columns), *map(Note, notes)]


def _assumptions(advice: EffectFields) -> tuple[str, ...]:
    term = advice.finding["term"].iloc[0]
    causal = (
        f"The effect is a cause only if the formula has every confounder, and no term that {term} itself affects. "
        "The data cannot show that: take such terms out."
    )
    found = [*advice._wording.account.assumptions, causal, _TRUTHS]
    if advice._wording.ratio in ("odds ratio", "hazard ratio"):
        found.append(
            f"The true {advice._wording.ratio} is the one given all the terms. Leaving out a term that predicts the "
            "response moves it towards 1 even without confounding, and that counts as bias."
        )
    if advice._wording.condensed:
        found.append("The simulation runs on condensed rows that carry the information of yours.")
    return tuple(found)


def _title(advice: EffectFields, way: str) -> str:
    return "the unadjusted model" if way == UNADJUSTED else advice._wording.titles[way]


def _cite(advice: EffectFields, way: str) -> str:
    title = _title(advice, way)
    return f"{title} ({_SOURCES[way]})" if way in _SOURCES else methods_text.cite(way, title)
