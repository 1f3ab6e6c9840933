"""What a method got right on each replicate, and the measures that follow from it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from modelsel.arrays import Flags, Floats, Ints
from modelsel.models.problem import Problem
from modelsel.simulation.replicates import Replicates

# A name that ends in "null" is of the data set without effects.
COUNTS = ("true_terms", "true_chosen", "false_chosen", "chosen_null", "failures", "unproved")
ERRORS = ("kl", "kl_null", "error", "error_null")
OUTCOMES = COUNTS + ERRORS
_FAILURES, _KL, _ERROR = map(OUTCOMES.index, ("failures", "kl", "error"))  # each the first of a pair


class Verdict(NamedTuple):
    """One method's answers on a batch, alternating between a data set with effects and one without.

    Attributes
    ----------
    masks : (sets, terms)
    failed, unproved : (sets,), or one value for all.
    coefficients : (sets, parameters), unless they are the refit's.
    estimates : (sets,), of the target, unless they follow from the coefficients.
    """

    masks: Flags
    failed: Flags | bool = False
    unproved: Flags | bool = False
    coefficients: Floats | None = None
    estimates: Floats | None = None


def outcomes(
    drawn: Replicates, verdicts: list[Verdict], prediction: bool, streams: Sequence[np.random.Generator] = ()
) -> Floats:
    """(replicates, methods, `OUTCOMES`). Without `prediction` the divergence is NaN; without a target, the error.

    A divergence that has no closed form is measured on a fresh response from each replicate's own of the `streams`.
    """
    masks, truth = np.stack([verdict.masks for verdict in verdicts], axis=1), drawn.truth[:, None, 1:]
    values = np.full((len(truth), len(verdicts), len(OUTCOMES)), np.nan)
    chosen, unprompted = masks[0::2, :, 1:], masks[1::2, :, 1:]
    for i, flags in enumerate((truth, chosen & truth, chosen & ~truth, unprompted)):
        values[:, :, i] = flags.sum(axis=2)
    for m, verdict in enumerate(verdicts):
        for i, flagged in enumerate((verdict.failed, verdict.unproved), start=_FAILURES):
            values[:, m, i] = np.broadcast_to(flagged, len(masks)).reshape(-1, 2).sum(axis=1)
    if prediction or drawn.target is not None:
        refitted = np.array([verdict.coefficients is None for verdict in verdicts])
        # A method with its own estimates can have more terms than could be refitted, so it gets the smallest model.
        fitted = _refits(drawn.problem, np.where(refitted[:, None], masks, drawn.problem.space.smallest(1)))
        for m, verdict in enumerate(verdicts):
            if verdict.coefficients is not None:
                fitted[:, m] = np.nan_to_num(verdict.coefficients)
            if drawn.target is not None:
                weights, value = drawn.target
                estimates = (fitted[:, m] * weights).sum(axis=1)
                if verdict.estimates is not None:
                    estimates = np.where(verdict.failed, estimates, verdict.estimates)
                values[:, m, _ERROR : _ERROR + 2] = (estimates - value).reshape(-1, 2)
        if prediction:
            twice = [random for random in streams for _ in range(2)]
            divergence = drawn.problem.divergence(drawn.coefficients, fitted, drawn.dispersion, twice)
            values[:, :, _KL : _KL + 2] = divergence.reshape(len(truth), 2, -1).mT
    return values


def measures(values: Floats) -> dict[str, Floats]:
    """Each measure that these outcomes give, as (replicates, methods). Its rate is its mean over the replicates."""
    true, hits, false, unprompted, failures, unproved, kl, kl_null, error, error_null = np.moveaxis(values, 2, 0)
    found = {
        "sens1": (hits == true) & (false == 0),
        "sens2": hits == true,
        "spec": unprompted == 0,
        "found": np.divide(hits, true, out=np.ones(true.shape), where=true > 0),
        "false_terms": false,
        "fdr": false / np.maximum(hits + false, 1),
        "missed_terms": true - hits,
        "null_terms": unprompted,
    }
    if not np.isnan(kl).any():
        found |= {"kl": kl, "kl_null": kl_null}
    if not np.isnan(error).any():
        found |= {"bias": error, "mse": error**2, "mse_null": error_null**2}
    return found | {"failures": failures, "unproved": unproved}


def _refits(problem: Problem, masks: Flags) -> Floats:
    """(sets, methods, parameters), as `select` would report them. A model that several methods chose is fitted once."""
    own, back = distinct_models(masks)
    sets = own // masks.shape[1]
    fits = problem.fit(masks.reshape(-1, masks.shape[2])[own], sets)
    return np.nan_to_num(problem.finite_coefficients(fits, sets))[back]


def distinct_models(masks: Flags) -> tuple[Ints, Ints]:
    """Of masks (sets, methods, terms): the flat places of each data set's distinct ones, and which of them each is."""
    sets, methods, _ = masks.shape
    first = np.stack([(masks == masks[:, m, None]).all(axis=2).argmax(axis=1) for m in range(methods)], axis=1)
    return np.unique(first + methods * np.arange(sets)[:, None], return_inverse=True)
