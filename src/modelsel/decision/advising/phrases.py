"""Costs, lists and numbers as an advice words them."""

from collections.abc import Sequence

from modelsel.display.document import fixed, in_words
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
    """As `in_words`, but `most` are named even if others are only counted."""
    return listing(names, most) if len(names) > most else in_words(names, most)


def about(count: float) -> str:
    return "under 0.1" if count < 0.05 else f"about {fixed(count, 1)}"
