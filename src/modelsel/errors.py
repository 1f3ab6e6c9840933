"""The errors that modelsel raises for input it cannot use."""

import difflib
from collections.abc import Iterable


class ModelselError(Exception):
    """The root of every error that modelsel raises on purpose."""


class DataError(ModelselError, ValueError):
    """A file or a table cannot be used as it is."""


class FormulaError(ModelselError, ValueError):
    """A formula is malformed, unsafe, or names something that the table lacks."""


class OptionError(ModelselError, ValueError):
    """An option has a value that it cannot take."""


class StoreError(ModelselError):
    """A study's store cannot be read or written, or was made for another plan."""


def suggestion(name: object, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known name, or else lists the first few."""
    names = list(known)
    folded = {candidate.casefold(): candidate for candidate in names}
    nearest = difflib.get_close_matches(str(name).casefold(), folded, n=1)
    if nearest:
        return f"Did you mean {folded[nearest[0]]!r}?"
    return f"Choose from: {listing(names, most=20)}." if names else "There are none to choose from."


def listing(names: Iterable[object], most: int = 8) -> str:
    """Names joined by commas, cut short so that a message stays readable."""
    texts = [str(name) for name in names]
    rest = f" and {len(texts) - most:,} more" if len(texts) > most else ""
    return ", ".join(texts[:most]) + rest
