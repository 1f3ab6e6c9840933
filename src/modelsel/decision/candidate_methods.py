"""The methods that a user gives to a simulation. Some become methods only once the loss and the data are known."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from modelsel import options
from modelsel.errors import OptionError, listing
from modelsel.focused.methods import FOCUSED
from modelsel.models.glm.problem import as_glm
from modelsel.models.problem import Problem
from modelsel.selection.custom import as_method, own_method
from modelsel.selection.fingerprint import fingerprint
from modelsel.selection.fit_cache import Choice, FitCache, Method
from modelsel.selection.methods import CALIBRATED, METHODS, STANDARD
from modelsel.selection.posterior.methods import BAYES, bayes
from modelsel.selection.tuning import Tuning
from modelsel.simulation.floor import bayes_rule, check_floor
from modelsel.simulation.loss import AnyLoss, TermLoss, as_loss, plain_loss
from modelsel.simulation.scenario import Scenario
from modelsel.simulation.summary import FLOOR, is_floor


@dataclass(frozen=True)
class ForLoss:
    """`bayes`, `calibrated` or the floor, under one loss."""

    name: str
    loss: AnyLoss

    @property
    def kind(self) -> str:
        return self.name.partition(":")[0]


CandidateMethod = Method | ForLoss


def definition(candidate: CandidateMethod) -> str:
    """Text that differs between two methods of one name."""
    if isinstance(candidate, ForLoss):
        return str(plain_loss(candidate.loss))
    return "" if candidate.own is None else fingerprint(candidate.own)


def candidate_methods(
    listed: Any, losses: Mapping[str, AnyLoss], problem: Problem, targeted: bool = False, loss_given: bool = True
) -> list[CandidateMethod]:
    """The first of the `losses` is the main one. The focused methods need a `targeted` simulation.

    Unless the main loss was `loss_given` by the user, `bayes` has its own default. "standard" stands for the
    standard methods that suit the model class of `problem`, and a method that is named must suit it.
    """
    found: dict[str, CandidateMethod] = {}
    for candidate in _each_candidate(listed, losses, problem, loss_given):
        if isinstance(candidate, Method):
            candidate.check(problem)
        first = found.setdefault(candidate.name, candidate)
        if first is not candidate and definition(first) != definition(candidate):
            raise OptionError(f"Two methods are called {candidate.name!r}. Name them, as in {{'mine': function}}.")
    if not targeted and (focused := [name for name in FOCUSED if found.get(name) is FOCUSED[name]]):
        raise OptionError(f"{focused[0]} is for a study with a target, such as 'x1'. For your own rows use focus.")
    if not found:
        raise OptionError("methods is empty. Name at least one method.")
    return list(found.values())


def _each_candidate(
    listed: Any, losses: Mapping[str, AnyLoss], problem: Problem, loss_given: bool
) -> Iterator[CandidateMethod]:
    """From one item or several. A dict names the user's own methods, and "standard" stands for the usual ones."""
    for item in _items(listed):
        if isinstance(item, Mapping):
            yield from (own_method(own, name) for name, own in item.items())
        elif isinstance(item, str) and item == "standard":
            yield from (_candidate(name, losses, loss_given) for name in suited(STANDARD, problem))
        else:
            yield _candidate(item, losses, loss_given)


def _items(listed: Any) -> Sequence[Any]:
    return [listed] if isinstance(listed, Mapping) or hasattr(listed, "fit") else options.several(listed)


def has_standard(listed: Any) -> bool:
    """Whether these methods have "standard" among them."""
    return any(isinstance(item, str) and item == "standard" for item in _items(listed))


def suited(names: Iterable[str], problem: Problem) -> list[str]:
    """Those of some built-in methods that suit a problem's model class."""
    return [name for name in names if METHODS[name].suits(problem)]


def left_out(names: Iterable[str], problem: Problem) -> tuple[str, ...]:
    """A sentence if some of these built-in methods do not suit a problem's model class."""
    unsuited = [name for name in names if not METHODS[name].suits(problem)]
    if not unsuited:
        return ()
    return (f"Not compared, since this model has no such penalised fit: {listing(unsuited)}.",)


def _candidate(given: Any, losses: Mapping[str, AnyLoss], loss_given: bool) -> CandidateMethod:
    kind, colon, name = given.partition(":") if isinstance(given, str) else ("", "", "")
    if (kind := kind.strip().lower()) not in (BAYES, CALIBRATED, FLOOR):
        return FOCUSED.get(kind) or as_method(given)
    if colon:
        return ForLoss(f"{kind}:{name}", losses.get(name) or as_loss(name))
    return ForLoss(kind, next(iter(losses.values())) if loss_given or kind != BAYES else TermLoss())


def to_tune(entered: Sequence[CandidateMethod]) -> list[ForLoss]:
    return [candidate for candidate in entered if isinstance(candidate, ForLoss) and candidate.kind == CALIBRATED]


def check_floors(entered: Sequence[CandidateMethod], scenario: Scenario | None) -> None:
    for candidate in entered:
        if isinstance(candidate, ForLoss) and is_floor(candidate.name):
            if scenario is None:
                raise OptionError("The floor is for the scenarios of a study, and not for advise.")
            check_floor(scenario, candidate.loss)


def as_fixed(candidate: CandidateMethod, tunings: Mapping[str, Tuning], scenario: Scenario | None = None) -> Method:
    if isinstance(candidate, Method):
        return candidate
    if is_floor(candidate.name):
        return Method(candidate.name, "the floor", partial(_floor, scenario, candidate.loss))
    if candidate.kind == BAYES:
        return bayes(candidate.loss, candidate.name)
    return tunings[candidate.name].method(candidate.name)


def _floor(scenario: Any, loss: Any, cache: FitCache) -> Choice:
    return Choice(bayes_rule(scenario, loss, as_glm(cache.problem)))
