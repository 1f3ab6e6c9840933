"""`compare_evidence`: Bayes factors and posterior model probabilities, with the errors of the evidences behind them."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Unpack

import numpy as np
import pandas as pd
from scipy import special

from modelsel.bayes.marginal.comparison_result import EvidenceComparison
from modelsel.bayes.marginal.evidence import find_evidence
from modelsel.bayes.marginal.evidence_result import Evidence
from modelsel.bayes.sampling.target import Run
from modelsel.bayes.targets.formulas import FormulaOptions
from modelsel.bayes.targets.lists import listed, log_listed_priors, require_comparable
from modelsel.bayes.targets.model import BayesModel, as_models
from modelsel.display.origin import recorded
from modelsel.display.progress import Progress
from modelsel.shared_options import EFFORT, SEED
from modelsel.threads import thread_pool


@recorded
def compare_evidence(
    models: Sequence[Evidence | BayesModel | str] | Mapping[str, Evidence | BayesModel | str],
    data: Any = None,
    *,
    model_prior: Sequence[float] | Mapping[str, float] | None = None,
    method: str = "bridge",
    precision: float | None = None,
    effort: float = EFFORT,
    seed: int = SEED,
    workers: int | None = None,
    **formula: Unpack[FormulaOptions],
) -> EvidenceComparison:
    """Posterior probabilities of models of the same data.

    The ratio of two models' evidences is their Bayes factor (Kass and Raftery 1995). A formula must be of a generalised
    linear model without random terms, `impute`, `cluster` or `sampling_weights`.

    Parameters
    ----------
    models : list or dict
        Results of `evidence`, models or formulas, named by the keys of a dict. The formulas share the rows that
        all of them can use, and `family` may list one for each.
    model_prior : list or dict, optional
        A positive weight for each model; equal by default.
    method : str
        How each evidence is estimated: any method of `evidence`.
    precision : float, optional
        The standard error of a log evidence at which its sampling stops. The defaults are those of `evidence`.
    effort : float
        Multiplies each model's budget of a million evaluations of the likelihood.

    Returns
    -------
    EvidenceComparison
        Its `table` has each model's log evidence and probability, and `bayes_factor` compares two of them.

    Examples
    --------
    >>> import modelsel as ms
    >>> models = {"x2": "y ~ x1 + x2", "x3": "y ~ x1 + x3"}
    >>> weighed = ms.compare_evidence(models, ms.example("cement"), method="exact")
    >>> weighed.probabilities.idxmax()
    'x2'
    """
    values, keys = listed("compare_evidence", models)
    built = iter(as_models([value for value in values if not isinstance(value, Evidence)], data, formula))
    members = [value if isinstance(value, Evidence) else next(built) for value in values]
    names = keys or [member.name for member in members]
    require_comparable(names, [m._fingerprint if isinstance(m, Evidence) else m.fingerprint for m in members])
    log_priors, evidences = log_listed_priors(model_prior, names), {}
    with thread_pool(workers) as pool, Progress("Sampling") as progress:
        for stream, (name, member) in enumerate(zip(names, members, strict=True)):
            if isinstance(member, BayesModel):
                member = find_evidence(member, method, Run.start(seed, effort, pool, progress, stream), precision)
            evidences[name] = replace(member, name=name)
    frame = _table(list(evidences.values()), log_priors)
    return EvidenceComparison(
        frame["probability"].loc[names], frame, bool(frame["converged"].all()), _notes(evidences), evidences
    )


def _table(evidences: Sequence[Evidence], log_priors: np.ndarray) -> pd.DataFrame:
    """The models' probabilities and Bayes factors, with errors by the delta method for independent estimates."""
    logs, errors = np.array([(each.log_evidence, each.se) for each in evidences]).T
    shares, best = special.softmax(logs + log_priors), np.argmax(logs + log_priors)
    slopes = np.diag(shares) - np.outer(shares, shares)
    frame = pd.DataFrame(
        {
            "prior": np.exp(log_priors),
            "log_evidence": logs,
            "log_evidence_se": errors,
            "log_bayes_factor": logs - logs[best],
            "log_bayes_factor_se": np.where(np.arange(len(logs)) == best, 0, np.hypot(errors, errors[best])),
            "probability": shares,
            "probability_se": np.linalg.norm(slopes * np.minimum(errors, 1e100), axis=1),
            "converged": [each.converged for each in evidences],
        },
        index=pd.Index([each.name for each in evidences], name="model"),
    )
    return frame.iloc[np.argsort(-logs - log_priors, kind="stable")]


def _notes(evidences: Mapping[str, Evidence]) -> tuple[str, ...]:
    """Every model's notes under its name, except that a note that holds for all is given once."""
    shared = set.intersection(*(set(each.notes) for each in evidences.values()))
    notes = (note if note in shared else f"{name}: {note}" for name, each in evidences.items() for note in each.notes)
    return tuple(dict.fromkeys(notes))
