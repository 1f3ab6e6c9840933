"""Every function and operator that a formula may use. Nothing outside these tables can be called."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from modelsel.data.columns import Values, level_name
from modelsel.data.formula import bases
from modelsel.data.formula.bases import State
from modelsel.data.formula.curve import curve
from modelsel.data.spellings import match_levels
from modelsel.errors import listing


def factor(state: State, x: Values, levels: Any = None, ref: Any = None, ordered: Any = None) -> pd.Categorical:
    """Treat values as categories, with `ref` or else the first of `levels` as the reference."""
    values = pd.Categorical(x).remove_unused_categories()
    if state:
        # New rows need not hold every level, and the encoder knows the order.
        return values
    state["learnt"] = True
    found = {level_name(level): level for level in values.categories}
    order = list(found) if levels is None else match_levels(_names(levels), found)
    if unlisted := found.keys() - set(order):
        raise ValueError(f"levels must list every value, and lacks {listing(sorted(unlisted))}")
    if ref is not None:
        [first] = match_levels([level_name(ref)], found)
        if first not in found:
            raise ValueError(f"ref must be one of the levels {listing(found)}")
        order.insert(0, first)
    categories = [found[name] for name in dict.fromkeys(order) if name in found]
    return values.reorder_categories(categories, ordered=None if ordered is None else bool(ordered))


def ordered(state: State, x: Values, levels: Any = None) -> pd.Categorical:
    """A factor whose levels rise in the order of `levels`, or else in their sorted order."""
    return factor(state, x, levels, ordered=True)


def relevel(state: State, x: Values, ref: Any) -> pd.Categorical:
    """Make `ref` the reference level."""
    return factor(state, x, ref=ref)


def is_in(x: Values, choices: Values) -> np.ndarray:
    """Whether each value is among the choices, which may be numbers or text."""
    values = pd.Categorical(x)
    levels = _names(values.categories)
    return np.isin(levels, match_levels(_names(choices), levels))[values.codes]


def equal(a: Values, b: Values) -> np.ndarray:
    """Compare numbers as numbers, and levels by name."""
    if isinstance(a, str):
        a, b = b, a
    if isinstance(b, str):
        return is_in(a, b)
    if isinstance(a, pd.Categorical) or isinstance(b, pd.Categorical):
        return np.equal(np.array(_names(a)), np.array(_names(b)))
    return np.equal(a, b)


def _combine(*values: Values) -> list[Values]:
    if not values or any(np.ndim(value) for value in values):
        raise ValueError("c() lists single values, as in c(1, 2), and takes no column")
    return list(values)


def _names(values: Values) -> list[str]:
    return [level_name(value) for value in np.ravel(np.asarray(values, dtype=object))]


def _log(x: np.ndarray, base: float = math.e) -> np.ndarray:
    return np.log(x) / np.log(base)


def _summary(statistic: Callable[[np.ndarray], Any]) -> Callable[..., float]:
    return lambda state, x: state.setdefault("value", statistic(x))


# The wrappers hide numpy's further arguments: out= would write into the user's table.
def _unary(function: Callable[..., Values]) -> Callable[..., Values]:
    return lambda x: function(x)


def _binary(function: Callable[..., Values]) -> Callable[..., Values]:
    return lambda x, y: function(x, y)


_ELEMENTWISE = "abs sqrt exp expm1 log2 log10 log1p sin cos tan sinh cosh tanh floor sign square"

FUNCTIONS: dict[str, Callable[..., Values]] = {
    "I": lambda x: x,
    "offset": lambda x: x,
    "log": _log,
    **{name: _unary(getattr(np, name)) for name in _ELEMENTWISE.split()},
    **{
        prefix + name: _unary(getattr(np, "arc" + name))
        for name in ("sin", "cos", "tan", "sinh", "tanh")
        for prefix in ("a", "arc")
    },
    "ceiling": _unary(np.ceil),
    "ceil": _unary(np.ceil),
    "round": lambda x, digits=0: np.round(x, int(digits)),
    "pmin": _binary(np.minimum),
    "pmax": _binary(np.maximum),
    "ifelse": lambda test, yes, no: np.where(test, yes, no),
    "as.numeric": lambda x: x,
    "c": _combine,
    "+": np.positive,
    "-": np.negative,
    "!": np.logical_not,
}

# These take a state as their first argument.
LEARNING_FUNCTIONS: dict[str, Callable[..., Values]] = {
    "factor": factor,
    "as.factor": factor,
    "C": factor,
    "ordered": ordered,
    "relevel": relevel,
    "scale": bases.scale,
    "center": bases.center,
    "poly": bases.poly,
    "bs": bases.bs,
    "ns": bases.ns,
    "cr": bases.ns,
    "curve": curve,
    "mean": _summary(np.mean),
    "median": _summary(np.median),
    "sd": _summary(lambda x: np.std(x) / np.sqrt(1 - 1 / np.size(x))),
    "min": _summary(np.min),
    "max": _summary(np.max),
}

OPERATORS: dict[str, Callable[..., Values]] = {
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "/": np.divide,
    "^": np.power,
    "%%": np.mod,
    "<": np.less,
    "<=": np.less_equal,
    ">": np.greater,
    ">=": np.greater_equal,
    "==": equal,
    "!=": lambda a, b: ~equal(a, b),
    "%in%": is_in,
    "&": np.logical_and,
    "|": np.logical_or,
}

# Everything else is given numbers only.
TAKES_TEXT = {"I", "c", "factor", "as.factor", "C", "ordered", "relevel", "==", "!=", "%in%"}
