"""The floor: the Bayes rule that knows a scenario's prior. No method has a lower expected loss.

It knows the intercept, the dispersion, and the number and sizes of the effects, but not their places or signs.
Only three answers can be best: nothing, the likeliest set of terms, or all the terms.
"""

import itertools
import math
from functools import lru_cache

import numpy as np
from scipy import special

from modelsel.arrays import Flags, Floats
from modelsel.errors import OptionError
from modelsel.models.glm.problem import GLMProblem
from modelsel.simulation.loss import AnyLoss, Loss
from modelsel.simulation.scenario import Scenario

_MOST_NUMBERS = 2 * 10**7


def check_floor(scenario: Scenario, loss: AnyLoss) -> None:
    """Refuse a scenario or a loss for which the rule is not worked out."""
    if not isinstance(loss, Loss):
        raise OptionError("The floor is for a loss on the three rates, such as 'identify'.")
    if scenario.model_class is not None:
        raise OptionError(f"The floor is for generalised linear models, and not for {scenario.title}.")
    fields = ("factors", "coefficients", "prevalence", "noise_df", "generator", "groups")
    unusual = [name for name in fields if getattr(scenario, name)]
    unusual += ["taper"] * (scenario.taper < 1)
    unusual += ["dispersion"] * (scenario.family != "gaussian" and scenario.spread > 0)
    if unusual or not scenario.effects:
        raise OptionError(f"The floor is not available for a scenario with {unusual[0] if unusual else 'no effects'}.")
    rows = scenario.n * scenario.trials * (scenario.family != "gaussian") + scenario.covariates
    if math.comb(scenario.covariates, scenario.effects) * 2**scenario.effects * rows > _MOST_NUMBERS:
        raise OptionError("The floor weighs every placing of the effects, and this scenario has too many.")


def bayes_rule(scenario: Scenario, loss: Loss, problem: GLMProblem) -> Flags:
    """(sets, terms): the answer of least posterior expected loss."""
    truths = _placings(scenario.covariates, scenario.effects)
    masks, slopes = problem.space.smallest(len(problem)), scenario.effect_size * truths.reshape(-1, scenario.covariates)
    for b, design in enumerate(problem.designs(np.arange(len(problem)))):
        ratios = _log_ratios(scenario, problem, slopes, problem.x[design, 1:], problem.y[b]).reshape(truths.shape[:2])
        top = max(ratios.max(), 0.0)
        each, null = loss.prior * np.exp(ratios - top).sum(axis=1) / ratios.size, (1 - loss.prior) * math.exp(-top)
        alarm = loss.false_alarm * null
        risks = [
            loss.miss * each.sum(),
            alarm + loss.miss * (each.sum() - each.max()),
            alarm + loss.clutter * each.sum(),
        ]
        masks[b, 1:] = (False, truths[each.argmax(), 0] != 0, True)[int(np.argmin(risks))]
    return masks


@lru_cache(4)
def _placings(covariates: int, effects: int) -> Floats:
    """(sets of terms, signs, covariates), of −1, 0 and 1."""
    places = np.eye(covariates)[list(itertools.combinations(range(covariates), effects)), :]
    return np.array(list(itertools.product((-1, 1), repeat=effects))) @ places


def _log_ratios(scenario: Scenario, problem: GLMProblem, slopes: Floats, x: Floats, y: Floats) -> Floats:
    """The log-likelihood of each row of `slopes`, less that of no effects."""
    if problem.family.gaussian:
        return (
            slopes @ (x @ (y - scenario.intercept)) - (slopes @ (x @ x.T) * slopes).sum(axis=1) / 2
        ) / scenario.spread
    link, eta = problem.family.link, scenario.intercept + np.vstack([slopes, np.zeros(len(x))]) @ x
    mean = link.mean(eta)
    if scenario.family == "binomial":
        loglik = np.log(np.where(y > 0, mean, link.rest(eta)) + 1e-300).sum(axis=1)
    else:
        loglik = (special.xlogy(y, mean) - mean).sum(axis=1)
    return loglik[:-1] - loglik[-1]
