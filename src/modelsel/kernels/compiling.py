"""How kernels are compiled and cached."""

import contextlib
import hashlib
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import numba
import numpy as np
from numba.core import caching, codegen, compiler, event, registry
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Flags = NDArray[np.bool_]
Function = TypeVar("Function", bound=Callable[..., Any])

# Full fastmath would assume away infinities and NaN. Without reference counts (`_nrt`) a slice is free.
_OPTIONS = {
    "fastmath": {"reassoc", "contract", "nsz"},
    "error_model": "numpy",
    "_nrt": False,
    "no_cfunc_wrapper": True,
}

_SOURCES = hashlib.sha256(b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py"))))


class _Cache(caching.FunctionCache):
    """Numba's disk cache, stale when any kernel file changes and not only the caller's."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        self._cache_file = caching.IndexDataCacheFile(self.cache_path, self._impl.filename_base, _SOURCES.digest())


def kernel(function: Function) -> Function:
    """Compile a function that Python calls, on first use."""
    dispatcher = numba.njit(nogil=True, **_OPTIONS)(function)
    with contextlib.suppress(RuntimeError):  # No folder is writable: compile in every process.
        dispatcher._cache = _Cache(function)
    return dispatcher


class _Unbuilt(codegen.JITCodeLibrary):
    """A helper's code, which is optimised and built only as part of the kernels that call it.

    Numba would do both again at every level of nesting, which more than doubles the first run's wait.
    """

    _final_module: Any

    def _optimize_final_module(self) -> None:
        self._source = self._final_module.clone()
        for function in self._final_module.functions:
            if not function.is_declaration:
                function.linkage = "available_externally"

    def _finalize_final_module(self) -> None:
        super()._finalize_final_module()
        self._built, self._final_module = self._final_module, self._source


class _HelperCompiler(compiler.Compiler):
    def compile_extra(self, function: Callable[..., Any]) -> Any:
        self.state.library = _Unbuilt(self.state.targetctx.codegen(), function.__qualname__)
        return super().compile_extra(function)


class _Helper(registry.CPUDispatcher):
    def get_call_template(self, arguments: Any, keywords: Any) -> Any:
        """Compile once for each type of argument, and not again for each constant."""
        return super().get_call_template(tuple(map(numba.types.unliteral, arguments)), keywords)

    def __call__(self, *arguments: Any) -> Any:
        raise TypeError(f"{self.py_func.__name__} can be called only from a kernel.")


def helper(function: Function, *, inline: bool = False) -> Function:
    """Make a function callable from kernels, and from nowhere else."""
    options = {"nopython": True, "no_cpython_wrapper": True, "forceinline": inline, **_OPTIONS}
    return _Helper(function, targetoptions=options, pipeline_class=_HelperCompiler)


def inlined(function: Function) -> Function:
    """As `helper`, for a small function that must be inlined so that the loop around it vectorises."""
    return helper(function, inline=True)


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
