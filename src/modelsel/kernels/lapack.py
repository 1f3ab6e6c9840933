"""LAPACK's Cholesky factorisation and inverse, from SciPy, for matrices that are too large for plain loops."""

import ctypes
from typing import Any

import numba
import numpy as np
from llvmlite import binding
from numba.extending import get_cython_function_address
from numpy.typing import NDArray

from modelsel.arrays import Floats
from modelsel.kernels.compiling import helper

_UPPER = int.from_bytes(b"UUUU")  # in Fortran's order, which is the lower triangle in C's


def _routine(name: str) -> Any:
    """A routine of five pointers. Compiled code finds it by a name, since an address cannot be cached."""
    address = get_cython_function_address("scipy.linalg.cython_lapack", name)
    if numba.config.DISABLE_JIT:
        return ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * 5)(address)
    binding.add_symbol(f"modelsel_{name}", address)
    return numba.types.ExternalFunction(f"modelsel_{name}", numba.void(*[numba.uintp] * 5))


_potrf, _potri = _routine("dpotrf"), _routine("dpotri")


def new_arguments() -> NDArray[np.int32]:
    """Room for the arguments that LAPACK takes by reference. Each thread needs its own."""
    return np.zeros(4, np.int32)


@helper
def cholesky_or_inverse(matrix: Floats, invert: bool, arguments: NDArray[np.int32]) -> bool:
    """Replace the lower triangle of the leading square by its factor, or a factor by the matrix's inverse.

    Returns whether the matrix is positive definite.
    """
    arguments[0], arguments[1], arguments[2] = _UPPER, matrix.shape[0], matrix.shape[1]
    side, order, stride = arguments.ctypes.data, arguments[1:].ctypes.data, arguments[2:].ctypes.data
    if invert:
        _potri(side, order, matrix.ctypes.data, stride, arguments[3:].ctypes.data)
    else:
        _potrf(side, order, matrix.ctypes.data, stride, arguments[3:].ctypes.data)
    return bool(arguments[3] == 0)
