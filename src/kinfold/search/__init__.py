"""Strategies that propose candidates, and cross-validation built on them."""

from kinfold.search._base import BaseSearch
from kinfold.search._cross_validator import CrossRun, CrossValidator, as_kinfold
from kinfold.search._grid import GridSearchCV, grid_candidates
from kinfold.search._halving import HalvingGridSearchCV
from kinfold.search._random import RandomizedSearchCV
from kinfold.search._refined import RefinedSearchCV
from kinfold.search._routing import uses_groups
from kinfold.search._trials import Trial, run_trials
from kinfold.search._validation import require_one_metric

__all__ = [
    "BaseSearch",
    "CrossRun",
    "CrossValidator",
    "GridSearchCV",
    "HalvingGridSearchCV",
    "RandomizedSearchCV",
    "RefinedSearchCV",
    "Trial",
    "as_kinfold",
    "grid_candidates",
    "require_one_metric",
    "run_trials",
    "uses_groups",
]
