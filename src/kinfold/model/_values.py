"""From features back to the values that a table had, as far as they show them."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from kinfold._types import Floats
from kinfold.columns import MISSING, Column, Encoders, Feature, Number, Quantity

_WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
_LONGEST = 40  # characters of a value within a sentence


def is_readable(column: Column, feature: Feature) -> bool:
    """Whether the feature is the column's value or a part of it, and not something learned."""
    return isinstance(column, Quantity) or bool(feature.levels)


def feature_text(column: Column, feature: Feature, value: float) -> str:
    """Of a readable feature."""
    if np.isnan(value) or (feature.is_category and value == MISSING):
        return "blank"
    if feature.part == "weekday":
        return _WEEKDAYS[int(value)]
    return f"{value:g}" if feature.part else shortened(column.show(value))


def shortened(text: str) -> str:
    return text if len(text) <= _LONGEST else text[: _LONGEST - 1] + "…"


def told_from(names: list[str], ours: Iterable[str]) -> list[str]:
    """A user's columns' names, changed where Kinfold adds a column of the same name."""
    added = set(ours)
    taken = added.union(names)

    def changed(name: str) -> str:
        return changed(name + "'") if name in taken else name

    return [changed(f"{name} (input)") if name in added else name for name in names]


def own_features(encoders: Encoders) -> dict[str, tuple[Column, int]]:
    """By name, each column whose value is one of the features, and that feature's place."""
    columns = {column.name: column for column in encoders.columns}
    return {
        feature.column: (columns[feature.column], place)
        for place, feature in enumerate(encoders.features)
        if feature.name == feature.column and is_readable(columns[feature.column], feature)
    }


def decoded(encoders: Encoders, X: Floats) -> pd.DataFrame:
    """Numbers as numbers, and the other columns as text."""
    found = {}
    for name, (column, place) in own_features(encoders).items():
        values = pd.Series(X[:, place])
        if type(column) is not Number:
            present = values.dropna() if isinstance(column, Quantity) else values[values >= 0]
            values = values.map({value: column.show(value) for value in present.unique()})
        found[name] = values
    return pd.DataFrame(found, range(len(X)))
