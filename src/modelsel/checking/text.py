"""The checks of fit in words."""

from collections.abc import Sequence

from modelsel.checking.checker import Checks
from modelsel.display.document import Block, Note, Paragraph, in_words
from modelsel.models.diagnosis import OVERDISPERSED


def title(name: str) -> str:
    """A check's name as it is printed."""
    return name.replace("_", " ")


def with_checks(blocks: Sequence[Block], checks: Checks) -> list[Block]:
    """A result's blocks with the failed checks before its verdict, and the passed ones at the end."""
    summary = [Note(sentence) for sentence in passed_sentences(checks)]
    return [*with_failures(blocks, checks), *summary]


def with_failures(blocks: Sequence[Block], checks: Checks) -> list[Block]:
    """A result's blocks with the failed checks before its verdict. A note that one of them repeats is left out."""
    failed = checks.failed
    if "dispersion" in failed:
        blocks = [block for block in blocks if not (isinstance(block, Note) and block.text.startswith(OVERDISPERSED))]
    verdict = next(i for i, block in enumerate(blocks) if isinstance(block, Paragraph) and block.strong)
    # The note on the choice of a default method may have given the finding already.
    told = any(isinstance(block, Note) and "overdispersed (ĉ" in block.text for block in blocks)
    failures = []
    for name, check in failed.items():
        text = check.mend if told and name == "dispersion" else f"{check.finding} {check.mend}"
        failures.append(Paragraph(f"Failed check of {title(name)}. {text}"))
    return [*blocks[:verdict], *failures, *blocks[verdict:]]


def passed_sentences(checks: Checks) -> list[str]:
    """A sentence on the checks that passed, if any did."""
    passed = [title(name) for name, check in checks.by_name.items() if check.passed]
    return [f"Checks of fit that {checks.model} passed: {in_words(passed, 7)}."] if passed else []
