"""The text of an `Average`."""

import pandas as pd

from modelsel.averaging.averaged_text import ShownEstimates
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
from modelsel.selection.methods_text import POSTERIOR, cite
from modelsel.selection.posterior.methods import BAYES


class ShownAverage(ShownEstimates):
    """The attributes of an `Average` that are shown, and the ways to show them."""

    by: str
    models: int | None
    exact: bool
    search: str
    confidence_set: pd.DataFrame | None
    median_model: tuple[str, ...]
    separated_weight: float
    _title: str
    _default: str

    _measure = "Inclusion probability"

    def account(self) -> Account:
        how = {
            "exhaustive": "Every model was weighed." if self.exact else "Every model whose fit converged was weighed.",
            "mcmc": "The models were sampled by Markov chain Monte Carlo, and the largest Monte Carlo error of an "
            f"inclusion probability was {self.inclusion_se.max():.4f}.",
        }.get(self.search, "The weights are those whose cross-validated predictions have the least deviance.")
        errors = "" if self.interval == "credible" else " (Burnham and Anderson 2002)"
        if self.by == BAYES:
            how = f"{POSTERIOR} {how}"
        if self._default:
            how = f"{self._default} {how}"
        separated = " Separated models entered with penalised estimates (Firth 1993)." * (self.separated_weight > 0)
        return self._account.extended(
            "Model averaging",
            f"To allow for model uncertainty (Wit et al. 2012) we averaged by {cite(self.by, self._title)}. {how}"
            f"{separated} An absent term counted as zero, and standard errors include the variation between "
            f"models{errors}. {self._interval_note()} The median-probability model has the terms whose inclusion "
            "probability is above one half (Barbieri and Berger 2004).",
            "Weights and inclusion probabilities are relative to these models, and to the prior or criterion.",
        )

    def blocks(self) -> list[Block]:
        more = {
            "if in": lambda row: significant(row.conditional_estimate, 3),
            "se if in": lambda row: significant(row.conditional_se, 3),
        }
        if "positive" in self.coefficients:
            more["positive if in"] = lambda row: fixed(row.positive, 2)
        columns = {
            "terms": lambda row: self._term_sum(row.terms),
            "k": lambda row: str(row.k),
            "loglik": lambda row: fixed(row.loglik, 2),
        }
        if self.table["score"].notna().any():
            columns["score" if self.interval == "credible" else self.by] = lambda row: fixed(row.score, 2)
        if self.table["delta"].notna().any():
            columns["delta"] = lambda row: fixed(row.delta, 2)
        if self.table["weight"].notna().any():
            columns["weight"] = lambda row: fixed(row.weight, 3)
        meaning = "The average counts an absent term as zero; the conditional one (if in) is over the models with it."
        return [
            Paragraph(self._setting),
            *map(Note, self.notes),
            Paragraph(self._verdict(), strong=True),
            *self._inclusion_blocks("Inclusion probabilities"),
            *self._coefficient_blocks("Averaged coefficients", more, meaning),
            *self._variance_blocks(),
            Heading("The best models" if self.exact else "The best models found"),
            table(self.table, columns),
        ]

    def _verdict(self) -> str:
        space, best = _space_size(self.models), self.table["weight"][0]
        share = "" if pd.isna(best) else f" The best has {percent(best)} of the weight"
        if self.confidence_set is not None:
            share += f", and it takes {len(self.confidence_set):,} to reach 95%"
        return (
            f"Averaged {'exactly ' * self.exact}over {space} by {self._title}.{share}{'.' * bool(share)} "
            f"The median-probability model is {self._term_sum(self.median_model)}."
        )


def _space_size(models: int | None) -> str:
    if models is None:
        return "the models"
    return counted(models, "model") if models < 10**15 else f"10^{len(str(models)) - 1} models or more"
