"""The model file: a zip of JSON and plain arrays. docs/model-file.md gives the format.

A model's *state* is a tree of JSON's values, with arrays among its leaves.
"""

import hashlib
import io
import json
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from kinfold import __version__
from kinfold._errors import InputError, SetupError, in_callers_terms
from kinfold._types import Array, Params
from kinfold.storage.migrations import _model_v1, _model_v2

MODEL_FILE = "model.kinfold"
FORMAT, VERSION = "kinfold-model", 3
_MAX_BYTES = 24 * 50_000_000  # three copies of the largest table that can be read
_ARRAY = "$array"

Restored = TypeVar("Restored")


def write_model_file(state: Params, path: Path) -> None:
    arrays: dict[str, Array] = {}
    description = {"format": FORMAT, "version": VERSION, "written_by": __version__}
    description |= {key: _without_arrays(value, key, arrays) for key, value in state.items()}
    description["digest"] = _digest(description, arrays)
    with zipfile.ZipFile(path, "w") as archive:

        def add(name: str, data: bytes) -> None:
            # A ZipInfo has a fixed date, so that one model always gives the same bytes.
            archive.writestr(zipfile.ZipInfo(name), data, zipfile.ZIP_DEFLATED, compresslevel=1)

        add("model.json", json.dumps(description, indent=2).encode())
        for name, array in arrays.items():
            buffer = io.BytesIO()
            np.save(buffer, array, allow_pickle=False)
            add(f"{name}.npy", buffer.getvalue())


def read_model_file(path: Path, restore: Callable[[Params], Restored]) -> Restored:
    """`restore` gets the state in today's version. If it fails, the file is damaged."""
    if not path.is_file():
        writer = in_callers_terms(command="--out DIR", python="out=")
        raise InputError(f"There is no model file {path}. A run with {writer} writes one.")
    with path.open("rb") as file:
        try:
            with zipfile.ZipFile(file) as archive:
                return restore(_state(*_unpack(archive, path.name)))
        except SetupError:
            raise
        except Exception as error:  # damage to a zip, JSON or an array shows as errors of any kind
            cause = f"it lacks {error}" if isinstance(error, KeyError) else error
            raise InputError(
                f"{path.name} is damaged, or is not a Kinfold model: {cause}"
            ) from error


def _unpack(archive: zipfile.ZipFile, name: str) -> tuple[Params, dict[str, Array]]:
    if sum(member.file_size for member in archive.infolist()) > _MAX_BYTES:
        raise ValueError("it unpacks to more than any model can hold")
    description = json.loads(archive.read("model.json"))
    if description["format"] != FORMAT:
        raise ValueError(f"its format is {description['format']!r}")
    if description["version"] > VERSION:
        raise SetupError(
            f"{name} has format version {description['version']}, and this Kinfold reads up to "
            f"{VERSION}. Upgrade Kinfold to open it."
        )
    arrays = {
        member.removesuffix(".npy"): np.load(io.BytesIO(archive.read(member)), allow_pickle=False)
        for member in archive.namelist()
        if member.endswith(".npy")
    }
    return description, arrays


def _state(description: Params, arrays: dict[str, Array]) -> Params:
    if description["version"] == 1:  # which has no digest
        return _model_v1.migrate(description, arrays)
    # Before anything reads it: LightGBM may crash on a text that it did not write.
    if description.pop("digest") != _digest(description, arrays):
        raise ValueError("it was changed after it was written")
    if description["version"] == 2:
        return _model_v2.migrate(description, arrays)
    return _with_arrays(description, arrays)


def _without_arrays(value: Any, name: str, arrays: dict[str, Array]) -> Any:
    """Each array moves to `arrays`, named by its path in the tree."""
    if isinstance(value, np.ndarray):
        arrays[name] = value
        return {_ARRAY: name}
    if isinstance(value, dict):
        return {key: _without_arrays(item, f"{name}/{key}", arrays) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_without_arrays(item, f"{name}/{i}", arrays) for i, item in enumerate(value)]
    return value.item() if isinstance(value, np.generic) else value


def _with_arrays(value: Any, arrays: dict[str, Array]) -> Any:
    if isinstance(value, list):
        return [_with_arrays(item, arrays) for item in value]
    if not isinstance(value, dict):
        return value
    if _ARRAY in value:
        return arrays[value[_ARRAY]]
    return {key: _with_arrays(item, arrays) for key, item in value.items()}


def _digest(description: Params, arrays: dict[str, Array]) -> str:
    digest = hashlib.sha256(json.dumps(description).encode())
    for name, array in sorted(arrays.items()):
        digest.update(f"{name} {array.dtype.str} {array.shape}".encode() + array.tobytes())
    return digest.hexdigest()
