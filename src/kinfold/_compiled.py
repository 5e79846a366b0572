"""How kernels are compiled: serial, without the GIL, and cached where there is room for it.

Compiling takes seconds, so until the neighbour search has been compiled, a small job runs in plain
NumPy instead. The two ways differ only in the last digits.
"""

import logging
import os
from functools import cache, partial
from importlib import import_module
from typing import Any

from numba import config, njit
from numba.core import event
from numba.extending import register_jitable

from kinfold._kernel_cache import KernelCache

_SMALL_ROWS = 1000
_SMALL_WORK = 1 << 26  # about half a second
_OPTIONS = {"error_model": "numpy", "no_cfunc_wrapper": True}


def is_small(n_rows: int, work: float) -> bool:
    """Whether to do without kernels. `work` counts the values that NumPy would have to go over."""
    return bool(n_rows <= _SMALL_ROWS and work <= _SMALL_WORK and not _small_jobs_use_kernels())


@cache
def _small_jobs_use_kernels() -> bool:
    """Decided once, so that all through a process the same job gives the very same result."""
    if config.DISABLE_JIT or os.environ.get("KINFOLD_SMALL_JOBS") == "numpy":
        return False
    return bool(import_module("kinfold.neighbors._settle")._prove._cache.is_filled())


def why_no_kernels() -> str | None:
    """The neighbour search is written in vector instructions, which Python cannot run."""
    return (
        "NUMBA_DISABLE_JIT is set, and the kernels need Numba's compiler"
        if config.DISABLE_JIT
        else None
    )


class _FirstCompilation(event.Listener):
    """Explains the wait. It logs, since a warning would stop a program that forbids warnings."""

    told = False

    def on_start(self, compiling: Any) -> None:
        module = compiling.data["dispatcher"].py_func.__module__ or ""
        if not self.told and module.startswith("kinfold."):
            self.told = True
            logging.getLogger("kinfold").warning(
                "Kinfold is compiling kernels for this kind of job. That is done once, in up to "
                "30 s; `kinfold compile` does it ahead of time."
            )

    def on_end(self, _: Any) -> None:
        pass


event.register("numba:compile", _FirstCompilation())


def compiled(function: Any, **options: Any) -> Any:
    if config.DISABLE_JIT:
        return function
    # Kernels that one factory makes need names of their own, on disk and for the linker.
    function.__qualname__ += "".join(f"_{c.cell_contents}" for c in function.__closure__ or ())
    dispatcher = njit(nogil=True, **_OPTIONS, **options)(function)
    dispatcher._cache = KernelCache(function)
    return dispatcher


# For kernels that allocate nothing. Without Numba's runtime, a slice costs no atomic count.
lean = partial(compiled, _nrt=False)

# For what kernels call. It needs no wrapper for Python, which makes it much quicker to compile.
# One that returns an array or a slice may be called only from a `lean` kernel.
helper = register_jitable(_nrt=False, **_OPTIONS)
# LLVM inlines these, in far less time than Numba would.
inlined = register_jitable(_nrt=False, forceinline=True, **_OPTIONS)
