"""Compiled kernels on disk. Stale, full, damaged or read-only, this cache costs only time.

It stands in for Numba's, which sees no change outside a kernel's own file, raises when a file is
damaged, and ignores a folder that it cannot write to. Here each kernel is one file, replaced in one
step, so no lock is needed. The file starts with a digest of its contents and of their sources.
"""

import hashlib
import inspect
import pickle
import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from glob import glob
from numbers import Number
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any

import llvmlite
import numba
import numpy as np
from numba.core import serialize
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult
from numba.core.registry import cpu_target
from numba.misc.appdirs import AppDirs

from kinfold._atomic import replacing
from kinfold._source import module_digest, names_read

_ROOT = Path(__file__).parent
_DIGEST_BYTES = 32

unsaved: list[Exception] = []  # why kernels that this process compiled could not be kept


def folders() -> list[Path]:
    """A kernel is read from any of these, and written to the first that takes it."""
    install = f"kinfold-{hashlib.sha256(bytes(_ROOT)).hexdigest()[:16]}"
    if numba.config.CACHE_DIR:
        return [Path(numba.config.CACHE_DIR, install)]
    users_own = AppDirs("numba", appauthor=False).user_cache_dir
    return [_ROOT / "__pycache__" / "kernels", Path(users_own, install)]


def is_compiled(kernel: str) -> bool:
    """Whether a kernel of this name is stored, if perhaps stale. It serves to estimate time."""
    return any(any(folder.glob(f"{kernel}-*.nbc")) for folder in folders())


class KernelCache(NullCache):
    def __init__(self, kernel: FunctionType) -> None:
        self._kernel = kernel

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        target_context.refresh()
        for folder in folders():
            with suppress(Exception):
                saved = self._read(folder / self._name(sig, target_context.codegen()))
                return CompileResult._rebuild(target_context, *saved)
        return None

    def is_filled(self) -> bool:
        """Whether the kernel is there for this machine, for some type of arguments."""
        for folder in folders():
            for name in glob(f"{self._kernel.__name__}-*", root_dir=folder):  # it never raises
                with suppress(Exception):
                    arguments = self._read(folder / name)[1].argtypes
                    if name == self._name(arguments, cpu_target.target_context.codegen()):
                        return True
        return False

    def save_overload(self, sig: Any, cres: Any) -> None:
        if cres.library.has_dynamic_globals:  # addresses in this process
            return
        failures = []
        for folder in folders():
            try:
                contents = serialize.dumps(cres._reduce())
                with replacing(folder / self._name(sig, cres.codegen)) as [draft]:
                    draft.write_bytes(self._digest(contents) + contents)
                return
            except Exception as error:
                failures.append(error)
        unsaved.append(failures[0])

    def _name(self, sig: Any, codegen: Any) -> str:
        """One file for each kernel, type of arguments and kind of machine."""
        kernel, config = self._kernel, numba.config
        machine = sys.implementation.cache_tag, codegen.magic_tuple(), bool(config.BOUNDSCHECK)
        variant = kernel.__module__, kernel.__qualname__, list(map(_layout, sig)), machine
        return f"{kernel.__name__}-{hashlib.sha256(repr(variant).encode()).hexdigest()[:20]}.nbc"

    def _read(self, path: Path) -> Any:
        stored = path.read_bytes()
        digest, contents = stored[:_DIGEST_BYTES], stored[_DIGEST_BYTES:]
        if digest != self._digest(contents):
            raise ValueError(f"{path} is stale or damaged.")
        return pickle.loads(contents)

    def _digest(self, contents: bytes) -> bytes:
        return hashlib.sha256(self._sources + contents).digest()

    @cached_property
    def _sources(self) -> bytes:
        libraries = numba.__version__, llvmlite.__version__, np.__version__
        options = module_digest("kinfold._compiled")
        return repr((libraries, options, list(_reached(self._kernel, set())))).encode()


def _layout(kind: Any) -> Any:
    """Numba's name for a named tuple's type leaves out its fields, whose order is compiled in."""
    return str(kind), getattr(kind, "fields", ()), list(map(_layout, getattr(kind, "types", ())))


def _reached(value: Any, seen: set[int]) -> Iterator[Any]:
    """What Numba compiles in for a value: a constant, or the files of all that a function calls."""
    if isinstance(value, Number | str | np.generic | np.ndarray):
        yield np.asarray(value).dtype.str, np.asarray(value).tolist()
    elif isinstance(value, tuple):
        for item in value:
            yield from _reached(item, seen)
    elif _is_ours(getattr(value, "__module__", None)) and id(value) not in seen:
        seen.add(id(value))
        yield module_digest(value.__module__)
        function = inspect.unwrap(value)  # from a kernel or an intrinsic
        if isinstance(function, FunctionType):
            for used in _used_by(function):
                yield from _reached(used, seen)


def _used_by(function: FunctionType) -> list[Any]:
    names = sorted(names_read(function.__code__))
    used = [function.__globals__.get(name) for name in names]
    modules = [each for each in used if isinstance(each, ModuleType) and _is_ours(each.__name__)]
    used += [vars(module).get(name) for module in modules for name in names]
    closure = [cell.cell_contents for cell in function.__closure__ or ()]
    return [*used, *closure, function.__defaults__]


def _is_ours(module: Any) -> bool:
    return isinstance(module, str) and module.startswith("kinfold.")
