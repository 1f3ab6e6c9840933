"""The text of a `Stability`."""

from modelsel.averaging.averaged_text import ShownEstimates
from modelsel.display.document import Account, Block, Heading, Note, Paragraph, counted, fixed, percent, table
from modelsel.selection import methods_text
from modelsel.selection.result import Selection


class ShownStability(ShownEstimates):
    """The attributes of a `Stability` that are shown, and the ways to show them."""

    method: str
    sampling: str
    replicates: int
    selection: Selection
    repeated: float

    _measure = "Share of resamples"

    def account(self) -> Account:
        return self._account.extended(
            "Stability of the selection",
            f"Terms were chosen by {methods_text.cite(self.method)}, afresh on each of {self._resamples()}, and the "
            f"estimates were averaged over them, with an absent term as zero (Breiman 1996). {self._interval_note()}",
        )

    @property
    def _grouped_model(self) -> str:
        return f"the model chosen on all the data, {self._term_sum(self.selection.terms)}"

    def _resamples(self) -> str:
        return counted(self.replicates, "half sample" if self.sampling == "half" else "bootstrap sample")

    def blocks(self) -> list[Block]:
        verdict = (
            f"{self.method} chooses {self._term_sum(self.selection.terms)}, and makes the same choice on "
            f"{percent(self.repeated)} of {self._resamples()}."
        )
        if len(self.table) == 1 and self.selection.estimator in ("ridge", "blended"):
            verdict = f"{self.method} drops no term. Its estimates are averaged over {self._resamples()}."
        return [
            Paragraph(self._setting),
            *map(Note, self.notes),
            Paragraph(verdict, strong=True),
            *self._inclusion_blocks("How often each term is chosen"),
            *self._coefficient_blocks("Bagged coefficients", {}, "A term that is not chosen counts as zero."),
            *self._variance_blocks(),
            Heading("The models chosen most often"),
            table(
                self.table,
                {"terms": lambda row: self._term_sum(row.terms), "frequency": lambda row: fixed(row.frequency, 3)},
            ),
        ]
