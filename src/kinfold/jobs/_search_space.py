"""The splits and the grid that suit a table, and the search that goes through the grid."""

from typing import Any

import numpy as np
from scipy.stats import loguniform
from sklearn.model_selection import LeaveOneGroupOut, LeaveOneOut

from kinfold._errors import InputError, spell
from kinfold._types import Params
from kinfold.families import default_ks, default_sigmas, for_pipeline, knn_grids, knn_pipeline
from kinfold.inference import ForwardFolds, ShuffledFolds, default_repeats
from kinfold.jobs._options import TuneOptions
from kinfold.jobs._rows import training_rows
from kinfold.search import (
    BaseSearch,
    GridSearchCV,
    HalvingGridSearchCV,
    RandomizedSearchCV,
    RefinedSearchCV,
)
from kinfold.tables import Dataset

MAX_NESTED_LOO_ROWS = 3000
_MAX_LOO_GROUPS = 1000
_INNER_GROUP_FOLDS = 10
_DRAWS = 100


def splitters(data: Dataset, options: TuneOptions, most_repeats: int = 10) -> tuple[Any, Any]:
    """For the outer and the inner level."""
    n_rows = len(data.y)
    if isinstance(options.folds, str) and data.groups is not None:
        if (n_groups := len(np.unique(data.groups))) > _MAX_LOO_GROUPS:
            raise InputError(
                f"Leave-one-group-out is limited to {_MAX_LOO_GROUPS:,} groups, and there are "
                f"{n_groups:,}. Use {spell('folds', 10)}."
            )
        stratify = bool(data.schema.classes)
        inner = ShuffledFolds(_INNER_GROUP_FOLDS, stratify=stratify, seed=options.seed + 1)
        return LeaveOneGroupOut(), inner
    if isinstance(options.folds, str):
        if n_rows > MAX_NESTED_LOO_ROWS:
            raise InputError(
                f"Nested leave-one-out is limited to {MAX_NESTED_LOO_ROWS:,} rows, since its cost "
                f"grows with their square, and there are {n_rows:,}. Use {spell('folds', 10)}."
            )
        return LeaveOneOut(), LeaveOneOut()
    if data.time is not None:
        return ForwardFolds(options.folds), ForwardFolds(options.folds)
    repeats = options.repeats or min(most_repeats, default_repeats(n_rows))
    stratify = bool(data.schema.classes)
    outer = ShuffledFolds(options.folds, n_repeats=repeats, stratify=stratify, seed=options.seed)
    return outer, ShuffledFolds(options.folds, stratify=stratify, seed=options.seed + 1)


def fewest_training_rows(data: Dataset, outer: Any, inner: Any) -> int:
    """In any inner split, which bounds k."""
    units = data.groups if data.time is None else data.time
    if isinstance(outer, LeaveOneOut):
        return len(data.y) - 2

    def training_sets(splitter: Any, rows: Any) -> list[Any]:
        splits = splitter.split(rows, data.y[rows], None if units is None else units[rows])
        return [rows[train] for train, _ in splits]

    sets = training_sets(outer, np.arange(len(data.y)))
    # Without groups or times, the smallest outer training set holds the smallest inner one.
    sets = sets if units is not None else [min(sets, key=len)]
    return min(len(train) for rows in sets for train in training_sets(inner, rows))


def make_grids(data: Dataset, options: TuneOptions, largest_usable: int) -> list[Params]:
    if options.k and options.k[-1] > largest_usable:
        raise InputError(
            f"{spell('k', options.k[-1])} is more than the rows in a training fold. The largest "
            f"usable k is {largest_usable}."
        )
    grids = knn_grids(
        ks=options.k or default_ks(len(data.y), largest_usable),
        sigmas=options.sigma or default_sigmas(training_rows(data), options.scaling),
        distances=options.distance,
        weights=options.weights,
    )
    return [for_pipeline(grid) for grid in grids]


def make_search(
    data: Dataset, options: TuneOptions, grids: list[Params], *, scoring: Any, cv: Any
) -> BaseSearch:
    model = knn_pipeline(training_rows(data), options.scaling)
    settings: Params = {"scoring": scoring, "cv": cv, "n_jobs": options.n_jobs}
    if scoring == "r2":
        settings["pool"] = True  # the R² of one fold depends on that fold's own variance
    if options.search == "grid":
        return GridSearchCV(model, grids, **settings)
    settings["random_state"] = options.random_state
    if options.search == "halving":
        return HalvingGridSearchCV(
            model, grids, resource="splits", return_train_score=False, **settings
        )
    spaces = grids if options.sigma else [_with_any_sigma(grid) for grid in grids]
    if options.search == "refined":
        return RefinedSearchCV(model, spaces, n_iter=30, **settings)
    return RandomizedSearchCV(model, spaces, n_iter=_DRAWS, unique=True, **settings)


def _with_any_sigma(grid: Params) -> Params:
    return {
        name: loguniform(values[0], values[-1]) if name.endswith("sigma") else values
        for name, values in grid.items()
    }
