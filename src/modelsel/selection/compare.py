"""`compare`: a list of candidate models in one table (Burnham and Anderson 2002)."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from modelsel import options
from modelsel.display.document import Account, Block, Note, Paragraph, counted, fixed, sentence, significant, table
from modelsel.display.origin import recorded
from modelsel.display.picture import Picture
from modelsel.display.plots.models import bars
from modelsel.display.result import Result
from modelsel.display.tables import frame
from modelsel.errors import DataError, OptionError
from modelsel.models.criteria import Penalised, Scored, Size
from modelsel.models.diagnosis import overdispersion_notes, separating_terms
from modelsel.models.fits import fit
from modelsel.models.folding import FOLDS
from modelsel.models.regression import ModelOptions, Regression, on_common_rows
from modelsel.selection import accounts, wording
from modelsel.selection.foreign import Candidate, from_statsmodels
from modelsel.selection.methods import find_method
from modelsel.selection.select import Settings, model_table, run_method
from modelsel.selection.trial import Method, Trial
from modelsel.threads import Pool, thread_pool

_CONFIDENCE = 0.95
_IDLE_GAIN = 2  # A parameter that lowers −2ℓ by less has an 85% interval around zero (Arnold 2010).


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(Result):
    """Candidate models, best first.

    Attributes
    ----------
    table : pandas.DataFrame
        model, k, loglik, score, delta; weight, over these candidates, and its running sum, cumulative;
        evidence_ratio, the best model's weight over this one's; confidence_set, whether it is among the fewest
        that hold 95% of the weight; and idle, the better model to which it adds just one idle parameter, or "".
        Cross-validation gives no weights.
    """

    method: str
    n: int
    table: pd.DataFrame
    notes: tuple[str, ...]
    _dropped: int | None = None  # Fitted models do not tell.

    def pictures(self) -> dict[str, Picture]:
        table = self.table.set_index("model")
        gaps = {"delta": bars(table["delta"], f"{self.method} above the best", "Shorter is better.")}
        if table["weight"].isna().all():
            return gaps
        caption = "The dark bars are the fewest models that hold 95% of the weight."
        return {"weights": bars(table["weight"], "Weight", caption, dark=table["confidence_set"])} | gaps

    def account(self) -> Account:
        rows = "" if self._dropped is None else f" {accounts.rows_used(self.n, self._dropped)}"
        weights = " Weights are over these candidates only (Burnham and Anderson 2002)."
        methods = f"We ranked {counted(len(self.table), 'model')} of the same rows by {accounts.cite(self.method)}."
        assumptions = (
            accounts.INDEPENDENCE,
            "The ranking is relative: the best candidate may still fit badly.",
            *[accounts.COMPLETE_ROWS] * bool(self._dropped),
        )
        return Account(
            "Model comparison", methods + weights * bool(self.table["weight"].notna().any()) + rows, assumptions
        )

    def blocks(self) -> list[Block]:
        weighted = self.table["weight"].notna().any()
        show = (lambda value: fixed(value, 2)) if weighted else significant
        columns = {
            "model": lambda row: row.model,
            "k": lambda row: str(row.k),
            "loglik": lambda row: fixed(row.loglik, 2),
            self.method: lambda row: show(row.score),
            "delta": lambda row: show(row.delta),
        }
        if weighted:
            columns["weight"] = lambda row: fixed(row.weight, 3)
            columns["evidence ratio"] = lambda row: significant(row.evidence_ratio, 3)
            columns["95% set"] = lambda row: "in" * row.confidence_set
        idle = [
            Note(f"{row.model} is close only because it adds one idle parameter to {row.idle}.")
            for row in self.table[self.table["idle"] != ""].itertuples()
        ]
        size = f"{counted(len(self.table), 'model')} of {counted(self.n, 'observation')}"
        heading = f"{size}. The best is {self.table['model'][0]}"
        return [Paragraph(heading, strong=True), *map(Note, self.notes), table(self.table, columns), *idle]


@recorded
def compare(
    models: Sequence[Any] | Mapping[str, Any],
    data: Any = None,
    *,
    method: str | float = "aicc",
    family: str | Sequence[str] = "auto",
    link: str | None = None,
    event: object = None,
    weights: str | None = None,
    frequencies: str | None = None,
    folds: int | Sequence[Any] = FOLDS,
    dispersion: float | None = None,
    seed: int = 0,
    workers: int | None = None,
) -> Comparison:
    """Rank given models of one response by a criterion.

    Parameters
    ----------
    models : list or dict
        Formulas or fitted statsmodels results, named by the keys of a dict. The formulas share the rows that all
        of them can use.
    data : pandas or polars frame, or path
        For the formulas.
    method : str or float
        Any criterion but "ebic". For QAIC and Cp the dispersion is that of the model with the most parameters.
    family : str or list of str
        One for all the formulas, or one for each.
    link, event, weights, frequencies, folds, dispersion, seed, workers
        As for `select`.
    """
    named = (
        list(models.items()) if isinstance(models, Mapping) else [(None, model) for model in options.several(models)]
    )
    rule, settings = find_method(method), Settings(folds=folds, dispersion=dispersion, seed=seed)
    if not named:
        raise OptionError("compare needs at least one model.")
    if rule.criterion is None or rule.name == "ebic":
        raise OptionError(
            f"compare ranks by a criterion of single models, such as 'aicc', and {rule.name!r} is not one."
        )
    formulas = [model for _, model in named if isinstance(model, str)]
    with thread_pool(workers) as pool:
        shared = ModelOptions(link=link, event=event, weights=weights, frequencies=frequencies, keep=".")
        regressions = on_common_rows(formulas, data, options.several(family), shared)
        fitted, notes = _from_formulas(regressions, rule, settings, pool)
    candidates = [
        fitted.pop(0) if isinstance(model, str) else _scored(from_statsmodels(model), rule) for _, model in named
    ]
    candidates = [
        c._replace(name=c.name if name is None else str(name)) for c, (name, _) in zip(candidates, named, strict=True)
    ]
    for candidate in candidates[1:]:
        _require_same_data(candidates[0], candidate)
    weighted = not isinstance(rule.criterion, Scored) or rule.criterion.penalty
    dropped = regressions[0].design.dropped if regressions else None
    return Comparison(rule.name, round(candidates[0].counts.sum()), _table(candidates, weighted), notes, dropped)


def _from_formulas(
    regressions: Sequence[Regression], rule: Method, settings: Settings, pool: Pool
) -> tuple[list[Candidate], tuple[str, ...]]:
    if not regressions:
        return [], ()
    settings.check(rule)
    widest = max(regressions, key=lambda regression: regression.problem.x.shape[1])
    notes = [note for regression in regressions for note in regression.notes]
    if rule.families and settings.dispersion is None:
        estimate = float(Trial(widest.problem, [rule]).dispersion[0]) * widest.scale**2
        if np.isnan(estimate):
            raise DataError(f"{widest.design.formula} has no residual degrees of freedom, so give the dispersion.")
        settings = replace(settings, dispersion=estimate)
        notes.append(f"The dispersion is {significant(estimate)}, from {widest.design.formula}.")
    elif not rule.families and not any(regression.problem.family.dispersions for regression in regressions):
        notes += overdispersion_notes(widest.problem)

    candidates, mixed = [], len({regression.problem.family for regression in regressions}) > 1
    for regression in regressions:
        problem, design, whole = regression.problem, regression.design, regression.problem.space.smallest(1)
        fits = fit(problem.batch, problem.space, whole)
        k, loglik = int(fits.rank[0]) + problem.family.dispersions, float(regression.loglik(fits.misfit)[0])
        try:
            rivals = None if _needs_only_fits(rule) else run_method(regression, rule, settings, pool)[1].rivals
            score = (
                model_table(regression, rivals(), fits)["score"][0] if rivals else _score(rule, loglik, k, problem.n)
            )
        except DataError:
            score = np.inf
        if fits.separated[0]:
            notes += [
                f"{design.formula}: {note}" for note in wording.separation(separating_terms(regression, whole[0]))
            ]
        candidates.append(
            Candidate(
                name=design.formula + f" ({problem.family.title})" * mixed,
                response=design.response_name,
                y=regression.response.values,
                counts=problem.counts,
                labels=design.response.index,
                continuous=problem.family.scaled,
                columns=frozenset(["Intercept", *design.columns]),
                k=k,
                loglik=loglik,
                score=score,
            )
        )
    if mixed and (isinstance(rule.criterion, Scored) and not rule.criterion.penalty) and widest.problem.family.scaled:
        raise OptionError("The held-out deviances of different continuous families are not on one scale. Use 'aicc'.")
    return candidates, tuple(dict.fromkeys(map(sentence, notes)))


def _needs_only_fits(rule: Method) -> bool:
    return isinstance(rule.criterion, Penalised) and not rule.families


def _score(rule: Method, loglik: float, k: int, n: int) -> float:
    """Under a rule that `_needs_only_fits`."""
    assert isinstance(rule.criterion, Penalised)
    penalty = rule.criterion.penalty(Size(np.array([float(k)]), n, np.zeros(1), 0))[0]
    return -2 * loglik + penalty if k <= n else np.inf


def _scored(candidate: Candidate, rule: Method) -> Candidate:
    if not _needs_only_fits(rule):
        raise OptionError(f"{rule.name} needs the data as well as the fits. Give formulas and a table.")
    return candidate._replace(score=_score(rule, candidate.loglik, candidate.k, round(candidate.counts.sum())))


def _require_same_data(first: Candidate, other: Candidate) -> None:
    labelled = first.labels is not None and other.labels is not None
    if len(first.y) != len(other.y) or (labelled and not first.labels.equals(other.labels)):
        cause = f"they were fitted to different rows ({len(first.y):,} and {len(other.y):,}). Fit both to the same rows"
    elif (np.abs(first.y - other.y) > 1e-12 * np.abs(other.y)).any():
        cause = f"their responses differ ({first.response} and {other.response}), and so do their likelihoods' scales"
    elif not np.array_equal(first.counts, other.counts):
        cause = "they count the rows differently. Give both the same frequencies"
    elif first.continuous != other.continuous:
        cause = "one's likelihood is a density and the other's a probability"
    else:
        return
    raise DataError(f"{first.name!r} and {other.name!r} cannot be compared: {cause}.")


def _table(candidates: Sequence[Candidate], weighted: bool) -> pd.DataFrame:
    ranked = sorted(candidates, key=lambda candidate: (round(candidate.score, 9), candidate.k))
    score = np.array([candidate.score for candidate in ranked])
    if not np.isfinite(score[0]):
        raise DataError("No model is eligible: each has too many parameters for so few observations.")
    delta = np.maximum(score - score[0], 0)
    weight = np.exp(-delta / 2) if weighted else np.full(len(score), np.nan)
    weight /= weight.sum()
    with np.errstate(over="ignore"):
        ratio = np.exp(delta / 2) if weighted else weight
    return frame(
        {
            "model": [candidate.name for candidate in ranked],
            "k": np.array([candidate.k for candidate in ranked]),
            "loglik": np.array([candidate.loglik for candidate in ranked]),
            "score": score,
            "delta": delta,
            "weight": weight,
            "cumulative": weight.cumsum(),
            "evidence_ratio": ratio,
            "confidence_set": weight.cumsum() - weight < _CONFIDENCE,
            "idle": [
                _idle_beside(candidate, ranked[:place]) if delta[place] < 10 else ""
                for place, candidate in enumerate(ranked)
            ],
        }
    )


def _idle_beside(model: Candidate, better: Sequence[Candidate]) -> str:
    for other in better:
        if other.columns <= model.columns and model.k == other.k + 1 and 2 * (model.loglik - other.loglik) < _IDLE_GAIN:
            return other.name
    return ""
