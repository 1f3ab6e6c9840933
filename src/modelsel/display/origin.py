"""The command or the call that made a result, recorded so that a report can say how to repeat it."""

import dataclasses
import functools
import inspect
import numbers
import os
import shlex
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, NamedTuple, ParamSpec, TypeVar

from modelsel.display.references import with_references
from modelsel.shared_options import SEED, documented

Arguments = ParamSpec("Arguments")
Made = TypeVar("Made")

command_line: ContextVar[Sequence[str]] = ContextVar("command_line", default=())

_ROW_BY_ROW = ("data", "draws", "folds", "test")  # These hold the user's own values, so a report only names them.
_LINE = 80


class Origin(NamedTuple):
    """`command` is for a shell, or for Python after ``import modelsel as ms``."""

    command: str
    shell: bool
    seed: int


@contextmanager
def typed(arguments: Sequence[str]) -> Iterator[None]:
    """Let the verbs that run meanwhile record this command line in place of their own calls."""
    token = command_line.set(tuple(arguments))
    try:
        yield
    finally:
        command_line.reset(token)


def recorded(verb: Callable[Arguments, Made]) -> Callable[Arguments, Made]:
    """Make a verb's result, and the results inside it, remember how they were asked for.

    The verb's help also gets the shared options that it takes, and the works that it cites.
    """
    parameters = inspect.signature(verb).parameters

    @functools.wraps(with_references(documented(verb)))
    def run(*positional: Arguments.args, **named: Arguments.kwargs) -> Made:
        result, words = verb(*positional, **named), command_line.get()
        given = dict(zip(parameters, positional, strict=False))
        command = shlex.join(["modelsel", *words]) if words else _call(verb.__name__, given, named)
        # A result that keeps its seed knows best, since a study may read it from a file.
        seed: Any = getattr(result, "seed", (given | named).get("seed", SEED))
        _stamp(result, Origin(command, bool(words), seed))
        return result

    return run


def _stamp(result: Any, origin: Origin) -> None:
    for name, inner in vars(result).items():
        if hasattr(type(inner), "_origin"):
            _stamp(inner, origin if origin.shell else origin._replace(command=f"{origin.command}.{name}"))
    object.__setattr__(result, "_origin", origin)  # Results are frozen.


def _call(verb: str, positional: Mapping[str, Any], named: Mapping[str, Any]) -> str:
    parts = [_argument(name, value) for name, value in positional.items()]
    parts += [f"{name}={_argument(name, value)}" for name, value in named.items()]
    line = f"ms.{verb}({', '.join(parts)})"
    return line if len(line) <= _LINE else "\n".join([f"ms.{verb}(", *(f"    {part}," for part in parts), ")"])


def _argument(name: str, value: Any) -> str:
    """The value as Python source, or where it cannot or must not be spelt out, the parameter's name."""
    if name in _ROW_BY_ROW and not isinstance(value, str | os.PathLike | numbers.Integral | None):
        return name
    try:
        return _source(value)
    except TypeError:
        return name


def _source(value: Any) -> str:
    match value:
        case None | bool() | range():
            return repr(value)
        case str() | os.PathLike():
            return repr(str(value))
        case numbers.Real():
            return repr(int(value) if isinstance(value, numbers.Integral) else float(value))
        case list() | tuple() | set():
            return f"[{', '.join(map(_source, value))}]"
        case Mapping():
            return "{" + ", ".join(f"{_source(key)}: {_source(item)}" for key, item in value.items()) + "}"
    if not (dataclasses.is_dataclass(value) and type(value).__module__.startswith("modelsel.")):
        raise TypeError(f"{type(value).__name__} has no source")
    fields = [(field, getattr(value, field.name)) for field in dataclasses.fields(value) if field.init]
    changed = [f"{field.name}={text}" for field, item in fields if (text := _source(item)) != repr(field.default)]
    return f"ms.{type(value).__name__}({', '.join(changed)})"
