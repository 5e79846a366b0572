"""The formats of what Kinfold stores. Takes and gives only plain values and arrays."""

from kinfold.storage._checkpoint import CheckpointFolder, JobDigests

__all__ = ["CheckpointFolder", "JobDigests"]
