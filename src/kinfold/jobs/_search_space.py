"""What `tune` searches: the splits and the grid that suit a table, the pipeline, and its rivals."""

from typing import Any

import numpy as np
from scipy.stats import loguniform
from sklearn.compose import ColumnTransformer
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, RidgeCV
from sklearn.model_selection import LeaveOneGroupOut, LeaveOneOut
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OneHotEncoder

from kinfold._errors import InputError, spell
from kinfold._types import Estimator, Floats, Params
from kinfold.families import (
    SCALERS,
    Preparation,
    Rows,
    default_ks,
    default_sigmas,
    knn_estimator,
    knn_grids,
)
from kinfold.inference import ForwardFolds, ShuffledFolds, default_repeats
from kinfold.jobs._job import MAX_LOO_GROUPS
from kinfold.jobs._options import TuneOptions
from kinfold.search import (
    BaseSearch,
    GridSearchCV,
    GuidedSearchCV,
    HalvingGridSearchCV,
    RandomizedSearchCV,
    RefinedSearchCV,
)
from kinfold.tables import Dataset

MAX_NESTED_LOO_ROWS = 3000
_INNER_GROUP_FOLDS = 10
_DRAWS, _PROPOSALS = 100, 12
MOST_LEVELS = 102  # indicators: for a hundred categories, the missing one, and all the rest
_MAX_PREPARED = 1 << 27  # values
_PREFIX = "model__"


def searched_features(rows: Rows, preparation: Preparation) -> Floats:
    """With one code for all the levels that share an indicator in the saved model."""
    width = len(preparation.fills) + sum(axes.max() + 1 for axes in preparation.axes)
    if width * len(rows) > _MAX_PREPARED:
        raise InputError(
            f"One-hot encoding would give {width:,} columns of {len(rows):,} rows, and the limit "
            f"is {_MAX_PREPARED:,} values. Use {spell('drop')} on the columns with the most "
            "categories."
        )
    if all(axes.max() + 1 < MOST_LEVELS for axes in preparation.axes):
        return rows.X
    X = rows.X.copy()
    X[:, rows.categorical] = preparation.indicators(X)
    return X


def _prepared(model: Estimator, rows: Rows, scaling: str) -> Pipeline:
    """A `Preparation` as scikit-learn's steps, which the engine can fit for all splits at once."""
    fill = SimpleImputer(strategy="median", keep_empty_features=True)
    scale = SCALERS[scaling]() if scaling in SCALERS else "passthrough"
    one_hot = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    steps = [
        ("numbers", make_pipeline(fill, scale), np.flatnonzero(~rows.categorical).tolist()),
        ("categories", one_hot, np.flatnonzero(rows.categorical).tolist()),
    ]
    return Pipeline([("prepare", ColumnTransformer(steps)), ("model", model)])


def for_model(params: Params) -> Params:
    """A pipeline's settings, as its model names them."""
    return {name.removeprefix(_PREFIX): value for name, value in params.items()}


def untuned_models(rows: Rows, *, guess_median: bool, seed: int) -> dict[str, Estimator]:
    """The usual models with their usual settings, which `compare` sets beside k-NN."""
    boosting = {"early_stopping": False, "random_state": seed}
    if rows.targets.n_classes:
        constant, linear = DummyClassifier(), LogisticRegression(max_iter=2000)
        trees = HistGradientBoostingClassifier(**boosting)
    else:
        constant = DummyRegressor(strategy="median" if guess_median else "mean")
        linear, trees = RidgeCV(np.logspace(-3, 3, 7)), HistGradientBoostingRegressor(**boosting)
    return {
        "constant guess": constant,
        "linear model": _prepared(linear, rows, "standard"),
        "gradient boosting": _prepared(trees, rows, "none"),
    }


def splitters(data: Dataset, options: TuneOptions, most_repeats: int = 10) -> tuple[Any, Any]:
    """For the outer and the inner level."""
    n_rows = len(data.y)
    if isinstance(options.folds, str) and data.groups is not None:
        if (n_groups := len(np.unique(data.groups))) > MAX_LOO_GROUPS:
            raise InputError(
                f"Leave-one-group-out is limited to {MAX_LOO_GROUPS:,} groups, and there are "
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


def make_grids(rows: Rows, options: TuneOptions, largest_usable: int) -> list[Params]:
    if options.k and options.k[-1] > largest_usable:
        raise InputError(
            f"{spell('k', options.k[-1])} is more than the rows in a training fold. The largest "
            f"usable k is {largest_usable}."
        )
    grids = knn_grids(
        ks=options.k or default_ks(len(rows), largest_usable),
        sigmas=options.sigma or default_sigmas(rows, options.scaling),
        distances=options.distance,
        weights=options.weights,
    )
    return [{_PREFIX + name: values for name, values in grid.items()} for grid in grids]


def make_search(
    rows: Rows, options: TuneOptions, grids: list[Params], *, scoring: Any, cv: Any
) -> BaseSearch:
    model = _prepared(knn_estimator(rows.targets.n_classes), rows, options.scaling)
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
    if options.search == "guided":
        return GuidedSearchCV(model, spaces, n_iter=_PROPOSALS, **settings)
    if options.search == "refined":
        return RefinedSearchCV(model, spaces, n_iter=30, **settings)
    return RandomizedSearchCV(model, spaces, n_iter=_DRAWS, unique=True, **settings)


def _with_any_sigma(grid: Params) -> Params:
    return {
        name: loguniform(values[0], values[-1]) if name.endswith("sigma") else values
        for name, values in grid.items()
    }
