"""Where and how work runs: threads, processes, a cluster, checkpoints, progress. Knows no model."""

from kinfold._source import source_digest
from kinfold.runtime import _budget as budget
from kinfold.runtime._checkpoint import Checkpoint
from kinfold.runtime._executor import CheckpointCodec, Executor, Work
from kinfold.runtime._progress import Progress, show_progress
from kinfold.runtime._session import connect, current_executor, detached, running, warn_once
from kinfold.runtime._signature import signature

__all__ = [
    "Checkpoint",
    "CheckpointCodec",
    "Executor",
    "Progress",
    "Work",
    "budget",
    "connect",
    "current_executor",
    "detached",
    "running",
    "show_progress",
    "signature",
    "source_digest",
    "warn_once",
]
