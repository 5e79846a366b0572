"""A digest of data or settings that, unlike a pickle, is the same in every process.

Checkpoints name their parts by it, so a change to what is hashed makes saved parts useless. Code
counts in one of three ways:

- The user's own goes by its bytecode, so another Python takes it for other code.
- Other libraries' goes by its name.
- Kinfold's goes by its name and the source of the whole package, since a release may tune or
  learn differently. Only a class that sets `_has_defined_results` goes by its name alone.
"""

import dataclasses
import hashlib
import inspect
import sys
from collections.abc import Iterator, Mapping
from functools import cache, partial
from importlib.metadata import version
from numbers import Integral, Real
from pathlib import Path
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import joblib
import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.frozen import FrozenEstimator

from kinfold._errors import InputError
from kinfold._source import names_read, source_digest

# These say how to run, and change no result.
_IGNORED = {"n_jobs", "verbose", "pre_dispatch"}
_IGNORED_IN_LIBRARIES = _IGNORED | {"checkpoint", "scheduler", "memory"}
_LIBRARIES = {"kinfold", "numpy", "scipy", "sklearn", "pandas", *sys.stdlib_module_names}
# Globals that can bear on a result. Loggers, connections and the like cannot be hashed.
_READABLE = (str, Real, list, tuple, range, set, frozenset, dict, FunctionType, partial, type)


def signature(value: Any, require_seeds: bool = False) -> str:
    """`require_seeds` refuses a splitter or a search that would draw differently next time."""
    digest = hashlib.sha256()
    for token in _tokens(value, (), require_seeds):
        digest.update(f"{len(token)}:".encode())
        digest.update(token.encode(errors="backslashreplace") if isinstance(token, str) else token)
    return digest.hexdigest()[:32]


def _tokens(value: Any, parents: tuple[int, ...], require_seeds: bool) -> Iterator[Any]:
    if value is None or isinstance(value, str | bytes | bool | np.bool_):
        yield repr(value.item() if isinstance(value, np.generic) else value)
    elif isinstance(value, Real):
        yield repr(int(value)) if isinstance(value, Integral) else float(value).hex()
    elif isinstance(value, np.ndarray) and value.dtype.kind in "biufmM":
        kind = np.int64 if value.dtype.kind == "i" else value.dtype
        yield f"array {np.dtype(kind)} {value.shape}"
        yield np.ascontiguousarray(value, kind).ravel().view(np.uint8)
    elif id(value) in parents:
        yield "cycle"
    else:
        if require_seeds:
            _require_seed(value)
        name, parts = _take_apart(value)
        yield f"{name} {len(parts)}"
        for part in parts:
            yield from _tokens(part, (*parents, id(value)), require_seeds)


def _take_apart(value: Any) -> tuple[str, list[Any]]:
    if isinstance(value, list | tuple | range):
        return "list", list(value)
    if isinstance(value, Mapping):
        return "dict", sorted(value.items(), key=lambda item: signature(item[0]))
    if isinstance(value, set | frozenset):
        return "set", sorted(map(signature, value))
    if isinstance(value, ModuleType | np.ufunc):
        return _name(value), []
    if isinstance(value, type):
        return _name(value), _class_parts(value)
    if isinstance(value, FrozenEstimator):  # the one estimator whose fit survives cloning
        return "frozen", [joblib.hash(value.estimator)]
    if isinstance(value, FunctionType | MethodType | CodeType | partial):
        return "function", _function_parts(value)
    if sparse.issparse(value):
        matrix = value.tocsr().sorted_indices()
        return "sparse", [matrix.shape, matrix.indptr, matrix.indices, matrix.data]
    if hasattr(value, "columns") and hasattr(value, "__array__"):
        columns = getattr(value, "column_names", None) or list(value.columns)
        return "table", [(name, *_column_parts(value[name])) for name in columns]
    if hasattr(value, "__array__") and not isinstance(value, np.generic):
        array = np.asarray(value)
        if array.dtype.kind in "biufmM":
            return "column", [array]
        return "texts", [array.shape, "\0".join(map(repr, array.ravel().tolist()))]
    if hasattr(value, "get_params") or dataclasses.is_dataclass(value):
        return _name(type(value)), [_given_arguments(value), *_class_parts(type(value))]
    if hasattr(value, "rvs") and hasattr(value, "dist"):  # SciPy's frozen distributions
        return "distribution", [value.dist.name, value.args, value.kwds]
    try:
        reduced = value.__reduce_ex__(4)
    except TypeError:
        raise InputError(
            f"A checkpoint cannot tell one {type(value).__name__} from another. Pass plain "
            "values: for instance, a list in place of a generator."
        ) from None
    state = [reduced] if isinstance(reduced, str) else list(reduced[1:3])
    return _name(type(value)), [*state, *_class_parts(type(value))]


def _column_parts(column: Any) -> list[Any]:
    """A pipeline can choose and encode columns by their being categories."""
    dtype = getattr(column, "dtype", None)
    categories = [dtype.categories, dtype.ordered] if isinstance(dtype, pd.CategoricalDtype) else []
    return [np.asarray(column), *categories]


def _is_installed(thing: Any) -> bool:
    """Installed code goes by its name. The user's own may be edited between runs."""
    module = sys.modules.get(getattr(thing, "__module__", None) or "")
    folders = Path(getattr(module, "__file__", None) or "").parts
    in_packages = not {"site-packages", "dist-packages"}.isdisjoint(folders)
    return in_packages or _package(thing) in _LIBRARIES


def _class_parts(kind: type) -> list[Any]:
    """The user's own methods and constants, and Kinfold's code if its results may change."""
    members = (vars(base) for base in kind.__mro__ if not _is_installed(base))
    ours = next((base for base in kind.__mro__ if _package(base) == "kinfold"), None)
    may_change = ours is not None and not vars(ours).get("_has_defined_results")
    return ([_kinfolds_code()] if may_change else []) + [
        (name, member)
        for own in members
        for name, wrapped in own.items()
        # Static and class methods, and properties, hold their functions.
        for member in [getattr(wrapped, "__func__", getattr(wrapped, "fget", wrapped))]
        if isinstance(member, FunctionType) or (_readable(member) and not name.startswith("__"))
    ]


@cache
def _kinfolds_code() -> object:
    """With the versions of the libraries whose models it tunes."""
    return source_digest(), version("scikit-learn"), version("lightgbm")


def _readable(value: Any) -> bool:
    return isinstance(value, _READABLE) or hasattr(type(value), "__array__")


def _package(thing: Any) -> str:
    return (getattr(thing, "__module__", None) or "").partition(".")[0]


def _name(thing: Any) -> str:
    """Without the private modules, which move."""
    return f"{_package(thing)}.{getattr(thing, '__qualname__', thing.__name__)}"


@cache
def _defaults(kind: Any) -> dict[str, str]:
    parameters = inspect.signature(kind).parameters.values()
    return {p.name: signature(p.default) for p in parameters if p.default is not p.empty}


def _given_arguments(value: Any) -> dict[str, Any]:
    """Defaults are left out, so that a new parameter leaves old signatures as they are."""
    given = value.get_params(deep=False) if hasattr(value, "get_params") else vars(value)
    defaults = _defaults(value.__class__)
    ignored = _IGNORED_IN_LIBRARIES if _is_installed(type(value)) else _IGNORED
    return {
        name: argument
        for name, argument in given.items()
        if name not in ignored and (name not in defaults or signature(argument) != defaults[name])
    }


def _function_parts(function: Any) -> list[Any]:
    if isinstance(function, partial):
        return [function.func, function.args, function.keywords]
    if isinstance(function, MethodType):
        return [function.__func__, function.__self__]
    if isinstance(function, CodeType):
        return [function.co_code, function.co_consts, function.co_names]
    installed, package = _is_installed(function), _package(function)
    if package == "kinfold":
        return [_name(function), _kinfolds_code(), _closure(function)]
    if package in _LIBRARIES or (installed and "<" not in function.__qualname__):
        return [_name(function)]
    names = [] if installed else sorted(names_read(function.__code__))
    return [
        function.__code__,
        function.__defaults__,
        function.__kwdefaults__,
        _closure(function),
        list(filter(_readable, map(function.__globals__.get, names))),
    ]


def _closure(function: FunctionType) -> list[Any]:
    return [cell.cell_contents for cell in function.__closure__ or ()]


def _require_seed(value: Any) -> None:
    name = type(value).__name__
    draws = name.endswith("SearchCV") or (
        hasattr(value, "split") and getattr(value, "shuffle", True)
    )
    if draws and getattr(value, "random_state", 0) is None:
        raise InputError(
            f"This {name} would draw differently when the job resumes. With a checkpoint, give "
            "it a random_state."
        )
