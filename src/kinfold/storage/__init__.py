"""The formats of what Kinfold stores. Takes and gives only plain values and arrays."""

from kinfold.storage._checkpoint import CheckpointFolder, JobDigests
from kinfold.storage._model_file import MODEL_FILE, read_model_file, write_model_file

__all__ = ["MODEL_FILE", "CheckpointFolder", "JobDigests", "read_model_file", "write_model_file"]
