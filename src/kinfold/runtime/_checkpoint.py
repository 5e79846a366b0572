"""A folder of finished parts of a job.

A part is named by a signature of everything that it depends on, so one that is missing or damaged
is simply computed again, and no part can be mistaken for another's.
"""

import json
import os
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from kinfold._atomic import replacing
from kinfold._errors import InputError
from kinfold._types import Array, Params
from kinfold.runtime._signature import signature

FORMAT_VERSION = 1
# Parts are named by how the work is cut into them, which new routes change. A folder keeps the
# cut that it was begun with, so that all its parts are found again.
CUT = 2
_MANIFEST = "checkpoint.json"


class Checkpoint:
    def __init__(self, folder: Any, data: Any, settings: Any) -> None:
        if not isinstance(folder, str | os.PathLike) or folder == "" or Path(folder).is_file():
            raise InputError(f"checkpoint={folder!r} is not a folder. Give a folder's path.")
        self._folder = Path(folder)
        job = {
            "kinfold_checkpoint": FORMAT_VERSION,
            "data": signature(data),
            "settings": signature(settings, require_seeds=True),
        }
        saved = None
        with suppress(FileNotFoundError, json.JSONDecodeError, UnicodeDecodeError):
            saved = json.loads((self._folder / _MANIFEST).read_bytes())
            self._require_same(job, saved)
        resumed = saved is not None and saved.items() >= job.items()
        self.cut = saved.get("cut", 1) if saved and resumed else CUT
        if not resumed:
            with replacing(self._folder / _MANIFEST) as [draft]:
                draft.write_text(json.dumps(job | {"cut": CUT}, indent=2) + "\n", "utf-8")

    def _require_same(self, job: Params, saved: Any) -> None:
        version = saved.get("kinfold_checkpoint") if isinstance(saved, dict) else None
        if version != FORMAT_VERSION:
            raise InputError(
                f"{self._folder / _MANIFEST} is from a newer Kinfold, or from another program. "
                "Upgrade Kinfold, or choose another folder."
            )
        for part in ("data", "settings"):
            # A job that finished nothing, say for a typing error, has no claim on the folder.
            if saved.get(part) != job[part] and any(self._folder.glob("parts/*.npz")):
                raise InputError(
                    f"The checkpoint in {self._folder} was made from other {part}. Repeat the "
                    "job that made it, or choose another folder, or delete this one."
                )

    def load(self, key: Any) -> Params | None:
        try:
            with self._path(key).open("rb") as file, np.load(file) as arrays:
                return json.loads(
                    arrays["record"].tobytes(), object_hook=lambda v: _thaw(v, arrays)
                )
        except Exception:  # damage to a zip file shows as errors of many kinds
            return None

    def save(self, key: Any, record: Params) -> None:
        """A record that holds more than numbers, text and arrays of them is not kept."""
        arrays: dict[str, Any] = {}
        try:
            text = json.dumps(record, default=lambda value: _freeze(value, arrays))
        except TypeError:
            return
        with replacing(self._path(key)) as [draft], draft.open("wb") as file:
            np.savez(file, record=np.frombuffer(text.encode(), np.uint8), **arrays)

    def _path(self, key: Any) -> Path:
        return self._folder / "parts" / f"{signature(key)}.npz"


def _freeze(value: Any, arrays: dict[str, Array]) -> Params:
    if type(value) is not np.ndarray:
        raise TypeError(type(value))
    if value.dtype == object:  # labels, as pandas holds them
        return {"$objects": value.tolist()}
    arrays[name := f"array{len(arrays)}"] = value
    return {"$array": name}


def _thaw(value: Params, arrays: Any) -> Any:
    if "$objects" in value:
        return np.array(value["$objects"], object)
    return arrays[value["$array"]] if "$array" in value else value
