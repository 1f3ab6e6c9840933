"""The result of `report`."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from modelsel.display import exports
from modelsel.display.document import Block
from modelsel.display.exports import Typeset
from modelsel.display.result import plain
from modelsel.models.journal.journal import JOURNAL
from modelsel.reporting import pictures as report_pictures
from modelsel.reporting import text
from modelsel.reporting.fields import ReportFields


@dataclass(frozen=True, eq=False, repr=False)
class Report(ReportFields):
    """A whole analysis. `report(path)` writes its page, `journal` is its table of effects, and `checks` its checks.

    Attributes
    ----------
    imputations : int
        How many completed tables were pooled, or 0.
    curves : bool
        Whether any term was offered a curve.
    columns : pandas.DataFrame
        By column: a summary, and the number and the share of its values that are missing.
    selection : Selection
        The chosen model, with its own coefficients.
    validation : Validation or None
        Of the whole procedure. None if the data were too few to split, which the text then explains.
    """

    def tables(self) -> dict[str, pd.DataFrame]:
        own = {JOURNAL: self.journal.frame} | super().tables()
        own["models"] = exports.flat(self.selection.table, intercept=self._has_intercept)
        return own | ({"validation": self.validation.to_frame()} if self.validation else {})

    def to_dict(self) -> dict[str, Any]:
        return super().to_dict() | {JOURNAL: plain(self.journal.frame), "journal_note": self.journal.note}

    pictures = report_pictures.pictures
    account = text.account

    def blocks(self) -> list[Block]:
        return [*self._page_blocks(), *text.closing_blocks(self.account())]

    def _page_blocks(self) -> list[Block]:
        return text.blocks(self)

    def _exported(self, table: str | None) -> pd.DataFrame | Typeset:
        return super()._exported(table or JOURNAL)
