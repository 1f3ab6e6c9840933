"""A digest of a user's method, so that a store can tell when it has changed.

It covers the code, and all that the code refers to: values, arrays, objects and the user's other functions. What a
library defines counts by its name alone.
"""

import dis
import hashlib
import inspect
import sys
import sysconfig
from collections.abc import Iterator, Mapping
from functools import partial
from itertools import pairwise
from types import CodeType, FunctionType
from typing import Any

import numpy as np
import pandas as pd

_LIBRARIES = tuple(sysconfig.get_path(name) for name in ("stdlib", "platstdlib", "purelib", "platlib"))


def fingerprint(method: Any) -> str:
    digest, seen, waiting = hashlib.sha256(), dict[int, Any](), [method]
    while waiting:
        value = waiting.pop()
        if isinstance(value, int | float | complex | str | bytes | range | np.generic | None):
            digest.update(repr(value).encode())
        elif id(value) not in seen:
            seen[id(value)] = value  # Holding it keeps its id from being used again.
            waiting += [type(value).__name__, *_parts(value)]
    return digest.hexdigest()[:16]


def _parts(value: Any) -> list[Any]:
    match value:
        case np.ndarray():
            return [value.shape, value.tolist() if value.dtype.hasobject else hashlib.sha256(value.tobytes()).digest()]
        case pd.DataFrame() | pd.Series():
            return [value.to_numpy(), *map(list, value.axes)]
        case Mapping():
            return list(value.items())
        case list() | tuple():
            return list(value)
        case set() | frozenset():
            return sorted(map(repr, value))
        case partial():
            return [value.func, value.args, value.keywords]
        case CodeType():
            return [value.co_code, value.co_names, value.co_consts]
    if inspect.ismethod(value):
        return [value.__func__, value.__self__]
    if inspect.ismodule(value) or (isinstance(value, FunctionType | type) and _from_library(value)):
        return [value.__name__]
    if isinstance(value, FunctionType):
        return [value.__code__, value.__defaults__, value.__kwdefaults__, _settings(value)]
    if isinstance(value, type):
        return [
            value.__bases__,
            {name: own for name, own in vars(value).items() if name == "__call__" or name[:2] != "__"},
        ]
    return [type(value), getattr(value, "__name__", None), getattr(value, "__dict__", None)]


def _from_library(definition: Any) -> bool:
    module = sys.modules.get(definition.__module__)
    built_in = definition.__module__ in sys.builtin_module_names
    return built_in or (getattr(module, "__file__", None) or "").startswith(_LIBRARIES)


def _settings(function: FunctionType) -> dict[str, Any]:
    """The outer values that a function reads. One that it assigns or appends to is its log, and no setting."""
    steps = list(_instructions(function.__code__))
    logs = {step.argval for step in steps if step.opname in ("STORE_GLOBAL", "STORE_DEREF")}
    logs |= {step.argval for step, after in pairwise(steps) if after.argval == "append"}
    named = (step.argval for step in steps if step.opname == "LOAD_GLOBAL")
    outer = {name: function.__globals__.get(name) for name in named} | dict(inspect.getclosurevars(function).nonlocals)
    return {name: value for name, value in outer.items() if name not in logs}


def _instructions(code: CodeType) -> Iterator[dis.Instruction]:
    yield from dis.get_instructions(code)
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from _instructions(inner)
