"""The checkpoint folder: a manifest of the jobs that have used it, and a file for each part."""

import json
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from kinfold._atomic import replacing
from kinfold._errors import InputError
from kinfold._types import Array, Params
from kinfold.storage.migrations import _checkpoint_v1

_VERSION = 2


class JobDigests(NamedTuple):
    data: str
    settings: str
    source: str  # of the Kinfold that ran it


class CheckpointFolder:
    def __init__(self, path: Path) -> None:
        self.path, self._manifest = path, path / "checkpoint.json"

    def read_jobs(self) -> list[JobDigests]:
        """None if the manifest is missing or damaged. The parts can be used without it."""
        try:
            manifest = json.loads(self._manifest.read_bytes())
        except (FileNotFoundError, ValueError):
            return []
        version = manifest.get("kinfold_checkpoint") if isinstance(manifest, dict) else None
        if version not in (1, _VERSION):
            raise InputError(
                f"{self._manifest} is from a newer Kinfold, or from another program. "
                "Upgrade Kinfold, or choose another folder."
            )
        try:
            jobs = (_checkpoint_v1.to_version_2(manifest) if version == 1 else manifest)["jobs"]
            return [JobDigests(job["data"], job["settings"], job["source"]) for job in jobs]
        except (KeyError, TypeError):
            return []

    def write_jobs(self, jobs: list[JobDigests]) -> None:
        listed = [{"data": j.data, "settings": j.settings, "source": j.source} for j in jobs]
        text = json.dumps({"kinfold_checkpoint": _VERSION, "jobs": listed}, indent=2)
        with replacing(self._manifest) as [draft]:
            draft.write_text(text + "\n", "utf-8")

    def has_parts(self) -> bool:
        return any(self.path.glob("parts/*.npz"))

    def read_part(self, name: str) -> Params | None:
        """None if it is missing or damaged."""
        try:
            with self._part(name).open("rb") as file, np.load(file) as arrays:
                text = arrays["record"].tobytes()
                return json.loads(text, object_hook=lambda value: _from_json(value, arrays))
        except Exception:  # damage to a zip file shows as errors of many kinds
            return None

    def write_part(self, name: str, record: Params) -> None:
        """A record that holds more than numbers, text and arrays of them is not kept."""
        arrays: dict[str, Any] = {}
        try:
            text = json.dumps(record, default=lambda value: _to_json(value, arrays))
        except TypeError:
            return
        with replacing(self._part(name)) as [draft], draft.open("wb") as file:
            np.savez(file, record=np.frombuffer(text.encode(), np.uint8), **arrays)

    def _part(self, name: str) -> Path:
        return self.path / "parts" / f"{name}.npz"


def _to_json(value: Any, arrays: dict[str, Array]) -> Params:
    if type(value) is not np.ndarray:
        raise TypeError(type(value))
    if value.dtype == object:  # labels, as pandas holds them
        return {"$objects": value.tolist()}
    arrays[name := f"array{len(arrays)}"] = value
    return {"$array": name}


def _from_json(value: Params, arrays: Any) -> Any:
    if "$objects" in value:
        return np.array(value["$objects"], object)
    return arrays[value["$array"]] if "$array" in value else value
