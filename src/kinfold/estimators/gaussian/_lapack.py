"""SciPy's LAPACK, in place and without the GIL, which its Python wrappers hold.

A matrix is float32, square with contiguous rows, and only the lower triangle is read or written.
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
    return _call("spotrf", len(matrix), *_address(matrix)) == 0


def invert(factor: Array) -> None:
    """Replace a triangular matrix, whose upper part is 0, with its inverse."""
    n = len(factor)
    if not _BY_LAPACK < n <= 8 * _BY_LAPACK:
        _call("strtri", b"N", n, *_address(factor))
        return
    # At these sizes OpenBLAS works column by column, and takes three times as long as this.
    half = n // 2
    first, second = factor[:half, :half], factor[half:, half:n]
    invert(first)
    invert(second)
    np.negative(second @ (factor[half:, :half] @ first), out=factor[half:, :half])


def solve(factor: Array, amounts: Array) -> Array:
    """The inverse of the matrix that has this Cholesky factor, times `amounts`."""
    solved, n = np.array(amounts, np.float32, order="F"), len(factor)
    _call("spotrs", n, solved.shape[1], *_address(factor), solved.ctypes, n)
    return solved


def _address(matrix: Array) -> tuple[Any, int]:
    """Where it starts, and the step from row to row."""
    return matrix.ctypes, max(len(matrix), matrix.strides[0] // matrix.itemsize)


def _call(name: str, *arguments: Any) -> int:
    """Fortran sees the transpose, and so an upper triangle. It takes integers by reference."""
    status = c_int64(0)
    passed = [byref(c_int64(given)) if isinstance(given, int) else given for given in arguments]
    _routine(name, len(passed) + 2)(b"U", *passed, byref(status))
    return status.value


@cache
def _routine(name: str, n_arguments: int) -> Any:
    address = get_cython_function_address("scipy.linalg.cython_lapack", name)
    return CFUNCTYPE(None, *[c_void_p] * n_arguments)(address)
