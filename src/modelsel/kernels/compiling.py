"""How kernels are compiled and cached.

On a tested release of numba they use the extensions in `internals`. On any other they use plain `njit`, which gives
the same answers more slowly. Under `NUMBA_DISABLE_JIT=1` they run as Python, for a debugger.
"""

import contextlib
import functools
import hashlib
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import numba
import numpy as np
from numba.core import event

Function = TypeVar("Function", bound=Callable[..., Any])

_TESTED = ("0.68.",)  # Add a release of numba here once the tests pass with it.

EXTENDED = numba.__version__.startswith(_TESTED) and not numba.config.DISABLE_JIT

if EXTENDED:
    from . import internals

# Full fastmath would assume away infinities and NaN.
_OPTIONS: dict[str, Any] = {"fastmath": {"reassoc", "contract", "nsz"}, "error_model": "numpy"}
# Without reference counts a slice is free. The option is private, so it is set only if this numba has it.
if hasattr(getattr(sys.modules.get("numba.core.options"), "DefaultOptions", None), "_nrt"):
    _OPTIONS["_nrt"] = False


@functools.cache
def _digest(folder: Path) -> bytes:
    return hashlib.sha256(b"".join(path.read_bytes() for path in sorted(folder.glob("*.py")))).digest()


_RELEASE = numba.__version__.encode() + _digest(Path(__file__).parent)


def kernel(function: Function) -> Function:
    """Compile a function that Python calls, on first use. Its cached code goes stale when any kernel file changes."""
    if numba.config.DISABLE_JIT:
        return np.errstate(all="ignore")(function)  # Compiled arithmetic overflows silently too.
    path = Path(function.__code__.co_filename)  # A model class may have a file of kernels, or a folder of them.
    stamp = _RELEASE + (_digest(path.parent) if path.parent.name == "kernels" else path.read_bytes())
    if EXTENDED:
        return internals.kernel(function, _OPTIONS, stamp)
    # Numba watches only the kernel's own file, but names its cache files after the function.
    function.__qualname__ += f"_{hashlib.sha256(stamp).hexdigest()[:16]}"
    with contextlib.suppress(RuntimeError):  # No folder is writable: compile in every process.
        return numba.njit(nogil=True, cache=True, **_OPTIONS)(function)
    return numba.njit(nogil=True, **_OPTIONS)(function)


def helper(function: Function, *, inline: bool = False) -> Function:
    """Make a function callable from kernels. Python must not call it."""
    options = {"forceinline": inline, **_OPTIONS}
    return internals.helper(function, options) if EXTENDED else numba.njit(**options)(function)


def inlined(function: Function) -> Function:
    """Make a small function callable from kernels, and inline it so that the loop around it vectorises."""
    return helper(function, inline=True)


def record_type(fields: list[tuple[str, type]]) -> np.dtype:
    """The type of an array of records whose fields are attributes, whether or not the kernels are compiled."""
    return np.dtype((np.record, np.dtype(fields, align=True)))


class _CompileNotice(event.Listener):
    """Says once why the first run is slow."""

    given = False

    def on_start(self, event: Any) -> None:
        if not self.given and event.data["dispatcher"].py_func.__module__.startswith(__package__):
            self.given = True
            print("modelsel: compiling its kernels; later runs start at once.", file=sys.stderr, flush=True)

    def on_end(self, event: Any) -> None:
        pass


event.register("numba:compile", _CompileNotice())
