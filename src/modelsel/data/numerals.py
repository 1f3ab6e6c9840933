"""Numbers as people write them: with either decimal mark, digit groups, a currency or a percent sign."""

import re
from collections import Counter
from collections.abc import Iterable

MARKS = (".", ",")


def _pattern(mark: str, group: str) -> re.Pattern[str]:
    # Groups of two before the last group are the Indian way: 12,34,567.
    grouped = rf"[1-9]\d{{0,2}}(?:[{group}'’\s]\d{{2,3}})*[{group}'’\s]\d{{3}}"
    return re.compile(
        rf"(?P<sign>[-−+]?)(?:[$€£¥]\s?)?(?=[{mark}]?\d)(?P<whole>{grouped}|\d*)"
        rf"(?:[{mark}](?P<fraction>\d*))?(?P<exponent>[eE][-+]?\d+)?(?:\s?[$€£¥%])?"
    )


_PATTERNS = {".": _pattern(".", ","), ",": _pattern(",", ".")}
_FULL_WIDTH = str.maketrans("．，－", ".,-")
_ONES = str.maketrans("23456789", "11111111")
_LEDGER_NEGATIVE = re.compile(r"\((.+)\)|(.*[.,]\d+)-")


def _match(text: str, mark: str) -> re.Match[str] | None:
    text = text.translate(_FULL_WIDTH)
    if negative := _LEDGER_NEGATIVE.fullmatch(text):
        text = f"-{negative[1] or negative[2]}"
    return _PATTERNS[mark].fullmatch(text)


def parse_number(text: str, mark: str) -> float | None:
    """The number that text spells with this decimal mark, if any. "12%" is 12, and "(1.5)" is -1.5."""
    if not (match := _match(text, mark)):
        return None
    whole = re.sub(r"\D", "", match["whole"])
    size = float(f"{whole}.{match['fraction'] or 0}{match['exponent'] or ''}")
    return -size if match["sign"] in ("-", "−") else size


def is_number(text: str) -> bool:
    """Whether text spells a number with either decimal mark."""
    return any(_match(text, mark) for mark in MARKS)


def evident_mark(texts: Iterable[str]) -> str | None:
    """The decimal mark of most texts that can be read in one way only: 1,5 counts, but 1,500 does not."""
    votes = Counter[str]()
    # The patterns tell only zero from the other digits, so thousands of numbers come in a few shapes.
    for shape, count in Counter(text.translate(_ONES) for text in texts).items():
        if len(marks := [mark for mark in MARKS if _match(shape, mark)]) == 1:
            votes[marks[0]] += count
    return votes.most_common(1)[0][0] if votes else None
