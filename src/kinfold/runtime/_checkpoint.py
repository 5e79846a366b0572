"""One job's use of a checkpoint folder.

A part is named by a signature of everything that it depends on. So no part can be mistaken for
another, and one that is missing, damaged or outdated is simply computed again. None is deleted.
"""

import os
import warnings
from pathlib import Path
from typing import Any

from kinfold._errors import InputError
from kinfold._source import source_digest
from kinfold._types import Params
from kinfold.runtime._signature import signature
from kinfold.storage import CheckpointFolder, JobDigests


class Checkpoint:
    def __init__(self, folder: Any, data: Any, settings: Any) -> None:
        if not isinstance(folder, str | os.PathLike) or folder == "" or Path(folder).is_file():
            raise InputError(f"checkpoint={folder!r} is not a folder. Give a folder's path.")
        self._folder = CheckpointFolder(Path(folder))
        self._job = JobDigests(
            signature(data), signature(settings, require_seeds=True), source_digest()
        )
        listed = self._folder.read_jobs()
        # A job that finished nothing, say for a typing error, has no claim on the folder.
        self._jobs = listed if self._folder.has_parts() else []
        self._refuse_another_jobs_folder()

    def _refuse_another_jobs_folder(self) -> None:
        """Other code may sign this very job differently, so only this code's digests count."""
        job, jobs = self._job, self._jobs
        if jobs and job not in jobs and all(other.source == job.source for other in jobs):
            differing = "settings" if any(other.data == job.data for other in jobs) else "data"
            raise InputError(
                f"The checkpoint in {self._folder.path} was made from other {differing}. Repeat "
                "the job that made it, or choose another folder, or delete this one."
            )

    def begin_computing(self) -> None:
        """Call before computing a part. A job that finds all its parts writes and says nothing."""
        if self._job in self._jobs:
            return
        if self._jobs:
            warnings.warn(
                f"The checkpoint in {self._folder.path} was begun by another version of Kinfold. "
                "Parts that still hold for this job are used, and the rest are computed again.",
                stacklevel=2,
            )
        others = [job for job in self._jobs if job[:2] != self._job[:2]]
        self._jobs = [*others, self._job]
        self._folder.write_jobs(self._jobs)

    def load(self, key: Any) -> Params | None:
        return self._folder.read_part(signature(key))

    def save(self, key: Any, record: Params) -> None:
        self._folder.write_part(signature(key), record)
