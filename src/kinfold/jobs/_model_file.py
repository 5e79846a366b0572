"""The model file: a zip of JSON and plain arrays. docs/model-file.md gives the format."""

import hashlib
import io
import json
import zipfile
from dataclasses import asdict
from pathlib import Path

import numpy as np

from kinfold import __version__
from kinfold._errors import InputError, in_callers_terms
from kinfold._types import Array, Params
from kinfold.families import Blend, Knn, MissingLibraryError
from kinfold.inference import to_plain
from kinfold.jobs._contents import Contents
from kinfold.jobs._model_checks import check_rows, read_schema
from kinfold.jobs._rows import rows_of
from kinfold.tables import MAX_CELLS

MODEL_FILE = "model.kinfold"
FORMAT, VERSION = "kinfold-model", 2
_MAX_BYTES = 24 * MAX_CELLS


class _NewerError(Exception):
    pass


def write_model_file(contents: Contents, path: Path) -> None:
    """A model from `tune` needs no more than version 1, and so keeps it."""
    predictor = contents.predictor
    description: Params = {
        "format": FORMAT,
        "version": VERSION if isinstance(predictor, Blend) else 1,
        "written_by": __version__,
        "schema": asdict(contents.schema),
    }
    arrays = {"features": predictor.rows.X, "target": predictor.rows.y, "lines": contents.lines}
    if isinstance(predictor, Blend):
        description["blend"], more = predictor.dump()
        arrays |= more
        description["digest"] = _digest(to_plain(description), arrays)
    else:
        description |= {"scaling": predictor.scaling, "params": predictor.params}
    with zipfile.ZipFile(path, "w") as archive:

        def add(name: str, data: bytes) -> None:
            # A ZipInfo has a fixed date, so that one model always gives the same bytes.
            archive.writestr(zipfile.ZipInfo(name), data, zipfile.ZIP_DEFLATED, compresslevel=1)

        add("model.json", json.dumps(to_plain(description), indent=2).encode())
        for name, array in arrays.items():
            buffer = io.BytesIO()
            np.save(buffer, array, allow_pickle=False)
            add(f"{name}.npy", buffer.getvalue())


def read_model_file(path: Path) -> Contents:
    if not path.is_file():
        writer = in_callers_terms(command="--out DIR", python="out=")
        raise InputError(f"There is no model file {path}. A run with {writer} writes one.")
    with path.open("rb") as file:
        try:
            with zipfile.ZipFile(file) as archive:
                return _contents(*_unpack(archive))
        except _NewerError as newer:
            raise InputError(
                f"{path.name} has format version {newer}, and this Kinfold reads up to {VERSION}. "
                "Upgrade Kinfold to open it."
            ) from None
        except MissingLibraryError:
            raise
        except Exception as error:  # damage to a zip, JSON or an array shows as errors of any kind
            cause = f"it lacks {error}" if isinstance(error, KeyError) else error
            raise InputError(
                f"{path.name} is damaged, or is not a Kinfold model: {cause}"
            ) from error


def _unpack(archive: zipfile.ZipFile) -> tuple[Params, dict[str, Array]]:
    if sum(member.file_size for member in archive.infolist()) > _MAX_BYTES:
        raise ValueError("it unpacks to more than any model can hold")
    description = json.loads(archive.read("model.json"))
    if description["format"] != FORMAT:
        raise ValueError(f"its format is {description['format']!r}")
    if description["version"] > VERSION:
        raise _NewerError(description["version"])
    arrays = {
        name.removesuffix(".npy"): np.load(io.BytesIO(archive.read(name)), allow_pickle=False)
        for name in archive.namelist()
        if name.endswith(".npy")
    }
    return description, arrays


def _contents(description: Params, arrays: dict[str, Array]) -> Contents:
    blended = description["version"] > 1
    # Before anything reads it: LightGBM may crash on a text that it did not write.
    if blended and description.pop("digest") != _digest(description, arrays):
        raise ValueError("it was changed after it was written")
    schema = read_schema(description["schema"])
    X, y, lines = arrays["features"].astype(np.float64), arrays["target"], arrays["lines"]
    check_rows(schema, X, y, lines)
    rows = rows_of(schema, X, y)
    if blended:
        return Contents(schema, Blend.restore(rows, description["blend"], arrays), lines)
    predictor = Knn(rows, description["params"], description["scaling"])
    predictor.check()
    return Contents(schema, predictor, lines)


def _digest(description: Params, arrays: dict[str, Array]) -> str:
    digest = hashlib.sha256(json.dumps(description).encode())
    for name, array in sorted(arrays.items()):
        digest.update(f"{name} {array.dtype.str} {array.shape}".encode() + array.tobytes())
    return digest.hexdigest()
