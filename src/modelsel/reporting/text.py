"""The text of a `Report`: the finding, and then a section for each step of the analysis."""

from dataclasses import replace

from modelsel.checking.text import title
from modelsel.display.document import (
    Account,
    Block,
    Bullets,
    Heading,
    Note,
    Paragraph,
    Table,
    counted,
    in_words,
    percent,
    sentence,
    table,
)
from modelsel.display.references import cited
from modelsel.models.diagnosis import OVERDISPERSED
from modelsel.reporting.fields import ReportFields
from modelsel.selection.grouped import variance_blocks
from modelsel.selection.methods_text import NO_TESTS
from modelsel.selection.result import Selection
from modelsel.validation.text import verdict as validation_verdict

_EFFECTS, _SURE, _DATA = "Effects", "How sure the choice is", "The data"
_CHECKS, _VALIDATION = "Checks of fit", "How well it predicts"
_FIGURES = {
    _EFFECTS: ("effect",),
    _SURE: ("models",),
    _DATA: (),
    _CHECKS: ("checks",),
    _VALIDATION: ("calibration",),
}
_MOST_NAMED, _MOST_COLUMNS = 12, 40
_IMPUTED = "Imputed missing values"
_DOUBTFUL = (0.2, 0.8)  # probabilities


def blocks(report: ReportFields) -> list[Block]:
    sections = {
        _DATA: _data_blocks(report),
        _EFFECTS: _effect_blocks(report),
        _SURE: _sureness_blocks(report),
        _CHECKS: _check_blocks(report),
        _VALIDATION: _validation_blocks(report),
    }
    shown = [block for heading, own in sections.items() if own for block in (Heading(heading), *own)]
    return [Paragraph(_finding(report), strong=True), *shown]


def closing_blocks(account: Account) -> list[Block]:
    """The assumptions, the methods and the references, which a page sets out by itself."""
    shown: list[Block] = [Heading("Assumptions"), Bullets(account.assumptions)]
    shown += [Heading("Methods"), Paragraph(account.methods)]
    references = cited(account.methods)
    return [*shown, Heading("References"), Bullets(references)] if references else shown


def account(report: ReportFields) -> Account:
    own = report.validation.account() if report.validation else report.selection._account
    intervals = (
        "Intervals from that fit would ignore the selection (Freedman 1983), so the table has adjusted estimates."
    )
    methods = own.methods.replace(NO_TESTS, f"{intervals} {report.journal.source}")
    if report.journal.source not in methods:
        methods += f" {report.journal.source}"
    if checked := list(map(title, report._checker.checks.by_name)):
        methods += f" The fit of {report._checker.checks.model} was checked for {in_words(checked, 7)}."
    heading = f"Which terms matter for {report._outcome}"
    return replace(own, title=heading, methods=methods, verdict=_finding(report), sections=_FIGURES)


def _candidates(selection: Selection) -> tuple[list[str], list[str]]:
    """The chosen terms and the forced ones, without curves. The likeliest come first."""
    curves = selection._effects.shapes.names
    chosen = [term for term in selection.terms if term not in (*selection.forced, *curves)]
    if (inclusion := selection.inclusion) is not None:
        chosen.sort(key=lambda term: -round(inclusion[term], 2))
    return chosen, [term for term in selection.forced if term not in curves]


def _finding(report: ReportFields) -> str:
    selection, (chosen, forced) = report.selection, _candidates(report.selection)
    beside = f", beside {in_words(forced, _MOST_NAMED)}" if forced else ""
    if chosen and selection.inclusion is not None:
        verb = "is" if len(chosen) == 1 else "are"
        start = f"{counted(len(chosen), 'term')} {verb} more likely than not related to {report._outcome}{beside}"
        if selection.inclusion[chosen].min() <= 0.5:
            start = f"For {report._outcome}, report {counted(len(chosen), 'term')}{beside}"
        sentences = [f"{start}: {in_words(chosen, _MOST_NAMED)}."]
    elif chosen:
        sentences = [f"The chosen model of {report._outcome} has {in_words([*forced, *chosen], _MOST_NAMED)}."]
    elif forced:
        sentences = [f"The model of {report._outcome} has {in_words(forced, _MOST_NAMED)}, and no term was added."]
    else:
        sentences = [f"No term is clearly related to {report._outcome}."]
    curves = selection._effects.shapes.curves
    imposed = [
        term for term in _curved(selection) if selection.method == "full" or curves[term].name in selection.forced
    ]
    if curved := [term for term in _curved(selection) if term not in imposed]:
        sentences.append(
            f"The effect of {curved[0]} is curved."
            if len(curved) == 1
            else f"The effects of {in_words(curved)} are curved."
        )
    if imposed:
        sentences.append(f"It was given a curve for {in_words(imposed)}.")
    if report.validation and selection.terms:
        sentences.append(validation_verdict(report.validation))
    if failed := list(map(title, report._checker.checks.failed)):
        checks = "check" if len(failed) == 1 else "checks"
        sentences.append(
            f"The fit fails the {checks} of {in_words(failed, 7)}: read that section before you rely on it."
        )
    return " ".join(sentences)


def _curved(selection: Selection) -> list[str]:
    return [term for term, own in selection._effects.shapes.curves.items() if own.name in selection.terms]


def _data_blocks(report: ReportFields) -> list[Block]:
    shown = report.columns
    if len(shown) > _MOST_COLUMNS:
        shown = shown[shown["missing"] > 0].nlargest(_MOST_COLUMNS, "missing")
    columns = {"column": lambda row: row.Index, "median (quartiles), or shares": lambda row: row.summary}
    if shown["missing"].any():
        columns["missing"] = lambda row: f"{row.missing:,} ({percent(row.share_missing)})" if row.missing else ""
    # The table has the gaps that this note goes on to list.
    notes = [f"{note.partition(': ')[0]}." if note.startswith(_IMPUTED) else note for note in report.notes]
    if "dispersion" in report._checker.checks.failed:
        notes = [note for note in notes if not note.startswith(OVERDISPERSED)]
    setting = report.selection._setting
    if not (report.imputations or report.columns["missing"].any()) and len(report.columns) <= _MOST_COLUMNS:
        setting += " None of these columns has a gap."
    described = [table(shown, columns, labels=2)] if len(shown) else []
    return [Paragraph(setting), *described, *map(Note, notes)]


def _effect_blocks(report: ReportFields) -> list[Block]:
    selection, shapes = report.selection, report.selection._effects.shapes
    shown: list[Block] = [report.journal.table, Note(report.journal.note)] if report.journal.table.rows else []
    if failed := _overstating(report):
        shown.append(Paragraph(f"These intervals may be too narrow, since the fit fails on {in_words(failed)}."))
    courses = {
        term: shapes._in_words(term, "curved", selection.coefficients["estimate"]) for term in _curved(selection)
    }
    if described := [f"{term}: {words.partition(': ')[2]}." for term, words in courses.items() if ": " in words]:
        shown += [
            Paragraph(f"How {shapes.scale} changes as a curved term grows, in the chosen model:"),
            Bullets(described),
        ]
    return shown + variance_blocks(selection._components)


def _sureness_blocks(report: ReportFields) -> list[Block]:
    selection, sentences = report.selection, []
    if selection.inclusion is not None:
        free = selection.inclusion.drop([*selection.forced, *selection._effects.shapes.names], errors="ignore")
        chosen = free.index.isin(selection.terms)
        if len(doubtful := free[free.between(*_DOUBTFUL)]):
            sentences.append(
                f"The data leave open whether these matter: {in_words(list(doubtful.index), _MOST_NAMED)}."
            )
        if not _overstating(report) and "variance" not in report._checker.checks.failed:
            if chosen.any():
                sentences.append(
                    f"False terms: expect {_about((1 - free[chosen]).sum())} of the {chosen.sum():,} chosen."
                )
            if not chosen.all():
                sentences.append(
                    f"Real terms missed: expect {_about(free[~chosen].sum())} of the {(~chosen).sum():,} left out."
                )
    sentences += [block.text for block in selection.margin_blocks()]
    return [Bullets(sentences)] if sentences else []


def _about(count: float) -> str:
    return f"about {count:.1f}" if count >= 0.1 else "under 0.1"


def _overstating(report: ReportFields) -> list[str]:
    """The failed checks that make the intervals too narrow, and the probabilities too sure."""
    ignored = ("clustering", "zeros") if report._inflated else ("clustering", "zeros", "dispersion")
    return [name for name in report._checker.checks.failed if name in ignored]


def _check_blocks(report: ReportFields) -> list[Block]:
    checks = report._checker.checks
    if not checks.by_name:
        return [Paragraph("The fit leaves too little residual variation to be checked.")]
    failed = [f"Failed check of {title(name)}. {check.finding} {check.mend}" for name, check in checks.failed.items()]
    shown: list[Block] = list(map(Paragraph, failed))
    if passed := [title(name) for name, check in checks.by_name.items() if check.passed]:
        shown.append(Paragraph(f"{sentence(checks.model)} passed the checks of {in_words(passed, 7)}."))
    return shown


def _validation_blocks(report: ReportFields) -> list[Block]:
    if (validation := report.validation) is None:
        return [
            Paragraph(f"The procedure could not be validated. {report._unvalidated}"),
            report.selection._apparent.note(),
        ]
    own = validation.blocks()
    start = next(i for i, block in enumerate(own) if isinstance(block, Table))
    return [*own[start:], *(Note(note) for note in validation.notes if note not in report.notes)]
