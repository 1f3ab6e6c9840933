"""What failed checks of fit leave of an advice's promises."""

from collections.abc import Sequence

from modelsel.checking.checker import Checks
from modelsel.checking.text import title
from modelsel.display.document import in_words

# The failures that change what an effect means, and leave the rates true of that.
_SCOPES = {
    "linearity": "These figures count straight-line effects. A curve can be missed, or show up in another term.",
    "proportional_hazards": "These figures count average effects over the follow-up. One that reverses can be missed.",
    "influence": "These figures take the influential row to be right.",
}


def distorting(checks: Checks) -> list[str]:
    """The failed checks under which probabilities and error rates are false."""
    return [title(name) for name, check in checks.failed.items() if check.distorts]


def instead_of_rates(checks: Checks) -> str:
    """What to say where the expected mistakes cannot be given, and otherwise nothing."""
    if not (names := distorting(checks)):
        return ""
    guide = "The probabilities and the intervals overstate the evidence"
    if names == ["variance"]:
        guide = "The probabilities can overstate the evidence, so go by the intervals"
    return (
        f"No error rates are given, since they would be false with the failed check of {in_words(names)}. {guide}. "
        "Mend the model as described above, and ask again."
    )


def beside_rates(checks: Checks) -> list[str]:
    """Sentences on what the expected mistakes leave out."""
    return [_SCOPES[name] for name in checks.failed if name in _SCOPES]


def still_true(assumptions: Sequence[str], checks: Checks) -> list[str]:
    """The sentences on the simulation, less that on power if a failed check makes it false."""
    return [text for text in assumptions if not (distorting(checks) and text.startswith("The smallest effect"))]


def knows_least_error(checks: Checks) -> bool:
    """Whether the model with the true coefficients would predict as well as any."""
    return not distorting(checks) and not checks.failed.keys() & {"linearity", "proportional_hazards"}
