"""A result's table for a journal, made when it is first asked for."""

import math
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from modelsel.display.document import Block, Heading, Note, counted
from modelsel.display.exports import Typeset
from modelsel.display.result import Result
from modelsel.errors import listing
from modelsel.models.adjusted import adjust
from modelsel.models.adjustment import Adjustment
from modelsel.models.journal.entries import Entries, Entry
from modelsel.models.journal.layout import Scale, typeset
from modelsel.models.regression import Regression
from modelsel.threads import lazy, thread_pool

JOURNAL = "journal"

_ALL_SHOWN, _MOST_SHOWN = 30, 100  # Of more terms than the first, only the chosen ones are shown, up to the second.
_MOST_PARAMETERS = 1000


@dataclass(eq=False)
class Journal:
    """Holds a result's data until its table is wanted. A pickle has the table, and none of the rows.

    Attributes
    ----------
    chosen : the terms that the result reports.
    inclusion, measure : any share for each term, and what it is called.
    adjustment : the result's own adjusted estimates, if it has any.
    """

    regression: Regression
    chosen: Collection[str]
    inclusion: pd.Series | None = None
    measure: str = "probability"
    level: float = 0.95
    separating: Collection[str] = ()
    adjustment: Adjustment | None = None

    @lazy
    def table(self) -> Typeset:
        with thread_pool(1):
            return self._make()

    def __getstate__(self) -> dict[str, Any]:
        return {"table": self.table}

    def _make(self) -> Typeset:
        regression, design, problem = self.regression, self.regression.design, self.regression.problem
        terms, chosen = list(range(len(design.names))), set(self.chosen)
        if len(terms) - len(design.curves) > _ALL_SHOWN:
            terms = [term for term in terms if design.names[term] in chosen][:_MOST_SHOWN]
        adjustment = self.adjustment
        if adjustment is None and problem.parameters <= _MOST_PARAMETERS:
            adjustment = adjust(problem)
        usable = None if adjustment is None or adjustment.withheld else adjustment
        entries = Entries(regression, terms, chosen, usable, self.level, self.separating).all()

        groups, forced = [entry.terms for entry in entries], set(regression.forced_names)
        marks: dict[str, dict[tuple[str, ...], Any]] = {}
        if self.inclusion is not None:
            # A forced term is in every model by decree, which is no evidence of an effect.
            marks[self.measure] = {
                names: math.nan if forced & set(names) else float(self.inclusion[list(names)].max()) for names in groups
            }
        marks["chosen"] = {
            names: "always" if forced & set(names) else "yes" if chosen & set(names) else "no" for names in groups
        }
        ratio = problem.description.ratio
        scale = Scale(ratio or f"change in {regression.effect_scale}", bool(ratio), problem.equations, self.level)
        source = f"There are no estimates, since the model has over {_MOST_PARAMETERS:,} parameters."
        source = adjustment.description if adjustment else source
        sentences = [self._meaning(scale), source]
        if usable:
            sentences += self._of_estimates(entries, len(terms))
        return typeset(entries, scale, marks, " ".join([*sentences, *self._of_columns()]), source)

    def _meaning(self, scale: Scale) -> str:
        regression, levels = self.regression, self.regression.problem.levels
        name = regression.outcome
        if len(scale.equations) > 1:
            name = f"each level of {name} against {levels[0]}"
        elif levels:
            name = f"a higher level of {name}"
        what = f"{scale.measure} for {name}" if scale.ratios else scale.measure
        return f"Each estimate is the {what}, adjusted for the other terms. CI: confidence interval."

    def _of_estimates(self, entries: list[Entry], shown: int) -> list[str]:
        design = self.regression.design
        sentences = []
        if any(name not in self.chosen for name in design.names):
            sentences.append("They are not the chosen model's coefficients, so the intervals hold whatever was chosen.")
        if separating := [entry for entry in entries if set(entry.terms) & set(self.separating)]:
            sentences.append(
                f"Some outcomes are predicted perfectly (separation by {listing(entry.name for entry in separating)})."
            )
            effects = [row.effect for entry in separating for row in (entry.own, *entry.beneath)]
            if any(effect is not None and np.isnan(effect).any() for effect in effects):
                sentences.append("An effect is not estimable where every value of it, high or low, fits the data.")
        if any(entry.curved for entry in entries):
            sentences.append("A curved term compares values of its column with the median.")
        if any(design.names[term] not in self.chosen for term in design.curves):
            sentences.append(
                "Every curve is adjusted for, and a term whose curve was not chosen has its overall slope."
            )
        if len(design.lower) > len(design.curves):
            sentences.append("A term that is part of an interaction has its effect averaged over the rows.")
        if design.groupings:
            sentences.append(f"The effects are conditional on the random terms, {design.random_text}.")
        if shown < len(design.names):
            sentences.append(
                f"The table leaves out {counted(len(design.names) - shown, 'term')}. Those shown were chosen for their "
                "size, so their estimates tend to be too large."
            )
        return sentences

    def _of_columns(self) -> list[str]:
        sentences, imputation = [], self.regression.imputation
        if imputation and imputation.table is None:
            sentences.append("Counts are those of the first completed table.")
        elif imputation and imputation.imputed:
            sentences.append("Counts leave out the imputed values.")
        if self.inclusion is not None and self.measure == "probability":
            sentences.append("The probability is that the term has an effect of its own, over all the models.")
        elif self.inclusion is not None:
            sentences.append(f"The {self.measure} is that of the models with the term, which is chosen above one half.")
        return sentences


class JournalResult(Result):
    """A result with the table "journal", which its report shows too."""

    _journal: Journal

    @property
    def journal(self) -> Typeset:
        """The table of effects for a paper. It prints as a journal would, and has its numbers in `frame`."""
        return self._journal.table

    def tables(self) -> dict[str, pd.DataFrame]:
        return super().tables() | {JOURNAL: self.journal.frame}

    def _exported(self, table: str | None) -> pd.DataFrame | Typeset:
        return self.journal if table == JOURNAL else super()._exported(table)

    def _page_blocks(self) -> list[Block]:
        if not self.journal.table.rows:
            return self.blocks()
        return [*self.blocks(), Heading("A table for a paper"), self.journal.table, Note(self.journal.note)]
