"""The pictures of a `Report`."""

from dataclasses import replace

from modelsel.display.picture import Picture
from modelsel.display.plots import terms as plots
from modelsel.reporting.fields import ReportFields

_MOST_PANELS = 12


def pictures(report: ReportFields) -> dict[str, Picture]:
    """The table of effects as a forest plot, and then the selection's and the validation's pictures."""
    selection, found = report.selection, {}
    rows = report.journal.frame
    rows = rows[~rows["reference"].astype(bool) & rows["estimate"].notna()]
    if len(rows):
        labels = rows["term"] + ", " + rows["level"]
        if "outcome" in rows:
            labels += " (" + rows["outcome"] + ")"
        ratio = selection._ratios[0]
        effects = rows.set_axis(labels)[["estimate", "lower", "upper"]]
        found["finding"] = plots.comparisons(effects, ratio or "change", bool(ratio), report.journal.note)
    found |= selection.pictures()
    if "effect" in found:
        sources = selection._effects.profile.sources
        columns = tuple(dict.fromkeys(column for term in selection.terms for column in sources.get(term, ())))
        # A factor's picture would only repeat its rows of the table.
        ranges = selection._effects.profile.ranges
        drawn = [column for column in columns if not ranges[column].discrete] or columns
        effect = selection.picture("effect", drawn[0])
        found["effect"] = replace(effect, caption=found["effect"].caption, panels=tuple(drawn[:_MOST_PANELS]))
    return found | (report.validation.pictures() if report.validation else {})
