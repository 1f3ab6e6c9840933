"""The researcher's expected loss (Karhunen 2025, section 2)."""

from dataclasses import dataclass

from modelsel import options
from modelsel.errors import OptionError


@dataclass(frozen=True)
class Loss:
    """What mistakes cost, and how likely it is that there is an effect to find.

    ::

        loss = prior·[miss·(1 − sens2) + clutter·(sens2 − sens1)] + (1 − prior)·false_alarm·(1 − spec)

    With ``clutter=0`` this is the paper's Loss 1, and otherwise the linear form of its Loss 2.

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

    prior: float = 0.5
    miss: float = 1.0
    false_alarm: float = 1.0
    clutter: float = 0.0

    def __post_init__(self) -> None:
        object.__setattr__(self, "prior", options.number("prior", self.prior, 0, 1))
        for cost in ("miss", "false_alarm", "clutter"):
            object.__setattr__(self, cost, options.number(cost, getattr(self, cost), 0))
        if self.prior * (self.miss + self.clutter) + (1 - self.prior) * self.false_alarm == 0:
            raise OptionError("Under this loss no mistake costs anything. Raise miss, false_alarm or clutter.")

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
    def name(self) -> str | None:
        """The preset that this loss equals, if any."""
        return next((name for name, preset in PRESETS.items() if preset == self), None)

    def __str__(self) -> str:
        values = f"prior {self.prior:g}, miss {self.miss:g}, false alarm {self.false_alarm:g}, clutter {self.clutter:g}"
        return f"{self.name} ({values})" if self.name else values


PRESETS = {
    "detect": Loss(0.5, 1, 1, 0),
    "detect-cautious": Loss(0.5, 1, 5, 0),
    "identify": Loss(0.5, 1, 1, 1),
    "identify-cautious": Loss(0.5, 1, 5, 1),
}


def as_loss(loss: Loss | str) -> Loss:
    return loss if isinstance(loss, Loss) else Loss.preset(loss)
