"""How kernels are compiled: serial, without the GIL, and cached where there is room for it."""

from contextlib import suppress
from functools import partial
from typing import Any

from numba import config, njit


def why_no_kernels() -> str | None:
    """The neighbour search is written in vector instructions, which Python cannot run."""
    return (
        "NUMBA_DISABLE_JIT is set, and the kernels need Numba's compiler"
        if config.DISABLE_JIT
        else None
    )


def compiled(function: Any, **options: Any) -> Any:
    if config.DISABLE_JIT:
        return function
    dispatcher = njit(nogil=True, error_model="numpy", **options)(function)
    # On a read-only install with no writable home, each process compiles for itself.
    with suppress(RuntimeError):
        dispatcher.enable_caching()
    return dispatcher


# For kernels that allocate nothing. Without Numba's runtime, a slice costs no atomic count.
lean = partial(compiled, _nrt=False)
