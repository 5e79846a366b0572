"""The grid that suits a table, and the search that goes through it."""

from math import sqrt
from typing import Any

import numpy as np
from scipy.stats import loguniform
from sklearn.model_selection import LeaveOneOut

from kinfold._flags import WEIGHTS
from kinfold._types import Params
from kinfold.inference import ForwardFolds, ShuffledFolds, default_repeats
from kinfold.jobs._options import TuneOptions
from kinfold.jobs._pipeline import PREFIX, make_knn
from kinfold.search import (
    BaseSearch,
    GridSearchCV,
    HalvingGridSearchCV,
    RandomizedSearchCV,
    RefinedSearchCV,
)
from kinfold.tables import Dataset

MAX_NESTED_LOO_ROWS = 3000
_N_KS = 28
_MAX_GRAPH = 60_000_000  # rows × k
_DRAWS = 100


def splitters(data: Dataset, options: TuneOptions, most_repeats: int = 10) -> tuple[Any, Any]:
    """For the outer and the inner level."""
    n_rows = len(data.y)
    if isinstance(options.folds, str):
        if n_rows > MAX_NESTED_LOO_ROWS:
            raise ValueError(
                f"Nested leave-one-out is limited to {MAX_NESTED_LOO_ROWS:,} rows, since its cost "
                f"grows with their square, and there are {n_rows:,}. Use --folds 10."
            )
        return LeaveOneOut(), LeaveOneOut()
    if data.time is not None:
        return ForwardFolds(options.folds), ForwardFolds(options.folds)
    repeats = options.repeats or min(most_repeats, default_repeats(n_rows))
    folds, stratify = options.folds, bool(data.schema.classes)
    return ShuffledFolds(folds, repeats, stratify, options.seed), ShuffledFolds(
        folds, 1, stratify, options.seed + 1
    )


def default_ks(n_rows: int, largest_usable: int) -> list[int]:
    """From 1 to 2.5 √n, evenly on a log scale."""
    largest = max(1, min(round(2.5 * sqrt(n_rows)), _MAX_GRAPH // n_rows, largest_usable))
    return np.unique(np.geomspace(1, largest, _N_KS).round().astype(int)).tolist()


def default_sigmas(data: Dataset, scaling: str) -> list[float]:
    """Fractions of the typical distance between rows, which grows as the root of the features."""
    unit = {"minmax": 0.25, "maxabs": 0.25}.get(scaling, 1.0)
    typical = unit * sqrt(len(data.schema.features))
    if scaling == "none":
        numeric = [feature.kind != "category" for feature in data.schema.features]
        typical = sqrt(np.where(numeric, np.nanvar(data.X, axis=0), 1).sum()) or 1.0
    return [float(f"{typical * share:.2g}") for share in (0.1, 0.2, 0.4, 0.8)]


def make_grids(data: Dataset, options: TuneOptions, largest_usable: int) -> list[Params]:
    """Gaussian weights have a grid of their own, since only they have a σ."""
    if options.k and options.k[-1] > largest_usable:
        raise ValueError(
            f"--k {options.k[-1]} is more than the rows in a training fold. The largest usable k "
            f"is {largest_usable}."
        )
    shared = {
        "metric": list(options.distance or ("euclidean", "manhattan")),
        "n_neighbors": list(options.k) or default_ks(len(data.y), largest_usable),
    }
    weights = list(dict.fromkeys(options.weights or WEIGHTS))
    grids: list[Params] = []
    if plain := [name for name in weights if name != "gaussian"]:
        grids.append(shared | {"weights": plain})
    if "gaussian" in weights:
        sigmas = list(options.sigma) or default_sigmas(data, options.scaling)
        grids.append(shared | {"sigma": sigmas, "weights": ["gaussian"]})
    return [{PREFIX + name: values for name, values in grid.items()} for grid in grids]


def make_search(
    data: Dataset, options: TuneOptions, grids: list[Params], scoring: str, cv: Any
) -> BaseSearch:
    model = make_knn(data.schema, options.scaling)
    settings: Params = {"scoring": scoring, "cv": cv, "n_jobs": options.n_jobs}
    if scoring == "r2":
        settings["pool"] = True  # the R² of one fold depends on that fold's own variance
    if options.search == "grid":
        return GridSearchCV(model, grids, **settings)
    settings["random_state"] = options.seed
    if options.search == "halving":
        return HalvingGridSearchCV(
            model, grids, resource="splits", return_train_score=False, **settings
        )
    spaces, sigma = [dict(grid) for grid in grids], PREFIX + "sigma"
    for space in spaces:
        if sigma in space and not options.sigma:
            space[sigma] = loguniform(space[sigma][0], space[sigma][-1])
    if options.search == "refined":
        return RefinedSearchCV(model, spaces, n_iter=30, **settings)
    return RandomizedSearchCV(model, spaces, n_iter=_DRAWS, unique=True, **settings)
