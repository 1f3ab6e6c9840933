"""Commands that take their options' defaults and help from their verbs.

A verb's source is read and not imported, since importing it loads NumPy and would make ``--help`` slow.
"""

import ast
import inspect
import re
from collections.abc import Callable
from importlib import resources
from typing import Any

import modelsel as ms
from modelsel import shared_options
from modelsel.shared_options import PARAMETERS, unwrapped


def inheriting(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command's keyword options what they lack, from the verb of the same name: a default, and help."""
    verb = _definition(command.__name__)
    given = {argument.arg: value for argument, value in zip(verb.args.kwonlyargs, verb.args.kw_defaults, strict=True)}
    own = command.__kwdefaults__ or {}
    taken = inspect.signature(command).parameters.keys() - own.keys()
    command.__kwdefaults__ = own | {name: _value(given[name]) for name in taken if given.get(name)}

    summary, _, entries = inspect.cleandoc(command.__doc__ or "").partition(PARAMETERS)
    inherited = (ast.get_docstring(verb) or "").partition(PARAMETERS)[2].partition("\n\n")[0].replace("`", "")
    inherited = re.sub(r"(?m)^(\w+) : \{(.*)\}.*\n {4}", r"\1\n    One of \2. ", unwrapped(inherited))
    # Of two entries for one name, the later counts.
    command.__doc__ = f"{summary}\n\n{PARAMETERS}{inherited}\n{unwrapped(entries)}"
    return command


def _definition(name: str) -> ast.FunctionDef:
    source = resources.files(ms).joinpath(ms.HOMES[name].replace(".", "/") + ".py").read_text(encoding="utf-8")
    named = [node for node in ast.parse(source).body if isinstance(node, ast.FunctionDef) and node.name == name]
    return named[-1]  # Any before it are overloads.


def _value(default: Any) -> Any:
    """A literal, or a constant of `shared_options`."""
    return getattr(shared_options, default.id) if isinstance(default, ast.Name) else ast.literal_eval(default)
