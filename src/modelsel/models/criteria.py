"""The criteria by which models are compared. Lower is better.

ℓ is the full log-likelihood, and k counts the intercept and any estimated dispersion.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Literal, NamedTuple

import numpy as np

from modelsel.arrays import Flags, Floats
from modelsel.models.folding import Resolution
from modelsel.models.problem import ROW_SCORES, Problem


class Size(NamedTuple):
    """What a penalty may depend on. `k` and `chosen` have one entry for each model size."""

    k: Floats
    n: int
    chosen: Floats  # columns beyond the intercept and the forced ones
    candidates: int  # columns that could be chosen
    terms: int = 0  # that they belong to
    poisson: bool = False


@dataclass(frozen=True)
class InformationCriterion:
    """A measure of fit plus a penalty on size. No submodel fits better, so branch and bound applies.

    The measure is −2ℓ; −2ℓ/ĉ if "quasi"; or RSS/s² if "squares". ĉ and s² come from the full model. With
    `few_groups`, a term of a mixed model costs the drop in −2ℓ that noise passes as seldom as it would among many.
    """

    name: str
    title: str
    penalty: Callable[[Size], Floats]
    measure: Literal["likelihood", "quasi", "squares"] = "likelihood"
    few_groups: bool = False


@dataclass(frozen=True)
class Scored:
    """A score that needs each model's fit to the rows, and has no bound.

    `score` takes a problem, a data set and masks. If `penalty` it is added to −2ℓ, and gives weights.
    """

    name: str
    title: str
    score: Callable[[Problem, int, Flags], Floats]
    resolution: Resolution
    penalty: bool = False
    needs: str = ""


def _small_sample(k: Floats, n: int) -> Floats:
    """n/(n − k − 1), or infinity where that has no meaning (Hurvich and Tsai 1989). Without parameters it is finite."""
    return np.divide(n, n - k - 1, out=np.where(k == 0, 1, np.inf), where=n - k - 1 > 0)


def _log_choices(s: Size) -> Floats:
    """The log of the number of ways to choose the columns (Chen and Chen 2008, with γ = 1)."""
    taken = np.arange(s.candidates)
    table = np.concatenate([[0], np.cumsum(np.log((s.candidates - taken) / (taken + 1)))])
    return table[np.clip(s.chosen, 0, s.candidates).astype(int)]


def _rising_choices(s: Size) -> Floats:
    """`_log_choices`, but never falling as a model grows, and no more than the log of the number of models."""
    table = np.maximum.accumulate(_log_choices(s._replace(chosen=np.arange(s.candidates + 1.0))))
    return np.minimum(table, s.terms * np.log(2))[np.clip(s.chosen, 0, s.candidates).astype(int)]


def _extended_small_sample(s: Size) -> Floats:
    """An extended BIC in which each chosen column's cost is multiplied by n/(n − k − 1), for the k that it brings.

    That is about how much more than chi-squared a column of noise lowers −2ℓ, in every family but the Poisson.
    """
    chosen, taken = np.clip(s.chosen, 0, s.candidates).astype(int), np.arange(s.candidates + 1.0)
    costs = np.log(max(s.n, 2)) + 2 * np.diff(_rising_choices(s._replace(chosen=taken)))
    if not s.poisson:
        costs *= _small_sample(s.k[0] - s.chosen[0] + taken[1:], s.n)
    return (s.k - chosen) * np.log(s.n) + np.append(0, np.cumsum(costs))[chosen]


def _takeuchi_penalty(problem: Problem, b: int, masks: Flags) -> Floats:
    return problem.takeuchi_penalty(b, masks)


def _conditional_penalty(problem: Problem, b: int, masks: Flags) -> Floats:
    return problem.conditional_penalty(b, masks)


def _leave_one_out(problem: Problem, b: int, masks: Flags) -> Floats:
    return problem.leave_one_out(b, masks)


def _k_fold(problem: Problem, b: int, masks: Flags) -> Floats:
    return problem.k_fold(b, masks)


EXTENDED_BIC = InformationCriterion("ebic", "extended BIC", lambda s: s.k * np.log(s.n) + 2 * _log_choices(s))
CRITERIA: tuple[InformationCriterion | Scored, ...] = (
    InformationCriterion("aic", "AIC", lambda s: 2 * s.k),
    InformationCriterion("aicc", "AICc", lambda s: 2 * s.k * _small_sample(s.k, s.n)),
    InformationCriterion("bic", "BIC", lambda s: s.k * np.log(s.n)),
    InformationCriterion("bicc", "BICc", lambda s: s.k * np.log(max(s.n, 2)) * _small_sample(s.k, s.n)),
    InformationCriterion("bicg", "BIC for few groups", lambda s: s.k * np.log(s.n), few_groups=True),
    EXTENDED_BIC,
    InformationCriterion("ebicc", "extended BICc", _extended_small_sample, few_groups=True),
    InformationCriterion("hq", "Hannan-Quinn", lambda s: 2 * s.k * np.log(np.log(s.n))),
    # ĉ counts as a parameter (Burnham and Anderson 2002), and Cp does not count the variance.
    InformationCriterion("qaic", "QAIC", lambda s: 2 * (s.k + 1), "quasi"),
    InformationCriterion("qaicc", "QAICc", lambda s: 2 * (s.k + 1) * _small_sample(s.k + 1, s.n), "quasi"),
    InformationCriterion("qbic", "QBIC", lambda s: (s.k + 1) * np.log(s.n), "quasi", few_groups=True),
    InformationCriterion(
        "qebic", "extended QBIC", lambda s: (s.k + 1) * np.log(s.n) + 2 * _rising_choices(s), "quasi", few_groups=True
    ),
    InformationCriterion("cp", "Mallows' Cp", lambda s: 2 * (s.k - 1) - s.n, "squares"),
    Scored("tic", "TIC", _takeuchi_penalty, Resolution.OBSERVATIONS, penalty=True, needs=ROW_SCORES),
    Scored("caic", "the conditional AIC", _conditional_penalty, Resolution.FITS, penalty=True),
    Scored("loo", "leave-one-out cross-validation", _leave_one_out, Resolution.OBSERVATIONS),
    Scored("cv", "K-fold cross-validation", _k_fold, Resolution.FOLDS),
)


def per_parameter(cost: float) -> InformationCriterion:
    return InformationCriterion(
        f"penalty={cost:g}", f"a penalty of {cost:g} per parameter", partial(_linear, cost, 0.0)
    )


def with_bar(cost: float, bar: float) -> InformationCriterion:
    """A penalty per parameter, and a further one on every model but the smallest."""
    return InformationCriterion(
        f"calibrated({cost:g},{bar:g})", f"a penalty of {cost:g} with a bar of {bar:g}", partial(_linear, cost, bar)
    )


def _linear(cost: float, bar: float, s: Size) -> Floats:
    return cost * s.k + np.where(s.chosen > 0, bar, 0)
