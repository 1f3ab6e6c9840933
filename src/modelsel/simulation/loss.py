"""The researcher's expected loss (Karhunen 2025, section 2), and others that are linear in the measures too."""

import dataclasses
import math
import re
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from modelsel import options
from modelsel.errors import OptionError, suggestion


@dataclass(frozen=True)
class AnyLoss(ABC):
    """A constant plus a weighted sum of measures. `prior` is the probability that there is an effect."""

    prior: float = 0.5

    def __post_init__(self) -> None:
        for name, value in dataclasses.asdict(self).items():
            object.__setattr__(self, name, options.number(name, value, 0, 1 if name == "prior" else math.inf))
        if not any(self.slopes.values()):
            raise OptionError("Under this loss no mistake costs anything. Raise one of the costs.")

    @property
    @abstractmethod
    def slopes(self) -> dict[str, float]:
        """The weight of each measure that counts."""

    @property
    def constant(self) -> float:
        return 0.0

    def close(self, least: float) -> float:
        """A difference from the `least` loss that does not matter."""
        return 0.01 * least

    @property
    def name(self) -> str | None:
        """The preset that this loss equals, if any."""
        return next((name for name, preset in _NAMED.items() if preset == self), None)

    def __str__(self) -> str:
        values = ", ".join(f"{name.replace('_', ' ')} {value:g}" for name, value in dataclasses.asdict(self).items())
        return f"{self.name} ({values})" if self.name else values


@dataclass(frozen=True)
class Loss(AnyLoss):
    """What mistakes cost, and how likely it is that there is an effect to find.

    ::

        loss = prior·[miss·(1 − sens2) + clutter·(sens2 − sens1)] + (1 − prior)·false_alarm·(1 − spec)

    With ``clutter=0`` this is Loss 1 of Karhunen (2025), and otherwise the linear form of its Loss 2.

    Parameters
    ----------
    prior : float
        The probability that some candidate term has an effect.
    miss : float
        The cost of leaving out a true term.
    false_alarm : float
        The cost of choosing any term when none has an effect.
    clutter : float
        The cost of choosing a false term along with all the true ones.
    """

    miss: float = 1.0
    false_alarm: float = 1.0
    clutter: float = 0.0

    @classmethod
    def from_utilities(cls, prior: float, u1: float, u2: float, u3: float, u4: float) -> "Loss":
        """A constant minus the expected utility of the paper's Eq. 4.

        Parameters
        ----------
        u1, u2 : float
            The payoffs for finding a true effect, and for missing it.
        u3, u4 : float
            When there is no effect, the payoffs for reporting one, and for reporting nothing.
        """
        u1, u2, u3, u4 = (options.number(f"u{i}", u) for i, u in enumerate((u1, u2, u3, u4), start=1))
        if u1 < u2 or u4 < u3:
            raise OptionError("A right answer must pay at least as much as a wrong one: u1 ≥ u2 and u4 ≥ u3.")
        return cls(prior, miss=u1 - u2, false_alarm=u4 - u3)

    @classmethod
    def preset(cls, name: str) -> "Loss":
        """One of "detect", "detect-cautious", "identify" and "identify-cautious"."""
        return options.lookup("loss", name, PRESETS)

    def expected(self, sens1: float, sens2: float, spec: float) -> float:
        """The loss of a method with these rates."""
        with_effect = self.miss * (1 - sens2) + self.clutter * (sens2 - sens1)
        return self.prior * with_effect + (1 - self.prior) * self.false_alarm * (1 - spec)

    @property
    def slopes(self) -> dict[str, float]:
        rates = {"sens1": (1, 0, 0), "sens2": (0, 1, 0), "spec": (0, 0, 1)}
        return {name: self.expected(*unit) - self.constant for name, unit in rates.items()}

    @property
    def constant(self) -> float:
        return self.expected(0, 0, 0)

    def close(self, least: float) -> float:
        return 0.005


@dataclass(frozen=True)
class TermLoss(AnyLoss):
    """A loss that counts the terms that are missed and those that are falsely reported.

    Parameters
    ----------
    prior : float
        The probability that some candidate term has an effect.
    miss : float
        The cost of each true term that is left out.
    false_term : float
        The cost of each term without an effect that is chosen.
    """

    miss: float = 1.0
    false_term: float = 1.0

    @property
    def slopes(self) -> dict[str, float]:
        return {
            "missed_terms": self.prior * self.miss,
            "false_terms": self.prior * self.false_term,
            "null_terms": (1 - self.prior) * self.false_term,
        }


@dataclass(frozen=True)
class PredictionLoss(AnyLoss):
    """The Kullback-Leibler divergence from the truth to the fitted model, summed over the rows.

    Parameters
    ----------
    prior : float
        The probability that some candidate term has an effect.
    """

    prior: float = 1.0

    @property
    def slopes(self) -> dict[str, float]:
        return {"kl": self.prior, "kl_null": 1 - self.prior}


@dataclass(frozen=True)
class EstimationLoss(AnyLoss):
    """The mean squared error of a target.

    Parameters
    ----------
    prior : float
        The probability that some candidate term has an effect.
    """

    prior: float = 1.0

    @property
    def slopes(self) -> dict[str, float]:
        return {"mse": self.prior, "mse_null": 1 - self.prior}


PRESETS = {
    "detect": Loss(0.5, 1, 1, 0),
    "detect-cautious": Loss(0.5, 1, 5, 0),
    "identify": Loss(0.5, 1, 1, 1),
    "identify-cautious": Loss(0.5, 1, 5, 1),
}
_NAMED: dict[str, AnyLoss] = {
    **PRESETS,
    "per-term": TermLoss(),
    "predict": PredictionLoss(),
    "estimate": EstimationLoss(),
}

GivenLoss = AnyLoss | str | Mapping[str, Any]


def as_loss(loss: GivenLoss | None, default: str = "identify") -> AnyLoss:
    """A loss as it is; by a preset's name; or from a dict of a "preset" and changes to it.

    A dict without a preset changes the `default`, unless it names a cost that only another kind of loss has.
    """
    if isinstance(loss, AnyLoss):
        return loss
    changes = {} if loss is None else dict(loss) if isinstance(loss, Mapping) else {"preset": loss}
    if "false_term" in changes:
        default = "per-term"
    elif changes.keys() & {"false_alarm", "clutter"}:
        default = "identify"
    preset = options.lookup("loss", changes.pop("preset", default), _NAMED)
    for name in changes.keys() - dataclasses.asdict(preset).keys():
        raise OptionError(f"The loss {preset.name} has no {name!r}. {suggestion(name, dataclasses.asdict(preset))}")
    return dataclasses.replace(preset, **changes)


def named_losses(given: GivenLoss | Sequence[GivenLoss]) -> dict[str, AnyLoss]:
    """One loss or several, each under its dict's "name", its preset's, or else its place in the list."""
    losses: dict[str, AnyLoss] = {}
    for place, one in enumerate([given] if isinstance(given, Mapping) else options.several(given), start=1):
        own = dict(one) if isinstance(one, Mapping) else None
        name = own.pop("name", None) if own else None
        loss = as_loss(one if own is None else own)
        name = name or loss.name or f"loss-{place}"
        if not (isinstance(name, str) and re.fullmatch(r"\w[\w-]*", name)):
            raise OptionError(f"A loss's name is letters, digits, - and _, unlike {name!r}.")
        if losses.setdefault(name, loss) != loss:
            raise OptionError(f"Two losses have the name {name!r}.")
    if not losses:
        raise OptionError("loss is empty. Name at least one.")
    return losses


def plain_loss(loss: AnyLoss) -> dict[str, Any]:
    """The dict that `as_loss` makes into this loss."""
    preset = next(name for name, known in _NAMED.items() if type(known) is type(loss))
    return {"preset": preset, **dataclasses.asdict(loss)}
