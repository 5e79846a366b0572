"""Candidates × splits to scores: a planner gives each candidate to a route, which runs it."""

from kinfold.engine._callbacks import HOOKS, CallbackTasks, has_callbacks
from kinfold.engine._engine import Engine
from kinfold.engine._plan import Plan, force_route
from kinfold.engine._steps import configure, fingerprint

__all__ = [
    "HOOKS",
    "CallbackTasks",
    "Engine",
    "Plan",
    "configure",
    "fingerprint",
    "force_route",
    "has_callbacks",
]
