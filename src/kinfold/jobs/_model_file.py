"""The model file: a zip of JSON and plain arrays. docs/model-file.md gives the format."""

import io
import json
import zipfile
import zlib
from dataclasses import asdict
from pathlib import Path
from typing import NamedTuple

import numpy as np

from kinfold import __version__
from kinfold._checks import check_option
from kinfold._flags import DISTANCES, SCALINGS
from kinfold._types import Array, Floats, Ints, Params
from kinfold.inference import to_plain
from kinfold.jobs._pipeline import make_knn
from kinfold.tables import KINDS, MAX_CELLS, Feature, Schema

FORMAT, VERSION = "kinfold-model", 1
_ARRAYS = ("features.npy", "target.npy", "lines.npy")
_MAX_BYTES = 24 * MAX_CELLS


class Contents(NamedTuple):
    schema: Schema
    scaling: str
    params: Params
    X: Floats
    y: Array
    lines: Ints


class _NewerError(Exception):
    pass


def write_model_file(contents: Contents, path: Path) -> None:
    description = {
        "format": FORMAT,
        "version": VERSION,
        "written_by": __version__,
        "schema": asdict(contents.schema),
        "scaling": contents.scaling,
        "params": contents.params,
    }
    with zipfile.ZipFile(path, "w") as archive:

        def add(name: str, data: bytes) -> None:
            # A ZipInfo has a fixed date, so that one model always gives the same bytes.
            archive.writestr(zipfile.ZipInfo(name), data, zipfile.ZIP_DEFLATED, compresslevel=1)

        add("model.json", json.dumps(to_plain(description), indent=2).encode())
        for name, array in zip(_ARRAYS, contents[3:], strict=True):
            buffer = io.BytesIO()
            np.save(buffer, array, allow_pickle=False)
            add(name, buffer.getvalue())


def read_model_file(path: Path) -> Contents:
    if not path.is_file():
        raise ValueError(f"There is no model file {path}. `kinfold tune --out FOLDER` writes one.")
    try:
        return _read(path)
    except _NewerError as newer:
        raise ValueError(
            f"{path.name} has format version {newer}, and this Kinfold reads up to {VERSION}. "
            "Upgrade Kinfold to open it."
        ) from None
    except (
        zipfile.BadZipFile,
        zlib.error,
        EOFError,
        KeyError,
        TypeError,
        ValueError,
        MemoryError,
        OSError,
        RuntimeError,
    ) as error:
        raise ValueError(f"{path.name} is damaged, or is not a Kinfold model: {error}") from None


def _read(path: Path) -> Contents:
    with zipfile.ZipFile(path) as archive:
        if sum(member.file_size for member in archive.infolist()) > _MAX_BYTES:
            raise ValueError("it unpacks to more than any model can hold")
        description = json.loads(archive.read("model.json"))
        check_option("format", description["format"], (FORMAT,))
        if description["version"] > VERSION:
            raise _NewerError(description["version"])
        X, y, lines = (
            np.load(io.BytesIO(archive.read(name)), allow_pickle=False) for name in _ARRAYS
        )
    features = [Feature(**feature) for feature in description["schema"]["features"]]
    schema = Schema(**description["schema"] | {"features": features})
    scaling, params = description["scaling"], description["params"]

    check_option("scaling", scaling, SCALINGS)
    check_option("metric", params["metric"], DISTANCES)
    for feature in features:
        check_option("kind", feature.kind, KINDS)
    k = make_knn(schema, scaling, params)[-1]._rule().k
    labelled = not schema.classes or (
        y.dtype.kind == "i" and 0 <= y.min() <= y.max() < len(schema.classes)
    )
    if not (
        X.shape == (len(y), len(features)) and y.shape == lines.shape and labelled and k <= len(y)
    ):
        raise ValueError("its arrays do not match its description")
    return Contents(schema, scaling, params, X.astype(np.float64), y, lines)
