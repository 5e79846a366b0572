"""Checkpoints of version 1. Their parts are as today's, so only the manifest changes."""

from kinfold._types import Params


def to_version_2(manifest: Params) -> Params:
    """Version 1 named one job, and not the code that ran it. Its `cut` is no longer needed."""
    job = {"data": manifest["data"], "settings": manifest["settings"], "source": "unknown"}
    return {"kinfold_checkpoint": 2, "jobs": [job]}
