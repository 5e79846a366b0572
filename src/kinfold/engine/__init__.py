"""Candidates × splits to scores: a planner gives each candidate to a route, which runs it."""

from kinfold.engine._callbacks import HOOKS, CallbackTasks, has_callbacks
from kinfold.engine._engine import Engine
from kinfold.engine._plan import Routing, force_route
from kinfold.engine._steps import configure, fingerprint
from kinfold.engine.routes.knn import StoredNeighbours, store_neighbours

__all__ = [
    "HOOKS",
    "CallbackTasks",
    "Engine",
    "Routing",
    "StoredNeighbours",
    "configure",
    "fingerprint",
    "force_route",
    "has_callbacks",
    "store_neighbours",
]
