"""Checks on option values, each with a message that names the option."""

import math
import numbers
import sys
from collections.abc import Callable, Hashable, Iterable, Mapping
from typing import Any, TypeVar

from modelsel.errors import OptionError, suggestion

Value = TypeVar("Value")
Number = TypeVar("Number", int, float)


def whole(name: str, value: Any, least: int, most: float = math.inf) -> int:
    """A whole number from `least` to `most`."""
    if not (_is_finite(value) and value == int(value) and least <= value <= most):
        span = f"from {least:,} to {most:,}" if most < math.inf else f"of at least {least:,}"
        raise OptionError(f"{name} must be a whole number {span}, not {value!r}.")
    return int(value)


def number(name: str, value: Any, least: float = -math.inf, most: float = math.inf, *, strict: bool = False) -> float:
    """A finite number from `least` to `most`, or if `strict` between them."""
    too_large = isinstance(value, int) and abs(value) > sys.float_info.max
    if too_large or not (_is_finite(value) and (least < value < most if strict else least <= value <= most)):
        words = ("above", "below") if strict else ("at least", "at most")
        limits = [f"{word} {limit:g}" for word, limit in zip(words, (least, most), strict=True) if math.isfinite(limit)]
        span = ", " + " and ".join(limits) if limits else ""
        raise OptionError(f"{name} must be a finite number{span}, not {value!r}.")
    return float(value)


def effort(value: Any) -> float:
    """The factor on a budget of work."""
    return number("effort", value, 1e-6, 1e6)


def level(value: Any) -> float:
    """That of an interval."""
    return number("level", value, 0, 1, strict=True)


def flag(name: str, value: Any) -> bool:
    if not (isinstance(value, Hashable) and value in {True, False}):
        raise OptionError(f"{name} must be true or false, not {value!r}.")
    return bool(value)


def lookup(kind: str, name: Any, known: Mapping[str, Value]) -> Value:
    """The entry with this name, whatever its letter case and whether it is spelt with - or _."""
    key = name if isinstance(name, str) else ""
    key = key if key in known else key.strip().lower().replace("_", "-")
    if key not in known:
        raise OptionError(f"There is no {kind} {name!r}. {suggestion(name, known)}")
    return known[key]


def choice(kind: str, name: Any, names: Iterable[str]) -> str:
    """One of `names`, matched as by `lookup`."""
    return lookup(kind, name, {known: known for known in names})


def several(value: Any) -> list[Any]:
    """An option that takes a list, given as one item, many or none."""
    if value is None:
        return []
    return list(value) if isinstance(value, Iterable) and not _is_single(value) else [value]


def span(name: str, value: Any, check: Callable[[str, Any], Number]) -> tuple[Number, Number]:
    """The two ends of a range, given as a pair or as one value for both."""
    ends = [check(name, end) for end in several(value)]
    if len(ends) not in (1, 2) or ends[0] > ends[-1]:
        raise OptionError(f"{name} must be one value, or the lowest and the highest, not {value!r}.")
    return ends[0], ends[-1]


def _is_single(value: Any) -> bool:
    """Text and an array of no dimensions claim to be iterable."""
    return isinstance(value, str) or getattr(value, "ndim", None) == 0


def _is_finite(value: Any) -> bool:
    if isinstance(value, numbers.Integral):
        return not isinstance(value, bool)
    return isinstance(value, numbers.Real) and math.isfinite(value)
