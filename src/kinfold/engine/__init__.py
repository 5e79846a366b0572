"""Candidates × splits to scores: the planner and its three routes."""

from kinfold.engine._callbacks import CallbackTasks, callback_metadata, has_callbacks
from kinfold.engine._engine import Engine
from kinfold.engine._steps import configure, fingerprint

__all__ = [
    "CallbackTasks",
    "Engine",
    "callback_metadata",
    "configure",
    "fingerprint",
    "has_callbacks",
]
