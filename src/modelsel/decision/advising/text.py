"""An advice in words, tables and pictures: the finding, how sure it is, the methods, and the assumptions."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import pandas as pd

from modelsel.checking import pictures as check_pictures
from modelsel.checking.checker import Checks
from modelsel.checking.text import passed_sentences, with_failures
from modelsel.decision.advising import caveats
from modelsel.decision.advising.fields import AdviceFields
from modelsel.decision.advising.phrases import about, costs_sentence, joined
from modelsel.decision.pictures import ranking_methods, ranking_pictures
from modelsel.decision.ranking_text import leader_sentence, loss_text, troubles
from modelsel.display.document import (
    Account,
    Block,
    Bullets,
    Heading,
    Note,
    Paragraph,
    Table,
    counted,
    fixed,
    percent,
    probability_text,
    significant,
    table,
)
from modelsel.display.picture import Picture
from modelsel.display.plots import terms as plots
from modelsel.errors import listing
from modelsel.models.contrasts import CURVE
from modelsel.selection import methods_text
from modelsel.selection.methods import BLEND
from modelsel.selection.posterior.methods import BAYES
from modelsel.selection.posterior.reporting import prior_of, threshold
from modelsel.simulation.loss import PredictionLoss, TermLoss
from modelsel.simulation.own_rows import GROUPS

_MOST_LEVELS = 12  # of one term, in print
_MOST_NAMED = 6
_MANY_ROWS, _UNLIKELY = 16, 0.1  # Past this many rows, a term this unlikely is not printed.
_FREQUENT_ALARMS = 0.1
_PREDICTORS = {
    BLEND: ", a mixture of ridge, the lasso and a Bayesian model average",
    BAYES: ", the Bayesian model average",
}
_METHODS = "The methods compared"


def blocks(advice: AdviceFields) -> list[Block]:
    tuning = advice.tuning.sentence() if advice.tuning else ""
    setting = [block for block in advice.selection.setting_blocks() if block != Note(tuning)]
    shown: list[Block] = [
        *setting,
        *map(Note, advice.notes),
        Paragraph(_verdict(advice), strong=True),
        *_finding_blocks(advice),
        *advice.selection._effects.shapes.inclusion_blocks(
            advice.inclusion, advice.selection.coefficients["estimate"], "probability"
        ),
        *_sureness_blocks(advice),
        *_method_blocks(advice),
        *([Note(tuning)] if tuning else []),
        *_sensitivity_blocks(advice),
        Heading("Assumptions"),
        Bullets(_assumptions(advice)),
    ]
    return with_failures(shown, _checks(advice))


def account(advice: AdviceFields) -> Account:
    finding = advice._finding
    where = "on the same rows, with planted effects" if advice.blind else "on the same rows, drawn from that posterior"
    how = "were those of the method of least loss"
    if advice.method == BAYES:
        how = "were those of least posterior expected loss (Barbieri and Berger 2004)"
        if any(_stands_for_group(advice, term) for term in advice.selection.terms):
            how += ", and the likeliest of each group of correlated terms that surely held an effect"
    chosen = f"The reported terms {how}."
    if isinstance(advice.loss, PredictionLoss):
        title = "a Bayesian model average" if advice.method == BAYES else None
        chosen = f"Predictions come from {methods_text.cite(advice.method, title)}."
    methods = (
        f"{methods_text.POSTERIOR} {ranking_methods(advice.ranking, advice.replicates, advice.loss, where)} {chosen} "
        f"{finding.source}"
    )
    extended = advice._account.extended(f"Which terms matter for {finding.response}", methods)
    return replace(extended, assumptions=_assumptions(advice), figures_before=_METHODS)


def pictures(advice: AdviceFields) -> dict[str, Picture]:
    """The ranking is the default. A picture of the chosen model is left out if it would be empty."""
    finding, selection = advice._finding, advice.runner_up or advice.selection
    rows = finding.table[(finding.table["comparison"] != CURVE) & finding.table["estimate"].notna()]
    effects = rows.set_axis(rows["term"] + ", " + rows["comparison"])[["estimate", "lower", "upper"]]
    found = ranking_pictures(advice.ranking, advice.rates, advice.loss, {0: advice._summary})
    shown = advice.inclusion[finding.table["term"].unique()]
    measure = "Probability of an effect"
    found["inclusion"] = replace(plots.inclusion(shown, advice.inclusion_se, selection.forced, measure), leads=True)
    if len(effects):
        caption = f"{finding.source} The lines are {100 * advice.level:g}% intervals."
        found["finding"] = replace(plots.comparisons(effects, finding.measure, finding.ratios, caption), leads=True)
    return found | (selection.pictures() if selection.terms else {}) | check_pictures.pictures(_checks(advice))


def _verdict(advice: AdviceFields) -> str:
    response, candidates = advice._finding.response, advice._finding.candidate_terms
    if isinstance(advice.loss, PredictionLoss):
        what = _PREDICTORS.get(advice.method, "")
        if not caveats.knows_least_error(_checks(advice)):
            return f"To predict {response}, use {advice.method}{what}."
        loss = _row(advice)["loss"]
        error = f"{_excess(advice, loss)} above" if 2 * loss < advice._noise else "far above"
        return (
            f"To predict {response}, use {advice.method}{what}. On new rows like yours, its error is expected to be "
            f"{error} the least possible."
        )
    reported = [
        term for term in advice.inclusion.sort_values(ascending=False, kind="stable").index if _is_new(advice, term)
    ]
    names = joined([f"{term} (for its group)" if _stands_for_group(advice, term) else term for term in reported], 12)
    if advice._learnt and reported:
        return f"Of {candidates}, report {len(reported)} as related to {response}: {names}."
    if advice._learnt:
        likeliest = advice.inclusion.drop(list(advice.selection.forced)).nlargest(1)
        return (
            f"Of {candidates}, none is clearly enough related to {response} to report. The likeliest is "
            f"{likeliest.index[0]}, with a probability of {probability_text(likeliest.iloc[0])}."
        )
    if advice.method == "none":
        second = ""
        if advice.runner_up:
            second = (
                f" The runner-up, {advice.runner_up.method}, chooses {joined(advice.runner_up.terms) or 'nothing'}."
            )
        return (
            "Advice: report nothing. At these costs and effect sizes these data cannot tell the terms apart: "
            f"no method does better than choosing none of them.{second}"
        )
    return f"Advice: use {advice.method}. {leader_sentence(advice.ranking)} It reports {names or 'no candidate'}."


def _finding_blocks(advice: AdviceFields) -> list[Block]:
    finding, predicting = advice._finding, isinstance(advice.loss, PredictionLoss)
    rows, listed = list[list[str]](), advice.selection._effects.shapes.names  # Curves have a table of their own.
    for term, own in finding.table[~finding.table["term"].isin(listed)].groupby("term", sort=False):
        probability, reported = own["probability"].iloc[0], own["reported"].iloc[0]
        if len(rows) + len(own) > _MANY_ROWS and probability < _UNLIKELY and (predicting or not reported):
            continue
        start = [term, "forced" if term in advice.selection.forced else probability_text(probability)]
        if not predicting:
            start.append("for its group" if _stands_for_group(advice, term) else "yes" if reported else "no")
        effects = [_effect(row) for row in own.itertuples()]
        if not finding.estimated:
            effects = [[]]
        elif own["comparison"].str.contains(CURVE).any():
            effects = [["a curve", "no single number", "–"]]
        elif len(own) > _MOST_LEVELS:
            effects = [[counted(len(own), "comparison"), "too many to print", "–"]]
        rows += [[*(start if i == 0 else [""] * len(start)), *effect] for i, effect in enumerate(effects)]
        listed.append(term)
    header = ["term", "probability", *([] if predicting else ["reported"])]
    if finding.estimated:
        header += ["comparison", finding.measure, f"{100 * advice.level:g}% interval"]
    labels = len(header) - 2 if finding.estimated else len(header)
    return [Table(header, rows, labels=labels), *map(Note, _finding_notes(advice, listed))]


def _finding_notes(advice: AdviceFields, listed: list[str]) -> list[str]:
    finding, meaning = (
        advice._finding,
        ["The probability is that the term has an effect of its own, over all the models."],
    )
    if advice.method == BAYES and isinstance(advice.loss, TermLoss):
        meaning.append(f"At your costs a term is worth reporting above {threshold(advice.loss):.2f}.")
    if finding.reading:
        meaning.append(finding.reading)
    meaning.append(finding.source)
    if finding.estimated:
        meaning.append("The intervals do not depend on which terms are reported.")
    if finding.averaged and finding.estimated:
        meaning.append("A term that is part of an interaction has its effect averaged over your rows.")
    notes = [" ".join(meaning)]
    if len(unlisted := advice.inclusion.drop(listed)):
        highest = fixed(max(unlisted.max(), 0.01), 2)
        names = (
            joined(unlisted.index.tolist()) if len(unlisted) <= _MOST_NAMED else counted(len(unlisted), "other term")
        )
        picked = ""
        if len(unlisted) > _MANY_ROWS and finding.estimated:
            picked = " Picked from so many, some intervals here exclude no effect by chance."
        notes.append(f"Not listed, with a probability of at most {highest}: {names}.{picked}")
    for names, share in advice.proxies.items():
        standing = [term for term in listed if _stands_for_group(advice, term) and names.startswith(f"{term}, ")]
        ending = f" The likeliest, {standing[0]}, is reported for the group." if standing else ""
        notes.append(
            f"At least one of {names} has an effect (probability {probability_text(share)}), but they are too "
            f"correlated to say which.{ending}"
        )
    if finding.widened:
        effects = [f"{significant(value, 3)} for {column}" for column, value in finding.widened.items()]
        alone = f"With the reported terms alone, the estimate is {joined(effects)}."
        if finding.estimated:
            notes.append(f"Correlation with the unreported terms blurs some effects. {alone}")
        else:
            notes.append(f"{alone} Having been chosen, these tend to overstate the effects.")
    return notes


def _stands_for_group(advice: AdviceFields, term: str) -> bool:
    """Whether `bayes` reports a term only as the likeliest of some proxies."""
    by_threshold = advice.method == BAYES and isinstance(advice.loss, TermLoss)
    leads = any(names.startswith(f"{term}, ") for names in advice.proxies)
    return by_threshold and leads and _is_new(advice, term) and advice.inclusion[term] <= threshold(advice.loss)


def _effect(row: Any) -> list[str]:
    if math.isnan(row.estimate):
        return [row.comparison, "not estimable", "–"]
    if math.isnan(row.lower):
        return [row.comparison, significant(row.estimate, 3), "not estimable"]
    digits = next((own for own in range(3, 7) if significant(row.lower, own) != significant(row.upper, own)), 3)
    estimate, lower, upper = (significant(value, digits) for value in (row.estimate, row.lower, row.upper))
    if math.isinf(row.upper) or row.lower in (0, -math.inf):
        limits = [f"over {lower}"] if 0 != row.lower > -math.inf else [f"under {upper}"] if row.upper < math.inf else []
        return [row.comparison, estimate, "".join(limits) or "any value"]
    return [row.comparison, estimate, f"{lower} to {upper}"]


def _sureness_blocks(advice: AdviceFields) -> list[Block]:
    if isinstance(advice.loss, PredictionLoss):
        return []
    if doubt := caveats.instead_of_rates(_checks(advice)):
        return [Heading("How sure this is"), Paragraph(doubt)]
    reported = sum(_is_new(advice, term) for term in advice.selection.terms)
    others = advice._finding.candidates - reported
    sentences = [
        f"The probability that at least one candidate has an effect is {percent(min(advice.some_effect, 0.999))}."
    ]
    if others:
        sentences.append(f"Real terms missed: expect {about(advice.expected_missed)} of the {others:,} not reported.")
    if reported:
        sentences.append(f"False terms: expect {about(advice.expected_false)} of the {reported:,} reported.")
        exact = percent(min(max(advice._finding.exact, 0.001), 0.999))
        sentences.append(f"The chance that the reported terms are exactly the true ones is {exact}.")
    return [Heading("How sure this is"), Bullets([*sentences, *caveats.beside_rates(_checks(advice))])]


def _method_blocks(advice: AdviceFields) -> list[Block]:
    rows = advice.ranking.merge(advice.rates, on="method", sort=False)
    least, predicting = rows["loss"].iloc[0], isinstance(advice.loss, PredictionLoss)

    def chooses(row: Any) -> str:
        return _change(advice, advice.choices[row.method]) if row.eligible else "(fails too often)"

    columns = {"method": lambda row: row.method, "chooses on your data": chooses}
    if predicting:
        columns["chooses on your data"] = lambda row: (
            _size(advice, advice.choices[row.method]) if row.eligible else chooses(row)
        )
        columns["excess error"] = lambda row: _excess(advice, row.loss)
        legend = (
            "The excess error is how far a method's error on new rows (squared error, or else deviance) lies above "
            "what the true model would leave. The loss is the Kullback-Leibler divergence behind it."
        )
    elif caveats.distorting(_checks(advice)):
        legend = "The loss adds up a method's missed and false terms at your costs."
    else:
        columns |= {
            "missed": lambda row: fixed(row.missed_terms, 1),
            "false": lambda row: fixed(row.false_terms, 1),
            "exact": lambda row: percent(row.sens1),
            "false alarm": lambda row: percent(1 - row.spec),
        }
        legend = (
            "With effects, a method misses this many real terms, reports this many false ones, and is exactly right "
            "this often. Without any, it still reports something this often (false alarm). The loss adds these up "
            "at your costs."
        )
    columns["loss"] = lambda row: f"{loss_text(row.loss, least, 2)} ± {loss_text(row.loss_se, least, 2) or '?'}"
    like = "with planted effects" if advice.blind else "like yours"
    if _checks(advice).failed:
        like = f"{like if advice.blind else 'on your rows'}, in which the model holds exactly"
    legend = f"From {counted(advice.replicates, 'simulated table')} {like}, ± one Monte Carlo error. {legend}"
    return [
        Heading(_METHODS),
        *map(Paragraph, _recommendation(advice, rows)),
        table(rows, columns, labels=2),
        Note(legend),
        *map(Note, advice._left_out),
        *troubles(rows, advice.replicates, advice._causes),
    ]


def _recommendation(advice: AdviceFields, rows: pd.DataFrame) -> list[str]:
    """Why the advised method is advised, and which standard one to cite."""
    sentences, losses = [], rows.set_index("method")["loss"]
    if advice._learnt and advice.method == BAYES:
        what = "predictions" if isinstance(advice.loss, PredictionLoss) else "reported terms"
        sentences.append(f"The {what} come from bayes, which weighs all the models by their probability.")
    if not advice.blind and BAYES in losses:
        sentences.append("The simulated truths are drawn by the probabilities above, which favours bayes.")
    if advice.method == BLEND and rows["method"].iloc[0] != BLEND:
        sentences.append("blend is close to the best here, and on real tables it is the safer choice.")
    if advice.standard and advice.standard != advice.method:
        own, its = (loss_text(float(losses[name]), losses.iloc[0], 2) for name in (advice.method, advice.standard))
        sentences.append(
            f"If you need a standard method to cite, the best is {methods_text.cite(advice.standard)}, with a loss of "
            f"{its} against {own} for {advice.method}."
        )
        alarms = 1 - rows.set_index("method").loc[advice.standard, "spec"]
        if alarms > _FREQUENT_ALARMS and not isinstance(advice.loss, PredictionLoss):
            often = "often" if caveats.distorting(_checks(advice)) else f"{percent(alarms)} of the time"
            sentences.append(f"But it reports something {often} when nothing has an effect.")
    return [" ".join(sentences)] if sentences else []


def _sensitivity_blocks(advice: AdviceFields) -> list[Block]:
    rows = advice.sensitivity
    if advice._learnt:  # Its reported terms do not depend on the simulated effects.
        rows = rows[~rows["condition"].isin(GROUPS)]
    if rows.empty:
        return []
    columns = {"with": lambda row: row.condition, "the reported terms would be": lambda row: _terms(advice, row.terms)}
    if not advice._learnt:
        columns["by the method"] = lambda row: row.winner
    elif rows["standard"].notna().all():
        columns["best standard method"] = lambda row: row.standard
    heading = "If the costs were different" if advice._learnt else "If the effects or the costs were different"
    return [Heading(heading), table(rows, columns, labels=3)]


def _assumptions(advice: AdviceFields) -> tuple[str, ...]:
    prior = f"Before the data, the probability that some candidate has an effect was {prior_of(advice.loss):g}."
    causal = "An effect here is an association given the other terms, which need not be a cause."
    costs = f"{costs_sentence(advice.loss)} {prior}"
    return (
        *advice._account.assumptions,
        causal,
        costs,
        *caveats.still_true(advice.assumptions, _checks(advice)),
        *passed_sentences(_checks(advice)),
    )


def _checks(advice: AdviceFields) -> Checks:
    return advice.selection._checker.checks


def _row(advice: AdviceFields) -> pd.Series:
    return advice.ranking.set_index("method").loc[advice.method]


def _excess(advice: AdviceFields, loss: float) -> str:
    share = 2 * loss / advice._noise
    return "over 1,000%" if share > 10 else f"{significant(100 * share, 2)}%"


def _is_new(advice: AdviceFields, term: str) -> bool:
    return term in advice.selection.terms and term not in advice.selection.forced


def _change(advice: AdviceFields, terms: Sequence[str]) -> str:
    """A choice, by how it differs from the reported terms if that is shorter than listing it."""
    reported = advice.selection.terms
    added, dropped = [t for t in terms if t not in reported], [t for t in reported if t not in terms]
    chosen = len(terms) - len(advice.selection.forced)
    if chosen and not (added or dropped):
        return "the reported terms"
    if chosen <= len(added) + len(dropped):
        return _terms(advice, terms) if chosen <= _MOST_NAMED else counted(chosen, "term")
    parts = [
        f"{verb} {listing(some) if len(added) + len(dropped) <= _MOST_NAMED else counted(len(some), 'term')}"
        for verb, some in (("drops", dropped), ("adds", added))
        if some
    ]
    return "; ".join(parts)


def _terms(advice: AdviceFields, terms: Sequence[str]) -> str:
    candidates = [term for term in terms if term not in advice.selection.forced]
    return listing(sorted(candidates, key=lambda term: -advice.inclusion[term]), 12) or "nothing"


def _size(advice: AdviceFields, terms: Sequence[str]) -> str:
    chosen = len(terms) - len(advice.selection.forced)
    if chosen == advice._finding.candidates:
        return "all the terms"
    return _terms(advice, terms) if chosen <= _MOST_NAMED else counted(chosen, "term")
