"""Model file version 1, which `tune` wrote, to version 3.

It has no digest, so what it says is checked here: the file may have been edited.
"""

from typing import Any

import numpy as np

from kinfold._flags import DISTANCES, WEIGHTS
from kinfold._types import Array, Params
from kinfold.storage.migrations._model_v2 import (
    categorical_features,
    member,
    preparation,
    without_families,
)


def migrate(description: Params, arrays: dict[str, Array]) -> Params:
    schema, params = description["schema"], description["params"]
    _check_schema(schema)
    _check_rows(schema, arrays["features"], arrays["target"], arrays["lines"])
    _check_params(params, len(arrays["target"]))
    state = without_families(schema, arrays)
    X, categorical = state["blend"]["rows"]["features"], categorical_features(schema)
    fitted = {"preparation": preparation(X, categorical, description["scaling"], None)}
    state["blend"]["families"] = {"knn": member(1.0, params, fitted)}
    return state


def _check_schema(schema: Params) -> None:
    features, classes = schema["features"], schema["classes"]
    _require(features and _distinct_texts([feature["name"] for feature in features]), "features")
    _require(all(_distinct_texts(feature["categories"]) for feature in features), "features")
    _require(
        _distinct_texts(schema["columns"]) and schema["target"] in schema["columns"], "columns"
    )
    _require(isinstance(classes, list) and len(set(classes)) == len(classes) != 1, "classes")
    _require(schema["task"] == ("classification" if classes else "regression"), "classes")
    _require(isinstance(schema["header"], bool) and isinstance(schema["missing"], list), "settings")


def _check_rows(schema: Params, X: Array, y: Array, lines: Array) -> None:
    features, n_classes = schema["features"], len(schema["classes"])
    _require(y.ndim == 1 and X.shape == (len(y), len(features)) and not np.isinf(X).any(), "rows")
    _require(len(y) > 0 and lines.shape == y.shape and lines.dtype.kind in "iu", "rows")
    _require(y.dtype.kind == ("i" if n_classes else "f") and np.isfinite(y).all(), "targets")
    _require(not n_classes or 0 <= y.min() <= y.max() < n_classes, "targets")
    for feature, values in zip(features, X.T, strict=True):
        if feature["kind"] == "category":
            _require(np.isin(values, np.arange(-1, len(feature["categories"]))).all(), "categories")


def _check_params(params: Params, n_rows: int) -> None:
    known = params.keys() <= {"metric", "weights", "n_neighbors", "sigma"}
    _require(known and params["metric"] in DISTANCES and params["weights"] in WEIGHTS, "settings")
    _require(params["n_neighbors"] in range(1, n_rows + 1), "neighbours")
    _require(params["weights"] != "gaussian" or params["sigma"] > 0, "settings")


def _distinct_texts(items: Any) -> bool:
    texts = isinstance(items, list) and all(isinstance(item, str) for item in items)
    return texts and len(set(items)) == len(items)


def _require(holds: Any, part: str) -> None:
    if not holds:
        raise ValueError(f"its {part} do not match the rest of it")
