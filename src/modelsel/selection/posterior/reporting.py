"""Which terms to report, given a posterior and what mistakes cost."""

from typing import NamedTuple

import numpy as np

from modelsel.arrays import Flags, Ints
from modelsel.models.posterior import Posterior
from modelsel.models.space import Space
from modelsel.simulation.loss import AnyLoss, Loss, TermLoss

_SURE = 0.9
_CLEAR_LEADER = 0.8  # A term this likely needs no group.
_PLAUSIBLE = 0.02
_ROUNDING = 1e-9


class Proxies(NamedTuple):
    """Correlated terms, the likeliest first, and the `probability` that at least one of them has an effect."""

    terms: Ints
    probability: float


def threshold(loss: AnyLoss) -> float:
    """The probability above which reporting a term costs less than leaving it out."""
    return loss.false_term / (loss.miss + loss.false_term) if isinstance(loss, TermLoss) else 0.5


def prior_of(loss: AnyLoss) -> float:
    """The prior probability of some effect. A loss on estimates that counts only data with effects does not claim 1."""
    return 0.5 if loss.prior == 1 and not isinstance(loss, Loss | TermLoss) else loss.prior


def choose_terms(space: Space, posterior: Posterior, loss: AnyLoss) -> Flags:
    """The model (terms,) to report.

    Under a `Loss` it is the most probable model that is not empty, if a miss is the greater risk. Otherwise it has the
    terms above the threshold. Unless a false term costs more than a miss, it also has the likeliest of any proxies
    that are sure only together.
    """
    posterior = posterior.with_prior(loss.prior)
    if isinstance(loss, Loss):
        some = posterior.some_effect
        worthwhile = some * loss.miss > (1 - some) * loss.false_alarm
        return posterior.masks[1 + posterior.log_weights[1:].argmax() if worthwhile else 0]
    wanted = posterior.inclusion > threshold(loss) + _ROUNDING
    for group in find_proxies(posterior) if threshold(loss) <= 0.5 else ():
        wanted[group.terms[0]] = True
    return space.complete(wanted[None], -posterior.inclusion[None])[0]


def find_proxies(posterior: Posterior) -> list[Proxies]:
    """Groups of correlated terms, none of them sure, that the data show to hold an effect between them.

    A group must be far less likely to be wholly absent than its members' own probabilities would suggest. Otherwise
    any large set of doubtful terms would make one.
    """
    inclusion, groups = posterior.inclusion.round(9), []
    doubtful = (inclusion > _PLAUSIBLE) & (inclusion < _SURE)
    pairs = posterior.related[doubtful[posterior.related].all(axis=1)]
    # No group can be sure if its leader and all that are related to it are not.
    within_reach = inclusion + np.bincount(pairs.ravel(), inclusion[pairs[:, ::-1]].ravel(), len(inclusion))
    leaders = np.flatnonzero(doubtful & (within_reach >= _SURE - _ROUNDING))
    for leader in leaders[np.argsort(-inclusion[leaders], kind="stable")]:
        others = pairs[(pairs == leader).any(axis=1)].sum(axis=1) - leader
        members = np.append(leader, others[doubtful[others]])
        if not doubtful[leader] or inclusion[leader] > _CLEAR_LEADER or inclusion[members].sum() < _SURE:
            continue
        absent = posterior.weights @ np.logical_and.accumulate(~posterior.masks[:, members], axis=1)
        # The closest members come first. One that does little for the group's probability is not of it.
        members = members[np.append(True, (np.diff(absent) < -_PLAUSIBLE) & (absent[1:] < 0.8 * absent[:-1] + 0.2))]
        none = float(posterior.weights @ ~posterior.masks[:, members].any(axis=1))
        if none < 1 - _SURE and none < np.prod(1 - inclusion[members]) / 2:
            groups.append(Proxies(members[np.lexsort((members, -inclusion[members]))], 1 - none))
            doubtful[members] = False
    return groups
