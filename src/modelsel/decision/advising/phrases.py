"""Costs, lists and numbers as an advice words them."""

from collections.abc import Sequence

from modelsel.display.document import fixed
from modelsel.errors import listing
from modelsel.simulation.loss import AnyLoss, Loss, TermLoss


def costs_sentence(loss: AnyLoss) -> str:
    name = f" (the loss {loss.name})" if loss.name else ""
    if isinstance(loss, TermLoss):
        return f"Each missed term costs {loss.miss:g}, and each false term {loss.false_term:g}{name}."
    if isinstance(loss, Loss):
        return (
            f"Missing any real term costs {loss.miss:g}, adding false terms to the real ones {loss.clutter:g}, and "
            f"reporting anything when nothing has an effect {loss.false_alarm:g}{name}."
        )
    return "New rows are like yours, and only the error of their predictions counts."


def joined(names: Sequence[str], most: int = 8) -> str:
    if not 1 < len(names) <= most:
        return listing(names, most)
    return f"{listing(names[:-1], most)} and {names[-1]}"


def probability_text(value: float) -> str:
    return ">0.99" if value >= 0.995 else "<0.01" if value < 0.005 else fixed(value, 2)


def about(count: float) -> str:
    return "under 0.1" if count < 0.05 else f"about {fixed(count, 1)}"
