"""SciPy's LAPACK, in place and without the GIL, which its Python wrappers hold.

A matrix is float32, as (n, at least n), and only the lower triangle is read or written.
"""

from ctypes import CFUNCTYPE, byref, c_int64, c_void_p
from functools import cache
from typing import Any

import numpy as np
from numba.extending import get_cython_function_address

from kinfold._types import Array

_BY_LAPACK = 64  # rows


def factorise(matrix: Array) -> bool:
    """Replace it with its Cholesky factor. False if, after rounding, it has none."""
    return _call("spotrf", matrix) == 0


def invert(factor: Array) -> None:
    """Replace a triangular matrix, whose upper part is 0, with its inverse."""
    n = len(factor)
    if not _BY_LAPACK < n <= 8 * _BY_LAPACK:
        _call("strtri", factor, b"N")
        return
    # At these sizes OpenBLAS works column by column, and takes three times as long as this.
    half = n // 2
    first, second = factor[:half, :half], factor[half:, half:n]
    invert(first)
    invert(second)
    np.negative(second @ (factor[half:, :half] @ first), out=factor[half:, :half])


def _call(name: str, matrix: Array, *options: bytes) -> int:
    """Fortran sees the transpose, and so an upper triangle."""
    n, stride = c_int64(len(matrix)), c_int64(max(len(matrix), matrix.strides[0] // 4))
    status = c_int64(0)
    arguments = b"U", *options, byref(n), matrix.ctypes.data, byref(stride), byref(status)
    _routine(name, len(arguments))(*arguments)
    return status.value


@cache
def _routine(name: str, n_arguments: int) -> Any:
    address = get_cython_function_address("scipy.linalg.cython_lapack", name)
    return CFUNCTYPE(None, *[c_void_p] * n_arguments)(address)
