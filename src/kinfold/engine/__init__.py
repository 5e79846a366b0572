"""Candidates × splits to scores: the planner and its three routes."""

from kinfold.engine._callbacks import HOOKS, CallbackTasks, has_callbacks
from kinfold.engine._engine import Engine
from kinfold.engine._steps import configure, fingerprint

__all__ = [
    "HOOKS",
    "CallbackTasks",
    "Engine",
    "configure",
    "fingerprint",
    "has_callbacks",
]
