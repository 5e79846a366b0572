"""Whether what a model file says can be true. A file may have been edited, or cut short."""

from typing import Any

import numpy as np

from kinfold._types import Array, Floats, Params
from kinfold.tables import FEATURE_KINDS, Feature, ReadOptions, Schema


def read_schema(saved: Params) -> Schema:
    features = [Feature(**feature) for feature in saved["features"]]
    given: Params = saved | {"features": features}
    schema = Schema(**given)
    names, classes = [feature.name for feature in features], schema.classes
    _require(bool(features) and _distinct_texts(names), "features")
    _require(_distinct_texts(schema.columns) and schema.target in schema.columns, "columns")
    for feature in features:
        _require(feature.kind in FEATURE_KINDS and _distinct_texts(feature.categories), "features")
    _require(isinstance(classes, list) and len(set(classes)) == len(classes) != 1, "classes")
    _require(schema.task == ("classification" if classes else "regression"), "task")
    _require(isinstance(schema.header, bool) and isinstance(schema.missing, list), "settings")
    ReadOptions(decimal=schema.decimal, dates=schema.dates)
    return schema


def check_rows(schema: Schema, X: Floats, y: Array, lines: Array) -> None:
    _require(y.ndim == 1 and X.shape == (len(y), len(schema.features)), "rows")
    _require(len(y) > 0 and lines.shape == y.shape and lines.dtype.kind in "iu", "rows")
    _require(y.dtype.kind == ("i" if schema.classes else "f") and np.isfinite(y).all(), "targets")
    _require(not schema.classes or 0 <= y.min() <= y.max() < len(schema.classes), "targets")
    _require(not np.isinf(X).any(), "rows")
    for feature, values in zip(schema.features, X.T, strict=True):
        if feature.kind == "category":
            _require(np.isin(values, np.arange(-1, len(feature.categories))).all(), "categories")


def _distinct_texts(items: Any) -> bool:
    texts = isinstance(items, list) and all(isinstance(item, str) for item in items)
    return texts and len(set(items)) == len(items)


def _require(holds: Any, part: str) -> None:
    if not holds:
        raise ValueError(f"its {part} do not match the rest of it")
