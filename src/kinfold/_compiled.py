"""How kernels are compiled: serial, without the GIL, and cached where there is room for it."""

from contextlib import suppress
from functools import partial
from typing import Any

from numba import njit


def compiled(function: Any, **options: Any) -> Any:
    dispatcher = njit(nogil=True, error_model="numpy", **options)(function)
    # On a read-only install with no writable home, each process compiles for itself.
    with suppress(RuntimeError):
        dispatcher.enable_caching()
    return dispatcher


# For kernels that allocate nothing. Without Numba's runtime, a slice costs no atomic count.
lean = partial(compiled, _nrt=False)
