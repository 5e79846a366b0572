"""Where and how work runs: threads, processes, a cluster, checkpoints, progress."""

from kinfold.runtime import _budget as budget
from kinfold.runtime._executor import Executor, Keeping, connect, current_executor, running
from kinfold.runtime._progress import Progress
from kinfold.runtime._signature import signature

__all__ = [
    "Executor",
    "Keeping",
    "Progress",
    "budget",
    "connect",
    "current_executor",
    "running",
    "signature",
]
