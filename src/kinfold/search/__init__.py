"""Strategies that propose candidates; choosing among them; nesting a search in cross-validation.

A search only proposes candidates (`_grid`, `_random`, `_guided`, `_refined`, `_halving`).
`_selection` has the engine score them and picks the winner, and `_nested` does that for every outer
split at once. `_cross_validator` is the way in for any estimator, and `_parts` finds the searches
inside one.
"""

from kinfold.search._base import BaseSearch
from kinfold.search._cross_validator import CrossValidator, as_kinfold, make_validator
from kinfold.search._grid import GridSearchCV, grid_candidates
from kinfold.search._guided import GuidedSearchCV
from kinfold.search._halving import HalvingGridSearchCV
from kinfold.search._nested import Choices, CrossRun, NestedSearch, OtherFolds
from kinfold.search._parts import (
    Part,
    is_search,
    learners_in,
    searches_in,
    uses_groups,
    with_inner_splits,
)
from kinfold.search._random import RandomizedSearchCV
from kinfold.search._refined import RefinedSearchCV
from kinfold.search._selection import SearchRun, Selection, choosing_metric

__all__ = [
    "BaseSearch",
    "Choices",
    "CrossRun",
    "CrossValidator",
    "GridSearchCV",
    "GuidedSearchCV",
    "HalvingGridSearchCV",
    "NestedSearch",
    "OtherFolds",
    "Part",
    "RandomizedSearchCV",
    "RefinedSearchCV",
    "SearchRun",
    "Selection",
    "as_kinfold",
    "choosing_metric",
    "grid_candidates",
    "is_search",
    "learners_in",
    "make_validator",
    "searches_in",
    "uses_groups",
    "with_inner_splits",
]
